//! Turns bytes back into instructions.

use super::encode::{Outcome, is_fixed_literal, second_source};
use super::layout::{Encoding, Field, Fields};
use super::operand::{self, FIRST_VGPR, constant_bits, inline_value, is_inline_constant, scalar_reg};
use crate::generated::instructions::TABLE_COUNT;
use crate::table::Row;
use crate::{
    Accepts, Feature, Format, Forms, Inst, ModFlags, Op, OpFlags, Operand, OperandType, Reg, Shape, Slot,
    Target, Variant,
};
use std::fmt;
use std::sync::OnceLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoded {
    pub inst: Inst,
    /// The Y half of a dual instruction, or the product whose scales `inst` loads.
    pub partner: Option<Inst>,
    /// In bytes.
    pub size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecodeError {
    pub first_dword: u32,
    pub problem: &'static str,
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot decode {:#010x}: {}", self.first_dword, self.problem)
    }
}

impl std::error::Error for DecodeError {}

const CUT_SHORT: &str = "the code ends inside the instruction";

/// The operations of one encoding, sorted by the bits that no operand changes.
struct Opcodes {
    encoding: Encoding,
    mask: u64,
    ops: Vec<(u64, Op)>,
}

fn index_opcodes(target: Target) -> Vec<Opcodes> {
    let mut index: Vec<Opcodes> = Vec::new();
    for (op, row) in Op::all().filter_map(|op| Some((op, target.row_of(op)?))) {
        let templates = [(Forms::SHORT, row.short_template().into()), (Forms::LONG, row.long_template())];
        for (form, template) in templates.into_iter().filter(|&(form, _)| row.forms().contains(form)) {
            let encoding = Encoding::of(target, row, form == Forms::SHORT);
            let at = index.iter().position(|known| known.encoding == encoding).unwrap_or_else(|| {
                let length = if encoding.dwords(target) == 1 { u32::MAX.into() } else { u64::MAX };
                let mask = !Fields::new(target, encoding, 0).mask() as u64 & length;
                index.push(Opcodes { encoding, mask, ops: Vec::new() });
                index.len() - 1
            });
            let opcodes = &mut index[at];
            opcodes.ops.push((template & opcodes.mask, op));
        }
    }
    index.iter_mut().for_each(|opcodes| opcodes.ops.sort());
    index.sort_by_key(|opcodes| opcodes.encoding);
    index
}

/// Decodes the instruction at the start of `bytes`.
///
/// A constant is an `Operand::Const`, unless it is a 32-bit literal where an inline constant would do.
/// A tied source is filled in, and `null` as an address or offset becomes `Operand::None`.
pub fn decode(target: Target, bytes: &[u8]) -> Result<Decoded, DecodeError> {
    let mut start = [0; 16];
    let length = bytes.len().min(start.len());
    start[..length].copy_from_slice(&bytes[..length]);
    let bits = u128::from_le_bytes(start);
    super::dual::decode_pair(target, bits, bytes)
        .unwrap_or_else(|| decode_single(target, bits, bytes))
        .map(|found| {
            if found.inst.op.loads_scales() {
                super::scaled::with_product(target, found, bits, bytes)
            } else {
                found
            }
        })
        .map_err(|problem| DecodeError { first_dword: bits as u32, problem })
}

pub(super) fn decode_single(target: Target, bits: u128, bytes: &[u8]) -> Outcome<Decoded> {
    static INDEXES: [OnceLock<Vec<Opcodes>>; TABLE_COUNT] = [const { OnceLock::new() }; TABLE_COUNT];
    let index = INDEXES[usize::from(target.table)].get_or_init(|| index_opcodes(target));
    let found = index.iter().find_map(|opcodes| {
        let at = opcodes.ops.binary_search_by_key(&(bits as u64 & opcodes.mask), |entry| entry.0).ok()?;
        let op = opcodes.ops[at].1;
        Some((opcodes.encoding, op, target.row_of(op)?))
    });
    let (encoding, op, row) = found.ok_or("the processor has no such instruction")?;
    let mut decoder = Decoder {
        target,
        inst: Inst::new(op, &[], &[]),
        row,
        shape: row.shape(),
        fields: Fields::new(target, encoding, bits),
        reader: Reader::new(target, bytes, encoding.dwords(target)),
    };
    match encoding {
        Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc => decoder.short_valu()?,
        Encoding::Vop3 | Encoding::Vop3p | Encoding::Vinterp => decoder.long_valu(encoding)?,
        Encoding::Mfma => decoder.mfma()?,
        Encoding::Sop1 | Encoding::Sop2 | Encoding::Sopc | Encoding::Sopk | Encoding::Sopp => {
            decoder.salu()?
        }
        Encoding::Smem => decoder.smem()?,
        Encoding::Ds => decoder.ds(),
        Encoding::Flat => decoder.flat()?,
        Encoding::Buffer | Encoding::TypedBuffer => decoder.buffer()?,
        Encoding::Image | Encoding::Sample => decoder.image()?,
        Encoding::Tensor => decoder.tensor()?,
        Encoding::Export => decoder.export(),
        Encoding::Vintrp | Encoding::Ldsdir => decoder.parameter(),
    }
    let mut inst = decoder.inst;
    if let Some(tied) = row.shape().tied.filter(|_| inst.dst[0] != Operand::None) {
        inst.src[usize::from(tied)] = inst.dst[0];
    }
    // The second result of a swap or of a BVH stack operation replaces the first source.
    if row.shape().dst[1].accepts.contains(Accepts::VGPR) {
        inst.dst[1] = inst.src[0];
    }
    if encoding == Encoding::Vop3 && row.fits_short(&inst) {
        inst.mods.flags |= ModFlags::LONG;
    }
    Ok(Decoded { inst, partner: None, size: decoder.reader.size()? })
}

/// Turns codes into sources, and reads the dwords that follow the instruction proper.
pub(super) struct Reader<'a> {
    pub target: Target,
    bytes: &'a [u8],
    dwords: usize,
    extra_dwords: usize,
}

