//! Builds and runs `probe.cpp`, and parses its report.

use anyhow::{Context, bail, ensure};
use std::process::Command;

#[derive(Default)]
pub struct Facts<'a> {
    pub features: Vec<&'a str>,
    /// Each processor with its features.
    pub processors: Vec<(&'a str, Vec<&'a str>)>,
}

pub fn output_of(command: &mut Command) -> anyhow::Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

pub fn run_probe() -> anyhow::Result<String> {
    let scratch = tempfile::tempdir()?;
    let probe = scratch.path().join("probe");
    let flags =
        String::from_utf8(output_of(
            Command::new("llvm-config-22")
                .args(["--link-static", "--cxxflags", "--ldflags", "--libs"])
                .args(["amdgpudisassembler", "amdgpudesc", "amdgpuinfo"]),
        )?)?;
    output_of(
        Command::new("c++")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/src/isa_table/probe.cpp"))
            .args(flags.split_whitespace())
            .args(["-Wl,--gc-sections", "-o"])
            .arg(&probe),
    )?;
    Ok(String::from_utf8(output_of(&mut Command::new(probe))?)?)
}

impl<'a> Facts<'a> {
    pub fn parse(report: &'a str) -> anyhow::Result<Facts<'a>> {
        let mut facts = Facts::default();
        for line in report.lines() {
            match line.split('\t').collect::<Vec<_>>()[..] {
                ["feature", name] => facts.features.push(name),
                ["processor", name, features] => {
                    facts.processors.push((name, features.split_whitespace().collect()));
                }
                ["opcode" | "encoding", ..] => {}
                _ => bail!("the probe printed `{line}`"),
            }
        }
        Ok(facts)
    }
}
