//! What keeps a SIMD from holding more waves of a kernel.

use crate::link::Entry;

/// Something that keeps a SIMD from holding one more wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OccupancyLimit {
    /// With the number to free.
    Vgprs(u32),
    Sgprs(u32),
    LdsBytes(u32),
    GroupSize,
}

/// Empty if the kernel has all the waves that the hardware allows.
pub fn occupancy_limits(entry: &Entry) -> Vec<OccupancyLimit> {
    let (target, waves, group_size) = (entry.target(), entry.occupancy(), entry.context.max_flat_group_size);
    if waves == target.max_waves() {
        return Vec::new();
    }
    // The least to take from `used` for `waves_with` to allow more.
    let to_free = |used: u32, waves_with: &dyn Fn(u32) -> u32| {
        (0..=used).find(|freed| waves_with(used - freed) > waves)
    };
    let vgprs = to_free(entry.total_vgprs(), &|vgprs| target.occupancy(0, vgprs));
    let sgprs = to_free(entry.total_sgprs(), &|sgprs| target.occupancy(sgprs, 0));
    let lds = to_free(entry.lds_size, &|bytes| target.occupancy_with_lds(bytes, group_size));
    let needed = |amount: Option<u32>| amount.filter(|&amount| amount > 0);
    let limits = [
        needed(vgprs).map(OccupancyLimit::Vgprs),
        needed(sgprs).map(OccupancyLimit::Sgprs),
        needed(lds).map(OccupancyLimit::LdsBytes),
        lds.is_none().then_some(OccupancyLimit::GroupSize),
    ];
    limits.into_iter().flatten().collect()
}

/// The most dynamic LDS with which the kernel keeps its occupancy.
pub fn spare_lds(entry: &Entry) -> u32 {
    let (target, waves) = (entry.target(), entry.occupancy());
    let sizes = (0..=target.lds_size()).rev().step_by(target.lds_granule() as usize);
    let mut fitting =
        sizes.filter(|&bytes| entry.occupancy_of_launch(bytes, entry.context.max_flat_group_size) >= waves);
    fitting.next().map_or(0, |bytes| bytes.saturating_sub(entry.lds_size))
}