impl<'a> Reader<'a> {
    pub fn new(target: Target, bytes: &'a [u8], dwords: usize) -> Reader<'a> {
        Reader { target, bytes, dwords, extra_dwords: 0 }
    }

    pub fn size(&self) -> Outcome<usize> {
        Some(4 * (self.dwords + self.extra_dwords)).filter(|&size| size <= self.bytes.len()).ok_or(CUT_SHORT)
    }

    pub fn extra(&mut self, index: usize) -> Outcome<u32> {
        self.extra_dwords = self.extra_dwords.max(index + 1);
        let rest = self.bytes.get(4 * (self.dwords + index)..).and_then(<[u8]>::first_chunk);
        rest.map(|&dword| u32::from_le_bytes(dword)).ok_or(CUT_SHORT)
    }

    pub fn source(&mut self, op: Op, code: u32, slot: Slot) -> Outcome<Operand> {
        let target = self.target;
        let dwords = slot.dwords_on(target);
        let is_wide = code == operand::LITERAL64 && target.has(Feature::Has64BitLiterals)
            || code == operand::LITERAL && matches!(op, Op::V_FMAAK_F64 | Op::V_FMAMK_F64);
        match code {
            FIRST_VGPR.. => Ok(vector(code, slot, !slot.accepts.contains(Accepts::VGPR))),
            _ if is_wide => Ok(Operand::Const(u64::from(self.extra(0)?) | u64::from(self.extra(1)?) << 32)),
            operand::LITERAL => {
                let value = self.extra(0)?;
                let bits = match constant_bits(target, slot.ty) {
                    64 if slot.ty == OperandType::F64 => return Ok(Operand::Const(u64::from(value) << 32)),
                    64 if op.name().contains("_i64") => return Ok(Operand::Const(value as i32 as u64)),
                    16 => u64::from(value as u16),
                    _ => value.into(),
                };
                let is_forced =
                    slot.accepts.contains(Accepts::INLINE) && is_inline_constant(target, bits, slot.ty);
                Ok(if is_forced || bits != u64::from(value) {
                    Operand::Literal(value)
                } else {
                    Operand::Const(bits)
                })
            }
            _ => (inline_value(target, code, slot.ty).map(Operand::Const))
                .or_else(|| scalar_reg(target, code).map(|reg| Operand::Reg(reg, dwords)))
                .ok_or("an operand is unknown"),
        }
    }
}

/// The vector register in a slot, if the operation has that slot.
pub(super) fn vector(code: u32, slot: Slot, is_agpr: bool) -> Operand {
    let index = code as u16 & 0xff;
    let reg =
        if is_agpr && slot.accepts.contains(Accepts::AGPR) { Reg::agpr(index) } else { Reg::vgpr(index) };
    if slot.is_used() { Operand::Reg(reg, slot.dwords) } else { Operand::None }
}

pub(super) struct Decoder<'a> {
    pub target: Target,
    pub inst: Inst,
    pub row: &'static Row,
    pub shape: &'static Shape,
    pub fields: Fields,
    pub reader: Reader<'a>,
}

