//! Exact float operations that the target lacks: signs, classes, rounding and 16-bit arithmetic.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::FloatPredicate::*;
use wavec_analysis::ir::{BinOp, Cast, Flags, Inst, IntPredicate, Op, Type, Value};
use wavec_isa::Generation;

use crate::expand::Expander;

/// Masks of `llvm.is.fpclass`, which are also the hardware's.
pub mod class {
    pub const ZERO: u32 = 0x60;
    pub const POSITIVE_INFINITY: u32 = 0x200;
    pub const FINITE: u32 = 0x1f8;
}

impl Expander<'_> {
    pub fn lower_float(&self, inst: &Inst) -> Value {
        let x = inst.args[0];
        match inst.op {
            _ if self.width(x) > 64 => self.refuse_inst(inst),
            Op::FNeg => self.change_sign(inst),
            _ if !self.computes_in(self.ty(x)) => self.promote(inst, Type::F32),
            Op::Binary(BinOp::FDiv) => self.float_divide(inst),
            Op::Binary(BinOp::FRem) if inst.ty == Type::F16 => self.promote(inst, Type::F32),
            Op::Binary(BinOp::FRem) => self.float_remainder(inst),
            _ => self.refuse_inst(inst),
        }
    }

    /// `fneg`, `fabs` or `copysign` of 16-bit floats, on their bits.
    pub fn change_sign(&self, inst: &Inst) -> Value {
        let bits = self.map(&inst.args, |arg| self.bitcast(arg, inst.ty.with_scalar(Type::I16)));
        let changed = match bits[..] {
            [x] if inst.op == Op::FNeg => self.xor(x, 0x8000),
            [magnitude, sign] => self.or(self.and(magnitude, 0x7fff), self.and(sign, 0x8000)),
            _ => self.and(bits[0], 0x7fff),
        };
        self.bitcast(changed, inst.ty)
    }

    /// Computes in a wider type, and rounds the result.
    pub fn promote(&self, inst: &Inst, wide: Type) -> Value {
        let narrow = self.ty(inst.args[0]);
        let args =
            self.map(&inst.args, |arg| if self.ty(arg) == narrow { self.fpext(arg, wide) } else { arg });
        let widen = |ty| if ty == narrow { wide } else { ty };
        // Each step must round, so no later pass may fuse across it.
        let model = Inst { flags: inst.flags - Flags::CONTRACT - Flags::REASSOCIATE, ..inst.clone() };
        let round = |value, ty| if ty == narrow { self.fptrunc(value, ty) } else { value };
        if !inst.ty.is_aggregate() {
            return round(self.like(&model, inst.op, widen(inst.ty), &args), inst.ty);
        }
        let members = (0..inst.ty.members()).filter_map(|index| inst.ty.member(index));
        let result = self.like(
            &model,
            inst.op,
            Type::structure(None, members.map(|(ty, _)| widen(ty)).collect(), false),
            &args,
        );
        self.generate(inst.ty, |index, ty| round(self.part(result, index), ty))
    }

    pub fn is_nan(&self, value: Value) -> Value {
        self.fcmp(Uno, value, value)
    }

    pub fn is_class(&self, value: Value, mask: u32) -> Value {
        match self.ty(value) {
            Type::BF16 => self.is_class(self.fpext(value, Type::F32), mask),
            Type::F16 if !self.can.half => self.is_half_class(self.as_int(value), mask),
            _ => self.call(Intrinsic::AMDGCN_CLASS, Type::I1, &[value, self.i32(mask)]),
        }
    }

    /// Finds the number of the class from the bits, and looks it up in the mask.
    fn is_half_class(&self, bits: Value, mask: u32) -> Value {
        let magnitude = self.and(bits, 0x7fff);
        let reaches = |least: u32| self.zext(self.icmp(IntPredicate::Uge, magnitude, least), Type::I32);
        let positive =
            [1, 0x400, 0x7c00].into_iter().fold(self.i32(6), |class, least| self.add(class, reaches(least)));
        let number =
            self.select(self.icmp(IntPredicate::Slt, bits, 0), self.sub(self.i32(11), positive), positive);
        let class = self.select(self.icmp(IntPredicate::Ugt, magnitude, 0x7c00), reaches(0x7e00), number);
        self.trunc(self.lshr(self.i32(mask), class), Type::I1)
    }

    pub fn float_intrinsic(&self, inst: &Inst, intrinsic: Intrinsic) -> Option<Value> {
        use Intrinsic as I;
        let (ty, args, &x) = (inst.ty, &inst.args[..], inst.args.first()?);
        let operand = self.ty(x);
        if !operand.is_float() || operand.bits() > 64 {
            return None;
        }
        let again = |intrinsic, args: &[Value]| self.like(inst, Op::Intrinsic(intrinsic), operand, args);
        Some(match intrinsic {
            I::FABS | I::COPYSIGN => self.change_sign(inst),
            I::IS_FPCLASS => self.is_class(x, self.as_const(args[1])? as u32),
            I::FPTOSI_SAT | I::FPTOUI_SAT => self.convert_saturating(x, ty, intrinsic == I::FPTOSI_SAT),
            I::FPTRUNC_ROUND => {
                let Op::Metadata(mode) = self.op(args[1]) else { return None };
                self.round_directed(x, ty, mode.get())
            }
            I::NEARBYINT | I::ROUNDEVEN => again(I::RINT, args),
            I::LRINT | I::LLRINT => self.cast(Cast::FpToSi, again(I::RINT, args), ty),
            I::LROUND | I::LLROUND => self.cast(Cast::FpToSi, again(I::ROUND, args), ty),
            I::LDEXP if self.ty(args[1]) != Type::I32 => {
                let limited = if self.width(args[1]) > 32 {
                    self.smax(self.smin(args[1], 1 << 20), -1 << 20)
                } else {
                    args[1]
                };
                again(I::LDEXP, &[x, self.resize(limited, Type::I32, true)])
            }
            I::FMULADD => self.fadd(self.fmul(x, args[1]), args[2]),
            // `float` has too few bits to round a fused result only once.
            I::FMA if operand == Type::F16 => self.promote(inst, Type::F64),
            _ if !self.computes_in(operand) => self.promote(inst, Type::F32),
            I::MINIMUM | I::MAXIMUM => {
                let number = again(if intrinsic == I::MINIMUM { I::MINNUM } else { I::MAXNUM }, args);
                if inst.flags.contains(Flags::NO_NANS) {
                    number
                } else {
                    self.select(self.fcmp(Uno, x, args[1]), f64::NAN, number)
                }
            }
            I::MINIMUMNUM | I::MAXIMUMNUM => {
                let needs_quieting = !inst.flags.contains(Flags::NO_NANS);
                let quiet =
                    self.map(args, |arg| if needs_quieting { self.unary(I::CANONICALIZE, arg) } else { arg });
                again(if intrinsic == I::MINIMUMNUM { I::MINNUM } else { I::MAXNUM }, &quiet)
            }
            I::TRUNC => self.truncate_double(x),
            I::FLOOR | I::CEIL => {
                let whole = self.unary(I::TRUNC, x);
                let (predicate, step) = if intrinsic == I::FLOOR { (Olt, -1.0) } else { (Ogt, 1.0) };
                self.select(self.fcmp(predicate, x, whole), self.fadd(whole, step), whole)
            }
            I::RINT => {
                let (magnitude, no_fraction) = (self.fabs(x), 2f64.powi(52));
                let rounded = self.copysign(self.fsub(self.fadd(magnitude, no_fraction), no_fraction), x);
                self.select(self.fcmp(Oge, magnitude, no_fraction), x, rounded)
            }
            I::ROUND => {
                let whole = self.unary(I::TRUNC, x);
                let step = self.select(
                    self.fcmp(Oge, self.fabs(self.fsub(x, whole)), 0.5),
                    1.0,
                    self.number(ty, 0.0),
                );
                self.fadd(whole, self.copysign(step, x))
            }
            I::MODF => {
                let whole = self.unary(I::TRUNC, x);
                let fraction =
                    self.select(self.fcmp(Oeq, self.fabs(x), f64::INFINITY), 0.0, self.fsub(x, whole));
                self.bundle(ty, &[self.copysign(fraction, x), whole])
            }
            I::FREXP => {
                let (mantissa, exponent) = self.frexp(x);
                self.bundle(ty, &[mantissa, self.resize(exponent, ty.member(1)?.0, true)])
            }
            _ => return self.math_intrinsic(inst, intrinsic),
        })
    }

    /// The mantissa and the `i32` exponent. Infinities and NaN give themselves and 0.
    pub fn frexp(&self, value: Value) -> (Value, Value) {
        let mantissa = self.unary(Intrinsic::AMDGCN_FREXP_MANT, value);
        let exponent_ty = if self.ty(value) == Type::F16 { Type::I16 } else { Type::I32 };
        let exponent = self.sext(self.call(Intrinsic::AMDGCN_FREXP_EXP, exponent_ty, &[value]), Type::I32);
        if self.target.generation() > Generation::Gfx6 {
            return (mantissa, exponent);
        }
        let is_finite = self.is_class(value, class::FINITE);
        (self.select(is_finite, mantissa, value), self.select(is_finite, exponent, self.i32(0)))
    }

    fn truncate_double(&self, value: Value) -> Value {
        let bits = self.as_int(value);
        let exponent = self.add(self.and(self.lshr(self.halves(bits).1, 20), 0x7ff), -1023);
        let fraction =
            self.lshr(self.bits(Type::I64, (1 << 52) - 1), self.zext(self.umin(exponent, 52), Type::I64));
        let kept = self.select(self.icmp(IntPredicate::Slt, exponent, 0), 1u64 << 63, self.not(fraction));
        self.bitcast(self.and(bits, kept), Type::F64)
    }

    /// Exact, by long division of the mantissas, a few bits in each step.
    fn float_remainder(&self, inst: &Inst) -> Value {
        let (ty, x, y) = (inst.ty, inst.args[0], inst.args[1]);
        let (dividend, divisor) = (self.fabs(x), self.fabs(y));
        let ((rest, high), (unit, low)) = (self.frexp(dividend), self.frexp(divisor));
        let inverse =
            self.flagged(Flags::APPROXIMATE, Op::Binary(BinOp::FDiv), &[self.number(ty, 1.0), unit]);
        let [rest, _] = self.repeat([rest, self.smax(self.sub(high, low), 0)], |[rest, left]| {
            let step = self.umin(left, if ty == Type::F64 { 26 } else { 12 });
            let scaled = self.ldexp(rest, step);
            let rest =
                self.fma(self.fneg(self.unary(Intrinsic::RINT, self.fmul(scaled, inverse))), unit, scaled);
            let left = self.sub(left, step);
            (
                [self.select(self.fcmp(Olt, rest, 0.0), self.fadd(rest, unit), rest), left],
                self.icmp(IntPredicate::Ne, left, 0),
            )
        });
        let result =
            self.select(self.fcmp(Olt, dividend, divisor), x, self.copysign(self.ldexp(rest, low), x));
        self.select(
            self.or(self.fcmp(Ueq, y, 0.0), self.fcmp(Ueq, dividend, f64::INFINITY)),
            f64::NAN,
            result,
        )
    }
}
