//! Prints mnemonics and operands. Modifiers are in `modifiers`.

use super::names::{self, SPECIAL_REGISTERS};
use crate::binary::operand::{self, FIRST_FLOAT, ZERO};
use crate::binary::{dual_mnemonic, is_inline_constant};
use crate::{
    Accepts, Feature, Format, Forms, Generation, Inst, ModFlags, Op, Operand, OperandType, Reg, Shape, Slot,
    Target, Variant,
};
use std::fmt;

/// Appends the instruction without indentation or a line break. `symbol` stands in for a branch
/// distance or an `Operand::Literal`.
pub fn print(target: Target, inst: &Inst, symbol: Option<&str>, out: &mut String) {
    Printer::new(target, inst, symbol, out).instruction();
}

/// Appends a `v_dual` pair, or a matrix product with its scales.
pub fn print_dual(target: Target, x: &Inst, y: &Inst, symbol: Option<&str>, out: &mut String) {
    if x.op.loads_scales() {
        return super::scaled::print(target, x, y, out);
    }
    let is_long = x.mods.flags.contains(ModFlags::LONG);
    for (inst, prefix) in [(x, "v_dual_"), (y, " :: v_dual_")] {
        out.push_str(prefix);
        out.push_str(dual_mnemonic(target, inst.op));
        let mut printer = Printer::new(target, inst, symbol, out);
        let hides_third = inst.op == Op::V_BITOP3_B32 || inst.op == Op::V_CNDMASK_B32 && !is_long;
        printer.alu_operands(if hides_third { 2 } else { 3 });
        printer.truth_table();
    }
}

impl Inst {
    /// The instruction as assembly, for messages and tests. Listings use [`print`].
    pub fn display(&self, target: Target) -> impl fmt::Display {
        let mut text = String::new();
        print(target, self, None, &mut text);
        text
    }
}

impl Reg {
    /// The name of the tuple of `dwords` registers that starts here.
    pub fn display(self, dwords: u8) -> impl fmt::Display {
        let mut text = String::new();
        push_register(&mut text, self, dwords);
        text
    }
}

pub(super) fn push_decimal(out: &mut String, value: i64) {
    fn digits(out: &mut String, value: u64) {
        if value >= 10 {
            digits(out, value / 10);
        }
        out.push(char::from(b'0' + (value % 10) as u8));
    }
    if value < 0 {
        out.push('-');
    }
    digits(out, value.unsigned_abs());
}

pub(super) fn push_hex(out: &mut String, value: u64) {
    out.push_str("0x");
    for digit in (0..=value.max(1).ilog2() / 4).rev() {
        out.push(char::from(b"0123456789abcdef"[(value >> (4 * digit)) as usize & 15]));
    }
}

fn push_register(out: &mut String, reg: Reg, dwords: u8) {
    let (prefix, index) = match reg.0 {
        ..106 => ("s", reg.0),
        108..124 => ("ttmp", reg.0 - Reg::TTMP0.0),
        256..512 => ("v", reg.index()),
        512.. => ("a", reg.index()),
        _ => {
            let found = SPECIAL_REGISTERS.iter().find(|row| row.0 == reg || row.2 && row.0.offset(1) == reg);
            let &(first, name, is_pair) = found.unwrap_or(&(Reg::NULL, "unknown_register", false));
            out.push_str(name);
            if is_pair && (dwords == 1 || first == Reg::FLAT_SCRATCH_BASE) {
                out.push_str(if first == reg { "_lo" } else { "_hi" });
            }
            return;
        }
    };
    out.push_str(prefix);
    if dwords > 1 {
        out.push('[');
    }
    push_decimal(out, index.into());
    if dwords > 1 {
        out.push(':');
        push_decimal(out, i64::from(index) + i64::from(dwords) - 1);
        out.push(']');
    }
}

pub(super) struct Printer<'a> {
    pub target: Target,
    pub inst: &'a Inst,
    pub shape: &'static Shape,
    pub forms: Forms,
    pub format: Format,
    pub is_short: bool,
    pub symbol: Option<&'a str>,
    pub out: &'a mut String,
    has_operands: bool,
    mnemonic: &'static str,
}

