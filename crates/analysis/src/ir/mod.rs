//! The SSA IR that lowering produces and every pass transforms.
//!
//! A [`Body`] is self-contained: types, attributes and the declarations of the globals that it uses
//! are part of it by content. It holds no offsets, value names or debug locations.

mod attributes;
mod body;
mod builder;
mod edges;
mod global;
mod inst;
mod intern;
mod native;
mod notes;
mod types;

pub use attributes::*;
pub use body::*;
pub use builder::*;
pub use global::*;
pub use inst::*;
pub use intern::*;
pub use native::*;
pub use notes::*;
pub use types::*;
