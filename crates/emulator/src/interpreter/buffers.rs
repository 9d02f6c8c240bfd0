//! Accesses through buffer resources.

use std::ops::Range;

use wavec_analysis::ir::{RmwOp, Type, bit_mask};
use wavec_isa::Feature;

use super::access::{exchange, modify};
use super::cells::{Image, defined, is_defined, reinterpret, undefine};
use super::wave::Step;
use crate::Fault;
use crate::hardware::alu::Bits;
use crate::hardware::resource::Resource;

pub struct BufferAddress {
    resource: Resource,
    index: Option<u32>,
    offset: u32,
    scalar_offset: u32,
}

impl BufferAddress {
    /// The address and the bytes of each dword that is in range.
    fn pieces(&self, size: usize) -> impl Iterator<Item = (u64, Range<usize>)> {
        (0..size).step_by(4).filter_map(move |start| {
            let (offset, len) = (self.offset.checked_add(start as u32)?, (size - start).min(4));
            Some((
                self.resource.address(self.index, offset, self.scalar_offset, len as u32)?,
                start..start + len,
            ))
        })
    }
}

const ATOMICS: [(&str, RmwOp); 17] = [
    ("swap", RmwOp::Xchg),
    ("add", RmwOp::Add),
    ("sub", RmwOp::Sub),
    ("and", RmwOp::And),
    ("or", RmwOp::Or),
    ("xor", RmwOp::Xor),
    ("smin", RmwOp::Min),
    ("smax", RmwOp::Max),
    ("umin", RmwOp::UMin),
    ("umax", RmwOp::UMax),
    ("inc", RmwOp::UIncWrap),
    ("dec", RmwOp::UDecWrap),
    ("fadd", RmwOp::FAdd),
    ("fmin", RmwOp::FMin),
    ("fmax", RmwOp::FMax),
    ("cond.sub.u32", RmwOp::USubCond),
    ("sub.clamp.u32", RmwOp::USubSat),
];

impl Step<'_, '_> {
    fn has_wide_resources(&self) -> bool {
        self.group.options.target.is_some_and(|target| target.has(Feature::Has45BitNumRecordsBufferResource))
    }

    fn resource(&self, words: &[Bits]) -> Result<Resource, Fault> {
        defined(words, "a buffer resource")?;
        let bits = words.iter().rev().fold(0, |high, word| high << 32 | u128::from(word.value));
        let resource = Resource::decode(bits, self.has_wide_resources());
        if resource.swizzled || resource.adds_lane {
            return Err(Fault::unsupported("a swizzled buffer in the interpreter"));
        }
        Ok(resource)
    }

    pub fn fat_pointer(&self, ty: Type, pointer: &[Bits]) -> Result<BufferAddress, Fault> {
        let words = reinterpret(ty, pointer, Type::I32.vector(5));
        let (resource, offset) = (self.resource(&words[1..])?, words[0].value as u32);
        Ok(BufferAddress { resource, index: None, offset, scalar_offset: 0 })
    }

    pub fn load_buffer(&self, address: &BufferAddress, image: &mut Image) -> Result<(), Fault> {
        address.pieces(image.bytes.len()).try_for_each(|(address, range)| {
            self.group.memory.load(address, &mut image.bytes[range.clone()], &mut image.undefined[range])
        })
    }

    pub fn store_buffer(&mut self, address: &BufferAddress, image: &Image) -> Result<(), Fault> {
        address.pieces(image.bytes.len()).try_for_each(|(address, range)| {
            self.group.memory.store(address, &image.bytes[range.clone()], &image.undefined[range])
        })
    }

    /// `llvm.amdgcn.make.buffer.rsrc`
    pub fn make_resource(&mut self, lane: usize, out: &mut [Bits]) -> Result<(), Fault> {
        let field = |index: usize, bits: u32| u128::from(self.arg(index, lane)[0].value & bit_mask(bits));
        let bits = match self.has_wide_resources() {
            true => field(0, 57) | field(2, 45) << 57 | field(1, 16) << 108 | field(3, 4) << 124,
            false => field(0, 48) | field(1, 16) << 48 | field(2, 32) << 64 | field(3, 32) << 96,
        };
        // A fat pointer has its offset below the resource.
        let mut image = Image::zeroed(self.inst.ty.store_size().max(16) as usize);
        let start = image.bytes.len() - 16;
        image.bytes[start..].copy_from_slice(&bits.to_le_bytes());
        image.read(self.inst.ty, out);
        if !(0..4).all(|index| is_defined(self.arg(index, lane))) {
            undefine(self.inst.ty, out);
        }
        Ok(())
    }

    /// `kind` is what precedes `buffer.` in the intrinsic's name, and `action` what follows it.
    pub fn buffer_intrinsic(&mut self, kind: &str, action: &str, results: &mut [Bits]) -> Result<(), Fault> {
        let atomic = ATOMICS.iter().find(|(name, _)| action.strip_prefix("atomic.") == Some(name));
        let first = match action {
            "load" => 0,
            "atomic.cmpswap" => 2,
            _ if action == "store" || atomic.is_some() => 1,
            _ => return Err(Fault::unsupported(format_args!("`buffer.{action}` in the interpreter"))),
        };
        let (has_index, is_scalar) = (kind.contains(".struct."), kind.ends_with(".s."));
        let ty = if first == 0 { self.inst.ty } else { self.ty(0) };
        self.each(results, |step, lane, out| {
            let word =
                |index: usize| defined(step.arg(index, lane), "a buffer offset").map(|word| word as u32);
            let offset = first + 1 + usize::from(has_index);
            let address = BufferAddress {
                resource: step.resource(&reinterpret(
                    step.ty(first),
                    step.arg(first, lane),
                    Type::I32.vector(4),
                ))?,
                index: has_index.then(|| word(first + 1)).transpose()?,
                offset: word(offset)?,
                scalar_offset: if is_scalar { 0 } else { word(offset + 1)? },
            };
            if action != "store" {
                let mut image = Image::zeroed(ty.store_size() as usize);
                step.load_buffer(&address, &mut image)?;
                image.read(ty, out);
            }
            let new = match (first, atomic) {
                (0, _) => return Ok(()),
                (_, Some(&(_, op))) => modify(op, ty, out, step.arg(0, lane))?,
                (1, None) => step.arg(0, lane).into(),
                _ => exchange(ty, out, step.arg(1, lane), step.arg(0, lane)).0,
            };
            step.store_buffer(&address, &Image::of(ty, &new))
        })
    }
}
