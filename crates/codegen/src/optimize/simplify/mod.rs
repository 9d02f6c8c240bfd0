//! One walk down the dominator tree that folds each instruction or finds its earlier twin.
//!
//! A rule returns the value that replaces the instruction. What it builds goes through the same
//! steps, to a fixed depth, so there is no second round.

mod casts;
mod choices;
mod integers;
mod intrinsics;
mod memory;
mod vectors;

use std::mem::discriminant;

use wavec_analysis::flow::DomTree;
use wavec_analysis::intrinsics::Effects;
use wavec_analysis::ir::{
    Args, BinOp, BlockId, Body, CallingConvention, Cast, Dense, Flags, Inst, Op, Origin, Type, Value,
};

use super::facts::Facts;
use super::known_bits::KnownBits;
use super::numbering::Numbering;
use crate::context::Context;
use intrinsics::is_hint;

/// How deep rules may apply to what other rules build.
const MAX_DEPTH: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// The result is printed as LLVM IR, which may be compiled for another GPU.
    Portable,
    Early,
    /// The body is legal and must stay so. Poison is some value now, and does not spread.
    Legal,
}

/// What the walk remembers about a value.
#[derive(Clone, Copy, Default)]
struct Record {
    /// An estimate, for rules that pay only if they make an argument dead.
    uses: u32,
    /// For a result that depends on memory or on the active lanes, the state that it was found in.
    state: u32,
    /// In a legal body: it follows from a kernel's arguments alone, so the scalar unit will compute it.
    is_scalar: bool,
    /// For a condition, the last branch on it. For a pointer, the last plain load or store through it.
    last_user: Option<Value>,
}

struct Simplifier<'a> {
    body: &'a mut Body,
    context: &'a Context,
    dom: &'a DomTree,
    stage: Stage,
    known: KnownBits,
    numbering: Numbering,
    records: Vec<Record>,
    memory: memory::States,
    block: BlockId,
    kept: Vec<Value>,
    origin: Option<Origin>,
    depth: u32,
    decided_a_branch: bool,
}

pub(super) struct Outcome {
    pub known: KnownBits,
    /// Some branch has a constant condition now.
    pub decided_a_branch: bool,
}

/// The caller removes dead code.
pub(super) fn simplify(body: &mut Body, dom: &DomTree, context: &Context, stage: Stage) -> Outcome {
    let mut records = Vec::with_capacity(body.insts.len() + body.insts.len() / 4);
    records.resize(body.insts.len(), Record::default());
    let is_kernel = body.signature().convention == CallingConvention::Kernel;
    body.params.iter().for_each(|param| records[param.index()].is_scalar = is_kernel);
    body.placed().for_each(|value| body[value].args.iter().for_each(|arg| records[arg.index()].uses += 1));
    let placed = body.blocks.values().map(|block| block.insts.len()).sum();
    let mut simplifier = Simplifier {
        known: KnownBits::of_operands(body, context),
        numbering: Numbering::with_capacity(placed),
        records,
        memory: memory::States::new(body),
        body,
        context,
        dom,
        stage,
        block: Body::ENTRY,
        kept: Vec::with_capacity(placed),
        origin: None,
        depth: 0,
        decided_a_branch: false,
    };
    let order = dom.preorder();
    order.iter().for_each(|&block| simplifier.visit_block(block));
    simplifier.fold_loop_phis(&order);
    Outcome { known: simplifier.known, decided_a_branch: simplifier.decided_a_branch }
}

