//! Operations on floats of up to 64 bits.
//!
//! Every format widens exactly to `f64`, which has more than twice the digits of the others, so
//! rounding a sum, product, quotient or root a second time does no harm. Arithmetic gives one quiet
//! NaN. Transcendental functions are as exact as the host's.

use rustc_apfloat::ieee::{BFloat, Double, Half};
use rustc_apfloat::{Float as _, FloatConvert};

use super::{Number, Operation, Outcome};
use crate::intrinsics::Intrinsic as I;
use crate::ir::{BinOp, Cast, Flags, Float, Native, Op, Type, sign_extend};

#[derive(Clone, Copy)]
struct Format {
    float: Float,
    sign: u64,
    infinity: u64,
}

impl Format {
    #[inline]
    fn of(ty: Type) -> Option<Format> {
        let Type::Float(float) = ty else { return None };
        let infinity = match float {
            Float::Half => 0x7c00,
            Float::BFloat => 0x7f80,
            Float::Single => 0x7f80_0000,
            Float::Double => 0x7ff << 52,
            _ => return None,
        };
        Some(Format { float, sign: 1 << (float.bits() - 1), infinity })
    }

    fn quiet_bit(self) -> u64 {
        1 << (self.infinity.trailing_zeros() - 1)
    }

    #[inline]
    fn widen(self, bits: u64) -> f64 {
        match self.float {
            Float::Half => half::f16::from_bits(bits as u16).to_f64(),
            Float::BFloat => f32::from_bits((bits as u32) << 16).into(),
            Float::Single => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    #[inline]
    fn narrow(self, value: f64) -> u64 {
        let double = || Double::from_bits(value.to_bits().into());
        match self.float {
            _ if value.is_nan() => self.infinity | self.quiet_bit(),
            Float::Half => FloatConvert::<Half>::convert(double(), &mut false).value.to_bits() as u64,
            Float::BFloat => FloatConvert::<BFloat>::convert(double(), &mut false).value.to_bits() as u64,
            Float::Single => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    /// Rounds once: the result is a value of this format.
    fn fma(self, a: f64, b: f64, c: f64) -> f64 {
        fn soft<F: rustc_apfloat::Float>(bits: [u64; 3]) -> u64 {
            let [a, b, c] = bits.map(|bits| F::from_bits(bits.into()));
            a.mul_add(b, c).value.to_bits() as u64
        }
        match self.float {
            Float::Half => self.widen(soft::<Half>([a, b, c].map(|x| self.narrow(x)))),
            Float::BFloat => self.widen(soft::<BFloat>([a, b, c].map(|x| self.narrow(x)))),
            Float::Single => (a as f32).mul_add(b as f32, c as f32).into(),
            _ => a.mul_add(b, c),
        }
    }

    /// The bit of `llvm.is.fpclass` that matches.
    fn class(self, bits: u64) -> u64 {
        let rank = match bits & !self.sign {
            size if size > self.infinity => return if size & self.quiet_bit() == 0 { 1 } else { 2 },
            size if size == self.infinity => 3,
            size if size & self.infinity != 0 => 2,
            size => u64::from(size != 0),
        };
        if bits & self.sign == 0 { 0x40 << rank } else { 0x20 >> rank }
    }
}

const RESULT: usize = 0;
const ARGUMENT: usize = 1;

impl Operation<'_> {
    /// `None` for a denormal whose fate is set at run time.
    #[inline]
    fn flush(&self, format: Format, bits: u64, side: usize) -> Option<u64> {
        let is_denormal = bits & format.infinity == 0 && bits & !format.sign != 0;
        let keeps = self.op == Op::Native(Native::FmaKeepingDenormals);
        match self.function {
            Some(function) if is_denormal && !keeps && function.flushes_denormals(format.float)[side]? => {
                Some(bits & format.sign)
            }
            _ => Some(bits),
        }
    }

    fn forbids(&self, value: f64) -> bool {
        self.flags.contains(Flags::NO_NANS) && value.is_nan()
            || self.flags.contains(Flags::NO_INFS) && value.is_infinite()
    }

    #[inline]
    fn round<N: Number>(&self, value: f64) -> Option<Outcome<N>> {
        let format = Format::of(self.result)?;
        let bits = self.flush(format, format.narrow(value), RESULT)?;
        let is_poison = !self.flags.is_empty() && self.forbids(format.widen(bits));
        Some(if is_poison { Outcome::Poison } else { Outcome::Bits(bits.into()) })
    }

    /// `value` is whole already.
    fn convert<N: Number>(&self, value: f64, signed: bool, saturates: bool) -> Option<Outcome<N>> {
        let bits = self.result.bits();
        let (fraction, exponent) = split(value.abs());
        let exact = match () {
            () if value.is_nan() && saturates => N::of(0),
            () if value.is_nan() => return Some(Outcome::Poison),
            () if value.is_infinite() || exponent as u32 > bits => N::of(1) << bits,
            () => N::of(scale(fraction, 53) as i64) << exponent as u32 >> 53,
        };
        let exact = if value < 0.0 { -exact } else { exact };
        let nearest = exact.clone().saturate(bits, signed);
        Some(if saturates || nearest == exact { Outcome::Bits(nearest.wrap(bits)) } else { Outcome::Poison })
    }
}

fn scale(value: f64, exponent: i64) -> f64 {
    let scaled = Double::from_bits(value.to_bits().into()).scalbn(exponent.clamp(-1 << 12, 1 << 12) as i32);
    f64::from_bits(scaled.to_bits() as u64)
}

/// C's `frexp`.
fn split(value: f64) -> (f64, i64) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let exponent = i64::from(Double::from_bits(value.to_bits().into()).ilogb()) + 1;
    (scale(value, -exponent), exponent)
}

/// Drops digits into a sticky bit, so that only the final rounding counts.
fn from_integer<N: Number>(value: N, format: Float) -> f64 {
    let is_negative = value < N::of(0);
    let size = if is_negative { -value } else { value };
    let dropped = size.length().saturating_sub(if format == Float::Double { 64 } else { 53 });
    let kept = (size.clone() >> dropped).low() | u64::from(!size.wrap(dropped).is_zero());
    let size = if dropped == 0 { kept as f64 } else { scale(kept as f64, dropped.into()) };
    if is_negative { -size } else { size }
}

fn least(a: f64, b: f64) -> f64 {
    if b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_lt() { a } else { b }
}

#[inline]
pub(super) fn evaluate<N: Number>(operation: &Operation, args: &[N]) -> Option<Outcome<N>> {
    let (first, [ty, second_ty]) = (args.first()?, operation.operands);
    if let Op::Cast(cast @ (Cast::SiToFp | Cast::UiToFp)) = operation.op {
        if operation.flags.contains(Flags::NON_NEG) && first.length() == ty.bits() {
            return Some(Outcome::Poison);
        }
        let value = if cast == Cast::SiToFp { first.signed(ty.bits()) } else { first.clone() };
        return operation.round(from_integer(value, Format::of(operation.result)?.float));
    }
    let format = Format::of(ty)?;
    let raw = |index: usize| args.get(index).map_or(0, N::low);
    let same_bits = match operation.op {
        Op::FNeg => Some(raw(0) ^ format.sign),
        Op::Intrinsic(I::FABS) => Some(raw(0) & !format.sign),
        Op::Intrinsic(I::COPYSIGN) => Some(raw(0) & !format.sign | raw(1) & format.sign),
        Op::Intrinsic(I::ARITHMETIC_FENCE) => Some(raw(0)),
        Op::Intrinsic(I::IS_FPCLASS) => Some((format.class(raw(0)) & raw(1) != 0).into()),
        _ => None,
    };
    if let Some(bits) = same_bits {
        return Some(Outcome::Bits(bits.into()));
    }
    let read = |index| Some(format.widen(operation.flush(format, raw(index), ARGUMENT)?));
    let (a, b, c) = if second_ty == ty { (read(0)?, read(1)?, read(2)?) } else { (read(0)?, 0.0, 0.0) };
    if !operation.flags.is_empty() && [a, b, c].into_iter().any(|value| operation.forbids(value)) {
        return Some(Outcome::Poison);
    }
    let value = match operation.op {
        Op::Binary(BinOp::FAdd) => a + b,
        Op::Binary(BinOp::FSub) => a - b,
        Op::Binary(BinOp::FMul) => a * b,
        Op::Binary(BinOp::FDiv) => a / b,
        Op::Binary(BinOp::FRem) => a % b,
        Op::FCmp(predicate) => {
            let relation = a.partial_cmp(&b).map_or(8, |order| [4, 1, 2][(order as i8 + 1) as usize]);
            return Some(Outcome::Bits(N::of((predicate as u8 & relation != 0).into())));
        }
        Op::Cast(Cast::FpExt | Cast::FpTrunc) => a,
        Op::Cast(cast @ (Cast::FpToSi | Cast::FpToUi)) => {
            return operation.convert(a.trunc(), cast == Cast::FpToSi, false);
        }
        Op::Native(Native::FmaKeepingDenormals) | Op::Intrinsic(I::FMA | I::FMULADD) => format.fma(a, b, c),
        Op::Intrinsic(I::LDEXP) if second_ty.bits() <= 64 => scale(a, sign_extend(raw(1), second_ty.bits())),
        Op::Intrinsic(I::POWI) if second_ty.bits() <= 64 => {
            a.powf(sign_extend(raw(1), second_ty.bits()) as f64)
        }
        Op::Intrinsic(intrinsic) => return call(operation, intrinsic, a, b),
        _ => return None,
    };
    operation.round(value)
}

fn call<N: Number>(operation: &Operation, intrinsic: I, a: f64, b: f64) -> Option<Outcome<N>> {
    let pair = |first: f64, second: i64| match operation.round(first)? {
        Outcome::Bits(bits) => Some(Outcome::Pair(bits, second)),
        other => Some(other),
    };
    let float_pair = |first, second| pair(first, Format::of(operation.result)?.narrow(second) as i64);
    let value = match intrinsic {
        I::FPTOSI_SAT | I::FPTOUI_SAT => {
            return operation.convert(a.trunc(), intrinsic == I::FPTOSI_SAT, true);
        }
        I::LROUND | I::LLROUND => return operation.convert(a.round(), true, true),
        I::LRINT | I::LLRINT => return operation.convert(a.round_ties_even(), true, true),
        I::FREXP => return pair(split(a).0, split(a).1),
        I::SINCOS => return float_pair(a.sin(), a.cos()),
        I::MODF => return float_pair(if a.is_infinite() { 0.0 } else { a.fract() }.copysign(a), a.trunc()),
        I::MINIMUM | I::MAXIMUM if a.is_nan() || b.is_nan() => f64::NAN,
        I::MINNUM | I::MINIMUM | I::MINIMUMNUM => least(a, b),
        I::MAXNUM | I::MAXIMUM | I::MAXIMUMNUM => -least(-a, -b),
        I::CANONICALIZE => a,
        I::SQRT => a.sqrt(),
        I::FLOOR => a.floor(),
        I::CEIL => a.ceil(),
        I::TRUNC => a.trunc(),
        I::ROUND => a.round(),
        I::RINT | I::NEARBYINT | I::ROUNDEVEN => a.round_ties_even(),
        I::EXP => a.exp(),
        I::EXP2 => a.exp2(),
        I::EXP10 => 10f64.powf(a),
        I::LOG => a.ln(),
        I::LOG2 => a.log2(),
        I::LOG10 => a.log10(),
        I::POW => a.powf(b),
        I::SIN => a.sin(),
        I::COS => a.cos(),
        I::TAN => a.tan(),
        I::ASIN => a.asin(),
        I::ACOS => a.acos(),
        I::ATAN => a.atan(),
        I::ATAN2 => a.atan2(b),
        I::SINH => a.sinh(),
        I::COSH => a.cosh(),
        I::TANH => a.tanh(),
        _ => return None,
    };
    operation.round(value)
}
