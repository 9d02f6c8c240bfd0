//! Reads what follows an instruction's operands, and the immediates that have names.

use super::names::{self, Symbol};
use super::parse::{Outcome, Parser, invalid};
use super::words::{self, integer};
use crate::{
    AluCounter, Counter, Format, Forms, Generation, ModFlags, Op, Target, Variant, Wait, hwreg, image,
};

pub(super) const PLAIN_SDWA: Variant = Variant::Sdwa { dst_sel: 6, dst_unused: 2, src_sel: [6; 2], sext: 0 };
const PLAIN_DPP: Variant =
    Variant::Dpp { control: 0, row_mask: 15, bank_mask: 15, bound_ctrl: false, fetch_inactive: false };

const FLAGS: [(&str, ModFlags); 8] = [
    ("clamp", ModFlags::CLAMP),
    ("offen", ModFlags::OFFEN),
    ("idxen", ModFlags::IDXEN),
    ("addr64", ModFlags::ADDR64),
    ("gds", ModFlags::GDS),
    ("lds", ModFlags::LDS),
    ("tfe", ModFlags::TFE),
    ("scale_offset", ModFlags::SCALE_OFFSET),
];

const OTHER_WORDS: &str = "glc slc dlc scc sc0 sc1 nt nv row_mirror row_half_mirror unorm da r128 a16 d16 lwe \
                           done compr vm row_en high matrix_a_reuse matrix_b_reuse";

pub(super) fn is_modifier(word: &str) -> bool {
    let has_key = word.split_once(':').is_some_and(|(key, _)| !key.contains(['[', '(']));
    has_key || FLAGS.iter().any(|flag| flag.0 == word) || OTHER_WORDS.split(' ').any(|other| other == word)
}

fn position(names: &[&str], word: &str) -> Option<u8> {
    names.iter().position(|&name| name == word && !name.is_empty()).map(|index| index as u8)
}

/// `None` if the instruction takes no such modifier.
pub(super) fn apply(parser: &mut Parser, word: &str) -> Option<()> {
    let (key, value) = word.split_once(':').unwrap_or((word, ""));
    let (target, op, mods) = (parser.target, parser.inst.op, &mut parser.inst.mods);
    let byte = || u8::try_from(integer(value)?).ok();
    let bits = || words::list(value, 1).map(|(bits, _)| bits as u8);
    let has_two_offsets = target.forms(op).contains(Forms::TWO_OFFSETS);
    if let Some(&(_, flag)) = FLAGS.iter().find(|flag| flag.0 == word) {
        mods.flags |= flag;
        return Some(());
    }
    match key {
        "offset" if op == Op::DS_SWIZZLE_B32 && value.ends_with(')') => mods.imm = swizzle(value)?,
        "offset" | "offset0" if has_two_offsets == (key == "offset0") => {
            mods.imm = i32::try_from(integer(value)?).ok()?
        }
        "offset1" if has_two_offsets => mods.offset1 = byte()?,
        "mul" | "div" if value != "1" => mods.omod = position(&names::OUTPUT_MODIFIERS, word)?,
        "mul" | "div" => {}
        "neg_lo" => mods.neg = bits()?,
        "neg_hi" => mods.abs = bits()?,
        "op_sel" if parser.format == Format::Vop3p || op.is_permlane_with_flags() => mods.op_sel |= bits()?,
        "op_sel" => {
            let (bits, sources) = (bits()?, parser.shape.listed_sources());
            mods.op_sel |= bits & ((1 << sources) - 1) | (bits >> sources & 1) << 3;
        }
        "op_sel_hi" => {
            // The entries that a short list lacks are zero.
            let sources = (1 << parser.shape.listed_sources()) - 1;
            mods.op_sel_hi_flip = (bits()? ^ target.row_of(op)?.default_op_sel_hi(target, op)) & sources;
        }
        "byte_sel" if parser.shape.listed_sources() == 1 => mods.op_sel |= (byte()? & 3).reverse_bits() >> 6,
        "byte_sel" => mods.op_sel |= (byte()? & 3) << 2,
        "scale_sel" | "index_key" => mods.op_sel |= byte()?,
        "matrix_a_fmt" => mods.op_sel = position(&names::MATRIX_FORMATS, value)?,
        "matrix_b_fmt" => mods.op_sel_hi_flip = position(&names::MATRIX_FORMATS, value)?,
        "matrix_a_reuse" => mods.op_sel |= 4,
        "matrix_b_reuse" => mods.op_sel_hi_flip |= 4,
        "fi" | "bound_ctrl" if op.is_permlane_with_flags() => {
            mods.op_sel |= (byte()? & 1) << u8::from(key != "fi")
        }
        "th" | "scope" | "nv" if target.generation() >= Generation::Gfx12 => {
            mods.cache |= split_cache_policy(key, value)?
        }
        "glc" | "slc" | "dlc" | "scc" | "sc0" | "sc1" | "nt" if target.generation() < Generation::Gfx12 => {
            mods.cache |=
                names::cache_bits(target, parser.format == Format::Smem).iter().find(|bit| bit.0 == key)?.1;
        }
        _ => return apply_to_variant(&mut mods.variant, key, value),
    }
    Some(())
}

