//! Appends machine instructions, and makes their operands legal.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavec_analysis::ir::{Body, Symbol, Type, bit_mask};
use wavec_isa::{
    Accepts, Forms, Mods, Op, OpFlags, OperandType, Reg, Slot, Target, Variant, fits_literal,
    is_inline_constant,
};

use super::Selector;
use super::values::Operands;
use crate::mir::{Bank, Inst, Memory, Opcode, Operand, Slice, Temp};

/// Something computed from an operand, which later instructions can share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Derived {
    Copy(Bank, u8),
    FirstLane,
    Plus(i64),
    Equals(u8),
    Quiet(Type),
    Descriptor,
    /// Of no operand.
    Address(Symbol),
}

pub struct Copies {
    /// Each result, with the last IR block that may use it.
    cache: FxHashMap<(Operand, Derived), (Operand, u32)>,
    /// For a temporary that `collect` made, its first entry in `dwords`, plus one.
    collected: Vec<u32>,
    dwords: Vec<Operand>,
}

impl Copies {
    pub fn new(body: &Body) -> Copies {
        let count = body.insts.len();
        Copies {
            cache: FxHashMap::default(),
            collected: Vec::with_capacity(count),
            dwords: Vec::with_capacity(count / 4),
        }
    }
}

/// As many of the operands as need no allocation. It neither branches nor calls `memcpy`.
#[inline(always)]
fn first_few<const N: usize>(operands: &[Operand]) -> SmallVec<[Operand; N]> {
    let mut padded = [Operand::None; N];
    for (index, place) in padded.iter_mut().enumerate() {
        *place = *operands.get(index).unwrap_or(&Operand::None);
    }
    SmallVec::from_buf_and_len(padded, operands.len().min(N))
}

#[inline]
fn vector_bank(slot: Slot) -> Bank {
    if slot.accepts & (Accepts::VGPR | Accepts::AGPR) == Accepts::AGPR { Bank::Agpr } else { Bank::Vgpr }
}

#[inline]
fn is_half(slot: Slot) -> bool {
    matches!(slot.ty, OperandType::B16 | OperandType::F16 | OperandType::Bf16)
}

/// True if no target asks for an alignment that the slice lacks.
#[inline]
fn is_always_aligned(slice: Slice) -> bool {
    slice.offset == 0 || slice.dwords == 1
}

