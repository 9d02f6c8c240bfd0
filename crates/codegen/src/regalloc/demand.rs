//! The registers that code needs, as the allocator will count them. The scheduler works from this.

use wavec_isa::AgprKind;

use super::liveness::Liveness;
use super::problem::{Problem, StepFlags};
use super::{accumulators, build, prepare, validate};
use crate::context::Context;
use crate::error::Result;
use crate::mir::{Bank, Function};

pub struct Demand {
    pub(super) problems: [Problem; 3],
    pub(super) liveness: [Liveness; 3],
}

/// An instruction's use or definition of one register's worth of a value.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub inst: u32,
    /// Unique among the values of all banks, and below [`Demand::values`].
    pub value: u32,
    pub bank: Bank,
    pub is_def: bool,
    /// The value is still needed at the end of the block.
    pub escapes: bool,
    /// The loop variable whose next value this is.
    pub replaces: Option<u32>,
}

impl Demand {
    pub fn new(function: &mut Function, context: &Context) -> Result<Demand> {
        if context.options.verify {
            validate::run(function, context.target)?;
        }
        if context.target.agpr_kind() == AgprKind::Separate {
            accumulators::move_to_agprs(function, context.target);
        }
        prepare::run(function);
        let problems = build::problems(function, context.target)?;
        let [scalar, vector, matrix] = problems.each_ref().map(Liveness::new);
        Ok(Demand { problems, liveness: [scalar?, vector?, matrix?] })
    }

    /// Relieves the VGPRs of the accumulators of loops. Returns false if there are none.
    pub fn use_agprs(&mut self, function: &mut Function, context: &Context) -> Result<bool> {
        let changed = accumulators::move_to_agprs(function, context.target);
        if changed {
            *self = Demand::new(function, context)?;
        }
        Ok(changed)
    }

    pub fn values(&self) -> usize {
        self.problems.iter().map(|problem| problem.units.len()).sum()
    }

    pub fn peak(&self, bank: Bank) -> u32 {
        self.liveness[bank as usize].peak
    }

    /// Follows a new order of the instructions within blocks. Each has the new position of every old one.
    pub fn reorder(&mut self, blocks: &[(u32, Vec<u32>)]) {
        for (problem, liveness) in self.problems.iter_mut().zip(&mut self.liveness) {
            let mut changed = false;
            for (block, positions) in blocks {
                changed |= problem.reorder(*block, positions);
            }
            if changed {
                *liveness = Liveness::new(problem).expect("each definition stays in its block");
            }
        }
    }

    /// The registers of a bank that are taken at the start of a block, and the most that are within it.
    pub fn pressure(&self, block: u32, bank: Bank) -> (u32, u32) {
        let (problem, liveness) = (&self.problems[bank as usize], &self.liveness[bank as usize]);
        problem.block_from(block).map_or((0, 0), |block| {
            let pressure = &liveness.pressure[block.start as usize..block.end as usize];
            (pressure[0], pressure.iter().copied().max().unwrap_or(0))
        })
    }

    /// Visits a block's accesses, bank by bank, and within a bank in order.
    pub fn for_each_access(&self, block: u32, mut visit: impl FnMut(Access)) {
        let mut first_value = 0;
        for (problem, liveness) in self.problems.iter().zip(&self.liveness) {
            if let Some(block) = problem.block_from(block) {
                let steps = problem.steps[block.steps.clone()].iter();
                for step in steps.filter(|step| !step.flags.contains(StepFlags::PREPARE)) {
                    for index in step.uses..step.end {
                        for &unit in problem.units_of(&problem.operands[index as usize]) {
                            visit(Access {
                                inst: step.inst,
                                value: first_value + unit,
                                bank: problem.bank,
                                is_def: index >= step.defs,
                                replaces: problem.unit(unit).replaces.map(|phi| first_value + phi),
                                escapes: liveness.is_live(unit, block.end - 1) && liveness.is_read(unit),
                            });
                        }
                    }
                }
            }
            first_value += problem.units.len() as u32;
        }
    }
}
