//! Finds the address space behind flat pointers, and lets accesses use it.

use wavec_analysis::intrinsics::Intrinsic as I;
use wavec_analysis::ir::{
    AttrFlags, Body, CallingConvention, Cast, Dense, Flags, Inst, Op, Type, Value, space,
};

use super::placement::place;
use super::remove_dead_code;

const FLAT: Type = Type::Ptr(space::FLAT);

/// The body must be swept.
pub(super) fn infer_spaces(body: &mut Body) {
    let has_flat_access = body
        .insts
        .values()
        .any(|inst| inst.block.is_some() && pointer_args(inst).any(|arg| body[arg].ty == FLAT));
    if !has_flat_access {
        return;
    }
    let order = body.reverse_postorder();
    let placed = order.iter().flat_map(|&block| &body[block].insts);
    let pointers: Vec<Value> =
        body.params.iter().chain(placed).copied().filter(|&v| body[v].ty == FLAT).collect();
    let spaces = solve(body, &pointers);

    let mut twins: Vec<Option<Value>> = vec![None; body.insts.len()];
    let mut loose = Vec::new();
    let mut phis = Vec::new();
    for &pointer in &pointers {
        let Some(space) = spaces[pointer.index()].filter(|&space| space != space::FLAT) else { continue };
        let twin = specific_twin(body, pointer, Type::Ptr(space), &twins, &mut loose);
        twins[pointer.index()] = Some(twin);
        if body[pointer].is_phi() {
            phis.push(twin);
        }
    }
    for &phi in &phis {
        for index in 0..body[phi].args.len() {
            body[phi].args[index] =
                twins[body[phi].args[index].index()].unwrap_or_else(|| body.poison(body[phi].ty));
        }
    }
    for group in phis.chunk_by(|&a, &b| body[a].block == body[b].block).collect::<Vec<_>>() {
        let block = body[group[0]].block.expect("a phi is placed");
        body[block].insts.splice(0..0, group.iter().copied());
    }
    for inst in body.insts.values_mut().filter(|inst| inst.block.is_some()) {
        let count = pointer_args(inst).count();
        inst.args[..count]
            .iter_mut()
            .for_each(|arg| *arg = twins.get(arg.index()).copied().flatten().unwrap_or(*arg));
    }
    place(body, &mut loose);
    remove_dead_code(body);
}

/// The leading arguments that are accessed, and work in any address space.
fn pointer_args(inst: &Inst) -> impl Iterator<Item = Value> {
    let count = match inst.op {
        Op::Load(access) | Op::Store(access) | Op::AtomicRmw(_, access) | Op::CmpXchg(access, _) => {
            usize::from(!access.volatile)
        }
        Op::Intrinsic(I::MEMCPY | I::MEMMOVE) => 2,
        Op::Intrinsic(I::MEMSET) => 1,
        _ => 0,
    };
    inst.args[..count].iter().copied()
}

/// The arguments that a pointer takes its address space from.
fn sources(inst: &Inst) -> &[Value] {
    match inst.op {
        Op::PtrAdd => &inst.args[..1],
        Op::Select => &inst.args[1..],
        Op::Phi => &inst.args,
        _ => &[],
    }
}

/// The space of a pointer that has no [`sources`]. The host, which fills a kernel's arguments and
/// the constant memory behind them, can name only global memory.
fn own_space(body: &Body, pointer: Value) -> u32 {
    let inst = &body[pointer];
    let in_kernel = body.signature().convention == CallingConvention::Kernel;
    let first_space = inst.args.first().and_then(|&arg| body[arg].ty.space());
    match (inst.op, first_space) {
        (
            Op::Cast(Cast::AddrSpace),
            Some(space @ (space::GLOBAL | space::LDS | space::CONSTANT | space::PRIVATE)),
        ) => space,
        (Op::Load(_), Some(space::CONSTANT)) => space::GLOBAL,
        (Op::Param(index), _) if in_kernel => {
            let by_reference = body.signature().params[index as usize].attributes.has(AttrFlags::BY_REF);
            if by_reference { space::FLAT } else { space::GLOBAL }
        }
        _ => space::FLAT,
    }
}

/// Spreads spaces along the uses. A pointer changes at most twice: to one space, then to flat.
fn solve(body: &Body, pointers: &[Value]) -> Vec<Option<u32>> {
    let mut edges: Vec<(usize, Value)> = Vec::new();
    let mut pending = Vec::new();
    for &pointer in pointers {
        let sources = sources(&body[pointer]);
        if sources.is_empty() {
            pending.push((pointer, own_space(body, pointer)));
        } else if sources.iter().any(|&source| body.is_constant(source) && !body.is_undefined(source)) {
            pending.push((pointer, space::FLAT));
        }
        edges.extend(sources.iter().map(|source| (source.index(), pointer)));
    }
    edges.sort_unstable();
    let mut spaces = vec![None; body.insts.len()];
    while let Some((pointer, space)) = pending.pop() {
        let known = &mut spaces[pointer.index()];
        let merged = if known.is_none_or(|known| known == space) { space } else { space::FLAT };
        if known.replace(merged) != Some(merged) {
            let users = &edges[edges.partition_point(|edge| edge.0 < pointer.index())..];
            pending.extend(
                users.iter().take_while(|edge| edge.0 == pointer.index()).map(|edge| (edge.1, merged)),
            );
        }
    }
    spaces
}

/// The same address in type `ty`. A phi keeps its flat arguments for now.
fn specific_twin(
    body: &mut Body,
    pointer: Value,
    ty: Type,
    twins: &[Option<Value>],
    loose: &mut Vec<Value>,
) -> Value {
    let flat = body[pointer].clone();
    let block = flat.block.or(Some(Body::ENTRY));
    let mut add = |body: &mut Body, op, ty, args: &[Value], flags| {
        let value = body.insts.alloc(Inst { block, flags, origin: flat.origin, ..Inst::new(op, ty, args) });
        loose.extend((op != Op::Phi).then_some(value));
        value
    };
    let twin = |body: &mut Body, arg: Value| twins[arg.index()].unwrap_or_else(|| body.poison(ty));
    let args = match flat.op {
        Op::Cast(Cast::AddrSpace) => return flat.args[0],
        Op::Phi => flat.args.clone(),
        Op::Select => [flat.args[0], twin(body, flat.args[1]), twin(body, flat.args[2])][..].into(),
        Op::PtrAdd => {
            let offset = match ty.bits() {
                32 => add(body, Op::Cast(Cast::Trunc), Type::I32, &flat.args[1..], Flags::empty()),
                _ => flat.args[1],
            };
            [twin(body, flat.args[0]), offset][..].into()
        }
        _ => return add(body, Op::Cast(Cast::AddrSpace), ty, &[pointer], Flags::empty()),
    };
    // Only an offset within the object is sure to survive being cut to 32 bits with its flags.
    let flags = if flat.flags.contains(Flags::IN_BOUNDS) { flat.flags } else { Flags::empty() };
    add(body, flat.op, ty, &args, flags)
}
