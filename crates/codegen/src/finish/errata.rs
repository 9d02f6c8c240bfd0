//! Workarounds that rewrite code, rather than keep two instructions apart.

use wavec_isa::{Feature, Format, Inst, Op, Operand, Reg, hwreg};

use super::flow::Insertions;
use super::registers::{RegisterSet, Span};
use super::stream::{Stream, plain};

pub fn work_around(stream: &mut Stream) {
    let target = stream.target;
    if target.has(Feature::Gfx90aInsts) && !target.has(Feature::Gfx940Insts) {
        move_shift_amounts(stream);
    }
    if target.has(Feature::RequiredExportPriority) {
        drop_priority_after_exports(stream);
    }
    if target.has(Feature::WaitXcnt) && stream.is_entry {
        // `s_wait_xcnt` counts on the mode that replays several groups of accesses.
        const REPLAY_MODE: i32 = hwreg::field(hwreg::MODE, 25, 1) as i32;
        let set_mode = Inst {
            src: [Operand::Const(1), Operand::None, Operand::None, Operand::None],
            ..Inst::with_imm(Op::S_SETREG_IMM32_B32, REPLAY_MODE)
        };
        stream.blocks[0].insts.insert(0, plain(set_mode, None));
    }
}

/// The amount of a 64-bit shift, if it is in the last VGPR of an allocation block.
fn last_of_block_amount(inst: &Inst) -> Option<Reg> {
    match (inst.op, inst.src[0]) {
        (Op::V_LSHLREV_B64 | Op::V_LSHRREV_B64 | Op::V_ASHRREV_I64, Operand::Reg(reg, _)) => {
            (reg.is_vgpr() && reg.index() % 8 == 7).then_some(reg)
        }
        _ => None,
    }
}

/// gfx90a reads the amount of a 64-bit shift as a pair, and goes wrong if the second VGPR is not allocated.
fn move_shift_amounts(stream: &mut Stream) {
    let insts = || stream.blocks.iter().flat_map(|block| &block.insts);
    if !insts().any(|inst| last_of_block_amount(&inst.isa).is_some()) {
        return;
    }
    let mut used = RegisterSet::default();
    insts().for_each(|inst| used.extend(&inst.operands.dst));
    let one = |reg: Reg| Operand::Reg(reg, 1);
    let swap = |a: Reg, b: Reg| Inst::new(Op::V_SWAP_B32, &[one(a), one(b)], &[one(b), one(a)]);
    let mut insertions = Insertions::default();
    for block in &mut stream.blocks {
        for (index, shift) in block.insts.iter_mut().enumerate() {
            let mut inst = shift.isa;
            let (Some(amount), Operand::Reg(result, _)) = (last_of_block_amount(&inst), inst.dst[0]) else {
                continue;
            };
            if amount.index() < 255 && used.overlaps(Span::new(amount.offset(1), 1)) {
                continue;
            }
            if inst.src[1] != inst.dst[0] {
                insertions.push(index, Inst::new(Op::V_MOV_B32, &[one(result)], &[one(amount)]));
                inst.src[0] = one(result);
                shift.replace(inst);
                continue;
            }
            // No register is free, so the amount's pair trades places with a low one for a moment.
            let (pair, spare) = (Reg(amount.0 - 1), Reg::vgpr(if result.index() == 0 { 2 } else { 0 }));
            for at in [index, index + 1] {
                (0..2).for_each(|half| insertions.push(at, swap(spare.offset(half), pair.offset(half))));
            }
            inst.src[0] = one(spare.offset(1));
            if result == pair {
                (inst.dst[0], inst.src[1]) = (Operand::Reg(spare, 2), Operand::Reg(spare, 2));
            }
            shift.replace(inst);
        }
        insertions.apply(block);
    }
}

/// On gfx115x a wave must run at a raised priority, and lower it while its exports go out.
fn drop_priority_after_exports(stream: &mut Stream) {
    const RAISED: i32 = 2;
    let is_export = |op: Op| op.format() == Format::Export;
    if !stream.blocks.iter().flat_map(|block| &block.insts).any(|inst| is_export(inst.isa.op)) {
        return;
    }
    let priority = |level| Inst::with_imm(Op::S_SETPRIO, level);
    let mut insertions = Insertions::default();
    for (number, block) in stream.blocks.iter_mut().enumerate() {
        if number == 0 && stream.is_entry {
            insertions.push(0, priority(RAISED));
        }
        for index in 0..block.insts.len() {
            let (next, inst) =
                (block.insts.get(index + 1).map(|inst| inst.isa.op), &mut block.insts[index].isa);
            if inst.op == Op::S_SETPRIO && inst.mods.imm < RAISED {
                inst.mods.imm += RAISED;
            } else if is_export(inst.op) && !next.is_some_and(is_export) {
                let wait = Inst::new(Op::S_WAITCNT_EXPCNT, &[], &[Operand::Reg(Reg::NULL, 1)]);
                let (nop, goes_on) = (Inst::with_imm(Op::S_NOP, 0), next != Some(Op::S_ENDPGM));
                let sequence = [
                    (priority(0), true),
                    (wait, goes_on),
                    (nop, true),
                    (nop, true),
                    (priority(RAISED), goes_on),
                ];
                sequence
                    .into_iter()
                    .filter(|step| step.1)
                    .for_each(|step| insertions.push(index + 1, step.0));
            }
        }
        insertions.apply(block);
    }
}
