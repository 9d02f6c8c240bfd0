//! Casts between integers, floats and pointers.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{Cast, Flags, FloatPredicate, Inst, IntPredicate, Type, Value};

use crate::expand::Expander;

const WORD: f64 = 4294967296.0;

impl Expander<'_> {
    pub fn lower_cast(&self, inst: &Inst, cast: Cast) -> Value {
        let (value, to) = (inst.args[0], inst.ty);
        let from = self.ty(value);
        match cast {
            _ if from.is_float() && from.bits() > 64 => self.refuse_inst(inst),
            Cast::Trunc | Cast::ZExt | Cast::SExt => {
                self.unwords(to, &self.extended_words(value, to.dwords(), cast == Cast::SExt))
            }
            Cast::PtrToInt | Cast::PtrToAddr | Cast::IntToPtr => self.convert_pointer(cast, value, to),
            Cast::AddrSpace => self.cast_space(value, to, false),
            Cast::FpExt if from == Type::BF16 => self
                .fpext(self.bitcast(self.shl(self.zext(self.as_int(value), Type::I32), 16), Type::F32), to),
            Cast::FpExt => self.fpext(self.fpext(value, Type::F32), to),
            Cast::FpTrunc if from == Type::F32 => self.round_to_bfloat(value, inst.flags),
            Cast::FpTrunc if inst.flags.contains(Flags::APPROXIMATE) => {
                self.fptrunc(self.fptrunc(value, Type::F32), to)
            }
            Cast::FpTrunc => self.fptrunc(self.round_to_odd(value), to),
            Cast::FpToUi | Cast::FpToSi => self.float_to_integer(value, to, cast),
            Cast::UiToFp | Cast::SiToFp => self.integer_to_float(value, to, cast),
            Cast::Bitcast => self.lower_bitcast(value, to),
        }
    }

    fn round_to_bfloat(&self, value: Value, flags: Flags) -> Value {
        let bits = self.as_int(value);
        let mut rounded = self.add(self.add(bits, self.and(self.lshr(bits, 16), 1)), 0x7fff);
        if !flags.contains(Flags::NO_NANS) {
            rounded = self.select(self.is_nan(value), self.or(bits, 0x40_0000), rounded);
        }
        self.bitcast(self.trunc(self.lshr(rounded, 16), Type::I16), Type::BF16)
    }

    /// A `float` whose last bit records any inexactness, so that rounding it again is harmless.
    fn round_to_odd(&self, value: Value) -> Value {
        let nearest = self.fptrunc(value, Type::F32);
        let (back, bits) = (self.fpext(nearest, Type::F64), self.as_int(nearest));
        let rounded_up = self.fcmp(FloatPredicate::Ogt, self.fabs(back), self.fabs(value));
        let truncated = self.sub(bits, self.zext(rounded_up, Type::I32));
        self.bitcast(
            self.or(truncated, self.zext(self.fcmp(FloatPredicate::One, back, value), Type::I32)),
            Type::F32,
        )
    }

    /// `llvm.fptrunc.round`: rounds to nearest, then steps to the neighbour if that was the wrong way.
    pub fn round_directed(&self, value: Value, to: Type, mode: &str) -> Value {
        let nearest = self.fptrunc(value, to);
        let (back, bits) = (self.fpext(nearest, self.ty(value)), self.as_int(nearest));
        let one_by_sign = || self.or(self.sign_mask(bits), 1);
        let (is_wrong, step) = match mode {
            "round.tonearest" => return nearest,
            "round.towardzero" => (
                self.fcmp(FloatPredicate::Ogt, self.fabs(back), self.fabs(value)),
                self.number(self.ty(bits), -1),
            ),
            "round.upward" => (self.fcmp(FloatPredicate::Olt, back, value), one_by_sign()),
            "round.downward" => (self.fcmp(FloatPredicate::Ogt, back, value), self.neg(one_by_sign())),
            _ => return self.refuse(format!("the rounding mode `{mode}` is not supported"), to),
        };
        self.bitcast(self.select(is_wrong, self.add(bits, step), bits), to)
    }

    fn float_to_integer(&self, value: Value, to: Type, cast: Cast) -> Value {
        let (from, signed) = (self.ty(value), cast == Cast::FpToSi);
        if from == Type::BF16 {
            return self.cast(cast, self.fpext(value, Type::F32), to);
        }
        if from == Type::F16 || to.bits() < 32 {
            let value = if from == Type::F16 { self.fpext(value, Type::F32) } else { value };
            return self.resize(self.cast(cast, value, Type::I32), to, signed);
        }
        if to.bits() > 64 {
            return self.float_to_wide(self.fpext(value, Type::F64), to, signed);
        }
        // A negative `float` has too few bits to hold its own low word.
        let by_magnitude = signed && from == Type::F32;
        let whole = self.unary(Intrinsic::TRUNC, value);
        let whole = if by_magnitude { self.fabs(whole) } else { whole };
        let high = self.unary(Intrinsic::FLOOR, self.fmul(whole, 1.0 / WORD));
        let low = self.cast(Cast::FpToUi, self.fma(high, -WORD, whole), Type::I32);
        let mut result =
            self.join(low, self.cast(if by_magnitude { Cast::FpToUi } else { cast }, high, Type::I32));
        if by_magnitude {
            let sign = self.sign_mask(self.as_int(value));
            result = self.negate_if(self.join(sign, sign), result);
        }
        self.trunc(result, to)
    }

    fn float_to_wide(&self, value: Value, to: Type, signed: bool) -> Value {
        let exponent = self.call(Intrinsic::AMDGCN_FREXP_EXP, Type::I32, &[value]);
        let shift = self.smax(self.add(exponent, -64), 0);
        let top = self.cast(Cast::FpToUi, self.ldexp(self.fabs(value), self.neg(shift)), Type::I64);
        let magnitude = self.shl(self.zext(top, to), self.zext(shift, to));
        if signed {
            self.negate_if(self.sext(self.fcmp(FloatPredicate::Olt, value, 0.0), to), magnitude)
        } else {
            magnitude
        }
    }

    fn integer_to_float(&self, value: Value, to: Type, cast: Cast) -> Value {
        let (width, signed) = (self.width(value), cast == Cast::SiToFp);
        if width == 1 {
            return self.select(value, if signed { -1.0 } else { 1.0 }, self.number(to, 0.0));
        }
        let bits = if signed { self.signed_bits(value) } else { self.active_bits(value) };
        // Whatever `float` must round is out of the range of `half` anyway.
        if to == Type::F16 || to == Type::BF16 && bits <= 24 {
            return self.fptrunc(self.cast(cast, value, Type::F32), to);
        }
        if bits <= 32 && to == Type::BF16 {
            // Folding the low byte into one sticky bit leaves a number that `float` holds exactly.
            let word = self.resize(value, Type::I32, signed);
            let folded = self.and(self.or(word, self.add(self.and(word, 0xff), 0xff)), !0xff);
            let is_exact =
                self.icmp(IntPredicate::Ult, self.add(word, if signed { 1 << 23 } else { 0 }), 1 << 24);
            return self.fptrunc(self.cast(cast, self.select(is_exact, word, folded), Type::F32), to);
        }
        if bits <= 32 {
            return self.cast(cast, self.resize(value, Type::I32, signed), to);
        }
        if width <= 64 && to == Type::F64 {
            let (low, high) = self.halves(self.resize(value, Type::I64, signed));
            return self.fma(self.cast(cast, high, to), WORD, self.cast(Cast::UiToFp, low, to));
        }
        let value = self.resize(value, Type::Int(width.next_multiple_of(32).max(64)), signed);
        if !signed {
            return self.normalize_and_convert(value, to);
        }
        let magnitude = self.normalize_and_convert(self.total(Intrinsic::ABS, value), to);
        self.select(self.icmp(IntPredicate::Slt, value, 0), self.fneg(magnitude), magnitude)
    }

    /// Converts the leading bits, with one more that says whether any other is set.
    fn normalize_and_convert(&self, value: Value, to: Type) -> Value {
        let (ty, kept) = (self.ty(value), if to == Type::F64 { 2 } else { 1 });
        let dropped = ty.bits() - 32 * kept as u32;
        let zeros = if ty == Type::I64 && to != Type::BF16 {
            self.total(Intrinsic::CTLZ, self.halves(value).1)
        } else {
            self.trunc(self.total(Intrinsic::CTLZ, self.or(value, 1)), Type::I32)
        };
        let words = self.words(self.shl(value, self.zext(zeros, ty)));
        let (rest, top) = words.split_at(words.len().saturating_sub(kept));
        let mut sticky = rest.iter().fold(self.i32(0), |any, &word| self.or(any, word));
        let mut top = self.unwords(Type::Int(32 * kept as u32), top);
        let mut exponent = self.sub(self.i32(dropped), zeros);
        if to == Type::BF16 {
            (sticky, top, exponent) =
                (self.or(sticky, self.and(top, 0xff)), self.lshr(top, 8), self.add(exponent, 8));
        }
        let top = self.or(top, self.zext(self.umin(sticky, 1), self.ty(top)));
        let exact = if to == Type::BF16 { Type::F32 } else { to };
        self.fptrunc(self.ldexp(self.cast(Cast::UiToFp, top, exact), exponent), to)
    }

    /// `llvm.fptosi.sat` and `llvm.fptoui.sat`.
    pub fn convert_saturating(&self, value: Value, to: Type, signed: bool) -> Value {
        let value = if self.width(value) == 16 { self.fpext(value, Type::F32) } else { value };
        let limit = 2f64.powi(to.bits() as i32 - i32::from(signed));
        let (cast, least, greatest) = match signed {
            true => {
                (Cast::FpToSi, self.signed_limit(self.number(to, -1)), self.signed_limit(self.bits(to, 0)))
            }
            false => (Cast::FpToUi, self.bits(to, 0), self.number(to, -1)),
        };
        let too_low = self.fcmp(FloatPredicate::Ole, value, if signed { -limit } else { 0.0 });
        let result = self.select(too_low, least, self.cast(cast, value, to));
        let result = self.select(self.fcmp(FloatPredicate::Oge, value, limit), greatest, result);
        self.select(self.is_nan(value), 0, result)
    }
}
