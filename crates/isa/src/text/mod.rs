//! Instructions as text, in the syntax of LLVM's assembler.

mod modifiers;
mod names;
mod parse;
mod parse_modifiers;
mod print;
mod scaled;
mod words;

pub use parse::{ParseError, Parsed, parse};
pub use print::{print, print_dual};
pub use words::register as parse_register;
