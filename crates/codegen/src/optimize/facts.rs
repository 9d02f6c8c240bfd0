//! What is known of one integer: its fixed bits and its signed range, each sharpening the other.

use wavec_analysis::ir::{BinOp, Flags, IntPredicate, bit_mask, sign_extend};

const EVERYTHING: (i64, i64) = (i64::MIN, i64::MAX);

/// Facts hold unless the value is poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    /// The bits that are known to be zero, within the width.
    pub zeros: u64,
    pub ones: u64,
    pub min: i64,
    pub max: i64,
    /// From 1 to 64; 0 for a value that is no such integer or pointer.
    pub width: u32,
}

impl Facts {
    pub const UNTRACKED: Facts = Facts { zeros: 0, ones: 0, min: i64::MIN, max: i64::MAX, width: 0 };

    #[inline]
    pub const fn unknown(width: u32) -> Facts {
        let max = (bit_mask(width) >> 1) as i64;
        Facts { zeros: 0, ones: 0, min: !max, max, width }
    }

    #[inline]
    pub fn constant(width: u32, bits: u64) -> Facts {
        let (mask, value) = (bit_mask(width), sign_extend(bits, width));
        Facts { zeros: !bits & mask, ones: bits & mask, min: value, max: value, width }
    }

    /// A value from 0 to `max`.
    pub fn at_most(width: u32, max: u64) -> Facts {
        Facts::unknown(width).within_unsigned(0, max)
    }

    fn from_bits(width: u32, zeros: u64, ones: u64) -> Facts {
        let mask = bit_mask(width);
        Facts { zeros: zeros & mask, ones: ones & mask, ..Facts::unknown(width) }.sharpened()
    }

    /// Contradictory facts describe poison or unreachable code, where nothing needs to be known.
    #[inline]
    fn sharpened(mut self) -> Facts {
        // With the sign in the top bit, all widths are alike.
        let unused = 64 - self.width;
        let (ones, free) = ((self.ones << unused) as i64, (!(self.zeros | self.ones) << unused) as i64);
        self.min = self.min.max((ones | free & i64::MIN) >> unused);
        self.max = self.max.min((ones | free & i64::MAX) >> unused);
        let differing =
            ((self.min ^ self.max) as u64).checked_ilog2().map_or(0, |top| u64::MAX >> (63 - top));
        let common = !differing & u64::MAX >> unused;
        self.ones |= self.min as u64 & common;
        self.zeros |= !self.min as u64 & common;
        if self.min > self.max || self.zeros & self.ones != 0 { Facts::unknown(self.width) } else { self }
    }

    pub fn within(self, min: i64, max: i64) -> Facts {
        Facts { min: self.min.max(min), max: self.max.min(max), ..self }.sharpened()
    }

    /// Adds an unsigned range, if it is a signed one too.
    pub fn within_unsigned(self, min: u64, max: u64) -> Facts {
        let (min, max) = self.signed_range(min, max);
        self.within(min, max)
    }

    /// The unsigned range as a signed one, or else all numbers.
    #[inline]
    fn signed_range(self, min: u64, max: u64) -> (i64, i64) {
        let max = max.min(bit_mask(self.width));
        let (low, high) = (sign_extend(min, self.width), sign_extend(max, self.width));
        if min <= max && low <= high { (low, high) } else { EVERYTHING }
    }

    /// Adds the half-open, possibly wrapping range of an attribute.
    pub fn within_declared(self, (start, end): (u64, u64)) -> Facts {
        let (min, max) = (sign_extend(start, self.width), sign_extend(end.wrapping_sub(1), self.width));
        if min <= max { self.within(min, max) } else { self }
    }

    pub fn aligned(self, log2: u32) -> Facts {
        Facts { zeros: self.zeros | bit_mask(log2.min(self.width)), ..self }.sharpened()
    }

    /// What holds of a value that is one of the two.
    #[inline]
    pub fn union(self, other: Facts) -> Facts {
        Facts {
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            width: self.width,
        }
    }

    #[inline]
    pub fn as_constant(self) -> Option<u64> {
        (self.min == self.max).then_some(self.ones)
    }

    #[inline]
    pub fn is_non_negative(self) -> bool {
        self.min >= 0
    }

