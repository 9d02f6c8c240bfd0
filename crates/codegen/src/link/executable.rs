//! A linked code object: a shared library that the HSA runtime loads.

use object::elf;
use object::write::elf::{ProgramHeader, Rel, SectionHeader};
use rustc_hash::FxHashMap;

use super::Module;
use super::elf::{File, encoder, header};
use super::sections::{ElfSymbol, R_AMDGPU_ABS64, R_AMDGPU_REL64, Relocation, Section, Sections};
use crate::finish::RelocationKind;

const R_AMDGPU_RELATIVE64: u32 = 13;
const PAGE: u64 = 0x1000;
/// The headers, three to load, the dynamic table, the stack and the note.
const SEGMENTS: usize = 7;

impl Module<'_> {
    pub fn executable(&self) -> Vec<u8> {
        let (mut sections, note, encoder) = (Sections::new(self), self.note(), encoder());
        for symbol in &mut sections.symbols {
            if symbol.visibility == elf::STV_HIDDEN && symbol.place.is_some() {
                symbol.binding = elf::STB_LOCAL;
            }
        }
        let symbols = &sections.symbols;
        let exported: Vec<_> = (0..symbols.len()).filter(|&i| symbols[i].binding != elf::STB_LOCAL).collect();
        let exported_symbols = || exported.iter().map(|&symbol| &symbols[symbol]);
        let got = Got::new(&sections[Section::Text].relocations);
        let dynamic_relocations = got.symbols.len() + sections[Section::Data].relocations.len();

        let capacity = note.len()
            + 256 * symbols.len()
            + sections.contents.iter().map(|part| part.bytes.len()).sum::<usize>();
        let mut file = File::new(SEGMENTS, capacity + 4096);
        file.displacement = Some(0);
        let note = file.add(".note", header(elf::SHT_NOTE, elf::SHF_ALLOC, 4), &note);
        // The table is written again once its symbols have addresses.
        let (table, strings) = file.symbol_table(exported_symbols());
        let dynstr = file.add(".dynstr", encoder.dynstr_section_header(), &strings);
        let dynsym = file.add(".dynsym", encoder.dynsym_section_header(dynstr, 1), &table);
        let hash = file.add(".hash", encoder.hash_section_header(dynsym), &hash_table(exported_symbols()));
        let rela = (dynamic_relocations > 0).then(|| {
            let header = SectionHeader {
                sh_flags: elf::SHF_ALLOC,
                sh_link: dynsym,
                ..encoder.relocation_section_header(true)
            };
            file.add(".rela.dyn", header, &vec![0; dynamic_relocations * encoder.rel_size(true) as usize])
        });
        let is_present = |section| sections.present().any(|present| present == section);
        if is_present(Section::ReadOnly) {
            file.add_contents(Section::ReadOnly, &sections[Section::ReadOnly]);
        }
        let read_only_end = file.bytes.len() as u64;

        // A page further on, a segment with other permissions shares no page with the one before it.
        let step = sections.contents.iter().fold(PAGE, |step, contents| step.max(contents.align));
        file.displacement = Some(step);
        let text = file.add_contents(Section::Text, &sections[Section::Text]);
        file.displacement = Some(2 * step);
        let table = dynamic_table(&file, [dynsym, dynstr, hash], rela);
        let dynamic = file.add(".dynamic", encoder.dynamic_section_header(dynstr), &table);
        let mut got_address = 0;
        if !got.symbols.is_empty() {
            let header = header(elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_WRITE, 8);
            let index = file.add(".got", header, &vec![0; 8 * got.symbols.len()]);
            got_address = file.section(index).sh_addr;
        }
        for section in [Section::Data, Section::Zeroed].into_iter().filter(|&section| is_present(section)) {
            file.add_contents(section, &sections[section]);
        }
        let segments = segments(&file, [note, text, dynamic], read_only_end, step);

        file.patch(dynsym, 0, &file.symbol_table(exported_symbols()).0);
        resolve_distances(&mut file, &sections, |symbol| got_address + 8 * got.slots[&symbol]);
        let data_address = file.placed[Section::Data as usize].1;
        let in_got = (0..).zip(&got.symbols).map(|(slot, &symbol)| (got_address + 8 * slot, symbol, 0));
        let in_data = sections[Section::Data]
            .relocations
            .iter()
            .map(|it| (data_address + it.offset, it.symbol, it.addend));
        let mut table = Vec::new();
        for (place, symbol, addend) in in_got.chain(in_data) {
            let (kind, index, addend) = match file.address(&symbols[symbol]) {
                Some(address) => (R_AMDGPU_RELATIVE64, 0, addend.wrapping_add_unsigned(address)),
                None => {
                    (R_AMDGPU_ABS64, exported.partition_point(|&other| other < symbol) as u32 + 1, addend)
                }
            };
            let entry =
                Rel { r_offset: place, r_sym: index, r_type: elf::RelocationType(kind), r_addend: addend };
            encoder.relocation(&mut table, true, &entry);
        }
        rela.into_iter().for_each(|rela| file.patch(rela, 0, &table));
        file.add_symbols(symbols);
        file.finish(&self.platform, elf::ET_DYN, &segments)
    }
}

