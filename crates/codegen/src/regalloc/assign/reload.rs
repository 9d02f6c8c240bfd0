//! Reloads spilled values well ahead of their use, so that nothing waits for memory.

use std::ops::Range;

use super::Walk;
use super::next_use::NextUses;
use crate::regalloc::problem::{NONE, Step, StepFlags};

/// How far into a block the search for spilled sources has come.
pub struct Horizon {
    /// The steps that it has not looked at.
    unseen: Range<usize>,
    /// The dwords of the operands between the walk and them.
    distance: u32,
}

impl Horizon {
    pub fn new(steps: Range<usize>) -> Horizon {
        Horizon { unseen: steps, distance: 0 }
    }
}

impl Walk<'_> {
    pub(super) fn reload_ahead(&mut self, index: usize, horizon: &mut Horizon) -> Option<()> {
        let problem = self.problem;
        let size = |step: &Step| step.units[2] - step.units[0];
        let current = &problem.steps[index];
        if horizon.unseen.start <= index {
            *horizon = Horizon::new(index + 1..horizon.unseen.end);
        } else {
            horizon.distance = horizon.distance.saturating_sub(size(current));
        }
        // What was brought into place for a frozen stretch must stay there until its end.
        if current.flags.contains(StepFlags::FROZEN) {
            return Some(());
        }
        while horizon.distance < self.limits.reload_distance
            && let Some(later) = horizon.unseen.clone().next().map(|later| &problem.steps[later])
        {
            for operand in later.uses() {
                if !self.reload(index, operand, later)? {
                    return Some(());
                }
            }
            horizon.distance += size(later);
            horizon.unseen.start += 1;
        }
        Some(())
    }

    /// Returns false if it is too early: every register holds something that is needed sooner.
    fn reload(&mut self, index: usize, operand: usize, later: &Step) -> Option<bool> {
        let problem = self.problem;
        let (source, now) = (&problem.operands[operand], problem.steps[index].read - 1);
        let units = problem.units_of(source);
        let is_spilled =
            |&unit: &u32| self.homes[unit as usize] == NONE && problem.unit(unit).constant.is_none();
        if !units.iter().any(is_spilled)
            || units.iter().any(|&unit| problem.unit(unit).def > now || problem.unit(unit).pinned)
            || source.fixed.is_some()
        {
            return Some(true);
        }
        let (uses, defs) = (operand as u32, operand as u32 + 1);
        let flags = StepFlags::PREPARE;
        let list_end = source.list + u32::from(source.len);
        let step = Step {
            flags,
            read: now,
            write: now,
            uses,
            defs,
            end: defs,
            units: [source.list, list_end, list_end],
            clobbers: NONE,
            ..*later
        };
        let Some(windows) = self.choose_windows(&step, false) else { return Some(false) };
        let next_uses = self.next_uses.get_or_insert_with(|| NextUses::new(problem));
        let mut victims = (windows.reads & self.taken).iter().map(|register| self.holders[register as usize]);
        if victims.any(|unit| {
            !units.contains(&unit) && next_uses.distance(problem, unit, self.block, now) <= later.read - now
        }) {
            return Some(false);
        }
        self.rearrange(index, &step, &windows).map(|()| true)
    }
}
