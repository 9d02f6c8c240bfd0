//! The module as assembly, which LLVM's assembler turns into the same code.

use std::fmt::{self, Display, Write};

use object::elf;
use rustc_hash::FxHashMap;

use super::message_pack::write_yaml;
use super::sections::{CodeEnd, ENTRY_ALIGN, ElfSymbol, Section};
use super::{Content, Data, Entry, Function, Module, ObjectSymbol};
use crate::context::Os;

/// A symbol's name, in quotes unless it is an identifier.
struct Name<'a>(&'a str);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$');
        if self.0.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && self.0.chars().all(is_plain)
        {
            return f.write_str(self.0);
        }
        write!(f, "\"{}\"", self.0.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
    }
}

impl Module<'_> {
    pub fn listing(&self) -> String {
        let mut out = String::new();
        self.write_listing(&mut out).expect("a string takes any text");
        out
    }

    fn write_listing(&self, out: &mut String) -> fmt::Result {
        let is_hsa = self.platform.os == Os::Hsa;
        if is_hsa {
            writeln!(out, "\t.amdgcn_target \"{}\"", self.target_id())?;
            writeln!(out, "\t.amdhsa_code_object_version {}", self.platform.code_object_version)?;
        }
        for (index, symbol) in self.symbols.iter().enumerate() {
            out.push('\n');
            write_binding(symbol, out)?;
            match &symbol.content {
                Content::Undefined => {}
                Content::Function(function) => self.write_function(index, symbol, function, out)?,
                Content::Variable(data) => self.write_variable(symbol, data, out)?,
                Content::Alias(data) => {
                    for (pointer, target) in self.pointers(symbol, data) {
                        writeln!(out, "\t.set {}, {target}{:+}", Name(&symbol.name), pointer.addend)?;
                    }
                }
            }
        }
        out.push('\n');
        if let Some(CodeEnd { align, word, count }) = CodeEnd::of(self.platform.target) {
            writeln!(
                out,
                "\t.text\n\t.p2alignl {}, {word:#x}\n\t.fill {count}, 4, {word:#x}",
                align.ilog2()
            )?;
        }
        out.push_str("\t.section \".note.GNU-stack\",\"\",@progbits\n");
        if is_hsa {
            out.push_str("\t.amdgpu_metadata\n---\n");
            write_yaml(&self.metadata(), out);
            out.push_str("\n...\n\t.end_amdgpu_metadata\n");
        }
        Ok(())
    }

    fn write_function(
        &self,
        index: usize,
        symbol: &ObjectSymbol,
        function: &Function,
        out: &mut String,
    ) -> fmt::Result {
        let (name, code) = (Name(&symbol.name), &function.compiled.code);
        writeln!(out, "\t.text\n\t.p2align {}\n{name}:", symbol.code_align().ilog2())?;
        let fallback = function.entry.as_ref().map(Entry::preload_fallback).unwrap_or_default();
        if !fallback.is_empty() {
            fallback.iter().try_for_each(|inst| writeln!(out, "\t{}", inst.display(code.target)))?;
            writeln!(
                out,
                "\ts_branch .Lpreloaded{index}\n\t.p2align {}\n.Lpreloaded{index}:",
                ENTRY_ALIGN.ilog2()
            )?;
        }
        let linked = symbol.content.referenced().zip(&symbol.references);
        let renamed: FxHashMap<_, _> =
            linked.map(|(own, to)| (own, to.map_or(own, |to| self.symbols[to].name))).collect();
        code.write_listing(index, |own, out| _ = write!(out, "{}", Name(&renamed[&own])), |_, _| {}, out);
        writeln!(out, ".Lfunc_end{index}:\n\t.size {name}, .Lfunc_end{index}-{name}")?;
        let Some(entry) = &function.entry else { return Ok(()) };
        if entry.arguments.is_some() {
            writeln!(out, "\t.section .rodata,\"a\",@progbits\n\t.p2align 6, 0\n\t.amdhsa_kernel {name}")?;
            entry.descriptor_fields(code.bytes.len() as u32, |directive, _, value| {
                if !directive.is_empty() {
                    _ = writeln!(out, "\t\t.amdhsa_{directive} {value}");
                }
            });
            out.push_str("\t.end_amdhsa_kernel\n");
        } else {
            out.push_str("\t.section .AMDGPU.config,\"\",@progbits\n");
            entry
                .config_registers()
                .into_iter()
                .try_for_each(|(register, value)| writeln!(out, "\t.long {register:#x}, {value:#x}"))?;
        }
        let resources = entry.resources;
        writeln!(out, "; codeLenInByte = {}\n; TotalNumSgprs: {}", code.bytes.len(), entry.total_sgprs())?;
        writeln!(out, "; NumVgprs: {}\n; NumAgprs: {}", resources.vgprs, resources.agprs)?;
        writeln!(
            out,
            "; ScratchSize: {}\n; LDSByteSize: {}\n; Occupancy: {}",
            resources.stack,
            entry.lds_size,
            entry.occupancy()
        )
    }

    fn pointers<'a>(
        &'a self,
        symbol: &'a ObjectSymbol,
        data: &'a Data,
    ) -> impl Iterator<Item = (&'a super::data::Pointer, Name<'a>)> {
        data.pointers
            .iter()
            .zip(symbol.references.iter().flatten().map(|&target| Name(&self.symbols[target].name)))
    }

    fn write_variable(&self, symbol: &ObjectSymbol, data: &Data, out: &mut String) -> fmt::Result {
        let (name, section) = (Name(&symbol.name), Section::of(data));
        writeln!(out, "\t.section {}\n\t.p2align {}, 0\n{name}:", section.name(), data.align.ilog2())?;
        let mut done = 0;
        for (pointer, target) in self.pointers(symbol, data) {
            write_bytes(&data.bytes[done..pointer.offset as usize], out)?;
            writeln!(out, "\t.quad {target}{:+}", pointer.addend)?;
            done = pointer.offset as usize + 8;
        }
        let end = data.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1).max(done);
        write_bytes(&data.bytes[done..end], out)?;
        if data.size > end as u64 {
            writeln!(out, "\t.zero {}", data.size - end as u64)?;
        }
        writeln!(out, "\t.size {name}, {}", data.size)
    }
}

fn write_binding(symbol: &ObjectSymbol, out: &mut String) -> fmt::Result {
    let (name, ElfSymbol { kind, binding, visibility, .. }) = (Name(&symbol.name), ElfSymbol::of(symbol));
    for (applies, directive, suffix) in [
        (binding == elf::STB_GLOBAL, ".globl", ""),
        (binding == elf::STB_WEAK, ".weak", ""),
        (visibility == elf::STV_HIDDEN, ".hidden", ""),
        (visibility == elf::STV_PROTECTED, ".protected", ""),
        (kind == elf::STT_FUNC, ".type", ",@function"),
        (kind == elf::STT_OBJECT, ".type", ",@object"),
    ] {
        if applies {
            writeln!(out, "\t{directive} {name}{suffix}")?;
        }
    }
    Ok(())
}

fn write_bytes(bytes: &[u8], out: &mut String) -> fmt::Result {
    for line in bytes.chunks(16) {
        write!(out, "\t.byte {}", line[0])?;
        line[1..].iter().try_for_each(|byte| write!(out, ", {byte}"))?;
        out.push('\n');
    }
    Ok(())
}
