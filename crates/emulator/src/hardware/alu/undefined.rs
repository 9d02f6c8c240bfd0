//! Which bits of a result are undefined, found by evaluating the formula at a few telling points.

use super::{Alu, Bits, Context, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spread {
    /// Any undefined bit spoils the whole result.
    Everywhere,
    /// Each result bit depends on one bit of each source at most, once the sources in the mask
    /// (shift amounts, selectors) are defined.
    Bitwise(u8),
    /// A result bit depends only on source bits that land at or below it, as in a sum. The mask is as above.
    Upward(u8),
    /// The result is defined if it is the same at the sources' least and greatest values.
    Monotone,
    /// The result is defined if the sources differ in a defined bit.
    Equality,
    /// Only the byte of source 0 that `detail` names matters.
    Byte,
}

impl Alu {
    /// The undefined bits of the result, and whether the carry is undefined.
    #[cold]
    pub(super) fn undefined_bits(&self, sources: [Bits; 3], context: &Context) -> (u64, bool) {
        let undefined: [u64; 3] = std::array::from_fn(|i| sources[i].undefined & self.src[i].mask());
        let spoiled = (0..3).fold(0, |mask, i| mask | u8::from(undefined[i] != 0) << i);
        if spoiled == 0 {
            return (0, false);
        }
        // The bits of the result that vary as each source's `varied` bits are all cleared or all set.
        let variation = |varied: [u64; 3], inverted: [u64; 3]| {
            let (mut ones, mut zeros) = (0, 0);
            for corner in (0..8).filter(|corner| corner & !spoiled == 0) {
                let point = std::array::from_fn(|i| {
                    let chosen = if corner >> i & 1 != 0 { !inverted[i] } else { inverted[i] };
                    sources[i].value & !undefined[i] | chosen & varied[i]
                });
                let result = self.evaluate(point, context).0;
                (ones, zeros) = (ones | result, zeros | !result);
            }
            ones & zeros
        };
        let bits = match self.spread {
            Spread::Bitwise(control) if control & spoiled == 0 => variation(undefined, [0; 3]),
            Spread::Upward(control) if control & spoiled == 0 && !context.clamp => {
                let lowest = variation(undefined.map(|bits| bits & bits.wrapping_neg()), [0; 3]);
                lowest | lowest.wrapping_neg()
            }
            Spread::Monotone => {
                let signs = self.src.map(|ty| if let Type::Signed(bits) = ty { 1 << (bits - 1) } else { 0 });
                if variation(undefined, signs) == 0 { 0 } else { u64::MAX }
            }
            Spread::Equality => {
                let known = self.src[0].mask() & !undefined[0] & !undefined[1];
                u64::from((sources[0].value ^ sources[1].value) & known == 0)
            }
            Spread::Byte if undefined[0] >> (8 * self.detail) & 0xff == 0 => 0,
            _ => u64::MAX,
        };
        (bits & self.dst.mask(), true)
    }
}
