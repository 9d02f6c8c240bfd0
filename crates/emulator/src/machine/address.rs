//! Where an access goes: addressing modes, apertures, and the memory behind them.

use wavec_isa::{Feature, Generation, Inst, ModFlags, Operand, Reg, Target};

use super::access::{Access, Action, Packet, Space};
use super::wave::{Wave, defined, part};
use crate::dispatch::Buffer;
use crate::hardware::resource::Resource;
use crate::memory::{Flat, Memory};
use crate::{Fault, FaultKind};

/// The address of the dispatch's scratch memory, which only scratch addressing reaches.
pub const SCRATCH_BASE: u64 = 0x5c00_0000_0000;
/// Where scratch is globally addressable, the flat address of lane 0's; the lane starts at bit 52.
pub const FLAT_SCRATCH_BASE: u64 = 1 << 58;

#[derive(Clone, Copy, Debug)]
pub enum Place {
    Global(u64),
    /// Global memory through a buffer resource, of which only so many bytes are in range.
    Clipped(u64, usize),
    /// The same, through the scalar cache.
    Cached(u64, usize),
    Lds(u32),
    Scratch(u64),
}

pub struct Storage<'a> {
    pub target: Target,
    pub memory: &'a mut Memory,
    pub lds: &'a mut Buffer,
}

fn misaddressed(message: &str) -> Fault {
    Fault::new(FaultKind::OutOfBounds, message)
}

