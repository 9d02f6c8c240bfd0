//! Turns an instruction into its shortest encoding.

use super::check::check_operands;
use super::layout::{Encoding, Field, Fields};
use super::operand::{self, FIRST_VGPR, inline_code, literal32, off_code, scalar_code};
use crate::table::Row;
use crate::{
    Accepts, Feature, Format, Forms, Generation, Inst, ModFlags, Op, OpFlags, Operand, OperandType, Reg,
    Shape, Slot, Target, Variant,
};
use std::fmt;

/// Why a target cannot encode an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EncodeError {
    pub op: Op,
    pub problem: &'static str,
}

impl fmt::Display for EncodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot encode {}: {}", self.op, self.problem)
    }
}

impl std::error::Error for EncodeError {}

pub(super) type Outcome<T = ()> = Result<T, &'static str>;

const NO_SUCH_MODIFIER: &str = "it has no such modifier on this processor";

/// Appends the instruction. A literal comes last.
#[inline]
pub fn encode(target: Target, inst: &Inst, out: &mut Vec<u8>) -> Result<(), EncodeError> {
    let encoded = encode_one(&target, inst).map_err(|problem| EncodeError { op: inst.op, problem })?;
    encoded.append_to(out);
    Ok(())
}

/// Appends the instructions, joining each one marked [`ModFlags::DUAL`] with the next.
pub fn encode_all(target: Target, insts: &[Inst], out: &mut Vec<u8>) -> Result<(), EncodeError> {
    let mut insts = insts.iter();
    while let Some(inst) = insts.next() {
        if inst.mods.flags.contains(ModFlags::DUAL) {
            let partner =
                insts.next().ok_or(EncodeError { op: inst.op, problem: "its partner is missing" })?;
            super::encode_dual(target, inst, partner, out)?;
        } else {
            encode(target, inst, out)?;
        }
    }
    Ok(())
}

/// The bytes that the instruction takes on its own.
pub fn encoded_size(target: Target, inst: &Inst) -> Result<usize, EncodeError> {
    encode_one(&target, inst)
        .map(|encoded| encoded.size())
        .map_err(|problem| EncodeError { op: inst.op, problem })
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Literal {
    None,
    Dword(u32),
    Qword(u64),
}

pub(super) struct Encoded {
    pub halves: [u64; 2],
    pub dwords: usize,
    pub literal: Literal,
}

impl Encoded {
    fn size(&self) -> usize {
        4 * self.dwords
            + match self.literal {
                Literal::None => 0,
                Literal::Dword(_) => 4,
                Literal::Qword(_) => 8,
            }
    }

    #[inline]
    pub fn append_to(&self, out: &mut Vec<u8>) {
        // Copying a fixed size and cutting it back is faster than copying a variable one.
        let end = out.len() + 4 * self.dwords;
        out.extend_from_slice(self.halves.map(u64::to_le_bytes).as_flattened());
        out.truncate(end);
        match self.literal {
            Literal::None => {}
            Literal::Dword(value) => out.extend_from_slice(&value.to_le_bytes()),
            Literal::Qword(value) => out.extend_from_slice(&value.to_le_bytes()),
        }
    }
}

/// Turns sources into codes, and collects the one literal that they may share.
pub(super) struct Sources<'a> {
    pub target: &'a Target,
    pub literal: Literal,
}

impl Sources<'_> {
    #[inline(always)]
    pub fn code(&mut self, op: Op, operand: &Operand, slot: Slot) -> Outcome<u32> {
        match *operand {
            Operand::Reg(reg, _) if reg.is_scalar() => {
                scalar_code(*self.target, reg).ok_or("a register does not exist")
            }
            Operand::Reg(reg, _) => Ok(FIRST_VGPR + u32::from(reg.index())),
            _ => self.constant_code(op, operand, slot),
        }
    }

    fn constant_code(&mut self, op: Op, operand: &Operand, slot: Slot) -> Outcome<u32> {
        let target = *self.target;
        let literal = match *operand {
            Operand::None | Operand::Reg(..) => return Ok(0),
            Operand::Literal(value) => Literal::Dword(value),
            Operand::Const(bits) => match inline_code(target, bits, slot.ty) {
                Some(code) if slot.accepts.contains(Accepts::INLINE) => return Ok(code),
                _ => literal_for(target, op, bits, slot)?,
            },
        };
        if !slot.accepts.contains(Accepts::LITERAL) {
            return Err("an operand takes only inline constants");
        }
        if self.literal != Literal::None && self.literal != literal {
            return Err("it has two different literals");
        }
        self.literal = literal;
        Ok(if matches!(literal, Literal::Qword(_)) { operand::LITERAL64 } else { operand::LITERAL })
    }
}

