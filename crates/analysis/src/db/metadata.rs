//! Finds metadata nodes by number, and resolves them to their content.

use rustc_hash::FxHashMap;
use wavec_ir_syntax::{Kind, Node, ast};

use super::{Db, Diagnostic, Item, ItemKind, SourceFile, syntax, syntax_root};
use crate::ir::{Interned, Symbol, Type, bit_mask, internable};
use crate::lower::{Context, literals};

/// Nodes may form cycles, and nothing that is read lies deeper than this.
const DEPTH: u32 = 4;

/// Metadata by content, without node numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Metadata {
    String(Symbol),
    /// A scalar constant's type and zero-extended bits.
    Constant(Type, u64),
    Global(Symbol),
    Tuple(Interned<[Metadata]>),
    /// `null`, debug information, a node's reference to itself, or a node nested deeper than anything that is read.
    Other,
}
internable!([Metadata]);

impl Metadata {
    pub fn as_str(self) -> Option<&'static str> {
        match self {
            Metadata::String(text) => Some(text.get()),
            _ => None,
        }
    }

    pub fn as_int(self) -> Option<u64> {
        match self {
            Metadata::Constant(Type::Int(_), bits) => Some(bits),
            _ => None,
        }
    }

    /// Empty for anything but a tuple.
    pub fn operands(self) -> &'static [Metadata] {
        match self {
            Metadata::Tuple(operands) => operands.get(),
            _ => &[],
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct MetadataIndex {
    /// The item of each definition, and its place in the item's tree.
    pub definitions: FxHashMap<u32, (Item, u32)>,
    pub diagnostics: Vec<(Item, Diagnostic)>,
}

#[salsa::tracked(no_eq)]
pub(crate) fn metadata_index(db: &dyn Db, file: SourceFile) -> MetadataIndex {
    let mut index = MetadataIndex::default();
    for &item in file.items_of(db, ItemKind::Metadata) {
        let root = syntax_root(db, item);
        index.definitions.reserve(root.children().count());
        for definition in root.children_of(Kind::MetadataDefinition) {
            let Some(token) = definition.children().next() else { continue };
            let fault = match token.id() {
                Some(id) if index.definitions.insert(id, (item, definition.index())).is_none() => {
                    continue;
                }
                Some(_) => "is defined twice",
                None => "has too large a number",
            };
            index
                .diagnostics
                .push((item, Diagnostic::error(token.range(), format!("`{}` {fault}", token.text()))));
        }
    }
    index
}

/// The `!id = ..` with this number.
pub fn metadata_definition(db: &dyn Db, file: SourceFile, id: u32) -> Option<(Item, Node<'_>)> {
    let &(item, position) = metadata_index(db, file).definitions.get(&id)?;
    Some((item, syntax(db, item).node(position)))
}

pub(super) fn defined_node(db: &dyn Db, file: SourceFile, id: u32) -> Option<Node<'_>> {
    metadata_definition(db, file, id)?.1.children().nth(1)
}

/// A query of its own, so that an edit of other metadata does not reach the node's users.
#[salsa::tracked(returns(copy))]
fn numbered_metadata(db: &dyn Db, file: SourceFile, id: u32, depth: u32) -> Metadata {
    defined_node(db, file, id).map_or(Metadata::Other, |node| content(db, file, node, Some(id), depth))
}

pub(crate) fn metadata_of<'a>(db: &'a dyn Db, file: SourceFile, node: Node<'a>) -> Metadata {
    content(db, file, node, None, DEPTH)
}

/// `owner` is the node's own number, by which a loop's metadata refers to itself.
fn content<'a>(db: &'a dyn Db, file: SourceFile, node: Node<'a>, owner: Option<u32>, depth: u32) -> Metadata {
    match (node.kind(), node.id()) {
        (Kind::MetadataString, _) => Metadata::String(Symbol::from(&*node.string())),
        (Kind::MetadataId, Some(id)) if depth > 0 && owner != Some(id) => {
            numbered_metadata(db, file, id, depth)
        }
        (Kind::MetadataTuple, _) if depth > 0 => {
            let operands: Vec<Metadata> =
                node.children().map(|child| content(db, file, child, owner, depth - 1)).collect();
            Metadata::Tuple(Interned::new(operands))
        }
        (Kind::MetadataValue, _) => constant(db, file, node).unwrap_or(Metadata::Other),
        _ => Metadata::Other,
    }
}

fn constant<'a>(db: &'a dyn Db, file: SourceFile, node: Node<'a>) -> Option<Metadata> {
    let mut parts = node.children();
    let (ty, value) = (Context::new(db, file).ty(parts.next()?).ok()?, parts.next()?);
    let bits = match (value.kind(), ty) {
        (Kind::Global, _) => return Some(Metadata::Global(Symbol::from(&*value.name()))),
        (Kind::Integer, Type::Int(..=64)) => literals::small_integer(value.text())?,
        (Kind::Float, Type::Float(float)) if ty.bits() <= 64 => literals::float(value.text(), float)? as u64,
        (Kind::Word, Type::I1) => (value.text() == "true").into(),
        _ => return None,
    };
    Some(Metadata::Constant(ty, bits & bit_mask(ty.bits())))
}

/// The operands of `!name = !{..}`.
#[salsa::tracked(returns(deref))]
pub fn named_metadata(db: &dyn Db, file: SourceFile, name: Symbol) -> Vec<Metadata> {
    // A name that is defined again gains operands.
    let items = file.items_of(db, ItemKind::NamedMetadata).iter().filter(|item| item.name(db) == name);
    let lists = items.filter_map(|&item| syntax_root(db, item).child(Kind::NamedMetadata));
    lists.flat_map(|list| list.children().skip(1)).map(|node| metadata_of(db, file, node)).collect()
}

/// The value of an entry of `!llvm.module.flags`.
pub fn module_flag(db: &dyn Db, file: SourceFile, name: &str) -> Option<Metadata> {
    named_metadata(db, file, "llvm.module.flags".into()).iter().find_map(|flag| match flag.operands() {
        [_, key, value] if key.as_str() == Some(name) => Some(*value),
        _ => None,
    })
}

/// The metadata attached to a function or variable, such as `kernel_arg_type`, without `!dbg`.
#[salsa::tracked(returns(deref))]
pub fn attachments(db: &dyn Db, item: Item) -> Vec<(Symbol, Metadata)> {
    let root = syntax_root(db, item);
    let owner = ast::Function::of(root).map(|function| function.header).or(root.child(Kind::Variable));
    let attached = owner.into_iter().flat_map(Node::children).filter_map(ast::Attachment::of);
    attached
        .filter(|it| it.name != "dbg")
        .map(|it| (it.name.into(), metadata_of(db, item.file(db), it.value)))
        .collect()
}
