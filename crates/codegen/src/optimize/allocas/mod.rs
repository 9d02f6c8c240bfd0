//! Keeps private memory in registers: as one variable for each slice that is accessed at a fixed
//! offset, or as one vector where an index varies.

mod repack;
mod split;

use std::ops::Range;

use smallvec::SmallVec;
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{Access, Args, BinOp, BlockId, Body, Builder, Dense, Flags, Op, Type, Value};

use super::inline::is_static_alloca;
use super::variables::Variables;
use repack::{is_plain, repack};

/// The most elements, and the most registers, of a vector with a varying index.
const MAX_VECTOR: u64 = 32;

/// Where a pointer points.
#[derive(Clone, Copy)]
struct Place {
    object: usize,
    /// `None` if it varies.
    offset: Option<u64>,
}

struct Use {
    offset: Option<u64>,
    ty: Type,
    align: u64,
}

struct Object {
    size: u64,
    align: u64,
    uses: Vec<Use>,
    escapes: bool,
}

struct Slice {
    bytes: Range<u64>,
    ty: Type,
    variable: Value,
}

/// The registers that are left for vectors.
struct Room {
    each: u32,
    all: u32,
}

enum Layout {
    Memory,
    Slices(Vec<Slice>),
    Vector(Type, Value),
}

/// Vectors get at most `registers` in all, and each at most half of them. Returns whether anything was
/// promoted. The body must be swept, and is again afterwards.
pub(super) fn promote_allocas(body: &mut Body, registers: u32) -> bool {
    if !body[Body::ENTRY].insts.iter().any(|&value| is_static_alloca(body, value)) {
        return false;
    }
    let order = body.reverse_postorder();
    let (_, places) = trace(body, &order);
    split::split_compound_accesses(body, |pointer| places.get(pointer.index()).is_some_and(Option::is_some));
    let (mut objects, places) = trace(body, &order);
    collect_uses(body, &mut objects, &places);

    let mut variables = Variables::default();
    let mut room = Room { each: registers / 2, all: registers };
    let layouts: Vec<Layout> =
        objects.iter().map(|object| choose_layout(body, object, &mut variables, &mut room)).collect();
    if layouts.iter().all(|layout| matches!(layout, Layout::Memory)) {
        return false;
    }
    let place_of = |value: Value| {
        let place = places.get(value.index()).copied().flatten()?;
        Some((&layouts[place.object], place.offset)).filter(|(layout, _)| !matches!(layout, Layout::Memory))
    };
    for block in order {
        for value in std::mem::take(&mut body[block].insts) {
            let mut builder = Builder::like(body, block, value);
            let pointer = builder.body[value].args.first().copied().unwrap_or(value);
            match (builder.body[value].op, place_of(value), place_of(pointer)) {
                (_, Some(_), _) => become_offset(&mut builder, value),
                (Op::Load(_) | Op::Store(_), _, Some((layout, offset))) => {
                    rewrite_access(&mut builder, value, layout, offset);
                }
                (_, _, Some(_)) => builder.body.remove(value),
                _ => builder.keep(value),
            }
        }
    }
    variables.promote(body);
    true
}

fn trace(body: &Body, order: &[BlockId]) -> (Vec<Object>, Vec<Option<Place>>) {
    let (mut objects, mut places) = (Vec::new(), vec![None::<Place>; body.insts.len()]);
    for &value in order.iter().flat_map(|&block| &body[block].insts) {
        let inst = &body[value];
        places[value.index()] = match inst.op {
            Op::Alloca { ty, align_log2 } if is_static_alloca(body, value) && inst.ty.bits() == 32 => {
                let size = ty.alloc_size().saturating_mul(body.as_const(inst.args[0]).unwrap_or(0));
                objects.push(Object { size, align: 1 << align_log2, uses: Vec::new(), escapes: false });
                Some(Place { object: objects.len() - 1, offset: Some(0) })
            }
            Op::PtrAdd => places[inst.args[0].index()].map(|base| {
                let sum = base.offset.zip(body.as_const(inst.args[1])).map(|(base, step)| base + step);
                Place { offset: sum.map(|sum| sum & u64::from(u32::MAX)), ..base }
            }),
            _ => None,
        };
    }
    (objects, places)
}

fn collect_uses(body: &Body, objects: &mut [Object], places: &[Option<Place>]) {
    for value in body.placed() {
        let inst = &body[value];
        for (position, arg) in inst.args.iter().enumerate() {
            let Some(Place { object, offset }) = places[arg.index()] else { continue };
            let object = &mut objects[object];
            match (inst.op, position) {
                (Op::PtrAdd | Op::Intrinsic(Intrinsic::LIFETIME_START | Intrinsic::LIFETIME_END), 0) => {}
                (Op::Load(access) | Op::Store(access), 0) if !access.volatile => {
                    let ty = inst.args.get(1).map_or(inst.ty, |&stored| body[stored].ty);
                    let end = offset.unwrap_or(0).saturating_add(ty.store_size());
                    object.escapes |= end > object.size || ty.bits() == 0;
                    object.uses.push(Use { offset, ty, align: access.align() });
                }
                _ => object.escapes = true,
            }
        }
    }
}

