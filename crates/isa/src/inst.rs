//! One machine instruction, in a form that is the same on every generation.

use crate::{Op, OpFlags};

/// A 32-bit register. The numbering is ours; the encoder maps it to each generation's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u16);

impl Reg {
    pub const VCC: Reg = Reg(106);
    pub const VCC_HI: Reg = Reg(107);
    pub const TTMP0: Reg = Reg(108);
    pub const M0: Reg = Reg(124);
    pub const NULL: Reg = Reg(125);
    pub const EXEC: Reg = Reg(126);
    pub const EXEC_HI: Reg = Reg(127);
    pub const FLAT_SCRATCH: Reg = Reg(128);
    pub const XNACK_MASK: Reg = Reg(130);
    pub const FLAT_SCRATCH_BASE: Reg = Reg(230);
    pub const SHARED_BASE: Reg = Reg(235);
    pub const SHARED_LIMIT: Reg = Reg(236);
    pub const PRIVATE_BASE: Reg = Reg(237);
    pub const PRIVATE_LIMIT: Reg = Reg(238);
    pub const VCCZ: Reg = Reg(251);
    pub const EXECZ: Reg = Reg(252);
    pub const SCC: Reg = Reg(253);
    /// One more than the highest register number.
    pub const COUNT: usize = 768;

    #[inline]
    pub const fn sgpr(index: u16) -> Reg {
        Reg(index)
    }

    #[inline]
    pub const fn vgpr(index: u16) -> Reg {
        Reg(256 + index)
    }

    #[inline]
    pub const fn agpr(index: u16) -> Reg {
        Reg(512 + index)
    }

    /// True for the numbered SGPRs and for the special registers.
    #[inline]
    pub const fn is_scalar(self) -> bool {
        self.0 < 256
    }

    #[inline]
    pub const fn is_vgpr(self) -> bool {
        self.0 >= 256 && self.0 < 512
    }

    #[inline]
    pub const fn is_agpr(self) -> bool {
        self.0 >= 512
    }

    /// The number within the register's own file: 3 for `v3`.
    #[inline]
    pub const fn index(self) -> u16 {
        self.0 % 256
    }

    #[inline]
    pub const fn offset(self, dwords: u16) -> Reg {
        Reg(self.0 + dwords)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
// With a tag of one byte, a copy takes three overlapping moves instead of two aligned ones.
#[repr(u64)]
pub enum Operand {
    /// An unused slot, or `off`.
    #[default]
    None,
    /// The first register of a tuple, and the tuple's length.
    Reg(Reg, u8),
    /// The bits that the instruction sees, zero-extended from the operand's width. The encoder
    /// picks an inline constant or a literal.
    Const(u64),
    /// A 32-bit literal that stays one whatever its value, such as the place of a relocation.
    Literal(u32),
}

/// Operand slots, by format:
///
/// | Format | `dst` | `src` |
/// |---|---|---|
/// | SALU, VALU | result, carry out | in assembly order |
/// | SMEM | loaded data | base, scalar offset, stored data |
/// | DS | loaded data | address, data 0, data 1 |
/// | flat, global, scratch | loaded data | vector address, scalar address, stored data |
/// | buffer | loaded data | vector address, resource, stored data, scalar offset |
/// | image | loaded data | vector address, resource, stored data, sampler |
/// | export | | the four channels |
///
/// Every operand that some encoding names is explicit: `vcc` in a short compare, and the
/// accumulator of `v_fmac_f32`, which is `src[2]` and equal to `dst[0]`. What no encoding names
/// (`scc`, `exec`, `m0`, the `vcc` of `v_div_fmas`) is in the instruction table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub op: Op,
    pub dst: [Operand; 2],
    pub src: [Operand; 4],
    pub mods: Mods,
}

impl Inst {
    #[inline]
    pub fn new(op: Op, dst: &[Operand], src: &[Operand]) -> Inst {
        let mut inst = Inst { op, dst: Default::default(), src: Default::default(), mods: Mods::default() };
        inst.dst[..dst.len()].copy_from_slice(dst);
        inst.src[..src.len()].copy_from_slice(src);
        inst
    }

    /// An instruction whose only operand is its immediate, such as `s_nop`.
    #[inline]
    pub fn with_imm(op: Op, imm: i32) -> Inst {
        Inst { mods: Mods { imm, ..Mods::default() }, ..Inst::new(op, &[], &[]) }
    }

