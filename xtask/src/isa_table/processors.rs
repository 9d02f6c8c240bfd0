//! The table of features and processors.

use super::facts::Facts;
use crate::commands::output_of;
use std::fmt::Write;
use std::process::Command;

/// `flat-inst-offsets` becomes `FlatInstOffsets`, and `16-bit-insts` becomes `Has16BitInsts`.
fn variant_name(feature: &str) -> String {
    let prefix = if feature.starts_with(|c: char| c.is_ascii_digit()) { "Has" } else { "" };
    let words = feature.split(['-', '_']).map(|word| word[..1].to_uppercase() + &word[1..]);
    words.fold(prefix.to_owned(), |name, word| name + &word)
}

/// The `e_flags` of an empty object for the processor.
fn elf_flags(processor: &str) -> anyhow::Result<u32> {
    let object = output_of(Command::new("llvm-mc-22").args([
        "-triple=amdgcn-amd-amdhsa",
        "-filetype=obj",
        "-mcpu",
        processor,
    ]))?;
    Ok(u32::from_le_bytes(object[48..52].try_into()?))
}

pub fn render(facts: &Facts) -> anyhow::Result<String> {
    // `DumpCode` is a second spelling of `dumpcode`.
    let features: Vec<&str> = facts.features.iter().copied().filter(|&name| name != "DumpCode").collect();
    let mut out = String::from("use crate::target::Processor;\n\n");
    out += "/// LLVM's subtarget features, under their `-mattr` names.\n";
    out += "#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]\npub enum Feature {\n";
    for feature in &features {
        writeln!(out, "    {},", variant_name(feature))?;
    }
    writeln!(out, "}}\n\npub const FEATURE_WORDS: usize = {};\n", features.len().div_ceil(64))?;
    writeln!(out, "/// Sorted by name.\npub static FEATURES: [(&str, Feature); {}] = [", features.len())?;
    for feature in &features {
        writeln!(out, "    ({feature:?}, Feature::{}),", variant_name(feature))?;
    }
    out += "];\n\npub static PROCESSORS: &[Processor] = &[\n";
    for (name, enabled) in facts.processors.iter().filter(|(name, _)| name.starts_with("gfx")) {
        let mut words = vec![0u64; features.len().div_ceil(64)];
        for (index, _) in features.iter().enumerate().filter(|(_, name)| enabled.contains(name)) {
            words[index / 64] |= 1 << (index % 64);
        }
        let words: Vec<String> = words.iter().map(|word| format!("{word:#x}")).collect();
        let digits = &name[3..];
        let major = digits.split_once('-').map_or(&digits[..digits.len() - 2], |(major, _)| major);
        writeln!(
            out,
            "    Processor {{ name: {name:?}, generation: crate::Generation::Gfx{major}, elf_flags: {:#x}, features: [{}] }},",
            elf_flags(name)?,
            words.join(", "),
        )?;
    }
    Ok(out + "];\n")
}
