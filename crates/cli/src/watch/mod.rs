//! `wavec watch`: builds at every save, and says what the edit did.

mod changes;
mod reload;
mod saves;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use wavec_codegen::module::{Program, compilations};

use self::changes::{Change, Figures};
use self::saves::Saves;
use crate::build::{self, Emit};
use crate::failure::{self, Failure};
use crate::output;
use crate::run::Launch;
use crate::sources::Sources;

const EXAMPLES: &str = "\
Examples:
  wavec watch saxpy.ll --mcpu gfx942
  wavec watch saxpy.ll --run saxpy.toml
  wavec watch saxpy.ll --exec './benchmark \"$WAVEC_OUTPUT\"'";

/// A line for people names no more functions than this.
const MOST_NAMED: usize = 6;

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print one line of JSON for each save
    #[arg(long)]
    json: bool,
    /// After each build, run this launch on the emulator, check its results and show its modelled cycles
    #[arg(long, value_name = "LAUNCH.toml")]
    run: Option<PathBuf>,
    /// After each good build, run this shell command, with the output's path in $WAVEC_OUTPUT
    #[arg(long, value_name = "CMD")]
    exec: Option<String>,
    #[command(flatten)]
    build: build::Args,
}

/// What one save led to.
#[derive(Default)]
struct Outcome {
    recompiled: Vec<&'static str>,
    changes: Vec<Change>,
    milliseconds: f64,
    cycles: Option<u64>,
    /// The launch expects some results.
    is_checked: bool,
}

struct Session {
    args: Args,
    output: PathBuf,
    sources: Sources,
    program: Program,
    figures: Figures,
    /// How many functions had been compiled at the last good build.
    compiled: u64,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let build::Args { files, emit, output, compile } = &args.build;
    let inputs: Vec<PathBuf> = files.iter().chain(&args.run).cloned().collect();
    let output = emit.output_path(output.as_deref(), &inputs)?;
    if files.iter().chain([&output]).any(|path| path == Path::new("-")) {
        return Err(Failure::Usage("watch needs files, not standard input or output".into()).into());
    }
    if args.run.is_some() && *emit != Emit::Hsaco {
        return Err(Failure::Usage(
            "--run needs a linked code object, so it goes only with --emit hsaco".into(),
        )
        .into());
    }
    let (settings, count) = (compile.settings()?, files.len());
    let saves = Saves::of(&inputs)?;
    let mut start = Instant::now();
    let sources = Sources::load_editable(files)?;
    let program = sources.program(settings);
    let mut session = Session { args, output, sources, program, figures: Figures::default(), compiled: 0 };
    // A file that could not be read stays here, so that no build uses its old text.
    let mut stale = Vec::new();
    loop {
        let mut outcome = Outcome::default();
        // While the old output is open, the system puts off freeing it, which can take a millisecond.
        let old_output =
            (cfg!(unix) && session.output.is_file()).then(|| std::fs::File::open(&session.output));
        let result = failure::guard(|| session.rebuild(&mut stale, start, &mut outcome));
        session.announce(&outcome, result.as_ref().err())?;
        drop(old_output);
        if let (Ok(()), Some(command)) = (result, &session.args.exec) {
            _ = execute(command, &session.output).map_err(|error| failure::report(&error));
        }
        stale.extend(saves.wait()?.into_iter().filter(|&index| index < count));
        start = Instant::now();
    }
}

impl Session {
    fn rebuild(&mut self, stale: &mut Vec<usize>, start: Instant, outcome: &mut Outcome) -> Result<()> {
        let mut is_small = self.compiled > 0;
        while let Some(&index) = stale.last() {
            is_small &= reload::reload(&mut self.sources, index)?;
            stale.pop();
        }
        // Handing one function to other threads only adds their latency, which is large on a busy machine.
        let jobs = if is_small { 1 } else { self.args.build.compile.jobs };
        let (bytes, module) = self.args.build.emit.produce(&self.sources, self.program, jobs)?;
        output::write(&self.output, &bytes)?;
        outcome.milliseconds = start.elapsed().as_secs_f64() * 1e3;
        if let Some(module) = module {
            let fresh = module.functions().filter(|(_, function)| function.compiled.serial >= self.compiled);
            outcome.recompiled = fresh.map(|(symbol, _)| symbol.name.get()).collect();
            outcome.changes = self.figures.update(&module);
        }
        self.compiled = compilations();
        let Some(path) = &self.args.run else { return Ok(()) };
        let launch = Launch::read(path)?;
        let mut dispatch = launch.dispatch.clone();
        let cycles = wavec_emulator::machine::run(&bytes, &mut dispatch)?.cycles;
        outcome.cycles = Some(cycles);
        outcome.changes.extend(self.figures.update_cycles(&dispatch.kernel, cycles));
        outcome.is_checked = launch.checked() > 0;
        launch.check(&dispatch)
    }

    fn announce(&self, outcome: &Outcome, error: Option<&anyhow::Error>) -> Result<()> {
        let Outcome { recompiled, changes, milliseconds, cycles, is_checked } = outcome;
        error.map(failure::report);
        if self.args.json {
            let line = json!({
                "ok": error.is_none(),
                "recompiled": recompiled,
                "milliseconds": milliseconds,
                "changes": changes,
                "cycles": cycles,
                "error": error.map(|error| format!("{error:#}")),
            });
            return output::print(format!("{line}\n"));
        }
        let path = self.output.display();
        if *milliseconds == 0.0 {
            return output::print(format!("{path} is as it was\n"));
        }
        let names = match recompiled.len() {
            0 => "nothing".to_owned(),
            1..=MOST_NAMED => recompiled
                .iter()
                .map(|name| format!("@{}", name.escape_debug()))
                .collect::<Vec<_>>()
                .join(", "),
            count => format!("{count} functions"),
        };
        let mut text =
            format!("{path}: compiled {names} in {milliseconds:.1} ms\n{}", changes::describe(changes));
        if let (Some(cycles), None) = (cycles, error) {
            let verdict =
                if *is_checked { "results are right" } else { "the launch file expects no results" };
            text += &format!("  {cycles} modelled cycles; {verdict}\n");
        }
        output::print(text)
    }
}

/// The command's output goes to standard error, which leaves standard output to the JSON lines.
fn execute(command: &str, output: &Path) -> Result<()> {
    let status = crate::shell::command(command, output).stdout(std::io::stderr()).status();
    let status = status.with_context(|| format!("cannot run `{command}`"))?;
    ensure!(status.success(), "`{command}` ended with {status}");
    Ok(())
}
