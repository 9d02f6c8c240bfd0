//! Turns LLVM IR text into lossless syntax trees, one for each top-level item.
//!
//! This crate must not know about salsa, types or GPUs.

mod kind;
mod lexer;
mod split;
mod text;

pub use kind::Kind;
pub use lexer::{Lexer, Token};
pub use rowan::{TextRange, TextSize};
pub use split::{ItemKind, ItemText, split};
pub use text::{name_of, quote, quote_name, string_of, unescape};
