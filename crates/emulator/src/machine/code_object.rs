//! Reads a linked code object: its segments, relocations, symbols, descriptors and metadata.

use std::ops::Range;

use object::elf;
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{
    LittleEndian as LE, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget,
};
use rmpv::Value;
use wavec_isa::Target;

use crate::Fault;
use crate::dispatch::Buffer;
use crate::memory::Memory;

const MAX_IMAGE: u64 = 1 << 28;
const AMDHSA: u8 = 64;
const METADATA_NOTE: u32 = 32;
const R_AMDGPU_ABS32_LO: u32 = 1;
const R_AMDGPU_ABS32_HI: u32 = 2;
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_RELATIVE64: u32 = 13;

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    /// Relative to the start of the loaded image.
    pub range: Range<u64>,
    pub is_function: bool,
}

/// An explicit kernel argument, as the metadata describes it.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: Option<String>,
    pub offset: usize,
    pub size: usize,
    /// `.value_kind`, such as `global_buffer` or `by_value`.
    pub kind: String,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub max_group_size: u64,
    pub required_group_size: Option<[u32; 3]>,
    descriptor_symbol: String,
}

/// The words of a kernel descriptor.
#[derive(Clone, Copy, Debug)]
pub(super) struct Descriptor {
    pub lds_size: u32,
    pub scratch_size: u32,
    pub entry: u64,
    pub rsrc1: u32,
    pub rsrc2: u32,
    pub rsrc3: u32,
    pub properties: u32,
    pub preload: u32,
}

/// A word that the loader fills: the image's address plus `value`, or nothing for a missing symbol.
#[derive(Clone, Debug)]
struct Relocation {
    offset: u64,
    kind: u32,
    value: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct CodeObject {
    pub target: Target,
    pub kernels: Vec<Kernel>,
    pub symbols: Vec<Symbol>,
    /// Code object version 4, whose implicit arguments hold no sizes.
    pub(super) is_legacy: bool,
    /// Other code objects do not describe their kernels, so only their shaders and functions can run.
    is_hsa: bool,
    image: Vec<u8>,
    executable: Range<u64>,
    writable: Range<u64>,
    relocations: Vec<Relocation>,
}

fn malformed(what: impl std::fmt::Display) -> Fault {
    Fault::invalid(format!("malformed code object: {what}"))
}

impl CodeObject {
    pub fn parse(bytes: &[u8]) -> Result<CodeObject, Fault> {
        let file = ElfFile64::<LE>::parse(bytes).map_err(malformed)?;
        let header = file.elf_header();
        if header.e_machine(LE) != elf::EM_AMDGPU {
            return Err(Fault::invalid("this is not an AMD GPU code object"));
        }
        let is_hsa = header.e_ident().os_abi.0 == AMDHSA;
        if header.e_type(LE) != elf::ET_DYN {
            return Err(Fault::invalid("the code object is not linked; `ld.lld -shared` links one"));
        }
        if is_hsa && !(2..=4).contains(&header.e_ident().abi_version) {
            return Err(Fault::unsupported("a code object version other than 4, 5 and 6"));
        }
        let flags = header.e_flags(LE).0;
        let target = Target::from_elf_flags(flags)
            .ok_or_else(|| Fault::unsupported(format_args!("processor {:#x}", flags & 0xff)))?;
        let mut code = CodeObject {
            target,
            kernels: Vec::new(),
            symbols: Vec::new(),
            is_legacy: header.e_ident().abi_version == 2,
            is_hsa,
            image: Vec::new(),
            executable: 0..0,
            writable: 0..0,
            relocations: Vec::new(),
        };
        for segment in file.elf_program_headers() {
            if segment.p_type(LE) == elf::PT_LOAD {
                code.add_segment(segment, bytes)?;
            }
            let Some(mut notes) = segment.notes(LE, bytes).map_err(malformed)? else { continue };
            while let Some(note) = notes.next().map_err(malformed)? {
                if note.name() == b"AMDGPU" && note.n_type(LE).0 == METADATA_NOTE {
                    code.kernels.extend(kernels(note.desc()).ok_or_else(|| malformed("its metadata"))?);
                }
            }
        }
        code.read_symbols(&file)?;
        Ok(code)
    }

