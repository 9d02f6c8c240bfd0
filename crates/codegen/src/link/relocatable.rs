//! An object file for a linker.

use object::elf;
use object::write::elf::{Rel, SectionHeader};

use super::Module;
use super::elf::{File, encoder, header};
use super::sections::{ElfSymbol, R_AMDGPU_ABS64, Relocation, Section, Sections};
use crate::context::Os;

impl Module<'_> {
    pub fn relocatable(&self) -> Vec<u8> {
        let mut sections = Sections::new(self);
        let has_addends = self.platform.os == Os::Hsa;
        if !has_addends {
            store_addends(&mut sections);
        }
        let mut file = File::new(0, 0);
        sections.present().for_each(|section| _ = file.add_contents(section, &sections[section]));
        if self.platform.os == Os::Hsa {
            file.add(".note", header(elf::SHT_NOTE, elf::SHF_ALLOC, 4), &self.note());
        } else {
            let entries = self.functions().filter_map(|(_, function)| function.entry.as_ref());
            let words = entries.flat_map(|entry| entry.config_registers()).flat_map(<[u32; 2]>::from);
            let bytes: Vec<u8> = words.flat_map(u32::to_le_bytes).collect();
            file.add(".AMDGPU.config", header(elf::SHT_PROGBITS, elf::SectionFlags(0), 1), &bytes);
        }
        file.add(".note.GNU-stack", header(elf::SHT_PROGBITS, elf::SectionFlags(0), 1), &[]);
        let (symbol_table, indices) = file.add_symbols(&sections.symbols);
        for section in sections.present().filter(|&section| !sections[section].relocations.is_empty()) {
            let mut bytes = Vec::new();
            for &Relocation { offset, kind, symbol, addend } in &sections[section].relocations {
                let entry = Rel {
                    r_offset: offset,
                    r_sym: indices[symbol],
                    r_type: elf::RelocationType(kind),
                    r_addend: addend,
                };
                encoder().relocation(&mut bytes, has_addends, &entry);
            }
            let header = SectionHeader {
                sh_flags: elf::SHF_INFO_LINK,
                sh_link: symbol_table,
                sh_info: file.placed[section as usize].0,
                ..encoder().relocation_section_header(has_addends)
            };
            file.add(
                &format!("{}{}", if has_addends { ".rela" } else { ".rel" }, section.name()),
                header,
                &bytes,
            );
        }
        file.finish(&self.platform, elf::ET_REL, &[])
    }
}

/// Outside HSA, an addend is in the bytes that it relocates. As LLVM's assembler does, this names a
/// local symbol by its section and offset.
fn store_addends(Sections { contents, symbols }: &mut Sections) {
    let mut section_symbols = [None; Section::ALL.len()];
    for part in contents {
        for relocation in &mut part.relocations {
            if let ElfSymbol { binding: elf::STB_LOCAL, place: Some((section, offset)), .. } =
                symbols[relocation.symbol]
            {
                relocation.addend = relocation.addend.wrapping_add_unsigned(offset);
                relocation.symbol = *section_symbols[section as usize].get_or_insert_with(|| {
                    let (name, place) = ("".into(), Some((section, 0)));
                    symbols.push(ElfSymbol {
                        name,
                        place,
                        size: 0,
                        kind: elf::STT_SECTION,
                        ..symbols[relocation.symbol]
                    });
                    symbols.len() - 1
                });
            }
            let width = if relocation.kind == R_AMDGPU_ABS64 { 8 } else { 4 };
            part.bytes[relocation.offset as usize..][..width]
                .copy_from_slice(&relocation.addend.to_le_bytes()[..width]);
        }
    }
}
