//! The rules for operands that hold in every encoding: banks, widths, alignment, ties and the constant bus.

use super::EncodeError;
use super::operand::{is_inline_constant, scalar_code};
use crate::table::Row;
use crate::{Accepts, Format, Inst, ModFlags, Op, OpFlags, Operand, Reg, Shape, Slot, Target};

type Checked = Result<(), &'static str>;

/// Tells whether the target can encode the instruction.
pub fn check(target: Target, inst: &Inst) -> Result<(), EncodeError> {
    super::encoded_size(target, inst).map(drop)
}

#[inline]
fn check_register(target: Target, slot: Slot, reg: Reg, dwords: u8, any_width: bool) -> Checked {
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

#[inline]
fn check_slot(target: Target, slot: Slot, operand: Operand, any_width: bool) -> Checked {
    match operand {
        Operand::None if slot.accepts.contains(Accepts::ABSENT) => Ok(()),
        Operand::None => Err("an operand is missing"),
        _ if !slot.is_used() => Err("there is one operand too many"),
        Operand::Reg(reg, dwords) => {
            check_register(target, slot, reg, dwords, any_width || slot.accepts.contains(Accepts::ANY_WIDTH))
        }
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
pub(super) fn check_operands(target: Target, inst: &Inst, row: &Row) -> Checked {
    let (shape, format, flags) = (row.shape(), row.format(), inst.mods.flags);
    for index in (0..2).filter(|&index| !is_plainly_right(&shape.dst[index], &inst.dst[index])) {
        if !(inst.dst[index] == Operand::None && flags.contains(ModFlags::LDS)) {
            check_slot(
                target,
                shape.dst[index],
                inst.dst[index],
                index == 0 && flags.contains(ModFlags::TFE),
            )?;
        }
    }
    let tied = shape.tied.map(usize::from).filter(|_| inst.dst[0] != Operand::None);
    if tied.is_some_and(|index| inst.src[index] != Operand::None && inst.src[index] != inst.dst[0]) {
        return Err("an operand must be the same register as the result");
    }
    let mut other_sources = 0;
    for index in (0..4).filter(|&index| !is_plainly_right(&shape.src[index], &inst.src[index])) {
        let (slot, operand) = (shape.src[index], inst.src[index]);
        // DPP, and a load with a status dword, may leave the result's old value in place.
        let is_old_value = !slot.is_used()
            && if format.is_valu() {
                index == 3
            } else {
                index == 2 && format.is_vmem() && operand == inst.dst[0]
            };
        // Where there is a `null`, no offset and an offset of zero are the same.
        let is_zero_offset = index == 3
            && matches!(format, Format::Buffer | Format::TypedBuffer)
            && matches!(operand, Operand::None | Operand::Const(0));
        if tied != Some(index) && !is_old_value && !is_zero_offset {
            check_slot(target, slot, operand, false)?;
            other_sources += 1;
        }
    }
    if !format.is_valu() || other_sources + implicit_bus_reads(inst.op) <= 1 {
        return Ok(());
    }
    if bus_reads(target, inst, shape) > target.bus_limit_of(inst.op) {
        return Err("it reads too many SGPRs and literals");
    }
    Ok(())
}

/// How many different SGPRs and literals a VALU instruction reads, implicit ones included.
#[inline]
fn bus_reads(target: Target, inst: &Inst, shape: &Shape) -> u32 {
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
        let is_repeated = (0..index)
            .any(|at| inst.src[at] == operand && shape.src[at].dwords_on(target) == slot.dwords_on(target));
        reads += u32::from(is_on_bus && !is_repeated);
    }
    reads + implicit_bus_reads(inst.op)
}

fn implicit_bus_reads(op: Op) -> u32 {
    op.has(OpFlags::READS_VCC | OpFlags::READS_M0).into()
}
