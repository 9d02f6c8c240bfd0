//! Rules for comparisons and for what depends on them: selects, branches and phis.

use wavec_analysis::ir::IntPredicate::*;
use wavec_analysis::ir::{BinOp, BlockId, Cast, Dense, Flags, Op, Type, Value};

use super::{Facts, Simplifier, Stage};

const NONE: Flags = Flags::empty();

impl Simplifier<'_> {
    pub(super) fn fold_comparison(&mut self, value: Value) -> Option<Value> {
        let Op::ICmp(mut predicate) = self.body[value].op else { return None };
        if self.body.is_constant(self.arg(value, 0)) && !self.body.is_constant(self.arg(value, 1)) {
            predicate = predicate.swapped();
            self.body[value].op = Op::ICmp(predicate);
            self.body[value].args.swap(0, 1);
        }
        let (left, right) = self.operands(value);
        if left == right {
            return Some(
                self.constant(self.ty(value), matches!(predicate, Eq | Uge | Ule | Sge | Sle).into()),
            );
        }
        let (a, b) = (self.facts(left), self.facts(right));
        if a.width == 0 {
            return None;
        }
        if let Some((condition, if_true, if_false)) = self.as_choice(left)
            && let Some(holds) = Facts::compare(predicate, if_true, b)
            && Facts::compare(predicate, if_false, b) == Some(!holds)
        {
            return Some(if holds { condition } else { self.not(condition) });
        }
        if self.ty(left) != Type::I64 {
            return None;
        }
        if a.fits_unsigned(32) && b.fits_unsigned(32) {
            predicate = predicate.unsigned();
        } else if !a.fits_signed(32) || !b.fits_signed(32) {
            return None;
        }
        let args = [left, right].map(|side| self.cast(Cast::Trunc, side, Type::I32));
        Some(self.make(Op::ICmp(predicate), Type::I1, &args, NONE))
    }

    /// A condition that decides between two sets of facts about `value`.
    fn as_choice(&self, value: Value) -> Option<(Value, Facts, Facts)> {
        let inst = &self.body[value];
        let constant = |bits| Facts::constant(inst.ty.bits(), bits);
        match inst.op {
            _ if inst.ty == Type::I1 => Some((value, constant(1), constant(0))),
            Op::Select => Some((inst.args[0], self.facts(inst.args[1]), self.facts(inst.args[2]))),
            Op::Cast(cast @ (Cast::ZExt | Cast::SExt)) if self.ty(inst.args[0]) == Type::I1 => {
                Some((inst.args[0], constant(if cast == Cast::ZExt { 1 } else { u64::MAX }), constant(0)))
            }
            _ => None,
        }
    }

    fn not(&mut self, condition: Value) -> Value {
        self.binary_const(BinOp::Xor, condition, 1, NONE)
    }

    /// The condition that `value` is the negation of.
    pub(super) fn negated(&self, value: Value) -> Option<Value> {
        self.with_constant(value, BinOp::Xor).filter(|&(_, bits)| bits == 1).map(|(condition, _)| condition)
    }

    pub(super) fn invert_comparison(&mut self, value: Value) -> Option<Value> {
        let inst = &self.body[value];
        let op = match inst.op {
            _ if !self.has_one_use(value) || inst.block != Some(self.block) => return None,
            Op::ICmp(predicate) => Op::ICmp(predicate.inverse()),
            Op::FCmp(predicate) => Op::FCmp(predicate.inverse()),
            _ => return None,
        };
        Some(self.make(op, Type::I1, &[inst.args[0], inst.args[1]], inst.flags))
    }

    /// The value of a condition here, if it is constant or a branch on it led here.
    fn outcome(&self, condition: Value) -> Option<bool> {
        if let Some(bits) = self.body.as_const(condition) {
            return Some(bits != 0);
        }
        let branch = self.body[self.records[condition.index()].last_user?].block?;
        let leads_here =
            |&side: &BlockId| self.body[side].preds.len() == 1 && self.dom.dominates(side, self.block);
        self.body[branch].succs.iter().position(leads_here).map(|side| side == 0)
    }

    pub(super) fn fold_select(&mut self, value: Value) -> Option<Value> {
        if let Some(condition) = self.negated(self.arg(value, 0)) {
            self.body[value].args[0] = condition;
            self.body[value].args.swap(1, 2);
        }
        let (condition, ty) = (self.arg(value, 0), self.ty(value));
        for side in [1, 2] {
            let arm = self.arg(value, side);
            if self.operand_of(arm, Op::Select) == Some(condition) {
                self.body[value].args[side] = self.arg(arm, side);
            }
        }
        let (if_true, if_false) = (self.arg(value, 1), self.arg(value, 2));
        let legal = self.stage == Stage::Legal;
        let is_free = |arm: Value| self.is_poison(arm) || legal && self.body.is_undefined(arm);
        match self.outcome(condition) {
            Some(holds) => return Some(if holds { if_true } else { if_false }),
            None if if_true == if_false || is_free(if_false) => return Some(if_true),
            None if is_free(if_true) => return Some(if_false),
            None if ty != Type::I1 => return None,
            None => {}
        }
        match (self.body.as_const(if_true), self.body.as_const(if_false)) {
            (Some(1), Some(0)) => Some(condition),
            (Some(0), Some(1)) => Some(self.not(condition)),
            _ if !legal => None,
            (Some(1), _) => Some(self.binary(BinOp::Or, condition, if_false, NONE)),
            (_, Some(0)) => Some(self.binary(BinOp::And, condition, if_true, NONE)),
            _ => None,
        }
    }

    pub(super) fn fold_branch(&mut self, branch: Value) {
        if self.body[branch].op == Op::CondBr {
            if let Some(condition) = self.negated(self.arg(branch, 0)) {
                self.body[branch].args[0] = condition;
                self.body[self.block].succs.swap(0, 1);
            }
            let condition = self.arg(branch, 0);
            match self.outcome(condition) {
                Some(holds) => self.body[branch].args[0] = self.constant(Type::I1, holds.into()),
                None => self.records[condition.index()].last_user = Some(branch),
            }
        }
        self.decided_a_branch |= self.body.as_const(self.arg(branch, 0)).is_some();
    }

    pub(super) fn fold_phi(&mut self, phi: Value) -> Option<Value> {
        let inst = &self.body[phi];

        let mut args = inst.args.iter().copied().filter(|&arg| arg != phi && !self.is_poison(arg));
        let Some(only) = args.next() else { return Some(self.poison(inst.ty)) };
        let is_above = |block| Some(block) != inst.block && self.dom.dominates(block, self.block);
        (args.all(|arg| arg == only) && self.body[only].block.is_none_or(is_above)).then_some(only)
    }

    /// The arguments that come round a loop are final only after the walk.
    pub(super) fn fold_loop_phis(&mut self, order: &[BlockId]) {
        for &block in order.iter().rev() {
            self.block = block;
            for index in 0..self.body[block].insts.len() {
                let phi = self.body[block].insts[index];
                if !self.body[phi].is_phi() {
                    break;
                }
                self.body.resolve_args(phi);
                if let Some(only) = self.fold_phi(phi) {
                    self.body.replace(phi, only);
                }
            }
        }
    }
}
