//! Builds and runs `probe.cpp`, and parses its report.

use std::process::Command;

use anyhow::bail;

use crate::commands::output_of;

#[derive(Default)]
pub struct Facts<'a> {
    pub features: Vec<&'a str>,
    /// Each processor with its features.
    pub processors: Vec<(&'a str, Vec<&'a str>)>,
    pub variants: Vec<Variant<'a>>,
}

/// One of LLVM's encodable opcodes on one processor: an instruction in one encoding or addressing mode.
pub struct Variant<'a> {
    pub processor: &'a str,
    pub wave_size: &'a str,
    pub id: &'a str,
    /// LLVM's name for the operation, which is the same on every generation.
    pub pseudo: &'a str,
    pub mnemonic: &'a str,
    /// LLVM's `SIInstrFlags`.
    pub flags: u64,
    pub latency: u32,
    pub properties: &'a str,
    operands: &'a str,
    /// The instruction with zeros for operands.
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
pub struct Operand<'a> {
    /// LLVM's `OpName`.
    pub name: u8,
    /// LLVM's `OperandType`.
    pub kind: u8,
    pub class: &'a str,
    pub bits: u32,
    /// `def`, `use` or `tied`.
    pub role: &'a str,
}

impl<'a> Variant<'a> {
    pub fn has_flag(&self, bit: u8) -> bool {
        self.flags >> bit & 1 != 0
    }

    pub fn has_property(&self, property: &str) -> bool {
        self.properties.split(' ').any(|word| word == property)
    }

    pub fn operands(&self) -> impl Iterator<Item = Operand<'a>> {
        self.operands.split_whitespace().filter_map(|operand| {
            let mut parts = operand.split(':');
            Some(Operand {
                name: parts.next()?.parse().ok()?,
                kind: parts.next()?.parse().ok()?,
                class: parts.next()?,
                bits: parts.next()?.parse().ok()?,
                role: parts.next()?,
            })
        })
    }

    pub fn has_operand(&self, name: u8) -> bool {
        self.operands().any(|operand| operand.name == name)
    }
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
                [
                    "encoding",
                    processor,
                    wave_size,
                    id,
                    pseudo,
                    mnemonic,
                    flags,
                    latency,
                    properties,
                    operands,
                    hex,
                ] => {
                    let bytes = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16));
                    facts.variants.push(Variant {
                        processor,
                        wave_size,
                        id,
                        pseudo,
                        mnemonic,
                        flags: flags.parse()?,
                        latency: latency.parse()?,
                        properties,
                        operands,
                        bytes: bytes.collect::<Result<_, _>>()?,
                    });
                }
                _ => bail!("the probe printed `{line}`"),
            }
        }
        Ok(facts)
    }
}