    /// [`Mods::cache`], with the bit that makes an atomic return.
    pub(crate) fn cache_policy(&self) -> u8 {
        let returns = u8::from(self.dst[0] != Operand::None);
        if self.op.has(OpFlags::ATOMIC) { self.mods.cache & !1 | returns } else { self.mods.cache }
    }
}

/// Everything in an instruction that is no operand. The default is always the plain instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mods {
    /// A memory offset in bytes (`offset0`, in elements, for a paired LDS access), or the 16-bit
    /// immediate of a SOPP or SOPK instruction.
    pub imm: i32,
    pub flags: ModFlags,
    /// `offset1` of a paired LDS access, in elements.
    pub offset1: u8,
    /// The cache policy, as in the `aux` operand of LLVM's buffer intrinsics: `glc`/`sc0` 1,
    /// `slc`/`nt` 2, `dlc` 4, `scc`/`sc1` 16; from gfx12, `th` in bits 0-2 and `scope` in bits 3-4.
    /// The encoder adds the bit that makes an atomic return whenever it has a `dst`.
    pub cache: u8,
    /// Bit N negates source N; for a packed instruction, its low half.
    pub neg: u8,
    /// Bit N takes the absolute value of source N; for a packed instruction, it negates its high half.
    pub abs: u8,
    /// Bit N reads the high half of source N (for the low result, if packed); bit 3 writes the high half.
    pub op_sel: u8,
    /// Bit N flips `op_sel_hi` of source N from the instruction's default.
    pub op_sel_hi_flip: u8,
    pub omod: u8,
    pub variant: Variant,
}

impl Mods {
    /// True for the default.
    #[inline]
    pub fn is_plain(&self) -> bool {
        let Mods { imm, flags, offset1, cache, neg, abs, op_sel, op_sel_hi_flip, omod, variant } = *self;
        imm == 0
            && flags.is_empty()
            && offset1 | cache | neg | abs | op_sel | op_sel_hi_flip | omod == 0
            && matches!(variant, Variant::Plain)
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ModFlags: u16 {
        const CLAMP = 1;
        /// The 64-bit encoding, although the 32-bit one would do.
        const LONG = 1 << 1;
        /// The X half of a `v_dual` pair, or the scales of a matrix product: the next instruction is the other half.
        const DUAL = 1 << 2;
        const OFFEN = 1 << 3;
        const IDXEN = 1 << 4;
        const ADDR64 = 1 << 5;
        const GDS = 1 << 6;
        const LDS = 1 << 7;
        const TFE = 1 << 8;
        const SCALE_OFFSET = 1 << 9;
    }
}

/// Fields that only one family of encodings has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Variant {
    #[default]
    Plain,
    Dpp {
        control: u16,
        row_mask: u8,
        bank_mask: u8,
        bound_ctrl: bool,
        fetch_inactive: bool,
    },
    Dpp8 {
        lanes: u32,
        fetch_inactive: bool,
    },
    /// Selectors are the hardware's: 0-3 a byte, 4-5 a word, 6 the dword.
    Sdwa {
        dst_sel: u8,
        dst_unused: u8,
        src_sel: [u8; 2],
        sext: u8,
    },
    Matrix {
        cbsz: u8,
        abid: u8,
        blgp: u8,
    },
    /// The truth table of `v_bitop3`.
    Bitop(u8),
    TypedBuffer {
        format: u8,
    },
    Image {
        dmask: u8,
        dim: u8,
        unorm: bool,
        a16: bool,
        d16: bool,
        lwe: bool,
        r128: bool,
    },
    Export {
        target: u8,
        enable: u8,
        done: bool,
        compressed: bool,
        valid_mask: bool,
        row: bool,
    },
    Interp {
        attribute: u8,
        channel: u8,
        high: bool,
        wait: u8,
    },
}

impl Variant {
    pub const SDWA_LOW_WORD: u8 = 4;
    pub const SDWA_HIGH_WORD: u8 = 5;
    pub const SDWA_DWORD: u8 = 6;

    /// SDWA that reads these parts of its sources, and writes a whole dword.
    pub fn sdwa(src_sel: [u8; 2], sext: u8) -> Variant {
        Variant::Sdwa { dst_sel: Variant::SDWA_DWORD, dst_unused: 0, src_sel, sext }
    }
}
