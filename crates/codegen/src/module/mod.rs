//! The queries that turn the items of some files into a [`Module`](crate::link::Module).
//!
//! ```text
//! body -> summary -> plan of the program -> setup of one function -> machine code
//! ```
//!
//! Facts cross functions only through the plan. It is made from small summaries, which most edits
//! leave as they are, and each function reads just its own setup.

mod attributes;
mod build;
mod call_graph;
mod code;
mod components;
mod lds;
mod parallel;
mod plan;
mod queries;
mod resources;
mod settings;
mod summary;
mod tuning;

pub use attributes::{BudgetCause, Limits};
pub use build::{Build, Format, Problem, build, check, optimized_text};
pub use code::{compilations, machine_code};
pub use parallel::{STACK_BYTES, prefetch, start_threads};
pub use queries::{Failure, Setup, findings, note_panic_location, optimized_body, setup};
pub use settings::{Platform, Program, Settings, platform};
pub use tuning::{WrittenLoop, written_loops};
