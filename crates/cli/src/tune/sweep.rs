//! Climbs from the default variant, round by round, until no change helps.

use std::time::Instant;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::search::{Change, HotLoop, Space, hot_loops};
use super::trial::{Trials, Variant};
use crate::options::CompileOptions;
use crate::places::Places;

const MOST_ROUNDS: usize = 6;

pub struct Outcome {
    /// The best first. Of equals, the one that was tried first.
    pub ranked: Vec<Variant>,
    pub default_flags: String,
    pub default_score: f64,
    pub loops: Vec<HotLoop>,
    /// The flags of each variant that failed, and why.
    pub dropped: Vec<(String, String)>,
    /// Beside the default.
    pub compiled: usize,
    pub compile_seconds: f64,
}

struct Sweep<'a> {
    trials: Trials<'a>,
    places: &'a Places<'a>,
    progress: ProgressBar,
    tried_flags: FxHashSet<String>,
    tried_code: FxHashSet<Vec<u8>>,
    outcome: Outcome,
}

pub fn sweep(mut trials: Trials, places: &Places, options: &CompileOptions) -> Result<Outcome> {
    let (default, cycles) = trials.run_default(places, options)?;
    let loops = hot_loops(places, &cycles);
    let space = Space {
        target: default.target,
        loops: &loops,
        varies_wave: options.wave.is_none(),
        is_measured: trials.measure.is_some(),
    };
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} {msg}").context("no progress bar")?;
    let mut sweep = Sweep {
        trials,
        places,
        progress: ProgressBar::new(0).with_style(style),
        tried_flags: [options.flags()].into_iter().collect(),
        tried_code: [default.code.clone()].into_iter().collect(),
        outcome: Outcome {
            default_flags: options.flags(),
            default_score: default.score,
            ranked: vec![default],
            loops: Vec::new(),
            dropped: Vec::new(),
            compiled: 0,
            compile_seconds: 0.0,
        },
    };
    for round in 1..=MOST_ROUNDS {
        if !sweep.climb(&space, round) {
            break;
        }
    }
    sweep.progress.finish_and_clear();
    Ok(Outcome { loops, ..sweep.outcome })
}

impl Sweep<'_> {
    /// Returns whether there is a new best variant.
    fn climb(&mut self, space: &Space, round: usize) -> bool {
        let best = &self.outcome.ranked[0];
        let (options, to_beat) = (best.options.clone(), best.score);
        self.trials.base = Some(best.program);
        let changes = space.changes(&options, best.vgprs);
        let scores =
            self.try_all(changes.iter().map(|change| change.applied_to(options.clone())).collect(), round);
        let mut helpful: Vec<(Change, f64)> =
            scores.into_iter().map(|(index, score)| (changes[index], score)).collect();
        helpful.retain(|&(_, score)| score < to_beat);
        // Of two changes to one option, the later wins.
        helpful.sort_by(|a, b| a.1.total_cmp(&b.1));
        let together = helpful.iter().rev().fold(options, |options, (change, _)| change.applied_to(options));
        self.try_all(vec![together], round);
        self.outcome.ranked.sort_by(|a, b| a.score.total_cmp(&b.score));
        !helpful.is_empty()
    }

    /// Returns the index and the score of each candidate that has new code and right results.
    fn try_all(&mut self, candidates: Vec<CompileOptions>, round: usize) -> Vec<(usize, f64)> {
        let (trials, progress) = (&self.trials, &self.progress);
        let begin = |count: usize, phase: &str| {
            progress.set_position(0);
            progress.set_length(count as u64);
            progress.set_message(format!("{phase} in round {round}"));
        };
        let mut candidates: Vec<_> = candidates.into_iter().enumerate().collect();
        candidates.retain(|(_, options)| self.tried_flags.insert(options.flags()));
        begin(candidates.len(), "compiled");
        let start = Instant::now();
        let compile = |db: &mut _, (index, options): (usize, CompileOptions)| {
            let compiled = (index, options.flags(), trials.compile(db, options));
            progress.inc(1);
            compiled
        };
        let db = (*self.places.sources.db).clone();
        let mut variants: Vec<_> = candidates.into_par_iter().map_with(db, compile).collect();
        self.outcome.compiled += variants.len();
        self.outcome.compile_seconds += start.elapsed().as_secs_f64();

        variants.retain(|(_, _, variant)| {
            variant.as_ref().map_or(true, |it| self.tried_code.insert(it.code.clone()))
        });
        begin(variants.len(), "run");
        variants.par_iter_mut().for_each(|(_, _, variant)| {
            if let Some(error) = variant.as_mut().ok().and_then(|variant| trials.score(variant).err()) {
                *variant = Err(error);
            }
            progress.inc(1);
        });
        let mut scores = Vec::new();
        for (index, flags, variant) in variants {
            match variant {
                Ok(variant) => scores.push((index, self.outcome.ranked.push_mut(variant).score)),
                Err(error) => self.outcome.dropped.push((flags, format!("{error:#}"))),
            }
        }
        scores
    }
}
