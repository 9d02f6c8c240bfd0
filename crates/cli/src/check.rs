//! `wavec check`: parses and verifies IR.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::sources::Sources;

const EXAMPLES: &str = "\
Examples:
  wavec check kernel.ll library.ll";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// LLVM IR text, or - for standard input
    #[arg(required = true, value_name = "FILE.ll")]
    files: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    Sources::load(&args.files)?.check(0)?;
    Ok(ExitCode::SUCCESS)
}
