//! The encoder's part for memory, export and parameter instructions.

use super::encode::{Encoder, Literal, Outcome, vector};
use super::layout::Field;
use super::operand::{self, off_code};
use crate::{Feature, Format, Forms, Generation, ModFlags, OpFlags, Operand, Variant};

/// The cache-policy bits before gfx12, in the order of `Mods::cache`.
pub(super) const CACHE_BITS: [(Field, u8); 4] =
    [(Field::Glc, 1), (Field::Slc, 2), (Field::Dlc, 4), (Field::Scc, 16)];

pub(super) const MEMORY_FLAGS: [(Field, ModFlags); 7] = [
    (Field::Offen, ModFlags::OFFEN),
    (Field::Idxen, ModFlags::IDXEN),
    (Field::Addr64, ModFlags::ADDR64),
    (Field::Tfe, ModFlags::TFE),
    (Field::Lds, ModFlags::LDS),
    (Field::Gds, ModFlags::GDS),
    (Field::ScaleOffset, ModFlags::SCALE_OFFSET),
];

pub(super) const SOURCE_FIELDS: [Field; 4] = [Field::Src0, Field::Src1, Field::Src2, Field::Src3];

/// On gfx10, the scalar address of a scratch access that has no address at all.
pub(super) const NO_ADDRESS: u32 = 0x7f;

const WRONG_ADDRESS: &str = "its address does not match its addressing mode";

fn dwords(operand: Operand) -> u8 {
    if let Operand::Reg(_, dwords) = operand { dwords } else { 0 }
}

/// The dwords of a buffer instruction's vector address.
pub(super) fn buffer_address_dwords(flags: ModFlags) -> u8 {
    let count = |flag| u8::from(flags.contains(flag));
    count(ModFlags::OFFEN) + count(ModFlags::IDXEN) + 2 * count(ModFlags::ADDR64)
}

