//! Optimizes SSA IR, before and after it is made legal.

mod canonicalize;
mod cost;
mod dead_code;
mod facts;
mod inline;
mod known_bits;

pub use canonicalize::canonicalize;
pub use dead_code::remove_dead_code;
pub use facts::Facts;
pub use inline::{inline, inline_cost};
pub use known_bits::KnownBits;

use wavec_analysis::ir::Body;

use crate::context::Context;
use crate::error::Remark;

/// Everything that runs before legalization. At level 0 it only canonicalizes.
pub fn early(body: &mut Body, _context: &Context) -> Vec<Remark> {
    canonicalize(body);
    remove_dead_code(body);
    Vec::new()
}

/// Cleans up after legalization, and keeps the body legal.
pub fn late(body: &mut Body, _context: &Context) {
    remove_dead_code(body);
}
