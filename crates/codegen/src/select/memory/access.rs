//! Loads, stores and stack allocation.

use wavec_analysis::ir::{Access, BinOp, Flags, Type, Value, space};
use wavec_isa::Op;

use super::address::{Address, Family};
use super::model::Direction;
use crate::abi::convention::STACK_POINTER;
use crate::mir::Operand::{self, Const};
use crate::mir::{Bank, Inst, Memory, Opcode};
use crate::select::Selector;
use crate::select::values::Form;

const STACK_ALIGN: u64 = 16;

/// The load of each [`Family`].
pub fn load_ops(bytes: u32, signed: bool) -> Option<[Op; 5]> {
    Some(match (bytes, signed) {
        (1, false) => {
            [Op::FLAT_LOAD_U8, Op::GLOBAL_LOAD_U8, Op::SCRATCH_LOAD_U8, Op::BUFFER_LOAD_U8, Op::DS_LOAD_U8]
        }
        (1, true) => {
            [Op::FLAT_LOAD_I8, Op::GLOBAL_LOAD_I8, Op::SCRATCH_LOAD_I8, Op::BUFFER_LOAD_I8, Op::DS_LOAD_I8]
        }
        (2, false) => [
            Op::FLAT_LOAD_U16,
            Op::GLOBAL_LOAD_U16,
            Op::SCRATCH_LOAD_U16,
            Op::BUFFER_LOAD_U16,
            Op::DS_LOAD_U16,
        ],
        (2, true) => [
            Op::FLAT_LOAD_I16,
            Op::GLOBAL_LOAD_I16,
            Op::SCRATCH_LOAD_I16,
            Op::BUFFER_LOAD_I16,
            Op::DS_LOAD_I16,
        ],
        (4, _) => [
            Op::FLAT_LOAD_B32,
            Op::GLOBAL_LOAD_B32,
            Op::SCRATCH_LOAD_B32,
            Op::BUFFER_LOAD_B32,
            Op::DS_LOAD_B32,
        ],
        (8, _) => [
            Op::FLAT_LOAD_B64,
            Op::GLOBAL_LOAD_B64,
            Op::SCRATCH_LOAD_B64,
            Op::BUFFER_LOAD_B64,
            Op::DS_LOAD_B64,
        ],
        (12, _) => [
            Op::FLAT_LOAD_B96,
            Op::GLOBAL_LOAD_B96,
            Op::SCRATCH_LOAD_B96,
            Op::BUFFER_LOAD_B96,
            Op::DS_LOAD_B96,
        ],
        (16, _) => [
            Op::FLAT_LOAD_B128,
            Op::GLOBAL_LOAD_B128,
            Op::SCRATCH_LOAD_B128,
            Op::BUFFER_LOAD_B128,
            Op::DS_LOAD_B128,
        ],
        _ => return None,
    })
}

