//! Operations on integers and pointers.

use super::{Number, Operation, Outcome};
use crate::intrinsics::Intrinsic as I;
use crate::ir::{BinOp, Cast, Flags, IntPredicate, Native, Op, space};

#[inline]
pub(super) fn evaluate<N: Number>(operation: &Operation, args: &[N]) -> Option<Outcome<N>> {
    let (bits, flags, a) = (operation.operands[0].bits(), operation.flags, args.first()?);
    if bits == 0 || operation.result.bits() == 0 {
        return None;
    }
    let exact = match operation.op {
        Op::Binary(op) => return binary(op, flags, bits, a, args.get(1)?),
        Op::Intrinsic(intrinsic) => return call(intrinsic, operation.result.bits(), bits, args),
        Op::ICmp(predicate) => {
            let b = args.get(1)?;
            if flags.contains(Flags::SAME_SIGN) && (a.length() == bits) != (b.length() == bits) {
                return Some(Outcome::Poison);
            }
            N::of(compare(predicate, bits, a, b).into())
        }
        Op::Cast(Cast::Trunc) => {
            let narrow = operation.result.bits();
            let loses = flags.contains(Flags::NUW) && a.length() > narrow
                || flags.contains(Flags::NSW) && !fits(&a.signed(bits), narrow, true);
            return Some(if loses { Outcome::Poison } else { Outcome::Bits(a.clone().wrap(narrow)) });
        }
        Op::Cast(Cast::ZExt) if flags.contains(Flags::NON_NEG) && a.length() == bits => {
            return Some(Outcome::Poison);
        }
        Op::Cast(Cast::ZExt | Cast::PtrToInt | Cast::PtrToAddr | Cast::IntToPtr) => a.clone(),
        Op::Cast(Cast::SExt) => a.signed(bits),
        Op::PtrAdd => {
            let index_bits = space::index_bits(operation.result.space()?);
            let offset = args.get(1)?.signed(operation.operands[1].bits());
            a.clone() >> index_bits << index_bits | (a.clone() + offset).wrap(index_bits)
        }
        Op::Native(Native::MulHiUnsigned) => a.clone().times(args.get(1)?.clone()) >> bits,
        Op::Native(Native::MulHiSigned) => a.signed(bits).times(args.get(1)?.signed(bits)) >> bits,
        Op::Native(Native::FirstBitHigh | Native::FirstBitLow) if a.is_zero() => N::of(-1),
        Op::Native(Native::FirstBitHigh) => N::of((bits - a.length()).into()),
        Op::Native(Native::FirstBitLow) => N::of(trailing_zeros(a).into()),
        _ => return None,
    };
    Some(Outcome::Bits(exact.wrap(operation.result.bits())))
}

#[inline]
pub(super) fn compare<N: Number>(predicate: IntPredicate, bits: u32, a: &N, b: &N) -> bool {
    use IntPredicate::*;
    let order = if predicate.is_signed() { a.signed(bits).cmp(&b.signed(bits)) } else { a.cmp(b) };
    match predicate {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Ugt | Sgt => order.is_gt(),
        Uge | Sge => order.is_ge(),
        Ult | Slt => order.is_lt(),
        Ule | Sle => order.is_le(),
    }
}

fn fits<N: Number>(value: &N, bits: u32, signed: bool) -> bool {
    value.clone().saturate(bits, signed) == *value
}

fn trailing_zeros<N: Number>(value: &N) -> u32 {
    (value.clone() & -value.clone()).length() - 1
}

/// The exact result of `add`, `sub`, `mul` or `shl`, with the arguments read as signed or not.
#[inline]
fn unbounded<N: Number>(op: BinOp, bits: u32, signed: bool, a: &N, b: &N) -> N {
    let read = |value: &N| if signed { value.signed(bits) } else { value.clone() };
    match op {
        BinOp::Add => read(a) + read(b),
        BinOp::Sub => read(a) - read(b),
        BinOp::Shl => read(a) << b.low() as u32,
        _ => read(a).times(read(b)),
    }
}

#[inline]
fn binary<N: Number>(op: BinOp, flags: Flags, bits: u32, a: &N, b: &N) -> Option<Outcome<N>> {
    use BinOp::*;
    let (x, y) = (a.clone(), b.clone());
    let exact = match op {
        Shl | LShr | AShr if *b >= N::of(bits.into()) => return Some(Outcome::Poison),
        UDiv | SDiv | URem | SRem if b.is_zero() => return Some(Outcome::UndefinedBehavior),
        SDiv | SRem if !fits(&(a.signed(bits) / b.signed(bits)), bits, true) => {
            return Some(Outcome::UndefinedBehavior);
        }
        Add | Sub | Mul | Shl => unbounded(op, bits, false, a, b),
        UDiv => x / y,
        URem => x % y,
        SDiv => a.signed(bits) / b.signed(bits),
        SRem => a.signed(bits) % b.signed(bits),
        LShr => x >> b.low() as u32,
        AShr => a.signed(bits) >> b.low() as u32,
        And => x & y,
        Or => x | y,
        Xor => x ^ y,
        FAdd | FSub | FMul | FDiv | FRem => return None,
    };
    let breaks_promise = match op {
        _ if flags.is_empty() => false,
        Add | Sub | Mul | Shl => {
            flags.contains(Flags::NUW) && !fits(&exact, bits, false)
                || flags.contains(Flags::NSW) && !fits(&unbounded(op, bits, true, a, b), bits, true)
        }
        Or => flags.contains(Flags::DISJOINT) && !(a.clone() & b.clone()).is_zero(),
        _ if !flags.contains(Flags::EXACT) => false,
        LShr | AShr => !a.clone().wrap(b.low() as u32).is_zero(),
        UDiv | SDiv => exact.clone().times(b.clone()).wrap(bits) != *a,
        _ => false,
    };
    Some(if breaks_promise { Outcome::Poison } else { Outcome::Bits(exact.wrap(bits)) })
}

