//! Drops a move of a constant into a VGPR that still holds it, such as the zero above a 32-bit value.

use smallvec::SmallVec;
use wavec_isa::{Mods, Op, OpFlags, Operand, Reg};

use crate::mir::physical::{Block, Inst, Kind};

/// How many registers are remembered.
const MEMORY: usize = 8;

#[inline]
fn constant_move(Inst { isa, .. }: &Inst) -> Option<(Reg, u64)> {
    match (isa.op, &isa.dst[0], &isa.src[0]) {
        (Op::V_MOV_B32, &Operand::Reg(reg, _), &Operand::Const(bits)) if isa.mods == Mods::default() => {
            Some((reg, bits))
        }
        _ => None,
    }
}

pub fn reuse(block: &mut Block) {
    if block.insts.iter().filter_map(constant_move).nth(1).is_none() {
        return;
    }
    let mut known = SmallVec::<[(Reg, u64); MEMORY]>::new();
    block.insts.retain(|inst| {
        let isa = &inst.isa;
        let set = constant_move(inst);
        if set.is_some_and(|set| known.contains(&set)) {
            return false;
        }
        if !known.is_empty() {
            let writes = |reg: Reg| {
                isa.dst.iter().any(|&dst| matches!(dst, Operand::Reg(first, dwords) if (first..first.offset(dwords.into())).contains(&reg)))
            };
            // More lanes may wake up, or registers be written that no operand names.
            let is_opaque = isa.op.has(OpFlags::WRITES_EXEC | OpFlags::READS_M0 | OpFlags::SIDE_EFFECTS)
                || isa.op == Op::S_SWAPPC_B64
                || matches!(inst.kind, Kind::Asm(_))
                || writes(Reg::EXEC)
                || writes(Reg::EXEC_HI);
            known.retain(|&mut (reg, _)| !is_opaque && !writes(reg));
        }
        if set.is_some() && known.len() == MEMORY {
            known.remove(0);
        }
        known.extend(set);
        true
    });
}
