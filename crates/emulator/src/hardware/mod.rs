//! What the hardware computes, as plain functions that the emulator and the interpreter share.

pub mod alu;
pub mod float;
pub mod lanes;
pub mod matrix;
pub mod resource;
