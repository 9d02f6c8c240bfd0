//! The numbers of a target: register files, occupancy, operand limits and immediate offsets.

use crate::Generation::{Gfx6, Gfx7, Gfx8, Gfx10, Gfx11, Gfx12};
use crate::{Feature, Op, Target};
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AgprKind {
    None,
    /// A second file of 256 registers that only matrix instructions and moves reach (gfx908).
    Separate,
    /// One file of 512 registers, the AGPRs following the VGPRs. Memory instructions reach them too.
    Unified,
}

/// The kinds of memory instruction whose immediate offsets differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OffsetKind {
    Scalar,
    ScalarBuffer,
    Lds,
    Flat,
    Global,
    Scratch,
    Buffer,
}

impl Target {
    /// The numbered SGPRs that code may name.
    pub fn addressable_sgprs(self) -> u32 {
        match self.generation() {
            _ if self.has(Feature::SgprInitBug) => 96,
            Gfx6 | Gfx7 => 104,
            generation if generation < Gfx10 => 102,
            _ => 106,
        }
    }

    /// What a kernel allocates above its numbered SGPRs for `vcc`, `flat_scratch` and `xnack_mask`.
    pub fn extra_sgprs(self, uses_vcc: bool, uses_flat_scratch: bool) -> u32 {
        let vcc = if uses_vcc { 2 } else { 0 };
        match self.generation() {
            Gfx6 | Gfx7 if uses_flat_scratch => 4,
            generation if !(Gfx8..Gfx10).contains(&generation) => vcc,
            _ if uses_flat_scratch || self.has(Feature::ArchitectedFlatScratch) => 6,
            _ if self.xnack().may_be_on() => 4,
            _ => vcc,
        }
    }

    /// The VGPRs that an instruction can name, and equally the AGPRs where there are any.
    pub fn addressable_vgprs(self) -> u32 {
        256
    }

    pub fn agpr_kind(self) -> AgprKind {
        match (self.has(Feature::MaiInsts), self.has(Feature::Gfx90aInsts)) {
            (false, _) => AgprKind::None,
            (true, false) => AgprKind::Separate,
            (true, true) => AgprKind::Unified,
        }
    }

    /// The vector registers that a wave allocates for these counts.
    pub fn total_vgprs(self, vgprs: u32, agprs: u32) -> u32 {
        match self.agpr_kind() {
            AgprKind::Unified if agprs > 0 => vgprs.next_multiple_of(4) + agprs,
            _ => vgprs.max(agprs),
        }
    }

    /// The number that the first register of an SGPR tuple is a multiple of.
    #[inline]
    pub fn sgpr_alignment(self, dwords: u8) -> u8 {
        if dwords > 2 { 4 } else { dwords.max(1) }
    }

    /// The number that the first register of a VGPR or AGPR tuple is a multiple of.
    #[inline]
    pub fn vgpr_alignment(self, dwords: u8) -> u8 {
        if dwords > 1 && self.has(Feature::VgprAlign2) { 2 } else { 1 }
    }

    fn per_wave_size(self, wave64: u32) -> u32 {
        wave64 * 64 / self.wave_size()
    }

    /// The step in which the hardware allocates VGPRs.
    pub fn vgpr_granule(self) -> u32 {
        self.per_wave_size(if self.has(Feature::Allocate15xvgprs) {
            12
        } else if self.has(Feature::Gfx90aInsts) || self.has(Feature::Gfx103Insts) {
            8
        } else {
            4
        })
    }

    /// The unit of the VGPR count in a kernel descriptor.
    pub fn vgpr_encoding_granule(self) -> u32 {
        let is_large = self.has(Feature::Gfx90aInsts) || self.has(Feature::Has1024AddressableVgprs);
        self.per_wave_size(if is_large { 8 } else { 4 })
    }

    /// The VGPRs of a SIMD, which its waves share.
    fn vgpr_file(self) -> u32 {
        self.per_wave_size(if self.has(Feature::Allocate15xvgprs) {
            768
        } else if self.has(Feature::Gfx90aInsts) || self.generation() >= Gfx10 {
            512
        } else {
            256
        })
    }

    /// The most waves that a SIMD holds.
    pub fn max_waves(self) -> u32 {
        match self.generation() {
            _ if self.has(Feature::Gfx90aInsts) => 8,
            generation if generation < Gfx10 => 10,
            _ if self.has(Feature::Gfx103Insts) => 16,
            _ => 20,
        }
    }