/// The store of each [`Family`]. With `high`, a narrow one takes its data from bit 16.
pub fn store_ops(bytes: u32, high: bool) -> Option<[Op; 5]> {
    Some(match (bytes, high) {
        (1, false) => [
            Op::FLAT_STORE_B8,
            Op::GLOBAL_STORE_B8,
            Op::SCRATCH_STORE_B8,
            Op::BUFFER_STORE_B8,
            Op::DS_STORE_B8,
        ],
        (1, true) => [
            Op::FLAT_STORE_D16_HI_B8,
            Op::GLOBAL_STORE_D16_HI_B8,
            Op::SCRATCH_STORE_D16_HI_B8,
            Op::BUFFER_STORE_D16_HI_B8,
            Op::DS_STORE_B8_D16_HI,
        ],
        (2, false) => [
            Op::FLAT_STORE_B16,
            Op::GLOBAL_STORE_B16,
            Op::SCRATCH_STORE_B16,
            Op::BUFFER_STORE_B16,
            Op::DS_STORE_B16,
        ],
        (2, true) => [
            Op::FLAT_STORE_D16_HI_B16,
            Op::GLOBAL_STORE_D16_HI_B16,
            Op::SCRATCH_STORE_D16_HI_B16,
            Op::BUFFER_STORE_D16_HI_B16,
            Op::DS_STORE_B16_D16_HI,
        ],
        (4, _) => [
            Op::FLAT_STORE_B32,
            Op::GLOBAL_STORE_B32,
            Op::SCRATCH_STORE_B32,
            Op::BUFFER_STORE_B32,
            Op::DS_STORE_B32,
        ],
        (8, _) => [
            Op::FLAT_STORE_B64,
            Op::GLOBAL_STORE_B64,
            Op::SCRATCH_STORE_B64,
            Op::BUFFER_STORE_B64,
            Op::DS_STORE_B64,
        ],
        (12, _) => [
            Op::FLAT_STORE_B96,
            Op::GLOBAL_STORE_B96,
            Op::SCRATCH_STORE_B96,
            Op::BUFFER_STORE_B96,
            Op::DS_STORE_B96,
        ],
        (16, _) => [
            Op::FLAT_STORE_B128,
            Op::GLOBAL_STORE_B128,
            Op::SCRATCH_STORE_B128,
            Op::BUFFER_STORE_B128,
            Op::DS_STORE_B128,
        ],
        _ => return None,
    })
}

/// The scalar load through a pointer, and the one through a buffer.
pub fn scalar_load_ops(bytes: u32) -> Option<[Op; 2]> {
    Some(match bytes {
        1 => [Op::S_LOAD_U8, Op::S_BUFFER_LOAD_U8],
        2 => [Op::S_LOAD_U16, Op::S_BUFFER_LOAD_U16],
        4 => [Op::S_LOAD_B32, Op::S_BUFFER_LOAD_B32],
        8 => [Op::S_LOAD_B64, Op::S_BUFFER_LOAD_B64],
        12 => [Op::S_LOAD_B96, Op::S_BUFFER_LOAD_B96],
        16 => [Op::S_LOAD_B128, Op::S_BUFFER_LOAD_B128],
        32 => [Op::S_LOAD_B256, Op::S_BUFFER_LOAD_B256],
        64 => [Op::S_LOAD_B512, Op::S_BUFFER_LOAD_B512],
        _ => return None,
    })
}

