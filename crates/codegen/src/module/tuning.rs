//! What a sweep of options needs: loops by number, options that act by annotating a fresh body as its
//! author could have, and the code that variants share.

use rustc_hash::FxHashSet;
use wavec_analysis::db::{Db, Item, body};
use wavec_analysis::flow::queries;
use wavec_analysis::ir::{BinOp, Body, Flags, Interned, Notes, Op, Unroll, Value};

use super::{Program, setup};
use crate::context::Options;

/// A loop as it stands in the text.
pub struct WrittenLoop {
    /// The branches of its back edges.
    pub latches: Vec<Value>,
    /// Its instructions, but for those of the loops inside it.
    pub own: Vec<Value>,
}

/// In the order of their headers, by which [`Options::loop_unroll`] numbers them from 1.
pub fn written_loops(db: &dyn Db, item: Item) -> Vec<WrittenLoop> {
    let (Some(body), Some(loops)) = (body(db, item), queries::loops(db, item)) else { return Vec::new() };
    let describe = |id| {
        let own_blocks = loops.blocks(id).iter().filter(|&&block| loops.innermost(block) == Some(id));
        WrittenLoop {
            latches: loops.latches(body, id).map(|latch| body.terminator(latch)).collect(),
            own: own_blocks.flat_map(|&block| body[block].insts.iter().copied()).collect(),
        }
    };
    body.block_ids().filter_map(|block| loops.headed_by(block)).map(describe).collect()
}

/// The [`Settings::base`](super::Settings::base) of the program, if the function has the same code there.
pub(super) fn alike_base(db: &dyn Db, program: Program, item: Item) -> Option<Program> {
    let base = program.settings(db).base?;
    let (mut pending, mut seen) = (vec![item], FxHashSet::default());
    while let Some(function) = pending.pop() {
        let relevant = |program| {
            let mut setup = setup(db, program, function)?.clone();
            setup.context.options.loop_unroll.retain(|request| request.function == function.name(db));
            Some(setup)
        };
        let shared = relevant(program).filter(|own| relevant(base).as_ref() == Some(own))?;
        pending
            .extend(shared.inlined.iter().map(|&(_, callee)| callee).filter(|&callee| seen.insert(callee)));
    }
    Some(base)
}

/// The branches of the loops that the options ask to unroll.
pub(super) fn unroll_requests(db: &dyn Db, item: Item, options: &Options) -> Vec<(Value, Unroll)> {
    let mut requests = Vec::new();
    for request in options.loop_unroll.iter().filter(|request| request.function == item.name(db)) {
        let unroll = if request.factor == 1 { Unroll::Disable } else { Unroll::Count(request.factor) };
        let loops = written_loops(db, item);
        let latches = loops.get(request.number as usize - 1).into_iter().flat_map(|found| &found.latches);
        requests.extend(latches.map(|&branch| (branch, unroll)));
    }
    requests
}

pub(super) fn annotate(body: &mut Body, options: &Options, unroll_requests: &[(Value, Unroll)]) {
    if options.fp_contract {
        let is_fusible = |op| matches!(op, Op::Binary(BinOp::FAdd | BinOp::FSub | BinOp::FMul));
        body.insts
            .values_mut()
            .filter(|inst| is_fusible(inst.op))
            .for_each(|inst| inst.flags |= Flags::CONTRACT);
    }
    for &(branch, unroll) in unroll_requests {
        let notes = body[branch].notes.map_or_else(Notes::default, |notes| notes.get().clone());
        body[branch].notes = Some(Interned::new(Notes { unroll: Some(unroll), ..notes }));
    }
}
