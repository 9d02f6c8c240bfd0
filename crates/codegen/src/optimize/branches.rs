//! Simplifies the control-flow graph.
//!
//! Only speculatable instructions change the conditions that they run under, so no convergent
//! operation does.

use smallvec::SmallVec;
use wavec_analysis::flow::DomTree;
use wavec_analysis::ir::{BlockId, Body, Builder, Dense, Flags, Op, Type, Value};

use super::canonicalize::remove_unreachable_blocks;
use super::cost::size;

/// The most work that may run for nothing, selects included, to save a branch.
const SPECULATION_LIMIT: u32 = 8;
/// The most instructions of a block that is looked into.
const SMALL_BLOCK: usize = 24;

/// Returns whether anything changed. The body must be swept, and is again afterwards.
pub(super) fn simplify_branches(body: &mut Body) -> bool {
    if body.blocks.len() == 1 {
        return false;
    }
    let mut changed = fold_decided_branches(body);
    let order = body.reverse_postorder();
    let mut heirs = vec![None; body.blocks.len()];
    for &block in order.iter().rev() {
        if convert_to_selects(body, block) {
            changed = true;
            // A small result may be an arm of the branch around it.
            absorb_successor(body, block, SMALL_BLOCK, &mut heirs);
        }
    }
    for &block in &order {
        while absorb_successor(body, block, usize::MAX, &mut heirs) {
            changed = true;
        }
    }
    if changed {
        for pred in body.blocks.values_mut().flat_map(|block| &mut block.preds) {
            while let Some(heir) = heirs[pred.index()] {
                *pred = heir;
            }
        }
        remove_unreachable_blocks(body);
        body.sweep();
    }
    changed
}

/// Turns each branch that can go only one way into a jump, and deletes what it no longer reaches.
pub(super) fn fold_decided_branches(body: &mut Body) -> bool {
    let mut changed = false;
    for block in body.block_ids() {
        if let Some(taken) = decided_successor(body, block) {
            keep_only_successor(body, block, taken);
            changed = true;
        }
    }
    if changed {
        remove_unreachable_blocks(body);
    }
    changed
}

fn decided_successor(body: &Body, block: BlockId) -> Option<usize> {
    let (branch, succs) = (&body[body.terminator(block)], &body[block].succs);
    if !matches!(branch.op, Op::CondBr | Op::Switch) {
        return None;
    }
    if succs.iter().all(|&succ| succ == succs[0]) {
        return Some(0);
    }
    let condition = body.resolve(branch.args[0]);
    let bits = body.as_const(condition)?;
    Some(match branch.op {
        Op::CondBr => usize::from(bits == 0),
        _ => branch.args[1..].iter().position(|&case| case == condition).map_or(0, |case| case + 1),
    })
}

pub(super) fn keep_only_successor(body: &mut Body, block: BlockId, index: usize) {
    let mut succs = std::mem::take(&mut body[block].succs);
    body[block].succs.push(succs.swap_remove(index));
    succs.into_iter().for_each(|succ| body.remove_pred(succ, block));
    let branch = body.terminator(block);
    body[branch].op = Op::Br;
    body[branch].args.clear();
}

/// Appends the block that `block` jumps to, if nothing else leads there and it is within `limit`.
/// Searching a long list of predecessors each time would be quadratic, so the caller renames those
/// from `heirs`; nothing reads them meanwhile.
fn absorb_successor(body: &mut Body, block: BlockId, limit: usize, heirs: &mut [Option<BlockId>]) -> bool {
    let &[next] = &body[block].succs[..] else { return false };
    let jump = body.terminator(block);
    if body[jump].op != Op::Br
        || body[next].preds.len() != 1
        || next == block
        || body[next].insts.len() > limit
    {
        return false;
    }
    body[block].insts.pop();
    body.remove(jump);
    let absorbed = std::mem::take(&mut body[next]);
    for value in absorbed.insts {
        match body[value].op {
            _ if body[value].block != Some(next) => {}
            Op::Phi => body.replace(value, body[value].args[0]),
            _ => Builder::new(body, block).keep(value),
        }
    }
    heirs[next.index()] = Some(block);
    for &succ in &absorbed.succs {
        if body[succ].preds.len() <= SMALL_BLOCK {
            body.rename_pred(succ, next, block);
        }
    }
    body[block].succs = absorbed.succs;
    true
}

