//! Copies callees into their call sites. Which calls deserve it is the caller's decision.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{
    Args, AttrFlags, BlockId, Body, Builder, Cast, Dense, Flags, Global, Inst, Interned, Notes, Op, Param,
    Type, Value, space,
};

use super::cost::size;

/// About how many machine instructions a copy of `body` adds, or `None` if it cannot be inlined.
pub fn inline_cost(body: &Body) -> Option<u32> {
    if body.blocks.is_empty() || body.signature().variadic.is_some() {
        return None;
    }
    let mut cost = 0u32;
    for value in body.placed() {
        let inst = &body[value];
        let tied_to_its_frame = match inst.op {
            // Only a return frees a dynamic allocation.
            Op::Alloca { .. } => !is_static_alloca(body, value),
            Op::Call(site) => site.attributes.has(AttrFlags::NO_DUPLICATE),
            Op::Intrinsic(Intrinsic::RETURNADDRESS | Intrinsic::FRAMEADDRESS) | Op::Foreign(_) => true,
            _ => false,
        };
        let callee = body.callee(value).and_then(Global::signature);
        if tied_to_its_frame || callee.is_some_and(|callee| callee.attributes.has(AttrFlags::NO_DUPLICATE)) {
            return None;
        }
        cost = cost.saturating_add(size(body, value));
    }
    Some(cost)
}

#[inline]
pub(super) fn is_static_alloca(body: &Body, value: Value) -> bool {
    let inst = &body[value];
    matches!(inst.op, Op::Alloca { .. })
        && inst.block == Some(Body::ENTRY)
        && body.as_const(inst.args[0]).is_some()
}

/// Inlines each direct call for which `callee_body` gives a body, which must have an [`inline_cost`].
/// Calls within the copies stay. Returns whether anything was inlined.
pub fn inline<'a>(body: &mut Body, callee_body: impl Fn(&Global) -> Option<&'a Body>) -> bool {
    let chosen = |body: &Body, call: Value| {
        callee_body(body.callee(call)?).filter(|callee| call_matches(body, call, callee))
    };
    let mut allocas = Vec::new();
    let mut changed = false;
    for block in body.block_ids() {
        if !body[block].insts.iter().any(|&value| chosen(body, value).is_some()) {
            continue;
        }
        changed = true;
        // Fixed allocations must stay in the entry block, though a call before them splits it.
        let (fixed, insts): (Vec<_>, Vec<_>) = std::mem::take(&mut body[block].insts)
            .into_iter()
            .partition(|&value| is_static_alloca(body, value));
        allocas.extend(fixed);
        let mut builder = Builder::new(body, block);
        for value in insts {
            match chosen(builder.body, value) {
                Some(callee) => inline_call(&mut builder, value, callee, &mut allocas),
                None => builder.keep(value),
            }
        }
    }
    if changed {
        allocas.iter().for_each(|&alloca| body[alloca].block = Some(Body::ENTRY));
        body[Body::ENTRY].insts.splice(0..0, allocas);
        body.sweep();
    }
    changed
}

/// A call whose types differ from its callee's is undefined only if it runs, so it stays a call.
fn call_matches(body: &Body, call: Value, callee: &Body) -> bool {
    let Op::Call(site) = body[call].op else { return false };
    let declared = callee.signature();
    !site.attributes.has(AttrFlags::NO_INLINE)
        && site.convention == declared.convention
        && body[call].ty == declared.ret.ty
        && body[call].args[1..]
            .iter()
            .map(|&arg| body[arg].ty)
            .eq(declared.params.iter().map(|param| param.ty))
}

