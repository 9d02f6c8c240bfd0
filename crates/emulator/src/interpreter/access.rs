//! Loads, stores and atomics in every address space.

use wavec_analysis::eval::Operation;
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{Access, BinOp, Op, RmwOp, Type, bit_mask, space};

use super::cells::{Cells, Image, defined, is_defined, reinterpret, undefine, width};
use super::wave::{STACK_START, Step};
use super::{lanes_of, pure};
use crate::hardware::alu::Bits;
use crate::memory::Flat;
use crate::{Fault, FaultKind};

const MAX_STACK: u64 = 1 << 20;
const MAX_ACCESS: u64 = 1 << 28;

/// `None` for a buffer fat pointer.
fn locate(ty: Type, pointer: &[Bits]) -> Result<Option<Flat>, Fault> {
    let address = defined(pointer, "an address")?;
    Ok(Some(match ty.space().unwrap_or(space::FLAT) {
        space::FLAT => Flat::of(address),
        space::GLOBAL | space::CONSTANT => Flat::Global(address),
        space::LDS => Flat::Shared(address as u32),
        space::PRIVATE => Flat::Private(address as u32),
        space::BUFFER_FAT_POINTER => return Ok(None),
        other => return Err(Fault::unsupported(format_args!("an access to address space {other}"))),
    }))
}

fn blank(size: u64) -> Result<Image, Fault> {
    let too_large = || Fault::new(FaultKind::OutOfBounds, format!("an access of {size} bytes"));
    (size <= MAX_ACCESS).then(|| Image::zeroed(size as usize)).ok_or_else(too_large)
}

impl Step<'_, '_> {
    /// Takes undefined memory from the stack of the active lanes.
    pub fn allocate(&mut self, size: u64, align: u64) -> Result<u64, Fault> {
        let start = self.stack.next_multiple_of(align);
        self.stack = start.saturating_add(size);
        if self.stack > MAX_STACK {
            return Err(Fault::new(FaultKind::OutOfBounds, format!("the stack exceeds {MAX_STACK} bytes")));
        }
        for lane in lanes_of(self.mask) {
            self.scratch[lane].grow(self.stack as usize);
            self.scratch[lane].undefined[start as usize..self.stack as usize].fill(0xff);
        }
        Ok(start)
    }

    /// Where an access goes; `None` for a buffer fat pointer.
    fn place(&self, lane: usize, ty: Type, pointer: &[Bits], size: usize) -> Result<Option<Flat>, Fault> {
        let place = locate(ty, pointer)?;
        let leaves_its_object = match place {
            _ if self.group.latitude.is_none() => false,
            Some(Flat::Private(offset)) => u64::from(offset) < STACK_START,
            Some(Flat::Shared(offset)) => self.group.program.lds_variables.iter().any(|variable| {
                variable.contains(&offset.into()) && u64::from(offset) + size as u64 > variable.end
            }),
            _ => false,
        };
        if leaves_its_object {
            return Err(Fault::new(FaultKind::OutOfBounds, "an access is not inside one object"));
        }
        Ok(place.map(|place| self.group.memory.redirect(place, lane, self.group.lds.bytes.len())))
    }

    pub fn load(&self, lane: usize, ty: Type, pointer: &[Bits], size: u64) -> Result<Image, Fault> {
        let mut image = blank(size)?;
        let Image { bytes, undefined } = &mut image;
        match self.place(lane, ty, pointer, bytes.len())? {
            Some(Flat::Global(address)) if ty.space() == Some(space::CONSTANT) => {
                self.group.memory.load_widened(address, bytes, undefined)?
            }
            Some(Flat::Global(address)) => self.group.memory.load(address, bytes, undefined)?,
            Some(Flat::Shared(offset)) => self.group.lds.load("LDS", offset.into(), bytes, undefined)?,
            Some(Flat::Private(offset)) => {
                self.scratch[lane].load("scratch", offset.into(), bytes, undefined)?
            }
            None => self.load_buffer(&self.fat_pointer(ty, pointer)?, &mut image)?,
        }
        Ok(image)
    }

    pub fn store(&mut self, lane: usize, ty: Type, pointer: &[Bits], image: &Image) -> Result<(), Fault> {
        if matches!(ty.space(), Some(space::CONSTANT | space::CONSTANT_32BIT)) {
            return Err(Fault::new(FaultKind::Trap, "a store through a pointer to constant memory"));
        }
        let Image { bytes, undefined } = image;
        match self.place(lane, ty, pointer, bytes.len())? {
            Some(Flat::Global(address)) => self.group.memory.store(address, bytes, undefined),
            Some(Flat::Shared(offset)) => self.group.lds.store("LDS", offset.into(), bytes, undefined),
            Some(Flat::Private(offset)) => {
                self.scratch[lane].store("scratch", offset.into(), bytes, undefined)
            }
            None => self.store_buffer(&self.fat_pointer(ty, pointer)?, image),
        }
    }

