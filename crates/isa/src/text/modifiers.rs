//! Prints what follows an instruction's operands, and the immediates that have names.

use super::names::{self, symbol_name};
use super::print::{Printer, push_decimal, push_hex};
use crate::binary::{Field, Fields};
use crate::{
    Accepts, AluCounter, Feature, Format, Forms, Generation, ModFlags, Op, OpFlags, Operand, Variant, Wait,
    hwreg, image,
};

/// The name for a value, which the assembler refuses if it has none.
fn name_of(names: &[&'static str], value: u8) -> &'static str {
    names.get(usize::from(value)).unwrap_or(&"INVALID")
}

impl Printer<'_> {
    pub fn word(&mut self, word: &str) {
        self.out.push(' ');
        self.out.push_str(word);
    }

    fn word_if(&mut self, is_set: bool, word: &str) {
        if is_set {
            self.word(word);
        }
    }

    fn flag(&mut self, flag: ModFlags, word: &str) {
        self.word_if(self.inst.mods.flags.contains(flag), word);
    }

    fn named(&mut self, key: &str, value: &str) {
        self.word(key);
        self.out.push_str(value);
    }

    fn number(&mut self, key: &str, value: impl Into<i64>) {
        self.word(key);
        push_decimal(self.out, value.into());
    }

    fn nonzero(&mut self, key: &str, value: impl Into<i64> + Copy) {
        if value.into() != 0 {
            self.number(key, value);
        }
    }

    fn hex(&mut self, key: &str, value: u8) {
        self.word(key);
        push_hex(self.out, value.into());
    }

    /// Prints `count` values of `width` bits each.
    fn list(&mut self, key: &str, bits: u32, count: usize, width: usize) {
        self.word(key);
        for index in 0..count {
            self.out.push(if index == 0 { '[' } else { ',' });
            push_decimal(self.out, (bits >> (index * width) & ((1 << width) - 1)).into());
        }
        self.out.push(']');
    }

    fn bit_list(&mut self, key: &str, bits: u8, count: usize) {
        if bits != 0 {
            self.list(key, bits.into(), count, 1);
        }
    }

    fn counter(&mut self, prefix: &str, name: &str, count: u16) {
        self.named(prefix, name);
        self.out.push('(');
        push_decimal(self.out, count.into());
        self.out.push(')');
    }

    fn call(&mut self, function: &str, argument: &str) {
        self.out.extend([function, "(", argument, ")"]);
    }

    /// The immediate of a scalar instruction.
    pub fn immediate(&mut self) {
        let (op, target, imm) = (self.inst.op, self.target, self.inst.mods.imm);
        let bits = imm as u16;
        match op {
            Op::S_ENDPGM if imm == 0 => return,
            Op::S_WAITCNT if self.waitcnt() => return,
            Op::S_WAITCNT_DEPCTR if self.alu_counters() => return,
            _ => self.separate(),
        }
        let message = symbol_name(&names::MESSAGES, target, bits);
        match (op, self.symbol, message) {
            (_, Some(label), _) if op.has(OpFlags::BRANCH) => self.out.push_str(label),
            (Op::S_DELAY_ALU, ..) if imm != 0 => self.delay(bits),
            (Op::S_GETREG_B32 | Op::S_SETREG_B32 | Op::S_SETREG_IMM32_B32, ..) => {
                self.hardware_register(bits)
            }
            (
                Op::S_SENDMSG | Op::S_SENDMSGHALT | Op::S_SENDMSG_RTN_B32 | Op::S_SENDMSG_RTN_B64,
                _,
                Some(name),
            ) => {
                self.call("sendmsg", name);
            }
            _ if op.has(OpFlags::BRANCH) || op == Op::S_BARRIER_WAIT => {
                push_decimal(self.out, (bits as i16).into())
            }
            _ if self.format == Format::Sopk
                || bits > 64
                || op == Op::S_CLAUSE
                || Wait::of(target, self.inst).is_some() =>
            {
                push_hex(self.out, bits.into());
            }
            _ => push_decimal(self.out, bits.into()),
        }
    }

    /// False if the names cannot express the operand.
    fn waitcnt(&mut self) -> bool {
        let wait = Wait::of(self.target, self.inst).unwrap_or_default();
        if wait == Wait::NONE || wait.waitcnt_immediate(self.target) != self.inst.mods.imm as u16 {
            return false;
        }
        for (counter, name) in names::WAITCNT_FIELDS {
            if let Some(count) = wait.get(counter) {
                self.counter(name, "", count.into());
            }
        }
        true
    }

    /// False if the names cannot express the operand.
    fn alu_counters(&mut self) -> bool {
        let (operand, none) = (self.inst.mods.imm as u16, AluCounter::none(self.target));
        let counters = AluCounter::ALL.into_iter().filter(|counter| counter.get(none).is_none());
        let waits = counters.filter_map(|counter| Some((counter, counter.get(operand)?)));
        if operand == none
            || waits.clone().fold(none, |bits, (counter, count)| counter.set(bits, count)) != operand
        {
            return false;
        }
        for (counter, count) in waits {
            self.counter("depctr_", counter.name, count);
        }
        true
    }

    fn delay(&mut self, bits: u16) {
        let parts = [
            ("instid0", &names::DELAYS[..], bits & 15),
            ("instskip", &names::SKIPS, bits >> 4 & 7),
            ("instid1", &names::DELAYS, bits >> 7),
        ];
        for (index, (key, names, value)) in parts.into_iter().filter(|part| part.2 != 0).enumerate() {
            self.out.push_str(if index == 0 { "" } else { " | " });
            self.call(key, name_of(names, value as u8));
        }
    }

    fn hardware_register(&mut self, bits: u16) {
        let (id, offset, width) = hwreg::parts(bits);
        self.out.push_str("hwreg(");
        match symbol_name(&names::HARDWARE_REGISTERS, self.target, id) {
            Some(name) => self.out.push_str(name),
            None => push_decimal(self.out, id.into()),
        }
        if (offset, width) != (0, 32) {
            for number in [offset, width] {
                self.out.push_str(", ");
                push_decimal(self.out, number.into());
            }
        }
        self.out.push(')');
    }

    pub fn truth_table(&mut self) {
        if let Variant::Bitop(table @ 1..) = self.inst.mods.variant {
            self.hex("bitop3:", table);
        }
    }

    pub fn valu_modifiers(&mut self) {
        let mods = &self.inst.mods;
        self.truth_table();
        if let Variant::Interp { high, .. } = mods.variant {
            self.word_if(high, "high");
        }
        match mods.variant {
            Variant::Matrix { cbsz, abid, blgp } => {
                self.nonzero("cbsz:", cbsz);
                self.nonzero("abid:", abid);
                if self.inst.op.has(OpFlags::F64) && self.target.has(Feature::Gfx940Insts) {
                    self.bit_list("neg:", blgp, 3);
                } else {
                    self.nonzero("blgp:", blgp);
                }
            }
            _ if self.format == Format::Vop3p => self.packed_modifiers(),
            _ if mods.op_sel != 0 && !self.is_short && self.format != Format::Vinterp => self.op_sel(),
            _ => {}
        }
        self.flag(ModFlags::CLAMP, "clamp");
        self.word_if(mods.omod != 0, name_of(&names::OUTPUT_MODIFIERS, mods.omod));
        match mods.variant {
            Variant::Dpp { control, row_mask, bank_mask, bound_ctrl, fetch_inactive } => {
                self.dpp_control(control);
                self.hex("row_mask:", row_mask);
                self.hex("bank_mask:", bank_mask);
                self.nonzero("bound_ctrl:", bound_ctrl);
                self.nonzero("fi:", fetch_inactive);
            }
            Variant::Dpp8 { lanes, fetch_inactive } => {
                self.list("dpp8:", lanes, 8, 3);
                self.nonzero("fi:", fetch_inactive);
            }
            Variant::Sdwa { dst_sel, dst_unused, src_sel, .. } => {
                if self.format != Format::Vopc && self.shape.dst[0].is_used() && !self.inst.op.is_fp8_unpack()
                {
                    self.named("dst_sel:", name_of(&names::SDWA_SELECTS, dst_sel));
                    self.named("dst_unused:", name_of(&names::SDWA_UNUSED, dst_unused));
                }
                for (index, key) in ["src0_sel:", "src1_sel:"].into_iter().enumerate() {
                    if self.shape.src[index].is_used() {
                        self.named(key, name_of(&names::SDWA_SELECTS, src_sel[index]));
                    }
                }
            }
            Variant::Interp { wait, .. } if self.format == Format::Vinterp => {
                self.bit_list(
                    "op_sel:",
                    if self.shape.src[0].accepts.contains(Accepts::HALF) { 0 } else { mods.op_sel },
                    4,
                );
                self.number("wait_exp:", wait);
            }
            _ => {}
        }
    }

    fn op_sel(&mut self) {
        let (op_sel, sources) = (self.inst.mods.op_sel, self.shape.listed_sources());
        let is_half = |slot: &crate::Slot| slot.accepts.contains(Accepts::HALF);
        let is_suffixed = |index: usize| {
            is_half(&self.shape.src[index])
                && matches!(self.inst.src[index], Operand::Reg(reg, _) if reg.is_vgpr())
        };
        let shown = (0..3).fold(u8::from(is_half(&self.shape.dst[0])) << 3, |bits, at| {
            bits | u8::from(is_suffixed(at)) << at
        });
        if op_sel & !shown == 0 {
            return;
        }
        if self.forms.contains(Forms::SCALE_SEL) {
            self.number("scale_sel:", op_sel);
        } else if self.forms.contains(Forms::BYTE_SEL) && sources == 1 {
            self.bit_list("op_sel:", if is_half(&self.shape.dst[0]) { 0 } else { op_sel >> 3 << 1 }, 2);
            self.nonzero("byte_sel:", op_sel >> 1 & 1 | (op_sel & 1) << 1);
        } else if self.forms.contains(Forms::BYTE_SEL) {
            self.bit_list("op_sel:", op_sel & 3, 3);
            self.nonzero("byte_sel:", op_sel >> 2);
        } else if self.inst.op.is_permlane_with_flags() && !self.forms.contains(Forms::OP_SEL) {
            self.nonzero("bound_ctrl:", op_sel >> 1 & 1);
            self.nonzero("fi:", op_sel & 1);
        } else if self.inst.op.is_permlane_with_flags() {
            self.bit_list("op_sel:", op_sel, 2);
        } else {
            self.bit_list("op_sel:", op_sel & 7 | op_sel >> 3 << sources, sources + 1);
        }
    }

    fn packed_modifiers(&mut self) {
        let (op, mods, sources) = (self.inst.op, &self.inst.mods, self.shape.listed_sources());
        let high = mods.op_sel_hi_flip
            ^ self.target.row_of(op).map_or(0, |row| row.default_op_sel_hi(self.target, op));
        if self.forms.intersects(Forms::OP_SEL | Forms::OP_SEL_HI) {
            self.bit_list("op_sel:", mods.op_sel, sources);
            if mods.op_sel_hi_flip != 0 {
                self.list("op_sel_hi:", high.into(), sources, 1);
            }
        } else if self.shape.src[0].accepts.contains(Accepts::ANY_WIDTH) {
            for (key, format) in [("matrix_a_fmt:", mods.op_sel), ("matrix_b_fmt:", high)] {
                if format != 0 {
                    self.named(key, name_of(&names::MATRIX_FORMATS, format));
                }
            }
        } else {
            self.nonzero("index_key:", mods.op_sel & 3);
            self.word_if(mods.op_sel & 4 != 0, "matrix_a_reuse");
            self.word_if(mods.op_sel_hi_flip & 4 != 0, "matrix_b_reuse");
        }
        if !op.is_mix() {
            self.bit_list("neg_lo:", mods.neg, sources);
            self.bit_list("neg_hi:", mods.abs, sources);
        }
    }

    fn dpp_control(&mut self, control: u16) {
        let hidden = if self.target.generation() >= Generation::Gfx10 { "row_newbcast" } else { "row_share" };
        let numbered = names::DPP_CONTROLS.into_iter().find(|&(name, base, first, last)| {
            name != hidden && (base..=base + last - first).contains(&control)
        });
        if let Some((name, base, first, _)) = numbered {
            self.named(name, ":");
            push_decimal(self.out, (control - base + first).into());
        } else if let Some((name, _)) = names::DPP_MIRRORS.iter().find(|row| row.1 == control) {
            self.word(name);
        } else {
            self.list("quad_perm:", control.into(), 4, 2);
        }
    }

    pub fn attribute(&mut self) {
        if let Variant::Interp { attribute, channel, .. } = self.inst.mods.variant {
            self.separate();
            self.out.push_str("attr");
            push_decimal(self.out, attribute.into());
            self.out.push_str(name_of(&[".x", ".y", ".z", ".w"], channel));
        }
    }

    pub fn parameter(&mut self) {
        let op = self.inst.op;
        if op == Op::V_INTERP_MOV_F32 {
            self.separate();
            self.out.push_str(name_of(&names::PARAMETER_SLOTS, self.inst.mods.imm as u8));
        }
        if op != Op::LDS_DIRECT_LOAD {
            self.attribute();
        }
        match self.inst.mods.variant {
            Variant::Interp { wait, .. } if self.target.generation() >= Generation::Gfx12 => {
                self.number("wait_va_vdst:", wait & 15);
                self.number("wait_vm_vsrc:", wait >> 4);
            }
            Variant::Interp { wait, .. } if self.format == Format::Ldsdir => self.number("wait_vdst:", wait),
            _ => {}
        }
    }

    pub fn export(&mut self) {
        let Variant::Export { target, enable, done, compressed, valid_mask, row } = self.inst.mods.variant
        else {
            return;
        };
        let found = names::EXPORT_TARGETS
            .into_iter()
            .find(|&(_, first, count)| (first..first + count).contains(&target));
        let (name, first, count) = found.unwrap_or(("invalid_target_", 0, u8::MAX));
        self.word(name);
        if count > 1 {
            push_decimal(self.out, (target - first).into());
        }
        for channel in 0..4 {
            let source = if compressed { channel / 2 } else { channel };
            let is_enabled = enable >> channel & 1 != 0;
            self.separate();
            self.operand(
                if is_enabled { self.inst.src[source] } else { Operand::None },
                self.shape.src[source],
                false,
            );
        }
        self.word_if(done, "done");
        self.word_if(compressed, "compr");
        self.word_if(valid_mask && self.target.generation() < Generation::Gfx11, "vm");
        self.word_if(row, "row_en");
    }

    pub fn memory_modifiers(&mut self) {
        let (target, mods) = (self.target, &self.inst.mods);
        let is_rdna = target.generation() >= Generation::Gfx10;
        let template = target.row_of(self.inst.op).map(|row| Fields::template(target, row));
        let is_fixed = |field| template.as_ref().is_some_and(|template| template.is_set(field));
        match mods.variant {
            Variant::TypedBuffer { format } => self.number("format:", format),
            Variant::Image { .. } if self.inst.op.name().contains("bvh") => {}
            Variant::Image { dmask, dim, unorm, .. } => {
                self.hex("dmask:", dmask);
                if is_rdna {
                    self.named("dim:SQ_RSRC_IMG_", image::DIMENSIONS[usize::from(dim & 7)].0);
                }
                self.word_if(
                    unorm && template.as_ref().is_some_and(|fields| fields.has(Field::Unorm)),
                    "unorm",
                );
            }
            _ => {}
        }
        self.flag(ModFlags::IDXEN, "idxen");
        self.flag(ModFlags::OFFEN, "offen");
        self.flag(ModFlags::ADDR64, "addr64");
        if self.forms.contains(Forms::TWO_OFFSETS) {
            self.nonzero("offset0:", mods.imm);
            self.nonzero("offset1:", mods.offset1);
        } else if self.format != Format::Smem {
            self.nonzero("offset:", mods.imm);
        }
        self.word_if(mods.flags.contains(ModFlags::GDS) || is_fixed(Field::Gds), "gds");
        self.flag(ModFlags::SCALE_OFFSET, "scale_offset");
        let is_lds_store = self.inst.op == Op::BUFFER_STORE_LDS_DWORD;
        self.word_if(is_lds_store, "lds");
        self.cache_policy();
        self.word_if(mods.flags.contains(ModFlags::LDS) && !is_lds_store, "lds");
        if let Variant::Image { dim, a16, d16, lwe, r128, .. } = mods.variant {
            self.word_if(r128 && !is_fixed(Field::R128), "r128");
            self.word_if(a16, "a16");
            self.flag(ModFlags::TFE, "tfe");
            self.word_if(lwe, "lwe");
            self.word_if(!is_rdna && image::is_array(dim), "da");
            self.word_if(d16, "d16");
        } else {
            self.flag(ModFlags::TFE, "tfe");
        }
    }

    fn cache_policy(&mut self) {
        let (op, cache) = (self.inst.op, self.inst.cache_policy());
        if cache == 0 || self.format == Format::Ds {
            return;
        }
        if self.target.generation() < Generation::Gfx12 {
            for (name, bit) in names::cache_bits(self.target, self.format == Format::Smem) {
                self.word_if(cache & bit != 0, name);
            }
            return;
        }
        let (hint, scope) = (cache & 7, cache >> 3 & 3);
        let is_store = op.has(OpFlags::STORE) && !op.has(OpFlags::LOAD) || op.name().contains("_store_");
        let (key, names) = match () {
            _ if op.has(OpFlags::ATOMIC) => ("th:TH_ATOMIC_", &names::ATOMIC_HINTS[..]),
            _ if is_store => ("th:TH_STORE_", &names::STORE_HINTS[..]),
            _ => ("th:TH_LOAD_", &names::LOAD_HINTS[..]),
        };
        if hint != 0 {
            let is_bypass = hint == 3 && scope == 3 && !op.has(OpFlags::ATOMIC);
            self.named(key, if is_bypass { "BYPASS" } else { name_of(names, hint) });
        }
        if scope != 0 {
            self.named("scope:", name_of(&names::SCOPES, scope));
        }
        self.word_if(cache & 32 != 0, "nv");
    }
}
