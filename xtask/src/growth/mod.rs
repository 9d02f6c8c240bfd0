//! `cargo xtask growth`: how the time of a cold build grows with each dimension of its input.

mod shapes;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use wait4::{ResUse, Wait4};

use crate::commands;
use shapes::SHAPES;

const FACTOR: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// Only the shapes whose name contains this
    #[arg(default_value = "")]
    filter: String,
    /// The smaller size
    #[arg(long, default_value_t = 500)]
    size: usize,
    #[arg(long, default_value = "gfx1100")]
    mcpu: String,
    /// The program to time [default: a fresh release build]
    #[arg(long)]
    wavec: Option<PathBuf>,
    /// Each figure is the least of this many runs
    #[arg(long, default_value_t = 3)]
    runs: u32,
    /// Save the inputs in this folder, and time nothing
    #[arg(long)]
    save: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let mut shapes = SHAPES.iter().filter(|(name, _)| name.contains(&args.filter));
    let sizes = [args.size, FACTOR * args.size];
    if let Some(folder) = &args.save {
        std::fs::create_dir_all(folder)?;
        return Ok(shapes.try_for_each(|(name, text)| {
            let path = |size| folder.join(format!("{}.{size}.ll", name.replace(' ', "-")));
            sizes.iter().try_for_each(|&size| std::fs::write(path(size), text(size)))
        })?);
    }
    let wavec = commands::wavec(args.wavec.clone())?;
    let folder = tempfile::tempdir()?;
    let input = folder.path().join("grown.ll");
    let time = |text: String| {
        std::fs::write(&input, text)?;
        let mut command = Command::new(&wavec);
        command.arg("build").arg(&input).args(["-j", "1", "--mcpu", &args.mcpu]);
        // Processor time, unlike time on the clock, hardly depends on what else the machine does.
        (0..args.runs).try_fold((f64::INFINITY, 0.0), |(least, _), _| {
            let ResUse { status, rusage } = command.spawn()?.wait4()?;
            ensure!(status.success(), "{command:?} failed");
            Ok((least.min((rusage.utime + rusage.stime).as_secs_f64() * 1e3), rusage.maxrss as f64 / 1e6))
        })
    };
    println!("Processor time on {}. Growth in step is a ratio of {FACTOR}.\n", args.mcpu);
    println!(
        "| Dimension | ms at {} | ms at {1} | Ratio | MB at {1} |\n|---|--:|--:|--:|--:|",
        sizes[0], sizes[1]
    );
    for (name, text) in shapes {
        let ((small, _), (large, memory)) = (time(text(sizes[0]))?, time(text(sizes[1]))?);
        println!("| {name} | {small:.1} | {large:.0} | {:.1} | {memory:.0} |", large / small);
    }
    Ok(())
}
