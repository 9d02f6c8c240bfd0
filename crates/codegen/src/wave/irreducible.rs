//! Makes a cycle with several entries a loop: every edge to an entry goes to one new header, which
//! passes each lane on to the entry that it meant.
//!
//! Such a cycle is nearly always a state machine. A short divergent loop within it is one more
//! state, and gets the same treatment, so that its lanes do not hold up those in the other states.

use rustc_hash::{FxHashMap, FxHashSet};
use wavec_analysis::flow::{DomTree, LoopId, Loops};
use wavec_analysis::ir::{Access, BlockId, Body, Builder, Dense, IntPredicate, Op, Type, Value};
use wavec_analysis::uniformity::Uniformity;

use crate::context::Context;
use crate::optimize::{Variables, remove_dead_code};

/// The most instructions in a cycle whose inner loops become states.
const STATE_MACHINE_SIZE: usize = 256;

pub fn repair(body: &mut Body, context: &Context) {
    while body.blocks.len() > 2 {
        let dominators = DomTree::new(body);
        if dominators.is_reducible(body) {
            return;
        }
        let cycles = Loops::cycles(body, &dominators);
        let uniformity = Uniformity::of(body, Some(context.target.wave_size()));
        let (mut spanned, mut entered) = (FxHashSet::default(), FxHashSet::default());
        let mut entries = Vec::new();
        for cycle in cycles.ids().rev().filter(|&cycle| cycles.entries(cycle).len() > 1) {
            // An outer repair breaks up the cycles that share an entry with it, so those wait a round.
            let own = cycles.entries(cycle);
            if own.iter().any(|entry| entered.contains(entry) || spanned.contains(entry)) {
                continue;
            }
            let inner = if context.options.level > 0 {
                inner_states(body, &cycles, cycle, &uniformity)
            } else {
                Vec::new()
            };
            entered.extend(own.iter().copied());
            spanned.extend(cycles.blocks(cycle).iter().filter(|_| !inner.is_empty()));
            entries.push([own, &inner].concat());
        }
        let variables = demote(body, &spanned);
        entries.iter().for_each(|entries| add_header(body, entries));
        body.sweep();
        variables.promote(body);
        remove_dead_code(body);
    }
}

/// The headers of the loops within `cycle` that are better run as its states.
fn inner_states(body: &Body, cycles: &Loops, cycle: LoopId, uniformity: &Uniformity) -> Vec<BlockId> {
    let insts = || cycles.blocks(cycle).iter().flat_map(|&block| &body[block].insts);
    let is_simple = |&value: &Value| !body.effects(value).is_convergent() && !body[value].ty.is_aggregate();
    if insts().nth(STATE_MACHINE_SIZE).is_some() || !insts().all(is_simple) {
        return Vec::new();
    }
    let is_state = |&&inner: &&LoopId| {
        cycles.entries(inner).len() == 1
            && cycles.children(inner).is_empty()
            && !cycles.entries(cycle).contains(&cycles.header(inner))
            && cycles.exits(inner).iter().any(|&(from, _)| uniformity.has_divergent_branch(from))
    };
    cycles.children(cycle).iter().filter(is_state).map(|&inner| cycles.header(inner)).collect()
}

