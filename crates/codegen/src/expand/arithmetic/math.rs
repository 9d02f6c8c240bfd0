//! Division, roots and elementary functions, from the hardware's approximations.
//!
//! Those have an error of 1 ULP, and their `float` forms flush denormals in any mode.

use std::f64::consts::{FRAC_1_PI, LN_2, LOG2_10, LOG2_E, LOG10_2};

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::FloatPredicate::*;
use wavec_analysis::ir::{BinOp, Cast, Flags, Inst, IntPredicate, Native, Op, Type, Value};
use wavec_isa::{Feature, Generation};

use super::floats::class;
use crate::expand::Expander;

/// The error in ULP that `!fpmath` allows.
fn allowed_error(inst: &Inst) -> f32 {
    inst.notes.and_then(|notes| notes.get().max_ulp).map_or(0.0, f32::from_bits)
}

/// The constant as the sum of two floats, the first no greater than it.
fn split(constant: f64) -> (f64, f64) {
    let head = f64::from_bits(constant.to_bits() & !((1 << 29) - 1));
    (head, constant - head)
}

impl Expander<'_> {
    fn is_number(&self, value: Value, number: f64) -> bool {
        self.as_const(value).is_some() && value == self.number(self.ty(value), number)
    }

    fn may_be_denormal(&self, value: Value) -> bool {
        let is_normal = match self.op(value) {
            Op::Cast(Cast::FpExt) => self.ty(self.arg(value, 0)) == Type::F16,
            Op::Cast(Cast::UiToFp | Cast::SiToFp) | Op::Intrinsic(Intrinsic::AMDGCN_FREXP_MANT) => true,
            _ => false,
        };
        self.context.float_mode.f32_denormals && !is_normal
    }

    fn rcp(&self, value: Value) -> Value {
        self.unary(Intrinsic::AMDGCN_RCP, value)
    }

    pub fn float_divide(&self, inst: &Inst) -> Value {
        let (ty, x, y) = (inst.ty, inst.args[0], inst.args[1]);
        let (approximate, reciprocal) =
            (inst.flags.contains(Flags::APPROXIMATE), inst.flags.contains(Flags::RECIPROCAL));
        let is_unit = self.is_number(x, 1.0) || self.is_number(x, -1.0);
        let times_x = |inverse| match is_unit {
            true if self.is_number(x, 1.0) => inverse,
            true => self.fneg(inverse),
            false => self.flagged(inst.flags, Op::Binary(BinOp::FMul), &[x, inverse]),
        };
        let denormals = self.context.float_mode.f32_denormals;
        let error = allowed_error(inst);
        match ty {
            Type::F64 if approximate => {
                let inverse = self.refine_reciprocal(y);
                let quotient = self.fmul(x, inverse);
                let quotient = self.fma(self.fma(self.fneg(y), quotient, x), inverse, quotient);
                if inst.flags.contains(Flags::NO_INFS) {
                    return quotient;
                }
                // The steps give NaN for a divisor of zero or infinity.
                self.call(Intrinsic::AMDGCN_DIV_FIXUP, ty, &[quotient, y, x])
            }
            Type::F64 => self.divide_exactly(x, y),
            _ if approximate || ty == Type::F16 && (reciprocal || is_unit) => {
                let is_root = self.op(y) == Op::Intrinsic(Intrinsic::AMDGCN_SQRT)
                    && (self.body.borrow()[y].flags & inst.flags).contains(Flags::CONTRACT);
                times_x(if is_root && is_unit {
                    self.unary(Intrinsic::AMDGCN_RSQ, self.arg(y, 0))
                } else {
                    self.rcp(y)
                })
            }
            Type::F16 => {
                let (dividend, divisor) = (self.fpext(x, Type::F32), self.fpext(y, Type::F32));
                let inverse = self.rcp(divisor);
                let quotient = self.fmul(dividend, inverse);
                let quotient = self.fma(self.fma(self.fneg(divisor), quotient, dividend), inverse, quotient);
                self.call(Intrinsic::AMDGCN_DIV_FIXUP, ty, &[self.fptrunc(quotient, ty), y, x])
            }
            _ if error >= 1.0 && (is_unit || reciprocal) && !denormals => times_x(self.rcp(y)),
            _ if error >= 1.0 && (is_unit || reciprocal) => {
                let (mantissa, exponent) = self.frexp(y);
                times_x(self.ldexp(self.rcp(mantissa), self.neg(exponent)))
            }
            _ if error >= 2.5 && !denormals => self.divide_fast(x, y),
            _ if error >= 2.5 => {
                let ((x, x_exponent), (y, y_exponent)) = (self.frexp(x), self.frexp(y));
                self.ldexp(self.fmul(x, self.rcp(y)), self.sub(x_exponent, y_exponent))
            }
            _ => self.divide_exactly(x, y),
        }
    }

    /// Within 2.5 ULP without denormals. A huge divisor is scaled so that its reciprocal stays normal.
    pub fn divide_fast(&self, x: Value, y: Value) -> Value {
        let is_huge = self.fcmp(Ogt, self.fabs(y), 2f64.powi(96));
        let scale = self.select(is_huge, 2f64.powi(-32), self.number(Type::F32, 1.0));
        self.fmul(scale, self.fmul(x, self.rcp(self.fmul(y, scale))))
    }

    fn refine_reciprocal(&self, value: Value) -> Value {
        let negated = self.fneg(value);
        (0..2).fold(self.rcp(value), |inverse, _| self.fma(self.fma(negated, inverse, 1.0), inverse, inverse))
    }

    fn divide_exactly(&self, x: Value, y: Value) -> Value {
        let ty = self.ty(x);
        let scaled = Type::structure(None, vec![ty, Type::I1], false);
        let scale =
            |which| self.call(Intrinsic::AMDGCN_DIV_SCALE, scaled, &[x, y, self.bits(Type::I1, which)]);
        let (divisor, both) = (self.part(scale(0), 0), scale(1));
        let (dividend, mut rescale, negated) = (self.part(both, 0), self.part(both, 1), self.fneg(divisor));
        let flushes = ty == Type::F32 && !self.context.float_mode.f32_denormals;
        let fma = |a, b, c| {
            if flushes {
                self.raw(Op::Native(Native::FmaKeepingDenormals), ty, &[a, b, c])
            } else {
                self.fma(a, b, c)
            }
        };
        let (inverse, quotient);
        if ty == Type::F64 {
            inverse = self.refine_reciprocal(divisor);
            quotient = self.fmul(dividend, inverse);
            if self.target.generation() == Generation::Gfx6 {
                // The flag of `v_div_scale_f64` is unusable there: see which operand was scaled.
                let high = |value| self.halves(self.as_int(value)).1;
                let is_unscaled = |before, after| self.icmp(IntPredicate::Eq, high(before), high(after));
                rescale = self.xor(is_unscaled(x, dividend), is_unscaled(y, divisor));
            }
        } else {
            let estimate = self.rcp(divisor);
            inverse = fma(fma(negated, estimate, self.number(ty, 1.0)), estimate, estimate);
            let first = if flushes {
                fma(dividend, inverse, self.number(ty, -0.0))
            } else {
                self.fmul(dividend, inverse)
            };
            quotient = fma(fma(negated, first, dividend), inverse, first);
        }
        let residual = fma(negated, quotient, dividend);
        let quotient = self.call(Intrinsic::AMDGCN_DIV_FMAS, ty, &[residual, inverse, quotient, rescale]);
        self.call(Intrinsic::AMDGCN_DIV_FIXUP, ty, &[quotient, y, x])
    }

    pub fn math_intrinsic(&self, inst: &Inst, intrinsic: Intrinsic) -> Option<Value> {
        use Intrinsic as I;
        let (ty, x) = (inst.ty, inst.args[0]);
        let approximate = inst.flags.contains(Flags::APPROXIMATE);
        Some(match intrinsic {
            I::SQRT => self.square_root(inst),
            I::POWI => self.integer_power(inst),
            _ if self.ty(x) == Type::F64 => return None,
            I::SIN => self.unary(I::AMDGCN_SIN, self.turns(inst)),
            I::COS => self.unary(I::AMDGCN_COS, self.turns(inst)),
            I::SINCOS => {
                let turns = self.turns(inst);
                self.bundle(ty, &[self.unary(I::AMDGCN_SIN, turns), self.unary(I::AMDGCN_COS, turns)])
            }
            I::EXP2 if ty == Type::F16 => self.unary(I::AMDGCN_EXP2, x),
            I::LOG2 if ty == Type::F16 => self.unary(I::AMDGCN_LOG, x),
            I::LOG | I::LOG10 if ty == Type::F16 => {
                self.fmul(self.unary(I::AMDGCN_LOG, x), if intrinsic == I::LOG { LN_2 } else { LOG10_2 })
            }
            I::EXP | I::EXP10 if ty == Type::F16 => {
                let power =
                    self.fmul(self.fpext(x, Type::F32), if intrinsic == I::EXP { LOG2_E } else { LOG2_10 });
                self.fptrunc(self.unary(I::AMDGCN_EXP2, power), ty)
            }
            I::POW if ty == Type::F16 => self.promote(inst, Type::F32),
            I::EXP2 => self.exp2(x),
            I::EXP => self.exponential(x, LOG2_E, inst.flags),
            I::EXP10 => self.exponential(x, LOG2_10, inst.flags),
            I::LOG2 => self.logarithm(x, 1.0, inst.flags),
            I::LOG => self.logarithm(x, LN_2, inst.flags),
            I::LOG10 => self.logarithm(x, LOG10_2, inst.flags),
            I::POW => self.power(x, inst.args[1], approximate),
            _ => return None,
        })
    }

    /// The angle as the hardware takes it.
    fn turns(&self, inst: &Inst) -> Value {
        let turns = self.fmul(inst.args[0], FRAC_1_PI / 2.0);
        if self.target.has(Feature::TrigReducedRange) {
            self.unary(Intrinsic::AMDGCN_FRACT, turns)
        } else {
            turns
        }
    }

    /// `2^exponent * value` if the condition holds, else `value`.
    fn scale_if(&self, condition: Value, value: Value, exponent: i32) -> Value {
        self.ldexp(value, self.select(condition, exponent, self.i32(0)))
    }

    fn square_root(&self, inst: &Inst) -> Value {
        let (ty, x) = (inst.ty, inst.args[0]);
        let estimate = |x| self.flagged(inst.flags, Op::Intrinsic(Intrinsic::AMDGCN_SQRT), &[x]);
        let is_loose = ty == Type::F32 && allowed_error(inst) >= 1.0;
        if ty == Type::F16
            || ty == Type::F32 && inst.flags.contains(Flags::APPROXIMATE)
            || is_loose && !self.may_be_denormal(x)
        {
            return estimate(x);
        }
        let (least, scale) = if ty == Type::F64 { (-767, 256) } else { (-96, 32) };
        let is_tiny = self.fcmp(Olt, x, 2f64.powi(least));
        let x = self.scale_if(is_tiny, x, scale);
        if is_loose {
            return self.scale_if(is_tiny, estimate(x), -scale / 2);
        }
        if ty == Type::F32 && self.context.float_mode.f32_denormals {
            // The true root is the estimate or one of its neighbours. Zero and infinity give NaN
            // in both tests, and so stay.
            let root = estimate(x);
            let neighbour = |step: i32| self.bitcast(self.add(self.as_int(root), step), ty);
            let (below, above) = (neighbour(-1), neighbour(1));
            let residual = |other| self.fma(self.fneg(other), root, x);
            let best = self.select(self.fcmp(Ole, residual(below), 0.0), below, root);
            return self.scale_if(
                is_tiny,
                self.select(self.fcmp(Ogt, residual(above), 0.0), above, best),
                -scale / 2,
            );
        }
        // Goldschmidt's iteration, then Newton's.
        let inverse = self.unary(Intrinsic::AMDGCN_RSQ, x);
        let (root, half) = (self.fmul(x, inverse), self.fmul(inverse, 0.5));
        let error = self.fma(self.fneg(half), root, 0.5);
        let (mut root, half) = (self.fma(root, error, root), self.fma(half, error, half));
        for _ in 0..ty.dwords() {
            root = self.fma(self.fma(self.fneg(root), root, x), half, root);
        }
        self.select(
            self.is_class(x, class::ZERO | class::POSITIVE_INFINITY),
            x,
            self.scale_if(is_tiny, root, -scale / 2),
        )
    }

    fn exp2(&self, x: Value) -> Value {
        if !self.context.float_mode.f32_denormals {
            return self.unary(Intrinsic::AMDGCN_EXP2, x);
        }
        let is_tiny = self.fcmp(Olt, x, -126.0);
        let raised = self.fadd(x, self.select(is_tiny, 64.0, self.number(Type::F32, 0.0)));
        self.scale_if(is_tiny, self.unary(Intrinsic::AMDGCN_EXP2, raised), -64)
    }

    /// `2^(x * log2_base)`.
    fn exponential(&self, x: Value, log2_base: f64, flags: Flags) -> Value {
        if flags.contains(Flags::APPROXIMATE) && log2_base == LOG2_10 {
            // A short head keeps the rounding error of the larger product small.
            let head = (log2_base * 1024.0).floor() / 1024.0;
            let rest = self.unary(Intrinsic::AMDGCN_EXP2, self.fmul(x, log2_base - head));
            return self.fmul(self.exp2(self.fmul(x, head)), rest);
        } else if flags.contains(Flags::APPROXIMATE) {
            return self.exp2(self.fmul(x, log2_base));
        }
        let (head, tail) = split(log2_base);
        let product = self.fmul(x, head);
        let error = self.fma(x, tail, self.fma(x, head, self.fneg(product)));
        let whole = self.unary(Intrinsic::RINT, product);
        let fraction = self.unary(Intrinsic::AMDGCN_EXP2, self.fadd(self.fsub(product, whole), error));
        // Any exponent will do for NaN.
        let exponent = self.emit(Op::Freeze, Type::I32, &[self.cast(Cast::FpToSi, whole, Type::I32)]);
        let result = self.ldexp(fraction, exponent);
        let result = self.select(self.fcmp(Olt, x, -149.0 / log2_base), 0.0, result);
        if flags.contains(Flags::NO_INFS) {
            return result;
        }
        self.select(self.fcmp(Ogt, x, 128.0 / log2_base), f64::INFINITY, result)
    }

    /// `log2(x) * factor`.
    fn logarithm(&self, x: Value, factor: f64, flags: Flags) -> Value {
        let is_tiny = self.may_be_denormal(x).then(|| self.fcmp(Olt, x, f64::from(f32::MIN_POSITIVE)));
        let log2 =
            self.unary(Intrinsic::AMDGCN_LOG, is_tiny.map_or(x, |is_tiny| self.scale_if(is_tiny, x, 32)));
        let offset = |sign: f64| {
            is_tiny.map(|is_tiny| self.select(is_tiny, sign * 32.0 * factor, self.number(Type::F32, 0.0)))
        };
        let mut result = log2;
        if factor != 1.0 && flags.contains(Flags::APPROXIMATE) {
            return offset(-1.0)
                .map_or_else(|| self.fmul(log2, factor), |offset| self.fma(log2, factor, offset));
        } else if factor != 1.0 {
            let (head, tail) = split(factor);
            let product = self.fmul(log2, head);
            result = self.fadd(product, self.fma(log2, tail, self.fma(log2, head, self.fneg(product))));
            if !flags.contains(Flags::NO_NANS | Flags::NO_INFS) {
                result = self.select(self.fcmp(Olt, self.fabs(log2), f64::INFINITY), result, log2);
            }
        }
        offset(1.0).map_or(result, |offset| self.fsub(result, offset))
    }

    fn power(&self, x: Value, y: Value, approximate: bool) -> Value {
        let of = |base| {
            let log2 = self.unary(Intrinsic::AMDGCN_LOG, base);
            // The legacy product makes `x^0` and `1^y` come out as 1.
            self.unary(
                Intrinsic::AMDGCN_EXP2,
                self.call(Intrinsic::AMDGCN_FMUL_LEGACY, Type::F32, &[y, log2]),
            )
        };
        if approximate {
            return of(x);
        }
        // A negative base has a power if the exponent is whole.
        let is_whole = |value| self.fcmp(Oeq, self.unary(Intrinsic::TRUNC, value), value);
        let has_power = is_whole(y);
        let result =
            of(self.select(self.or(has_power, self.fcmp(Oeq, x, f64::NEG_INFINITY)), self.fabs(x), x));
        self.select(
            self.and(has_power, self.not(is_whole(self.fmul(y, 0.5)))),
            self.copysign(result, x),
            result,
        )
    }

    /// By squaring: unrolled for a constant exponent, else in a loop.
    fn integer_power(&self, inst: &Inst) -> Value {
        let (mut square, exponent, one) = (inst.args[0], inst.args[1], self.number(inst.ty, 1.0));
        let invert = |value| self.flagged(inst.flags, Op::Binary(BinOp::FDiv), &[one, value]);
        let constant = self.body.borrow().as_signed(exponent);
        let Some(exponent) = constant else {
            let [product, ..] = self.repeat(
                [one, square, self.total(Intrinsic::ABS, exponent)],
                |[product, square, left]| {
                    let product =
                        self.select(self.trunc(left, Type::I1), self.fmul(product, square), product);
                    let left = self.lshr(left, 1);
                    ([product, self.fmul(square, square), left], self.icmp(IntPredicate::Ne, left, 0))
                },
            );
            return self.select(self.icmp(IntPredicate::Slt, exponent, 0), invert(product), product);
        };
        let (mut left, mut product) = (exponent.unsigned_abs(), None);
        while left != 0 {
            if left & 1 != 0 {
                product = Some(product.map_or(square, |product| self.fmul(product, square)));
            }
            (left, square) = (left >> 1, self.fmul(square, square));
        }
        let product = product.unwrap_or(one);
        if exponent < 0 { invert(product) } else { product }
    }
}
