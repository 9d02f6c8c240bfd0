//! `wavec run`: runs a kernel on the emulator or the interpreter, and compares its results.

mod array;
mod launch;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::json;
use wavec_emulator::machine;

pub use launch::Launch;

#[derive(clap::Args)]
pub struct Args {
    /// LLVM IR text, or a linked code object
    file: PathBuf,
    /// The launch file: the kernel, its grid, its arguments and the expected results
    launch: PathBuf,
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let launch = Launch::read(&args.launch)?;
    let bytes = std::fs::read(&args.file).with_context(|| format!("cannot read {}", args.file.display()))?;
    let mut dispatch = launch.dispatch.clone();
    let stats = machine::run(&bytes, &mut dispatch)?;
    let differences = launch.differences(&dispatch);
    differences.iter().for_each(|difference| eprintln!("error: {difference}"));
    if args.json {
        println!("{}", json!({"instructions": stats.instructions, "cycles": stats.cycles}));
    }
    Ok(if differences.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
