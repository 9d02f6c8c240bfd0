//! The part of a function's context that its own attributes decide.

use wavec_analysis::ir::{CallingConvention, Signature, Stage};
use wavec_isa::{AgprKind, Generation, Target};

use super::{Platform, Settings};
use crate::context::{Budget, Context, FloatMode, parse_number};

/// Fewer registers leave no room for the calling convention's fixed ones.
const FEWEST_WITH_CALLS: u32 = 48;
const FEWEST_SGPRS: u32 = 24;
const FEWEST_VGPRS: u32 = 8;

/// What set a function's VGPR budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BudgetCause {
    /// No instruction can name more.
    RegisterFile,
    /// No attribute limits the workgroup, so one of 1024 must fit.
    DefaultGroupSize,
    GroupSize,
    WavesPerEu,
    NumVgprAttribute,
    Option,
    Caller,
}

/// A register budget with its cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub budget: Budget,
    pub cause: BudgetCause,
}

impl Limits {
    fn lower_vgprs(&mut self, vgprs: Option<u32>, cause: BudgetCause) {
        if let Some(vgprs) = vgprs.filter(|vgprs| (1..self.budget.vgprs).contains(vgprs)) {
            (self.budget.vgprs, self.cause) = (vgprs, cause);
        }
    }

    fn lower_sgprs(&mut self, sgprs: Option<u32>) {
        self.budget.sgprs = sgprs.filter(|&sgprs| sgprs > 0).unwrap_or(u32::MAX).min(self.budget.sgprs);
    }

    /// A callee runs in its caller's registers.
    pub(super) fn called_within(&mut self, caller: Budget) {
        self.lower_vgprs(Some(caller.vgprs.max(FEWEST_WITH_CALLS)), BudgetCause::Caller);
        self.lower_sgprs(Some(caller.sgprs.max(FEWEST_WITH_CALLS)));
    }
}

/// The context of a function that has no caller and uses no LDS, but for its budget.
pub(super) fn own_context(signature: &Signature, platform: &Platform, settings: &Settings) -> Context {
    let attribute = |key| {
        let default =
            || settings.default_attributes.iter().find(|(name, _)| name == key).map(|pair| &*pair.1);
        signature.attributes.string(key).or_else(default)
    };
    let target = platform.target_with(attribute("target-features").unwrap_or(""), settings);
    let mut context = Context::new(target, settings.options.clone());
    let general = attribute("denormal-fp-math").unwrap_or("ieee");
    let is_shader = matches!(signature.convention, CallingConvention::Shader(_));
    context.float_mode = FloatMode {
        f32_denormals: keeps_denormals(attribute("denormal-fp-math-f32").unwrap_or(general)),
        f16_f64_denormals: keeps_denormals(general),
        ieee: target.generation() >= Generation::Gfx12
            || attribute("amdgpu-ieee").map_or(!is_shader, |value| value == "true"),
    };
    (context.os, context.code_object_version) = (platform.os, platform.code_object_version);
    context.max_flat_group_size = signature.max_group_size();
    context.max_group_size = signature.required_group_size.unwrap_or([context.max_flat_group_size; 3]);
    context
}

/// `mode` is that of results, then that of operands. Only the second obliges: results may be flushed.
fn keeps_denormals(mode: &str) -> bool {
    !matches!(mode.rsplit(',').next().map(str::trim), Some("preserve-sign" | "positive-zero"))
}

pub(super) fn limits(signature: &Signature, context: &Context, takes_part_in_calls: bool) -> Limits {
    let (target, attributes) = (context.target, signature.attributes);
    let group_size = match signature.convention {
        CallingConvention::Shader(stage) if stage != Stage::Compute => target.wave_size(),
        _ => context.max_flat_group_size,
    };
    let by_group = target.min_waves(group_size);
    // Without LDS, smaller groups than the largest can fill every slot.
    let is_bound = context.lds_size > 0 || signature.required_group_size.is_some();
    let by_lds =
        if is_bound { target.occupancy_with_lds(context.lds_size, group_size) } else { target.max_waves() };
    let by_lds = by_lds.max(by_group);
    let (fewest, most) = waves_per_eu(attributes.string("amdgpu-waves-per-eu"), target);
    let is_stated =
        signature.required_group_size.is_some() || attributes.string("amdgpu-flat-work-group-size").is_some();
    let budget = Budget {
        sgprs: target.sgpr_budget(by_group),
        vgprs: target.vgpr_budget(1),
        max_waves: most.clamp(by_group, by_lds),
    };
    let mut limits = Limits { budget, cause: BudgetCause::RegisterFile };
    let cause = if is_stated { BudgetCause::GroupSize } else { BudgetCause::DefaultGroupSize };
    limits.lower_vgprs(Some(target.vgpr_budget(by_group)), cause);

    let (fewest_sgprs, fewest_vgprs) = if takes_part_in_calls {
        (FEWEST_WITH_CALLS, FEWEST_WITH_CALLS)
    } else {
        (FEWEST_SGPRS, FEWEST_VGPRS)
    };
    let number = |key| attributes.string(key).and_then(parse_number).filter(|&count| count > 0);
    let files = if target.agpr_kind() == AgprKind::Unified { 2 } else { 1 };
    for (vgprs, cause) in [
        (Some(target.vgpr_budget(fewest.min(by_lds))), BudgetCause::WavesPerEu),
        (number("amdgpu-num-vgpr").map(|count| count.saturating_mul(files)), BudgetCause::NumVgprAttribute),
        (context.options.max_vgprs, BudgetCause::Option),
    ] {
        limits.lower_vgprs(vgprs.map(|vgprs| vgprs.max(fewest_vgprs)), cause);
    }
    for sgprs in [
        Some(target.sgpr_budget(fewest.min(by_lds))),
        number("amdgpu-num-sgpr").map(|count| count.saturating_sub(target.extra_sgprs(true, false))),
        context.options.max_sgprs,
    ] {
        limits.lower_sgprs(sgprs.map(|sgprs| sgprs.max(fewest_sgprs)));
    }
    limits
}

/// As in LLVM, a range that makes no sense counts as none.
fn waves_per_eu(attribute: Option<&str>, target: Target) -> (u32, u32) {
    let mut numbers = attribute.unwrap_or("").split(',').map(parse_number);
    let fewest = numbers.next().flatten().unwrap_or(1);
    let most = numbers.next().flatten().filter(|&most| most > 0).unwrap_or(target.max_waves());
    if (1..=most).contains(&fewest) && most <= target.max_waves() {
        (fewest, most)
    } else {
        (1, target.max_waves())
    }
}
