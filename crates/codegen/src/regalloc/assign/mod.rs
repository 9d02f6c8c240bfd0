//! Walks the code in layout order and keeps every operand in a register that its instruction accepts.
//!
//! Units go where the plan has them. Where that fails, others are moved aside or, as Braun and Hack do,
//! the one whose next use is furthest is spilled. So the walk succeeds whenever each instruction's own
//! operands fit.

mod edges;
mod next_use;
mod reload;
mod step;

use std::ops::Range;

use super::Limits;
use super::liveness::{Liveness, Span};
use super::mask::Mask;
use super::plan::Plan;
use super::problem::{NONE, Point, Problem, Unit};
use super::webs::Webs;
use next_use::NextUses;
use reload::Horizon;

/// Where a value is, or goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Register(u32),
    /// During the walk, a unit; after it, the number of a spill slot.
    Slot(u32),
    Const(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub to: Place,
    pub from: Place,
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub from: u32,
    pub to: u32,
    pub moves: Range<usize>,
    /// The moves do no harm on the other way out of `from`, so they can precede its branch.
    pub can_hoist: bool,
}

/// Each range of moves is one parallel copy.
#[derive(Debug, Default)]
pub struct Assignment {
    /// The first register of each operand.
    pub registers: Vec<u8>,
    pub moves: Vec<Move>,
    /// The copies that come ahead of steps, in order.
    pub copies: Vec<(usize, Range<usize>)>,
    pub edges: Vec<Edge>,
    /// Where each phi is at the start of its block.
    pub phis: Vec<Place>,
    /// Spills that directly follow the definition at their point, in order.
    pub stores: Vec<(Point, Move)>,
    pub used: Mask,
    /// The registers whose inactive lanes are overwritten.
    pub all_lanes: Mask,
    pub slots: u32,
    pub spilled: u32,
}

/// The step, if any, whose operands cannot all have registers.
#[derive(Clone, Copy, Debug)]
pub struct Stuck(pub Option<usize>);

pub fn run(
    problem: &Problem,
    liveness: &Liveness,
    webs: &Webs,
    limits: &Limits,
) -> Result<Assignment, Stuck> {
    const FEWEST_LEFT: u32 = 6;
    let mut result = walk(problem, liveness, webs, limits);
    // Waiting lanes can fill every register. Then more and more are set aside for whole-wave writes.
    let counts = std::iter::successors(Some(4), |count| Some(count + 4.max(count / 2)));
    for count in counts
        .take_while(|&count| !problem.waiting.is_empty() && count + FEWEST_LEFT <= limits.allowed.count())
    {
        if result.is_ok() {
            break;
        }
        let aside = limits.allowed - Mask::below((limits.allowed.end() - count) & !1);
        let limits =
            Limits { allowed: limits.allowed - aside, target: limits.target - aside, aside, ..*limits };
        result = walk(problem, liveness, webs, &limits);
    }
    result
}

fn walk(problem: &Problem, liveness: &Liveness, webs: &Webs, limits: &Limits) -> Result<Assignment, Stuck> {
    const ATTEMPTS: usize = 12;
    let plan = Plan::new(problem, liveness, webs, limits);
    // Where lanes wait is known only after the walk. If a whole-wave write hits them, it walks again.
    let mut forbidden = vec![Mask::EMPTY; if problem.waiting.is_empty() { 0 } else { problem.blocks.len() }];
    for _ in 0..ATTEMPTS {
        let mut walk = Walk::new(problem, liveness, webs, limits, &plan, &forbidden);
        for block in 0..problem.blocks.len() as u32 {
            walk.enter(block);
            let steps = problem.block(block).steps.clone();
            let mut horizon = Horizon::new(steps.clone());
            for step in steps {
                if walk.has_spilled {
                    walk.reload_ahead(step, &mut horizon).ok_or(Stuck(Some(step)))?;
                }
                walk.step(step).ok_or(Stuck(Some(step)))?;
            }
            walk.leave();
        }
        walk.connect();
        let hit = walk.waiting_lanes_hit();
        if hit.is_empty() {
            return Ok(walk.finish());
        }
        hit.into_iter().for_each(|(block, registers)| forbidden[block as usize] |= registers);
    }
    Err(Stuck(None))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stored {
    No,
    AfterDefinition,
    /// By a move in its own block, or, for a phi, by the moves on its edges.
    Already,
}

struct Walk<'a> {
    problem: &'a Problem,
    liveness: &'a Liveness,
    webs: &'a Webs,
    limits: &'a Limits,
    plan: &'a Plan,
    forbidden: &'a [Mask],
    /// The first register of each web: at first the plan's, then wherever the web was last put.
    bases: Vec<u32>,
    block: u32,
    holders: [Unit; 256],
    taken: Mask,
    /// The register of each unit, or [`NONE`].
    homes: Vec<u32>,
    first_homes: Vec<u32>,
    stored: Vec<Stored>,
    has_spilled: bool,
    next_uses: Option<NextUses>,
    /// From [`Liveness::loop_peaks`], once a loop is tight.
    loop_peaks: Option<Vec<u32>>,
    /// The units in registers at the start and the end of each block, as ranges of `snapshots`.
    entries: Vec<Range<usize>>,
    exits: Vec<Range<usize>>,
    snapshots: Vec<(Unit, u32)>,
    /// The snapshot that the registers still agree with.
    current: Option<Range<usize>>,
    out: Assignment,
}

