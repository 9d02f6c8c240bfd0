//! What a module says about itself: its target, its flags and its metadata.

use super::{Db, Item, SourceFile};
use crate::ir::{Interned, Origin, Symbol, Type, internable};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ModuleFacts {
    pub triple: Option<String>,
    pub data_layout: Option<String>,
    pub source_filename: Option<String>,
    /// The `module asm` lines, each with its item.
    pub assembly: Vec<(Item, String)>,
}

/// Metadata by content, without node numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Metadata {
    String(Symbol),
    /// A scalar constant's type and zero-extended bits.
    Constant(Type, u64),
    Global(Symbol),
    Tuple(Interned<[Metadata]>),
    /// `null`, debug information, or a node nested deeper than anything that is read.
    Other,
}
internable!([Metadata]);

impl Metadata {
    pub fn as_str(self) -> Option<&'static str> {
        match self {
            Metadata::String(text) => Some(text.get()),
            _ => None,
        }
    }

    pub fn as_int(self) -> Option<u64> {
        match self {
            Metadata::Constant(Type::Int(_), bits) => Some(bits),
            _ => None,
        }
    }

    /// Empty for anything but a tuple.
    pub fn operands(self) -> &'static [Metadata] {
        match self {
            Metadata::Tuple(operands) => operands.get(),
            _ => &[],
        }
    }
}

#[salsa::tracked]
pub fn module_facts(_db: &dyn Db, _file: SourceFile) -> ModuleFacts {
    ModuleFacts::default()
}

/// The operands of `!name = !{..}`.
#[salsa::tracked(returns(deref))]
pub fn named_metadata(_db: &dyn Db, _file: SourceFile, _name: Symbol) -> Vec<Metadata> {
    Vec::new()
}

/// The value of an entry of `!llvm.module.flags`.
pub fn module_flag(db: &dyn Db, file: SourceFile, name: &str) -> Option<Metadata> {
    named_metadata(db, file, "llvm.module.flags".into()).iter().find_map(|flag| match flag.operands() {
        [_, key, value] if key.as_str() == Some(name) => Some(*value),
        _ => None,
    })
}

/// The metadata attached to a function or variable, such as `kernel_arg_type`, without `!dbg`.
#[salsa::tracked(returns(deref))]
pub fn attachments(_db: &dyn Db, _item: Item) -> Vec<(Symbol, Metadata)> {
    Vec::new()
}

/// A place in the source that the IR was compiled from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DebugLocation {
    pub file: Option<String>,
    pub line: u32,
    pub column: u32,
}

/// What an instruction's `!dbg` says.
pub fn debug_location(_db: &dyn Db, _file: SourceFile, _origin: Origin) -> Option<DebugLocation> {
    None
}