    /// The SIMDs among which the waves of a workgroup are spread.
    pub fn simds_per_workgroup(self) -> u32 {
        let is_half = self.generation() >= Gfx10 && !self.is_wgp_mode() && !self.has(Feature::Gfx1250Insts);
        if is_half { 2 } else { 4 }
    }

    /// True if a workgroup may span both compute units of a workgroup processor, and so two L0 caches.
    pub fn is_wgp_mode(self) -> bool {
        self.generation() >= Gfx10 && !self.has(Feature::Cumode)
    }

    /// The bytes of LDS that one workgroup may use.
    pub fn lds_size(self) -> u32 {
        self.lds_size_and_granule().0
    }

    /// The step, in bytes, in which the hardware allocates LDS.
    pub fn lds_granule(self) -> u32 {
        self.lds_size_and_granule().1
    }

    fn lds_size_and_granule(self) -> (u32, u32) {
        match self.generation() {
            _ if self.has(Feature::Addressablelocalmemorysize327680) => (327_680, 2048),
            _ if self.has(Feature::Addressablelocalmemorysize163840) => (163_840, 1280),
            Gfx6 => (32_768, 256),
            _ => (65_536, 512),
        }
    }

    /// Waves per SIMD, given the SGPRs with [`Target::extra_sgprs`] and the [`Target::total_vgprs`].
    pub fn occupancy(self, sgprs: u32, vgprs: u32) -> u32 {
        let by_vgprs = self.vgpr_file() / vgprs.max(1).next_multiple_of(self.vgpr_granule());
        let by_sgprs = match self.generation() {
            Gfx6 | Gfx7 => 512 / sgprs.max(1).next_multiple_of(8),
            generation if generation < Gfx10 => 800 / sgprs.max(1),
            _ => u32::MAX,
        };
        by_vgprs.min(by_sgprs).clamp(1, self.max_waves())
    }

    /// Waves per SIMD, as far as a workgroup's LDS and its size limit them.
    pub fn occupancy_with_lds(self, lds_bytes: u32, workgroup_size: u32) -> u32 {
        let units = if self.is_wgp_mode() { 2 } else { 1 };
        let waves = workgroup_size.div_ceil(self.wave_size()).max(1);
        let by_lds = (units * self.lds_size()).checked_div(lds_bytes).unwrap_or(u32::MAX);
        let by_slots = self.max_waves() * self.simds_per_workgroup() / waves;
        let by_barriers = if waves == 1 { u32::MAX } else { 16 * units };
        let groups = by_lds.min(by_slots).min(by_barriers);
        (groups * waves).div_ceil(self.simds_per_workgroup()).clamp(1, self.max_waves())
    }

    /// The waves that each SIMD must hold for one workgroup of this size to launch.
    pub fn min_waves(self, workgroup_size: u32) -> u32 {
        workgroup_size.div_ceil(self.wave_size()).div_ceil(self.simds_per_workgroup()).max(1)
    }

    /// The most [`Target::total_vgprs`] that leave room for `waves` waves.
    pub fn vgpr_budget(self, waves: u32) -> u32 {
        let limit = if self.agpr_kind() == AgprKind::Unified { 512 } else { 256 };
        let share = self.vgpr_file() / waves.clamp(1, self.max_waves());
        (share - share % self.vgpr_granule()).min(limit)
    }

    /// The most numbered SGPRs that leave room for `waves` waves, with every extra SGPR set aside.
    pub fn sgpr_budget(self, waves: u32) -> u32 {
        let waves = waves.clamp(1, self.max_waves());
        let with_extras = match self.generation() {
            _ if self.has(Feature::SgprInitBug) => 96,
            Gfx6 | Gfx7 => (512 / waves / 8 * 8).min(104),
            generation if generation < Gfx10 => 800 / waves / 16 * 16,
            _ => return self.addressable_sgprs(),
        };
        (with_extras - self.extra_sgprs(true, true)).min(self.addressable_sgprs())
    }

    /// The SGPRs that the dispatcher can fill with arguments.
    pub fn max_user_sgprs(self) -> u32 {
        if self.has(Feature::Gfx1250Insts) { 32 } else { 16 }
    }

    /// The bytes of scratch memory that one lane may use.
    pub fn max_scratch_size(self) -> u32 {
        let per_wave = match self.generation() {
            Gfx12 => 256 * ((1 << 18) - 1),
            Gfx11 => 256 * ((1 << 15) - 1),
            _ => 1024 * ((1 << 13) - 1),
        };
        per_wave / self.wave_size()
    }

