//! `wavec run`: runs a kernel on the emulator or the interpreter, and compares its results.

mod array;
mod init;
mod launch;
mod profile;
pub mod samples;

use std::collections::HashSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use annotate_snippets::{Group, Level};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::json;
use wavec_analysis::db::bodies;
use wavec_codegen::link::Module;
use wavec_codegen::module::{self, Format, Program, Settings};
use wavec_emulator::dispatch::Dispatch;
use wavec_emulator::interpreter;
use wavec_emulator::machine::{self, CodeObject};
use wavec_emulator::memory::Memory;

use crate::failure::{self, Failure};
use crate::options::CompileOptions;
use crate::output;
use crate::places::Places;
use crate::sources::Sources;
pub use launch::Launch;
use profile::Profile;

const EXAMPLES: &str = "\
Examples:
  wavec run saxpy.ll saxpy.toml --init                     Write a launch file to start from
  wavec run saxpy.ll saxpy.toml --mcpu gfx942 --profile    Show what each line costs
  wavec run saxpy.hsaco saxpy.toml --save results          Keep the buffers";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// LLVM IR text, or a linked code object
    #[arg(value_name = "FILE.{ll,hsaco}")]
    file: PathBuf,
    /// The kernel, its grid, its arguments and the expected results
    #[arg(value_name = "LAUNCH.toml")]
    launch: PathBuf,
    /// Interpret the IR instead of compiling it
    #[arg(long)]
    interpret: bool,
    /// Print the counts and the differences as JSON
    #[arg(long)]
    json: bool,
    /// Show executions, active lanes, cycles and stalls for each IR line, or each instruction of a code object
    #[arg(long, conflicts_with = "interpret")]
    profile: bool,
    /// Write the buffers into this folder after the run
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Write the launch file from the kernel's signature, with generated buffers, instead of running
    #[arg(long, value_name = "KERNEL", require_equals = true, conflicts_with_all = ["interpret", "json", "profile", "save"])]
    init: Option<Option<String>>,
    #[command(flatten)]
    compile: CompileOptions,
}

/// What a run has counted. The interpreter counts IR instructions, and no cycles.
#[derive(Serialize)]
struct Counts {
    instructions: u64,
    cycles: Option<u64>,
    #[serde(flatten)]
    profile: Option<Profile>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let is_object = is_elf(&args.file);
    if is_object && (args.interpret || args.init.is_some()) {
        return Err(Failure::Usage("--interpret and --init take IR, not a code object".into()).into());
    }
    if let Some(kernel) = &args.init {
        let sources = checked_sources(&args)?;
        let name = init::write_launch(&*sources.db, sources.files[0], kernel.as_deref(), &args.launch)?;
        output::print(format!("wrote {} for `{name}`\n", args.launch.display()))?;
        return Ok(ExitCode::SUCCESS);
    }
    let launch = Launch::read(&args.launch)?;
    let mut dispatch = launch.dispatch.clone();
    let counts = if args.interpret {
        interpret(&args, &mut dispatch)
    } else {
        emulate(&args, is_object, &mut dispatch)
    }?;
    if let Some(folder) = &args.save {
        save(&launch, &dispatch, folder)?;
    }
    let differences = launch.differences(&dispatch);
    differences.iter().for_each(|line| failure::show(&[Group::with_title(Level::ERROR.primary_title(line))]));
    output::print(if args.json {
        as_json(&counts, &differences)
    } else {
        as_text(&counts, &launch, differences.len())
    })?;
    Ok(if differences.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A pipe counts as IR, since looking at it would use its first bytes up.
fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    path.is_file()
        && fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"\x7fELF"
}

fn checked_sources(args: &Args) -> Result<Sources> {
    let sources = Sources::load(std::slice::from_ref(&args.file))?;
    sources.check(args.compile.jobs)?;
    Ok(sources)
}

/// Compiles the kernel alone. If there is none of that name, the emulator says which there are.
fn build<'a>(
    sources: &'a Sources,
    options: &CompileOptions,
    kernel: &str,
) -> Result<(&'a Sources, Program, Module<'a>)> {
    let only = Some(kernel.into()).filter(|&name| sources.files[0].global(&*sources.db, name).is_some());
    let program = sources.program(Settings { only, ..options.settings()? });
    Ok((sources, program, sources.build(program, Format::Linked, options.jobs)?))
}

