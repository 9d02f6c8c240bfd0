//! The incremental database: its inputs, and the queries from an item's text to its body.
//!
//! ```text
//! file text -(split, diff by name)-> item text -> syntax -> declaration
//!                                                        -> body, source map, diagnostics
//! ```

mod database;
mod debug_info;
mod diagnostic;
mod driver;
mod errors;
mod inputs;
mod metadata;
mod module;
mod queries;
mod source_map;
#[cfg(test)]
mod tests;

pub use database::{Database, Db};
pub use debug_info::{DebugLocation, debug_locations};
pub use diagnostic::{Diagnostic, Severity};
pub use errors::*;
pub use inputs::{Item, Namespace, SourceFile};
pub use metadata::*;
pub use module::*;
pub use queries::*;
pub use source_map::SourceMap;
pub(crate) use source_map::{LocalName, Source};
pub use wavec_ir_syntax::{ItemKind, TextRange, TextSize, count_lines};