impl Decoder<'_> {
    fn is_named(&self, index: usize) -> bool {
        self.shape.src[index].is_used() && self.shape.tied != Some(index as u8)
    }

    pub fn source(&mut self, index: usize, code: u32) -> Outcome {
        if self.is_named(index) {
            self.inst.src[index] = self.reader.source(self.inst.op, code, self.shape.src[index])?;
        }
        Ok(())
    }

    /// Reads a result from an 8-bit field.
    pub fn result(&mut self, index: usize, code: u32) -> Outcome {
        let slot = self.shape.dst[index];
        if slot.is_used() {
            let code = if slot.accepts.contains(Accepts::SGPR) { code } else { FIRST_VGPR + code };
            self.inst.dst[index] = self.reader.source(self.inst.op, code, slot)?;
        }
        Ok(())
    }

    fn salu(&mut self) -> Outcome {
        let format = self.row.format();
        self.result(0, self.fields.get(Field::Dst))?;
        let first = if format == Format::Sopk { Field::Dst } else { Field::Src0 };
        let mut codes = [self.fields.get(first), self.fields.get(Field::Src1)].into_iter();
        for index in 0..3 {
            if self.is_named(index) {
                let is_literal = is_fixed_literal(self.shape.src[index]);
                self.source(index, if is_literal { operand::LITERAL } else { codes.next().unwrap_or(0) })?;
            }
        }
        let op = self.inst.op;
        self.inst.mods.imm = match format {
            _ if !self.row.forms().contains(Forms::IMMEDIATE) => 0,
            Format::Sop1 | Format::Sopc => codes.next().unwrap_or(0) as i32,
            _ if op.has(OpFlags::BRANCH) || op.name().ends_with("_i32") || op == Op::S_BARRIER_WAIT => {
                self.fields.get_signed(Field::Imm)
            }
            _ => self.fields.get(Field::Imm) as i32,
        };
        Ok(())
    }

    /// Splits the half that a short 16-bit instruction names from its register.
    fn take_half(&mut self, code: u32, slot: Slot, op_sel_bit: usize) -> u32 {
        if code < FIRST_VGPR || !slot.accepts.contains(Accepts::LOW128) {
            return code;
        }
        self.inst.mods.op_sel |= (code as u8 >> 7) << op_sel_bit;
        code & !0x80
    }

    fn short_valu(&mut self) -> Outcome {
        let (shape, second) = (self.shape, second_source(self.shape));
        let bank = if shape.src[second].accepts.contains(Accepts::VGPR) { FIRST_VGPR } else { 0 };
        let mut codes = [self.fields.get(Field::Src0), bank + self.fields.get(Field::Src1)];
        let vcc = Reg::VCC.0.into();
        let mut result = if self.fields.has(Field::Dst) { self.fields.get(Field::Dst) } else { vcc };
        if codes[0] == operand::SDWA && self.row.forms().contains(Forms::SDWA) {
            self.sdwa(&mut codes, &mut result)?;
        } else if self.row.forms().contains(Forms::DPP) {
            codes[0] = self.dpp(codes[0], true)?;
        }
        for (index, code) in [0, second].into_iter().zip(codes) {
            let code = self.take_half(code, shape.src[index], index);
            self.source(index, code)?;
        }
        let other = 3 - second;
        self.source(other, if is_fixed_literal(shape.src[other]) { operand::LITERAL } else { vcc })?;
        let result = self.take_half(FIRST_VGPR + result, shape.dst[0], 3) & 0xff;
        self.result(0, result)?;
        self.result(1, vcc)
    }

    /// Reads the DPP dword if `code` announces one, and returns the code of the first source.
    fn dpp(&mut self, code: u32, is_short: bool) -> Outcome<u32> {
        let is_dpp8 = matches!(code, operand::DPP8 | operand::DPP8_FETCH_INACTIVE);
        if code != operand::DPP16 && !is_dpp8 {
            return Ok(code);
        }
        let word = self.reader.extra(0)?;
        let bit = |at: u32| (word >> at & 1) as u8;
        let mods = &mut self.inst.mods;
        mods.variant = if is_dpp8 {
            Variant::Dpp8 { lanes: word >> 8, fetch_inactive: code == operand::DPP8_FETCH_INACTIVE }
        } else {
            if is_short {
                (mods.neg, mods.abs) = (bit(20) | bit(22) << 1, bit(21) | bit(23) << 1);
            }
            Variant::Dpp {
                control: (word >> 8) as u16 & 0x1ff,
                row_mask: (word >> 28) as u8,
                bank_mask: (word >> 24) as u8 & 15,
                bound_ctrl: bit(19) != 0,
                fetch_inactive: bit(18) != 0,
            }
        };
        Ok(FIRST_VGPR + (word & 0xff))
    }

    fn sdwa(&mut self, codes: &mut [u32; 2], result: &mut u32) -> Outcome {
        let [register, control, first, second] = self.reader.extra(0)?.to_le_bytes();
        let both = |at: u8| first >> at & 1 | (second >> at & 1) << 1;
        let bank = |byte: u8| if byte & 0x80 == 0 { FIRST_VGPR } else { 0 };
        *codes = [bank(first) + u32::from(register), bank(second) + (codes[1] & 0xff)];
        let mods = &mut self.inst.mods;
        (mods.neg, mods.abs) = (both(4), both(5));
        let is_compare = self.row.format() == Format::Vopc;
        if is_compare && self.target.has(Feature::SdwaSdst) {
            if control & 0x80 != 0 {
                *result = u32::from(control & 0x7f);
            }
        } else {
            mods.flags.set(ModFlags::CLAMP, control & 0x20 != 0);
            mods.omod = control >> 6;
        }
        let (dst_sel, dst_unused) = if is_compare { (6, 0) } else { (control & 7, control >> 3 & 3) };
        mods.variant = Variant::Sdwa { dst_sel, dst_unused, src_sel: [first & 7, second & 7], sext: both(3) };
        Ok(())
    }

    fn long_valu(&mut self, encoding: Encoding) -> Outcome {
        let forms = self.row.forms();
        let mut codes = [Field::Src0, Field::Src1, Field::Src2].map(|field| self.fields.get(field));
        if forms.contains(Forms::LONG_DPP) {
            codes[0] = self.dpp(codes[0], false)?;
        }
        let skipped = usize::from(forms.contains(Forms::ATTRIBUTE));
        for (index, &code) in codes[skipped..].iter().enumerate() {
            self.source(index, code)?;
        }
        self.result(0, self.fields.get(Field::Dst))?;
        let has_carry_out = self.shape.dst[1].ty == OperandType::LaneMask;
        if has_carry_out {
            self.result(1, self.fields.get(Field::CarryOut))?;
        }
        let has_third = self.is_named(2);
        let (fields, mods) = (&self.fields, &mut self.inst.mods);
        let get = |field| fields.get(field) as u8;
        if forms.contains(Forms::BITOP) {
            mods.variant = Variant::Bitop(get(Field::Neg) | get(Field::Abs) << 3 | get(Field::Omod) << 6);
        } else {
            mods.neg = get(Field::Neg) >> skipped;
            mods.abs = if has_carry_out { 0 } else { get(Field::Abs) >> skipped };
            mods.omod = get(Field::Omod);
        }
        mods.op_sel = if has_carry_out { 0 } else { get(Field::OpSel) };
        mods.flags.set(ModFlags::CLAMP, forms.contains(Forms::CLAMP) && fields.is_set(Field::Clamp));
        if encoding == Encoding::Vop3p {
            let high = get(Field::OpSelHi) | get(Field::OpSelHi2) << 2;
            let flipped = high ^ self.row.default_op_sel_hi(self.target, self.inst.op);
            mods.op_sel_hi_flip = flipped & if has_third { 7 } else { 3 };
            for (index, format) in [mods.op_sel, high].into_iter().enumerate() {
                let is_variable = self.shape.src[index].accepts.contains(Accepts::ANY_WIDTH);
                if is_variable && let Operand::Reg(_, dwords) = &mut self.inst.src[index] {
                    *dwords = matrix_format_dwords(format, *dwords);
                }
            }
        } else if encoding == Encoding::Vinterp {
            mods.variant = Variant::Interp { attribute: 0, channel: 0, high: false, wait: get(Field::Wait) };
        } else if skipped == 1 {
            let (attribute, channel) = (codes[0] as u8 & 63, codes[0] as u8 >> 6);
            mods.variant = Variant::Interp { attribute, channel, high: codes[0] >> 8 != 0, wait: 0 };
        }
        Ok(())
    }

    fn mfma(&mut self) -> Outcome {
        let get = |field| self.fields.get(field) as u8;
        let (cbsz, abid, blgp) = (get(Field::Cbsz), get(Field::Abid), get(Field::Blgp));
        let result_in_agprs = get(Field::Acc) != 0 || !self.fields.has(Field::Acc);
        let in_agprs = [get(Field::AccSources) & 1 != 0, get(Field::AccSources) & 2 != 0, result_in_agprs];
        self.inst.dst[0] = vector(self.fields.get(Field::Dst), self.shape.dst[0], result_in_agprs);
        for (index, field) in [Field::Src0, Field::Src1, Field::Src2].into_iter().enumerate() {
            let (code, mut slot) = (self.fields.get(field), self.shape.src[index]);
            if slot.accepts.contains(Accepts::ANY_WIDTH) {
                slot.dwords = matrix_format_dwords(if index == 0 { cbsz } else { blgp }, slot.dwords);
            }
            match code {
                FIRST_VGPR.. => self.inst.src[index] = vector(code, slot, in_agprs[index]),
                _ => self.source(index, code)?,
            }
        }
        self.inst.mods.variant = Variant::Matrix { cbsz, abid, blgp };
        Ok(())
    }
}

/// The dwords of an `f8f6f4` operand in one of its formats, given those in the 8-bit formats.
pub fn matrix_format_dwords(format: u8, widest: u8) -> u8 {
    match format {
        2 | 3 => widest / 4 * 3,
        4 => widest / 2,
        _ => widest,
    }
}
