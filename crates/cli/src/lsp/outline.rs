//! Symbols, folding and selection ranges.

use gen_lsp_types::{
    DocumentSymbol, DocumentSymbolParams, FoldingRange, FoldingRangeParams, SelectionRange,
    SelectionRangeParams, SymbolKind,
};
use wavec_analysis::db::{Item, ItemKind, syntax};
use wavec_ir_syntax::{Kind, Node, TextRange};

use super::names::item_parts;
use super::workspace::View;

/// A larger file gets no entries for its blocks, which would be too many to send at each edit.
const MOST_BYTES_WITH_BLOCKS: usize = 1 << 20;

/// Each labelled block's label and span.
fn blocks<'a>(view: &View, function: Node<'a>) -> Vec<(Node<'a>, TextRange)> {
    let mut blocks: Vec<(Node, TextRange)> = Vec::new();
    let body = function.child(Kind::Body).filter(|_| view.text().len() <= MOST_BYTES_WITH_BLOCKS);
    for statement in body.into_iter().flat_map(Node::children) {
        if statement.kind() == Kind::Label {
            blocks.push((statement, statement.range()));
        } else if let Some((_, span)) = blocks.last_mut() {
            *span = span.cover(statement.range());
        }
    }
    blocks
}

fn symbol(view: &View, item: Item, kind: SymbolKind, name: Node, span: TextRange) -> DocumentSymbol {
    let (selection, range) = (view.range(item, name.range()), view.range(item, span));
    DocumentSymbol::new(name.text().to_owned(), None, kind, None, None, range, selection, None)
}

pub fn symbols(view: &View, _: DocumentSymbolParams) -> Vec<DocumentSymbol> {
    let of_item = |&item: &Item| {
        let kind = match item.kind(view.db) {
            ItemKind::Definition => SymbolKind::Function,
            ItemKind::Declaration => SymbolKind::Interface,
            ItemKind::Variable => SymbolKind::Variable,
            ItemKind::Type => SymbolKind::Struct,
            _ => return None,
        };
        let (node, name) = item_parts(view.db, item)?;
        let mut outer = symbol(view, item, kind, name, node.range());
        let children = blocks(view, node)
            .into_iter()
            .map(|(label, span)| symbol(view, item, SymbolKind::Key, label, span));
        outer.children = Some(children.collect::<Vec<_>>()).filter(|children| !children.is_empty());
        Some(outer)
    };
    view.file.items(view.db).iter().filter_map(of_item).collect()
}

pub fn folds(view: &View, _: FoldingRangeParams) -> Vec<FoldingRange> {
    let mut folds = Vec::new();
    for &item in view.file.items_of(view.db, ItemKind::Definition) {
        let Some((node, _)) = item_parts(view.db, item) else { continue };
        let spans = std::iter::once(node.range()).chain(blocks(view, node).into_iter().map(|block| block.1));
        let ranges =
            spans.map(|span| view.range(item, span)).filter(|range| range.start.line < range.end.line);
        folds.extend(ranges.map(|range| FoldingRange {
            start_line: range.start.line,
            end_line: range.end.line,
            ..Default::default()
        }));
    }
    folds
}

pub fn selections(view: &View, params: SelectionRangeParams) -> Option<Vec<SelectionRange>> {
    let selection = |position| {
        let (item, offset) = view.locate(position)?;
        let token = syntax(view.db, item).lossless().token_at_offset(offset).right_biased()?;
        let mut spans: Vec<TextRange> = token.parent_ancestors().map(|node| node.text_range()).collect();
        spans.insert(0, token.text_range());
        spans.dedup();
        let inward = spans.into_iter().rev().map(|span| view.range(item, span));
        inward.fold(None, |parent: Option<SelectionRange>, range| {
            Some(SelectionRange { range, parent: parent.map(Box::new) })
        })
    };
    params.positions.into_iter().map(selection).collect()
}
