//! Gathers the errors of items and files.

use rustc_hash::FxHashMap;
use wavec_ir_syntax::{Kind, Node, SyntaxError, TextRange};

use super::inputs::directory;
use super::{
    Db, Diagnostic, Item, ItemKind, Namespace, SourceFile, header, lowered, metadata_index, syntax,
    syntax_root,
};
use crate::ir::Symbol;
use crate::lower;

fn syntax_error(error: &SyntaxError) -> Diagnostic {
    let notes = error.suggestion.map(|word| (None, format!("did you mean `{word}`?")));
    Diagnostic { notes: notes.into_iter().collect(), ..Diagnostic::error(error.range, &error.message) }
}

/// Parses, lowers and verifies one item. Call it for all items in parallel before [`diagnostics`].
#[salsa::tracked(returns(deref))]
pub fn item_diagnostics(db: &dyn Db, item: Item) -> Vec<Diagnostic> {
    let (file, tree) = (item.file(db), syntax(db, item));
    let root = tree.root();
    let mut found: Vec<Diagnostic> = tree.errors.iter().map(syntax_error).collect();
    let undefined =
        |token: Node, what| Diagnostic::error(token.range(), format!("undefined {what} `{}`", token.text()));
    match item.kind(db) {
        ItemKind::Declaration => found.extend_from_slice(&header(db, item).diagnostics),
        kind if kind.is_global() => found.extend_from_slice(&lowered(db, item).diagnostics),
        ItemKind::Attributes => found.extend_from_slice(&lower::attribute_group(db, item).1),
        ItemKind::Metadata => {
            let missing = |token: &Node| file.global(db, Symbol::from(&*token.name())).is_none();
            found.extend(
                root.descendants_of(Kind::Global).filter(missing).map(|token| undefined(token, "global")),
            );
        }
        _ => {}
    }
    let mut defined = None;
    for token in root.descendants_of(Kind::MetadataId) {
        let defined = defined.get_or_insert_with(|| &metadata_index(db, file).definitions);
        if token.id().is_none_or(|id| !defined.contains_key(&id)) {
            found.push(undefined(token, "metadata"));
        }
    }
    found
}

/// All syntax and verifier errors of a file, in the order of the text.
pub fn diagnostics(db: &dyn Db, file: SourceFile) -> Vec<Diagnostic> {
    let found = definition_errors(db, file).iter().chain(module_errors(db, file));
    let mut all: Vec<_> =
        found.map(|(item, diagnostic)| diagnostic.clone().shifted(item.offset(db))).collect();
    all.sort_by_key(|diagnostic| diagnostic.span.start());
    all
}

fn errors_of(db: &dyn Db, items: impl Iterator<Item = Item>) -> Vec<(Item, Diagnostic)> {
    items.flat_map(|item| item_diagnostics(db, item).iter().map(move |error| (item, error.clone()))).collect()
}

#[salsa::tracked]
fn definition_errors(db: &dyn Db, file: SourceFile) -> Vec<(Item, Diagnostic)> {
    errors_of(db, file.items_of(db, ItemKind::Definition).iter().copied())
}

/// Apart from [`definition_errors`], so that an edit of a body need not visit the other items.
#[salsa::tracked]
fn module_errors(db: &dyn Db, file: SourceFile) -> Vec<(Item, Diagnostic)> {
    let mut found = errors_of(db, file.items_where(db, |kind| kind != ItemKind::Definition));
    found.extend_from_slice(&lower::all_named_types(db, file).diagnostics);
    found.extend_from_slice(&metadata_index(db, file).diagnostics);
    found.extend(alias_cycles(db, file));
    let names = &directory(db, file).by_name;
    for &item in file.items(db) {
        let Some(namespace @ (Namespace::Global | Namespace::Type | Namespace::Comdat)) =
            Namespace::of(item.kind(db))
        else {
            continue;
        };
        if names[&(namespace, item.name(db))] != item && !item.name(db).is_empty() {
            let root = syntax_root(db, item);
            let name =
                [Kind::Global, Kind::NamedType, Kind::Comdat].map(|kind| root.descendants_of(kind).next());
            let name = if namespace == Namespace::Global { name[0] } else { name[1].or(name[2]) };
            let message = format!("`{}` is defined twice", name.map_or(item.name(db).get(), Node::text));
            let mut error = Diagnostic::error(name.map_or(TextRange::default(), Node::range), message);
            if item.name(db).bytes().all(|byte| byte.is_ascii_digit()) {
                error = error.with_note(None, "a module cannot have a number both with and without quotes");
            }
            found.push((item, error));
        }
    }
    found
}

/// One error for each cycle of aliases.
fn alias_cycles(db: &dyn Db, file: SourceFile) -> Vec<(Item, Diagnostic)> {
    let aliasee = |item: Item| {
        let variable =
            (item.kind(db) == ItemKind::Variable).then(|| syntax_root(db, item).child(Kind::Variable))??;
        variable.child(Kind::Opcode).filter(|word| word.text() == "alias")?;
        variable.descendants_of(Kind::Global).nth(1)
    };
    let (mut found, mut reached_from) = (Vec::new(), FxHashMap::default());
    for &start in file.items_of(db, ItemKind::Variable) {
        let mut next = Some(start);
        while let Some((item, token)) = next.and_then(|item| Some((item, aliasee(item)?))) {
            if let Some(earlier) = reached_from.insert(item, start) {
                found.extend(
                    (earlier == start)
                        .then(|| (item, Diagnostic::error(token.range(), "these aliases form a cycle"))),
                );
                break;
            }
            next = file.global(db, Symbol::from(&*token.name()));
        }
    }
    found
}
