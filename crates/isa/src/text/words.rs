//! The assembler's smallest parts: words, numbers and registers.

use super::names::SPECIAL_REGISTERS;
use crate::Reg;

/// Splits at commas and spaces outside brackets.
pub(super) fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0u32;
    let is_separator = move |c: char| {
        match c {
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && (c == ',' || c.is_whitespace())
    };
    text.split(is_separator).filter(|word| !word.is_empty())
}

/// What is between the brackets of `name(...)`.
pub(super) fn argument<'a>(word: &'a str, name: &str) -> Option<&'a str> {
    word.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')').map(str::trim)
}

/// A whole number, or a sum of products of them.
pub(super) fn integer(text: &str) -> Option<i64> {
    let factor = |text: &str| {
        let text = text.trim();
        let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
        let (radix, digits) = match digits.split_at_checked(2) {
            Some(("0x" | "0X", rest)) => (16, rest),
            Some(("0b" | "0B", rest)) => (2, rest),
            _ if digits.starts_with('0') => (8, digits),
            _ => (10, digits),
        };
        u64::from_str_radix(digits, radix).ok().map(|value| (value as i64).wrapping_mul(sign))
    };
    let product = |text: &str| {
        text.split('*').try_fold(1i64, |product, text| Some(product.wrapping_mul(factor(text)?)))
    };
    text.split('+').try_fold(0i64, |sum, text| Some(sum.wrapping_add(product(text)?)))
}

/// `[a,b,c]` as fields of `width` bits, with their count.
pub(super) fn list(text: &str, width: u32) -> Option<(u32, u32)> {
    split(text.strip_prefix('[')?.strip_suffix(']')?).try_fold((0, 0), |(bits, count), item| {
        let value = u32::try_from(integer(item)?).ok().filter(|value| value >> width == 0 && count < 8)?;
        Some((bits | value << (count * width), count + 1))
    })
}

/// A register or a tuple. The length is `None` for a special register that has any.
pub fn register(word: &str) -> Option<(Reg, Option<u8>)> {
    if let Some(items) = word.strip_prefix('[').and_then(|word| word.strip_suffix(']')) {
        let mut parts = split(items).map(single_register);
        return parts
            .try_fold(None, |whole: Option<(Reg, u8)>, part| match (whole, part?) {
                (None, (first, dwords)) => Some(Some((first, dwords?))),
                (Some((first, so_far)), (next, dwords)) if first.offset(so_far.into()) == next => {
                    Some(Some((first, so_far.checked_add(dwords?)?)))
                }
                _ => None,
            })?
            .map(|(first, dwords)| (first, Some(dwords)));
    }
    single_register(word)
}

fn single_register(word: &str) -> Option<(Reg, Option<u8>)> {
    for (reg, name, is_pair) in SPECIAL_REGISTERS {
        match word.strip_prefix(name).or_else(|| word.strip_prefix(name.strip_prefix("src_")?)) {
            Some("") => return Some((reg, is_pair.then_some(2))),
            Some("_lo") if is_pair => return Some((reg, (reg != Reg::FLAT_SCRATCH_BASE).then_some(1))),
            Some("_hi") if is_pair => return Some((reg.offset(1), Some(1))),
            _ => {}
        }
    }
    let files = [
        ("ttmp", Reg::TTMP0, 16),
        ("s", Reg::sgpr(0), 106),
        ("v", Reg::vgpr(0), 256),
        ("acc", Reg::agpr(0), 256),
        ("a", Reg::agpr(0), 256),
    ];
    let (rest, base, count) = files
        .into_iter()
        .find_map(|(prefix, base, count)| Some((word.strip_prefix(prefix)?, base, count)))?;
    let (first, last) = match rest.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(range) => {
            range.split_once(':').map_or((integer(range), integer(range)), |(a, b)| (integer(a), integer(b)))
        }
        None => (rest.parse().ok(), rest.parse().ok()),
    };
    let (first, last) = (first?, last?);
    (0 <= first && first <= last && last < count && last - first < 32)
        .then(|| (base.offset(first as u16), Some((last - first + 1) as u8)))
}
