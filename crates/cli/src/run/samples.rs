//! Traces the addresses that the emulator has sampled back to compiled functions.

use rustc_hash::FxHashMap;
use wavec_analysis::ir::Origin;
use wavec_codegen::finish::Line;
use wavec_codegen::link::Module;
use wavec_emulator::machine::{CodeObject, Sample, Stats};

/// An instruction that ran.
pub struct Executed<'a> {
    pub line: Line,
    /// The line's. A line without one, such as a wait, has that of the next that has one.
    pub origin: Option<Origin>,
    pub sample: &'a Sample,
}

/// By the name of the function's symbol. A function that never ran has no entry.
pub fn by_function<'a>(
    stats: &'a Stats,
    code: &CodeObject,
    module: &Module,
) -> FxHashMap<&'static str, Vec<Executed<'a>>> {
    let samples: FxHashMap<u64, &Sample> =
        stats.profile.iter().map(|sample| (sample.address, sample)).collect();
    let ends: FxHashMap<&str, u64> =
        code.symbols.iter().map(|symbol| (symbol.name.as_str(), symbol.range.end)).collect();
    let mut functions: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for (symbol, function) in module.functions() {
        let (name, compiled, mut origin) = (symbol.name.get(), &function.compiled.code, None);
        // A kernel's symbol may start with a header, so the code is placed from its end.
        let Some(start) = ends.get(name).and_then(|end| end.checked_sub(compiled.bytes.len() as u64)) else {
            continue;
        };
        for &line in compiled.lines.iter().rev() {
            origin = line.origin.or(origin);
            if let Some(&sample) = samples.get(&(start + u64::from(line.offset))) {
                functions.entry(name).or_default().push(Executed { line, origin, sample });
            }
        }
    }
    functions
}
