//! Makes a cycle with several entries a loop: every edge to an entry goes to one new header, which
//! passes each lane on to the entry that it meant.

use wavec_analysis::flow::{DomTree, Loops};
use wavec_analysis::ir::{BlockId, Body, Builder, IntPredicate, Op, Type, Value};

pub fn repair(body: &mut Body) {
    while body.blocks.len() > 2 {
        let cycles = Loops::cycles(body, &DomTree::new(body));
        // An outer repair changes the cycles within it, so those wait for the next round.
        let outermost = cycles.ids().filter(|&cycle| {
            let mut outer = std::iter::successors(cycles.parent(cycle), |&outer| cycles.parent(outer));
            cycles.entries(cycle).len() > 1 && outer.all(|outer| cycles.entries(outer).len() == 1)
        });
        let entries: Vec<Vec<BlockId>> = outermost.map(|cycle| cycles.entries(cycle).to_vec()).collect();
        if entries.is_empty() {
            return;
        }
        entries.iter().for_each(|entries| add_header(body, entries));
    }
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
    for (number, &entry) in entries.iter().enumerate() {
        let phis: Vec<Value> = builder.body.phis(entry).collect();
        builder.body[entry].insts.drain(..phis.len());
        for phi in phis {
            let poison = builder.body.poison(builder.ty(phi));
            let mut own = std::mem::take(&mut builder.body[phi].args).into_iter();
            let arg = |&meant: &usize| if meant == number { own.next().unwrap_or(poison) } else { poison };
            builder.body[phi].args = meant.iter().map(arg).collect();
            builder.keep(phi);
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
