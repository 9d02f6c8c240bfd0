//! The `raw` and `struct` buffer intrinsics, and scalar buffer loads.

use wavec_analysis::ir::{Flags, RmwOp, Type, Value};
use wavec_isa::{Feature, Generation, ModFlags, OffsetKind, Op, Variant};

use super::access::{load_ops, store_ops};
use super::address::{Address, Family};
use crate::mir::Operand::{self, Const};
use crate::mir::{Bank, Memory, Waits};
use crate::select::Selector;
use crate::select::values::{Form, Operands};

const VOLATILE: u64 = 1 << 31;

fn rmw_op(word: &str) -> Option<RmwOp> {
    Some(match word {
        "swap" => RmwOp::Xchg,
        "add" => RmwOp::Add,
        "sub" => RmwOp::Sub,
        "smin" => RmwOp::Min,
        "umin" => RmwOp::UMin,
        "smax" => RmwOp::Max,
        "umax" => RmwOp::UMax,
        "and" => RmwOp::And,
        "or" => RmwOp::Or,
        "xor" => RmwOp::Xor,
        "inc" => RmwOp::UIncWrap,
        "dec" => RmwOp::UDecWrap,
        "fadd" => RmwOp::FAdd,
        "fmin" => RmwOp::FMin,
        "fmax" => RmwOp::FMax,
        "cond.sub.u32" => RmwOp::USubCond,
        "sub.clamp.u32" => RmwOp::USubSat,
        _ => return None,
    })
}