    /// The bits that may be set.
    #[inline]
    pub fn possible(self) -> u64 {
        !self.zeros & bit_mask(self.width)
    }

    #[inline]
    pub fn unsigned_min(self) -> u64 {
        if (self.min ^ self.max) >= 0 { self.min as u64 & bit_mask(self.width) } else { self.ones }
    }

    #[inline]
    pub fn unsigned_max(self) -> u64 {
        if (self.min ^ self.max) >= 0 { self.max as u64 & bit_mask(self.width) } else { self.possible() }
    }

    #[inline]
    pub fn leading_zeros(self) -> u32 {
        self.possible().leading_zeros() - (64 - self.width)
    }

    #[inline]
    pub fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// How many of the top bits are equal; at least 1.
    #[inline]
    pub fn sign_bits(self) -> u32 {
        let copies = |value: i64| (value ^ value >> 63).leading_zeros();
        copies(self.min).min(copies(self.max)).saturating_sub(64 - self.width).max(1)
    }

    #[inline]
    pub fn fits_signed(self, bits: u32) -> bool {
        self.width != 0 && self.width - self.sign_bits() < bits
    }

    #[inline]
    pub fn fits_unsigned(self, bits: u32) -> bool {
        self.width != 0 && self.width - self.leading_zeros() <= bits
    }

    pub fn truncated(self, width: u32) -> Facts {
        let facts = Facts::from_bits(width, self.zeros, self.ones);
        if self.fits_signed(width) { facts.within(self.min, self.max) } else { facts }
    }

    #[inline]
    pub fn zero_extended(self, width: u32) -> Facts {
        let zeros = self.zeros | bit_mask(width) & !bit_mask(self.width);
        Facts { zeros, min: self.unsigned_min() as i64, max: self.unsigned_max() as i64, width, ..self }
    }

    #[inline]
    pub fn sign_extended(self, width: u32) -> Facts {
        let extend = |bits| sign_extend(bits, self.width) as u64 & bit_mask(width);
        Facts { zeros: extend(self.zeros), ones: extend(self.ones), width, ..self }
    }

    /// The range of the signed result in unlimited precision.
    #[inline(always)]
    fn exact_range(op: BinOp, a: &Facts, b: &Facts) -> Option<(i128, i128)> {
        let [min, max, low, high] = [a.min, a.max, b.min, b.max].map(i128::from);
        Some(match op {
            BinOp::Add => (min + low, max + high),
            BinOp::Sub => (min - high, max - low),
            BinOp::Mul if a.min >= 0 && b.min >= 0 => (min * low, max * high),
            BinOp::Mul => {
                let corners = [min * low, min * high, max * low, max * high];
                (corners.into_iter().min()?, corners.into_iter().max()?)
            }
            BinOp::Shl => {
                let last = u64::from(a.width - 1) % 64;
                let (least, most) = (b.unsigned_min().min(last), b.unsigned_max().min(last));
                (min << if min < 0 { most } else { least }, max << if max < 0 { least } else { most })
            }
            _ => return None,
        })
    }

    /// The range of the signed result, if it cannot wrap.
    #[inline(always)]
    fn unwrapped_range(op: BinOp, flags: Flags, a: &Facts, b: &Facts) -> Option<(i64, i64)> {
        let (min, max) = Facts::exact_range(op, a, b)?;
        let high = i64::MAX >> (64 - a.width);
        let fitting = |end: i128| i64::try_from(end).ok().filter(|&end| (end ^ end >> 63) <= high);
        let clamped = |end: i128| fitting(end).unwrap_or(if end < 0 { !high } else { high });
        if flags.contains(Flags::NSW) {
            Some((clamped(min), clamped(max)))
        } else {
            fitting(min).zip(fitting(max))
        }
    }

    /// The `nsw` and `nuw` flags that the ranges of the operands prove.
    pub fn proven_flags(op: BinOp, a: &Facts, b: &Facts) -> Flags {
        let Some((min, max)) = Facts::exact_range(op, a, b) else { return Flags::empty() };
        let all = Facts::unknown(a.width);
        let mut flags = Flags::empty();
        flags.set(Flags::NSW, min >= all.min.into() && max <= all.max.into());
        flags.set(Flags::NUW, a.min >= 0 && b.min >= 0 && min >= 0 && max <= bit_mask(a.width).into());
        flags
    }

