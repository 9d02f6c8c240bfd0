//! Operations, and what is true of each on every generation.

use crate::Target;
use crate::generated::instructions::{NAMES, OPS};
use std::fmt;

/// An operation, named by its gfx11 mnemonic if gfx11 has it. `generated/ops.rs` lists them all.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Op(pub(crate) u16);

/// The family of encodings. `Vop1`, `Vop2` and `Vopc` include their 64-bit forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    /// Interpolation before gfx11.
    Vintrp,
    /// Interpolation from gfx11.
    Vinterp,
    Ldsdir,
    Ds,
    Flat,
    Global,
    Scratch,
    Buffer,
    TypedBuffer,
    Image,
    Tensor,
    Export,
}

impl Format {
    #[inline]
    pub fn is_salu(self) -> bool {
        self as u8 <= Format::Sopp as u8
    }

    #[inline]
    pub fn is_valu(self) -> bool {
        (Format::Vop1 as u8..=Format::Vinterp as u8).contains(&(self as u8))
    }

    /// Flat, global or scratch.
    #[inline]
    pub fn is_flat_like(self) -> bool {
        matches!(self, Format::Flat | Format::Global | Format::Scratch)
    }

    /// Flat, global, scratch, buffer or image.
    #[inline]
    pub fn is_vmem(self) -> bool {
        (Format::Flat as u8..=Format::Image as u8).contains(&(self as u8))
    }
}

/// The unit that issues an instruction, and its rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IssueClass {
    Salu,
    /// Branches, jumps and calls.
    Branch,
    /// Waits, barriers, messages and the rest of SOPP.
    Control,
    Smem,
    Valu,
    /// 32-bit integer multiplies.
    QuarterRate,
    Trans,
    Double,
    Matrix,
    Lds,
    Vmem,
    Export,
}

bitflags::bitflags! {
    /// Effects that the operands do not show.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct OpFlags: u32 {
        const READS_SCC = 1;
        const WRITES_SCC = 1 << 1;
        const READS_EXEC = 1 << 2;
        const WRITES_EXEC = 1 << 3;
        /// See also [`Target::lds_needs_m0`] and the `LDS` and `GDS` modifiers.
        const READS_M0 = 1 << 4;
        const WRITES_M0 = 1 << 5;
        const READS_VCC = 1 << 6;
        const READS_MODE = 1 << 7;
        const WRITES_MODE = 1 << 8;
        const LOAD = 1 << 9;
        const STORE = 1 << 10;
        const ATOMIC = 1 << 11;
        const SIDE_EFFECTS = 1 << 12;
        /// `mods.imm` is the distance in dwords from the next instruction.
        const BRANCH = 1 << 13;
        /// The result must not overlap a source, save an identical matrix accumulator.
        const EARLY_CLOBBER = 1 << 14;
        const TRANS = 1 << 15;
        const F64 = 1 << 16;
        /// MFMA, SMFMAC, WMMA or SWMMAC.
        const MATRIX = 1 << 17;
        const DOT = 1 << 18;
        /// Needs the helper lanes of a pixel shader.
        const WHOLE_QUAD = 1 << 19;
    }
}

bitflags::bitflags! {
    /// The encodings and modifiers that a target has for an operation.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Forms: u16 {
        /// VOP1, VOP2 or VOPC.
        const SHORT = 1;
        /// VOP3, or the only encoding of another format.
        const LONG = 1 << 1;
        const DPP = 1 << 2;
        const LONG_DPP = 1 << 3;
        const SDWA = 1 << 4;
        const CLAMP = 1 << 5;
        const OMOD = 1 << 6;
        const OP_SEL = 1 << 7;
        const OP_SEL_HI = 1 << 8;
        /// Two bits of `op_sel` pick a byte.
        const BYTE_SEL = 1 << 9;
        /// `op_sel` picks the scale.
        const SCALE_SEL = 1 << 10;
        const BITOP = 1 << 11;
        /// Names an attribute to interpolate.
        const ATTRIBUTE = 1 << 12;
        /// A paired LDS access.
        const TWO_OFFSETS = 1 << 13;
        /// A buffer load that takes the `LDS` modifier.
        const TO_LDS = 1 << 14;
        /// A scalar instruction that uses `mods.imm`.
        const IMMEDIATE = 1 << 15;
    }
}

/// How an operand's bits are read, which decides what its constants mean. A result's type tells
/// only its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OperandType {
    None,
    B16,
    B32,
    B64,
    F16,
    Bf16,
    F32,
    F64,
    PackedB16,
    PackedF16,
    PackedBf16,
    PackedB32,
    PackedF32,
    LaneMask,
    Tuple,
}

bitflags::bitflags! {
    /// What may stand in a slot, in the most general encoding.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Accepts: u16 {
        const SGPR = 1;
        const VGPR = 1 << 1;
        const AGPR = 1 << 2;
        const INLINE = 1 << 3;
        /// In a 64-bit VALU encoding only if [`Target::has_vop3_literal`].
        const LITERAL = 1 << 4;
        /// `Operand::None`.
        const ABSENT = 1 << 5;
        /// The `neg` and `abs` modifiers.
        const NEGATE = 1 << 6;
        /// A VGPR here is a 16-bit half, written `v0.l` or `v0.h`.
        const HALF = 1 << 7;
        /// The short encoding reaches only the halves of `v0` to `v127`.
        const LOW128 = 1 << 8;
        /// The addressing mode or the modifiers decide the width.
        const ANY_WIDTH = 1 << 9;
        /// A tied source that only supplies the bits that the instruction does not write.
        const OLD_VALUE = 1 << 10;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub ty: OperandType,
    /// 0 for a lane mask: see [`Slot::dwords_on`].
    pub dwords: u8,
    pub accepts: Accepts,
}

