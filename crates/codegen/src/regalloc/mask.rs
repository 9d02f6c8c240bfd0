//! Sets of registers of one bank.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

/// Bit N stands for register N.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mask([u64; 4]);

impl Mask {
    pub const EMPTY: Mask = Mask([0; 4]);
    pub const ALL: Mask = Mask([u64::MAX; 4]);

    /// The lowest `count` registers.
    #[inline]
    pub fn below(count: u32) -> Mask {
        Mask(std::array::from_fn(|word| match count.saturating_sub(64 * word as u32) {
            bits @ 0..64 => (1 << bits) - 1,
            _ => u64::MAX,
        }))
    }

    #[inline]
    pub fn span(first: u32, count: u32) -> Mask {
        if count >= 64 || first % 64 + count > 64 || first >= 256 {
            return Mask::below(first + count) - Mask::below(first);
        }
        let bits = ((1 << count) - 1) << (first % 64);
        Mask(std::array::from_fn(|word| if word as u32 == first / 64 { bits } else { 0 }))
    }

    /// The registers whose number leaves `remainder` when divided by `step`, a power of two up to 64.
    #[inline]
    pub fn every(step: u32, remainder: u32) -> Mask {
        let pattern = match step {
            1 => u64::MAX,
            2 => 0x5555_5555_5555_5555,
            4 => 0x1111_1111_1111_1111,
            _ => (0..64).step_by(step as usize).fold(0, |bits, bit| bits | 1 << bit),
        };
        Mask([pattern << remainder; 4])
    }

    #[inline]
    pub fn has(&self, reg: u32) -> bool {
        self.0.get(reg as usize / 64).is_some_and(|word| word >> (reg % 64) & 1 != 0)
    }

    #[inline]
    pub fn insert(&mut self, reg: u32) {
        self.0[reg as usize / 64] |= 1 << (reg % 64);
    }

    #[inline]
    pub fn remove(&mut self, reg: u32) {
        self.0[reg as usize / 64] &= !(1 << (reg % 64));
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0[0] | self.0[1] | self.0[2] | self.0[3] == 0
    }

    #[inline]
    pub fn meets(self, other: Mask) -> bool {
        !(self & other).is_empty()
    }

    #[inline]
    pub fn covers(self, other: Mask) -> bool {
        (other - self).is_empty()
    }

    pub fn count(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    #[inline]
    pub fn first(self) -> Option<u32> {
        let word = self.0.iter().position(|&word| word != 0)?;
        Some(64 * word as u32 + self.0[word].trailing_zeros())
    }

    /// One more than the highest register.
    pub fn end(self) -> u32 {
        let last = self.0.iter().rposition(|&word| word != 0);
        last.map_or(0, |word| 64 * word as u32 + 64 - self.0[word].leading_zeros())
    }

    /// The registers that lie `distance` below one of the set.
    #[inline]
    pub fn down(self, distance: u32) -> Mask {
        if distance == 0 {
            return self;
        }
        let word =
            |index: usize| u128::from(self.0.get(index + distance as usize / 64).copied().unwrap_or(0));
        Mask(std::array::from_fn(|index| ((word(index + 1) << 64 | word(index)) >> (distance % 64)) as u64))
    }

    /// Where a tuple can start so that all of it is in the set.
    #[inline]
    pub fn starts(self, len: u32, align: u32) -> Mask {
        let (mut starts, mut covered) = (self, 1);
        while covered < len {
            let step = covered.min(len - covered);
            starts = starts & starts.down(step);
            covered += step;
        }
        starts & Mask::every(align, 0)
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = u32> {
        let (mut word, mut bits) = (0, self.0[0]);
        std::iter::from_fn(move || {
            while bits == 0 {
                word += 1;
                bits = *self.0.get(word)?;
            }
            let bit = bits.trailing_zeros();
            bits &= bits - 1;
            Some(64 * word as u32 + bit)
        })
    }
}

impl BitOr for Mask {
    type Output = Mask;

    #[inline]
    fn bitor(self, other: Mask) -> Mask {
        Mask([self.0[0] | other.0[0], self.0[1] | other.0[1], self.0[2] | other.0[2], self.0[3] | other.0[3]])
    }
}

impl BitAnd for Mask {
    type Output = Mask;

    #[inline]
    fn bitand(self, other: Mask) -> Mask {
        Mask([self.0[0] & other.0[0], self.0[1] & other.0[1], self.0[2] & other.0[2], self.0[3] & other.0[3]])
    }
}

impl Sub for Mask {
    type Output = Mask;

    #[inline]
    fn sub(self, other: Mask) -> Mask {
        self & Mask([!other.0[0], !other.0[1], !other.0[2], !other.0[3]])
    }
}

impl BitOrAssign for Mask {
    #[inline]
    fn bitor_assign(&mut self, other: Mask) {
        *self = *self | other;
    }
}

impl SubAssign for Mask {
    #[inline]
    fn sub_assign(&mut self, other: Mask) {
        *self = *self - other;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tuples_start_where_all_their_registers_are_free() {
        let free = Mask::span(3, 4) | Mask::span(61, 9) | Mask::span(252, 4);
        assert_eq!(free.starts(4, 1).iter().collect::<Vec<_>>(), [3, 61, 62, 63, 64, 65, 66, 252]);
        assert_eq!(free.starts(3, 4).iter().collect::<Vec<_>>(), [4, 64, 252]);
        assert_eq!((free.first(), free.end(), free.count()), (Some(3), 256, 17));
    }
}
