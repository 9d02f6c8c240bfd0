//! Reads values and emits instructions of any type, legalizing them on the way.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{
    Args, BinOp, Cast, Flags, Float, FloatPredicate, Inst, IntPredicate, Native, Op, Type, Value,
};

use super::Expander;
use super::legal::is_legal_type;

/// A value, or a number that takes the type of the operand beside it.
pub trait Operand: Copy {
    fn value(self, expander: &Expander, ty: Type) -> Value;
}

impl Operand for Value {
    fn value(self, _: &Expander, _: Type) -> Value {
        self
    }
}

impl Operand for u64 {
    fn value(self, expander: &Expander, ty: Type) -> Value {
        expander.bits(ty, self)
    }
}

impl Operand for u32 {
    fn value(self, expander: &Expander, ty: Type) -> Value {
        expander.bits(ty, self.into())
    }
}

impl Operand for i32 {
    fn value(self, expander: &Expander, ty: Type) -> Value {
        if self < 0 && ty.bits() > 64 && ty.is_int() {
            return expander.sext(expander.i32(self as u32), ty);
        }
        expander.bits(ty, self as u64)
    }
}

impl Operand for f64 {
    fn value(self, expander: &Expander, ty: Type) -> Value {
        let bits = match ty.scalar() {
            Type::Float(Float::Half) => half::f16::from_f64(self).to_bits().into(),
            Type::Float(Float::BFloat) => half::bf16::from_f64(self).to_bits().into(),
            Type::Float(Float::Single) => (self as f32).to_bits().into(),
            _ => self.to_bits(),
        };
        expander.bits(ty, bits)
    }
}

macro_rules! binary_methods {
    ($($name:ident $op:expr),+) => {$(
        pub(super) fn $name(&self, left: Value, right: impl Operand) -> Value {
            let ty = self.ty(left);
            self.emit($op, ty, &[left, right.value(self, ty)])
        }
    )+};
}

macro_rules! cast_methods {
    ($($name:ident $cast:ident),+) => {$(
        pub(super) fn $name(&self, value: Value, ty: Type) -> Value {
            self.cast(Cast::$cast, value, ty)
        }
    )+};
}