/// The offset of `ds_swizzle_b32`, from `swizzle(MODE, ...)`.
fn swizzle(text: &str) -> Option<i32> {
    let mut parts = words::split(words::argument(text, "swizzle")?);
    // A lane reads from lane `(id & and | or) ^ xor` of its 32.
    let masks = |and: i32, or: i32, xor: i32| and | or << 5 | xor << 10;
    let mode = parts.next()?;
    if mode == "BITMASK_PERM" {
        let pattern = parts.next()?.trim_matches('"');
        let bit = |letter: char| {
            [masks(0, 0, 0), masks(0, 1, 0), masks(1, 0, 0), masks(1, 0, 1)]
                .get("01pi".find(letter)?)
                .copied()
        };
        return pattern
            .chars()
            .try_fold(0, |bits, letter| Some(bits << 1 | bit(letter).filter(|_| pattern.len() == 5)?));
    }
    let numbers: Option<Vec<i32>> = parts.map(|part| i32::try_from(integer(part)?).ok()).collect();
    match (mode, &numbers?[..]) {
        ("QUAD_PERM", &[a @ 0..4, b @ 0..4, c @ 0..4, d @ 0..4]) => {
            Some(0x8000 | a | b << 2 | c << 4 | d << 6)
        }
        ("SWAP", &[size @ (1 | 2 | 4 | 8 | 16)]) => Some(masks(31, 0, size)),
        ("REVERSE", &[size @ (2 | 4 | 8 | 16 | 32)]) => Some(masks(31, 0, size - 1)),
        ("BROADCAST", &[size @ (2 | 4 | 8 | 16 | 32), lane @ 0..32]) if lane < size => {
            Some(masks(32 - size, lane, 0))
        }
        ("FFT", &[pattern @ 0..32]) => Some(0xe000 | pattern),
        ("ROTATE", &[direction @ 0..2, amount @ 0..32]) => Some(0xc000 | direction << 10 | amount << 5),
        _ => None,
    }
}

fn split_cache_policy(key: &str, value: &str) -> Option<u8> {
    let hint = |prefix, names| position(names, value.strip_prefix(prefix)?);
    match key {
        "nv" => Some(32),
        "scope" => Some(position(&names::SCOPES, value)? << 3),
        _ if value.ends_with("_BYPASS") => Some(3),
        _ => (hint("TH_LOAD_", &names::LOAD_HINTS[..]))
            .or_else(|| hint("TH_STORE_", &names::STORE_HINTS))
            .or_else(|| hint("TH_ATOMIC_", &names::ATOMIC_HINTS)),
    }
}

