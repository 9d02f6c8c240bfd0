//! Floating-point arithmetic, with source modifiers and fused forms.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{self, BinOp, Cast, Flags, Type, Value};
use wavec_isa::{Accepts, Feature, Mods, Op, OperandType, hwreg, is_inline_constant};

use crate::mir::{Opcode, Operand};
use crate::select::Selector;
use crate::select::values::Operands;

/// An operation for `half`, `float` and `double`.
pub type FloatOps = [Op; 3];

const FABS: ir::Op = ir::Op::Intrinsic(Intrinsic::FABS);

/// The scalar unit's form of a vector operation.
fn scalar_form(op: Op) -> Option<Op> {
    Some(match op {
        Op::V_ADD_F32 => Op::S_ADD_F32,
        Op::V_SUB_F32 => Op::S_SUB_F32,
        Op::V_MUL_F32 => Op::S_MUL_F32,
        Op::V_FMA_F32 => Op::S_FMAC_F32,
        Op::V_MIN_F32 => Op::S_MIN_F32,
        Op::V_MAX_F32 => Op::S_MAX_F32,
        Op::V_FLOOR_F32 => Op::S_FLOOR_F32,
        Op::V_CEIL_F32 => Op::S_CEIL_F32,
        Op::V_TRUNC_F32 => Op::S_TRUNC_F32,
        Op::V_RNDNE_F32 => Op::S_RNDNE_F32,
        Op::V_CVT_F32_I32 => Op::S_CVT_F32_I32,
        Op::V_CVT_F32_U32 => Op::S_CVT_F32_U32,
        Op::V_CVT_I32_F32 => Op::S_CVT_I32_F32,
        Op::V_CVT_U32_F32 => Op::S_CVT_U32_F32,
        Op::V_CVT_F16_F32 => Op::S_CVT_F16_F32,
        Op::V_CVT_F32_F16 => Op::S_CVT_F32_F16,
        _ => return None,
    })
}

