//! Reads one line of assembly. Modifiers and named immediates are in `parse_modifiers`.

use std::fmt;
use std::sync::OnceLock;

use super::names::{INLINE_FLOATS, PARAMETER_SLOTS};
use super::parse_modifiers::{self, is_modifier};
use super::words;
use crate::binary::operand::{self, FIRST_FLOAT};
use crate::{
    Accepts, Format, Forms, Generation, Inst, ModFlags, Op, OpFlags, Operand, OperandType, Reg, Shape, Slot,
    Target, Variant,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parsed<'a> {
    pub inst: Inst,
    /// The Y half of a dual instruction, or the product whose scales `inst` loads.
    pub partner: Option<Inst>,
    /// The target of a branch, if it is no number.
    pub label: Option<&'a str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError(String);

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ParseError {}

pub(super) type Outcome<T = ()> = Result<T, ParseError>;

pub(super) fn invalid(what: &str, word: &str) -> ParseError {
    ParseError(format!("`{word}` is no valid {what}"))
}

/// Parses an instruction without a label or a comment, and checks that the target can encode it.
pub fn parse(target: Target, line: &str) -> Result<Parsed<'_>, ParseError> {
    let (parsed, encoded) = if let Some((x, y)) = line.split_once("::") {
        let (mut x, y) = (parse_half(target, x)?, parse_half(target, y)?);
        let is_short = crate::dual_roles(target, &x).0
            && crate::dual_roles(target, &y).1
            && crate::can_pair(target, &x, &y);
        x.mods.flags = ModFlags::DUAL | if is_short { ModFlags::empty() } else { ModFlags::LONG };
        (
            Parsed { inst: x, partner: Some(y), label: None },
            crate::encode_dual(target, &x, &y, &mut Vec::new()),
        )
    } else if let Some(parsed) = super::scaled::parse(target, line).transpose()?
        && let Some(product) = &parsed.partner
    {
        (parsed, crate::encode_dual(target, &parsed.inst, product, &mut Vec::new()))
    } else {
        let parsed = parse_single(target, line)?;
        (parsed, crate::check(target, &parsed.inst))
    };
    encoded.map(|()| parsed).map_err(|error| ParseError(error.problem.to_owned()))
}

fn parse_half(target: Target, text: &str) -> Outcome<Inst> {
    let rest = text.trim().strip_prefix("v_dual_").ok_or_else(|| invalid("half of a pair", text.trim()))?;
    let line = match rest.strip_prefix("bitop2_b32") {
        Some(operands) => format!("v_bitop3_b32{operands} 0"),
        None => format!("v_{rest}"),
    };
    Ok(parse_single(target, &line)?.inst)
}

/// The target's own spelling wins, and those of other generations are accepted.
fn find_op(target: Target, mnemonic: &str) -> Option<Op> {
    static SPELLINGS: OnceLock<Vec<(&str, Op)>> = OnceLock::new();
    let spellings = SPELLINGS.get_or_init(|| {
        let mut all: Vec<_> =
            Op::all().flat_map(|op| op.rows().iter().map(move |row| (row.mnemonic(), op))).collect();
        all.sort_unstable();
        all.dedup();
        all
    });
    let matches = spellings[spellings.partition_point(|row| row.0 < mnemonic)..]
        .iter()
        .take_while(|row| row.0 == mnemonic);
    let supported = matches.map(|row| row.1).filter(|&op| target.supports(op));
    // The loads to LDS of gfx9 and gfx10 share the mnemonics of the plain ones.
    supported.min_by_key(|&op| (target.mnemonic(op) != mnemonic, !target.shape(op).dst[0].is_used()))
}

