//! A function's report, for people.

use std::cmp::Reverse;

use super::facts::{Access, Caused, FunctionReport, Limit, Live, Peak, ScratchVariable, Wait, live_at_peak};
use crate::places::{Place, Written};

/// In a [`Detail::Short`] report, no list is longer.
const MOST_LISTED: usize = 6;
/// The values that are named for a group of live ones, and the other accesses for a wait.
const MOST_NAMED: usize = 4;
const NO_PLACE: &str = "arguments, ids or constants";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Short,
    /// Whole lists, but with live values in groups.
    Long,
    All,
}

pub struct Line {
    pub text: String,
    /// The instruction that the line is about.
    pub link: Option<Written>,
}

pub fn lines(report: &FunctionReport, detail: Detail) -> Vec<Line> {
    let mut writer = Writer { lines: Vec::new(), detail };
    writer.totals(report);
    writer.occupancy(report);
    writer.spills(report);
    writer.causes(report);
    writer.lines
}

/// Beside kernels, a function gets one line unless it has something to fix.
pub fn describe(reports: &[FunctionReport], detail: Detail) -> String {
    let has_kernels = reports.iter().any(|report| report.is_kernel);
    let (plain, notable): (Vec<_>, Vec<_>) =
        reports.iter().partition(|report| has_kernels && detail == Detail::Short && is_plain(report));
    let whole = |report| lines(report, detail).into_iter().map(|line| line.text + "\n").collect();
    let mut parts: Vec<String> = notable.into_iter().map(whole).collect();
    let brief = |FunctionReport { name, sgprs, vgprs, instructions, .. }: &FunctionReport| {
        let size = counted(*instructions, "instruction");
        format!("function @{}: {sgprs} SGPRs, {vgprs} VGPRs, {size}\n", name.escape_debug())
    };
    parts.extend((!plain.is_empty()).then(|| plain.into_iter().map(brief).collect()));
    parts.join("\n")
}

