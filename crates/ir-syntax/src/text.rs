//! Names and strings, to and from their quoted spelling.

use std::borrow::Cow;
use std::fmt::Write;

use crate::lexer::name_bytes;
use crate::window::{end_of_run, find_any};

/// The bytes that a quoted token stands for.
pub fn unescape(token: &str) -> Vec<u8> {
    let mut rest = between_quotes(token).unwrap_or(token).as_bytes();
    let mut bytes = Vec::with_capacity(rest.len());
    let digit = |byte: u8| char::from(byte).to_digit(16);
    while let Some(&first) = rest.first() {
        let (byte, length) = match *rest {
            [b'\\', b'\\', ..] => (first, 2),
            [b'\\', high, low, ..] => match (digit(high), digit(low)) {
                (Some(high), Some(low)) => ((high * 16 + low) as u8, 3),
                _ => (first, 1),
            },
            _ => (first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    bytes
}

fn between_quotes(token: &str) -> Option<&str> {
    let open = token.strip_suffix('"')?;
    Some(&open[open.bytes().position(|byte| byte == b'"')? + 1..])
}

/// The text that a quoted token stands for. If that is not UTF-8, the escapes stay as they are.
pub fn string_of(token: &str) -> Cow<'_, str> {
    let raw = between_quotes(token).unwrap_or(token);
    if find_any(raw, 0, [b'\\']) == raw.len() {
        return raw.into();
    }
    String::from_utf8(unescape(token)).map_or(raw.into(), Cow::Owned)
}

/// The name in `%a`, `@"a"`, `!a` or `a:`.
#[inline]
pub fn name_of(token: &str) -> Cow<'_, str> {
    let name = match token.as_bytes() {
        [.., b':'] => &token[..token.len() - 1],
        _ => token.get(1..).unwrap_or_default(),
    };
    if matches!(name.as_bytes(), [b'"', ..]) { string_of(name) } else { name.into() }
}

/// `None` if there is anything but digits, or if the number is too large.
#[inline]
pub fn decimal(digits: &[u8]) -> Option<u32> {
    let append = |number: u64, byte: &u8| {
        let digit = u64::from(byte.wrapping_sub(b'0'));
        Some(number * 10 + digit).filter(|&number| digit < 10 && number <= u32::MAX.into())
    };
    digits.first()?;
    digits.iter().try_fold(0, append).map(|number| number as u32)
}

pub fn quote(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => write!(text, "\\{byte:02X}").expect("a string grows"),
        }
    }
    text + "\""
}

/// A name as it is written after its sigil. A number stays a number.
pub fn quote_name(name: &str) -> Cow<'_, str> {
    let plain = match name.bytes().next() {
        None => false,
        Some(b'0'..=b'9') => name.bytes().all(|byte| byte.is_ascii_digit()),
        Some(_) => end_of_run(name, 0, name_bytes) == name.len(),
    };
    if plain { name.into() } else { quote(name.as_bytes()).into() }
}

/// For a text of fewer than 256 letters. Several letters share each count.
fn letter_counts(text: &str) -> [u8; 64] {
    let mut counts = [0; 64];
    text.chars().for_each(|letter| counts[letter as usize % 64] += 1);
    counts
}

/// The candidate that `name` is most likely a slip for.
pub fn nearest<T: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    const LONGEST: usize = 100;
    let allowed = (name.len() / 3).clamp(1, 3);
    if name.len() > LONGEST {
        return None;
    }
    let own = letter_counts(name);
    // A slip changes at most two counts, which rules out most candidates far faster than their distance.
    let similar = |other: &T| {
        let changes =
            |counts: [u8; 64]| own.iter().zip(counts).map(|(a, b)| usize::from(a.abs_diff(b))).sum::<usize>();
        other.as_ref().len().abs_diff(name.len()) <= allowed
            && changes(letter_counts(other.as_ref())) <= 2 * allowed
    };
    let scored = candidates
        .into_iter()
        .filter(similar)
        .map(|other| (strsim::osa_distance(name, other.as_ref()), other));
    let close = scored.filter(|&(distance, _)| (1..=allowed).contains(&distance) && distance < name.len());
    close.min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref()))).map(|(_, other)| other)
}