    /// True if private memory is reached with `scratch_*` instructions rather than through a buffer.
    pub fn uses_flat_scratch(self) -> bool {
        self.has(Feature::ArchitectedFlatScratch)
            || self.has(Feature::EnableFlatScratch) && self.has(Feature::FlatScratchInsts)
    }

    /// How many different SGPRs and literals a VALU instruction may read, as a rule.
    #[inline]
    pub fn constant_bus_limit(self) -> u32 {
        if self.generation() >= Gfx10 { 2 } else { 1 }
    }

    /// The same for one operation: a 64-bit shift reads only one.
    #[inline]
    pub fn bus_limit_of(self, op: Op) -> u32 {
        match op {
            Op::V_LSHLREV_B64 | Op::V_LSHRREV_B64 | Op::V_ASHRREV_I64 => 1,
            _ => self.constant_bus_limit(),
        }
    }

    #[inline]
    pub fn has_vop3_literal(self) -> bool {
        self.has(Feature::Vop3Literal)
    }

    /// The byte offsets that are safe in an instruction, whatever its registers hold. It is narrower
    /// than the field where an erratum bites. Scalar offsets must be multiples of 4 before gfx8.
    pub fn offset_range(self, kind: OffsetKind) -> RangeInclusive<i32> {
        let generation = self.generation();
        let flat_max = match generation {
            _ if !self.has(Feature::FlatInstOffsets) => 0,
            Gfx10 => 2047,
            Gfx12 => (1 << 23) - 1,
            _ => 4095,
        };
        let signed = if flat_max == 0 { 0..=0 } else { !flat_max..=flat_max };
        match kind {
            OffsetKind::Scalar | OffsetKind::ScalarBuffer => match generation {
                Gfx6 => 0..=1020,
                Gfx7 => 0..=i32::MAX - 3,
                Gfx12 => 0..=(1 << 23) - 1,
                _ => 0..=(1 << 20) - 1,
            },
            OffsetKind::Lds => 0..=0xffff,
            OffsetKind::Buffer if generation >= Gfx12 => 0..=(1 << 23) - 1,
            OffsetKind::Buffer => 0..=4095,
            OffsetKind::Flat if self.has(Feature::FlatSegmentOffsetBug) => 0..=0,
            OffsetKind::Flat if generation < Gfx12 => 0..=flat_max,
            OffsetKind::Scratch
                if self.has(Feature::NegativeScratchOffsetBug)
                    || self.has(Feature::NegativeUnalignedScratchOffsetBug) =>
            {
                0..=flat_max
            }
            OffsetKind::Flat | OffsetKind::Global | OffsetKind::Scratch => signed,
        }
    }

    pub fn is_legal_offset(self, kind: OffsetKind, offset: i64) -> bool {
        let in_dwords =
            self.generation() < Gfx8 && matches!(kind, OffsetKind::Scalar | OffsetKind::ScalarBuffer);
        i32::try_from(offset).is_ok_and(|offset| self.offset_range(kind).contains(&offset))
            && !(in_dwords && offset % 4 != 0)
    }

    /// True if a scalar load may have both an SGPR offset and an immediate one.
    pub fn has_scalar_offset_with_immediate(self) -> bool {
        self.generation() > Gfx8
    }

    /// True if LDS instructions need `m0` set to all ones, as their bound.
    pub fn lds_needs_m0(self) -> bool {
        self.generation() <= Gfx8
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn budgets_reach_their_occupancy() {
        for target in Target::all().flat_map(|target| [target, target.with_wave_size(64)]) {
            let most = target.occupancy(if target.has(Feature::SgprInitBug) { 96 } else { 0 }, 0);
            for waves in 1..=most {
                let sgprs = target.sgpr_budget(waves) + target.extra_sgprs(true, false);
                assert!(target.occupancy(sgprs, target.vgpr_budget(waves)) >= waves, "{target:?} {waves}");
            }
        }
    }

    #[test]
    fn occupancy_follows_the_register_file() {
        let occupancy = |name, sgprs, vgprs| Target::new(name).unwrap().occupancy(sgprs, vgprs);
        assert_eq!(occupancy("gfx1100", 100, 96), 16);
        assert_eq!(occupancy("gfx1100", 100, 97), 12);
        assert_eq!(occupancy("gfx942", 102, 64), 7);
        assert_eq!(occupancy("gfx942", 20, 257), 1);
    }
}
