//! `wavec run --profile`: where a launch's modelled cycles went.

use std::collections::BTreeMap;
use std::fmt;

use rustc_hash::FxHashMap;
use serde::Serialize;
use wavec_analysis::db::origin_span;
use wavec_codegen::link::Module;
use wavec_emulator::machine::{CodeObject, Sample, Stats, disassemble};

use crate::sources::Sources;

const TEXT_WIDTH: usize = 100;

/// Counts are summed over waves.
#[derive(Default, Serialize)]
pub struct Row {
    /// The line in the IR file, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<u64>,
    text: String,
    /// Machine instructions executed.
    executions: u64,
    /// Summed over the executions.
    active_lanes: u64,
    cycles: u64,
    stall_cycles: u64,
}

impl Row {
    fn add(&mut self, sample: &Sample) {
        self.executions += sample.executions;
        self.active_lanes += sample.active_lanes;
        self.cycles += sample.cycles;
        self.stall_cycles += sample.stall_cycles;
    }
}

pub struct Profile {
    pub rows: Vec<Row>,
    wave_size: u32,
}

impl Profile {
    pub fn by_instruction(stats: &Stats, code: &CodeObject) -> Profile {
        let row = |sample: &Sample| {
            let text = disassemble(code, code.target.with_wave_size(stats.wave_size), sample.address)
                .unwrap_or_default();
            let mut row = Row { address: Some(sample.address), text, ..Row::default() };
            row.add(sample);
            row
        };
        Profile { rows: stats.profile.iter().map(row).collect(), wave_size: stats.wave_size }
    }

    /// An instruction without an origin, such as a wait, is charged to the next one that has one.
    pub fn by_line(stats: &Stats, code: &CodeObject, sources: &Sources, module: &Module) -> Profile {
        let (db, file) = (&*sources.db, sources.files[0]);
        let ends: FxHashMap<&str, u64> =
            code.symbols.iter().map(|symbol| (symbol.name.as_str(), symbol.range.end)).collect();
        let mut origins = FxHashMap::default();
        for (symbol, function) in module.functions() {
            let (compiled, mut origin) = (&function.compiled.code, None);
            // A kernel's symbol may start with a header, so the code is placed from its end.
            let Some(start) =
                ends.get(symbol.name.get()).and_then(|end| end.checked_sub(compiled.bytes.len() as u64))
            else {
                continue;
            };
            for line in compiled.lines.iter().rev() {
                origin = line.origin.or(origin);
                origins.extend(origin.map(|origin| (start + u64::from(line.offset), origin)));
            }
        }
        let mut rows: BTreeMap<Option<u32>, Row> = BTreeMap::new();
        for sample in &stats.profile {
            let span = origins.get(&sample.address).and_then(|&origin| origin_span(db, file, origin));
            let line = span.map(|span| file.line_of(db, span.start()) + 1);
            let text = || {
                span.map_or("(no line)", |span| &file.text(db)[span])
                    .split_whitespace()
                    .collect::<Vec<_>>()
                    .join(" ")
            };
            rows.entry(line).or_insert_with(|| Row { line, text: text(), ..Row::default() }).add(sample);
        }
        Profile { rows: rows.into_values().collect(), wave_size: stats.wave_size }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.rows.iter().map(|row| row.cycles).sum::<u64>().max(1) as f64;
        writeln!(
            f,
            "{:>9} {:>7} {:>10} {:>6} {:>10} {:>7}",
            "executed", "lanes", "cycles", "share", "stalled", "place"
        )?;
        for row in &self.rows {
            let Row { executions, cycles, stall_cycles, .. } = *row;
            let lanes =
                format!("{:.1}/{}", row.active_lanes as f64 / executions.max(1) as f64, self.wave_size);
            let place =
                row.line.map(|line| line.to_string()).or(row.address.map(|address| format!("{address:#x}")));
            let (share, place) = (100.0 * cycles as f64 / total, place.unwrap_or_default());
            let text: String = row.text.chars().filter(|char| !char.is_control()).take(TEXT_WIDTH).collect();
            writeln!(
                f,
                "{executions:9} {lanes:>7} {cycles:10} {share:5.1}% {stall_cycles:10} {place:>7}  {text}"
            )?;
        }
        Ok(())
    }
}
