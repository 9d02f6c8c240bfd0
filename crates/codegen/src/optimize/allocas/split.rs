//! Rewrites small copies, fills and accesses of aggregates as loads and stores of scalars and vectors.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{Access, Body, Builder, Flags, Op, Type, Value, space};

use super::repack::raw_type;

const MAX_BYTES: u64 = 512;
const MAX_MEMBERS: u64 = 128;

/// Splits those that touch a pointer for which `is_wanted` holds.
pub(super) fn split_compound_accesses(body: &mut Body, is_wanted: impl Fn(Value) -> bool) {
    for block in body.block_ids() {
        for value in std::mem::take(&mut body[block].insts) {
            let mut builder = Builder::like(body, block, value);
            let args = &builder.body[value].args;
            if !args.iter().take(2).any(|&arg| is_wanted(arg)) || split(&mut builder, value).is_none() {
                builder.keep(value);
            }
        }
    }
    body.sweep();
}

fn split(builder: &mut Builder, value: Value) -> Option<()> {
    let inst = builder.body[value].clone();
    match inst.op {
        Op::Load(access) if access.is_simple() && is_small_aggregate(inst.ty) => {
            let loaded = load_members(builder, inst.ty, inst.args[0], 0, access);
            builder.body.replace(value, loaded);
            return Some(());
        }
        Op::Store(access) if access.is_simple() && is_small_aggregate(builder.ty(inst.args[1])) => {
            store_members(builder, inst.args[1], inst.args[0], 0, access);
        }
        Op::Intrinsic(intrinsic @ (Intrinsic::MEMCPY | Intrinsic::MEMMOVE | Intrinsic::MEMSET)) => {
            let size = builder.body.as_const(inst.args[2]).filter(|&size| size <= MAX_BYTES)?;
            builder.body.as_const(inst.args[3]).filter(|&volatile| volatile == 0)?;
            let fill = if intrinsic == Intrinsic::MEMSET {
                Some(builder.body.as_const(inst.args[1])?)
            } else {
                None
            };
            let [to, from] = inst
                .notes
                .map_or([0; 2], |notes| notes.pointer_align_log2)
                .map(|log2| Access::aligned(1 << log2));
            // All loads come first, which is right for ranges that overlap too.
            let mut chunks = Vec::new();
            let mut offset = 0;
            while offset < size {
                let ty = raw_type((1 << (size - offset).ilog2()).min(16));
                let chunk = match fill {
                    Some(byte) => builder.bits(ty, byte * 0x0101_0101),
                    None => load_members(builder, ty, inst.args[1], offset, from),
                };
                chunks.push((offset, chunk));
                offset += ty.store_size();
            }
            chunks
                .into_iter()
                .for_each(|(offset, chunk)| store_members(builder, chunk, inst.args[0], offset, to));
        }
        _ => return None,
    }
    builder.body.remove(value);
    Some(())
}

fn is_small_aggregate(ty: Type) -> bool {
    let mut pending = vec![ty];
    let mut budget = MAX_MEMBERS;
    while let Some(ty) = pending.pop() {
        if ty.is_aggregate() {
            let Some(left) = budget.checked_sub(ty.members()) else { return false };
            budget = left;
            pending.extend(members(ty).map(|(_, member, _)| member));
        }
    }
    ty.is_aggregate()
}

/// The index, type and offset of each member.
fn members(ty: Type) -> impl Iterator<Item = (u64, Type, u64)> {
    (0..ty.members())
        .filter_map(move |index| ty.member(index).map(|(member, offset)| (index, member, offset)))
}

fn address(builder: &mut Builder, base: Value, offset: u64, access: Access) -> (Value, Access) {
    let ty = builder.ty(base);
    let bytes = builder.bits(Type::Int(space::index_bits(ty.space().unwrap_or(space::FLAT))), offset);
    let pointer = builder.ptr_add(base, bytes);
    builder.body[pointer].flags = Flags::IN_BOUNDS | Flags::NSW | Flags::NUW;
    (pointer, Access::aligned(1 << (access.align() | offset).trailing_zeros()))
}

fn load_members(builder: &mut Builder, ty: Type, base: Value, offset: u64, access: Access) -> Value {
    if !ty.is_aggregate() {
        let (pointer, access) = address(builder, base, offset, access);
        return builder.load(ty, pointer, access);
    }
    let loaded: Vec<Value> = members(ty)
        .map(|(_, member, start)| load_members(builder, member, base, offset + start, access))
        .collect();
    builder.emit(Op::Build, ty, &loaded)
}

fn store_members(builder: &mut Builder, value: Value, base: Value, offset: u64, access: Access) {
    let ty = builder.ty(value);
    if !ty.is_aggregate() {
        let (pointer, access) = address(builder, base, offset, access);
        builder.store(pointer, value, access);
        return;
    }
    for (index, member, start) in members(ty) {
        let index = builder.i32(index as u32);
        let part = builder.emit(Op::ExtractValue, member, &[value, index]);
        store_members(builder, part, base, offset + start, access);
    }
}
