//! `wavec run --profile`: where a launch's modelled cycles went.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use serde::Serialize;
use wavec_codegen::link::Module;
use wavec_codegen::module::Program;
use wavec_emulator::machine::{CodeObject, Sample, Stats, disassemble};

use super::samples::by_function;
use crate::places::{Place, Places};
use crate::report;

/// The rows of a summary, as text.
const MOST_LISTED: usize = 8;

/// Counts are summed over waves.
#[derive(Default, Serialize)]
struct Row {
    /// The line in the IR file, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    text: String,
    /// Machine instructions executed.
    executions: u64,
    /// Summed over the executions.
    active_lanes: u64,
    cycles: u64,
    stall_cycles: u64,
    /// The cycles, each weighted by the share of the lanes that were off.
    idle_cycles: f64,
}

impl Row {
    fn at(place: Option<Place>) -> Row {
        let Some(place) = place else { return Row { text: "(no line)".into(), ..Row::default() } };
        Row { line: Some(place.line), source: place.source_line(), text: place.text, ..Row::default() }
    }

    fn add(&mut self, sample: &Sample, wave_size: u32) {
        self.executions += sample.executions;
        self.active_lanes += sample.active_lanes;
        self.cycles += sample.cycles;
        self.stall_cycles += sample.stall_cycles;
        let all_lanes = sample.executions.max(1) as f64 * f64::from(wave_size);
        self.idle_cycles += sample.cycles as f64 * (1.0 - sample.active_lanes as f64 / all_lanes);
    }
}

/// The summaries have the costliest row first.
#[derive(Default, Serialize)]
pub struct Profile {
    #[serde(rename = "profile")]
    rows: Vec<Row>,
    source_lines: Vec<Row>,
    /// Accesses, with the cycles that waits stalled for them.
    awaited_accesses: Vec<Row>,
    /// The code under each branch or waterfall loop, but for that under branches within it.
    divergent_branches: Vec<Row>,
    wave_size: u32,
}

/// Rows that are summed by a key.
struct Sums<K>(BTreeMap<K, Row>);

impl<K: Ord> Sums<K> {
    fn row(&mut self, key: K, new: impl FnOnce() -> Row) -> &mut Row {
        self.0.entry(key).or_insert_with(new)
    }

    fn ranked(self, cost: impl Fn(&Row) -> u64) -> Vec<Row> {
        let mut rows: Vec<_> = self.0.into_values().filter(|row| cost(row) > 0).collect();
        rows.sort_by_key(|row| Reverse(cost(row)));
        rows
    }
}

impl Profile {
    pub fn by_instruction(stats: &Stats, code: &CodeObject) -> Profile {
        let row = |sample: &Sample| {
            let text = disassemble(code, code.target.with_wave_size(stats.wave_size), sample.address)
                .unwrap_or_default();
            let mut row = Row { address: Some(sample.address), text, ..Row::default() };
            row.add(sample, stats.wave_size);
            row
        };
        Profile {
            rows: stats.profile.iter().map(row).collect(),
            wave_size: stats.wave_size,
            ..Profile::default()
        }
    }

    pub fn by_line(
        stats: &Stats,
        code: &CodeObject,
        places: &Places,
        program: Program,
        module: &Module,
    ) -> Result<Profile> {
        let (mut lines, mut branches) = (Sums(BTreeMap::new()), Sums(BTreeMap::new()));
        let (mut sources, mut accesses) = (Sums(BTreeMap::new()), Sums(BTreeMap::new()));
        let (executed, wave_size) = (by_function(stats, code, module), stats.wave_size);
        for subject in report::subjects(places, program, module, 1, |name| executed.contains_key(name))? {
            let line_of = |origin| places.find(subject.item, origin).map(|written| places.line(written));
            for ran in &executed[subject.name] {
                let row = lines.row(line_of(ran.origin), || Row::at(subject.place(ran.origin)));
                row.add(ran.sample, wave_size);
                if let Some(source) = &row.source {
                    let new = || Row { source: Some(source.clone()), ..Row::default() };
                    sources.row(source.clone(), new).add(ran.sample, wave_size);
                }
                if let Some(&branch) = ran.origin.and_then(|origin| subject.findings.guards.get(&origin)) {
                    let new = || Row::at(subject.place(Some(branch)));
                    branches.row(line_of(Some(branch)), new).add(ran.sample, wave_size);
                }
                if ran.sample.caused_stall_cycles > 0 {
                    let origin = ran.line.origin.filter(|_| !ran.line.is_spill);
                    let text = if ran.line.is_spill { "(spill code)" } else { "(arguments)" };
                    let new = || match subject.place(origin) {
                        None => Row { text: text.into(), ..Row::default() },
                        place => Row::at(place),
                    };
                    let stall_cycles = ran.sample.caused_stall_cycles;
                    let waiting = Sample { cycles: stall_cycles, stall_cycles, ..*ran.sample };
                    accesses.row((line_of(origin), text), new).add(&waiting, wave_size);
                }
            }
        }
        Ok(Profile {
            rows: lines.0.into_values().collect(),
            source_lines: sources.ranked(|row| row.cycles),
            awaited_accesses: accesses.ranked(|row| row.stall_cycles),
            divergent_branches: branches.ranked(|row| row.idle_cycles as u64),
            wave_size,
        })
    }

    fn write_table(&self, f: &mut fmt::Formatter<'_>, rows: &[Row]) -> fmt::Result {
        let total = self.rows.iter().map(|row| row.cycles).sum::<u64>().max(1) as f64;
        writeln!(f, "   instrs   lanes     cycles  share    stalled   idle   place")?;
        for row in rows {
            let Row { executions, cycles, stall_cycles, text, .. } = row;
            let lanes =
                format!("{:.1}/{}", row.active_lanes as f64 / (*executions).max(1) as f64, self.wave_size);
            let [share, idle] = [*cycles as f64, row.idle_cycles].map(|part| 100.0 * part / total);
            let place =
                row.line.map(|line| line.to_string()).or(row.address.map(|address| format!("{address:#x}")));
            let source = row.source.as_ref().map_or(String::new(), |source| format!("({source}) "));
            let (place, text) = (place.unwrap_or_default(), format!("{source}{text}"));
            writeln!(
                f,
                "{executions:9} {lanes:>7} {cycles:10} {share:5.1}% {stall_cycles:10} {idle:5.1}% {place:>7}  {}",
                text.trim_end()
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_table(f, &self.rows)?;
        for (title, rows) in [
            ("Source lines, by cycles", &self.source_lines),
            ("Accesses, by the cycles that waits stall for them", &self.awaited_accesses),
            (
                "Divergent branches and waterfall loops, by the cycles that lanes idle under them",
                &self.divergent_branches,
            ),
        ] {
            if !rows.is_empty() {
                writeln!(f, "\n{title}:")?;
                self.write_table(f, &rows[..rows.len().min(MOST_LISTED)])?;
            }
        }
        writeln!(f)
    }
}