impl Selector<'_> {
    /// Appends an access. `data` is in VGPRs already; only LDS instructions take two.
    pub fn access(&mut self, op: Op, address: &Address, dst: &[Operand], data: &[Operand]) -> &mut Inst {
        let datum = |index: usize| data.get(index).copied().unwrap_or_default();
        let src = match address.family {
            Family::Lds => [address.vector, datum(0), datum(1), Operand::None],
            _ => [address.vector, address.scalar, datum(0), address.soffset],
        };
        let used = src.iter().rposition(|&operand| operand != Operand::None).map_or(0, |last| last + 1);
        let inst = self.push(op, dst, &src[..used]);
        (inst.mods.imm, inst.mods.flags, inst.memory) = (address.imm, address.flags, address.memory);
        inst
    }

    /// What the scheduler may assume about the memory that a load reads.
    fn stability(&self, value: Value) -> Memory {
        let (inst, pointer) = (&self.body[value], self.args(value)[0]);
        if matches!(self.ty(pointer).space(), Some(space::CONSTANT | space::CONSTANT_32BIT))
            || inst.flags.contains(Flags::INVARIANT)
        {
            Memory::INVARIANT | Memory::UNWRITTEN
        } else if inst.flags.contains(Flags::NO_CLOBBER) {
            Memory::UNWRITTEN
        } else {
            Memory::empty()
        }
    }

    pub fn is_scalar_load(&self, value: Value, access: Access) -> bool {
        let (pointer, bytes) = (self.args(value)[0], self.ty(value).store_size());
        let is_aligned =
            access.align() >= 4 || access.align() >= bytes && self.target.supports(Op::S_LOAD_U8);
        matches!(self.ty(pointer).space(), Some(space::GLOBAL | space::CONSTANT | space::CONSTANT_32BIT))
            && !self.plan.is_divergent(pointer)
            && !self.stability(value).is_empty()
            && access.is_simple()
            && is_aligned
    }

    /// For a narrow load that lies within one aligned dword: the base that shows it, and the byte offset.
    fn enclosing_dword(&self, value: Value, access: Access) -> Option<(Value, i64)> {
        let (base, offset, _) = self.peel_constant(self.args(value)[0])?;
        let is_aligned = self.known.trailing_zeros(base) >= 2
            || !crate::abi::inputs_of(self.intrinsic_of(base)?).is_empty();
        let fits =
            offset >= 0 && offset % 4 + self.ty(value).store_size() as i64 <= 4 && self.ty(base).bits() == 64;
        (is_aligned && fits && self.is_scalar_load(value, Access { align_log2: 2, ..access }))
            .then_some((base, offset))
    }

    fn intrinsic_of(&self, value: Value) -> Option<wavec_analysis::intrinsics::Intrinsic> {
        match self.body[value].op {
            wavec_analysis::ir::Op::Intrinsic(intrinsic) => Some(intrinsic),
            _ => None,
        }
    }

    pub fn load(&mut self, value: Value, access: Access) -> Operand {
        let (pointer, ty) = (self.args(value)[0], self.ty(value));
        let bytes = ty.store_size() as u32;
        if self.is_scalar_load(value, access) {
            return self
                .scalar_load(value, if access.align() >= 4 { bytes.next_multiple_of(4) } else { bytes });
        }
        if bytes < 4
            && let Some((base, offset)) = self.enclosing_dword(value, access)
        {
            let (base, soffset, imm) = self.scalar_address_from(base, offset & !3, 4);
            let dword = self.scalar_access(4, [base, soffset], imm, Memory::GLOBAL | self.stability(value));
            self.mark_extended(value, false);
            return self.bit_field(dword, 8 * (offset as u32 % 4), ty.bits(), false);
        }
        let signed = self.values.form(value).contains(Form::SIGN_EXTENDED) && ty.bits() == 8 * bytes;
        self.values.set_form(value, Form::empty());
        if ty.bits() == 8 * bytes {
            self.mark_extended(value, signed);
        }
        let mut address = self.address(pointer);
        if access.is_simple() {
            address.memory |= self.stability(value);
        }
        if bytes > 16 && bytes.is_multiple_of(16) && ty.bits() > 0 {
            return self.load_in_pieces(pointer, address, bytes);
        }
        let Some(ops) = load_ops(bytes, signed).filter(|_| ty.bits() > 1) else {
            return self.unsupported(&format!("a load of {ty:?}"));
        };
        let result = self.temp(Bank::Vgpr, ty.dwords() as u8);
        self.ordered(value, access, address, Direction::Load, |this, address| {
            match this.lds_pair(pointer, address, bytes, access) {
                Some((address, offset1)) => {
                    let op = if bytes == 8 { Op::DS_LOAD_2ADDR_B32 } else { Op::DS_LOAD_2ADDR_B64 };
                    this.access(op, &address, &[result], &[]).mods.offset1 = offset1;
                }
                None => _ = this.access(ops[address.family as usize], address, &[result], &[]),
            }
        });
        result
    }

    /// A wide load that was meant for the scalar unit, but whose address diverges.
    fn load_in_pieces(&mut self, pointer: Value, first: Address, bytes: u32) -> Operand {
        let kind = if first.family == Family::Buffer {
            wavec_isa::OffsetKind::Buffer
        } else {
            wavec_isa::OffsetKind::Global
        };
        let ops = load_ops(16, false).expect("the table has 16 bytes");
        let mut pieces = crate::select::values::Operands::new();
        for offset in (0..bytes as i32).step_by(16) {
            let mut address = Address { imm: first.imm + offset, ..first };
            if offset > 0
                && (first.family == Family::Flat || !self.target.is_legal_offset(kind, address.imm.into()))
            {
                if first.vector.dwords() == 2 {
                    address = Address { vector: self.displaced(first.vector, offset.into(), 2), ..first };
                } else if first.family == Family::Global {
                    address = Address { scalar: self.displaced(first.scalar, offset.into(), 2), ..first };
                } else if first.family == Family::Buffer {
                    address = Address { soffset: Const(offset as u64), ..first };
                } else {
                    return self.unsupported(&format!("a load of {bytes} bytes from {:?}", self.ty(pointer)));
                }
            }
            let piece = self.temp(Bank::Vgpr, 4);
            self.access(ops[address.family as usize], &address, &[piece], &[]);
            pieces.extend((0..4).map(|index| piece.part(index, 1)));
        }
        self.collect(&pieces)
    }

    /// An LDS access that is aligned only to half its size, as two halves: its address, with the first
    /// offset in elements, and the second offset.
    fn lds_pair(
        &mut self,
        pointer: Value,
        address: &Address,
        bytes: u32,
        access: Access,
    ) -> Option<(Address, u8)> {
        let half = bytes as i32 / 2;
        let lacks_wide = bytes == 16 && !self.target.supports(Op::DS_LOAD_B128);
        if address.family != Family::Lds
            || !matches!(bytes, 8 | 16)
            || access.align() != half as u64 && !lacks_wide
        {
            return None;
        }
        if address.imm % half == 0 && address.imm / half < 255 {
            return Some((Address { imm: address.imm / half, ..*address }, (address.imm / half + 1) as u8));
        }
        let whole = self.get(pointer);
        Some((Address { vector: self.in_vgprs(whole, 1), imm: 0, ..*address }, 1))
    }

    fn scalar_load(&mut self, value: Value, bytes: u32) -> Operand {
        let (base, soffset, imm) = self.scalar_address(self.args(value)[0], bytes);
        self.values.set_form(value, Form::empty());
        if bytes < 4 && self.ty(value).bits() == 8 * bytes {
            self.mark_extended(value, false);
        }
        let memory = Memory::GLOBAL | self.stability(value);
        if bytes == 12 && !self.target.supports(Op::S_LOAD_B96) {
            let pair = self.scalar_access(8, [base, soffset], imm, memory);
            let last = self.scalar_access(4, [base, soffset], imm + 8, memory);
            return self.collect(&[pair.part(0, 1), pair.part(1, 1), last]);
        }
        self.scalar_access(bytes, [base, soffset], imm, memory)
    }

    pub fn scalar_access(&mut self, bytes: u32, src: [Operand; 2], imm: i32, memory: Memory) -> Operand {
        let Some(ops) = scalar_load_ops(bytes) else {
            return self.unsupported(&format!("a scalar load of {bytes} bytes"));
        };
        let result = self.temp(Bank::Sgpr, bytes.div_ceil(4) as u8);
        let inst = self.push(ops[usize::from(src[0].dwords() == 4)], &[result], &src);
        (inst.mods.imm, inst.memory) = (imm, memory);
        result
    }

    /// The data of a store, in VGPRs, and whether it starts at bit 16.
    pub fn stored_data(&mut self, data: Value) -> (Operand, bool) {
        let ty = self.ty(data);
        let (operand, is_high) = match self.field_of_dword(data, ty.bits().min(32)) {
            (dword, 16)
                if matches!(ty.bits(), 8 | 16)
                    && dword.is_vector()
                    && self.target.supports(Op::DS_STORE_B16_D16_HI) =>
            {
                (dword, true)
            }
            _ if ty.is_int() && !ty.bits().is_multiple_of(8) => (self.extended(data, false), false),
            _ => (self.get(data), false),
        };
        (self.in_vgprs(operand, ty.dwords() as u8), is_high)
    }

    pub fn store(&mut self, value: Value, access: Access) -> Operand {
        let &[pointer, data] = self.args(value) else { unreachable!() };
        let (ty, bytes) = (self.ty(data), self.ty(data).store_size() as u32);
        if ty.bits() <= 1 || store_ops(bytes, false).is_none() {
            return self.unsupported(&format!("a store of {ty:?}"));
        }
        let (operand, is_high) = self.stored_data(data);
        let (ops, address) = (store_ops(bytes, is_high).expect("checked above"), self.address(pointer));
        self.ordered(value, access, address, Direction::Store, |this, address| {
            match this.lds_pair(pointer, address, bytes, access) {
                Some((address, offset1)) => {
                    let (op, half) =
                        if bytes == 8 { (Op::DS_STORE_2ADDR_B32, 1) } else { (Op::DS_STORE_2ADDR_B64, 2) };
                    this.access(op, &address, &[], &[operand.part(0, half), operand.part(half, half)])
                        .mods
                        .offset1 = offset1;
                }
                None => _ = this.access(ops[address.family as usize], address, &[], &[operand]),
            }
        });
        Operand::None
    }

    pub fn alloca(&mut self, value: Value, ty: Type, align: u64) -> Operand {
        let count = self.args(value)[0];
        if self.ty(value) != Type::Ptr(space::PRIVATE) {
            return self.unsupported("an `alloca` outside address space 5");
        }
        let Some(count) = self.body.as_const(count).filter(|_| self.block == 0) else {
            return self.dynamic_alloca(count, ty, align);
        };
        let frame = &mut self.function.frame;
        let offset = u64::from(frame.locals).next_multiple_of(align.max(4));
        let end = offset.saturating_add(ty.alloc_size().saturating_mul(count));
        if end > self.target.max_scratch_size().into() {
            return self.unsupported(&format!(
                "a stack frame of more than {} bytes",
                self.target.max_scratch_size()
            ));
        }
        (frame.locals, frame.align) = (end as u32, frame.align.max(align.min(1 << 30) as u32));
        self.frame_address(offset as u32)
    }

    pub fn frame_address(&mut self, offset: u32) -> Operand {
        if self.function.is_entry {
            return Const(offset.into());
        }
        let address = self.temp(Bank::Sgpr, 1);
        self.pseudo(Opcode::FrameAddress, &[address], &[]).mods.imm = offset as i32;
        address
    }

    /// The whole wave has one stack pointer, so it moves by what the most demanding lane needs.
    fn dynamic_alloca(&mut self, count: Value, ty: Type, align: u64) -> Operand {
        let count = self.extended(count, false);
        let mut count = self.dword(count, 0);
        if count.is_vector() {
            count = self.wave_maximum(count);
        }
        let size = self.multiply(count, Const(ty.alloc_size() & 0xffff_ffff));
        let top = self.stack_top();
        let start = self.align_up(top, align.max(STACK_ALIGN));
        let end = self.add(start, size);
        let end = self.align_up(end, STACK_ALIGN);
        self.set_stack_top(end);
        start
    }

    fn align_up(&mut self, address: Operand, align: u64) -> Operand {
        let raised = self.add(address, Const((align - 1) & 0xffff_ffff));
        self.bitwise(BinOp::And, raised, Const(!(align - 1) & 0xffff_ffff))
    }

    /// The stack pointer as a private address.
    pub fn stack_top(&mut self) -> Operand {
        self.function.frame.has_calls = true;
        self.emit(Op::S_LSHR_B32, &[Operand::Reg(STACK_POINTER, 1), self.stack_scale()])
    }

    pub fn set_stack_top(&mut self, address: Operand) -> Operand {
        (self.function.frame.dynamic, self.function.frame.has_calls) = (true, true);
        self.pseudo(Opcode::Barrier, &[], &[]);
        self.emit_into(
            Op::S_LSHL_B32,
            &[Operand::Reg(STACK_POINTER, 1)],
            &[address, self.stack_scale()],
            Default::default(),
        );
        self.pseudo(Opcode::Barrier, &[], &[]);
        Operand::None
    }
}
