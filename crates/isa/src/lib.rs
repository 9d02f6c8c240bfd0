//! AMD GPU targets and their instructions: one table drives the encoder, decoder and printer.
//!
//! This crate must not know about IR or salsa.

mod binary;
mod generated;
pub mod hwreg;
pub mod image;
mod inst;
mod limits;
mod op;
mod table;
mod target;
mod text;
mod wait;

pub use binary::{
    DecodeError, Decoded, EncodeError, can_pair, can_pair_long, check, decode, dual_roles, encode,
    encode_all, encode_dual, encoded_size, fits_literal, is_dpp_control, is_inline_constant, is_short,
    matrix_format_dwords,
};
pub use generated::processors::Feature;
pub use inst::*;
pub use limits::{AgprKind, OffsetKind};
pub use op::{Accepts, Format, Forms, IssueClass, Op, OpFlags, OpInfo, OperandType, Shape, Slot};
pub use target::{Generation, Setting, Target};
pub use text::{ParseError, Parsed, parse, parse_register, print, print_dual};
pub use wait::{AluCounter, Counter, Wait};
