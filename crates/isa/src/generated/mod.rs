//! The tables that `cargo xtask isa-table` derives from LLVM 22.

#[rustfmt::skip]
pub mod processors;
#[rustfmt::skip]
pub mod instructions;
#[rustfmt::skip]
mod ops;
