//! When each register is taken: a bit for each register and point.

use std::ops::Range;

use super::liveness::Span;
use super::mask::Mask;
use super::problem::Point;

/// The points of a period, and the periods of an era.
const FAN: usize = u64::BITS as usize;

#[derive(Debug)]
pub struct Timeline {
    /// For each period and register, the points at which it is taken.
    periods: Vec<[u64; 256]>,
    /// The registers that are taken at some time in each period, and in each era.
    in_period: Vec<Mask>,
    in_era: Vec<Mask>,
}

/// The points of a span that lie in a period which it touches.
#[inline]
fn points_in(period: usize, span: Span) -> u64 {
    let (start, end) = ((period * FAN) as Point, ((period + 1) * FAN) as Point);
    u64::MAX << span.start.saturating_sub(start) & u64::MAX >> end.saturating_sub(span.end)
}

#[inline]
fn periods(span: Span) -> Range<usize> {
    span.start as usize / FAN..(span.end as usize).div_ceil(FAN)
}

impl Timeline {
    pub fn new(points: Point) -> Timeline {
        let count = points as usize / FAN + 1;
        Timeline {
            periods: vec![[0; 256]; count],
            in_period: vec![Mask::EMPTY; count],
            in_era: vec![Mask::EMPTY; count.div_ceil(FAN)],
        }
    }

    #[inline]
    pub fn take(&mut self, span: Span, register: u32) {
        for period in periods(span) {
            self.periods[period][register as usize] |= points_in(period, span);
            self.in_period[period].insert(register);
            self.in_era[period / FAN].insert(register);
        }
    }

    pub fn take_all(&mut self, span: Span, registers: Mask) {
        for period in periods(span) {
            let (row, points) = (&mut self.periods[period], points_in(period, span));
            registers.iter().for_each(|register| row[register as usize] |= points);
            self.in_period[period] |= registers;
            self.in_era[period / FAN] |= registers;
        }
    }

    #[inline]
    pub fn is_free(&self, spans: &[Span], register: u32) -> bool {
        spans.iter().all(|&span| {
            periods(span).all(|period| self.periods[period][register as usize] & points_in(period, span) == 0)
        })
    }

    /// Those of some registers that are free as a span begins, which rules out most others at little cost.
    #[inline]
    pub fn candidates(&self, span: Span, registers: Range<u32>) -> impl Iterator<Item = u32> {
        let period = periods(span).start;
        let points = points_in(period, span);
        let row = &self.periods[period][registers.start as usize..registers.end as usize];
        registers.zip(row).filter(move |&(_, taken)| taken & points == 0).map(|(register, _)| register)
    }

    /// The registers that are taken at some time in a span.
    pub fn taken(&self, span: Span) -> Mask {
        let (mut taken, all) = (Mask::EMPTY, periods(span));
        let (mut period, last) = (all.start + 1, all.end - 1);
        while period < last {
            let is_era = period % FAN == 0 && period + FAN <= last;
            taken |= if is_era { self.in_era[period / FAN] } else { self.in_period[period] };
            period += if is_era { FAN } else { 1 };
        }
        for period in [all.start, last].into_iter().take(all.len()) {
            let (row, points) = (&self.periods[period], points_in(period, span));
            let unsure = (self.in_period[period] - taken).iter();
            unsure
                .filter(|&register| row[register as usize] & points != 0)
                .for_each(|register| taken.insert(register));
        }
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_list_of_spans() {
        const POINTS: Point = 20_000;
        let mut rng = fastrand::Rng::with_seed(1);
        let mut random_span = || {
            let start = rng.u32(0..POINTS);
            let longest = [3, 200, POINTS][rng.usize(0..3)];
            Span { start, end: (start + rng.u32(1..longest)).min(POINTS) }
        };
        let (mut timeline, mut spans) = (Timeline::new(POINTS), Vec::new());
        for register in 0..256 {
            let span = random_span();
            spans.push(span);
            match register % 2 {
                0 => timeline.take(span, register),
                _ => timeline.take_all(span, Mask::span(register, 1)),
            }
            for query in [random_span(), Span { start: span.end, end: span.end + 1 }] {
                let overlaps = |span: &Span| span.start < query.end && query.start < span.end;
                let (taken, free): (Vec<u32>, Vec<u32>) =
                    (0..=register).partition(|&register| overlaps(&spans[register as usize]));
                assert!(timeline.taken(query).iter().eq(taken));
                let candidates = timeline.candidates(query, 0..register + 1);
                assert!(candidates.filter(|&register| timeline.is_free(&[query], register)).eq(free));
            }
        }
    }
}
