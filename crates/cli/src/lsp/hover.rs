//! What a value, a branch, a block or a global is, and why.

use std::fmt::Write;

use gen_lsp_types::{Hover, MarkupContent, MarkupKind, TextDocumentPositionParams};
use wavec_analysis::db::{self, Item, Namespace, source_map, syntax_root};
use wavec_analysis::flow::queries;
use wavec_analysis::intrinsics::{Intrinsic, Properties};
use wavec_analysis::ir::{BlockId, Origin, Type, Value};
use wavec_ir_syntax::{Kind, Node, TextSize};

use super::assembly;
use super::divergence::temporal_cause;
use super::names::{self, Local, Mention, Scope, path_to};
use super::workspace::View;
use crate::explain::Function;

/// A longer chain of causes keeps its two ends.
const MOST_LINKS: usize = 10;
const MOST_INSTRUCTIONS: usize = 12;
const MOST_QUOTED_BYTES: usize = 600;

/// Backticks that the text cannot close, so that nothing in it is read as Markdown.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn code(text: &str) -> String {
    let (fence, padding) = (fence(text, 1), if text.contains('`') { " " } else { "" });
    format!("{fence}{padding}{}{padding}{fence}", shortened(text).replace(['\n', '\r'], " "))
}

fn block(language: &str, text: &str) -> String {
    format!("{0}{language}\n{text}\n{0}", fence(text, 3))
}

fn shortened(text: &str) -> String {
    let end = text.floor_char_boundary(MOST_QUOTED_BYTES);
    format!("{}{}", &text[..end], if end < text.len() { " …" } else { "" })
}

pub fn hover(view: &View, params: TextDocumentPositionParams) -> Option<Hover> {
    let (item, offset) = view.locate(params.position)?;
    let (span, sections) = match Mention::at(view.db, item, offset) {
        Some(mention) if mention.scope == Scope::Local(item) => {
            (mention.token.range(), local(view, mention)?)
        }
        Some(mention) => (mention.token.range(), module_level(view, mention)?),
        None => {
            let token = path_to(syntax_root(view.db, item), offset)
                .pop()
                .filter(|node| node.kind() == Kind::Opcode)?;
            (token.range(), instruction(view, item, offset)?)
        }
    };
    let value = sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n");
    Some(Hover {
        contents: MarkupContent { kind: MarkupKind::Markdown, value }.into(),
        range: Some(view.range(item, span)),
    })
}

type Sections = Vec<Option<String>>;

const HAS_ERRORS: &str = "The function has errors, so it is not analysed.";

fn local(view: &View, mention: Mention) -> Option<Sections> {
    let (item, map) = (mention.item, source_map(view.db, mention.item));
    let local = *names::locals(map, item.text(view.db)).get(&*mention.token.name())?;
    Some(match (local, view.function(item)) {
        (Local::Value(value), Some(function)) => {
            let user = map.value_at(mention.token.range().start()).filter(|_| !mention.defines);
            Describer { view, function }.value(value, user)?
        }
        (Local::Value(value), None) => {
            let ty = db::draft(view.db, item).map(|body| body[value].ty).filter(|&ty| ty != Type::Void);
            vec![
                ty.map(|ty| block("llvm", &format!("{ty} {}", mention.token.text()))),
                Some(HAS_ERRORS.to_owned()),
            ]
        }
        (Local::Block(id), Some(function)) => Describer { view, function }.block(id)?,
        (Local::Block(_), None) => vec![Some(HAS_ERRORS.to_owned())],
    })
}

fn instruction(view: &View, item: Item, offset: TextSize) -> Option<Sections> {
    let function = view.function(item)?;
    let value = function.map.value_at(offset)?;
    let (block, has_result) = (function.body[value].block?, function.body[value].ty != Type::Void);
    let is_branch = function.body.terminator(block) == value && function.body[block].succs.len() > 1;
    let describer = Describer { view, function };
    match (is_branch, has_result) {
        (true, _) => describer.branch(value, block),
        (_, true) => describer.value(value, None),
        _ => Some(vec![Some(describer.machine_code(value)?)]),
    }
}

fn module_level(view: &View, mention: Mention) -> Option<Sections> {
    let name = mention.name();
    let definition = name.definition(view.db, view.file).and_then(|definition| {
        let path = path_to(syntax_root(view.db, definition.item), definition.token.range().start());
        path.iter().rev().nth(1).map(|&parent| block("llvm", &shortened(Node::text(parent))))
    });
    let is_global = name.scope == Scope::Module(Namespace::Global);
    let intrinsic = Intrinsic::from_name(&name.text).filter(|_| is_global).map(describe_intrinsic);
    let built =
        view.fresh().filter(|_| is_global).and_then(|built| built.function(name.text.as_str().into()));
    let sections = vec![definition, intrinsic, built.map(|function| function.resources.clone())];
    sections.iter().any(Option::is_some).then_some(sections)
}

fn describe_intrinsic(intrinsic: Intrinsic) -> String {
    let facts = [
        (Properties::DIVERGENT, " Each lane gets its own result."),
        (Properties::UNIFORM, " All lanes get one result, whatever their arguments."),
        (Properties::CONVERGENT, " It is convergent: what it does depends on which lanes run it."),
        (Properties::READS, " It reads memory."),
        (Properties::WRITES, " It writes memory."),
    ];
    let known = facts.iter().filter(|fact| intrinsic.has(fact.0)).map(|fact| fact.1);
    format!("The intrinsic {}.{}", code(intrinsic.name()), known.collect::<String>())
}

struct Describer<'a> {
    view: &'a View<'a>,
    function: Function<'a>,
}

