//! A transformed body, with the names, spellings and metadata of the text that it came from.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};
use wavec_ir_syntax::{Kind, Node, TextRange, TextSize, ast, name_of, quote_name};

use super::instructions::Printer;
use super::rewrite::Rewrite;
use crate::db::{self, Db, Item, SourceMap};
use crate::ir::{BlockId, Body, Dense, Inst, Op, Origin, Symbol, Type, Value};
use crate::spelling::FLAG_ATTACHMENTS;

/// A function as it is written.
struct Written<'a> {
    body: &'a Body,
    map: &'a SourceMap,
    text: &'a str,
    nodes: FxHashMap<TextSize, Node<'a>>,
}

impl<'a> Written<'a> {
    fn new(db: &'a dyn Db, item: Item) -> Option<Self> {
        let statements = ast::Function::of(db::syntax_root(db, item))?.body?.children();
        let nodes = statements.map(|node| (node.range().start(), node)).collect();
        Some(Written { body: db::body(db, item)?, map: db::source_map(db, item), text: item.text(db), nodes })
    }

    fn node(&self, value: Value) -> Option<Node<'a>> {
        self.nodes.get(&self.map.span(value)?.start()).copied()
    }

    fn name(&self, value: Value) -> Option<String> {
        self.map.value_name(self.text, value)
    }
}

/// Makes the changes to a body that is printed as it is written.
pub(super) fn respell(db: &dyn Db, item: Item, rewrite: &mut Rewrite) {
    let Some(written) = Written::new(db, item) else { return };
    for value in written.map.values() {
        if let Some(node) = written.node(value) {
            rewrite.spell_alignment(node, written.body[value].op);
        }
    }
}

/// Hands out names that are not taken.
#[derive(Default)]
struct Names {
    taken: FxHashSet<String>,
    next_number: u32,
    next_suffix: u32,
}

impl Names {
    /// The name as it is written. A number gives the next number, since numbers must rise.
    fn like(&mut self, written: Option<String>) -> String {
        let Some(written) = written.filter(|name| name.parse::<u32>().is_err()) else {
            self.next_number += 1;
            return format!("%{}", self.next_number - 1);
        };
        let base = name_of(&format!("%{written}")).into_owned();
        let mut name = base.clone();
        while name.parse::<u32>().is_ok() || !self.taken.insert(name.clone()) {
            self.next_suffix += 1;
            name = format!("{base}.{}", self.next_suffix);
        }
        format!("%{}", quote_name(&name))
    }
}

pub(super) struct Function<'a> {
    printer: Printer<'a>,
    names: Names,
    /// This function, and those that were inlined into it.
    sources: FxHashMap<Symbol, Option<Written<'a>>>,
    /// How many instructions derive from each written one.
    copies: FxHashMap<Origin, u32>,
}

impl<'a> Function<'a> {
    pub fn new(db: &'a dyn Db, item: Item, body: &'a Body) -> Self {
        let (mut sources, mut copies) = (FxHashMap::default(), FxHashMap::default());
        sources.insert(body.global.name, Written::new(db, item));
        for origin in body.placed().filter_map(|value| body[value].origin) {
            *copies.entry(origin).or_default() += 1;
            let written = || Written::new(db, item.file(db).global(db, origin.function)?);
            sources.entry(origin.function).or_insert_with(written);
        }
        let printer = Printer { body, values: vec![String::new(); body.insts.len()], blocks: Vec::new() };
        let mut function = Function { printer, names: Names::default(), sources, copies };
        function.name_everything();
        function
    }

