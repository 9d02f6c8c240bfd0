//! What the hardware, the runtime and a caller hand to a function.

pub mod convention;
mod entry;
mod inputs;
mod kernarg;
mod scratch;

pub use entry::EntryLayout;
pub use inputs::{Field, Inputs, function_input, inputs_of};
pub use kernarg::{Kernargs, kernarg_offsets};
pub use scratch::scratch_setup;
