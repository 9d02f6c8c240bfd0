//! One bank's allocation problem, with everything else about the function left out.
//!
//! The thing that gets a register is a *unit*: one dword of one value. A tuple is only a demand
//! of an operand that its units be adjacent at that moment, so the parts of a tuple live, die,
//! move and spill one by one.

use std::ops::Range;

use smallvec::SmallVec;
use wavec_analysis::ir::Origin;

use super::mask::Mask;
use crate::mir::{Bank, Function, Inst};

pub type Unit = u32;
/// A moment in the layout order. Point N is the time between the step that writes at N and the next.
pub type Point = u32;

pub const NONE: u32 = u32::MAX;

/// Adds to each count all those before it.
#[inline]
pub fn running_sum(counts: &mut [u32]) {
    let mut sum = 0u32;
    for count in counts {
        sum = sum.wrapping_add(*count);
        *count = sum;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct UnitInfo {
    pub def: Point,
    pub block: u32,
    /// Its bits, if a move can make it again.
    pub constant: Option<u32>,
    /// Its inactive lanes matter, so it can be neither moved nor spilled.
    pub pinned: bool,
    /// Its definition overwrites inactive lanes.
    pub all_lanes: bool,
    pub lane_mask: bool,
    /// The phi that takes it over a back edge.
    pub replaces: Option<Unit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tie {
    None,
    /// This source is in the registers of that destination.
    Same(u8),
    /// This source is either exactly the first destination, or apart from it.
    SameOrApart,
    /// This source is best in the registers of the first destination.
    Hint,
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// Where its units start in [`Problem::lists`].
    pub list: u32,
    pub len: u8,
    pub align: u8,
    /// Its place in the instruction's `dst` or `src`.
    pub slot: u16,
    pub fixed: Option<u8>,
    pub tie: Tie,
    /// No `early` destination overlaps an `early` source.
    pub early: bool,
}

impl Operand {
    pub fn window(&self, first: u32) -> Mask {
        Mask::span(first, self.len.into())
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct StepFlags: u8 {
        /// `exec` is not the block's own, so a move would miss lanes or hit those of others.
        const FROZEN = 1;
        /// Only brings the operands of a frozen stretch into place ahead of it.
        const PREPARE = 1 << 1;
        const LOAD = 1 << 2;
        /// A load that the hardware may replay along with its neighbours.
        const REPLAYED = 1 << 3;
        /// A call, which reads its operands before it clobbers anything.
        const CALL = 1 << 4;
        /// It may have a source with a tie.
        const TIED = 1 << 5;
        /// It may ask more of its registers than alignment: fixed ones, clobbers, early sources or a firm tie.
        const BOUND = 1 << 6;
    }
}

/// What one instruction, or one dword of a copy, asks of the bank.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub inst: u32,
    /// For a copy, its dword.
    pub part: u8,
    pub flags: StepFlags,
    /// A source that dies here is live up to `read`, and a result from `write` on. A step with
    /// clobbers has a point of its own between the two.
    pub read: Point,
    pub write: Point,
    /// The bounds of its sources and destinations in [`Problem::operands`].
    pub uses: u32,
    pub defs: u32,
    pub end: u32,
    /// The same for their units, in [`Problem::lists`].
    pub units: [u32; 3],
    /// An index of [`Problem::clobbers`], or [`NONE`].
    pub clobbers: u32,
}

impl Step {
    pub fn uses(&self) -> Range<usize> {
        self.uses as usize..self.defs as usize
    }

    pub fn defs(&self) -> Range<usize> {
        self.defs as usize..self.end as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Unit(Unit),
    Const(u32),
    Undef,
}

#[derive(Clone, Debug)]
pub struct Phi {
    pub unit: Unit,
    pub sources: SmallVec<[Source; 2]>,
    pub origin: Option<Origin>,
}

/// A block of the graph that the bank's values follow. Blocks are numbered within that graph.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Its place in the function.
    pub source: u32,
    pub start: Point,
    pub end: Point,
    pub preds: SmallVec<[u32; 2]>,
    pub succs: SmallVec<[u32; 2]>,
    pub phis: Range<usize>,
    pub steps: Range<usize>,
    pub depth: u16,
    /// It is empty, and has the lanes of the block before it, whose branch is the only way in.
    pub is_bare: bool,
    /// The header of the innermost loop around it, which may be itself, or [`NONE`].
    pub header: u32,
    /// For a header: the loop's last block, and the header of the loop around it or [`NONE`].
    pub latch: u32,
    pub outer: u32,
}

#[derive(Debug)]
pub struct Problem {
    pub bank: Bank,
    pub blocks: Vec<Block>,
    /// The number of each of the function's blocks, or [`NONE`] if it is outside the graph.
    pub numbers: Vec<u32>,
    pub phis: Vec<Phi>,
    pub steps: Vec<Step>,
    pub operands: Vec<Operand>,
    /// The units of all operands, in their order.
    pub lists: Vec<Unit>,
    /// The operands that must be in certain registers.
    pub fixed: Vec<u32>,
    pub units: Vec<UnitInfo>,
    pub clobbers: Vec<Mask>,
    /// When the code itself keeps something in `vcc`.
    pub vcc_taken: Vec<Range<Point>>,
    /// Units that overwrite inactive lanes, each with a block where lanes wait meanwhile.
    pub waiting: Vec<(Unit, u32)>,
    pub points: Point,
}

impl Problem {
    pub fn new(bank: Bank) -> Problem {
        Problem {
            bank,
            blocks: Vec::new(),
            numbers: Vec::new(),
            phis: Vec::new(),
            steps: Vec::new(),
            operands: Vec::new(),
            lists: Vec::new(),
            fixed: Vec::new(),
            units: Vec::new(),
            clobbers: Vec::new(),
            vcc_taken: Vec::new(),
            waiting: Vec::new(),
            points: 0,
        }
    }

    #[inline]
    pub fn units_of(&self, operand: &Operand) -> &[Unit] {
        &self.lists[operand.list as usize..][..operand.len.into()]
    }

    #[inline]
    pub fn read_by(&self, step: &Step) -> &[Unit] {
        &self.lists[step.units[0] as usize..step.units[1] as usize]
    }

    #[inline]
    pub fn written_by(&self, step: &Step) -> &[Unit] {
        &self.lists[step.units[1] as usize..step.units[2] as usize]
    }

    /// Each with its first register.
    pub fn fixed_operands(&self) -> impl Iterator<Item = (&Operand, u32)> {
        let operands = self.fixed.iter().map(|&index| &self.operands[index as usize]);
        operands.filter_map(|operand| Some((operand, operand.fixed?.into())))
    }

    #[inline]
    pub fn unit(&self, unit: Unit) -> &UnitInfo {
        &self.units[unit as usize]
    }

    #[inline]
    pub fn block(&self, block: u32) -> &Block {
        &self.blocks[block as usize]
    }

    pub fn inst_of<'a>(&self, step: usize, function: &'a Function) -> &'a Inst {
        let block = &self.blocks[self.blocks.partition_point(|block| block.steps.end <= step)];
        &function.blocks[block.source as usize].insts[self.steps[step].inst as usize]
    }

    /// The block that stands for one of the function's, if that is in this bank's graph.
    pub fn block_from(&self, source: u32) -> Option<&Block> {
        self.blocks.get(*self.numbers.get(source as usize)? as usize)
    }

    /// Puts a block's steps in the new order of their instructions. Returns true if that changed it.
    pub fn reorder(&mut self, source: u32, positions: &[u32]) -> bool {
        let Some(block) = self.block_from(source) else { return false };
        let (mut point, steps) = (block.start + 1, block.steps.clone());
        let steps = &mut self.steps[steps];
        steps.iter_mut().for_each(|step| step.inst = positions[step.inst as usize]);
        if steps.is_sorted_by_key(|step| step.inst) {
            return false;
        }
        let mut places = vec![0u32; positions.len() + 1];
        steps.iter().for_each(|step| places[step.inst as usize + 1] += 1);
        running_sum(&mut places);
        for step in Vec::from(&*steps) {
            steps[places[step.inst as usize] as usize] = step;
            places[step.inst as usize] += 1;
        }
        for step in steps {
            (step.read, step.write) = (point, point + step.write - step.read);
            point = step.write + 1;
            for &unit in &self.lists[step.units[1] as usize..step.units[2] as usize] {
                self.units[unit as usize].def = step.write;
            }
        }
        true
    }

    /// Calls `visit` with each unit that is read, the block, and the point up to which it must live.
    pub fn for_each_use(&self, mut visit: impl FnMut(Unit, u32, Point)) {
        for (index, block) in (0..).zip(&self.blocks) {
            for phi in &self.phis[block.phis.clone()] {
                for (source, &pred) in phi.sources.iter().zip(&block.preds) {
                    if let Source::Unit(unit) = *source {
                        visit(unit, pred, self.block(pred).end);
                    }
                }
            }
            for step in &self.steps[block.steps.clone()] {
                self.read_by(step).iter().for_each(|&unit| visit(unit, index, step.read));
            }
        }
    }

    /// Fills in the loops from the edges that go backward.
    pub fn find_loops(&mut self) {
        let mut header = NONE;
        for index in 0..self.blocks.len() as u32 {
            while header != NONE && self.block(header).latch < index {
                header = self.block(header).outer;
            }
            let block = &mut self.blocks[index as usize];
            if let Some(latch) = block.preds.iter().copied().filter(|&pred| pred >= index).max() {
                (block.latch, block.outer) = (latch, header);
                let edge = block.preds.iter().position(|&pred| pred == latch).unwrap_or(0);
                for phi in &self.phis[block.phis.clone()] {
                    if let Source::Unit(unit) = phi.sources[edge] {
                        self.units[unit as usize].replaces = Some(phi.unit);
                    }
                }
                header = index;
            }
            block.header = header;
        }
    }

    /// The header of the outermost loop around `block` that satisfies `is_inside`.
    pub fn outermost_loop(&self, block: u32, is_inside: impl Fn(u32, u32) -> bool) -> Option<u32> {
        let (mut found, mut header) = (None, self.block(block).header);
        while header != NONE && is_inside(header, self.block(header).latch) {
            found = Some(header);
            header = self.block(header).outer;
        }
        found
    }
}
