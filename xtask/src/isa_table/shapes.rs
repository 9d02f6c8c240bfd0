//! Turns LLVM's operand lists into our operand slots.

use super::facts::{Operand, Variant};
use super::instructions::flag;
use super::naming;

/// The values of LLVM 22's `OpName` that matter here.
pub mod name {
    pub const VDST: u8 = 0;
    pub const VDATA: u8 = 2;
    pub const VADDR: u8 = 3;
    pub const SRSRC: u8 = 4;
    pub const SOFFSET: u8 = 5;
    pub const VDATA_IN: u8 = 8;
    pub const SADDR: u8 = 10;
    pub const DATA0: u8 = 12;
    pub const DATA1: u8 = 15;
    pub const ATTR: u8 = 18;
    pub const OFFSET1: u8 = 21;
    pub const VDST_IN: u8 = 22;
    pub const CLAMP: u8 = 31;
    pub const OMOD: u8 = 32;
    pub const OP_SEL: u8 = 33;
    pub const SDATA: u8 = 50;
    pub const IMM: u8 = 53;
    pub const OLD: u8 = 60;
    pub const BITOP3: u8 = 71;
    pub const BYTE_SEL: u8 = 72;
    pub const SCALE_SEL: u8 = 73;
    pub const OP_SEL_HI: u8 = 74;
}

const INPUT_MODIFIERS: u8 = 45;

/// A slot as the arguments of `wavec_isa::Slot`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub ty: &'static str,
    pub dwords: u32,
    pub accepts: Vec<&'static str>,
}

/// Two destinations and four sources.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub slots: [Option<Slot>; 6],
    pub tied: Option<usize>,
}

const SRC: usize = 2;

impl Slot {
    fn accept(&mut self, flag: &'static str) {
        if let Err(at) = self.accepts.binary_search(&flag) {
            self.accepts.insert(at, flag);
        }
    }

    fn of(operand: Operand) -> Slot {
        // By LLVM 22's `OperandType`: 13-26 take a literal, 27-37 and 41-43 an inline constant.
        let ty = match (operand.kind, operand.bits) {
            _ if operand.class == "mask" => "LaneMask",
            (15 | 27, _) => "B16",
            (16 | 32 | 42, _) => "F32",
            (33, 65..) if operand.class.starts_with("VReg") && !operand.class.ends_with("Align2") => "B32",
            (17 | 33 | 40 | 43, _) => "F64",
            (18 | 30, _) => "Bf16",
            (19 | 31 | 39, _) => "F16",
            (20 | 35, _) => "PackedBf16",
            (21 | 22 | 24 | 36, _) => "PackedF16",
            (23 | 34, _) => "PackedB16",
            (25, _) => "PackedB32",
            (26, _) => "PackedF32",
            (38, _) => "F32",
            (_, 16) => "B16",
            (28 | 41, _) | (_, 0 | 32) => "B32",
            (_, 64) => "B64",
            _ => "Tuple",
        };
        let dwords = if ty == "F64" { operand.bits.max(64) } else { operand.bits }.div_ceil(32).max(1);
        let mut slot = Slot { ty, dwords: if ty == "LaneMask" { 0 } else { dwords }, accepts: Vec::new() };
        let class = operand.class;
        let flags = [
            ("SGPR", class == "mask" || class.starts_with('S') || class.starts_with("VS")),
            ("VGPR", class.starts_with('V') || class.starts_with("AV")),
            ("AGPR", class.starts_with('A')),
            ("INLINE", matches!(operand.kind, 13..=37 | 41..=43) && operand.kind != 22 && operand.kind != 24),
            ("LITERAL", matches!(operand.kind, 13..=26 | 38..=40) || operand.name == name::IMM),
            ("HALF", operand.bits == 16),
            ("OLD_VALUE", operand.name == name::VDST_IN),
            ("LOW128", class.ends_with("Lo128")),
        ];
        flags.iter().filter(|flag| flag.1).for_each(|flag| slot.accept(flag.0));
        slot
    }

    fn merge(&mut self, other: Slot) {
        if other.dwords > self.dwords {
            (self.ty, self.dwords) = (other.ty, other.dwords);
        }
        other.accepts.into_iter().for_each(|flag| self.accept(flag));
    }
}

