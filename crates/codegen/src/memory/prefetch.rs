//! Prefetches what the strided loads of an innermost loop will read some iterations later.

use wavec_analysis::flow::{DomTree, LoopId, Loops};
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{BinOp, Body, Builder, Cast, Op, Type, Value, space};
use wavec_isa::{Feature, Target};

use crate::context::Context;

/// How many instructions ahead of its load a prefetch runs.
const DISTANCE: usize = 128;
const CACHE_LINE: u64 = 128;
const MAX_STREAMS: usize = 16;
const MAX_DEPTH: u32 = 6;

/// Before gfx1250 only the scalar unit prefetches, and the user must vouch that this is safe.
pub fn can_prefetch(target: Target) -> bool {
    target.has(Feature::SafeSmemPrefetch) || target.has(Feature::VmemPrefInsts)
}

pub fn prefetch_in_loops(body: &mut Body, context: &Context) {
    if !can_prefetch(context.target) {
        return;
    }
    let dom = DomTree::new(body);
    let loops = Loops::new(body, &dom);
    for id in loops.ids().filter(|&id| loops.children(id).is_empty()) {
        let insts = || loops.blocks(id).iter().flat_map(|&block| &body[block].insts).copied();
        let ahead = (DISTANCE / insts().count()).max(1) as i64;
        let is_exempt =
            |value: Value| matches!(body[value].op, Op::Call(_) | Op::Intrinsic(Intrinsic::PREFETCH));
        if insts().any(is_exempt)
            || loops.max_trip_count(body, &dom, id).is_some_and(|trips| trips <= ahead as u64)
        {
            continue;
        }
        let mut streams: Vec<Stream> = Vec::new();
        for stream in insts().filter_map(|value| Stream::of(body, &loops, id, value)) {
            let shares_line = |other: &Stream| {
                other.base == stream.base && other.offset.abs_diff(stream.offset) < CACHE_LINE
            };
            if streams.len() < MAX_STREAMS && !streams.iter().any(shares_line) {
                streams.push(stream);
            }
        }
        streams.iter().for_each(|stream| stream.prefetch(body, ahead));
    }
}

struct Stream {
    load: Value,
    base: Value,
    offset: i64,
    stride: i64,
}

impl Stream {
    fn of(body: &Body, loops: &Loops, id: LoopId, load: Value) -> Option<Stream> {
        let (Op::Load(_), &[pointer]) = (body[load].op, &body[load].args[..]) else { return None };
        body[pointer]
            .ty
            .space()
            .filter(|&space| matches!(space, space::FLAT | space::GLOBAL | space::CONSTANT))?;
        let (base, offset) = super::alias::base_and_offset(body, pointer);
        Some(Stream {
            load,
            base,
            offset,
            stride: stride(body, loops, id, base, MAX_DEPTH).filter(|&stride| stride != 0)?,
        })
    }

    fn prefetch(&self, body: &mut Body, ahead: i64) {
        let Some(block) = body[self.load].block else { return };
        let position = body[block].insts.iter().position(|&value| value == self.load).unwrap_or_default();
        let rest = body[block].insts.split_off(position);
        let mut builder = Builder::like(body, block, self.load);
        let distance =
            builder.bits(Type::I64, self.offset.wrapping_add(self.stride.wrapping_mul(ahead)) as u64);
        let address = builder.ptr_add(self.base, distance);
        // For reading, with the most locality, of data.
        let hints = [0, 3, 1].map(|hint| builder.i32(hint));
        builder.intrinsic(Intrinsic::PREFETCH, Type::Void, &[address, hints[0], hints[1], hints[2]]);
        body[block].insts.extend(rest);
    }
}

/// How much the value grows in each iteration. A wrong answer only wastes a prefetch.
fn stride(body: &Body, loops: &Loops, id: LoopId, value: Value, depth: u32) -> Option<i64> {
    if loops.is_invariant(body, id, value) {
        return Some(0);
    }
    let args = &body[value].args;
    let of = |index: usize| stride(body, loops, id, args[index], depth.checked_sub(1)?);
    match body[value].op {
        Op::Phi => args.iter().find_map(|&next| step_from(body, value, next, MAX_DEPTH)),
        Op::PtrAdd | Op::Binary(BinOp::Add) => of(0)?.checked_add(of(1)?),
        Op::Binary(BinOp::Sub) => of(0)?.checked_sub(of(1)?),
        Op::Binary(BinOp::Mul) => of(0)?.checked_mul(body.as_signed(args[1])?),
        Op::Binary(BinOp::Shl) => of(0)?.checked_shl(body.as_const(args[1])? as u32),
        Op::Cast(Cast::ZExt | Cast::SExt | Cast::Trunc | Cast::AddrSpace) => of(0),
        _ => None,
    }
}

/// The constant that `next` adds to the phi, which may have been narrowed on the way.
fn step_from(body: &Body, phi: Value, next: Value, depth: u32) -> Option<i64> {
    let args = &body[next].args;
    let before = || step_from(body, phi, args[0], depth.checked_sub(1)?);
    match body[next].op {
        _ if next == phi => Some(0),
        Op::PtrAdd | Op::Binary(BinOp::Add) => before()?.checked_add(body.as_signed(args[1])?),
        Op::Binary(BinOp::Sub) => before()?.checked_sub(body.as_signed(args[1])?),
        Op::Cast(Cast::ZExt | Cast::SExt | Cast::Trunc) => before(),
        _ => None,
    }
}