fn dpp_control(key: &str, value: &str) -> Option<u16> {
    let number = integer(value).and_then(|number| u16::try_from(number).ok());
    let numbered = names::DPP_CONTROLS.into_iter().find_map(|(name, base, first, last)| {
        number
            .filter(|number| name == key && (first..=last).contains(number))
            .map(|number| base + number - first)
    });
    let permutation =
        words::list(value, 2).filter(|list| key == "quad_perm" && list.1 == 4).map(|list| list.0 as u16);
    numbered.or(permutation).or_else(|| names::DPP_MIRRORS.iter().find(|row| row.0 == key).map(|row| row.1))
}

fn apply_to_variant(variant: &mut Variant, key: &str, value: &str) -> Option<()> {
    let byte = || u8::try_from(integer(value)?).ok();
    if *variant == Variant::Plain {
        *variant = match key {
            "dst_sel" | "dst_unused" | "src0_sel" | "src1_sel" => PLAIN_SDWA,
            "cbsz" | "abid" | "blgp" | "neg" => Variant::Matrix { cbsz: 0, abid: 0, blgp: 0 },
            "dpp8" => Variant::Dpp8 { lanes: 0, fetch_inactive: false },
            _ => dpp_control(key, value).map(|_| PLAIN_DPP)?,
        };
    }
    match (variant, key) {
        (Variant::Dpp { row_mask: field, .. }, "row_mask")
        | (Variant::Dpp { bank_mask: field, .. }, "bank_mask")
        | (Variant::Matrix { cbsz: field, .. }, "cbsz")
        | (Variant::Matrix { abid: field, .. }, "abid")
        | (Variant::Matrix { blgp: field, .. }, "blgp")
        | (Variant::Bitop(field), "bitop3")
        | (Variant::TypedBuffer { format: field }, "format")
        | (Variant::Image { dmask: field, .. }, "dmask")
        | (Variant::Interp { wait: field, .. }, "wait_exp" | "wait_vdst" | "wait_va_vdst") => *field = byte()?,
        (Variant::Image { unorm: field, .. }, "unorm")
        | (Variant::Image { a16: field, .. }, "a16")
        | (Variant::Image { d16: field, .. }, "d16")
        | (Variant::Image { lwe: field, .. }, "lwe")
        | (Variant::Image { r128: field, .. }, "r128")
        | (Variant::Export { done: field, .. }, "done")
        | (Variant::Export { compressed: field, .. }, "compr")
        | (Variant::Export { valid_mask: field, .. }, "vm")
        | (Variant::Export { row: field, .. }, "row_en")
        | (Variant::Interp { high: field, .. }, "high")
        // `bound_ctrl:0` is the old spelling of `bound_ctrl:1`.
        | (Variant::Dpp { bound_ctrl: field, .. }, "bound_ctrl") => *field = true,
        (Variant::Dpp { fetch_inactive, .. } | Variant::Dpp8 { fetch_inactive, .. }, "fi") => *fetch_inactive = byte()? != 0,
        (Variant::Dpp { control, .. }, _) => *control = dpp_control(key, value)?,
        (Variant::Dpp8 { lanes, .. }, "dpp8") => *lanes = words::list(value, 3).filter(|list| list.1 == 8)?.0,
        (Variant::Sdwa { dst_sel: field, .. }, "dst_sel")
        | (Variant::Sdwa { src_sel: [field, _], .. }, "src0_sel")
        | (Variant::Sdwa { src_sel: [_, field], .. }, "src1_sel") => *field = position(&names::SDWA_SELECTS, value)?,
        (Variant::Sdwa { dst_unused, .. }, "dst_unused") => *dst_unused = position(&names::SDWA_UNUSED, value)?,
        (Variant::Matrix { blgp, .. }, "neg") => *blgp = words::list(value, 1)?.0 as u8,
        (Variant::Interp { wait, .. }, "wait_vm_vsrc") => *wait |= (byte()? & 1) << 4,
        (Variant::Image { dim, .. }, "da") => *dim = image::ARRAY_2D,
        (Variant::Image { dim, .. }, "dim") => {
            *dim = position(&image::DIMENSIONS.map(|row| row.0), value.strip_prefix("SQ_RSRC_IMG_").unwrap_or(value))?;
        }
        _ => return None,
    }
    Some(())
}

