//! What an instruction without effects computes in one lane.

use num_bigint::BigInt;
use smallvec::SmallVec;
use wavec_analysis::eval::{Number, Operation, Outcome, reduction_step};
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{
    BinOp, Body, Cast, Flags, Inst, Native, Op, Type, Value, bit_mask, sign_extend, space,
};

use super::cells::{self, Cells, defined, is_defined, undefine, width};
use crate::hardware::alu::Bits;
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::{Fault, FaultKind};

type Arguments<'a> = SmallVec<[&'a [Bits]; 4]>;

pub fn compute(body: &Body, inst: &Inst, args: &[&[Bits]], out: &mut [Bits]) -> Result<(), Fault> {
    let ty = |index: usize| body[inst.args[index]].ty;
    let element = width(inst.ty.scalar()).max(1);
    let index = |arg: usize, len: u32| {
        Some(args[arg][0].value as usize).filter(|&index| is_defined(args[arg]) && index < len as usize)
    };
    match inst.op {
        Op::Build => out.iter_mut().zip(args.iter().copied().flatten()).for_each(|(cell, new)| *cell = *new),
        Op::Native(Native::LoopResult) => out.copy_from_slice(args[0]),
        Op::Native(Native::Aperture(space)) => out[0] = Bits::defined(aperture(space).unwrap_or(0) >> 32),
        Op::Freeze => out
            .iter_mut()
            .zip(args[0])
            .for_each(|(cell, old)| *cell = Bits::defined(old.value & !old.undefined)),
        Op::Select => {
            let (part, part_ty) =
                if ty(0).is_vector() { (element, inst.ty.scalar()) } else { (out.len().max(1), inst.ty) };
            for (position, (out, condition)) in out.chunks_mut(part).zip(args[0]).enumerate() {
                out.copy_from_slice(
                    &args[if condition.value == 0 { 2 } else { 1 }][position * part..][..part],
                );
                if condition.undefined != 0 {
                    undefine(part_ty, out);
                }
            }
        }
        Op::Cast(Cast::Bitcast) => cells::Image::of(ty(0), args[0]).read(inst.ty, out),
        Op::Cast(Cast::AddrSpace) | Op::Intrinsic(Intrinsic::AMDGCN_ADDRSPACECAST_NONNULL) => {
            let pointers = args[0].chunks(width(ty(0).scalar()));
            for (out, pointer) in out.chunks_mut(element).zip(pointers) {
                cast_space(ty(0).scalar(), inst.ty.scalar(), pointer, out)?;
            }
        }
        Op::Gep(source) => {
            for (position, out) in out.chunks_mut(element).enumerate() {
                element_address(body, inst, source, &elements(body, inst, args, position), out);
            }
        }
        Op::ExtractElement => match index(1, ty(0).elements()) {
            Some(index) => out.copy_from_slice(&args[0][index * element..][..element]),
            None => undefine(inst.ty, out),
        },
        Op::InsertElement => match index(2, inst.ty.elements()) {
            Some(index) => {
                out.copy_from_slice(args[0]);
                out[index * element..][..element].copy_from_slice(args[1]);
            }
            None => undefine(inst.ty, out),
        },
        Op::Intrinsic(Intrinsic::VECTOR_INSERT) => {
            out.copy_from_slice(args[0]);
            let part = out.iter_mut().skip((args[2][0].value as usize).saturating_mul(element));
            part.zip(args[1]).for_each(|(cell, new)| *cell = *new);
        }
        Op::Shuffle => {
            for (out, selector) in out.chunks_mut(element).zip(args[2]) {
                match args[0].chunks(element).chain(args[1].chunks(element)).nth(selector.value as usize) {
                    Some(chosen) if selector.undefined == 0 => out.copy_from_slice(chosen),
                    _ => undefine(inst.ty.scalar(), out),
                }
            }
        }
        Op::ExtractValue => out.copy_from_slice(&args[0][member_start(ty(0), &args[1..])?..][..out.len()]),
        Op::InsertValue => {
            out.copy_from_slice(args[0]);
            out[member_start(ty(0), &args[2..])?..][..args[1].len()].copy_from_slice(args[1]);
        }
        Op::Intrinsic(intrinsic) if let Some(step) = reduction_step(intrinsic) => {
            let operation = Operation::new(step, inst.ty, [inst.ty; 2].into_iter(), body.global.signature());
            return reduce(&operation, args.iter().flat_map(|arg| arg.chunks(element)), out);
        }
        _ => return elementwise(body, inst, args, out),
    }
    Ok(())
}

pub fn reduce<'a>(
    operation: &Operation,
    mut terms: impl Iterator<Item = &'a [Bits]>,
    out: &mut [Bits],
) -> Result<(), Fault> {
    out.copy_from_slice(terms.next().ok_or_else(|| Fault::invalid("a reduction of nothing"))?);
    terms.try_for_each(|term| scalar(operation, &[&Cells::from_slice(out), term], out).map(drop))
}

