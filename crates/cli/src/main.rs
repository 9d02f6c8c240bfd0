//! The `wavec` command: arguments, files, terminals and editors.
//!
//! This crate must not know how anything is computed.

#![cfg_attr(all(has_linker_scripts, not(test)), no_main)]

mod build;
mod check;
#[cfg(all(has_linker_scripts, not(test)))]
mod code_pages;
#[cfg(all(has_linker_scripts, not(test)))]
mod entry;
mod explain;
mod failure;
mod heap;
mod llc;
mod llvm_flags;
mod lsp;
mod opt;
mod options;
mod output;
mod places;
mod report;
mod run;
mod shell;
mod sources;
mod tune;
mod watch;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use tracing::level_filters::LevelFilter;

#[global_allocator]
static ALLOCATOR: heap::Heap = heap::Heap;

const EXAMPLES: &str = "\
Examples:
  wavec build saxpy.ll --mcpu gfx942            Compile to saxpy.hsaco
  wavec build saxpy.ll --emit asm -o -          Show the assembly
  wavec report saxpy.ll --mcpu gfx942           Registers, occupancy and waits, with their causes
  wavec watch saxpy.ll --run saxpy.toml         Rebuild and rerun at every save
  wavec tune saxpy.ll saxpy.toml                Find the best compile options

Set WAVEC_LOG=info to see which functions compile, and WAVEC_LOG=debug for every query.";

/// An incremental compiler from LLVM IR text to AMD GPU code
#[derive(Parser)]
#[command(name = "wavec", version, defer = true, after_help = EXAMPLES)]
enum Command {
    /// Compile IR to a code object, an object file or assembly
    Build(build::Args),
    /// Build at every save
    Watch(watch::Args),
    /// Parse and verify IR for any target
    Check(check::Args),
    /// Run a kernel on the emulator and compare its results
    Run(run::Args),
    /// Say why a value or a branch is divergent
    Explain(explain::Args),
    /// Serve an editor through the Language Server Protocol, on standard input and output
    Lsp(lsp::Args),
    /// Show registers, occupancy, spills and waits, with their causes
    Report(report::Args),
    /// Sweep compile options and rank the variants
    Tune(tune::Args),
    /// Compile with the flags and defaults of LLVM's llc
    Llc(Verbatim),
    /// Run single passes and analyses with the flags of LLVM's opt
    Opt(Verbatim),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// Arguments in LLVM's style, which the command reads itself.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
struct Verbatim {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

fn main() -> ExitCode {
    let mut args: Vec<OsString> = std::env::args_os().collect();
    // Through a link named `llc` or `opt-22`, the link's name is the command.
    let program = args.first().and_then(|path| Path::new(path).file_stem()?.to_str()?.split('-').next());
    if let Some(command @ ("llc" | "opt")) = program {
        args.insert(1, command.into());
    }
    let prints_stages = args.iter().any(|arg| arg.to_string_lossy().starts_with("--print-after"));
    let level = std::env::var("WAVEC_LOG").ok().map(|level| level.parse().unwrap_or(LevelFilter::DEBUG));
    if let Some(level) = level.or(prints_stages.then_some(LevelFilter::WARN)) {
        let log = tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr);
        log.without_time().with_level(false).with_target(false).init();
    }
    failure::exit_code(|| dispatch(Command::parse_from(args)))
}

fn dispatch(command: Command) -> Result<ExitCode> {
    match command {
        Command::Build(args) => build::run(args),
        Command::Watch(args) => watch::run(args),
        Command::Check(args) => check::run(args),
        Command::Run(args) => run::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Lsp(args) => lsp::run(args),
        Command::Report(args) => report::run(args),
        Command::Tune(args) => tune::run(args),
        Command::Llc(Verbatim { args }) => llc::run(args),
        Command::Opt(Verbatim { args }) => opt::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "wavec", &mut script);
            output::print(script).map(|()| ExitCode::SUCCESS)
        }
    }
}