    /// The bits of `a + b + carry`.
    #[inline]
    fn sum_bits(a: &Facts, b_zeros: u64, b_ones: u64, carry: u64) -> (u64, u64) {
        let largest = (!a.zeros).wrapping_add(!b_zeros).wrapping_add(carry);
        let smallest = a.ones.wrapping_add(b_ones).wrapping_add(carry);
        // Carries grow with the operands, so one is known where both extremes agree on it.
        let same_carry = !((largest ^ !a.zeros ^ !b_zeros) ^ (smallest ^ a.ones ^ b_ones));
        let known = same_carry & (a.zeros | a.ones) & (b_zeros | b_ones);
        (!smallest & known, smallest & known)
    }

    #[inline(always)]
    pub fn binary(op: BinOp, flags: Flags, a: &Facts, b: &Facts) -> Facts {
        use BinOp::*;
        let width = a.width;

        let shift = || b.as_constant().filter(|&shift| shift < width.into());

        let at_most = |max| a.signed_range(0, max);
        let at_most_sum =
            || if a.min >= 0 && b.min >= 0 { (0, a.max.saturating_add(b.max)) } else { EVERYTHING };
        let ((zeros, ones), (min, max)) = match op {
            Add => (
                Facts::sum_bits(a, b.zeros, b.ones, 0),
                Facts::unwrapped_range(Add, flags, a, b).unwrap_or(EVERYTHING),
            ),
            Sub => {
                let unsigned = || flags.contains(Flags::NUW).then(|| at_most(a.unsigned_max()));
                (
                    Facts::sum_bits(a, b.ones, b.zeros, 1),
                    Facts::unwrapped_range(Sub, flags, a, b).or_else(unsigned).unwrap_or(EVERYTHING),
                )
            }
            Mul => (
                (bit_mask(a.trailing_zeros() + b.trailing_zeros()), 0),
                Facts::unwrapped_range(Mul, flags, a, b).unwrap_or(EVERYTHING),
            ),
            And => ((a.zeros | b.zeros, a.ones & b.ones), at_most(a.unsigned_max().min(b.unsigned_max()))),
            Or => ((a.zeros & b.zeros, a.ones | b.ones), at_most_sum()),
            Xor => {
                ((a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros), at_most_sum())
            }
            Shl => {
                let bits = match shift() {
                    Some(shift) => (!(!a.zeros << shift), a.ones << shift),
                    None => (bit_mask(a.trailing_zeros() + b.unsigned_min().min(64) as u32), 0),
                };
                (bits, Facts::unwrapped_range(Shl, flags, a, b).unwrap_or(EVERYTHING))
            }
            LShr => {
                let (least, most) = (b.unsigned_min().min(63), b.unsigned_max().min(63));
                let bits = shift().map_or((0, 0), |shift| (!(a.possible() >> shift), a.ones >> shift));
                (bits, a.signed_range(a.unsigned_min() >> most, a.unsigned_max() >> least))
            }
            AShr if let Some(shift) = shift() => {
                let shifted = |bits| (sign_extend(bits, width) >> shift) as u64;
                ((shifted(a.zeros), shifted(a.ones)), (a.min >> shift, a.max >> shift))
            }
            AShr => ((0, 0), (a.min.min(0), a.max.max(0))),
            UDiv => ((0, 0), at_most(a.unsigned_max() / b.unsigned_min().max(1))),
            URem => ((0, 0), at_most(a.unsigned_max().min(b.unsigned_max().wrapping_sub(1)))),
            SDiv if b.min >= 0 => ((0, 0), (a.min.min(0) / b.min.max(1), a.max.max(0) / b.min.max(1))),
            SRem => {
                let bound = b.min.unsigned_abs().max(b.max.unsigned_abs()).saturating_sub(1) as i64;
                ((0, 0), (a.min.clamp(-bound, 0), a.max.clamp(0, bound)))
            }
            _ => ((0, 0), EVERYTHING),
        };
        let mask = u64::MAX >> (64 - width);
        Facts { zeros: zeros & mask, ones: ones & mask, min, max, width }.sharpened()
    }

