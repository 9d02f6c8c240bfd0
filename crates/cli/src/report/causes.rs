//! Why a function has its registers, its budget and its spills, in words.

use wavec_codegen::abi::convention::FIRST_PRESERVED_VGPR;
use wavec_codegen::link::Function;
use wavec_codegen::module::{BudgetCause, Setup};

use super::facts::{Peak, live_at_peak};

fn has_calls(function: &Function) -> bool {
    function.compiled.calls_indirectly || !function.compiled.callees.is_empty()
}

pub fn vgprs(function: &Function, peaks: &[Peak]) -> Option<&'static str> {
    let own = function.compiled.code.usage.vgprs;
    if !has_calls(function) {
        None
    } else if function.resources.vgprs > own {
        Some("a function that it calls needs that many VGPRs")
    } else {
        (own > FIRST_PRESERVED_VGPR.max(live_at_peak(peaks, "VGPR"))).then_some(
            "values that live across a call need the VGPRs that callees preserve, which start at v40",
        )
    }
}

/// What completes "set by".
pub fn budget(setup: &Setup, is_kernel: bool) -> String {
    let (target, size) = (setup.context.target, setup.context.max_flat_group_size);
    let remedy = || {
        let sizes =
            (1..size.div_ceil(64)).rev().map(|waves| 64 * waves).filter(|size| size.is_power_of_two());
        let mut budgets = sizes.map(|size| (size, target.vgpr_budget(target.min_waves(size))));
        let knob = if is_kernel { "__launch_bounds__" } else { "\"amdgpu-flat-work-group-size\"" };
        let larger = budgets.find(|&(_, budget)| budget > setup.limits.budget.vgprs);
        larger.map_or(String::new(), |(size, budget)| format!("; {knob} of {size} would allow {budget}"))
    };
    match setup.limits.cause {
        BudgetCause::RegisterFile => "the hardware".into(),
        // Clang writes the default into the attribute.
        BudgetCause::DefaultGroupSize | BudgetCause::GroupSize if size == 1024 => {
            format!("the default workgroup size of {size}{}", remedy())
        }
        BudgetCause::DefaultGroupSize | BudgetCause::GroupSize => {
            format!("the largest workgroup size, {size}{}", remedy())
        }
        BudgetCause::WavesPerEu => "\"amdgpu-waves-per-eu\"".into(),
        BudgetCause::NumVgprAttribute => "\"amdgpu-num-vgpr\"".into(),
        BudgetCause::Option => "--vgpr-budget".into(),
        BudgetCause::Caller => "a kernel that calls it".into(),
    }
}

/// One cause for each kind of register that spills.
pub fn spills(function: &Function, setup: &Setup, peaks: &[Peak]) -> Vec<String> {
    let (code, budget) = (&function.compiled.code, setup.limits.budget);
    let vgprs = budget.vgprs.min(code.target.addressable_vgprs());
    let banks = [("SGPR", code.usage.spilled_sgprs, budget.sgprs), ("VGPR", code.usage.spilled_vgprs, vgprs)];
    let cause = |(bank, _, fitting): (&str, u32, u32)| match live_at_peak(peaks, bank) {
        live if live > fitting => format!("{live} {bank}s are live at the peak, and {fitting} fit"),
        _ if has_calls(function) => format!("more {bank}s live across a call than callees preserve"),
        live => format!(
            "of {fitting} {bank}s, {live} are live at the peak, and the rest are reserved or too scattered for wide operands"
        ),
    };
    banks.into_iter().filter(|&(_, spilled, _)| spilled > 0).map(cause).collect()
}
