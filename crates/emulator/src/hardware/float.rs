//! Floating-point formats. Every format widens exactly to `f64`, where the arithmetic happens.

use std::sync::LazyLock;

use num_bigint::BigUint;
use rustc_apfloat::ieee::{Double, Quad};
use rustc_apfloat::{Float as _, FloatConvert as _};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Specials {
    Ieee,
    /// No infinity; all ones is the NaN.
    TopIsNan,
    /// No infinity; the negative zero is the NaN.
    NegativeZeroIsNan,
    /// Every pattern is a number.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Float {
    pub bits: u8,
    mantissa: u8,
    bias: i16,
    specials: Specials,
}

/// In the order of the mode register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rounding {
    #[default]
    NearestEven,
    Up,
    Down,
    TowardZero,
}

impl Float {
    pub const F16: Float = Float { bits: 16, mantissa: 10, bias: 15, specials: Specials::Ieee };
    pub const BF16: Float = Float { bits: 16, mantissa: 7, bias: 127, specials: Specials::Ieee };
    pub const F32: Float = Float { bits: 32, mantissa: 23, bias: 127, specials: Specials::Ieee };
    pub const F64: Float = Float { bits: 64, mantissa: 52, bias: 1023, specials: Specials::Ieee };
    pub const FP8: Float = Float { bits: 8, mantissa: 3, bias: 7, specials: Specials::TopIsNan };
    pub const BF8: Float = Float { bits: 8, mantissa: 2, bias: 15, specials: Specials::Ieee };
    pub const FP8_FNUZ: Float =
        Float { bits: 8, mantissa: 3, bias: 8, specials: Specials::NegativeZeroIsNan };
    pub const BF8_FNUZ: Float =
        Float { bits: 8, mantissa: 2, bias: 16, specials: Specials::NegativeZeroIsNan };

    /// What an `f8f6f4` instruction's format field selects: fp8, bf8, fp6, bf6 and fp4.
    pub const BLOCK_FORMATS: [Float; 5] = [
        Float::FP8,
        Float::BF8,
        Float { bits: 6, mantissa: 3, bias: 1, specials: Specials::None },
        Float { bits: 6, mantissa: 2, bias: 3, specials: Specials::None },
        Float { bits: 4, mantissa: 1, bias: 1, specials: Specials::None },
    ];

    pub fn of(ty: wavec_analysis::ir::Type) -> Option<Float> {
        use wavec_analysis::ir::Type;
        [(Type::F16, Float::F16), (Type::BF16, Float::BF16), (Type::F32, Float::F32), (Type::F64, Float::F64)]
            .into_iter()
            .find_map(|(other, format)| (other == ty).then_some(format))
    }

