//! Lays out code and data in sections, with the symbols and relocations of a relocatable object.

use std::borrow::Cow;

use object::elf;
use wavec_analysis::ir::{GlobalKind, Linkage, Visibility};
use wavec_isa::{Feature, Generation, Inst, Op, Target};

use super::{Content, Data, Function, Module, ObjectSymbol, descriptor};

pub(super) const R_AMDGPU_ABS64: u32 = 3;
pub(super) const R_AMDGPU_REL64: u32 = 5;
pub(super) const ENTRY_ALIGN: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Section {
    ReadOnly,
    Text,
    Data,
    Zeroed,
}

impl Section {
    pub const ALL: [Section; 4] = [Section::ReadOnly, Section::Text, Section::Data, Section::Zeroed];

    pub fn name(self) -> &'static str {
        [".rodata", ".text", ".data", ".bss"][self as usize]
    }

    /// The loader writes addresses, so data that holds some is not read-only.
    pub fn of(data: &Data) -> Section {
        match data {
            Data { is_constant: true, pointers, .. } if pointers.is_empty() => Section::ReadOnly,
            Data { bytes, .. } if bytes.is_empty() => Section::Zeroed,
            _ => Section::Data,
        }
    }
}

#[derive(Default)]
pub(super) struct Contents {
    /// Empty for [`Section::Zeroed`].
    pub bytes: Vec<u8>,
    pub size: u64,
    pub align: u64,
    pub relocations: Vec<Relocation>,
}

pub(super) struct Relocation {
    pub offset: u64,
    /// An `R_AMDGPU_*` type.
    pub kind: u32,
    pub symbol: usize,
    pub addend: i64,
}

#[derive(Clone)]
pub(super) struct ElfSymbol {
    pub name: Cow<'static, str>,
    pub place: Option<(Section, u64)>,
    pub size: u64,
    pub kind: elf::SymbolType,
    pub binding: elf::SymbolBind,
    pub visibility: elf::SymbolVisibility,
}

impl ElfSymbol {
    /// Without its place.
    pub fn of(symbol: &ObjectSymbol) -> ElfSymbol {
        let global = symbol.global;
        let is_entry = matches!(symbol.content, Content::Function(Function { entry: Some(_), .. }));
        let is_function = match global.kind {
            GlobalKind::Alias(ty) => {
                matches!(ty.compound(), Some(wavec_analysis::ir::Compound::Function { .. }))
            }
            _ => global.signature().is_some(),
        };
        ElfSymbol {
            name: symbol.name.get().into(),
            place: None,
            size: 0,
            kind: match symbol.content {
                Content::Undefined => elf::STT_NOTYPE,
                _ if is_function => elf::STT_FUNC,
                _ => elf::STT_OBJECT,
            },
            binding: match global.linkage {
                _ if symbol.is_local() => elf::STB_LOCAL,
                Linkage::External | Linkage::Internal | Linkage::Private | Linkage::Appending => {
                    elf::STB_GLOBAL
                }
                _ => elf::STB_WEAK,
            },
            // A descriptor holds its distance to the kernel, so no other object may replace that.
            visibility: match global.visibility {
                _ if symbol.is_local() => elf::STV_DEFAULT,
                _ if is_entry => elf::STV_PROTECTED,
                Visibility::Default => elf::STV_DEFAULT,
                Visibility::Hidden => elf::STV_HIDDEN,
                Visibility::Protected => elf::STV_PROTECTED,
            },
        }
    }
}

#[derive(Default)]
pub(super) struct Sections {
    pub contents: [Contents; 4],
    /// The module's symbols, then the descriptors and what the driver defines.
    pub symbols: Vec<ElfSymbol>,
}

/// The instruction prefetcher reads past the last function: `count` dwords of `word`, from a multiple of `align`.
pub(super) struct CodeEnd {
    pub align: u64,
    pub word: u32,
    pub count: usize,
}

