//! The scalar registers that an instruction reads and writes.

use wavec_isa::{Format, Op, OpFlags, Operand, Reg, Target};

use crate::mir::physical::{Inst, Kind};

/// Bit N stands for scalar register N, but `scc` has the bit of `null`.
pub type Scalars = u128;

pub const SCC: Scalars = 1 << Reg::NULL.0;
pub const EXEC: Scalars = 3 << Reg::EXEC.0;
pub const VCC: Scalars = 3 << Reg::VCC.0;
/// The trap temporaries and `m0`, whose readers are not tracked.
const UNTRACKED: Scalars = (1 << Reg::NULL.0) - (1 << Reg::TTMP0.0);

#[derive(Clone, Copy, Debug)]
pub struct Effects {
    pub reads: Scalars,
    pub writes: Scalars,
    /// It does nothing but write these registers.
    pub is_pure: bool,
}

/// The lanes of a wave32 are all in `exec_lo`.
pub fn lane_mask(registers: Scalars, target: Target) -> Scalars {
    if target.wave_size() == 32 { registers & registers >> 1 } else { registers }
}

#[inline]
pub fn scalars(operand: Operand) -> Scalars {
    let Operand::Reg(reg @ Reg(..256), dwords) = operand else { return 0 };
    match reg {
        Reg::NULL => 0,
        Reg(..128) => Scalars::from((1u64 << dwords) - 1) << reg.0,
        Reg::SCC => SCC,
        Reg::VCCZ => VCC,
        Reg::EXECZ => EXEC,
        _ => 0,
    }
}

impl Effects {
    #[inline]
    pub fn of(inst: &Inst, target: Target) -> Effects {
        let (isa, info) = (&inst.isa, inst.isa.op.info());
        let when = |flag, registers| if info.flags.intersects(flag) { registers } else { 0 };
        let is_salu = info.format.is_salu();
        let is_opaque = matches!(inst.kind, Kind::Asm(_))
            || isa.op == Op::S_SWAPPC_B64
            || is_salu && info.format != Format::Sopp && info.flags.contains(OpFlags::READS_M0);
        if is_opaque {
            return Effects { reads: Scalars::MAX, writes: 0, is_pure: false };
        }
        let exec = lane_mask(EXEC, target);
        let is_vector = !is_salu && info.format != Format::Smem;
        let mut reads = isa.src.iter().fold(0, |reads, &src| reads | scalars(src));
        reads |= when(OpFlags::READS_SCC, SCC) | when(OpFlags::READS_VCC, VCC);
        reads |=
            if is_vector || info.format == Format::Sopp { exec } else { when(OpFlags::READS_EXEC, exec) };
        let mut writes = scalars(isa.dst[0]) | scalars(isa.dst[1]);
        writes |= when(OpFlags::WRITES_SCC, SCC) | when(OpFlags::WRITES_EXEC, exec);
        if let Kind::Address { .. } = inst.kind {
            writes |= SCC;
        }
        let acts = OpFlags::SIDE_EFFECTS | OpFlags::WRITES_MODE | OpFlags::WRITES_M0 | OpFlags::BRANCH;
        let is_pure = is_salu
            && writes != 0
            && writes & UNTRACKED == 0
            && !info.flags.intersects(acts)
            && !matches!(isa.dst[0], Operand::Reg(Reg(128..), _));
        Effects { reads, writes, is_pure }
    }
}
