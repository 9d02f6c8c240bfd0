//! When each unit is live, as ranges of points.

use std::collections::BinaryHeap;

use super::problem::{NONE, Point, Problem, Unit};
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

impl Liveness {
    pub fn new(problem: &Problem) -> Result<Liveness> {
        let mut local_end: Vec<Point> = problem.units.iter().map(|unit| unit.def + 1).collect();
        let mut far = Vec::new();
        let mut is_read = vec![false; problem.units.len()];
        problem.for_each_use(|unit, block, end| {
            is_read[unit as usize] = true;
            if problem.unit(unit).block == block {
                local_end[unit as usize] = local_end[unit as usize].max(end);
            } else {
                far.push((unit, block, end));
            }
        });
        far.sort_unstable_by_key(|&(unit, ..)| unit);
        let mut far = far.into_iter().peekable();

        let reached_from = reached_from(problem);
        let mut first = Vec::with_capacity(problem.units.len() + 1);
        let mut spans = Vec::with_capacity(problem.units.len());
        let mut pending = BinaryHeap::new();
        for (unit, end) in (0..).zip(local_end) {
            let begin = spans.len();
            first.push(begin as u32);
            while let Some((_, block, end)) = far.next_if(|&(other, ..)| other == unit) {
                pending.push((block, end));
            }
            if pending.is_empty() {
                spans.push(Span { start: problem.unit(unit).def, end });
                continue;
            }
            pending.push((problem.unit(unit).block, end));
            trace(problem, unit, &reached_from, &mut pending, &mut spans)?;
            spans[begin..].reverse();
        }
        first.push(spans.len() as u32);

        let mut pressure = vec![0u32; problem.points as usize + 1];
        for span in &spans {
            pressure[span.start as usize] = pressure[span.start as usize].wrapping_add(1);
            pressure[span.end as usize] = pressure[span.end as usize].wrapping_sub(1);
        }
        let (mut live, mut peak) = (0u32, 0);
        for point in &mut pressure {
            live = live.wrapping_add(*point);
            (*point, peak) = (live, peak.max(live));
        }
        let last = first[1..].iter().map(|&end| spans[end as usize - 1]).collect();
        Ok(Liveness { first, spans, last, is_read, pressure, peak })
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
    unit: Unit,
    reached_from: &[u32],
    pending: &mut BinaryHeap<(u32, Point)>,
    spans: &mut Vec<Span>,
) -> Result<()> {
    let (info, begin) = (problem.unit(unit), spans.len());
    let mut add = |start: Point, end: Point| match spans[begin..].last_mut() {
        Some(later) if later.start <= end => later.start = start,
        _ => spans.push(Span { start, end }),
    };
    let home_loop = problem.block(info.block).header;
    let mut done = NONE;
    while let Some((mut block, mut end)) = pending.pop() {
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
        pending.extend(preds.map(|&pred| (pred, problem.block(pred).end)));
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