fn inline_call(builder: &mut Builder, call: Value, callee: &Body, allocas: &mut Vec<Value>) {
    builder.origin = builder.body[call].origin;
    let mut copies: Vec<Option<Value>> = vec![None; callee.insts.len()];
    for (index, param) in callee.signature().params.iter().enumerate() {
        let arg = builder.body[call].args[index + 1];
        copies[callee.params[index].index()] = Some(pass_argument(builder, arg, param, allocas));
    }

    // The callee's entry has no predecessor, so it continues the current block.
    let rest = (callee.blocks.len() > 1 || callee[callee.terminator(Body::ENTRY)].op != Op::Ret)
        .then(|| builder.continuation());
    let (entry, first_block) = (builder.block, builder.body.blocks.len() - 1);
    let copy_of = |block: BlockId| {
        if block == Body::ENTRY { entry } else { BlockId::from_index(first_block + block.index()) }
    };
    (1..callee.blocks.len()).for_each(|_| _ = builder.body.add_block());

    let first_copy = builder.body.insts.len();
    let mut returns = Vec::new();
    for (id, block) in callee.blocks.iter() {
        builder.block = copy_of(id);
        let copy = &mut builder.body[builder.block];
        copy.preds.extend(block.preds.iter().copied().map(copy_of));
        copy.succs.extend(block.succs.iter().copied().map(copy_of));
        for &value in &block.insts {
            let inst = &callee[value];
            if inst.op == Op::Ret {
                returns.extend(inst.args.first());
                rest.into_iter().for_each(|rest| builder.br(rest));
                continue;
            }
            let flags = inst.flags - (Flags::TAIL | Flags::MUST_TAIL);
            let copy = builder.body.insts.alloc(Inst { flags, ..inst.clone() });
            copies[value.index()] = Some(copy);
            if is_static_alloca(callee, value) { allocas.push(copy) } else { builder.keep(copy) }
        }
    }
    for index in first_copy..builder.body.insts.len() {
        let copy = Value::from_index(index);
        let mut args = std::mem::take(&mut builder.body[copy].args);
        args.iter_mut().for_each(|arg| *arg = import(builder.body, callee, &mut copies, *arg));
        builder.body[copy].args = args;
    }

    builder.block = rest.unwrap_or(entry);
    let ty = builder.ty(call);
    let returns: Args =
        returns.iter().map(|&value| import(builder.body, callee, &mut copies, value)).collect();
    let result = match returns[..] {
        _ if ty == Type::Void => return builder.body.remove(call),
        [] => builder.body.poison(ty),
        [only] => only,
        _ => builder.emit(Op::Phi, ty, &returns),
    };
    // In unreachable code a call can be its own argument.
    let result = if builder.body.resolve(result) == call { builder.body.poison(ty) } else { result };
    builder.body.replace(call, result);
}

/// A `byval` argument is the callee's own copy of the memory.
fn pass_argument(builder: &mut Builder, arg: Value, param: &Param, allocas: &mut Vec<Value>) -> Value {
    let attributes = param.attributes.get();
    let Some(ty) = attributes.pointee.filter(|_| attributes.has(AttrFlags::BY_VAL)) else { return arg };
    let align_log2 = attributes.align.unwrap_or(1).max(ty.align()).trailing_zeros() as u8;
    let private = Type::Ptr(space::PRIVATE);
    let one = builder.i32(1);
    let alloca = Inst { origin: builder.origin, ..Inst::new(Op::Alloca { ty, align_log2 }, private, &[one]) };
    let copy = builder.body.insts.alloc(alloca);
    allocas.push(copy);
    let (size, volatile) = (builder.bits(Type::I64, ty.alloc_size()), builder.bits(Type::I1, 0));
    let transfer = builder.intrinsic(Intrinsic::MEMCPY, Type::Void, &[copy, arg, size, volatile]);
    let pointer_align_log2 = [align_log2, attributes.align.unwrap_or(1).trailing_zeros() as u8];
    builder.body[transfer].notes = Some(Interned::new(Notes { pointer_align_log2, ..Notes::default() }));
    builder.cast(Cast::AddrSpace, copy, param.ty)
}

/// The caller's value for one of the callee. The parser limits how deep constants nest.
fn import(body: &mut Body, callee: &Body, copies: &mut [Option<Value>], value: Value) -> Value {
    if let Some(copy) = copies[value.index()] {
        return copy;
    }
    let inst = &callee[value];
    let args: Args = inst.args.iter().map(|&arg| import(body, callee, copies, arg)).collect();
    let copy = body.constant(inst.op, inst.ty, &args);
    copies[value.index()] = Some(copy);
    copy
}
