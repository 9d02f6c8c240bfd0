//! Runs every kernel and function under a folder as `llc` and as wavec compile it, and compares.

mod builds;
mod comparison;
mod inputs;
mod source;
mod trial;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use wavec_analysis::db::{Database, SourceFile, body};
use wavec_analysis::ir::{Body, Type};
use wavec_emulator::FaultKind;
use wavec_emulator::machine::CodeObject;
use wavec_emulator::memory::Memory;

use builds::Builds;
use comparison::Agreement;
use inputs::Style;
use source::for_hsa;
use trial::{Runner, Subject};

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
    /// Also say why each function was not compared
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
    Open,
    Same,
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
            Verdict::Open => "set aside: by the interpreter, the IR leaves the result open or means ours",
            Verdict::Same => "the same",
            Verdict::Close => "the same but for float rounding, signs of zeros or NaN bits",
            Verdict::Different => "DIFFERENT",
        }
    }
}

pub fn run(args: Args) -> Result<()> {
    let cache = Path::new("target/differential");
    fs::create_dir_all(cache)?;
    let files = crate::ir_files::under(&args.paths)?;
    let files: Vec<_> = files.iter().skip(args.skip).step_by(args.every.get()).collect();
    let verdicts: Vec<Vec<Verdict>> =
        files.par_iter().map(|file| compare_file(&args, cache, file)).collect::<Result<_>>()?;
    let mut counts = BTreeMap::new();
    verdicts.iter().flatten().for_each(|&verdict| *counts.entry(verdict).or_insert(0) += 1);
    println!("{} files on {}; a function counts once for each GPU", files.len(), args.cpus.join(", "));
    counts.iter().rev().for_each(|(verdict, count)| println!("{count:7} {}", verdict.meaning()));
    ensure!(!counts.contains_key(&Verdict::Different), "some functions differ");
    Ok(())
}

fn subjects(text: &str) -> Vec<Subject> {
    let mut db = Database::default();
    let file = SourceFile::load(&mut db, text);
    let subject = |&item| {
        let body = body(&db, item)?;
        let is_used = |ty: &Type| body.insts.values().any(|inst| inst.ty.scalar() == *ty);
        let floats = [Type::F16, Type::BF16, Type::F32, Type::F64].into_iter().filter(is_used).collect();
        let global = body.global.get();
        (!global.linkage.is_local()).then_some(Subject {
            name: global.name.get().into(),
            signature: global.signature()?,
            floats,
        })
    };
    file.globals(&db).iter().filter_map(subject).collect()
}

fn compare_file(args: &Args, cache: &Path, path: &Path) -> Result<Vec<Verdict>> {
    let text = for_hsa(&String::from_utf8_lossy(&fs::read(path)?));
    let subjects = subjects(&text);
    let mut verdicts = Vec::new();
    for cpu in &args.cpus {
        let builds = Builds::new(cache, &text, cpu)?;
        let report = |verdict: Verdict, name: &str, detail: &str| {
            if verdict == Verdict::Different || args.verbose && verdict < Verdict::Same {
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
                .wavec(&args.wavec, &args.flag)?
                .map(|code| (reference, code))
                .map_err(|why| (Verdict::WavecRefuses, why)),
        };
        let (reference, candidate) = match pair {
            Ok(pair) => pair,
            Err((verdict, reason)) => {
                report(verdict, "*", &reason);
                verdicts.extend(subjects.iter().map(|_| verdict));
                continue;
            }
        };
        let judges = Judges {
            builds: &builds,
            text: &text,
            subjects: &subjects,
            unoptimized: OnceCell::new(),
            bodies: OnceCell::new(),
        };
        for subject in &subjects {
            let seeds = 0..Style::ALL.len() as u64;
            let trials = seeds.map(|seed| judges.judge(subject, seed, &reference, &candidate));
            let (verdict, detail) = trials.rev().max_by_key(|trial| trial.0).expect("there is a style");
            report(verdict, &subject.name, &detail);
            verdicts.push(verdict);
        }
    }
    Ok(verdicts)
}

/// The judges of a difference, which are prepared only once there is one.
struct Judges<'a> {
    builds: &'a Builds<'a>,
    text: &'a str,
    subjects: &'a [Subject],
    unoptimized: OnceCell<Option<CodeObject>>,
    bodies: OnceCell<Vec<Body>>,
}

impl Judges<'_> {
    fn judge(
        &self,
        subject: &Subject,
        seed: u64,
        reference: &CodeObject,
        candidate: &CodeObject,
    ) -> (Verdict, String) {
        let expected = match subject.run(Runner::Reference(reference), seed) {
            Ok(memory) => memory,
            Err(fault) => return (Verdict::CannotRun, fault.to_string()),
        };
        let got = subject.run(Runner::Candidate(candidate), seed);
        let difference = match got.as_ref().map(|got| subject.compare(&expected, got)) {
            Ok(Agreement::Exact) => return (Verdict::Same, String::new()),
            Ok(Agreement::Close) => return (Verdict::Close, String::new()),
            Ok(Agreement::Different(difference)) => difference,
            Err(fault) if fault.kind() == FaultKind::Unsupported => {
                return (Verdict::CannotRun, fault.to_string());
            }
            Err(fault) => fault.to_string(),
        };
        let agree =
            |want: &Memory, got: &Memory| !matches!(subject.compare(want, got), Agreement::Different(_));
        let detail = |judge: &str| format!("{:?} inputs, {judge}: {difference}", Style::of(seed));
        let interpreter_says = match subject.run(Runner::Interpreter(self.bodies(), reference.target), seed) {
            Ok(meant) if got.is_ok_and(|got| agree(&meant, &got)) => {
                return (Verdict::Open, detail("as interpreted"));
            }
            Ok(meant) if agree(&meant, &expected) => {
                return (Verdict::Different, detail("against the interpreter too"));
            }
            Ok(_) => "the interpreter differs from both",
            Err(fault) if matches!(fault.kind(), FaultKind::Unsupported | FaultKind::Invalid) => {
                "not interpreted"
            }
            Err(fault) => return (Verdict::Open, detail(fault.message())),
        };
        let unoptimized = self.unoptimized.get_or_init(|| self.builds.llc("O0").ok()?.ok());
        let is_disputed = unoptimized.as_ref().is_some_and(|code| {
            !subject.run(Runner::Candidate(code), seed).is_ok_and(|other| agree(&expected, &other))
        });
        (if is_disputed { Verdict::LlcDisagrees } else { Verdict::Different }, detail(interpreter_says))
    }

    fn bodies(&self) -> &[Body] {
        self.bodies.get_or_init(|| {
            let mut db = Database::default();
            let wrappers: String = self.subjects.iter().map(Subject::wrapper).collect();
            let file = SourceFile::load(&mut db, format!("{}{wrappers}", self.text));
            wavec_analysis::db::bodies(&db, file)
        })
    }
}
