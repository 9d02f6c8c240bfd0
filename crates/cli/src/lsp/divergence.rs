//! Divergence at a glance: semantic tokens and inlay hints.

use gen_lsp_types::{
    InlayHint, InlayHintParams, Position, SemanticToken, SemanticTokens, SemanticTokensParams,
    SemanticTokensRangeParams,
};
use serde_json::json;
use wavec_analysis::db::{self, Item, source_map};
use wavec_analysis::ir::{Dense, Value};
use wavec_ir_syntax::{Kind, SyntaxToken, TextRange, TextSize, name_of};

use super::names::{self, Local};
use super::workspace::View;
use crate::explain::Function;

/// For a larger file the editor has to ask for the part that it shows.
const MOST_BYTES_AT_ONCE: usize = 128 << 10;

const TYPES: [&str; 10] = [
    "variable",
    "parameter",
    "function",
    "label",
    "type",
    "keyword",
    "number",
    "string",
    "comment",
    "decorator",
];
const DECLARATION: u32 = 1;
const DIVERGENT: u32 = 2;

pub fn legend() -> serde_json::Value {
    json!({ "tokenTypes": TYPES, "tokenModifiers": ["declaration", "divergent"] })
}

/// The divergent branch that makes the lanes disagree on a uniform value where `user` reads it.
pub fn temporal_cause(function: &Function, value: Value, user: Value) -> Option<Value> {
    let uniformity = function.uniformity().filter(|uniformity| uniformity.is_uniform(value))?;
    uniformity.temporal_cause(function.body, function.loops()?, value, function.body[user].block?)
}

pub fn all_tokens(view: &View, _: SemanticTokensParams) -> Option<SemanticTokens> {
    (view.text().len() <= MOST_BYTES_AT_ONCE)
        .then(|| tokens(view, TextRange::up_to(TextSize::of(view.text()))))
}

pub fn tokens_in_range(view: &View, params: SemanticTokensRangeParams) -> SemanticTokens {
    tokens(view, view.positions.span(params.range))
}

fn tokens(view: &View, span: TextRange) -> SemanticTokens {
    let (mut data, mut previous) = (Vec::new(), Position::default());
    for (item, span) in view.items_in(span) {
        let classifier = Classifier::new(view, item);
        let tree = db::syntax(view.db, item).lossless();
        let all =
            std::iter::successors(tree.token_at_offset(span.start()).right_biased(), SyntaxToken::next_token);
        for token in all.take_while(|token| token.text_range().start() < span.end()) {
            let Some((name, token_modifiers_bitset)) = classifier.classify(&token) else { continue };
            // A token may not span lines.
            let first_line = TextSize::of(token.text().lines().next().unwrap_or_default());
            let range = view.range(item, TextRange::at(token.text_range().start(), first_line));
            let delta_line = range.start.line - previous.line;
            data.push(SemanticToken {
                delta_line,
                delta_start: range.start.character - if delta_line == 0 { previous.character } else { 0 },
                length: range.end.character - range.start.character,
                token_type: TYPES.iter().position(|&known| known == name).unwrap_or_default() as u32,
                token_modifiers_bitset,
            });
            previous = range.start;
        }
    }
    SemanticTokens { result_id: None, data }
}

struct Classifier<'a> {
    function: Option<Function<'a>>,
    locals: rustc_hash::FxHashMap<String, Local>,
}

impl<'a> Classifier<'a> {
    fn new(view: &View<'a>, item: Item) -> Self {
        let function = view.function(item);
        let locals =
            function.as_ref().map(|function| names::locals(source_map(view.db, item), function.text));
        Classifier { function, locals: locals.unwrap_or_default() }
    }

    fn classify(&self, token: &SyntaxToken) -> Option<(&'static str, u32)> {
        let parent = token.parent()?.kind();
        Some(match token.kind() {
            Kind::Definition | Kind::Local => {
                let (is_parameter, is_divergent) =
                    self.value(token).unwrap_or((parent == Kind::Parameter, false));
                let declaration = if token.kind() == Kind::Definition { DECLARATION } else { 0 };
                (
                    if is_parameter { "parameter" } else { "variable" },
                    declaration | if is_divergent { DIVERGENT } else { 0 },
                )
            }
            Kind::Opcode
                if matches!(token.text(), "br" | "switch") && self.branch_diverges(token) == Some(true) =>
            {
                ("keyword", DIVERGENT)
            }
            Kind::Label if parent == Kind::Body => ("label", DECLARATION),
            Kind::BlockName => ("label", 0),
            Kind::Global | Kind::Comdat => ("function", if parent == Kind::Header { DECLARATION } else { 0 }),
            Kind::PrimitiveType | Kind::NamedType => ("type", 0),
            Kind::Word if parent.is_type() || parent == Kind::AddressSpace => ("type", 0),
            Kind::Word | Kind::Opcode | Kind::Modifier => ("keyword", 0),
            Kind::Integer | Kind::Float => ("number", 0),
            Kind::String | Kind::ByteString | Kind::MetadataString => ("string", 0),
            Kind::Comment => ("comment", 0),
            Kind::MetadataId | Kind::MetadataName | Kind::GroupId | Kind::RecordName => ("decorator", 0),
            _ => return None,
        })
    }

    /// Whether the value is a parameter, and whether it is divergent where this token stands.
    fn value(&self, token: &SyntaxToken) -> Option<(bool, bool)> {
        let (function, &Local::Value(value)) =
            (self.function.as_ref()?, self.locals.get(&*name_of(token.text()))?)
        else {
            return None;
        };
        let user = function.map.value_at(token.text_range().start());
        let is_temporal = user.is_some_and(|user| temporal_cause(function, value, user).is_some());
        Some((
            value.index() < function.body.params.len(),
            is_temporal || function.uniformity()?.is_divergent(value),
        ))
    }

    fn branch_diverges(&self, token: &SyntaxToken) -> Option<bool> {
        let function = self.function.as_ref()?;
        let block = function.body[function.map.value_at(token.text_range().start())?].block?;
        Some(function.uniformity()?.has_divergent_branch(block))
    }
}

pub fn hints(view: &View, params: InlayHintParams) -> Vec<InlayHint> {
    let mut hints = Vec::new();
    for (item, span) in view.items_in(view.positions.span(params.range)) {
        let Some(function) = view.function(item) else {
            continue;
        };
        let Some(uniformity) = function.uniformity() else { continue };
        for value in function.map.values() {
            let Some(written) = function.map.span(value).filter(|written| written.intersect(span).is_some())
            else {
                continue;
            };
            let inst = &function.body[value];
            let is_branch = inst.block.is_some_and(|block| {
                function.body.terminator(block) == value && uniformity.has_divergent_branch(block)
            });
            let is_temporal = inst.args.iter().any(|&arg| temporal_cause(&function, arg, value).is_some());
            let (at, label) = match function.map.definition(value) {
                Some(name) if uniformity.is_divergent(value) => {
                    (name.end(), if is_temporal { "divergent after loop" } else { "divergent" })
                }
                _ if is_branch => (written.end(), "divergent branch"),
                _ if is_temporal => (written.end(), "uses a value from a divergent loop"),
                _ => continue,
            };
            let position = view.range(item, TextRange::empty(at)).start;
            hints.push(InlayHint::new(
                position,
                label.to_owned().into(),
                None,
                None,
                None,
                Some(true),
                None,
                None,
            ));
        }
    }
    hints
}