    /// The IEEE NaN with the sign and payload that `bits` has.
    pub fn any_nan(self, bits: u64, signals: bool) -> u64 {
        let quiet = 1 << (self.mantissa - 1);
        self.top_exponent() | bits & (self.sign() | (quiet - 1)) | if signals { 1 } else { quiet }
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits - 1)
    }

    /// The bits of infinity, had the format one.
    fn top_exponent(self) -> u64 {
        self.sign() - (1 << self.mantissa)
    }

    pub fn smallest_normal(self) -> f64 {
        power_of_two(1 - i32::from(self.bias))
    }

    /// The largest value below one.
    pub fn almost_one(self) -> f64 {
        1.0 - power_of_two(-1 - i32::from(self.mantissa))
    }

    /// Exact, and a signalling NaN stays one.
    #[inline]
    pub fn widen(self, bits: u64) -> f64 {
        match self.bits {
            64 => f64::from_bits(bits),
            32 if !f32::from_bits(bits as u32).is_nan() => f32::from_bits(bits as u32).into(),
            _ => self.widen_by_fields(bits),
        }
    }

    fn widen_by_fields(self, bits: u64) -> f64 {
        let (negative, magnitude) = (bits & self.sign() != 0, bits & (self.sign() - 1));
        let (exponent, fraction) = (magnitude >> self.mantissa, magnitude & ((1 << self.mantissa) - 1));
        let value = match self.specials {
            Specials::Ieee if magnitude >= self.top_exponent() => {
                f64::from_bits(0x7ff << 52 | fraction << (52 - self.mantissa))
            }
            Specials::TopIsNan if magnitude == self.sign() - 1 => f64::NAN,
            Specials::NegativeZeroIsNan if negative && magnitude == 0 => f64::NAN,
            _ => {
                let significand = fraction | u64::from(exponent != 0) << self.mantissa;
                significand as f64
                    * power_of_two(exponent.max(1) as i32 - i32::from(self.bias + i16::from(self.mantissa)))
            }
        };
        if negative { -value } else { value }
    }

    /// Rounds to this format. Every NaN becomes the same one, since no program may rely on a payload.
    #[inline]
    pub fn narrow(self, value: f64, rounding: Rounding) -> u64 {
        match self.bits {
            _ if value.is_nan() => self.nan(),
            64 => value.to_bits(),
            32 if rounding == Rounding::NearestEven => (value as f32).to_bits().into(),
            _ => self.narrow_by_fields(value, rounding),
        }
    }

    fn narrow_by_fields(self, value: f64, rounding: Rounding) -> u64 {
        let negative = value.is_sign_negative();
        let away = rounding == if negative { Rounding::Down } else { Rounding::Up };
        let lowest = 1 - i32::from(self.bias);
        let exponent = (Float::F64.exponent(value) - 1023).clamp(lowest, 200);
        let scaled = value.abs() * power_of_two(i32::from(self.mantissa) - exponent);
        let rounded = match rounding {
            Rounding::NearestEven => scaled.round_ties_even(),
            _ if away => scaled.ceil(),
            _ => scaled.floor(),
        };
        let magnitude = (((exponent - lowest) as u64) << self.mantissa).saturating_add(rounded as u64);
        let largest = match self.specials {
            Specials::Ieee => self.top_exponent() - 1,
            Specials::TopIsNan => self.sign() - 2,
            Specials::NegativeZeroIsNan | Specials::None => self.sign() - 1,
        };
        let overflows = self.specials != Specials::None
            && (rounding == Rounding::NearestEven || away || value.is_infinite());
        let magnitude = magnitude.min(largest + u64::from(overflows));
        let unsigned_zero = magnitude == 0 && self.specials == Specials::NegativeZeroIsNan;
        magnitude | if negative && !unsigned_zero { self.sign() } else { 0 }
    }

    fn nan(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.top_exponent() | 1 << (self.mantissa - 1),
            Specials::TopIsNan => self.sign() - 1,
            Specials::NegativeZeroIsNan | Specials::None => self.sign(),
        }
    }

    /// Turns a denormal into the zero of its sign.
    #[inline]
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.top_exponent() == 0 { bits & self.sign() } else { bits }
    }

    /// The biased exponent that `value` has in this format; 0 for a denormal.
    pub fn exponent(self, value: f64) -> i32 {
        ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023 + i32::from(self.bias)).max(0)
    }

    /// The bit of `v_cmp_class` that `value` matches.
    pub fn class(self, value: f64) -> u32 {
        let rank = match value.abs() {
            size if size.is_nan() => return if is_signalling(value) { 1 } else { 2 },
            0.0 => 0,
            size if size < self.smallest_normal() => 1,
            f64::INFINITY => 3,
            _ => 2,
        };
        if value.is_sign_negative() { 32 >> rank } else { 64 << rank }
    }

    /// `a * b + c`, such that narrowing the result to this format rounds only once.
    #[inline]
    pub fn fma(self, a: f64, b: f64, c: f64) -> f64 {
        if self.bits == 64 {
            return a.mul_add(b, c);
        }
        // The product is exact. An inexact sum is rounded to odd, which keeps what a later rounding needs.
        let product = a * b;
        let sum = product + c;
        let from_c = sum - product;
        let error = (product - (sum - from_c)) + (c - from_c);
        match sum.to_bits() & 1 {
            0 if error > 0.0 => sum.next_up(),
            0 if error < 0.0 => sum.next_down(),
            _ => sum,
        }
    }

    /// How far `v_div_scale` moves an exponent.
    fn division_shift(self) -> i32 {
        if self.bits == 64 { 128 } else { 64 }
    }

    /// `v_div_scale`: `value`, which is one of the other two, scaled; and whether the quotient is.
    pub fn div_scale(self, value: f64, denominator: f64, numerator: f64) -> (f64, bool) {
        let up = power_of_two(self.division_shift());
        let only = |operand: f64, factor: f64| (if value == operand { value * factor } else { value }, true);
        let tiny = |x: f64| x.abs() < self.smallest_normal();
        let (huge_gap, tiny_numerator) = if self.bits == 64 { (768, 53) } else { (96, 23) };
        if numerator == 0.0 || denominator == 0.0 {
            (f64::NAN, false)
        } else if self.exponent(numerator) - self.exponent(denominator) >= huge_gap {
            only(denominator, up)
        } else if tiny(denominator) {
            (value * up, false)
        } else if tiny(1.0 / denominator) {
            if tiny(numerator / denominator) { only(denominator, 1.0 / up) } else { (value / up, false) }
        } else if tiny(numerator / denominator) {
            only(numerator, up)
        } else if self.exponent(numerator) <= tiny_numerator {
            (value * up, false)
        } else {
            (value, false)
        }
    }

    /// `v_div_fmas`: undoes the scaling of the quotient before it rounds.
    pub fn div_fmas(self, a: f64, b: f64, c: f64, scaled: bool) -> f64 {
        if !scaled {
            return self.fma(a, b, c);
        }
        let shift = if c.abs() >= 2.0 { self.division_shift() } else { -self.division_shift() };
        if self.bits < 64 {
            return self.fma(a, b, c) * power_of_two(shift);
        }
        let wide = |x: f64| -> Quad { Double::from_bits(x.to_bits().into()).convert(&mut false).value };
        let result: Double = wide(a).mul_add(wide(b), wide(c)).value.scalbn(shift).convert(&mut false).value;
        f64::from_bits(result.to_bits() as u64)
    }

    pub fn div_fixup(self, quotient: f64, denominator: f64, numerator: f64) -> f64 {
        let ordinary = |x: f64| x.is_finite() && x != 0.0;
        let exact = numerator / denominator;
        let gap = self.exponent(numerator) - self.exponent(denominator);
        if !ordinary(numerator) || !ordinary(denominator) {
            exact
        } else if gap < -i32::from(self.bias + i16::from(self.mantissa)) {
            0f64.copysign(exact)
        } else if quotient.is_finite() {
            quotient.copysign(exact)
        } else {
            f64::INFINITY.copysign(exact)
        }
    }
}