fn member_start(ty: Type, path: &[&[Bits]]) -> Result<usize, Fault> {
    let step =
        |(ty, start), index: &&[Bits]| cells::member(ty, index[0].value).map(|(ty, at)| (ty, start + at));
    Ok(path.iter().try_fold((ty, 0), step).ok_or_else(|| Fault::invalid("no such member"))?.1)
}

/// One element of each vector argument, and the other arguments whole.
#[inline]
fn elements<'a>(body: &Body, inst: &Inst, args: &[&'a [Bits]], position: usize) -> Arguments<'a> {
    let pick = |(&cells, &arg): (&&'a [Bits], &Value)| match body[arg].ty {
        Type::Vector(_, len) => cells.chunks(cells.len() / len as usize).nth(position).unwrap_or(cells),
        _ => cells,
    };
    args.iter().zip(&inst.args).map(pick).collect()
}

fn elementwise(body: &Body, inst: &Inst, args: &[&[Bits]], out: &mut [Bits]) -> Result<(), Fault> {
    let types = inst.args.iter().map(|&arg| body[arg].ty);
    let operation =
        Operation { flags: inst.flags, ..Operation::new(inst.op, inst.ty, types, body.global.signature()) };
    if args.is_empty() || operation.result.bits() == 0 {
        return Err(unknown(inst.op));
    }
    if inst.ty.as_element().is_some() {
        return scalar(&operation, args, out).map(drop);
    }
    let second_ty =
        inst.ty.member(1).filter(|_| inst.ty.is_aggregate()).map_or(Type::Void, |member| member.0);
    let (firsts, seconds) = out.split_at_mut(out.len() - width(second_ty));
    for (position, out) in firsts.chunks_mut(width(operation.result)).enumerate() {
        let second = scalar(&operation, &elements(body, inst, args, position), out)?;
        if let Some(cell) = seconds.get_mut(position) {
            *cell = second.map(|bits| bits & bit_mask(second_ty.scalar().bits()));
        }
    }
    Ok(())
}

fn unknown(op: Op) -> Fault {
    match op {
        Op::Intrinsic(intrinsic) => {
            Fault::unsupported(format_args!("`{}` in the interpreter", intrinsic.name()))
        }
        Op::Foreign(keyword) => Fault::unsupported(format_args!("`{keyword}`")),
        _ => Fault::unsupported(format_args!("{op:?} on this type")),
    }
}

/// Writes the result, and returns the second one of a pair.
#[inline]
pub fn scalar(operation: &Operation, args: &[&[Bits]], out: &mut [Bits]) -> Result<Bits, Fault> {
    if operation.is_wide() {
        scalar_as::<BigInt>(operation, args, out)
    } else {
        scalar_as::<i128>(operation, args, out)
    }
}

#[inline]
fn scalar_as<N: Number>(operation: &Operation, args: &[&[Bits]], out: &mut [Bits]) -> Result<Bits, Fault> {
    let number =
        |index: usize| N::from_words(args.get(index).unwrap_or(&&[][..]).iter().map(|cell| cell.value));
    let numbers = [number(0), number(1), number(2)];
    let all_defined = args.iter().all(|arg| is_defined(arg));
    let operation =
        &Operation { flags: if all_defined { operation.flags } else { Flags::empty() }, ..*operation };
    if let Op::Binary(BinOp::UDiv | BinOp::SDiv | BinOp::URem | BinOp::SRem) = operation.op {
        defined(args[1], "a divisor")?;
    }
    let (bits, second) =
        match operation.evaluate(&numbers[..args.len().min(3)]).ok_or_else(|| unknown(operation.op))? {
            Outcome::Bits(bits) => (bits, 0),
            Outcome::Pair(bits, second) => (bits, second as u64),
            Outcome::UndefinedBehavior => {
                return Err(Fault::new(FaultKind::Trap, "a division by zero, or one that overflows"));
            }
            Outcome::Poison => {
                undefine(operation.result, out);
                return Ok(Bits { value: 0, undefined: u64::MAX });
            }
        };
    let result_bits = operation.result.bits();
    out.iter_mut().zip(bits.words(result_bits)).for_each(|(cell, word)| *cell = Bits::defined(word));
    if all_defined {
        return Ok(Bits::defined(second));
    }
    let doubts = undefined_bits(operation, args, &numbers).unwrap_or_else(|| N::mask(result_bits));
    out.iter_mut().zip(doubts.words(result_bits)).for_each(|(cell, word)| cell.undefined = word);
    Ok(Bits { value: second, undefined: u64::MAX })
}

