//! Accesses, pointers and atomic operations that no instruction does.

pub mod access;
pub mod atomics;
pub mod pointers;
pub mod transfer;
pub mod wave_atomics;
