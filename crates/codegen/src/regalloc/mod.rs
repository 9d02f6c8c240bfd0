//! Register allocation: from SSA machine IR to physical code.
//!
//! Each bank is a problem of its own (`build`, `problem`), solved in four steps: `liveness`, `webs`
//! of units that belong together, a `plan` for each web, and a walk that carries the plan out, splits
//! and spills (`assign`). Then `lower` writes the instructions, and `cleanup` tidies their control flow.

mod accumulators;
mod assign;
mod build;
mod check;
mod cleanup;
mod convention;
mod demand;
mod liveness;
mod lower;
mod mask;
mod plan;
mod prepare;
mod problem;
mod report;
mod rules;
#[cfg(test)]
mod tests;
mod timeline;
mod validate;
mod vcc;
mod webs;

pub(crate) use convention::bank_of;
use wavec_isa::{AgprKind, Generation, Target};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::mir::{self, Bank, Opcode, Operand, physical};
use assign::{Assignment, Stuck};
use convention::{CALLEE_TEMPORARY, FRAME_POINTER, SCRATCH_DESCRIPTOR, STACK_POINTER, preserved};
pub use demand::Demand;
use liveness::Liveness;
use mask::Mask;
pub(crate) use prepare::writes_exec;
use problem::Problem;
pub(crate) use problem::running_sum;
pub use report::{Pressure, pressure};
use webs::Webs;

/// A workgroup of the largest size has this many on every target.
const ALWAYS_LAUNCHABLE_VGPRS: u32 = 64;

/// The registers of a bank that may be handed out.
#[derive(Clone, Copy, Debug)]
struct Limits {
    allowed: Mask,
    /// Those that keep the occupancy which the pressure allows.
    target: Mask,
    /// Those that the function would have to save for its caller.
    costly: Mask,
    /// Further ones, only for results that must avoid the registers of waiting lanes.
    aside: Mask,
    lane_mask_dwords: usize,
    /// How far ahead of its use a reload is best issued, in dwords of the operands in between.
    reload_distance: u32,
}

/// The three banks' problems and solutions, and the registers that were held back for lowering.
struct Solution {
    problems: [Problem; 3],
    assignments: [Assignment; 3],
    /// A free SGPR, for cycles of moves and for long offsets.
    spare_sgpr: u32,
    /// A VGPR for values on their way between two places that no one instruction connects.
    spare_vgpr: Option<u32>,
    /// The VGPRs whose lanes hold spilled and saved SGPRs.
    lane_vgprs: Vec<u32>,
    /// The AGPRs that serve as the first spill slots of VGPRs.
    spill_agprs: std::ops::Range<u32>,
    /// The caller's SGPRs that the function must put back.
    saved_sgprs: Mask,
}

pub fn run(function: mir::Function, demand: Demand, context: &Context) -> Result<physical::Function> {
    let solution = solve(&function, demand, context)?;
    let mut lowered = lower::run(function, &solution, context)?;
    drop(solution);
    cleanup::run(&mut lowered, context.target);
    Ok(lowered)
}

pub(crate) fn vgpr_budget(context: &Context) -> u32 {
    context.budget.vgprs.min(context.options.max_vgprs.unwrap_or(u32::MAX))
}

pub(crate) fn sgpr_budget(context: &Context) -> u32 {
    let most = context.options.max_sgprs.unwrap_or(u32::MAX).min(context.target.addressable_sgprs());
    context.budget.sgprs.min(most)
}

