//! The rules for operands that hold in every encoding: banks, widths, alignment, ties and the constant bus.

use super::EncodeError;
use super::operand::{COMMON_SGPRS, is_inline_constant, scalar_code};
use crate::table::Row;
use crate::{Accepts, Format, Inst, ModFlags, Op, OpFlags, Operand, Reg, Shape, Slot, Target};

type Checked = Result<(), &'static str>;

/// Tells whether the target can encode the instruction.
pub fn check(target: Target, inst: &Inst) -> Result<(), EncodeError> {
    super::encoded_size(target, inst).map(drop)
}

#[inline]
fn check_register(target: Target, slot: Slot, reg: Reg, dwords: u8) -> Checked {
    let any_width = slot.accepts.contains(Accepts::ANY_WIDTH);
    let bank = match reg.0 >> 8 {
        0 => Accepts::SGPR,
        1 => Accepts::VGPR,
        _ => Accepts::AGPR,
    };
    if !slot.accepts.contains(bank) {
        return Err("a register is of the wrong kind for its operand");
    }
    if dwords != slot.dwords_on(target) && !any_width && reg != Reg::NULL || dwords == 0 {
        return Err("a register tuple has the wrong length");
    }
    let last = reg.0.saturating_add(u16::from(dwords) - 1);
    let (exists, alignment) = if !reg.is_scalar() {
        (last >> 8 == reg.0 >> 8 && usize::from(last) < Reg::COUNT, target.vgpr_alignment(dwords))
    } else if last < COMMON_SGPRS {
        (true, target.sgpr_alignment(dwords))
    } else if reg == Reg::NULL || reg >= Reg::FLAT_SCRATCH_BASE {
        (scalar_code(target, reg).is_some(), 1)
    } else {
        let is_whole = scalar_code(target, Reg(last)).is_some() && (reg < Reg::VCC) == (last < Reg::VCC.0);
        (is_whole && scalar_code(target, reg).is_some(), target.sgpr_alignment(dwords))
    };
    match () {
        _ if !exists => Err("a register does not exist"),
        _ if reg.0 & (u16::from(alignment) - 1) != 0 => Err("a register tuple is misaligned"),
        _ => Ok(()),
    }
}

#[inline(never)]
fn check_slot(target: &Target, slot: Slot, operand: &Operand) -> Checked {
    match *operand {
        Operand::None if slot.accepts.contains(Accepts::ABSENT) => Ok(()),
        Operand::None => Err("an operand is missing"),
        _ if !slot.is_used() => Err("there is one operand too many"),
        Operand::Reg(reg, dwords) => check_register(*target, slot, reg, dwords),
        _ if slot.accepts.intersects(Accepts::INLINE | Accepts::LITERAL) => Ok(()),
        _ => Err("an operand must be a register"),
    }
}

/// True for the commonest operands, which need no further look: none where none is due, and one VGPR.
#[inline(always)]
fn is_plainly_right(slot: &Slot, operand: &Operand) -> bool {
    match *operand {
        Operand::None => slot.accepts.contains(Accepts::ABSENT),
        Operand::Reg(reg, 1) => reg.is_vgpr() && slot.dwords == 1 && slot.accepts.contains(Accepts::VGPR),
        _ => false,
    }
}

#[inline]
pub(super) fn check_operands(target: &Target, inst: &Inst, row: &Row) -> Checked {
    let shape = row.shape();
    for index in 0..2 {
        if !is_plainly_right(&shape.dst[index], &inst.dst[index]) {
            check_slot(target, shape.dst[index], &inst.dst[index])
                .or_else(|problem| excuse_result(target, inst, shape, index, problem))?;
        }
    }
    if tied_source(inst, shape)
        .is_some_and(|index| inst.src[index] != inst.dst[0] && inst.src[index] != Operand::None)
    {
        return Err("an operand must be the same register as the result");
    }
    let mut other_sources = 0;
    for index in 0..4 {
        if !is_plainly_right(&shape.src[index], &inst.src[index]) {
            check_slot(target, shape.src[index], &inst.src[index])
                .or_else(|problem| excuse_source(inst, row, index, problem))?;
            other_sources += 1;
        }
    }
    let exceeds_bus = |reads| reads + implicit_bus_reads(inst.op) > target.bus_limit_of(inst.op);
    if other_sources > 0
        && row.format().is_valu()
        && exceeds_bus(other_sources)
        && exceeds_bus(named_bus_reads(*target, inst, shape))
    {
        return Err("it reads too many SGPRs and literals");
    }
    Ok(())
}

#[inline]
fn tied_source(inst: &Inst, shape: &Shape) -> Option<usize> {
    shape.tied.map(usize::from).filter(|_| !matches!(inst.dst[0], Operand::None))
}

/// Accepts a result that does not match its slot because of a modifier.
#[cold]
fn excuse_result(
    target: &Target,
    inst: &Inst,
    shape: &Shape,
    index: usize,
    problem: &'static str,
) -> Checked {
    let (slot, operand, flags) = (shape.dst[index], &inst.dst[index], inst.mods.flags);
    if *operand == Operand::None && flags.contains(ModFlags::LDS) {
        Ok(())
    } else if index == 0 && flags.contains(ModFlags::TFE) {
        check_slot(target, Slot { accepts: slot.accepts | Accepts::ANY_WIDTH, ..slot }, operand)
    } else {
        Err(problem)
    }
}

/// Accepts a source that does not match its slot, but that no field has to hold.
#[cold]
fn excuse_source(inst: &Inst, row: &Row, index: usize, problem: &'static str) -> Checked {
    let (shape, format, operand) = (row.shape(), row.format(), inst.src[index]);
    // DPP, and a load with a status dword, may leave the result's old value in place.
    let is_old_value = !shape.src[index].is_used()
        && if format.is_valu() {
            index == 3
        } else {
            index == 2 && format.is_vmem() && operand == inst.dst[0]
        };
    // Where there is a `null`, no offset and an offset of zero are the same.
    let is_zero_offset = index == 3
        && matches!(format, Format::Buffer | Format::TypedBuffer)
        && matches!(operand, Operand::None | Operand::Const(0));
    if tied_source(inst, shape) == Some(index) || is_old_value || is_zero_offset {
        Ok(())
    } else {
        Err(problem)
    }
}

/// How many different SGPRs and literals a VALU instruction names.
#[inline(never)]
fn named_bus_reads(target: Target, inst: &Inst, shape: &Shape) -> u32 {
    let mut reads = 0;
    for (index, (&operand, slot)) in inst.src[..3].iter().zip(shape.src).enumerate() {
        let is_on_bus = match operand {
            Operand::None | Operand::Reg(Reg::NULL, _) => false,
            // The lane select has a path of its own from `m0`.
            Operand::Reg(Reg::M0, _) if inst.op == Op::V_WRITELANE_B32 => false,
            Operand::Reg(reg, _) => reg.is_scalar(),
            Operand::Const(bits) => {
                !slot.accepts.contains(Accepts::INLINE) || !is_inline_constant(target, bits, slot.ty)
            }
            Operand::Literal(_) => true,
        };
        let is_same =
            |at: usize| inst.src[at] == operand && shape.src[at].dwords_on(target) == slot.dwords_on(target);
        reads += u32::from(is_on_bus && !(0..index).any(is_same));
    }
    reads
}

#[inline]
fn implicit_bus_reads(op: Op) -> u32 {
    op.has(OpFlags::READS_VCC | OpFlags::READS_M0).into()
}
