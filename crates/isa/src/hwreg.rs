//! The operand of `s_getreg` and `s_setreg`: a run of bits in one of the hardware's own registers.

pub const MODE: u16 = 1;
pub const TRAP_STATUS: u16 = 3;
/// The high half follows.
pub const FLAT_SCRATCH_LOW: u16 = 20;
pub const IB_STATUS_2: u16 = 28;
/// The high half follows, where there is one.
pub const SHADER_CYCLES: u16 = 29;

/// The operand for `width` bits of a register, from bit `first` on.
pub const fn field(register: u16, first: u16, width: u16) -> u16 {
    register | first << 6 | (width - 1) << 11
}

pub const fn whole(register: u16) -> u16 {
    field(register, 0, 32)
}

/// The arguments of [`field`] that give this operand.
pub const fn parts(operand: u16) -> (u16, u16, u16) {
    (operand & 63, operand >> 6 & 31, (operand >> 11) + 1)
}
