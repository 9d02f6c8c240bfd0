//! The incremental database: its inputs, and the queries from an item's text to its body.
//!
//! ```text
//! file text -(split, diff by name)-> item text -> syntax -> declaration
//!                                                        -> body, source map, diagnostics
//! ```

mod database;
mod diagnostic;
mod driver;
mod inputs;
mod module;
mod queries;
mod source_map;

pub use database::{Database, Db};
pub use diagnostic::{Diagnostic, Severity};
pub use inputs::{Item, Namespace, SourceFile};
pub use module::*;
pub use queries::*;
pub use source_map::SourceMap;
pub use wavec_ir_syntax::{ItemKind, TextRange, TextSize};
