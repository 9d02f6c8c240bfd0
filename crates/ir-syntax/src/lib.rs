//! Turns LLVM IR text into lossless syntax trees, one for each top-level item.
//!
//! This crate must not know about salsa, types or GPUs.
