//! One atomic operation for a whole wave, where all lanes use one address.
//!
//! The lanes combine their operands, the first lane applies the total, and each lane gets what it
//! would have read had the lanes gone in order. A float sum depends on its grouping, so it has no
//! total. Where it needs a `cmpxchg` loop anyway, the wave adds lane after lane inside one such loop.

use std::cell::LazyCell;

use rustc_hash::FxHashMap;
use wavec_analysis::flow::{DomTree, Loops};
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::IntPredicate::*;
use wavec_analysis::ir::{Access, BinOp, BlockId, Body, Inst, Op, RmwOp, Type, Value, bit_mask, space};
use wavec_analysis::uniformity::Uniformity;
use wavec_isa::{Feature, Generation};

use super::atomics::swap_like;
use crate::context::AtomicStrategy;
use crate::expand::Expander;

const DPP_IDENTITY: u32 = 0xe4;
const DPP_ROW_SHIFT_RIGHT: u32 = 0x110;
const DPP_WAVE_SHIFT_RIGHT: u32 = 0x138;
const DPP_BROADCAST_15: u32 = 0x142;
const DPP_BROADCAST_31: u32 = 0x143;
const ALL_ROWS: u32 = 0xf;
const ODD_ROWS: u32 = 0xa;
const UPPER_ROWS: u32 = 0xc;

#[derive(Clone, Copy)]
pub struct Plan {
    op: RmwOp,
    /// The index of the operand among the arguments.
    operand: usize,
    is_uniform: bool,
}

pub type Plans = FxHashMap<Value, Plan>;

fn operation_named(name: &str) -> Option<RmwOp> {
    Some(match name {
        "add" => RmwOp::Add,
        "sub" => RmwOp::Sub,
        "and" => RmwOp::And,
        "or" => RmwOp::Or,
        "xor" => RmwOp::Xor,
        "min" | "smin" => RmwOp::Min,
        "max" | "smax" => RmwOp::Max,
        "umin" => RmwOp::UMin,
        "umax" => RmwOp::UMax,
        "fadd" => RmwOp::FAdd,
        "fsub" => RmwOp::FSub,
        "fmin" => RmwOp::FMin,
        "fmax" => RmwOp::FMax,
        _ => return None,
    })
}

#[inline]
pub fn wave_reduction(intrinsic: Intrinsic) -> Option<RmwOp> {
    // The table is sorted by name.
    let family = Intrinsic::AMDGCN_WAVE_REDUCE_ADD.0..=Intrinsic::AMDGCN_WAVE_REDUCE_XOR.0;
    family.contains(&intrinsic.0).then(|| operation_named(intrinsic.name().rsplit('.').next()?))?
}

/// True if the operands of several lanes can be joined in any grouping, with the same result.
fn regroups(op: RmwOp) -> bool {
    use RmwOp::*;
    matches!(op, Add | Sub | And | Or | Xor | Min | Max | UMin | UMax | FMin | FMax | FMinimum | FMaximum)
}

/// The operation of an atomic that lanes may be able to share, and the index of its operand.
#[inline]
pub fn combinable(body: &Body, inst: &Inst) -> Option<(RmwOp, usize)> {
    let found = match inst.op {
        Op::AtomicRmw(op, access) if !access.volatile && access.align() >= inst.ty.store_size() => {
            matches!(body[inst.args[0]].ty, Type::Ptr(space::GLOBAL | space::LDS)).then_some((op, 1))?
        }
        Op::Intrinsic(intrinsic) if intrinsic.effects().writes() && inst.ty != Type::Void => {
            (buffer_operation(body, inst, intrinsic)?, 0)
        }
        _ => return None,
    };
    matches!(inst.ty, Type::I32 | Type::I64 | Type::F32 | Type::F64).then_some(found)
}