impl Storage<'_> {
    /// `index` is 1 for the second address of a paired access.
    #[inline]
    pub fn locate(
        &self,
        access: &Access,
        inst: &Inst,
        wave: &Wave,
        lane: usize,
        index: usize,
    ) -> Result<Place, Fault> {
        let read = |operand: Operand| defined(wave.read(operand, lane), "the address");
        let immediate = i64::from(inst.mods.imm);
        let scale = if inst.mods.flags.contains(ModFlags::SCALE_OFFSET) { access.size as u64 } else { 1 };
        let [first, second, ..] = inst.src;
        Ok(match access.space {
            Space::Scalar => {
                let address = read(first)?
                    .wrapping_add((read(second)? & 0xffff_ffff) * scale)
                    .wrapping_add_signed(immediate);
                Place::Cached(address & !(access.size.min(4) as u64 - 1), access.size)
            }
            Space::ScalarBuffer => {
                let offset =
                    (read(second)? as u32).wrapping_add(immediate as u32) & !(access.size.min(4) as u32 - 1);
                let (address, size) = clip(self.resource(first, wave)?, None, offset, 0, access.size);
                Place::Cached(address, size)
            }
            Space::Lds => {
                let offset = match access.pair {
                    Some(unit) => unit as u64 * u64::from([immediate as u8, inst.mods.offset1][index]),
                    None => immediate as u64 & 0xffff,
                };
                self.in_lds(read(first)?, offset, access.size, wave)?
            }
            Space::Scratch => {
                self.check_flat_scratch(wave)?;
                let offset =
                    (read(first)? * scale).wrapping_add(read(second)?).wrapping_add_signed(immediate);
                Place::Scratch(offset & 0xffff_ffff)
            }
            Space::Global | Space::Flat => {
                let base = match second {
                    Operand::None | Operand::Reg(Reg::NULL, _) => read(first)?,
                    // gfx1250 takes the lane's offset as signed.
                    _ if self.target.has(Feature::Gfx1250Insts) => {
                        read(second)?.wrapping_add_signed(i64::from(read(first)? as i32) * scale as i64)
                    }
                    _ => read(second)?.wrapping_add(read(first)?),
                };
                let address = base.wrapping_add_signed(immediate);
                if access.space == Space::Global {
                    Place::Global(address)
                } else {
                    self.flat(base, address, wave, lane)?
                }
            }
            Space::Buffer => self.in_buffer(access, inst, wave, lane)?,
        })
    }

    /// The base register picks the aperture, before the immediate offset is added.
    fn flat(&self, base: u64, address: u64, wave: &Wave, lane: usize) -> Result<Place, Fault> {
        if self.target.has(Feature::GloballyAddressableScratch) && base >> 58 == 1 {
            return Ok(Place::Scratch(address.wrapping_sub(FLAT_SCRATCH_BASE + ((lane as u64) << 52))));
        }
        Ok(match Flat::of(base) {
            Flat::Global(_) => Place::Global(address),
            Flat::Shared(_) => Place::Lds(address as u32),
            Flat::Private(_) => {
                self.check_flat_scratch(wave)?;
                Place::Scratch(address & 0xffff_ffff)
            }
        })
    }

    fn check_flat_scratch(&self, wave: &Wave) -> Result<(), Fault> {
        if self.target.has(Feature::ArchitectedFlatScratch) {
            return Ok(());
        }
        let register = defined(wave.scalar(Reg::FLAT_SCRATCH, 2), "flat_scratch")?;
        let offset = match self.target.generation() {
            Generation::Gfx7 | Generation::Gfx8 => register >> 32 << 8,
            _ => register.wrapping_sub(SCRATCH_BASE),
        };
        if offset == wave.scratch_offset.into() {
            Ok(())
        } else {
            Err(misaddressed("flat_scratch does not point at the wave's scratch"))
        }
    }

    fn in_lds(&self, base: u64, offset: u64, size: usize, wave: &Wave) -> Result<Place, Fault> {
        let address = (base + offset) as u32;
        if self.target.generation() == Generation::Gfx6 && base as i32 <= -1 {
            return Err(misaddressed(
                "the LDS base address is negative, which this GPU takes as out of range",
            ));
        }
        if self.target.lds_needs_m0()
            && u64::from(address) >= defined(wave.scalar(Reg::M0, 1), "the LDS limit in m0")?
        {
            return Err(misaddressed("the LDS address is past the limit in m0"));
        }
        if !self.target.has(Feature::UnalignedDsAccess)
            && !(address as usize).is_multiple_of(size.next_power_of_two())
        {
            return Err(misaddressed("the LDS address is not aligned to the size of the access"));
        }
        Ok(Place::Lds(address))
    }

    fn resource(&self, operand: Operand, wave: &Wave) -> Result<Resource, Fault> {
        let half =
            |start| defined(wave.read(part(operand, start, 2), 0), "the buffer resource").map(u128::from);
        Ok(Resource::decode(
            half(0)? | half(2)? << 64,
            self.target.has(Feature::Has45BitNumRecordsBufferResource),
        ))
    }

    fn in_buffer(&self, access: &Access, inst: &Inst, wave: &Wave, lane: usize) -> Result<Place, Fault> {
        let (flags, resource) = (inst.mods.flags, self.resource(inst.src[1], wave)?);
        let vector = defined(wave.read(inst.src[0], lane), "the address")?;
        let scalar = defined(wave.read(inst.src[3], 0), "the scalar offset")? as u32;
        let immediate = inst.mods.imm as u32;
        if flags.contains(ModFlags::ADDR64) {
            return Ok(Place::Global(
                vector.wrapping_add(resource.base + u64::from(scalar) + u64::from(immediate)),
            ));
        }
        let index = flags.contains(ModFlags::IDXEN).then_some(vector as u32);
        let lane_offset = if flags.contains(ModFlags::OFFEN) {
            (vector >> if index.is_some() { 32 } else { 0 }) as u32
        } else {
            0
        };
        let offset = lane_offset.wrapping_add(immediate);
        if resource.base >> 32 == SCRATCH_BASE >> 32 && resource.swizzled && resource.adds_lane {
            // The lanes' dwords interleave, so the wave's offset counts every lane's bytes.
            let frame = (resource.base as u32).wrapping_add(scalar).wrapping_sub(wave.scratch_offset);
            if !frame.is_multiple_of(4 * wave.size as u32)
                || self.target.generation() < Generation::Gfx9 && (lane_offset as i32) < 0
            {
                return Err(misaddressed("the scratch offset is misaligned or negative"));
            }
            return Ok(Place::Scratch((frame / wave.size as u32).wrapping_add(offset).into()));
        }
        if resource.swizzled || resource.adds_lane {
            return Err(Fault::unsupported("a swizzled buffer other than scratch"));
        }
        let (address, size) = clip(resource, index, offset, scalar, access.size);
        let is_torn = matches!(access.action, Action::Atomic(_)) && size < access.size;
        Ok(Place::Clipped(address, if is_torn { 0 } else { size }))
    }

    #[inline]
    fn redirect(&self, place: Place, lane: usize) -> Place {
        let flat = match place {
            Place::Lds(address) => Flat::Shared(address),
            Place::Scratch(offset) => Flat::Private(offset as u32),
            _ => return place,
        };
        if let Flat::Global(address) = self.memory.redirect(flat, lane, self.lds.bytes.len()) {
            Place::Global(address)
        } else {
            place
        }
    }

    #[inline]
    pub fn load(
        &mut self,
        place: Place,
        wave: &mut Wave,
        lane: usize,
        size: usize,
        packet: &mut Packet,
    ) -> Result<(), Fault> {
        let (bytes, undefined) = (&mut packet.bytes[..size], &mut packet.undefined[..size]);
        match self.redirect(place, lane) {
            Place::Global(address) => self.memory.load_widened(address, bytes, undefined),
            Place::Clipped(address, valid) | Place::Cached(address, valid) => {
                bytes.fill(0);
                undefined.fill(0);
                match place {
                    _ if valid == 0 => Ok(()),
                    Place::Cached(..) => {
                        self.memory.load_cached(address, &mut bytes[..valid], &mut undefined[..valid])
                    }
                    _ => self.memory.load_widened(address, &mut bytes[..valid], &mut undefined[..valid]),
                }
            }
            Place::Lds(address) => self.lds.load_widened("LDS", address.into(), bytes, undefined),
            Place::Scratch(offset) => {
                scratch(wave, lane, offset, size).load_widened("scratch", offset, bytes, undefined)
            }
        }
    }

    #[inline]
    pub fn store(
        &mut self,
        place: Place,
        wave: &mut Wave,
        lane: usize,
        size: usize,
        packet: &Packet,
    ) -> Result<(), Fault> {
        let (bytes, undefined) = (&packet.bytes[..size], &packet.undefined[..size]);
        match self.redirect(place, lane) {
            Place::Global(address) => self.memory.store(address, bytes, undefined),
            Place::Clipped(_, 0) | Place::Cached(..) => Ok(()),
            Place::Clipped(address, valid) => {
                self.memory.store(address, &bytes[..valid], &undefined[..valid])
            }
            Place::Lds(address) => self.lds.store("LDS", address.into(), bytes, undefined),
            Place::Scratch(offset) => {
                scratch(wave, lane, offset, size).store("scratch", offset, bytes, undefined)
            }
        }
    }
}

/// The address of a buffer access, and how many of its bytes are in range.
fn clip(
    resource: Resource,
    index: Option<u32>,
    offset: u32,
    scalar_offset: u32,
    size: usize,
) -> (u64, usize) {
    let unit = size.min(4);
    let within = |valid: usize| Some((resource.address(index, offset, scalar_offset, valid as u32)?, valid));
    (1..=size / unit).rev().find_map(|units| within(units * unit)).unwrap_or((0, 0))
}

/// A lane's scratch, grown to hold an access as far as the wave's limit allows.
pub fn scratch(wave: &mut Wave, lane: usize, offset: u64, size: usize) -> &mut Buffer {
    let wanted = offset.saturating_add(size as u64).min(wave.scratch_size.into());
    let buffer = &mut wave.scratch[lane];
    buffer.grow(wanted as usize);
    buffer
}