/// The global offset table: the addresses that code loads rather than computes.
#[derive(Default)]
struct Got {
    symbols: Vec<usize>,
    slots: FxHashMap<usize, u64>,
}

impl Got {
    fn new(relocations: &[Relocation]) -> Got {
        let mut got = Got::default();
        for relocation in
            relocations.iter().filter(|relocation| relocation.kind == RelocationKind::GotLow as u32)
        {
            got.slots.entry(relocation.symbol).or_insert_with(|| {
                got.symbols.push(relocation.symbol);
                got.symbols.len() as u64 - 1
            });
        }
        got
    }
}

/// Fills in the relocations that do not depend on where the object is loaded.
fn resolve_distances(file: &mut File, sections: &Sections, got_entry: impl Fn(usize) -> u64) {
    for section in [Section::Text, Section::ReadOnly] {
        let (index, base) = file.placed[section as usize];
        for &Relocation { offset, kind, symbol, addend } in &sections[section].relocations {
            let is = |wanted: RelocationKind| kind == wanted as u32;
            let target = match is(RelocationKind::GotLow) || is(RelocationKind::GotHigh) {
                true => got_entry(symbol),
                false => file.address(&sections.symbols[symbol]).expect("an undefined symbol was refused"),
            };
            let distance = target.wrapping_add_signed(addend).wrapping_sub(base + offset).to_le_bytes();
            let part = match kind {
                R_AMDGPU_REL64 => &distance[..],
                _ if is(RelocationKind::High) || is(RelocationKind::GotHigh) => &distance[4..],
                _ => &distance[..4],
            };
            file.patch(index, offset, part);
        }
    }
}

fn hash_table<'a>(symbols: impl Iterator<Item = &'a ElfSymbol>) -> Vec<u8> {
    let hashes: Vec<_> = symbols.map(|symbol| elf::hash(symbol.name.as_bytes())).collect();
    let (count, mut table) = (hashes.len() as u32 + 1, Vec::new());
    encoder().hash_table(&mut table, count, count, |index| Some(hashes[index.checked_sub(1)? as usize]));
    table
}

fn dynamic_table(file: &File, [symbols, strings, hash]: [u32; 3], relocations: Option<u32>) -> Vec<u8> {
    let mut entries = vec![
        (elf::DT_SYMTAB, file.section(symbols).sh_addr),
        (elf::DT_SYMENT, encoder().sym_size()),
        (elf::DT_STRTAB, file.section(strings).sh_addr),
        (elf::DT_STRSZ, file.section(strings).sh_size),
        (elf::DT_HASH, file.section(hash).sh_addr),
    ];
    if let Some(section) = relocations.map(|index| file.section(index)) {
        entries.extend([
            (elf::DT_RELA, section.sh_addr),
            (elf::DT_RELASZ, section.sh_size),
            (elf::DT_RELAENT, section.sh_entsize),
        ]);
    }
    let mut table = Vec::new();
    for (tag, value) in entries.into_iter().chain([(elf::DT_NULL, 0)]) {
        encoder().dynamic(&mut table, tag, value).expect("a 64-bit file has room for any value");
    }
    table
}

/// The file must end with the last writable section.
fn segments(
    file: &File,
    [note, text, dynamic]: [u32; 3],
    read_only_end: u64,
    page: u64,
) -> [ProgramHeader; SEGMENTS] {
    let at_start = |p_type, p_flags, offset, size, p_align| ProgramHeader {
        p_type,
        p_flags,
        p_offset: offset,
        p_vaddr: offset,
        p_paddr: offset,
        p_filesz: size,
        p_memsz: size,
        p_align,
    };
    let around = |index, p_type, p_flags, p_align| {
        let section = file.section(index);
        let segment = at_start(p_type, p_flags, section.sh_offset, section.sh_size, p_align);
        ProgramHeader { p_vaddr: section.sh_addr, p_paddr: section.sh_addr, ..segment }
    };
    let (read, write) = (elf::PF_R, elf::PF_R | elf::PF_W);
    let mut writable = around(dynamic, elf::PT_LOAD, write, page);
    let last = file.section(file.headers.len() as u32);
    writable.p_filesz = file.bytes.len() as u64 - writable.p_offset;
    writable.p_memsz = last.sh_addr + last.sh_size - writable.p_vaddr;
    [
        at_start(
            elf::PT_PHDR,
            read,
            encoder().file_header_size(),
            SEGMENTS as u64 * encoder().program_header_size(),
            8,
        ),
        at_start(elf::PT_LOAD, read, 0, read_only_end, page),
        around(text, elf::PT_LOAD, read | elf::PF_X, page),
        writable,
        around(dynamic, elf::PT_DYNAMIC, write, 8),
        at_start(elf::PT_GNU_STACK, write, 0, 0, 0),
        around(note, elf::PT_NOTE, read, 4),
    ]
}
