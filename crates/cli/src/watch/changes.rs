//! How the figures of each kernel differ from those of the build before.

use rustc_hash::FxHashMap;
use wavec_analysis::ir::Symbol;
use wavec_codegen::link::Module;

const NAMES: [&str; 8] = ["vgprs", "agprs", "sgprs", "occupancy", "lds", "scratch", "spills", "code bytes"];

#[derive(serde::Serialize)]
pub struct Change {
    function: String,
    figure: &'static str,
    before: u64,
    after: u64,
}

#[derive(Default)]
pub struct Figures {
    kernels: FxHashMap<Symbol, [u64; NAMES.len()]>,
    cycles: Option<u64>,
}

impl Figures {
    pub fn update(&mut self, module: &Module) -> Vec<Change> {
        let mut changes = Vec::new();
        for (symbol, function) in module.functions() {
            let Some(entry) = &function.entry else { continue };
            let now = [
                entry.resources.vgprs,
                entry.resources.agprs,
                entry.total_sgprs(),
                entry.occupancy(),
                entry.lds_size,
                entry.resources.stack as u32,
                entry.usage.spilled_sgprs + entry.usage.spilled_vgprs,
                function.compiled.code.bytes.len() as u32,
            ]
            .map(u64::from);
            let earlier = self.kernels.insert(symbol.name, now).unwrap_or(now);
            for ((figure, before), after) in NAMES.into_iter().zip(earlier).zip(now) {
                changes.extend((before != after).then(|| Change {
                    function: symbol.name.to_string(),
                    figure,
                    before,
                    after,
                }));
            }
        }
        changes
    }

    pub fn update_cycles(&mut self, kernel: &str, after: u64) -> Option<Change> {
        let before = self.cycles.replace(after).filter(|&before| before != after)?;
        Some(Change { function: kernel.to_owned(), figure: "cycles", before, after })
    }
}

/// One line for each kernel.
pub fn describe(changes: &[Change]) -> String {
    let line = |changes: &[Change]| {
        let figures =
            changes.iter().map(|change| format!("{} {} -> {}", change.figure, change.before, change.after));
        format!("  @{}: {}\n", changes[0].function.escape_debug(), figures.collect::<Vec<_>>().join(", "))
    };
    changes.chunk_by(|a, b| a.function == b.function).map(line).collect()
}
