//! Fuses scalar instructions that selection emitted apart.

use wavec_isa::{Op, OpFlags, Operand, Reg, Target};

use super::effects::{EXEC, Effects, SCC, Scalars, scalars};
use crate::mir::physical::{Block, Inst};

/// How far back a partner is looked for.
const WINDOW: usize = 12;

/// Each operation on `exec`, and the form that also saves it.
const SAVING_FORMS: [(Op, Op); 6] = [
    (Op::S_AND_B32, Op::S_AND_SAVEEXEC_B32),
    (Op::S_AND_B64, Op::S_AND_SAVEEXEC_B64),
    (Op::S_OR_B32, Op::S_OR_SAVEEXEC_B32),
    (Op::S_OR_B64, Op::S_OR_SAVEEXEC_B64),
    (Op::S_XOR_B32, Op::S_XOR_SAVEEXEC_B32),
    (Op::S_XOR_B64, Op::S_XOR_SAVEEXEC_B64),
];

pub fn run(block: &mut Block, target: Target) {
    let mut kept = 0;
    for index in 0..block.insts.len() {
        let inst = &block.insts[index];
        if matches!(inst.isa.op, Op::S_MOV_B32 | Op::S_MOV_B64) && inst.isa.dst[0] == inst.isa.src[0] {
            continue;
        }
        if inst.isa.op.has(OpFlags::WRITES_SCC) {
            let earlier = &block.insts[..kept];
            if is_needless_compare(inst, earlier, target) {
                continue;
            }
            if let Some((save, fused)) = fuse_save(inst, earlier, target) {
                block.insts.copy_within(save + 1..kept, save);
                (block.insts[index].isa, kept) = (fused, kept - 1);
            }
        }
        if kept < index {
            block.insts[kept] = block.insts[index];
        }
        kept += 1;
    }
    block.insts.truncate(kept);
}

/// The last of the instructions that writes one of `written` or reads one of `read`.
fn last_to_touch(insts: &[Inst], written: Scalars, read: Scalars, target: Target) -> Option<usize> {
    (insts.len().saturating_sub(WINDOW)..insts.len()).rfind(|&index| {
        let effects = Effects::of(&insts[index], target);
        effects.writes & written != 0 || effects.reads & read != 0 || effects.reads == Scalars::MAX
    })
}

fn is_needless_compare(inst: &Inst, earlier: &[Inst], target: Target) -> bool {
    let (
        Op::S_CMP_LG_U32 | Op::S_CMP_LG_I32 | Op::S_CMP_LG_U64,
        [value @ Operand::Reg(..), Operand::Const(0), ..],
    ) = (inst.isa.op, inst.isa.src)
    else {
        return false;
    };
    let tests_result = |op: Op| {
        const STEMS: [&str; 11] = [
            "s_and_", "s_or_", "s_xor_", "s_nand_", "s_nor_", "s_xnor_", "s_not_", "s_lshl_b", "s_lshr_",
            "s_ashr_", "s_bfe_",
        ];
        !op.has(OpFlags::WRITES_EXEC) && STEMS.iter().any(|stem| op.name().starts_with(stem))
    };
    last_to_touch(earlier, SCC | scalars(value), 0, target)
        .is_some_and(|index| earlier[index].isa.dst[0] == value && tests_result(earlier[index].isa.op))
}

/// For `s_mov saved, exec` and a later `s_and exec, exec, mask`: the index of the move, and what replaces both.
fn fuse_save(inst: &Inst, earlier: &[Inst], target: Target) -> Option<(usize, wavec_isa::Inst)> {
    let exec = Operand::Reg(Reg::EXEC, target.lane_mask_dwords());
    let &(_, fused) = SAVING_FORMS.iter().find(|&&(op, _)| inst.isa.dst[0] == exec && op == inst.isa.op)?;
    let is_save = |index: &usize| {
        let isa = &earlier[*index].isa;
        matches!(isa.op, Op::S_MOV_B32 | Op::S_MOV_B64)
            && isa.src[0] == exec
            && scalars(isa.dst[0]) < 1 << Reg::TTMP0.0
    };
    let save = (earlier.len().saturating_sub(WINDOW)..earlier.len()).rfind(is_save)?;
    let saved = earlier[save].isa.dst[0];
    let mask = match inst.isa.src {
        [old, mask, ..] | [mask, old, ..]
            if (old == exec || old == saved) && scalars(mask) & scalars(saved) == 0 =>
        {
            mask
        }
        _ => return None,
    };
    let is_undisturbed =
        last_to_touch(&earlier[save + 1..], EXEC | scalars(saved), scalars(saved), target).is_none();
    is_undisturbed.then(|| (save, wavec_isa::Inst::new(fused, &[saved], &[mask])))
}
