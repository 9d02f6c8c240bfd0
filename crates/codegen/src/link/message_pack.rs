//! The little of MessagePack that metadata needs, and the same data as YAML for listings.

use std::fmt::Write;

use rmp::{Marker, decode, encode};
use smallvec::SmallVec;

#[derive(Clone, Copy)]
pub(super) enum Field<'a> {
    Text(&'a str),
    Number(u32),
    Flag(bool),
    Numbers(&'a [u32]),
    Texts(&'a [&'a str]),
    /// A value that is encoded already.
    Encoded(&'a [u8]),
}

/// Entries are written in the order of their keys, as LLVM does.
pub(super) type Map<'a> = SmallVec<[(&'static str, Field<'a>); 24]>;

pub(super) fn write_array_len(len: usize, out: &mut Vec<u8>) {
    _ = encode::write_array_len(out, len as u32);
}

pub(super) fn write_map(map: &mut [(&'static str, Field)], out: &mut Vec<u8>) {
    // The first letters mostly settle the order, without a call to compare.
    map.sort_unstable_by_key(|(key, _)| {
        (key.as_bytes().first_chunk().copied().map(u32::from_be_bytes), *key)
    });
    write_sorted_map(map, out);
}

#[inline(always)]
fn write_str(text: &str, out: &mut Vec<u8>) {
    _ = encode::write_str_len(out, text.len() as u32);
    out.extend_from_slice(text.as_bytes());
}

/// Inlined, it copies constant keys without a call.
#[inline(always)]
pub(super) fn write_sorted_map(map: &[(&'static str, Field)], out: &mut Vec<u8>) {
    debug_assert!(map.is_sorted_by_key(|entry| entry.0));
    // Writing to a vector cannot fail.
    _ = encode::write_map_len(out, map.len() as u32);
    for &(key, field) in map {
        write_str(key, out);
        match field {
            Field::Text(text) => write_str(text, out),
            Field::Number(number) => _ = encode::write_uint(out, number.into()),
            Field::Flag(flag) => _ = encode::write_bool(out, flag),
            Field::Numbers(numbers) => {
                write_array_len(numbers.len(), out);
                numbers.iter().for_each(|&number| _ = encode::write_uint(out, number.into()));
            }
            Field::Texts(texts) => {
                write_array_len(texts.len(), out);
                texts.iter().for_each(|text| write_str(text, out));
            }
            Field::Encoded(bytes) => out.extend_from_slice(bytes),
        }
    }
}

/// Prints a document that the functions above wrote.
pub(super) fn write_yaml(mut bytes: &[u8], out: &mut String) {
    write_node(&mut bytes, 0, true, out).expect("the document is well formed");
}

/// The first line of a collection goes on the current one if `is_placed`.
fn write_node(bytes: &mut &[u8], indent: usize, is_placed: bool, out: &mut String) -> Option<()> {
    let start_item = |index: u32, out: &mut String| {
        if index > 0 || !is_placed {
            _ = write!(out, "\n{:indent$}", "");
        }
    };
    let gap = if is_placed { "" } else { " " };
    match Marker::from_u8(*bytes.first()?) {
        Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => {
            for index in 0..decode::read_map_len(bytes).ok()? {
                start_item(index, out);
                _ = write!(out, "{}:", read_text(bytes)?);
                write_node(bytes, indent + 2, false, out)?;
            }
        }
        Marker::FixArray(0) => {
            *bytes = &bytes[1..];
            out.push_str(" []");
        }
        Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
            for index in 0..decode::read_array_len(bytes).ok()? {
                start_item(index, out);
                out.push_str("- ");
                write_node(bytes, indent + 2, true, out)?;
            }
        }
        Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
            out.push_str(gap);
            write_text(read_text(bytes)?, out);
        }
        Marker::True | Marker::False => _ = write!(out, "{gap}{}", decode::read_bool(bytes).ok()?),
        _ => _ = write!(out, "{gap}{}", decode::read_int::<u64, _>(bytes).ok()?),
    }
    Some(())
}

fn read_text<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let (text, rest) = decode::read_str_from_slice(*bytes).ok()?;
    *bytes = rest;
    Some(text)
}

fn write_text(text: &str, out: &mut String) {
    // The assembler guesses the type of an untagged scalar, even a quoted one.
    let looks_like = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    let is_text = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && !looks_like(&[
            "y", "n", "yes", "no", "on", "off", "true", "false", "null", "inf", "infinity", "nan",
        ]);
    if is_text && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) {
        return out.push_str(text);
    }
    out.push_str("!str \"");
    for c in text.chars() {
        match c {
            // The assembler reads the block as tokens, so it must see no comment and no end of a string.
            '"' | '\\' | ';' | '#' | '\0'..' ' | '\x7f' => _ = write!(out, "\\x{:02x}", c as u32),
            _ => out.push(c),
        }
    }
    out.push('"');
}
