//! Integer arithmetic in one dword.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{self, BinOp, Cast, Flags, Native, Type, Value, bit_mask, sign_extend};
use wavec_isa::{Feature, ModFlags, Mods, Op};

use super::Selector;
use super::values::Form;
use crate::mir::Operand::{self, Const};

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

const fn binary(op: BinOp) -> ir::Op {
    ir::Op::Binary(op)
}

impl Selector<'_> {
    pub(super) fn integer_binary(&mut self, value: Value, op: BinOp) -> Operand {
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

    pub(super) fn low_dword(&mut self, value: Value) -> Operand {
        let operand = self.get(value);
        self.dword(operand, 0)
    }

    /// `op` of the low dwords of some values.
    fn emit_values<const N: usize>(&mut self, op: Op, values: [Value; N]) -> Operand {
        let src = values.map(|value| self.low_dword(value));
        self.emit(op, &src)
    }

    /// `fused(a, b, other)` for `(a inner b) outer other`, with the outer operands either way round.
    fn fuse(&mut self, inner: ir::Op, fused: Op, left: Value, right: Value) -> Option<Operand> {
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

    pub(super) fn add(&mut self, a: Operand, b: Operand) -> Operand {
        match (a, b) {
            (Const(a), Const(b)) => Const(a.wrapping_add(b) & 0xffff_ffff),
            (Const(0), other) | (other, Const(0)) => other,
            _ if self.target.supports(Op::V_ADD_NC_U32) => {
                self.either(Op::S_ADD_I32, Op::V_ADD_NC_U32, &[a, b])
            }
            _ => self.either(Op::S_ADD_I32, Op::V_ADD_CO_U32, &[a, b]),
        }
    }

    pub(super) fn subtract(&mut self, a: Operand, b: Operand) -> Operand {
        let vector = if self.target.supports(Op::V_SUB_NC_U32) { Op::V_SUB_NC_U32 } else { Op::V_SUB_CO_U32 };
        self.either(Op::S_SUB_I32, vector, &[a, b])
    }

    /// The mask of the `i1` that `value` extends, if it is divergent.
    fn absorb_carry(&mut self, value: Value, cast: Cast) -> Option<Operand> {
        let source = self.absorbable(value).filter(|inst| inst.op == ir::Op::Cast(cast))?.args[0];
        (self.ty(source) == Type::I1 && self.plan.is_divergent(source)).then(|| self.get(source))
    }

    pub(super) fn sum(&mut self, left: Value, right: Value) -> Operand {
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
    pub(super) fn fits_24_bits(&self, a: Value, b: Value) -> Option<bool> {
        let facts = [a, b].map(|value| self.known.facts(value));
        let bits = self.ty(a).bits();
        if bits <= 24 || facts.iter().all(|facts| facts.fits_unsigned(24)) {
            Some(false)
        } else {
            facts.iter().all(|facts| facts.fits_signed(24)).then_some(true)
        }
    }

    fn multiply_add(&mut self, a: Value, b: Value, addend: Value) -> Option<Operand> {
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
            (None, [factor, Const(bits)])
                if factor.is_vector()
                    && bits > 1
                    && (bits - 1).is_power_of_two()
                    && self.target.supports(Op::V_LSHL_ADD_U32) =>
            {
                self.emit(Op::V_LSHL_ADD_U32, &[factor, Const((bits - 1).trailing_zeros().into()), factor])
            }
            (None, [a, b]) => self.multiply(a, b),
        }
    }

    pub(super) fn multiply(&mut self, a: Operand, b: Operand) -> Operand {
        match (a, b) {
            (Const(0), _) | (_, Const(0)) => Const(0),
            (Const(1), other) | (other, Const(1)) => other,
            _ => self.either(Op::S_MUL_I32, Op::V_MUL_LO_U32, &[a, b]),
        }
    }

    pub(super) fn multiply_high(&mut self, a: Operand, b: Operand, signed: bool) -> Operand {
        let (scalar, vector) =
            if signed { (Op::S_MUL_HI_I32, Op::V_MUL_HI_I32) } else { (Op::S_MUL_HI_U32, Op::V_MUL_HI_U32) };
        let high = self.either(scalar, vector, &[a, b]);
        if a.is_vector() || b.is_vector() { high } else { self.scalar(high) }
    }

    pub(super) fn shift(&mut self, op: BinOp, operand: Operand, amount: Operand) -> Operand {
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
    pub(super) fn shift_amount(&mut self, amount: Value, read_bits: u32) -> Operand {
        let inst = &self.body[amount];
        if inst.ty.bits() < read_bits {
            return self.extended(amount, false);
        }
        let keeps = |mask: u64| mask & bit_mask(read_bits) == bit_mask(read_bits);
        let is_masked = inst.op == binary(BinOp::And) && self.body.as_const(inst.args[1]).is_some_and(keeps);
        self.low_dword(if is_masked { inst.args[0] } else { amount })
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

    /// `width` bits of a dword from `offset`, extended.
    pub(super) fn bit_field(&mut self, operand: Operand, offset: u32, width: u32, signed: bool) -> Operand {
        let is_scalar = !operand.is_vector();
        match (operand, offset, width, signed) {
            (Const(bits), .., true) => Const(sign_extend(bits >> offset, width) as u64 & 0xffff_ffff),
            (Const(bits), ..) => Const(bits >> offset & bit_mask(width)),
            (Operand::Undef(_), ..) => Const(0),
            _ if offset + width >= 32 => {
                self.shift(if signed { BinOp::AShr } else { BinOp::LShr }, operand, Const(offset.into()))
            }
            (_, 0, _, false) => self.bitwise(BinOp::And, operand, Const(bit_mask(width))),
            (_, 0, 8, true) if is_scalar => self.emit(Op::S_SEXT_I32_I8, &[operand]),
            (_, 0, 16, true) if is_scalar => self.emit(Op::S_SEXT_I32_I16, &[operand]),
            _ if is_scalar => self.emit(
                if signed { Op::S_BFE_I32 } else { Op::S_BFE_U32 },
                &[operand, Const((offset | width << 16).into())],
            ),
            _ => self.emit(
                if signed { Op::V_BFE_I32 } else { Op::V_BFE_U32 },
                &[operand, Const(offset.into()), Const(width.into())],
            ),
        }
    }

    /// `and`, `or` or `xor` of two dwords.
    pub(super) fn bitwise(&mut self, op: BinOp, a: Operand, b: Operand) -> Operand {
        const ONES: Operand = Const(0xffff_ffff);
        match (op, [a, b]) {
            (BinOp::And, [Const(a), Const(b)]) => Const(a & b),
            (BinOp::Or, [Const(a), Const(b)]) => Const(a | b),
            (BinOp::Xor, [Const(a), Const(b)]) => Const(a ^ b),
            (BinOp::And, [ONES, other] | [other, ONES])
            | (BinOp::Or | BinOp::Xor, [Const(0), other] | [other, Const(0)]) => other,
            (BinOp::And, [Const(0), _] | [_, Const(0)]) => Const(0),
            (BinOp::Or, [ONES, _] | [_, ONES]) => ONES,
            (BinOp::And, src) => self.either(Op::S_AND_B32, Op::V_AND_B32, &src),
            (BinOp::Or, src) => self.either(Op::S_OR_B32, Op::V_OR_B32, &src),
            (_, [other, ONES]) => self.either(Op::S_NOT_B32, Op::V_NOT_B32, &[other]),
            (_, src) => self.either(Op::S_XOR_B32, Op::V_XOR_B32, &src),
        }
    }

    /// The bits of `a` where `mask` is set, and those of `b` elsewhere.
    pub(super) fn blend(&mut self, mask: Operand, a: Operand, b: Operand) -> Operand {
        if [mask, a, b].iter().any(|operand| operand.is_vector()) {
            return self.emit(Op::V_BFI_B32, &[mask, a, b]);
        }
        let parts = [self.bitwise(BinOp::And, a, mask), self.emit(Op::S_AND_NOT1_B32, &[b, mask])];
        self.bitwise(BinOp::Or, parts[0], parts[1])
    }

    fn logic(&mut self, value: Value, op: BinOp, left: Value, right: Value) -> Operand {
        let (ty, dwords) = (self.ty(value), self.size_of(value));
        let (a, mut b) = (self.get(left), self.get(right));
        let low_mask = self
            .body
            .as_const(right)
            .filter(|&mask| op == BinOp::And && mask.wrapping_add(1).is_power_of_two());
        if let Some(width @ 1..32) = low_mask.map(u64::count_ones) {
            let (dword, offset) = self.field_of_dword(left, width);
            let field = self.bit_field(dword, offset, width, false);
            self.mark_extended(value, false);
            return self.collect(&[field, Const(0)][..dwords.into()]);
        }
        if ty.is_int() && ty.bits() < 32 {
            let constant = self.body.as_const(right);
            if let Some(bits) = constant.filter(|_| op == BinOp::And || self.is_extended(left, false)) {
                b = Const(bits);
            }
            let clean = [
                self.is_extended(left, false),
                constant.map_or(self.is_extended(right, false), |bits| b == Const(bits)),
            ];
            if if op == BinOp::And { clean[0] || clean[1] } else { clean[0] && clean[1] } {
                self.values.set_form(value, Form::ZERO_EXTENDED);
            }
        }
        if ty == Type::I32
            && let Some(result) = self.fused_logic(value, op, left, right)
        {
            return result;
        }
        let is_plain = |operand: Operand| {
            !operand.is_vector() && operand.temp().is_some() && self.collected(operand).is_none()
        };
        if dwords == 2 && is_plain(a) && is_plain(b) {
            let wide = match op {
                BinOp::And => Op::S_AND_B64,
                BinOp::Or => Op::S_OR_B64,
                _ => Op::S_XOR_B64,
            };
            return self.emit(wide, &[a, b]);
        }
        self.map_dwords(dwords, |this, index| this.bitwise(op, this.dword(a, index), this.dword(b, index)))
    }

    fn fused_logic(&mut self, value: Value, op: BinOp, left: Value, right: Value) -> Option<Operand> {
        let both_ways = [(left, right), (right, left)];
        match op {
            BinOp::And => {
                let (inner, other) = both_ways.into_iter().find_map(|(first, other)| {
                    Some((self.absorbable(first).and(self.negated(first))?, other))
                })?;
                let (inner, other) = (self.get(inner), self.get(other));
                Some(match inner.is_vector() {
                    true => self.emit(Op::V_BFI_B32, &[inner, Const(0), other]),
                    false if other.is_vector() => return None,
                    false => self.emit(Op::S_AND_NOT1_B32, &[other, inner]),
                })
            }
            BinOp::Or => {
                let forms = [
                    (BinOp::Shl, Op::V_LSHL_OR_B32),
                    (BinOp::And, Op::V_AND_OR_B32),
                    (BinOp::Or, Op::V_OR3_B32),
                ];
                let fused = self.masked_merge(left, right).or_else(|| {
                    forms.into_iter().find_map(|(inner, fused)| self.fuse(binary(inner), fused, left, right))
                });
                let is_sum = self.body[value].flags.contains(Flags::DISJOINT);
                fused.or_else(|| {
                    both_ways.into_iter().filter(|_| is_sum).find_map(|(first, other)| {
                        let (a, b) = self.absorb(first, binary(BinOp::Mul))?;
                        self.multiply_add(a, b, other)
                    })
                })
            }
            _ => {
                // `((a ^ b) & mask) ^ b` takes `a` under the mask and `b` elsewhere.
                let blend = both_ways.into_iter().find_map(|(first, b)| {
                    let (x, y) = self.absorb(first, binary(BinOp::And))?;
                    [(x, y), (y, x)].into_iter().find_map(|(difference, mask)| {
                        let (p, q) = self.absorb(difference, binary(BinOp::Xor))?;
                        (p == b || q == b).then_some([mask, if p == b { q } else { p }, b])
                    })
                });
                match blend {
                    Some(values) => Some(self.emit_values(Op::V_BFI_B32, values)),
                    None => self.fuse(binary(BinOp::Xor), Op::V_XOR3_B32, left, right),
                }
            }
        }
    }

    /// `(mask & a) | (!mask & b)`
    fn masked_merge(&mut self, left: Value, right: Value) -> Option<Operand> {
        let [(p, q), (r, s)] =
            [self.absorb(left, binary(BinOp::And))?, self.absorb(right, binary(BinOp::And))?];
        let pairs = [(p, q, r, s), (q, p, r, s), (p, q, s, r), (q, p, s, r)];
        let values = pairs.into_iter().flat_map(|(m, a, n, b)| [(m, a, n, b), (n, b, m, a)]).find_map(
            |(mask, a, inverse, b)| {
                let constants = self.body.as_const(mask).zip(self.body.as_const(inverse));
                (self.negated(inverse) == Some(mask) || constants.is_some_and(|(m, n)| m ^ n == 0xffff_ffff))
                    .then_some([mask, a, b])
            },
        )?;
        Some(self.emit_values(Op::V_BFI_B32, values))
    }

    pub(super) fn min_max(&mut self, value: Value, intrinsic: Intrinsic) -> Operand {
        let row = |intrinsic| match intrinsic {
            Intrinsic::SMIN => [
                Op::S_MIN_I32,
                Op::V_MIN_I32,
                Op::V_MIN_I16,
                Op::V_PK_MIN_I16,
                Op::V_MIN3_I32,
                Op::V_MED3_I32,
            ],
            Intrinsic::SMAX => [
                Op::S_MAX_I32,
                Op::V_MAX_I32,
                Op::V_MAX_I16,
                Op::V_PK_MAX_I16,
                Op::V_MAX3_I32,
                Op::V_MED3_I32,
            ],
            Intrinsic::UMIN => [
                Op::S_MIN_U32,
                Op::V_MIN_U32,
                Op::V_MIN_U16,
                Op::V_PK_MIN_U16,
                Op::V_MIN3_U32,
                Op::V_MED3_U32,
            ],
            _ => [
                Op::S_MAX_U32,
                Op::V_MAX_U32,
                Op::V_MAX_U16,
                Op::V_PK_MAX_U16,
                Op::V_MAX3_U32,
                Op::V_MED3_U32,
            ],
        };
        let [scalar, vector, half, packed, triple, median] = row(intrinsic);
        let (&[left, right], ty) = (self.args(value), self.ty(value)) else { unreachable!() };
        let signed = matches!(intrinsic, Intrinsic::SMIN | Intrinsic::SMAX);
        let is_min = matches!(intrinsic, Intrinsic::SMIN | Intrinsic::UMIN);
        let src = [self.get(left), self.get(right)];
        if ty == Type::I1 {
            return self.mask_op(if is_min == signed { super::masks::OR } else { super::masks::AND }, &src);
        } else if ty.is_vector() {
            return self.emit(packed, &src);
        } else if ty.bits() > 32 {
            return self.min_max64(left, right, signed, is_min);
        } else if ty == Type::I16 && self.target.supports(half) && !self.can_be_scalar(scalar, &src) {
            return self.emit(half, &src);
        } else if ty == Type::I32 {
            if let Some(result) = self.fuse(ir::Op::Intrinsic(intrinsic), triple, left, right) {
                return result;
            }
            let opposite = [[Intrinsic::UMIN, Intrinsic::UMAX], [Intrinsic::SMIN, Intrinsic::SMAX]]
                [usize::from(signed)][usize::from(is_min)];
            let bound = |value| {
                if signed {
                    self.body.as_signed(value)
                } else {
                    self.body.as_const(value).map(|bits| bits as i64)
                }
            };
            if let Some((source, inner)) = self.absorb(left, ir::Op::Intrinsic(opposite))
                && bound(inner)
                    .zip(bound(right))
                    .is_some_and(|(inner, outer)| if is_min { inner <= outer } else { outer <= inner })
            {
                return self.emit_values(median, [source, inner, right]);
            }
        }
        self.mark_extended(value, signed);
        let src = [self.extended(left, signed), self.extended(right, signed)];
        self.either(scalar, vector, &src)
    }

    pub(super) fn absolute(&mut self, value: Value) -> Operand {
        let (source, ty) = (self.args(value)[0], self.ty(value));
        if ty == Type::I1 {
            return self.get(source);
        }
        let operand = self.extended(source, true);
        if ty.is_vector() {
            let negative = self.emit(Op::V_PK_SUB_I16, &[Const(0), operand]);
            self.emit(Op::V_PK_MAX_I16, &[operand, negative])
        } else if ty.bits() > 32 {
            let [low, high] = self.halves(operand);
            let sign = self.shift(BinOp::AShr, high, Const(31));
            let flipped = [self.bitwise(BinOp::Xor, low, sign), self.bitwise(BinOp::Xor, high, sign)];
            self.add_halves(flipped, [sign, sign], true)
        } else if operand.is_vector() {
            let negative = self.subtract(Const(0), operand);
            self.emit(Op::V_MAX_I32, &[operand, negative])
        } else {
            self.emit(Op::S_ABS_I32, &[operand])
        }
    }

    /// The bit and saturating intrinsics.
    pub(super) fn integer_intrinsic(&mut self, value: Value, intrinsic: Intrinsic) -> Operand {
        let (src, ty) = (self.all_args(value), self.ty(value));
        let is_scalar = !src.iter().any(|operand| operand.is_vector());
        let saturating = |[word, half, packed]: [Op; 3]| match ty {
            Type::I32 => Some(word),
            Type::I16 => Some(half),
            _ => (ty == Type::I16.vector(2)).then_some(packed),
        };
        let add = if self.target.supports(Op::V_ADD_NC_U32) {
            [Op::V_ADD_NC_U32, Op::V_SUB_NC_U32]
        } else {
            [Op::V_ADD_CO_U32, Op::V_SUB_CO_U32]
        };
        let clamped = match intrinsic {
            Intrinsic::UADD_SAT => saturating([add[0], Op::V_ADD_NC_U16, Op::V_PK_ADD_U16]),
            Intrinsic::USUB_SAT => saturating([add[1], Op::V_SUB_NC_U16, Op::V_PK_SUB_U16]),
            Intrinsic::SADD_SAT => saturating([Op::V_ADD_NC_I32, Op::V_ADD_NC_I16, Op::V_PK_ADD_I16]),
            Intrinsic::SSUB_SAT => saturating([Op::V_SUB_NC_I32, Op::V_SUB_NC_I16, Op::V_PK_SUB_I16]),
            _ => None,
        };
        match (intrinsic, ty) {
            (Intrinsic::USUB_SAT, Type::I32) if is_scalar => {
                let larger = self.emit(Op::S_MAX_U32, &src);
                self.subtract(larger, src[1])
            }
            _ if let Some(op) = clamped => self.emit_with(op, &src, CLAMP),
            (Intrinsic::CTPOP, Type::I32) if is_scalar => self.emit(Op::S_BCNT1_I32_B32, &src),
            (Intrinsic::CTPOP, Type::I32) => self.emit(Op::V_BCNT_U32_B32, &[src[0], Const(0)]),
            (Intrinsic::CTPOP, Type::I64) => {
                let count = match self.halves(src[0]) {
                    _ if is_scalar => self.emit(Op::S_BCNT1_I32_B64, &src),
                    halves => halves
                        .into_iter()
                        .fold(Const(0), |sum, half| self.emit(Op::V_BCNT_U32_B32, &[half, sum])),
                };
                self.collect(&[count, Const(0)])
            }
            (Intrinsic::BITREVERSE, Type::I32) => self.either(Op::S_BREV_B32, Op::V_BFREV_B32, &src),
            (Intrinsic::BSWAP, Type::I32) if self.target.supports(Op::V_PERM_B32) => {
                self.emit(Op::V_PERM_B32, &[Const(0), src[0], Const(0x0001_0203)])
            }
            (Intrinsic::BSWAP, Type::I32) => {
                let [a, b] =
                    [24, 8].map(|amount| self.emit(Op::V_ALIGNBIT_B32, &[src[0], src[0], Const(amount)]));
                self.blend(Const(0x00ff_00ff), a, b)
            }
            (Intrinsic::FSHR, Type::I32)
                if is_scalar
                    && let Const(amount) = src[2]
                    && amount % 32 != 0 =>
            {
                let high = self.shift(BinOp::Shl, src[0], Const(32 - amount % 32));
                let low = self.shift(BinOp::LShr, src[1], Const(amount % 32));
                self.bitwise(BinOp::Or, high, low)
            }
            (Intrinsic::FSHR, Type::I32) => self.emit(Op::V_ALIGNBIT_B32, &src),
            _ => self.unsupported(&format!("`{}` on {ty:?}", intrinsic.name())),
        }
    }

    pub(super) fn native(&mut self, value: Value, native: Native) -> Operand {
        let src = self.all_args(value);
        match native {
            Native::MulHiUnsigned | Native::MulHiSigned => {
                let signed = native == Native::MulHiSigned;
                let is_vector = src.iter().any(|operand| operand.is_vector());
                match self.fits_24_bits(self.args(value)[0], self.args(value)[1]) {
                    Some(true) if is_vector && signed => self.emit(Op::V_MUL_HI_I32_I24, &src),
                    Some(false) if is_vector => self.emit(Op::V_MUL_HI_U32_U24, &src),
                    _ => self.multiply_high(src[0], src[1], signed),
                }
            }
            Native::FirstBitHigh | Native::FirstBitLow if self.size_of(self.args(value)[0]) == 2 => {
                self.first_bit64(src[0], native == Native::FirstBitHigh)
            }
            Native::FirstBitHigh => self.either(Op::S_CLZ_I32_U32, Op::V_CLZ_I32_U32, &src),
            Native::FirstBitLow => self.either(Op::S_CTZ_I32_B32, Op::V_CTZ_I32_B32, &src),
            Native::ScratchBase => {
                let base = Operand::Reg(wavec_isa::Reg::FLAT_SCRATCH_BASE, 2);
                self.map_dwords(2, |this, index| this.emit(Op::S_MOV_B32, &[base.part(index, 1)]))
            }
            Native::Aperture(space) => self.aperture(space),
            Native::FmaKeepingDenormals => self.fma_keeping_denormals(value),
            Native::LoopResult => self.loop_result(value),
        }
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
