//! Turns an operation on constants into a constant.

use num_bigint::BigInt;
use smallvec::SmallVec;

use super::{Number, Operation, Outcome, reduction_step};
use crate::ir::{Args, Body, Cast, Op, Type, Value, space};

/// Larger aggregates and integers are left as they are, so that folding stays cheap.
const MAX_MEMBERS: u64 = 1024;
const MAX_BITS: u32 = 1 << 15;

/// The constant that `op` gives for these resolved arguments, if they are constants and it is known.
pub fn fold(body: &mut Body, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
    if args.is_empty() || !args.iter().all(|&arg| body.is_constant(arg)) || ty.bits() > MAX_BITS {
        return None;
    }
    match op {
        Op::Build => Some(body.constant(op, ty, args)),
        Op::Freeze if body.is_undefined(args[0]) => Some(body.zero(ty)),
        Op::Freeze if ty.is_vector() => build(body, ty, |body, i| fold_member(body, op, ty, args, i)),
        Op::Freeze => matches!(body[args[0]].op, Op::Const(_) | Op::Bytes(_) | Op::Zero | Op::Global(_))
            .then_some(args[0]),
        Op::Select if body[args[0]].ty.is_vector() => {
            build(body, ty, |body, i| fold_member(body, op, ty, args, i))
        }
        Op::Select => Some(args[if number::<i128>(body, args[0])? == 0 { 2 } else { 1 }]),
        Op::ExtractElement => match body.as_const(args[1])? {
            index if index < body[args[0]].ty.members() => member(body, args[0], index),
            _ => Some(body.poison(ty)),
        },
        Op::InsertElement if body.as_const(args[2])? >= ty.members() => Some(body.poison(ty)),
        Op::InsertElement | Op::InsertValue => insert(body, args[0], args[1], &args[2..]),
        Op::ExtractValue => args[1..].iter().try_fold(args[0], |whole, &index| {
            let index = body.as_const(index)?;
            member(body, whole, index)
        }),
        Op::Shuffle => build(body, ty, |body, position| {
            let (selector, len) = (member(body, args[2], position)?, body[args[0]].ty.members());
            match body.as_const(selector) {
                Some(index) => member(body, args[usize::from(index >= len)], index % len),
                None => Some(body.poison(ty.scalar())),
            }
        }),
        Op::Cast(Cast::Bitcast) => bitcast(body, args[0], ty),
        Op::Cast(Cast::AddrSpace) => cast_null(body, args[0], ty),
        Op::Intrinsic(intrinsic) if let Some(step) = reduction_step(intrinsic) => {
            let (&vector, start) = args.split_last()?;
            let mut terms = Args::from_slice(start);
            for index in 0..body[vector].ty.members() {
                terms.push(member(body, vector, index)?);
            }
            terms[1..].iter().try_fold(terms[0], |sum, &term| fold(body, step, ty, &[sum, term]))
        }
        Op::Binary(_)
        | Op::FNeg
        | Op::ICmp(_)
        | Op::FCmp(_)
        | Op::Cast(_)
        | Op::PtrAdd
        | Op::Intrinsic(_)
        | Op::Native(_) => match ty {
            Type::Vector(..) => build(body, ty, |body, index| fold_member(body, op, ty, args, index)),
            _ if args.iter().any(|&arg| body[arg].ty.is_vector()) => None,
            _ => scalar(body, op, ty, args),
        },
        _ => None,
    }
}

fn build(
    body: &mut Body,
    ty: Type,
    mut member: impl FnMut(&mut Body, u64) -> Option<Value>,
) -> Option<Value> {
    let len = Some(ty.members()).filter(|&len| len <= MAX_MEMBERS)?;
    let members: Args = (0..len).map(|index| member(body, index)).collect::<Option<_>>()?;
    Some(body.constant(Op::Build, ty, &members))
}

/// Folds the operation on one element of each vector argument.
fn fold_member(body: &mut Body, op: Op, ty: Type, args: &[Value], index: u64) -> Option<Value> {
    let element = |&arg: &Value| match body[arg].ty {
        Type::Vector(_, len) => member(body, arg, Some(index).filter(|_| len == ty.elements())?),
        _ => Some(arg),
    };
    let elements: Args = args.iter().map(element).collect::<Option<_>>()?;
    fold(body, op, ty.scalar(), &elements)
}

fn member(body: &mut Body, whole: Value, index: u64) -> Option<Value> {
    let (ty, offset) = body[whole].ty.member(index)?;
    match body[whole].op {
        Op::Build => body[whole].args.get(index as usize).copied(),
        op @ (Op::Undef | Op::Poison) => Some(body.constant(op, ty, &[])),
        Op::Zero => Some(body.zero(ty)),
        Op::Bytes(bytes) if ty.as_element().is_some() => {
            let bytes = bytes.get().get(offset as usize..)?.get(..ty.store_size() as usize)?;
            Some(constant(body, ty, from_bytes::<BigInt>(bytes)))
        }
        _ => None,
    }
}

