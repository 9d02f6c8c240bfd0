//! What a report says about one function, in the form that JSON shows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use rustc_hash::FxHashMap;
use serde::Serialize;
use wavec_analysis::db::{Item, body};
use wavec_analysis::ir::Origin;
use wavec_codegen::findings::{self, Divergence, DivergenceSource, Findings, OccupancyLimit};
use wavec_codegen::link::{Content, Function, Module};
use wavec_codegen::module::{self, BudgetCause, Program, Setup};

use super::places::{Place, Places};
use crate::sources::Sources;

/// A compiled function, with all that is known about it.
pub struct Subject<'a> {
    pub name: &'static str,
    pub function: &'a Function<'a>,
    pub setup: &'a Setup,
    pub findings: &'a Findings,
    pub places: Places<'a>,
}

/// Kernels come first.
pub fn subjects<'a>(
    sources: &'a Sources,
    program: Program,
    module: &'a Module,
    items: &[Item],
) -> Result<Vec<Subject<'a>>> {
    let (db, mut subjects) = (&*sources.db, Vec::new());
    for (symbol, &item) in module.symbols.iter().zip(items) {
        let (Content::Function(function), Some(setup)) = (&symbol.content, module::setup(db, program, item))
        else {
            continue;
        };
        let findings = module::findings(db, program, item).as_ref();
        let findings = findings
            .map_err(|failure| anyhow!("internal compiler error in `@{}`: {failure:?}", symbol.name))?;
        subjects.push(Subject {
            name: symbol.name.get(),
            function,
            setup,
            findings,
            places: Places { sources, item },
        });
    }
    subjects.sort_by_key(|subject| subject.function.entry.is_none());
    Ok(subjects)
}

#[derive(Serialize)]
pub struct FunctionReport {
    pub name: &'static str,
    pub is_kernel: bool,
    pub wave_size: u32,
    /// Registers and scratch include those of callees.
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub total_vgprs: u32,
    pub lds_bytes: u32,
    pub has_dynamic_lds: bool,
    pub scratch_bytes: u64,
    pub has_dynamic_stack: bool,
    pub code_bytes: usize,
    pub instructions: usize,
    pub occupancy: Option<u32>,
    pub max_occupancy: u32,
    pub occupancy_limits: Vec<Limit>,
    pub vgpr_budget: u32,
    pub vgpr_budget_cause: String,
    pub peaks: Vec<Peak>,
    pub spilled_sgprs: u32,
    pub spilled_vgprs: u32,
    pub spill_instructions_by_loop_depth: BTreeMap<u16, u32>,
    pub divergent_branches: Vec<Caused>,
    pub waterfall_loops: Vec<Caused>,
    /// Those in the deepest loops first.
    pub waits: Vec<Wait>,
    pub remarks: Vec<Remark>,
}

#[derive(Serialize)]
pub struct Limit {
    pub resource: &'static str,
    /// How much of it to free for one more wave.
    pub free: Option<u32>,
}

#[derive(Serialize)]
pub struct Peak {
    pub bank: &'static str,
    pub registers: u32,
    pub at: Option<Place>,
    /// The largest first.
    pub live: Vec<Live>,
}

#[derive(Serialize)]
pub struct Live {
    pub registers: u32,
    /// `None` for inputs, constants and copies.
    pub defined_at: Option<Place>,
}

#[derive(Serialize)]
pub struct Caused {
    pub at: Option<Place>,
    /// The first value of the chain on which lanes differ.
    pub cause: Option<Place>,
}

#[derive(Serialize)]
pub struct Wait {
    pub instruction: String,
    pub loop_depth: u16,
    pub access: String,
    pub access_at: Option<Place>,
    /// The number of instructions between the access and the wait.
    pub distance: usize,
}

#[derive(Serialize)]
pub struct Remark {
    pub message: String,
    pub at: Option<Place>,
}

