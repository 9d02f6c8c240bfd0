//! Induction variables and trip counts.

use super::{DomTree, LoopId, Loops};
use crate::ir::{BinOp, BlockId, Body, IntPredicate, Op, Value, bit_mask};

/// A header phi to which every back edge adds the same amount.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Induction {
    pub phi: Value,
    pub start: Value,
    /// An `add`, `sub` or `ptradd` of `phi` and `step`.
    pub next: Value,
    /// It does not change in the loop.
    pub step: Value,
    pub subtracts: bool,
}

impl Induction {
    pub fn constant_step(&self, body: &Body) -> Option<i64> {
        body.as_signed(self.step).map(|step| if self.subtracts { step.wrapping_neg() } else { step })
    }
}

/// An exit that each iteration passes: the loop goes on while `variable predicate bound`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExitTest {
    pub induction: Induction,
    /// The variable is the induction's `next`, not its `phi`.
    pub tests_next: bool,
    pub predicate: IntPredicate,
    /// It does not change in the loop.
    pub bound: Value,
}

impl Loops {
    /// True if the value is computed outside the loop.
    #[inline]
    pub fn is_invariant(&self, body: &Body, id: LoopId, value: Value) -> bool {
        body[value].block.is_none_or(|block| !self.contains(id, block))
    }

    pub fn induction(&self, body: &Body, id: LoopId, phi: Value) -> Option<Induction> {
        let header = self.header(id);
        if !body[phi].is_phi() || body[phi].block != Some(header) {
            return None;
        }
        let mut sides = [None, None];
        for (&pred, &arg) in body[header].preds.iter().zip(&body[phi].args) {
            let arg = body.resolve(arg);
            if *sides[usize::from(self.contains(id, pred))].get_or_insert(arg) != arg {
                return None;
            }
        }
        let (start, next) = (sides[0]?, sides[1]?);
        let &[left, right] = &body[next].args[..] else { return None };
        let (left, right) = (body.resolve(left), body.resolve(right));
        let step = match body[next].op {
            Op::Binary(BinOp::Add | BinOp::Sub) | Op::PtrAdd if left == phi => right,
            Op::Binary(BinOp::Add) if right == phi => left,
            _ => return None,
        };
        let subtracts = body[next].op == Op::Binary(BinOp::Sub);
        self.is_invariant(body, id, step).then_some(Induction { phi, start, next, step, subtracts })
    }

    pub fn exit_test(&self, body: &Body, dom: &DomTree, id: LoopId, exiting: BlockId) -> Option<ExitTest> {
        let branch = &body[body.terminator(exiting)];
        let always_runs = self.latches(body, id).all(|latch| dom.dominates(exiting, latch));
        if branch.op != Op::CondBr || !always_runs {
            return None;
        }
        let compare = &body[body.resolve(branch.args[0])];
        let Op::ICmp(predicate) = compare.op else { return None };
        let predicate = match [0, 1].map(|side| self.contains(id, body[exiting].succs[side])) {
            [true, false] => predicate,
            [false, true] => predicate.inverse(),
            _ => return None,
        };
        let (left, right) = (body.resolve(compare.args[0]), body.resolve(compare.args[1]));
        let (variable, predicate, bound) = match [left, right].map(|side| self.is_invariant(body, id, side)) {
            [false, true] => (left, predicate, right),
            [true, false] => (right, predicate.swapped(), left),
            _ => return None,
        };
        let candidates =
            std::iter::once(variable).chain(body[variable].args.iter().map(|&arg| body.resolve(arg)));
        let induction = candidates
            .filter_map(|phi| self.induction(body, id, phi))
            .find(|induction| variable == induction.phi || variable == induction.next)?;
        Some(ExitTest { induction, tests_next: variable == induction.next, predicate, bound })
    }

    /// How often the header runs, if the loop has one exit and that number is constant.
    pub fn trip_count(&self, body: &Body, dom: &DomTree, id: LoopId) -> Option<u64> {
        self.max_trip_count(body, dom, id).filter(|_| self.exits(id).len() == 1)
    }

    /// The least constant trip count of any of the loop's exits.
    pub fn max_trip_count(&self, body: &Body, dom: &DomTree, id: LoopId) -> Option<u64> {
        let count =
            |&(exiting, _): &(BlockId, BlockId)| self.exit_test(body, dom, id, exiting)?.trip_count(body);
        self.exits(id).iter().filter_map(count).min()
    }
}

impl ExitTest {
    /// How often the test runs until it leaves the loop, if that is constant.
    pub fn trip_count(&self, body: &Body) -> Option<u64> {
        let step = self.induction.constant_step(body)? as u64;
        let first = body.as_const(self.induction.start)?.wrapping_add(if self.tests_next { step } else { 0 });
        let bits = body[self.bound].ty.bits();
        passes(self.predicate, bits, first, step, body.as_const(self.bound)?)?.checked_add(1)
    }
}

/// The length of the run of `first`, `first + step`, .. that satisfy `predicate bound`.
pub(super) fn passes(predicate: IntPredicate, bits: u32, first: u64, step: u64, bound: u64) -> Option<u64> {
    use IntPredicate::*;
    let mask = bit_mask(bits);
    // Flipping the sign bit makes a signed order unsigned, and flipping all bits reverses an order.
    let descends = matches!(predicate, Ugt | Uge | Sgt | Sge);
    let flip = u64::from(predicate.is_signed()) << (bits - 1) ^ if descends { mask } else { 0 };
    let (first, bound) = ((first ^ flip) & mask, (bound ^ flip) & mask);
    let step = if descends { step.wrapping_neg() } else { step } & mask;
    match predicate {
        Eq if first != bound => Some(0),
        Eq => (step != 0).then_some(1),
        Ne if first == bound => Some(0),
        Ne => {
            let (distance, zeros) = (bound.wrapping_sub(first) & mask, step.trailing_zeros());
            if step == 0 || distance.trailing_zeros() < zeros {
                return None;
            }
            // Newton's iteration doubles the correct bits of an odd number's inverse.
            let odd = step >> zeros;
            let inverse = (0..5).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))));
            Some((distance >> zeros).wrapping_mul(inverse) & mask >> zeros)
        }
        _ => {
            let end = u128::from(bound) + u128::from(matches!(predicate, Ule | Uge | Sle | Sge));
            let Some(distance @ 1..) = end.checked_sub(first.into()) else { return Some(0) };
            let count = (step != 0).then(|| distance.div_ceil(step.into()))?;
            (u128::from(first) + count * u128::from(step) <= mask.into()).then_some(count as u64)
        }
    }
}
