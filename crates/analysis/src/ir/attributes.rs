//! Attributes and signatures, by content: no group numbers.

use std::hash::{Hash, Hasher};

use super::{Interned, Symbol, Type, internable};

bitflags::bitflags! {
    /// The attributes without a value that some analysis or pass reads.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct AttrFlags: u32 {
        const ALWAYS_INLINE = 1;
        const NO_INLINE = 1 << 1;
        const INLINE_HINT = 1 << 2;
        const OPT_NONE = 1 << 3;
        const OPT_SIZE = 1 << 4;
        const CONVERGENT = 1 << 5;
        const NO_DUPLICATE = 1 << 6;
        const NO_RETURN = 1 << 7;
        const NO_RECURSE = 1 << 8;
        const WILL_RETURN = 1 << 9;
        const SPECULATABLE = 1 << 10;
        const STRICT_FP = 1 << 11;
        const NO_DIVERGENCE_SOURCE = 1 << 12;
        /// From `readnone`, `writeonly` or `memory(..)`; on a parameter, through that pointer.
        const NO_READ = 1 << 13;
        /// From `readnone`, `readonly` or `memory(..)`; on a parameter, through that pointer.
        const NO_WRITE = 1 << 14;
        const ARG_MEMORY_ONLY = 1 << 15;
        const IN_REG = 1 << 16;
        const ZERO_EXT = 1 << 17;
        const SIGN_EXT = 1 << 18;
        const NO_ALIAS = 1 << 19;
        const NO_CAPTURE = 1 << 20;
        const NON_NULL = 1 << 21;
        const NO_UNDEF = 1 << 22;
        const IMM_ARG = 1 << 23;
        const BY_VAL = 1 << 24;
        const BY_REF = 1 << 25;
        const STRUCT_RET = 1 << 26;
    }
}

/// The attributes of a function, a parameter or a result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    pub flags: AttrFlags,
    pub align: Option<u64>,
    pub dereferenceable: u64,
    /// The type of `byval`, `byref` or `sret`.
    pub pointee: Option<Type>,
    /// A half-open, possibly wrapping range, for a type of at most 64 bits.
    pub range: Option<(u64, u64)>,
    /// The quoted attributes, as key and value.
    pub strings: Vec<(&'static str, &'static str)>,
    /// All of the attributes as the printer writes them.
    pub text: String,
}
internable!(Attributes);

/// All other fields follow from these.
impl Hash for Attributes {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.text, self.pointee).hash(state);
    }
}

impl Attributes {
    pub fn has(&self, flags: AttrFlags) -> bool {
        self.flags.contains(flags)
    }

    pub fn string(&self, key: &str) -> Option<&'static str> {
        self.strings.iter().find(|(name, _)| *name == key).map(|&(_, value)| value)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum CallingConvention {
    #[default]
    C,
    Fast,
    Cold,
    Kernel,
    Gfx,
    Shader(Stage),
    /// Any other, by its spelling.
    Other(Symbol),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    Compute,
    Pixel,
    Vertex,
    Geometry,
    Hull,
    Export,
    Local,
}

impl CallingConvention {
    /// True if the hardware starts the function, so that it has no caller.
    pub fn is_entry(self) -> bool {
        matches!(self, CallingConvention::Kernel | CallingConvention::Shader(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    pub ty: Type,
    pub attributes: Interned<Attributes>,
}

/// What a function header or a call site says about the function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub convention: CallingConvention,
    pub ret: Param,
    pub params: Vec<Param>,
    /// For a variadic function, the number of fixed parameters. A call site lists the others too.
    pub variadic: Option<u32>,
    pub attributes: Interned<Attributes>,
    /// From a function's `!reqd_work_group_size`.
    pub required_group_size: Option<[u32; 3]>,
}
internable!(Signature);
