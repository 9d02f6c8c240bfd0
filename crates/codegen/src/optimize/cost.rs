//! Rough costs of instructions, for the decisions that copy or speculate code.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{BinOp, Body, Cast, Op, Value};

/// About how many simple machine instructions `value` is worth.
pub(super) fn size(body: &Body, value: Value) -> u32 {
    use BinOp::*;
    let inst = &body[value];
    let constant = |index: usize| body.is_constant(body.resolve(inst.args[index]));
    let dwords = inst.ty.dwords().max(1);
    let each = match inst.op {
        Op::Phi | Op::Br | Op::Ret | Op::Unreachable | Op::Alloca { .. } => 0,
        Op::Freeze | Op::FNeg | Op::Build | Op::Shuffle | Op::ExtractValue | Op::InsertValue => 0,
        Op::Cast(Cast::Bitcast | Cast::Trunc | Cast::PtrToInt | Cast::IntToPtr) => 0,
        Op::Intrinsic(Intrinsic::FABS | Intrinsic::LIFETIME_START | Intrinsic::LIFETIME_END) => 0,
        Op::PtrAdd | Op::ExtractElement if constant(1) => 0,
        Op::InsertElement if constant(2) => 0,
        Op::ExtractElement => return body[inst.args[0]].ty.dwords(),
        Op::Binary(UDiv | SDiv | URem | SRem) if constant(1) => 4 * dwords.min(4),
        Op::Binary(UDiv | SDiv | URem | SRem) => 20 * dwords.min(3),
        Op::Binary(FDiv | FRem) | Op::Intrinsic(Intrinsic::SQRT) => 10,
        Op::Intrinsic(Intrinsic::EXP | Intrinsic::EXP2 | Intrinsic::LOG | Intrinsic::LOG2) => 6,
        Op::Intrinsic(
            Intrinsic::SIN | Intrinsic::COS | Intrinsic::POW | Intrinsic::EXP10 | Intrinsic::LOG10,
        ) => 6,
        Op::Binary(Mul) => 2 * dwords.min(2),
        Op::Load(_) | Op::Store(_) => return 2,
        Op::Call(_) => return 10 + inst.args.len() as u32,
        Op::Switch => return 2 * inst.args.len() as u32,
        _ => 1,
    };
    dwords.saturating_mul(each)
}
