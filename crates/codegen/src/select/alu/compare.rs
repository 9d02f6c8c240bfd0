//! Compares, selects and the conditions of uniform branches.

use wavec_analysis::ir::{self, FloatPredicate, IntPredicate, Type, Value};
use wavec_isa::{Mods, Op, Reg};

use crate::mir::{Condition, Opcode, Operand};
use crate::select::Selector;
use crate::select::masks::{AND, AND_NOT, OR_NOT, SELECT, XNOR, XOR};
use crate::select::values::Form;

macro_rules! row {
    ($($name:ident)+) => { [$(Op::$name),+] };
}

// In the order of `IntPredicate`.
const SCALAR_32: [Op; 10] = row!(S_CMP_EQ_U32 S_CMP_LG_U32 S_CMP_GT_U32 S_CMP_GE_U32 S_CMP_LT_U32
    S_CMP_LE_U32 S_CMP_GT_I32 S_CMP_GE_I32 S_CMP_LT_I32 S_CMP_LE_I32);
const VECTOR_16: [Op; 10] = row!(V_CMP_EQ_U16 V_CMP_NE_U16 V_CMP_GT_U16 V_CMP_GE_U16 V_CMP_LT_U16
    V_CMP_LE_U16 V_CMP_GT_I16 V_CMP_GE_I16 V_CMP_LT_I16 V_CMP_LE_I16);
const VECTOR_32: [Op; 10] = row!(V_CMP_EQ_U32 V_CMP_NE_U32 V_CMP_GT_U32 V_CMP_GE_U32 V_CMP_LT_U32
    V_CMP_LE_U32 V_CMP_GT_I32 V_CMP_GE_I32 V_CMP_LT_I32 V_CMP_LE_I32);
const VECTOR_64: [Op; 10] = row!(V_CMP_EQ_U64 V_CMP_NE_U64 V_CMP_GT_U64 V_CMP_GE_U64 V_CMP_LT_U64
    V_CMP_LE_U64 V_CMP_GT_I64 V_CMP_GE_I64 V_CMP_LT_I64 V_CMP_LE_I64);

// The float predicates from `Oeq` to `Une`.
const SCALAR_F32: [Op; 14] = row!(S_CMP_EQ_F32 S_CMP_GT_F32 S_CMP_GE_F32 S_CMP_LT_F32 S_CMP_LE_F32
    S_CMP_LG_F32 S_CMP_O_F32 S_CMP_U_F32 S_CMP_NLG_F32 S_CMP_NLE_F32 S_CMP_NLT_F32 S_CMP_NGE_F32
    S_CMP_NGT_F32 S_CMP_NEQ_F32);
const VECTOR_F16: [Op; 14] = row!(V_CMP_EQ_F16 V_CMP_GT_F16 V_CMP_GE_F16 V_CMP_LT_F16 V_CMP_LE_F16
    V_CMP_LG_F16 V_CMP_O_F16 V_CMP_U_F16 V_CMP_NLG_F16 V_CMP_NLE_F16 V_CMP_NLT_F16 V_CMP_NGE_F16
    V_CMP_NGT_F16 V_CMP_NEQ_F16);
const VECTOR_F32: [Op; 14] = row!(V_CMP_EQ_F32 V_CMP_GT_F32 V_CMP_GE_F32 V_CMP_LT_F32 V_CMP_LE_F32
    V_CMP_LG_F32 V_CMP_O_F32 V_CMP_U_F32 V_CMP_NLG_F32 V_CMP_NLE_F32 V_CMP_NLT_F32 V_CMP_NGE_F32
    V_CMP_NGT_F32 V_CMP_NEQ_F32);
const VECTOR_F64: [Op; 14] = row!(V_CMP_EQ_F64 V_CMP_GT_F64 V_CMP_GE_F64 V_CMP_LT_F64 V_CMP_LE_F64
    V_CMP_LG_F64 V_CMP_O_F64 V_CMP_U_F64 V_CMP_NLG_F64 V_CMP_NLE_F64 V_CMP_NLT_F64 V_CMP_NGE_F64
    V_CMP_NGT_F64 V_CMP_NEQ_F64);

