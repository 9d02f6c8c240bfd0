//! The calling convention's registers, as the allocator numbers them.

use wavec_isa::{AgprKind, Reg, Target};

use super::mask::Mask;
pub use crate::abi::convention::*;
use crate::mir::Bank;

/// The registers that hold the same value after a call as before it.
pub fn preserved(bank: Bank, target: Target) -> Mask {
    let stripes = |first: u32, end: u32| {
        (first..end).step_by(16).fold(Mask::EMPTY, |mask, start| mask | Mask::span(start, 8))
    };
    match bank {
        Bank::Sgpr => stripes(32, 96) | Mask::span(96, 10),
        Bank::Vgpr => stripes(FIRST_PRESERVED_VGPR, 256),
        Bank::Agpr if target.agpr_kind() == AgprKind::Unified => Mask::span(32, 224),
        Bank::Agpr => Mask::EMPTY,
    }
}

pub fn register(bank: Bank, index: u32) -> Reg {
    Reg(bank as u16 * 256 + index as u16)
}

pub fn bank_of(reg: Reg) -> Bank {
    [Bank::Sgpr, Bank::Vgpr, Bank::Agpr][usize::from(reg.0 / 256)]
}
