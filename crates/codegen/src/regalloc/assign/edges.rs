//! What is in which register at the start of a block, and the moves that make each edge agree.

use std::ops::Range;

use smallvec::SmallVec;

use super::next_use::NextUses;
use super::{Edge, Move, Place, Stored, Walk};
use crate::regalloc::mask::Mask;
use crate::regalloc::problem::{NONE, Phi, Point, Source, StepFlags, Unit};

impl Walk<'_> {
    pub(super) fn enter(&mut self, index: u32) {
        let problem = self.problem;
        let block = problem.block(index);
        self.block = index;
        let forward = (0..).zip(&block.preds).filter(|&(_, &pred)| pred < index);
        let model = forward.max_by_key(|&(_, &pred)| (problem.block(pred).depth, pred));
        match model {
            Some((_, &pred)) if pred + 1 == index => {}
            _ => self.restore(model.map_or(0..0, |(_, &pred)| self.exits[pred as usize].clone())),
        }
        for register in self.taken.iter() {
            if !self.liveness.is_live(self.holders[register as usize], block.start) {
                self.release(register);
            }
        }
        let inner = (block.header == index).then(|| block.start..problem.block(block.latch).end);
        let is_tight = self.liveness.peak > self.limits.allowed.count();
        let spare = inner.clone().filter(|_| is_tight).map(|points| self.spill_around_loop(points));
        if inner.is_some() && !problem.clobbers.is_empty() {
            self.return_to_plan();
        }
        if let Some((edge, _)) = model {
            self.place_phis(edge, spare.map_or(0, |(_, growth)| growth));
        }
        if let Some((spare, _)) = spare {
            self.reload_ahead_of_loop(spare);
        }
        let entry = self.snapshot();
        self.entries.push(entry);
    }

    pub(super) fn leave(&mut self) {
        let exit = self.snapshot();
        self.exits.push(exit);
    }

    fn snapshot(&mut self) -> Range<usize> {
        let take = || {
            let start = self.snapshots.len();
            self.taken
                .iter()
                .for_each(|register| self.snapshots.push((self.holders[register as usize], register)));
            start..self.snapshots.len()
        };
        self.current.get_or_insert_with(take).clone()
    }

    fn restore(&mut self, snapshot: Range<usize>) {
        if self.current.as_ref() == Some(&snapshot) {
            return;
        }
        for register in std::mem::take(&mut self.taken).iter() {
            self.homes[std::mem::replace(&mut self.holders[register as usize], NONE) as usize] = NONE;
        }
        for &(unit, register) in &self.snapshots[snapshot.clone()] {
            (self.holders[register as usize], self.homes[unit as usize]) = (unit, register);
            self.taken.insert(register);
        }
        self.current = Some(snapshot);
    }

    /// Moves values to their planned registers, which calls preserve. An input that waited in its own for a
    /// call to evict it would go back and forth in each iteration.
    fn return_to_plan(&mut self) {
        for register in self.taken.iter() {
            let unit = self.holders[register as usize];
            let free = self.limits.allowed - self.taken;
            let can_move = self.is_planned(unit) && !self.problem.unit(unit).all_lanes;
            if let Some(planned) = self.preferred(unit).filter(|&planned| can_move && free.has(planned)) {
                self.release(register);
                self.put(unit, planned);
            }
        }
    }

    /// Spills values that a loop does not use until it fits, and returns the registers then to spare,
    /// and those to keep free for its own values.
    fn spill_around_loop(&mut self, points: Range<Point>) -> (i64, u32) {
        let problem = self.problem;
        let pressure = self.liveness.pressure[points.start as usize];
        let next_uses = self.next_uses.get_or_insert_with(|| NextUses::new(problem));
        let mut idle: Vec<_> = (self.taken.iter())
            .map(|register| {
                (next_uses.after(self.holders[register as usize], points.start).unwrap_or(NONE), register)
            })
            .filter(|&(next, _)| next > points.end)
            .collect();
        idle.sort_unstable();
        let growth = self.loop_peaks.get_or_insert_with(|| self.liveness.loop_peaks(problem))
            [self.block as usize]
            - pressure;
        let phis = problem.block(self.block).phis.len() as u32;
        let spare = i64::from((self.limits.allowed - self.taken).count()) - i64::from(growth + phis);
        // What the loop has yet to reload needs room too, so everything idle goes if anything is in memory.
        let in_memory = pressure.saturating_sub(self.taken.count() + phis);
        let count = (i64::from(in_memory) - spare).clamp(0, idle.len() as i64);
        idle.iter().rev().take(count as usize).for_each(|&(_, register)| self.release(register));
        (spare + count, growth.min(self.limits.allowed.count() / 8))
    }

    fn reload_ahead_of_loop(&mut self, mut spare: i64) {
        let problem = self.problem;
        let header = problem.block(self.block);
        let own_blocks = problem.blocks[self.block as usize..=header.latch as usize].iter();
        let steps = own_blocks
            .take_while(|block| block.header == header.header)
            .flat_map(|block| block.steps.clone());
        for operand in steps.flat_map(|step| &problem.operands[problem.steps[step].uses()]) {
            for &unit in problem.units_of(operand) {
                if spare > 0 && self.homes[unit as usize] == NONE && problem.unit(unit).def < header.start {
                    spare -= i64::from(self.place_anywhere(unit, None));
                }
            }
        }
    }

    fn place_anywhere(&mut self, unit: Unit, hint: Option<u32>) -> bool {
        let free = self.limits.allowed - self.taken;
        let now = self.problem.block(self.block).start;
        let hint =
            hint.filter(|&register| free.has(register)).inspect(|&register| self.follow(unit, register));
        let register = (self.preferred(unit).filter(|&register| free.has(register)).or(hint))
            .or_else(|| self.find_room(unit, 1, 1, free, now))
            .or(free.first());
        register.inspect(|&register| self.put(unit, register)).is_some()
    }

    /// Leaves `growth` registers free. A phi that then finds none lives in memory from the start.
    fn place_phis(&mut self, edge: usize, growth: u32) {
        let problem = self.problem;
        let block = problem.block(self.block);
        if block.phis.is_empty() {
            return;
        }
        let mut phis: SmallVec<[&Phi; 8]> = problem.phis[block.phis.clone()].iter().collect();
        let room = (self.limits.allowed - self.taken).count().saturating_sub(growth) as usize;
        if phis.len() > room && self.has_spilled {
            let next_uses = self.next_uses.get_or_insert_with(|| NextUses::new(problem));
            phis.sort_by_cached_key(|phi| next_uses.distance(problem, phi.unit, self.block, block.start));
            phis.truncate(room);
        }
        let mut displaced = Vec::new();
        for phi in &phis {
            let Some(register) =
                self.preferred(phi.unit).filter(|&register| self.limits.allowed.has(register))
            else {
                continue;
            };
            let holder = self.holders[register as usize];
            if holder != NONE
                && self.is_planned(phi.unit)
                && problem.unit(holder).def != block.start
                && block.preds.len() > 1
            {
                displaced.push(holder);
                self.release(register);
            }
            if !self.taken.has(register) {
                self.put(phi.unit, register);
            }
        }
        for &&Phi { unit, ref sources, .. } in &phis {
            if self.homes[unit as usize] == NONE {
                let exit = &self.snapshots[self.exits[block.preds[edge] as usize].clone()];
                let source = exit.iter().find(|&&(other, _)| {
                    sources[edge] == Source::Unit(other) && !problem.unit(other).all_lanes
                });
                self.place_anywhere(unit, source.map(|&(_, register)| register));
            }
        }
        for &Phi { unit, .. } in &problem.phis[block.phis.clone()] {
            if self.homes[unit as usize] == NONE {
                self.stored[unit as usize] = Stored::Already;
            }
            self.first_homes[unit as usize] = self.homes[unit as usize];
            self.out.phis.push(self.place_of(unit));
        }
        for unit in displaced {
            self.place_anywhere(unit, None);
        }
    }

    pub(super) fn connect(&mut self) {
        let problem = self.problem;
        for (from, block) in (0..).zip(&problem.blocks) {
            let is_plain =
                |&to: &u32| problem.block(to).phis.is_empty() && problem.block(to).preds.len() == 1;
            if block.succs.iter().all(is_plain) {
                continue;
            }
            self.restore(self.exits[from as usize].clone());
            let first = self.out.edges.len();
            let mut needed = Mask::EMPTY;
            for (nth, &to) in block.succs.iter().enumerate() {
                if block.succs[..nth].contains(&to) {
                    continue;
                }
                let start = self.out.moves.len();
                let read = self.connect_edge(from, to);
                if start < self.out.moves.len() {
                    self.out.edges.push(Edge {
                        from,
                        to,
                        moves: start..self.out.moves.len(),
                        can_hoist: false,
                    });
                } else {
                    needed |= read;
                }
            }
            if let Some(exit) = self.exit_ahead_of_latch(from, first)
                && !self.moves_a_loaded_value(&self.out.edges[first])
            {
                // Moves ahead of the loop's branch leave the latch empty, which saves a jump in each iteration.
                self.snapshots[self.entries[exit as usize].clone()]
                    .iter()
                    .for_each(|&(_, register)| needed.insert(register));
                (self.out.edges[first].from, self.out.edges[first].to) = (from - 1, from);
            }
            if let [edge] = &mut self.out.edges[first..] {
                let is_harmless =
                    |step: &Move| matches!(step.to, Place::Register(register) if !needed.has(register));
                edge.can_hoist = self.out.moves[edge.moves.clone()].iter().all(is_harmless);
            }
        }
    }

    /// For a bare latch whose moves are the edge `first`: the other way out of the block before it, if no moves
    /// leave that block.
    fn exit_ahead_of_latch(&self, latch: u32, first: usize) -> Option<u32> {
        let (block, (earlier, [edge])) = (self.problem.block(latch), self.out.edges.split_at(first)) else {
            return None;
        };
        let is_alone = block.is_bare
            && block.succs.len() == 1
            && earlier.last().is_none_or(|other| other.from + 1 < latch);
        match self.problem.block(latch.checked_sub(1).filter(|_| is_alone && edge.to < latch)?).succs[..] {
            [exit, other] | [other, exit] if other == latch && exit != latch => Some(exit),
            _ => None,
        }
    }

    /// Such a move waits for the load, which is wasted on the way out of a loop.
    fn moves_a_loaded_value(&self, edge: &Edge) -> bool {
        let (problem, steps) = (self.problem, &self.problem.steps);
        self.out.moves[edge.moves.clone()].iter().any(|step| match step.from {
            Place::Register(register) => {
                let def = problem.unit(self.holders[register as usize]).def;
                let step = steps.get(steps.partition_point(|step| step.write < def));
                step.is_some_and(|step| step.write == def && step.flags.contains(StepFlags::LOAD))
            }
            Place::Slot(_) => true,
            Place::Const(_) => false,
        })
    }

    /// Adds the moves of an edge whose source's registers are loaded, and returns those that it needs.
    fn connect_edge(&mut self, from: u32, to: u32) -> Mask {
        let problem = self.problem;
        let block = problem.block(to);
        let (mut filled, mut kept) = (Mask::EMPTY, Mask::EMPTY);
        for index in self.entries[to as usize].clone() {
            let (unit, register) = self.snapshots[index];
            filled.insert(register);
            if self.holders[register as usize] == unit {
                kept.insert(register);
                continue;
            }
            if problem.unit(unit).def == block.start {
                continue;
            }
            let from = self.place_of(unit);
            if let Place::Register(old) = from {
                kept.insert(old);
            }
            self.out.moves.push(Move { to: Place::Register(register), from });
        }
        for register in (self.taken - kept).iter() {
            let unit = self.holders[register as usize];
            if problem.unit(unit).def < block.start && self.liveness.is_live(unit, block.start) {
                self.keep_in_memory(unit);
            }
        }
        // Predecessors are nearly always in order, and a join can have thousands.
        let edge = block.preds.binary_search(&from).ok();
        let edge = edge.or_else(|| block.preds.iter().position(|&pred| pred == from));
        for (index, phi) in block.phis.clone().zip(&problem.phis[block.phis.clone()]) {
            let from = match edge.map_or(Source::Undef, |edge| phi.sources[edge]) {
                Source::Unit(unit) => self.place_of(unit),
                Source::Const(bits) => Place::Const(bits),
                Source::Undef => continue,
            };
            let to = self.out.phis[index];
            if to != from {
                self.out.moves.push(Move { to, from });
            }
        }
        filled
    }
}