impl Slot {
    pub const NONE: Slot = Slot { ty: OperandType::None, dwords: 0, accepts: Accepts::ABSENT };

    #[inline]
    pub fn is_used(self) -> bool {
        self.ty != OperandType::None
    }

    #[inline]
    pub fn dwords_on(self, target: Target) -> u8 {
        if self.ty == OperandType::LaneMask { target.lane_mask_dwords() } else { self.dwords }
    }
}

/// The operands of an operation, laid out as in [`crate::Inst`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub dst: [Slot; 2],
    pub src: [Slot; 4],
    /// The source that must be the same register as `dst[0]`, where there is a `dst[0]`: an
    /// accumulator, the old value under a partial write, or the data of a buffer atomic.
    pub tied: Option<u8>,
}

impl Shape {
    /// The sources that have an entry in `op_sel` and the other lists of modifiers.
    pub(crate) fn listed_sources(&self) -> usize {
        self.src[..3]
            .iter()
            .filter(|slot| slot.is_used() && !slot.accepts.contains(Accepts::OLD_VALUE))
            .count()
    }
}

#[derive(Debug)]
pub struct OpInfo {
    name: u32,
    /// On the generation that gave the operation its name. See [`Target::format`].
    pub format: Format,
    pub class: IssueClass,
    pub flags: OpFlags,
    /// On the generation that gave the operation its name. Banks, and the sizes of matrix operands,
    /// differ between targets: see [`Target::shape`].
    pub shape: Shape,
    swapped: u16,
    pub(crate) first_row: u16,
}

pub(crate) const NONE: u16 = u16::MAX;

pub(crate) const fn op(
    name: u32,
    format: Format,
    class: IssueClass,
    flags: OpFlags,
    shape: Shape,
    swapped: u16,
    first_row: u16,
) -> OpInfo {
    OpInfo { name, format, class, flags, shape, swapped, first_row }
}

/// The text of a span: an offset above a length of 8 bits.
pub(crate) fn name_at(span: u32) -> &'static str {
    &NAMES[span as usize >> 8..][..span as usize & 0xff]
}

impl Op {
    pub const COUNT: usize = OPS.len();

    pub fn all() -> impl Iterator<Item = Op> {
        (0..Op::COUNT as u16).map(Op)
    }

    /// Looks up a canonical name, in lower case.
    pub fn from_name(name: &str) -> Option<Op> {
        OPS.binary_search_by_key(&name, |info| name_at(info.name)).ok().map(|index| Op(index as u16))
    }

    /// A number below [`Op::COUNT`], for side tables.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub fn info(self) -> &'static OpInfo {
        &OPS[self.index()]
    }

    /// The canonical name, in lower case.
    pub fn name(self) -> &'static str {
        name_at(self.info().name)
    }

    #[inline]
    pub fn format(self) -> Format {
        self.info().format
    }

    /// True if the operation has any of the flags.
    #[inline]
    pub fn has(self, flags: OpFlags) -> bool {
        self.info().flags.intersects(flags)
    }

    /// `v_fma_mix*` and `v_mad_mix*`, where `op_sel_hi` marks the sources that are halves.
    pub fn is_mix(self) -> bool {
        (Op::V_FMA_MIX_F32..=Op::V_FMA_MIXLO_F16).contains(&self)
            || (Op::V_MAD_MIX_F32..=Op::V_MAD_MIXLO_F16).contains(&self)
    }

    #[inline]
    pub fn is_gws(self) -> bool {
        (Op::DS_GWS_BARRIER..=Op::DS_GWS_SEMA_V).contains(&self)
    }

    /// The lane permutations whose `op_sel` holds `fi` in bit 0 and `bound_ctrl` in bit 1.
    pub fn is_permlane_with_flags(self) -> bool {
        matches!(
            self,
            Op::V_PERMLANE16_B32
                | Op::V_PERMLANEX16_B32
                | Op::V_PERMLANE16_VAR_B32
                | Op::V_PERMLANEX16_VAR_B32
                | Op::V_PERMLANE16_SWAP_B32
                | Op::V_PERMLANE32_SWAP_B32
        )
    }

    /// The conversions whose SDWA form selects only from the source.
    pub(crate) fn is_fp8_unpack(self) -> bool {
        matches!(self, Op::V_CVT_F32_FP8 | Op::V_CVT_F32_BF8 | Op::V_CVT_PK_F32_FP8 | Op::V_CVT_PK_F32_BF8)
    }

    /// The operation that gives the same result with sources 0 and 1 exchanged: itself if it
    /// commutes, `v_subrev` for `v_sub`, `gt` for `lt`. A target may support only one of the two.
    #[inline]
    pub fn swapped(self) -> Option<Op> {
        Some(self.info().swapped).filter(|&number| number != NONE).map(Op)
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
