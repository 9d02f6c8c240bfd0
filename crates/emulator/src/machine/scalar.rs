//! Scalar ALU instructions: a formula, and what it does to `scc` and `exec`.

use wavec_isa::{Inst, Operand, Reg};

use super::wave::Wave;
use crate::hardware::alu::{Alu, Bits, Context, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Condition {
    Unchanged,
    Carry,
    NonZero,
    /// A minimum or maximum says whether it chose source 0 over a different source 1.
    ChoseFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exec {
    Unchanged,
    /// `exec` takes the result, and the destination the old `exec`.
    Saved,
    Written,
}

#[derive(Clone, Debug)]
pub struct ScalarOp {
    pub alu: Alu,
    /// With the implicit ones.
    pub sources: [Operand; 3],
    condition: Condition,
    exec: Exec,
}

impl ScalarOp {
    pub fn parse(inst: &Inst, name: &str) -> Option<ScalarOp> {
        let exec = match name {
            _ if name.contains("_saveexec") => Exec::Saved,
            _ if name.contains("_wrexec") => Exec::Written,
            _ => Exec::Unchanged,
        };
        let alu = Alu::parse(&name.replace("_saveexec", "").replace("_wrexec", ""), false)?;
        let stem = name.split('_').nth(1)?;
        let [a, b, c, _] = inst.src;
        let (dst, scc) = (inst.dst[0], Operand::Reg(Reg::SCC, 1));
        let signed = matches!(alu.src[0], Type::Signed(_));
        let immediate =
            Operand::Const(if signed { inst.mods.imm as i16 as u64 } else { inst.mods.imm as u16 as u64 });
        let sources = match stem {
            _ if exec != Exec::Unchanged => [a, Operand::Reg(Reg::EXEC, alu.dst.bits() / 32), Operand::None],
            "movk" => [immediate, Operand::None, Operand::None],
            "cmovk" => [immediate, dst, scc],
            "addk" | "mulk" => [dst, immediate, Operand::None],
            "cmpk" => [a, immediate, Operand::None],
            "cmov" => [a, dst, scc],
            "bitset0" | "bitset1" => [a, dst, Operand::None],
            "fmac" => [a, b, dst],
            _ if alu.src[2].bits() == 1 => [a, b, scc],
            _ => [a, b, c],
        };
        let condition = match stem {
            _ if alu.dst.bits() == 1 => Condition::NonZero,
            _ if matches!(alu.dst, Type::Float(_)) || alu.dst.bits() == 64 && name.contains("_nc_") => {
                Condition::Unchanged
            }
            "add" | "addc" | "addk" | "sub" | "subb" | "lshl1" | "lshl2" | "lshl3" | "lshl4" => {
                Condition::Carry
            }
            "min" | "max" => Condition::ChoseFirst,
            "and" | "or" | "xor" | "nand" | "nor" | "xnor" | "not" | "lshl" | "lshr" | "ashr" | "bfe"
            | "abs" | "absdiff" | "bcnt0" | "bcnt1" | "wqm" | "quadmask" => Condition::NonZero,
            _ => Condition::Unchanged,
        };

        Some(ScalarOp { alu, sources, condition, exec })
    }

    /// The registers that are written although no operand names them.
    pub fn implicit_writes(&self) -> impl Iterator<Item = (Reg, u8)> {
        let scc = (self.condition != Condition::Unchanged).then_some((Reg::SCC, 1));
        scc.into_iter().chain((self.exec != Exec::Unchanged).then_some((Reg::EXEC, self.alu.dst.bits() / 32)))
    }

    pub fn execute(&self, inst: &Inst, wave: &mut Wave) {
        let sources = self.sources.map(|source| wave.read(source, 0));
        let context = Context { mode: wave.mode, ..Context::default() };
        let (result, carry) = self.alu.apply(sources, &context);
        let condition = match self.condition {
            Condition::Unchanged => None,
            Condition::Carry => Some(carry),
            Condition::NonZero => Some(result.nonzero()),
            Condition::ChoseFirst => {
                let difference = (result.value ^ sources[1].value) & self.alu.dst.mask();
                Some(Bits { value: (difference != 0).into(), undefined: (result.undefined != 0).into() })
            }
        };
        wave.write(inst.dst[0], 0, if self.exec == Exec::Saved { sources[1] } else { result });
        if self.exec != Exec::Unchanged {
            wave.write(self.sources[1], 0, result);
        }
        if let Some(condition) = condition {
            wave.set_scalar(Reg::SCC, 1, condition);
        }
    }
}