impl Simplifier<'_> {
    fn visit_block(&mut self, block: BlockId) {
        self.block = block;
        self.memory.enter(self.body, block);
        for index in 0..self.body[block].insts.len() {
            let value = self.body[block].insts[index];
            let inst = &self.body[value];
            if inst.block != Some(block) {
                continue;
            }
            self.origin = inst.origin;
            self.body.resolve_args(value);
            let result = self.visit(value);
            if result != value {
                self.records[result.index()].uses += self.records[value.index()].uses.saturating_sub(1);
                self.body.replace(value, result);
            }
        }
        self.memory.leave(block);
        self.body[block].insts.clear();
        self.body[block].insts.append(&mut self.kept);
    }

    /// Keeps or removes `value` and returns it, or returns what replaces it.
    fn visit(&mut self, value: Value) -> Value {
        if let Some(result) = self.fold(value) {
            return result;
        }
        let body = &*self.body;
        let inst = &body[value];
        let bits = self.known.derive(body, value, inst).and_then(|facts| facts.as_constant());
        let effects = body.effects_of(inst);
        if self.stage == Stage::Legal && matches!(inst.op, Op::Binary(_) | Op::Cast(_)) {
            self.records[value.index()].is_scalar = inst.args.iter().all(|&arg| self.is_scalar(arg));
        }
        if matches!(inst.op, Op::Binary(_))
            && matches!(inst.ty, Type::I64)
            && self.depth <= MAX_DEPTH
            && let Some(narrow) = self.narrow(value)
        {
            return narrow;
        }
        if effects.has_side_effects() {
            self.note_effect(value);
        } else if let Some(bits) = bits.filter(|_| self.ty(value).is_int()) {
            return self.constant(self.ty(value), bits);
        } else if let Some(twin) = self.twin(value, effects) {
            return twin;
        }
        self.kept.push(value);
        value
    }

    fn fold(&mut self, value: Value) -> Option<Value> {
        let first = self.body[value].args.first().copied();
        if first.is_some_and(|first| self.body[first].block.is_none())
            && let Some(constant) = self.fold_constants(value)
        {
            return Some(constant);
        }
        if self.depth > MAX_DEPTH {
            return None;
        }
        let inst = &self.body[value];
        match inst.op {
            Op::Binary(op) => self.fold_binary(value, op),
            Op::FNeg => self.operand_of(first?, Op::FNeg),
            Op::ICmp(_) => self.fold_comparison(value),
            Op::Cast(cast) => self.fold_cast(cast, inst.flags, first?, inst.ty),
            Op::Select => self.fold_select(value),
            Op::Freeze => self.fold_freeze(value),
            Op::Phi => self.fold_phi(value),
            Op::PtrAdd => self.fold_address(value),
            Op::Build => self.fold_build(value),
            Op::ExtractElement => self.fold_extract(value),
            Op::InsertElement => self.fold_insert(value),
            Op::Shuffle => self.fold_shuffle(value),
            Op::ExtractValue => self.fold_member(value),
            Op::Load(access) if access.is_simple() => self.forward_load(value),
            Op::Intrinsic(intrinsic) if is_hint(intrinsic) => {
                self.body.remove(value);
                Some(value)
            }
            Op::Intrinsic(intrinsic) => self.fold_intrinsic(value, intrinsic),
            Op::CondBr | Op::Switch => {
                self.fold_branch(value);
                None
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn fold_constants(&mut self, value: Value) -> Option<Value> {
        let body = &*self.body;
        let is_plain =
            |&arg: &Value| body[arg].block.is_none() && matches!(body[arg].op, Op::Const(_) | Op::Build);
        let inst = &body[value];
        if !inst.args.iter().all(is_plain) {
            return None;
        }
        let (op, ty, args) = (inst.op, inst.ty, Args::from_slice(&inst.args));
        let result = wavec_analysis::eval::fold(self.body, op, ty, &args);
        self.catch_up();
        result
    }

    /// An earlier instruction that `value` repeats. Without one, `value` is noted for those to come.
    fn twin(&mut self, value: Value, effects: Effects) -> Option<Value> {
        let inst = &self.body[value];
        match inst.op {
            Op::Phi | Op::Alloca { .. } => return None,
            Op::Load(_) if effects.reads() => return None,
            _ => {}
        }
        let state = if effects.is_pure() { 0 } else { self.memory.epoch() };
        let (found, place) = self.numbering.find(self.body, inst.op, inst.ty, &inst.args);
        if let Some(twin) = found
            && self.records[twin.index()].state == state
            && (self.is_available(twin) || self.is_regrouping(twin))
            && self.reconcile(twin, value)
        {
            self.make_available(twin);
            return Some(twin);
        }
        self.records[value.index()].state = state;
        self.numbering.set(place, value);
        None
    }

    /// Weakens what `twin` promises to what `value` does, unless known facts rest on the difference.
    #[inline(never)]
    fn reconcile(&mut self, twin: Value, value: Value) -> bool {
        let (flags, notes) = (self.body[value].flags, self.body[value].notes);
        let other = &self.body[twin];
        let same_notes = other.notes.is_none() || other.notes == notes;
        if same_notes && flags.contains(other.flags) {
            return true;
        }
        if self.facts(twin) != self.facts(value) {
            return false;
        }
        let other = &mut self.body[twin];
        other.flags &= flags;
        other.notes = other.notes.filter(|_| same_notes);
        true
    }

    #[inline]
    fn is_available(&self, value: Value) -> bool {
        self.body[value]
            .block
            .is_none_or(|block| block == self.block || self.dom.dominates(block, self.block))
    }

    /// True for an instruction that only gives registers another shape. Two of them on separate
    /// paths would keep the parts live beside the whole.
    fn is_regrouping(&self, value: Value) -> bool {
        let inst = &self.body[value];
        self.stage == Stage::Legal
            && match inst.op {
                Op::Build => inst.ty.dwords() >= 4 && inst.ty.scalar().bits() >= 32,
                Op::ExtractElement => inst.ty.bits() >= 32 && self.body.is_constant(inst.args[1]),
                Op::Cast(Cast::Bitcast) => true,
                _ => false,
            }
    }

    /// Moves a twin up to where it serves this block too. Its arguments are above both.
    fn make_available(&mut self, twin: Value) {
        if let Some(block) = self.body[twin].block.filter(|_| !self.is_available(twin)) {
            let above = self.dom.common_dominator(block, self.block);
            self.body[twin].block = Some(above);
            let insts = &mut self.body[above].insts;
            insts.insert(insts.len() - 1, twin);
        }
    }

    /// The value that computes this already, if there is one.
    #[inline(never)]
    fn existing(&self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        self.numbering.find(self.body, op, ty, args).0.filter(|&value| self.is_available(value))
    }

    fn catch_up(&mut self) {
        if self.records.len() < self.body.insts.len() {
            self.known.catch_up(self.body);
            self.records.resize(self.body.insts.len(), Record::default());
        }
    }

    fn make(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        let inst = Inst { flags, block: Some(self.block), origin: self.origin, ..Inst::new(op, ty, args) };
        let value = self.body.insts.alloc(inst);
        self.catch_up();
        self.depth += 1;
        let result = self.visit(value);
        self.depth -= 1;
        if result != value {
            self.body.remove(value);
        }
        self.records[result.index()].uses += 1;
        result
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let value = self.body.bits(ty, bits);
        self.catch_up();
        value
    }

    fn poison(&mut self, ty: Type) -> Value {
        let value = self.body.poison(ty);
        self.catch_up();
        value
    }

    fn binary(&mut self, op: BinOp, left: Value, right: Value, flags: Flags) -> Value {
        self.make(Op::Binary(op), self.ty(left), &[left, right], flags)
    }

    fn binary_const(&mut self, op: BinOp, left: Value, right: u64, flags: Flags) -> Value {
        let right = self.constant(self.ty(left), right);
        self.binary(op, left, right, flags)
    }

    fn cast(&mut self, cast: Cast, value: Value, ty: Type) -> Value {
        if self.ty(value) == ty { value } else { self.make(Op::Cast(cast), ty, &[value], Flags::empty()) }
    }

    #[inline(always)]
    fn facts(&self, value: Value) -> Facts {
        self.known.facts(value)
    }

    #[inline(always)]
    fn ty(&self, value: Value) -> Type {
        self.body[value].ty
    }

    #[inline(always)]
    fn arg(&self, value: Value, index: usize) -> Value {
        self.body[value].args[index]
    }

    #[inline]
    fn is_scalar(&self, value: Value) -> bool {
        self.records[value.index()].is_scalar || matches!(self.body[value].op, Op::Const(_))
    }

    #[inline]
    fn has_one_use(&self, value: Value) -> bool {
        self.records[value.index()].uses <= 1
    }

    /// The first argument of `value`, if it is this operation.
    #[inline(always)]
    fn operand_of(&self, value: Value, op: Op) -> Option<Value> {
        let inst = &self.body[value];
        (discriminant(&inst.op) == discriminant(&op) && inst.op == op).then(|| inst.args[0])
    }

    #[inline(always)]
    fn operands(&self, value: Value) -> (Value, Value) {
        let args = &self.body[value].args[..2];
        (args[0], args[1])
    }

    #[inline]
    fn is_poison(&self, value: Value) -> bool {
        matches!(self.body[value].op, Op::Poison)
    }

    #[inline(always)]
    fn operands_of(&self, value: Value, op: BinOp) -> Option<(Value, Value)> {
        matches!(self.body[value].op, Op::Binary(own) if own == op).then(|| self.operands(value))
    }

    /// Matches `left op constant`.
    #[inline(always)]
    fn with_constant(&self, value: Value, op: BinOp) -> Option<(Value, u64)> {
        let (left, right) = self.operands_of(value, op)?;
        Some((left, self.body.as_const(right)?))
    }
}
