//! The types that each operation takes and gives.

use rustc_hash::FxHashSet;

use super::{Checked, calls, ensure, memory};
use crate::ir::{BinOp, Body, Cast, Compound, Flags, Inst, Interned, Op, Type, Value, space};
use crate::spelling::Keyword;

/// The element and, for a vector, the length and whether that is scalable.
#[inline]
pub(crate) fn shape(ty: Type) -> (Type, Option<(u32, bool)>) {
    match (ty, ty.compound()) {
        (Type::Vector(element, len), _) => (element.into(), Some((len, false))),
        (_, Some(&Compound::ScalableVector(element, len))) => (element.into(), Some((len, true))),
        _ => (ty, None),
    }
}

/// Like [`Type::with_scalar`], for any two types, and for scalable vectors too.
pub(crate) fn with_scalar(ty: Type, scalar: Type) -> Type {
    match (shape(ty).1, scalar.as_element()) {
        (Some((len, false)), Some(element)) => Type::Vector(element, len),
        (Some((len, true)), Some(element)) => {
            Type::Compound(Interned::new(Compound::ScalableVector(element, len)))
        }
        _ => scalar,
    }
}

/// The type that an index of `extractvalue` or `insertvalue` selects.
pub(crate) fn aggregate_member(ty: Type, index: u64) -> Result<Type, String> {
    ensure!(ty.is_aggregate(), "`{ty}` is not an array or a struct");
    let member = ty.member(index).filter(|_| index < ty.members());
    member.map(|member| member.0).ok_or_else(|| format!("`{ty}` has no member {index}"))
}

