//! When each unit is live, as ranges of points.

use std::collections::BinaryHeap;

use super::problem::{Block, NONE, Point, Problem, Unit, UnitInfo, running_sum};
use crate::error::{Error, Result};

/// The points from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: Point,
    pub end: Point,
}

#[derive(Debug)]
pub struct Liveness {
    /// Each unit's spans start at `first[unit]`, in order.
    first: Vec<u32>,
    spans: Vec<Span>,
    /// Each unit's last span, which is most often its only one.
    last: Vec<Span>,
    is_read: Vec<bool>,
    /// The registers needed at each point.
    pub pressure: Vec<u32>,
    pub peak: u32,
}

/// Where a unit is read.
struct Uses {
    /// The block of its definition, and the point up to which that block itself needs it.
    block: u32,
    local_end: Point,
    /// The latest of its uses in other blocks, or [`NONE`].
    far: u32,
}

struct FarUse {
    block: u32,
    end: Point,
    previous: u32,
}

/// A block, and a point in it up to which a unit is live. One number, so that it compares without a branch.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Visit(u64);

impl Visit {
    fn new(block: u32, end: Point) -> Visit {
        Visit(u64::from(block) << 32 | u64::from(end))
    }

    fn parts(self) -> (u32, Point) {
        ((self.0 >> 32) as u32, self.0 as Point)
    }
}

impl Liveness {
    pub fn new(problem: &Problem) -> Result<Liveness> {
        let mut uses: Vec<Uses> = (problem.units.iter())
            .map(|unit| Uses { block: unit.block, local_end: unit.def + 1, far: NONE })
            .collect();
        let mut far: Vec<FarUse> = Vec::new();
        let mut is_read = vec![false; problem.units.len()];
        problem.for_each_use(|unit, block, end| {
            is_read[unit as usize] = true;
            let uses = &mut uses[unit as usize];
            if uses.block == block {
                uses.local_end = uses.local_end.max(end);
            } else if let Some(last) = far.get_mut(uses.far as usize).filter(|last| last.block == block) {
                last.end = last.end.max(end);
            } else {
                let previous = std::mem::replace(&mut uses.far, far.len() as u32);
                far.push(FarUse { block, end, previous });
            }
        });

        let reached_from = if far.is_empty() { Vec::new() } else { reached_from(problem) };
        let mut first = vec![0; problem.units.len() + 1];
        let mut spans = Vec::with_capacity(problem.units.len() + far.len());
        let mut pending = BinaryHeap::new();
        for ((info, uses), end) in problem.units.iter().zip(uses).zip(&mut first[1..]) {
            if uses.far == NONE {
                spans.push(Span { start: info.def, end: uses.local_end });
            } else {
                let (begin, mut next) = (spans.len(), uses.far);
                while let Some(far) = far.get(next as usize) {
                    pending.push(Visit::new(far.block, far.end));
                    next = far.previous;
                }
                pending.push(Visit::new(info.block, uses.local_end));
                trace(problem, info, &reached_from, &mut pending, &mut spans)?;
                spans[begin..].reverse();
            }
            *end = spans.len() as u32;
        }
        let mut liveness =
            Liveness { first, spans, last: Vec::new(), is_read, pressure: Vec::new(), peak: 0 };
        liveness.summarize(problem);
        Ok(liveness)
    }

