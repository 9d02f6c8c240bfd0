//! AMD GPU targets and their instructions: one table drives the encoder, decoder and printer.
//!
//! This crate must not know about IR or salsa.

mod inst;

pub use inst::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Op(u16);
