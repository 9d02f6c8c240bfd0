//! How far it is to a unit's next use, which decides what is spilled.

use crate::regalloc::problem::{NONE, Point, Problem, Source, Unit, running_sum};

/// What leaving a loop adds to a distance: any use inside it is nearer.
const LOOP_EXIT: u32 = 1 << 20;

pub struct NextUses {
    /// Each unit's uses start at `first[unit]`, in order.
    first: Vec<u32>,
    uses: Vec<Point>,
    /// For the source of a phi, the point of that use and the distance from there to the phi's first.
    beyond: Vec<(Point, u32)>,
}

impl NextUses {
    pub fn new(problem: &Problem) -> NextUses {
        let mut first = vec![0; problem.units.len() + 2];
        problem.for_each_use(|unit, _, _| first[unit as usize + 2] += 1);
        running_sum(&mut first);
        let mut uses = vec![0; first[first.len() - 1] as usize];
        problem.for_each_use(|unit, _, end| {
            uses[first[unit as usize + 1] as usize] = end;
            first[unit as usize + 1] += 1;
        });
        first.windows(2).for_each(|bounds| uses[bounds[0] as usize..bounds[1] as usize].sort_unstable());
        let mut next_uses = NextUses { first, uses, beyond: vec![(NONE, 0); problem.units.len()] };
        for block in &problem.blocks {
            for phi in &problem.phis[block.phis.clone()] {
                let distance = next_uses.after(phi.unit, block.start).map_or(0, |next| next - block.start);
                for (source, &pred) in phi.sources.iter().zip(&block.preds) {
                    if let Source::Unit(unit) = *source {
                        let beyond = &mut next_uses.beyond[unit as usize];
                        *beyond = (*beyond).min((problem.block(pred).end, distance));
                    }
                }
            }
        }
        next_uses
    }

    /// The first use of the unit after a point.
    pub fn after(&self, unit: Unit, point: Point) -> Option<Point> {
        let uses = &self.uses[self.first[unit as usize] as usize..self.first[unit as usize + 1] as usize];
        uses.get(uses.partition_point(|&at| at <= point)).copied()
    }

    pub fn distance(&self, problem: &Problem, unit: Unit, block: u32, now: Point) -> u32 {
        let next = self.after(unit, now);
        let (mut header, mut exits) = (problem.block(block).header, 0u32);
        while header != NONE && exits < 8 * LOOP_EXIT {
            let (start, end) = (problem.block(header).start, problem.block(problem.block(header).latch).end);
            if next.is_some_and(|next| next <= end) {
                break;
            }
            let again = self.after(unit, start).filter(|&at| at <= now && problem.unit(unit).def < start);
            if let Some(again) = again {
                return exits + (end - now) + (again - start);
            }
            (header, exits) = (problem.block(header).outer, exits + LOOP_EXIT);
        }
        let (at, further) = self.beyond[unit as usize];
        next.map_or(16 * LOOP_EXIT, |next| exits + (next - now) + if next == at { further } else { 0 })
    }
}
