//! The hazards that last until some instruction ends them, however far away that is.

use wavec_isa::{
    AluCounter, Counter, Feature, Format, Generation, Inst, Op, OpFlags, Operand, OperandType, Reg, Target,
    Wait,
};

use super::Remedies;
use super::step::{Roles, Step};
use crate::finish::registers::{Span, implicit_reads, scalar_bits};

const VCC: u128 = 3 << Reg::VCC.0;
/// The SGPRs, `vcc` and the trap temporaries.
const GENERAL: u128 = (1 << Reg::M0.0) - 1;
const EVEN: u128 = u128::MAX / 3;
/// The SGPRs that gfx1250 confuses with the base of scratch memory while their write is in flight.
const SCRATCH_BASE_ALIAS: Span = Span::new(Reg::sgpr(102), 2);

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    struct Flags: u8 {
        const EXEC_READ = 1;
        const LAST_WAS_LDS = 1 << 1;
        const LAST_WAS_VMEM = 1 << 2;
        const BRANCH_AFTER_LDS = 1 << 3;
        const BRANCH_AFTER_VMEM = 1 << 4;
        const SCRATCH_BASE_WRITTEN = 1 << 5;
    }
}

/// The sets have a bit for each scalar register.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Lasting {
    read_by_vmem: u128,
    read_by_smem: u128,
    /// On gfx11, as a lane mask. On gfx12, in any way, and by pairs.
    read_by_valu: u128,
    written_by_salu: u128,
    written_by_valu: u128,
    flags: Flags,
}

/// The hazards of this file that a target has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    None,
    Gfx1010,
    MaskWrites,
    SgprReads,
    Gfx1250,
}

impl Family {
    pub fn of(target: Target) -> Family {
        match target.generation() {
            _ if target.has(Feature::VmemToScalarWriteHazard) => Family::Gfx1010,
            _ if target.has(Feature::Gfx1250Insts) => Family::Gfx1250,
            Generation::Gfx11 if target.wave_size() == 64 => Family::MaskWrites,
            Generation::Gfx12 => Family::SgprReads,
            _ => Family::None,
        }
    }
}

fn with_partners(bits: u128) -> u128 {
    bits | (bits & EVEN) << 1 | bits >> 1 & EVEN
}

impl Lasting {
    /// The caller of a function may have read any SGPR.
    pub fn at_entry(family: Family, is_called: bool) -> Lasting {
        Lasting {
            read_by_valu: if is_called && family == Family::SgprReads { GENERAL } else { 0 },
            ..Lasting::default()
        }
    }

    pub fn merge(&mut self, other: &Lasting) -> bool {
        let before = *self;
        self.read_by_vmem |= other.read_by_vmem;
        self.read_by_smem |= other.read_by_smem;
        self.read_by_valu |= other.read_by_valu;
        self.written_by_salu |= other.written_by_salu;
        self.written_by_valu |= other.written_by_valu;
        self.flags |= other.flags;
        *self != before
    }

    /// Adds what must come before the instruction.
    #[inline]
    pub fn check(&self, family: Family, inst: &Inst, step: &Step, remedies: &mut Remedies) {
        match family {
            Family::None | Family::MaskWrites => {}
            Family::Gfx1010 => self.check_gfx1010(step, remedies),
            Family::SgprReads => self.check_sgpr_reads(inst, step, remedies),
            Family::Gfx1250 => self.check_gfx1250(inst, step, remedies),
        }
    }

    fn check_gfx1010(&self, step: &Step, remedies: &mut Remedies) {
        let exec = if step.writes(Span::EXEC) { Span::EXEC.scalar_bits() } else { 0 };
        let written = scalar_bits(&step.dst) | exec;
        if step.is(Roles::SALU | Roles::SMEM) && written & self.read_by_vmem != 0 {
            remedies.wait_for(AluCounter::VM_VSRC);
        }
        remedies.scalar_move |= step.is(Roles::VALU) && written & self.read_by_smem != 0;
        if step.is(Roles::VALU_WRITES_EXEC) && self.flags.contains(Flags::EXEC_READ) {
            remedies.wait_for(AluCounter::SA_SDST);
        }
        remedies.wait_for_stores |= step.is(Roles::DS) && self.flags.contains(Flags::BRANCH_AFTER_VMEM)
            || step.is(Roles::VMEM) && self.flags.contains(Flags::BRANCH_AFTER_LDS);
    }

