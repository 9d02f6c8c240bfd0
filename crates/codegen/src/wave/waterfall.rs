//! Wraps an instruction in a loop when an operand that must be in SGPRs differs between lanes. Each
//! round serves the lanes that agree with the first active one.

use smallvec::SmallVec;
use wavec_analysis::flow::Loops;
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{
    Args, Body, Builder, Cast, Dense, Element, Inst, IntPredicate, Op, Type, Value, space,
};
use wavec_analysis::uniformity::Uniformity;

type Positions = SmallVec<[usize; 2]>;

/// The positions of the arguments that the hardware reads once for the whole wave.
pub fn scalar_operands(body: &Body, value: Value) -> Positions {
    let inst = &body[value];
    let is_descriptor = |&arg: &Value| {
        matches!(body[arg].ty, Type::Vector(Element::Int(32), 4 | 8) | Type::Ptr(space::BUFFER_RESOURCE))
    };
    let name = match inst.op {
        Op::Intrinsic(Intrinsic::AMDGCN_S_BUFFER_LOAD) => return SmallVec::from_slice(&[0]),
        Op::Call(_) if body[inst.args[0]].block.is_some() || !body.is_constant(inst.args[0]) => {
            return SmallVec::from_slice(&[0]);
        }
        Op::Intrinsic(intrinsic) if inst.args.len() > 2 && inst.args.iter().any(is_descriptor) => {
            intrinsic.name()
        }
        _ => return SmallVec::new(),
    };
    let is = |ty: Type| move |&index: &usize| body[inst.args[index]].ty == ty;
    let (quad, count) = (Type::I32.vector(4), inst.args.len());
    if name.contains(".image.") {
        let resource = (0..count).rfind(is(Type::I32.vector(8)));
        let descriptors = resource.or_else(|| (0..count).find(is(quad))).unwrap_or(count)..count;
        descriptors.filter(|&index| body[inst.args[index]].ty.is_vector()).collect()
    } else if name.contains("buffer.") && (name.contains(".raw.") || name.contains(".struct.")) {
        let resource =
            (0..count).find(is(Type::Ptr(space::BUFFER_RESOURCE))).or_else(|| (0..count).rfind(is(quad)));
        let after_offset = if name.contains(".tbuffer.") || name.ends_with(".lds") { 2 } else { 1 };
        resource.into_iter().chain([count - 1 - after_offset]).collect()
    } else {
        SmallVec::new()
    }
}

/// The instructions that need a loop, each with its operands that differ between lanes.
pub fn find(body: &Body, loops: &Loops, uniformity: &Uniformity) -> Vec<(Value, Positions)> {
    let mut found = Vec::new();
    for (block, contents) in body.blocks.iter() {
        for &value in
            contents.insts.iter().filter(|&&value| matches!(body[value].op, Op::Intrinsic(_) | Op::Call(_)))
        {
            let mut operands = scalar_operands(body, value);
            operands.retain(|index| uniformity.is_divergent_at(body, loops, body[value].args[*index], block));
            if !operands.is_empty() {
                found.push((value, operands));
            }
        }
    }
    found
}

/// Gives a loop to each instruction from [`find`].
pub fn insert(body: &mut Body, mut found: Vec<(Value, Positions)>) {
    let known = body.insts.len();
    found.sort_by_key(|&(value, _)| body[value].block);
    let mut found = found.into_iter().peekable();
    while let Some(block) = found.peek().and_then(|&(value, _)| body[value].block) {
        let insts = std::mem::take(&mut body[block].insts);
        let mut builder = Builder::new(body, block);
        for value in insts {
            match found.next_if(|(next, _)| *next == value) {
                Some((_, operands)) => wrap(&mut builder, value, &operands),
                None => builder.keep(value),
            }
        }
    }
    for value in (0..known).map(Value::from_index) {
        if let (Op::ExtractValue, &[aggregate, index]) = (body[value].op, &body[value].args[..])
            && let (Op::Build, Some(index)) = (body[aggregate].op, body.as_const(index))
        {
            body.replace(value, body[aggregate].args[index as usize]);
        }
    }
    body.sweep();
}

fn wrap(builder: &mut Builder, value: Value, operands: &[usize]) {
    builder.origin = builder.body[value].origin;
    let rest = builder.continuation();
    let [header, serve, latch] = [(); 3].map(|()| builder.body.add_block());
    builder.br(header);

    builder.block = header;
    let mut inst = builder.body[value].clone();
    let mut agrees = None;
    for &index in operands {
        let operand = builder.body.resolve(inst.args[index]);
        inst.args[index] = first_lane(builder, operand, &mut agrees);
    }
    builder.cond_br(agrees.expect("an operand varies"), serve, latch);

    builder.block = serve;
    let ty = inst.ty;
    let served = builder.body.insts.alloc(inst);
    builder.keep(served);
    let member = |index| {
        let number = builder.i32(index as u32);
        builder.emit(Op::ExtractValue, ty.member(index).map_or(ty, |(member, _)| member), &[served, number])
    };
    let results: Args = match ty {
        Type::Void => Args::new(),
        _ if ty.is_aggregate() => (0..ty.members()).map(member).collect(),
        _ => Args::from_slice(&[served]),
    };
    builder.br(latch);

    builder.block = latch;
    let flags = [0, 1].map(|bit| builder.bits(Type::I1, bit));
    let done = builder.emit(Op::Phi, Type::I1, &flags);
    let mut phi = |result| {
        let poison = builder.body.poison(builder.ty(result));
        builder.emit(Op::Phi, builder.ty(result), &[poison, result])
    };
    let phis: Args = results.into_iter().map(&mut phi).collect();
    match phis[..] {
        [] => builder.body.remove(value),
        [result] if !ty.is_aggregate() => builder.body.replace(value, result),
        // It stays for `extractvalue` to look through.
        _ => builder.body[value] = Inst::new(Op::Build, ty, &phis),
    }
    builder.cond_br(done, rest, header);
    builder.block = rest;
}

/// The first active lane's `value`. Narrows `agrees` to the lanes that have the same.
fn first_lane(builder: &mut Builder, value: Value, agrees: &mut Option<Value>) -> Value {
    let ty = builder.ty(value);
    let (integer, words) = (Type::Int(ty.bits()), Type::I32.vector(ty.dwords()));
    let (to_bits, from_bits) = match ty {
        Type::Ptr(_) => (Cast::PtrToInt, Cast::IntToPtr),
        _ => (Cast::Bitcast, Cast::Bitcast),
    };
    let bits = builder.cast(to_bits, value, integer);
    let vector = builder.cast(Cast::Bitcast, bits, words);
    let mut firsts = Vec::new();
    for index in 0..ty.dwords() {
        let own = builder.extract_element(vector, index);
        let first = builder.intrinsic(Intrinsic::AMDGCN_READFIRSTLANE, Type::I32, &[own]);
        let same = builder.icmp(IntPredicate::Eq, first, own);
        *agrees = Some(agrees.map_or(same, |so_far| builder.and(so_far, same)));
        firsts.push(first);
    }
    let vector = builder.emit(Op::Build, words, &firsts);
    let bits = builder.cast(Cast::Bitcast, vector, integer);
    builder.cast(from_bits, bits, ty)
}
