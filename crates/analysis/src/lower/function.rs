//! A function's local names and blocks.
//!
//! A first pass gives each instruction its value and each name its meaning, so that the second can
//! lower any use, and so that the written instructions are the body's first values, in order.

use la_arena::Arena;
use rustc_hash::FxHashMap;
use wavec_ir_syntax::{Children, Kind, Node, TextRange, Word, ast};

use super::calls::{self, Callee};
use super::locals::{Local, Locals, number};
use super::phis::Incoming;
use super::text_map::TextMap;
use super::{Context, Failed, Header, Lower};
use crate::db::{Diagnostic, LocalName, Source, SourceMap};
use crate::ir::{Args, BlockId, Body, Dense, Flags, Global, Inst, Interned, Op, Origin, Symbol, Type, Value};
use crate::verify;

/// A use of a value whose type is not known yet.
struct Forward<'a> {
    user: Value,
    value: Value,
    ty: Type,
    token: Node<'a>,
}

pub(super) struct Lowerer<'a> {
    pub cx: Context<'a>,
    pub body: Body,
    pub source_map: SourceMap,
    pub globals: TextMap<'a, &'a Header>,
    pub callees: TextMap<'a, Callee>,
    pub phis: Vec<Value>,
    pub incoming: Vec<Incoming<'a>>,
    pub in_constant: bool,
    /// How many more 32-bit words the item's constants may expand to.
    pub expansion_left: usize,
    /// The instruction being lowered, and its block.
    pub current: Value,
    pub block: BlockId,
    /// What an old intrinsic needs after the instruction itself.
    pub trailer: Option<Inst>,
    /// For each written value, whether it failed to lower. Its users are not blamed for that.
    pub broken: Vec<bool>,
    /// Instructions whose own type is known, but whose operands are faulty.
    pub unverified: Vec<Value>,
    name: Symbol,
    locals: Locals<'a>,
    next_number: u32,
    forward: Vec<Forward<'a>>,
    /// False if a terminator is missing or broken.
    edges_known: bool,
}

/// What stands for an instruction until it is lowered, or for good if that fails.
const UNLOWERED: Inst = Inst {
    op: Op::Poison,
    ty: Type::Void,
    args: Args::new_const(),
    flags: Flags::empty(),
    notes: None,
    block: None,
    origin: None,
};

#[inline]
fn is_terminator(opcode: Word) -> bool {
    matches!(opcode, Word::Br | Word::Ret | Word::Switch | Word::Unreachable)
        || verify::is_foreign_terminator(opcode)
}

fn has_result(mut instruction: ast::Instruction) -> bool {
    match instruction.opcode.word() {
        Word::Call | Word::Invoke | Word::CallBr => {
            ast::Call::take(&mut instruction.rest).is_some_and(|call| !call.returns_void())
        }
        Word::CatchSwitch => true,
        opcode => !matches!(opcode, Word::Store | Word::Fence) && !is_terminator(opcode),
    }
}

impl<'a> Lowerer<'a> {
    pub fn new(cx: Context<'a>, global: Interned<Global>, source_map: SourceMap, text_bytes: usize) -> Self {
        Lowerer {
            cx,
            body: Body::new(global),
            source_map,
            globals: TextMap::default(),
            callees: TextMap::default(),
            phis: Vec::new(),
            incoming: Vec::new(),
            in_constant: false,
            expansion_left: super::constants::expansion_limit(text_bytes),
            current: Value::from_index(0),
            block: Body::ENTRY,
            trailer: None,
            broken: Vec::new(),
            unverified: Vec::new(),
            name: global.name,
            locals: Locals::default(),
            next_number: 0,
            forward: Vec::new(),
            edges_known: true,
        }
    }

