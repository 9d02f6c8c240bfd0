//! The assembler's names for registers and for the values of fields.

use crate::{Counter, Generation, Reg, Target};

/// Special registers: the name of the whole, and whether it is a pair with `_lo` and `_hi` halves.
pub(super) const SPECIAL_REGISTERS: [(Reg, &str, bool); 15] = [
    (Reg::VCC, "vcc", true),
    (Reg::EXEC, "exec", true),
    (Reg::M0, "m0", false),
    (Reg::NULL, "null", false),
    (Reg::FLAT_SCRATCH, "flat_scratch", true),
    (Reg::XNACK_MASK, "xnack_mask", true),
    (Reg::FLAT_SCRATCH_BASE, "src_flat_scratch_base", true),
    (Reg::SHARED_BASE, "src_shared_base", false),
    (Reg::SHARED_LIMIT, "src_shared_limit", false),
    (Reg::PRIVATE_BASE, "src_private_base", false),
    (Reg::PRIVATE_LIMIT, "src_private_limit", false),
    (Reg(239), "src_pops_exiting_wave_id", false),
    (Reg::VCCZ, "src_vccz", false),
    (Reg::EXECZ, "src_execz", false),
    (Reg::SCC, "src_scc", false),
];

pub(super) const INLINE_FLOATS: [&str; 9] =
    ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
pub(super) const INVERSE_TWO_PI_F64: &str = "0.15915494309189532";

pub(super) const WAITCNT_FIELDS: [(Counter, &str); 3] =
    [(Counter::Load, "vmcnt"), (Counter::Export, "expcnt"), (Counter::Ds, "lgkmcnt")];
pub(super) const OUTPUT_MODIFIERS: [&str; 4] = ["", "mul:2", "mul:4", "div:2"];
pub(super) const SDWA_SELECTS: [&str; 7] =
    ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