fn emulate(args: &Args, is_object: bool, dispatch: &mut Dispatch) -> Result<Counts> {
    let sources = (!is_object).then(|| Sources::load(std::slice::from_ref(&args.file))).transpose()?;
    let built =
        sources.as_ref().map(|sources| build(sources, &args.compile, &dispatch.kernel)).transpose()?;
    let bytes = match &built {
        Some((_, _, module)) => module.executable(),
        None => fs::read(&args.file).with_context(|| format!("cannot read {}", args.file.display()))?,
    };
    let code = CodeObject::parse(&bytes).with_context(|| format!("cannot load {}", args.file.display()))?;
    if let Some(wanted) = args.compile.mcpu {
        ensure!(
            wanted.name() == code.target.name(),
            "{} is for {}, not {}",
            args.file.display(),
            code.target.name(),
            wanted.name()
        );
    }
    let stats = machine::run_in(&code, dispatch, &mut Memory::default())?;
    let profile = args.profile.then(|| match &built {
        Some((sources, program, module)) => {
            Profile::by_line(&stats, &code, &Places::new(sources), *program, module)
        }
        None => Ok(Profile::by_instruction(&stats, &code)),
    });
    let profile = profile.transpose()?;
    Ok(Counts { instructions: stats.instructions, cycles: Some(stats.cycles), profile })
}

fn interpret(args: &Args, dispatch: &mut Dispatch) -> Result<Counts> {
    let sources = checked_sources(args)?;
    let (db, settings) = (&*sources.db, args.compile.settings()?);
    let bodies = bodies(db, sources.files[0]);
    let options = match module::platform(db, sources.program(settings)) {
        Ok(platform) => interpreter::Options {
            legacy_implicit_arguments: platform.code_object_version < 5,
            ..interpreter::Options::of(platform.target)
        },
        // IR that names no GPU can still be interpreted.
        Err(_) => interpreter::Options { wave_size: args.compile.wave.unwrap_or(64), ..Default::default() },
    };
    Ok(Counts { instructions: interpreter::run(&bodies, &options, dispatch)?, cycles: None, profile: None })
}

/// A buffer keeps its file's name unless two share one. Undefined bits are saved as the garbage they hold.
fn save(launch: &Launch, finished: &Dispatch, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let mut taken = HashSet::new();
    let mut files = Vec::new();
    for (file, buffer) in launch.results(finished) {
        let mut path = folder.join(file.path.file_name().unwrap_or_default());
        while !taken.insert(path.clone()) {
            path = path.with_extension(format!("{}.npy", file.argument));
        }
        files.push((
            output::choose_path(Some(&path), &launch.inputs, "npy")?,
            [&file.header[..], &buffer.bytes].concat(),
        ));
    }
    files.iter().try_for_each(|(path, bytes)| output::write(path, bytes))
}

fn as_json(counts: &Counts, differences: &[String]) -> String {
    #[derive(Serialize)]
    struct Object<'a> {
        ok: bool,
        differences: &'a [String],
        #[serde(flatten)]
        counts: &'a Counts,
    }
    format!("{}\n", json!(Object { ok: differences.is_empty(), differences, counts }))
}

fn as_text(counts: &Counts, launch: &Launch, wrong: usize) -> String {
    let table = counts.profile.as_ref().map(Profile::to_string).unwrap_or_default();
    let cost = match counts.cycles {
        Some(cycles) => format!("{} instructions, {cycles} modelled cycles", counts.instructions),
        None => format!("{} IR instructions", counts.instructions),
    };
    let verdict = match launch.checked() {
        0 => "the launch file expects no results".into(),
        checked => format!("{} of {checked} checked buffers as expected", checked - wrong),
    };
    format!("{table}{}: {cost}; {verdict}\n", launch.dispatch.kernel)
}
