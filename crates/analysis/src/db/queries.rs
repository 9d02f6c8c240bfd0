//! The queries about one item.

use std::sync::Arc;

use wavec_ir_syntax::{Node, TextRange, Tree};

use super::{Db, Item, SourceFile, SourceMap, diagnostics};
use crate::ir::{Body, Global, Interned, Origin, Symbol};
use crate::lower::{self, Header, Lowered};

#[salsa::tracked(no_eq)]
pub fn syntax(db: &dyn Db, item: Item) -> Tree {
    wavec_ir_syntax::parse(Arc::clone(item.shared_text(db)))
}

pub fn syntax_root(db: &dyn Db, item: Item) -> Node<'_> {
    syntax(db, item).root()
}

#[salsa::tracked]
pub(crate) fn header(db: &dyn Db, item: Item) -> Header {
    lower::header(db, item)
}

#[salsa::tracked(no_eq)]
pub(crate) fn lowered(db: &dyn Db, item: Item) -> Lowered {
    lower::global(db, item)
}

/// What others may know of a function, variable or alias. A header with errors gives a stand-in.
pub fn declaration(db: &dyn Db, item: Item) -> Interned<Global> {
    header(db, item).global
}

/// The verified body of a function, or the initializer of a variable or alias.
/// A declaration has none, nor has an item with errors.
pub fn body(db: &dyn Db, item: Item) -> Option<&Body> {
    shared_body(db, item).as_deref()
}

/// This is where edits of comments, names and numbering stop.
#[salsa::tracked]
pub fn shared_body(db: &dyn Db, item: Item) -> Option<Arc<Body>> {
    let lowered = lowered(db, item);
    lowered.body.clone().filter(|_| lowered.is_valid)
}

/// The body even of a function with errors, for an editor. Its types and edges are right where they
/// are present, and an instruction with an error is void. No analysis of values may run on it.
pub fn draft(db: &dyn Db, item: Item) -> Option<&Body> {
    lowered(db, item).body.as_deref()
}

/// This changes with every edit of the item, so no query that feeds code generation may read it.
pub fn source_map(db: &dyn Db, item: Item) -> &SourceMap {
    &lowered(db, item).source_map
}

/// The names of a function definition's parameters. A numbered one has none.
#[salsa::tracked(returns(deref))]
pub fn parameter_names(db: &dyn Db, item: Item) -> Vec<Option<Symbol>> {
    let count = declaration(db, item).signature().map_or(0, |signature| signature.params.len());
    let map = source_map(db, item);
    let name = |span: TextRange| {
        let token = &item.text(db)[span];
        let numbered = token[1..].starts_with(|first: char| first.is_ascii_digit());
        (!numbered).then(|| Symbol::from(&*wavec_ir_syntax::name_of(token)))
    };
    map.values().take(count).map(|value| map.definition(value).and_then(name)).collect()
}

/// Where in the file an instruction is written.
pub fn origin_span(db: &dyn Db, file: SourceFile, origin: Origin) -> Option<TextRange> {
    let item = file.global(db, origin.function)?;
    Some(item.in_file(db, source_map(db, item).span(origin.value)?))
}

/// Where in the file a global's name is defined.
pub fn name_span(db: &dyn Db, item: Item) -> TextRange {
    item.in_file(db, source_map(db, item).name_span)
}

/// The bodies and initializers of a module, in order, for tests.
///
/// # Panics
/// If the text has an error.
pub fn parse_bodies(text: &str) -> Vec<Body> {
    let mut db = super::Database::default();
    let file = SourceFile::load(&mut db, text);
    if let Some(error) = diagnostics(&db, file).first() {
        panic!("line {}: {}", file.line_of(&db, error.span.start()) + 1, error.message);
    }
    bodies(&db, file)
}

/// A copy of every function body in a file, for the interpreter.
pub fn bodies(db: &dyn Db, file: SourceFile) -> Vec<Body> {
    file.globals(db).iter().filter_map(|&item| body(db, item).cloned()).collect()
}
