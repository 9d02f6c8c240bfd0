//! Removes every instruction that no effect depends on, cycles of phis included.
//!
//! One backward walk meets most uses before their definitions. A worklist revives the others.

use wavec_analysis::ir::{Body, Dense, Op, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Unseen,
    /// The walk has gone past it and found no use so far.
    Passed,
    Live,
}

/// It does the work of [`Body::sweep`] too.
pub fn remove_dead_code(body: &mut Body) {
    let mut marks = vec![Mark::Unseen; body.insts.len()];
    let (mut revived, mut doubtful) = (Vec::new(), Vec::with_capacity(body.blocks.len()));
    for block in body.block_ids().rev() {
        let insts = std::mem::take(&mut body[block].insts);
        let mut keeps_all = true;
        for &value in insts.iter().rev() {
            let (inst, mark) = (&body[value], &mut marks[value.index()]);
            if inst.block != Some(block) {
                keeps_all = false;
            } else if *mark == Mark::Live || body.effects_of(inst).has_side_effects() {
                *mark = Mark::Live;
                mark_args(body, value, &mut marks, &mut revived);
            } else {
                (*mark, keeps_all) = (Mark::Passed, false);
            }
        }
        body[block].insts = insts;
        doubtful.extend((!keeps_all).then_some(block));
    }
    while let Some(value) = revived.pop() {
        mark_args(body, value, &mut marks, &mut revived);
    }
    for block in doubtful {
        let mut insts = std::mem::take(&mut body[block].insts);
        insts.retain(|&value| {
            if marks[value.index()] == Mark::Passed {
                body.remove(value);
            }
            body[value].block == Some(block)
        });
        body[block].insts = insts;
    }
}

#[inline(always)]
fn mark_args(body: &mut Body, value: Value, marks: &mut [Mark], revived: &mut Vec<Value>) {
    let mut mark = |arg: Value| {
        if std::mem::replace(&mut marks[arg.index()], Mark::Live) == Mark::Passed {
            revived.push(arg);
        }
    };
    let is_resolved = body[value].args.iter().all(|&arg| {
        mark(arg);
        !matches!(body[arg].op, Op::Replaced)
    });
    if !is_resolved {
        body.resolve_args(value);
        body[value].args.iter().copied().for_each(mark);
    }
}
