//! Gives the function one exit that every block can reach, so that all lanes meet there.

use wavec_analysis::ir::{BlockId, Body, Builder, Dense, Op, Type, Value};

pub fn unify(body: &mut Body) {
    if body.blocks.len() == 1 && body[body.terminator(Body::ENTRY)].op == Op::Ret {
        return;
    }
    open_endless_loops(body);
    let exits: Vec<BlockId> = body.block_ids().filter(|&block| body[block].succs.is_empty()).collect();
    let terminators: Vec<Value> = exits.iter().map(|&block| body.terminator(block)).collect();
    let model = terminators.iter().copied().find(|&value| body[value].op == Op::Ret);
    if exits.len() == 1 {
        body[terminators[0]].op = Op::Ret;
        return;
    }
    let exit = body.add_block();
    let types: Vec<Type> = model.iter().flat_map(|&ret| &body[ret].args).map(|&arg| body[arg].ty).collect();
    let mut builder = Builder::like(body, exit, model.unwrap_or(terminators[0]));
    let mut results = Vec::new();
    for (index, ty) in types.into_iter().enumerate() {
        let poison = builder.body.poison(ty);
        let piece = |&ret: &Value| builder.body[ret].args.get(index).copied().unwrap_or(poison);
        let pieces: Vec<Value> = terminators.iter().map(piece).collect();
        results.push(builder.emit(Op::Phi, ty, &pieces));
    }
    builder.emit(Op::Ret, Type::Void, &results);
    for (&block, &terminator) in exits.iter().zip(&terminators) {
        body[terminator].op = Op::Br;
        body[terminator].args.clear();
        body.add_edge(block, exit);
    }
}

/// Adds an exit that is never taken to each loop that has none.
fn open_endless_loops(body: &mut Body) {
    let mut reaches_exit = vec![false; body.blocks.len()];
    for block in body.block_ids().filter(|&block| body[block].succs.is_empty()) {
        mark_ancestors(body, block, &mut reaches_exit);
    }
    if !reaches_exit.contains(&false) {
        return;
    }
    // Of the blocks that are left, the last in this order has only back edges.
    for block in body.reverse_postorder().into_iter().rev() {
        if reaches_exit[block.index()] {
            continue;
        }
        mark_ancestors(body, block, &mut reaches_exit);
        let (latch, exit) = (body.split_edge(block, 0), body.add_block());
        reaches_exit.resize(body.blocks.len(), true);
        add_untaken_edge(body, latch, exit);
        Builder::like(body, exit, body.terminator(latch)).emit(Op::Unreachable, Type::Void, &[]);
    }
}

/// `from` must end in a jump.
pub fn add_untaken_edge(body: &mut Body, from: BlockId, to: BlockId) {
    let (jump, always) = (body.terminator(from), body.bits(Type::I1, 1));
    body[jump].op = Op::CondBr;
    body[jump].args.push(always);
    body.add_edge(from, to);
    for phi in body.phis(to).collect::<Vec<_>>() {
        let poison = body.poison(body[phi].ty);
        body[phi].args.push(poison);
    }
}

fn mark_ancestors(body: &Body, block: BlockId, marked: &mut [bool]) {
    let mut work = vec![block];
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut marked[block.index()], true) {
            work.extend(&body[block].preds);
        }
    }
}
