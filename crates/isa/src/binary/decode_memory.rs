//! The decoder's part for memory, export and parameter instructions.

use super::decode::{Decoder, vector};
use super::encode::Outcome;
use super::encode_memory::{CACHE_BITS, MEMORY_FLAGS, NO_ADDRESS, SOURCE_FIELDS, buffer_address_dwords};
use super::layout::{Field, Fields};
use super::operand::{self, off_code};
use crate::{Accepts, Format, Forms, Generation, ModFlags, OpFlags, Operand, Reg, Slot, Variant, image};

fn cache_policy(fields: &Fields) -> u8 {
    let split = fields.get(Field::Hint) | fields.get(Field::Scope) << 3 | fields.get(Field::NonVolatile) << 5;
    CACHE_BITS
        .iter()
        .filter(|&&(field, _)| fields.is_set(field))
        .fold(split as u8, |cache, &(_, bit)| cache | bit)
}

impl Decoder<'_> {
    /// Reads the flags and the cache policy, and tells whether the instruction has a result.
    fn memory_modifiers(&mut self) -> bool {
        let mods = &mut self.inst.mods;
        for (field, flag) in MEMORY_FLAGS {
            mods.flags.set(flag, self.fields.is_set(field));
        }
        let cache = cache_policy(&self.fields);
        if self.inst.op.has(OpFlags::ATOMIC) && self.row.format() != Format::Ds {
            mods.cache = cache & !1;
            return cache & 1 != 0;
        }
        mods.cache = cache & !cache_policy(&Fields::template(self.target, self.row));
        self.shape.dst[0].is_used() && !mods.flags.contains(ModFlags::LDS)
    }

    fn vector(&self, field: Field, slot: Slot) -> Operand {
        vector(self.fields.get(field), slot, self.fields.is_set(Field::Acc))
    }

    fn address(&mut self, dwords: u8) {
        if dwords > 0 {
            self.inst.src[0] = self.vector(Field::Addr, Slot { dwords, ..self.shape.src[0] });
        }
    }

    fn descriptor(&mut self, field: Field, index: usize) -> Outcome {
        self.source(index, self.fields.get(field) * if self.fields.width(field) == 5 { 4 } else { 1 })
    }

    fn source_unless_off(&mut self, index: usize, code: u32) -> Outcome {
        if code == off_code(self.target) { Ok(()) } else { self.source(index, code) }
    }

    /// Reads the one data field of a buffer or image access.
    fn data(&mut self, returns: bool, dwords: impl Fn(u8) -> u8) {
        let slot = if returns { self.shape.dst[0] } else { self.shape.src[2] };
        let data = self.vector(Field::Data, Slot { dwords: dwords(slot.dwords), ..slot });
        *if returns { &mut self.inst.dst[0] } else { &mut self.inst.src[2] } = data;
    }

    pub fn smem(&mut self) -> Outcome {
        let (generation, data) = (self.target.generation(), self.fields.get(Field::Data));
        if self.memory_modifiers() {
            self.result(0, data)?;
        } else if self.shape.src[2].accepts.contains(Accepts::INLINE) {
            self.inst.src[2] = Operand::Const(data.into());
        } else if self.shape.src[2].is_used() {
            self.inst.src[2] = self.reader.source(self.inst.op, data, self.shape.src[2])?;
        }
        self.source(0, self.fields.get(Field::Base) * 2)?;
        if !self.shape.src[1].is_used() {
            return Ok(());
        }
        let (imm, has_imm) = (self.fields.get(Field::Imm), self.fields.is_set(Field::HasImm));
        if generation >= Generation::Gfx10 || self.fields.is_set(Field::HasScalarOffset) {
            self.source_unless_off(1, self.fields.get(Field::ScalarOffset))?;
        } else if !has_imm && imm == operand::LITERAL && generation == Generation::Gfx7 {
            self.inst.mods.imm = self.reader.extra(0)?.wrapping_mul(4) as i32;
        } else if !has_imm {
            self.source(1, imm & 0x7f)?;
        }
        if has_imm || generation >= Generation::Gfx10 {
            self.inst.mods.imm = match generation {
                Generation::Gfx6 | Generation::Gfx7 => imm as i32 * 4,
                Generation::Gfx8 => imm as i32,
                _ => self.fields.get_signed(Field::Imm),
            };
        }
        Ok(())
    }

    pub fn ds(&mut self) {
        self.memory_modifiers();
        self.inst.dst[0] = self.vector(Field::Dst, self.shape.dst[0]);
        let skipped = usize::from(self.inst.op.is_gws());
        for (field, index) in [Field::Addr, Field::Src1, Field::Src2].into_iter().zip(skipped..3) {
            self.inst.src[index] = self.vector(field, self.shape.src[index]);
        }
        let (mods, offset) = (&mut self.inst.mods, self.fields.get(Field::Imm) as i32);
        if self.row.forms().contains(Forms::TWO_OFFSETS) {
            (mods.imm, mods.offset1) = (offset & 0xff, (offset >> 8) as u8);
        } else {
            mods.imm = offset;
        }
    }

    pub fn flat(&mut self) -> Outcome {
        let (format, base) = (self.row.format(), self.fields.get(Field::Base));
        if self.memory_modifiers() {
            self.inst.dst[0] = self.vector(Field::Dst, self.shape.dst[0]);
        } else {
            self.inst.src[3] = self.vector(Field::Dst, self.shape.src[3]);
        }
        self.inst.src[2] = self.vector(Field::Data, self.shape.src[2]);
        if base != NO_ADDRESS {
            self.source_unless_off(1, base)?;
        }
        let has_scalar = self.inst.src[1] != Operand::None;
        self.address(match format {
            Format::Scratch if self.fields.has(Field::HasAddr) => self.fields.is_set(Field::HasAddr).into(),
            Format::Scratch => (base == off_code(self.target)).into(),
            _ => 2 - u8::from(has_scalar),
        });
        self.inst.mods.imm = self.fields.get_signed(Field::Imm);
        Ok(())
    }

    pub fn buffer(&mut self) -> Outcome {
        let returns = self.memory_modifiers();
        if !self.shape.src[1].is_used() {
            return Ok(());
        }
        let flags = self.inst.mods.flags;
        self.address(buffer_address_dwords(flags));
        self.data(returns, |dwords| dwords + u8::from(returns && flags.contains(ModFlags::TFE)));
        self.descriptor(Field::Base, 1)?;
        self.source(3, self.fields.get(Field::ScalarOffset))?;
        if matches!(self.inst.src[3], Operand::Reg(Reg::NULL, _))
            && self.target.generation() >= Generation::Gfx12
        {
            self.inst.src[3] = Operand::None;
        }
        self.inst.mods.imm = self.fields.get(Field::Imm) as i32;
        if self.row.format() == Format::TypedBuffer {
            self.inst.mods.variant =
                Variant::TypedBuffer { format: self.fields.get(Field::DataFormat) as u8 };
        }
        Ok(())
    }

    pub fn image(&mut self) -> Outcome {
        let returns = self.memory_modifiers();
        let fields = &self.fields;
        let dim =
            fields.get(Field::Dim) as u8 * if fields.width(Field::Dim) == 1 { image::ARRAY_2D } else { 1 };
        let [unorm, a16, d16, lwe, r128] =
            [Field::Unorm, Field::A16, Field::D16, Field::Lwe, Field::R128].map(|field| fields.is_set(field));
        let dmask = fields.get(Field::Dmask) as u8;
        self.inst.mods.variant = Variant::Image { dmask, dim, unorm, a16, d16, lwe, r128 };
        let address = image::address_dwords(self.target, self.inst.op, dim, a16);
        let (first, more) =
            (fields.get(Field::Addr), fields.get(Field::MoreAddr) | fields.get(Field::Addr4) << 24);
        let named = if fields.has(Field::Addr4) { 5 } else { 4 * u8::from(fields.has(Field::MoreAddr)) };
        if (1..address.min(named)).any(|at| more >> (8 * (at - 1)) & 0xff != first + u32::from(at)) {
            return Err("its address registers are not consecutive");
        }
        self.address(address);
        let dwords = image::data_dwords(self.target, self.inst.op, &self.inst.mods);
        self.data(returns, |_| dwords);
        self.descriptor(Field::Base, 1)?;
        self.descriptor(Field::Sampler, 3)
    }

    pub fn tensor(&mut self) -> Outcome {
        self.memory_modifiers();
        (0..4).try_for_each(|index| self.source_unless_off(index, self.fields.get(SOURCE_FIELDS[index])))
    }

    pub fn export(&mut self) {
        let [done, compressed, valid_mask, row] =
            [Field::Done, Field::Compressed, Field::ValidMask, Field::RowEnable]
                .map(|field| self.fields.is_set(field));
        let (target, enable) =
            (self.fields.get(Field::ExportTarget) as u8, self.fields.get(Field::Enable) as u8);
        for (index, field) in SOURCE_FIELDS.into_iter().enumerate() {
            let channels = if compressed { 3 << (2 * index) } else { 1 << index };
            if enable & channels != 0 {
                self.inst.src[index] = self.vector(field, self.shape.src[index]);
            }
        }
        self.inst.mods.variant = Variant::Export { target, enable, done, compressed, valid_mask, row };
    }

    pub fn parameter(&mut self) {
        let get = |field| self.fields.get(field) as u8;
        let wait = get(Field::Wait) | get(Field::WaitSource) << 4;
        let (attribute, channel) = (get(Field::Attribute), get(Field::Channel));
        self.inst.mods.variant = Variant::Interp { attribute, channel, high: false, wait };
        self.inst.dst[0] = self.vector(Field::Dst, self.shape.dst[0]);
        self.inst.src[0] = self.vector(Field::Src0, self.shape.src[0]);
        if !self.shape.src[0].is_used() {
            self.inst.mods.imm = self.fields.get(Field::Src0) as i32;
        }
    }
}