impl Describer<'_> {
    fn link(&self, value: Value) -> String {
        let uri = self.view.uri.as_ref().replace('(', "%28").replace(')', "%29").replace(' ', "%20");
        format!("[line {0}]({uri}#L{0})", self.function.line(value))
    }

    fn block_name(&self, block: BlockId) -> String {
        code(&format!("%{}", self.function.block_name(block)))
    }

    fn value(&self, value: Value, user: Option<Value>) -> Option<Sections> {
        let function = &self.function;
        let heading = block("llvm", &format!("{} %{}", function.body[value].ty, function.value_name(value)));
        let (verdict, start) = match user.and_then(|user| temporal_cause(function, value, user)) {
            Some(branch) => (
                "Uniform in its loop, but **temporally divergent** here: lanes leave the loop at different times.",
                Some(branch),
            ),
            None if function.uniformity()?.is_divergent(value) => ("**Divergent**", Some(value)),
            None => ("**Uniform**: all active lanes have the same value.", None),
        };
        Some(vec![
            Some(heading),
            Some(verdict.to_owned()),
            start.and_then(|start| self.causes(start)),
            self.machine_code(value),
        ])
    }

    fn causes(&self, start: Value) -> Option<String> {
        let function = &self.function;
        let links: Vec<_> =
            function.uniformity()?.chain(start).filter(|&(link, _)| function.is_written(link)).collect();
        let skipped =
            if links.len() > MOST_LINKS + 1 { MOST_LINKS / 2..links.len() - MOST_LINKS / 2 } else { 0..0 };
        let mut text = String::new();
        for (index, &(link, cause)) in links.iter().enumerate() {
            if !skipped.contains(&index) {
                let (subject, reason) = (function.subject(link, code), function.reason(cause, code));
                let quote = cause.previous().is_none().then(|| format!(": {}", code(&function.quote(link))));
                _ = writeln!(text, "- {}: {subject} {reason}{}", self.link(link), quote.unwrap_or_default());
            } else if index == skipped.start {
                _ = writeln!(text, "- {} more steps", skipped.len());
            }
        }
        text.pop().map(|_| text)
    }

    fn branch(&self, value: Value, block: BlockId) -> Option<Sections> {
        if !self.function.uniformity()?.has_divergent_branch(block) {
            return Some(vec![
                Some("**Uniform branch**: all active lanes go the same way.".to_owned()),
                self.machine_code(value),
            ]);
        }
        let meeting = match queries::post_dominators(self.view.db, self.function.item)?.ipdom(block) {
            Some(join) => format!("All lanes meet again at {}.", self.block_name(join)),
            None => "No block has all lanes meet again.".to_owned(),
        };
        Some(vec![
            Some(format!("**Divergent branch**. {meeting}")),
            self.causes(value),
            self.machine_code(value),
        ])
    }

    fn block(&self, id: BlockId) -> Option<Sections> {
        let (db, function) = (self.view.db, &self.function);
        let (tree, loops, uniformity) =
            (queries::dominators(db, function.item)?, function.loops()?, function.uniformity()?);
        let place = match tree.idom(id) {
            Some(above) => format!("its immediate dominator is {}", self.block_name(above)),
            None if tree.is_reachable(id) => "it is the entry".to_owned(),
            None => "it is unreachable".to_owned(),
        };
        let in_loop = loops.innermost(id).map(|own| {
            let header = loops.header(own);
            let role = if header == id {
                "It heads a loop".to_owned()
            } else {
                format!("It is in the loop of {}", self.block_name(header))
            };
            let trips = match (
                loops.trip_count(function.body, tree, own),
                loops.max_trip_count(function.body, tree, own),
            ) {
                (Some(count), _) => format!("trip count {count}"),
                (_, Some(count)) => format!("trip count at most {count}"),
                _ => "trip count unknown".to_owned(),
            };
            let exit =
                if uniformity.has_divergent_exit(own) { " Lanes leave it at different times." } else { "" };
            format!("{role}: depth {}, {trips}.{exit}", loops.depth(own))
        });
        let join = uniformity
            .is_divergent_join(id)
            .then(|| "Lanes that a divergent branch parted meet here.".to_owned());
        Some(vec![Some(format!("Block {}: {place}.", self.block_name(id))), in_loop, join])
    }

    /// Nothing until the background thread has compiled the present text.
    fn machine_code(&self, value: Value) -> Option<String> {
        let (built, name) = (self.view.fresh()?, self.function.body.global.name);
        let origin = Some(Origin { function: name, value });
        let mut holders = built.function(name).into_iter().chain(&built.functions);
        let Some(holder) =
            holders.find(|function| function.code.lines.iter().any(|line| line.origin == origin))
        else {
            let is_instruction = self.function.body[value].block.is_some();
            return built
                .function(name)
                .filter(|_| is_instruction)
                .map(|_| "It has no machine instruction of its own.".to_owned());
        };
        let mut lines: Vec<String> = assembly::lines(&holder.code)
            .filter(|line| line.0 == origin)
            .map(|line| line.1.trim().to_owned())
            .collect();
        let register = assembly::result_register(&holder.code, origin)
            .filter(|_| self.function.body[value].ty != Type::Void);
        if lines.len() > MOST_INSTRUCTIONS {
            let more = format!("; and {} more", lines.split_off(MOST_INSTRUCTIONS).len());
            lines.push(more);
        }
        let inlined =
            (holder.name != name).then(|| format!(", inlined into {}", code(&format!("@{}", holder.name))));
        let register = register.map(|register| format!(", it ends in {}", code(&register)));
        let target = holder.code.target.name();
        Some(format!(
            "On {target}{}{}:\n{}",
            inlined.unwrap_or_default(),
            register.unwrap_or_default(),
            block("asm", &lines.join("\n"))
        ))
    }
}
