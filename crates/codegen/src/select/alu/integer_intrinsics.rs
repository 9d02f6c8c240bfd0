//! Minimum, maximum, counts of bits, saturating sums and the native integer operations.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{self, BinOp, Native, Type, Value};
use wavec_isa::Op;

use super::integer::CLAMP;
use crate::mir::Operand::{self, Const};
use crate::select::Selector;

impl Selector<'_> {
    pub fn min_max(&mut self, value: Value, intrinsic: Intrinsic) -> Operand {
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
            return self.mask_op(
                if is_min == signed { crate::select::masks::OR } else { crate::select::masks::AND },
                &src,
            );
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

    pub fn absolute(&mut self, value: Value) -> Operand {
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
    pub fn integer_intrinsic(&mut self, value: Value, intrinsic: Intrinsic) -> Operand {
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

    pub fn native(&mut self, value: Value, native: Native) -> Operand {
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
}
