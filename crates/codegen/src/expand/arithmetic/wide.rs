//! Arithmetic on integers of more than 64 bits.

use smallvec::smallvec;
use wavec_analysis::ir::IntPredicate::{self, *};
use wavec_analysis::ir::{Args, BinOp, Op, Type, Value};

use crate::expand::Expander;

/// The code for a product grows with the square of its width.
const MAX_PRODUCT_BITS: u32 = 2048;

impl Expander<'_> {
    /// The value as 64-bit limbs, from low to high. The last has 32 bits if that suffices.
    fn limbs(&self, value: Value, signed: bool) -> Args {
        let limb = |words: &[Value]| if let [low, high] = *words { self.join(low, high) } else { words[0] };
        self.extended_words(value, 0, signed).chunks(2).map(limb).collect()
    }

    pub fn wide_add(&self, op: BinOp, left: Value, right: Value) -> Value {
        let (mut words, mut carry) = (Args::new(), self.bits(Type::I1, 0));
        let count = self.ty(left).dwords() as usize;
        for (a, b) in self.limbs(left, false).into_iter().zip(self.limbs(right, false)) {
            let carry_in = self.zext(carry, self.ty(a));
            let partial = self.binary(op, a, b);
            let sum = self.binary(op, partial, carry_in);
            words.extend(self.words(sum));
            if words.len() < count {
                let wraps = |before, operand, after| match (op, self.as_const(operand)) {
                    (_, Some(0)) => self.bits(Type::I1, 0),
                    (BinOp::Add, _) => self.icmp(Ult, after, before),
                    _ => self.icmp(Ult, before, operand),
                };
                carry = self.or(wraps(a, b, partial), wraps(partial, carry_in, sum));
            }
        }
        self.unwords(self.ty(left), &words)
    }

    pub fn wide_mul(&self, left: Value, right: Value) -> Value {
        let ty = self.ty(left);
        if ty.bits() > MAX_PRODUCT_BITS {
            return self
                .refuse(format!("a product of more than {MAX_PRODUCT_BITS} bits is not supported"), ty);
        }
        let (left, right, zero) = (self.words(left), self.words(right), self.i32(0));
        let mut product: Args = smallvec![zero; left.len()];
        let widen = |word| self.zext(word, Type::I64);
        for (i, &a) in left.iter().enumerate().filter(|&(_, &a)| a != zero) {
            let mut carry = zero;
            for (at, &b) in (i..left.len()).zip(&right) {
                if at + 1 == left.len() {
                    product[at] = self.add(self.add(self.mul(a, b), product[at]), carry);
                } else {
                    let sum = self.add(self.mul(widen(a), widen(b)), widen(product[at]));
                    (product[at], carry) = self.halves(self.add(sum, widen(carry)));
                }
            }
        }
        self.unwords(ty, &product)
    }

    pub fn wide_shift(&self, op: BinOp, value: Value, amount: Value) -> Value {
        let ty = self.ty(value);
        let count = ty.dwords() as usize;
        let mut words = self.extended_words(value, count as u32 + 1, op == BinOp::AShr);
        let fill = words[count];
        // From here on, bits move towards index 0.
        if op == BinOp::Shl {
            words[..count].reverse();
        }
        let moved = |words: &Args, by: usize| -> Args {
            (0..=count).map(|index| words.get(index + by).copied().unwrap_or(fill)).collect()
        };
        let amount = self.part(amount, 0);
        if let Op::Const(amount) = self.op(amount) {
            words = moved(&words, amount as usize / 32);
        } else {
            for step in (0..).map(|bit| 1usize << bit).take_while(|&step| step < count) {
                let moves = self.icmp(Ne, self.and(amount, 32 * step as u32), 0);
                words = moved(&words, step)
                    .iter()
                    .zip(&words)
                    .map(|(&far, &near)| self.select(moves, far, near))
                    .collect();
            }
        }
        let shift = |pair: &[Value]| match op {
            BinOp::Shl => self.funnel_shift(true, pair[0], pair[1], amount),
            _ => self.fshr(pair[1], pair[0], amount),
        };
        let mut words: Args = words.windows(2).map(shift).collect();
        if op == BinOp::Shl {
            words.reverse();
        }
        self.unwords(ty, &words)
    }

    pub fn wide_compare(&self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        let signed = predicate.is_signed();
        if matches!(predicate, Slt | Sge) && self.op(right) == Op::Const(0) {
            return self.icmp(predicate, self.part(left, self.ty(left).dwords() - 1), 0);
        }
        let (left, right) = (self.limbs(left, signed), self.limbs(right, signed));
        let unsigned = predicate.unsigned();
        let mut holds = self.icmp(unsigned, left[0], right[0]);
        for index in 1..left.len() {
            let (a, b) = (left[index], right[index]);
            let here = self.icmp(if index + 1 == left.len() { predicate } else { unsigned }, a, b);
            holds = match predicate {
                Eq => self.and(holds, here),
                Ne => self.or(holds, here),
                _ => self.select(self.icmp(Eq, a, b), holds, here),
            };
        }
        holds
    }
}
