//! The table of intrinsics.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Intrinsic(pub u16);