pub(super) fn parse_single(target: Target, line: &str) -> Outcome<Parsed<'_>> {
    let mut words = words::split(line);
    let written = words.next().unwrap_or_default().to_ascii_lowercase();
    let suffix = ["_e32", "_e64_dpp", "_e64", "_dpp", "_sdwa"]
        .into_iter()
        .find(|suffix| written.ends_with(suffix))
        .unwrap_or("");
    let mnemonic = match &written[..written.len() - suffix.len()] {
        "v_accvgpr_read" => "v_accvgpr_read_b32",
        "v_accvgpr_write" => "v_accvgpr_write_b32",
        mnemonic => mnemonic,
    };
    let (modifiers, operands): (Vec<&str>, Vec<&str>) =
        words.partition(|&word| is_modifier(word) && (word != "a16" || mnemonic.starts_with("image")));
    let as_lds_load = modifiers
        .contains(&"lds")
        .then(|| Op::from_name(&mnemonic.replacen("_load_", "_load_lds_", 1)))
        .flatten();
    let op = (as_lds_load.or_else(|| find_op(target, mnemonic)))
        .ok_or_else(|| ParseError(format!("{} has no instruction `{written}`", target.name())))?;
    let mut parser = Parser {
        target,
        inst: Inst::with_imm(op, 0),
        shape: target.shape(op),
        format: target.format(op),
        label: None,
    };
    parser.inst.mods.variant = parser.initial_variant(suffix);
    if suffix.starts_with("_e64") && target.forms(op).contains(Forms::SHORT) {
        parser.inst.mods.flags |= ModFlags::LONG;
    }
    for word in modifiers.into_iter().filter(|&word| word != "lds" || as_lds_load.is_none()) {
        parse_modifiers::apply(&mut parser, word).ok_or_else(|| invalid("modifier here", word))?;
    }
    if suffix.ends_with("_dpp")
        && !matches!(parser.inst.mods.variant, Variant::Dpp { .. } | Variant::Dpp8 { .. })
    {
        return Err(ParseError("it lacks a DPP control".to_owned()));
    }
    parser.operands(&operands)?;
    let mut inst = parser.inst;
    if let Some(tied) = parser.shape.tied.filter(|_| inst.dst[0] != Operand::None) {
        inst.src[usize::from(tied)] = inst.dst[0];
    }
    if parser.shape.dst[1].accepts.contains(Accepts::VGPR) && parser.format.is_valu() {
        inst.src[0] = inst.dst[1];
    } else if parser.shape.dst[1].accepts.contains(Accepts::VGPR) {
        inst.dst[1] = inst.src[0];
    }
    Ok(Parsed { inst, partner: None, label: parser.label })
}

/// What a position in the list of operands stands for.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Dst(usize),
    Src(usize),
    /// The immediate of a scalar instruction.
    Immediate,
    /// The offset of a scalar memory access: a number, or the register in `src[1]`.
    ScalarOffset,
    Attribute,
    ParameterSlot,
    ExportTarget,
}

pub(super) struct Parser<'a> {
    pub target: Target,
    pub inst: Inst,
    pub shape: &'static Shape,
    pub format: Format,
    label: Option<&'a str>,
}

impl<'a> Parser<'a> {
    fn initial_variant(&self, suffix: &str) -> Variant {
        let forms = self.target.forms(self.inst.op);
        match self.format {
            _ if suffix == "_sdwa" => parse_modifiers::PLAIN_SDWA,
            _ if forms.contains(Forms::BITOP) => Variant::Bitop(0),
            _ if forms.contains(Forms::ATTRIBUTE)
                || matches!(self.format, Format::Vintrp | Format::Vinterp | Format::Ldsdir) =>
            {
                Variant::Interp { attribute: 0, channel: 0, high: false, wait: 0 }
            }
            Format::TypedBuffer => Variant::TypedBuffer { format: 1 },
            Format::Image => Variant::Image {
                dmask: 0,
                dim: 0,
                unorm: false,
                a16: false,
                d16: false,
                lwe: false,
                r128: false,
            },
            Format::Export => Variant::Export {
                target: 0,
                enable: 0,
                done: false,
                compressed: false,
                valid_mask: false,
                row: false,
            },
            _ => Variant::Plain,
        }
    }

    fn slot(&self, place: Place) -> Slot {
        match place {
            Place::Dst(index) => self.shape.dst[index],
            Place::Src(index) => self.shape.src[index],
            _ => self.shape.src[1],
        }
    }

