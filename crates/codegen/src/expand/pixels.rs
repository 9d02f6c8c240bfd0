//! Helper lanes and killed lanes of a shader, as ordinary control flow.
//!
//! A pixel shader that takes derivatives runs whole quads from start to end. Each lane then has a
//! flag that says whether it is live, and whatever is visible outside the lane branches on it.
//! `kill` jumps to the end, where one last `kill` switches off the lanes that are not live.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{
    Args, BinOp, BlockId, Body, Builder, CallingConvention, Dense, IntPredicate, Op, Stage, Type, Value,
    bit_mask, space,
};
use wavec_isa::{Generation, Target};

const NULL_EXPORT: u32 = 9;

fn takes_derivatives(intrinsic: Intrinsic) -> bool {
    let name = intrinsic.name();
    let Some(image) = name.strip_prefix("llvm.amdgcn.image.") else {
        return matches!(
            intrinsic,
            Intrinsic::AMDGCN_WQM
                | Intrinsic::AMDGCN_STRICT_WQM
                | Intrinsic::AMDGCN_LDS_PARAM_LOAD
                | Intrinsic::AMDGCN_LDS_DIRECT_LOAD
        );
    };
    let mut words = image.split('.');
    matches!(words.next(), Some("sample" | "gather4" | "getlod"))
        && !words.any(|word| matches!(word, "l" | "lz" | "d" | "cd"))
}

fn uses(body: &Body, test: impl Fn(Intrinsic) -> bool) -> bool {
    body.insts
        .values()
        .any(|inst| matches!(inst.op, Op::Intrinsic(intrinsic) if inst.block.is_some() && test(intrinsic)))
}

/// True if the function must switch on its helper lanes.
pub fn runs_whole_quads(body: &Body) -> bool {
    match body.signature().convention {
        CallingConvention::Shader(Stage::Pixel) => uses(body, takes_derivatives),
        CallingConvention::Shader(_) => uses(body, |intrinsic| intrinsic == Intrinsic::AMDGCN_WQM),
        _ => false,
    }
}

fn is_visible(body: &Body, value: Value) -> bool {
    let inst = &body[value];
    match inst.op {
        Op::Store(_) | Op::AtomicRmw(..) | Op::CmpXchg(..) => {
            body[inst.args[0]].ty != Type::Ptr(space::PRIVATE)
        }
        Op::Intrinsic(Intrinsic::AMDGCN_EXP | Intrinsic::AMDGCN_EXP_COMPR | Intrinsic::AMDGCN_EXP_ROW) => {
            true
        }
        Op::Intrinsic(
            Intrinsic::MEMCPY
            | Intrinsic::MEMCPY_INLINE
            | Intrinsic::MEMMOVE
            | Intrinsic::MEMSET
            | Intrinsic::MEMSET_INLINE,
        ) => body[inst.args[0]].ty != Type::Ptr(space::PRIVATE),
        Op::Intrinsic(intrinsic) => {
            intrinsic.effects().writes()
                && [".store", ".scatter", ".atomic.", ".ds.", ".load.lds", ".to.lds"]
                    .iter()
                    .any(|word| intrinsic.name().contains(word))
        }
        Op::Call(_) => body.effects(value).writes() && !matches!(body[inst.args[0]].op, Op::InlineAsm(_)),
        _ => false,
    }
}

/// Returns whether the body changed. `order` has each block before its successors, back edges aside.
pub fn lower_lane_states(body: &mut Body, order: &[BlockId], target: Target) -> bool {
    let CallingConvention::Shader(stage) = body.signature().convention else { return false };
    let quads = runs_whole_quads(body);
    if !quads
        && !uses(body, |intrinsic| matches!(intrinsic, Intrinsic::AMDGCN_KILL | Intrinsic::AMDGCN_WQM_DEMOTE))
    {
        return false;
    }
    let (exit, ret) = (body.add_block(), body.signature().ret.ty);
    let (yes, no, nothing) = (body.bits(Type::I1, 1), body.bits(Type::I1, 0), body.poison(ret));
    // For each edge into the exit, whether the lane is live and what it returns.
    let (mut flags, mut results) = (Args::new(), Args::new());
    let (mut phis, mut live_out) = (Vec::new(), vec![yes; body.blocks.len()]);
    for &block in order {
        let insts = std::mem::take(&mut body[block].insts);
        let mut builder = Builder::like(body, block, insts[0]);
        let mut live = match block {
            _ if !quads => yes,
            _ if block == Body::ENTRY => builder.intrinsic(Intrinsic::AMDGCN_PS_LIVE, Type::I1, &[]),
            _ => *phis.push_mut(builder.emit(Op::Phi, Type::I1, &[])),
        };
        let mut insts = insts.into_iter().peekable();
        while let Some(value) = insts.next() {
            builder.origin = builder.body[value].origin;
            let first = builder.body[value].args.first().copied();
            match (builder.body[value].op, first) {
                (Op::Intrinsic(Intrinsic::AMDGCN_LIVE_MASK), _) => builder.body.replace(value, live),
                (
                    Op::Intrinsic(intrinsic @ (Intrinsic::AMDGCN_KILL | Intrinsic::AMDGCN_WQM_DEMOTE)),
                    Some(mut stays),
                ) => {
                    if quads && intrinsic == Intrinsic::AMDGCN_WQM_DEMOTE {
                        live = builder.and(live, stays);
                        stays = may_be_needed(&mut builder, live, target);
                    }
                    let rest = builder.continuation();
                    builder.cond_br(stays, rest, exit);
                    builder.body.remove(value);
                    builder.block = rest;
                    flags.push(no);
                    results.push(nothing);
                }
                (Op::Ret, result) => {
                    builder.br(exit);
                    builder.body.remove(value);
                    flags.push(live);
                    results.push(result.unwrap_or(nothing));
                }
                _ if quads && is_visible(builder.body, value) => {
                    let mut run = vec![value];
                    while builder.ty(value) == Type::Void
                        && let Some(next) = insts
                            .next_if(|&next| builder.ty(next) == Type::Void && is_visible(builder.body, next))
                    {
                        run.push(next);
                    }
                    guard(&mut builder, live, &run);
                }
                _ => builder.keep(value),
            }
        }
        live_out.resize(builder.body.blocks.len(), yes);
        live_out[builder.block.index()] = live;
    }
    for phi in phis {
        let preds = body[phi].block.map(|block| body[block].preds.clone()).unwrap_or_default();
        body[phi].args = preds.iter().map(|pred| live_out[pred.index()]).collect();
    }
    let can_die = flags.contains(&no);
    finish(
        &mut Builder::new(body, exit),
        &flags,
        &results,
        (can_die && stage == Stage::Pixel).then_some(target),
    );
    body.sweep();
    true
}