impl Selector<'_> {
    pub fn compare(&mut self, value: Value) -> Operand {
        let &[left, right] = self.args(value) else { unreachable!() };
        if self.ty(value) != Type::I1 || self.ty(left).bits() > 64 {
            return self.unsupported("a compare of this type");
        }
        if self.scalar_compare(value) {
            self.values.set_form(value, Form::ALL_OR_NONE);
            return self.mask_op(SELECT, &[Operand::Const(self.masks.all), Operand::Const(0)]);
        }
        match self.body[value].op {
            ir::Op::ICmp(predicate) if self.ty(left) == Type::I1 => self.mask_compare(predicate, left, right),
            ir::Op::FCmp(FloatPredicate::False) => Operand::Const(0),
            ir::Op::FCmp(FloatPredicate::True) => Operand::Const(self.masks.all),
            op => {
                self.values.set_form(value, Form::ACTIVE_ONLY);
                self.vector_compare(op, left, right)
            }
        }
    }

    /// A mask that is zero for inactive lanes.
    pub fn vector_compare(&mut self, op: ir::Op, left: Value, right: Value) -> Operand {
        match op {
            ir::Op::ICmp(predicate) if self.ty(left) == Type::I16 && self.target.supports(VECTOR_16[0]) => {
                let src = [self.get(left), self.get(right)];
                self.emit(VECTOR_16[predicate as usize], &src)
            }
            ir::Op::ICmp(predicate) => {
                let (predicate, src, is_wide) = self.compared_integers(predicate, left, right);
                self.emit(if is_wide { VECTOR_64 } else { VECTOR_32 }[predicate as usize], &src)
            }
            ir::Op::FCmp(predicate) => {
                let ops = [VECTOR_F16, VECTOR_F32, VECTOR_F64]
                    .map(|row| row[(predicate as usize).clamp(1, 14) - 1]);
                self.float_op(ops, self.ty(left), &[left, right])
            }
            _ => unreachable!(),
        }
    }

    pub fn mask_compare(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Operand {
        use IntPredicate::*;
        let (a, b) = (self.get(left), self.get(right));
        match predicate {
            Eq => self.mask_op(XNOR, &[a, b]),
            Ne => self.mask_op(XOR, &[a, b]),
            Ugt | Slt => self.mask_op(AND_NOT, &[a, b]),
            Ult | Sgt => self.mask_op(AND_NOT, &[b, a]),
            Uge | Sle => self.mask_op(OR_NOT, &[a, b]),
            Ule | Sge => self.mask_op(OR_NOT, &[b, a]),
        }
    }

    /// The predicate and operands that compare two integers in as few dwords as possible, and whether
    /// that is two.
    fn compared_integers(
        &mut self,
        predicate: IntPredicate,
        left: Value,
        right: Value,
    ) -> (IntPredicate, [Operand; 2], bool) {
        let is_equality = matches!(predicate, IntPredicate::Eq | IntPredicate::Ne);
        let sides = [left, right];
        if self.ty(left).bits() > 32 {
            let fits_unsigned = sides.iter().all(|&side| self.known.facts(side).fits_unsigned(32));
            if fits_unsigned || sides.iter().all(|&side| self.known.facts(side).fits_signed(32)) {
                let predicate = if fits_unsigned { predicate.unsigned() } else { predicate };
                return (predicate, sides.map(|side| self.low_dword(side)), false);
            }
        }
        let signed =
            predicate.is_signed() || is_equality && self.values.form(left).contains(Form::SIGN_EXTENDED);
        let src = sides.map(|side| self.extended(side, signed));
        let tests_sign = matches!(
            (predicate, src[1]),
            (IntPredicate::Slt, Operand::Const(0)) | (IntPredicate::Sgt, Operand::Const(u64::MAX))
        );
        match self.ty(left).bits() > 32 {
            true if tests_sign => (predicate, src.map(|side| self.dword(side, 1)), false),
            is_wide => (predicate, src, is_wide),
        }
    }

    /// Sets `scc` to `value`, if that is a compare that the scalar unit can make.
    fn scalar_compare(&mut self, value: Value) -> bool {
        let inst = &self.body[value];
        let (ir::Op::ICmp(_) | ir::Op::FCmp(_), &[left, right]) = (inst.op, &inst.args[..]) else {
            return false;
        };
        if self.ty(left) == Type::I1
            || self.values.peek(left).is_vector()
            || self.values.peek(right).is_vector()
        {
            return false;
        }
        match inst.op {
            ir::Op::ICmp(predicate) => match self.compared_integers(predicate, left, right) {
                (predicate, src, false) => _ = self.emit(SCALAR_32[predicate as usize], &src),
                (IntPredicate::Eq, src, true) if self.target.supports(Op::S_CMP_EQ_U64) => {
                    _ = self.emit(Op::S_CMP_EQ_U64, &src)
                }
                (IntPredicate::Ne, src, true) if self.target.supports(Op::S_CMP_LG_U64) => {
                    _ = self.emit(Op::S_CMP_LG_U64, &src)
                }
                _ => return false,
            },
            ir::Op::FCmp(predicate) => {
                let op = SCALAR_F32.get((predicate as usize).wrapping_sub(1));
                let Some(&op) = op.filter(|&&op| self.ty(left) == Type::F32 && self.target.supports(op))
                else {
                    return false;
                };
                let src = [self.get(left), self.get(right)];
                self.emit(op, &src);
            }
            _ => return false,
        }
        true
    }

    /// Sets `scc` from a uniform `i1`. Returns true if it holds the opposite.
    pub fn set_scc(&mut self, condition: Value) -> bool {
        let inner = self.negated(condition);
        let condition = inner.unwrap_or(condition);
        if !self.scalar_compare(condition) {
            let mask = self.get(condition);
            if !self.values.form(condition).contains(Form::ALL_OR_NONE) {
                let unused = self.mask_temp();
                self.emit_into(self.masks.op(AND), &[unused], &[mask, self.masks.exec], Mods::default());
            } else if self.masks.dwords == 2 && self.target.supports(Op::S_CMP_LG_U64) {
                self.emit(Op::S_CMP_LG_U64, &[mask, Operand::Const(0)]);
            } else {
                self.emit(Op::S_CMP_LG_U32, &[mask.part(0, 1), Operand::Const(0)]);
            }
        }
        inner.is_some()
    }

    pub fn branch_condition(&mut self, condition: Value) -> Condition {
        // A vector compare just before the branch can write `vcc` itself.
        let (mask, vcc) = (self.values.peek(condition), Operand::Reg(Reg::VCC, self.masks.dwords));
        if self.absorbable(condition).is_some()
            && self.is_active_only(condition)
            && let Some(last) = self.insts.last_mut().filter(|last| last.dst[..] == [mask])
            && matches!(last.op, Opcode::Isa(op) if op.format() == wavec_isa::Format::Vopc)
            && matches!(self.body[condition].op, ir::Op::ICmp(_) | ir::Op::FCmp(_))
        {
            last.dst[0] = vcc;
            return Condition::VccNonZero;
        }
        if self.set_scc(condition) { Condition::Scc0 } else { Condition::Scc1 }
    }

    pub fn select(&mut self, value: Value) -> Operand {
        let &[condition, if_true, if_false] = self.args(value) else { unreachable!() };
        if self.ty(condition) != Type::I1 || self.ty(value).bits() == 0 {
            return self.unsupported("a select of this type");
        }
        if self.ty(value) == Type::I1 {
            return self.mask_select(value);
        }
        let form = |side: Value| match self.body.as_signed(side) {
            Some(0..) => Form::SIGN_EXTENDED | Form::ZERO_EXTENDED,
            _ => self.values.form(side),
        };
        self.values.set_form(value, form(if_true) & form(if_false));
        let sides = [self.get(if_true), self.get(if_false)];
        if self.ty(value) == Type::F32 && sides.iter().any(|side| side.is_vector()) {
            let inner = self.negated(condition);
            let order = if inner.is_some() { [if_true, if_false] } else { [if_false, if_true] };
            let (mut src, mods) = self.float_sources(&order);
            src.push(self.get(inner.unwrap_or(condition)));
            return self.emit_with(Op::V_CNDMASK_B32, &src, mods);
        }
        self.choose(condition, sides, self.size_of(value))
    }

    /// The first of `sides` where `condition` holds, else the second.
    pub fn choose(&mut self, condition: Value, mut sides: [Operand; 2], dwords: u8) -> Operand {
        if !self.plan.is_divergent(condition) && !sides.iter().any(|side| side.is_vector()) {
            if self.set_scc(condition) {
                sides.reverse();
            }
            return self.choose_on_scc(sides, dwords);
        }
        let inner = self.negated(condition);
        if inner.is_some() {
            sides.reverse();
        }
        let mask = self.get(inner.unwrap_or(condition));
        self.choose_by_lane(mask, sides, dwords)
    }

    pub fn choose_on_scc(&mut self, sides: [Operand; 2], dwords: u8) -> Operand {
        if dwords == 2 {
            return self.emit(Op::S_CSELECT_B64, &sides);
        }
        self.map_dwords(dwords, |this, index| {
            this.emit(Op::S_CSELECT_B32, &sides.map(|side| this.dword(side, index)))
        })
    }

    pub fn choose_by_lane(&mut self, mask: Operand, sides: [Operand; 2], dwords: u8) -> Operand {
        self.map_dwords(dwords, |this, index| match sides.map(|side| this.dword(side, index)) {
            [a, b] if a == b => a,
            [a, b] => this.emit(Op::V_CNDMASK_B32, &[b, a, mask]),
        })
    }
}