    pub fn function(&mut self, function: ast::Function<'a>) {
        let Some(body) = function.body else { return };
        let statements = body.children().count();
        self.reserve(statements);
        for (index, parameter) in function.parameters().enumerate() {
            let name = self.define(parameter.child(Kind::Definition), Local::Value(Value::from_index(index)));
            self.source_map.values.push(Source { span: parameter.range(), name, location: None });
        }
        let mut instructions = Vec::with_capacity(statements);
        self.declare(body, &mut instructions);
        self.broken = vec![false; self.body.insts.len()];
        for (node, value, block) in instructions {
            (self.current, self.block) = (value, block);
            self.statement(node);
        }
        for property in function.header.children_of(Kind::Property) {
            let mut parts = property.children();
            if let (Some(_), Some(ty), Some(value)) = (parts.next(), parts.eat_type(), parts.next()) {
                let _ = self.cx.ty(ty).and_then(|ty| self.constant(value, ty));
            }
        }
        if self.edges_known {
            self.connect_phis();
        }
        self.check_forward_uses();
        self.verify(body);
    }

    fn reserve(&mut self, statements: usize) {
        self.source_map.values.reserve_exact(statements + self.body.params.len());
        self.locals.reserve(statements + self.body.params.len() + 1);
        // Growing would copy the arena and double it. Constants seldom need more than this.
        let room = Arena::with_capacity(statements + statements / 8 + self.body.params.len() + 16);
        for (_, param) in std::mem::replace(&mut self.body.insts, room) {
            self.body.insts.alloc(param);
        }
    }

