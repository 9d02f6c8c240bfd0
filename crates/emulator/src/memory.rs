//! Global memory: named regions with bounds, whose every bit is either defined or not.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::dispatch::Buffer;
use crate::{Fault, FaultKind};

/// The flat address of LDS byte 0.
pub const SHARED_APERTURE: u64 = 1 << 48;
/// The flat address of a lane's scratch byte 0.
pub const PRIVATE_APERTURE: u64 = 2 << 48;

/// Regions are 8 GiB apart, so an address names its region and an overrun reaches no other.
const REGION_SHIFT: u32 = 33;
/// Where an open memory takes over from LDS and from scratch.
const OPEN_LDS: Range<u32> = 1 << 14..1 << 16;
const OPEN_SCRATCH: Range<u32> = 1 << 20..1 << 26;
const FIRST_REGION: u64 = 0x800;
/// What stands in undefined bytes: not zero, which is too often the right answer by luck.
const GARBAGE: u8 = 0xcd;

/// Where a flat address points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flat {
    Global(u64),
    Shared(u32),
    Private(u32),
}

impl Flat {
    pub fn of(address: u64) -> Flat {
        match address & !0xffff_ffff {
            SHARED_APERTURE => Flat::Shared(address as u32),
            PRIVATE_APERTURE => Flat::Private(address as u32),
            _ => Flat::Global(address),
        }
    }
}

impl Buffer {
    /// Memory that nothing has written, such as fresh LDS or scratch.
    pub fn uninitialized(size: usize) -> Buffer {
        Buffer { bytes: vec![GARBAGE; size], undefined: vec![0xff; size] }
    }

    /// Fills `bytes` and `undefined`, which are equally long. `name` is for the fault.
    pub fn load(&self, name: &str, offset: u64, bytes: &mut [u8], undefined: &mut [u8]) -> Result<(), Fault> {
        let range = self.range(name, offset, bytes.len())?;
        bytes.copy_from_slice(&self.bytes[range.clone()]);
        undefined.copy_from_slice(&self.undefined[range]);
        Ok(())
    }

    /// A load that a compiler may have widened: if it starts in bounds, what lies past the end is undefined.
    pub fn load_widened(
        &self,
        name: &str,
        offset: u64,
        bytes: &mut [u8],
        undefined: &mut [u8],
    ) -> Result<(), Fault> {
        let inside = (self.bytes.len() as u64).saturating_sub(offset) as usize;
        if inside == 0 || inside >= bytes.len() {
            return self.load(name, offset, bytes, undefined);
        }
        bytes[inside..].fill(GARBAGE);
        undefined[inside..].fill(0xff);
        self.load(name, offset, &mut bytes[..inside], &mut undefined[..inside])
    }

    /// Appends undefined bytes up to `size`.
    pub fn grow(&mut self, size: usize) {
        if size > self.bytes.len() {
            self.bytes.resize(size, GARBAGE);
            self.undefined.resize(size, 0xff);
        }
    }

    pub fn store(&mut self, name: &str, offset: u64, bytes: &[u8], undefined: &[u8]) -> Result<(), Fault> {
        let range = self.range(name, offset, bytes.len())?;
        self.bytes[range.clone()].copy_from_slice(bytes);
        self.undefined[range].copy_from_slice(undefined);
        Ok(())
    }

    fn range(&self, name: &str, offset: u64, size: usize) -> Result<Range<usize>, Fault> {
        let length = self.bytes.len();
        match offset.checked_add(size as u64) {
            Some(end) if end <= length as u64 => Ok(offset as usize..end as usize),
            _ => Err(Fault::new(
                FaultKind::OutOfBounds,
                format!(
                    "access of {size} bytes at offset {} of {name}, which has {length} bytes",
                    offset as i64
                ),
            )),
        }
    }
}

#[derive(Debug)]
struct Region {
    name: String,
    base: u64,
    data: Buffer,
    writable: Range<u64>,
    /// Which bytes the dispatch has stored to; empty until the first store.
    written: Vec<bool>,
}

#[derive(Debug, Default)]
pub struct Memory {
    regions: Vec<Region>,
    open: Option<OpenSpace>,
}

/// Memory without bounds, for programs whose pointers are made up.
#[derive(Debug)]
struct OpenSpace {
    /// Gives the dword at an aligned address, before any store.
    background: fn(u64, u64) -> u32,
    seed: u64,
    /// Each stored byte, with its undefined bits.
    stored: FxHashMap<u64, (u8, u8)>,
}

impl OpenSpace {
    fn byte(&self, address: u64) -> (u8, u8) {
        let initial = || ((self.background)(self.seed, address & !3).to_le_bytes()[address as usize % 4], 0);
        self.stored.get(&address).copied().unwrap_or_else(initial)
    }
}

impl Memory {
    /// A memory in which every address outside the regions holds `background(seed, address)`.
    pub fn open(background: fn(u64, u64) -> u32, seed: u64) -> Memory {
        Memory {
            regions: Vec::new(),
            open: Some(OpenSpace { background, seed, stored: FxHashMap::default() }),
        }
    }

