//! Integer division and remainder.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::IntPredicate::*;
use wavec_analysis::ir::{BinOp, Cast, Flags, Op, Type, Value, bit_mask, sign_extend};

use crate::expand::Expander;

/// Below this many bits, a float quotient of `dividend + 0.5` always truncates to the right integer:
/// it is at least `0.5 / divisor` away from one, and off by less than `2^-22` of its size.
const FLOAT_EXACT_BITS: u32 = 21;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wanted {
    Quotient,
    Remainder,
}

/// The least shift at which `ceil(2^shift / divisor)` divides every number of `bits` bits.
fn magic(divisor: u64, bits: u32, least_shift: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let mut shift = least_shift.max(bits);
    loop {
        let below = u128::MAX >> (128 - shift);
        let excess = divisor - 1 - below % divisor;
        if excess <= 1 << (shift - bits) {
            return (below / divisor + 1, shift);
        }
        shift += 1;
    }
}

impl Expander<'_> {
    pub fn divide(&self, op: BinOp, left: Value, right: Value) -> Value {
        let (ty, width) = (self.ty(left), self.width(left));
        let wanted =
            if matches!(op, BinOp::UDiv | BinOp::SDiv) { Wanted::Quotient } else { Wanted::Remainder };
        let (left_bits, right_bits) = (self.active_bits(left), self.active_bits(right));
        let signed = matches!(op, BinOp::SDiv | BinOp::SRem) && left_bits.max(right_bits) == width;
        if !signed {
            return self.divide_unsigned(wanted, (left, left_bits), (right, right_bits));
        }
        let (left_size, right_size) = (self.signed_bits(left), self.signed_bits(right));
        // The least number over -1 needs one more bit than either has.
        let narrow = Type::Int(if left_size < 32 && right_size <= 32 { 32 } else { 64 });
        if width < 32
            || width > narrow.bits() && left_size < narrow.bits() && right_size <= narrow.bits()
            || width < 64 && width > 32
        {
            let narrow = if width < 32 { Type::I32 } else { narrow };
            let result = self.binary(op, self.resize(left, narrow, true), self.resize_signed(right, narrow));
            return self.resize(result, ty, true);
        }
        if let Some(divisor) = self.as_const(right).filter(|&divisor| divisor != 0) {
            let quotient = self.divide_by_signed_constant(left, sign_extend(divisor, width));
            return if wanted == Wanted::Quotient {
                quotient
            } else {
                self.sub(left, self.mul(quotient, right))
            };
        }
        let general = || {
            let magnitude = |value, bits, size| {
                if bits < width { (value, bits) } else { (self.total(Intrinsic::ABS, value), size) }
            };
            let (dividend, divisor) =
                (magnitude(left, left_bits, left_size), magnitude(right, right_bits, right_size));
            let result = match width {
                64 => self.divide_64(wanted, dividend.0, divisor.0),
                _ => self.divide_unsigned(wanted, dividend, divisor),
            };
            let sign = |value, bits| if bits < width { self.bits(ty, 0) } else { value };
            let right_sign =
                if wanted == Wanted::Quotient { sign(right, right_bits) } else { self.bits(ty, 0) };
            self.negate_if(self.sign_mask(self.xor(sign(left, left_bits), right_sign)), result)
        };
        if width == 64 { self.bypass(wanted, left, right, general) } else { general() }
    }

    fn resize_signed(&self, value: Value, ty: Type) -> Value {
        match self.as_const(value) {
            Some(bits) => self.bits(ty, sign_extend(bits, self.width(value)) as u64),
            None => self.resize(value, ty, true),
        }
    }

    /// Each operand comes with the number of bits that it can need.
    fn divide_unsigned(
        &self,
        wanted: Wanted,
        (left, left_bits): (Value, u32),
        (right, right_bits): (Value, u32),
    ) -> Value {
        let (ty, bits) = (self.ty(left), left_bits.max(right_bits));
        let constant = if let Op::Const(divisor) = self.op(right) { Some(divisor) } else { None };
        match (constant, wanted) {
            (Some(0), _) => return self.poison(ty),
            (Some(divisor), Wanted::Quotient) if divisor.is_power_of_two() => {
                return self.lshr(left, divisor.ilog2());
            }
            (Some(divisor), Wanted::Remainder) if divisor.is_power_of_two() => {
                return self.and(left, divisor - 1);
            }
            _ => {}
        }
        if self.op(right) == Op::Binary(BinOp::Shl)
            && let Some(base) = self.as_const(self.arg(right, 0)).filter(|base| base.is_power_of_two())
        {
            return match wanted {
                Wanted::Quotient => self.lshr(left, self.add(self.arg(right, 1), base.ilog2())),
                Wanted::Remainder => self.and(left, self.add(right, -1)),
            };
        }
        let narrow = Type::Int(bits.max(1).next_multiple_of(32));
        if narrow != ty && narrow.bits() <= 64 {
            let (left, right) = (self.resize(left, narrow, false), self.resize(right, narrow, false));
            let right = constant.map_or(right, |divisor| self.bits(narrow, divisor));
            return self.resize(
                self.divide_unsigned(wanted, (left, left_bits), (right, right_bits)),
                ty,
                false,
            );
        }
        let quotient = match (ty.bits(), constant) {
            (65.., _) => return self.divide_bit_by_bit(wanted, left, right),
            (_, Some(divisor)) => self.divide_by_constant(left, left_bits, divisor),
            (64, _) => return self.bypass(wanted, left, right, || self.divide_64(wanted, left, right)),
            _ if left_bits > FLOAT_EXACT_BITS => return self.divide_32(wanted, left, right),
            _ => {
                let dividend = self.fadd(self.cast(Cast::UiToFp, left, Type::F32), 0.5);
                self.cast(Cast::FpToUi, self.fmul(dividend, self.reciprocal_of(right)), Type::I32)
            }
        };
        if wanted == Wanted::Quotient { quotient } else { self.sub(left, self.mul(quotient, right)) }
    }

    fn divide_by_constant(&self, value: Value, bits: u32, divisor: u64) -> Value {
        let (ty, width) = (self.ty(value), self.width(value));
        if divisor > bit_mask(bits) {
            return self.bits(ty, 0);
        }
        if divisor > bit_mask(bits) / 2 {
            return self.zext(self.icmp(Uge, value, divisor), ty);
        }
        let (factor, shift) = magic(divisor, bits, 0);
        if bits + factor.ilog2() < 32 {
            return self.lshr(self.mul(value, factor as u64), shift);
        }
        let (factor, shift) = magic(divisor, bits, width);
        if factor >> width != 0 && divisor.is_multiple_of(2) {
            let zeros = divisor.trailing_zeros();
            return self.divide_by_constant(self.lshr(value, zeros), bits - zeros, divisor >> zeros);
        }
        let high = self.mul_high(value, self.bits(ty, factor as u64), false);
        if factor >> width == 0 {
            return self.lshr(high, shift - width);
        }
        // The factor's top bit adds the value itself; halving first keeps the sum in range.
        self.lshr(self.add(self.lshr(self.sub(value, high), 1), high), shift - width - 1)
    }

    fn divide_by_signed_constant(&self, value: Value, divisor: i64) -> Value {
        let (ty, width, magnitude) = (self.ty(value), self.width(value), divisor.unsigned_abs());
        let quotient = if magnitude == 1 {
            value
        } else if magnitude.is_power_of_two() {
            let signs = if magnitude == 2 { value } else { self.sign_mask(value) };
            let bias = self.lshr(signs, width - magnitude.ilog2());
            self.ashr(self.add(value, bias), magnitude.ilog2())
        } else {
            let (factor, shift) = magic(magnitude, width - 1, width);
            let mut high = self.mul_high(value, self.bits(ty, factor as u64), true);
            if factor >> (width - 1) != 0 {
                high = self.add(high, value);
            }
            self.add(self.ashr(high, shift - width), self.lshr(high, width - 1))
        };
        if divisor < 0 { self.neg(quotient) } else { quotient }
    }

    fn reciprocal_of(&self, word: Value) -> Value {
        self.unary(Intrinsic::AMDGCN_RCP, self.cast(Cast::UiToFp, word, Type::F32))
    }

    /// One Newton step from below towards `2^width / divisor`.
    fn refine_inverse(&self, inverse: Value, negated_divisor: Value) -> Value {
        self.add(inverse, self.mul_high(inverse, self.mul(negated_divisor, inverse), false))
    }

    /// Divides with an inverse that leaves the quotient at most 2 too small.
    fn divide_with_inverse(&self, wanted: Wanted, left: Value, right: Value, inverse: Value) -> Value {
        let mut quotient = self.mul_high(left, inverse, false);
        let mut remainder = self.sub(left, self.mul(quotient, right));
        for _ in 0..2 {
            let less = self.sub(remainder, right);
            if wanted == Wanted::Remainder && self.width(left) == 32 {
                remainder = self.umin(remainder, less);
            } else {
                let fits = self.icmp(Uge, remainder, right);
                quotient = self.add(quotient, self.zext(fits, self.ty(left)));
                remainder = self.select(fits, less, remainder);
            }
        }
        if wanted == Wanted::Quotient { quotient } else { remainder }
    }

    fn divide_32(&self, wanted: Wanted, left: Value, right: Value) -> Value {
        // Just under 2^32, so that the estimate errs on the low side.
        let estimate = self.cast(Cast::FpToUi, self.fmul(self.reciprocal_of(right), 4294966784.0), Type::I32);
        self.divide_with_inverse(wanted, left, right, self.refine_inverse(estimate, self.neg(right)))
    }

    fn divide_64(&self, wanted: Wanted, left: Value, right: Value) -> Value {
        let word = 2f64.powi(32);
        let (low, high) = self.halves(right);
        let divisor =
            self.fma(self.cast(Cast::UiToFp, high, Type::F32), word, self.cast(Cast::UiToFp, low, Type::F32));
        let inverse = self.fmul(self.unary(Intrinsic::AMDGCN_RCP, divisor), word * (word - 1024.0));
        let high = self.unary(Intrinsic::TRUNC, self.fmul(inverse, 1.0 / word));
        let low = self.fma(high, -word, inverse);
        let estimate =
            self.join(self.cast(Cast::FpToUi, low, Type::I32), self.cast(Cast::FpToUi, high, Type::I32));
        let negated = self.neg(right);
        self.divide_with_inverse(
            wanted,
            left,
            right,
            self.refine_inverse(self.refine_inverse(estimate, negated), negated),
        )
    }

    /// Takes the short way when both 64-bit operands turn out to fit 32 bits.
    fn bypass(&self, wanted: Wanted, left: Value, right: Value, general: impl FnOnce() -> Value) -> Value {
        if self.context.options.level == 0 || self.as_const(left).is_some_and(|left| left >> 32 != 0) {
            return general();
        }
        let ((left, left_high), (right, right_high)) = (self.halves(left), self.halves(right));
        let is_long = self.icmp(Ne, self.or(left_high, right_high), 0);
        let test = self.block.get();
        let result =
            self.branch(is_long, general, || self.zext(self.divide_32(wanted, left, right), Type::I64));
        let body = &mut **self.body.borrow_mut();
        let branch = body.terminator(test);
        body[branch].flags |= Flags::UNLIKELY;
        result
    }

    fn divide_bit_by_bit(&self, wanted: Wanted, left: Value, right: Value) -> Value {
        let (ty, width) = (self.ty(left), self.width(left));
        // The dividend's bits leave at the top as the quotient's enter at the bottom.
        let skipped = self.total(Intrinsic::CTLZ, self.or(left, 1));
        let steps = self.sub(self.i32(width), self.trunc(skipped, Type::I32));
        let [quotient, remainder, _] =
            self.repeat([self.shl(left, skipped), self.bits(ty, 0), steps], |[bits, remainder, steps]| {
                let grown = self.or(self.shl(remainder, 1), self.lshr(bits, width - 1));
                let fits = self.icmp(Uge, grown, right);
                let bits = self.or(self.shl(bits, 1), self.zext(fits, ty));
                let steps = self.add(steps, -1);
                ([bits, self.select(fits, self.sub(grown, right), grown), steps], self.icmp(Ne, steps, 0))
            });
        if wanted == Wanted::Quotient { quotient } else { remainder }
    }
}