/// The cost of running `arm` unconditionally, and the block that it jumps to.
fn speculation(body: &Body, arm: BlockId) -> Option<(u32, BlockId)> {
    let block = &body[arm];
    let (&jump, work) = block.insts.split_last()?;
    if block.preds.len() != 1 || body[jump].op != Op::Br || work.len() > SMALL_BLOCK {
        return None;
    }
    let cost = |&value: &Value| body.effects(value).is_speculatable().then(|| size(body, value).min(1 << 16));
    Some((work.iter().map(cost).sum::<Option<u32>>()?, block.succs[0]))
}

/// Flattens a triangle or diamond that starts at `head`.
fn convert_to_selects(body: &mut Body, head: BlockId) -> bool {
    let &[if_true, if_false] = &body[head].succs[..] else { return false };
    let branch = body.terminator(head);
    // `sides` are the blocks from which the two ways enter the join.
    let (mut cost, join, sides) = match (speculation(body, if_true), speculation(body, if_false)) {
        _ if body[branch].op != Op::CondBr => return false,
        (Some((first, join)), Some((second, other))) if join == other => {
            (first + second, join, [if_true, if_false])
        }
        (Some((cost, join)), _) if join == if_false => (cost, join, [if_true, head]),
        (_, Some((cost, join))) if join == if_true => (cost, join, [head, if_false]),
        _ => return false,
    };
    let is_back_edge = |&side: &BlockId| body[body.terminator(side)].notes.is_some();
    if body[join].preds.len() > SMALL_BLOCK || sides.iter().any(is_back_edge) {
        return false;
    }
    let edges = sides.map(|side| body.pred_index(join, side));
    let phis: SmallVec<[Value; 8]> = body.phis(join).collect();
    let choices = |body: &Body, phi: Value| edges.map(|edge| body.resolve(body[phi].args[edge]));
    for &phi in &phis {
        let [first, second] = choices(body, phi);
        let ty = body[phi].ty;
        if first != second {
            cost = cost.saturating_add(if ty.bits() == 0 { u32::MAX } else { ty.dwords() });
        }
    }
    if cost > SPECULATION_LIMIT {
        return false;
    }

    let condition = body[branch].args[0];
    body[head].insts.pop();
    let mut builder = Builder::like(body, head, branch);
    for arm in sides.into_iter().filter(|&side| side != head) {
        let mut work = std::mem::take(&mut builder.body[arm]).insts;
        work.pop().into_iter().for_each(|jump| builder.body.remove(jump));
        work.into_iter().for_each(|value| builder.keep(value));
    }
    for phi in phis {
        let [first, second] = choices(builder.body, phi);
        builder.flags = builder.body[phi].flags & Flags::FAST;
        let chosen = if first == second { first } else { builder.select(condition, first, second) };
        builder.body[phi].args[edges[0]] = chosen;
        builder.body[phi].args.remove(edges[1]);
    }
    builder.flags = Flags::empty();
    builder.emit(Op::Br, Type::Void, &[]);
    body.remove(branch);
    body[join].preds[edges[0]] = head;
    body[join].preds.remove(edges[1]);
    body[head].succs = SmallVec::from_slice(&[join]);
    true
}

/// Gives each loop one block that leads only to it. Returns whether any was added.
pub(super) fn add_preheaders(body: &mut Body, dom: &DomTree) -> bool {
    let blocks = body.blocks.len();
    for header in body.block_ids() {
        let is_outside = |pred: BlockId| pred.index() >= blocks || !dom.dominates(header, pred);
        let preds = &body[header].preds;
        let mut outside = preds.iter().copied().filter(|&pred| is_outside(pred));
        let has_one =
            matches!((outside.next(), outside.next()), (Some(only), None) if body[only].succs.len() == 1);
        if !has_one && !preds.iter().all(|&pred| is_outside(pred)) {
            body.split_preds(header, is_outside);
        }
    }
    body.blocks.len() > blocks
}
