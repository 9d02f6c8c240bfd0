//! `wavec tune`: sweeps compile options and ranks the variants.

mod search;
mod trial;

use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use serde_json::json;
use wavec_codegen::module::{Format, innermost_loops, setup};

use self::search::Space;
use self::trial::{Trials, Variant, measure};
use crate::options::CompileOptions;
use crate::output;
use crate::run::Launch;
use crate::sources::Sources;

const EXAMPLES: &str = "\
Examples:
  wavec tune stencil.ll stencil.toml --mcpu gfx942
  wavec tune stencil.ll stencil.toml --measure './benchmark \"$WAVEC_OUTPUT\"'";

const MOST_ROUNDS: usize = 6;
const MOST_LISTED: usize = 10;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(value_name = "FILE.ll")]
    file: PathBuf,
    /// The launch on which each variant is checked and scored
    #[arg(value_name = "LAUNCH.toml")]
    launch: PathBuf,
    /// Rank by the last number that this shell command prints; the variant's path is in $WAVEC_OUTPUT
    #[arg(long, value_name = "CMD")]
    measure: Option<String>,
    /// Print the ranking as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    compile: CompileOptions,
}

#[derive(Default)]
struct Sweep {
    /// The best first.
    ranked: Vec<Variant>,
    default_score: f64,
    /// The flags of each variant that failed, and why.
    dropped: Vec<(String, String)>,
    compiled: usize,
    compile_seconds: f64,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (sources, launch) = (Sources::load(std::slice::from_ref(&args.file))?, Launch::read(&args.launch)?);
    let threads = rayon::ThreadPoolBuilder::new().num_threads(args.compile.jobs).stack_size(8 << 20);
    threads.build_global().context("cannot start threads")?;
    let sweep = sweep(&args, &sources, &launch)?;
    output::print(if args.json { sweep.json() } else { sweep.table(args.measure.is_some()) })?;
    Ok(ExitCode::SUCCESS)
}

fn sweep(args: &Args, sources: &Sources, launch: &Launch) -> Result<Sweep> {
    let db = &*sources.db;
    let only_the_kernel = args.measure.is_none();
    let mut trials =
        Trials { files: &sources.files, launch, only_the_kernel, reference: None, seen: Default::default() };
    let program = trials.program(db, &args.compile)?;
    sources.build(program, Format::Linked, args.compile.jobs)?;
    let score = |trials: &Trials, variant: &mut Variant| {
        let finished = trials.emulate(variant)?;
        if let Some(command) = &args.measure {
            variant.score = measure(command, &variant.code)?;
        }
        anyhow::Ok(finished)
    };
    let mut default = trials.compile(db, args.compile.clone())?;
    let finished = score(&trials, &mut default)
        .context("the default build fails, so there is nothing to compare with")?;
    trials.reference = (launch.checked() == 0).then_some(finished);
    trials.is_new(&default);

    let kernel =
        sources.files[0].global(db, launch.dispatch.kernel.as_str().into()).context("the kernel is gone")?;
    let target = setup(db, program, kernel).context("the kernel has no body")?.context.target;
    let space = Space {
        target,
        loops: innermost_loops(db, program, kernel),
        varies_wave: args.compile.wave.is_none(),
    };
    let mut sweep = Sweep { default_score: default.score, ranked: vec![default], ..Sweep::default() };
    let progress =
        ProgressBar::new(0).with_style(ProgressStyle::with_template("{bar:40} {pos}/{len} variants")?);
    for _ in 0..MOST_ROUNDS {
        let best = &sweep.ranked[0];
        let (to_beat, candidates) = (best.score, space.neighbours(&best.options, best.vgprs));
        let start = Instant::now();
        let compile = |db: &mut _, options: CompileOptions| (options.flags(), trials.compile(db, options));
        let mut variants: Vec<_> = candidates.into_par_iter().map_with(db.clone(), compile).collect();
        sweep.compiled += variants.len();
        sweep.compile_seconds += start.elapsed().as_secs_f64();
        variants.retain(|(_, variant)| variant.as_ref().map_or(true, |variant| trials.is_new(variant)));
        progress.inc_length(variants.len() as u64);
        let run = |(flags, variant): (String, Result<Variant>)| {
            let scored = variant.and_then(|mut variant| score(&trials, &mut variant).map(|_| variant));
            progress.inc(1);
            scored.map_err(|error| (flags, format!("{error:#}")))
        };
        for outcome in variants.into_par_iter().map(run).collect::<Vec<_>>() {
            match outcome {
                Ok(variant) => sweep.ranked.push(variant),
                Err(failure) => sweep.dropped.push(failure),
            }
        }
        sweep.ranked.sort_by(|a, b| a.score.total_cmp(&b.score));
        if sweep.ranked[0].score >= to_beat {
            break;
        }
    }
    progress.finish_and_clear();
    Ok(sweep)
}

impl Sweep {
    fn table(&self, is_measured: bool) -> String {
        let mut text = format!(
            "{:>12} {:>8} {:>12} {:>5} {:>5} {:>6}  flags\n",
            "score", "gain", "cycles", "vgprs", "waves", "spills"
        );
        for Variant { options, vgprs, occupancy, spills, cycles, score, .. } in
            self.ranked.iter().take(MOST_LISTED)
        {
            let (gain, digits) = (self.default_score / score, if is_measured { 3 } else { 0 });
            _ = writeln!(
                text,
                "{score:>12.digits$} {gain:>7.3}x {cycles:>12} {vgprs:>5} {occupancy:>5} {spills:>6}  {}",
                options.flags()
            );
        }
        self.dropped.iter().for_each(|(flags, why)| _ = writeln!(text, "dropped {flags}: {why}"));
        let (rate, distinct) = (self.compiled as f64 / self.compile_seconds, self.ranked.len());
        _ = writeln!(
            text,
            "\nCompiled {} variants at {rate:.0} a second; {distinct} are distinct and give right results on this launch.",
            self.compiled
        );
        if !is_measured {
            text += "Scores are modelled: issue cycles, plus stall cycles divided by the waves that can hide them.\n";
        }
        text + &format!("Best flags: {}\n", self.ranked[0].options.flags())
    }

    fn json(&self) -> String {
        let variant = |Variant { options, vgprs, occupancy, spills, cycles, score, .. }: &Variant| json!({"flags": options.flags(), "score": score, "cycles": cycles, "vgprs": vgprs, "occupancy": occupancy, "spills": spills});
        let dropped = self.dropped.iter().map(|(flags, why)| json!({"flags": flags, "reason": why}));
        let all = json!({
            "variants": self.ranked.iter().map(variant).collect::<Vec<_>>(),
            "default_score": self.default_score,
            "dropped": dropped.collect::<Vec<_>>(),
            "compiled": self.compiled,
            "compile_seconds": self.compile_seconds,
        });
        format!("{all}\n")
    }
}
