//! Moves a kernel's private arrays into LDS that would otherwise go unused.

use rustc_hash::FxHashSet;
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{
    Access, AttrFlags, BinOp, Body, Builder, CallingConvention, Dense, Op, Type, Value, space,
};

use super::alias::Objects;
use crate::context::{Context, Os};

const PRIVATE: Type = Type::Ptr(space::PRIVATE);
const LDS: Type = Type::Ptr(space::LDS);
/// Where the workgroup's size is in the dispatch packet.
const PACKET_GROUP_SIZE: u64 = 4;

/// Returns the kernel's new LDS size.
pub fn move_arrays_to_lds(body: &mut Body, context: &Context, objects: &Objects) -> u32 {
    let mut end = context.lds_size;
    let entry = &body[Body::ENTRY].insts;
    let allocas: Vec<Value> =
        entry.iter().copied().filter(|&value| matches!(body[value].op, Op::Alloca { .. })).collect();
    if allocas.is_empty() || !owns_its_lds(body, context) {
        return end;
    }
    let (pinned, lanes) = (pinned_objects(body, objects), context.max_flat_group_size);
    let occupancy = |bytes| context.target.occupancy_with_lds(bytes, lanes).min(context.budget.max_waves);
    let mut slots = Vec::new();
    for alloca in allocas.into_iter().filter(|alloca| !pinned.contains(alloca)) {
        let (Op::Alloca { ty, align_log2 }, Some(count)) =
            (body[alloca].op, body.as_const(body[alloca].args[0]))
        else {
            continue;
        };
        let stride = u128::from(ty.alloc_size().saturating_mul(count)).next_multiple_of(1 << align_log2);
        let start = u128::from(end).next_multiple_of(1 << align_log2);
        let new_end = start + stride * u128::from(lanes);
        if stride > 0
            && new_end <= context.target.lds_size().into()
            && occupancy(new_end as u32) == occupancy(end)
        {
            slots.push((alloca, start as u64, stride as u64));
            end = new_end as u32;
        }
    }
    if slots.is_empty() {
        return end;
    }
    let moved: FxHashSet<Value> = slots.iter().map(|slot| slot.0).collect();
    for value in (0..body.insts.len()).map(Value::from_index) {
        if body[value].ty == PRIVATE && moved.contains(&objects.of(value)) {
            body[value].ty = LDS;
        }
    }
    let rest = std::mem::take(&mut body[Body::ENTRY].insts);
    let mut builder = Builder::like(body, Body::ENTRY, slots[0].0);
    let item = flat_item_id(&mut builder, context);
    for (alloca, start, stride) in slots {
        let (base, offset) = (builder.bits(LDS, start), builder.binary_const(BinOp::Mul, item, stride));
        let slot = builder.ptr_add(base, offset);
        builder.body.replace(alloca, slot);
    }
    body[Body::ENTRY].insts.extend(rest);
    body.sweep();
    end
}

/// True for a kernel whose LDS ends at a known address, and whose work-items can be numbered.
fn owns_its_lds(body: &Body, context: &Context) -> bool {
    let signature = body.signature();
    signature.convention == CallingConvention::Kernel
        && !signature.attributes.has(AttrFlags::OPT_NONE)
        && (has_fixed_shape(context) || context.os == Os::Hsa)
        && signature
            .params
            .iter()
            .all(|param| param.ty.space() != Some(space::LDS) && !param.ty.is_aggregate())
        && context.lds.iter().all(|&(_, address)| address < context.lds_size)
        && !body
            .insts
            .values()
            .any(|inst| matches!(inst.op, Op::Call(_) | Op::Intrinsic(Intrinsic::AMDGCN_GROUPSTATICSIZE)))
}

fn has_fixed_shape(context: &Context) -> bool {
    context.max_group_size.iter().map(|&size| u128::from(size)).product::<u128>()
        <= context.max_flat_group_size.into()
}

/// The objects whose address is used for more than loads and stores.
fn pinned_objects(body: &Body, objects: &Objects) -> FxHashSet<Value> {
    let mut pinned = FxHashSet::default();
    for value in body.placed() {
        let inst = &body[value];
        for (index, &arg) in inst.args.iter().enumerate().filter(|&(_, &arg)| body[arg].ty == PRIVATE) {
            let stays_inside = match inst.op {
                Op::Load(access) | Op::Store(access) => index == 0 && access.is_simple(),
                Op::PtrAdd | Op::Phi | Op::Select => objects.of(value) == objects.of(arg),
                Op::ICmp(_) => objects.of(inst.args[1 - index]) == objects.of(arg),
                Op::Intrinsic(Intrinsic::MEMCPY | Intrinsic::MEMMOVE | Intrinsic::MEMSET) => true,
                Op::Intrinsic(Intrinsic::LIFETIME_START | Intrinsic::LIFETIME_END) => true,
                _ => false,
            };
            if !stays_inside {
                pinned.insert(objects.of(arg));
            }
        }
    }
    pinned
}

fn flat_item_id(builder: &mut Builder, context: &Context) -> Value {
    let ids =
        [Intrinsic::AMDGCN_WORKITEM_ID_X, Intrinsic::AMDGCN_WORKITEM_ID_Y, Intrinsic::AMDGCN_WORKITEM_ID_Z];
    let packet = (!has_fixed_shape(context))
        .then(|| builder.intrinsic(Intrinsic::AMDGCN_DISPATCH_PTR, Type::Ptr(space::CONSTANT), &[]));
    let mut flat = builder.i32(0);
    for dimension in (0..3).rev().filter(|&dimension| context.max_group_size[dimension] > 1) {
        let size = match packet {
            Some(packet) => {
                let offset = builder.bits(Type::I64, PACKET_GROUP_SIZE + 2 * dimension as u64);
                let field = builder.ptr_add(packet, offset);
                let size =
                    builder.load(Type::I16, field, Access::aligned(if dimension == 1 { 2 } else { 4 }));
                builder.resize(size, Type::I32, false)
            }
            None => builder.i32(context.max_group_size[dimension]),
        };
        let (rows, id) = (builder.mul(flat, size), builder.intrinsic(ids[dimension], Type::I32, &[]));
        flat = builder.add(rows, id);
    }
    flat
}
