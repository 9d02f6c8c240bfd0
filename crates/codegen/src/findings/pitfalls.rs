//! What divergence does to a function as it is written. It needs no target and no code generation.

use wavec_analysis::db::{Db, Item, body};
use wavec_analysis::flow::{PostDomTree, queries};
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{BlockId, Body, Dense, Op, Value};
use wavec_analysis::uniformity::{Cause, Source, Uniformity};

use crate::wave::scalar_operands;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PitfallKind {
    /// A barrier that only some lanes may reach. The cause is the branch.
    Barrier,
    /// An operand that must be in SGPRs differs between lanes. The cause is the operand.
    Waterfall,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pitfall {
    pub kind: PitfallKind,
    pub at: Value,
    pub cause: Value,
}

fn is_barrier(op: Op) -> bool {
    matches!(op, Op::Intrinsic(Intrinsic::AMDGCN_S_BARRIER | Intrinsic::AMDGCN_S_BARRIER_WAIT))
}

#[salsa::tracked(returns(deref))]
pub fn pitfalls(db: &dyn Db, item: Item, wave_size: u32) -> Vec<Pitfall> {
    find(db, item, wave_size).unwrap_or_default()
}

fn find(db: &dyn Db, item: Item, wave_size: u32) -> Option<Vec<Pitfall>> {
    let body = body(db, item)?;
    let placed = || body.placed();
    let barriers: Vec<Value> = placed().filter(|&value| is_barrier(body[value].op)).collect();
    let scalars =
        |at: Value| scalar_operands(body, at).into_iter().map(move |index| (at, body[at].args[index]));
    let mut scalars: Vec<(Value, Value)> = placed().flat_map(scalars).collect();
    if barriers.is_empty() && scalars.is_empty() {
        return None;
    }
    let uniformity = queries::uniformity(db, item, wave_size)?;
    let certain = certainly_divergent(body, uniformity);
    scalars.retain(|(_, operand)| certain[operand.index()]);
    scalars.dedup_by_key(|&mut (at, _)| at);
    let mut found: Vec<_> =
        scalars.into_iter().map(|(at, cause)| Pitfall { kind: PitfallKind::Waterfall, at, cause }).collect();
    let controls = controlling_branches(body, queries::post_dominators(db, item)?, |block| {
        uniformity.has_divergent_branch(block) && certain[body.terminator(block).index()]
    });
    let controlled = |at: Value| {
        Some(Pitfall { kind: PitfallKind::Barrier, at, cause: controls[body[at].block?.index()]? })
    };
    found.extend(barriers.into_iter().filter_map(controlled));
    Some(found)
}

/// The divergent values but those whose divergence comes from a call, a parameter or memory that
/// inlining or promotion may show to be uniform.
fn certainly_divergent(body: &Body, uniformity: &Uniformity) -> Vec<bool> {
    let mut known: Vec<Option<bool>> = vec![None; body.insts.len()];
    for (value, _) in body.insts.iter() {
        // Chains share their tails, so each link is followed once.
        let links: Vec<_> =
            uniformity.chain(value).take_while(|(link, _)| known[link.index()].is_none()).collect();
        let verdict = match links.last().map(|link| link.1) {
            Some(Cause::Source(Source::Parameter)) => body.signature().convention.is_entry(),
            Some(Cause::Source(source)) => {
                !matches!(source, Source::Call | Source::PrivateLoad | Source::FlatLoad)
            }
            cause => cause.and_then(Cause::previous).is_some_and(|next| known[next.index()] == Some(true)),
        };
        links.iter().for_each(|(link, _)| known[link.index()] = Some(verdict));
    }
    known.into_iter().map(|verdict| verdict == Some(true)).collect()
}

/// For each block, a divergent branch whose lanes have not all met again there.
fn controlling_branches(
    body: &Body,
    after: &PostDomTree,
    diverges: impl Fn(BlockId) -> bool,
) -> Vec<Option<Value>> {
    let mut controls = vec![None; body.blocks.len()];
    for block in body.reverse_postorder().into_iter().filter(|&block| diverges(block)) {
        // Lanes that trap end the kernel, so an assertion parts nobody.
        let ways =
            body[block].succs.iter().filter(|&&succ| body[body.terminator(succ)].op != Op::Unreachable);
        let mut stack: Vec<BlockId> = ways.copied().collect();
        if stack.len() < 2 {
            continue;
        }
        while let Some(next) = stack.pop() {
            if Some(next) != after.ipdom(block) && controls[next.index()].is_none() {
                controls[next.index()] = Some(body.terminator(block));
                stack.extend(&body[next].succs);
            }
        }
    }
    controls
}
