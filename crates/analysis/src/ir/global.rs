//! What a body knows about the functions and variables that it names.

use super::{Interned, Signature, Symbol, Type, internable};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Linkage {
    #[default]
    External,
    Private,
    Internal,
    AvailableExternally,
    LinkOnce,
    LinkOnceOdr,
    Weak,
    WeakOdr,
    Common,
    Appending,
    ExternWeak,
}

impl Linkage {
    pub fn is_local(self) -> bool {
        matches!(self, Linkage::Private | Linkage::Internal)
    }

    /// True if the linker may pick a definition that behaves differently from this one.
    pub fn is_interposable(self) -> bool {
        matches!(self, Linkage::LinkOnce | Linkage::Weak | Linkage::Common | Linkage::ExternWeak)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Visibility {
    #[default]
    Default,
    Hidden,
    Protected,
}

/// The declaration of a global, without its body or initializer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Global {
    pub name: Symbol,
    pub kind: GlobalKind,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub dso_local: bool,
    pub space: u32,
    pub align: Option<u64>,
    pub section: Option<Symbol>,
    /// True if the module has its body, initializer or aliasee.
    pub defined: bool,
}
internable!(Global);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum GlobalKind {
    Function(Interned<Signature>),
    Variable {
        ty: Type,
        constant: bool,
        externally_initialized: bool,
        thread_local: bool,
    },
    /// An alias or an ifunc.
    Alias(Type),
}

impl Global {
    pub fn signature(&self) -> Option<&'static Signature> {
        match self.kind {
            GlobalKind::Function(signature) => Some(signature.get()),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InlineAsm {
    pub text: String,
    pub constraints: String,
    pub side_effects: bool,
}
internable!(InlineAsm);
