//! The outcome of a sweep, for people and for scripts.

use serde_json::json;

use super::sweep::Outcome;
use super::trial::Variant;
use crate::report::counted;

const MOST_LISTED: usize = 10;

impl Outcome {
    /// The best variants, and the default wherever it ranks.
    pub fn table(&self, is_measured: bool) -> String {
        let mut lines = vec!["       score     gain       cycles vgprs waves spills  change".to_owned()];
        let default_words: Vec<_> = self.default_flags.split(' ').collect();
        for (rank, Variant { options, vgprs, occupancy, spills, cycles, score, .. }) in
            self.ranked.iter().enumerate()
        {
            let (flags, gain, digits) =
                (options.flags(), self.default_score / score, if is_measured { 3 } else { 0 });
            let change: Vec<_> = flags.split(' ').filter(|word| !default_words.contains(word)).collect();
            let is_default = flags == self.default_flags;
            if rank < MOST_LISTED || is_default {
                let change = if is_default { "(default)".into() } else { change.join(" ") };
                lines.push(format!(
                    "{score:>12.digits$} {gain:>7.3}x {cycles:>12} {vgprs:>5} {occupancy:>5} {spills:>6}  {change}"
                ));
            }
        }
        lines.extend(self.dropped.iter().map(|(flags, why)| format!("dropped {flags}: {why}")));
        lines.push(String::new());
        for found in &self.loops {
            lines.push(format!(
                "Loop {}:{} ends at {}",
                found.function.escape_debug(),
                found.number,
                found.latch
            ));
        }
        lines.push(format!(
            "Compiled {} at {:.0} a second. With the default, {} had distinct code and right results.",
            counted(self.compiled, "variant"),
            self.compiled as f64 / self.compile_seconds,
            self.ranked.len()
        ));
        if !is_measured {
            lines.push("Scores are modelled: issue cycles, plus stall cycles divided by the waves that can hide them.".into());
        }
        lines.push(format!("Best flags: {}\n", self.ranked[0].options.flags()));
        lines.join("\n")
    }

    pub fn json(&self) -> String {
        let variants = self.ranked.iter().map(|variant| {
            json!({
                "flags": variant.options.flags(),
                "score": variant.score,
                "cycles": variant.cycles,
                "vgprs": variant.vgprs,
                "occupancy": variant.occupancy,
                "spills": variant.spills,
            })
        });
        let loops = self
            .loops
            .iter()
            .map(|it| json!({"function": it.function, "number": it.number, "latch": it.latch}));
        let dropped = self.dropped.iter().map(|(flags, why)| json!({"flags": flags, "reason": why}));
        let all = json!({
            "variants": variants.collect::<Vec<_>>(),
            "default_score": self.default_score,
            "loops": loops.collect::<Vec<_>>(),
            "dropped": dropped.collect::<Vec<_>>(),
            "compiled": self.compiled,
            "compile_seconds": self.compile_seconds,
        });
        format!("{all}\n")
    }
}
