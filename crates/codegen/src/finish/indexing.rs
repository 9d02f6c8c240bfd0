//! Gives the indexed moves of `select/alu/indexing.rs` the form that the hardware has.
//!
//! Until here they name their whole tuple, so that waits and hazards see every register they may reach.

use wavec_isa::{Feature, Inst, Op, Operand, Reg};

use super::stream::{Stream, plain};

/// The bits of `s_set_gpr_idx_on` that make an operand relative.
const FIRST_SOURCE: i32 = 1;
const DESTINATION: i32 = 8;

/// False for the same instructions in inline assembly, which name one register.
pub fn names_its_tuple(inst: &Inst) -> bool {
    matches!(
        (inst.op, inst.dst[0], inst.src[0]),
        (Op::V_MOVRELS_B32, _, Operand::Reg(_, 2..)) | (Op::V_MOVRELD_B32, Operand::Reg(_, 2..), _)
    )
}

pub fn narrow(stream: &mut Stream) {
    let has_moves = stream.target.has(Feature::Movrel);
    for block in &mut stream.blocks {
        if !block.insts.iter().any(|inst| names_its_tuple(&inst.isa)) {
            continue;
        }
        for inst in std::mem::take(&mut block.insts) {
            if !names_its_tuple(&inst.isa) {
                block.insts.push(inst);
                continue;
            }
            let Inst { op, dst, src, mods } = inst.isa;
            let narrowed = |operand| match operand {
                Operand::Reg(first, 2..) => [Operand::Reg(first.offset(mods.imm as u16), 1)],
                single => [single],
            };
            let moved =
                Inst::new(if has_moves { op } else { Op::V_MOV_B32 }, &narrowed(dst[0]), &narrowed(src[0]));
            // gfx9 has a mode instead. Entering it keeps the index in `m0`.
            let relative = if op == Op::V_MOVRELS_B32 { FIRST_SOURCE } else { DESTINATION };
            let mut enter = Inst::with_imm(Op::S_SET_GPR_IDX_ON, relative);
            enter.src[0] = Operand::Reg(Reg::M0, 1);
            let sequence = [enter, moved, Inst::with_imm(Op::S_SET_GPR_IDX_OFF, 0)];
            let needed = if has_moves { &sequence[1..2] } else { &sequence };
            block.insts.extend(needed.iter().map(|&isa| plain(isa, inst.origin)));
        }
    }
}
