//! Machine IR as text, for snapshots and debugging.

use std::fmt::{self, Display};

use wavec_isa::Mods;

use super::{Bank, Function, Inst, Opcode, Operand, Slice};

impl Display for Slice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bank = match self.bank {
            Bank::Sgpr => 's',
            Bank::Vgpr => 'v',
            Bank::Agpr => 'a',
        };
        write!(f, "%{bank}{}", self.temp.0)?;
        match (self.offset, self.dwords) {
            (0, 1) => Ok(()),
            (first, 1) => write!(f, "[{first}]"),
            (first, dwords) => write!(f, "[{first}:{}]", first + dwords - 1),
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Operand::None => f.write_str("_"),
            Operand::Temp(slice) => slice.fmt(f),
            Operand::Const(bits) => write!(f, "{bits:#x}"),
            Operand::Undef(_) => f.write_str("undef"),
            Operand::Reg(reg, dwords) => write!(f, "r{}x{dwords}", reg.0),
        }
    }
}

fn list(operands: &[Operand]) -> String {
    operands.iter().map(Operand::to_string).collect::<Vec<_>>().join(", ")
}

impl Display for Inst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.dst.is_empty() {
            write!(f, "{} = ", list(&self.dst))?;
        }
        match self.op {
            Opcode::Isa(op) => write!(f, "{op:?}")?,
            pseudo => write!(f, "{pseudo:?}")?,
        }
        write!(f, " {}", list(&self.src))?;
        match self.mods {
            mods if mods == Mods::default() => Ok(()),
            mods if mods == (Mods { imm: mods.imm, ..Mods::default() }) => write!(f, " imm:{}", mods.imm),
            mods => write!(f, " {mods:?}"),
        }
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, block) in self.blocks.iter().enumerate() {
            write!(f, "b{index}: linear {:?}", block.linear_preds)?;
            if block.is_logical {
                write!(f, " logical {:?}", block.logical_preds)?;
            }
            writeln!(f)?;
            for phi in &block.phis {
                writeln!(f, "  {} = phi {}", phi.dst, list(&phi.src))?;
            }
            block.insts.iter().try_for_each(|inst| writeln!(f, "  {inst}"))?;
            writeln!(f, "  {:?}", block.terminator)?;
        }
        Ok(())
    }
}
