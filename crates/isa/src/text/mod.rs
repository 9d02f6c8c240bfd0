//! Instructions as text, in the syntax of LLVM's assembler.

mod modifiers;
mod names;
mod print;

pub use print::{print, print_dual};
