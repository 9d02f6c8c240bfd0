//! An object file for a linker.

use object::elf;
use object::write::elf::SectionHeader;

use super::Module;
use super::elf::{File, encoder, header, write_relocation};
use super::sections::Sections;
use crate::context::Os;

impl Module<'_> {
    pub fn relocatable(&self) -> Vec<u8> {
        let sections = Sections::new(self);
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
            for relocation in &sections[section].relocations {
                write_relocation(
                    relocation.offset,
                    relocation.kind,
                    indices[relocation.symbol],
                    relocation.addend,
                    &mut bytes,
                );
            }
            let header = SectionHeader {
                sh_flags: elf::SHF_INFO_LINK,
                sh_link: symbol_table,
                sh_info: file.placed[section as usize].0,
                ..encoder().relocation_section_header(true)
            };
            file.add(&format!(".rela{}", section.name()), header, &bytes);
        }
        file.finish(&self.platform, elf::ET_REL, &[])
    }
}
