//! What relocatable and linked ELF files share: section headers, symbol tables and the file header.

use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian, elf};

use super::sections::{Contents, ElfSymbol, Section};
use crate::context::Os;
use crate::module::Platform;

const ELFOSABI_AMDGPU_HSA: elf::OsAbi = elf::OsAbi(64);

pub(super) fn encoder() -> Encoder<LittleEndian> {
    Encoder::new(LittleEndian, true, elf::EM_AMDGPU)
}

pub(super) fn header(
    sh_type: elf::SectionType,
    sh_flags: elf::SectionFlags,
    sh_addralign: u64,
) -> SectionHeader {
    SectionHeader { sh_type, sh_flags, sh_addralign, ..SectionHeader::default() }
}

/// A file that grows one section at a time.
pub(super) struct File {
    pub bytes: Vec<u8>,
    /// Without the null section.
    pub headers: Vec<SectionHeader>,
    names: Vec<u8>,
    /// The address of an allocated section less its offset, in a linked file.
    pub displacement: Option<u64>,
    /// The index and address of each [`Section`].
    pub placed: [(u32, u64); 4],
}

impl File {
    pub fn new(segments: usize, capacity: usize) -> File {
        let mut bytes = Vec::with_capacity(capacity);
        bytes.resize(
            (encoder().file_header_size() + segments as u64 * encoder().program_header_size()) as usize,
            0,
        );
        File { bytes, headers: Vec::new(), names: vec![0], displacement: None, placed: Default::default() }
    }

    /// Returns the section's index.
    pub fn add(&mut self, name: &str, mut header: SectionHeader, bytes: &[u8]) -> u32 {
        header.sh_name = add_string(&mut self.names, name);
        header.sh_offset = (self.bytes.len() as u64).next_multiple_of(header.sh_addralign.max(1));
        header.sh_size = header.sh_size.max(bytes.len() as u64);
        if let (Some(displacement), true) = (self.displacement, header.sh_flags.contains(elf::SHF_ALLOC)) {
            header.sh_addr = header.sh_offset + displacement;
        }
        self.bytes.resize(header.sh_offset as usize, 0);
        self.bytes.extend_from_slice(bytes);
        self.headers.push(header);
        self.headers.len() as u32
    }

    pub fn section(&self, index: u32) -> &SectionHeader {
        &self.headers[index as usize - 1]
    }

    /// Replaces bytes of a section that was added before they were known.
    pub fn patch(&mut self, index: u32, offset: u64, bytes: &[u8]) {
        let start = (self.section(index).sh_offset + offset) as usize;
        self.bytes[start..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn add_contents(&mut self, section: Section, contents: &Contents) -> u32 {
        let (kind, flags) = match section {
            Section::ReadOnly => (elf::SHT_PROGBITS, elf::SHF_ALLOC),
            Section::Text => (elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR),
            Section::Data => (elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_WRITE),
            Section::Zeroed => (elf::SHT_NOBITS, elf::SHF_ALLOC | elf::SHF_WRITE),
        };
        let header = SectionHeader { sh_size: contents.size, ..header(kind, flags, contents.align) };
        let index = self.add(section.name(), header, &contents.bytes);
        self.placed[section as usize] = (index, self.section(index).sh_addr);
        index
    }

    /// The address of a defined symbol; in a relocatable file, its offset in its section.
    pub fn address(&self, symbol: &ElfSymbol) -> Option<u64> {
        symbol.place.map(|(section, offset)| self.placed[section as usize].1.wrapping_add(offset))
    }

    /// The entries of a symbol table, and its strings.
    pub fn symbol_table<'a>(&self, symbols: impl Iterator<Item = &'a ElfSymbol>) -> (Vec<u8>, Vec<u8>) {
        let (mut table, mut strings) = (Vec::new(), vec![0]);
        encoder().null_symbol(&mut table);
        for symbol in symbols {
            let entry = Sym {
                section: symbol.place.map(|(section, _)| self.placed[section as usize].0),
                st_name: add_string(&mut strings, &symbol.name),
                st_info: elf::SymbolInfo::new(symbol.binding, symbol.kind),
                st_other: elf::SymbolOther(0).with_visibility(symbol.visibility),
                st_shndx: elf::SHN_UNDEF,
                st_value: self.address(symbol).unwrap_or(0),
                st_size: symbol.size,
            };
            encoder().symbol(&mut table, &entry);
        }
        (table, strings)
    }

    /// Adds `.symtab` and `.strtab`. Returns the first one's index, and each symbol's index in it.
    pub fn add_symbols(&mut self, symbols: &[ElfSymbol]) -> (u32, Vec<u32>) {
        let (mut order, others): (Vec<_>, Vec<_>) =
            (0..symbols.len()).partition(|&i| symbols[i].binding == elf::STB_LOCAL);
        let first_global = order.len() as u32 + 1;
        order.extend(others);
        let mut indices = vec![0; symbols.len()];
        (1..).zip(&order).for_each(|(index, &symbol)| indices[symbol] = index);
        let (table, strings) = self.symbol_table(order.iter().map(|&symbol| &symbols[symbol]));
        let strings = self.add(".strtab", encoder().strtab_section_header(), &strings);
        (self.add(".symtab", encoder().symtab_section_header(strings, first_global), &table), indices)
    }

    pub fn finish(
        mut self,
        platform: &Platform,
        e_type: elf::FileType,
        segments: &[ProgramHeader],
    ) -> Vec<u8> {
        let (encoder, name) = (encoder(), ".shstrtab");
        let names = [&self.names, name.as_bytes(), &[0]].concat();
        let shstrtab_index = self.add(name, encoder.strtab_section_header(), &names);
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
        let layout = FileHeaderLayout {
            e_phoff: if segments.is_empty() { 0 } else { encoder.file_header_size() },
            segment_num: segments.len() as u32,
            e_shoff: self.bytes.len() as u64,
            section_num: shstrtab_index + 1,
            shstrtab_index,
        };
        encoder.null_section_header(&mut self.bytes, &layout);
        self.headers.iter().for_each(|header| encoder.section_header(&mut self.bytes, header));

        let (target, is_hsa) = (platform.target, platform.os == Os::Hsa);
        // Without HSA, `xnack` and `sramecc` have one bit each.
        let modes = u32::from(target.xnack().may_be_on()) << 8 | u32::from(target.sramecc().may_be_on()) << 9;
        let header = FileHeader {
            os_abi: if is_hsa { ELFOSABI_AMDGPU_HSA } else { elf::ELFOSABI_NONE },
            abi_version: if is_hsa { platform.code_object_version as u8 - 2 } else { 0 },
            e_type,
            e_machine: elf::EM_AMDGPU,
            e_entry: 0,
            e_flags: elf::FileFlags(if is_hsa {
                target.elf_flags()
            } else {
                target.elf_flags() & 0xff | modes
            }),
        };
        let mut start = Vec::new();
        encoder.file_header(&mut start, &header, &layout).expect("there are few sections and segments");
        segments.iter().for_each(|segment| encoder.program_header(&mut start, segment));
        self.bytes[..start.len()].copy_from_slice(&start);
        self.bytes
    }
}

fn add_string(table: &mut Vec<u8>, text: &str) -> u32 {
    let offset = table.len() as u32;
    table.extend_from_slice(text.as_bytes());
    table.push(0);
    offset
}
