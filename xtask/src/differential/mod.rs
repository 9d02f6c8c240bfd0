//! Runs every kernel and function under a folder as `llc` and as wavec compile it, and compares.

mod builds;
mod comparison;
mod inputs;
mod judges;
mod source;
mod trial;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use wavec_analysis::db::{Database, SourceFile, body};
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{CallingConvention, Op, Type};

use builds::Builds;
use inputs::{Style, float_format};
use judges::Judges;
use source::{for_hsa, for_shaders};
use trial::Subject;

#[derive(clap::Args)]
pub struct Args {
    /// `.ll` files, or folders to search for them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    #[arg(long, value_delimiter = ',', default_value = "gfx942,gfx1100")]
    cpus: Vec<String>,
    /// The binary to test
    #[arg(long, default_value = "target/release/wavec")]
    wavec: PathBuf,
    /// A further option for `wavec build`
    #[arg(long, allow_hyphen_values = true)]
    flag: Vec<String>,
    /// Take only every Nth file
    #[arg(long, default_value = "1")]
    every: std::num::NonZeroUsize,
    /// Start with this file
    #[arg(long, default_value_t = 0)]
    skip: usize,
    /// Test the emulator instead, by comparing `llc -O0`'s code with `llc -O3`'s
    #[arg(long)]
    self_check: bool,
    /// Also list each function that is not exactly the same, with the reason
    #[arg(long)]
    verbose: bool,
}

/// In rising order of what a trial shows: a function gets the highest of its trials' verdicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    LlcRefuses,
    WavecRefuses,
    CannotRun,
    LlcDisagrees,
    Undefined,
    Same,
    Allowed,
    Close,
    Different,
}

impl Verdict {
    fn meaning(self) -> &'static str {
        match self {
            Verdict::LlcRefuses => "not compared: llc refuses the file",
            Verdict::WavecRefuses => "not compared: wavec refuses the file",
            Verdict::CannotRun => "not compared: the emulator cannot run it with any of the inputs",
            Verdict::LlcDisagrees => "set aside: llc -O0 and -O3 disagree",
            Verdict::Undefined => "set aside: the interpreter finds undefined behaviour",
            Verdict::Allowed => "not llc's result, but by the interpreter one that the IR allows",
            Verdict::Same => "the same",
            Verdict::Close => {
                "not interpreted, and the same but for float rounding, signs of zeros or NaN bits"
            }
            Verdict::Different => "DIFFERENT",
        }
    }
}

pub fn run(args: Args) -> Result<()> {
    let cache = Path::new("target/differential");
    fs::create_dir_all(cache)?;
    let files = crate::ir_files::under(&args.paths)?;
    let files: Vec<_> = files.iter().skip(args.skip).step_by(args.every.get()).collect();
    let verdicts: Vec<Vec<(String, Verdict)>> =
        files.par_iter().map(|file| compare_file(&args, cache, file)).collect::<Result<_>>()?;
    let mut counts = BTreeMap::new();
    verdicts.iter().flatten().for_each(|&(_, verdict)| *counts.entry(verdict).or_insert(0) += 1);
    println!("{} files on {}; a function counts once for each GPU", files.len(), args.cpus.join(", "));
    counts.iter().rev().for_each(|(verdict, count)| println!("{count:7} {}", verdict.meaning()));
    let compared = |file: &Vec<(String, Verdict)>| {
        file.iter()
            .filter(|entry| entry.1 >= Verdict::Same)
            .map(|entry| &entry.0)
            .collect::<BTreeSet<_>>()
            .len()
    };
    let different = counts.get(&Verdict::Different).unwrap_or(&0);
    println!(
        "{} distinct functions compared, {different} differences",
        verdicts.iter().map(compared).sum::<usize>()
    );
    ensure!(!counts.contains_key(&Verdict::Different), "some functions differ");
    Ok(())
}

fn subjects(text: &str) -> Vec<Subject> {
    let mut db = Database::default();
    let file = SourceFile::load(&mut db, text);
    let subject = |&item| {
        let body = body(&db, item)?;
        let is_used = |ty: &Type| body.insts.values().any(|inst| inst.ty.scalar() == *ty);
        let floats = [Type::F16, Type::BF16, Type::F32, Type::F64]
            .into_iter()
            .filter(is_used)
            .map(float_format)
            .collect();
        let global = body.global.get();
        (!global.linkage.is_local()).then_some(Subject {
            name: global.name.get().into(),
            signature: global.signature()?,
            floats,
            has_helpers: matches!(global.signature()?.convention, CallingConvention::Shader(_))
                && body.insts.values().any(|inst| {
                    matches!(inst.op, Op::Intrinsic(Intrinsic::AMDGCN_WQM | Intrinsic::AMDGCN_STRICT_WQM))
                }),
        })
    };
    file.globals(&db).iter().filter_map(subject).collect()
}

fn compare_file(args: &Args, cache: &Path, path: &Path) -> Result<Vec<(String, Verdict)>> {
    let original = String::from_utf8_lossy(&fs::read(path)?).into_owned();
    let (plain, graphics) = (for_hsa(&original), for_shaders(&original));
    let shaders: Vec<_> = subjects(&graphics).into_iter().filter(Subject::is_shader).collect();
    let mut verdicts = compare_source(args, cache, path, &plain, &subjects(&plain))?;
    verdicts.extend(compare_source(args, cache, path, &graphics, &shaders)?);
    Ok(verdicts)
}

fn compare_source(
    args: &Args,
    cache: &Path,
    path: &Path,
    text: &str,
    subjects: &[Subject],
) -> Result<Vec<(String, Verdict)>> {
    let mut verdicts = Vec::new();
    for cpu in args.cpus.iter().filter(|_| !subjects.is_empty()) {
        let builds = Builds::new(cache, text, cpu)?;
        let report = |verdict: Verdict, name: &str, detail: &str| {
            if verdict == Verdict::Different || args.verbose && verdict != Verdict::Same {
                let (path, source) = (path.display(), builds.source.display());
                println!("{verdict:?} {path} {cpu} @{name}: {} [{source}]", detail.replace("\n  ", ", "));
            }
        };
        let pair = match builds.llc("O3")? {
            Err(reason) => Err((Verdict::LlcRefuses, reason)),
            Ok(reference) if args.self_check => {
                builds.llc("O0")?.map(|code| (reference, code)).map_err(|why| (Verdict::LlcRefuses, why))
            }
            Ok(reference) => builds
                .wavec(&args.wavec, &args.flag, subjects.iter().all(Subject::is_shader))?
                .map(|code| (reference, code))
                .map_err(|why| (Verdict::WavecRefuses, why)),
        };
        let (reference, candidate) = match pair {
            Ok(pair) => pair,
            Err((verdict, reason)) => {
                report(verdict, "*", &reason);
                verdicts.extend(subjects.iter().map(|subject| (subject.name.clone(), verdict)));
                continue;
            }
        };
        let judges = Judges::new(&builds, text, subjects);
        for subject in subjects {
            let seeds = 0..Style::ALL.len() as u64;
            let judge = |seed| judges.judge(subject, seed, &reference, &candidate);
            let trials = seeds.map(|seed| match judge(seed) {
                first @ (Verdict::Undefined, _) => {
                    std::cmp::max_by_key(judge(seed + Style::ALL.len() as u64), first, |trial| trial.0)
                }
                other => other,
            });
            let (verdict, detail) = trials.rev().max_by_key(|trial| trial.0).expect("there is a style");
            report(verdict, &subject.name, &detail);
            verdicts.push((subject.name.clone(), verdict));
        }
    }
    Ok(verdicts)
}