fn solve(function: &mir::Function, demand: Demand, context: &Context) -> Result<Solution> {
    let target = context.target;
    let Demand { mut problems, liveness } = demand;
    problems[0].vcc_taken = vcc::taken(function, &problems[0]);
    let analyze =
        |bank: Bank| BankSolver::new(&problems[bank as usize], &liveness[bank as usize], function, context);
    let (scalar, vector, matrix) = (analyze(Bank::Sgpr), analyze(Bank::Vgpr), analyze(Bank::Agpr));
    let budget = vgpr_budget(context);
    let is_unified = target.agpr_kind() == AgprKind::Unified;
    let (vgpr_peak, agpr_peak) = (vector.liveness.peak, matrix.liveness.peak);
    let waves = target.occupancy(0, target.total_vgprs(vgpr_peak, agpr_peak)).min(context.budget.max_waves);

    let (sgprs, spare_sgpr) = assign_sgprs(&scalar, waves)?;
    let mut saved_sgprs = Mask::EMPTY;
    if !function.is_entry {
        saved_sgprs = sgprs.used & preserved(Bank::Sgpr, target);
        if needs_frame_pointer(function) {
            saved_sgprs.insert(FRAME_POINTER.0.into());
        }
    }
    let in_lanes = sgprs.slots + saved_sgprs.count();
    let lane_count = in_lanes.div_ceil(target.wave_size());

    let agpr_limit = if is_unified { budget - vgpr_peak.next_multiple_of(4).min(budget / 2) } else { budget };
    let agpr_limit = Mask::below(agpr_limit.min(256));
    let agprs = matrix.assign(agpr_limit, agpr_limit)?;
    let agpr_count = agprs.used.end();
    let beside_agprs = |total: u32| {
        let vgprs = if is_unified && agpr_count > 0 { total.saturating_sub(agpr_count) & !3 } else { total };
        Mask::below(vgprs.min(target.addressable_vgprs()))
    };

    let mut allowed = beside_agprs(budget);
    let mut lane_vgprs = Vec::new();
    let too_few =
        || Error::new(format!("{in_lanes} spilled SGPRs are too many for the lanes of {budget} VGPRs"), None);
    if function.frame.has_calls {
        // They must survive calls, so no budget can deny a caller those that every launch has room for.
        let lasting = preserved(Bank::Vgpr, target) & (allowed | Mask::below(ALWAYS_LAUNCHABLE_VGPRS));
        lane_vgprs.extend((lasting - vector.named).iter().take(lane_count as usize));
        lane_vgprs.iter().for_each(|&register| allowed.remove(register));
    }
    // The others are taken afterwards from what is left, so that they add as little as they can.
    let mut needs_spare = agpr_peak > 0 || vgpr_peak > allowed.count();
    let vgprs = loop {
        let late = lane_count - lane_vgprs.len() as u32 + u32::from(needs_spare);
        let unnamed = allowed - vector.named;
        let first_late = unnamed.iter().nth(unnamed.count().saturating_sub(late) as usize);
        let usable = allowed - first_late.map_or(Mask::EMPTY, |first| unnamed - Mask::below(first));
        let within = beside_agprs(target.vgpr_budget(waves));
        let within = if function.frame.has_calls {
            usable
        } else {
            usable & Mask::below(within.end().saturating_sub(lane_count).max(vgpr_peak))
        };
        let assignment = vector
            .assign(usable, within)
            .map_err(|error| if 2 * lane_count > budget { too_few() } else { error })?;
        if assignment.slots == 0 || std::mem::replace(&mut needs_spare, true) {
            break assignment;
        }
    };
    let free = Mask::below(target.addressable_vgprs()) - vgprs.used - vector.named;
    // Arguments can fill a small budget, which is not for the calling convention to respect.
    let follows_convention = function.frame.has_calls || !function.is_entry;
    let beyond = if follows_convention { free - allowed - vector.costly() } else { Mask::EMPTY };
    let mut unused = [(free & allowed) - vector.costly(), free & allowed & vector.costly(), beyond]
        .into_iter()
        .flat_map(Mask::iter);
    if !function.frame.has_calls {
        lane_vgprs.extend(unused.by_ref().take(lane_count as usize));
    }
    if lane_vgprs.len() < lane_count as usize {
        return Err(too_few());
    }
    let spare_vgpr = unused.find(|&index| allowed.has(index) || needs_spare && !lane_vgprs.contains(&index));

    let agpr_end = match target.agpr_kind() {
        _ if !function.is_entry || function.frame.has_calls => 0,
        AgprKind::None => 0,
        AgprKind::Separate => budget.min(256),
        AgprKind::Unified => budget.saturating_sub(allowed.end().next_multiple_of(4)).min(256),
    };
    let spill_agprs = agpr_count..agpr_end.clamp(agpr_count, agpr_count + vgprs.slots);
    let assignments = [sgprs, vgprs, agprs];
    Ok(Solution { problems, assignments, spare_sgpr, spare_vgpr, lane_vgprs, spill_agprs, saved_sgprs })
}