pub(super) const SDWA_UNUSED: [&str; 3] = ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"];
pub(super) const SCOPES: [&str; 4] = ["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"];
pub(super) const LOAD_HINTS: [&str; 7] = ["RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT"];
pub(super) const STORE_HINTS: [&str; 8] = ["RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"];
pub(super) const ATOMIC_HINTS: [&str; 7] =
    ["RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "", "CASCADE_NT"];
pub(super) const MATRIX_FORMATS: [&str; 5] =
    ["MATRIX_FMT_FP8", "MATRIX_FMT_BF8", "MATRIX_FMT_FP6", "MATRIX_FMT_BF6", "MATRIX_FMT_FP4"];
pub(super) const PARAMETER_SLOTS: [&str; 3] = ["p10", "p20", "p0"];

#[rustfmt::skip]
pub(super) const DELAYS: [&str; 12] = [
    "NO_DEP", "VALU_DEP_1", "VALU_DEP_2", "VALU_DEP_3", "VALU_DEP_4", "TRANS32_DEP_1", "TRANS32_DEP_2",
    "TRANS32_DEP_3", "FMA_ACCUM_CYCLE_1", "SALU_CYCLE_1", "SALU_CYCLE_2", "SALU_CYCLE_3",
];
pub(super) const SKIPS: [&str; 6] = ["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];

/// DPP controls that take a number: the name, the control for the first number, and the numbers.
pub(super) const DPP_CONTROLS: [(&str, u16, u16, u16); 12] = [
    ("row_shl", 0x101, 1, 15),
    ("row_shr", 0x111, 1, 15),
    ("row_ror", 0x121, 1, 15),
    ("wave_shl", 0x130, 1, 1),
    ("wave_rol", 0x134, 1, 1),
    ("wave_shr", 0x138, 1, 1),
    ("wave_ror", 0x13c, 1, 1),
    ("row_bcast", 0x142, 15, 15),
    ("row_bcast", 0x143, 31, 31),
    ("row_share", 0x150, 0, 15),
    ("row_newbcast", 0x150, 0, 15),
    ("row_xmask", 0x160, 0, 15),
];
pub(super) const DPP_MIRRORS: [(&str, u16); 2] = [("row_mirror", 0x140), ("row_half_mirror", 0x141)];

/// Export targets: the name, the first number, and how many there are.
pub(super) const EXPORT_TARGETS: [(&str, u8, u8); 7] = [
    ("mrt", 0, 8),
    ("mrtz", 8, 1),
    ("null", 9, 1),
    ("pos", 12, 5),
    ("prim", 20, 1),
    ("dual_src_blend", 21, 2),
    ("param", 32, 32),
];

/// A name with its number, and the first and last generation that have it.
pub(super) type Symbol = (&'static str, u16, u8, u8);

pub(super) const HARDWARE_REGISTERS: [Symbol; 23] = [
    ("HW_REG_MODE", 1, 6, 12),
    ("HW_REG_STATUS", 2, 6, 12),
    ("HW_REG_TRAPSTS", 3, 6, 11),
    ("HW_REG_HW_ID", 4, 6, 9),
    ("HW_REG_GPR_ALLOC", 5, 6, 12),
    ("HW_REG_LDS_ALLOC", 6, 6, 12),
    ("HW_REG_IB_STS", 7, 6, 12),
    ("HW_REG_SH_MEM_BASES", 15, 9, 11),
    ("HW_REG_TBA_LO", 16, 9, 10),
    ("HW_REG_TBA_HI", 17, 9, 10),
    ("HW_REG_TMA_LO", 18, 9, 10),
    ("HW_REG_TMA_HI", 19, 9, 10),
    ("HW_REG_FLAT_SCR_LO", 20, 10, 11),
    ("HW_REG_FLAT_SCR_HI", 21, 10, 11),
    ("HW_REG_HW_ID1", 23, 10, 12),
    ("HW_REG_HW_ID2", 24, 10, 12),
    ("HW_REG_SHADER_CYCLES", 29, 11, 11),
    ("HW_REG_SHADER_CYCLES_LO", 29, 12, 12),
    ("HW_REG_SHADER_CYCLES_HI", 30, 12, 12),
    // Only to be read: few processors of these generations know the names.
    ("HW_REG_XCC_ID", 20, 0, 0),
    ("HW_REG_WAVE_MODE", 1, 0, 0),
    ("HW_REG_WAVE_HW_ID1", 23, 0, 0),
    ("HW_REG_IB_STS2", 28, 0, 0),
];

pub(super) const MESSAGES: [Symbol; 10] = [
    ("MSG_INTERRUPT", 1, 6, 12),
    ("MSG_DEALLOC_VGPRS", 3, 11, 12),
    ("MSG_GS_ALLOC_REQ", 9, 9, 12),
    ("MSG_GET_DOORBELL", 10, 9, 10),
    ("MSG_RTN_GET_DOORBELL", 128, 11, 12),
    ("MSG_RTN_GET_DDID", 129, 11, 12),
    ("MSG_RTN_GET_TMA", 130, 11, 12),
    ("MSG_RTN_GET_REALTIME", 131, 11, 12),
    ("MSG_RTN_SAVE_WAVE", 132, 11, 12),
    ("MSG_RTN_GET_TBA", 133, 11, 12),
];

pub(super) fn symbol_name(symbols: &[Symbol], target: Target, number: u16) -> Option<&'static str> {
    let generation = target.generation() as u8;
    symbols.iter().find(|row| row.1 == number && (row.2..=row.3).contains(&generation)).map(|row| row.0)
}

/// The names of the bits of `Mods::cache` before gfx12.
pub(super) fn cache_bits(target: Target, is_scalar: bool) -> [(&'static str, u8); 4] {
    debug_assert!(target.generation() < Generation::Gfx12);
    if target.has(crate::Feature::Gfx940Insts) && !is_scalar {
        [("sc0", 1), ("nt", 2), ("dlc", 4), ("sc1", 16)]
    } else {
        [("glc", 1), ("slc", 2), ("dlc", 4), ("scc", 16)]
    }
}