impl<'a> Printer<'a> {
    fn new(target: Target, inst: &'a Inst, symbol: Option<&'a str>, out: &'a mut String) -> Printer<'a> {
        let op = inst.op;
        let (shape, forms, format, mnemonic, is_short) = match target.row_of(op) {
            Some(row) => (row.shape(), row.forms(), row.format(), row.mnemonic(), row.fits_short(inst)),
            None => (&op.info().shape, Forms::empty(), op.format(), op.name(), false),
        };
        Printer { target, inst, shape, forms, format, is_short, symbol, out, has_operands: false, mnemonic }
    }

    fn instruction(&mut self) {
        self.out.push_str(self.mnemonic);
        match self.format {
            format if format.is_salu() => {
                // `s_setreg` alone has its immediate first.
                let is_setreg = matches!(self.inst.op, Op::S_SETREG_B32 | Op::S_SETREG_IMM32_B32);
                if is_setreg {
                    self.immediate();
                }
                self.alu_operands(3);
                if !is_setreg && self.forms.contains(Forms::IMMEDIATE) {
                    self.immediate();
                }
            }
            Format::Vintrp | Format::Ldsdir => {
                self.alu_operands(1);
                self.parameter();
            }
            format if format.is_valu() => self.valu(),
            Format::Export => self.export(),
            _ => {
                self.memory_operands();
                self.memory_modifiers();
                if self.inst.op.name().contains("_load_lds_") && !self.mnemonic.contains("_lds_") {
                    self.word("lds");
                }
            }
        }
    }

    fn valu(&mut self) {
        let has_both = self.forms.contains(Forms::SHORT | Forms::LONG);
        self.out.push_str(match self.inst.mods.variant {
            Variant::Sdwa { .. } => "_sdwa",
            Variant::Dpp { .. } | Variant::Dpp8 { .. } if self.is_short => "_dpp",
            Variant::Dpp { .. } | Variant::Dpp8 { .. } => "_e64_dpp",
            _ if !has_both || self.is_short && !self.shape.src[0].is_used() => "",
            _ if self.is_short => "_e32",
            _ => "_e64",
        });
        if self.forms.contains(Forms::ATTRIBUTE) {
            self.alu_operands(1);
            self.attribute();
            self.source(1);
        } else {
            self.alu_operands(3);
        }
        self.valu_modifiers();
    }

    /// Starts the next operand.
    pub fn separate(&mut self) {
        self.out.push_str(if self.has_operands { ", " } else { " " });
        self.has_operands = true;
    }

    fn alu_operands(&mut self, sources: usize) {
        for index in 0..2 {
            if self.shape.dst[index].is_used() {
                self.separate();
                let is_high = self.inst.mods.op_sel & [8, 1][index] != 0;
                self.operand(self.inst.dst[index], self.shape.dst[index], is_high);
            }
        }
        // The source of a swap is its second result.
        if !self.shape.dst[1].accepts.contains(Accepts::VGPR) {
            (0..sources).for_each(|index| self.source(index));
        }
    }

    fn source(&mut self, index: usize) {
        let (slot, operand, mods) = (self.shape.src[index], self.inst.src[index], &self.inst.mods);
        if !slot.is_used() || self.shape.tied == Some(index as u8) {
            return;
        }
        self.separate();
        let is_listed = self.format == Format::Vop3p && !self.inst.op.is_mix();
        let is_set = |bits: u8| bits >> index & 1 != 0;
        let (neg, abs) = (is_set(mods.neg) && !is_listed, is_set(mods.abs) && !is_listed);
        let (open, close) = match mods.variant {
            Variant::Sdwa { sext, .. } if is_set(sext) => ("sext(", ")"),
            _ if neg && abs => ("-|", "|"),
            _ if abs => ("|", "|"),
            _ if neg && matches!(operand, Operand::Reg(..)) => ("-", ""),
            _ if neg => ("neg(", ")"),
            _ => ("", ""),
        };
        self.out.push_str(open);
        match operand {
            // With a modifier, the assembler takes a double only as a decimal fraction.
            Operand::Const(bits)
                if slot.ty == OperandType::F64
                    && (neg || abs)
                    && !is_inline_constant(self.target, bits, slot.ty) =>
            {
                self.out.push_str(&format!("{:.16e}", f64::from_bits(bits)));
            }
            _ => self.operand(operand, slot, is_set(mods.op_sel)),
        }
        self.out.push_str(close);
    }

    pub fn operand(&mut self, operand: Operand, slot: Slot, is_high: bool) {
        match (operand, self.symbol) {
            (Operand::None, _) => self.out.push_str("off"),
            (Operand::Reg(reg, dwords), _) => {
                push_register(self.out, reg, dwords);
                if reg.is_vgpr() && slot.accepts.contains(Accepts::HALF) {
                    self.out.push_str(if is_high { ".h" } else { ".l" });
                }
            }
            (Operand::Const(bits), _) => self.constant(bits, slot),
            (Operand::Literal(_), Some(symbol)) => self.out.push_str(symbol),
            (Operand::Literal(value), None) => {
                let is_forced = slot.accepts.contains(Accepts::INLINE);
                self.literal(value.into(), is_forced.then_some("lit("));
            }
        }
    }

    fn literal(&mut self, value: u64, wrapper: Option<&str>) {
        self.out.push_str(wrapper.unwrap_or(""));
        push_hex(self.out, value);
        self.out.push_str(if wrapper.is_some() { ")" } else { "" });
    }

    fn constant(&mut self, bits: u64, slot: Slot) {
        let target = self.target;
        let inline =
            operand::inline_code(target, bits, slot.ty).filter(|_| slot.accepts.contains(Accepts::INLINE));
        match inline {
            Some(248) if operand::constant_bits(target, slot.ty) == 64 => {
                self.out.push_str(names::INVERSE_TWO_PI_F64)
            }
            Some(code @ FIRST_FLOAT..) => {
                self.out.push_str(names::INLINE_FLOATS[(code - FIRST_FLOAT) as usize])
            }
            Some(code @ 193..) => push_decimal(self.out, 192 - i64::from(code)),
            Some(code) => push_decimal(self.out, (code - ZERO).into()),
            // The assembler takes a number of 32 bits for the high half of a double.
            None if slot.ty == OperandType::F64 && bits as u32 == 0 => {
                let is_ambiguous = is_inline_constant(target, bits >> 32, slot.ty);
                self.literal(bits >> 32, is_ambiguous.then_some("lit("));
            }
            None if slot.ty == OperandType::F64 && bits >> 32 == 0 => self.literal(bits, Some("lit64(")),
            // Before gfx8 the assembler would pick an inline constant that has other bits.
            None if slot.ty == OperandType::F16 && target.generation() < Generation::Gfx8 => {
                self.literal(bits, Some("lit("))
            }
            None => self.literal(bits, None),
        }
    }

    fn memory_operands(&mut self) {
        let (inst, shape) = (self.inst, self.shape);
        let slot_of = |index: usize| (inst.src[index], shape.src[index]);
        let result = (inst.dst[0], if inst.dst[0] == Operand::None { Slot::NONE } else { shape.dst[0] });
        let is_to_lds = inst.mods.flags.contains(ModFlags::LDS);
        let data = if inst.dst[0] == Operand::None && !is_to_lds { slot_of(2) } else { result };
        let has_uncounted_status = matches!(inst.mods.variant, Variant::Image { lwe: true, .. })
            && inst.dst[0] != Operand::None
            && !inst.mods.flags.contains(ModFlags::TFE);
        let unused = (Operand::None, Slot::NONE);
        let operands = match self.format {
            Format::Smem if shape.src[2].accepts.contains(Accepts::INLINE) => return self.scalar_prefetch(),
            Format::Smem => [data, slot_of(0), unused, unused, unused],
            Format::Ds => [result, slot_of(0), slot_of(1), slot_of(2), unused],
            Format::Tensor => [0, 1, 2, 3, 3].map(slot_of),
            Format::Buffer | Format::TypedBuffer | Format::Image => {
                [data, slot_of(0), slot_of(1), slot_of(3), unused]
            }
            _ => [
                if shape.tied.is_some() || result.1.is_used() { result } else { slot_of(3) },
                slot_of(0),
                slot_of(2),
                slot_of(1),
                unused,
            ],
        };
        for (index, (operand, slot)) in
            operands.into_iter().take(4).enumerate().filter(|entry| entry.1.1.is_used())
        {
            let is_optional = self.format == Format::Tensor || self.format == Format::Flat && index == 3;
            if is_optional && operand == Operand::None {
                continue;
            }
            self.separate();
            let is_buffer_offset = index == 3 && matches!(self.format, Format::Buffer | Format::TypedBuffer);
            match operand {
                Operand::None | Operand::Const(0) if is_buffer_offset => {
                    self.out.push_str(if self.target.has(Feature::RestrictedSoffset) { "null" } else { "0" });
                }
                Operand::Reg(reg, dwords) if self.format == Format::Image && index == 1 => {
                    self.image_address(reg, dwords)
                }
                // The assembler counts the status dword for `tfe`, but not for `lwe` alone.
                Operand::Reg(reg, dwords @ 2..) if index == 0 && has_uncounted_status => {
                    push_register(self.out, reg, dwords - 1)
                }
                _ => self.operand(operand, slot, false),
            }
        }
        if self.format == Format::Smem && shape.src[1].is_used() {
            self.scalar_offset();
        }
    }

    /// gfx12 lists the address registers one by one, all that are left going into the last place.
    fn image_address(&mut self, first: Reg, dwords: u8) {
        if self.target.generation() < Generation::Gfx12 || dwords == 1 {
            return push_register(self.out, first, dwords);
        }
        let places = dwords.min(if self.shape.src[3].is_used() || self.inst.op == Op::IMAGE_MSAA_LOAD {
            4
        } else {
            5
        });
        for place in 0..places {
            self.out.push_str(if place == 0 { "[" } else { ", " });
            push_register(
                self.out,
                first.offset(place.into()),
                if place + 1 == places { dwords - place } else { 1 },
            );
        }
        self.out.push(']');
    }

    fn signed_hex(&mut self, value: i32) {
        self.out.push_str(if value < 0 { "-" } else { "" });
        push_hex(self.out, value.unsigned_abs().into());
    }

    fn scalar_offset(&mut self) {
        let imm = self.inst.mods.imm;
        self.separate();
        if self.inst.src[1] == Operand::None {
            return self.signed_hex(if self.target.generation() < Generation::Gfx8 { imm / 4 } else { imm });
        }
        self.operand(self.inst.src[1], self.shape.src[1], false);
        if imm != 0 {
            self.word("offset:");
            self.signed_hex(imm);
        }
    }

    /// The scalar memory instructions whose data field holds a number.
    fn scalar_prefetch(&mut self) {
        let [base, offset, number, _] = self.inst.src;
        let is_probe = matches!(self.inst.op, Op::S_ATC_PROBE | Op::S_ATC_PROBE_BUFFER);
        let push_number = |printer: &mut Printer| {
            printer.separate();
            push_decimal(printer.out, if let Operand::Const(number) = number { number as i64 } else { 0 });
        };
        if is_probe {
            push_number(self);
        }
        if base != Operand::None {
            self.separate();
            self.operand(base, self.shape.src[0], false);
        }
        if is_probe {
            return self.scalar_offset();
        }
        self.separate();
        self.signed_hex(self.inst.mods.imm);
        self.separate();
        self.operand(
            if offset == Operand::None { Operand::Reg(Reg::NULL, 1) } else { offset },
            self.shape.src[1],
            false,
        );
        push_number(self);
    }
}