    /// On gfx12, once the VALU has read an SGPR, later writes of it reach readers late.
    fn check_sgpr_reads(&self, inst: &Inst, step: &Step, remedies: &mut Remedies) {
        if self.written_by_salu | self.written_by_valu == 0 || !step.is(Roles::SALU | Roles::ANY_VALU) {
            return;
        }
        let is_boundary = step.is(Roles::BOUNDARY);
        let read = if is_boundary { GENERAL } else { sgprs_read(inst, step) };
        if read & self.written_by_salu != 0 {
            remedies.wait_for(AluCounter::SA_SDST);
        }
        // The SALU waits for the VALU by itself.
        let from_valu = if is_boundary || !step.is(Roles::SALU) { read & self.written_by_valu } else { 0 };
        if from_valu & VCC != 0 {
            remedies.wait_for(AluCounter::VA_VCC);
        }
        if from_valu & !VCC != 0 {
            remedies.wait_for(AluCounter::VA_SDST);
        }
    }

    fn check_gfx1250(&self, inst: &Inst, step: &Step, remedies: &mut Remedies) {
        const STATUS_REGISTERS: [u8; 4] = [2, 4, 17, 18];
        const SCRATCH_BASE_REGISTERS: [u8; 2] = [20, 21];
        const FIRST_MODE_BIT: i32 = 1;
        let gets = |registers: &[u8]| step.is(Roles::GETREG) && registers.contains(&step.detail);
        if gets(&STATUS_REGISTERS) {
            remedies.alu_wait = 0;
        }
        let reads_base =
            gets(&SCRATCH_BASE_REGISTERS) || Span::new(Reg::FLAT_SCRATCH_BASE, 2).overlaps_any(&step.src);
        if reads_base && self.flags.contains(Flags::SCRATCH_BASE_WRITTEN) {
            remedies.wait_for(AluCounter::SA_SDST);
            remedies.wait_for(AluCounter::VA_SDST);
        }
        if step.op == Op::DS_ATOMIC_ASYNC_BARRIER_ARRIVE_B64 {
            remedies.wait_for(AluCounter::VM_VSRC);
        }
        if step.is(Roles::SETREG) && inst.mods.imm == FIRST_MODE_BIT {
            remedies.vector_nops = remedies.vector_nops.max(2);
        }
    }

    /// Takes note of the instruction, and adds to `after` what must follow it.
    #[inline]
    pub fn record(&mut self, family: Family, target: Target, inst: &Inst, step: &Step, after: &mut Remedies) {
        if step.op == Op::S_WAITCNT_DEPCTR {
            return self.record_alu_wait(inst.mods.imm as u16);
        }
        match family {
            Family::None => {}
            Family::Gfx1010 => self.record_gfx1010(target, inst, step),
            Family::MaskWrites => self.record_mask_writes(step, after),
            Family::SgprReads => self.record_sgpr_reads(inst, step),
            Family::Gfx1250 if step.writes(SCRATCH_BASE_ALIAS) => self.flags |= Flags::SCRATCH_BASE_WRITTEN,
            Family::Gfx1250 if step.op == Op::DS_ATOMIC_ASYNC_BARRIER_ARRIVE_B64 => {
                after.wait_for(AluCounter::VM_VSRC)
            }
            Family::Gfx1250 => {}
        }
    }

    fn record_alu_wait(&mut self, operand: u16) {
        let drains = |counter: AluCounter| counter.get(operand) == Some(0);
        if drains(AluCounter::VM_VSRC) {
            self.read_by_vmem = 0;
        }
        if drains(AluCounter::SA_SDST) {
            self.written_by_salu = 0;
            self.flags -= Flags::EXEC_READ;
        }
        if drains(AluCounter::VA_VCC) {
            self.written_by_valu &= !VCC;
        }
        if drains(AluCounter::VA_SDST) {
            self.written_by_valu &= VCC;
        }
        if drains(AluCounter::SA_SDST) && drains(AluCounter::VA_SDST) {
            self.flags -= Flags::SCRATCH_BASE_WRITTEN;
        }
    }