    /// Runs a load, store or atomic instruction.
    pub fn access(&mut self, lane: usize, out: &mut [Bits]) -> Result<(), Fault> {
        let (Op::Load(access) | Op::Store(access) | Op::AtomicRmw(_, access) | Op::CmpXchg(access, _)) =
            self.inst.op
        else {
            return Ok(());
        };
        let (pointer_ty, pointer) = (self.ty(0), self.arg(0, lane));
        if !defined(pointer, "an address")?.is_multiple_of(access.align()) {
            return Err(Fault::new(
                FaultKind::Trap,
                format!("an address lacks its alignment of {}", access.align()),
            ));
        }
        let ty = if let Op::Load(_) = self.inst.op { self.inst.ty } else { self.ty(1) };
        if let Op::Store(_) = self.inst.op {
            let mut image = Image::of(ty, self.arg(1, lane));
            if self.group.latitude.is_some()
                && self.is_placed(ty, self.arg(1, lane))
                && !self.is_placed(pointer_ty, pointer)
            {
                image.undefined.fill(0xff);
            }
            self.watch_for_races(lane, access, &image)?;
            return self.store(lane, pointer_ty, pointer, &image);
        }
        let image = self.load(lane, pointer_ty, pointer, ty.store_size())?;
        self.watch_for_races(lane, access, &image)?;
        image.read(ty, out);
        let new = match self.inst.op {
            Op::AtomicRmw(op, _) => {
                let mut new = modify(op, ty, out, self.arg(1, lane))?;
                self.vary_atomic(op, &mut new, [out, self.arg(1, lane)]);
                new
            }
            Op::CmpXchg(..) => {
                let (old, success) = out.split_at_mut(width(ty));
                let new;
                (new, success[0]) = exchange(ty, old, self.arg(1, lane), self.arg(2, lane));
                new
            }
            _ => return Ok(()),
        };
        self.store(lane, pointer_ty, pointer, &Image::of(ty, &new))
    }

    fn watch_for_races(&mut self, lane: usize, access: Access, image: &Image) -> Result<(), Fault> {
        if self.group.latitude.is_none() || !access.is_simple() {
            return Ok(());
        }
        let Some(place) = locate(self.ty(0), self.arg(0, lane))? else { return Ok(()) };
        let user = self.wave * self.group.options.wave_size + lane as u32;
        self.group.races.record(place, user, &image.bytes, matches!(self.inst.op, Op::Store(_)))
    }

    /// Runs `memcpy`, `memmove` or `memset`.
    pub fn transfer(&mut self, lane: usize, _: &mut [Bits]) -> Result<(), Fault> {
        let (source, size) = (self.arg(1, lane), defined(self.arg(2, lane), "a length")?);
        if size == 0 {
            return Ok(());
        }
        let image = if self.ty(1).is_int() {
            let mut image = blank(size)?;
            image.bytes.fill(source[0].value as u8);
            image.undefined.fill(source[0].undefined as u8);
            image
        } else {
            self.load(lane, self.ty(1), source, size)?
        };
        self.store(lane, self.ty(0), self.arg(0, lane), &image)
    }
}

/// What a compare-and-swap leaves in memory, and whether it succeeds.
pub fn exchange(ty: Type, old: &[Bits], expected: &[Bits], new: &[Bits]) -> (Cells, Bits) {
    // A loop that swaps part of a word compares the rest, defined or not, with what it read there.
    let is_equal = old == expected;
    let mut result = Cells::from_slice(if is_equal { new } else { old });
    let differs =
        old.iter().zip(expected).any(|(a, b)| (a.value ^ b.value) & !(a.undefined | b.undefined) != 0);
    if !is_equal && !differs {
        undefine(ty, &mut result);
    }
    (result, Bits { value: is_equal.into(), undefined: (!is_equal && !differs).into() })
}

/// What an `atomicrmw` leaves in memory.
pub fn modify(op: RmwOp, ty: Type, old: &[Bits], operand: &[Bits]) -> Result<Cells, Fault> {
    let (binary, call) = (Op::Binary, Op::Intrinsic);
    let step = match op {
        RmwOp::Xchg => return Ok(operand.into()),
        RmwOp::Add => binary(BinOp::Add),
        RmwOp::Sub => binary(BinOp::Sub),
        RmwOp::And | RmwOp::Nand => binary(BinOp::And),
        RmwOp::Or => binary(BinOp::Or),
        RmwOp::Xor => binary(BinOp::Xor),
        RmwOp::FAdd => binary(BinOp::FAdd),
        RmwOp::FSub => binary(BinOp::FSub),
        RmwOp::Max => call(Intrinsic::SMAX),
        RmwOp::Min => call(Intrinsic::SMIN),
        RmwOp::UMax => call(Intrinsic::UMAX),
        RmwOp::UMin => call(Intrinsic::UMIN),
        RmwOp::FMax => call(Intrinsic::MAXNUM),
        RmwOp::FMin => call(Intrinsic::MINNUM),
        RmwOp::FMaximum => call(Intrinsic::MAXIMUM),
        RmwOp::FMinimum => call(Intrinsic::MINIMUM),
        RmwOp::USubSat => call(Intrinsic::USUB_SAT),
        RmwOp::UIncWrap | RmwOp::UDecWrap | RmwOp::USubCond => {
            let (value, limit) = (old[0].value, operand[0].value);
            let new = match op {
                _ if ty.bits() > 64 => {
                    return Err(Fault::unsupported("a wrapping atomic of more than 64 bits"));
                }
                RmwOp::UIncWrap if value >= limit => 0,
                RmwOp::UIncWrap => value + 1,
                RmwOp::UDecWrap if value == 0 || value > limit => limit,
                RmwOp::UDecWrap => value - 1,
                _ => value.checked_sub(limit).unwrap_or(value),
            };
            let undefined = if is_defined(old) && is_defined(operand) { 0 } else { bit_mask(ty.bits()) };
            return Ok(Cells::from_elem(Bits { value: new, undefined }, 1));
        }
    };
    let (operation, element) = (Operation::new(step, ty, [ty; 2].into_iter(), None), width(ty.scalar()));
    let mut new = Cells::from_slice(old);
    for ((out, old), operand) in new.chunks_mut(element).zip(old.chunks(element)).zip(operand.chunks(element))
    {
        pure::scalar(&operation, &[old, operand], out)?;
    }
    if op == RmwOp::Nand {
        new.iter_mut().for_each(|cell| cell.value = !cell.value);
        new = reinterpret(ty, &new, ty);
    }
    Ok(new)
}
