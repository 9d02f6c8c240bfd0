//! Turns LLVM IR text into lossless syntax trees, one for each top-level item.
//!
//! The parser writes a flat [`Tree`], which costs one allocation and which the compiler reads.
//! [`Tree::lossless`] makes the rowan tree of it, with all punctuation and comments, for the editor.
//!
//! This crate must not know about salsa, types or GPUs.

pub mod ast;
mod kind;
mod lexer;
mod lossless;
mod parser;
mod split;
mod text;
mod tree;
pub mod vocabulary;
mod window;
mod word;

pub use kind::Kind;
pub use lexer::{Lexer, Token};
pub use lossless::{LlvmIr, SyntaxNode, SyntaxToken};
pub use parser::{MAX_NESTING, parse};
pub use rowan::{TextRange, TextSize};
pub use split::{ItemKind, ItemText, split};
pub use text::{decimal, name_of, nearest, quote, quote_name, string_of, unescape};
pub use tree::{Children, Node, SyntaxError, Tree};
pub use window::{ShortText, count_lines};
pub use word::Word;
