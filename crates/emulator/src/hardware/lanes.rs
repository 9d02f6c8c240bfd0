//! Which lane a lane reads in the cross-lane operations.

use crate::Fault;

/// The numbers of the set bits.
#[inline]
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The source lane under a DPP control, or `None` where it lies outside the row or the wave.
/// Row and bank masks, `bound_ctrl` and inactive sources are the caller's business.
pub fn dpp_source(control: u16, lane: usize, wave_size: usize) -> Result<Option<usize>, Fault> {
    let (row, column) = (lane & !15, lane & 15);
    let amount = usize::from(control & 15);
    Ok(match control {
        0..=0xff => Some(lane & !3 | usize::from(control) >> (2 * (lane & 3)) & 3),
        0x101..=0x10f => (column + amount < 16).then_some(lane + amount),
        0x111..=0x11f => (column >= amount).then(|| lane - amount),
        0x121..=0x12f => Some(row | (column + 16 - amount) & 15),
        0x130 => (lane + 1 < wave_size).then_some(lane + 1),
        0x134 => Some((lane + 1) % wave_size),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + wave_size - 1) % wave_size),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row | amount),
        0x160..=0x16f => Some(lane ^ amount),
        _ => return Err(Fault::unsupported(format_args!("DPP control {control:#x}"))),
    })
}

/// Whether DPP's row and bank masks let a lane write.
pub fn dpp_writes(row_mask: u8, bank_mask: u8, lane: usize) -> bool {
    row_mask >> (lane / 16) & 1 != 0 && bank_mask >> (lane / 4 % 4) & 1 != 0
}

pub fn dpp8_source(selectors: u32, lane: usize) -> usize {
    lane & !7 | (selectors >> (3 * (lane & 7)) & 7) as usize
}

/// `v_permlane16_b32`, or with `cross` `v_permlanex16_b32`. `selectors` is `src2 << 32 | src1`.
pub fn permlane16_source(selectors: u64, cross: bool, lane: usize) -> usize {
    (lane & !15) ^ if cross { 16 } else { 0 } | (selectors >> (4 * (lane & 15)) & 15) as usize
}

/// `ds_swizzle_b32`, on the targets that have its rotate and FFT modes.
pub fn swizzle_source(pattern: u16, lane: usize) -> usize {
    let (half, index) = (lane & 32, lane & 31);
    let pattern = usize::from(pattern);
    let mask = pattern & 31;
    half | match pattern {
        0xe000.. => usize::from((index as u8).reverse_bits() >> 3) >> mask.count_ones() | index & mask,
        0xc000.. => {
            let amount = pattern >> 5 & 31;
            let rotated = if pattern & 0x400 == 0 { index + amount } else { index + 32 - amount };
            index & mask | rotated & !mask & 31
        }
        0x8000.. => index & !3 | pattern >> (2 * (index & 3)) & 3,
        _ => (index & mask | pattern >> 5 & 31) ^ pattern >> 10 & 31,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shifts_stop_at_the_row_and_rotations_wrap() {
        assert_eq!(dpp_source(0x111, 17, 64), Ok(Some(16)));
        assert_eq!(dpp_source(0x111, 16, 64), Ok(None));
        assert_eq!(dpp_source(0x121, 16, 64), Ok(Some(31)));
        assert_eq!(dpp_source(0x142, 40, 64), Ok(Some(31)));
    }

    #[test]
    fn swizzles_stay_in_their_half() {
        assert_eq!(swizzle_source(0x401f, 33), 49);
        assert_eq!(swizzle_source(0x801b, 4), 7);
    }
}
