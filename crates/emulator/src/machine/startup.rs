//! The state in which the dispatcher starts a wave, as the kernel descriptor asks for it.

use wavec_isa::{AgprKind, Feature, Generation, Operand, Reg, Target};

use super::address::{FLAT_SCRATCH_BASE, SCRATCH_BASE};
use super::code_object::Descriptor;
use super::counters::Counters;
use super::wave::{Allocation, UNDEFINED, Wave};
use crate::Fault;
use crate::hardware::alu::{Bits, Mode};
use crate::memory::Memory;
use crate::placement::Placement;

/// Bytes for each lane that a kernel with a dynamic stack gets beyond its fixed size.
const DYNAMIC_STACK: u32 = 64 << 10;
/// A kernel with preloaded arguments starts with this many bytes for firmware that cannot preload.
const PRELOAD_HEADER: u64 = 256;

pub struct Startup {
    pub target: Target,
    pub allocation: Allocation,
    descriptor: Descriptor,
    user_sgprs: Vec<Bits>,
    group_size: [u32; 3],
}

fn field(word: u32, low: u32, width: u32) -> u32 {
    word >> low & ((1 << width) - 1)
}

/// A resource for the dispatch's scratch memory: swizzled, and indexed by the lane.
pub fn scratch_resource(target: Target) -> [u64; 2] {
    let index_stride = if target.wave_size() == 64 { 3 } else { 2 };
    [SCRATCH_BASE | 1 << 63, 0xffff_ffff | index_stride << 53 | 1 << 55]
}

/// A wave with nothing defined but what the hardware itself provides.
pub fn blank_wave(target: Target, allocation: Allocation) -> Wave {
    let mut wave = Wave::new(target.wave_size() as usize, allocation, Counters::new(target));
    wave.set_scalar(Reg::FLAT_SCRATCH_BASE, 2, Bits::defined(FLAT_SCRATCH_BASE));
    wave
}

/// gfx12 has no switches for NaNs: a clamp makes them zero, and a minimum prefers a number to any.
pub fn fit_mode(mode: Mode, target: Target) -> Mode {
    if target.generation() >= Generation::Gfx12 { Mode(mode.0 & 0xff | 0x100) } else { mode }
}

impl Startup {
    pub fn new(
        target: Target,
        descriptor: Descriptor,
        placement: &Placement,
        memory: &Memory,
        group_size: [u32; 3],
    ) -> Result<Startup, Fault> {
        let target = target.with_wave_size(if field(descriptor.properties, 10, 1) == 1 { 32 } else { 64 });
        if placement.lds_size > target.lds_size() {
            let (wanted, limit) = (placement.lds_size, target.lds_size());
            return Err(Fault::invalid(format!(
                "the launch takes {wanted} bytes of LDS, but {} has {limit}",
                target.name()
            )));
        }
        let user_sgprs = user_sgprs(target, &descriptor, placement, memory)?;
        Ok(Startup {
            target,
            allocation: allocation(target, &descriptor)?,
            descriptor,
            user_sgprs,
            group_size,
        })
    }

    pub fn waves_per_group(&self) -> u32 {
        self.group_size.iter().product::<u32>().div_ceil(self.target.wave_size())
    }

    pub fn wave(&self, group: [u32; 3], index: u32) -> Wave {
        let Descriptor { rsrc1, rsrc2, .. } = self.descriptor;
        let mut wave = blank_wave(self.target, self.allocation);
        let skips_header = self.descriptor.preload & 0x7f != 0 && !self.target.has(Feature::Gfx1250Insts);
        wave.pc = self.descriptor.entry + if skips_header { PRELOAD_HEADER } else { 0 };
        wave.mode = fit_mode(
            Mode(field(rsrc1, 12, 8) | field(rsrc1, 21, 1) << 8 | field(rsrc1, 23, 1) << 9),
            self.target,
        );
        let has_scratch = field(rsrc2, 0, 1) == 1;
        if has_scratch {
            let stack = DYNAMIC_STACK * field(self.descriptor.properties, 11, 1);
            wave.scratch_size =
                self.descriptor.scratch_size.min(self.target.max_scratch_size()).next_multiple_of(4) + stack;
        }
        wave.scratch_offset = (index + 1) << 24;

        let mut system: Vec<u32> =
            (0..3).filter(|&axis| field(rsrc2, 7 + axis, 1) == 1).map(|axis| group[axis as usize]).collect();
        if self.target.has(Feature::ArchitectedSgprs) {
            system.clear();
            for (number, value) in
                [(6, 0), (7, group[1] & 0xffff | group[2] << 16), (8, index << 25), (9, group[0])]
            {
                wave.set_scalar(Reg::TTMP0.offset(number), 1, Bits::defined(value.into()));
            }
        }
        if field(rsrc2, 10, 1) == 1 {
            system.push(u32::from(index == 0) << 31 | index << 20 | self.waves_per_group());
        }
        if has_scratch && !self.target.has(Feature::ArchitectedFlatScratch) {
            system.push(wave.scratch_offset);
        }
        let system = system.into_iter().map(|value| Bits::defined(value.into()));
        for (number, bits) in self.user_sgprs.iter().copied().chain(system).enumerate() {
            wave.set_scalar(Reg::sgpr(number as u16), 1, bits);
        }
        self.set_work_items(&mut wave, index);
        wave
    }