impl<'a> Walk<'a> {
    fn new(
        problem: &'a Problem,
        liveness: &'a Liveness,
        webs: &'a Webs,
        limits: &'a Limits,
        plan: &'a Plan,
        forbidden: &'a [Mask],
    ) -> Walk<'a> {
        let units = problem.units.len();
        Walk {
            problem,
            liveness,
            webs,
            limits,
            plan,
            forbidden,
            bases: plan.bases.clone(),
            block: 0,
            holders: [NONE; 256],
            taken: Mask::EMPTY,
            homes: vec![NONE; units],
            first_homes: vec![NONE; units],
            stored: vec![Stored::No; units],
            has_spilled: liveness.peak > limits.allowed.count(),
            next_uses: None,
            loop_peaks: None,
            entries: Vec::with_capacity(problem.blocks.len()),
            exits: Vec::with_capacity(problem.blocks.len()),
            snapshots: Vec::with_capacity(2 * problem.blocks.len()),
            current: None,
            out: Assignment { registers: vec![0; problem.operands.len()], ..Assignment::default() },
        }
    }

    #[inline]
    fn put(&mut self, unit: Unit, register: u32) {
        self.holders[register as usize] = unit;
        self.homes[unit as usize] = register;
        self.taken.insert(register);
        self.current = None;
        self.out.used.insert(register);
    }

    #[inline]
    fn release(&mut self, register: u32) {
        let unit = std::mem::replace(&mut self.holders[register as usize], NONE);
        self.homes[unit as usize] = NONE;
        self.taken.remove(register);
        self.current = None;
    }

    fn place_of(&self, unit: Unit) -> Place {
        match (self.homes[unit as usize], self.problem.unit(unit).constant) {
            (NONE, Some(bits)) => Place::Const(bits),
            (NONE, None) => Place::Slot(unit),
            (register, _) => Place::Register(register),
        }
    }

    /// Sees to it that the unit can be had again without a register.
    fn keep_in_memory(&mut self, unit: Unit) {
        if self.stored[unit as usize] == Stored::No && self.problem.unit(unit).constant.is_none() {
            self.stored[unit as usize] = Stored::AfterDefinition;
            self.has_spilled = true;
        }
    }

    /// The register that keeps the unit in line with its web.
    #[inline]
    fn preferred(&self, unit: Unit) -> Option<u32> {
        let (web, offset) = self.webs.place(unit);
        (self.bases[web] != NONE).then(|| self.bases[web] + offset)
    }

    fn is_planned(&self, unit: Unit) -> bool {
        self.plan.bases[self.webs.place(unit).0] != NONE
    }

    /// Finds `len` registers among `free` for a tuple that starts with `unit` and is not where its web
    /// is. It leaves room for the rest of the web, and avoids what others will want, as far as it can.
    fn find_room(&mut self, unit: Unit, len: u32, align: u32, free: Mask, now: Point) -> Option<u32> {
        let free = free & self.limits.target;
        let starts = free.starts(len, align);
        starts.first()?;
        let (index, offset) = self.webs.place(unit);
        let web = &self.webs.webs[index];
        let width = web.strands.len() as u32;
        let end = self.liveness.end(unit).max(now + 1);
        let planned = |end: Point| self.plan.timeline.taken(Span { start: now, end });
        let promised = self.promised(now);
        let quiet = free - promised - planned(end);
        let whole = |within: Mask| {
            let bases = within.starts(width, 1) & Mask::every(web.align.into(), web.phase.into());
            (bases & starts.down(offset)).first().map(|base| base + offset)
        };
        let part = |within: Mask| within.starts(len, align).first();
        let found = whole(quiet - self.limits.costly)
            .or_else(|| whole(quiet))
            .or_else(|| whole(free - promised))
            .or_else(|| part(free - promised - planned(end.min(now + 16))))
            .or_else(|| part(free - promised))
            .or(starts.first())?;
        self.follow(unit, found);
        Some(found)
    }

    /// The empty places beside units whose web has yet to fill them.
    fn promised(&self, now: Point) -> Mask {
        let mut promised = Mask::EMPTY;
        let mut last_web = usize::MAX;
        for register in self.taken.iter() {
            let (web, offset) = self.webs.place(self.holders[register as usize]);
            let strands = &self.webs.webs[web].strands;
            if web == last_web || strands.len() == 1 || self.bases[web].wrapping_add(offset) != register {
                continue;
            }
            last_web = web;
            for (place, &strand) in (self.bases[web]..256).zip(strands) {
                if self.webs.strands[strand as usize].last().is_some_and(|span| span.end > now) {
                    promised.insert(place);
                }
            }
        }
        promised
    }

    /// Lets the rest of an unplanned web follow a unit to its new register, unless others hold it in place.
    fn follow(&mut self, unit: Unit, register: u32) {
        let (index, offset) = self.webs.place(unit);
        let (web, old) = (&self.webs.webs[index], self.bases[index]);
        let width = web.strands.len() as u32;
        let is_anchor = |place: u32| {
            let holder = self.holders[place as usize];
            holder != NONE && holder != unit && self.webs.place(holder) == (index, place - old)
        };
        if let Some(base) = register.checked_sub(offset)
            && self.plan.bases[index] == NONE
            && base % u32::from(web.align) == web.phase.into()
            && base + width <= 256
            && self.limits.allowed.covers(Mask::span(base, width))
            && (old == NONE || !(old..old + width).any(is_anchor))
        {
            self.bases[index] = base;
        }
    }

    /// The blocks whose whole-wave writes overwrite waiting lanes, with the registers of those lanes.
    fn waiting_lanes_hit(&self) -> Vec<(u32, Mask)> {
        let mut waiting = vec![Mask::EMPTY; self.forbidden.len()];
        for (registers, entry) in waiting.iter_mut().zip(&self.entries) {
            self.snapshots[entry.clone()].iter().for_each(|&(_, register)| registers.insert(register));
        }
        let edges = self.out.edges.iter().filter(|edge| self.problem.block(edge.from).succs.len() > 1);
        for edge in edges.filter(|_| !self.forbidden.is_empty()) {
            for step in &self.out.moves[edge.moves.clone()] {
                if let Place::Register(register) = step.from {
                    waiting[edge.to as usize].insert(register);
                }
            }
        }
        let hits = self.problem.waiting.iter().map(|&(unit, block)| (unit, waiting[block as usize]));
        hits.filter(|(unit, registers)| registers.has(self.first_homes[*unit as usize]))
            .map(|(unit, registers)| (self.problem.unit(unit).block, registers))
            .collect()
    }

    fn finish(mut self) -> Assignment {
        for (unit, info) in (0..).zip(&self.problem.units) {
            let register = self.first_homes[unit as usize];
            if info.all_lanes {
                self.out.all_lanes.insert(register);
            }
            if self.stored[unit as usize] == Stored::AfterDefinition {
                self.out
                    .stores
                    .push((info.def, Move { to: Place::Slot(unit), from: Place::Register(register) }));
            }
            self.out.spilled += u32::from(self.stored[unit as usize] != Stored::No);
        }
        if self.out.spilled > 0 {
            self.out.stores.sort_by_key(|&(point, _)| point);
            self.number_slots();
        }
        self.out
    }

    /// Gives each strand with a spilled unit one slot, so that a spilled phi and its sources share it.
    fn number_slots(&mut self) {
        let mut lives = vec![Span { start: NONE, end: 0 }; self.stored.len()];
        let mut extend = |unit: Unit, start: Point, end: Point| {
            let life = &mut lives[self.webs.strand(unit) as usize];
            *life = Span { start: life.start.min(start), end: life.end.max(end) };
        };
        for unit in (0..self.stored.len() as Unit).filter(|&unit| self.stored[unit as usize] != Stored::No) {
            extend(unit, self.problem.unit(unit).def, self.liveness.end(unit));
        }
        let mut order: Vec<_> = (0..).zip(lives).filter(|(_, life)| life.start != NONE).collect();
        order.sort_unstable_by_key(|(_, life)| life.start);
        let mut slots = vec![NONE; self.stored.len()];
        let mut in_use = std::collections::BinaryHeap::new();
        for (strand, life) in order {
            let oldest = in_use.peek().copied().filter(|&(std::cmp::Reverse(end), _)| end < life.start);
            slots[strand] = match oldest {
                Some((_, slot)) => in_use.pop().map_or(slot, |(_, slot)| slot),
                None => in_use.len() as u32,
            };
            in_use.push((std::cmp::Reverse(life.end), slots[strand]));
        }
        self.out.slots = in_use.len() as u32;
        let moves = self.out.moves.iter_mut().chain(self.out.stores.iter_mut().map(|(_, store)| store));
        for place in moves.flat_map(|step| [&mut step.to, &mut step.from]).chain(&mut self.out.phis) {
            if let Place::Slot(unit) = place {
                *unit = slots[self.webs.strand(*unit) as usize];
            }
        }
        let steps = self.out.copies.iter().map(|(_, moves)| &self.out.moves[moves.clone()]);
        let edges = self.out.edges.iter().map(|edge| &self.out.moves[edge.moves.clone()]);
        // A last slot holds one value of a cycle of moves.
        self.out.slots += u32::from(steps.chain(edges).any(may_rotate_slots));
    }
}

fn may_rotate_slots(moves: &[Move]) -> bool {
    let moves = moves.iter().filter(|step| step.to != step.from);
    let mut written: Vec<_> =
        moves.clone().map(|step| step.to).filter(|to| matches!(to, Place::Slot(_))).collect();
    written.sort_unstable();
    moves.into_iter().any(|step| written.binary_search(&step.from).is_ok())
}
