//! Groups the units that want to be at fixed distances from each other: the parts of a tuple, a phi
//! and its sources, a result and its tied source. Units that are live together never share a place.

use smallvec::SmallVec;

use super::liveness::{Liveness, Span};
use super::problem::{Problem, Source, StepFlags, Tie, Unit};

/// No web grows wider than the widest operand, since it must find that many adjacent registers.
const MAX_WIDTH: usize = 32;

/// The spans during which one place of a web is taken, in order.
pub type Strand = SmallVec<[Span; 2]>;

#[derive(Clone, Debug)]
pub struct Web {
    /// One strand for each of its adjacent registers. It is empty if the web was merged into another.
    pub strands: SmallVec<[u32; 4]>,
    /// Its first register must leave `phase` when divided by `align`, a power of two.
    pub align: u8,
    pub phase: u8,
}

#[derive(Debug)]
pub struct Webs {
    /// A union-find forest over the units, whose roots name the strands.
    parent: Vec<u32>,
    pub strands: Vec<Strand>,
    /// For each strand, the points where lanes wait while it overwrites inactive ones. No value that is live
    /// there can share its register. The list is empty if the function has no such point.
    spoils: Vec<Strand>,
    /// For each strand, its web and its place in it.
    places: Vec<(u32, u8)>,
    pub webs: Vec<Web>,
}

impl Webs {
    pub fn new(problem: &Problem, liveness: &Liveness) -> Webs {
        let units = 0..problem.units.len() as u32;
        let mut webs = Webs {
            parent: units.clone().collect(),
            strands: units.clone().map(|unit| strand(liveness.spans(unit))).collect(),
            spoils: vec![Strand::new(); if problem.waiting.is_empty() { 0 } else { units.len() }],
            places: units.clone().map(|unit| (unit, 0)).collect(),
            webs: units
                .map(|unit| Web { strands: SmallVec::from_buf_and_len([unit; 4], 1), align: 1, phase: 0 })
                .collect(),
        };
        webs.hold_registers(problem, liveness);
        for operand in problem.operands.iter().filter(|operand| operand.len > 1) {
            let units = problem.units_of(operand);
            (1..).zip(&units[1..]).for_each(|(distance, &unit)| webs.join(units[0], unit, distance));
            webs.align(units[0], operand.align);
        }
        let mut wishes = wishes(problem);
        wishes.sort_by_key(|&(weight, ..)| std::cmp::Reverse(weight));
        wishes.into_iter().for_each(|(_, first, second)| webs.join(first, second, 0));
        for unit in 0..problem.units.len() {
            webs.parent[unit] = webs.find(unit as Unit);
        }
        webs
    }

    /// The unit's web, and its place in it.
    #[inline]
    pub fn place(&self, unit: Unit) -> (usize, u32) {
        let (web, offset) = self.places[self.strand(unit) as usize];
        (web as usize, offset.into())
    }

    #[inline]
    pub fn strand(&self, unit: Unit) -> u32 {
        self.parent[unit as usize]
    }

    #[inline]
    pub fn spoils(&self, strand: u32) -> &[Span] {
        self.spoils.get(strand as usize).map_or(&[], |points| points)
    }

    /// Lengthens spans where a register is better not reused as soon as its value is dead.
    fn hold_registers(&mut self, problem: &Problem, liveness: &Liveness) {
        for block in &problem.blocks {
            let mut clause_end = None;
            for step in problem.steps[block.steps.clone()].iter().rev() {
                let is_replayed = step.flags.contains(StepFlags::REPLAYED);
                let is_in_clause = is_replayed && clause_end.is_some();
                clause_end = is_replayed.then(|| clause_end.unwrap_or(step.write + 1));
                if !step.flags.intersects(StepFlags::LOAD | StepFlags::BOUND) {
                    continue;
                }
                let defs = &problem.operands[step.defs()];
                for operand in &problem.operands[step.uses()] {
                    let end = match clause_end {
                        Some(end) if is_in_clause && operand.tie == Tie::None => end,
                        _ if operand.early && !defs.is_empty() => step.write + 1,
                        _ => continue,
                    };
                    for &unit in problem.units_of(operand) {
                        self.hold(unit, Span { start: step.read, end });
                    }
                }
                // To write an unused part of a load's result would wait for the load.
                for def in defs.iter().filter(|def| def.len > 1 && step.flags.contains(StepFlags::LOAD)) {
                    let is_used = |&&unit: &&Unit| liveness.spans(unit)[0].end > step.write + 1;
                    let units = problem.units_of(def);
                    let end = units.iter().filter(is_used).map(|&unit| liveness.spans(unit)[0].end).min();
                    for &unit in units.iter().filter(|unit| !is_used(unit)) {
                        self.hold(
                            unit,
                            Span { start: step.write, end: end.unwrap_or(0).max(step.write + 1) },
                        );
                    }
                }
            }
        }
        for &(unit, block) in &problem.waiting {
            let start = problem.block(block).start;
            insert(&mut self.spoils[unit as usize], Span { start, end: start + 1 });
        }
    }

    fn hold(&mut self, unit: Unit, span: Span) {
        insert(&mut self.strands[unit as usize], span);
    }

    fn find(&mut self, mut unit: Unit) -> u32 {
        while self.parent[unit as usize] != unit {
            self.parent[unit as usize] = self.parent[self.parent[unit as usize] as usize];
            unit = self.parent[unit as usize];
        }
        unit
    }