    /// The first pass.
    fn declare(&mut self, body: Node<'a>, instructions: &mut Vec<(Node<'a>, Value, BlockId)>) {
        let (mut open, mut after_error) = (None, false);
        let (mut debug, mut block_start) = (Vec::new(), 0);
        for node in body.children() {
            let instruction = ast::Instruction::of(node);
            match node.kind() {
                Kind::Label => {
                    self.require_closed(open, after_error);
                    open = Some(self.open_block(Some(node), node.range()));
                }
                Kind::DebugRecord => debug.push(node),
                Kind::Instruction if instruction.as_ref().is_some_and(calls::is_debug_call) => {
                    debug.push(node)
                }
                Kind::Instruction | Kind::BrokenInstruction => {
                    let block = open.unwrap_or_else(|| self.open_block(None, node.range()));
                    let value = self.body.insts.alloc(UNLOWERED);
                    let written = match &instruction {
                        Some(instruction) => instruction.result,
                        None => node.children().eat(Kind::Definition),
                    };
                    let name = match written {
                        None if !instruction.clone().is_some_and(has_result) => LocalName::None,
                        _ => self.define(written, Local::Value(value)),
                    };
                    self.source_map.values.push(Source { span: node.range(), name, location: None });
                    let span = &mut self.source_map.blocks[block.index()].span;
                    *span = span.cover(node.range());
                    instructions.push((node, value, block));
                    open = Some(block);
                    if instruction.is_some_and(|instruction| is_terminator(instruction.opcode.word())) {
                        self.body[block].insts.reserve_exact(instructions.len() - block_start);
                        (open, block_start) = (None, instructions.len());
                    }
                }
                _ => {}
            }
            after_error = matches!(node.kind(), Kind::BrokenInstruction | Kind::Error);
        }
        self.require_closed(open, after_error);
        debug.into_iter().for_each(|node| self.check_debug_operands(node));
        if self.body.blocks.is_empty() {
            self.edges_known = false;
            self.cx.error(body.range(), "a function body needs at least one block");
        }
    }

    fn open_block(&mut self, label: Option<Node<'a>>, span: TextRange) -> BlockId {
        let block = self.body.add_block();
        let name = self.define(label, Local::Block(block));
        self.source_map.blocks.push(Source { span, name, location: None });
        block
    }

    fn require_closed(&mut self, open: Option<BlockId>, after_error: bool) {
        let Some(block) = open else { return };
        self.edges_known = false;
        if !after_error {
            let span = self.source_map.blocks[block.index()].span;
            let last = self
                .source_map
                .values
                .last()
                .map(|source| source.span)
                .filter(|&last| span.contains_range(last));
            self.cx.error(
                last.unwrap_or(span),
                "this block does not end in a terminator, such as `br` or `ret`",
            );
        }
    }

    #[inline(always)]
    fn define(&mut self, token: Option<Node<'a>>, local: Local) -> LocalName {
        match token {
            Some(token) => {
                self.define_written(token, local);
                LocalName::Written(token.range())
            }
            None => LocalName::Implied(self.define_implied(local)),
        }
    }

    fn define_implied(&mut self, local: Local) -> u32 {
        let number = self.next_number;
        self.locals.define_number(number, local);
        self.next_number = number.saturating_add(1);
        number
    }

    #[inline(never)]
    fn define_written(&mut self, token: Node<'a>, local: Local) {
        let earlier = match number(token) {
            Some(number) => {
                let earlier = Some(self.locals.define_number(number, local)).filter(|&first| first != local);
                if number < self.next_number && earlier.is_none() {
                    self.falling_number(token);
                }
                self.next_number = number.saturating_add(1);
                earlier
            }
            None => Some(self.locals.define_name(token, local)).filter(|&first| first != local),
        };
        if let Some(earlier) = earlier {
            self.defined_twice(token, earlier);
        }
    }

    #[cold]
    fn falling_number(&mut self, token: Node) {
        self.cx.error(
            token.range(),
            format!("numbers must rise: this one must be {} or more", self.next_number),
        );
    }

    #[cold]
    fn defined_twice(&mut self, token: Node, earlier: Local) {
        let error = Diagnostic::error(token.range(), format!("`%{}` is defined twice", token.name()));
        self.cx.report(error.with_note(self.span_of(earlier), "it is first defined here"));
    }

    fn span_of(&self, local: Local) -> Option<TextRange> {
        match local {
            Local::Value(value) => self.source_map.definition(value).or(self.source_map.span(value)),
            Local::Block(block) => self.source_map.label(block).or(self.source_map.block_span(block)),
        }
    }

    #[inline(always)]
    fn local(&mut self, token: Node<'a>) -> Lower<Local> {
        self.locals.find(token).ok_or_else(|| self.undefined(token))
    }

    #[cold]
    fn undefined(&mut self, token: Node) -> Failed {
        let is_block = token.kind() == Kind::BlockName;
        let what = if is_block { "undefined block" } else { "undefined value" };
        self.cx.unknown(token, what, self.locals.names(is_block))
    }

    pub fn check_debug_operands(&mut self, node: Node<'a>) {
        node.descendants_of(Kind::Local).for_each(|token| _ = self.local(token));
    }

    pub fn block_named(&mut self, token: Node<'a>) -> Lower<BlockId> {
        match self.local(token)? {
            Local::Block(block) => Ok(block),
            Local::Value(_) => {
                Err(self.cx.error(token.range(), format!("`{}` is a value, not a block", token.text())))
            }
        }
    }

    #[cold]
    pub fn wrong_type(&mut self, token: Node, own: Type, written: Type) -> Failed {
        self.cx.error(
            token.range(),
            format!("`{}` has the type `{own}`, but is used as `{written}`", token.text()),
        )
    }

    /// A value of the type `ty`. A faulty name gives poison, so that the instruction's other faults are found.
    #[inline(always)]
    pub fn value(&mut self, node: Node<'a>, ty: Type) -> Lower<Value> {
        if node.kind() != Kind::Local || self.in_constant {
            return self.constant(node, ty);
        }
        Ok(self.named_value(node, ty))
    }

    #[inline(never)]
    fn named_value(&mut self, token: Node<'a>, ty: Type) -> Value {
        match self.local(token) {
            Ok(Local::Value(value)) if value.index() >= self.current.index() => {
                self.forward.push(Forward { user: self.current, value, ty, token });
                value
            }
            Ok(Local::Value(value)) if self.body[value].ty == ty && !self.broken[value.index()] => value,
            local => self.unsuited_local(token, local, ty),
        }
    }

    #[cold]
    fn unsuited_local(&mut self, token: Node, local: Lower<Local>, ty: Type) -> Value {
        match local {
            Ok(Local::Value(value)) => self.blame_use(token, value, ty),
            Ok(Local::Block(_)) if ty == Type::Label => {
                return self.body.constant(Op::Foreign("label".into()), ty, &[]);
            }
            Ok(Local::Block(_)) => _ = self.wrong_type(token, Type::Label, ty),
            Err(Failed) => {}
        }
        self.body.poison(ty)
    }

    fn blame_use(&mut self, token: Node, value: Value, ty: Type) {
        if !self.broken[value.index()] {
            self.wrong_type(token, self.body[value].ty, ty);
            let note = (self.span_of(Local::Value(value)), "it is defined here".to_owned());
            self.cx.diagnostics.last_mut().into_iter().for_each(|error| error.notes.push(note.clone()));
        }
    }

    fn check_forward_uses(&mut self) {
        for Forward { user, value, ty, token } in std::mem::take(&mut self.forward) {
            if self.body[value].ty != ty || self.broken[value.index()] {
                self.blame_use(token, value, ty);
                self.unverified.push(user);
            }
        }
        self.unverified.iter().for_each(|user| self.broken[user.index()] = true);
    }

    /// A type and a value of it.
    #[inline]
    pub fn operand(&mut self, parts: &mut Children<'a>) -> Lower<(Type, Value)> {
        let (ty, value) = (self.cx.next(parts)?, self.cx.next(parts)?);
        let ty = self.cx.ty(ty)?;
        Ok((ty, self.value(value, ty)?))
    }

    fn statement(&mut self, node: Node<'a>) {
        let (value, instruction) = (self.current, ast::Instruction::of(node));
        let opcode = instruction.as_ref().map_or(Word::Other, |instruction| instruction.opcode.word());
        let lowered = match instruction {
            Some(instruction) if node.kind() == Kind::Instruction => self.instruction(instruction),
            _ => Err(Failed),
        };
        if lowered.is_err() {
            self.cx.give_up();
            self.broken[value.index()] = true;
            self.edges_known &= !is_terminator(opcode);
        }
        if matches!(self.body[value].ty, Type::Void)
            && let Some(name) = self.source_map.definition(value)
            && !std::mem::replace(&mut self.broken[value.index()], true)
        {
            self.cx.error(name, "this instruction has no result, so it cannot have a name");
        }
        self.place(value);
        if let Some(inst) = self.trailer.take() {
            self.helper(inst);
        }
    }

    #[inline(always)]
    fn place(&mut self, value: Value) {
        let origin = Some(Origin { function: self.name, value: self.current });
        let inst = &mut self.body[value];
        (inst.block, inst.origin) = (Some(self.block), origin);
        self.body[self.block].insts.push(value);
    }

    /// Places an instruction that is not written, with the origin of the current one.
    pub fn helper(&mut self, inst: Inst) -> Value {
        let value = self.body.insts.alloc(inst);
        self.place(value);
        value
    }

    fn verify(&mut self, body: Node<'a>) {
        let triple = self.cx.module().triple.as_deref();
        let scope = verify::Lowered {
            skipped: &self.broken,
            edges_known: self.edges_known,
            for_amdgpu: triple.is_some_and(|triple| triple.starts_with("amdgcn")),
        };
        let faults = verify::lowered_faults(&self.body, &scope);
        if !faults.is_empty() {
            self.report_faults(body, faults);
        }
    }

    #[cold]
    fn report_faults(&mut self, body: Node<'a>, faults: Vec<verify::Fault>) {
        let nodes: FxHashMap<TextRange, Node> = body.children().map(|node| (node.range(), node)).collect();
        for fault in faults {
            let written = self.body[fault.value].origin.map_or(fault.value, |origin| origin.value);
            let span = self.source_map.span(written).unwrap_or(body.range());
            let error = match fault.operand {
                None => Diagnostic::error(span, fault.message),
                Some(operand) => {
                    let mut uses =
                        nodes.get(&span).into_iter().flat_map(|node| node.descendants_of(Kind::Local));
                    let token = uses.find(|&token| self.locals.find(token) == Some(Local::Value(operand)));
                    let name = token.map_or("an operand".to_owned(), |token| format!("`{}`", token.text()));
                    Diagnostic::error(token.map_or(span, Node::range), format!("{name} {}", fault.message))
                        .with_note(self.span_of(Local::Value(operand)), "it is defined here")
                }
            };
            self.cx.report(error);
        }
    }
}