/// The arithmetic of a saturating or overflow-reporting intrinsic, whether it is signed, and whether it saturates.
fn checked(intrinsic: I) -> Option<(BinOp, bool, bool)> {
    Some(match intrinsic {
        I::UADD_SAT => (BinOp::Add, false, true),
        I::SADD_SAT => (BinOp::Add, true, true),
        I::USUB_SAT => (BinOp::Sub, false, true),
        I::SSUB_SAT => (BinOp::Sub, true, true),
        I::USHL_SAT => (BinOp::Shl, false, true),
        I::SSHL_SAT => (BinOp::Shl, true, true),
        I::UADD_WITH_OVERFLOW => (BinOp::Add, false, false),
        I::SADD_WITH_OVERFLOW => (BinOp::Add, true, false),
        I::USUB_WITH_OVERFLOW => (BinOp::Sub, false, false),
        I::SSUB_WITH_OVERFLOW => (BinOp::Sub, true, false),
        I::UMUL_WITH_OVERFLOW => (BinOp::Mul, false, false),
        I::SMUL_WITH_OVERFLOW => (BinOp::Mul, true, false),
        _ => return None,
    })
}

fn call<N: Number>(intrinsic: I, result_bits: u32, bits: u32, args: &[N]) -> Option<Outcome<N>> {
    let (a, zero) = (&args[0], N::of(0));
    let b = args.get(1).unwrap_or(&zero);
    if let Some((op, signed, saturates)) = checked(intrinsic) {
        if op == BinOp::Shl && *b >= N::of(bits.into()) {
            return Some(Outcome::Poison);
        }
        let exact = unbounded(op, bits, signed, a, b);
        return Some(if saturates {
            Outcome::Bits(exact.saturate(bits, signed).wrap(bits))
        } else {
            Outcome::Pair(exact.clone().wrap(bits), (!fits(&exact, bits, signed)).into())
        });
    }
    let reversed = |reverse: fn(u64) -> u64| {
        let words: smallvec::SmallVec<[u64; 2]> = a.words(bits).map(reverse).collect();
        N::from_words(words.iter().rev().copied()) >> (bits.next_multiple_of(64) - bits)
    };
    let exact = match intrinsic {
        I::UMIN => a.min(b).clone(),
        I::UMAX => a.max(b).clone(),
        I::SMIN => a.signed(bits).min(b.signed(bits)),
        I::SMAX => a.signed(bits).max(b.signed(bits)),
        I::UCMP => N::of(a.cmp(b) as i64),
        I::SCMP => N::of(a.signed(bits).cmp(&b.signed(bits)) as i64),
        I::ABS if !b.is_zero() && !fits(&-a.signed(bits), bits, true) => return Some(Outcome::Poison),
        I::ABS => a.signed(bits).max(-a.signed(bits)),
        I::CTLZ | I::CTTZ if a.is_zero() && !b.is_zero() => return Some(Outcome::Poison),
        I::CTTZ if !a.is_zero() => N::of(trailing_zeros(a).into()),
        I::CTLZ | I::CTTZ => N::of((bits - a.length()).into()),
        I::CTPOP => N::of(a.words(bits).map(|word| i64::from(word.count_ones())).sum()),
        I::BSWAP => reversed(u64::swap_bytes),
        I::BITREVERSE => reversed(u64::reverse_bits),
        I::FSHL | I::FSHR => match ((args.get(2)?.clone() % N::of(bits.into())).low() as u32, intrinsic) {
            (0, I::FSHL) => a.clone(),
            (0, _) => b.clone(),
            (amount, I::FSHL) => a.clone() << amount | b.clone() >> (bits - amount),
            (amount, _) => a.clone() << (bits - amount) | b.clone() >> amount,
        },
        I::CLMUL => {
            let set = (0..bits).filter(|&bit| (b.clone() >> bit).low() & 1 != 0);
            set.fold(N::of(0), |sum, bit| sum ^ a.clone() << bit)
        }
        I::PTRMASK if bits <= 64 => a.clone() & b.clone(),
        I::EXPECT | I::EXPECT_WITH_PROBABILITY => a.clone(),
        _ => return None,
    };
    Some(Outcome::Bits(exact.wrap(result_bits)))
}