    fn locate(&mut self, unit: Unit) -> (usize, i32) {
        let strand = self.find(unit);
        let (web, offset) = self.places[strand as usize];
        (web as usize, offset.into())
    }

    fn align(&mut self, unit: Unit, align: u8) {
        let (web, offset) = self.locate(unit);
        let web = &mut self.webs[web];
        let phase = -offset as u8 & (align - 1);
        if align > web.align && phase & (web.align - 1) == web.phase {
            (web.align, web.phase) = (align, phase);
        }
    }

    /// Puts `second` `distance` registers after `first`, if nothing speaks against it.
    #[inline]
    fn join(&mut self, first: Unit, second: Unit, distance: i32) {
        let ((first, first_offset), (second, second_offset)) = (self.locate(first), self.locate(second));
        if first != second {
            let shift = first_offset + distance - second_offset;
            let (low, high) = if shift < 0 { (second, first) } else { (first, second) };
            self.merge(low, high, shift.unsigned_abs() as usize);
        }
    }

    fn merge(&mut self, low: usize, high: usize, shift: usize) {
        let (lower, higher) = (&self.webs[low], &self.webs[high]);
        let phase = higher.phase.wrapping_sub(shift as u8) & (higher.align - 1);
        let common = lower.align.min(higher.align);
        let width = shift + higher.strands.len();
        let overlap = |(&a, &b): (&u32, &u32)| {
            let (first, second) = (&self.strands[a as usize], &self.strands[b as usize]);
            overlaps(first, second) || overlaps(self.spoils(a), second) || overlaps(first, self.spoils(b))
        };
        if (phase ^ lower.phase) & (common - 1) != 0
            || shift > lower.strands.len()
            || width > MAX_WIDTH.max(lower.strands.len())
            || lower.strands[shift..].iter().zip(&higher.strands).any(overlap)
        {
            return;
        }
        if higher.align > lower.align {
            (self.webs[low].align, self.webs[low].phase) = (higher.align, phase);
        }
        for (offset, strand) in (shift..).zip(std::mem::take(&mut self.webs[high].strands)) {
            let kept = match self.webs[low].strands.get(offset) {
                Some(&other) => self.fuse(strand, other),
                None => {
                    self.webs[low].strands.push(strand);
                    strand
                }
            };
            self.webs[low].strands[offset] = kept;
            self.places[kept as usize] = (low as u32, offset as u8);
        }
    }

    /// Makes one strand of two, and returns it.
    fn fuse(&mut self, a: u32, b: u32) -> u32 {
        let (small, large) =
            if self.strands[a as usize].len() < self.strands[b as usize].len() { (a, b) } else { (b, a) };
        for span in std::mem::take(&mut self.strands[small as usize]) {
            insert(&mut self.strands[large as usize], span);
        }
        for span in self.spoils.get_mut(small as usize).map(std::mem::take).unwrap_or_default() {
            insert(&mut self.spoils[large as usize], span);
        }
        self.parent[small as usize] = large;
        large
    }
}

/// Pairs of units that save a move, or allow a short encoding, by sharing a register, with their worth.
fn wishes(problem: &Problem) -> Vec<(u32, Unit, Unit)> {
    let mut wishes = Vec::new();
    for block in &problem.blocks {
        for phi in &problem.phis[block.phis.clone()] {
            for (source, &pred) in phi.sources.iter().zip(&block.preds) {
                if let Source::Unit(unit) = *source {
                    wishes.push((2 * u32::from(problem.block(pred).depth) + 1, phi.unit, unit));
                }
            }
        }
        for step in
            problem.steps[block.steps.clone()].iter().filter(|step| step.flags.contains(StepFlags::TIED))
        {
            for source in problem.operands[step.uses()].iter().filter(|source| source.tie != Tie::None) {
                let slot = if let Tie::Same(slot) = source.tie { slot.into() } else { 0 };
                let Some(def) = problem.operands[step.defs()].iter().find(|def| def.slot == slot) else {
                    continue;
                };
                let is_only_shorter = source.tie == Tie::Hint && source.slot != 0;
                let weight = if is_only_shorter { 0 } else { 2 * u32::from(block.depth) + 2 };
                wishes.push((weight, problem.units_of(def)[0], problem.units_of(source)[0]));
            }
        }
    }
    wishes
}

#[inline]
fn strand(spans: &[Span]) -> Strand {
    // `from_slice` calls `memcpy`, which costs more than all the rest.
    if let [span] = *spans { Strand::from_buf_and_len([span; 2], 1) } else { Strand::from_slice(spans) }
}

fn overlaps(a: &[Span], b: &[Span]) -> bool {
    let (small, large) = if a.len() < b.len() { (a, b) } else { (b, a) };
    small.iter().any(|span| {
        let next = large.partition_point(|other| other.end <= span.start);
        large.get(next).is_some_and(|other| other.start < span.end)
    })
}

fn insert(strand: &mut Strand, span: Span) {
    let first = strand.partition_point(|other| other.end < span.start);
    let touched = strand[first..].iter().take_while(|other| other.start <= span.end).count();
    if touched == 0 {
        return strand.insert(first, span);
    }
    let (start, end) = (strand[first].start.min(span.start), strand[first + touched - 1].end.max(span.end));
    strand[first] = Span { start, end };
    if touched > 1 {
        strand.drain(first + 1..first + touched);
    }
}
