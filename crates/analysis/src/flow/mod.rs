//! Dominators, post-dominators, loops and cycles, in near-linear time and without recursion.

mod dominators;
mod induction;
mod loops;
pub mod queries;
#[cfg(test)]
mod tests;

pub use dominators::{DomTree, PostDomTree};
pub use induction::{ExitTest, Induction};
pub use loops::{LoopId, Loops};

/// The absent index in flat arrays.
const NONE: u32 = u32::MAX;
