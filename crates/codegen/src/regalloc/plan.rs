//! Picks for each web registers that are free for all its life, so that nothing has to move.
//!
//! The plan is advice. A web that finds no room gets none, and `assign` makes it.

use wavec_isa::Reg;

use super::Limits;
use super::liveness::{Liveness, Span};
use super::mask::Mask;
use super::problem::{NONE, Problem, StepFlags};
use super::timeline::Timeline;
use super::webs::{Web, Webs};

#[derive(Debug)]
pub struct Plan {
    /// The first register of each web, or [`NONE`].
    pub bases: Vec<u32>,
    pub timeline: Timeline,
    /// The registers whose inactive lanes are overwritten, at the points where lanes wait meanwhile.
    spoiled: Option<Timeline>,
}

impl Plan {
    pub fn new(problem: &Problem, liveness: &Liveness, webs: &Webs, limits: &Limits) -> Plan {
        let mut plan = Plan {
            bases: vec![NONE; webs.webs.len()],
            timeline: Timeline::new(problem.points),
            spoiled: (!problem.waiting.is_empty()).then(|| Timeline::new(problem.points)),
        };
        plan.place_fixed(problem, webs, limits);
        plan.place_lane_masks(problem, webs, limits);
        // Where values must spill, a plan for whole lives would only get in the way.
        if liveness.peak > limits.allowed.count() {
            return plan;
        }
        // Wide webs are the hardest to fit. Among equals, the order of time packs them without loss.
        let mut order = Vec::with_capacity(webs.webs.len());
        for ((index, web), &base) in (0u32..).zip(&webs.webs).zip(&plan.bases) {
            let ([first, rest @ ..], NONE) = (&web.strands[..], base) else { continue };
            let spans = &webs.strands[*first as usize][..];
            let starts = rest.iter().map(|&strand| webs.strands[strand as usize][0].start);
            let ease = !(2 * rest.len() as u32 + u32::from(spans.len() > 1));
            order.push(
                u128::from(ease) << 64
                    | u128::from(starts.fold(spans[0].start, u32::min)) << 32
                    | u128::from(index),
            );
        }
        order.sort_unstable();
        let cheap = limits.target - limits.costly;
        let choices = [cheap, limits.target].map(|registers| (registers, registers.end()));
        let choices = &choices[usize::from(cheap == limits.target)..];
        for index in order.into_iter().map(|key| key as u32) {
            let web = &webs.webs[index as usize];
            let lowest = |(within, end): &(Mask, u32)| {
                let mut bases = plan.timeline.candidates(webs.strands[web.strands[0] as usize][0], 0..*end);
                bases.find(|&base| plan.fits(webs, web, base, within))
            };
            if let Some(base) = choices.iter().find_map(lowest) {
                plan.place(webs, index as usize, base);
            }
        }
        plan
    }

    #[inline]
    fn fits(&self, webs: &Webs, web: &Web, base: u32, within: &Mask) -> bool {
        base & u32::from(web.align - 1) == u32::from(web.phase)
            && (base..).zip(&web.strands).all(|(register, &strand)| {
                let spans = &webs.strands[strand as usize];
                within.has(register)
                    && self.timeline.is_free(spans, register)
                    && self.spoiled.as_ref().is_none_or(|spoiled| {
                        spoiled.is_free(spans, register)
                            && self.timeline.is_free(webs.spoils(strand), register)
                    })
            })
    }

    fn place(&mut self, webs: &Webs, web: usize, base: u32) {
        self.bases[web] = base;
        for (register, &strand) in (base..).zip(&webs.webs[web].strands) {
            webs.strands[strand as usize].iter().for_each(|&span| self.timeline.take(span, register));
            if let Some(spoiled) = &mut self.spoiled {
                webs.spoils(strand).iter().for_each(|&span| spoiled.take(span, register));
            }
        }
    }

    fn try_place(&mut self, webs: &Webs, web: usize, base: u32, within: Mask) {
        if self.bases[web] == NONE && self.fits(webs, &webs.webs[web], base, &within) {
            self.place(webs, web, base);
        }
    }

    fn place_fixed(&mut self, problem: &Problem, webs: &Webs, limits: &Limits) {
        let steps = problem.steps.iter().filter(|step| step.flags.contains(StepFlags::BOUND));
        let steps: Vec<_> = steps.collect();
        for step in steps.iter().filter(|step| step.clobbers != NONE) {
            let span = Span { start: step.read, end: step.write };
            self.timeline.take_all(span, problem.clobbers[step.clobbers as usize]);
        }
        for (operand, fixed) in problem.fixed_operands() {
            let (web, offset) = webs.place(problem.units_of(operand)[0]);
            if let Some(base) = fixed.checked_sub(offset) {
                self.try_place(webs, web, base, limits.allowed);
            }
        }
        // An operand whose web lives elsewhere still needs its fixed registers for a moment.
        for step in steps {
            for index in step.uses as usize..step.end as usize {
                let operand = &problem.operands[index];
                let Some(fixed) = operand.fixed else { continue };
                let start = if step.defs().contains(&index) { step.write } else { step.read - 1 };
                self.timeline.take_all(Span { start, end: start + 1 }, operand.window(fixed.into()));
            }
        }
    }

    /// Gives `vcc`, which the short encodings imply, to lane masks that stay within a block, shortest first.
    fn place_lane_masks(&mut self, problem: &Problem, webs: &Webs, limits: &Limits) {
        let vcc = Mask::span(Reg::VCC.0.into(), 2);
        for span in problem.vcc_taken.iter().filter(|span| !span.is_empty()) {
            self.timeline.take_all(Span { start: span.start, end: span.end }, vcc);
        }
        let mut masks = Vec::new();
        for (unit, info) in (0..).zip(&problem.units).filter(|(_, info)| info.lane_mask) {
            let (web, offset) = webs.place(unit);
            if let ([span], 0) = (&webs.strands[webs.strand(unit) as usize][..], offset)
                && span.end <= problem.block(info.block).end
                && webs.webs[web].strands.len() == limits.lane_mask_dwords
            {
                masks.push((span.end - span.start, web));
            }
        }
        masks.sort_unstable();
        masks.into_iter().for_each(|(_, web)| self.try_place(webs, web, Reg::VCC.0.into(), vcc));
    }
}
