//! Evaluates pure operations on bits, for the constant folder and the IR interpreter alike.

mod floats;
mod fold;
mod integers;
mod number;
#[cfg(test)]
mod tests;

pub use fold::fold;
pub use number::Number;

use crate::intrinsics::Intrinsic;
use crate::ir::{Flags, Float, Op, Signature, Type};

/// An operation on scalars. One on vectors applies it to each element.
#[derive(Clone, Copy, Debug)]
pub struct Operation<'a> {
    pub op: Op,
    /// An operation that breaks the promise of a flag gives poison.
    pub flags: Flags,
    /// For a pair of results, the first.
    pub result: Type,
    /// The types of the first two arguments.
    pub operands: [Type; 2],
    /// Its attributes say whether denormals are flushed.
    pub function: Option<&'a Signature>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome<N> {
    /// Zero-extended.
    Bits(N),
    /// The second is signed, and the caller cuts it to its width.
    Pair(N, i64),
    Poison,
    /// The program has no meaning from here on, as after a division by zero.
    UndefinedBehavior,
}

impl<'a> Operation<'a> {
    /// The operation on the elements of an instruction of type `ty`.
    pub fn new(
        op: Op,
        ty: Type,
        mut operands: impl Iterator<Item = Type>,
        function: Option<&'a Signature>,
    ) -> Self {
        let result = if ty.is_aggregate() { ty.member(0).map_or(ty, |member| member.0) } else { ty };
        let operands = std::array::from_fn(|_| operands.next().unwrap_or(Type::Void).scalar());
        Operation { op, flags: Flags::empty(), result: result.scalar(), operands, function }
    }

    /// True if `i128` cannot hold its values, so that it needs `BigInt`.
    pub fn is_wide(&self) -> bool {
        self.result.bits().max(self.operands[0].bits()).max(self.operands[1].bits()) > 64
    }

    /// Takes zero-extended arguments. `None` if it is no function of the elements that this module knows.
    #[inline]
    pub fn evaluate<N: Number>(&self, args: &[N]) -> Option<Outcome<N>> {
        if self.result.is_float() || self.operands[0].is_float() {
            floats::evaluate(self, args)
        } else {
            integers::evaluate(self, args)
        }
    }
}

/// For a `vector.reduce` intrinsic, the operation that combines two elements.
pub fn reduction_step(intrinsic: Intrinsic) -> Option<Op> {
    use crate::ir::BinOp::*;
    Some(match intrinsic {
        Intrinsic::VECTOR_REDUCE_ADD => Op::Binary(Add),
        Intrinsic::VECTOR_REDUCE_MUL => Op::Binary(Mul),
        Intrinsic::VECTOR_REDUCE_AND => Op::Binary(And),
        Intrinsic::VECTOR_REDUCE_OR => Op::Binary(Or),
        Intrinsic::VECTOR_REDUCE_XOR => Op::Binary(Xor),
        Intrinsic::VECTOR_REDUCE_FADD => Op::Binary(FAdd),
        Intrinsic::VECTOR_REDUCE_FMUL => Op::Binary(FMul),
        Intrinsic::VECTOR_REDUCE_SMAX => Op::Intrinsic(Intrinsic::SMAX),
        Intrinsic::VECTOR_REDUCE_SMIN => Op::Intrinsic(Intrinsic::SMIN),
        Intrinsic::VECTOR_REDUCE_UMAX => Op::Intrinsic(Intrinsic::UMAX),
        Intrinsic::VECTOR_REDUCE_UMIN => Op::Intrinsic(Intrinsic::UMIN),
        Intrinsic::VECTOR_REDUCE_FMAX => Op::Intrinsic(Intrinsic::MAXNUM),
        Intrinsic::VECTOR_REDUCE_FMIN => Op::Intrinsic(Intrinsic::MINNUM),
        Intrinsic::VECTOR_REDUCE_FMAXIMUM => Op::Intrinsic(Intrinsic::MAXIMUM),
        Intrinsic::VECTOR_REDUCE_FMINIMUM => Op::Intrinsic(Intrinsic::MINIMUM),
        _ => return None,
    })
}

/// Compares zero-extended integers of this many bits.
#[cfg(test)]
pub(crate) fn compare_ints(predicate: crate::ir::IntPredicate, bits: u32, left: u64, right: u64) -> bool {
    integers::compare(predicate, bits, &i128::from(left), &i128::from(right))
}

impl Signature {
    /// Whether the function flushes denormal results and denormal arguments of this format to
    /// zero; `None` where that is set at run time.
    pub fn flushes_denormals(&self, format: Float) -> [Option<bool>; 2] {
        let single = self.attributes.string("denormal-fp-math-f32").filter(|_| format == Float::Single);
        let modes = single.or_else(|| self.attributes.string("denormal-fp-math")).unwrap_or("ieee");
        let (results, arguments) = modes.split_once(',').unwrap_or((modes, modes));
        [results, arguments].map(|mode| (mode != "dynamic").then_some(!matches!(mode, "ieee" | "")))
    }
}