impl Selector<'_> {
    /// The cache bits of an `aux` argument.
    pub fn cache_policy(&self, aux: u64) -> u8 {
        aux as u8
            & match self.target.generation() {
                Generation::Gfx12 => 31,
                Generation::Gfx10 | Generation::Gfx11 => 7,
                _ if self.target.has(Feature::Gfx90aInsts) => 19,
                _ => 3,
            }
    }

    /// A 32-bit offset as a register part and an immediate of at most `limit`.
    fn split_buffer_offset(&mut self, offset: Value, limit: i64) -> (Operand, i64) {
        // The range check sees the true sum, so it must not have wrapped.
        let is_exact = |&(base, _, flags): &(Value, i64, Flags)| {
            flags.contains(Flags::NUW) || self.known.is_non_negative(base)
        };
        let peeled = self.peel_constant(offset).filter(is_exact);
        let (base, constant) = match (self.get(offset), peeled) {
            (Const(bits @ ..0x8000_0000), _) => (Const(0), bits as i64),
            (_, Some((base, constant @ 0.., _))) => (self.get(base), constant),
            (whole, _) => (whole, 0),
        };
        (self.displaced(base, constant & !limit, 1), constant & limit)
    }

    fn buffer_address(
        &mut self,
        resource: Value,
        index: Option<Value>,
        [voffset, soffset]: [Value; 2],
        may_fold: bool,
    ) -> Address {
        let limit = i64::from(*self.target.offset_range(OffsetKind::Buffer).end());
        let (offset, imm) =
            if may_fold { self.split_buffer_offset(voffset, limit) } else { (self.get(voffset), 0) };
        let mut flags = ModFlags::empty();
        flags.set(ModFlags::IDXEN, index.is_some());
        flags.set(ModFlags::OFFEN, offset != Const(0));
        let parts: Operands = index
            .map(|index| self.get(index))
            .into_iter()
            .chain((offset != Const(0)).then_some(offset))
            .collect();
        let vector = if parts.is_empty() {
            Operand::None
        } else {
            let tuple = self.collect(&parts);
            self.in_vgprs(tuple, parts.len() as u8)
        };
        let (resource, is_restricted) = (self.get(resource), self.target.has(Feature::RestrictedSoffset));
        let soffset = match self.get(soffset) {
            Const(0) if is_restricted => Operand::Reg(wavec_isa::Reg::NULL, 1),
            small @ Const(..=64) if !is_restricted => small,
            other => self.in_bank(other, Bank::Sgpr, 1),
        };
        Address {
            soffset,
            flags,
            ..Address::new(Family::Buffer, vector, self.in_bank(resource, Bank::Sgpr, 4), imm, Memory::GLOBAL)
        }
    }

    /// `name` is like `raw.ptr.buffer.atomic.add`.
    pub fn buffer(&mut self, value: Value, name: &str) -> Option<Operand> {
        let (args, action) = (self.args(value), name.split_once("buffer.")?.1);
        let (is_typed, is_indexed) = (name.contains("tbuffer"), name.starts_with("struct"));
        if action == "load.lds" {
            return self.buffer_to_lds(value, is_indexed);
        }
        let data_count =
            if action == "atomic.cmpswap" { 2 } else { usize::from(!action.starts_with("load")) };
        let (data, rest) = args.split_at(data_count);
        let offsets = *rest[1 + usize::from(is_indexed)..].first_chunk()?;
        let mut address = self.buffer_address(rest[0], is_indexed.then(|| rest[1]), offsets, true);
        let aux = self.immediate(value, args.len() - 1);
        if aux & VOLATILE != 0 || name.contains("atomic") {
            address.memory |= Memory::ORDERED;
        } else if self.body[value].flags.contains(Flags::INVARIANT) {
            address.memory |= Memory::UNWRITTEN | Memory::INVARIANT;
        } else if self.body[value].flags.contains(Flags::NO_CLOBBER) {
            address.memory |= Memory::UNWRITTEN;
        }
        if self.ty(value).is_aggregate() && self.target.has(Feature::Gfx90aInsts) {
            return Some(self.unsupported("a buffer load with a status result"));
        }
        let is_format = is_typed || action.ends_with(".format");
        let result = match action.strip_prefix("atomic.") {
            Some(word) => self.buffer_atomic(value, word, &address, data)?,
            None if is_format => {
                return self.buffer_format(
                    value,
                    &address,
                    data.first().copied(),
                    is_typed.then(|| args.len() - 2),
                    aux,
                );
            }
            None if self.ty(value).is_aggregate() => {
                let ty = self.ty(value).member(0)?.0;
                let (ops, dwords) = (load_ops(ty.store_size() as u32, false)?, ty.dwords() as u8);
                let (zeros, result) = (self.zeroed_result(dwords + 1), self.temp(Bank::Vgpr, dwords + 1));
                self.access(ops[Family::Buffer as usize], &address, &[result], &[zeros]).mods.flags |=
                    ModFlags::TFE;
                self.set_members(value, &[result.part(0, dwords), result.part(dwords, 1)])
            }
            None if action.starts_with("load") => {
                let ty = self.ty(value);
                let (ops, result) = (
                    load_ops(ty.store_size() as u32, false).filter(|_| ty.bits() > 1)?,
                    self.temp(Bank::Vgpr, ty.dwords() as u8),
                );
                self.values.set_form(value, Form::ZERO_EXTENDED);
                self.access(ops[Family::Buffer as usize], &address, &[result], &[]);
                result
            }
            None => {
                let (operand, is_high) = self.stored_data(data[0]);
                let ops = store_ops(self.ty(data[0]).store_size() as u32, is_high)?;
                self.access(ops[Family::Buffer as usize], &address, &[], &[operand]);
                Operand::None
            }
        };
        self.finish_buffer_access(aux, data.is_empty(), action.starts_with("atomic"));
        Some(result)
    }

    fn finish_buffer_access(&mut self, aux: u64, is_load: bool, is_atomic: bool) {
        let is_volatile = aux & VOLATILE != 0 && !is_atomic;
        let policy = self.cache_policy(aux) & !u8::from(is_atomic)
            | if is_volatile { self.volatile_policy(is_load) } else { 0 };
        if let Some(inst) = self.insts.last_mut() {
            inst.mods.cache = policy;
        }
        if is_volatile {
            self.wait(if is_load { Waits::VECTOR_LOADS } else { Waits::VECTOR_STORES });
        }
    }

    fn buffer_atomic(
        &mut self,
        value: Value,
        word: &str,
        address: &Address,
        data: &[Value],
    ) -> Option<Operand> {
        let (ty, dwords, returns) = (self.ty(value), self.size_of(value), self.is_used(value));
        let has_result = |feature| !returns || self.target.has(feature);
        if word == "fadd"
            && !has_result(if ty.is_vector() {
                Feature::AtomicBufferGlobalPkAddF16Insts
            } else {
                Feature::AtomicFaddRtnInsts
            })
        {
            return Some(self.unsupported("the result of a buffer atomic `fadd`"));
        }
        let first = self.get(data[0]);
        let (op, operand) = match data {
            [_, expected] => {
                let expected = self.get(*expected);
                (
                    if dwords == 1 { Op::BUFFER_ATOMIC_CMPSWAP_B32 } else { Op::BUFFER_ATOMIC_CMPSWAP_B64 },
                    self.swap_data(first, expected, dwords),
                )
            }
            _ => (self.atomic_op(rmw_op(word)?, ty, Family::Buffer, returns)?, self.in_vgprs(first, dwords)),
        };
        let result = if returns { self.temp(Bank::Vgpr, operand.dwords()) } else { Operand::None };
        self.access(op, address, &[result][..usize::from(returns)], &[operand]);
        Some(result.part(0, dwords))
    }

    /// An access that converts its channels. `format` is the argument that names their format.
    fn buffer_format(
        &mut self,
        value: Value,
        address: &Address,
        data: Option<Value>,
        format: Option<usize>,
        aux: u64,
    ) -> Option<Operand> {
        let ty = self.ty(data.unwrap_or(value));
        let (ty, has_status) = if ty.is_aggregate() { (ty.member(0)?.0, true) } else { (ty, false) };
        let channels =
            "xyzw".get(..ty.elements() as usize).filter(|_| matches!(ty.scalar().bits(), 16 | 32))?;
        let (typed, action) =
            (if format.is_some() { "t" } else { "" }, if data.is_some() { "store" } else { "load" });
        let d16 = if ty.scalar().bits() == 16 { "d16_" } else { "" };
        let op = Op::from_name(&format!("{typed}buffer_{action}_{d16}format_{channels}"))?;
        let variant = format.map_or(Variant::Plain, |index| Variant::TypedBuffer {
            format: self.immediate(value, index) as u8 & 0x7f,
        });
        let dwords = self.channel_dwords(ty) + u8::from(has_status);
        let stored = data
            .map(|data| self.channel_data(data))
            .or_else(|| has_status.then(|| self.zeroed_result(dwords)));
        let result = data.is_none().then(|| self.temp(Bank::Vgpr, dwords));
        let mods = &mut self.access(op, address, result.as_slice(), stored.as_slice()).mods;
        mods.variant = variant;
        mods.flags.set(ModFlags::TFE, has_status);
        self.finish_buffer_access(aux, data.is_none(), false);
        Some(result.map_or(Operand::None, |result| self.channels_and_status(value, result, ty, has_status)))
    }

    fn is_unpacked(&self, ty: Type) -> bool {
        ty.scalar().bits() == 16 && self.target.has(Feature::UnpackedD16Vmem)
    }

    pub fn channel_dwords(&self, ty: Type) -> u8 {
        (if self.is_unpacked(ty) { ty.elements() } else { ty.dwords() }) as u8
    }

    /// Channels to be stored. Early gfx8 takes each 16-bit one in a register of its own.
    pub fn channel_data(&mut self, data: Value) -> Operand {
        let (mut operand, ty) = (self.get(data), self.ty(data));
        if self.is_unpacked(ty) {
            let packed = operand;
            operand = self.map_dwords(ty.elements() as u8, |this, index| {
                this.bit_field(this.dword(packed, index / 2), 16 * u32::from(index % 2), 16, false)
            });
        }
        self.in_vgprs(operand, self.channel_dwords(ty))
    }

    pub fn loaded_channels(&mut self, loaded: Operand, ty: Type) -> Operand {
        if !self.is_unpacked(ty) {
            return loaded;
        }
        let channel = |index: u8| {
            (if index < loaded.dwords() { loaded.part(index, 1) } else { Operand::Undef(1) }, false)
        };
        self.map_dwords(ty.dwords() as u8, |this, index| {
            this.pack_halves(channel(2 * index), channel(2 * index + 1), false)
        })
    }

    fn buffer_to_lds(&mut self, value: Value, is_indexed: bool) -> Option<Operand> {
        let args = self.args(value);
        let op = load_ops(self.immediate(value, 2) as u32, false)?[Family::Buffer as usize];
        let offsets = *args[3 + usize::from(is_indexed)..].first_chunk()?;
        // The immediate moves the LDS address too, so nothing else may be folded into it.
        let mut address = self.buffer_address(args[0], is_indexed.then(|| args[3]), offsets, false);
        address.imm = self.immediate(value, args.len() - 2) as i32;
        (address.flags, address.memory) =
            (address.flags | ModFlags::LDS, Memory::GLOBAL | Memory::LDS | Memory::ORDERED);
        let destination = self.get(args[1]);
        self.set_m0(destination);
        self.access(op, &address, &[], &[]);
        self.finish_buffer_access(self.immediate(value, args.len() - 1), true, false);
        self.target.forms(op).contains(wavec_isa::Forms::TO_LDS).then_some(Operand::None)
    }

    pub fn scalar_buffer_load(&mut self, value: Value) -> Option<Operand> {
        let (&[resource, offset, _], ty) = (self.args(value), self.ty(value)) else { return None };
        let (bytes, memory) =
            (ty.store_size() as u32, Memory::GLOBAL | Memory::UNWRITTEN | Memory::INVARIANT);
        if self.plan.is_divergent(resource) {
            return None;
        }
        let descriptor = self.get(resource);
        let descriptor = self.in_bank(descriptor, Bank::Sgpr, 4);
        if self.plan.is_divergent(offset) || bytes < 4 && !self.target.supports(Op::S_BUFFER_LOAD_U8) {
            let offset = self.get(offset);
            let soffset = if self.target.has(Feature::RestrictedSoffset) {
                Operand::Reg(wavec_isa::Reg::NULL, 1)
            } else {
                Const(0)
            };
            let first = Address {
                soffset,
                flags: ModFlags::OFFEN,
                ..Address::new(Family::Buffer, self.in_vgprs(offset, 1), descriptor, 0, memory)
            };
            let mut dwords = Operands::new();
            for imm in (0..bytes).step_by(16) {
                let size = (bytes - imm).min(16);
                let size = if size == 12 && !self.target.supports(Op::BUFFER_LOAD_B96) { 16 } else { size };
                let piece = self.temp(Bank::Vgpr, size.div_ceil(4) as u8);
                self.access(
                    load_ops(size, false)?[Family::Buffer as usize],
                    &Address { imm: imm as i32, ..first },
                    &[piece],
                    &[],
                );
                dwords.extend((0..piece.dwords()).map(|index| piece.part(index, 1)));
            }
            return Some(self.collect(&dwords[..ty.dwords() as usize]));
        }
        let (soffset, imm) = match self.get(offset) {
            Const(imm) if self.target.is_legal_offset(OffsetKind::ScalarBuffer, imm as i64) => {
                (Operand::None, imm as i32)
            }
            other => (self.in_bank(other, Bank::Sgpr, 1), 0),
        };
        // A read past the end of a buffer gives zeros, so a wider load is safe.
        let size = if bytes == 12 && self.target.supports(Op::S_BUFFER_LOAD_B96) {
            12
        } else {
            bytes.next_power_of_two()
        };
        let result = self.scalar_access(size, [descriptor, soffset], imm, memory);
        let policy = self.cache_policy(self.immediate(value, 2))
            & if self.target.generation() >= Generation::Gfx8 { !2 } else { 0 };
        self.insts.last_mut()?.mods.cache = policy;
        Some(result.part(0, ty.dwords() as u8))
    }
}
