//! Optimizes SSA IR and turns it into AMD GPU code objects.
//!
//! This crate must not know about files or the language server.

pub mod abi;
pub mod context;
pub mod error;
pub mod expand;
pub mod findings;
pub mod finish;
pub mod link;
pub mod memory;
pub mod mir;
pub mod module;
pub mod optimize;
pub mod pipeline;
pub mod regalloc;
pub mod schedule;
pub mod select;
mod turns;
mod wave;