    /// In an open memory, made-up LDS and scratch addresses, far from anything allocated, are global ones.
    #[inline]
    pub fn redirect(&self, place: Flat, lane: usize, lds_size: usize) -> Flat {
        match place {
            _ if self.open.is_none() => place,
            Flat::Shared(offset) if OPEN_LDS.contains(&offset) && offset as usize >= lds_size => {
                Flat::Global(SHARED_APERTURE | u64::from(offset))
            }
            Flat::Private(offset) if OPEN_SCRATCH.contains(&offset) => {
                Flat::Global(PRIVATE_APERTURE | (lane as u64) << 32 | u64::from(offset))
            }
            _ => place,
        }
    }

    /// The addresses outside the regions that have been stored to, in no order.
    pub fn open_stores(&self) -> impl Iterator<Item = u64> {
        self.open.iter().flat_map(|open| open.stored.keys().copied())
    }

    pub fn is_allocated(&self, address: u64) -> bool {
        self.index(address).is_some()
    }

    fn open_at(&self, address: u64) -> Option<&OpenSpace> {
        self.open.as_ref().filter(|_| self.index(address).is_none())
    }

    fn index(&self, address: u64) -> Option<usize> {
        let index = (address >> REGION_SHIFT).wrapping_sub(FIRST_REGION);
        (index < self.regions.len() as u64).then_some(index as usize)
    }

    /// Adds a region and returns its address, a multiple of 4096. A region of more than 4096 bytes
    /// straddles a 4 GiB boundary, so that address arithmetic that drops a carry faults.
    pub fn allocate(&mut self, name: impl Into<String>, data: Buffer, writable: bool) -> u64 {
        let size = data.bytes.len() as u64;
        let boundary = ((FIRST_REGION + self.regions.len() as u64) << REGION_SHIFT) + (1 << 32);
        let base = boundary - if size > 4096 { (size / 2).next_multiple_of(4096).min(1 << 31) } else { 0 };
        let writable = 0..if writable { size } else { 0 };
        self.regions.push(Region { name: name.into(), base, data, writable, written: Vec::new() });
        base
    }

    /// The contents of the region at `base`, for the host to set up or take back.
    pub fn contents(&mut self, base: u64) -> Option<&mut Buffer> {
        self.find(base).ok().map(|index| &mut self.regions[index].data)
    }

    /// Fills `bytes` and `undefined`, which are equally long.
    pub fn load(&self, address: u64, bytes: &mut [u8], undefined: &mut [u8]) -> Result<(), Fault> {
        if let Some(open) = self.open_at(address) {
            for (index, place) in bytes.iter_mut().zip(undefined).enumerate() {
                (*place.0, *place.1) = open.byte(address.wrapping_add(index as u64));
            }
            return Ok(());
        }
        let region = &self.regions[self.find(address)?];
        region.data.load(&region.name, address.wrapping_sub(region.base), bytes, undefined)
    }

    /// See [`Buffer::load_widened`].
    pub fn load_widened(&self, address: u64, bytes: &mut [u8], undefined: &mut [u8]) -> Result<(), Fault> {
        let Some(region) = self.index(address).map(|index| &self.regions[index]) else {
            return self.load(address, bytes, undefined);
        };
        region.data.load_widened(&region.name, address.wrapping_sub(region.base), bytes, undefined)
    }

    /// A load through the scalar cache, which does not see the dispatch's own stores.
    pub fn load_cached(&self, address: u64, bytes: &mut [u8], undefined: &mut [u8]) -> Result<(), Fault> {
        self.load_widened(address, bytes, undefined)?;
        let Some(region) = self.index(address).map(|index| &self.regions[index]) else { return Ok(()) };
        let offset = (address - region.base) as usize;
        if region.written.iter().skip(offset).take(bytes.len()).any(|&written| written) {
            let message =
                format!("scalar load at offset {offset} of {}, which this dispatch has written", region.name);
            return Err(Fault::new(FaultKind::Unsynchronized, message));
        }
        Ok(())
    }

    /// Invalidates the scalar cache: it sees every store so far.
    pub fn forget_stores(&mut self) {
        self.regions.iter_mut().for_each(|region| region.written.clear());
    }

    /// Makes a part of the region at `base` writable, and no other.
    pub fn allow_stores(&mut self, base: u64, offsets: Range<u64>) {
        if let Ok(index) = self.find(base) {
            self.regions[index].writable = offsets;
        }
    }

    pub fn store(&mut self, address: u64, bytes: &[u8], undefined: &[u8]) -> Result<(), Fault> {
        if let (None, Some(open)) = (self.index(address), &mut self.open) {
            let addresses = (0..).map(|index| address.wrapping_add(index));
            open.stored.extend(addresses.zip(bytes.iter().copied().zip(undefined.iter().copied())));
            return Ok(());
        }
        let index = self.find(address)?;
        let region = &mut self.regions[index];
        let offset = address.wrapping_sub(region.base);
        let range = region.data.range(&region.name, offset, bytes.len())?;
        if !range.is_empty() && !region.writable.contains(&offset) {
            let message = format!("store to offset {offset} of {}, which is read-only", region.name);
            return Err(Fault::new(FaultKind::OutOfBounds, message));
        }
        region.written.resize(region.data.bytes.len(), false);
        region.written[range].fill(true);
        region.data.store(&region.name, offset, bytes, undefined)
    }

    fn find(&self, address: u64) -> Result<usize, Fault> {
        let unmapped = || format!("access at {address:#x}, where nothing is allocated");
        self.index(address).ok_or_else(|| Fault::new(FaultKind::OutOfBounds, unmapped()))
    }
}
