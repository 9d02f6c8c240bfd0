//! Drops the cross-lane operations whose argument is the same in all lanes already.

use wavec_analysis::flow::Loops;
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{BinOp, Body, IntPredicate, Op, Type, Value};
use wavec_analysis::uniformity::Uniformity;

/// True for the calls that [`combine_uniform_intrinsics`] looks at.
pub(super) fn is_candidate(op: Op) -> bool {
    use Intrinsic as I;
    matches!(
        op,
        Op::Intrinsic(I::AMDGCN_READFIRSTLANE | I::AMDGCN_READLANE | I::AMDGCN_PERMLANE64 | I::AMDGCN_BALLOT)
    )
}

/// Every value stays as uniform as it was. The caller sweeps.
pub(super) fn combine_uniform_intrinsics(
    body: &mut Body,
    loops: &Loops,
    uniformity: &Uniformity,
    wave_size: u32,
) {
    let ballot = Op::Intrinsic(Intrinsic::AMDGCN_BALLOT);
    for &block in loops.order() {
        // A value from a loop that lanes leave at different times is uniform only inside it.
        let uniform_arg = |body: &Body, call: Value| {
            let arg = body.resolve(body[call].args[0]);
            Some(arg).filter(|&arg| !uniformity.is_divergent_at(body, loops, arg, block))
        };
        for index in 0..body[block].insts.len() {
            let value = body[block].insts[index];
            let inst = &body[value];
            match inst.op {
                op if is_candidate(op) && op != ballot => {
                    uniform_arg(body, value).into_iter().for_each(|arg| body.replace(value, arg));
                }
                // The lane that compares took part in the ballot, so it is zero only if the vote is.
                Op::ICmp(predicate @ (IntPredicate::Eq | IntPredicate::Ne)) => {
                    let sides = [(inst.args[0], inst.args[1]), (inst.args[1], inst.args[0])];
                    let is_test = |&(mask, zero): &(Value, Value)| {
                        body[mask].op == ballot
                            && body[mask].ty.bits() >= wave_size
                            && body.as_const(zero) == Some(0)
                    };
                    let Some(vote) =
                        sides.into_iter().find(is_test).and_then(|(mask, _)| uniform_arg(body, mask))
                    else {
                        continue;
                    };
                    if predicate == IntPredicate::Ne {
                        body.replace(value, vote);
                    } else {
                        let all = body.bits(Type::I1, 1);
                        let inst = &mut body[value];
                        (inst.op, inst.args, inst.flags) =
                            (Op::Binary(BinOp::Xor), [vote, all][..].into(), Default::default());
                    }
                }
                _ => {}
            }
        }
    }
}
