//! Turns each `switch` into a tree of two-way branches.

use rustc_hash::FxHashMap;
use wavec_analysis::ir::{BinOp, BlockId, Body, Builder, IntPredicate, Op, Value};

/// Up to this many ranges are tested one after another.
const CHAIN_LENGTH: usize = 4;

#[derive(Clone, Copy)]
struct Range {
    low: u64,
    high: u64,
    target: BlockId,
}

pub fn lower(body: &mut Body) {
    for block in body.block_ids() {
        let switch = body.terminator(block);
        if body[switch].op == Op::Switch {
            lower_switch(body, block, switch);
        }
    }
}

fn lower_switch(body: &mut Body, block: BlockId, switch: Value) {
    let succs = std::mem::take(&mut body[block].succs);
    let (selector, default) = (body[switch].args[0], succs[0]);
    let ranges = ranges(body, &body[switch].args[1..], &succs);
    let mut phi_args = FxHashMap::default();
    for &target in &succs {
        phi_args.entry(target).or_insert_with(|| detach(body, target, block));
    }
    body[block].insts.pop();
    let mut builder = Builder::like(body, block, switch);
    builder.body.remove(switch);
    let mut work = vec![(block, &ranges[..])];
    while let Some((block, ranges)) = work.pop() {
        builder.block = block;
        match ranges {
            [] => builder.br(default),
            [first, rest @ ..] if ranges.len() <= CHAIN_LENGTH => {
                let matches = test(&mut builder, selector, *first);
                let next = if rest.is_empty() { default } else { builder.body.add_block() };
                builder.cond_br(matches, first.target, next);
                work.extend((!rest.is_empty()).then_some((next, rest)));
            }
            _ => {
                let (low, high) = ranges.split_at(ranges.len() / 2);
                let pivot = builder.bits(builder.ty(selector), high[0].low);
                let is_low = builder.icmp(IntPredicate::Ult, selector, pivot);
                let halves = [builder.body.add_block(), builder.body.add_block()];
                builder.cond_br(is_low, halves[0], halves[1]);
                work.extend([(halves[1], high), (halves[0], low)]);
            }
        }
        for succ in builder.body[block].succs.clone() {
            for &(phi, arg) in phi_args.get(&succ).into_iter().flatten() {
                builder.body[phi].args.push(arg);
            }
        }
    }
}

/// The cases that do not go to the default, sorted, with neighbours merged.
fn ranges(body: &Body, cases: &[Value], succs: &[BlockId]) -> Vec<Range> {
    let mut ranges: Vec<Range> = (cases.iter().zip(&succs[1..]))
        .filter(|&(_, &target)| target != succs[0])
        .map(|(&case, &target)| {
            let value = body.as_const(case).expect("expansion leaves cases of at most 64 bits");
            Range { low: value, high: value, target }
        })
        .collect();
    ranges.sort_by_key(|range| range.low);
    ranges.dedup_by(|next, last| {
        let extends = last.target == next.target && last.high + 1 == next.low;
        if extends {
            last.high = next.high;
        }
        extends
    });
    ranges
}

/// Removes all edges from `pred` out of `block`, and returns what its phis took along them.
fn detach(body: &mut Body, block: BlockId, pred: BlockId) -> Vec<(Value, Value)> {
    let (index, preds) = (body.pred_index(block, pred), body[block].preds.clone());
    let taken: Vec<_> = body.phis(block).map(|phi| (phi, body[phi].args[index])).collect();
    for &(phi, _) in &taken {
        let mut preds = preds.iter();
        body[phi].args.retain(|_| preds.next() != Some(&pred));
    }
    body[block].preds.retain(|other| *other != pred);
    taken
}

fn test(builder: &mut Builder, selector: Value, range: Range) -> Value {
    let ty = builder.ty(selector);
    if range.low == range.high {
        let case = builder.bits(ty, range.low);
        return builder.icmp(IntPredicate::Eq, selector, case);
    }
    let offset =
        if range.low == 0 { selector } else { builder.binary_const(BinOp::Sub, selector, range.low) };
    let span = builder.bits(ty, range.high - range.low);
    builder.icmp(IntPredicate::Ule, offset, span)
}