fn insert(body: &mut Body, whole: Value, new: Value, path: &[Value]) -> Option<Value> {
    let Some((&first, rest)) = path.split_first() else { return Some(new) };
    let place = body.as_const(first)?;
    build(body, body[whole].ty, |body, index| {
        let old = member(body, whole, index)?;
        if index == place { insert(body, old, new, rest) } else { Some(old) }
    })
}

fn from_bytes<N: Number>(bytes: &[u8]) -> N {
    N::from_words(
        bytes.chunks(8).map(|word| word.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte))),
    )
}

/// An undefined value may be any, so it is zero.
#[inline]
fn number<N: Number>(body: &Body, value: Value) -> Option<N> {
    match body[value].op {
        Op::Const(bits) => Some(bits.into()),
        Op::Undef | Op::Poison => Some(N::of(0)),
        Op::Bytes(bytes) if (65..=MAX_BITS).contains(&body[value].ty.bits()) => Some(from_bytes(&bytes)),
        _ => None,
    }
}

#[inline]
fn constant<N: Number>(body: &mut Body, ty: Type, bits: N) -> Value {
    if bits.length() <= 64 {
        return body.bits(ty, bits.low());
    }
    let bytes: Vec<u8> =
        bits.words(ty.bits()).flat_map(u64::to_le_bytes).take(ty.store_size() as usize).collect();
    body.constant(Op::Bytes(bytes[..].into()), ty, &[])
}

fn scalar(body: &mut Body, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
    fn with<N: Number>(body: &mut Body, operation: &Operation, ty: Type, args: &[Value]) -> Option<Value> {
        let numbers: SmallVec<[N; 3]> = args.iter().map(|&arg| number(body, arg)).collect::<Option<_>>()?;
        let outcome = operation.evaluate(&numbers)?;
        Some(match outcome {
            _ if args.iter().any(|&arg| body[arg].op == Op::Poison) => body.poison(ty),
            Outcome::Bits(bits) => constant(body, ty, bits),
            Outcome::Pair(first, second) => {
                let second_ty = ty.member(1).filter(|member| member.0.bits() <= 64)?.0;
                let members = [constant(body, operation.result, first), body.bits(second_ty, second as u64)];
                body.constant(Op::Build, ty, &members)
            }
            Outcome::Poison | Outcome::UndefinedBehavior => body.poison(ty),
        })
    }
    let operation = Operation::new(op, ty, args.iter().map(|&arg| body[arg].ty), body.global.signature());
    if operation.is_wide() {
        with::<BigInt>(body, &operation, ty, args)
    } else {
        with::<i128>(body, &operation, ty, args)
    }
}

fn bitcast(body: &mut Body, value: Value, ty: Type) -> Option<Value> {
    fn with<N: Number>(body: &mut Body, value: Value, ty: Type) -> Option<Value> {
        let (from_bits, to_bits) = (body[value].ty.scalar().bits(), ty.scalar().bits());
        let mut parts =
            if body[value].op == Op::Build { &body[value].args[..] } else { std::slice::from_ref(&value) }
                .iter();
        let all = parts.try_rfold(N::of(0), |high, &part| Some(high << from_bits | number(body, part)?))?;
        let part = |body: &mut Body, index: u64| {
            Some(constant(body, ty.scalar(), (all.clone() >> (index as u32 * to_bits)).wrap(to_bits)))
        };
        if ty.is_vector() { build(body, ty, part) } else { part(body, 0) }
    }
    match ty.bits() {
        _ if body.is_undefined(value) => Some(body.constant(body[value].op, ty, &[])),
        0 => None,
        1..=64 => with::<i128>(body, value, ty),
        _ => with::<BigInt>(body, value, ty),
    }
}

/// A cast keeps a null pointer null, which in LDS and scratch has all bits set.
fn cast_null(body: &mut Body, pointer: Value, ty: Type) -> Option<Value> {
    let null = |ty: Type| match ty {
        Type::Ptr(space::FLAT | space::GLOBAL | space::CONSTANT) => Some(0),
        Type::Ptr(space::LDS | space::PRIVATE) => Some(u32::MAX.into()),
        _ => None,
    };
    if body.is_undefined(pointer) {
        return Some(body.constant(body[pointer].op, ty, &[]));
    }
    let bits = null(ty)?;
    (body.as_const(pointer)? == null(body[pointer].ty)?).then(|| body.bits(ty, bits))
}
