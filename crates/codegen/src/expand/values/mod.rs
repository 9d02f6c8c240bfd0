//! Values that do not fit registers as they are: aggregates, wide integers and vectors.

pub mod accumulators;
pub mod bits;
pub mod lanes;
pub mod parts;
pub mod vectors;