fn is_plain(report: &FunctionReport) -> bool {
    !report.is_kernel
        && report.spill_causes.is_empty()
        && report.scratch_variables.is_empty()
        && report.divergent_branches.is_empty()
        && report.waterfall_loops.is_empty()
        && report.remarks.is_empty()
        && report.waits.iter().all(|wait| wait.loop_depth == 0)
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn spell(place: &Option<Place>) -> String {
    place.as_ref().map_or(NO_PLACE.into(), Place::to_string)
}

struct Writer {
    lines: Vec<Line>,
    detail: Detail,
}

impl Writer {
    fn say(&mut self, text: impl Into<String>) {
        self.lines.push(Line { text: text.into(), link: None });
    }

    /// A line that ends with a place.
    fn point(&mut self, words: &str, place: &Option<Place>) {
        let link = place.as_ref().map(|place| place.written);
        self.lines.push(Line { text: format!("{words}{}", spell(place)), link });
    }

    fn list<T>(&mut self, items: &[T], mut entry: impl FnMut(&mut Self, &T)) {
        let most = if self.detail == Detail::Short { MOST_LISTED } else { usize::MAX };
        items.iter().take(most).for_each(|item| entry(self, item));
        if items.len() > most {
            self.say(format!("    and {} more (--all lists them)", items.len() - most));
        }
    }

    fn section<T>(&mut self, title: &str, items: &[T], entry: impl FnMut(&mut Self, &T)) {
        if !items.is_empty() {
            self.say(format!("  {title}"));
        }
        self.list(items, entry);
    }

    fn totals(&mut self, report: &FunctionReport) {
        let FunctionReport { sgprs, vgprs, agprs, lds_bytes, scratch_bytes, code_bytes, .. } = report;
        let kind = if report.is_kernel { "kernel" } else { "function" };
        let [dynamic_lds, dynamic_stack] = [report.has_dynamic_lds, report.has_dynamic_stack]
            .map(|is_dynamic| if is_dynamic { " plus dynamic" } else { "" });
        self.say(format!("{kind} @{}, waves of {}", report.name.escape_debug(), report.wave_size));
        self.say(format!("  registers  {sgprs} SGPRs, {vgprs} VGPRs, {agprs} AGPRs"));
        if let Some(cause) = report.vgprs_cause {
            self.say(format!("             because {cause}"));
        }
        self.say(format!("  budget     {} VGPRs, set by {}", report.vgpr_budget, report.vgpr_budget_cause));
        self.say(format!(
            "  memory     LDS {lds_bytes} bytes{dynamic_lds}, scratch {scratch_bytes} bytes a lane{dynamic_stack}"
        ));
        self.say(format!("  code       {}, {code_bytes} bytes", counted(report.instructions, "instruction")));
    }

    fn occupancy(&mut self, report: &FunctionReport) {
        let Some(waves) = report.occupancy else { return };
        let mut text = format!("  occupancy  {waves} of {} waves a SIMD", report.max_occupancy);
        if let Some(bytes) = report.spare_lds_bytes {
            text += &format!(", with up to {bytes} bytes of dynamic LDS");
        }
        let spilled = live_at_peak(&report.peaks, "VGPR").saturating_sub(report.total_vgprs);
        let advice = |&Limit { resource, free }: &Limit| match free {
            Some(free) if resource == "VGPRs" && spilled > 0 => {
                format!("free {free} {resource} ({} to do without spills)", free + spilled)
            }
            Some(free) => format!("free {free} {resource}"),
            None => format!("change {resource}"),
        };
        let advice: Vec<_> = report.occupancy_limits.iter().map(advice).collect();
        if !advice.is_empty() {
            text += &format!("; for one more, {}", advice.join(" and "));
        }
        self.say(text);
    }

    fn spills(&mut self, report: &FunctionReport) {
        let depths = report.spill_instructions_by_loop_depth.iter();
        let depths: String = depths
            .map(|(depth, &count)| {
                format!("; {} at loop depth {depth}", counted(count as usize, "instruction"))
            })
            .collect();
        self.say(format!(
            "  spills     {} SGPRs, {} VGPRs{depths}",
            report.spilled_sgprs, report.spilled_vgprs
        ));
        report.spill_causes.iter().for_each(|cause| self.say(format!("             because {cause}")));
    }

    fn causes(&mut self, report: &FunctionReport) {
        let shows_sgprs = self.detail != Detail::Short
            || report.spilled_sgprs > 0
            || report.occupancy_limits.iter().any(|limit| limit.resource == "SGPRs");
        report
            .peaks
            .iter()
            .rev()
            .filter(|peak| peak.bank != "SGPR" || shows_sgprs)
            .for_each(|it| self.peak(it));
        let title = "private variables in scratch, since an index varies, the address escapes or an access is volatile";
        self.section(title, &report.scratch_variables, |writer, ScratchVariable { bytes, at }| {
            writer.point(
                &bytes.map_or("    any size at ".into(), |bytes| format!("    {bytes} bytes at ")),
                at,
            );
        });
        self.divergence("waterfall loops, which repeat for each distinct value", &report.waterfall_loops);
        self.divergence("divergent branches, those in the deepest loops first", &report.divergent_branches);
        self.section("waits, the likeliest to stall first", &report.waits, Self::wait);
        self.section("remarks", &report.remarks, |writer, remark| {
            writer.say(format!("    {}", remark.message));
            writer.point("      at ", &remark.at);
        });
    }

    fn wait(&mut self, wait: &Wait) {
        let distance = counted(wait.distance, "instruction");
        self.say(format!(
            "    {} at loop depth {}, {distance} after its access",
            wait.instruction, wait.loop_depth
        ));
        self.access("for", &wait.access);
        wait.other_accesses.iter().take(MOST_NAMED).for_each(|other| self.access(" or", other));
    }

    fn access(
        &mut self,
        word: &str,
        Access { access, access_at, is_spill, is_from_earlier_iteration }: &Access,
    ) {
        let iteration = if *is_from_earlier_iteration { ", an iteration earlier," } else { "" };
        let owner = if *is_spill { "of spill code near" } else { "of" };
        self.point(&format!("      {word} {access}{iteration} {owner} "), access_at);
    }

    fn divergence(&mut self, title: &str, items: &[Caused]) {
        let mut previous = None;
        self.section(title, items, |writer, Caused { at, load, cause, .. }| {
            writer.point("    ", at);
            let reason = [load, cause].map(|place| place.as_ref().map(|place| place.written));
            if previous.replace(reason) == Some(reason) {
                writer.say("      for the same reason");
            } else if load.is_some() {
                writer.point("      because lanes differ on ", load);
                writer.point("      which goes back to ", cause);
            } else {
                writer.point("      because lanes differ on ", cause);
            }
        });
    }

    fn peak(&mut self, peak: &Peak) {
        let title = format!("  {} live at the peak", counted(peak.registers as usize, peak.bank));
        match peak.at {
            Some(_) => self.point(&format!("{title}, at "), &peak.at),
            None => self.say(title),
        }
        let mut live: Vec<&Live> = peak.live.iter().collect();
        let is_grouped = self.detail != Detail::All && live.len() > MOST_LISTED;
        if is_grouped {
            live.sort_by_key(|live| &live.group);
        }
        let total = |group: &[&Live]| group.iter().map(|live| live.registers).sum::<u32>();
        let mut groups: Vec<_> = live.chunk_by(|a, b| is_grouped && a.group == b.group).collect();
        groups.sort_by_key(|group| Reverse(total(group)));
        self.list(&groups, |writer, group| {
            let words = format!("    {:>3} from ", total(group));
            match (group[0], &group[0].defined_at) {
                (Live { group: Some(name), .. }, Some(first)) if group.len() > 1 => {
                    let text = format!("{words}{name}, {}", members(group));
                    writer.lines.push(Line { text, link: Some(first.written) });
                }
                (_, place) => writer.point(&words, place),
            }
        });
    }
}

/// The lines of some live values, and the names of the largest.
fn members(group: &[&Live]) -> String {
    let lines = || group.iter().filter_map(|live| Some(live.defined_at.as_ref()?.line));
    let name = |live: &&Live| {
        let name = live.name.as_ref()?;
        Some(if live.registers == 1 { name.clone() } else { format!("{name} ({})", live.registers) })
    };
    let names: Vec<_> = group.iter().filter_map(name).take(MOST_NAMED).collect();
    let rest = if group.len() > names.len() {
        format!(" and {} more", group.len() - names.len())
    } else {
        String::new()
    };
    format!(
        "IR lines {}-{}: {}{rest}",
        lines().min().unwrap_or(0),
        lines().max().unwrap_or(0),
        names.join(", ")
    )
}