pub(crate) fn check_types(body: &Body, inst: &Inst) -> Checked {
    let (ty, args) = (inst.ty, inst.args.as_slice());
    let of = |value: &Value| body[*value].ty;
    let same = |value: &Value, expected: Type| same_type(of(value), expected);
    let gives = |expected: Type| {
        ensure!(ty == expected, "the result must be `{expected}`, not `{ty}`");
        Ok(())
    };
    let index = |value: &Value| {
        ensure!(of(value).is_int(), "an index must be an integer, not `{}`", of(value));
        Ok(())
    };
    if inst.flags.intersects(Flags::FAST)
        && matches!(inst.op, Op::Phi | Op::Select | Op::Call(_) | Op::Intrinsic(_))
    {
        ensure!(
            shape(ty).0.is_float() || ty.is_aggregate(),
            "fast-math flags need a floating-point result, not `{ty}`"
        );
    }
    match (inst.op, args) {
        (Op::Binary(op), [left, right]) => {
            let on_floats = matches!(op, BinOp::FAdd | BinOp::FSub | BinOp::FMul | BinOp::FDiv | BinOp::FRem);
            let (fits, kind) = if on_floats {
                (shape(ty).0.is_float(), "floats")
            } else {
                (shape(ty).0.is_int(), "integers")
            };
            ensure!(fits, "`{}` takes {kind}, not `{ty}`", op.keyword());
            same(left, ty)?;
            same(right, ty)
        }
        (Op::FNeg, [value]) => {
            ensure!(shape(ty).0.is_float(), "`fneg` takes floats, not `{ty}`");
            same(value, ty)
        }
        (Op::ICmp(_) | Op::FCmp(_), [left, right]) => {
            match (inst.op, shape(of(left)).0) {
                (Op::ICmp(_), Type::Int(_) | Type::Ptr(_)) | (Op::FCmp(_), Type::Float(_)) => {}
                (Op::ICmp(_), _) => {
                    return Err(format!("`icmp` takes integers or pointers, not `{}`", of(left)));
                }
                _ => return Err(format!("`fcmp` takes floats, not `{}`", of(left))),
            }
            same(right, of(left))?;
            gives(with_scalar(of(left), Type::I1))
        }
        (Op::Cast(cast), [value]) => {
            ensure!(
                casts(cast, of(value), ty),
                "`{}` cannot turn `{}` into `{ty}`",
                cast.keyword(),
                of(value)
            );
            Ok(())
        }
        (Op::Select, [condition, if_true, if_false]) => {
            let fits = of(condition) == Type::I1 || of(condition) == with_scalar(ty, Type::I1);
            ensure!(fits, "the condition must be `i1`, or one for each element, not `{}`", of(condition));
            same(if_true, ty)?;
            same(if_false, ty)
        }
        (Op::Freeze, [value]) => same(value, ty),
        (Op::Phi, _) => {
            ensure!(ty != Type::Token, "a phi cannot be a token");
            args.iter().try_for_each(|value| same(value, ty))
        }
        (Op::Build, _) => {
            ensure!(args.len() as u64 == ty.members(), "`{ty}` is built of {} members", args.len());
            (0..)
                .zip(args)
                .try_for_each(|(i, value)| same(value, ty.member(i).map_or(Type::Void, |member| member.0)))
        }
        (Op::Gep(source), [base, indices @ ..]) => {
            same(base, ty).or_else(|_| same(base, shape(ty).0))?;
            gep(body, source, ty, indices)
        }
        (Op::PtrAdd, [base, offset]) => {
            let bits = ty.space().map(space::index_bits).ok_or_else(|| format!("`{ty}` is not a pointer"))?;
            same(base, ty).and(same(offset, ty.with_scalar(Type::Int(bits))))
        }
        (Op::ExtractElement, [vector, position]) => index(position).and(gives(element(of(vector))?)),
        (Op::InsertElement, [vector, value, position]) => {
            same(vector, ty).and(same(value, element(ty)?)).and(index(position))
        }
        (Op::Shuffle, [left, right, mask]) => {
            same(right, of(left)).and(gives(with_scalar(of(mask), element(of(left))?)))?;
            shuffle_mask(body, *mask, of(left))
        }
        (Op::ExtractValue, [aggregate, path @ ..]) => gives(member_at(body, of(aggregate), path)?),
        (Op::InsertValue, [aggregate, value, path @ ..]) => {
            same(aggregate, ty).and(same(value, member_at(body, ty, path)?))
        }
        (Op::Alloca { .. }, [count]) => {
            ensure!(of(count).is_int(), "the count must be an integer, not `{}`", of(count));
            Ok(())
        }
        (Op::Load(_) | Op::Store(_) | Op::AtomicRmw(..) | Op::CmpXchg(..) | Op::Fence(_), _) => {
            memory::check(body, inst)
        }
        (Op::Intrinsic(intrinsic), _) => calls::check_immediates(body, intrinsic, inst),
        (Op::CondBr, [condition]) => {
            ensure!(of(condition) == Type::I1, "the condition must be `i1`, not `{}`", of(condition));
            Ok(())
        }
        (Op::Switch, [value, cases @ ..]) => {
            ensure!(of(value).is_int(), "`switch` takes an integer, not `{}`", of(value));
            let mut seen = FxHashSet::default();
            cases.iter().try_for_each(|case| {
                ensure!(
                    matches!(body[*case].op, Op::Const(_) | Op::Bytes(_)),
                    "a case must be a constant integer"
                );
                ensure!(seen.insert(body[*case].op), "two cases have the same value");
                same(case, of(value))
            })
        }
        (Op::Call(_), [_, ..])
        | (Op::Br | Op::Unreachable, [])
        | (Op::Ret | Op::Native(_) | Op::Foreign(_), _) => Ok(()),
        (op, _) => Err(format!("{op:?} cannot stand here with {} operands", args.len())),
    }
}

#[inline(always)]
fn same_type(operand: Type, expected: Type) -> Checked {
    #[cold]
    fn differ(operand: Type, expected: Type) -> String {
        format!("an operand is `{operand}` where `{expected}` is needed")
    }
    if operand == expected { Ok(()) } else { Err(differ(operand, expected)) }
}

