//! AMD GPU targets and their instructions: one table drives the encoder, decoder and printer.
//!
//! This crate must not know about IR or salsa.

mod generated;
mod inst;
mod limits;
mod op;
mod table;
mod target;

pub use generated::processors::Feature;
pub use inst::*;
pub use limits::{AgprKind, OffsetKind};
pub use op::{Accepts, Format, Forms, IssueClass, Op, OpFlags, OpInfo, OperandType, Shape, Slot};
pub use target::{Generation, Setting, Target};
