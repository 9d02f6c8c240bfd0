//! From assigned registers to bytes: the passes that care about timing and encoding, not about values.

mod code;
mod encode;
mod errata;
mod far_branches;
mod flow;
mod hazards;
mod hints;
mod indexing;
mod inline_asm;
mod lower;
mod registers;
mod reorder;
mod shrink;
mod stream;
#[cfg(test)]
mod tests;
mod waits;

pub use code::{BlockStart, Code, Line, Relocation, RelocationKind};
pub(crate) use waits::for_each_event;

use crate::context::Context;
use crate::error::Result;
use crate::mir::physical;

pub fn finish(mut function: physical::Function, context: &Context) -> Result<Code> {
    let optimizes = context.options.level > 0;
    inline_asm::assemble(&mut function, context.target)?;
    let mut stream = lower::lower(function, context.target);
    errata::work_around(&mut stream);
    shrink::shrink(&mut stream);
    waits::insert(&mut stream);
    if optimizes {
        reorder::reorder(&mut stream);
    }
    hazards::insert(&mut stream);
    if optimizes {
        hints::add_clauses(&mut stream);
        hints::add_delays(&mut stream);
    }
    indexing::narrow(&mut stream);
    encode::encode(stream)
}