fn element(vector: Type) -> Result<Type, String> {
    ensure!(shape(vector).1.is_some(), "`{vector}` is not a vector");
    Ok(shape(vector).0)
}

fn member_at(body: &Body, aggregate: Type, path: &[Value]) -> Result<Type, String> {
    path.iter().try_fold(aggregate, |ty, &index| {
        aggregate_member(ty, body.as_const(index).ok_or("an index must be a constant")?)
    })
}

fn casts(cast: Cast, from: Type, to: Type) -> bool {
    let ((source, source_length), (target, target_length)) = (shape(from), shape(to));
    if cast == Cast::Bitcast {
        let size = |scalar: Type, length: Option<(u32, bool)>| {
            let (count, scalable) = length.unwrap_or((1, false));
            (u64::from(scalar.bits()) * u64::from(count), scalable)
        };
        return source.bits() > 0
            && source.space() == target.space()
            && size(source, source_length) == size(target, target_length);
    }
    source_length == target_length
        && match (cast, source, target) {
            (Cast::Trunc, Type::Int(_), Type::Int(_)) | (Cast::FpTrunc, Type::Float(_), Type::Float(_)) => {
                source.bits() > target.bits()
            }
            (Cast::ZExt | Cast::SExt, Type::Int(_), Type::Int(_))
            | (Cast::FpExt, Type::Float(_), Type::Float(_)) => source.bits() < target.bits(),
            (Cast::FpToUi | Cast::FpToSi, Type::Float(_), Type::Int(_))
            | (Cast::UiToFp | Cast::SiToFp, Type::Int(_), Type::Float(_))
            | (Cast::PtrToInt | Cast::PtrToAddr, Type::Ptr(_), Type::Int(_))
            | (Cast::IntToPtr, Type::Int(_), Type::Ptr(_)) => true,
            (Cast::AddrSpace, Type::Ptr(_), Type::Ptr(_)) => source != target,
            _ => false,
        }
}

fn gep(body: &Body, source: Type, result: Type, indices: &[Value]) -> Checked {
    let mut ty = source;
    for (position, &index) in indices.iter().enumerate() {
        let (scalar, length) = shape(body[index].ty);
        ensure!(scalar.is_int(), "an index must be an integer, not `{}`", body[index].ty);
        ensure!(length.is_none() || length == shape(result).1, "all vector operands must have one length");
        ty = match ty.compound() {
            _ if position == 0 => ty,
            Some(Compound::Struct { .. }) => {
                let lanes =
                    if matches!(body[index].op, Op::Build) { body[index].args.as_slice() } else { &[index] };
                let field = body
                    .as_const(lanes[0])
                    .filter(|_| scalar == Type::I32 && lanes.iter().all(|&lane| lane == lanes[0]));
                aggregate_member(ty, field.ok_or("an index into a struct must be a constant `i32`")?)?
            }
            Some(&Compound::Array { element, .. }) => element,
            _ => element(ty).map_err(|_| format!("`{ty}` has no members, so there is one index too many"))?,
        };
    }
    Ok(())
}

fn shuffle_mask(body: &Body, mask: Value, source: Type) -> Checked {
    let inst = &body[mask];
    ensure!(element(inst.ty)? == Type::I32, "the mask must be a vector of `i32`, not `{}`", inst.ty);
    ensure!(
        matches!(inst.op, Op::Build | Op::Zero | Op::Undef | Op::Poison | Op::Foreign(_))
            && inst.block.is_none(),
        "the mask must be a constant"
    );
    let count = 2 * u64::from(shape(source).1.map_or(0, |length| length.0));
    let fits =
        |&lane: &Value| body.is_undefined(lane) || body.as_const(lane).is_some_and(|index| index < count);
    ensure!(inst.args.iter().all(fits), "the mask's elements must be poison or less than {count}");
    Ok(())
}
