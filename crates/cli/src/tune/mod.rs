//! `wavec tune`: sweeps compile options and ranks the variants.

mod ranking;
mod search;
mod sweep;
mod trial;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use self::trial::Trials;
use crate::options::CompileOptions;
use crate::output;
use crate::places::Places;
use crate::run::Launch;
use crate::sources::Sources;

const EXAMPLES: &str = "\
Examples:
  wavec tune stencil.ll stencil.toml --mcpu gfx942
  wavec tune stencil.ll stencil.toml --measure './benchmark \"$WAVEC_OUTPUT\"'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// LLVM IR text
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

pub fn run(args: Args) -> Result<ExitCode> {
    let (sources, launch) = (Sources::load(std::slice::from_ref(&args.file))?, Launch::read(&args.launch)?);
    wavec_codegen::module::start_threads(args.compile.jobs);
    let trials = Trials::new(&sources.files, &launch, args.measure.as_deref());
    let outcome = sweep::sweep(trials, &Places::new(&sources), &args.compile)?;
    output::print(if args.json { outcome.json() } else { outcome.table(args.measure.is_some()) })?;
    Ok(ExitCode::SUCCESS)
}
