//! The registers that code needs, as the allocator will count them. The scheduler works from this.

use wavec_isa::AgprKind;

use super::liveness::Liveness;
use super::problem::{Block, Problem, StepFlags, Unit};
use super::{accumulators, build, prepare, validate};
use crate::context::Context;
use crate::error::Result;
use crate::mir::{Bank, Function};

pub struct Demand {
    pub(super) problems: [Problem; 3],
    pub(super) liveness: [Liveness; 3],
}

/// What one block does with one bank's values, each of which is one register's worth.
#[derive(Clone, Copy)]
pub struct BlockValues<'a> {
    problem: &'a Problem,
    liveness: &'a Liveness,
    block: &'a Block,
    /// Added to a value, it gives a number that is unique among all banks and below [`Demand::values`].
    pub offset: u32,
}

impl<'a> BlockValues<'a> {
    /// The instructions in order, with the values that they read and write. A copy comes once for each dword.
    #[inline]
    pub fn accesses(self) -> impl Iterator<Item = (u32, &'a [Unit], &'a [Unit])> {
        let steps = self.problem.steps[self.block.steps.clone()].iter();
        (steps.filter(|step| !step.flags.contains(StepFlags::PREPARE)))
            .map(move |step| (step.inst, self.problem.read_by(step), self.problem.written_by(step)))
    }

    #[inline]
    pub fn is_read(self, value: Unit) -> bool {
        self.liveness.is_read(value)
    }

    /// True if a value that is read is still needed at the end of the block.
    #[inline]
    pub fn escapes(self, value: Unit) -> bool {
        self.liveness.is_live(value, self.block.end - 1)
    }

    /// The loop variable whose next value this is.
    #[inline]
    pub fn replaces(self, value: Unit) -> Option<Unit> {
        self.problem.unit(value).replaces
    }

    /// The registers that are taken at the block's start.
    pub fn at_entry(self) -> u32 {
        self.liveness.pressure[self.block.start as usize]
    }

    pub fn peak(self) -> u32 {
        self.liveness.pressure[self.block.start as usize..self.block.end as usize]
            .iter()
            .copied()
            .fold(0, u32::max)
    }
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
            let changed = blocks.iter().filter(|(block, positions)| problem.reorder(*block, positions));
            let changed: Vec<u32> = changed.map(|&(block, _)| block).collect();
            if !changed.is_empty() {
                liveness.reorder(problem, changed.into_iter().filter_map(|block| problem.block_from(block)));
            }
        }
    }

    /// `None` if the bank's values do not pass through the block.
    pub fn in_block(&self, block: u32, bank: Bank) -> Option<BlockValues<'_>> {
        let (problem, liveness) = (&self.problems[bank as usize], &self.liveness[bank as usize]);
        let block = problem.block_from(block)?;
        let offset = self.problems[..bank as usize].iter().map(|problem| problem.units.len() as u32).sum();
        Some(BlockValues { problem, liveness, block, offset })
    }
}
