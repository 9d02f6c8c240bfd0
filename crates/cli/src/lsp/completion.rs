//! Completion and signature help, in text that is half typed.

use gen_lsp_types::{
    CompletionItem, CompletionItemKind as ItemKind, CompletionList, ParameterInformation, SignatureHelp,
    SignatureInformation, TextDocumentPositionParams, TextEdit,
};
use wavec_analysis::db::{self, Item, declaration, source_map, syntax};
use wavec_analysis::flow::DomTree;
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{Body, GlobalKind, Symbol, Type, Value};
use wavec_ir_syntax::{Kind, Lexer, SyntaxToken, TextRange, TextSize, name_of, quote_name, vocabulary};

use super::workspace::View;

/// The editor asks again as the name gets longer.
const MOST_ITEMS: usize = 300;

/// The text to insert, its kind, and a type to show beside it.
type Candidate = (String, ItemKind, Option<String>);

pub fn complete(view: &View, params: TextDocumentPositionParams) -> Option<CompletionList> {
    let (item, offset) = view.locate(params.position)?;
    let line = item.text(view.db)[..offset.into()].rsplit('\n').next()?;
    let mut tokens: Vec<_> = Lexer::new(line).collect();
    let typed = match tokens.last().map(|token| (token.kind, token.text(line))) {
        Some((Kind::Local | Kind::Global | Kind::Word, text) | (Kind::Unknown, text @ ("%" | "@"))) => {
            tokens.pop().map(|_| text)?
        }
        Some((Kind::Comment | Kind::Unknown | Kind::Integer | Kind::Float, _)) => return None,
        _ => "",
    };
    let before: Vec<&str> =
        tokens.iter().filter(|token| !token.kind.is_trivia()).map(|token| token.text(line)).collect();
    let in_function = item.kind(view.db) == db::ItemKind::Definition && before.first() != Some(&"define");
    let in_phi = before.contains(&"phi");
    let words = |lists: &[&[&str]]| {
        lists.concat().iter().map(|&word| (word.to_owned(), ItemKind::Keyword, None)).collect()
    };
    let candidates: Vec<Candidate> = match (typed.chars().next(), before.last().copied()) {
        (Some('@'), _) => globals(view, &typed[1..]),
        (Some('%'), Some(last)) if in_function && (last == "label" || (in_phi && last == ",")) => {
            labels(view, item)
        }
        (Some('%'), _) if in_function => {
            values(view, item, offset, in_phi).into_iter().chain(types(view)).collect()
        }
        (Some('%'), _) => types(view).collect(),
        (_, None | Some("=")) if in_function => words(&[vocabulary::OPCODES]),
        _ => {
            let flags = before.iter().find_map(|word| vocabulary::flags_of(word)).unwrap_or_default();
            words(&[
                &flags,
                vocabulary::PRIMITIVE_TYPES,
                vocabulary::CONSTANT_WORDS,
                vocabulary::ORDERINGS,
                vocabulary::ATTRIBUTES,
                vocabulary::CONVENTIONS,
            ])
        }
    };
    let range = view.range(item, TextRange::new(offset - TextSize::of(typed), offset));
    let wanted = typed.trim_start_matches(['%', '@']);
    let items = candidates.into_iter().filter(|candidate| candidate.0.contains(wanted)).take(MOST_ITEMS);
    let items: Vec<_> = items
        .enumerate()
        .map(|(rank, (label, kind, detail))| CompletionItem {
            text_edit: Some(TextEdit { range, new_text: label.clone() }.into()),
            sort_text: Some(format!("{rank:03}")),
            label,
            kind: Some(kind),
            detail,
            ..Default::default()
        })
        .collect();
    Some(CompletionList { is_incomplete: items.len() == MOST_ITEMS, items, ..Default::default() })
}

/// The values whose definitions dominate the cursor, the nearest first. A phi may use any.
fn values(view: &View, item: Item, offset: TextSize, in_phi: bool) -> Vec<Candidate> {
    let Some(body) = db::draft(view.db, item) else { return Vec::new() };
    let (map, text) = (source_map(view.db, item), item.text(view.db));
    let here =
        map.blocks().filter(|&block| map.block_span(block).is_some_and(|span| span.start() <= offset)).last();
    let tree = here.filter(|_| body[Body::ENTRY].preds.is_empty()).map(|_| DomTree::new(body));
    let line_start = text[..offset.into()].rfind('\n').unwrap_or(0);
    let in_scope = |&value: &Value| {
        let is_earlier = map.span(value).is_some_and(|span| usize::from(span.start()) <= line_start);
        match (body.insts[value].block, here, &tree) {
            (None, ..) => true,
            _ if in_phi => true,
            // A block that a half-typed branch leaves unreachable falls back on the order of the text.
            (Some(block), Some(here), Some(tree)) if block != here && tree.is_reachable(here) => {
                tree.is_reachable(block) && tree.dominates(block, here)
            }
            _ => is_earlier,
        }
    };
    let candidate = |value: Value| {
        let ty = Some(body.insts[value].ty).filter(|&ty| ty != Type::Void);
        Some((format!("%{}", map.value_name(text, value)?), ItemKind::Variable, ty.map(|ty| ty.to_string())))
    };
    let mut found: Vec<Candidate> = map.values().filter(in_scope).filter_map(candidate).collect();
    found.reverse();
    found
}

