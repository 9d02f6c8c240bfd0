//! Gives loops a preheader and one latch, and leaves phis only at joins whose edges are not critical.

use rustc_hash::FxHashMap;
use wavec_analysis::flow::{DomTree, Loops};
use wavec_analysis::ir::{Body, Dense, Op, Value};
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

pub fn canonicalize(body: &mut Body) {
    if body.blocks.len() == 1 {
        return;
    }
    let dominators = DomTree::new(body);
    let loops = Loops::new(body, &dominators);
    for header in body.block_ids() {
        let Some(id) = loops.innermost(header).filter(|&id| loops.header(id) == header) else { continue };
        let latches = body[header].preds.iter().filter(|&&pred| loops.contains(id, pred)).count();
        let mut preheader = None;
        if body[header].preds.len() - latches > 1 {
            preheader = Some(body.split_preds(header, |pred| !loops.contains(id, pred)));
        }
        if latches > 1 {
            body.split_preds(header, |pred| Some(pred) != preheader && loops.contains(id, pred));
        }
    }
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

/// Inverts compares so that the first arm that does any work is the true one: `exec` then narrows
/// with a plain `and`, which has a form that saves the old mask too.
pub fn face_branches_forward(body: &mut Body) {
    if body.blocks.len() == 1 {
        return;
    }
    let uses = body.use_counts();
    for block in body.block_ids() {
        let &[if_true, if_false] = &body[block].succs[..] else { continue };
        let (first, second) = if if_true < if_false { (if_true, if_false) } else { (if_false, if_true) };
        let is_bypass = body[first].insts.len() == 1
            && second.index() == first.index() + 1
            && body[first].succs.first().is_some_and(|&join| join > second);
        let main = if is_bypass { second } else { first };
        let condition = body[body.terminator(block)].args[0];
        if main == if_true || uses[condition.index()] != 1 || body[condition].block.is_none() {
            continue;
        }
        body[condition].op = match body[condition].op {
            Op::ICmp(predicate) => Op::ICmp(predicate.inverse()),
            Op::FCmp(predicate) => Op::FCmp(predicate.inverse()),
            _ => continue,
        };
        body[block].succs.swap(0, 1);
    }
}

/// A phi of one uniform value and `undef` counts as uniform, but where lanes meet, those that brought
/// `undef` would hold other bits. They get the value, or zero where it is out of reach.
/// Returns whether any did.
pub fn define_half_uniform_phis(body: &mut Body, uniformity: &Uniformity) -> bool {
    let mut changed = false;
    for block in body.block_ids().filter(|&block| uniformity.is_divergent_join(block)) {
        for phi in body.phis(block).filter(|&phi| uniformity.is_uniform(phi)).collect::<Vec<_>>() {
            let defined = body[phi].args.iter().copied().find(|&arg| !body.is_undefined(arg));
            let filler = defined.filter(|&arg| body[arg].block.is_none());
            for index in 0..body[phi].args.len() {
                if body.is_undefined(body[phi].args[index]) {
                    (body[phi].args[index], changed) =
                        (filler.unwrap_or_else(|| body.zero(body[phi].ty)), true);
                }
            }
        }
    }
    changed
}

/// Puts each `extractvalue` right after its aggregate, so that no aggregate is live across blocks.
pub fn keep_members_close(body: &mut Body) {
    if body.blocks.len() == 1 {
        return;
    }
    let mut members: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    for (block, value) in
        body.blocks.iter().flat_map(|(id, block)| block.insts.iter().map(move |&value| (id, value)))
    {
        if body[value].op == Op::ExtractValue
            && body[body[value].args[0]].block.is_some_and(|home| home != block)
        {
            members.entry(body[value].args[0]).or_default().push(value);
        }
    }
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
