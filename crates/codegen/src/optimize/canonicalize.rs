//! Brings a lowered body into the form that every later pass relies on: all blocks are reachable,
//! no constant expression is an argument, and addresses are sums of bytes.

use smallvec::SmallVec;
use wavec_analysis::ir::{
    Args, BinOp, Body, Builder, Compound, Dense, Flags, Op, Type, Value, bit_mask, sign_extend, space,
};

pub fn canonicalize(body: &mut Body) {
    remove_unreachable_blocks(body);
    place_constant_expressions(body);
    for block in body.block_ids() {
        if !body[block].insts.iter().any(|&value| matches!(body[value].op, Op::Gep(_))) {
            continue;
        }
        let room = Vec::with_capacity(2 * body[block].insts.len());
        for value in std::mem::replace(&mut body[block].insts, room) {
            if let Op::Gep(source) = body[value].op {
                lower_gep(&mut Builder::like(body, block, value), value, source);
            }
            body[block].insts.push(value);
        }
    }
}

pub(super) fn remove_unreachable_blocks(body: &mut Body) {
    if body.blocks.len() > 1 {
        let mut reachable = body.reverse_postorder();
        if reachable.len() < body.blocks.len() {
            reachable.sort_unstable();
            body.reorder_blocks(&reachable);
        }
    }
}

/// Constant expressions cannot trap, so they all go to the start of the entry block.
fn place_constant_expressions(body: &mut Body) {
    // A constant is created after its arguments, so one scan finds nested expressions.
    let mut is_expression = vec![false; body.insts.len()];
    let mut any = false;
    for (value, inst) in body.insts.iter().filter(|(_, inst)| inst.block.is_none()) {
        is_expression[value.index()] = match inst.op {
            Op::Replaced => false,
            Op::Build => inst.args.iter().any(|arg| is_expression[arg.index()]),
            _ => !inst.args.is_empty(),
        };
        any |= is_expression[value.index()];
    }
    if !any || body.blocks.is_empty() {
        return;
    }
    let mut first_user = vec![None; body.insts.len()];
    for value in body.placed() {
        body[value].args.iter().for_each(|arg| _ = first_user[arg.index()].get_or_insert(value));
    }
    let mut needed = Vec::new();
    for index in (0..body.insts.len()).rev().filter(|&index| is_expression[index]) {
        if let Some(user) = first_user[index] {
            let value = Value::from_index(index);
            body[value].args.iter().for_each(|arg| _ = first_user[arg.index()].get_or_insert(user));
            needed.push((value, user));
        }
    }
    let rest = std::mem::take(&mut body[Body::ENTRY].insts);
    let mut copies = vec![None; body.insts.len()];
    for &(value, user) in needed.iter().rev() {
        let inst = body[value].clone();
        let mut builder = Builder { flags: inst.flags, ..Builder::like(body, Body::ENTRY, user) };
        copies[value.index()] = Some(builder.emit(inst.op, inst.ty, &inst.args));
    }
    body[Body::ENTRY].insts.extend(rest);
    for inst in body.insts.values_mut().filter(|inst| inst.block.is_some()) {
        inst.args.iter_mut().for_each(|arg| *arg = copies[arg.index()].unwrap_or(*arg));
    }
}

/// Emits all steps of the address but the last, and turns `gep` into that one.
fn lower_gep(builder: &mut Builder, gep: Value, source: Type) {
    let (ty, flags) = (builder.ty(gep), builder.body[gep].flags);
    let flags = if flags.contains(Flags::IN_BOUNDS) { flags | Flags::NSW } else { flags };
    let args = std::mem::take(&mut builder.body[gep].args);
    let index_bits = space::index_bits(ty.space().unwrap_or(space::FLAT));
    let index_type = ty.with_scalar(Type::Int(index_bits));

    let mut offsets = SmallVec::<[Value; 4]>::new();
    let mut constant = 0u64;
    let mut current = source;
    for (position, &index) in args[1..].iter().enumerate() {
        let known = constant_index(builder.body, index);
        if position > 0 {
            let is_struct = matches!(current.compound(), Some(Compound::Struct { .. }));
            let member = if is_struct { known.unwrap_or(0) } else { 0 };
            let Some((inner, offset)) = current.member(member) else { break };
            current = inner;
            if is_struct {
                constant = constant.wrapping_add(offset);
                continue;
            }
        }
        let size = current.alloc_size();
        if let Some(known) = known {
            constant = constant.wrapping_add(known.wrapping_mul(size));
        } else if size != 0 {
            // The steps keep their order, because the flags speak of each partial sum.
            if constant != 0 {
                offsets.push(builder.bits(index_type, std::mem::take(&mut constant)));
            }
            let index = splat(builder, index, ty);
            let index = builder.resize(index, index_type, true);
            builder.flags = flags & (Flags::NSW | Flags::NUW);
            offsets.push(scale(builder, index, size & bit_mask(index_bits)));
            builder.flags = Flags::empty();
        }
    }
    let last = match if constant == 0 { offsets.pop() } else { None } {
        Some(offset) => offset,
        None => builder.bits(index_type, constant),
    };
    let base = splat(builder, args[0], ty);
    builder.flags = flags;
    let base = offsets.iter().fold(base, |base, &offset| builder.ptr_add(base, offset));
    let inst = &mut builder.body[gep];
    (inst.op, inst.flags, inst.args) = (Op::PtrAdd, flags, Args::from_slice(&[base, last]));
}

fn scale(builder: &mut Builder, index: Value, size: u64) -> Value {
    match size {
        1 => index,
        _ if size.is_power_of_two() => builder.binary_const(BinOp::Shl, index, size.trailing_zeros().into()),
        _ => builder.binary_const(BinOp::Mul, index, size),
    }
}

/// The sign-extended value of an index that is the same constant in every element.
fn constant_index(body: &Body, index: Value) -> Option<u64> {
    let inst = &body[index];
    match inst.op {
        Op::Const(bits) => Some(sign_extend(bits, inst.ty.bits()) as u64),
        Op::Build if inst.args.iter().all(|&arg| arg == inst.args[0]) => {
            constant_index(body, *inst.args.first()?)
        }
        _ => None,
    }
}

/// `value` with the number of elements of `shape`.
fn splat(builder: &mut Builder, value: Value, shape: Type) -> Value {
    let ty = builder.ty(value);
    if ty.is_vector() || !shape.is_vector() {
        return value;
    }
    builder.emit(Op::Build, shape.with_scalar(ty), &vec![value; shape.elements() as usize])
}
