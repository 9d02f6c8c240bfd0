//! Rules for conversions.

use wavec_analysis::ir::Cast::{self, *};
use wavec_analysis::ir::{BinOp, Flags, Op, Type, Value, bit_mask, space};

use super::{Simplifier, Stage};

impl Simplifier<'_> {
    pub(super) fn fold_cast(&mut self, cast: Cast, flags: Flags, source: Value, ty: Type) -> Option<Value> {
        let from = self.ty(source);
        if from == ty {
            return Some(source);
        }
        if self.is_poison(source) && (self.stage != Stage::Legal || cast == Bitcast) {
            return Some(self.poison(ty));
        }
        if let Op::Cast(first) = self.body[source].op
            && let Some(result) = self.fold_cast_pair(first, cast, source, ty)
        {
            return Some(result);
        }
        let facts = self.facts(source);
        match cast {
            SExt if facts.is_non_negative() => Some(self.make(Op::Cast(ZExt), ty, &[source], Flags::NON_NEG)),
            Trunc if facts.width != 0 => self.fold_truncation(source, ty),
            UiToFp | SiToFp if from == Type::I64 => {
                let narrow = match cast {
                    _ if facts.fits_unsigned(32) => UiToFp,
                    SiToFp if facts.fits_signed(32) => SiToFp,
                    _ => return None,
                };
                let low = self.cast(Trunc, source, Type::I32);
                Some(self.make(Op::Cast(narrow), ty, &[low], flags & Flags::FAST))
            }
            _ => None,
        }
    }

    fn fold_cast_pair(&mut self, first: Cast, second: Cast, middle: Value, ty: Type) -> Option<Value> {
        let source = self.arg(middle, 0);
        let (from, via, facts) = (self.ty(source), self.ty(middle), self.facts(source));
        let legal = self.stage == Stage::Legal;
        let round_trip = from == ty
            && match (first, second) {
                (ZExt | SExt, Trunc) | (Bitcast, Bitcast) | (FpExt, FpTrunc) => true,
                (Trunc, ZExt) => facts.fits_unsigned(via.bits()),
                (Trunc, SExt) => facts.fits_signed(via.bits()),
                (IntToPtr, PtrToInt) => via.bits() >= ty.bits(),
                // Until addresses are final, the integer may reach another object than the pointer.
                (PtrToInt, IntToPtr) => legal && via.bits() >= ty.bits(),
                (AddrSpace, AddrSpace) => via.space() == Some(space::FLAT),
                _ => false,
            };
        if round_trip {
            return Some(source);
        }
        match (first, second) {
            (Bitcast, Bitcast) => Some(self.cast(Bitcast, source, ty)),
            (Trunc, ZExt) if from == ty && ty.is_int() && ty.bits() <= 32 => {
                Some(self.binary_const(BinOp::And, source, bit_mask(via.bits()), Flags::empty()))
            }
            (Bitcast, Trunc) if self.body[source].op == Op::Build && from.scalar() == ty => {
                Some(self.arg(source, 0))
            }
            (ZExt, ZExt | SExt) | (SExt, SExt) | (Trunc, Trunc) => Some(self.cast(first, source, ty)),
            (ZExt | SExt, Trunc) => {
                Some(self.cast(if from.bits() < ty.bits() { first } else { Trunc }, source, ty))
            }
            _ => None,
        }
    }

    /// The low half of 64-bit arithmetic needs only the low halves of the arguments.
    fn fold_truncation(&mut self, source: Value, ty: Type) -> Option<Value> {
        use BinOp::*;
        if let Some(inner) = self.source_of_bits(source, bit_mask(ty.bits())) {
            return Some(self.cast(Trunc, inner, ty));
        }
        if ty != Type::I32 || self.ty(source) != Type::I64 || !self.has_one_use(source) {
            return None;
        }
        // Work stays in its block: a copy here might be inside a loop that the original is not.
        let inst = &self.body[source];
        let op = match inst.op {
            _ if inst.block != Some(self.block) => return None,
            Op::Binary(op @ (Add | Sub | Mul | And | Or | Xor)) => op,
            Op::Binary(Shl) if self.facts(inst.args[1]).unsigned_max() < 32 => Shl,
            _ => return None,
        };
        let (left, right) = (self.arg(source, 0), self.arg(source, 1));
        let (left, right) = (self.cast(Trunc, left, ty), self.cast(Trunc, right, ty));
        Some(self.binary(op, left, right, Flags::empty()))
    }

    pub(super) fn fold_freeze(&mut self, value: Value) -> Option<Value> {
        let (source, ty) = (self.arg(value, 0), self.ty(value));
        match self.body[source].op {
            Op::Const(_) | Op::Freeze => Some(source),
            Op::Undef | Op::Poison if ty.bits() != 0 => Some(self.constant(ty, 0)),
            _ => None,
        }
    }
}
