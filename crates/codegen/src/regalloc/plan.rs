//! Picks for each web registers that are free for all its life, so that nothing has to move.
//!
//! The plan is advice. A web that finds no room gets none, and `assign` makes it.

use std::cmp::Reverse;

use wavec_isa::Reg;

use super::Limits;
use super::liveness::{Liveness, Span};
use super::mask::Mask;
use super::problem::{NONE, Problem};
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
        let mut order: Vec<_> = (0..webs.webs.len() as u32)
            .filter(|&web| plan.bases[web as usize] == NONE)
            .filter_map(|index| {
                let web = &webs.webs[index as usize];
                let start = web.strands.iter().map(|&strand| webs.strands[strand as usize][0].start).min()?;
                let has_holes = webs.strands[web.strands[0] as usize].len() > 1;
                Some((Reverse(2 * web.strands.len() as u16 + u16::from(has_holes)), start, index))
            })
            .collect();
        order.sort_unstable();
        for (.., index) in order {
            let web = &webs.webs[index as usize];
            let (anywhere, cheap) = plan.starts(webs, web, limits.target, limits.target - limits.costly);
            if let Some(base) = cheap.first().or(anywhere.first()) {
                plan.place(webs, index as usize, base);
            }
        }
        plan
    }

    /// Where the web could start within each of two sets.
    #[inline]
    fn starts(&self, webs: &Webs, web: &Web, wide: Mask, narrow: Mask) -> (Mask, Mask) {
        let aligned = Mask::every(web.align.into(), web.phase.into());
        let mut starts = (aligned, aligned);
        for (offset, &strand) in (0..).zip(&web.strands) {
            let during = |timeline: &Timeline, spans: &[Span]| {
                spans.iter().fold(Mask::EMPTY, |taken, &span| taken | timeline.taken(span))
            };
            let spans = &webs.strands[strand as usize];
            let mut taken = during(&self.timeline, spans);
            if let Some(spoiled) = &self.spoiled {
                taken |= during(spoiled, spans) | during(&self.timeline, webs.spoils(strand));
            }
            starts = (starts.0 & (wide - taken).down(offset), starts.1 & (narrow - taken).down(offset));
        }
        starts
    }

    fn place(&mut self, webs: &Webs, web: usize, base: u32) {
        self.bases[web] = base;
        for (register, &strand) in (base..).zip(&webs.webs[web].strands) {
            webs.strands[strand as usize]
                .iter()
                .for_each(|&span| self.timeline.take(span, Mask::span(register, 1)));
            if let Some(spoiled) = &mut self.spoiled {
                webs.spoils(strand).iter().for_each(|&span| spoiled.take(span, Mask::span(register, 1)));
            }
        }
    }

    fn try_place(&mut self, webs: &Webs, web: usize, base: u32, within: Mask) {
        if self.bases[web] == NONE && self.starts(webs, &webs.webs[web], within, within).0.has(base) {
            self.place(webs, web, base);
        }
    }

    fn place_fixed(&mut self, problem: &Problem, webs: &Webs, limits: &Limits) {
        for step in problem.steps.iter().filter(|step| step.clobbers != NONE) {
            self.timeline
                .take(Span { start: step.read, end: step.write }, problem.clobbers[step.clobbers as usize]);
        }
        for operand in &problem.operands {
            let Some(fixed) = operand.fixed else { continue };
            let (web, offset) = webs.place(problem.units_of(operand)[0]);
            if let Some(base) = u32::from(fixed).checked_sub(offset) {
                self.try_place(webs, web, base, limits.allowed);
            }
        }
        // An operand whose web lives elsewhere still needs its fixed registers for a moment.
        for step in &problem.steps {
            for index in step.uses as usize..step.end as usize {
                let operand = &problem.operands[index];
                let Some(fixed) = operand.fixed else { continue };
                let start = if step.defs().contains(&index) { step.write } else { step.read - 1 };
                self.timeline.take(Span { start, end: start + 1 }, operand.window(fixed.into()));
            }
        }
    }

    /// Gives `vcc`, which the short encodings imply, to lane masks that stay within a block, shortest first.
    fn place_lane_masks(&mut self, problem: &Problem, webs: &Webs, limits: &Limits) {
        let vcc = Mask::span(Reg::VCC.0.into(), 2);
        for span in problem.vcc_taken.iter().filter(|span| !span.is_empty()) {
            self.timeline.take(Span { start: span.start, end: span.end }, vcc);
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
