//! Regroups `(lane + a) + b` as `lane + (a + b)`, so that uniform terms meet on the scalar unit.

use smallvec::SmallVec;
use wavec_analysis::flow::Loops;
use wavec_analysis::ir::{BinOp, Body, Dense, Flags, Op, Type, Value};
use wavec_analysis::uniformity::Uniformity;
use wavec_isa::Target;

use super::placement::place;

/// An instruction that joins a uniform term to a divergent value.
#[derive(Clone, Copy)]
struct Link {
    value: Value,
    lane: Value,
    term: Value,
}

struct Chains<'a> {
    loops: &'a Loops,
    uniformity: &'a Uniformity,
    /// For each value that the analysis knows, whether it has become a sum of uniform terms.
    regrouped: Vec<bool>,
}

/// `uniformity` knows the first `analysed` values. The body must be swept, and is again afterwards.
pub(super) fn regroup(
    body: &mut Body,
    loops: &Loops,
    uniformity: &Uniformity,
    analysed: usize,
    target: Target,
) {
    let mut chains = Chains { loops, uniformity, regrouped: vec![false; analysed] };
    let (mut uses, mut moved) = (None, Vec::new());
    for &block in loops.order() {
        for index in 0..body[block].insts.len() {
            let value = body[block].insts[index];
            let op = body[value].op;
            // A constant stays last, where it can become the offset of an access.
            if !matches!(op, Op::Binary(_)) || body[value].args.iter().any(|&arg| body.is_constant(arg)) {
                continue;
            }
            let Some(last) = chains.link(body, value) else { continue };
            let has_three_operands = matches!(op, Op::Binary(BinOp::Add | BinOp::Or | BinOp::Xor));
            let fewest = if has_three_operands && target.constant_bus_limit() > 1 { 3 } else { 2 };
            let earlier = |link: &Link| {
                chains.link(body, link.lane).filter(|inner| {
                    let inst = &body[inner.value];
                    (inst.op, inst.block) == (op, Some(block)) && !chains.can_leave_loop(body, inner, &last)
                })
            };
            let links: SmallVec<[Link; 3]> =
                std::iter::successors(Some(last), earlier).take(fewest).collect();
            if links.len() == fewest {
                let uses = uses.get_or_insert_with(|| body.use_counts());
                if links[1..].iter().all(|link| uses[link.value.index()] == 1) {
                    chains.rewrite(body, &links);
                    moved.extend(links[1..].iter().map(|link| link.value));
                }
            }
        }
    }
    place(body, &mut moved);
}

impl Chains<'_> {
    #[inline(always)]
    fn link(&self, body: &Body, value: Value) -> Option<Link> {
        use BinOp::{Add, And, Mul, Or, Xor};
        let inst = &body[value];
        if !matches!((inst.op, inst.ty), (Op::Binary(Add | Mul | And | Or | Xor), Type::Int(32 | 64))) {
            return None;
        }
        let is_uniform = |arg: Value| match self.regrouped.get(arg.index()) {
            Some(&regrouped) => {
                Some(regrouped || !self.uniformity.is_divergent_at(body, self.loops, arg, inst.block?))
            }
            None => body.is_constant(arg).then_some(true),
        };
        match (value.index() < self.regrouped.len(), is_uniform(inst.args[0])?, is_uniform(inst.args[1])?) {
            (true, false, true) => Some(Link { value, lane: inst.args[0], term: inst.args[1] }),
            (true, true, false) => Some(Link { value, lane: inst.args[1], term: inst.args[0] }),
            _ => None,
        }
    }

    /// Hoisting `inner` saves more than joining it to the term of `last`.
    fn can_leave_loop(&self, body: &Body, inner: &Link, last: &Link) -> bool {
        body[last.value].block.and_then(|block| self.loops.innermost(block)).is_some_and(|id| {
            let is_invariant = |value| self.loops.is_invariant(body, id, value);
            is_invariant(inner.lane) && is_invariant(inner.term) && !is_invariant(last.term)
        })
    }

    /// `links` run from the last to the first.
    fn rewrite(&mut self, body: &mut Body, links: &[Link]) {
        let flags = links.iter().map(|link| body[link.value].flags).fold(Flags::all(), |a, b| a & b);
        // These hold in any order, except in a product, where the lane's factor may be zero.
        let lasting = if body[links[0].value].op == Op::Binary(BinOp::Mul) {
            Flags::empty()
        } else {
            flags & (Flags::NUW | Flags::DISJOINT)
        };
        let first = links[links.len() - 1];
        let mut sum = first.term;
        for pair in links.windows(2).rev() {
            let inst = &mut body[pair[1].value];
            (inst.args[0], inst.args[1], inst.flags) = (pair[0].term, sum, lasting);
            sum = pair[1].value;
            self.regrouped[sum.index()] = true;
        }
        let inst = &mut body[links[0].value];
        (inst.args[0], inst.args[1], inst.flags) = (first.lane, sum, lasting);
    }
}