impl CodeEnd {
    pub fn of(target: Target) -> Option<CodeEnd> {
        let (op, align, lines) = match target.generation() {
            _ if target.has(Feature::Gfx90aInsts) => (Op::S_NOP, 64, 16),
            Generation::Gfx10 => (Op::S_CODE_END, 64, 3),
            Generation::Gfx11 | Generation::Gfx12 => (Op::S_CODE_END, 128, 3),
            _ => return None,
        };
        Some(CodeEnd { align, word: word_of(op, target), count: lines * align as usize / 4 })
    }
}

fn encode(inst: &Inst, target: Target, out: &mut Vec<u8>) {
    wavec_isa::encode(target, inst, out).expect("every processor that needs the instruction has it");
}

fn word_of(op: Op, target: Target) -> u32 {
    let mut bytes = Vec::new();
    encode(&Inst::new(op, &[], &[]), target, &mut bytes);
    u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]])
}

impl ObjectSymbol<'_> {
    pub(super) fn code_align(&self) -> u64 {
        let is_entry = matches!(self.content, Content::Function(Function { entry: Some(_), .. }));
        self.global.align.unwrap_or(4).clamp(if is_entry { ENTRY_ALIGN } else { 4 }, 1 << 16)
    }
}

impl Contents {
    /// Returns the offset of the new bytes.
    fn reserve(&mut self, size: u64, align: u64) -> u64 {
        self.align = self.align.max(align);
        let offset = self.size.next_multiple_of(align);
        self.size = offset + size;
        offset
    }

    fn append(&mut self, bytes: &[u8], align: u64) -> u64 {
        let offset = self.reserve(bytes.len() as u64, align);
        self.bytes.resize(offset as usize, 0);
        self.bytes.extend_from_slice(bytes);
        offset
    }

    fn pad_code(&mut self, align: u64, word: u32) {
        while !self.size.is_multiple_of(align) {
            self.append(&word.to_le_bytes(), 4);
        }
    }
}

impl Sections {
    pub fn new(module: &Module) -> Sections {
        let mut sections =
            Sections { symbols: module.symbols.iter().map(ElfSymbol::of).collect(), ..Sections::default() };
        let code_bytes = module.functions().map(|(_, function)| function.compiled.code.bytes.len() + 256);
        sections[Section::Text].bytes.reserve(code_bytes.sum::<usize>() + 2048);
        let nop = word_of(Op::S_NOP, module.platform.target);
        for (index, symbol) in module.symbols.iter().enumerate() {
            match &symbol.content {
                Content::Function(function) => sections.add_function(index, symbol, function, nop),
                Content::Variable(data) => sections.add_variable(index, symbol, data),
                Content::Alias(_) | Content::Undefined => {}
            }
        }
        for (index, symbol) in module.symbols.iter().enumerate() {
            if let Content::Alias(_) = symbol.content {
                sections.place_alias(index, module);
            }
        }
        if let Some(end) = CodeEnd::of(module.platform.target) {
            let text = &mut sections[Section::Text];
            text.pad_code(end.align, end.word);
            text.append(&end.word.to_le_bytes().repeat(end.count), end.align);
        }
        sections
    }

    /// Places an alias and those that it leads through. A cycle of them was refused.
    fn place_alias(&mut self, mut index: usize, module: &Module) {
        let mut chain = Vec::new();
        while let (Content::Alias(data), &[Some(aliasee)], None) =
            (&module.symbols[index].content, &module.symbols[index].references[..], self.symbols[index].place)
        {
            chain.push((index, aliasee, data.pointers[0].addend));
            index = aliasee;
        }
        for (alias, aliasee, addend) in chain.into_iter().rev() {
            let ElfSymbol { place, size, .. } = self.symbols[aliasee];
            self.symbols[alias].place = place.map(|(section, at)| (section, at.wrapping_add_signed(addend)));
            self.symbols[alias].size = if addend == 0 { size } else { 0 };
        }
    }

