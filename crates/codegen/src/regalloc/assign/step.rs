//! Gives the operands of one step their registers.

use smallvec::SmallVec;
use wavec_isa::Reg;

use super::next_use::NextUses;
use super::{Move, Place, Stored, Walk};
use crate::regalloc::mask::Mask;
use crate::regalloc::problem::{NONE, Operand, Step, StepFlags, Tie, Unit};

/// What it costs to take the register of a value that is needed at once. Others cost less with distance.
const NEAREST: u64 = 1 << 26;
const MOVE: u64 = NEAREST / 64;
const IMPOSSIBLE: u64 = 1 << 48;

/// The registers chosen so far for a step's operands.
pub struct Windows {
    pub reads: Mask,
    /// The unit that each register of `reads` must hold.
    wanted: [Unit; 256],
    /// The sources that an early destination must avoid.
    early: Mask,
    /// The registers of the destinations.
    writes: Mask,
    clobbers: Mask,
}

impl Walk<'_> {
    pub(super) fn step(&mut self, index: usize) -> Option<()> {
        let step = &self.problem.steps[index];
        if !self.follows_plan(step) {
            self.make_room(index, step)?;
        }
        let problem = self.problem;
        for &unit in problem.read_by(step) {
            if !self.liveness.is_live(unit, step.write) && self.homes[unit as usize] != NONE {
                self.release(self.homes[unit as usize]);
            }
        }
        for index in step.defs() {
            let units = problem.units_of(&problem.operands[index]);
            for (register, &unit) in (self.register(index)..).zip(units) {
                self.first_homes[unit as usize] = register;
                if self.liveness.is_read(unit) {
                    self.put(unit, register);
                } else {
                    self.out.used.insert(register);
                }
            }
        }
        Some(())
    }

    /// The usual case: nothing binds the operands, the sources are in place, and the result's place is free.
    #[inline]
    fn follows_plan(&mut self, step: &Step) -> bool {
        let problem = self.problem;
        if step.flags.contains(StepFlags::BOUND) || step.defs().len() > 1 || !self.forbidden.is_empty() {
            return false;
        }
        for (index, operand) in step.uses().zip(&problem.operands[step.uses()]) {
            let Some(first) = self.lies_at(operand) else { return false };
            self.out.registers[index] = first as u8;
        }
        let results = problem.written_by(step);
        let Some(&unit) = results.first() else { return true };
        let Some(first) = self.preferred(unit) else { return false };
        self.out.registers[step.defs as usize] = first as u8;
        let is_open = |register: u32| {
            let is_freed = |holder| {
                !self.liveness.is_live(holder, step.write) && problem.read_by(step).contains(&holder)
            };
            self.may_have(unit, register)
                && (!self.taken.has(register) || is_freed(self.holders[register as usize]))
        };
        first & u32::from(problem.operands[step.defs as usize].align - 1) == 0
            && (first..first + results.len() as u32).all(is_open)
    }

    #[inline(never)]
    fn make_room(&mut self, index: usize, step: &Step) -> Option<()> {
        if self.fits_as_it_is(step) {
            return Some(());
        }
        let windows = self.choose_windows(step, false).or_else(|| self.choose_windows(step, true))?;
        self.rearrange(index, step, &windows)
    }

    fn register(&self, operand: usize) -> u32 {
        self.out.registers[operand].into()
    }

    /// The operand's first register, if its units lie as it needs them.
    #[inline]
    fn lies_at(&self, operand: &Operand) -> Option<u32> {
        let first = self.homes[self.problem.lists[operand.list as usize] as usize];
        let is_in_line = || {
            let units = self.problem.units_of(operand);
            (first..).zip(units).all(|(register, &unit)| self.homes[unit as usize] == register)
        };
        let is_in_place = first != NONE
            && operand.fixed.is_none_or(|fixed| first == fixed.into())
            && (operand.len == 1
                || (operand.fixed.is_some() || first & u32::from(operand.align - 1) == 0) && is_in_line());
        is_in_place.then_some(first)
    }

    /// The registers that a destination must not have because lanes wait in them.
    fn forbidden_for(&self, def: &Operand) -> Mask {
        match self.forbidden.get(self.block as usize) {
            Some(&registers) if self.problem.unit(self.problem.units_of(def)[0]).all_lanes => registers,
            _ => Mask::EMPTY,
        }
    }

    /// True if the sources are in place, and there is room for the results.
    fn fits_as_it_is(&mut self, step: &Step) -> bool {
        let problem = self.problem;
        let (mut busy, mut early) = (self.taken, Mask::EMPTY);
        let mut tied = None;
        for index in step.uses() {
            let operand = &problem.operands[index];
            let Some(first) = self.lies_at(operand) else { return false };
            self.out.registers[index] = first as u8;
            for (register, &unit) in (first..).zip(problem.units_of(operand)) {
                if !self.liveness.is_live(unit, step.write) {
                    busy.remove(register);
                }
            }
            if operand.early {
                early |= operand.window(first);
            }
            if operand.tie != Tie::None && tied.replace((operand, first)).is_some() {
                return false;
            }
        }
        if step.clobbers != NONE {
            return false;
        }
        for index in step.defs() {
            let def = &problem.operands[index];
            let unit = problem.units_of(def)[0];
            let mut blocked = busy | self.forbidden_for(def);
            if def.early {
                blocked |= early;
            }
            let preferred = self.preferred(unit).filter(|first| first & u32::from(def.align - 1) == 0);
            let preferred = preferred.filter(|first| first + u32::from(def.len) <= 256);
            let first = match (tied, def.fixed) {
                (Some((source, first)), None) if source.tie == Tie::Same(def.slot as u8) => {
                    if source.len != def.len
                        || preferred.is_some_and(|other| other != first && self.is_planned(unit))
                    {
                        return false;
                    }
                    self.follow_if_astray(unit, first, preferred);
                    Some(first)
                }
                (Some((source, _)), _) if matches!(source.tie, Tie::Same(_)) && def.slot == 0 => {
                    return false;
                }
                (_, Some(fixed)) => Some(fixed.into()),
                _ => {
                    if let Some((source, first)) = tied
                        && source.tie != Tie::Hint
                        && (preferred != Some(first) || source.tie != Tie::SameOrApart)
                    {
                        blocked |= source.window(first);
                    }
                    match preferred {
                        Some(first)
                            if (first..first + u32::from(def.len))
                                .all(|register| self.may_have(unit, register))
                                && !blocked.meets(def.window(first)) =>
                        {
                            Some(first)
                        }
                        _ if self.insists(unit) => return false,
                        _ => self.find_room(
                            unit,
                            def.len.into(),
                            def.align.into(),
                            Mask::ALL - blocked,
                            step.write,
                        ),
                    }
                }
            };
            let Some(first) = first.filter(|&first| !blocked.meets(def.window(first))) else { return false };
            self.out.registers[index] = first as u8;
            busy |= def.window(first);
        }
        true
    }

    fn follow_if_astray(&mut self, unit: Unit, register: u32, preferred: Option<u32>) {
        if preferred != Some(register) {
            self.follow(unit, register);
        }
    }

    /// Only the plan knows when `vcc` is free.
    #[inline]
    fn may_have(&self, unit: Unit, register: u32) -> bool {
        self.limits.allowed.has(register) || register & !1 == u32::from(Reg::VCC.0) && self.is_planned(unit)
    }

    /// True if the unit has more to lose from another register than its planned one's holder from a move.
    fn insists(&self, unit: Unit) -> bool {
        let strands = &self.webs.webs[self.webs.place(unit).0].strands;
        let is_alone =
            strands.len() == 1 && self.webs.strands[strands[0] as usize][..] == *self.liveness.spans(unit);
        self.is_planned(unit) && !is_alone && self.liveness.peak <= self.limits.allowed.count()
    }

    /// Picks registers for the operands with no regard for whether they are free, only for what it costs to
    /// free them. With `packed`, the operands are put close together, which always leaves the most room.
    pub(super) fn choose_windows(&mut self, step: &Step, packed: bool) -> Option<Windows> {
        let problem = self.problem;
        let clobbers = problem.clobbers.get(step.clobbers as usize).copied().unwrap_or_default();
        let mut windows = Windows {
            reads: Mask::EMPTY,
            wanted: [NONE; 256],
            early: Mask::EMPTY,
            writes: Mask::EMPTY,
            clobbers,
        };
        let tied_def = |source: &Operand| {
            step.defs().find(|&def| source.tie == Tie::Same(problem.operands[def].slot as u8))
        };
        let mut order: SmallVec<[usize; 8]> = (step.uses().start..step.defs().end).collect();
        order.retain(|&mut def| {
            !problem.operands[step.uses()].iter().any(|source| tied_def(source) == Some(def))
        });
        order.sort_by_key(|&index| {
            let operand = &problem.operands[index];
            let is_fixed =
                operand.fixed.or(tied_def(operand).and_then(|def| problem.operands[def].fixed)).is_some();
            let is_late = step.defs().contains(&index) && !is_fixed;
            (!is_fixed, is_late, !matches!(operand.tie, Tie::Same(_)), std::cmp::Reverse(operand.len))
        });
        let mut early_writes = Mask::EMPTY;
        for index in order {
            let operand = &problem.operands[index];
            let (source, def) = if step.defs().contains(&index) {
                (None, Some(index))
            } else {
                (Some(operand), tied_def(operand))
            };
            let def_operand = def.map(|def| &problem.operands[def]);
            let mut blocked = Mask::EMPTY;
            if let Some(def) = def_operand {
                blocked |= windows.writes
                    | self.forbidden_for(def)
                    | if def.early { windows.early } else { Mask::EMPTY };
            }
            if source.is_some_and(|source| source.early) {
                blocked |= early_writes;
            }
            // Assembly must not find an operand in a register that it clobbers; a call does not mind.
            if !step.flags.contains(StepFlags::CALL) {
                blocked |= clobbers;
            }
            let first = match operand.fixed.or(def_operand.and_then(|def| def.fixed)) {
                Some(fixed) => fixed.into(),
                None => self.choose_window(step, source, def_operand, blocked, &windows, packed)?,
            };
            if first + u32::from(operand.len) > 256 {
                return None;
            }
            self.out.registers[index] = first as u8;
            if let Some(source) = source {
                for (register, &unit) in (first..).zip(problem.units_of(source)) {
                    let other = std::mem::replace(&mut windows.wanted[register as usize], unit);
                    (other == NONE || other == unit).then_some(())?;
                }
                windows.reads |= source.window(first);
                windows.early |= if source.early { source.window(first) } else { Mask::EMPTY };
            }
            if let (Some(index), Some(def)) = (def, def_operand) {
                self.out.registers[index] = first as u8;
                windows.writes |= def.window(first);
                early_writes |= if def.early { def.window(first) } else { Mask::EMPTY };
            }
        }
        Some(windows)
    }

    /// Picks the registers of a source, of a destination, or of a tied pair of them.
    fn choose_window(
        &mut self,
        step: &Step,
        source: Option<&Operand>,
        def: Option<&Operand>,
        blocked: Mask,
        windows: &Windows,
        packed: bool,
    ) -> Option<u32> {
        let problem = self.problem;
        let sources = source.map_or(&[][..], |source| problem.units_of(source));
        let widest = [def, source].into_iter().flatten().max_by_key(|operand| operand.len)?;
        let (len, align) = (u32::from(widest.len), u32::from(widest.align));
        let unit = problem.units_of(def.unwrap_or(widest))[0];
        let accumulator = step.uses().find(|&index| problem.operands[index].tie == Tie::SameOrApart);
        let accumulator = accumulator.filter(|_| source.is_none()).map(|index| self.register(index));
        let is_legal = |first: u32| {
            first.is_multiple_of(align)
                && first + len <= 256
                && !blocked.meets(Mask::span(first, len))
                && accumulator.is_none_or(|other| other == first || other.abs_diff(first) >= len)
                && (first..).zip(sources).all(|(register, &unit)| {
                    windows.wanted[register as usize] == NONE || windows.wanted[register as usize] == unit
                })
        };
        // An operand that is named twice must be one register, or it would count twice on the constant bus.
        let holds_sources = |&first: &u32| windows.wanted[first as usize..].starts_with(sources);
        if def.is_none()
            && let Some(first) = windows.reads.iter().filter(holds_sources).find(|&first| is_legal(first))
        {
            return Some(first);
        }
        let in_place = source.and_then(|source| self.lies_at(source)).filter(|&first| is_legal(first));
        let is_stuck =
            step.flags.contains(StepFlags::FROZEN) || sources.iter().any(|&unit| problem.unit(unit).pinned);
        if in_place.is_some() && def.is_none() && (!packed || is_stuck) {
            return in_place;
        }
        // Packing is the last resort, and a wide operand may not fit without the registers that are set aside.
        let goes_aside = packed || def.is_some_and(|def| !self.forbidden_for(def).is_empty());
        let aside = if goes_aside { self.limits.aside } else { Mask::EMPTY };
        let candidates = (self.limits.allowed | aside).starts(len, align);
        if packed && !is_stuck {
            return candidates.iter().find(|&first| is_legal(first));
        }

        let liveness = self.liveness;
        let mut needed = Mask::EMPTY;
        for operand in problem.operands[step.uses()].iter().filter(|_| source.is_some()) {
            let homes = problem.units_of(operand).iter().map(|&unit| self.homes[unit as usize]);
            homes.filter(|&home| home != NONE).for_each(|home| needed.insert(home));
        }
        let mut busy = needed;
        for register in self
            .taken
            .iter()
            .filter(|&register| liveness.is_live(self.holders[register as usize], step.write))
        {
            busy.insert(register);
        }
        let is_open = |this: &Self, first: u32| {
            (first..first + len).all(|register| {
                let holder = this.holders[register as usize];
                let is_own = sources.get((register - first) as usize) == Some(&holder);
                !busy.has(register) || is_own && (def.is_none() || !liveness.is_live(holder, step.write))
            })
        };
        let preferred = self.preferred(unit).filter(|&first| candidates.has(first) && is_legal(first));
        if let Some(first) = preferred
            .filter(|&first| is_open(self, first) || self.insists(unit) && !is_stuck && def.is_some())
        {
            return Some(first);
        }
        if let Some(first) = in_place.filter(|&first| is_open(self, first) && self.limits.allowed.has(first))
        {
            self.follow(unit, first);
            return Some(first);
        }
        if sources.len() <= 1 || sources.iter().all(|&unit| self.homes[unit as usize] == NONE) {
            let mut free = Mask::ALL - busy - blocked;
            free -= if source.is_some() {
                windows.reads
            } else {
                accumulator.map_or(Mask::EMPTY, |first| Mask::span(first, len))
            };
            if let Some(first) = self.find_room(unit, len, align, free, step.write) {
                return Some(first);
            }
        }

        let has_room = (self.limits.target - busy).count() >= len;
        let next_uses = self.next_uses.get_or_insert_with(|| NextUses::new(problem));
        // Nothing is reloaded within a frozen stretch, so what the rest of it reads must stay.
        let ahead = &problem.steps[problem.steps.partition_point(|other| other.read < step.read)..];
        let frozen = ahead.iter().take_while(|other| other.flags.contains(StepFlags::FROZEN));
        let thaw = frozen.last().filter(|_| step.flags.contains(StepFlags::FROZEN)).map(|last| last.write);
        let mut costs = [0; 256];
        for register in busy.iter() {
            let holder = self.holders[register as usize];
            let info = problem.unit(holder);
            let distance = u64::from(next_uses.distance(problem, holder, self.block, step.read));
            costs[register as usize] = match self.stored[holder as usize] {
                _ if info.pinned || is_stuck && needed.has(register) => IMPOSSIBLE,
                _ if thaw
                    .is_some_and(|thaw| next_uses.after(holder, step.write).is_some_and(|at| at <= thaw)) =>
                {
                    IMPOSSIBLE
                }
                _ if needed.has(register) || windows.reads.has(register) => 2 * NEAREST,
                _ if has_room && !is_stuck => MOVE + MOVE / (distance + 1),
                _ if info.constant.is_some() => NEAREST / (8 * distance + 1),
                Stored::No => NEAREST / (distance + 1),
                _ => NEAREST / (2 * distance + 1),
            } + 1;
        }
        let beyond_target = if has_room { 40 * MOVE } else { 1 };
        let cost = |first: u32| -> u64 {
            let cost_of = |register: u32| match sources.get((register - first) as usize) {
                Some(&unit) if self.holders[register as usize] == unit => {
                    let is_lost = def.is_some() && liveness.is_live(unit, step.write);
                    if is_lost && (is_stuck || problem.unit(unit).pinned) {
                        IMPOSSIBLE
                    } else {
                        u64::from(is_lost) * MOVE
                    }
                }
                Some(_) => MOVE + costs[register as usize],
                None => costs[register as usize],
            };
            let beyond = u64::from(!self.limits.target.has(first + len - 1)) * beyond_target;
            (first..first + len).map(cost_of).sum::<u64>() + beyond
        };
        let best = candidates.iter().filter(|&first| is_legal(first)).map(|first| (cost(first), first)).min();
        let (_, first) = best.filter(|&(cost, _)| cost < IMPOSSIBLE)?;
        self.follow(unit, first);
        Some(first)
    }

    /// Emits the parallel copy that fills the sources' registers and saves what the step would destroy.
    pub(super) fn rearrange(&mut self, index: usize, step: &Step, windows: &Windows) -> Option<()> {
        let (problem, first_move) = (self.problem, self.out.moves.len());
        let is_frozen = step.flags.contains(StepFlags::FROZEN);
        let mut lost = windows.writes | windows.clobbers;
        let destroyed = lost;
        self.out.used |= windows.reads;
        let mut copies: SmallVec<[(Unit, u32); 8]> = SmallVec::new();
        for register in windows.reads.iter() {
            let unit = windows.wanted[register as usize];
            if self.holders[register as usize] != unit {
                // A copy that the result overwrites needs only the lanes that the instruction runs for.
                if (is_frozen || problem.unit(unit).pinned) && !windows.writes.has(register) {
                    return None;
                }
                self.out.moves.push(Move { to: Place::Register(register), from: self.place_of(unit) });
                lost.insert(register);
                if !destroyed.has(register) && self.liveness.is_live(unit, step.write) {
                    copies.push((unit, register));
                }
            }
        }
        let mut displaced: SmallVec<[(Unit, u32); 8]> = SmallVec::new();
        for register in (lost & self.taken).iter() {
            displaced.push((self.holders[register as usize], register));
            self.release(register);
        }
        for (unit, register) in copies {
            let home = self.homes[unit as usize];
            let stays = home != NONE
                && (windows.reads.has(home) || self.is_planned(unit) && self.preferred(unit) == Some(home));
            if !stays || step.flags.contains(StepFlags::PREPARE) && !windows.reads.has(home) {
                if home != NONE {
                    self.release(home);
                }
                self.put(unit, register);
            }
        }
        displaced.retain(|&mut (unit, _)| {
            self.homes[unit as usize] == NONE && self.liveness.is_live(unit, step.write)
        });
        let mut free = self.limits.allowed - self.taken - windows.reads - destroyed;
        if displaced.len() as u32 > free.count() && !free.is_empty() {
            let next_uses = self.next_uses.get_or_insert_with(|| NextUses::new(problem));
            displaced.sort_by_key(|&(unit, _)| next_uses.distance(problem, unit, self.block, step.read));
        }
        for (unit, old) in displaced {
            let info = problem.unit(unit);
            if info.pinned {
                return None;
            }
            let preferred = self.preferred(unit).filter(|&register| free.has(register));
            let room = match preferred {
                _ if is_frozen => None,
                None => self.find_room(unit, 1, 1, free, step.write).or(free.first()),
                preferred => preferred,
            };
            let from = Place::Register(old);
            if let Some(register) = room {
                self.out.moves.push(Move { to: Place::Register(register), from });
                self.put(unit, register);
                free.remove(register);
            } else if self.stored[unit as usize] == Stored::No
                && info.block == self.block
                && !is_frozen
                && info.constant.is_none()
            {
                self.out.moves.push(Move { to: Place::Slot(unit), from });
                self.stored[unit as usize] = Stored::Already;
            } else {
                self.keep_in_memory(unit);
            }
        }
        if first_move < self.out.moves.len() {
            self.out.copies.push((index, first_move..self.out.moves.len()));
        }
        Some(())
    }
}
