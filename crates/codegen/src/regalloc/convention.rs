//! The registers that LLVM's AMDGPU calling convention gives a role.

use wavec_isa::{AgprKind, Reg, Target};

use super::mask::Mask;
use crate::mir::Bank;

pub const SCRATCH_DESCRIPTOR: Reg = Reg::sgpr(0);
pub const RETURN_ADDRESS: Reg = Reg::sgpr(30);
pub const STACK_POINTER: Reg = Reg::sgpr(32);
pub const FRAME_POINTER: Reg = Reg::sgpr(33);
/// The first SGPR that carries no argument and that a callee may overwrite.
pub const CALLEE_TEMPORARY: Reg = Reg::sgpr(40);
pub const STACK_ALIGNMENT: u32 = 16;

/// The registers that hold the same value after a call as before it.
pub fn preserved(bank: Bank, target: Target) -> Mask {
    let stripes = |first: u32, end: u32| {
        (first..end).step_by(16).fold(Mask::EMPTY, |mask, start| mask | Mask::span(start, 8))
    };
    match bank {
        Bank::Sgpr => stripes(32, 96) | Mask::span(96, 10),
        Bank::Vgpr => stripes(40, 256),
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
