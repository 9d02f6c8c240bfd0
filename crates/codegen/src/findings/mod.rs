//! Why a function's code is as it is: what a kernel's author needs in order to improve it.

mod divergence;
mod occupancy;
pub mod pitfalls;
mod waits;

pub use divergence::{Divergence, DivergenceSource};
pub use occupancy::{OccupancyLimit, occupancy_limits, spare_lds};
pub use waits::{Awaited, awaited};

use rustc_hash::FxHashMap;
use wavec_analysis::flow::{DomTree, Loops};
use wavec_analysis::ir::{BlockId, Body, Op, Origin};

use self::divergence::Analysis;
use crate::context::Context;
use crate::error::Result;
use crate::regalloc::{self, Pressure};
use crate::{pipeline, schedule, select};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Findings {
    /// After scheduling and before spilling.
    pub pressure: Pressure,
    /// Those in the deepest loops first.
    pub divergent_branches: Vec<Divergence>,
    /// Instructions that run once for each distinct value of an operand that must be in SGPRs.
    pub waterfalls: Vec<Divergence>,
    /// For an instruction that only some lanes may run, the nearest divergent branch that decides which.
    /// An instruction in a waterfall loop is its own guard.
    pub guards: FxHashMap<Origin, Origin>,
    /// The private variables that stay in memory, each with its bytes if those are fixed.
    pub scratch_variables: Vec<(Option<Origin>, Option<u64>)>,
    /// The control flow after optimization, with loops contiguous.
    pub blocks: Vec<FlowBlock>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FlowBlock {
    /// Of its branch, or else of its last instruction that has one.
    pub origin: Option<Origin>,
    pub successors: Vec<u32>,
    pub loop_depth: u32,
    pub has_divergent_branch: bool,
}

/// Compiles the function again, up to the point where registers are assigned.
pub fn findings(mut body: Body, context: &Context, poll: &dyn Fn()) -> Result<Findings> {
    crate::turns::run_alone(pipeline::legalize(&mut body, context, poll))?;
    let dominators = DomTree::new(&body);
    let cycles = Loops::cycles(&body, &dominators);
    let mut analysis = Analysis::new(&body, &dominators, &cycles, context.target.wave_size());
    let waterfalls = analysis.waterfalls();
    let block = |&block: &BlockId| FlowBlock {
        origin: body[block].insts.iter().rev().find_map(|&value| body[value].origin),
        successors: body[block].succs.iter().map(|&successor| cycles.position(successor)).collect(),
        loop_depth: cycles.block_depth(block),
        has_divergent_branch: analysis.uniformity.has_divergent_branch(block),
    };
    let mut findings = Findings {
        pressure: Pressure::default(),
        blocks: cycles.order().iter().map(block).collect(),
        divergent_branches: analysis.branches(),
        guards: analysis.guards(&waterfalls),
        waterfalls,
        scratch_variables: scratch_variables(&body),
    };
    let (mut function, _) = select::run(body, context)?;
    let mut demand = regalloc::Demand::new(&mut function, context)?;
    schedule::run(&mut function, &mut demand, context)?;
    findings.pressure = regalloc::pressure(&function, &demand);
    Ok(findings)
}

fn scratch_variables(body: &Body) -> Vec<(Option<Origin>, Option<u64>)> {
    let insts = body.placed().map(|value| &body[value]);
    let variables = insts.filter_map(|inst| {
        let Op::Alloca { ty, .. } = inst.op else { return None };
        Some((inst.origin, body.as_const(inst.args[0]).map(|count| ty.alloc_size().saturating_mul(count))))
    });
    variables.collect()
}