    #[cfg(test)]
    pub(super) fn of_function(target: Target, name: &str, text: &[u8]) -> CodeObject {
        let executable = 256..256 + text.len() as u64;
        CodeObject {
            target,
            kernels: Vec::new(),
            symbols: vec![Symbol { name: name.into(), range: executable.clone(), is_function: true }],
            is_legacy: false,
            is_hsa: false,
            image: [&[0; 256], text].concat(),
            executable,
            writable: 0..0,
            relocations: Vec::new(),
        }
    }

    fn add_segment(&mut self, segment: &elf::ProgramHeader64<LE>, file: &[u8]) -> Result<(), Fault> {
        let range = segment.p_vaddr(LE)..segment.p_vaddr(LE).saturating_add(segment.p_memsz(LE));
        let data = segment.data(LE, file).ok().filter(|data| data.len() as u64 <= segment.p_memsz(LE));
        let data = data.ok_or_else(|| malformed("a segment lies outside the file"))?;
        if range.end > MAX_IMAGE {
            return Err(Fault::unsupported(format_args!("a loaded image of more than {MAX_IMAGE} bytes")));
        }
        self.image.resize(self.image.len().max(range.end as usize), 0);
        self.image[range.start as usize..][..data.len()].copy_from_slice(data);
        for (flag, span) in [(elf::PF_X, &mut self.executable), (elf::PF_W, &mut self.writable)] {
            if segment.p_flags(LE).contains(flag) {
                *span = if span.is_empty() {
                    range.clone()
                } else {
                    span.start.min(range.start)..span.end.max(range.end)
                };
            }
        }
        Ok(())
    }

    fn read_symbols(&mut self, file: &ElfFile64<LE>) -> Result<(), Fault> {
        for symbol in file.dynamic_symbols().chain(file.symbols()).filter(|symbol| !symbol.is_undefined()) {
            self.symbols.push(Symbol {
                name: String::from_utf8_lossy(symbol.name_bytes().map_err(malformed)?).into(),
                range: symbol.address()..symbol.address().saturating_add(symbol.size()),
                is_function: symbol.kind() == object::SymbolKind::Text,
            });
        }
        for (offset, relocation) in file.dynamic_relocations().into_iter().flatten() {
            let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
            let symbol = match (relocation.target(), file.dynamic_symbol_table()) {
                (RelocationTarget::Symbol(index), Some(table)) => {
                    let symbol = table.symbol_by_index(index).map_err(malformed)?;
                    (!symbol.is_undefined()).then(|| symbol.address())
                }
                _ => Some(0),
            };
            let value = symbol.map(|address| address.wrapping_add_signed(relocation.addend()));
            self.relocations.push(Relocation { offset, kind: r_type.0, value });
        }
        Ok(())
    }

    /// Puts the image in memory, relocated, and returns its address.
    pub(super) fn load(&self, memory: &mut Memory) -> Result<u64, Fault> {
        let base = memory.allocate("the code object", Buffer::new(self.image.clone()), false);
        memory.allow_stores(base, self.writable.clone());
        let Some(image) = memory.contents(base) else { return Ok(base) };
        for relocation in &self.relocations {
            let part = match relocation.kind {
                R_AMDGPU_ABS32_LO => 0..4,
                R_AMDGPU_ABS32_HI => 4..8,
                R_AMDGPU_ABS64 | R_AMDGPU_RELATIVE64 => 0..8,
                kind => return Err(Fault::unsupported(format_args!("dynamic relocation type {kind}"))),
            };
            let bytes = base.wrapping_add(relocation.value.unwrap_or(0)).to_le_bytes();
            let undefined = [if relocation.value.is_some() { 0 } else { 0xff }; 8];
            image
                .store("the image", relocation.offset, &bytes[part.clone()], &undefined[part])
                .map_err(malformed)?;
        }
        Ok(base)
    }

