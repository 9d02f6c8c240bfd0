//! `cargo xtask bench`: wavec's time beside that of `llc -O3`, cold and after an edit, in one run.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::commands::{self, output_of};
use crate::{ir_files, root};

#[derive(clap::Args)]
pub struct Args {
    /// IR files or folders [default: examples/]. A file with a launch file beside it is tuned too
    files: Vec<PathBuf>,
    #[arg(long, default_value = "gfx1100")]
    mcpu: String,
    /// The program to time [default: a fresh release build]
    #[arg(long)]
    wavec: Option<PathBuf>,
    #[arg(long, default_value = "llc-22")]
    llc: PathBuf,
    /// Each figure is the median of this many runs
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
}

pub fn run(args: Args) -> Result<()> {
    let wavec = commands::wavec(args.wavec.clone())?;
    let examples = [root().join("examples")];
    let files = ir_files::under(if args.files.is_empty() { &examples } else { &args.files })?;
    ensure!(!files.is_empty(), "there is no IR file to time");
    let bench = Bench { args, wavec, folder: tempfile::tempdir()? };
    println!(
        "Wall-clock milliseconds on {}, whole process, one thread. Ratios are to llc.\n",
        bench.args.mcpu
    );
    println!(
        "| File | KiB | llc -O3 | build | ratio | edit | ratio | report | tune | variants/s |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|"
    );
    let ratios = files.iter().map(|file| bench.row(file).with_context(|| file.display().to_string()));
    let logarithms = ratios.map(|ratio| Ok(ratio?.ln())).sum::<Result<f64>>()?;
    println!("\nGeometric mean of the cold ratios: {:.1}x", (logarithms / files.len() as f64).exp());
    crate::editor_latency::report(&bench.wavec, &files[0])
}

struct Bench {
    args: Args,
    wavec: PathBuf,
    folder: tempfile::TempDir,
}

impl Bench {
    /// Prints a file's figures, and returns its cold ratio.
    fn row(&self, file: &Path) -> Result<f64> {
        let output = self.folder.path().join("timed.o");
        let mut llc = Command::new(&self.args.llc);
        llc.args(["-mtriple=amdgcn-amd-amdhsa", "-O3", "-filetype=obj", "-mcpu", &self.args.mcpu]).arg(file);
        let llc = self.time(llc.arg("-o").arg(&output))?;
        let cold = self.time(self.wavec("build", file).args(["--emit", "obj", "-o"]).arg(&output))?;
        let edit = self.time_edits(file)?;
        let report = self.time(&mut self.wavec("report", file))?;
        let launch = [file.with_extension("toml"), file.with_file_name("launch.toml")]
            .into_iter()
            .find(|path| path.exists());
        let tune = launch.map(|launch| self.time_tune(file, &launch)).transpose()?;
        let name = file.iter().rev().take(2).collect::<Vec<_>>().into_iter().rev().collect::<PathBuf>();
        let edit = edit.map_or("| ".into(), |edit| format!("{edit:.2} | {:.0}x", llc / edit));
        let (size, tune) = (
            fs::metadata(file)?.len() >> 10,
            tune.map_or("| ".into(), |(time, rate)| format!("{time:.0} | {rate:.0}")),
        );
        println!(
            "| {} | {size} | {llc:.1} | {cold:.2} | {:.1}x | {edit} | {report:.2} | {tune} |",
            name.display(),
            llc / cold
        );
        Ok(llc / cold)
    }

    fn wavec(&self, subcommand: &str, file: &Path) -> Command {
        let mut command = Command::new(&self.wavec);
        command.arg(subcommand).arg(file).args(["-j", "1", "--mcpu", &self.args.mcpu]);
        command
    }

    fn median(&self, mut measure: impl FnMut(u32) -> Result<f64>) -> Result<f64> {
        let mut times = (0..self.args.runs).map(&mut measure).collect::<Result<Vec<_>>>()?;
        times.sort_by(f64::total_cmp);
        Ok(times[times.len() / 2] * 1e3)
    }

    fn time(&self, command: &mut Command) -> Result<f64> {
        self.median(|_| {
            let start = Instant::now();
            output_of(command)?;
            Ok(start.elapsed().as_secs_f64())
        })
    }

    /// The time of a whole sweep, and the variants that it compiles in a second.
    fn time_tune(&self, file: &Path, launch: &Path) -> Result<(f64, f64)> {
        let mut tune = self.wavec("tune", file);
        let time = self.time(tune.arg(launch).arg("--json"))?;
        let for_each_variant = self.median(|_| {
            let sweep: serde_json::Value = serde_json::from_slice(&output_of(&mut tune)?)?;
            let counts = sweep["compile_seconds"].as_f64().zip(sweep["compiled"].as_f64());
            counts.map(|(seconds, variants)| seconds / variants).context("tune gave no counts")
        })?;
        Ok((time, 1e3 / for_each_variant))
    }

    /// From a save to the new code object. `None` if the file has no constant to change.
    fn time_edits(&self, file: &Path) -> Result<Option<f64>> {
        let text = fs::read_to_string(file)?;
        let Some(digits_end) = constant_to_edit(&text) else { return Ok(None) };
        let [watched, staged] = ["watched.ll", "staged"].map(|name| self.folder.path().join(name));
        fs::write(&watched, &text)?;
        let mut child = self.wavec("watch", &watched).arg("--json").stdout(Stdio::piped()).spawn()?;
        let mut events = BufReader::new(child.stdout.take().context("no pipe")?).lines();
        let mut await_build = || {
            let event: serde_json::Value = serde_json::from_str(&events.next().context("watch ended")??)?;
            ensure!(event["ok"] == true && event["recompiled"][0].is_string(), "watch answered {event}");
            Ok(())
        };
        let time = await_build().and_then(|()| {
            self.median(|run| {
                fs::write(&staged, format!("{}{}{}", &text[..digits_end], run % 10, &text[digits_end..]))?;
                let start = Instant::now();
                fs::rename(&staged, &watched)?;
                await_build().map(|()| start.elapsed().as_secs_f64())
            })
        });
        child.kill()?;
        child.wait()?;
        time.map(Some)
    }
}

/// The end of a small constant in the middle one of the file's 32-bit `add`, `mul` and `xor` instructions.
fn constant_to_edit(text: &str) -> Option<usize> {
    let is_arithmetic = |line: &&str| {
        [" = add ", " = mul ", " = xor "].iter().any(|op| line.contains(op)) && line.contains(" i32 %")
    };
    let constant_end = |line: &str| {
        let constant = line.split(", ").nth(1)?;
        constant
            .parse::<i16>()
            .ok()
            .map(|_| constant.as_ptr() as usize - text.as_ptr() as usize + constant.len())
    };
    let ends: Vec<_> = text.lines().filter(is_arithmetic).filter_map(constant_end).collect();
    ends.get(ends.len() / 2).copied()
}