    /// The operands in the order of the assembler's syntax.
    fn places(&self) -> Vec<Place> {
        use Place::*;
        let (op, shape, mods) = (self.inst.op, self.shape, &self.inst.mods);
        let has_result = if op.has(OpFlags::ATOMIC) && self.format != Format::Ds {
            mods.cache & 1 != 0
        } else {
            shape.dst[0].is_used() && !mods.flags.contains(ModFlags::LDS)
        };
        let result = if has_result { Dst(0) } else { Src(3) };
        let data = if has_result { Dst(0) } else { Src(2) };
        let has_immediate = self.target.forms(op).contains(Forms::IMMEDIATE);
        let mut places = match self.format {
            _ if matches!(op, Op::S_SETREG_B32 | Op::S_SETREG_IMM32_B32) => vec![Immediate, Src(0)],
            _ if op == Op::V_INTERP_MOV_F32 => vec![Dst(0), ParameterSlot, Attribute],
            _ if op == Op::LDS_DIRECT_LOAD => vec![Dst(0)],
            _ if matches!(mods.variant, Variant::Interp { .. }) && self.format != Format::Vinterp => {
                vec![Dst(0), Src(0), Attribute, Src(1)]
            }
            Format::Smem if matches!(op, Op::S_ATC_PROBE | Op::S_ATC_PROBE_BUFFER) => {
                vec![Src(2), Src(0), ScalarOffset]
            }
            Format::Smem if shape.src[2].accepts.contains(Accepts::INLINE) => {
                vec![Src(0), Immediate, Src(1), Src(2)]
            }
            Format::Smem if shape.src[1].is_used() => vec![data, Src(0), ScalarOffset],
            Format::Smem => vec![data],
            Format::Ds => vec![Dst(0), Src(0), Src(1), Src(2)],
            Format::Flat | Format::Global | Format::Scratch => vec![result, Src(0), Src(2), Src(1)],
            Format::Buffer | Format::TypedBuffer | Format::Image => vec![data, Src(0), Src(1), Src(3)],
            Format::Export => vec![ExportTarget, Src(0), Src(1), Src(2), Src(3)],
            Format::Tensor => vec![Src(0), Src(1), Src(2), Src(3)],
            _ if shape.dst[1].accepts.contains(Accepts::VGPR) => vec![Dst(0), Dst(1)],
            _ => [Dst(0), Dst(1), Src(0), Src(1), Src(2)]
                .into_iter()
                .chain(has_immediate.then_some(Immediate))
                .collect(),
        };
        places.retain(|&place| match place {
            Src(index) if shape.tied == Some(index as u8) && (has_result || !op.has(OpFlags::ATOMIC)) => {
                false
            }
            Dst(_) | Src(_) => self.slot(place).is_used(),
            _ => true,
        });
        places
    }

