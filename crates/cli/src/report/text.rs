//! A function's report, for people.

use std::fmt::{self, Write};

use super::facts::{Caused, FunctionReport, Limit};
use super::places::Place;

/// Without `--all`, no list is longer.
const MOST_LISTED: usize = 6;

fn place(place: &Option<Place>) -> String {
    let Some(Place { file, line, text, source }) = place else {
        return "code without a line, such as an input or a constant".into();
    };
    let source = source.as_ref().map_or(String::new(), |source| format!(" ({source})"));
    format!("{file}:{line}{source}: {text}")
}

pub fn describe(report: &FunctionReport, all: bool) -> String {
    let mut writer = Writer { out: String::new(), most: if all { usize::MAX } else { MOST_LISTED } };
    writer.totals(report).and_then(|()| writer.causes(report)).expect("a string takes any text");
    writer.out
}

struct Writer {
    out: String,
    most: usize,
}

impl Writer {
    fn list<T>(&mut self, title: &str, items: &[T], line: impl Fn(&T) -> String) -> fmt::Result {
        if !items.is_empty() {
            writeln!(self.out, "  {title}")?;
        }
        items.iter().take(self.most).try_for_each(|item| writeln!(self.out, "    {}", line(item)))?;
        if items.len() > self.most {
            writeln!(self.out, "    and {} more (--all lists them)", items.len() - self.most)?;
        }
        Ok(())
    }

    fn totals(&mut self, report: &FunctionReport) -> fmt::Result {
        let (out, kind) = (&mut self.out, if report.is_kernel { "kernel" } else { "function" });
        let and_dynamic = |is_dynamic| if is_dynamic { " and dynamic" } else { "" };
        writeln!(out, "{kind} @{}, waves of {}", report.name.escape_debug(), report.wave_size)?;
        writeln!(out, "  registers  {} SGPRs, {} VGPRs, {} AGPRs", report.sgprs, report.vgprs, report.agprs)?;
        write!(out, "  memory     LDS {} bytes{}, ", report.lds_bytes, and_dynamic(report.has_dynamic_lds))?;
        writeln!(
            out,
            "scratch {} bytes a lane{}",
            report.scratch_bytes,
            and_dynamic(report.has_dynamic_stack)
        )?;
        writeln!(out, "  code       {} instructions, {} bytes", report.instructions, report.code_bytes)?;
        if let Some(waves) = report.occupancy {
            let advice = |Limit { resource, free }: &Limit| match free {
                Some(free) => format!("free {free} {resource}"),
                None => format!("change {resource}"),
            };
            let advice: Vec<_> = report.occupancy_limits.iter().map(advice).collect();
            let advice = if advice.is_empty() {
                String::new()
            } else {
                format!("; for more, {}", advice.join(" and "))
            };
            let caveat = if report.has_dynamic_lds { ", before dynamic LDS" } else { "" };
            writeln!(out, "  occupancy  {waves} of {} waves a SIMD{caveat}{advice}", report.max_occupancy)?;
        }
        writeln!(out, "  budget     {} VGPRs, set by {}", report.vgpr_budget, report.vgpr_budget_cause)?;
        let depths = report.spill_instructions_by_loop_depth.iter();
        let depths: String =
            depths.map(|(depth, count)| format!("; {count} instructions at loop depth {depth}")).collect();
        writeln!(out, "  spills     {} SGPRs, {} VGPRs{depths}", report.spilled_sgprs, report.spilled_vgprs)
    }

    fn causes(&mut self, report: &FunctionReport) -> fmt::Result {
        let matters = |bank| {
            bank != "SGPR"
                || report.spilled_sgprs > 0
                || report.occupancy_limits.iter().any(|limit| limit.resource == "SGPRs")
        };
        let shows_all = self.most == usize::MAX;
        for peak in report.peaks.iter().filter(|peak| shows_all || matters(peak.bank)) {
            let title =
                format!("{} {}s are live at the peak, at {}", peak.registers, peak.bank, place(&peak.at));
            self.list(&title, &peak.live, |live| {
                format!("{:>3} from {}", live.registers, place(&live.defined_at))
            })?;
        }
        let caused = |caused: &Caused| {
            format!("{}\n      because lanes differ on {}", place(&caused.at), place(&caused.cause))
        };
        self.list("waterfall loops, which repeat for each distinct value", &report.waterfall_loops, caused)?;
        self.list("divergent branches", &report.divergent_branches, caused)?;
        self.list("waits, those in the deepest loops first", &report.waits, |wait| {
            let (depth, access, at) = (wait.loop_depth, &wait.access, place(&wait.access_at));
            format!(
                "{} at loop depth {depth}, {} instructions after {access}\n      of {at}",
                wait.instruction, wait.distance
            )
        })?;
        self.list("remarks", &report.remarks, |remark| {
            format!("{}\n      at {}", remark.message, place(&remark.at))
        })
    }
}
