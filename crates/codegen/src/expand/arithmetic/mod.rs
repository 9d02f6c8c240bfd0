//! Integer and float operations that no instruction does.

pub mod convert;
pub mod divide;
pub mod floats;
pub mod integers;
pub mod known;
pub mod math;
pub mod wide;