    pub fn kernel(&self, name: &str) -> Result<&Kernel, Fault> {
        if !self.is_hsa {
            return Err(Fault::invalid("this is not an AMDHSA code object"));
        }
        self.kernels.iter().find(|kernel| kernel.name == name).ok_or_else(|| {
            let known: Vec<&str> = self.kernels.iter().take(10).map(|kernel| kernel.name.as_str()).collect();
            Fault::invalid(format!("there is no kernel `{name}`; the kernels are: {}", known.join(", ")))
        })
    }

    pub fn symbol(&self, name: &str) -> Result<&Symbol, Fault> {
        self.symbols
            .iter()
            .find(|symbol| symbol.name == name)
            .ok_or_else(|| malformed(format_args!("no symbol `{name}`")))
    }

    pub fn function_at(&self, address: u64) -> Option<&Symbol> {
        self.symbols.iter().find(|symbol| symbol.is_function && symbol.range.contains(&address))
    }

    /// The executable bytes from an address on.
    pub fn code_at(&self, address: u64) -> Option<&[u8]> {
        self.executable
            .contains(&address)
            .then(|| &self.image[address as usize..self.executable.end as usize])
    }

    pub(super) fn descriptor(&self, kernel: &Kernel) -> Result<Descriptor, Fault> {
        let address = self.symbol(&kernel.descriptor_symbol)?.range.start;
        let bytes =
            self.image.get(address as usize..).and_then(|rest| rest.get(..64)).filter(|_| address % 64 == 0);
        let (words, _) = bytes.ok_or_else(|| malformed("a kernel descriptor is out of place"))?.as_chunks();
        let word = |index: usize| u32::from_le_bytes(words[index]);
        let entry = address.wrapping_add(u64::from(word(4)) | u64::from(word(5)) << 32);
        if entry % 256 != 0 {
            return Err(malformed("a kernel's entry is not a multiple of 256"));
        }
        Ok(Descriptor {
            lds_size: word(0),
            scratch_size: word(1),
            entry,
            rsrc3: word(11),
            rsrc1: word(12),
            rsrc2: word(13),
            properties: word(14) & 0xffff,
            preload: word(14) >> 16,
        })
    }
}

fn kernels(mut note: &[u8]) -> Option<Vec<Kernel>> {
    let metadata = rmpv::decode::read_value_with_max_depth(&mut note, 32).ok()?;
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let parameter = |argument: &Value| {
        let number = |key: &str| argument[key].as_u64().and_then(|number| usize::try_from(number).ok());
        let (name, kind) = (text(&argument[".name"]), text(&argument[".value_kind"])?);
        Some(Parameter { name, offset: number(".offset")?, size: number(".size")?, kind })
    };
    let kernel = |kernel: &Value| {
        let arguments = kernel[".args"].as_array().into_iter().flatten();
        let mut parameters: Vec<Parameter> = arguments.map(parameter).collect::<Option<_>>()?;
        parameters.retain(|parameter| !parameter.kind.starts_with("hidden_"));
        let required = |axis: usize| u32::try_from(kernel[".reqd_workgroup_size"][axis].as_u64()?).ok();
        Some(Kernel {
            name: text(&kernel[".name"])?,
            parameters,
            max_group_size: kernel[".max_flat_workgroup_size"].as_u64()?,
            required_group_size: (|| Some([required(0)?, required(1)?, required(2)?]))(),
            descriptor_symbol: text(&kernel[".symbol"])?,
        })
    };
    metadata["amdhsa.kernels"].as_array()?.iter().map(kernel).collect()
}
