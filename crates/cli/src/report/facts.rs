//! What a report says about one function, in the form that JSON shows.

use std::collections::BTreeMap;

use serde::Serialize;
use wavec_codegen::findings::{self, Divergence, OccupancyLimit};

use super::causes;
use super::subject::Subject;
use crate::places::Place;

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
    /// Why calls take more VGPRs than are live.
    pub vgprs_cause: Option<&'static str>,
    pub lds_bytes: u32,
    pub has_dynamic_lds: bool,
    /// The most dynamic LDS with which the occupancy holds.
    pub spare_lds_bytes: Option<u32>,
    pub scratch_bytes: u64,
    pub has_dynamic_stack: bool,
    pub scratch_variables: Vec<ScratchVariable>,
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
    pub spill_causes: Vec<String>,
    pub spill_instructions_by_loop_depth: BTreeMap<u16, u32>,
    pub divergent_branches: Vec<Caused>,
    pub waterfall_loops: Vec<Caused>,
    /// Those that are likeliest to stall first.
    pub waits: Vec<Wait>,
    pub remarks: Vec<Remark>,
}

#[derive(Serialize)]
pub struct ScratchVariable {
    /// `None` if the size is known only when the code runs.
    pub bytes: Option<u64>,
    pub at: Option<Place>,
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
    pub name: Option<String>,
    /// Its source line, or else its block.
    #[serde(skip)]
    pub group: Option<String>,
    /// `None` for inputs, constants and copies.
    pub defined_at: Option<Place>,
}

#[derive(Serialize)]
pub struct Caused {
    pub at: Option<Place>,
    pub loop_depth: u32,
    /// The nearest load of the chain.
    pub load: Option<Place>,
    /// The first value of the chain on which lanes differ.
    pub cause: Option<Place>,
}

#[derive(Serialize)]
pub struct Wait {
    pub instruction: String,
    /// The code that comes next.
    pub at: Option<Place>,
    /// The loops that hold both the wait and the access.
    pub loop_depth: u16,
    #[serde(flatten)]
    pub access: Access,
    /// The number of instructions between the access and the wait.
    pub distance: usize,
    /// On other paths, or on other counters.
    pub other_accesses: Vec<Access>,
}

#[derive(Serialize)]
pub struct Access {
    /// The mnemonic.
    pub access: String,
    pub access_at: Option<Place>,
    pub is_spill: bool,
    pub is_from_earlier_iteration: bool,
}

#[derive(Serialize)]
pub struct Remark {
    pub message: String,
    pub at: Option<Place>,
}

impl FunctionReport {
    pub fn new(subject: &Subject) -> FunctionReport {
        let Subject { name, function, setup, findings, .. } = subject;
        let (code, entry) = (&function.compiled.code, function.entry.as_ref());
        let resources = entry.map_or(function.resources, |entry| entry.resources);
        let caused = |found: &[Divergence]| found.iter().map(|found| subject.caused(found)).collect();
        let variables = findings.scratch_variables.iter();
        let remarks = function.compiled.remarks.iter();
        let peaks = subject.peaks();
        let mut spills = BTreeMap::new();
        for line in code.lines.iter().filter(|line| line.is_spill) {
            *spills.entry(code.loop_depth(line.offset)).or_default() += 1;
        }
        FunctionReport {
            name,
            is_kernel: entry.is_some(),
            wave_size: code.target.wave_size(),
            sgprs: entry.map_or(resources.sgprs, |entry| entry.total_sgprs()),
            vgprs: resources.vgprs,
            agprs: resources.agprs,
            total_vgprs: code.target.total_vgprs(resources.vgprs, resources.agprs),
            vgprs_cause: causes::vgprs(function, &peaks),
            lds_bytes: function.compiled.lds_size,
            has_dynamic_lds: setup.has_dynamic_lds,
            spare_lds_bytes: entry.filter(|_| setup.has_dynamic_lds).map(findings::spare_lds),
            scratch_bytes: resources.stack,
            has_dynamic_stack: resources.dynamic_stack,
            scratch_variables: variables
                .map(|&(at, bytes)| ScratchVariable { bytes, at: subject.place(at) })
                .collect(),
            code_bytes: code.bytes.len(),
            instructions: code.lines.len(),
            occupancy: entry.map(|entry| entry.occupancy()),
            max_occupancy: code.target.max_waves(),
            occupancy_limits: entry.into_iter().flat_map(findings::occupancy_limits).map(limit).collect(),
            vgpr_budget: setup.limits.budget.vgprs,
            vgpr_budget_cause: causes::budget(setup, entry.is_some()),
            spilled_sgprs: code.usage.spilled_sgprs,
            spilled_vgprs: code.usage.spilled_vgprs,
            spill_causes: causes::spills(function, setup, &peaks),
            spill_instructions_by_loop_depth: spills,
            peaks,
            divergent_branches: caused(&findings.divergent_branches),
            waterfall_loops: caused(&findings.waterfalls),
            waits: subject.waits(),
            remarks: remarks
                .map(|it| Remark { message: it.message.clone(), at: subject.place(it.origin) })
                .collect(),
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

/// The registers of a bank that are live at its peak.
pub fn live_at_peak(peaks: &[Peak], bank: &str) -> u32 {
    peaks.iter().find(|peak| peak.bank == bank).map_or(0, |peak| peak.registers)
}