fn alu_shape(variant: &Variant) -> Shape {
    let (mut results, mut sources, mut tied) = (Vec::new(), Vec::new(), Vec::new());
    let mut has_modifiers = false;
    for (index, operand) in variant.operands().enumerate() {
        let is_constant = matches!(operand.kind, 37..=40) || operand.name == name::IMM;
        if operand.name == name::OLD || operand.class.is_empty() && !is_constant {
            has_modifiers = operand.kind == INPUT_MODIFIERS;
            continue;
        }
        let mut slot = Slot::of(operand);
        let is_float = slot.ty.contains('F') && slot.ty != "PackedB32" || slot.ty.contains("Bf");
        // These read `neg` as "signed", or pass their sources through.
        let takes_any = ["_IU", "WMMA", "CNDMASK"].iter().any(|word| variant.pseudo.contains(word));
        let takes_any = takes_any || is_float && !variant.pseudo.starts_with("V_CVT_PK_F32");
        if std::mem::take(&mut has_modifiers) && takes_any {
            slot.accept("NEGATE");
        }
        if operand.kind == 37 {
            slot.accept("SGPR");
        }
        // gfx908 has an erratum for the first, and no path for the second.
        if variant.processor == "gfx908" {
            let refused = if variant.pseudo.starts_with("V_MFMA") { "INLINE" } else { "SGPR" };
            slot.accepts.retain(|&flag| flag != refused || !variant.has_flag(flag::MAI));
        }
        // gfx125x would read only the first SGPR of the pair.
        if variant.processor.starts_with("gfx125") && slot.ty == "PackedF32" {
            slot.accepts.retain(|&flag| flag != "SGPR");
        }
        // LLVM lists the base register of an indexed write as a source.
        let is_indexed =
            index == 0 && (variant.pseudo.contains("MOVRELD") || variant.pseudo.contains("MOVRELSD"));
        match operand.role {
            role if role == "def" || is_indexed => results.push(slot),
            role if role == "tied"
                || operand.name == name::VDST_IN
                || index == 2 && variant.pseudo.starts_with("S_BITSET") =>
            {
                tied.push(slot)
            }
            _ => sources.push(slot),
        }
    }
    // LLVM leaves the accumulator out of this one.
    if variant.pseudo.starts_with("V_PK_FMAC") {
        tied.push(Slot { ty: "PackedF16", dwords: 1, accepts: vec!["VGPR"] });
    }
    let mut shape =
        Shape { tied: (!tied.is_empty()).then(|| sources.len() + tied.len() - 1), ..Shape::default() };
    let sources = sources.into_iter().chain(tied).enumerate().map(|(index, slot)| (SRC + index, slot));
    for (index, slot) in results.into_iter().enumerate().chain(sources) {
        shape.slots[index] = Some(slot);
    }
    shape
}

fn memory_shape(variant: &Variant, format: &str) -> Shape {
    let mut shape = Shape::default();
    for operand in variant.operands() {
        let is_length = format == "Smem" && operand.name == name::SDATA;
        if operand.class.is_empty() && !is_length {
            continue;
        }
        let is_scalar = operand.class.starts_with('S');
        let index = match (format, operand.name) {
            _ if operand.role == "def" => usize::from(shape.slots[0].is_some()),
            ("Image", _) if is_scalar => SRC + if shape.slots[SRC + 1].is_some() { 3 } else { 1 },
            ("Smem", name::SOFFSET) => SRC + 1,
            (_, name::SRSRC | name::SADDR | name::DATA0) => SRC + 1,
            (_, name::VDATA | name::VDATA_IN | name::SDATA | name::DATA1) => SRC + 2,
            (_, name::SOFFSET | name::VDST_IN | name::VDST) => SRC + 3,
            _ => SRC,
        };
        let mut slot = Slot::of(operand);
        // LLVM widens this operand to have it aligned.
        if variant.pseudo.starts_with("DS_GWS") {
            (slot.ty, slot.dwords) = ("B32", 1);
        }
        if operand.class.is_empty() {
            slot.accept("INLINE");
        }
        if format == "Image" && !is_scalar || operand.name == name::VADDR {
            slot.accept("ANY_WIDTH");
        }
        if format == "Smem" && operand.name == name::SOFFSET {
            slot.accept("ABSENT");
        }
        if (operand.role == "tied" || matches!(operand.name, name::VDST_IN | name::VDATA_IN)) && index != SRC
        {
            shape.tied = Some(index - SRC);
        }
        shape.slots[index].get_or_insert(slot);
    }
    shape
}

/// The slots of an operation, given its plain variants on one processor, the most general first.
pub fn shape(variants: &[&Variant], format: &str) -> Shape {
    let is_memory =
        ["Smem", "Ds", "Flat", "Global", "Scratch", "Buffer", "TypedBuffer", "Image"].contains(&format);
    let mut shapes = variants
        .iter()
        .filter(|variant| !variant.pseudo.contains("_TFE") && !naming::is_buffer_load_to_lds(variant))
        .map(|variant| if is_memory { memory_shape(variant, format) } else { alu_shape(variant) });
    let mut merged = shapes.next().unwrap_or_default();
    let may_be_absent = is_memory || format == "Tensor";
    for other in shapes {
        merged.tied = merged.tied.or(other.tied);
        for (slot, other) in merged.slots.iter_mut().zip(other.slots) {
            match (slot.as_mut(), other) {
                (Some(slot), Some(other)) if is_memory || format == "Vop3p" => slot.merge(other),
                (Some(slot), Some(other)) => {
                    let carried = other.accepts.into_iter().filter(|&flag| flag == "LOW128");
                    carried.for_each(|flag| slot.accept(flag));
                }
                (Some(slot), None) if may_be_absent => slot.accept("ABSENT"),
                (None, Some(other)) if may_be_absent => slot.insert(other).accept("ABSENT"),
                _ => {}
            }
        }
    }
    for (index, slot) in merged.slots.iter_mut().enumerate() {
        match slot {
            Some(slot)
                if format == "Export" || index == 0 && variants[0].mnemonic.starts_with("image_atomic") =>
            {
                slot.accept("ABSENT")
            }
            Some(slot) if variants[0].mnemonic.ends_with("f8f6f4") && (SRC..SRC + 2).contains(&index) => {
                slot.accept("ANY_WIDTH");
            }
            _ => {}
        }
    }
    merged
}