/// For an operation that keeps undefined bits apart from defined ones, which bits they become.
#[cold]
fn undefined_bits<N: Number>(operation: &Operation, args: &[&[Bits]], values: &[N; 3]) -> Option<N> {
    let doubt = |index: usize| N::from_words(args[index].iter().map(|cell| cell.undefined));
    let bits = operation.result.bits();
    let moved = |args: &[N]| match operation.evaluate(args)? {
        Outcome::Bits(bits) => Some(bits),
        _ => None,
    };
    let may_be =
        |bit: bool, index: usize| doubt(index) | values[index].clone() ^ N::mask(if bit { 0 } else { bits });
    match operation.op {
        Op::Binary(BinOp::And) => Some((doubt(0) | doubt(1)) & may_be(true, 0) & may_be(true, 1)),
        Op::Binary(BinOp::Or) => Some((doubt(0) | doubt(1)) & may_be(false, 0) & may_be(false, 1)),
        Op::Binary(BinOp::Xor) => Some(doubt(0) | doubt(1)),
        Op::Binary(BinOp::Add | BinOp::Sub | BinOp::Mul) => {
            let all = doubt(0) | doubt(1);
            Some((all.clone() | -all).wrap(bits))
        }
        Op::Binary(BinOp::Shl | BinOp::LShr | BinOp::AShr) if doubt(1).is_zero() => {
            moved(&[doubt(0), values[1].clone()])
        }
        Op::Intrinsic(Intrinsic::FSHL | Intrinsic::FSHR) if doubt(2).is_zero() => {
            moved(&[doubt(0), doubt(1), values[2].clone()])
        }
        Op::Cast(Cast::Trunc | Cast::ZExt | Cast::SExt | Cast::PtrToInt | Cast::IntToPtr)
        | Op::Intrinsic(Intrinsic::BSWAP | Intrinsic::BITREVERSE) => moved(&[doubt(0)]),
        _ => None,
    }
}

fn element_address(body: &Body, inst: &Inst, source: Type, args: &[&[Bits]], out: &mut [Bits]) {
    let (mut ty, mut offset) = (None::<Type>, 0u64);
    for (&arg, cells) in inst.args.iter().zip(args).skip(1) {
        let index = sign_extend(cells[0].value, body[arg].ty.scalar().bits()) as u64;
        let (next, step) =
            ty.and_then(|ty| ty.member(index)).unwrap_or((source, source.alloc_size().wrapping_mul(index)));
        (ty, offset) = (Some(next), offset.wrapping_add(step));
    }
    out.copy_from_slice(args[0]);
    advance(inst.ty.scalar(), out, offset);
    if !args.iter().all(|arg| is_defined(arg)) {
        undefine(inst.ty.scalar(), out);
    }
}

/// Adds to the bits of a pointer that are its offset.
pub fn advance(ty: Type, pointer: &mut [Bits], offset: u64) {
    let (mask, old) = (bit_mask(space::index_bits(ty.space().unwrap_or(0))), pointer[0].value);
    pointer[0].value = old & !mask | old.wrapping_add(offset) & mask;
}

fn aperture(space: u32) -> Option<u64> {
    match space {
        space::LDS => Some(SHARED_APERTURE),
        space::PRIVATE => Some(PRIVATE_APERTURE),
        _ => None,
    }
}

fn cast_space(from: Type, to: Type, pointer: &[Bits], out: &mut [Bits]) -> Result<(), Fault> {
    const SEGMENT_NULL: u64 = u32::MAX as u64;
    let ([from_space, to_space], address) = ([from, to].map(|ty| ty.space().unwrap_or(0)), pointer[0].value);
    match (from_space, to_space) {
        (space::BUFFER_RESOURCE, space::BUFFER_FAT_POINTER) => {
            let mut words = cells::reinterpret(from, pointer, Type::I32.vector(4));
            words.insert(0, Bits::default());
            out.copy_from_slice(&cells::reinterpret(Type::I32.vector(5), &words, to));
        }
        _ if from.bits() == 64 && to.bits() == 64 => out[0] = pointer[0],
        (_, space::FLAT) if let Some(base) = aperture(from_space) => {
            out[0] = Bits::defined(if address == SEGMENT_NULL { 0 } else { base | address });
        }
        (_, space::CONSTANT_32BIT) if from.bits() == 64 => out[0] = Bits::defined(address & 0xffff_ffff),
        (space::FLAT, space::LDS | space::PRIVATE) => {
            out[0] = Bits::defined(if address == 0 { SEGMENT_NULL } else { address & SEGMENT_NULL });
        }
        _ => {
            return Err(Fault::unsupported(format_args!(
                "a cast from address space {from_space} to {to_space}"
            )));
        }
    }
    if !is_defined(pointer) {
        undefine(to, out);
    }
    Ok(())
}