#[inline(never)]
fn buffer_operation(body: &Body, inst: &Inst, intrinsic: Intrinsic) -> Option<RmwOp> {
    let is_volatile = body.as_const(*inst.args.last()?)? >> 31 != 0;
    let op = operation_named(intrinsic.name().split_once(".buffer.atomic.")?.1)?;
    (regroups(op) && !is_volatile).then_some(op)
}

/// True if the program has picked a lane itself, as in `if (lane == 0)`. Only speed depends on this.
fn is_for_one_lane(body: &Body, block: BlockId) -> bool {
    let &[pred] = &body[block].preds[..] else { return false };
    let (Op::CondBr, Some(&condition)) =
        (body[body.terminator(pred)].op, body[body.terminator(pred)].args.first())
    else {
        return false;
    };
    let holds_on = if body[pred].succs[0] == block { Eq } else { Ne };
    if body[condition].op != Op::ICmp(holds_on) || body.as_const(body[condition].args[1]).is_none() {
        return false;
    }
    let mut lane = &body[body[condition].args[0]];
    if lane.op == Op::Binary(BinOp::And) && body.as_const(lane.args[1]).is_some_and(|mask| mask & 31 == 31) {
        lane = &body[lane.args[0]];
    }
    matches!(
        lane.op,
        Op::Intrinsic(
            Intrinsic::AMDGCN_WORKITEM_ID_X | Intrinsic::AMDGCN_MBCNT_LO | Intrinsic::AMDGCN_MBCNT_HI
        )
    )
}

/// The operation that joins two operands of `op`.
fn joining(op: RmwOp) -> RmwOp {
    match op {
        RmwOp::Sub => RmwOp::Add,
        RmwOp::FSub => RmwOp::FAdd,
        other => other,
    }
}

