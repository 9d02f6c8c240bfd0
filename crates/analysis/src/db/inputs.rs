//! Files and their items, and how to find an item by name or by position.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavec_ir_syntax::{ItemKind, TextRange, TextSize, count_lines};

use super::Db;
use crate::ir::Symbol;

#[salsa::input(debug)]
pub struct SourceFile {
    /// All items, in order. This changes only when one is added, removed, renamed or moved.
    #[returns(deref)]
    pub items: Vec<Item>,
    /// This changes with every edit, so no query that feeds code generation may read it.
    pub(super) layout: Layout,
}

/// A top-level item. It keeps its identity through edits for as long as it keeps its name.
#[salsa::input(debug)]
pub struct Item {
    #[returns(copy)]
    pub file: SourceFile,
    #[returns(copy)]
    pub kind: ItemKind,
    #[returns(copy)]
    pub name: Symbol,
    pub(super) shared_text: Arc<str>,
}

#[derive(Debug, Default)]
pub struct Layout {
    pub(super) text: String,
    /// One for each item.
    pub(super) starts: Vec<Start>,
    /// Items that left the file. Salsa never frees an input, so they are used again.
    pub(super) spare: Vec<Item>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Start {
    pub offset: u32,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Namespace {
    Global,
    Type,
    Attributes,
    NamedMetadata,
    Comdat,
}

impl Namespace {
    pub fn of(kind: ItemKind) -> Option<Namespace> {
        match kind {
            ItemKind::Definition | ItemKind::Declaration | ItemKind::Variable => Some(Namespace::Global),
            ItemKind::Type => Some(Namespace::Type),
            ItemKind::Attributes => Some(Namespace::Attributes),
            ItemKind::NamedMetadata => Some(Namespace::NamedMetadata),
            ItemKind::Comdat => Some(Namespace::Comdat),
            ItemKind::Metadata | ItemKind::Property | ItemKind::Other => None,
        }
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Directory {
    pub by_name: FxHashMap<(Namespace, Symbol), Item>,
    positions: FxHashMap<Item, u32>,
}

#[salsa::tracked(no_eq)]
pub(crate) fn directory(db: &dyn Db, file: SourceFile) -> Directory {
    let items = file.items(db);
    let mut by_name = FxHashMap::with_capacity_and_hasher(items.len(), Default::default());
    for &item in items {
        if let Some(namespace) = Namespace::of(item.kind(db)) {
            let named = by_name.entry((namespace, item.name(db))).or_insert(item);
            // As in LLVM, an attribute group may be defined again.
            if namespace == Namespace::Attributes {
                *named = item;
            }
        }
    }
    Directory { by_name, positions: items.iter().copied().zip(0..).collect() }
}

/// A query of its own, so that a new name in the file disturbs only those who looked for it.
#[salsa::tracked(returns(copy))]
fn item_named(db: &dyn Db, file: SourceFile, namespace: Namespace, name: Symbol) -> Option<Item> {
    directory(db, file).by_name.get(&(namespace, name)).copied()
}

#[salsa::tracked(returns(deref))]
fn global_items(db: &dyn Db, file: SourceFile) -> Vec<Item> {
    file.items_where(db, ItemKind::is_global).collect()
}

#[salsa::tracked(returns(deref))]
fn items_of_kind(db: &dyn Db, file: SourceFile, kind: ItemKind) -> Vec<Item> {
    file.items_where(db, |other| other == kind).collect()
}

impl SourceFile {
    pub fn text(self, db: &dyn Db) -> &str {
        &self.layout(db).text
    }

    /// The functions, variables and aliases, in order.
    pub fn globals(self, db: &dyn Db) -> &[Item] {
        global_items(db, self)
    }

    pub fn global(self, db: &dyn Db, name: Symbol) -> Option<Item> {
        self.lookup(db, Namespace::Global, name)
    }

    pub fn lookup(self, db: &dyn Db, namespace: Namespace, name: Symbol) -> Option<Item> {
        item_named(db, self, namespace, name)
    }

    /// The items of one kind, in order.
    pub fn items_of(self, db: &dyn Db, kind: ItemKind) -> &[Item] {
        items_of_kind(db, self, kind)
    }

    pub fn items_where(self, db: &dyn Db, wanted: impl Fn(ItemKind) -> bool) -> impl Iterator<Item = Item> {
        self.items(db).iter().copied().filter(move |item| wanted(item.kind(db)))
    }

    /// The item that holds the byte at `offset`, or ends there at the end of the file.
    pub fn item_at(self, db: &dyn Db, offset: TextSize) -> Option<Item> {
        let after = self.layout(db).starts.partition_point(|start| start.offset <= offset.into());
        Some(self.items(db)[after.checked_sub(1)?])
    }

    /// The line of `offset`, from 0.
    pub fn line_of(self, db: &dyn Db, offset: TextSize) -> u32 {
        let Layout { text, starts, .. } = self.layout(db);
        let after = starts.partition_point(|start| start.offset <= offset.into());
        let start = after.checked_sub(1).map_or(Start::default(), |index| starts[index]);
        start.line + count_lines(&text[start.offset as usize..offset.into()])
    }

    /// The offset of a line, counted from 0; the end of the file if it has no such line.
    pub fn line_start(self, db: &dyn Db, line: u32) -> TextSize {
        let Layout { text, starts, .. } = self.layout(db);
        let Some(index) = starts.partition_point(|start| start.line < line).checked_sub(1) else {
            return 0.into();
        };
        let start = starts[index];
        let mut breaks = memchr::memchr_iter(b'\n', &text.as_bytes()[start.offset as usize..]);
        let found = breaks.nth((line - start.line - 1) as usize);
        found.map_or(TextSize::of(text), |at| (start.offset + at as u32 + 1).into())
    }
}

impl Item {
    pub fn text(self, db: &dyn Db) -> &str {
        self.shared_text(db)
    }

    /// Where the item starts in its file. The item must still be in the file.
    pub fn offset(self, db: &dyn Db) -> TextSize {
        let file = self.file(db);
        file.layout(db).starts[directory(db, file).positions[&self] as usize].offset.into()
    }

    /// A span of this item as a span of its file.
    pub fn in_file(self, db: &dyn Db, span: TextRange) -> TextRange {
        span + self.offset(db)
    }
}
