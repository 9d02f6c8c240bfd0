//! Gives loops a preheader and one latch, and leaves phis only at joins whose edges are not critical.

use rustc_hash::FxHashMap;

use wavec_analysis::ir::{BlockId, Body, Dense, Op, Value};
use wavec_analysis::uniformity::Uniformity;

pub fn drop_unreachable(body: &mut Body) {
    if body.blocks.len() > 1 {
        let order = body.reverse_postorder();
        if order.len() < body.blocks.len() {
            body.reorder_blocks(&order);
            body.sweep();
        }
    }
}

/// The graph must be reducible, with all blocks reachable.
pub fn canonicalize(body: &mut Body) {
    if body.blocks.len() == 1 {
        return;
    }
    unify_loop_edges(body);
    let mut replaced = false;
    for block in body.block_ids() {
        if body[block].preds.len() > 1 {
            for position in 0..body[block].preds.len() {
                let pred = body[block].preds[position];
                let succs = &body[pred].succs;
                if let Some(index) = succs.iter().position(|&succ| succ == block).filter(|_| succs.len() > 1)
                {
                    body.split_edge_at(pred, index, position);
                }
            }
        } else if body[block].preds.len() == 1 {
            for phi in body.phis(block).collect::<Vec<_>>() {
                body.replace(phi, body[phi].args[0]);
                replaced = true;
            }
        }
    }
    if replaced {
        body.sweep();
    }
}

/// Leaves each loop one edge in and one back.
fn unify_loop_edges(body: &mut Body) {
    if body.blocks.values().all(|block| block.preds.len() <= 2) {
        return;
    }
    let mut positions = vec![0; body.blocks.len()];
    body.reverse_postorder()
        .iter()
        .enumerate()
        .for_each(|(position, block)| positions[block.index()] = position);
    for header in body.block_ids() {
        let is_latch = |pred: BlockId| {
            positions.get(pred.index()).is_some_and(|&from| from >= positions[header.index()])
        };
        let latches = body[header].preds.iter().filter(|&&pred| is_latch(pred)).count();
        if latches > 0 && body[header].preds.len() - latches > 1 {
            body.split_preds(header, |pred| !is_latch(pred));
        }
        if latches > 1 {
            body.split_preds(header, is_latch);
        }
    }
}

/// Inverts compares so that the first arm that does any work is the true one: `exec` then narrows
/// with a plain `and`, which has a form that saves the old mask too.
pub fn face_branches_forward(body: &mut Body) {
    if body.blocks.len() == 1 {
        return;
    }
    let mut uses = None;
    for block in body.block_ids() {
        let &[if_true, if_false] = &body[block].succs[..] else { continue };
        let (first, second) = if if_true < if_false { (if_true, if_false) } else { (if_false, if_true) };
        let is_bypass = body[first].insts.len() == 1
            && second.index() == first.index() + 1
            && body[first].succs.first().is_some_and(|&join| join > second);
        let main = if is_bypass { second } else { first };
        let condition = body[body.terminator(block)].args[0];
        let inverse = match body[condition].op {
            _ if main == if_true || body[condition].block.is_none() => continue,
            Op::ICmp(predicate) => Op::ICmp(predicate.inverse()),
            Op::FCmp(predicate) => Op::FCmp(predicate.inverse()),
            _ => continue,
        };
        if uses.get_or_insert_with(|| body.use_counts())[condition.index()] == 1 {
            body[condition].op = inverse;
            body[block].succs.swap(0, 1);
        }
    }
}

/// A phi of one uniform value and `undef` counts as uniform, but where lanes meet, those that brought
/// `undef` would hold other bits.
pub fn half_uniform_phis(body: &Body, uniformity: &Uniformity) -> Vec<Value> {
    let joins = body.block_ids().filter(|&block| uniformity.is_divergent_join(block));
    let is_half_uniform =
        |&phi: &Value| uniformity.is_uniform(phi) && body[phi].args.iter().any(|&arg| body.is_undefined(arg));
    joins.flat_map(|block| body.phis(block)).filter(is_half_uniform).collect()
}

/// The lanes that brought `undef` get the phi's one value, or zero where that is out of reach.
pub fn define_half_uniform_phi(body: &mut Body, phi: Value) {
    let defined = body[phi].args.iter().copied().find(|&arg| !body.is_undefined(arg));
    let filler = defined.filter(|&arg| body[arg].block.is_none()).unwrap_or_else(|| body.zero(body[phi].ty));
    for index in 0..body[phi].args.len() {
        if body.is_undefined(body[phi].args[index]) {
            body[phi].args[index] = filler;
        }
    }
}

/// Puts each `extractvalue` right after its aggregate, so that no aggregate is live across blocks.
pub fn keep_members_close(body: &mut Body) {
    if body.blocks.len() == 1 {
        return;
    }
    let mut members: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    body.placed().for_each(|value| {
        let inst = &body[value];
        if matches!(inst.op, Op::ExtractValue)
            && body[inst.args[0]].block.is_some_and(|home| Some(home) != inst.block)
        {
            members.entry(inst.args[0]).or_default().push(value);
        }
    });
    if members.is_empty() {
        return;
    }
    for (&aggregate, members) in &members {
        members.iter().for_each(|&member| body[member].block = body[aggregate].block);
    }
    for block in body.block_ids() {
        let with_members =
            |&value: &Value| [value].into_iter().chain(members.get(&value).into_iter().flatten().copied());
        body[block].insts = body[block].insts.iter().flat_map(with_members).collect();
    }
    body.sweep();
}
