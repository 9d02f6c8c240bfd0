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

#[inline]
pub(super) fn check_operands(target: Target, inst: &Inst, row: &Row) -> Checked {
    let (shape, format) = (row.shape(), row.format());
    let flags = inst.mods.flags;
    for (index, (&slot, &operand)) in shape.dst.iter().zip(&inst.dst).enumerate() {
        if !(operand == Operand::None && flags.contains(ModFlags::LDS)) {
            check_slot(target, slot, operand, index == 0 && flags.contains(ModFlags::TFE))?;
        }
    }
    for (index, (&slot, &operand)) in shape.src.iter().zip(&inst.src).enumerate() {
        let is_tied = shape.tied == Some(index as u8) && inst.dst[0] != Operand::None;
        if is_tied && operand != Operand::None && operand != inst.dst[0] {
            return Err("an operand must be the same register as the result");
        }
        let is_old_value = index == 3 && format.is_valu() && !slot.is_used();
        // Where there is a `null`, no offset and an offset of zero are the same.
        let is_zero_offset = index == 3
            && matches!(format, Format::Buffer | Format::TypedBuffer)
            && matches!(operand, Operand::None | Operand::Const(0));
        if !is_tied && !is_old_value && !is_zero_offset {
            check_slot(target, slot, operand, false)?;
        }
    }
    let is_wide_shift = matches!(inst.op, Op::V_LSHLREV_B64 | Op::V_LSHRREV_B64 | Op::V_ASHRREV_I64);
    let limit = if is_wide_shift { 1 } else { target.constant_bus_limit() };
    if format.is_valu() && bus_reads(target, inst, shape) > limit {
        return Err("it reads too many SGPRs and literals");
    }
    Ok(())
}

/// How many different SGPRs and literals a VALU instruction reads, implicit ones included.
pub fn constant_bus_reads(target: Target, inst: &Inst) -> u32 {
    bus_reads(target, inst, target.shape(inst.op))
}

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
    reads + u32::from(inst.op.has(OpFlags::READS_VCC | OpFlags::READS_M0))
}
