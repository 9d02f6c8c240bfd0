//! Instructions that reach memory, their addresses and the memory model.

pub mod access;
pub mod address;
pub mod atomics;
pub mod buffer;
pub mod data_share;
pub mod image;
pub mod model;
pub mod transfers;
