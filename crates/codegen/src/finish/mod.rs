//! From assigned registers to bytes: the passes that care about timing and encoding, not about values.

mod code;
mod encode;
mod far_branches;
mod flow;
mod hazards;
mod lower;
mod registers;
mod stream;
mod waits;

pub use code::{BlockStart, Code, Line, Relocation, RelocationKind};

use crate::context::Context;
use crate::error::Result;
use crate::mir::physical;

pub fn finish(function: physical::Function, context: &Context) -> Result<Code> {
    let mut stream = lower::lower(function, context.target)?;
    waits::insert(&mut stream);
    hazards::insert(&mut stream);
    encode::encode(stream)
}
