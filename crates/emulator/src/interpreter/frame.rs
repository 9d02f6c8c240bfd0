//! One call of a function by some lanes: its values, and where each lane stands.

use std::collections::BTreeMap;

use wavec_analysis::ir::{BlockId, Body, Dense, Op, Value};

use super::cells::defined;
use super::lanes_of;
use super::program::Function;
use crate::hardware::alu::Bits;
use crate::{Fault, FaultKind};

pub struct Frame<'a> {
    pub function: &'a Function<'a>,
    wave_size: usize,
    cells: Vec<Bits>,
    /// The active lanes, and the instruction that they run next.
    pub mask: u64,
    pub block: BlockId,
    pub next: usize,
    /// The other lanes, in the order in which they resume.
    waiting: BTreeMap<(u32, u32), (BlockId, u64)>,
    /// The lanes of the current call that are yet to enter their callee.
    pub callers: u64,
    /// The end of the stack in use, which is the same in all lanes.
    pub stack: u64,
}

impl<'a> Frame<'a> {
    pub fn new(function: &'a Function<'a>, wave_size: usize, mask: u64, stack: u64) -> Self {
        let cells = vec![Bits { value: 0, undefined: 1 }; function.frame_size * wave_size];
        let waiting = BTreeMap::new();
        Frame { function, wave_size, cells, mask, block: Body::ENTRY, next: 0, waiting, callers: 0, stack }
    }

    pub fn current(&self) -> Value {
        self.function.body[self.block].insts[self.next]
    }

    #[inline]
    pub fn get(&self, value: Value, lane: usize) -> &[Bits] {
        let place = self.function.places[value.index()];
        if place.is_constant {
            return &self.function.constants[place.start..][..place.width];
        }
        &self.cells[place.start * self.wave_size + lane * place.width..][..place.width]
    }

    #[inline]
    pub fn get_mut(&mut self, value: Value, lane: usize) -> &mut [Bits] {
        let place = self.function.places[value.index()];
        &mut self.cells[place.start * self.wave_size + lane * place.width..][..place.width]
    }

    /// Sends the active lanes along the edges that a branch picks for them.
    pub fn branch(&mut self, branch: Value) -> Result<(), Fault> {
        let (body, mut edges) = (self.function.body, BTreeMap::<BlockId, u64>::new());
        let inst = &body[branch];
        for lane in lanes_of(self.mask) {
            let edge = match inst.args.split_first() {
                None => 0,
                Some((&condition, cases)) => {
                    let condition = self.get(condition, lane);
                    let is_zero = defined(condition, "the condition of a branch")? == 0;
                    let case = cases.iter().position(|&case| self.get(case, lane) == condition);
                    if inst.op == Op::Switch { case.map_or(0, |case| case + 1) } else { is_zero.into() }
                }
            };
            *edges.entry(body[self.block].succs[edge]).or_default() |= 1 << lane;
        }
        let uniformity = self.function.uniformity.as_ref();
        if edges.len() > 1
            && uniformity.is_some_and(|uniformity| !uniformity.has_divergent_branch(self.block))
        {
            return Err(Fault::new(FaultKind::Trap, "lanes part at a branch that is called uniform"));
        }
        edges.into_iter().for_each(|(target, lanes)| self.take_edge(target, lanes));
        Ok(())
    }

    fn take_edge(&mut self, target: BlockId, lanes: u64) {
        let (body, cycles) = (self.function.body, &self.function.cycles);
        let (edge, mut copies) = (body.pred_index(target, self.block), Vec::new());
        for phi in body.phis(target) {
            lanes_of(lanes).for_each(|lane| copies.extend_from_slice(self.get(body[phi].args[edge], lane)));
        }
        let mut copies = copies.into_iter();
        for phi in body.phis(target) {
            for lane in lanes_of(lanes) {
                self.get_mut(phi, lane).iter_mut().zip(&mut copies).for_each(|(cell, new)| *cell = new);
            }
        }
        // Lanes on a back edge wait until the others have finished the iteration.
        let turn = match cycles.headed_by(target).filter(|&id| cycles.contains(id, self.block)) {
            Some(id) => {
                (cycles.position(target) + cycles.blocks(id).len() as u32 - 1, u32::MAX - cycles.depth(id))
            }
            None => (cycles.position(target), 0),
        };
        self.waiting.entry(turn).or_insert((target, 0)).1 |= lanes;
    }

    /// Activates the lanes whose turn it is. False if all have returned.
    pub fn resume(&mut self) -> bool {
        let Some((_, (block, mask))) = self.waiting.pop_first() else { return false };
        (self.block, self.mask, self.next) = (block, mask, 0);
        true
    }

    pub fn check_uniformity(&self, value: Value) -> Result<(), Fault> {
        if !self.function.uniformity.as_ref().is_some_and(|uniformity| uniformity.is_uniform(value)) {
            return Ok(());
        }
        for cell in 0..self.function.places[value.index()].width {
            let (mut ones, mut zeros) = (0, 0);
            for bits in lanes_of(self.mask).map(|lane| self.get(value, lane)[cell]) {
                (ones, zeros) = (ones | bits.value & !bits.undefined, zeros | !bits.value & !bits.undefined);
            }
            if ones & zeros != 0 {
                return Err(Fault::new(FaultKind::Trap, "lanes differ on a value that is called uniform"));
            }
        }
        Ok(())
    }
}
