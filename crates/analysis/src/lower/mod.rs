//! Lowers an item's syntax tree to the IR, by content.
//!
//! Lowering reports what only the text can get wrong: names, numbering, literals, and operands whose
//! written type is not their own. The rules that hold for any body are in [`crate::verify`].

mod attributes;
mod calls;
mod constants;
mod function;
mod header;
mod instructions;
pub(crate) mod literals;
mod locals;
mod memory;
mod named_types;
mod notes;
mod phis;
#[cfg(test)]
mod tests;
mod text_map;
mod types;
mod upgrade;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavec_ir_syntax::{Children, ItemKind, Kind, Node, TextRange, ast, decimal, nearest};

pub(crate) use self::attributes::attribute_group;
pub(crate) use self::header::{Header, header};
pub(crate) use self::named_types::all_named_types;
use self::text_map::TextMap;
use crate::db::{self, Db, Diagnostic, Item, SourceFile, SourceMap};
use crate::ir::{Attributes, Body, Interned, Symbol, Type};

#[derive(Debug, Default)]
pub(crate) struct Lowered {
    pub body: Option<Arc<Body>>,
    /// False if the body is only a draft.
    pub is_valid: bool,
    pub source_map: SourceMap,
    pub diagnostics: Vec<Diagnostic>,
}

/// Lowers and verifies a function, a variable or an alias.
pub(crate) fn global(db: &dyn Db, item: Item) -> Lowered {
    let (tree, header) = (db::syntax(db, item), db::header(db, item));
    let root = tree.root();
    let mut cx = Context::new(db, item.file(db));
    cx.diagnostics.clone_from(&header.diagnostics);
    cx.failed = !tree.errors.is_empty() || !header.diagnostics.is_empty() || !header.complete;
    let name = root.descendants_of(Kind::Global).next();
    let source_map =
        SourceMap { name_span: name.map(Node::range).unwrap_or_default(), ..SourceMap::default() };
    if !header.complete || !header.global.defined {
        return Lowered { body: None, is_valid: false, source_map, diagnostics: cx.diagnostics };
    }
    let mut lowerer = function::Lowerer::new(cx, header.global, source_map, root.text().len());
    if item.kind(db) == ItemKind::Variable {
        lowerer.initializer(root);
    } else if let Some(function) = ast::Function::of(root) {
        lowerer.function(function);
    }
    let function::Lowerer { cx, body, source_map, .. } = lowerer;
    Lowered { body: Some(Arc::new(body)), is_valid: !cx.failed, source_map, diagnostics: cx.diagnostics }
}

/// An error has been reported, here or in the item that was needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Failed;

type Lower<T> = Result<T, Failed>;

/// What every part of lowering needs: the other items, and a place for errors.
pub(crate) struct Context<'a> {
    db: &'a dyn Db,
    file: SourceFile,
    pub diagnostics: Vec<Diagnostic>,
    failed: bool,
    /// The named types so far, while they are being resolved.
    resolving: Option<&'a FxHashMap<Symbol, Lower<Type>>>,
    /// Types and attribute lists recur, so they are remembered by their text.
    types: TextMap<'a, Type>,
    attributes: TextMap<'a, Interned<Attributes>>,
}

impl<'a> Context<'a> {
    pub fn new(db: &'a dyn Db, file: SourceFile) -> Self {
        let (types, attributes) = Default::default();
        Context { db, file, diagnostics: Vec::new(), failed: false, resolving: None, types, attributes }
    }

    #[cold]
    fn report(&mut self, diagnostic: Diagnostic) -> Failed {
        self.diagnostics.push(diagnostic);
        self.give_up()
    }

    #[cold]
    fn error(&mut self, span: TextRange, message: impl Into<String>) -> Failed {
        self.report(Diagnostic::error(span, message))
    }

    /// Fails over a fault that is reported elsewhere.
    #[cold]
    fn give_up(&mut self) -> Failed {
        self.failed = true;
        Failed
    }

    /// Reports a name or keyword that means nothing, with the candidate that is nearest to it.
    #[cold]
    fn unknown<T: AsRef<str>>(
        &mut self,
        token: Node,
        what: &str,
        candidates: impl Iterator<Item = T>,
    ) -> Failed {
        // The limits keep a file full of errors from taking quadratic time.
        const CANDIDATES: usize = 4096;
        const PER_FILE: usize = 1 << 22;
        let text = token.text();
        let (sigil, name) = text.split_at(usize::from(token.kind() != Kind::Word));
        let share =
            PER_FILE / self.file.items(self.db).len().max(1) / (self.diagnostics.len() + 1).saturating_pow(2);
        let searched = share.min(CANDIDATES);
        let mut error = Diagnostic::error(token.range(), format!("{what} `{text}`"));
        if let Some(near) = nearest(name, candidates.take(searched)) {
            error = error.with_note(None, format!("did you mean `{sigil}{}`?", near.as_ref()));
        }
        self.report(error)
    }

    /// Only a syntax error leaves a node without a child that its rule has.
    #[inline(always)]
    fn next(&mut self, children: &mut Children<'a>) -> Lower<Node<'a>> {
        children.next().ok_or_else(|| self.give_up())
    }

    #[inline]
    fn number<T: TryFrom<u64>>(&mut self, token: Node) -> Lower<T> {
        let number = decimal(token.bytes()).map(u64::from).or_else(|| token.text().parse().ok());
        number
            .and_then(|number| number.try_into().ok())
            .ok_or_else(|| self.error(token.range(), "this number is out of range"))
    }

    fn alignment(&mut self, token: Node) -> Lower<u64> {
        match self.number::<u64>(token)? {
            align if align.is_power_of_two() && align <= 1 << 32 => Ok(align),
            _ => Err(self.error(token.range(), "an alignment must be a power of two, at most 2^32")),
        }
    }
}
