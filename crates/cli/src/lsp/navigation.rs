//! Definition, references, highlights and rename.

use anyhow::{Context, Result, ensure};
use gen_lsp_types::{
    DocumentHighlight, DocumentHighlightKind, Location, Position, Range, ReferenceParams, RenameParams,
    TextDocumentPositionParams, TextEdit, WorkspaceEdit,
};
use wavec_analysis::db::{Namespace, source_map};
use wavec_ir_syntax::{Kind, TextRange, quote_name};

use super::names::{self, Local, Mention, Name, Scope, item_parts};
use super::workspace::View;

fn mention_at<'a>(view: &View<'a>, position: Position) -> Option<Mention<'a>> {
    let (item, offset) = view.locate(position)?;
    Mention::at(view.db, item, offset)
}

fn location(view: &View, mention: &Mention) -> Location {
    Location { uri: view.uri.clone(), range: view.range(mention.item, mention.token.range()) }
}

pub fn definition(view: &View, params: TextDocumentPositionParams) -> Option<Location> {
    let mention = mention_at(view, params.position)?;
    if let Some(definition) = mention.name().definition(view.db, view.file) {
        return Some(location(view, &definition));
    }
    // A number may be implied.
    let Scope::Local(item) = mention.scope else { return None };
    let map = source_map(view.db, item);
    let span = match *names::locals(map, item.text(view.db)).get(&*mention.token.name())? {
        Local::Value(value) => map.span(value),
        Local::Block(block) => map.block_span(block),
    };
    Some(Location { uri: view.uri.clone(), range: view.range(item, TextRange::empty(span?.start())) })
}

pub fn references(view: &View, params: ReferenceParams) -> Option<Vec<Location>> {
    let mentions =
        mention_at(view, params.text_document_position_params.position)?.name().mentions(view.db, view.file);
    let wanted = mentions.iter().filter(|mention| params.context.include_declaration || !mention.defines);
    Some(wanted.map(|mention| location(view, mention)).collect())
}

/// Only within the item, since an editor asks at every move of the cursor.
pub fn highlights(view: &View, params: TextDocumentPositionParams) -> Option<Vec<DocumentHighlight>> {
    let mention = mention_at(view, params.position)?;
    let highlight = |mention: Mention| DocumentHighlight {
        range: view.range(mention.item, mention.token.range()),
        kind: Some(if mention.defines { DocumentHighlightKind::Write } else { DocumentHighlightKind::Read }),
    };
    Some(mention.name().mentions_in(view.db, mention.item).into_iter().map(highlight).collect())
}

pub fn prepare_rename(view: &View, params: TextDocumentPositionParams) -> Option<Range> {
    mention_at(view, params.position).map(|mention| view.range(mention.item, mention.bare_span()))
}

pub fn rename(view: &View, params: RenameParams) -> Result<WorkspaceEdit> {
    let old = mention_at(view, params.text_document_position_params.position)
        .context("there is no name here")?
        .name();
    let typed = params.new_name.trim_start_matches(['%', '@', '$', '!', '#']);
    let new = Name { scope: old.scope, text: wavec_ir_syntax::name_of(&format!("%{typed}")).into_owned() };
    let is_number = |name: &Name| name.text.bytes().all(|byte| byte.is_ascii_digit());
    let needs_number = matches!(old.scope, Scope::Metadata | Scope::Module(Namespace::Attributes));
    ensure!(!new.text.is_empty(), "a name cannot be empty");
    ensure!(
        is_number(&new) == needs_number,
        "the new name must {}be a number",
        if needs_number { "" } else { "not " }
    );
    ensure!(new == old || new.definition(view.db, view.file).is_none(), "`{}` is taken", new.text);
    let is_global = old.scope == Scope::Module(Namespace::Global);
    ensure!(
        !is_global || !(old.text.starts_with("llvm.") || new.text.starts_with("llvm.")),
        "names that start with `llvm.` have a fixed meaning"
    );
    let definition = old.definition(view.db, view.file).context("this name has no written definition")?;
    if let Scope::Local(item) = old.scope
        && is_number(&old)
    {
        let map = source_map(view.db, item);
        let is_implied =
            |value| map.definition(value).is_none() && map.value_name(item.text(view.db), value).is_some();
        let later_values =
            map.values().filter(|&value| is_implied(value)).filter_map(|value| map.span(value));
        let later_blocks = map
            .blocks()
            .filter(|&block| map.label(block).is_none())
            .filter_map(|block| map.block_span(block));
        let shifts =
            later_values.chain(later_blocks).any(|span| span.start() > definition.token.range().start());
        ensure!(!shifts, "this would change the numbers that are implied after it");
    }
    let new_text = quote_name(&new.text).into_owned();
    let edit = |mention: &Mention| TextEdit {
        range: view.range(mention.item, mention.bare_span()),
        new_text: new_text.clone(),
    };
    let mut edits: Vec<TextEdit> = old.mentions(view.db, view.file).iter().map(edit).collect();
    // A bare `comdat` means the comdat that has the global's own name.
    let (owner, comdat) = if is_global { (Some(definition.item), &old.text) } else { (None, &new.text) };
    let owner = owner.or_else(|| {
        view.file
            .global(view.db, old.text.as_str().into())
            .filter(|_| old.scope == Scope::Module(Namespace::Comdat))
    });
    if let Some((item, (node, _))) = owner.and_then(|item| Some((item, item_parts(view.db, item)?)))
        && let Some(bare) = node.descendants_of(Kind::Property).find(|property| property.text() == "comdat")
    {
        edits.push(TextEdit {
            range: view.range(item, bare.range()),
            new_text: format!("comdat(${})", quote_name(comdat)),
        });
    }
    Ok(WorkspaceEdit { changes: Some([(view.uri.clone(), edits)].into()), ..Default::default() })
}
