//! Passes over the machine code that the walk has left.

pub mod combine;
pub mod dead_code;
pub mod lds_pairs;
