//! From assigned registers to bytes: the passes that care about timing and encoding, not about values.

mod code;
mod encode;
mod far_branches;
mod lower;
mod stream;

pub use code::{BlockStart, Code, Line, Relocation, RelocationKind};

use crate::context::Context;
use crate::error::Result;
use crate::mir::physical;

pub fn finish(function: physical::Function, context: &Context) -> Result<Code> {
    let stream = lower::lower(function, context.target)?;
    encode::encode(stream)
}