    fn operands(&mut self, words: &[&'a str]) -> Outcome {
        let (op, mut places) = (self.inst.op, self.places());
        if matches!(op, Op::S_WAITCNT | Op::S_WAITCNT_DEPCTR | Op::S_DELAY_ALU)
            && words.iter().all(|&word| word.ends_with(')') || matches!(word, "&" | "|"))
        {
            self.inst.mods.imm = parse_modifiers::named_fields(self.target, op, words)?.into();
            return Ok(());
        }
        // A short encoding may leave out the `vcc` that it implies.
        if words.len() < places.len() && self.format.is_valu() {
            let vcc = Operand::Reg(Reg::VCC, self.target.lane_mask_dwords());
            for place in places
                .extract_if(.., |place| self.slot(*place).ty == OperandType::LaneMask)
                .collect::<Vec<_>>()
            {
                self.set(place, vcc);
            }
        }
        let is_optional = |place: &Place| {
            op == Op::S_ENDPGM
                || matches!(self.format, Format::Flat | Format::Tensor)
                    && self.slot(*place).accepts.contains(Accepts::ABSENT)
        };
        if words.len() > places.len() || !places[words.len()..].iter().all(is_optional) {
            return Err(ParseError(format!("it takes {} operands, not {}", places.len(), words.len())));
        }
        for (&word, place) in words.iter().zip(places) {
            self.operand(word, place).ok_or_else(|| invalid("operand here", word))?;
        }
        if let Variant::Export { enable, compressed, .. } = &mut self.inst.mods.variant {
            let src = &mut self.inst.src;
            *enable = (0..4).fold(0, |bits, index| bits | u8::from(src[index] != Operand::None) << index);
            if *compressed {
                *src = [src[0], src[2], Operand::None, Operand::None];
            }
        }
        Ok(())
    }

    fn set(&mut self, place: Place, operand: Operand) {
        match place {
            Place::Dst(index) => self.inst.dst[index] = operand,
            Place::Src(index) => self.inst.src[index] = operand,
            _ => self.inst.src[1] = operand,
        }
    }

    fn operand(&mut self, word: &'a str, place: Place) -> Option<()> {
        let (target, mods) = (self.target, &mut self.inst.mods);
        match (place, words::integer(word), &mut mods.variant) {
            (Place::Immediate, Some(value), _) => {
                let value = i32::try_from(value).ok()?;
                mods.imm = if self.inst.op.has(OpFlags::BRANCH) && value <= 0xffff {
                    (value as i16).into()
                } else {
                    value
                };
            }
            (Place::Immediate, None, _) if self.inst.op.has(OpFlags::BRANCH) => self.label = Some(word),
            (Place::Immediate, None, _) => mods.imm = parse_modifiers::named_immediate(target, word)?.into(),
            (Place::ScalarOffset, Some(_), _) if mods.imm != 0 => return None,
            (Place::ScalarOffset, Some(value), _) => {
                mods.imm = i32::try_from(value)
                    .ok()?
                    .checked_mul(if target.generation() < Generation::Gfx8 { 4 } else { 1 })?;
            }
            (Place::ParameterSlot, ..) => {
                mods.imm = PARAMETER_SLOTS.iter().position(|&name| name == word)? as i32
            }
            (Place::Attribute, _, Variant::Interp { attribute, channel, .. }) => {
                let (number, letter) = word.strip_prefix("attr")?.split_once('.')?;
                (*attribute, *channel) = (
                    number.parse().ok()?,
                    ["x", "y", "z", "w"].iter().position(|&name| name == letter)? as u8,
                );
            }
            (Place::ExportTarget, _, Variant::Export { target, .. }) => {
                *target = parse_modifiers::export_target(word)?
            }
            _ => {
                let value = self.value(word, place)?;
                self.set(place, value);
            }
        }
        Some(())
    }

    /// A register or a constant, with the modifiers that are written around it.
    fn value(&mut self, mut word: &str, place: Place) -> Option<Operand> {
        let bit = match place {
            Place::Src(index) => 1 << index,
            Place::Dst(0) => 8,
            _ => 1,
        };
        // A packed instruction lists its negations, and keeps `neg_hi` where others keep `abs`.
        let is_packed = self.format == Format::Vop3p && !self.inst.op.is_mix();
        let (slot, mods) = (self.slot(place), &mut self.inst.mods);
        let negated = word.strip_prefix('-').filter(|rest| !rest.starts_with(is_decimal));
        if let Some(inner) = negated.or_else(|| words::argument(word, "neg")).filter(|_| !is_packed) {
            (word, mods.neg) = (inner, mods.neg | bit);
        }
        if let Some(inner) = word
            .strip_prefix('|')
            .and_then(|rest| rest.strip_suffix('|'))
            .or_else(|| words::argument(word, "abs"))
            .filter(|_| !is_packed)
        {
            (word, mods.abs) = (inner, mods.abs | bit);
        }
        if let (Some(inner), Variant::Sdwa { sext, .. }) = (words::argument(word, "sext"), &mut mods.variant)
        {
            (word, *sext) = (inner, *sext | bit);
        }
        if let Some(inner) = word.strip_suffix(".h") {
            (word, mods.op_sel) = (inner, mods.op_sel | bit);
        }
        if let Some((reg, dwords)) = words::register(word.strip_suffix(".l").unwrap_or(word)) {
            return Some(Operand::Reg(reg, dwords.unwrap_or(slot.dwords_on(self.target))));
        }
        match (word, words::argument(word, "lit"), words::argument(word, "lit64")) {
            ("off", ..) => Some(Operand::None),
            (_, Some(inner), _) => match (words::integer(inner), constant(self.target, inner, slot.ty)?) {
                (Some(value), _) => Some(Operand::Literal(value as u32)),
                (None, bits) => {
                    Some(Operand::Literal(if slot.ty == OperandType::F64 { bits >> 32 } else { bits } as u32))
                }
            },
            (_, _, Some(inner)) => Some(Operand::Const(words::integer(inner)? as u64)),
            _ => constant(self.target, word, slot.ty).map(Operand::Const),
        }
    }
}

fn is_decimal(c: char) -> bool {
    c.is_ascii_digit() || c == '.'
}

/// The bits that an operand of this type sees.
fn constant(target: Target, word: &str, ty: OperandType) -> Option<u64> {
    let width = operand::constant_bits(target, ty);
    if let Some(value) = words::integer(word) {
        return match width {
            64 if ty == OperandType::F64 && (65..=u32::MAX.into()).contains(&value) => {
                Some((value as u64) << 32)
            }
            64 => Some(value as u64),
            _ => {
                (-1 << (width - 1)..1 << width).contains(&value).then_some(value as u64 & ((1 << width) - 1))
            }
        };
    }
    let inline = INLINE_FLOATS.iter().position(|&name| name == word);
    if let Some(bits) = inline.and_then(|index| operand::inline_value(target, FIRST_FLOAT + index as u32, ty))
    {
        return Some(bits);
    }
    let value: f64 =
        word.parse().ok().filter(|_| word.ends_with(is_decimal) && word.contains(['.', 'e', 'E']))?;
    Some(match ty {
        // llvm-mc encodes a single there, of which the instruction reads the low half.
        OperandType::B16 => return None,
        OperandType::F16 | OperandType::PackedF16 => half::f16::from_f64(value).to_bits().into(),
        OperandType::Bf16 | OperandType::PackedBf16 => half::bf16::from_f64(value).to_bits().into(),
        _ if width == 64 => value.to_bits(),
        _ => (value as f32).to_bits().into(),
    })
}