fn literal_for(target: Target, op: Op, bits: u64, slot: Slot) -> Outcome<Literal> {
    let has_wide = target.has(Feature::Has64BitLiterals) && operand::constant_bits(target, slot.ty) == 64;
    match literal32(target, bits, slot.ty) {
        Some(value) if !matches!(op, Op::V_FMAAK_F64 | Op::V_FMAMK_F64) => Ok(Literal::Dword(value)),
        _ if has_wide => Ok(Literal::Qword(bits)),
        _ if op == Op::S_MOV_B64 && bits >> 32 == 0 => Ok(Literal::Dword(bits as u32)),
        _ => Err("a constant does not fit in a literal"),
    }
}

/// True for the constant of `v_fmaak_f32` and its kin, which has no field.
#[inline]
pub(super) fn is_fixed_literal(slot: Slot) -> bool {
    slot.accepts == Accepts::LITERAL
}

/// The source that the second source field of a 32-bit encoding holds.
#[inline]
pub(super) fn second_source(shape: &Shape) -> usize {
    if is_fixed_literal(shape.src[1]) { 2 } else { 1 }
}

/// True if the encoder picks VOP1, VOP2 or VOPC for the instruction.
#[inline]
pub fn is_short(target: Target, inst: &Inst) -> bool {
    target.row_of(inst.op).is_some_and(|row| row.fits_short(inst))
}

impl Row {
    #[inline]
    pub(crate) fn fits_short(&self, inst: &Inst) -> bool {
        let (mods, shape, forms) = (&inst.mods, self.shape(), self.forms());
        if !forms.contains(Forms::SHORT) {
            return false;
        }
        let allows_negate = match mods.variant {
            Variant::Sdwa { .. } => return true,
            Variant::Dpp { .. } => shape.src[0].accepts.contains(Accepts::NEGATE),
            _ => false,
        };
        if mods.flags.intersects(ModFlags::LONG | ModFlags::CLAMP) && forms.contains(Forms::LONG)
            || mods.flags.contains(ModFlags::CLAMP)
            || mods.omod != 0
            || mods.neg | mods.abs > if allows_negate { 3 } else { 0 }
        {
            return false;
        }
        let fits = |slot: &Slot, operand: &Operand, is_high: bool| match *operand {
            Operand::Reg(reg, _) if slot.ty == OperandType::LaneMask => reg == Reg::VCC,
            Operand::Reg(reg, _) if reg.is_vgpr() && slot.accepts.contains(Accepts::LOW128) => {
                reg.index() < 128 && (!is_high || slot.accepts.contains(Accepts::HALF))
            }
            Operand::Const(_) if slot.ty == OperandType::LaneMask => false,
            _ => !is_high,
        };
        let second = second_source(shape);
        let needs_vgpr =
            shape.src[second].accepts.contains(Accepts::VGPR) && shape.tied != Some(second as u8);
        (!needs_vgpr || matches!(inst.src[second], Operand::Reg(reg, _) if reg.is_vgpr()))
            && (0..3).all(|index| fits(&shape.src[index], &inst.src[index], mods.op_sel >> index & 1 != 0))
            && fits(&shape.dst[0], &inst.dst[0], mods.op_sel & 8 != 0)
            && fits(&shape.dst[1], &inst.dst[1], false)
    }

    /// `op_sel_hi` of the plain instruction.
    pub(crate) fn default_op_sel_hi(&self, target: Target, op: Op) -> u8 {
        if self.forms().contains(Forms::OP_SEL_HI) {
            return if op.is_mix() { 0 } else { 7 };
        }
        let template = Fields::template(target, self);
        (template.get(Field::OpSelHi) | template.get(Field::OpSelHi2) << 2) as u8
    }
}

#[inline]
fn register(operand: Operand) -> Option<Reg> {
    if let Operand::Reg(reg, _) = operand { Some(reg) } else { None }
}

#[inline]
fn is_agpr(operand: Operand) -> bool {
    register(operand).is_some_and(Reg::is_agpr)
}

/// The number of a vector register, and 0 for none.
#[inline]
pub(super) fn vector(operand: Operand) -> u32 {
    register(operand).map_or(0, |reg| reg.index().into())
}

