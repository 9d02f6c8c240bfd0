//! The instruction metadata that carries a value which passes read.

use super::{Symbol, internable};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Notes {
    /// The half-open, possibly wrapping hull of `!range` or a `range` attribute.
    pub range: Option<(u64, u64)>,
    /// The bits of the `f32` in `!fpmath`: the allowed error in ULP.
    pub max_ulp: Option<u32>,
    /// Bit N: `!noalias.addrspace` excludes address space N.
    pub excluded_spaces: u32,
    /// Bit N: `!mmra` limits a fence to address space N.
    pub fenced_spaces: u32,
    /// The `align` attributes of the first two arguments of an intrinsic, such as `memcpy`.
    pub pointer_align_log2: [u8; 2],
    /// On the branch of a loop's back edge.
    pub unroll: Option<Unroll>,
    /// The name of a [`Scope::Other`](super::Scope::Other).
    pub scope_name: Option<Symbol>,
    /// The tag and operand count of each operand bundle. Their operands end the argument list.
    pub bundles: Vec<(Symbol, u32)>,
}
internable!(Notes);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unroll {
    Disable,
    RuntimeDisable,
    Enable,
    Full,
    Count(u32),
}
