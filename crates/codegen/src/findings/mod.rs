//! Why a function's code is as it is: what a kernel's author needs in order to improve it.

pub mod pitfalls;

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use wavec_analysis::flow::{DomTree, Loops};
use wavec_analysis::ir::{Body, Dense, Op, Origin, Value};
use wavec_analysis::uniformity::Uniformity;

use crate::context::Context;
use crate::error::Result;
use crate::finish::Code;
use crate::link::Entry;
use crate::regalloc::{self, Pressure};
use crate::{pipeline, schedule, select, wave};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Findings {
    /// After scheduling and before spilling.
    pub pressure: Pressure,
    pub divergent_branches: Vec<Divergence>,
    /// Instructions that run once for each distinct value of an operand that must be in SGPRs.
    pub waterfalls: Vec<Divergence>,
    /// The control flow after optimization, with loops contiguous.
    pub blocks: Vec<FlowBlock>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Divergence {
    pub at: Option<Origin>,
    /// Where the shortest chain of causes starts.
    pub source: DivergenceSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DivergenceSource {
    Parameter(u32),
    Instruction(Option<Origin>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FlowBlock {
    /// Of its first instruction that has one.
    pub origin: Option<Origin>,
    pub successors: Vec<u32>,
    pub loop_depth: u32,
    pub has_divergent_branch: bool,
}

/// Compiles the function again, up to the point where registers are assigned.
pub fn findings(mut body: Body, context: &Context, poll: &dyn Fn()) -> Result<Findings> {
    pipeline::legalize(&mut body, context, poll)?;
    let dominators = DomTree::new(&body);
    let loops = Loops::cycles(&body, &dominators);
    let natural = Loops::new(&body, &dominators);
    let uniformity =
        Uniformity::with_shortest_causes(&body, &dominators, &natural, Some(context.target.wave_size()));
    let mut sources = vec![None; body.insts.len()];
    let mut divergence = |at: Value, value: Value| {
        // Chains share their tails, so each link is followed once.
        let links = uniformity.chain(value).map(|(link, _)| link);
        let new: Vec<_> = links.take_while(|link| sources[link.index()].is_none()).collect();
        let last = *new.last().unwrap_or(&value);
        let next = uniformity.cause(last).and_then(|cause| cause.previous());
        let known = sources[last.index()].or_else(|| sources[next?.index()]);
        let source = known.unwrap_or(match body[last].op {
            Op::Param(index) => DivergenceSource::Parameter(index),
            _ => DivergenceSource::Instruction(body[last].origin),
        });
        new.iter().for_each(|link| sources[link.index()] = Some(source));
        Divergence { at: body[at].origin, source }
    };
    let (mut divergent_branches, mut waterfalls, mut blocks) = (Vec::new(), Vec::new(), Vec::new());
    for &block in loops.order() {
        for &value in &body[block].insts {
            let operands =
                wave::scalar_operands(&body, value).into_iter().map(|index| body[value].args[index]);
            let mut varying =
                operands.filter(|&operand| uniformity.is_divergent_at(&body, &natural, operand, block));
            waterfalls.extend(varying.next().map(|operand| divergence(value, operand)));
        }
        let (branch, has_divergent_branch) = (body.terminator(block), uniformity.has_divergent_branch(block));
        divergent_branches.extend(has_divergent_branch.then(|| divergence(branch, branch)));
        blocks.push(FlowBlock {
            origin: body[block].insts.iter().find_map(|&value| body[value].origin),
            successors: body[block].succs.iter().map(|&successor| loops.position(successor)).collect(),
            loop_depth: loops.block_depth(block),
            has_divergent_branch,
        });
    }
    // Unrolling makes copies.
    for list in [&mut divergent_branches, &mut waterfalls] {
        let mut seen = FxHashSet::default();
        list.retain(|divergence| seen.insert(divergence.at));
    }
    let (mut function, _) = select::run(body, context)?;
    let mut demand = regalloc::Demand::new(&mut function, context)?;
    schedule::run(&mut function, &mut demand, context)?;
    Ok(Findings { pressure: regalloc::pressure(&function, &demand), divergent_branches, waterfalls, blocks })
}

/// The number of loops around the instruction at `offset`.
pub fn loop_depth(code: &Code, offset: u32) -> u16 {
    let before = code.blocks.partition_point(|block| block.offset <= offset);
    code.blocks[..before].last().map_or(0, |block| block.loop_depth)
}

/// The number of spill and reload instructions at each loop depth that has any.
pub fn spills_by_loop_depth(code: &Code) -> BTreeMap<u16, u32> {
    let mut counts = BTreeMap::new();
    for line in code.lines.iter().filter(|line| line.is_spill) {
        *counts.entry(loop_depth(code, line.offset)).or_default() += 1;
    }
    counts
}

/// Something that keeps a SIMD from holding one more wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OccupancyLimit {
    /// With the number to free.
    Vgprs(u32),
    Sgprs(u32),
    LdsBytes(u32),
    GroupSize,
}

/// Empty if the kernel has all the waves that the hardware allows.
pub fn occupancy_limits(entry: &Entry) -> Vec<OccupancyLimit> {
    let (target, waves, group_size) = (entry.target(), entry.occupancy(), entry.context.max_flat_group_size);
    if waves == target.max_waves() {
        return Vec::new();
    }
    // The least to take from `used` for `waves_with` to allow more.
    let to_free = |used: u32, waves_with: &dyn Fn(u32) -> u32| {
        (0..=used).find(|freed| waves_with(used - freed) > waves)
    };
    let vgprs = to_free(entry.total_vgprs(), &|vgprs| target.occupancy(0, vgprs));
    let sgprs = to_free(entry.total_sgprs(), &|sgprs| target.occupancy(sgprs, 0));
    let lds = to_free(entry.lds_size, &|bytes| target.occupancy_with_lds(bytes, group_size));
    let needed = |amount: Option<u32>| amount.filter(|&amount| amount > 0);
    let limits = [
        needed(vgprs).map(OccupancyLimit::Vgprs),
        needed(sgprs).map(OccupancyLimit::Sgprs),
        needed(lds).map(OccupancyLimit::LdsBytes),
        lds.is_none().then_some(OccupancyLimit::GroupSize),
    ];
    limits.into_iter().flatten().collect()
}