    /// The outcome of a comparison, if the facts decide it.
    pub fn compare(predicate: IntPredicate, a: Facts, b: Facts) -> Option<bool> {
        use IntPredicate::*;
        let decided = |always: bool, never: bool| (always || never).then_some(always);
        match predicate {
            Eq => decided(
                a.min == a.max && a == b,
                a.zeros & b.ones | a.ones & b.zeros != 0 || a.max < b.min || b.max < a.min,
            ),
            Slt => decided(a.max < b.min, a.min >= b.max),
            Ult => decided(a.unsigned_max() < b.unsigned_min(), a.unsigned_min() >= b.unsigned_max()),
            Sgt | Ugt => Facts::compare(predicate.swapped(), b, a),
            Ne | Sge | Uge | Sle | Ule => Facts::compare(predicate.inverse(), a, b).map(|holds| !holds),
        }
    }

    /// These facts, given that `self predicate bound` holds.
    pub fn given(self, predicate: IntPredicate, bound: Facts) -> Facts {
        use IntPredicate::*;
        match predicate {
            Slt => self.within(i64::MIN, bound.max.saturating_sub(1)),
            Sle => self.within(i64::MIN, bound.max),
            Sgt => self.within(bound.min.saturating_add(1), i64::MAX),
            Sge => self.within(bound.min, i64::MAX),
            Ult => self.within_unsigned(0, bound.unsigned_max().saturating_sub(1)),
            Ule => self.within_unsigned(0, bound.unsigned_max()),
            Eq => self.within(bound.min, bound.max),
            Ne | Ugt | Uge => self,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(facts: Facts, bits: u64) -> bool {
        facts.zeros & bits == 0
            && facts.ones & !bits == 0
            && (facts.min..=facts.max).contains(&sign_extend(bits, facts.width))
            && (facts.unsigned_min()..=facts.unsigned_max()).contains(&bits)
    }

    /// A number, and facts that hold of it and of one more.
    fn sample(rng: &mut fastrand::Rng, width: u32) -> (u64, Facts) {
        let mut number = || (rng.i64(..) >> rng.u32(..64) << rng.u32(..3)) as u64 & bit_mask(width);
        let (value, other) = (number(), number());
        let other = if rng.bool() { value } else { other };
        (value, Facts::constant(width, value).union(Facts::constant(width, other)))
    }

    #[test]
    fn facts_cover_every_result() {
        use BinOp::*;
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let width = [1, 4, 8, 32, 64][rng.usize(..5)];
            let ((x, a), (y, b)) = (sample(&mut rng, width), sample(&mut rng, width));
            let (sx, sy) = (sign_extend(x, width), sign_extend(y, width));
            let shift = (y < width.into()).then_some(y);
            let results = [
                (Add, Some(x.wrapping_add(y))),
                (Sub, Some(x.wrapping_sub(y))),
                (Mul, Some(x.wrapping_mul(y))),
                (And, Some(x & y)),
                (Or, Some(x | y)),
                (Xor, Some(x ^ y)),
                (Shl, shift.map(|y| x << y)),
                (LShr, shift.map(|y| x >> y)),
                (AShr, shift.map(|y| (sx >> y) as u64)),
                (UDiv, x.checked_div(y)),
                (URem, x.checked_rem(y)),
                (SDiv, sx.checked_div(sy).map(|q| q as u64)),
                (SRem, sx.checked_rem(sy).map(|r| r as u64)),
            ];
            for (op, result) in results {
                let facts = Facts::binary(op, Flags::empty(), &a, &b);
                assert!(result.is_none_or(|r| covers(facts, r & bit_mask(width))), "{op:?} {a:?} {b:?}");
            }
            use IntPredicate::*;
            for (predicate, holds) in [(Ne, x != y), (Ule, x <= y), (Ult, x < y), (Sgt, sx > sy)] {
                assert_ne!(Facts::compare(predicate, a, b), Some(!holds), "{predicate:?} {a:?} {b:?}");
                assert!(!holds || covers(a.given(predicate, b), x), "{predicate:?} {a:?} {b:?}");
            }
            if width == 8 {
                assert!(covers(a.truncated(4), x & 15) && covers(a.zero_extended(64), x));
                assert!(covers(a.sign_extended(64), sx as u64));
            }
        }
    }
}
