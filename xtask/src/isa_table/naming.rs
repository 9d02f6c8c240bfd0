//! Decides which of LLVM's opcodes are one operation, and what that operation is called.

use super::facts::Variant;
use std::collections::BTreeMap;

/// Words of a pseudo opcode that tell only how it is addressed or encoded.
const VARIANT_WORDS: [&str; 23] = [
    "ADDR64", "BOTHEN", "IDXEN", "OFFEN", "OFFSET", "VBUFFER", "TFE", "SADDR", "SVS", "ST", "IMM", "SGPR",
    "M0", "DONE", "ROW", "D2", "NORTN", "OP", "SEL", "ORDERED", "MSK", "FAKE16", "T16",
];

/// Operations that LLVM keeps apart although they compute the same, with the name that stays.
const SYNONYMS: [(&str, &str); 8] = [
    ("v_max_num_f64", "v_max_f64"),
    ("v_min_num_f64", "v_min_f64"),
    ("v_add_u16", "v_add_nc_u16"),
    ("v_sub_u16", "v_sub_nc_u16"),
    ("image_atomic_max_flt", "image_atomic_fmax"),
    ("image_atomic_min_flt", "image_atomic_fmin"),
    ("ds_direct_load", "lds_direct_load"),
    ("ds_param_load", "lds_param_load"),
];

pub fn mnemonic<'a>(variant: &Variant<'a>) -> &'a str {
    ["_e32", "_e64_dpp", "_e64", "_dpp", "_sdwa"]
        .iter()
        .find_map(|suffix| variant.mnemonic.strip_suffix(suffix))
        .unwrap_or(variant.mnemonic)
}

/// True for a buffer load's form that writes to LDS, which is a modifier to us.
pub fn is_buffer_load_to_lds(variant: &Variant) -> bool {
    variant.pseudo.starts_with("BUFFER_LOAD") && variant.pseudo.contains("_LDS_")
}

/// What all variants of an operation share, on every generation.
fn meaning(variant: &Variant) -> String {
    let name = mnemonic(variant);
    // gfx9 keeps gfx8's 16-bit instructions as `legacy`, beside ones of the old name with `op_sel`.
    if name.contains("_legacy_") && name.ends_with("16") {
        return name.to_owned();
    }
    let returns_by_cache_bit = name.contains("atomic") && !name.starts_with("ds_");
    let is_size = |word: &str| word.strip_prefix('V').is_some_and(|count| count.parse::<u8>().is_ok());
    let words = variant.pseudo.split('_').enumerate().filter(|&(index, word)| {
        let is_variant = word.contains(char::is_lowercase)
            || index > 0
                && VARIANT_WORDS.contains(&word)
                && !name.contains(&format!("_{}", word.to_lowercase()))
            || word == "RTN" && returns_by_cache_bit
            || word == "LDS" && is_buffer_load_to_lds(variant)
            || is_size(word);
        !is_variant
    });
    words.map(|(_, word)| word).collect::<Vec<_>>().join("_")
}

/// Higher for the processor whose spelling wins: gfx11, then gfx12, then the newest.
pub fn rank<'a>(variant: &Variant<'a>) -> (u8, bool, &'a str) {
    let processor = variant.processor;
    let family = ["gfx10", "gfx90a", "gfx94", "gfx95", "gfx125", "gfx120", "gfx115", "gfx110"]
        .iter()
        .position(|prefix| processor.starts_with(prefix))
        .map_or(0, |index| index as u8 + 1);
    (family, variant.wave_size == "32", processor)
}

/// The variants of each operation, by its canonical name.
pub fn group<'f, 'a>(variants: &[&'f Variant<'a>]) -> BTreeMap<&'a str, Vec<&'f Variant<'a>>> {
    let mut by_meaning: BTreeMap<String, Vec<&Variant>> = BTreeMap::new();
    for variant in variants {
        by_meaning.entry(meaning(variant)).or_default().push(variant);
    }
    let mut by_name: BTreeMap<&str, Vec<&Variant>> = BTreeMap::new();
    for variants in by_meaning.into_values() {
        let name = variants.iter().max_by_key(|variant| rank(variant)).map_or("", |best| mnemonic(best));
        let name = SYNONYMS.iter().find(|pair| pair.0 == name).map_or(name, |pair| pair.1);
        by_name.entry(name).or_default().extend(variants);
    }
    by_name
}

/// The name of the operation that gives the same result with the first two sources exchanged.
pub fn swapped(name: &str) -> Option<String> {
    const MIRRORS: [(&str, &str); 9] = [
        ("lt", "gt"),
        ("le", "ge"),
        ("nlt", "ngt"),
        ("nle", "nge"),
        ("sub", "subrev"),
        ("subb", "subbrev"),
        ("lshl", "lshlrev"),
        ("lshr", "lshrrev"),
        ("ashr", "ashrrev"),
    ];
    const SYMMETRIC: &str = "add add3 addc mul and or or3 xor xor3 xad xnor nand nor min max min3 max3 minimum \
        maximum minimum3 maximum3 minmax maxmin fma fmac fmaak mad mac madak dot2 dot2c dot2acc eq ne lg neq nlg o u";
    let words: Vec<&str> = name.split('_').collect();
    if !matches!(words[0], "s" | "v") {
        return None;
    }
    let at = if matches!(*words.get(1)?, "pk" | "cmp" | "cmpx") { 2 } else { 1 };
    let verb = *words.get(at)?;
    if let Some((a, b)) = MIRRORS.iter().find(|(a, b)| verb == *a || verb == *b) {
        return Some(name.replacen(
            &format!("_{verb}_"),
            &format!("_{}_", if verb == *a { b } else { a }),
            1,
        ));
    }
    let is_lopsided = words.iter().any(|word| word.starts_with("not") || word.ends_with("exec"))
        || words.contains(&"pc")
        || words.contains(&"legacy") && matches!(verb, "min" | "max");
    (!is_lopsided && SYMMETRIC.split(' ').any(|word| word == verb)).then(|| name.to_owned())
}
