//! The bits of integer and float literals.

use num_bigint::{BigInt, Sign};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float as _, FloatConvert, Round, Status};
use wavec_ir_syntax::decimal;

use crate::ir::Float;

/// Reading a decimal number takes quadratic time.
const MAX_DIGITS: usize = 20_000;

/// The low 64 bits of a decimal literal of at most 128 bits.
#[inline]
pub(crate) fn small_integer(text: &str) -> Option<u64> {
    decimal(text.as_bytes()).map(u64::from).or_else(|| Some(text.parse::<i128>().ok()? as u64))
}

/// The little-endian bytes of any integer literal, cut to `bits`.
pub(crate) fn integer(text: &str, bits: u32) -> Result<Vec<u8>, String> {
    let value = match text.split_once("0x") {
        Some((signedness, digits)) => BigInt::parse_bytes(digits.as_bytes(), 16).map(|value| {
            // The highest bit that is set is the sign of an `s0x` literal.
            if signedness == "s" && value.bits() > 0 {
                &value - (BigInt::from(1) << value.bits())
            } else {
                value
            }
        }),
        None if text.len() > MAX_DIGITS => {
            return Err(format!("a decimal number may have at most {MAX_DIGITS} digits"));
        }
        None => text.parse().ok(),
    };
    let value = value.ok_or("this is not a number")?;
    let mut bytes = value.to_signed_bytes_le();
    bytes.resize(bits.div_ceil(8) as usize, if value.sign() == Sign::Minus { 0xff } else { 0 });
    if let Some(last) = bytes.last_mut() {
        *last &= 0xff >> (bits.next_multiple_of(8) - bits);
    }
    Ok(bytes)
}

/// `None` if the literal is malformed, or is no value of this type.
pub(crate) fn float(text: &str, ty: Float) -> Option<u128> {
    let hex = |digits: &str| {
        u128::from_str_radix(digits, 16).ok().filter(|bits| ty.bits() == 128 || bits >> ty.bits() == 0)
    };
    match (text.as_bytes(), ty) {
        ([b'f', b'0', b'x', ..], _)
        | ([b'0', b'x', b'H', ..], Float::Half)
        | ([b'0', b'x', b'R', ..], Float::BFloat)
        | ([b'0', b'x', b'K', ..], Float::X86Fp80) => hex(&text[3..]),
        // These two are written with the low half first.
        ([b'0', b'x', b'L', ..], Float::Fp128) | ([b'0', b'x', b'M', ..], Float::PpcFp128) => {
            hex(&text[3..]).map(|bits| if text.len() > 3 + 16 { bits.rotate_left(64) } else { bits })
        }
        ([b'0', b'x', ..], _) if !text.bytes().any(|byte| matches!(byte, b'p' | b'P')) => {
            let double = u64::from_str_radix(&text[2..], 16).ok()?;
            match ty {
                Float::Double => Some(double.into()),
                Float::Single => narrowed::<Single>(double),
                Float::Half => narrowed::<Half>(double),
                Float::BFloat => narrowed::<BFloat>(double),
                _ => None,
            }
        }
        (_, Float::Single) if is_decimal(text) => {
            text.parse::<f32>().ok().filter(|x| x.is_finite()).map(|x| x.to_bits().into())
        }
        (_, Float::Double) if is_decimal(text) => text.parse::<f64>().ok().map(|x| x.to_bits().into()),
        (_, Float::Half) => rounded::<Half>(text),
        (_, Float::BFloat) => rounded::<BFloat>(text),
        (_, Float::Single) => rounded::<Single>(text),
        (_, Float::Double) => rounded::<Double>(text),
        (_, Float::X86Fp80) => rounded::<X87DoubleExtended>(text),
        (_, Float::Fp128) => rounded::<Quad>(text),
        (_, Float::PpcFp128) => rounded::<Double>(text),
    }
}

fn is_decimal(text: &str) -> bool {
    !text.bytes().any(|byte| matches!(byte, b'x' | b'n'))
}

/// A narrower float that is written as a double must not lose a bit.
fn narrowed<F: rustc_apfloat::Float>(bits: u64) -> Option<u128>
where
    Double: FloatConvert<F>,
{
    let double = Double::from_bits(bits.into());
    if double.is_nan() {
        // A conversion would make a signalling NaN quiet.
        let (payload, dropped) = (u128::from(bits) & ((1 << 52) - 1), Double::PRECISION - F::PRECISION);
        let infinity = if double.is_negative() { -F::INFINITY } else { F::INFINITY };
        return (payload.trailing_zeros() as usize >= dropped)
            .then(|| infinity.to_bits() | payload >> dropped);
    }
    let mut loses = false;
    let narrow: F = double.convert(&mut loses).value;
    (!loses).then(|| narrow.to_bits())
}

/// Decimal and C99 hexadecimal numbers, infinities, and NaNs with a payload.
fn rounded<F: rustc_apfloat::Float>(text: &str) -> Option<u128> {
    let magnitude = text.trim_start_matches(['+', '-']);
    let payload = |prefix| {
        let digits = magnitude.strip_prefix(prefix)?.strip_suffix(')')?;
        u128::from_str_radix(digits, 16).ok().filter(|payload| payload >> (F::PRECISION - 2) == 0)
    };
    let value = match magnitude.as_bytes() {
        b"inf" => F::INFINITY,
        b"qnan" => F::NAN,
        [b'n', ..] => F::qnan(Some(payload("nan(0x")?)),
        [b's', ..] => F::snan(Some(payload("snan(0x")?)),
        _ if magnitude.len() > MAX_DIGITS => return None,
        _ => {
            let parsed = F::from_str_r(magnitude, Round::NearestTiesToEven).ok()?;
            (!parsed.status.contains(Status::OVERFLOW)).then_some(parsed.value)?
        }
    };
    Some(if text.starts_with('-') { -value } else { value }.to_bits())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_in_every_spelling() {
        for (text, ty, bits) in [
            ("1.5", Float::Half, Some(0x3e00)),
            ("-0.0", Float::BFloat, Some(0x8000)),
            ("0x3FF8000000000000", Float::Single, Some(0x3fc0_0000)),
            ("0x3FF8000000000001", Float::Single, None),
            ("0x7FF0000020000000", Float::Single, Some(0x7f80_0001)),
            ("0xH3C00", Float::Single, None),
            ("0xL00000000000000003FFF000000000000", Float::Fp128, Some(0x3fff << 112)),
            ("f0x3F22F983", Float::Single, Some(0x3f22_f983)),
            ("0x1.8p1", Float::Single, Some(0x4040_0000)),
            ("-inf", Float::Half, Some(0xfc00)),
            ("+qnan", Float::Single, Some(0x7fc0_0000)),
            ("+nan(0x3F)", Float::BFloat, Some(0x7fff)),
            ("-snan(0x1)", Float::Single, Some(0xff80_0001)),
            ("1.0e10", Float::Half, None),
        ] {
            assert_eq!(float(text, ty), bits, "{text}");
        }
    }

    #[test]
    fn integers_wrap_to_their_width() {
        assert_eq!(integer("-2", 12), Ok(vec![0xfe, 0x0f]));
        assert_eq!(integer("s0x0F", 16), Ok(vec![0xff, 0xff]));
        assert_eq!(integer("u0x1FF", 8), Ok(vec![0xff]));
    }
}
