//! Deletes scalar instructions whose results, `exec` and `scc` included, nothing reads.

use wavec_isa::Target;

use super::effects::{EXEC, Effects, SCC, Scalars, VCC, lane_mask};
use crate::mir::physical::Function;
use crate::mir::{Condition, Terminator};

fn read_by(terminator: Terminator, target: Target) -> Scalars {
    match terminator {
        Terminator::Branch { condition: Condition::Scc0 | Condition::Scc1, .. } => SCC,
        Terminator::Branch { condition: Condition::VccZero | Condition::VccNonZero, .. } => VCC,
        Terminator::Branch { .. } => lane_mask(EXEC, target),
        Terminator::Return => !SCC,
        Terminator::Jump(_) | Terminator::End => 0,
    }
}

/// Steps back over an instruction, and tells whether it is needed.
#[inline]
fn step_back(live: &mut Scalars, effects: &Effects) -> bool {
    let is_needed = !effects.is_pure || effects.writes & *live != 0;
    if is_needed {
        *live = *live & !effects.writes | effects.reads;
    }
    is_needed
}

pub fn remove(function: &mut Function, target: Target) {
    let blocks = &mut function.blocks;
    // Each entry is one instruction that may go, or a run of others, with the index of its first.
    let mut effects: Vec<(Effects, usize)> = Vec::new();
    let mut bounds = vec![0];
    for block in blocks.iter() {
        let start = effects.len();
        for (index, inst) in block.insts.iter().enumerate() {
            let next = Effects::of(inst, target);
            match effects[start..].last_mut() {
                Some((run, _)) if !run.is_pure && !next.is_pure => {
                    run.reads |= next.reads & !run.writes;
                    run.writes |= next.writes;
                }
                _ => effects.push((next, index)),
            }
        }
        bounds.push(effects.len());
    }
    let mut live_in: Vec<Scalars> = vec![0; blocks.len()];
    let mut live_out: Vec<Option<Scalars>> = vec![None; blocks.len()];
    let mut is_settled = false;
    while !std::mem::replace(&mut is_settled, true) {
        for (index, block) in blocks.iter().enumerate().rev() {
            let read = read_by(block.terminator, target);
            let mut live = block.terminator.succs().fold(read, |live, succ| live | live_in[succ as usize]);
            if live_out[index].replace(live) != Some(live) {
                for (effects, _) in effects[bounds[index]..bounds[index + 1]].iter().rev() {
                    step_back(&mut live, effects);
                }
                is_settled &= std::mem::replace(&mut live_in[index], live) == live;
            }
        }
    }
    let mut dead = Vec::new();
    for (index, block) in blocks.iter_mut().enumerate() {
        let mut live = live_out[index].unwrap_or_default();
        let steps = effects[bounds[index]..bounds[index + 1]].iter().rev();
        dead.extend(
            steps.filter(|(effects, _)| !step_back(&mut live, effects)).map(|&(_, position)| position),
        );
        if !dead.is_empty() {
            let mut positions = 0..;
            block.insts.retain(|_| {
                let position = positions.next();
                dead.pop_if(|dead| Some(*dead) == position).is_none()
            });
        }
    }
}
