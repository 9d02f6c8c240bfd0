//! `wavec report`: registers, occupancy, spills, divergence and waits, each with its cause.

mod causes;
mod facts;
mod html;
mod subject;
mod text;

pub use causes::budget as budget_cause;
pub use subject::subjects;
pub use text::counted;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use wavec_codegen::module::Format;

use self::facts::FunctionReport;
use self::text::Detail;
use crate::options::CompileOptions;
use crate::places::Places;
use crate::sources::Sources;
use crate::{failure, output};

const EXAMPLES: &str = "\
Examples:
  wavec report stencil.ll --mcpu gfx942
  wavec report stencil.ll --html stencil.html
  wavec report stencil.ll --json --max-vgprs 96 --no-spills";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// LLVM IR text, or - for standard input. Later files are libraries
    #[arg(required = true, value_name = "FILE.ll")]
    files: Vec<PathBuf>,
    /// Print JSON, with every finding
    #[arg(long)]
    json: bool,
    /// Write a page with the IR and the assembly side by side, register pressure and control flow
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Report on this function alone
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// List every finding, not only the first of each kind
    #[arg(long)]
    all: bool,
    /// Fail if a kernel needs more vector registers than this
    #[arg(long, value_name = "N")]
    max_vgprs: Option<u32>,
    /// Fail if a SIMD holds fewer waves of a kernel than this
    #[arg(long, value_name = "N")]
    min_occupancy: Option<u32>,
    /// Fail if a function spills registers
    #[arg(long)]
    no_spills: bool,
    #[command(flatten)]
    compile: CompileOptions,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let page =
        args.html.as_deref().map(|path| output::choose_path(Some(path), &args.files, "html")).transpose()?;
    let sources = Sources::load(&args.files)?;
    let program = sources.program(args.compile.settings()?);
    let module = sources.build(program, Format::Inspected, args.compile.jobs)?;
    let (places, only) =
        (Places::new(&sources), args.function.as_ref().map(|name| name.trim_start_matches('@')));
    let functions =
        subjects(&places, program, &module, args.compile.jobs, |name| only.is_none_or(|only| only == name))?;
    if let (Some(name), true) = (only, functions.is_empty()) {
        bail!("the code object has no function `@{name}`");
    }
    let reports: Vec<_> = functions.iter().map(FunctionReport::new).collect();
    if let Some(path) = &page {
        output::write(path, html::page(&functions, &reports)?.as_bytes())?;
    }
    if args.json {
        let target = module.platform.target.to_string();
        output::print(format!("{}\n", serde_json::json!({"target": target, "functions": reports})))?;
    } else if page.is_none() {
        output::print(text::describe(&reports, if args.all { Detail::All } else { Detail::Short }))?;
    }
    let breaches: Vec<_> = reports.iter().flat_map(|report| args.breaches(report)).collect();
    breaches.iter().for_each(|breach| _ = failure::report(&anyhow!("{breach}")));
    Ok(if breaches.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Args {
    fn breaches(&self, report: &FunctionReport) -> impl Iterator<Item = String> {
        let (name, vgprs, spills) =
            (&report.name, report.total_vgprs, report.spilled_vgprs + report.spilled_sgprs);
        let too_many = self.max_vgprs.filter(|&most| vgprs > most);
        let too_few = self.min_occupancy.zip(report.occupancy).filter(|(fewest, waves)| waves < fewest);
        let breaches = [
            too_many.map(|most| format!("`@{name}` needs {vgprs} VGPRs, and --max-vgprs is {most}")),
            too_few.map(|(fewest, waves)| {
                format!("`@{name}` has an occupancy of {waves}, and --min-occupancy is {fewest}")
            }),
            (self.no_spills && spills > 0)
                .then(|| format!("`@{name}` spills {spills} registers, and --no-spills is set")),
        ];
        breaches.into_iter().flatten()
    }
}
