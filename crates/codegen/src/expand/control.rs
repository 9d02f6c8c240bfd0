//! Branches and loops inside an expansion, and phis that are split into pieces.

use rustc_hash::FxHashMap;
use wavec_analysis::ir::{Args, BlockId, Body, Builder, Cast, Dense, Inst, IntPredicate, Op, Type, Value};

use super::Expander;
use super::legal::is_legal_type;
use super::values::parts::{part_count, part_type};
use super::values::vectors::works_on_whole;

/// Phis that stand for one, and wait for their arguments until all blocks are rewritten.
pub struct SplitPhi {
    block: BlockId,
    pieces: Args,
    incoming: Args,
    /// Legal vectors are split too.
    splits_vectors: bool,
}

impl Expander<'_> {
    /// True for a vector phi whose values are computed in pieces, and never needed whole.
    #[inline]
    pub(super) fn splits_phi(&self, body: &Body, value: Value) -> bool {
        let phi = &body[value];
        if !phi.is_phi() || !phi.ty.is_vector() || self.piece_len(phi.ty) >= phi.ty.elements() {
            return false;
        }
        let is_piecewise = |&arg: &Value| match body[arg].op {
            Op::Cast(Cast::Bitcast) | Op::Load(_) | Op::Phi | Op::ExtractValue => false,
            _ => body[arg].block.is_some(),
        };
        !self.uses[value.index()].whole
            && !phi.args.iter().any(|&arg| works_on_whole(body, &body[arg]))
            && phi.args.iter().any(is_piecewise)
    }

    /// How many elements of a split vector stay together.
    fn piece_len(&self, ty: Type) -> u32 {
        match ty.scalar() {
            Type::F32 if self.can.packed_f32 => 2,
            element if matches!(element.bits(), 8 | 16) => 32 / element.bits(),
            _ => 1,
        }
    }

    /// The starts and lengths of the pieces of a vector.
    fn piece_ranges(&self, ty: Type) -> impl Iterator<Item = (u32, u32)> + use<> {
        let (len, step) = (ty.elements(), self.piece_len(ty));
        (0..len).step_by(step as usize).map(move |start| (start, step.min(len - start)))
    }

    fn piece_types(&self, ty: Type, splits_vectors: bool, each: &mut impl FnMut(Type)) {
        if is_legal_type(ty) && !(splits_vectors && ty.is_vector()) {
            each(ty);
        } else if ty.is_vector() {
            for (_, len) in self.piece_ranges(ty) {
                self.piece_types(if len == 1 { ty.scalar() } else { ty.scalar().vector(len) }, false, each);
            }
        } else {
            (0..part_count(ty)).for_each(|i| self.piece_types(part_type(ty, i), false, each));
        }
    }

    fn take_apart(&self, value: Value, splits_vectors: bool, pieces: &mut Args) {
        let ty = self.ty(value);
        if is_legal_type(ty) && !(splits_vectors && ty.is_vector()) {
            pieces.push(value);
        } else if ty.is_vector() {
            self.piece_ranges(ty)
                .for_each(|(start, len)| self.take_apart(self.slice(value, start, len), false, pieces));
        } else {
            self.parts(value).into_iter().for_each(|part| self.take_apart(part, false, pieces));
        }
    }

    fn put_together(&self, ty: Type, splits_vectors: bool, pieces: &mut dyn Iterator<Item = Value>) -> Value {
        if is_legal_type(ty) && !(splits_vectors && ty.is_vector()) {
            pieces.next().expect("there is a phi for each piece")
        } else if ty.is_vector() {
            let piece = |(_, len)| {
                self.put_together(if len == 1 { ty.scalar() } else { ty.scalar().vector(len) }, false, pieces)
            };
            self.concat(ty, &self.piece_ranges(ty).map(piece).collect::<Args>())
        } else {
            self.generate(ty, |_, part| self.put_together(part, false, pieces))
        }
    }

    /// The result is the phi's value and its index among the split ones.
    fn phi(&self, ty: Type, incoming: &[Value], splits_vectors: bool) -> (Value, usize) {
        let mut pieces = Args::new();
        self.piece_types(ty, splits_vectors, &mut |ty| pieces.push(self.raw(Op::Phi, ty, &[])));
        let value = self.put_together(ty, splits_vectors, &mut pieces.iter().copied());
        let mut phis = self.split_phis.borrow_mut();
        phis.push(SplitPhi { block: self.block.get(), pieces, incoming: incoming.into(), splits_vectors });
        (value, phis.len() - 1)
    }

    pub(super) fn split_phi(&self, inst: &Inst) -> Value {
        self.phi(inst.ty, &inst.args, true).0
    }

    pub(super) fn complete_phis(&self) {
        let mut blocks = Vec::new();
        let mut by_pred = FxHashMap::<BlockId, Args>::default();
        for phi in self.split_phis.take() {
            by_pred.clear();
            for (index, &incoming) in phi.incoming.iter().enumerate() {
                let pred = self.body.borrow()[phi.block].preds[index];
                let args = by_pred.entry(pred).or_insert_with(|| {
                    let terminator = self.body.borrow_mut()[pred].insts.pop();
                    let (incoming, mut args) = (self.body.borrow().resolve(incoming), Args::new());
                    self.block.set(pred);
                    self.origin.set(terminator.and_then(|terminator| self.body.borrow()[terminator].origin));
                    self.take_apart(incoming, phi.splits_vectors, &mut args);
                    self.body.borrow_mut()[pred].insts.extend(terminator);
                    args
                });
                let mut body = self.body.borrow_mut();
                phi.pieces.iter().zip(&*args).for_each(|(&piece, &arg)| body[piece].args.push(arg));
            }
            blocks.push(phi.block);
        }
        // What joins the pieces was emitted between the phis.
        blocks.sort_unstable();
        blocks.dedup();
        let body = &mut **self.body.borrow_mut();
        for block in blocks {
            body.blocks[block].insts.sort_by_key(|&value| !body.insts[value].is_phi());
        }
    }

    fn with_builder<T>(&self, action: impl FnOnce(&mut Builder) -> T) -> T {
        let body = &mut **self.body.borrow_mut();
        action(&mut Builder { origin: self.origin.get(), ..Builder::new(body, self.block.get()) })
    }

    fn new_block(&self) -> BlockId {
        self.body.borrow_mut().add_block()
    }

    /// Runs `action` if the condition holds. The result is its value, or else `otherwise`.
    pub(super) fn when(&self, condition: Value, otherwise: Value, action: impl FnOnce() -> Value) -> Value {
        if let Some(holds) = self.as_const(condition) {
            return if holds == 0 { otherwise } else { action() };
        }
        let (taken, rest) = (self.new_block(), self.with_builder(|builder| builder.continuation()));
        self.with_builder(|builder| builder.cond_br(condition, taken, rest));
        let result = self.arm(taken, rest, action);
        self.merge(rest, &[otherwise, result])
    }

    pub(super) fn branch(
        &self,
        condition: Value,
        if_true: impl FnOnce() -> Value,
        if_false: impl FnOnce() -> Value,
    ) -> Value {
        let (first, second) = (self.new_block(), self.new_block());
        let rest = self.with_builder(|builder| builder.continuation());
        self.with_builder(|builder| builder.cond_br(condition, first, second));
        self.merge(rest, &[self.arm(first, rest, if_true), self.arm(second, rest, if_false)])
    }

    fn arm(&self, block: BlockId, rest: BlockId, action: impl FnOnce() -> Value) -> Value {
        self.block.set(block);
        let result = action();
        self.with_builder(|builder| builder.br(rest));
        result
    }

    fn merge(&self, block: BlockId, incoming: &[Value]) -> Value {
        self.block.set(block);
        match self.ty(incoming[0]) {
            Type::Void => self.void(),
            ty => self.phi(ty, incoming, false).0,
        }
    }

    /// Runs `step` at least once. It returns the next state and whether to go on. The result is the
    /// last state.
    pub(super) fn repeat<const N: usize>(
        &self,
        initial: [Value; N],
        step: impl FnOnce([Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let (header, rest) = (self.new_block(), self.with_builder(|builder| builder.continuation()));
        self.with_builder(|builder| builder.br(header));
        self.block.set(header);
        let phis = initial.map(|value| self.phi(self.ty(value), &[value], false));
        let (next, again) = step(phis.map(|(value, _)| value));
        self.with_builder(|builder| builder.cond_br(again, header, rest));
        for ((_, index), next) in phis.into_iter().zip(next) {
            self.split_phis.borrow_mut()[index].incoming.push(next);
        }
        self.block.set(rest);
        next
    }

    /// Switches on the number of the case that a wide integer equals.
    pub(super) fn narrow_switch(&self, inst: &Inst) -> Value {
        let mut args = Args::from_slice(&[self.i32(0)]);
        for (number, &case) in (1u32..).zip(&inst.args[1..]) {
            args[0] = self.select(self.icmp(IntPredicate::Eq, inst.args[0], case), number, args[0]);
            args.push(self.i32(number));
        }
        self.like(inst, Op::Switch, Type::Void, &args)
    }
}