    /// Follows new orders of the steps within these blocks. What is live between blocks stays the same.
    pub fn reorder<'a>(&mut self, problem: &Problem, blocks: impl Iterator<Item = &'a Block>) {
        for block in blocks {
            for step in &problem.steps[block.steps.clone()] {
                for &unit in problem.read_by(step) {
                    let spans = self.first[unit as usize] as usize..self.first[unit as usize + 1] as usize;
                    let span = match &mut self.spans[spans] {
                        [only] => only,
                        spans => &mut spans[spans.partition_point(|span| span.start < block.end) - 1],
                    };
                    span.end = if span.end < block.end { step.read } else { span.end };
                }
                for &unit in problem.written_by(step) {
                    let span = &mut self.spans[self.first[unit as usize] as usize];
                    span.start = step.write;
                    span.end = if self.is_read[unit as usize] { span.end } else { step.write + 1 };
                }
            }
        }
        self.summarize(problem);
    }

    /// Derives the other fields from the spans.
    fn summarize(&mut self, problem: &Problem) {
        self.pressure = vec![0; problem.points as usize + 1];
        let pressure = &mut self.pressure[..];
        for span in &self.spans {
            pressure[span.start as usize] = pressure[span.start as usize].wrapping_add(1);
            pressure[span.end as usize] = pressure[span.end as usize].wrapping_sub(1);
        }
        running_sum(pressure);
        self.peak = pressure.iter().copied().fold(0, u32::max);
        self.last = self.first[1..].iter().map(|&end| self.spans[end as usize - 1]).collect();
    }

    #[inline]
    pub fn spans(&self, unit: Unit) -> &[Span] {
        &self.spans[self.first[unit as usize] as usize..self.first[unit as usize + 1] as usize]
    }

    #[inline]
    pub fn is_live(&self, unit: Unit, point: Point) -> bool {
        let last = self.last[unit as usize];
        if point >= last.start {
            return point < last.end;
        }
        let spans = self.spans(unit);
        spans[..spans.partition_point(|span| span.start <= point)].last().is_some_and(|span| point < span.end)
    }

    /// A unit that nothing reads is live only at the point of its definition.
    #[inline]
    pub fn is_read(&self, unit: Unit) -> bool {
        self.is_read[unit as usize]
    }

    /// For each header, the highest pressure in its loop.
    pub fn loop_peaks(&self, problem: &Problem) -> Vec<u32> {
        let mut peaks = vec![0; problem.blocks.len()];
        for (index, block) in problem.blocks.iter().enumerate().rev() {
            let own = &self.pressure[block.start as usize..block.end as usize];
            peaks[index] = own.iter().copied().fold(peaks[index], u32::max);
            let around = if block.header == index as u32 { block.outer } else { block.header };
            if around != NONE {
                peaks[around as usize] = peaks[around as usize].max(peaks[index]);
            }
        }
        peaks
    }

    /// The point after the last at which the unit is live.
    pub fn end(&self, unit: Unit) -> Point {
        self.last[unit as usize].end
    }
}

/// Follows a unit back from its uses to its definition, adding spans from the last to the first.
fn trace(
    problem: &Problem,
    info: &UnitInfo,
    reached_from: &[u32],
    pending: &mut BinaryHeap<Visit>,
    spans: &mut Vec<Span>,
) -> Result<()> {
    let begin = spans.len();
    let mut add = |start: Point, end: Point| match spans[begin..].last_mut() {
        Some(later) if later.start <= end => later.start = start,
        _ => spans.push(Span { start, end }),
    };
    let home_loop = problem.block(info.block).header;
    let mut done = NONE;
    while let Some((mut block, mut end)) = pending.pop().map(Visit::parts) {
        if block < info.block {
            return Err(Error::new("internal error: a definition does not dominate its use", None));
        }
        if block >= done {
            continue;
        }
        if let Some(header) = problem.outermost_loop(block, |header, _| header > info.block) {
            (block, end) = (header, problem.block(problem.block(header).latch).end);
        }
        done = block;
        let in_same_loop = home_loop == NONE || block <= problem.block(home_loop).latch;
        if block == info.block || in_same_loop && reached_from[block as usize] <= info.block {
            add(info.def, end);
            break;
        }
        add(problem.block(block).start, end);
        let preds = problem.block(block).preds.iter().filter(|&&pred| pred < block);
        preds.for_each(|&pred| pending.push(Visit::new(pred, problem.block(pred).end)));
    }
    pending.clear();
    Ok(())
}

/// For each block, the earliest block from which every block up to it leads to it. A value that is
/// defined in that stretch is live in all the rest, which saves visiting it.
fn reached_from(problem: &Problem) -> Vec<u32> {
    let mut reached: Vec<u32> = Vec::with_capacity(problem.blocks.len());
    let mut preds = Vec::new();
    for (index, block) in (0..).zip(&problem.blocks) {
        preds.clear();
        preds.extend(block.preds.iter().filter(|&&pred| pred < index).map(|&pred| {
            let left = problem.outermost_loop(pred, |_, latch| latch < index);
            left.map_or((pred, pred), |header| (problem.block(header).latch, header))
        }));
        preds.sort_unstable();
        let extend = |from: u32, &(last, first): &(u32, u32)| {
            if last + 1 >= from { from.min(reached[first as usize]) } else { from }
        };
        reached.push(preds.iter().rev().fold(index, extend));
    }
    reached
}
