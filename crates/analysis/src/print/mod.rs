//! Prints the IR as LLVM IR text.

use crate::ir::Body;

/// A body with numbered values, for snapshots.
pub fn body(body: &Body) -> String { format!("{body:?}") }