impl Expander<'_> {
    pub fn plan_wave_atomics(&self) -> Plans {
        let (body, strategy) = (self.body.borrow(), self.context.options.atomic_strategy);
        let body: &Body = &body;
        if strategy == AtomicStrategy::None
            || self.context.options.level == 0
            || self.context.max_flat_group_size == 1
        {
            return Plans::default();
        }
        let analyses = LazyCell::new(|| {
            let dom = DomTree::new(body);
            let loops = Loops::new(body, &dom);
            (Uniformity::new(body, &dom, &loops, Some(self.target.wave_size())), loops)
        });
        let can_scan = strategy == AtomicStrategy::Iterative || self.target.has(Feature::Dpp);
        let plan = |&value: &Value| {
            let (inst, (op, operand)) = (&body[value], combinable(body, &body[value])?);
            self.current.set(Some(value));
            if !regroups(op)
                && matches!(inst.op, Op::AtomicRmw(_, access) if self.has_atomic(inst, op, access))
            {
                return None;
            }
            // Out of range, every lane reads zero. Sharing loses that, which LLVM accepts only for integers.
            if matches!(inst.op, Op::Intrinsic(_)) && inst.ty.is_float() && self.is_result_used() {
                return None;
            }
            let ((uniformity, loops), block) = (&*analyses, inst.block?);
            let varies = |index: usize| uniformity.is_divergent_at(body, loops, inst.args[index], block);
            (0..inst.args.len())
                .all(|index| !varies(index) || index == operand && can_scan)
                .then(|| (value, Plan { op, operand, is_uniform: !varies(operand) }))
        };
        let blocks = body.block_ids().filter(|&block| !is_for_one_lane(body, block));
        let plans = blocks.flat_map(|block| &body[block].insts).filter_map(plan).collect();
        self.current.set(None);
        plans
    }

    pub fn by_first_lane(&self, inst: &Inst, plan: Plan) -> Value {
        let (ty, operand, join) = (inst.ty, inst.args[plan.operand], joining(plan.op));
        let active = self.active_lanes();
        let scanned = match (inst.op, self.context.options.atomic_strategy) {
            (Op::AtomicRmw(op, access), _) if !regroups(op) => {
                return self.in_lane_order(inst, op, access, active);
            }
            _ if plan.is_uniform => None,
            (_, AtomicStrategy::Dpp) => Some(self.scan_with_dpp(join, operand)),
            _ => Some(self.scan_lane_by_lane(
                join,
                self.identity(join, ty),
                operand,
                active,
                self.is_result_used(),
            )),
        };
        let rank = self.lanes_below(active);
        let is_first = self.icmp(Eq, rank, 0);
        let old = self.when(is_first, self.poison(ty), || {
            let mut args = inst.args.clone();
            let count = || self.unary(Intrinsic::CTPOP, active);
            args[plan.operand] = scanned
                .map_or_else(|| self.repeated(join, operand, count()).unwrap_or(operand), |(total, _)| total);
            self.like(inst, inst.op, ty, &args)
        });
        if !self.is_result_used() {
            return self.poison(ty);
        }
        let before = scanned.map(|(_, before)| before).or_else(|| self.repeated(join, operand, rank));
        let before = before.unwrap_or_else(|| self.select(is_first, self.identity(join, ty), operand));
        let old = self.unary(Intrinsic::AMDGCN_READFIRSTLANE, old);
        let seen = self.combine(plan.op, old, before);
        // Even an operation with the identity may change the bits of a NaN.
        if ty.is_float() { self.select(is_first, old, seen) } else { seen }
    }

    /// One `cmpxchg` loop for the wave, which applies the lanes' operands one after another.
    fn in_lane_order(&self, inst: &Inst, op: RmwOp, access: Access, active: Value) -> Value {
        let (pointer, ty, word) = (inst.args[0], inst.ty, Type::Int(inst.ty.bits()));
        let is_first = self.icmp(Eq, self.lanes_below(active), 0);
        let share = |value| self.unary(Intrinsic::AMDGCN_READFIRSTLANE, value);
        let mut each = self.poison(ty);
        self.repeat([share(self.first_guess(pointer, word, access))], |[guess]| {
            let new;
            (new, each) = self.scan_lane_by_lane(
                op,
                self.bitcast(guess, ty),
                inst.args[1],
                active,
                self.is_result_used(),
            );
            let swap = || self.exchange(swap_like(access), pointer, guess, self.as_int(new)).0;
            let old = share(self.when(is_first, self.poison(word), swap));
            ([old], self.icmp(Ne, old, guess))
        });
        each
    }

    fn active_lanes(&self) -> Value {
        self.call(Intrinsic::AMDGCN_BALLOT, Type::Int(self.target.wave_size()), &[self.bits(Type::I1, 1)])
    }

    /// `count` copies of the operand joined; `None` if more copies change nothing.
    fn repeated(&self, join: RmwOp, operand: Value, count: Value) -> Option<Value> {
        let count = self.resize(count, self.ty(operand), false);
        match join {
            RmwOp::Add => Some(self.mul(count, operand)),
            RmwOp::Xor => Some(self.mul(self.and(count, 1), operand)),
            _ => None,
        }
    }

    fn identity(&self, join: RmwOp, ty: Type) -> Value {
        let ones = bit_mask(ty.scalar().bits());
        match join {
            RmwOp::And | RmwOp::UMin => self.bits(ty, ones),
            RmwOp::Min => self.bits(ty, ones >> 1),
            RmwOp::Max => self.bits(ty, !(ones >> 1)),
            RmwOp::FAdd => self.number(ty, -0.0),
            RmwOp::FMin | RmwOp::FMax => self.number(ty, f64::NAN),
            RmwOp::FMinimum => self.number(ty, f64::INFINITY),
            RmwOp::FMaximum => self.number(ty, f64::NEG_INFINITY),
            _ => self.bits(ty, 0),
        }
    }

    fn read_lane(&self, value: Value, lane: Value) -> Value {
        self.call(Intrinsic::AMDGCN_READLANE, self.ty(value), &[value, lane])
    }

    /// The total from `start` on, and for each lane that of the lanes before it.
    fn scan_lane_by_lane(
        &self,
        join: RmwOp,
        start: Value,
        operand: Value,
        active: Value,
        wants_each: bool,
    ) -> (Value, Value) {
        let (ty, mask) = (self.ty(operand), self.ty(active));
        let [total, before, _] =
            self.repeat([start, self.poison(ty), active], |[total, mut before, left]| {
                let lane = self.call(Intrinsic::CTTZ, mask, &[left, self.bits(Type::I1, 1)]);
                let left = self.and(left, self.not(self.shl(self.bits(mask, 1), lane)));
                let lane = self.trunc(lane, Type::I32);
                if wants_each {
                    before = self.call(Intrinsic::AMDGCN_WRITELANE, ty, &[total, lane, before]);
                }
                (
                    [self.combine(join, total, self.read_lane(operand, lane)), before, left],
                    self.icmp(Ne, left, 0),
                )
            });
        (total, before)
    }

    /// As [`Self::scan_lane_by_lane`], with all lanes at work, the inactive ones too.
    fn scan_with_dpp(&self, join: RmwOp, operand: Value) -> (Value, Value) {
        let (ty, no) = (self.ty(operand), self.bits(Type::I1, 0));
        let (identity, lanes) = (self.identity(join, ty), self.target.wave_size());
        let fetch = |value, control, rows| {
            self.call(
                Intrinsic::AMDGCN_UPDATE_DPP,
                ty,
                &[identity, value, self.i32(control), self.i32(rows), self.i32(0xf), no],
            )
        };
        let mut sums = self.call(Intrinsic::AMDGCN_SET_INACTIVE, ty, &[operand, identity]);
        for distance in [1, 2, 4, 8] {
            sums = self.combine(join, sums, fetch(sums, DPP_ROW_SHIFT_RIGHT + distance, ALL_ROWS));
        }
        let crosses_rows = self.target.generation() < Generation::Gfx10;
        if crosses_rows {
            sums = self.combine(join, sums, fetch(sums, DPP_BROADCAST_15, ODD_ROWS));
            sums = self.combine(join, sums, fetch(sums, DPP_BROADCAST_31, UPPER_ROWS));
        } else {
            let last = self.i32(u32::MAX);
            let other_row =
                self.call(Intrinsic::AMDGCN_PERMLANEX16, ty, &[self.poison(ty), sums, last, last, no, no]);
            sums = self.combine(join, sums, fetch(other_row, DPP_IDENTITY, ODD_ROWS));
            if lanes == 64 {
                sums = self.combine(
                    join,
                    sums,
                    fetch(self.read_lane(sums, self.i32(31)), DPP_IDENTITY, UPPER_ROWS),
                );
            }
        }
        let leave = |value| self.unary(Intrinsic::AMDGCN_STRICT_WWM, value);
        let total = leave(self.read_lane(sums, self.i32(lanes - 1)));
        let before = match join {
            _ if !self.is_result_used() => self.poison(ty),
            RmwOp::Add => self.sub(leave(sums), operand),
            RmwOp::Xor => self.xor(leave(sums), operand),
            _ if crosses_rows => leave(fetch(sums, DPP_WAVE_SHIFT_RIGHT, ALL_ROWS)),
            _ => leave((16..lanes).step_by(16).fold(
                fetch(sums, DPP_ROW_SHIFT_RIGHT + 1, ALL_ROWS),
                |shifted, lane| {
                    self.call(
                        Intrinsic::AMDGCN_WRITELANE,
                        ty,
                        &[self.read_lane(sums, self.i32(lane - 1)), self.i32(lane), shifted],
                    )
                },
            )),
        };
        (total, before)
    }

    /// `llvm.amdgcn.wave.reduce.*`. A difference is that of zero and all the operands.
    pub fn reduce_wave(&self, op: RmwOp, operand: Value) -> Value {
        let start = self.identity(joining(op), self.ty(operand));
        let (total, _) = self.scan_lane_by_lane(joining(op), start, operand, self.active_lanes(), false);
        if joining(op) == op { total } else { self.combine(op, self.bits(self.ty(operand), 0), total) }
    }
}
