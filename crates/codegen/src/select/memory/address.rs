//! Splits a pointer into the registers and the immediate offset of a memory instruction.

use wavec_analysis::ir::{self, BinOp, Cast, Flags, Value, space};
use wavec_isa::{Feature, Generation, ModFlags, OffsetKind, Op, Reg};

use crate::context::parse_number;
use crate::mir::Operand::{self, Const};
use crate::mir::{Bank, Memory};
use crate::select::Selector;
use crate::select::emit::Derived;

/// The instruction families, in the order of the opcode tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Flat,
    Global,
    Scratch,
    Buffer,
    Lds,
}

#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub family: Family,
    pub vector: Operand,
    /// The scalar base, or the buffer resource.
    pub scalar: Operand,
    /// A buffer's scalar offset.
    pub soffset: Operand,
    pub imm: i32,
    pub flags: ModFlags,
    /// Where it may point.
    pub memory: Memory,
}

impl Address {
    pub fn new(family: Family, vector: Operand, scalar: Operand, imm: i64, memory: Memory) -> Address {
        Address {
            family,
            vector,
            scalar,
            soffset: Operand::None,
            imm: imm as i32,
            flags: ModFlags::empty(),
            memory,
        }
    }
}

impl Selector<'_> {
    /// A pointer or offset as a base and a constant, with the flags of their sum.
    pub fn peel_constant(&self, value: Value) -> Option<(Value, i64, Flags)> {
        let inst = &self.body[value];
        let flags = match inst.op {
            ir::Op::Cast(Cast::IntToPtr) if self.ty(inst.args[0]).bits() == inst.ty.bits() => {
                let inner = inst.args[0];
                return (self.body[inner].op != inst.op).then(|| self.peel_constant(inner)).flatten();
            }
            ir::Op::PtrAdd | ir::Op::Binary(BinOp::Add) => inst.flags,
            ir::Op::Binary(BinOp::Or) if inst.flags.contains(Flags::DISJOINT) => Flags::NUW,
            _ => return None,
        };
        let (left, right) = (inst.args[0], inst.args[1]);
        let swapped = || Some((right, self.body.as_signed(left)?, flags - Flags::IN_BOUNDS));
        self.body.as_signed(right).map(|offset| (left, offset, flags)).or_else(swapped)
    }

    /// A 64-bit pointer as a base and a 32-bit offset that is not negative.
    fn peel_narrow_offset(&mut self, pointer: Value) -> Option<(Operand, Operand)> {
        let inst = &self.body[pointer];
        let (ir::Op::PtrAdd, &[base, offset]) = (inst.op, &inst.args[..]) else { return None };
        let bits = if self.target.has(Feature::Gfx1250Insts) { 31 } else { 32 };
        (inst.ty.bits() == 64 && self.known.facts(offset).fits_unsigned(bits))
            .then(|| (self.get(base), self.low_dword(offset)))
    }

    /// Splits an offset into what must be added to the base, and an immediate.
    fn split_offset(&self, kind: OffsetKind, offset: i64) -> (i64, i64) {
        let limit = i64::from(*self.target.offset_range(kind).end()) + 1;
        let rest = offset.rem_euclid(1 << limit.ilog2());
        let imm = [offset, rest].into_iter().find(|&imm| self.target.is_legal_offset(kind, imm)).unwrap_or(0);
        (offset.wrapping_sub(imm), imm)
    }

    pub fn displaced(&mut self, base: Operand, offset: i64, dwords: u8) -> Operand {
        match (offset, dwords) {
            (0, _) => base,
            (_, 1) => self.shared(base, Derived::Plus(offset), |this| {
                this.add(base, Const(offset as u64 & 0xffff_ffff))
            }),
            _ => {
                self.shared(base, Derived::Plus(offset), |this| this.add64(base, Const(offset as u64), false))
            }
        }
    }

    fn wide_pointer(&mut self, pointer: Value) -> Operand {
        let operand = self.get(pointer);
        if self.ty(pointer).bits() == 64 {
            return operand;
        }
        let high =
            self.body.signature().attributes.string("amdgpu-32bit-address-high-bits").and_then(parse_number);
        self.collect(&[operand, Const(high.unwrap_or(0).into())])
    }

    fn peel_wide(&self, pointer: Value) -> (Value, i64) {
        let peeled = self.peel_constant(pointer).filter(|_| self.ty(pointer).bits() == 64);
        peeled.map_or((pointer, 0), |(base, offset, _)| (base, offset))
    }

    /// The base, offset register and immediate of a scalar load of `bytes` from a uniform pointer.
    pub fn scalar_address(&mut self, pointer: Value, bytes: u32) -> (Operand, Operand, i32) {
        let (base, offset) = self.peel_wide(pointer);
        // The hardware drops the low bits of each part of the address, not of their sum.
        let unit = i64::from(bytes.min(4));
        let (base, offset) = if offset % unit == 0 { (base, offset) } else { (pointer, 0) };
        self.scalar_address_from(base, offset, bytes)
    }

    pub fn scalar_address_from(&mut self, base: Value, offset: i64, bytes: u32) -> (Operand, Operand, i32) {
        let unit = bytes.min(4);
        let (implicit, offset) = match self.implicit_arguments(base) {
            Some((kernargs, start)) => (Some(kernargs), offset.wrapping_add(start.into())),
            None => (None, offset),
        };
        let (mut rest, mut imm) = self.split_offset(OffsetKind::Scalar, offset);
        if !self.target.is_legal_offset(OffsetKind::Scalar, imm + i64::from(bytes)) {
            (rest, imm) = (offset, 0);
        }
        let takes_both = self.target.has_scalar_offset_with_immediate() || imm == 0 && bytes != 12;
        let is_aligned =
            self.args(base).get(1).is_some_and(|&index| self.known.trailing_zeros(index) >= unit.ilog2());
        let (base, soffset) = match self.peel_narrow_offset(base).filter(|_| takes_both && is_aligned) {
            Some((base, index)) => (base, self.in_bank(index, Bank::Sgpr, 1)),
            None => (implicit.unwrap_or_else(|| self.wide_pointer(base)), Operand::None),
        };
        let base = self.scalar(base);
        let base = self.displaced(base, rest, 2);
        (self.in_bank(base, Bank::Sgpr, 2), soffset, imm as i32)
    }

    pub fn address(&mut self, pointer: Value) -> Address {
        match self.ty(pointer).space().unwrap_or(space::FLAT) {
            space::FLAT => self.flat_address(pointer, Memory::GLOBAL | Memory::LDS | Memory::PRIVATE),
            space::LDS => self.lds_address(pointer),
            space::PRIVATE => self.private_address(pointer),
            space::REGION if self.target.has(Feature::Gds) => self.gds_address(pointer),
            space::GLOBAL | space::CONSTANT | space::CONSTANT_32BIT | 10.. => {
                self.global_memory_address(pointer)
            }
            other => {
                let nowhere = self.unsupported(&format!("an access to address space {other}"));
                Address::new(Family::Flat, nowhere, Operand::None, 0, Memory::GLOBAL)
            }
        }
    }

    fn flat_address(&mut self, pointer: Value, memory: Memory) -> Address {
        // The base register alone picks the aperture, so it must be in the same object.
        let folds = |&(_, offset, flags): &(Value, i64, Flags)| {
            flags.contains(Flags::IN_BOUNDS)
                && self.ty(pointer).bits() == 64
                && self.target.is_legal_offset(OffsetKind::Flat, offset)
        };
        let (base, imm, _) =
            self.peel_constant(pointer).filter(folds).unwrap_or((pointer, 0, Flags::empty()));
        let base = self.wide_pointer(base);
        Address::new(Family::Flat, self.in_vgprs(base, 2), Operand::None, imm, memory)
    }

    /// A prefetch may miss its object, so its distance is folded even into a flat access.
    pub fn prefetch_address(&mut self, pointer: Value) -> Address {
        match self
            .peel_constant(pointer)
            .filter(|&(_, offset, _)| self.target.is_legal_offset(OffsetKind::Flat, offset))
        {
            Some((base, offset, _)) if self.ty(pointer).space() == Some(space::FLAT) => {
                let base = self.get(base);
                Address::new(Family::Flat, self.in_vgprs(base, 2), Operand::None, offset, Memory::GLOBAL)
            }
            _ => self.address(pointer),
        }
    }

    fn global_memory_address(&mut self, pointer: Value) -> Address {
        if !self.target.has(Feature::FlatGlobalInsts) {
            let has_addr64 = self.target.generation() <= Generation::Gfx7;
            let prefers_flat =
                self.context.os == crate::context::Os::Hsa && self.target.has(Feature::FlatAddressSpace);
            return if has_addr64 && !prefers_flat {
                self.buffer_global_address(pointer)
            } else {
                self.flat_address(pointer, Memory::GLOBAL)
            };
        }
        let (base, offset) = self.peel_wide(pointer);
        let (rest, imm) = self.split_offset(OffsetKind::Global, offset);
        let whole = self.wide_pointer(base);
        let parts = match self.peel_narrow_offset(base) {
            Some((uniform, lane)) if whole.is_vector() && !uniform.is_vector() => Some((uniform, lane)),
            _ => (!whole.is_vector()).then_some((whole, Const(0))),
        };
        let Some((uniform, lane)) = parts else {
            let vector = self.displaced(whole, rest, 2);
            return Address::new(
                Family::Global,
                self.in_vgprs(vector, 2),
                Operand::None,
                imm,
                Memory::GLOBAL,
            );
        };
        let uniform = self.displaced(uniform, rest, 2);
        Address::new(
            Family::Global,
            self.in_vgprs(lane, 1),
            self.in_bank(uniform, Bank::Sgpr, 2),
            imm,
            Memory::GLOBAL,
        )
    }

    /// Global memory through a buffer that spans all of it.
    fn buffer_global_address(&mut self, pointer: Value) -> Address {
        const FORMAT: Operand = Const(0xf000);
        let (base, offset) = self.peel_wide(pointer);
        let (rest, imm) = self.split_offset(OffsetKind::Buffer, offset);
        let inst = &self.body[base];
        let whole = self.wide_pointer(base);
        let (uniform, lane) = match inst.op {
            _ if !whole.is_vector() => (self.displaced(whole, rest, 2), None),
            ir::Op::PtrAdd
                if rest == 0
                    && inst.ty.bits() == 64
                    && inst.flags.contains(Flags::IN_BOUNDS)
                    && !self.get(inst.args[0]).is_vector() =>
            {
                (self.get(inst.args[0]), Some(self.get(inst.args[1])))
            }
            _ => (Const(0), Some(self.displaced(whole, rest, 2))),
        };
        let resource = self.shared(uniform, Derived::Descriptor, |this| {
            let [low, high] = this.halves(uniform);
            this.collect(&[low, high, Const(0xffff_ffff), FORMAT])
        });
        let vector = lane.map_or(Operand::None, |lane| self.in_vgprs(lane, 2));
        let flags = if lane.is_some() { ModFlags::ADDR64 } else { ModFlags::empty() };
        Address {
            soffset: Const(0),
            flags,
            ..Address::new(Family::Buffer, vector, resource, imm, Memory::GLOBAL)
        }
    }

    /// A 32-bit pointer as a base and an immediate. `folds` says whether the hardware's sum is right.
    fn narrow_address(
        &mut self,
        pointer: Value,
        kind: OffsetKind,
        folds: impl Fn(&Self, Value, Flags) -> bool,
    ) -> (Operand, i64) {
        let (base, offset) = match (self.get(pointer), self.peel_constant(pointer)) {
            (Const(address @ ..0x8000_0000), _) => (Const(0), address as i64),
            (_, Some((base, offset @ 0.., flags))) if folds(self, base, flags) => (self.get(base), offset),
            (whole, _) => (whole, 0),
        };
        let (rest, imm) = self.split_offset(kind, offset);
        (self.displaced(base, rest, 1), imm)
    }

    pub fn lds_address(&mut self, pointer: Value) -> Address {
        // The first generation checks the bounds of the base alone.
        let folds = |this: &Self, base, _| {
            this.target.generation() > Generation::Gfx6
                || this.target.has(Feature::UnsafeDsOffsetFolding)
                || this.known.is_non_negative(base)
        };
        let (base, imm) = self.narrow_address(pointer, OffsetKind::Lds, folds);
        let vector = self.in_vgprs(base, 1);
        if self.target.lds_needs_m0() {
            self.set_m0(Const(0xffff_ffff));
        }
        self.lds_accesses += 1;
        Address::new(Family::Lds, vector, Operand::None, imm, Memory::LDS)
    }

    fn gds_address(&mut self, pointer: Value) -> Address {
        let size = self.body.signature().attributes.string("amdgpu-gds-size").and_then(parse_number);
        let base = self.get(pointer);
        let vector = self.in_vgprs(base, 1);
        self.set_m0(Const(size.unwrap_or(0).into()));
        Address { flags: ModFlags::GDS, ..Address::new(Family::Lds, vector, Operand::None, 0, Memory::LDS) }
    }

    fn private_address(&mut self, pointer: Value) -> Address {
        // Scratch is swizzled from the base, which must not be negative.
        let folds = |this: &Self, base, flags: Flags| {
            flags.intersects(Flags::IN_BOUNDS | Flags::NUW)
                || this.target.generation() >= Generation::Gfx12
                || this.known.is_non_negative(base)
                || matches!(this.body[base].op, ir::Op::Alloca { .. })
        };
        let kind = if self.target.uses_flat_scratch() { OffsetKind::Scratch } else { OffsetKind::Buffer };
        let (base, imm) = self.narrow_address(pointer, kind, folds);
        self.scratch_address(base, imm)
    }

    /// Private memory at the lane's own address `base + imm`.
    pub fn scratch_address(&mut self, base: Operand, imm: i64) -> Address {
        if !self.target.uses_flat_scratch() {
            let vector = if base == Const(0) { Operand::None } else { self.in_vgprs(base, 1) };
            return self.buffer_scratch_address(vector, Const(0), imm);
        }
        let needs_no_base = self.target.has(Feature::Gfx940Insts) || self.target.has(Feature::Gfx103Insts);
        let (vector, scalar) = match base {
            Const(0) if needs_no_base => (Operand::None, Operand::None),
            Operand::Reg(..) => (Operand::None, base),
            _ if base.is_vector() => (base, Operand::None),
            _ => (Operand::None, self.in_bank(base, Bank::Sgpr, 1)),
        };
        Address::new(Family::Scratch, vector, scalar, imm, Memory::PRIVATE)
    }

    fn buffer_scratch_address(&self, vector: Operand, soffset: Operand, imm: i64) -> Address {
        let flags = if vector == Operand::None { ModFlags::empty() } else { ModFlags::OFFEN };
        Address {
            soffset,
            flags,
            ..Address::new(Family::Buffer, vector, Operand::Reg(Reg::sgpr(0), 4), imm, Memory::PRIVATE)
        }
    }

    /// The stack at `offset` bytes from the stack or frame pointer.
    pub fn stack_address(&mut self, pointer: Reg, offset: u32) -> Address {
        let pointer = Operand::Reg(pointer, 1);
        if self.target.uses_flat_scratch() {
            let (rest, imm) = self.split_offset(OffsetKind::Scratch, offset.into());
            let base =
                if rest == 0 { pointer } else { self.emit(Op::S_ADD_I32, &[pointer, Const(rest as u64)]) };
            return self.scratch_address(base, imm);
        }
        let (rest, imm) = self.split_offset(OffsetKind::Buffer, offset.into());
        let vector = if rest == 0 { Operand::None } else { self.in_vgprs(Const(rest as u64), 1) };
        self.buffer_scratch_address(vector, pointer, imm)
    }

    /// The log of how many bytes the stack pointer counts for each byte of a lane.
    pub fn stack_scale(&self) -> Operand {
        Const(if self.target.uses_flat_scratch() { 0 } else { self.target.wave_size().ilog2().into() })
    }
}