pub(super) fn export_target(word: &str) -> Option<u8> {
    names::EXPORT_TARGETS.into_iter().find_map(|(name, first, count)| match word.strip_prefix(name)? {
        "" if count == 1 => Some(first),
        number => number
            .parse()
            .ok()
            .filter(|&number: &u8| number < count && count > 1)
            .map(|number| first + number),
    })
}

/// `hwreg(...)`, `sendmsg(...)` or `gpr_idx(...)`.
pub(super) fn named_immediate(target: Target, word: &str) -> Option<u16> {
    let number = |symbols: &[Symbol], word: &str| {
        let generation = target.generation() as u8;
        let is_known = |row: &&Symbol| row.0 == word && (row.2 == 0 || (row.2..=row.3).contains(&generation));
        symbols.iter().find(is_known).map(|row| row.1).or_else(|| u16::try_from(integer(word)?).ok())
    };
    if let Some(operands) = words::argument(word, "gpr_idx") {
        return words::split(operands)
            .try_fold(0, |bits, name| Some(bits | 1 << position(&["SRC0", "SRC1", "SRC2", "DST"], name)?));
    }
    if let Some(message) = words::argument(word, "sendmsg") {
        return number(&names::MESSAGES, message);
    }
    let parts: Option<Vec<u16>> = words::split(words::argument(word, "hwreg")?)
        .map(|part| number(&names::HARDWARE_REGISTERS, part))
        .collect();
    match parts?[..] {
        [id @ ..64] => Some(hwreg::whole(id)),
        [id @ ..64, offset @ ..32, width @ 1..=32] => Some(hwreg::field(id, offset, width)),
        _ => None,
    }
}

/// The operand of `s_waitcnt`, `s_waitcnt_depctr` or `s_delay_alu`, from words like `vmcnt(0)`.
pub(super) fn named_fields(target: Target, op: Op, fields: &[&str]) -> Outcome<u16> {
    let (mut wait, mut bits) = (Wait::NONE, if op == Op::S_DELAY_ALU { 0 } else { AluCounter::none(target) });
    for field in fields
        .iter()
        .flat_map(|word| word.split_inclusive(')'))
        .map(|word| word.trim_start_matches(['&', '|']))
        .filter(|word| !word.is_empty())
    {
        let mut add = || {
            let (name, value) = field.strip_suffix(')')?.split_once('(')?;
            let count = || u8::try_from(integer(value)?).ok();
            match (op, name) {
                (Op::S_DELAY_ALU, "instid0") => bits |= u16::from(position(&names::DELAYS, value)?),
                (Op::S_DELAY_ALU, "instskip") => bits |= u16::from(position(&names::SKIPS, value)?) << 4,
                (Op::S_DELAY_ALU, "instid1") => bits |= u16::from(position(&names::DELAYS, value)?) << 7,
                (Op::S_WAITCNT, _) => {
                    let counter: Counter = names::WAITCNT_FIELDS.iter().find(|row| row.1 == name)?.0;
                    wait.require(counter, count().filter(|&count| count <= counter.max(target))?);
                }
                (Op::S_WAITCNT_DEPCTR, _) => {
                    let counter = AluCounter::ALL
                        .into_iter()
                        .find(|counter| name.strip_prefix("depctr_") == Some(counter.name))?;
                    bits = counter.set(bits, count()?.into());
                }
                _ => return None,
            }
            Some(())
        };
        add().ok_or_else(|| invalid("operand here", field))?;
    }
    Ok(if op == Op::S_WAITCNT { wait.waitcnt_immediate(target) } else { bits })
}
