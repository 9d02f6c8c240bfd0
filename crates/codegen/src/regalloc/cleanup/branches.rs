//! Sends edges past empty blocks, drops branches that decide nothing, and merges straight lines.

use crate::mir::Terminator;
use crate::mir::physical::Function;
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