impl FunctionReport {
    pub fn new(subject: &Subject) -> FunctionReport {
        let Subject { name, function, setup, findings, places } = subject;
        let (code, entry) = (&function.compiled.code, function.entry.as_ref());
        let resources = entry.map_or(function.resources, |entry| entry.resources);
        let remark = |remark: &wavec_codegen::error::Remark| Remark {
            message: remark.message.clone(),
            at: places.of(remark.origin),
        };
        FunctionReport {
            name,
            is_kernel: entry.is_some(),
            wave_size: code.target.wave_size(),
            sgprs: entry.map_or(resources.sgprs, |entry| entry.total_sgprs()),
            vgprs: resources.vgprs,
            agprs: resources.agprs,
            total_vgprs: code.target.total_vgprs(resources.vgprs, resources.agprs),
            lds_bytes: function.compiled.lds_size,
            has_dynamic_lds: setup.has_dynamic_lds,
            scratch_bytes: resources.stack,
            has_dynamic_stack: resources.dynamic_stack,
            code_bytes: code.bytes.len(),
            instructions: code.lines.len(),
            occupancy: entry.map(|entry| entry.occupancy()),
            max_occupancy: code.target.max_waves(),
            occupancy_limits: entry.into_iter().flat_map(findings::occupancy_limits).map(limit).collect(),
            vgpr_budget: setup.limits.budget.vgprs,
            vgpr_budget_cause: budget_cause(setup),
            peaks: subject.peaks(),
            spilled_sgprs: code.usage.spilled_sgprs,
            spilled_vgprs: code.usage.spilled_vgprs,
            spill_instructions_by_loop_depth: findings::spills_by_loop_depth(code),
            divergent_branches: findings
                .divergent_branches
                .iter()
                .map(|found| subject.caused(found))
                .collect(),
            waterfall_loops: findings.waterfalls.iter().map(|found| subject.caused(found)).collect(),
            waits: subject.waits(),
            remarks: function.compiled.remarks.iter().map(remark).collect(),
        }
    }
}

fn limit(limit: OccupancyLimit) -> Limit {
    let (resource, free) = match limit {
        OccupancyLimit::Vgprs(count) => ("VGPRs", Some(count)),
        OccupancyLimit::Sgprs(count) => ("SGPRs", Some(count)),
        OccupancyLimit::LdsBytes(count) => ("bytes of LDS", Some(count)),
        OccupancyLimit::GroupSize => ("the workgroup size", None),
    };
    Limit { resource, free }
}

pub fn budget_cause(setup: &Setup) -> String {
    let size = setup.context.max_flat_group_size;
    match setup.limits.cause {
        BudgetCause::RegisterFile => "the registers that instructions can name".into(),
        BudgetCause::DefaultGroupSize => {
            format!(
                "the default workgroup size of {size}; state a smaller one with __launch_bounds__ or \"amdgpu-flat-work-group-size\""
            )
        }
        BudgetCause::GroupSize => {
            format!("the largest workgroup size, {size}, from __launch_bounds__ or the compiler's default")
        }
        BudgetCause::WavesPerEu => "\"amdgpu-waves-per-eu\"".into(),
        BudgetCause::NumVgprAttribute => "\"amdgpu-num-vgpr\"".into(),
        BudgetCause::Option => "--vgpr-budget".into(),
        BudgetCause::Caller => "a kernel that calls it".into(),
    }
}

impl Subject<'_> {
    fn caused(&self, divergence: &Divergence) -> Caused {
        let (db, item) = (&*self.places.sources.db, self.places.item);
        let source = match divergence.source {
            DivergenceSource::Instruction(origin) => origin,
            DivergenceSource::Parameter(index) => body(db, item)
                .map(|body| Origin { function: item.name(db), value: body.params[index as usize] }),
        };
        Caused { at: self.places.of(divergence.at), cause: self.places.of(source) }
    }

    fn peaks(&self) -> Vec<Peak> {
        let peak = |(bank, (at, values)): (_, &(_, Vec<_>))| {
            let mut by_origin: FxHashMap<_, u32> = FxHashMap::default();
            values.iter().for_each(|&(origin, dwords)| *by_origin.entry(origin).or_default() += dwords);
            let live = by_origin
                .into_iter()
                .map(|(origin, registers)| Live { registers, defined_at: self.places.of(origin) });
            let mut live: Vec<_> = live.collect();
            live.sort_by_key(|live| {
                (
                    Reverse(live.registers),
                    live.defined_at.as_ref().map(|place| (place.line, place.text.clone())),
                )
            });
            Peak {
                bank,
                registers: live.iter().map(|live| live.registers).sum(),
                at: self.places.of(*at),
                live,
            }
        };
        let banks = ["SGPR", "VGPR", "AGPR"].into_iter().zip(&self.findings.pressure.peaks);
        banks.map(peak).filter(|peak| peak.registers > 0).collect()
    }

    fn waits(&self) -> Vec<Wait> {
        let code = &self.function.compiled.code;
        let decoded: Vec<_> = code.instructions().map(|(_, decoded)| decoded.inst).collect();
        let wait = |(wait, access): (usize, usize)| Wait {
            instruction: decoded[wait].display(code.target).to_string(),
            loop_depth: findings::loop_depth(code, code.lines[wait].offset),
            access: code.target.mnemonic(decoded[access].op).to_owned(),
            access_at: self.places.of(code.lines[access].origin),
            distance: wait.abs_diff(access).saturating_sub(1),
        };
        let mut waits: Vec<_> = code.awaited().into_iter().map(wait).collect();
        waits.sort_by_key(|wait| Reverse(wait.loop_depth));
        waits
    }
}
