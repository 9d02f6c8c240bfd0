//! Operations on values in registers: integers, floats, compares, casts and vectors.

pub mod bits;
pub mod compare;
pub mod convert;
pub mod float;
pub mod float_extremes;
pub mod indexing;
pub mod integer;
pub mod integer64;
pub mod integer_intrinsics;
pub mod vector;
