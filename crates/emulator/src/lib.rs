//! Runs a code object from its bytes, and interprets IR lane by lane.
//!
//! This crate must not know about the code generator: it is the judge of that crate's output.

pub mod dispatch;
mod fault;
pub mod hardware;
pub mod interpreter;
pub mod machine;
pub mod memory;
pub mod placement;

pub use fault::{Fault, FaultKind};