    fn own(&self) -> Option<&Written<'a>> {
        self.sources[&self.printer.body.global.name].as_ref()
    }

    /// Where an instruction came from: the function, the value there, and its syntax.
    fn source(&self, value: Value) -> Option<(&Written<'a>, Value, Node<'a>)> {
        let origin = self.printer.body[value].origin?;
        let written = self.sources.get(&origin.function)?.as_ref()?;
        Some((written, origin.value, written.node(origin.value)?))
    }

    fn name_everything(&mut self) {
        let body = self.printer.body;
        // The header stays as it is written, so the parameters keep their names and numbers.
        for (index, &param) in body.params.iter().enumerate() {
            let name = self.own().and_then(|own| own.name(Value::from_index(index))).unwrap_or_default();
            match name.parse::<u32>() {
                Ok(number) => self.names.next_number = number + 1,
                Err(_) => _ = self.names.taken.insert(name_of(&format!("%{name}")).into_owned()),
            }
            self.printer.values[param.index()] = format!("%{name}");
        }
        let same_shape = self.own().is_some_and(|own| {
            own.body
                .blocks
                .values()
                .map(|block| &block.succs)
                .eq(body.blocks.values().map(|block| &block.succs))
        });
        for (id, block) in body.blocks.iter() {
            let name = self.block_name(id, same_shape);
            self.printer.blocks.push(self.names.like(name));
            for &value in block.insts.iter().filter(|&&value| body[value].ty != Type::Void) {
                let source =
                    self.source(value).filter(|(written, old, _)| written.body[*old].ty == body[value].ty);
                let name = source.and_then(|(written, old, _)| written.name(old));
                // The steps that build a vector or an aggregate take numbers before its own.
                if body[value].op == Op::Build {
                    self.names.next_number += body[value].args.len().saturating_sub(1) as u32;
                }
                self.printer.values[value.index()] =
                    self.names.like(name.filter(|_| body[value].op != Op::Build));
            }
        }
    }

    /// Blocks have no origin, so a block is named after the one that its first instruction came from.
    fn block_name(&self, block: BlockId, same_shape: bool) -> Option<String> {
        if same_shape || block == Body::ENTRY {
            return self.own().and_then(|own| own.map.block_name(own.text, block));
        }
        let (written, old, _) =
            self.printer.body[block].insts.iter().find_map(|&value| self.source(value))?;
        written.map.block_name(written.text, written.body[old].block?)
    }

    /// From the opening brace to the closing one.
    pub fn text(&self) -> String {
        let (mut text, mut location) = (String::from("{\n"), String::new());
        for (id, block) in self.printer.body.blocks.iter() {
            let name = &self.printer.blocks[id.index()][1..];
            if id != Body::ENTRY || name.parse::<u32>().is_err() {
                let _ = writeln!(text, "{}{name}:", if id == Body::ENTRY { "" } else { "\n" });
            }
            for &value in block.insts.iter().filter(|&&value| !self.is_part_of_old_barrier(value)) {
                let instruction = self.as_written(value).unwrap_or_else(|| self.afresh(value));
                let _ = writeln!(text, "  {instruction}{}", self.attachments(value, &mut location));
            }
        }
        text + "}"
    }

    fn is_part_of_old_barrier(&self, value: Value) -> bool {
        matches!(self.printer.body[value].op, Op::Fence(_))
            && self.source(value).is_some_and(|(written, old, _)| {
                let block = self.printer.body[value].block.map(|block| &self.printer.body[block].insts);
                let is_barrier = |&other: &Value| {
                    let inst = &self.printer.body[other];
                    inst.op == written.body[old].op && inst.origin == self.printer.body[value].origin
                };
                matches!(written.body[old].op, Op::Intrinsic(_))
                    && block.is_some_and(|insts| insts.iter().any(is_barrier))
            })
    }

    fn afresh(&self, value: Value) -> String {
        let Inst { op: Op::Build, ty, args, .. } = &self.printer.body[value] else {
            return self.printer.instruction(value);
        };
        let last: usize = self.printer.values[value.index()][1..].parse().unwrap_or_default();
        if args.is_empty() {
            return format!("%{last} = freeze {ty} zeroinitializer");
        }
        let (opcode, index_type) =
            if ty.is_vector() { ("insertelement", "i32 ") } else { ("insertvalue", "") };
        let step = |(index, &member): (usize, &Value)| {
            let number = last + 1 + index - args.len();
            let so_far = if index == 0 { "poison".to_owned() } else { format!("%{}", number - 1) };
            format!(
                "%{number} = {opcode} {ty} {so_far}, {}, {index_type}{index}",
                self.printer.operand(member)
            )
        };
        args.iter().enumerate().map(step).collect::<Vec<_>>().join("\n  ")
    }

    /// The written text with new names, if the instruction differs from it in nothing else.
    fn as_written(&self, value: Value) -> Option<String> {
        let (written, old, node) = self.source(value)?;
        let (now, then) = (&self.printer.body[value], &written.body[old]);
        let names_blocks = node.child(Kind::BlockName).is_some();
        if (names_blocks && !matches!(now.op, Op::Foreign(_)))
            || (now.op, now.ty, now.flags, now.notes, now.args.len())
                != (then.op, then.ty, then.flags, then.notes, then.args.len())
        {
            return None;
        }
        let constants = Printer { body: written.body, values: Vec::new(), blocks: Vec::new() };
        let mut renamed = FxHashMap::default();
        for (&new, &old) in now.args.iter().zip(&then.args) {
            let text = self.printer.value(new);
            let agrees = match written.name(old) {
                Some(name) => {
                    *renamed.entry(name_of(&format!("%{name}")).into_owned()).or_insert_with(|| text.clone())
                        == text
                }
                None => written.body.is_constant(old) && constants.value(old) == text,
            };
            if !agrees || self.printer.body[new].ty != written.body[old].ty {
                return None;
            }
        }
        let mut rewrite = Rewrite::new(node);
        rewrite.spell_alignment(node, now.op);
        for token in node.descendants_of(Kind::Local) {
            rewrite.replace(token.range(), renamed.get(&*token.name())?.clone());
        }
        for (token, succ) in node.children_of(Kind::BlockName).zip(&self.printer.body[now.block?].succs) {
            rewrite.replace(token.range(), self.printer.blocks[succ.index()].clone());
        }
        let instruction = ast::Instruction::of(node)?;
        let start = instruction.tail.unwrap_or(instruction.opcode).range().start();
        rewrite.replace(TextRange::new(node.range().start(), start), String::new());
        if let Some(first) = node.child(Kind::Attachment) {
            rewrite.replace(TextRange::new(first.range().start(), node.range().end()), String::new());
        }
        let result = if now.ty == Type::Void {
            String::new()
        } else {
            format!("{} = ", self.printer.values[value.index()])
        };
        Some(result + rewrite.finish().trim_end_matches([',', ' ', '\n']))
    }

    /// The written attachments that still hold. `location` is the last `!dbg` of this function.
    fn attachments(&self, value: Value, location: &mut String) -> String {
        let now = &self.printer.body[value];
        let Some((written, old, node)) = self.source(value) else {
            return self.printer.notes(value) + location;
        };
        let then = &written.body[old];
        let is_own = written.body.global == self.printer.body.global;
        let is_sole = is_own && now.origin.is_some_and(|origin| self.copies[&origin] == 1);
        let same = (now.op, now.ty, now.notes) == (then.op, then.ty, then.notes);
        let mut text = if same { String::new() } else { self.printer.notes(value) };
        for (attachment, node) in node.children().filter_map(|node| Some((ast::Attachment::of(node)?, node)))
        {
            let holds = match attachment.name {
                "dbg" => false,
                "alias.scope" | "noalias" | "DIAssignID" => same && is_sole,
                "llvm.loop" => same && is_own,
                name => {
                    same && FLAG_ATTACHMENTS
                        .iter()
                        .all(|&(flag_name, flag)| flag_name != name || now.flags.contains(flag))
                }
            };
            if holds {
                text = text + ", " + node.text();
            } else if attachment.name == "dbg" && is_own {
                *location = format!(", {}", node.text());
            }
        }
        let has_location =
            node.children().filter_map(ast::Attachment::of).any(|attachment| attachment.name == "dbg");
        if has_location { text + location } else { text }
    }

    /// The name, the result and the parameters of each intrinsic that is not printed as it was written.
    pub fn intrinsics(&self) -> impl Iterator<Item = (String, Type, Vec<Type>)> {
        let body = self.printer.body;
        body.placed().filter_map(move |value| {
            let (name, params) = self.printer.intrinsic_name(&body[value])?;
            self.as_written(value).is_none().then_some((name, body[value].ty, params))
        })
    }
}
