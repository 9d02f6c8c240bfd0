//! Integer arithmetic in one dword.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{self, BinOp, Cast, Type, Value, bit_mask, sign_extend};
use wavec_isa::{Feature, ModFlags, Mods, Op};

use crate::mir::Operand::{self, Const};
use crate::select::Selector;

pub const CLAMP: Mods = Mods {
    imm: 0,
    flags: ModFlags::CLAMP,
    offset1: 0,
    cache: 0,
    neg: 0,
    abs: 0,
    op_sel: 0,
    op_sel_hi_flip: 0,
    omod: 0,
    variant: wavec_isa::Variant::Plain,
};

pub const fn binary(op: BinOp) -> ir::Op {
    ir::Op::Binary(op)
}

impl Selector<'_> {
    pub fn integer_binary(&mut self, value: Value, op: BinOp) -> Operand {
        let (&[left, right], ty) = (self.args(value), self.ty(value)) else { unreachable!() };
        match op {
            BinOp::And | BinOp::Or | BinOp::Xor => self.logic(value, op, left, right),
            _ if ty.is_vector() => self.packed_integer(value, op),
            _ if !ty.is_int() || ty.bits() > 64 => self.unsupported(&format!("{op:?} on {ty:?}")),
            _ if ty.bits() > 32 => self.binary64(value, op, left, right),
            BinOp::Add => self.sum(left, right),
            BinOp::Sub => self.difference(left, right),
            BinOp::Mul => self.product(left, right),
            BinOp::Shl | BinOp::LShr | BinOp::AShr => self.shift_value(value, op, left, right),
            _ => self.unsupported(&format!("{op:?} on {ty:?}")),
        }
    }

    pub fn low_dword(&mut self, value: Value) -> Operand {
        let operand = self.get(value);
        self.dword(operand, 0)
    }

    /// `op` of the low dwords of some values.
    pub fn emit_values<const N: usize>(&mut self, op: Op, values: [Value; N]) -> Operand {
        let src = values.map(|value| self.low_dword(value));
        self.emit(op, &src)
    }

    /// `fused(a, b, other)` for `(a inner b) outer other`, with the outer operands either way round.
    pub fn fuse(&mut self, inner: ir::Op, fused: Op, left: Value, right: Value) -> Option<Operand> {
        let found = |first, other| self.absorb(first, inner).map(|(a, b)| [a, b, other]);
        let values =
            found(left, right).or_else(|| found(right, left)).filter(|_| self.target.supports(fused))?;
        let is_narrow_shift = inner == binary(BinOp::Shl)
            && self.ty(left) != Type::I32
            && self.body.as_const(values[1]).is_none();
        (!is_narrow_shift && self.fits_constant_bus(&values)).then(|| self.emit_values(fused, values))
    }

    /// False if a three-operand form would need a copy, and so gain nothing.
    fn fits_constant_bus(&self, values: &[Value]) -> bool {
        let is_read = |&&value: &&Value| match self.body.as_signed(value) {
            Some(constant) => !(-16..=64).contains(&constant),
            None => !self.values.peek(value).is_vector(),
        };
        values.iter().filter(is_read).count() as u32 <= self.target.constant_bus_limit()
    }

    pub fn add(&mut self, a: Operand, b: Operand) -> Operand {
        match (a, b) {
            (Const(a), Const(b)) => Const(a.wrapping_add(b) & 0xffff_ffff),
            (Const(0), other) | (other, Const(0)) => other,
            _ if self.target.supports(Op::V_ADD_NC_U32) => {
                self.either(Op::S_ADD_I32, Op::V_ADD_NC_U32, &[a, b])
            }
            _ => self.either(Op::S_ADD_I32, Op::V_ADD_CO_U32, &[a, b]),
        }
    }

    pub fn subtract(&mut self, a: Operand, b: Operand) -> Operand {
        let vector = if self.target.supports(Op::V_SUB_NC_U32) { Op::V_SUB_NC_U32 } else { Op::V_SUB_CO_U32 };
        self.either(Op::S_SUB_I32, vector, &[a, b])
    }

    /// The mask of the `i1` that `value` extends, if it is divergent.
    fn absorb_carry(&mut self, value: Value, cast: Cast) -> Option<Operand> {
        let source = self.absorbable(value).filter(|inst| inst.op == ir::Op::Cast(cast))?.args[0];
        (self.ty(source) == Type::I1 && self.plan.is_divergent(source)).then(|| self.get(source))
    }

    pub fn sum(&mut self, left: Value, right: Value) -> Operand {
        for (first, other) in [(left, right), (right, left)] {
            if let Some((a, b)) = self.absorb(first, binary(BinOp::Mul))
                && let Some(result) = self.multiply_add(a, b, other)
            {
                return result;
            }
            for (cast, op) in [(Cast::ZExt, Op::V_ADD_CO_CI_U32), (Cast::SExt, Op::V_SUB_CO_CI_U32)] {
                if let Some(carry) = self.absorb_carry(first, cast) {
                    let other = self.get(other);
                    return self.emit(op, &[other, Const(0), carry]);
                }
            }
            if let Some(inst) = self.absorbable(first)
                && let Some(result) = self.scalar_shift_add(inst, other)
            {
                return result;
            }
            if self.absorbable(first).is_some_and(|inst| inst.op == ir::Op::Intrinsic(Intrinsic::CTPOP))
                && self.values.peek(first).is_vector()
                && self.ty(first) == Type::I32
            {
                return self.emit_values(Op::V_BCNT_U32_B32, [self.args(first)[0], other]);
            }
        }
        let forms =
            [(BinOp::Shl, Op::V_LSHL_ADD_U32), (BinOp::Add, Op::V_ADD3_U32), (BinOp::Xor, Op::V_XAD_U32)];
        forms
            .into_iter()
            .find_map(|(inner, fused)| self.fuse(binary(inner), fused, left, right))
            .unwrap_or_else(|| {
                let (a, b) = (self.get(left), self.get(right));
                self.add(a, b)
            })
    }

    fn scalar_shift_add(&mut self, shift: &ir::Inst, other: Value) -> Option<Operand> {
        let ops = [Op::S_LSHL1_ADD_U32, Op::S_LSHL2_ADD_U32, Op::S_LSHL3_ADD_U32, Op::S_LSHL4_ADD_U32];
        let amount = (shift.op == binary(BinOp::Shl)).then(|| self.body.as_const(shift.args[1]))??;
        let op = *ops.get((amount as usize).wrapping_sub(1))?;
        let src = [self.get(shift.args[0]), self.get(other)];
        self.can_be_scalar(op, &src).then(|| self.emit(op, &src))
    }

    fn difference(&mut self, left: Value, right: Value) -> Operand {
        let a = self.get(left);
        for (cast, op) in [(Cast::ZExt, Op::V_SUB_CO_CI_U32), (Cast::SExt, Op::V_ADD_CO_CI_U32)] {
            if let Some(carry) = self.absorb_carry(right, cast) {
                return self.emit(op, &[a, Const(0), carry]);
            }
        }
        let b = self.get(right);
        self.subtract(a, b)
    }

    /// `Some(signed)` if the full-rate multiplier gives the product of two values.
    pub fn fits_24_bits(&self, a: Value, b: Value) -> Option<bool> {
        let facts = [a, b].map(|value| self.known.facts(value));
        let bits = self.ty(a).bits();
        if bits <= 24 || facts.iter().all(|facts| facts.fits_unsigned(24)) {
            Some(false)
        } else {
            facts.iter().all(|facts| facts.fits_signed(24)).then_some(true)
        }
    }

    pub fn multiply_add(&mut self, a: Value, b: Value, addend: Value) -> Option<Operand> {
        if let Some(signed) = self.fits_24_bits(a, b) {
            let op = if signed { Op::V_MAD_I32_I24 } else { Op::V_MAD_U32_U24 };
            return self.fits_constant_bus(&[a, b, addend]).then(|| self.emit_values(op, [a, b, addend]));
        }
        if self.target.supports(Op::V_MAD_U32) {
            return Some(self.emit_values(Op::V_MAD_U32, [a, b, addend]));
        }
        if !self.target.has(Feature::Gfx9Insts) || !self.fits_constant_bus(&[a, b, addend]) {
            return None;
        }
        let [a, b, addend] = [a, b, addend].map(|value| self.get(value));
        let wide = if let Const(bits) = addend {
            Const(sign_extend(bits, 32) as u64)
        } else {
            self.collect(&[addend, Operand::Undef(1)])
        };
        Some(self.emit(Op::V_MAD_U64_U32, &[a, b, wide]).part(0, 1))
    }

    fn product(&mut self, left: Value, right: Value) -> Operand {
        let src = [self.get(left), self.get(right)];
        match (self.fits_24_bits(left, right), src) {
            (Some(signed), _) => {
                self.either(Op::S_MUL_I32, if signed { Op::V_MUL_I32_I24 } else { Op::V_MUL_U32_U24 }, &src)
            }
            (None, [a, b]) => self.multiply(a, b),
        }
    }

    pub fn multiply(&mut self, a: Operand, b: Operand) -> Operand {
        match (a, b) {
            (Const(0), _) | (_, Const(0)) => Const(0),
            (Const(1), other) | (other, Const(1)) => other,
            (factor, Const(bits))
                if factor.is_vector()
                    && (bits - 1).is_power_of_two()
                    && self.target.supports(Op::V_LSHL_ADD_U32) =>
            {
                self.emit(Op::V_LSHL_ADD_U32, &[factor, Const((bits - 1).trailing_zeros().into()), factor])
            }
            _ => self.either(Op::S_MUL_I32, Op::V_MUL_LO_U32, &[a, b]),
        }
    }

    pub fn multiply_high(&mut self, a: Operand, b: Operand, signed: bool) -> Operand {
        let (scalar, vector) =
            if signed { (Op::S_MUL_HI_I32, Op::V_MUL_HI_I32) } else { (Op::S_MUL_HI_U32, Op::V_MUL_HI_U32) };
        let high = self.either(scalar, vector, &[a, b]);
        if a.is_vector() || b.is_vector() { high } else { self.scalar(high) }
    }

    pub fn shift(&mut self, op: BinOp, operand: Operand, amount: Operand) -> Operand {
        let (scalar, vector) = match (op, operand, amount) {
            (_, _, Const(0)) | (_, Const(0) | Operand::Undef(_), _) => return operand,
            (BinOp::Shl, Const(bits), Const(amount)) => return Const(bits << (amount & 31) & 0xffff_ffff),
            (BinOp::Shl, ..) => (Op::S_LSHL_B32, Op::V_LSHLREV_B32),
            (BinOp::LShr, ..) => (Op::S_LSHR_B32, Op::V_LSHRREV_B32),
            _ => (Op::S_ASHR_I32, Op::V_ASHRREV_I32),
        };
        if self.can_be_scalar(scalar, &[operand, amount]) {
            self.emit(scalar, &[operand, amount])
        } else {
            self.emit(vector, &[amount, operand])
        }
    }

    /// A shift amount for hardware that reads its low `read_bits` bits.
    pub fn shift_amount(&mut self, amount: Value, read_bits: u32) -> Operand {
        let inst = &self.body[amount];
        if inst.ty.bits() < read_bits {
            return self.extended(amount, false);
        }
        let keeps = |mask: u64| mask & bit_mask(read_bits) == bit_mask(read_bits);
        let is_masked = inst.op == binary(BinOp::And) && self.body.as_const(inst.args[1]).is_some_and(keeps);
        match self.low_dword(if is_masked { inst.args[0] } else { amount }) {
            Const(bits) => Const(bits & bit_mask(read_bits)),
            operand => operand,
        }
    }

    fn shift_value(&mut self, value: Value, op: BinOp, left: Value, right: Value) -> Operand {
        let (bits, constant) = (self.ty(value).bits(), self.body.as_const(right));
        let amount = self.shift_amount(right, 5);
        if op == BinOp::Shl {
            if let Some((a, b)) = self.absorb(left, binary(BinOp::Add))
                && self.target.supports(Op::V_ADD_LSHL_U32)
                && self.fits_constant_bus(&[a, b, right])
                && self.insts.last().is_none_or(|last| last.src.len() == 2)
            {
                let src = [self.get(a), self.get(b), amount];
                return self.emit(Op::V_ADD_LSHL_U32, &src);
            }
            let operand = self.get(left);
            return self.shift(op, operand, amount);
        }
        let signed = op == BinOp::AShr;
        self.mark_extended(value, signed);
        if let Some(offset) = constant.map(|offset| offset as u32).filter(|_| constant < Some(bits.into())) {
            let inner = &self.body[left];
            let raised =
                (inner.op == binary(BinOp::Shl)).then(|| self.body.as_const(inner.args[1])).flatten();
            if let Some(raised) = raised.filter(|&raised| raised <= offset.into()) {
                let (source, base) = self.field_of_dword(inner.args[0], bits - raised as u32);
                return self.bit_field(source, base + offset - raised as u32, bits - offset, signed);
            }
            if bits < 32 {
                let (source, base) = self.field_of_dword(left, bits);
                if base > 0 || !self.is_extended(left, signed) || source != self.get(left) {
                    return self.bit_field(source, base + offset, bits - offset, signed);
                }
            }
        }
        let operand = self.extended(left, signed);
        self.shift(op, operand, amount)
    }

    fn packed_integer(&mut self, value: Value, op: BinOp) -> Operand {
        let (left, right) = (self.args(value)[0], self.args(value)[1]);
        let (packed, order) = match op {
            _ if self.ty(value) != Type::I16.vector(2) => {
                return self.unsupported("arithmetic on this vector");
            }
            BinOp::Add => (Op::V_PK_ADD_U16, [left, right]),
            BinOp::Sub => (Op::V_PK_SUB_I16, [left, right]),
            BinOp::Mul => (Op::V_PK_MUL_LO_U16, [left, right]),
            BinOp::Shl => (Op::V_PK_LSHLREV_B16, [right, left]),
            BinOp::LShr => (Op::V_PK_LSHRREV_B16, [right, left]),
            BinOp::AShr => (Op::V_PK_ASHRREV_I16, [right, left]),
            _ => return self.unsupported("division of vectors"),
        };
        let (src, mods) = self.packed_sources(&order);
        self.emit_with(packed, &src, mods)
    }
}
