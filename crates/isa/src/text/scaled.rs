//! The one mnemonic that a load of scales and its matrix product have together.

use super::parse::{Outcome, invalid, parse_single};
use super::parse_modifiers::is_modifier;
use super::{Parsed, words};
use crate::{Inst, Mods, Op, Target};

const FORMATS: [&str; 3] = ["MATRIX_SCALE_FMT_E8", "MATRIX_SCALE_FMT_E5M3", "MATRIX_SCALE_FMT_E4M3"];
const ROWS: [&str; 2] = ["MATRIX_SCALE_ROW0", "MATRIX_SCALE_ROW1"];
/// Each mnemonic's start, that of its product alone, and its load.
const PREFIXES: [(&str, &str, Op); 3] = [
    ("v_mfma_scale_", "v_mfma_", Op::V_MFMA_LD_SCALE_B32),
    ("v_wmma_scale_", "v_wmma_", Op::V_WMMA_LD_SCALE_PAIRED_B32),
    ("v_wmma_scale16_", "v_wmma_", Op::V_WMMA_LD_SCALE16_PAIRED_B64),
];

pub(super) fn print(target: Target, load: &Inst, product: &Inst, out: &mut String) {
    let Some(&(joint, plain, _)) = PREFIXES.iter().find(|row| row.2 == load.op) else { return };
    let [scales, product] =
        [Inst { mods: Mods::default(), ..*load }, *product].map(|inst| inst.display(target).to_string());
    let (modifiers, operands): (Vec<&str>, Vec<&str>) = words::split(&product)
        .skip(1)
        .chain(words::split(&scales).skip(1))
        .partition(|word| is_modifier(word));
    let Mods { op_sel: a, op_sel_hi_flip: b, neg, abs, .. } = load.mods;
    let name = |names: &[&str], key: &str, index: u8| {
        names.get(usize::from(index)).filter(|_| index != 0).map(|name| format!("{key}:{name}"))
    };
    let own = if load.op == Op::V_MFMA_LD_SCALE_B32 {
        let list = |key: &str, bits: u8| format!("{key}:[{},{},0]", bits & 1, bits >> 1 & 1);
        vec![(a != 0).then(|| list("op_sel", a)), Some(list("op_sel_hi", b))]
    } else {
        vec![
            name(&ROWS, "matrix_a_scale", a & 1),
            name(&ROWS, "matrix_b_scale", b & 1),
            name(&FORMATS, "matrix_a_scale_fmt", neg),
            name(&FORMATS, "matrix_b_scale_fmt", abs),
            (a & 4 != 0).then(|| "matrix_a_reuse".into()),
            (b & 4 != 0).then(|| "matrix_b_reuse".into()),
        ]
    };
    let (formats, rest): (Vec<&str>, Vec<&str>) =
        modifiers.into_iter().partition(|word| word.contains("_fmt:"));
    let mnemonic = words::split(&product).next().unwrap_or_default().replacen(plain, joint, 1);
    out.extend([&mnemonic, " ", &operands.join(", ")]);
    for word in formats.into_iter().chain(own.iter().flatten().map(String::as_str)).chain(rest) {
        out.extend([" ", word]);
    }
}

/// `None` for any other mnemonic.
pub(super) fn parse(target: Target, line: &str) -> Option<Outcome<Parsed<'static>>> {
    let &(joint, plain, op) = PREFIXES.iter().find(|row| line.trim_start().starts_with(row.0))?;
    let (mut modifiers, operands): (Vec<&str>, Vec<&str>) =
        words::split(line).partition(|word| is_modifier(word));
    let [mnemonic, product @ .., scale_a, scale_b] = &operands[..] else {
        return Some(Err(invalid("scaled product", line)));
    };
    let mut selectors = [0; 4];
    modifiers.retain(|word| {
        let (key, value) = word.split_once(':').unwrap_or((word, ""));
        let position = |names: &[&str]| names.iter().position(|&name| name == value).map(|index| index as u8);
        let (field, bits) = match key {
            "op_sel" | "op_sel_hi" => {
                (usize::from(key != "op_sel"), words::list(value, 1).map(|list| list.0 as u8 & 3))
            }
            "matrix_a_scale" | "matrix_b_scale" => (usize::from(key != "matrix_a_scale"), position(&ROWS)),
            "matrix_a_reuse" | "matrix_b_reuse" => (usize::from(key != "matrix_a_reuse"), Some(4)),
            "matrix_a_scale_fmt" => (2, position(&FORMATS)),
            "matrix_b_scale_fmt" => (3, position(&FORMATS)),
            _ => (0, None),
        };
        bits.map(|bits| selectors[field] |= bits).is_none()
    });
    let half = |text: String| parse_single(target, &text).map(|parsed| parsed.inst);
    Some(half(format!("{op} {scale_a}, {scale_b}")).and_then(|load| {
        let product = half(format!(
            "{} {} {}",
            mnemonic.replacen(joint, plain, 1),
            product.join(", "),
            modifiers.join(" ")
        ))?;
        Ok(Parsed {
            inst: Inst::scale_load(op, [load.src[0], load.src[1]], selectors),
            partner: Some(product),
            label: None,
        })
    }))
}