/// Turns the values that `blocks` define and other blocks use into variables, since their definitions
/// are about to stop dominating their uses.
fn demote(body: &mut Body, blocks: &FxHashSet<BlockId>) -> Variables {
    let mut variables = Variables::default();
    if blocks.is_empty() {
        return variables;
    }
    let mut slots: FxHashMap<Value, Value> = FxHashMap::default();
    let homes: Vec<_> =
        body.insts.values().map(|inst| inst.block.filter(|block| blocks.contains(block))).collect();
    let mut read = |builder: &mut Builder, value: Value| {
        let home = homes.get(value.index()).copied().flatten();
        if home.is_none_or(|home| home == builder.block) {
            return value;
        }
        let ty = builder.ty(value);
        let slot = *slots.entry(value).or_insert_with(|| variables.add(builder.body, ty));
        builder.load(ty, slot, Access::default())
    };
    for block in body.block_ids() {
        let mut feeds = Vec::new();
        for &succ in &body[block].succs {
            let edges = body[succ].preds.iter().enumerate().filter(|&(_, &pred)| pred == block);
            feeds.extend(edges.flat_map(|(index, _)| body.phis(succ).map(move |phi| (phi, index))));
        }
        let (terminator, insts) = (body.terminator(block), std::mem::take(&mut body[block].insts));
        let mut builder = Builder::like(body, block, terminator);
        for value in insts {
            let own = if builder.body[value].is_phi() { 0 } else { builder.body[value].args.len() };
            let extra = if value == terminator { &feeds[..] } else { &[] };
            for (user, index) in (0..own).map(|index| (value, index)).chain(extra.iter().copied()) {
                let arg = builder.body[user].args[index];
                builder.body[user].args[index] = read(&mut builder, arg);
            }
            builder.keep(value);
        }
    }
    for block in body.block_ids().filter(|block| blocks.contains(block)) {
        let insts = std::mem::take(&mut body[block].insts);
        let (&terminator, rest) = insts.split_last().expect("a block ends in a terminator");
        let mut builder = Builder::like(body, block, terminator);
        rest.iter().for_each(|&value| builder.keep(value));
        for (&value, &slot) in rest.iter().filter_map(|value| slots.get_key_value(value)) {
            builder.store(slot, value, Access::default());
        }
        builder.keep(terminator);
    }
    variables
}

fn add_header(body: &mut Body, entries: &[BlockId]) {
    let header = body.add_block();
    let origin = body[body.terminator(entries[0])].origin;
    // With a block on each edge, two edges of one branch can differ in the header's phis.
    let mut meant = Vec::new();
    for (number, &entry) in entries.iter().enumerate() {
        for pred in body[entry].preds.clone() {
            let index = body[pred].succs.iter().position(|&succ| succ == entry).expect("the edge exists");
            let edge = body.split_edge(pred, index);
            body[edge].succs.clear();
            body.add_edge(edge, header);
            meant.push(number);
        }
        body[entry].preds.clear();
    }
    let mut builder = Builder { origin, ..Builder::new(body, header) };
    // A lane is on its way to one entry only, so the entries' phis share those of the header.
    let mut shared: FxHashMap<(Type, usize), Value> = FxHashMap::default();
    for (number, &entry) in entries.iter().enumerate() {
        let first_edge = meant.partition_point(|&other| other < number);
        let mut counts: FxHashMap<Type, usize> = FxHashMap::default();
        for phi in builder.body.phis(entry).collect::<Vec<_>>() {
            let ty = builder.ty(phi);
            let count = counts.entry(ty).and_modify(|count| *count += 1).or_default();
            let merged = *shared.entry((ty, *count)).or_insert_with(|| {
                let poison = builder.body.poison(ty);
                builder.emit(Op::Phi, ty, &vec![poison; meant.len()])
            });
            let args = std::mem::take(&mut builder.body[phi].args);
            builder.body[merged].args[first_edge..][..args.len()].copy_from_slice(&args);
            builder.body.replace(phi, merged);
        }
    }
    let numbers: Vec<Value> = meant.iter().map(|&number| builder.i32(number as u32)).collect();
    let selector = builder.emit(Op::Phi, Type::I32, &numbers);
    let (&last, others) = entries.split_last().expect("a cycle has an entry");
    for (number, &entry) in others.iter().enumerate() {
        let next = if number + 1 == others.len() { last } else { builder.body.add_block() };
        let number = builder.i32(number as u32);
        let matches = builder.icmp(IntPredicate::Eq, selector, number);
        builder.cond_br(matches, entry, next);
        builder.block = next;
    }
}
