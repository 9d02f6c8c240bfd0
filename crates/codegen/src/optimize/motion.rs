//! Hoists invariant work out of loops, and sinks work down to the blocks that need it.

use wavec_analysis::flow::{DomTree, LoopId, Loops};
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{BlockId, Body, Dense, Flags, Op, Value};

use super::cost::size;
use super::placement::place;
use crate::context::Context;

/// How many loops one instruction may cross, so that deep nests stay linear.
const MAX_LEVELS: usize = 8;

/// The body must be swept, and is again afterwards.
pub(super) fn move_code(body: &mut Body, dom: &DomTree, loops: &Loops, context: &Context) {
    if body.blocks.len() == 1 {
        return;
    }
    let Some(weights) = weights(body, loops) else { return };
    if !loops.is_empty() {
        hoist(body, loops, context);
    }
    if loops.is_reducible() {
        sink(body, dom, loops, &weights);
    }
}

#[derive(Clone, Copy, Default)]
struct Weight {
    /// The registers that stay live if the value is computed as late as pays. Arguments, ids and
    /// what follows from them alone count for nothing.
    registers: u16,
    /// Computing it later keeps no more registers live.
    sinks: bool,
    is_convergent: bool,
}

/// `None` if the body computes in inactive lanes, where a move could change the result.
fn weights(body: &Body, loops: &Loops) -> Option<Vec<Weight>> {
    use Intrinsic as I;
    let mut weights = vec![Weight::default(); body.insts.len()];
    for &block in loops.order() {
        for &value in &body[block].insts {
            let inst = &body[value];
            if let Op::Intrinsic(I::AMDGCN_STRICT_WWM | I::AMDGCN_WWM | I::AMDGCN_STRICT_WQM) = inst.op {
                return None;
            }
            let (own, effects) = (inst.ty.dwords(), body.effects_of(inst));
            let of_args: u32 = inst.args.iter().map(|arg| u32::from(weights[arg.index()].registers)).sum();
            let sinks = effects.is_speculatable() && of_args <= own;
            let follows_args = sinks || effects.is_pure() && !inst.is_phi() && of_args == 0;
            weights[value.index()] = Weight {
                registers: if follows_args { of_args } else { own } as u16,
                sinks,
                is_convergent: effects.is_convergent(),
            };
        }
    }
    Some(weights)
}

fn hoist(body: &mut Body, loops: &Loops, context: &Context) {
    let preheaders: Vec<_> = loops.ids().map(|id| loops.preheader(body, id)).collect();
    let mut room = vec![context.budget.vgprs / 2; loops.len()];
    for &block in loops.order() {
        let Some(innermost) = loops.innermost(block).filter(|_| !is_unlikely(body, block)) else { continue };
        let mut insts = std::mem::take(&mut body[block].insts);
        // A load that cannot change may go too, if the loop runs it before anything can stop it.
        let mut always_runs = loops.header(innermost) == block;
        insts.retain(|&value| {
            let inst = &body[value];
            always_runs =
                always_runs && (matches!(inst.op, Op::Store(_)) || !body.effects(value).has_side_effects());
            let is_left = |&id: &LoopId| inst.args.iter().all(|&arg| loops.is_invariant(body, id, arg));
            if !is_left(&innermost) {
                return true;
            }
            let effects = body.effects(value);
            let is_unwritten = matches!(inst.op, Op::Load(access) if access.is_simple())
                && inst.flags.contains(Flags::NO_CLOBBER);
            let levels = match effects.is_pure() && !inst.is_phi() || is_unwritten {
                // It becomes the immediate of an access.
                _ if inst.op == Op::PtrAdd && inst.ty.bits() == 32 && body.is_constant(inst.args[1]) => {
                    return true;
                }
                true if effects.is_speculatable() => MAX_LEVELS,
                true if always_runs => 1,
                _ => return true,
            };
            let around = std::iter::successors(Some(innermost), |&id| loops.parent(id));
            let Some(outermost) = around.take(levels).take_while(is_left).last() else { return true };
            let Some(preheader) = preheaders[outermost.index()] else { return true };
            // What takes over from an argument that was hoisted too needs no register of its own.
            let continues = inst.args.iter().any(|&arg| body[arg].block == Some(preheader));
            let needs = if continues || size(body, value) == 0 { 0 } else { inst.ty.dwords() };
            let Some(left) = room[outermost.index()].checked_sub(needs) else { return true };
            room[outermost.index()] = left;
            body[value].block = Some(preheader);
            let list = &mut body[preheader].insts;
            list.insert(list.len() - 1, value);
            false
        });
        body[block].insts = insts;
    }
}

/// Work that leaves such a block would be done in vain, and hold registers meanwhile.
fn is_unlikely(body: &Body, block: BlockId) -> bool {
    matches!(body[block].preds[..], [pred]
        if body[pred].succs[0] == block && body[body.terminator(pred)].flags.contains(Flags::UNLIKELY))
}

fn sink(body: &mut Body, dom: &DomTree, loops: &Loops, weights: &[Weight]) {
    let mut needed_in: Vec<Option<BlockId>> = vec![None; body.insts.len()];
    let note_use = |needed_in: &mut [Option<BlockId>], value: Value, block: BlockId| {
        let needed = &mut needed_in[value.index()];
        *needed = Some(match *needed {
            Some(other) if other != block && weights[value.index()].sinks => {
                dom.common_dominator(other, block)
            }
            _ => block,
        });
    };
    for block in body.block_ids() {
        for phi in body.phis(block) {
            let edges = body[phi].args.iter().zip(&body[block].preds);
            edges.for_each(|(&arg, &pred)| note_use(&mut needed_in, arg, pred));
        }
    }
    let mut moved = Vec::new();
    for &block in loops.order().iter().rev() {
        let mut insts = std::mem::take(&mut body[block].insts);
        let moved_before = moved.len();
        for &value in insts.iter().rev() {
            let inst = &body[value];
            if inst.is_phi() {
                break;
            }
            let sinks = weights[value.index()].sinks;
            let needed = needed_in[value.index()].filter(|&needed| needed != block && sinks);
            let target = needed.map_or(block, |needed| outside_loops(dom, loops, block, needed));
            // A cross-lane operation may read lanes that are not active where it is.
            let reads_other_lanes = weights[value.index()].is_convergent;
            for &arg in &inst.args {
                let place = if reads_other_lanes { body[arg].block.unwrap_or(target) } else { target };
                note_use(&mut needed_in, arg, place);
            }
            if target != block {
                body[value].block = Some(target);
                moved.push(value);
            }
        }
        if moved.len() > moved_before {
            insts.retain(|&value| body[value].block == Some(block));
        }
        body[block].insts = insts;
    }
    moved.reverse();
    place(body, &mut moved);
}

/// The last block on the way from `from` to `to` that is in no loop which `from` is not in.
fn outside_loops(dom: &DomTree, loops: &Loops, from: BlockId, mut to: BlockId) -> BlockId {
    for _ in 0..MAX_LEVELS {
        match loops.innermost(to).filter(|&id| !loops.contains(id, from)) {
            Some(id) => to = dom.idom(loops.header(id)).unwrap_or(from),
            None => return to,
        }
    }
    from
}
