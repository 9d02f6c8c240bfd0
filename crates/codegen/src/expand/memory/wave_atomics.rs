//! One atomic operation for a whole wave, where all lanes use one address.
//!
//! The lanes combine their operands, the first lane applies the total, and each lane gets what it
//! would have read had the lanes gone in order. Floats are left alone: their sums depend on grouping.

use rustc_hash::FxHashMap;
use wavec_analysis::flow::{DomTree, Loops};
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::IntPredicate::*;
use wavec_analysis::ir::{BinOp, BlockId, Body, Inst, Op, RmwOp, Type, Value, bit_mask, space};
use wavec_analysis::uniformity::Uniformity;
use wavec_isa::{Feature, Generation};

use crate::context::{AtomicStrategy, Context};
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

/// The operation of an atomic that lanes can share, and the index of its operand.
#[inline]
pub fn combinable(body: &Body, inst: &Inst) -> Option<(RmwOp, usize)> {
    use RmwOp::*;
    let (op, operand) = match inst.op {
        Op::AtomicRmw(op, access) if !access.volatile => {
            matches!(body[inst.args[0]].ty, Type::Ptr(space::GLOBAL | space::LDS)).then_some((op, 1))?
        }
        Op::Intrinsic(intrinsic) if intrinsic.effects().writes() && inst.ty.is_int() => {
            let is_volatile = body.as_const(*inst.args.last()?)? >> 31 != 0;
            (
                operation_named(intrinsic.name().split_once(".buffer.atomic.")?.1)
                    .filter(|_| !is_volatile)?,
                0,
            )
        }
        _ => return None,
    };
    (matches!(op, Add | Sub | And | Or | Xor | Min | Max | UMin | UMax)
        && matches!(inst.ty, Type::I32 | Type::I64))
    .then_some((op, operand))
}

pub fn plan(body: &Body, context: &Context) -> Plans {
    let (mut plans, strategy) = (Plans::default(), context.options.atomic_strategy);
    if strategy == AtomicStrategy::None || context.options.level == 0 || context.max_flat_group_size == 1 {
        return plans;
    }
    let dom = DomTree::new(body);
    let loops = Loops::new(body, &dom);
    let uniformity = Uniformity::new(body, &dom, &loops, Some(context.target.wave_size()));
    let can_scan = strategy == AtomicStrategy::Iterative || context.target.has(Feature::Dpp);
    for block in body.block_ids().filter(|&block| !is_for_one_lane(body, block)) {
        for &value in &body[block].insts {
            let Some((op, operand)) = combinable(body, &body[value]) else { continue };
            let varies =
                |index: usize| uniformity.is_divergent_at(body, &loops, body[value].args[index], block);
            if (0..body[value].args.len()).all(|index| !varies(index) || index == operand && can_scan) {
                plans.insert(value, Plan { op, operand, is_uniform: !varies(operand) });
            }
        }
    }
    plans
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
    pub fn by_first_lane(&self, inst: &Inst, plan: Plan) -> Value {
        let (ty, operand, join) = (inst.ty, inst.args[plan.operand], joining(plan.op));
        let active = self.active_lanes();
        let scanned = match self.context.options.atomic_strategy {
            _ if plan.is_uniform => None,
            // DPP moves one word at a time, and a scan of two needs too many whole-wave registers.
            AtomicStrategy::Dpp if ty == Type::I32 => Some(self.scan_with_dpp(join, operand)),
            _ => Some(self.scan_lane_by_lane(join, operand, active, self.is_result_used())),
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
        self.combine(plan.op, self.unary(Intrinsic::AMDGCN_READFIRSTLANE, old), before)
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
        let ones = bit_mask(ty.bits());
        match join {
            RmwOp::And | RmwOp::UMin => self.bits(ty, ones),
            RmwOp::Min => self.bits(ty, ones >> 1),
            RmwOp::Max => self.bits(ty, !(ones >> 1)),
            RmwOp::FAdd => self.number(ty, -0.0),
            RmwOp::FMin | RmwOp::FMax => self.number(ty, f64::NAN),
            _ => self.bits(ty, 0),
        }
    }

    fn read_lane(&self, value: Value, lane: Value) -> Value {
        self.call(Intrinsic::AMDGCN_READLANE, self.ty(value), &[value, lane])
    }

    /// The total, and for each lane that of the lanes before it.
    fn scan_lane_by_lane(
        &self,
        join: RmwOp,
        operand: Value,
        active: Value,
        wants_each: bool,
    ) -> (Value, Value) {
        let (ty, mask) = (self.ty(operand), self.ty(active));
        let [total, before, _] =
            self.repeat([self.identity(join, ty), self.poison(ty), active], |[total, mut before, left]| {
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
        let (total, _) = self.scan_lane_by_lane(joining(op), operand, self.active_lanes(), false);
        if joining(op) == op { total } else { self.combine(op, self.bits(self.ty(operand), 0), total) }
    }
}
