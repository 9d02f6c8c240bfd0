//! Options that act by annotating a fresh body, as its author could have.

use wavec_analysis::db::{Db, Item, body};
use wavec_analysis::flow::{DomTree, Loops};
use wavec_analysis::ir::{BinOp, Body, Flags, Interned, Notes, Op, Symbol, Unroll, Value};

use super::{Program, setup};
use crate::context::Options;

/// The branches of each loop's back edges, with the loops in the order of their headers in the text.
fn back_edges(db: &dyn Db, item: Item) -> Vec<(Vec<Value>, bool)> {
    let Some(body) = body(db, item) else { return Vec::new() };
    let loops = Loops::new(body, &DomTree::new(body));
    let branches = |id| loops.latches(body, id).map(|latch| body.terminator(latch)).collect();
    let ids = body.block_ids().filter_map(|block| loops.headed_by(block));
    ids.map(|id| (branches(id), loops.children(id).is_empty())).collect()
}

/// The innermost loops of a function and of those inlined into it, as [`Options::loop_unroll`] names them.
pub fn innermost_loops(db: &dyn Db, program: Program, item: Item) -> Vec<(Symbol, u32)> {
    let (mut functions, mut found) = (vec![item], Vec::new());
    let mut next = 0;
    while let Some(&function) = functions.get(next) {
        let innermost = (1..).zip(back_edges(db, function)).filter(|(_, (_, is_innermost))| *is_innermost);
        found.extend(innermost.map(|(number, _)| (function.name(db), number)));
        for &(_, callee) in setup(db, program, function).iter().flat_map(|setup| &setup.inlined) {
            if !functions.contains(&callee) {
                functions.push(callee);
            }
        }
        next += 1;
    }
    found
}

/// How many loops [`Options::loop_unroll`] can name in a function.
pub(super) fn loop_count(db: &dyn Db, item: Item) -> usize {
    back_edges(db, item).len()
}

pub(super) fn annotate(db: &dyn Db, item: Item, body: &mut Body, options: &Options) {
    if options.fp_contract {
        let is_fusible = |op| matches!(op, Op::Binary(BinOp::FAdd | BinOp::FSub | BinOp::FMul));
        body.insts
            .values_mut()
            .filter(|inst| is_fusible(inst.op))
            .for_each(|inst| inst.flags |= Flags::CONTRACT);
    }
    for request in options.loop_unroll.iter().filter(|request| request.function == item.name(db)) {
        let loops = back_edges(db, item);
        for &branch in loops.get(request.number as usize - 1).into_iter().flat_map(|(branches, _)| branches) {
            let unroll =
                Some(if request.factor == 1 { Unroll::Disable } else { Unroll::Count(request.factor) });
            let notes = body[branch].notes.map_or_else(Notes::default, |notes| notes.get().clone());
            body[branch].notes = Some(Interned::new(Notes { unroll, ..notes }));
        }
    }
}
