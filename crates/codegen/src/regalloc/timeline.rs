//! Which registers are taken at some time in a span: a segment tree of masks.

use super::liveness::Span;
use super::mask::Mask;
use super::problem::Point;

const FAN: usize = 8;

#[derive(Debug)]
pub struct Timeline {
    /// The registers taken at each point, apart from those that a node above holds throughout.
    points: Vec<Mask>,
    /// Each node stands for `FAN` of the level below.
    levels: Vec<Vec<Node>>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    sometime: Mask,
    throughout: Mask,
}

impl Timeline {
    pub fn new(points: Point) -> Timeline {
        let mut levels = Vec::new();
        let mut count = points as usize + 1;
        while count > FAN {
            count = count.div_ceil(FAN);
            levels.push(vec![Node::default(); count]);
        }
        Timeline { points: vec![Mask::EMPTY; points as usize + 1], levels }
    }

    pub fn taken(&self, span: Span) -> Mask {
        let mut taken = Mask::EMPTY;
        let (mut first, mut last) = (span.start as usize, span.end as usize - 1);
        for level in &self.levels {
            (first, last) = (first / FAN, last / FAN);
            taken |= level[first].throughout | level[last].throughout;
        }
        cover(span, self.levels.len(), |level, index| {
            taken |= if level == 0 { self.points[index] } else { self.levels[level - 1][index].sometime };
        });
        taken
    }

    pub fn take(&mut self, span: Span, registers: Mask) {
        let (mut first, mut last) = (span.start as usize, span.end as usize - 1);
        for level in &mut self.levels {
            (first, last) = (first / FAN, last / FAN);
            level[first].sometime |= registers;
            level[last].sometime |= registers;
        }
        cover(span, self.levels.len(), |level, index| match level {
            0 => self.points[index] |= registers,
            _ => {
                let node = &mut self.levels[level - 1][index];
                node.sometime |= registers;
                node.throughout |= registers;
            }
        });
    }
}

/// Visits the fewest nodes that make up the span.
#[inline]
fn cover(span: Span, top: usize, mut visit: impl FnMut(usize, usize)) {
    let (mut start, mut end) = (span.start as usize, span.end as usize);
    for level in 0..=top {
        let (inner_start, inner_end) = (start.div_ceil(FAN), end / FAN);
        if level == top || inner_start >= inner_end {
            return (start..end).for_each(|index| visit(level, index));
        }
        (start..inner_start * FAN).for_each(|index| visit(level, index));
        (inner_end * FAN..end).for_each(|index| visit(level, index));
        (start, end) = (inner_start, inner_end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_list_of_spans() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut random_span = || {
            let start = rng.u32(0..700);
            let longest = [3, 40, 700][rng.usize(0..3)];
            Span { start, end: (start + rng.u32(1..longest)).min(700) }
        };
        let (mut timeline, mut spans) = (Timeline::new(700), Vec::new());
        for register in 0..256 {
            spans.push(random_span());
            timeline.take(spans[register as usize], Mask::span(register, 1));
            let query = random_span();
            let expected =
                (0..).zip(&spans).filter(|(_, span)| span.start < query.end && query.start < span.end);
            assert!(timeline.taken(query).iter().eq(expected.map(|(register, _)| register)));
        }
    }
}