impl Selector<'_> {
    #[inline]
    pub(super) fn temp(&mut self, bank: Bank, dwords: u8) -> Operand {
        let slice = self.function.new_temp(bank, dwords);
        if bank != Bank::Sgpr && self.whole_wave.is_on() {
            self.function.temps[slice.temp.0 as usize].whole_wave = true;
        }
        Operand::Temp(slice)
    }

    pub(super) fn mask_temp(&mut self) -> Operand {
        let slice = self.function.new_temp(Bank::Sgpr, self.masks.dwords);
        self.function.temps[slice.temp.0 as usize].lane_mask = true;
        Operand::Temp(slice)
    }

    pub(super) fn pseudo(&mut self, op: Opcode, dst: &[Operand], src: &[Operand]) -> &mut Inst {
        let (mods, memory, origin) = (Mods::default(), Memory::empty(), self.origin);
        let inst = self.insts.push_mut(Inst {
            op,
            dst: first_few(dst),
            src: first_few(src),
            mods,
            memory,
            location: None,
            origin,
        });
        if dst.len() > inst.dst.inline_size() || src.len() > inst.src.inline_size() {
            (inst.dst, inst.src) = (dst.into(), src.into());
        }
        inst
    }

    /// Appends an instruction whose operands are legal as they are.
    pub(super) fn push(&mut self, op: Op, dst: &[Operand], src: &[Operand]) -> &mut Inst {
        if !self.target.supports(op) {
            self.refuse(op);
        }
        self.pseudo(Opcode::Isa(op), dst, src)
    }

    #[cold]
    fn refuse(&mut self, op: Op) {
        self.unsupported(&format!("this operation, which needs `{op}`,"));
    }

    pub(super) fn push_imm(&mut self, op: Op, imm: u64) -> Operand {
        self.push(op, &[], &[]).mods.imm = (imm & 0xffff) as i32;
        Operand::None
    }

    pub(super) fn set_m0(&mut self, operand: Operand) {
        if self.m0 != Some(operand) {
            let scalar = self.scalar(operand);
            self.emit_into(Op::S_MOV_B32, &[Operand::Reg(Reg::M0, 1)], &[scalar], Mods::default());
            self.m0 = Some(operand);
        }
    }

    #[inline]
    pub(super) fn emit(&mut self, op: Op, src: &[Operand]) -> Operand {
        self.emit_with(op, src, Mods::default())
    }

    /// An ALU instruction with a new destination. Any second result is dropped.
    pub(super) fn emit_with(&mut self, op: Op, src: &[Operand], mods: Mods) -> Operand {
        let [first, second] = &self.target.shape(op).dst;
        let result = self.result_temp(*first);
        let unused = match second.is_used() {
            false => Operand::None,
            true if self.target.has_vop3_literal() => Operand::Reg(Reg::NULL, self.masks.dwords),
            true => self.mask_temp(),
        };
        let count = usize::from(first.is_used()) + usize::from(second.is_used());
        self.emit_into(op, &[result, unused][..count], src, mods);
        result
    }

    /// An instruction with a result and a lane mask.
    pub(super) fn emit_with_carry(&mut self, op: Op, src: &[Operand], mods: Mods) -> [Operand; 2] {
        let dst = [self.result_temp(self.target.shape(op).dst[0]), self.mask_temp()];
        self.emit_into(op, &dst, src, mods);
        dst
    }

    #[inline(always)]
    fn result_temp(&mut self, slot: Slot) -> Operand {
        match slot.ty {
            OperandType::None => Operand::None,
            OperandType::LaneMask => self.mask_temp(),
            _ if slot.accepts.contains(Accepts::VGPR) => self.temp(Bank::Vgpr, slot.dwords),
            _ if slot.accepts.contains(Accepts::AGPR) => self.temp(Bank::Agpr, slot.dwords),
            _ => self.temp(Bank::Sgpr, slot.dwords),
        }
    }

    /// `scalar` if the target has it and no source is in VGPRs, otherwise `vector`.
    pub(super) fn either(&mut self, scalar: Op, vector: Op, src: &[Operand]) -> Operand {
        self.emit(if self.can_be_scalar(scalar, src) { scalar } else { vector }, src)
    }

    #[inline]
    pub(super) fn can_be_scalar(&self, op: Op, src: &[Operand]) -> bool {
        !src.iter().any(|operand| operand.is_vector()) && self.target.supports(op)
    }

    /// An ALU instruction. Sources that its encoding cannot take are copied to registers that it can.
    pub(super) fn emit_into(&mut self, mut op: Op, dst: &[Operand], src: &[Operand], mut mods: Mods) {
        let mut exchanged;
        let mut src = src;
        // The short encodings want the VGPR second.
        if src.len() > 1
            && !src[1].is_vector()
            && src[0].is_vector()
            && op.format().is_valu()
            && matches!(mods.variant, Variant::Plain)
            && let Some(swapped) = op.swapped().filter(|&swapped| self.target.supports(swapped))
        {
            for bits in [&mut mods.neg, &mut mods.abs, &mut mods.op_sel, &mut mods.op_sel_hi_flip] {
                *bits = *bits & !3 | (*bits & 1) << 1 | *bits >> 1 & 1;
            }
            exchanged = Operands::from_slice(src);
            exchanged.swap(0, 1);
            (op, src) = (swapped, &exchanged);
        }
        let (shape, is_supported) = (self.target.shape(op), self.target.supports(op));
        // A bit for each source that needs a closer look. Those that can only be SGPRs have the first claim
        // on the constant bus, and the others' bits come after theirs.
        let mut doubtful = 0u8;
        for (index, (operand, slot)) in src.iter().zip(&shape.src).enumerate() {
            let takes_vgprs = slot.accepts.contains(Accepts::VGPR);
            match *operand {
                Operand::Temp(slice)
                    if slice.bank == Bank::Vgpr && takes_vgprs && is_always_aligned(slice) => {}
                Operand::None => {}
                _ => doubtful |= u8::from(slot.is_used()) << (index + 4 * usize::from(takes_vgprs)),
            }
        }
        let mut replaced = Operands::new();
        if doubtful != 0 {
            let mut limits = Limits::of(&self.target, op, src, &mods);
            while doubtful != 0 {
                let index = doubtful.trailing_zeros() as usize % 4;
                doubtful &= doubtful - 1;
                let (mut operand, is_tied) = (&src[index], shape.tied == Some(index as u8));
                if let Some(legal) = self.legalize(*operand, shape.src[index], is_tied, &mut limits) {
                    if replaced.is_empty() {
                        replaced = src.into();
                    }
                    replaced[index] = legal;
                    operand = &replaced[index];
                }
                limits.read[index] = *operand;
                limits.has_any = true;
            }
        }
        if !is_supported {
            self.refuse(op);
        }
        self.pseudo(Opcode::Isa(op), dst, if replaced.is_empty() { src } else { &replaced }).mods = mods;
    }

    /// What has to stand in the slot instead of the operand, if anything.
    #[inline]
    fn legalize(
        &mut self,
        operand: Operand,
        slot: Slot,
        is_tied: bool,
        limits: &mut Limits,
    ) -> Option<Operand> {
        let takes = |accepts| slot.accepts.intersects(accepts);
        let must_be_scalar = !takes(Accepts::VGPR | Accepts::AGPR);
        let takes_scalar = takes(Accepts::SGPR) && !(is_tied && takes(Accepts::VGPR));
        let (dwords, vector_bank) = (slot.dwords_on(self.target), vector_bank(slot));
        let mut replacement = match operand {
            Operand::Undef(_) if dwords <= 2 => Some(Operand::Const(0)),
            _ if must_be_scalar && operand.is_vector() => Some(self.scalar(operand)),
            _ => None,
        };
        if let Operand::Const(whole) = replacement.unwrap_or(operand) {
            let bits = whole & bit_mask(if is_half(slot) { 16 } else { 32 * u32::from(dwords) });
            if !is_tied && limits.admits_constant(&self.target, bits, slot) {
                return if bits == whole { replacement } else { Some(Operand::Const(bits)) };
            }
            let is_scalar = must_be_scalar || takes_scalar && limits.bus > 0;
            let bank = if is_scalar { Bank::Sgpr } else { vector_bank };
            replacement = Some(self.in_bank(Operand::Const(bits), bank, dwords));
        }
        let operand = replacement.unwrap_or(operand);
        if operand.is_vector() || !takes_scalar {
            return Some(self.in_bank(
                operand,
                if must_be_scalar { Bank::Sgpr } else { vector_bank },
                dwords,
            ));
        }
        if !limits.has_read(operand) {
            if limits.bus == 0 && !must_be_scalar {
                return Some(self.in_bank(operand, vector_bank, dwords));
            }
            limits.bus = limits.bus.saturating_sub(1);
        }
        if operand.slice().is_none_or(is_always_aligned) { replacement } else { Some(self.aligned(operand)) }
    }

    /// The operand, or a copy of it if it is a slice that starts where no tuple of its length may.
    #[inline]
    fn aligned(&mut self, operand: Operand) -> Operand {
        let Operand::Temp(slice) = operand else { return operand };
        if is_always_aligned(slice) {
            return operand;
        }
        let alignment = match slice.bank {
            Bank::Sgpr => self.target.sgpr_alignment(slice.dwords),
            _ => self.target.vgpr_alignment(slice.dwords),
        };
        if slice.offset.is_multiple_of(alignment) {
            operand
        } else {
            self.shared_copy(operand, slice.bank, slice.dwords)
        }
    }

    /// The operand as registers of `bank` that an instruction can name.
    pub(super) fn in_bank(&mut self, operand: Operand, bank: Bank, dwords: u8) -> Operand {
        let operand = if bank == Bank::Sgpr { self.scalar(operand) } else { operand };
        match operand {
            Operand::Temp(slice) if slice.bank == bank => self.aligned(operand),
            _ => self.shared_copy(operand, bank, dwords),
        }
    }

    pub(super) fn in_vgprs(&mut self, operand: Operand, dwords: u8) -> Operand {
        self.in_bank(operand, Bank::Vgpr, dwords)
    }

    fn shared_copy(&mut self, operand: Operand, bank: Bank, dwords: u8) -> Operand {
        self.shared(operand, Derived::Copy(bank, dwords), |this| this.copy(operand, bank, dwords))
    }

    pub(super) fn copy(&mut self, operand: Operand, bank: Bank, dwords: u8) -> Operand {
        let copy = self.temp(bank, dwords);
        match operand {
            // Straight from the parts, so that a tuple of constants is not built twice.
            _ if !operand.is_vector()
                && let Some(parts) = self.collected(operand) =>
            {
                let parts = Operands::from_slice(parts);
                self.pseudo(Opcode::Collect, &[copy], &parts)
            }
            Operand::Const(_) if dwords > 2 => {
                let parts: Operands = (0..dwords).map(|index| operand.part(index, 1)).collect();
                self.pseudo(Opcode::Collect, &[copy], &parts)
            }
            Operand::Undef(_) => self.pseudo(Opcode::Collect, &[copy], &[Operand::Undef(dwords)]),
            _ => self.pseudo(Opcode::Collect, &[copy], &[operand]),
        };
        copy
    }

    /// Computes something from `source` once for the block or, if it is the same in every iteration,
    /// once before the loop.
    pub(super) fn shared(
        &mut self,
        source: Operand,
        what: Derived,
        compute: impl FnOnce(&mut Self) -> Operand,
    ) -> Operand {
        if self.whole_wave.is_on() {
            return compute(self);
        }
        if let Some(&(result, last)) = self.copies.cache.get(&(source, what))
            && self.block <= last
        {
            return result;
        }
        let is_small = !matches!(
            what,
            Derived::Copy(_, 3..) | Derived::FirstLane | Derived::Equals(_) | Derived::Quiet(_)
        );
        let invariant = self.control.innermost_loop().filter(|open| {
            is_small
                && !matches!(source, Operand::Reg(..))
                && source.temp().is_none_or(|temp| temp < open.first_temp)
        });
        let (result, last) = match invariant {
            Some(open) => (self.append_to(open.preheader, compute), open.latch),
            None => (compute(self), self.block),
        };
        self.copies.cache.insert((source, what), (result, last));
        result
    }

    /// Emits at the end of an earlier machine block, whose terminator must not read `scc`.
    pub(super) fn append_to(&mut self, block: u32, emit: impl FnOnce(&mut Self) -> Operand) -> Operand {
        let cache = std::mem::take(&mut self.copies.cache);
        let loops = self.control.suspend_loops();
        std::mem::swap(&mut self.insts, &mut self.function.blocks[block as usize].insts);
        let result = emit(self);
        std::mem::swap(&mut self.insts, &mut self.function.blocks[block as usize].insts);
        self.control.resume_loops(loops);
        self.copies.cache = cache;
        result
    }

    /// A uniform operand, moved out of VGPRs if it is there.
    pub(super) fn scalar(&mut self, operand: Operand) -> Operand {
        if !operand.is_vector() {
            return operand;
        }
        self.shared(operand, Derived::FirstLane, |this| {
            this.map_dwords(operand.dwords(), |this, index| match this.dword(operand, index) {
                part if part.is_vector() => this.emit(Op::V_READFIRSTLANE_B32, &[part]),
                part => part,
            })
        })
    }

    pub(super) fn map_dwords(
        &mut self,
        dwords: u8,
        mut each: impl FnMut(&mut Self, u8) -> Operand,
    ) -> Operand {
        if dwords == 1 {
            return each(self, 0);
        }
        let parts: Operands = (0..dwords).map(|index| each(self, index)).collect();
        self.collect(&parts)
    }

    /// A tuple of single dwords.
    pub(super) fn collect(&mut self, parts: &[Operand]) -> Operand {
        let dwords = parts.len() as u8;
        match *parts {
            [only] => return only,
            [Operand::Const(low), Operand::Const(high)] => {
                return Operand::Const(low & 0xffff_ffff | high << 32);
            }
            [first @ Operand::Temp(_), ..]
                if (0..).zip(parts).all(|(index, &part)| part == first.part(index, 1)) =>
            {
                return first.part(0, dwords);
            }
            _ if parts.iter().all(|part| matches!(part, Operand::Undef(_))) => return Operand::Undef(dwords),
            _ => {}
        }
        let bank = if parts.iter().any(|part| part.is_vector()) { Bank::Vgpr } else { Bank::Sgpr };
        let tuple = self.temp(bank, dwords);
        self.pseudo(Opcode::Collect, &[tuple], parts);
        self.copies.collected.resize(self.function.temps.len() - 1, 0);
        self.copies.collected.push(self.copies.dwords.len() as u32 + 1);
        self.copies.dwords.extend_from_slice(parts);
        tuple
    }

    /// The dwords that `collect` made the operand from.
    #[inline]
    pub(super) fn collected(&self, operand: Operand) -> Option<&[Operand]> {
        let Slice { temp: Temp(temp), offset, dwords, .. } = operand.slice()?;
        let first = self.copies.collected.get(temp as usize)?.checked_sub(1)?;
        Some(&self.copies.dwords[first as usize + usize::from(offset)..][..dwords.into()])
    }

    /// One dword of an operand. It is a constant or an SGPR if that is what went into the tuple.
    #[inline]
    pub(super) fn dword(&self, operand: Operand, index: u8) -> Operand {
        let Operand::Temp(slice) = operand else { return operand.part(index, 1) };
        let part = Operand::Temp(Slice { offset: slice.offset + index, dwords: 1, ..slice });
        match self.collected(part) {
            Some(&[source]) if source.is_vector() != part.is_vector() || source.temp().is_none() => source,
            _ => part,
        }
    }

    pub(super) fn halves(&self, operand: Operand) -> [Operand; 2] {
        [self.dword(operand, 0), self.dword(operand, 1)]
    }
}