pub(super) struct Encoder<'a> {
    pub target: &'a Target,
    pub inst: &'a Inst,
    pub row: &'static Row,
    pub shape: &'static Shape,
    pub fields: Fields,
    pub sources: Sources<'a>,
    /// The DPP or SDWA dword.
    extension: Option<u32>,
}

fn encode_one(target: &Target, inst: &Inst) -> Outcome<Encoded> {
    let row = target.row_of(inst.op).ok_or("the processor has no such instruction")?;
    check_operands(target, inst, row)?;
    let short = row.fits_short(inst);
    if !short && !row.forms().contains(Forms::LONG) {
        return Err("its operands or modifiers need a 64-bit encoding, and it has none");
    }
    let encoding = Encoding::of(*target, row, short);
    let template = if short { row.short_template().into() } else { row.long_template().into() };
    let (fields, sources) =
        (Fields::new(*target, encoding, template), Sources { target, literal: Literal::None });
    let mut encoder = Encoder { target, inst, row, shape: row.shape(), fields, sources, extension: None };
    match encoding {
        Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc => encoder.short_valu()?,
        Encoding::Vop3 | Encoding::Vop3p | Encoding::Vinterp => encoder.long_valu(encoding)?,
        Encoding::Mfma => encoder.mfma()?,
        Encoding::Sop1 | Encoding::Sop2 | Encoding::Sopc | Encoding::Sopk | Encoding::Sopp => {
            encoder.salu()?
        }
        Encoding::Smem => encoder.smem()?,
        Encoding::Ds => encoder.ds()?,
        Encoding::Flat => encoder.flat()?,
        Encoding::Buffer | Encoding::TypedBuffer => encoder.buffer()?,
        Encoding::Image | Encoding::Sample => encoder.image()?,
        Encoding::Tensor => encoder.tensor()?,
        Encoding::Export => encoder.export()?,
        Encoding::Vintrp | Encoding::Ldsdir => encoder.parameter()?,
    }
    if let Some(field) = encoder.fields.overflow {
        return Err(overflow_problem(field));
    }
    let (mut halves, mut dwords) = (encoder.fields.halves, encoding.dwords(*target));
    let literal = encoder.sources.literal;
    if let Some(extension) = encoder.extension {
        if literal != Literal::None {
            return Err("DPP and SDWA leave no room for a literal");
        }
        halves[dwords / 2] |= u64::from(extension) << (32 * (dwords % 2));
        dwords += 1;
    }
    Ok(Encoded { halves, dwords, literal })
}

#[cold]
fn overflow_problem(field: Field) -> &'static str {
    match field {
        Field::Imm | Field::Offset1 => "its offset or immediate is out of range",
        Field::Dst | Field::Src0 | Field::Src1 | Field::CarryOut | Field::Base | Field::ScalarOffset => {
            "an operand does not fit in its field"
        }
        _ => NO_SUCH_MODIFIER,
    }
}

