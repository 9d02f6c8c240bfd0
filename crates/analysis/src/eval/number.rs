//! Whole numbers, so that one formula serves narrow integers quickly and wide ones at all.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Neg, Rem, Shl, Shr, Sub};

use num_bigint::BigInt;

/// `i128` for types of at most 64 bits, `BigInt` for any.
pub trait Number:
    Clone
    + Ord
    + From<i64>
    + From<u64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// The one product that overflows `i128`, of two large `u64`, wraps to outside their range.
    fn times(self, other: Self) -> Self;

    /// The low 64 bits of a number that is not negative.
    fn low(&self) -> u64;

    /// The bits that a number needs that is not negative.
    fn length(&self) -> u32;

    #[inline]
    fn of(value: i64) -> Self {
        value.into()
    }

    #[inline]
    fn is_zero(&self) -> bool {
        *self == Self::of(0)
    }

    #[inline]
    fn mask(bits: u32) -> Self {
        (Self::of(1) << bits) - Self::of(1)
    }

    #[inline]
    fn wrap(self, bits: u32) -> Self {
        self & Self::mask(bits)
    }

    /// Reads zero-extended bits as a signed number.
    #[inline]
    fn signed(&self, bits: u32) -> Self {
        let sign = Self::of(1) << (bits - 1);
        (self.clone() ^ sign.clone()) - sign
    }

    /// The nearest number that the type holds.
    #[inline]
    fn saturate(self, bits: u32, signed: bool) -> Self {
        let max = Self::mask(bits - u32::from(signed));
        self.clamp(if signed { -max.clone() - Self::of(1) } else { Self::of(0) }, max)
    }

    /// The number with these 64-bit words, the lowest first.
    fn from_words(words: impl DoubleEndedIterator<Item = u64>) -> Self {
        words.rev().fold(Self::of(0), |high, word| high << 64 | word.into())
    }

    /// The 64-bit words of zero-extended bits, the lowest first.
    fn words(&self, bits: u32) -> impl Iterator<Item = u64> {
        (0..bits.div_ceil(64)).map(|index| (self.clone() >> (64 * index)).low())
    }
}

impl Number for i128 {
    #[inline]
    fn times(self, other: i128) -> i128 {
        self.wrapping_mul(other)
    }

    #[inline]
    fn low(&self) -> u64 {
        *self as u64
    }

    #[inline]
    fn length(&self) -> u32 {
        128 - self.leading_zeros()
    }
}

impl Number for BigInt {
    fn times(self, other: BigInt) -> BigInt {
        self * other
    }

    fn low(&self) -> u64 {
        self.iter_u64_digits().next().unwrap_or(0)
    }

    fn length(&self) -> u32 {
        self.bits() as u32
    }
}
