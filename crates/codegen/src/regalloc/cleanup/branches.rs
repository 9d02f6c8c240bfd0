//! Sends edges past empty blocks, drops branches that decide nothing, and merges straight lines.

use wavec_isa::{IssueClass, Op, Operand};

use crate::mir::physical::{Block, Function, Inst};
use crate::mir::{Condition, Terminator};
use crate::regalloc::lower::retarget;

/// Returns true if a branch went away, which may leave its condition unread.
pub fn simplify(function: &mut Function) -> bool {
    let dropped_branch = thread_edges(function);
    merge_blocks(function);
    dropped_branch
}

fn thread_edges(function: &mut Function) -> bool {
    let blocks = &mut function.blocks;
    let mut dropped_branch = false;
    for index in (0..blocks.len()).rev() {
        // Later blocks are done, so one step goes all the way. `known` is the condition on this edge.
        let follow = |to: u32, known| match &blocks[to as usize] {
            next if to as usize <= index || !next.insts.is_empty() => to,
            next => match next.terminator {
                Terminator::Jump(beyond) => beyond,
                Terminator::Branch { condition, taken, .. } if Some(condition) == known => taken,
                Terminator::Branch { condition, otherwise, .. } if Some(condition.inverse()) == known => {
                    otherwise
                }
                _ => to,
            },
        };
        let mut terminator = blocks[index].terminator;
        if let Terminator::Branch { condition, taken, otherwise } = terminator {
            let (taken, otherwise) =
                (follow(taken, Some(condition)), follow(otherwise, Some(condition.inverse())));
            let ends = |to: u32| {
                blocks[to as usize].insts.is_empty() && blocks[to as usize].terminator == Terminator::End
            };
            let is_moot = taken == otherwise || ends(taken) && ends(otherwise);
            dropped_branch |= is_moot;
            terminator = if is_moot {
                Terminator::Jump(taken)
            } else {
                Terminator::Branch { condition, taken, otherwise }
            };
        }
        if let Terminator::Jump(to) = terminator {
            let to = follow(to, None);
            let next = &blocks[to as usize];
            let ends = next.insts.is_empty() && next.terminator == Terminator::End;
            terminator = if ends { Terminator::End } else { Terminator::Jump(to) };
        }
        blocks[index].terminator = terminator;
    }
    dropped_branch
}

/// A few vector instructions do nothing without lanes, so a branch around them can follow them instead.
fn delayed_skip(block: &Block, next_index: u32, next: &Block) -> Option<Terminator> {
    const MOST: usize = 4;
    let (Terminator::Branch { condition: Condition::ExecZero, taken, otherwise }, Terminator::Jump(beyond)) =
        (block.terminator, next.terminator)
    else {
        return None;
    };
    let needs_lanes = |inst: &Inst| {
        let writes_vgprs = matches!(inst.isa.dst, [Operand::Reg(reg, _), Operand::None] if !reg.is_scalar());
        inst.isa.op.info().class == IssueClass::Valu && inst.isa.op != Op::V_WRITELANE_B32 && writes_vgprs
    };
    let is_harmless =
        otherwise == next_index && next.insts.len() <= MOST && next.insts.iter().all(needs_lanes);
    let later = Terminator::Branch { condition: Condition::ExecZero, taken, otherwise: beyond };
    is_harmless.then_some(if taken == beyond { Terminator::Jump(taken) } else { later })
}

/// Also removes the blocks that nothing reaches.
fn merge_blocks(function: &mut Function) {
    let mut preds = vec![0u32; function.blocks.len()];
    preds[0] = 1;
    let mut pending = vec![0];
    while let Some(index) = pending.pop() {
        for succ in function.blocks[index].terminator.succs().map(|succ| succ as usize) {
            preds[succ] += 1;
            if preds[succ] == 1 {
                pending.push(succ);
            }
        }
    }
    let mut positions = vec![0; preds.len()];
    let mut kept = 0;
    for index in (0..preds.len()).filter(|&index| preds[index] > 0) {
        let (before, rest) = function.blocks.split_at_mut(index);
        match before[..kept].last_mut() {
            Some(last) if preds[index] == 1 && last.terminator == Terminator::Jump(index as u32) => {
                last.insts.append(&mut rest[0].insts);
                (last.terminator, last.origin) = (rest[0].terminator, rest[0].origin.or(last.origin));
            }
            Some(last)
                if preds[index] == 1
                    && let Some(later) = delayed_skip(last, index as u32, &rest[0]) =>
            {
                last.insts.append(&mut rest[0].insts);
                last.terminator = later;
            }
            _ => {
                function.blocks.swap(kept, index);
                positions[index] = kept as u32;
                kept += 1;
            }
        }
    }
    function.blocks.truncate(kept);
    for block in &mut function.blocks {
        retarget(&mut block.terminator, |to| positions[to as usize]);
    }
}
