//! Turns a file's new text into the fewest changes of inputs.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;
use salsa::{Durability, Setter};
use wavec_ir_syntax::{ItemKind, ItemText, count_lines, split};

use super::inputs::{Layout, Start};
use super::{Db, Item, SourceFile};
use crate::ir::Symbol;

/// Most edits are to function bodies. After one, salsa skips all that depends on nothing else.
fn text_durability(kind: ItemKind, others: Durability) -> Durability {
    if kind == ItemKind::Definition && others != Durability::NEVER_CHANGE { Durability::LOW } else { others }
}

impl SourceFile {
    /// Offsets have 32 bits, and trees need some room past the text.
    pub const MAX_BYTES: usize = 1 << 30;

    /// Adds a file of at most [`Self::MAX_BYTES`].
    pub fn load(db: &mut dyn Db, text: impl Into<String>) -> SourceFile {
        SourceFile::load_with(db, text.into(), Durability::MEDIUM)
    }

    /// Adds a file that must never be edited, which spares salsa from recording what depends on it.
    pub fn load_fixed(db: &mut dyn Db, text: impl Into<String>) -> SourceFile {
        SourceFile::load_with(db, text.into(), Durability::NEVER_CHANGE)
    }

    fn load_with(db: &mut dyn Db, text: String, durability: Durability) -> SourceFile {
        let file =
            SourceFile::builder(Vec::new(), Layout::default()).items_durability(Durability::MEDIUM).new(db);
        let length = text.len();
        file.split_again(db, Layout { text, ..Layout::default() }, 0..0, length, durability);
        file
    }

    /// Gives the file a new text. Only the items that differ are set.
    pub fn update(self, db: &mut dyn Db, text: impl Into<String>) {
        let text = text.into();
        let (old, new) = (self.text(db).as_bytes(), text.as_bytes());
        let prefix = common_prefix(old, new);
        if prefix == old.len() && prefix == new.len() {
            return;
        }
        let suffix = common_suffix(&old[prefix..], &new[prefix..]);
        let (replaced, inserted) = (prefix..old.len() - suffix, new.len() - suffix - prefix);
        let layout = Layout { text, ..self.set_layout(db).to(Layout::default()) };
        self.split_again(db, layout, replaced, inserted, Durability::MEDIUM);
    }

    /// Replaces a range of the text, which must lie on character boundaries.
    pub fn edit(self, db: &mut dyn Db, range: Range<usize>, text: &str) {
        let mut layout = self.set_layout(db).to(Layout::default());
        layout.text.replace_range(range.clone(), text);
        self.split_again(db, layout, range, text.len(), Durability::MEDIUM);
    }

    /// `layout` has the new text, in which `inserted` bytes stand for `replaced`, and the old starts.
    fn split_again(
        self,
        db: &mut dyn Db,
        mut layout: Layout,
        replaced: Range<usize>,
        inserted: usize,
        durability: Durability,
    ) {
        assert!(layout.text.len() <= SourceFile::MAX_BYTES, "the caller checks the size");
        let Layout { text, starts, spare } = &mut layout;
        // An edit can undo the start of its own item, so the item before that one is split too.
        let first =
            starts.partition_point(|start| (start.offset as usize) < replaced.start).saturating_sub(2);
        let mut next = starts.get(first).copied().unwrap_or_default();
        let (mut pieces, mut new_starts, mut end) = (Vec::new(), Vec::new(), starts.len());
        for piece in split(text, next.offset as usize) {
            new_starts.push(next);
            next = Start {
                offset: piece.range.end as u32,
                line: next.line + count_lines(&text[piece.range.clone()]),
            };
            let past_edit = piece.range.end.checked_sub(replaced.start + inserted);
            pieces.push(piece);
            let old_offset = past_edit.map(|distance| (replaced.end + distance) as u32);
            let old_index =
                old_offset.and_then(|old| starts.binary_search_by_key(&old, |start| start.offset).ok());
            if let Some(index) = old_index.filter(|&index| index > 0) {
                end = index;
                break;
            }
        }
        if let Some(&old) = starts.get(end) {
            for start in &mut starts[end..] {
                *start = Start {
                    offset: start.offset - old.offset + next.offset,
                    line: start.line - old.line + next.line,
                };
            }
        }
        starts.splice(first..end, new_starts);
        self.replace_items(db, first..end, &pieces, text, spare, durability);
        self.set_layout(db).to(layout);
    }

    fn replace_items(
        self,
        db: &mut dyn Db,
        old: Range<usize>,
        pieces: &[ItemText],
        text: &str,
        spare: &mut Vec<Item>,
        durability: Durability,
    ) {
        let candidates = || self.items(db)[old.clone()].iter().chain(spare.iter()).copied();
        let mut by_name: FxHashMap<_, VecDeque<Item>> = FxHashMap::default();
        for item in candidates() {
            by_name.entry((item.kind(db), item.name(db))).or_default().push_back(item);
        }
        let names: Vec<Symbol> = pieces.iter().map(|piece| Symbol::from(&*piece.name)).collect();
        let kept: Vec<Option<Item>> = pieces
            .iter()
            .zip(&names)
            .map(|(piece, &name)| by_name.get_mut(&(piece.kind, name))?.pop_front())
            .collect();
        *spare = by_name.into_values().flatten().collect();

        let mut items = Vec::with_capacity(pieces.len());
        for ((piece, name), kept) in pieces.iter().zip(names).zip(kept) {
            let (kind, text) = (piece.kind, &text[piece.range.clone()]);
            let of_text = text_durability(kind, durability);
            let Some(item) = kept.or_else(|| spare.pop()) else {
                let builder = Item::builder(self, kind, name, text.into()).durability(durability);
                items.push(builder.shared_text_durability(of_text).new(db));
                continue;
            };
            if (item.kind(db), item.name(db)) != (kind, name) {
                item.set_kind(db).to(kind);
                item.set_name(db).to(name);
            }
            if item.text(db) != text {
                item.set_shared_text(db).with_durability(of_text).to(text.into());
            }
            items.push(item);
        }
        if self.items(db)[old.clone()] != items {
            let mut all = self.items(db).to_vec();
            all.splice(old, items);
            self.set_items(db).with_durability(durability).to(all);
        }
    }
}

/// Slices of this size compare at the speed of memory.
const STRIDE: usize = 4096;

fn common_prefix(old: &[u8], new: &[u8]) -> usize {
    let whole =
        old.chunks_exact(STRIDE).zip(new.chunks_exact(STRIDE)).take_while(|(a, b)| a == b).count() * STRIDE;
    whole + old[whole..].iter().zip(&new[whole..]).take_while(|(a, b)| a == b).count()
}

fn common_suffix(old: &[u8], new: &[u8]) -> usize {
    let whole =
        old.rchunks_exact(STRIDE).zip(new.rchunks_exact(STRIDE)).take_while(|(a, b)| a == b).count() * STRIDE;
    whole + old.iter().rev().skip(whole).zip(new.iter().rev().skip(whole)).take_while(|(a, b)| a == b).count()
}