impl Expander<'_> {
    #[inline]
    pub(super) fn ty(&self, value: Value) -> Type {
        self.body.borrow()[value].ty
    }

    pub(super) fn width(&self, value: Value) -> u32 {
        self.ty(value).bits()
    }

    #[inline]
    pub(super) fn op(&self, value: Value) -> Op {
        self.body.borrow()[value].op
    }

    pub(super) fn arg(&self, value: Value, index: usize) -> Value {
        let body = self.body.borrow();
        body.resolve(body[value].args[index])
    }

    #[inline]
    pub(super) fn as_const(&self, value: Value) -> Option<u64> {
        self.body.borrow().as_const(value)
    }

    pub(super) fn is_undefined(&self, value: Value) -> bool {
        self.body.borrow().is_undefined(value)
    }

    pub(super) fn bits(&self, ty: Type, bits: u64) -> Value {
        self.body.borrow_mut().bits(ty, bits)
    }

    pub(super) fn i32(&self, value: u32) -> Value {
        self.bits(Type::I32, value.into())
    }

    pub(super) fn number(&self, ty: Type, number: impl Operand) -> Value {
        number.value(self, ty)
    }

    pub(super) fn constant(&self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.body.borrow_mut().constant(op, ty, args)
    }

    pub(super) fn poison(&self, ty: Type) -> Value {
        self.constant(Op::Poison, ty, &[])
    }

    pub(super) fn void(&self) -> Value {
        self.poison(Type::Void)
    }

    /// Appends an instruction without asking whether it is legal.
    #[inline]
    pub(super) fn place(&self, mut inst: Inst) -> Value {
        let (body, block) = (&mut **self.body.borrow_mut(), self.block.get());
        (inst.block, inst.origin) = (Some(block), self.origin.get());
        let value = body.insts.alloc(inst);
        body[block].insts.push(value);
        value
    }

    pub(super) fn raw(&self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.place(Inst::new(op, ty, args))
    }

    #[inline]
    pub(super) fn push(&self, inst: Inst) -> Value {
        let legal = self.is_legal(&self.body.borrow(), &inst);
        if legal { self.place(inst) } else { self.lower(&inst) }
    }

    pub(super) fn emit(&self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.push(Inst::new(op, ty, args))
    }

    /// Emits an instruction with the flags and notes of `model`.
    pub(super) fn like(&self, model: &Inst, op: Op, ty: Type, args: &[Value]) -> Value {
        self.push(Inst { flags: model.flags, notes: model.notes, ..Inst::new(op, ty, args) })
    }

    pub(super) fn flagged(&self, flags: Flags, op: Op, args: &[Value]) -> Value {
        self.push(Inst { flags, ..Inst::new(op, self.ty(args[0]), args) })
    }

    pub(super) fn binary(&self, op: BinOp, left: Value, right: impl Operand) -> Value {
        let ty = self.ty(left);
        let right = right.value(self, ty);
        use BinOp::*;
        match (op, self.as_const(left), self.as_const(right)) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr, _, Some(0)) | (Shl | LShr | And | Mul, Some(0), _) => {
                left
            }
            (Add | Or | Xor, Some(0), _) | (And | Mul, _, Some(0)) => right,
            _ => self.emit(Op::Binary(op), ty, &[left, right]),
        }
    }

    binary_methods!(fadd Op::Binary(BinOp::FAdd), fsub Op::Binary(BinOp::FSub), fmul Op::Binary(BinOp::FMul));
    binary_methods!(umin Op::Intrinsic(Intrinsic::UMIN), copysign Op::Intrinsic(Intrinsic::COPYSIGN));
    binary_methods!(smin Op::Intrinsic(Intrinsic::SMIN), smax Op::Intrinsic(Intrinsic::SMAX));
    cast_methods!(zext ZExt, sext SExt, trunc Trunc, fpext FpExt, fptrunc FpTrunc);

    pub(super) fn neg(&self, value: Value) -> Value {
        self.sub(self.bits(self.ty(value), 0), value)
    }

    pub(super) fn not(&self, value: Value) -> Value {
        self.xor(value, -1)
    }

    /// All ones if `value` is negative, else zero.
    pub(super) fn sign_mask(&self, value: Value) -> Value {
        self.ashr(value, self.width(value) - 1)
    }

    /// Negates `value` where `mask` is all ones.
    pub(super) fn negate_if(&self, mask: Value, value: Value) -> Value {
        self.sub(self.xor(value, mask), mask)
    }

    pub(super) fn icmp(&self, predicate: IntPredicate, left: Value, right: impl Operand) -> Value {
        self.emit(Op::ICmp(predicate), Type::I1, &[left, right.value(self, self.ty(left))])
    }

    pub(super) fn fcmp(&self, predicate: FloatPredicate, left: Value, right: impl Operand) -> Value {
        self.emit(Op::FCmp(predicate), Type::I1, &[left, right.value(self, self.ty(left))])
    }

    pub(super) fn select(&self, condition: Value, if_true: impl Operand, if_false: Value) -> Value {
        let ty = self.ty(if_false);
        let if_true = if_true.value(self, ty);
        match self.as_const(condition) {
            _ if if_true == if_false => if_true,
            Some(0) => if_false,
            Some(_) => if_true,
            None => self.emit(Op::Select, ty, &[condition, if_true, if_false]),
        }
    }

    pub(super) fn cast(&self, cast: Cast, value: Value, ty: Type) -> Value {
        match (cast, self.as_const(value)) {
            _ if self.ty(value) == ty => value,
            (Cast::ZExt | Cast::Trunc, Some(bits)) => self.bits(ty, bits),
            _ => self.emit(Op::Cast(cast), ty, &[value]),
        }
    }

    /// Reads the same bits as another type, be it a pointer.
    pub(super) fn bitcast(&self, value: Value, ty: Type) -> Value {
        let from = self.ty(value);
        let integers = |ty: Type| ty.with_scalar(Type::Int(ty.scalar().bits()));
        match self.op(value) {
            _ if from == ty => value,
            Op::Const(bits) if !ty.is_vector() => self.bits(ty, bits),
            op @ (Op::Undef | Op::Poison) => self.constant(op, ty, &[]),
            _ if from.space().is_some() => self.bitcast(self.cast(Cast::PtrToInt, value, integers(from)), ty),
            _ if ty.space().is_some() => self.cast(Cast::IntToPtr, self.bitcast(value, integers(ty)), ty),
            Op::Cast(Cast::Bitcast) if self.ty(self.arg(value, 0)) == ty && is_legal_type(ty) => {
                self.arg(value, 0)
            }
            _ => self.emit(Op::Cast(Cast::Bitcast), ty, &[value]),
        }
    }

    pub(super) fn as_int(&self, value: Value) -> Value {
        self.bitcast(value, Type::Int(self.width(value)))
    }

    pub(super) fn resize(&self, value: Value, ty: Type, signed: bool) -> Value {
        let widen = if signed { Cast::SExt } else { Cast::ZExt };
        self.cast(if ty.bits() < self.width(value) { Cast::Trunc } else { widen }, value, ty)
    }

    pub(super) fn call(&self, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Value {
        self.emit(Op::Intrinsic(intrinsic), ty, args)
    }

    pub(super) fn unary(&self, intrinsic: Intrinsic, value: Value) -> Value {
        self.call(intrinsic, self.ty(value), &[value])
    }

    /// `ctlz`, `cttz` or `abs`, defined for every input.
    pub(super) fn total(&self, intrinsic: Intrinsic, value: Value) -> Value {
        self.call(intrinsic, self.ty(value), &[value, self.bits(Type::I1, 0)])
    }

    pub(super) fn native(&self, native: Native, args: &[Value]) -> Value {
        self.raw(Op::Native(native), Type::I32, args)
    }

    pub(super) fn fneg(&self, value: Value) -> Value {
        self.emit(Op::FNeg, self.ty(value), &[value])
    }

    pub(super) fn fabs(&self, value: Value) -> Value {
        self.unary(Intrinsic::FABS, value)
    }

    pub(super) fn fma(&self, left: Value, right: impl Operand, addend: impl Operand) -> Value {
        let ty = self.ty(left);
        self.call(Intrinsic::FMA, ty, &[left, right.value(self, ty), addend.value(self, ty)])
    }

    pub(super) fn ldexp(&self, value: Value, exponent: Value) -> Value {
        self.call(Intrinsic::LDEXP, self.ty(value), &[value, exponent])
    }

    /// The low word of `high:low >> (amount % 32)`.
    pub(super) fn fshr(&self, high: Value, low: Value, amount: impl Operand) -> Value {
        let amount = amount.value(self, Type::I32);
        match (self.as_const(high), self.as_const(low), self.as_const(amount).map(|amount| amount % 32)) {
            (_, _, Some(0)) => low,
            (Some(0), _, Some(amount)) => self.lshr(low, amount),
            (_, Some(0), Some(amount)) => self.shl(high, 32 - amount),
            _ => self.call(Intrinsic::FSHR, Type::I32, &[high, low, amount]),
        }
    }

    pub(super) fn map(&self, values: &[Value], each: impl FnMut(Value) -> Value) -> Args {
        values.iter().copied().map(each).collect()
    }
}

macro_rules! integer_methods {
    ($($name:ident $op:ident),+) => {
        impl Expander<'_> {$(
            pub(super) fn $name(&self, left: Value, right: impl Operand) -> Value {
                self.binary(BinOp::$op, left, right)
            }
        )+}
    };
}
integer_methods!(add Add, sub Sub, mul Mul, and And, or Or, xor Xor, shl Shl, lshr LShr, ashr AShr);