pub fn is_signalling(value: f64) -> bool {
    value.is_nan() && value.to_bits() & 1 << 51 == 0
}

/// For the exponents of normal numbers.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

pub fn ldexp(value: f64, exponent: i32) -> f64 {
    f64::from_bits(
        Double::from_bits(value.to_bits().into()).scalbn(exponent.clamp(-4096, 4096)).to_bits() as u64
    )
}

/// A fraction of magnitude in [0.5, 1) and an exponent; zero, infinity and NaN have the exponent 0.
pub fn frexp(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let exponent = Double::from_bits(value.to_bits().into()).ilogb() + 1;
    (ldexp(value, -exponent), exponent)
}

const TWO_OVER_PI_BITS: u32 = 1200;

/// By Machin's formula, in fixed point with guard bits.
static TWO_OVER_PI: LazyLock<BigUint> = LazyLock::new(|| {
    let precision = TWO_OVER_PI_BITS + 64;
    let arc_cotangent = |x: u32| {
        let (mut power, mut sums) = ((BigUint::from(1u8) << precision) / x, [BigUint::ZERO, BigUint::ZERO]);
        for term in 0..precision / 4 {
            sums[term as usize % 2] += &power / (2 * term + 1);
            power /= x * x;
        }
        &sums[0] - &sums[1]
    };
    let pi = arc_cotangent(5) * 16u8 - arc_cotangent(239) * 4u8;
    (BigUint::from(2u8) << (precision + TWO_OVER_PI_BITS)) / pi
});

/// `v_trig_preop_f64`: the 53 bits of 2/pi that segment `segment` of a range reduction needs.
pub fn trig_preop(value: f64, segment: u32) -> f64 {
    let exponent = Float::F64.exponent(value);
    let shift = (segment & 31) * 53 + (exponent - 1077).max(0) as u32;
    let window = (&*TWO_OVER_PI << (shift + 53) >> TWO_OVER_PI_BITS).iter_u64_digits().next().unwrap_or(0);
    ldexp((window & ((1 << 53) - 1)) as f64, -53 - shift as i32 + if exponent >= 1968 { 128 } else { 0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_agrees_with_the_half_crate() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let value = f32::from_bits(random.u32(..));
            if !value.is_nan() {
                let narrow = |format: Float| format.narrow(value.into(), Rounding::NearestEven) as u16;
                assert_eq!(narrow(Float::F16), half::f16::from_f32(value).to_bits(), "{value}");
                assert_eq!(narrow(Float::BF16), half::bf16::from_f32(value).to_bits(), "{value}");
            }
        }
    }

    #[test]
    fn small_formats_round_trip() {
        for format in [Float::FP8, Float::BF8, Float::FP8_FNUZ, Float::BF8_FNUZ] {
            for bits in (0..256).filter(|&bits| !format.widen(bits).is_nan()) {
                assert_eq!(format.narrow(format.widen(bits), Rounding::NearestEven), bits);
            }
        }
    }

    #[test]
    fn the_division_sequence_rounds_correctly() {
        let mut random = fastrand::Rng::with_seed(2);
        for format in [Float::F32, Float::F64] {
            let round = |value: f64| format.widen(format.narrow(value, Rounding::NearestEven));
            let fma = |a: f64, b: f64, c: f64| round(format.fma(a, b, c));
            for _ in 0..20_000 {
                let [top, bottom] = [(); 2].map(|()| format.widen(random.u64(..) >> (64 - format.bits)));
                let d = round(format.div_scale(bottom, bottom, top).0);
                let (n, scaled) = format.div_scale(top, bottom, top);
                let (n, first) = (round(n), round(1.0 / d));
                let inverse = fma(fma(-d, first, 1.0), first, first);
                let quotient = fma(fma(-d, round(n * inverse), n), inverse, round(n * inverse));
                let quotient = round(format.div_fmas(fma(-d, quotient, n), inverse, quotient, scaled));
                let got = round(format.div_fixup(quotient, bottom, top));
                assert_eq!(got.to_bits(), round(top / bottom).to_bits(), "{top:e} / {bottom:e}");
            }
        }
    }

    #[test]
    fn the_first_segment_is_two_over_pi() {
        assert_eq!(trig_preop(1.0, 0) + trig_preop(1.0, 1), std::f64::consts::FRAC_2_PI);
    }
}