impl Encoder<'_> {
    #[inline]
    pub fn source(&mut self, index: usize) -> Outcome<u32> {
        self.sources.code(self.inst.op, &self.inst.src[index], self.shape.src[index])
    }

    /// The code of a result in an 8-bit field.
    #[inline]
    fn result(&mut self, index: usize) -> Outcome<u32> {
        Ok(self.sources.code(self.inst.op, &self.inst.dst[index], self.shape.dst[index])? & 0xff)
    }

    /// True if a field holds the source: a tied one is implied by the result.
    #[inline]
    fn is_named(&self, index: usize) -> bool {
        self.shape.src[index].is_used() && self.shape.tied != Some(index as u8)
    }

    #[inline]
    pub fn has(&self, flag: ModFlags) -> bool {
        self.inst.mods.flags.contains(flag)
    }

    #[inline]
    fn require(&self, is_used: bool, forms: Forms) -> Outcome {
        if is_used && !self.row.forms().intersects(forms) { Err(NO_SUCH_MODIFIER) } else { Ok(()) }
    }

    fn salu(&mut self) -> Outcome {
        let (format, imm) = (self.row.format(), self.inst.mods.imm);
        if self.shape.dst[0].is_used() {
            let code = self.result(0)?;
            self.fields.put(Field::Dst, code);
        }
        let (mut place, mut next_place) =
            if format == Format::Sopk { (Field::Dst, Field::Src1) } else { (Field::Src0, Field::Src1) };
        for index in 0..3 {
            if self.is_named(index) {
                let code = self.source(index)?;
                if !is_fixed_literal(self.shape.src[index]) {
                    self.fields.put(place, code);
                    (place, next_place) = (next_place, Field::Src2);
                }
            }
        }
        self.require(imm != 0, Forms::IMMEDIATE)?;
        match format {
            _ if imm == 0 => {}
            Format::Sop1 | Format::Sopc => self.fields.put(place, imm as u32),
            _ if imm < 0 || self.inst.op.has(OpFlags::BRANCH) => self.fields.put_signed(Field::Imm, imm),
            _ => self.fields.put(Field::Imm, imm as u32),
        }
        Ok(())
    }

    fn short_valu(&mut self) -> Outcome {
        let mods = &self.inst.mods;
        // A short 16-bit instruction finds the high halves where `v128` and above would be.
        let half = |bit: usize| u32::from(mods.op_sel >> bit & 1) << 7;
        let mut codes = [self.source(0)? | half(0), 0];
        let second = second_source(self.shape);
        if self.fields.has(Field::Src1) {
            codes[1] = self.source(second)? | half(second);
            self.fields.put(Field::Src1, codes[1] & 0xff);
            if is_fixed_literal(self.shape.src[3 - second]) {
                self.source(3 - second)?;
            }
        }
        if self.fields.has(Field::Dst) && self.shape.dst[0].is_used() {
            let code = self.result(0)? | half(3);
            self.fields.put(Field::Dst, code);
        }
        let first = match mods.variant {
            Variant::Plain => codes[0],
            Variant::Sdwa { .. } => self.sdwa(codes)?,
            _ => self.dpp(codes[0], Forms::DPP)?,
        };
        if self.shape.src[0].is_used() || self.extension.is_some() {
            self.fields.put(Field::Src0, first);
        }
        Ok(())
    }

    /// Fills the DPP dword, and returns the code that announces it.
    fn dpp(&mut self, source: u32, form: Forms) -> Outcome<u32> {
        let mods = &self.inst.mods;
        self.require(true, form)?;
        if source < FIRST_VGPR && self.shape.src[0].is_used() {
            return Err("DPP reads a VGPR");
        }
        let (code, controls) = match mods.variant {
            Variant::Dpp { control, row_mask, bank_mask, bound_ctrl, fetch_inactive } => {
                if !is_dpp_control(*self.target, control) || row_mask | bank_mask > 15 {
                    return Err("the processor has no such DPP control");
                }
                if fetch_inactive && self.target.generation() < Generation::Gfx10 {
                    return Err(NO_SUCH_MODIFIER);
                }
                let (neg, abs) =
                    if form == Forms::DPP { (mods.neg.into(), mods.abs.into()) } else { (0u32, 0u32) };
                let signs = neg & 1 | (abs & 1 | neg & 2) << 1 | (abs & 2) << 2;
                let masks = u32::from(bank_mask | row_mask << 4);
                let flags = u32::from(fetch_inactive) | u32::from(bound_ctrl) << 1;
                (operand::DPP16, u32::from(control) | flags << 10 | signs << 12 | masks << 16)
            }
            Variant::Dpp8 { lanes, fetch_inactive } if self.target.has(Feature::Dpp8) && lanes >> 24 == 0 => {
                (if fetch_inactive { operand::DPP8_FETCH_INACTIVE } else { operand::DPP8 }, lanes)
            }
            _ => return Err(NO_SUCH_MODIFIER),
        };
        self.extension = Some(source & 0xff | controls << 8);
        Ok(code)
    }

    fn sdwa(&mut self, codes: [u32; 2]) -> Outcome<u32> {
        let (inst, mods) = (self.inst, &self.inst.mods);
        let Variant::Sdwa { dst_sel, dst_unused, src_sel, sext } = mods.variant else {
            return Err(NO_SUCH_MODIFIER);
        };
        self.require(true, Forms::SDWA)?;
        if dst_sel.max(src_sel[0]).max(src_sel[1]) > 6 || dst_unused > 2 || mods.op_sel != 0 {
            return Err(NO_SUCH_MODIFIER);
        }
        let is_extended = self.target.has(Feature::SdwaScalar);
        let is_vcc = |operand| register(operand) == Some(Reg::VCC);
        let carries = [(self.shape.dst[1], inst.dst[1]), (self.shape.src[2], inst.src[2])];
        if carries.iter().any(|&(slot, operand)| slot.ty == OperandType::LaneMask && !is_vcc(operand)) {
            return Err("SDWA takes its carry in vcc");
        }
        let mut word = codes[0] & 0xff;
        for index in (0..2).filter(|&index| self.shape.src[index].is_used()) {
            let is_scalar = codes[index] < FIRST_VGPR;
            if is_scalar && !is_extended {
                return Err("SDWA reads only VGPRs on this processor");
            }
            let bit = |bits: u8| bits >> index & 1;
            let byte = src_sel[index] | bit(sext) << 3 | bit(mods.neg) << 4 | bit(mods.abs) << 5;
            word |= u32::from(byte | u8::from(is_scalar) << 7) << (16 + 8 * index);
        }
        let clamp = u32::from(self.has(ModFlags::CLAMP)) << 5;
        let result = match self.row.format() {
            Format::Vopc if is_extended && clamp != 0 => return Err(NO_SUCH_MODIFIER),
            Format::Vopc if is_vcc(inst.dst[0]) || inst.dst[0] == Operand::None => clamp,
            Format::Vopc if is_extended => self.result(0)? | 0x80,
            Format::Vopc => return Err("an SDWA compare writes vcc on this processor"),
            _ if mods.omod > if is_extended { 3 } else { 0 } => return Err(NO_SUCH_MODIFIER),
            _ if !self.shape.dst[0].is_used() => 0,
            _ => u32::from(dst_sel | dst_unused << 3 | mods.omod << 6) | clamp,
        };
        self.extension = Some(word | result << 8);
        Ok(operand::SDWA)
    }

    fn long_valu(&mut self, encoding: Encoding) -> Outcome {
        let (inst, mods, forms) = (self.inst, &self.inst.mods, self.row.forms());
        if self.shape.dst[0].is_used() {
            let code = self.result(0)?;
            self.fields.put(Field::Dst, code);
        }
        // The attribute of a 64-bit interpolation takes the place of the first source.
        let skipped = usize::from(forms.contains(Forms::ATTRIBUTE));
        for (index, &field) in [Field::Src0, Field::Src1, Field::Src2][skipped..].iter().enumerate() {
            if self.is_named(index) {
                let code = self.source(index)?;
                self.fields.put(field, code);
            }
        }
        match self.sources.literal {
            Literal::Dword(_) if !self.target.has_vop3_literal() => {
                return Err("a 64-bit encoding takes no literal on this processor");
            }
            Literal::Qword(_) => return Err("a 64-bit encoding takes no 64-bit literal"),
            _ => {}
        }
        if mods.neg | mods.abs | mods.omod | mods.op_sel != 0 || self.has(ModFlags::CLAMP) {
            self.long_modifiers(encoding, skipped)?;
        }
        if self.shape.dst[1].ty == OperandType::LaneMask {
            let code = self.result(1)?;
            self.fields.put(Field::CarryOut, code);
        }
        if encoding == Encoding::Vop3p {
            let high = self.row.default_op_sel_hi(*self.target, inst.op) ^ mods.op_sel_hi_flip;
            let lacks_selects = inst.op.has(OpFlags::DOT) && self.target.has(Feature::Gfx940Insts);
            if lacks_selects && mods.op_sel | mods.op_sel_hi_flip != 0 {
                return Err(NO_SUCH_MODIFIER);
            }
            self.fields.put(Field::OpSelHi, high & 3);
            // Without a third source, the template has that bit set.
            if self.is_named(2) {
                self.fields.put(Field::OpSelHi2, high >> 2);
            }
        }
        match mods.variant {
            Variant::Plain => {}
            Variant::Bitop(table) if forms.contains(Forms::BITOP) => {
                self.fields.put(Field::Neg, table & 7);
                self.fields.put(Field::Abs, table >> 3 & 7);
                self.fields.put(Field::Omod, table >> 6);
            }
            Variant::Interp { wait, .. } if encoding == Encoding::Vinterp => {
                self.fields.put(Field::Wait, wait)
            }
            Variant::Interp { attribute: attribute @ ..64, channel: channel @ ..4, high, .. }
                if skipped == 1 =>
            {
                self.fields.put(Field::Src0, u32::from(attribute | channel << 6) | u32::from(high) << 8);
            }
            _ => {
                let is_scalar = |operand| {
                    !matches!(operand, Operand::None) && !register(operand).is_some_and(Reg::is_vgpr)
                };
                let is_packed = encoding == Encoding::Vop3p;
                if is_scalar(inst.src[1]) && (is_packed || !self.target.has(Feature::DppSrc1Sgpr))
                    || is_packed && is_scalar(inst.src[2])
                {
                    return Err("with DPP, this source must be a VGPR");
                }
                let code = self.dpp(self.fields.get(Field::Src0), Forms::LONG_DPP)?;
                self.fields.put(Field::Src0, code);
            }
        }
        Ok(())
    }

    fn long_modifiers(&mut self, encoding: Encoding, skipped: usize) -> Outcome {
        let mods = &self.inst.mods;
        let takes_signs =
            |&index: &usize| self.is_named(index) && self.shape.src[index].accepts.contains(Accepts::NEGATE);
        let negatable = (0..3 - skipped).filter(takes_signs).fold(0, |bits, index| bits | 1 << index);
        if (mods.neg | mods.abs) & !negatable != 0 && !self.inst.op.has(OpFlags::MATRIX)
            || self.shape.dst[1].ty == OperandType::LaneMask && mods.abs != 0
        {
            return Err("a source takes no `neg` or `abs`");
        }
        self.require(self.has(ModFlags::CLAMP), Forms::CLAMP)?;
        self.require(mods.omod != 0, Forms::OMOD)?;
        let takes_op_sel = encoding != Encoding::Vop3 || self.inst.op.is_permlane_with_flags();
        self.require(mods.op_sel != 0 && !takes_op_sel, Forms::OP_SEL | Forms::BYTE_SEL | Forms::SCALE_SEL)?;
        self.fields.add(Field::Neg, mods.neg << skipped);
        self.fields.add(Field::Abs, mods.abs << skipped);
        self.fields.add(Field::Omod, mods.omod);
        self.fields.add(Field::OpSel, mods.op_sel);
        self.fields.add(Field::Clamp, self.has(ModFlags::CLAMP));
        Ok(())
    }

    fn mfma(&mut self) -> Outcome {
        let inst = self.inst;
        self.fields.put(Field::Dst, vector(inst.dst[0]));
        for (index, field) in [Field::Src0, Field::Src1, Field::Src2].into_iter().enumerate() {
            let code = self.source(index)?;
            self.fields.put(field, code);
        }
        let is_sparse = self.shape.tied.is_some();
        if !is_sparse && register(inst.src[2]).is_some_and(|reg| reg.is_agpr() != is_agpr(inst.dst[0])) {
            return Err("the accumulator and the result must be in the same register file");
        }
        if self.fields.has(Field::Acc) {
            self.fields.put(Field::Acc, is_agpr(inst.dst[0]));
        }
        self.fields
            .put(Field::AccSources, u8::from(is_agpr(inst.src[0])) | u8::from(is_agpr(inst.src[1])) << 1);
        match inst.mods.variant {
            Variant::Plain => {}
            Variant::Matrix { cbsz, abid, blgp } => {
                self.fields.put(Field::Cbsz, cbsz);
                self.fields.put(Field::Abid, abid);
                self.fields.put(Field::Blgp, blgp);
            }
            _ => return Err(NO_SUCH_MODIFIER),
        }
        Ok(())
    }

    /// Sets the bit that moves all data operands to the AGPRs.
    pub fn data_bank(&mut self, data: &[Operand]) -> Outcome {
        let in_agprs = data.iter().copied().any(is_agpr);
        if in_agprs && data.iter().any(|&operand| register(operand).is_some_and(Reg::is_vgpr)) {
            return Err("its data must be all in VGPRs or all in AGPRs");
        }
        self.fields.put(Field::Acc, in_agprs);
        Ok(())
    }

    /// The code of a scalar register, or the one for `off`.
    pub fn scalar_or_off(&mut self, index: usize) -> Outcome<u32> {
        if self.inst.src[index] == Operand::None { Ok(off_code(*self.target)) } else { self.source(index) }
    }
}

/// True if the processor has this value of `dpp_ctrl`.
pub fn is_dpp_control(target: Target, control: u16) -> bool {
    let is_rdna = target.generation() >= Generation::Gfx10;
    match control {
        0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x140 | 0x141 => true,
        0x130 | 0x134 | 0x138 | 0x13c | 0x142 | 0x143 => !is_rdna,
        0x150..=0x15f => is_rdna || target.has(Feature::Gfx90aInsts),
        0x160..=0x16f => is_rdna,
        _ => false,
    }
}