fn choose_layout(body: &mut Body, object: &Object, variables: &mut Variables, room: &mut Room) -> Layout {
    if object.escapes {
        return Layout::Memory;
    }
    if let Some(slices) = slices(&object.uses) {
        let slice = |(bytes, ty)| Slice { bytes, ty, variable: variables.add(body, ty) };
        return Layout::Slices(slices.into_iter().map(slice).collect());
    }
    match vector_type(object).filter(|ty| ty.dwords() <= room.each.min(room.all)) {
        Some(ty) => {
            room.all -= ty.dwords();
            Layout::Vector(ty, variables.add(body, ty))
        }
        None => Layout::Memory,
    }
}

/// Cuts the accessed bytes wherever an access starts or ends.
fn slices(uses: &[Use]) -> Option<Vec<(Range<u64>, Type)>> {
    let bytes = |access: &Use| access.offset.map(|start| start..start + access.ty.store_size());
    let ranges: Vec<Range<u64>> = uses.iter().map(bytes).collect::<Option<_>>()?;
    let mut cuts: Vec<u64> = ranges.iter().flat_map(|range| [range.start, range.end]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let covered = |range: &Range<u64>| {
        cuts.partition_point(|&cut| cut < range.start)..cuts.partition_point(|&cut| cut < range.end)
    };
    let mut types: Vec<Option<Type>> = vec![None; cuts.len()];
    for (access, range) in uses.iter().zip(&ranges).filter(|(_, range)| covered(range).len() == 1) {
        let ty = &mut types[covered(range).start];
        // Copies move integers, so another type is the one that the program computes in.
        if ty.is_none_or(|ty| ty.scalar().is_int()) {
            *ty = Some(access.ty);
        }
    }
    for (access, range) in uses.iter().zip(&ranges) {
        for index in covered(range) {
            let ty = *types[index].get_or_insert_with(|| repack::raw_type(cuts[index + 1] - cuts[index]));
            if (ty != access.ty || covered(range).len() > 1) && !(is_plain(ty) && is_plain(access.ty)) {
                return None;
            }
        }
    }
    Some(cuts.windows(2).zip(types).filter_map(|(ends, ty)| Some((ends[0]..ends[1], ty?))).collect())
}

fn vector_type(object: &Object) -> Option<Type> {
    let element = object.uses.iter().map(|access| access.ty.scalar()).min_by_key(|ty| ty.bits())?;
    let size = element.store_size();
    let is_aligned = |access: &Use| match access.offset {
        Some(offset) => offset.is_multiple_of(size),
        None => access.align.min(object.align) >= size,
    };
    let fits = |access: &Use| {
        is_plain(access.ty) && access.ty.store_size().is_multiple_of(size) && is_aligned(access)
    };
    let len = object.size / size;
    let is_small = (2..=MAX_VECTOR).contains(&len) && object.size <= 4 * MAX_VECTOR;
    (is_small && size.is_power_of_two() && size <= 8 && object.uses.iter().all(fits))
        .then(|| element.vector(len as u32))
}

/// Turns a pointer into a promoted object into its offset in that object.
fn become_offset(builder: &mut Builder, pointer: Value) {
    if builder.body[pointer].op != Op::PtrAdd {
        let zero = builder.i32(0);
        return builder.body.replace(pointer, zero);
    }
    let inst = &mut builder.body[pointer];
    (inst.op, inst.ty, inst.flags) = (Op::Binary(BinOp::Add), Type::I32, Flags::empty());
    builder.keep(pointer);
}

fn rewrite_access(builder: &mut Builder, access: Value, layout: &Layout, offset: Option<u64>) {
    let stored = builder.body[access].args.get(1).copied();
    let ty = builder.ty(stored.unwrap_or(access));
    let plain = Access::default();
    let loaded: Args = match *layout {
        Layout::Memory => unreachable!("only promoted objects are rewritten"),
        Layout::Slices(ref slices) => {
            let start = offset.expect("slices have fixed offsets");
            let slices = &slices[slices.partition_point(|slice| slice.bytes.start < start)..];
            let slices =
                &slices[..slices.partition_point(|slice| slice.bytes.end <= start + ty.store_size())];
            if let Some(stored) = stored {
                let types: SmallVec<[Type; 4]> = slices.iter().map(|slice| slice.ty).collect();
                for (slice, piece) in slices.iter().zip(repack(builder, &[stored], &types)) {
                    builder.store(slice.variable, piece, plain);
                }
                return builder.body.remove(access);
            }
            slices.iter().map(|slice| builder.load(slice.ty, slice.variable, plain)).collect()
        }
        Layout::Vector(vector_type, variable) => {
            let (element, size) = (vector_type.scalar(), vector_type.scalar().store_size());
            let bytes = builder.body.resolve(builder.body[access].args[0]);
            let first = builder.binary_const(BinOp::AShr, bytes, size.trailing_zeros().into());
            let count = ty.store_size() / size;
            let indices: Args =
                (0..count).map(|index| builder.binary_const(BinOp::Add, first, index)).collect();
            let mut vector = builder.load(vector_type, variable, plain);
            if let Some(stored) = stored {
                for (piece, index) in
                    repack(builder, &[stored], &vec![element; indices.len()]).into_iter().zip(indices)
                {
                    vector = builder.emit(Op::InsertElement, vector_type, &[vector, piece, index]);
                }
                builder.store(variable, vector, plain);
                return builder.body.remove(access);
            }
            indices.iter().map(|&index| builder.emit(Op::ExtractElement, element, &[vector, index])).collect()
        }
    };
    let value = repack(builder, &loaded, &[ty])[0];
    builder.body.replace(access, value);
}
