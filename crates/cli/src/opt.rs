//! `wavec opt`: single passes and analyses behind the flags and formats of LLVM's `opt`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use wavec_analysis::db::{self, Diagnostic, SourceFile};
use wavec_analysis::print::{self, ModuleOptions};
use wavec_codegen::module::{self, Problem, Settings};
use wavec_codegen::optimize::{Pass, UnrollOptions, run_passes};

use crate::explain::Printer;
use crate::llvm_flags::{Invocation, usage};
use crate::output;
use crate::sources::Sources;

const HELP: &str = "\
Usage: wavec opt [FLAGS] [FILE.ll]

  -passes=LIST       Passes and analyses to run, in order; or each as a flag, such as -loop-unroll
  -mtriple=TRIPLE, -mcpu=CPU, -mattr=LIST
  -S                 Write IR text, which is the only format
  -o OUT             [default: standard output]
  -disable-output
  -unroll-threshold=N, -unroll-count=N

Analyses, which print to standard error: print<uniformity>, print<domtree>, print<loops>
";

/// Flags that turn off, or tune, ways of unrolling that wavec takes only when a loop asks.
const IGNORED: [&str; 4] =
    ["unroll-allow-partial", "unroll-max-iteration-count-to-analyze", "unroll-peel-count", "unroll-runtime"];

#[derive(Clone, Copy)]
enum Step {
    Transform(Pass),
    Print(Printer),
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let Invocation { input, output, settings, triple, others } = Invocation::parse(args)?;
    let mut unroll = UnrollOptions::default();
    let (mut steps, mut is_written) = (Vec::new(), true);
    for flag in others {
        let number = || flag.text()?.parse::<u32>().map_err(|_| flag.bad_value());
        match &*flag.name {
            "h" | "help" => {
                let names = Pass::NAMES.map(|(name, _)| name).join("\n  ");
                return output::print(format!("{HELP}\nPasses:\n  {names}\n")).map(|()| ExitCode::SUCCESS);
            }
            "version" => {
                return output::print(concat!("wavec ", env!("CARGO_PKG_VERSION"), "\n"))
                    .map(|()| ExitCode::SUCCESS);
            }
            "S" => {}
            "disable-output" => is_written = !flag.is_on()?,
            "passes" | "p" => steps.extend(parse_pipeline(flag.text()?)?),
            "unroll-threshold" => unroll.threshold = number()?,
            "unroll-count" => unroll.factor = Some(number()?),
            name if IGNORED.contains(&name) => {}
            name => steps.push(Step::Transform(Pass::from_name(name).ok_or_else(|| flag.unknown())?)),
        }
    }

    let inputs = [input];
    let output = output::choose_path(output.as_deref().or(Some(Path::new("-"))), &inputs, "ll")?;
    let mut sources = Sources::load(&inputs)?;
    sources.check(0)?;
    let options =
        ModuleOptions { triple: triple.as_deref(), target_cpu: settings.target.map(|target| target.name()) };
    let mut passes = Vec::new();
    for step in steps {
        match step {
            Step::Transform(pass) => passes.push(pass),
            Step::Print(printer) => {
                // An analysis quotes the text, so it needs that of the passes before it.
                if !passes.is_empty() {
                    let text =
                        transform(&sources, &settings, &std::mem::take(&mut passes), unroll, &options)?;
                    sources.files[0] = SourceFile::load(&mut *sources.db, text);
                }
                let report = printer.print(&*sources.db, sources.files[0], settings.target);
                std::io::stderr().write_all(report.as_bytes())?;
            }
        }
    }
    if is_written || !passes.is_empty() {
        let text = transform(&sources, &settings, &passes, unroll, &options)?;
        if is_written {
            output::write(&output, text.as_bytes())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Reads a list such as `function(instcombine<no-verify-fixpoint>,loop(licm)),print<loops>`. Every
/// pass works on functions and has no parameters, so both kinds of bracket add nothing.
fn parse_pipeline(text: &str) -> Result<Vec<Step>> {
    let names =
        text.split(',').map(|item| item.rsplit('(').next().unwrap_or(item).trim_end_matches(')').trim());
    let step = |name: &str| {
        let pass = Pass::from_name(name.split('<').next().unwrap_or(name));
        let step = Printer::parse(name).map(Step::Print).or(pass.map(Step::Transform));
        step.ok_or_else(|| usage(format!("unknown pass `{name}`; `wavec opt -help` lists the passes")))
    };
    names.filter(|name| !matches!(*name, "" | "verify")).map(step).collect()
}

/// The module's text after the passes. Their remarks are shown as warnings.
fn transform(
    sources: &Sources,
    settings: &Settings,
    passes: &[Pass],
    unroll: UnrollOptions,
    options: &ModuleOptions,
) -> Result<String> {
    let (db, file, program) = (&*sources.db, sources.files[0], sources.program(settings.clone()));
    let (mut bodies, mut problems) = (HashMap::new(), Vec::new());
    for &item in file.globals(db).iter().filter(|_| !passes.is_empty()) {
        let Some(mut body) = db::body(db, item).filter(|body| !body.blocks.is_empty()).cloned() else {
            continue;
        };
        let context = module::setup(db, program, item).map(|setup| &setup.context);
        for remark in run_passes(&mut body, passes, context, unroll) {
            let span = remark.origin.and_then(|origin| db::origin_span(db, file, origin));
            let diagnostic =
                Diagnostic::warning(span.unwrap_or_else(|| db::name_span(db, item)), remark.message);
            problems.push(Problem { file: Some(file), diagnostic, is_internal: false });
        }
        bodies.insert(item, body);
    }
    sources.report(&problems)?;
    Ok(print::module(db, file, options, |item| bodies.get(&item)))
}