fn labels(view: &View, item: Item) -> Vec<Candidate> {
    let map = source_map(view.db, item);
    let names = map.blocks().filter_map(|block| map.block_name(item.text(view.db), block));
    names.map(|name| (format!("%{name}"), ItemKind::Reference, None)).collect()
}

fn types<'a>(view: &View<'a>) -> impl Iterator<Item = Candidate> + use<'a> {
    let db = view.db;
    view.file
        .items_of(db, db::ItemKind::Type)
        .iter()
        .map(move |item| (format!("%{}", quote_name(&item.name(db))), ItemKind::Struct, None))
}

fn globals(view: &View, wanted: &str) -> Vec<Candidate> {
    let own = view
        .file
        .globals(view.db)
        .iter()
        .filter(|item| item.name(view.db).contains(wanted))
        .take(MOST_ITEMS)
        .map(|&item| {
            let (kind, ty) = match declaration(view.db, item).kind {
                GlobalKind::Function(signature) => (ItemKind::Function, signature.ret.ty),
                GlobalKind::Variable { ty, .. } | GlobalKind::Alias(ty) => (ItemKind::Variable, ty),
            };
            (format!("@{}", quote_name(&item.name(view.db))), kind, Some(ty.to_string()))
        });
    let is_declared = |name| Symbol::find(name).is_some_and(|name| view.file.global(view.db, name).is_some());
    let intrinsics = Intrinsic::all()
        .filter(|intrinsic| intrinsic.name().contains(wanted) && !is_declared(intrinsic.name()));
    let intrinsics = intrinsics.map(|intrinsic| {
        (format!("@{}", intrinsic.name()), ItemKind::Function, Some(intrinsic.pattern().to_owned()))
    });
    own.chain(intrinsics).take(MOST_ITEMS).collect()
}

pub fn signature_help(view: &View, params: TextDocumentPositionParams) -> Option<SignatureHelp> {
    let (item, offset) = view.locate(params.position)?;
    let tree = syntax(view.db, item).lossless();
    let mut earlier =
        std::iter::successors(tree.token_at_offset(offset).left_biased(), SyntaxToken::prev_token);
    let token = earlier.find(|token| !token.kind().is_trivia())?;
    let arguments = token.parent_ancestors().find(|node| node.kind() == Kind::Arguments)?;
    let mut own_tokens =
        arguments.children_with_tokens().take_while(|child| child.text_range().end() <= offset);
    if own_tokens.clone().any(|child| child.kind() == Kind::CloseParen) {
        return None;
    }
    let active = own_tokens.by_ref().filter(|child| child.kind() == Kind::Comma).count() as u32;
    let callee =
        arguments.prev_sibling_or_token()?.into_token().filter(|token| token.kind() == Kind::Global)?;
    let name = name_of(callee.text());
    let declared = Symbol::find(&name).and_then(|name| view.file.global(view.db, name));
    let (result, params): (String, Vec<String>) = match declared.and_then(|item| {
        db::syntax_root(view.db, item).child(Kind::Function).zip(declaration(view.db, item).signature())
    }) {
        Some((function, signature)) => {
            let written = function.descendants_of(Kind::Parameters).next()?.children();
            (signature.ret.ty.to_string(), written.map(|parameter| parameter.text().to_owned()).collect())
        }
        None => {
            let (result, params) =
                Intrinsic::from_name(&name)?.pattern().strip_suffix(')')?.split_once('(')?;
            (
                if result.is_empty() { "void" } else { result }.to_owned(),
                params.split_whitespace().map(str::to_owned).collect(),
            )
        }
    };
    let mut label = format!("{result} {}(", callee.text());
    let mut parameters = Vec::new();
    for (index, param) in params.iter().enumerate() {
        label += if index > 0 { ", " } else { "" };
        let start = label.encode_utf16().count() as u32;
        label += param;
        parameters.push(ParameterInformation {
            label: (start, start + param.encode_utf16().count() as u32).into(),
            documentation: None,
        });
    }
    let signature =
        SignatureInformation { label: label + ")", parameters: Some(parameters), ..Default::default() };
    Some(SignatureHelp {
        signatures: vec![signature],
        active_signature: Some(0),
        active_parameter: Some(active.into()),
    })
}
