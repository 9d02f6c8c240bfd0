//! Appends instructions to a block.
//!
//! To insert in the middle, a pass takes the block's list with `std::mem::take` and builds it anew,
//! with [`Builder::keep`] for the instructions that stay.

use super::{
    Access, BinOp, BlockId, Body, Cast, Flags, FloatPredicate, Inst, IntPredicate, Op, Origin, Type, Value,
};
use crate::intrinsics::Intrinsic;

pub struct Builder<'a> {
    pub body: &'a mut Body,
    pub block: BlockId,
    /// Given to each new instruction.
    pub origin: Option<Origin>,
    /// Given to each new instruction.
    pub flags: Flags,
}

macro_rules! binary_methods {
    ($($name:ident $op:ident),+) => {$(
        pub fn $name(&mut self, left: Value, right: Value) -> Value {
            self.binary(BinOp::$op, left, right)
        }
    )+};
}

impl<'a> Builder<'a> {
    #[inline]
    pub fn new(body: &'a mut Body, block: BlockId) -> Self {
        Builder { body, block, origin: None, flags: Flags::empty() }
    }

    /// A builder for instructions that have the origin of `value`.
    #[inline]
    pub fn like(body: &'a mut Body, block: BlockId, value: Value) -> Self {
        Builder { origin: body[value].origin, ..Builder::new(body, block) }
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.body[value].ty
    }

    /// Appends an existing instruction.
    #[inline]
    pub fn keep(&mut self, value: Value) {
        self.body[value].block = Some(self.block);
        self.body[self.block].insts.push(value);
    }

    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let value =
            self.body.insts.alloc(Inst { origin: self.origin, flags: self.flags, ..Inst::new(op, ty, args) });
        self.keep(value);
        value
    }

    pub fn bits(&mut self, ty: Type, bits: u64) -> Value {
        self.body.bits(ty, bits)
    }

    pub fn i32(&mut self, value: u32) -> Value {
        self.bits(Type::I32, value.into())
    }

    pub fn binary(&mut self, op: BinOp, left: Value, right: Value) -> Value {
        self.emit(Op::Binary(op), self.ty(left), &[left, right])
    }

    /// `left op right` with a constant `right`.
    pub fn binary_const(&mut self, op: BinOp, left: Value, right: u64) -> Value {
        let right = self.bits(self.ty(left), right);
        self.binary(op, left, right)
    }

    binary_methods!(add Add, sub Sub, mul Mul, and And, or Or, xor Xor, shl Shl, lshr LShr, ashr AShr);
    binary_methods!(fadd FAdd, fsub FSub, fmul FMul);

    pub fn icmp(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        self.emit(Op::ICmp(predicate), self.ty(left).with_scalar(Type::I1), &[left, right])
    }

    pub fn fcmp(&mut self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        self.emit(Op::FCmp(predicate), self.ty(left).with_scalar(Type::I1), &[left, right])
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.emit(Op::Select, self.ty(if_true), &[condition, if_true, if_false])
    }

    /// `value` itself if it has the type already.
    pub fn cast(&mut self, cast: Cast, value: Value, ty: Type) -> Value {
        if self.ty(value) == ty { value } else { self.emit(Op::Cast(cast), ty, &[value]) }
    }

    /// Truncates or extends an integer.
    pub fn resize(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        let widen = if signed { Cast::SExt } else { Cast::ZExt };
        self.cast(if ty.bits() < self.ty(value).bits() { Cast::Trunc } else { widen }, value, ty)
    }

    /// The low bits of `value` as another type that is no wider. Either may hold pointers.
    pub fn reinterpret(&mut self, value: Value, ty: Type) -> Value {
        if self.ty(value) == ty {
            return value;
        }
        let as_numbers = |ty: Type| ty.space().map_or(ty, |_| ty.with_scalar(Type::Int(ty.scalar().bits())));
        let mut bits = self.cast(Cast::PtrToInt, value, as_numbers(self.ty(value)));
        let width = self.ty(bits).bits();
        if width > ty.bits() {
            let whole = self.cast(Cast::Bitcast, bits, Type::Int(width));
            bits = self.cast(Cast::Trunc, whole, Type::Int(ty.bits()));
        }
        let bits = self.cast(Cast::Bitcast, bits, as_numbers(ty));
        self.cast(Cast::IntToPtr, bits, ty)
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Value {
        self.emit(Op::Intrinsic(intrinsic), ty, args)
    }

    pub fn extract_element(&mut self, vector: Value, index: u32) -> Value {
        let index = self.i32(index);
        self.emit(Op::ExtractElement, self.ty(vector).scalar(), &[vector, index])
    }

    pub fn ptr_add(&mut self, base: Value, offset: Value) -> Value {
        self.emit(Op::PtrAdd, self.ty(base), &[base, offset])
    }

    pub fn load(&mut self, ty: Type, pointer: Value, access: Access) -> Value {
        self.emit(Op::Load(access), ty, &[pointer])
    }

    pub fn store(&mut self, pointer: Value, value: Value, access: Access) -> Value {
        self.emit(Op::Store(access), Type::Void, &[pointer, value])
    }

    pub fn br(&mut self, target: BlockId) {
        self.emit(Op::Br, Type::Void, &[]);
        self.body.add_edge(self.block, target);
    }

    pub fn cond_br(&mut self, condition: Value, if_true: BlockId, if_false: BlockId) {
        self.emit(Op::CondBr, Type::Void, &[condition]);
        self.body.add_edge(self.block, if_true);
        self.body.add_edge(self.block, if_false);
    }

    /// Hands the current block's outgoing edges to a new, empty block, which is returned. A pass
    /// that needs control flow in the middle of a block builds it, and goes on in the new block.
    pub fn continuation(&mut self) -> BlockId {
        let rest = self.body.add_block();
        let succs = std::mem::take(&mut self.body[self.block].succs);
        succs.iter().for_each(|&succ| self.body.rename_pred(succ, self.block, rest));
        self.body[rest].succs = succs;
        rest
    }
}
