//! Global memory: named regions with bounds, whose every bit is either defined or not.

use std::ops::Range;

use crate::dispatch::Buffer;
use crate::{Fault, FaultKind};

/// The flat address of LDS byte 0.
pub const SHARED_APERTURE: u64 = 1 << 48;
/// The flat address of a lane's scratch byte 0.
pub const PRIVATE_APERTURE: u64 = 2 << 48;

/// Regions are 8 GiB apart, so an address names its region and an overrun reaches no other.
const REGION_SHIFT: u32 = 33;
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
}

impl Memory {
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
        let region = &self.regions[self.find(address)?];
        region.data.load(&region.name, address.wrapping_sub(region.base), bytes, undefined)
    }

    pub fn store(&mut self, address: u64, bytes: &[u8], undefined: &[u8]) -> Result<(), Fault> {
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
        let index = (address >> REGION_SHIFT).wrapping_sub(FIRST_REGION);
        if index < self.regions.len() as u64 {
            return Ok(index as usize);
        }
        Err(Fault::new(FaultKind::OutOfBounds, format!("access at {address:#x}, where nothing is allocated")))
    }
}
