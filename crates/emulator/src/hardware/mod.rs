//! What the hardware computes, as plain functions that the emulator and the interpreter share.

pub mod lanes;
pub mod resource;