/// What is left of an instruction's allowance of scalar sources.
struct Limits {
    bus: u32,
    literal: bool,
    /// The sources that have been charged, and whether there is any.
    read: [Operand; 4],
    has_any: bool,
}

impl Limits {
    #[inline]
    fn of(target: &Target, op: Op, src: &[Operand], mods: &Mods) -> Limits {
        let (read, has_any) = ([Operand::None; 4], false);
        if !op.format().is_valu() {
            return Limits { bus: u32::MAX, literal: true, read, has_any };
        }
        let is_short = || {
            src.len() <= 2
                && src.get(1).is_none_or(|second| second.is_vector())
                && target.forms(op).contains(Forms::SHORT)
                && mods.is_plain()
                && target.shape(op).dst.iter().all(|slot| slot.ty != OperandType::LaneMask)
        };
        let bus = target.bus_limit_of(op) - u32::from(op.has(OpFlags::READS_VCC | OpFlags::READS_M0));
        Limits { bus, literal: target.has_vop3_literal() || is_short(), read, has_any }
    }

    /// True if the slot can hold the constant itself. A new literal is charged.
    #[inline]
    fn admits_constant(&mut self, target: &Target, bits: u64, slot: Slot) -> bool {
        if slot.accepts.contains(Accepts::INLINE) && is_inline_constant(*target, bits, slot.ty) {
            return true;
        }
        if !slot.accepts.contains(Accepts::LITERAL) {
            return false;
        }
        if self.has_read(Operand::Const(bits)) && slot.dwords_on(*target) == 1 && !is_half(slot) {
            return true;
        }
        let has_room = self.literal && self.bus > 0 && fits_literal(*target, bits, slot.ty);
        if has_room {
            (self.literal, self.bus) = (false, self.bus - 1);
        }
        has_room
    }

    #[inline]
    fn has_read(&self, operand: Operand) -> bool {
        self.has_any && self.read.contains(&operand)
    }
}
