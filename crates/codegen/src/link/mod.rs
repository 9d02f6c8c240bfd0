//! Puts compiled functions and variables together: descriptors, metadata, ELF files and listings.
//!
//! It runs after every edit, so it only copies and patches.

mod arguments;
mod config;
mod data;
mod descriptor;
mod elf;
mod entry;
mod executable;
mod listing;
mod message_pack;
mod metadata;
mod relocatable;
mod sections;

use wavec_analysis::db::Item;
use wavec_analysis::ir::{Global, Origin, Symbol};

pub use arguments::Arguments;
pub use data::Data;
pub use entry::{Entry, Resources};

use crate::finish::RelocationKind;
use crate::module::Platform;
use crate::pipeline::Compiled;

pub struct Module<'a> {
    pub platform: Platform,
    pub symbols: Vec<ObjectSymbol<'a>>,
    /// The strings of `!llvm.printf.fmts`, with which the runtime prints what kernels put in a buffer.
    pub printf_formats: &'a [&'static str],
}

pub struct ObjectSymbol<'a> {
    /// Unique in the module.
    pub name: Symbol,
    pub global: &'static Global,
    pub item: Item,
    pub content: Content<'a>,
    /// For each relocation of the content, the index of its symbol. `None` is one that the driver defines.
    pub references: Vec<Option<usize>>,
}

pub enum Content<'a> {
    Undefined,
    Function(Function<'a>),
    Variable(&'a Data),
    /// The data is one pointer, to what the alias stands for.
    Alias(&'a Data),
}

pub struct Function<'a> {
    pub compiled: &'a Compiled,
    /// With those of its callees.
    pub resources: Resources,
    pub entry: Option<Entry<'a>>,
}

impl<'a> Module<'a> {
    pub fn functions(&self) -> impl Iterator<Item = (&ObjectSymbol<'a>, &Function<'a>)> {
        self.symbols.iter().filter_map(|symbol| match &symbol.content {
            Content::Function(function) => Some((symbol, function)),
            _ => None,
        })
    }
}

impl ObjectSymbol<'_> {
    /// The runtime finds a kernel by its name, whatever its linkage.
    pub fn is_local(&self) -> bool {
        let is_entry = self.global.signature().is_some_and(|signature| signature.convention.is_entry());
        let is_copy = self.global.linkage == wavec_analysis::ir::Linkage::AvailableExternally;
        (self.global.linkage.is_local() || is_copy) && !is_entry
    }
}

impl Content<'_> {
    /// The name in each relocation.
    pub fn referenced(&self) -> impl Iterator<Item = Symbol> {
        let (code, data) = match self {
            Content::Undefined => (&[][..], &[][..]),
            Content::Function(function) => (&function.compiled.code.relocations[..], &[][..]),
            Content::Variable(data) | Content::Alias(data) => (&[][..], &data.pointers[..]),
        };
        code.iter().map(|relocation| relocation.symbol).chain(data.iter().map(|pointer| pointer.symbol))
    }

    pub fn origin_of_reference(&self, index: usize) -> Option<Origin> {
        let Content::Function(function) = self else { return None };
        let code = &function.compiled.code;
        code.lines[code.lines.partition_point(|line| line.offset < code.relocations[index].offset) - 1].origin
    }
}

impl Function<'_> {
    /// True if this relocation is a distance to its symbol, which a loader does not fill in.
    pub fn is_relative(&self, index: usize) -> bool {
        matches!(self.compiled.code.relocations[index].kind, RelocationKind::Low | RelocationKind::High)
    }

    pub fn wave_size(&self) -> u32 {
        self.compiled.code.target.wave_size()
    }
}