    fn set_work_items(&self, wave: &mut Wave, index: u32) {
        let [width, height, depth] = self.group_size;
        let axes = field(self.descriptor.rsrc2, 11, 2).min(2) as usize + 1;
        let first = index * self.target.wave_size();
        let items = first..(width * height * depth).min(first + self.target.wave_size());
        wave.set_lane_mask(Reg::EXEC, Bits::defined(u64::MAX >> (64 - items.len())));
        for (lane, item) in items.enumerate() {
            let ids = [item % width, item / width % height, item / width / height];
            let mut set = |number: usize, id: u32| {
                wave.write(Operand::Reg(Reg::vgpr(number as u16), 1), lane, Bits::defined(id.into()))
            };
            if self.target.has(Feature::PackedTid) {
                set(0, (0..axes).map(|axis| ids[axis] << (10 * axis)).sum());
            } else {
                (0..axes).for_each(|axis| set(axis, ids[axis]));
            }
        }
    }
}

fn allocation(target: Target, descriptor: &Descriptor) -> Result<Allocation, Fault> {
    let total = (field(descriptor.rsrc1, 0, 6) + 1) * target.vgpr_encoding_granule();
    let (vgprs, agprs) = match target.agpr_kind() {
        AgprKind::None => (total, 0),
        AgprKind::Separate => (total, total),
        AgprKind::Unified => {
            let first_agpr = (field(descriptor.rsrc3, 0, 6) + 1) * 4;
            let agprs = total.checked_sub(first_agpr);
            (
                first_agpr,
                agprs.ok_or_else(|| Fault::invalid("the descriptor's AGPRs start past its registers"))?,
            )
        }
    };
    let sgprs = match target.generation() {
        generation if generation >= Generation::Gfx10 => target.addressable_sgprs(),
        _ => ((field(descriptor.rsrc1, 6, 4) + 1) * 8).min(target.addressable_sgprs()),
    };
    Ok(Allocation { sgprs: sgprs as u16, vgprs: vgprs.min(256) as u16, agprs: agprs.min(256) as u16 })
}

fn user_sgprs(
    target: Target,
    descriptor: &Descriptor,
    placement: &Placement,
    memory: &Memory,
) -> Result<Vec<Bits>, Fault> {
    let [resource_low, resource_high] = scratch_resource(target);
    let flat_scratch = if target.generation() >= Generation::Gfx9 {
        SCRATCH_BASE
    } else {
        u64::from(descriptor.scratch_size) << 32
    };
    // The property's bit, the value and its dwords.
    let offers = [
        (0, resource_low, 2),
        (0, resource_high, 2),
        (1, placement.packet, 2),
        (2, placement.queue, 2),
        (3, placement.kernarg, 2),
        (4, 0, 2),
        (5, flat_scratch, 2),
        (6, descriptor.scratch_size.into(), 1),
    ];
    let mut sgprs = Vec::new();
    for (_, value, dwords) in offers.into_iter().filter(|offer| field(descriptor.properties, offer.0, 1) == 1)
    {
        sgprs.extend([value & 0xffff_ffff, value >> 32].map(Bits::defined).into_iter().take(dwords));
    }
    for dword in 0..descriptor.preload & 0x7f {
        let (mut bytes, mut undefined) = ([0; 4], [0; 4]);
        memory.load(
            placement.kernarg + 4 * u64::from((descriptor.preload >> 7) + dword),
            &mut bytes,
            &mut undefined,
        )?;
        sgprs.push(Bits {
            value: u32::from_le_bytes(bytes).into(),
            undefined: u32::from_le_bytes(undefined).into(),
        });
    }
    let count = field(descriptor.rsrc2, 1, if target.has(Feature::Gfx1250Insts) { 6 } else { 5 }) as usize;
    if sgprs.len() > count {
        return Err(Fault::invalid(format!(
            "the descriptor asks for {} user SGPRs, but counts {count}",
            sgprs.len()
        )));
    }
    sgprs.resize(count, UNDEFINED);
    Ok(sgprs)
}