impl Encoder<'_> {
    fn memory_modifiers(&mut self) {
        let inst = self.inst;
        // The template may have any addressing mode, so those bits are replaced, not added to.
        for (field, flag) in MEMORY_FLAGS {
            let is_fixed =
                field == Field::Gds || field == Field::Lds && !self.row.forms().contains(Forms::TO_LDS);
            match self.has(flag) {
                true => self.fields.put(field, true),
                false if !is_fixed && self.fields.has(field) => self.fields.put(field, false),
                false => {}
            }
        }
        if self.row.format() == Format::Ds {
            return;
        }
        let cache = inst.cache_policy();
        let is_split = self.fields.has(Field::Hint);
        if inst.op.has(OpFlags::ATOMIC) {
            self.fields.put(if is_split { Field::Hint } else { Field::Glc }, false);
        }
        if is_split {
            self.fields.add(Field::Hint, cache & 7);
            self.fields.add(Field::Scope, cache >> 3 & 3);
            self.fields.add(Field::NonVolatile, cache >> 5);
        } else if cache != 0 {
            CACHE_BITS.iter().for_each(|&(field, bit)| self.fields.add(field, cache & bit != 0));
        }
    }

    /// The operand in the one data field of a scalar, buffer or image access.
    fn data(&self) -> Operand {
        if self.inst.dst[0] == Operand::None { self.inst.src[2] } else { self.inst.dst[0] }
    }

    /// Puts a resource or sampler, which older encodings count in fours.
    fn descriptor(&mut self, field: Field, index: usize) -> Outcome {
        let code = self.source(index)?;
        self.fields.put(field, if self.fields.width(field) == 5 { code / 4 } else { code });
        Ok(())
    }

    pub fn smem(&mut self) -> Outcome {
        let (inst, generation) = (self.inst, self.target.generation());
        let imm = inst.mods.imm;
        let data = match self.data() {
            Operand::Const(length) => length.min(u32::MAX.into()) as u32,
            data => self.sources.code(inst.op, &data, self.shape.dst[0])?,
        };
        self.fields.put(Field::Data, data);
        let base = self.source(0)?;
        self.fields.put(Field::Base, base / 2);
        self.memory_modifiers();
        if !self.shape.src[1].is_used() {
            return Ok(());
        }
        let has_register = inst.src[1] != Operand::None;
        let register = self.scalar_or_off(1)?;
        if generation >= Generation::Gfx10 {
            self.fields.put(Field::ScalarOffset, register);
            self.fields.put_signed(Field::Imm, imm);
            return Ok(());
        }
        self.fields.put(Field::HasImm, !has_register || imm != 0);
        self.fields.put(Field::HasScalarOffset, has_register && imm != 0);
        match generation {
            _ if has_register && imm == 0 => self.fields.put(Field::Imm, register),
            Generation::Gfx9 => {
                self.fields.put(Field::ScalarOffset, if has_register { register } else { 0 });
                self.fields.put_signed(Field::Imm, imm);
            }
            Generation::Gfx8 => self.fields.put(Field::Imm, imm as u32),
            _ if imm % 4 != 0 || imm < 0 => return Err("its offset must be a positive multiple of 4"),
            Generation::Gfx7 if imm / 4 > 0xff => {
                self.fields.put(Field::HasImm, false);
                self.fields.put(Field::Imm, operand::LITERAL);
                self.sources.literal = Literal::Dword(imm as u32 / 4);
            }
            _ => self.fields.put(Field::Imm, imm as u32 / 4),
        }
        Ok(())
    }

    pub fn ds(&mut self) -> Outcome {
        let (inst, mods) = (self.inst, &self.inst.mods);
        let is_paired = self.row.forms().contains(Forms::TWO_OFFSETS);
        if if is_paired { mods.imm > 0xff } else { mods.offset1 != 0 } {
            return Err("its offset is out of range");
        }
        self.fields.put(Field::Imm, mods.imm as u32);
        self.fields.add(Field::Offset1, mods.offset1);
        self.fields.put(Field::Dst, vector(inst.dst[0]));
        // A GWS instruction has no address, and keeps its data in that field.
        let skipped = usize::from(inst.op.is_gws());
        for (&field, &operand) in [Field::Addr, Field::Src1, Field::Src2].iter().zip(&inst.src[skipped..3]) {
            self.fields.put(field, vector(operand));
        }
        self.memory_modifiers();
        self.data_bank(&[inst.dst[0], inst.src[1], inst.src[2]])
    }

    pub fn flat(&mut self) -> Outcome {
        let (inst, generation, format) = (self.inst, self.target.generation(), self.row.format());
        let (has_vector, has_scalar) = (inst.src[0] != Operand::None, inst.src[1] != Operand::None);
        let expected = match format {
            _ if !self.shape.src[0].is_used() => 0,
            Format::Scratch if self.fields.has(Field::HasAddr) => has_vector.into(),
            Format::Scratch if generation == Generation::Gfx9 => (!has_scalar).into(),
            Format::Scratch => (has_vector && !has_scalar).into(),
            _ => 2 - u8::from(has_scalar),
        };
        if dwords(inst.src[0]) != expected {
            return Err(WRONG_ADDRESS);
        }
        self.fields.put(Field::Addr, vector(inst.src[0]));
        if self.shape.src[1].is_used() {
            let is_bare =
                format == Format::Scratch && generation == Generation::Gfx10 && !has_vector && !has_scalar;
            if is_bare && !self.target.has(Feature::Gfx103Insts) {
                return Err(WRONG_ADDRESS);
            }
            let code = if is_bare { NO_ADDRESS } else { self.scalar_or_off(1)? };
            self.fields.put(Field::Base, code);
        }
        if format == Format::Scratch && self.fields.has(Field::HasAddr) {
            self.fields.put(Field::HasAddr, has_vector);
        }
        // An asynchronous load has its LDS address where the result would be.
        self.fields
            .put(Field::Dst, vector(if inst.dst[0] == Operand::None { inst.src[3] } else { inst.dst[0] }));
        self.fields.put(Field::Data, vector(inst.src[2]));
        if inst.mods.imm < 0 && format == Format::Flat && generation < Generation::Gfx12 {
            return Err("a flat offset must not be negative");
        }
        self.fields.put_signed(Field::Imm, inst.mods.imm);
        self.memory_modifiers();
        self.data_bank(&[inst.dst[0], inst.src[2]])
    }

    pub fn buffer(&mut self) -> Outcome {
        let inst = self.inst;
        self.memory_modifiers();
        if !self.shape.src[1].is_used() {
            return Ok(());
        }
        if dwords(inst.src[0]) != buffer_address_dwords(inst.mods.flags) {
            return Err(WRONG_ADDRESS);
        }
        self.fields.put(Field::Addr, vector(inst.src[0]));
        self.fields.put(Field::Data, vector(self.data()));
        self.descriptor(Field::Base, 1)?;
        let offset = match inst.src[3] {
            Operand::None | Operand::Const(0) if self.target.generation() >= Generation::Gfx12 => {
                off_code(*self.target)
            }
            Operand::None => operand::ZERO,
            _ => self.source(3)?,
        };
        self.fields.put(Field::ScalarOffset, offset);
        self.fields.put(Field::Imm, inst.mods.imm as u32);
        match (self.row.format(), inst.mods.variant) {
            (Format::TypedBuffer, Variant::TypedBuffer { format }) => {
                self.fields.put(Field::DataFormat, format)
            }
            (Format::TypedBuffer, _) => return Err("its data format is missing"),
            _ => {}
        }
        self.data_bank(&[self.data()])
    }

    pub fn image(&mut self) -> Outcome {
        let inst = self.inst;
        let Variant::Image { dmask, dim, unorm, a16, d16, lwe, r128 } = inst.mods.variant else {
            return Err("its channel mask and dimension are missing");
        };
        let generation = self.target.generation();
        if generation >= Generation::Gfx12 && inst.op.name().contains("bvh") {
            return Err("its address comes in several tuples, which is not supported");
        }
        if generation >= Generation::Gfx10
            && dwords(inst.src[0]) < crate::image::address_dwords(*self.target, inst.op, dim, a16)
        {
            return Err("its address is too short for its dimension");
        }
        self.memory_modifiers();
        let first = vector(inst.src[0]);
        self.fields.put(Field::Addr, first);
        if self.fields.has(Field::MoreAddr) {
            // gfx12 names each address register. The last field stands for all the rest.
            let nth = |index: u8| if index < dwords(inst.src[0]) { first + u32::from(index) } else { 0 };
            self.fields.put(Field::MoreAddr, nth(1) | nth(2) << 8 | nth(3) << 16);
            if self.fields.has(Field::Addr4) {
                self.fields.put(Field::Addr4, nth(4));
            }
        }
        self.fields.put(Field::Data, vector(self.data()));
        self.descriptor(Field::Base, 1)?;
        if self.shape.src[3].is_used() {
            self.descriptor(Field::Sampler, 3)?;
        }
        self.fields.put(
            Field::Dim,
            if self.fields.width(Field::Dim) == 1 { crate::image::is_array(dim).into() } else { dim },
        );
        self.fields.put(Field::Dmask, dmask);
        if self.fields.has(Field::Unorm) {
            self.fields.add(Field::Unorm, unorm);
        }
        for (field, is_set) in [(Field::A16, a16), (Field::D16, d16), (Field::Lwe, lwe)] {
            self.fields.put(field, is_set);
        }
        self.fields.add(Field::R128, r128);
        self.data_bank(&[self.data()])
    }

    pub fn tensor(&mut self) -> Outcome {
        if (self.inst.src[2] == Operand::None) != (self.inst.src[3] == Operand::None) {
            return Err("it takes two descriptors or four");
        }
        for (index, field) in SOURCE_FIELDS.into_iter().enumerate() {
            let code = self.scalar_or_off(index)?;
            self.fields.put(field, code);
        }
        self.memory_modifiers();
        Ok(())
    }

    pub fn export(&mut self) -> Outcome {
        let Variant::Export { target, enable, done, compressed, valid_mask, row } = self.inst.mods.variant
        else {
            return Err("its target is missing");
        };
        for (field, operand) in SOURCE_FIELDS.into_iter().zip(self.inst.src) {
            self.fields.put(field, vector(operand));
        }
        self.fields.put(Field::ExportTarget, target);
        self.fields.put(Field::Enable, enable);
        self.fields.put(Field::Done, done);
        self.fields.put(Field::Compressed, compressed);
        self.fields.put(Field::RowEnable, row);
        // From gfx11 the mask is always valid.
        self.fields.put(Field::ValidMask, valid_mask && self.fields.has(Field::ValidMask));
        Ok(())
    }

    /// `v_interp_*` before gfx11 and `lds_param_load` after. `v_interp_mov_f32` has its slot in `imm`.
    pub fn parameter(&mut self) -> Outcome {
        let inst = self.inst;
        let Variant::Interp { attribute, channel, wait, .. } = inst.mods.variant else {
            return Err("its attribute is missing");
        };
        self.fields.put(Field::Dst, vector(inst.dst[0]));
        self.fields.put(Field::Src0, vector(inst.src[0]) | inst.mods.imm as u32);
        self.fields.put(Field::Attribute, attribute);
        self.fields.put(Field::Channel, channel);
        self.fields.put(Field::Wait, wait & 15);
        self.fields.put(Field::WaitSource, wait >> 4);
        Ok(())
    }
}
