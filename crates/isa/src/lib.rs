//! AMD GPU targets and their instructions: one table drives the encoder, decoder and printer.
//!
//! This crate must not know about IR or salsa.

mod generated;
mod inst;
mod limits;
mod target;

pub use generated::processors::Feature;
pub use inst::*;
pub use limits::{AgprKind, OffsetKind};
pub use target::{Generation, Setting, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Op(u16);