/// False only in quads whose four lanes are all here and none of them live. A lane that waits
/// elsewhere may be live, and need its neighbours later.
fn may_be_needed(builder: &mut Builder, live: Value, target: Target) -> Value {
    let mask = Type::Int(target.wave_size());
    let (yes, all) = (builder.bits(Type::I1, 1), builder.bits(mask, bit_mask(target.wave_size())));
    let is_dead = builder.emit(Op::Binary(BinOp::Xor), Type::I1, &[live, yes]);
    let dead = builder.intrinsic(Intrinsic::AMDGCN_BALLOT, mask, &[is_dead]);
    let others = builder.emit(Op::Binary(BinOp::Xor), mask, &[dead, all]);
    let quads = builder.intrinsic(Intrinsic::AMDGCN_S_WQM, mask, &[others]);
    builder.intrinsic(Intrinsic::AMDGCN_INVERSE_BALLOT, Type::I1, &[quads])
}

/// Runs the instructions only in live lanes. Only a single one may have a result.
fn guard(builder: &mut Builder, live: Value, run: &[Value]) {
    let (rest, taken) = (builder.continuation(), builder.body.add_block());
    builder.cond_br(live, taken, rest);
    builder.block = taken;
    let ty = builder.ty(run[0]);
    if ty == Type::Void {
        run.iter().for_each(|&value| builder.keep(value));
        builder.br(rest);
        builder.block = rest;
        return;
    }
    let copy = builder.body.insts.alloc(builder.body[run[0]].clone());
    builder.keep(copy);
    builder.br(rest);
    builder.block = rest;
    let poison = builder.body.poison(ty);
    let result = builder.emit(Op::Phi, ty, &[poison, copy]);
    builder.body.replace(run[0], result);
}

/// With `must_export`, a wave whose lanes have all died still makes the export that the hardware waits for.
fn finish(builder: &mut Builder, flags: &[Value], results: &[Value], must_export: Option<Target>) {
    let ty = builder.body.signature().ret.ty;
    let result: Args = (ty != Type::Void).then(|| builder.emit(Op::Phi, ty, results)).into_iter().collect();
    let live = builder.emit(Op::Phi, Type::I1, flags);
    if let Some(target) = must_export {
        let mask = builder.intrinsic(Intrinsic::AMDGCN_BALLOT, Type::Int(target.wave_size()), &[live]);
        let zero = builder.bits(builder.ty(mask), 0);
        let any = builder.icmp(IntPredicate::Ne, mask, zero);
        let (alive, dead) = (builder.body.add_block(), builder.body.add_block());
        builder.cond_br(any, alive, dead);
        builder.block = dead;
        let (yes, no, channel) =
            (builder.bits(Type::I1, 1), builder.bits(Type::I1, 0), builder.body.poison(Type::F32));
        // From gfx11 the first colour target stands in for the null one.
        let (to, enabled) = (
            builder.i32(if target.generation() >= Generation::Gfx11 { 0 } else { NULL_EXPORT }),
            builder.i32(0),
        );
        builder.intrinsic(Intrinsic::AMDGCN_KILL, Type::Void, &[no]);
        builder.intrinsic(
            Intrinsic::AMDGCN_EXP,
            Type::Void,
            &[to, enabled, channel, channel, channel, channel, yes, yes],
        );
        builder.intrinsic(Intrinsic::AMDGCN_ENDPGM, Type::Void, &[]);
        builder.emit(Op::Unreachable, Type::Void, &[]);
        builder.block = alive;
    }
    if ty != Type::Void {
        builder.intrinsic(Intrinsic::AMDGCN_KILL, Type::Void, &[live]);
    }
    builder.emit(Op::Ret, Type::Void, &result);
}