    fn add_function(&mut self, index: usize, symbol: &ObjectSymbol, function: &Function, nop: u32) {
        let code = &function.compiled.code;
        let text = &mut self[Section::Text];
        text.pad_code(symbol.code_align(), nop);
        let start = text.append(&[], symbol.code_align());
        let fallback = function.entry.as_ref().map(|entry| entry.preload_fallback()).unwrap_or_default();
        if !fallback.is_empty() {
            let mut bytes = Vec::new();
            fallback.iter().for_each(|inst| encode(inst, code.target, &mut bytes));
            let dwords_left = (ENTRY_ALIGN as i32 - bytes.len() as i32) / 4 - 1;
            encode(&Inst::with_imm(Op::S_BRANCH, dwords_left), code.target, &mut bytes);
            text.append(&bytes, 4);
            text.pad_code(ENTRY_ALIGN, nop);
        }
        let body = text.append(&code.bytes, 4);
        (self.symbols[index].size, self.symbols[index].place) =
            (text.size - start, Some((Section::Text, start)));
        for (relocation, target) in code.relocations.iter().zip(&symbol.references) {
            let symbol = target.unwrap_or_else(|| self.external(relocation.symbol.get()));
            let (offset, addend) = (body + u64::from(relocation.offset), relocation.addend.into());
            self[Section::Text].relocations.push(Relocation {
                offset,
                kind: relocation.kind as u32,
                symbol,
                addend,
            });
        }
        let Some(entry) = function.entry.as_ref().filter(|entry| entry.arguments.is_some()) else { return };
        let words = entry.descriptor(code.bytes.len() as u32).map(u32::to_le_bytes);
        let (size, field) = (descriptor::SIZE as u64, descriptor::CODE_OFFSET as u64);
        let offset = self[Section::ReadOnly].append(words.as_flattened(), size);
        let to_code =
            Relocation { offset: offset + field, kind: R_AMDGPU_REL64, symbol: index, addend: field as i64 };
        self[Section::ReadOnly].relocations.push(to_code);
        self.symbols.push(ElfSymbol {
            name: format!("{}.kd", symbol.name).into(),
            place: Some((Section::ReadOnly, offset)),
            size,
            kind: elf::STT_OBJECT,
            ..self.symbols[index]
        });
    }

    fn external(&mut self, name: &'static str) -> usize {
        self.symbols.iter().rposition(|symbol| symbol.name == name).unwrap_or_else(|| {
            let (kind, binding, visibility) = (elf::STT_NOTYPE, elf::STB_GLOBAL, elf::STV_DEFAULT);
            self.symbols.push(ElfSymbol {
                name: name.into(),
                place: None,
                size: 0,
                kind,
                binding,
                visibility,
            });
            self.symbols.len() - 1
        })
    }

    fn add_variable(&mut self, index: usize, symbol: &ObjectSymbol, data: &Data) {
        let section = Section::of(data);
        let contents = &mut self[section];
        let start = match section {
            Section::Zeroed => contents.reserve(data.size, data.align),
            _ => contents.append(&data.bytes, data.align),
        };
        for (pointer, &symbol) in data.pointers.iter().zip(symbol.references.iter().flatten()) {
            let (offset, addend) = (start + pointer.offset, pointer.addend);
            contents.relocations.push(Relocation { offset, kind: R_AMDGPU_ABS64, symbol, addend });
        }
        (self.symbols[index].size, self.symbols[index].place) = (data.size, Some((section, start)));
    }

    /// The sections that have bytes or symbols.
    pub fn present(&self) -> impl Iterator<Item = Section> {
        Section::ALL.into_iter().filter(|&section| self[section].align > 0)
    }
}

impl std::ops::Index<Section> for Sections {
    type Output = Contents;

    fn index(&self, section: Section) -> &Contents {
        &self.contents[section as usize]
    }
}

impl std::ops::IndexMut<Section> for Sections {
    fn index_mut(&mut self, section: Section) -> &mut Contents {
        &mut self.contents[section as usize]
    }
}
