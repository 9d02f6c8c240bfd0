//! The registers that code needs, as the allocator will count them. The scheduler works from this.

use wavec_isa::Target;

use super::liveness::Liveness;
use super::problem::{Problem, StepFlags};
use super::{build, prepare};
use crate::error::Result;
use crate::mir::{Bank, Function};

pub struct Demand {
    banks: Vec<(Problem, Liveness)>,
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
}

impl Demand {
    pub fn new(function: &mut Function, target: Target) -> Result<Demand> {
        prepare::run(function);
        let analyze = |problem: Problem| Liveness::new(&problem).map(|liveness| (problem, liveness));
        let banks = build::problems(function, target)?.into_iter().map(analyze).collect::<Result<_>>()?;
        Ok(Demand { banks })
    }

    pub fn values(&self) -> usize {
        self.banks.iter().map(|(problem, _)| problem.units.len()).sum()
    }

    /// The registers of a bank that are taken at the start of a block, and the most that are within it.
    pub fn pressure(&self, block: u32, bank: Bank) -> (u32, u32) {
        let (problem, liveness) = &self.banks[bank as usize];
        problem.block_from(block).map_or((0, 0), |block| {
            let pressure = &liveness.pressure[block.start as usize..block.end as usize];
            (pressure[0], pressure.iter().copied().max().unwrap_or(0))
        })
    }

    /// Visits a block's accesses, bank by bank, and within a bank in order.
    pub fn for_each_access(&self, block: u32, mut visit: impl FnMut(Access)) {
        let mut first_value = 0;
        for (problem, liveness) in &self.banks {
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
