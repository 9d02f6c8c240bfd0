//! Casts.

use wavec_analysis::ir::{self, BinOp, Cast, Type, Value};
use wavec_isa::Op;

use crate::mir::Operand::{self, Const};
use crate::select::Selector;
use crate::select::masks::SELECT;
use crate::select::values::{Form, Operands};

impl Selector<'_> {
    pub fn cast(&mut self, value: Value, cast: Cast) -> Operand {
        let source = self.args(value)[0];
        let (from, to) = (self.ty(source), self.ty(value));
        let op = match (cast, from, to) {
            (Cast::Bitcast | Cast::AddrSpace | Cast::PtrToInt | Cast::IntToPtr | Cast::PtrToAddr, ..)
                if from.bits() == to.bits() =>
            {
                return self.alias(value, source);
            }
            (Cast::FpTrunc, Type::Vector(_, 2), _) if from.scalar() == Type::F32 => {
                let op = if to.scalar() == Type::F16 { Op::V_CVT_PK_F16_F32 } else { Op::V_CVT_PK_BF16_F32 };
                let operand = self.get(source);
                return self.emit(op, &self.halves(operand));
            }
            _ if to.is_vector() => return self.unsupported("a cast of vectors"),
            (
                Cast::Trunc | Cast::ZExt | Cast::SExt | Cast::PtrToInt | Cast::IntToPtr | Cast::PtrToAddr,
                ..,
            ) => {
                return self.resize(value, source, cast == Cast::SExt);
            }
            (Cast::UiToFp | Cast::SiToFp, Type::I1, Type::F32) => {
                let one = if cast == Cast::UiToFp { 1f32 } else { -1f32 };
                return self.choose(source, [Const(one.to_bits().into()), Const(0)], 1);
            }
            (Cast::UiToFp | Cast::SiToFp, Type::Int(2..=32), Type::F32 | Type::F64) => {
                return self.integer_to_float(source, to, cast == Cast::SiToFp);
            }
            (Cast::FpExt, Type::F16, Type::F32) => return self.widen_half(source),
            (Cast::FpExt, Type::F32, Type::F64) => Op::V_CVT_F64_F32,
            (Cast::FpTrunc, Type::F32, Type::F16) => Op::V_CVT_F16_F32,
            (Cast::FpTrunc, Type::F64, Type::F32) => Op::V_CVT_F32_F64,
            (Cast::FpTrunc, Type::F32, Type::BF16) => {
                return self.modified_op(Op::V_CVT_PK_BF16_F32, &[source, source], 0);
            }
            (Cast::FpToSi, Type::F32, Type::Int(2..=32)) => Op::V_CVT_I32_F32,
            (Cast::FpToUi, Type::F32, Type::Int(2..=32)) => Op::V_CVT_U32_F32,
            (Cast::FpToSi, Type::F64, Type::Int(2..=32)) => Op::V_CVT_I32_F64,
            (Cast::FpToUi, Type::F64, Type::Int(2..=32)) => Op::V_CVT_U32_F64,
            (Cast::FpToSi, Type::F16, Type::Int(2..=16)) => Op::V_CVT_I16_F16,
            (Cast::FpToUi, Type::F16, Type::Int(2..=16)) => Op::V_CVT_U16_F16,
            (Cast::SiToFp, Type::I16, Type::F16) => Op::V_CVT_F16_I16,
            (Cast::UiToFp, Type::I16, Type::F16) => Op::V_CVT_F16_U16,
            _ => return self.unsupported(&format!("{cast:?} from {from:?} to {to:?}")),
        };
        self.modified_op(op, &[source], 0)
    }

    fn widen_half(&mut self, source: Value) -> Operand {
        match self.half_of_dword(source) {
            (dword, true) if dword.is_vector() => self.emit_on_high_half(Op::V_CVT_F32_F16, dword),
            _ => None,
        }
        .unwrap_or_else(|| self.modified_op(Op::V_CVT_F32_F16, &[source], 0))
    }

    fn integer_to_float(&mut self, source: Value, to: Type, signed: bool) -> Operand {
        if to == Type::F32
            && !signed
            && let Some((dword, byte)) = self.byte_of_dword(source)
        {
            let ops =
                [Op::V_CVT_F32_UBYTE0, Op::V_CVT_F32_UBYTE1, Op::V_CVT_F32_UBYTE2, Op::V_CVT_F32_UBYTE3];
            return self.emit(ops[byte], &[dword]);
        }
        let operand = self.extended(source, signed);
        match (to, signed) {
            (Type::F32, true) => self.either(Op::S_CVT_F32_I32, Op::V_CVT_F32_I32, &[operand]),
            (Type::F32, false) => self.either(Op::S_CVT_F32_U32, Op::V_CVT_F32_U32, &[operand]),
            (_, true) => self.emit(Op::V_CVT_F64_I32, &[operand]),
            (_, false) => self.emit(Op::V_CVT_F64_U32, &[operand]),
        }
    }

    /// The VGPR and the position in it of the byte that an unsigned integer is.
    fn byte_of_dword(&mut self, value: Value) -> Option<(Operand, usize)> {
        let inst = &self.body[value];
        let byte = match inst.op {
            _ if inst.ty == Type::I8 => value,
            ir::Op::Cast(Cast::ZExt) if self.ty(inst.args[0]) == Type::I8 => inst.args[0],
            ir::Op::Binary(BinOp::And) if self.body.as_const(inst.args[1]) == Some(0xff) => inst.args[0],
            _ => return None,
        };
        let (dword, offset) = self.field_of_dword(byte, 8);
        (dword.is_vector() && offset % 8 == 0).then_some((dword, offset as usize / 8))
    }

    fn resize(&mut self, value: Value, source: Value, signed: bool) -> Operand {
        let (from, to) = (self.ty(source), self.ty(value));
        if to == Type::I1 {
            let low = self.low_dword(source);
            return self.lowest_bit(low);
        }
        if to.bits() < from.bits() {
            let (operand, facts) = (self.get(source), self.known.facts(source));
            if from.bits().is_multiple_of(32) && from.bits() <= 64 {
                let mut form = Form::empty();
                form.set(Form::ZERO_EXTENDED, facts.fits_unsigned(to.bits()));
                form.set(Form::SIGN_EXTENDED, facts.fits_signed(to.bits()));
                self.values.set_form(value, form);
            }
            return if to.bits() <= 32 { self.dword(operand, 0) } else { operand.part(0, self.size(to)) };
        }
        self.mark_extended(value, signed);
        let extended = if from == Type::I1 {
            self.choose(source, [Const(if signed { 0xffff_ffff } else { 1 }), Const(0)], 1)
        } else if from.bits() < 32 && !self.is_extended(source, signed) {
            let (dword, offset) = self.field_of_dword(source, from.bits());
            self.bit_field(dword, offset, from.bits(), signed)
        } else {
            self.extended(source, signed)
        };
        let mut dwords: Operands =
            (0..from.dwords() as u8).map(|index| self.dword(extended, index)).collect();
        if to.dwords() > from.dwords() {
            let top = dwords[dwords.len() - 1];
            let fill = match signed && !self.known.is_non_negative(source) {
                true if from == Type::I1 => top,
                true => self.shift(BinOp::AShr, top, Const(31)),
                false => Const(0),
            };
            dwords.resize(to.dwords() as usize, fill);
        }
        self.collect(&dwords)
    }

    /// The mask of the lanes in which a dword is odd.
    pub fn lowest_bit(&mut self, dword: Operand) -> Operand {
        if dword.is_vector() {
            let bit = self.bitwise(BinOp::And, dword, Const(1));
            return self.emit(Op::V_CMP_EQ_U32, &[Const(1), bit]);
        }
        self.emit(Op::S_BITCMP1_B32, &[dword, Const(0)]);
        self.mask_op(SELECT, &[Const(self.masks.all), Const(0)])
    }
}
