//! The passes that can be run by the names that LLVM gives to their counterparts.

use wavec_analysis::flow::Loops;
use wavec_analysis::ir::{AttrFlags, Body};
use wavec_analysis::uniformity::Uniformity;
use wavec_isa::Target;

use super::simplify::Stage;
use super::uniform_intrinsics::combine_uniform_intrinsics;
use super::{Optimizer, UnrollOptions, allocas, canonicalize, motion, remove_dead_code, spaces};
use crate::context::{Context, Options};
use crate::error::Remark;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Simplify,
    SimplifyBranches,
    Unroll,
    CombineUniformIntrinsics,
    PromoteAllocas,
    InferSpaces,
    MoveCode,
    RemoveDeadCode,
}

impl Pass {
    pub const NAMES: [(&str, Pass); 14] = [
        ("adce", Pass::RemoveDeadCode),
        ("amdgpu-promote-alloca-to-vector", Pass::PromoteAllocas),
        ("amdgpu-uniform-intrinsic-combine", Pass::CombineUniformIntrinsics),
        ("dce", Pass::RemoveDeadCode),
        ("early-cse", Pass::Simplify),
        ("infer-address-spaces", Pass::InferSpaces),
        ("instcombine", Pass::Simplify),
        ("instsimplify", Pass::Simplify),
        ("licm", Pass::MoveCode),
        ("loop-unroll", Pass::Unroll),
        ("mem2reg", Pass::PromoteAllocas),
        ("simplifycfg", Pass::SimplifyBranches),
        ("sink", Pass::MoveCode),
        ("sroa", Pass::PromoteAllocas),
    ];

    pub fn from_name(name: &str) -> Option<Pass> {
        Pass::NAMES.iter().find(|row| row.0 == name).map(|row| row.1)
    }
}

/// Without a context it assumes the largest waves and workgroups.
pub fn run_passes(
    body: &mut Body,
    passes: &[Pass],
    context: Option<&Context>,
    unroll: UnrollOptions,
) -> Vec<Remark> {
    let mut remarks = Vec::new();
    if passes.is_empty() || body.signature().attributes.has(AttrFlags::OPT_NONE) {
        return remarks;
    }
    let generic = Context::new(Target::new("generic").expect("the alias exists"), Options::default());
    let context = context.unwrap_or(&generic);
    canonicalize(body);
    let mut optimizer = Optimizer::new(body, context, Stage::Portable);
    for pass in passes {
        match pass {
            Pass::Simplify => _ = optimizer.simplify(),
            Pass::SimplifyBranches => optimizer.simplify_branches(),
            Pass::Unroll => remarks.extend(optimizer.unroll(unroll, |optimizer| _ = optimizer.clean_up())),
            Pass::PromoteAllocas => _ = allocas::promote_allocas(optimizer.body, context.budget.vgprs / 2),
            Pass::InferSpaces => spaces::infer_spaces(optimizer.body),
            Pass::RemoveDeadCode => remove_dead_code(optimizer.body),
            Pass::MoveCode => {
                let loops = optimizer.loops();
                motion::move_code(optimizer.body, &optimizer.dom, &loops, context);
            }
            Pass::CombineUniformIntrinsics => {
                let loops = Loops::new(optimizer.body, &optimizer.dom);
                let uniformity = Uniformity::new(optimizer.body, &optimizer.dom, &loops, None);
                combine_uniform_intrinsics(optimizer.body, &loops, &uniformity, context.target.wave_size());
                remove_dead_code(optimizer.body);
            }
        }
    }
    remarks
}
