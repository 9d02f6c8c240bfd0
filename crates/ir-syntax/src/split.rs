//! Cuts a file into top-level items without parsing them.
//!
//! An item runs from its first token to the first token of the next, so the items tile the file.
//! Where an item ends depends only on its own text and on the first three tokens of the next.
//! A caller can therefore split again from any item's start after an edit.

use std::borrow::Cow;
use std::ops::Range;

use crate::window::find_any;
use crate::{Kind, Lexer, Token, Word, name_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ItemKind {
    /// `define`
    Definition,
    /// `declare`
    Declaration,
    /// A variable, an alias or an ifunc.
    Variable,
    Type,
    Attributes,
    /// A run of numbered metadata nodes. There are too many of them to track one by one.
    Metadata,
    NamedMetadata,
    Comdat,
    /// `target`, `source_filename` or `module asm`.
    Property,
    /// Use-list orders, summaries, and whatever comes before the first item.
    Other,
}

impl ItemKind {
    pub fn is_global(self) -> bool {
        matches!(self, ItemKind::Definition | ItemKind::Declaration | ItemKind::Variable)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ItemText<'a> {
    pub kind: ItemKind,
    /// Without its sigil; empty if the item has none.
    pub name: Cow<'a, str>,
    pub range: Range<usize>,
}

/// The items of `text` from the offset `start` on, which is 0 or the start of an item.
pub fn split(text: &str, mut start: usize) -> impl Iterator<Item = ItemText<'_>> {
    std::iter::from_fn(move || {
        let item = (start < text.len()).then(|| item_at(text, start))?;
        start = item.range.end;
        Some(item)
    })
}

fn item_at(text: &str, start: usize) -> ItemText<'_> {
    let mut token = Lexer::starting_at(text, start).token();
    let kind = item_started_by(text, token).unwrap_or(ItemKind::Other);
    let names = |token: Token| match kind {
        ItemKind::Definition | ItemKind::Declaration => token.kind == Kind::Global,
        ItemKind::Attributes => token.kind == Kind::GroupId,
        ItemKind::Property | ItemKind::Other => false,
        _ => true,
    };
    let mut name = None;
    loop {
        if name.is_none() && names(token) {
            name = Some(name_of(token.text(text)));
        }
        if token.kind == Kind::OpenBrace && kind == ItemKind::Definition {
            token = Token::before(end_of_braces(text, token.end as usize));
        }
        token.advance(text);
        let ends = match token.kind {
            Kind::End => true,
            // Cutting at numbers, not after a count, keeps an insertion from moving the later cuts.
            Kind::MetadataId if kind == ItemKind::Metadata && !token.text(text).ends_with("00") => false,
            _ => item_started_by(text, token).is_some(),
        };
        if ends {
            return ItemText { kind, name: name.unwrap_or_default(), range: start..token.start as usize };
        }
    }
}

#[inline(always)]
pub(crate) fn item_started_by(text: &str, token: Token) -> Option<ItemKind> {
    let assigned = match token.kind {
        Kind::Word => {
            return match token.word {
                Word::Define => Some(ItemKind::Definition),
                Word::Declare => Some(ItemKind::Declaration),
                Word::Attributes => Some(ItemKind::Attributes),
                Word::Target if token.successor(text).kind == Kind::OpenParen => None,
                Word::Target | Word::SourceFilename | Word::Module => Some(ItemKind::Property),
                Word::UseListOrder | Word::UseListOrderBb => Some(ItemKind::Other),
                _ => None,
            };
        }
        Kind::Global => ItemKind::Variable,
        Kind::Local => ItemKind::Type,
        Kind::MetadataId => ItemKind::Metadata,
        Kind::MetadataName => ItemKind::NamedMetadata,
        Kind::Comdat => ItemKind::Comdat,
        Kind::SummaryId => ItemKind::Other,
        _ => return None,
    };
    let next = token.successor(text);
    let starts = next.kind == Kind::Equals
        && (assigned != ItemKind::Type || next.successor(text).text(text) == "type");
    starts.then_some(assigned)
}

/// Skips to the end of the braces that are open at `at`, or to a line that only an item can start.
/// Function bodies are most of a file, so this looks at as few bytes as it can.
fn end_of_braces(text: &str, mut at: usize) -> usize {
    let (bytes, mut depth) = (text.as_bytes(), 1usize);
    loop {
        at = find_any(text, at, *b"\n\"{};/") + 1;
        if at > bytes.len() {
            return bytes.len();
        }
        match bytes[at - 1] {
            b'{' => depth += 1,
            b'}' if depth == 1 => return at,
            b'}' => depth -= 1,
            b'\n' => {
                at += bytes[at..].iter().take_while(|&&byte| byte == b' ' || byte == b'\t').count();
                let may_start = matches!(bytes.get(at), Some(b'd' | b'a' | b'@' | b'!'));
                if may_start && item_started_by(text, Lexer::starting_at(text, at).token()).is_some() {
                    return at;
                }
            }
            _ => at = Lexer::starting_at(text, at - 1).token().end as usize,
        }
    }
}