    fn record_gfx1010(&mut self, target: Target, inst: &Inst, step: &Step) {
        const ACCESSES: Flags = Flags::all().difference(Flags::EXEC_READ);
        if step.is(Roles::VALU) {
            self.read_by_vmem = 0;
            if step.is(Roles::VALU_WRITES_SCALAR) && !step.is(Roles::READ_LANE) {
                self.flags -= Flags::EXEC_READ;
            }
            return;
        }
        let (format, read) = (step.op.format(), scalar_bits(&step.src) | scalar_bits(&implicit_reads(inst)));
        if read & Span::EXEC.scalar_bits() != 0 {
            self.flags |= Flags::EXEC_READ;
        }
        if step.is(Roles::SMEM) {
            self.read_by_smem |= read;
        } else if step.is(Roles::VMEM | Roles::DS) {
            self.read_by_vmem |= read;
            // A flat access may be of either kind, so it ends nothing.
            self.flags -= if format == Format::Flat { Flags::empty() } else { ACCESSES };
            self.flags |= if step.is(Roles::DS) { Flags::LAST_WAS_LDS } else { Flags::LAST_WAS_VMEM };
        } else if step.op.has(OpFlags::BRANCH) {
            let last = self.flags & (Flags::LAST_WAS_LDS | Flags::LAST_WAS_VMEM);
            self.flags |= Flags::from_bits_retain(last.bits() << 2);
        } else if let Some(wait) = Wait::of(target, inst) {
            if wait.get(Counter::Ds) == Some(0) {
                self.read_by_smem = 0;
            }
            if wait.get(Counter::Store) == Some(0) {
                self.flags -= ACCESSES;
            }
        } else if step.is(Roles::SALU) && format != Format::Sopp && step.op != Op::S_VERSION {
            self.read_by_smem = 0;
        }
    }

    /// On gfx11 in wave64, the write of an SGPR that was read as a lane mask must be waited for.
    fn record_mask_writes(&mut self, step: &Step, after: &mut Remedies) {
        if step.is(Roles::DIV_FMAS) {
            self.read_by_valu |= VCC;
        } else if step.is(Roles::VALU) && step.op.info().shape.src[2].ty == OperandType::LaneMask {
            self.read_by_valu |= step.src[2].scalar_bits() & GENERAL;
        }
        let written = scalar_bits(&step.dst) & self.read_by_valu;
        if written != 0 && step.is(Roles::SALU | Roles::VALU) {
            self.read_by_valu &= !written;
            [AluCounter::SA_SDST, AluCounter::VA_SDST, AluCounter::VA_VCC]
                .into_iter()
                .for_each(|counter| after.wait_for(counter));
        }
    }

    fn record_sgpr_reads(&mut self, inst: &Inst, step: &Step) {
        if !step.is(Roles::SALU | Roles::ANY_VALU) {
            if step.is(Roles::SMEM | Roles::VMEM) && !step.op.format().is_flat_like() {
                (self.written_by_salu, self.written_by_valu) = (0, 0);
            }
            return;
        }
        let read = sgprs_read(inst, step);
        if !step.is(Roles::SALU) {
            self.read_by_valu |= with_partners(read);
        } else if step.is(Roles::BOUNDARY) {
            self.read_by_valu = GENERAL;
        } else {
            let tracked = read & self.read_by_valu;
            self.written_by_valu &=
                (if tracked & VCC == 0 { VCC } else { 0 }) | if tracked & !VCC == 0 { !VCC } else { 0 };
        }
        let mut written = scalar_bits(&step.dst) & self.read_by_valu;
        if written & VCC != 0 {
            written |= VCC;
            self.written_by_salu &= !VCC;
            self.written_by_valu &= !VCC;
        }
        *if step.is(Roles::SALU) { &mut self.written_by_salu } else { &mut self.written_by_valu } |= written;
    }
}

#[inline]
fn sgprs_read(inst: &Inst, step: &Step) -> u128 {
    const TRAP_TEMPORARIES: u128 = 0xffff << Reg::TTMP0.0;
    let named = scalar_bits(&step.src) & GENERAL;
    // LLVM takes every trap temporary for `s0`. Doing so too costs little, and lets it judge our code.
    named | u128::from(named & TRAP_TEMPORARIES != 0) | if inst.op.has(OpFlags::READS_VCC) { VCC } else { 0 }
}

/// `s_mov_b32 null, 0`
pub fn scalar_move() -> Inst {
    Inst::new(Op::S_MOV_B32, &[Operand::Reg(Reg::NULL, 1)], &[Operand::Const(0)])
}
