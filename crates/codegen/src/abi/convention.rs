//! The registers that LLVM's AMDGPU calling convention gives a role.

use wavec_isa::Reg;

pub const SCRATCH_DESCRIPTOR: Reg = Reg::sgpr(0);
pub const RETURN_ADDRESS: Reg = Reg::sgpr(30);
pub const STACK_POINTER: Reg = Reg::sgpr(32);
pub const FRAME_POINTER: Reg = Reg::sgpr(33);
/// The first SGPR that carries no argument and that a callee may overwrite.
pub const CALLEE_TEMPORARY: Reg = Reg::sgpr(40);
/// From here on, a callee preserves every other eight VGPRs.
pub const FIRST_PRESERVED_VGPR: u32 = 40;
pub const STACK_ALIGNMENT: u32 = 16;