impl Selector<'_> {
    /// The value under any `fneg` and `fabs`, and whether it is negated and made absolute.
    #[inline]
    pub fn strip_signs(&self, mut value: Value, keep_abs: bool) -> (Value, bool, bool) {
        let (mut neg, mut abs) = (false, false);
        for _ in 0..4 {
            match self.body[value].op {
                ir::Op::FNeg => neg ^= !abs,
                FABS if !keep_abs => abs = true,
                _ => break,
            }
            value = self.args(value)[0];
        }
        (value, neg, abs)
    }

    #[inline]
    pub fn float_sources(&mut self, values: &[Value]) -> (Operands, Mods) {
        let mut mods = Mods::default();
        let mut src = Operands::new();
        for (index, &value) in values.iter().enumerate() {
            let (value, neg, abs) = self.strip_signs(value, false);
            mods.neg |= u8::from(neg) << index;
            mods.abs |= u8::from(abs) << index;
            src.push(self.get(value));
        }
        (src, mods)
    }

    /// The sources of an operation on pairs, with negations and swizzles folded in.
    pub fn packed_sources(&mut self, values: &[Value]) -> (Operands, Mods) {
        let mut mods = Mods::default();
        let mut src = Operands::new();
        for (index, &value) in values.iter().enumerate() {
            let (value, neg, _) = self.strip_signs(value, true);
            mods.neg |= u8::from(neg) << index;
            mods.abs |= u8::from(neg) << index;
            let (operand, [low, high]) =
                self.swizzle(value).unwrap_or_else(|| (self.get(value), [false, true]));
            mods.op_sel |= u8::from(low) << index;
            mods.op_sel_hi_flip |= u8::from(!high) << index;
            src.push(operand);
        }
        (src, mods)
    }

    /// `op` on values, which may be of other types than float.
    pub fn modified_op(&mut self, op: Op, values: &[Value], negate: u8) -> Operand {
        let is_scalar = !values.iter().any(|&value| self.values.peek(value).is_vector());
        if let Some(scalar) =
            scalar_form(op).filter(|&scalar| is_scalar && negate == 0 && self.target.supports(scalar))
        {
            let src: Operands = values.iter().map(|&value| self.get(value)).collect();
            return self.emit(scalar, &src);
        }
        let (mut src, mut mods) = self.float_sources(values);
        let signed = mods.neg | mods.abs;
        for (index, &value) in values.iter().enumerate().take(4).filter(|(index, _)| signed >> index & 1 != 0)
        {
            let (bit, shape) = (1 << index, self.target.shape(op));
            let takes_abs = !shape.dst[1].is_used();
            if !shape.src[index].accepts.contains(Accepts::NEGATE) || mods.abs & bit != 0 && !takes_abs {
                (src[index], mods.neg, mods.abs) = (self.get(value), mods.neg & !bit, mods.abs & !bit);
            }
        }
        mods.neg ^= negate;
        if op == Op::V_FMA_F32
            && mods.is_plain()
            && let Some(short) = self.fma_with_literal(&mut src)
        {
            let result = self.temp(crate::mir::Bank::Vgpr, 1);
            self.push(short, &[result], &src);
            return result;
        }
        self.emit_with(op, &src, mods)
    }

    /// Where the long encoding takes no literal, the short forms that do save a register and a move.
    fn fma_with_literal(&self, src: &mut [Operand]) -> Option<Op> {
        let is_literal = |operand| matches!(operand, Operand::Const(bits) if !is_inline_constant(self.target, bits, OperandType::F32));
        if is_literal(src[0]) {
            src.swap(0, 1);
        }
        match *src {
            _ if self.target.has_vop3_literal() || !self.target.supports(Op::V_FMAAK_F32) => None,
            [a, b, c] if a.is_vector() && b.is_vector() && is_literal(c) => Some(Op::V_FMAAK_F32),
            [a, b, c] if a.is_vector() && is_literal(b) && c.is_vector() => Some(Op::V_FMAMK_F32),
            _ => None,
        }
    }

    pub fn float_op(&mut self, [half, single, double]: FloatOps, ty: Type, values: &[Value]) -> Operand {
        match ty {
            Type::F16 => self.modified_op(half, values, 0),
            Type::F32 => self.modified_op(single, values, 0),
            Type::F64 => self.modified_op(double, values, 0),
            _ => self.unsupported(&format!("this operation on {ty:?}")),
        }
    }

    /// An operation that has packed forms too. `negate` has a bit for each source.
    pub fn arithmetic(
        &mut self,
        ops: FloatOps,
        [halves, singles]: [Op; 2],
        ty: Type,
        values: &[Value],
        negate: u8,
    ) -> Operand {
        let packed = match (ty.scalar(), ty.elements(), ty.is_vector()) {
            (Type::F16, _, false) => return self.modified_op(ops[0], values, negate),
            (Type::F32, _, false) => return self.modified_op(ops[1], values, negate),
            (Type::F64, _, false) => return self.modified_op(ops[2], values, negate),
            (Type::F16, 2, true) => halves,
            (Type::F32, 2, true) if singles != halves => singles,
            _ => return self.unsupported(&format!("arithmetic on {ty:?}")),
        };
        let (src, mods) = self.packed_sources(values);
        self.emit_with(packed, &src, Mods { neg: mods.neg ^ negate, abs: mods.abs ^ negate, ..mods })
    }

    fn has_fast_fma(&self, ty: Type) -> bool {
        match ty.scalar() {
            Type::F32 => self.target.has(Feature::FastFmaf) || self.target.supports(Op::V_FMAC_F32),
            Type::F16 => self.target.supports(Op::V_FMA_F16),
            _ => true,
        }
    }

    /// `v_mad_f32` rounds like a multiply and an add, but flushes denormals.
    fn has_exact_mad(&self, ty: Type) -> bool {
        ty == Type::F32 && !self.context.float_mode.f32_denormals && self.target.supports(Op::V_MAD_F32)
    }

    pub fn float_binary(&mut self, value: Value, op: BinOp) -> Operand {
        let (&[left, right], ty) = (self.args(value), self.ty(value)) else { unreachable!() };
        if op == BinOp::FMul {
            return self.float_product(ty, left, right);
        }
        let subtracts = op == BinOp::FSub;
        for (product, addend, negate) in [(left, right, 4), (right, left, 1)] {
            let Some(inner) = self.absorbable(product).filter(|inst| inst.op == ir::Op::Binary(BinOp::FMul))
            else {
                continue;
            };
            let (values, negate) =
                ([inner.args[0], inner.args[1], addend], if subtracts { negate } else { 0 });
            if (self.body[value].flags & inner.flags).contains(Flags::CONTRACT) && self.has_fast_fma(ty) {
                return self.fma(ty, values, negate);
            } else if self.has_exact_mad(ty) {
                return self.modified_op(Op::V_MAD_F32, &values, negate);
            }
        }
        match ty {
            Type::F16 if subtracts => self.modified_op(Op::V_SUB_F16, &[left, right], 0),
            Type::F32 if subtracts => self.modified_op(Op::V_SUB_F32, &[left, right], 0),
            _ => {
                let ops = [Op::V_ADD_F16, Op::V_ADD_F32, Op::V_ADD_F64];
                self.arithmetic(
                    ops,
                    [Op::V_PK_ADD_F16, Op::V_PK_ADD_F32],
                    ty,
                    &[left, right],
                    u8::from(subtracts) << 1,
                )
            }
        }
    }

    fn float_product(&mut self, ty: Type, left: Value, right: Value) -> Operand {
        let ops = [Op::V_MUL_F16, Op::V_MUL_F32, Op::V_MUL_F64];
        self.arithmetic(ops, [Op::V_PK_MUL_F16, Op::V_PK_MUL_F32], ty, &[left, right], 0)
    }

    fn fma(&mut self, ty: Type, values: [Value; 3], negate: u8) -> Operand {
        if ty == Type::F32
            && let Some(result) = self.mixed_fma(values, negate)
        {
            return result;
        }
        let half = if self.target.supports(Op::V_FMA_F16) { Op::V_FMA_F16 } else { Op::V_FMA_LEGACY_F16 };
        self.arithmetic(
            [half, Op::V_FMA_F32, Op::V_FMA_F64],
            [Op::V_PK_FMA_F16, Op::V_PK_FMA_F32],
            ty,
            &values,
            negate,
        )
    }

    /// An `fma` that widens its `half` sources itself.
    fn mixed_fma(&mut self, values: [Value; 3], negate: u8) -> Option<Operand> {
        let narrow = values.map(|value| {
            let inst = &self.body[self.strip_signs(value, false).0];
            (inst.op == ir::Op::Cast(Cast::FpExt) && self.ty(inst.args[0]) == Type::F16).then(|| inst.args[0])
        });
        if narrow == [None; 3] || !self.target.supports(Op::V_FMA_MIX_F32) {
            return None;
        }
        let (mut src, mut mods) = self.float_sources(&values);
        mods.neg ^= negate;
        for (index, half) in narrow.into_iter().enumerate() {
            if let Some(half) = half {
                let (operand, is_high) = self.half_of_dword(half);
                src[index] = operand;
                mods.op_sel |= u8::from(is_high) << index;
                mods.op_sel_hi_flip |= 1 << index;
            }
        }
        // A constant would be read as a `half` or a `float` depending on the generation.
        for operand in src.iter_mut().filter(|operand| matches!(operand, Operand::Const(1..))) {
            *operand = self.in_bank(*operand, crate::mir::Bank::Sgpr, 1);
        }
        Some(self.emit_with(Op::V_FMA_MIX_F32, &src, mods))
    }

    pub fn fused_multiply_add(&mut self, value: Value, must_fuse: bool) -> Operand {
        let (&[a, b, c], ty) = (self.args(value), self.ty(value)) else { unreachable!() };
        if must_fuse || self.has_fast_fma(ty) {
            return self.fma(ty, [a, b, c], 0);
        } else if self.has_exact_mad(ty) {
            return self.modified_op(Op::V_MAD_F32, &[a, b, c], 0);
        }
        let src = [self.float_product(ty, a, b), self.get(c)];
        self.emit(if ty == Type::F16 { Op::V_ADD_F16 } else { Op::V_ADD_F32 }, &src)
    }

    pub fn fma_keeping_denormals(&mut self, value: Value) -> Operand {
        let mode = self.context.float_mode;
        let (src, mods) = self.float_sources(self.args(value));
        if mode.f32_denormals {
            return self.emit_with(Op::V_FMA_F32, &src, mods);
        }
        // A run of these shares one pair of mode switches.
        let is_switch = |op| matches!(op, Opcode::Isa(Op::S_DENORM_MODE | Op::S_SETREG_IMM32_B32));
        if self.insts.last().is_some_and(|last| is_switch(last.op))
            && self.insts.len() == self.denormal_run_end
        {
            self.insts.truncate(self.insts.len() - 1);
        } else {
            self.set_f32_denormals(true);
        }
        let result = self.emit_with(Op::V_FMA_F32, &src, mods);
        self.set_f32_denormals(false);
        self.denormal_run_end = self.insts.len();
        result
    }

    fn set_f32_denormals(&mut self, keep: bool) {
        const F32_DENORMAL_FIELD: u16 = hwreg::field(hwreg::MODE, 4, 2);
        let bits = 3 * u64::from(keep);
        if self.target.supports(Op::S_DENORM_MODE) {
            self.push_imm(
                Op::S_DENORM_MODE,
                bits | (12 * u64::from(self.context.float_mode.f16_f64_denormals)),
            );
        } else {
            self.push(Op::S_SETREG_IMM32_B32, &[], &[Operand::Const(bits)]).mods.imm =
                F32_DENORMAL_FIELD.into();
        }
    }

    pub fn canonicalize(&mut self, value: Value) -> Operand {
        let (source, ty) = (self.args(value)[0], self.ty(value));
        // Before gfx9 `max` ignores the denormal mode, and without IEEE mode it quiets nothing.
        if self.target.has(Feature::Gfx9Insts) && self.context.float_mode.ieee || ty.is_vector() {
            let ops = [Op::V_MAX_F16, Op::V_MAX_F32, Op::V_MAX_F64];
            return self.arithmetic(ops, [Op::V_PK_MAX_F16; 2], ty, &[source, source], 0);
        }
        let source = self.get(source);
        self.multiply_by_one(source, ty)
    }

    pub fn multiply_by_one(&mut self, source: Operand, ty: Type) -> Operand {
        let (op, one) = match ty {
            Type::F16 => (Op::V_MUL_F16, 0x3c00),
            Type::F32 => (Op::V_MUL_F32, 1f32.to_bits().into()),
            _ => (Op::V_MUL_F64, 1f64.to_bits()),
        };
        self.emit(op, &[Operand::Const(one), source])
    }

    /// The sign bits within dword `index` of a value of type `ty`.
    fn sign_mask(ty: Type, index: u8) -> u64 {
        match ty.scalar().bits() {
            16 if ty.is_vector() => 0x8000_8000,
            16 => 0x8000,
            64 if index.is_multiple_of(2) => 0,
            _ => 0x8000_0000,
        }
    }

    /// `fneg` and `fabs`, where no user took them as modifiers.
    pub fn sign_operation(&mut self, value: Value) -> Operand {
        let (source, neg, abs) = self.strip_signs(value, false);
        let (operand, ty) = (self.get(source), self.ty(value));
        self.map_dwords(self.size(ty), |this, index| {
            let sign = Self::sign_mask(ty, index);
            let (op, bits) = match (neg, abs) {
                (true, true) => (BinOp::Or, sign),
                (false, true) => (BinOp::And, !sign & 0xffff_ffff),
                (neg, false) => (BinOp::Xor, if neg { sign } else { 0 }),
            };
            this.bitwise(op, this.dword(operand, index), Operand::Const(bits))
        })
    }

    pub fn copy_sign(&mut self, value: Value) -> Operand {
        let (src, ty) = (self.all_args(value), self.ty(value));
        self.map_dwords(self.size(ty), |this, index| match Self::sign_mask(ty, index) {
            0 => this.dword(src[0], index),
            sign => this.blend(
                Operand::Const(!sign & 0xffff_ffff),
                this.dword(src[0], index),
                this.dword(src[1], index),
            ),
        })
    }
}