fn assign_sgprs(solver: &BankSolver, waves: u32) -> Result<(Assignment, u32)> {
    let (function, context) = (solver.function, solver.context);
    let (target, frame) = (context.target, function.frame);
    let has_stack = !function.is_entry || frame.has_calls || frame.dynamic;
    let mut reserved = Mask::EMPTY;
    if has_stack {
        reserved |= Mask::span(STACK_POINTER.0.into(), 2);
    }
    if !target.uses_flat_scratch() && (has_stack || frame.locals > 0 || context.force_scratch) {
        reserved |= Mask::span(SCRATCH_DESCRIPTOR.0.into(), 4);
    }
    let all = Mask::below(sgpr_budget(context)) - reserved;
    let last_resort = if function.is_entry {
        (all - solver.named).end().saturating_sub(1)
    } else {
        CALLEE_TEMPORARY.0.into()
    };
    let allowed = all - Mask::span(last_resort, 1);
    let within = allowed & Mask::below(target.sgpr_budget(waves));
    let fits = solver.liveness.peak <= within.count() && !frame.has_calls;
    let assignment = solver.assign(allowed, if fits { within } else { allowed })?;
    let unused = (all - assignment.used - solver.named - solver.costly()).first();
    Ok((assignment, unused.filter(|_| function.is_entry).unwrap_or(last_resort)))
}

/// True if the frame cannot be reached through the stack pointer, or selection has asked for `s33`.
fn needs_frame_pointer(function: &mir::Function) -> bool {
    let mut insts = function.blocks.iter().flat_map(|block| &block.insts);
    function.frame.has_calls
        || function.frame.dynamic
        || insts.any(|inst| inst.src.iter().any(|src| matches!(src, Operand::Reg(FRAME_POINTER, _))))
}

struct BankSolver<'a> {
    problem: &'a Problem,
    liveness: &'a Liveness,
    webs: Webs,
    function: &'a mir::Function,
    context: &'a Context,
    /// The registers that operands are bound to, with those that assembly clobbers.
    named: Mask,
    clobbered: Mask,
}

impl<'a> BankSolver<'a> {
    fn new(
        problem: &'a Problem,
        liveness: &'a Liveness,
        function: &'a mir::Function,
        context: &'a Context,
    ) -> Self {
        let mut named = Mask::EMPTY;
        for reg in function
            .fixed
            .iter()
            .flat_map(|fixed| &fixed.clobbers)
            .filter(|&&reg| bank_of(reg) == problem.bank)
        {
            named.insert(reg.index().into());
        }
        let clobbered = named;
        problem.fixed_operands().for_each(|(operand, first)| named |= operand.window(first));
        BankSolver {
            problem,
            liveness,
            webs: Webs::new(problem, liveness),
            function,
            context,
            named,
            clobbered,
        }
    }

    fn target(&self) -> Target {
        self.context.target
    }

    fn costly(&self) -> Mask {
        if self.function.is_entry { Mask::EMPTY } else { preserved(self.problem.bank, self.target()) }
    }

    fn assign(&self, allowed: Mask, target: Mask) -> Result<Assignment> {
        let lane_mask_dwords = self.target().lane_mask_dwords().into();
        let reload_distance = match self.problem.bank {
            Bank::Sgpr => 0,
            _ if self.target().generation() >= Generation::Gfx10 => 700,
            _ => 250,
        };
        let limits = Limits {
            allowed,
            target,
            costly: self.costly(),
            aside: Mask::EMPTY,
            lane_mask_dwords,
            reload_distance,
        };
        let mut assignment = match self.problem.units.len() {
            0 if self.problem.steps.is_empty() => return Ok(Assignment::default()),
            _ => assign::run(self.problem, self.liveness, &self.webs, &limits)
                .map_err(|stuck| self.explain(stuck, allowed))?,
        };
        if self.context.options.verify {
            let blame = |fault| {
                Error::new(format!("internal error: {:?} assignment: {fault}", self.problem.bank), None)
            };
            check::run(self.problem, &assignment).map_err(blame)?;
        }
        assignment.used |= self.clobbered;
        Ok(assignment)
    }

    fn explain(&self, Stuck(step): Stuck, allowed: Mask) -> Error {
        let bank = ["SGPRs", "VGPRs", "AGPRs"][self.problem.bank as usize];
        let inst = step.map(|step| self.problem.inst_of(step, self.function));
        let what = match inst.map(|inst| inst.op) {
            Some(Opcode::Isa(op)) => format!("the operands of `{op}`"),
            Some(Opcode::Asm(_)) => "the operands of inline assembly".to_owned(),
            Some(Opcode::Call(_)) => "the arguments of a call".to_owned(),
            Some(_) => "the values here".to_owned(),
            None => "the results that overwrite inactive lanes".to_owned(),
        };
        let message =
            format!("{what} do not fit in the {} {bank} that the function may use", allowed.count());
        Error::new(message, inst.and_then(|inst| inst.origin))
    }
}
