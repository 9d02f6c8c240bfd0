//! The incremental database, the SSA IR and every analysis of it.
//!
//! This crate must not know about machine instructions, files or the language server.

pub mod db;
pub mod eval;
pub mod flow;
pub mod intrinsics;
pub mod ir;
mod lower;
pub mod print;
pub mod spelling;
pub mod uniformity;
pub mod verify;

pub use db::parse_bodies;
