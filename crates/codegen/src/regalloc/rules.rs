//! What an instruction demands of the registers of its operands.

use wavec_isa::{Format, Op, OpFlags, Target};

use super::convention::{bank_of, preserved};
use super::mask::Mask;
use super::problem::{StepFlags, Tie};
use crate::mir::{Bank, Fixed, Function, Inst, Opcode, Slice};

pub struct Rules<'a> {
    pub fixed: Option<&'a Fixed>,
    tie: Option<(usize, Tie)>,
    pub early: bool,
    pub flags: StepFlags,
}

impl<'a> Rules<'a> {
    pub fn of(inst: &Inst, function: &'a Function, target: Target) -> Rules<'a> {
        let mut rules = Rules { fixed: None, tie: None, early: false, flags: StepFlags::empty() };
        match inst.op {
            Opcode::Inputs(id) | Opcode::Call(id) | Opcode::Outputs(id) | Opcode::Asm(id) => {
                let fixed = &function.fixed[id.0 as usize];
                (rules.fixed, rules.early) = (Some(fixed), !fixed.early_clobbers.is_empty());
                rules.flags.set(StepFlags::CALL, matches!(inst.op, Opcode::Call(_)));
            }
            Opcode::Isa(op) => {
                let (shape, format) = (target.shape(op), op.format());
                let has_old_value = format.is_valu() && inst.src.len() == 4 && !shape.src[3].is_used();
                let adds_in_place =
                    matches!(op, Op::V_FMA_F32 | Op::V_MAD_F32 | Op::V_FMA_F16 | Op::V_FMA_F64);
                rules.tie = match shape.tied {
                    Some(slot) => Some((slot.into(), Tie::Same(0))),
                    None if has_old_value => Some((3, Tie::Same(0))),
                    // A load that can fail leaves its result as it was.
                    None if matches!(format, Format::Image | Format::Buffer | Format::TypedBuffer) => {
                        Some((2, Tie::Same(0)))
                    }
                    None if op.has(OpFlags::MATRIX) => Some((2, Tie::SameOrApart)),
                    None if adds_in_place => Some((2, Tie::Hint)),
                    None => None,
                };
                let is_load = op.has(OpFlags::LOAD) && !format.is_salu();
                let is_replayed = is_load && format != Format::Ds && target.xnack().may_be_on();
                let is_wide = inst.dst.first().is_some_and(|dst| dst.dwords() > 1);
                rules.early = target.is_early_clobber(op) || is_replayed && format == Format::Smem && is_wide;
                rules.flags.set(StepFlags::LOAD, is_load);
                rules.flags.set(StepFlags::REPLAYED, is_replayed);
            }
            _ => {}
        }
        rules
    }

    pub fn tie(&self, inst: &Inst, slot: usize, source: Slice) -> Tie {
        let (dst, tie) = match (self.fixed, self.tie) {
            (Some(fixed), _) => match fixed.tied.iter().find(|&&(_, src)| usize::from(src) == slot) {
                Some(&(dst, _)) => (dst, Tie::Same(dst)),
                None => return Tie::None,
            },
            (None, Some((tied, tie))) if tied == slot => (0, tie),
            _ => return Tie::None,
        };
        let dst = inst.dst.get(usize::from(dst)).and_then(|dst| dst.slice());
        let fits = |dst: Slice| dst.dwords == source.dwords || matches!(tie, Tie::Same(_));
        if dst.is_some_and(|dst| dst.bank == source.bank && fits(dst)) { tie } else { Tie::None }
    }

    pub fn clobbers(&self, inst: &Inst, bank: Bank, target: Target) -> Option<Mask> {
        let mut mask = match inst.op {
            Opcode::Call(_) => Mask::ALL - preserved(bank, target),
            _ => Mask::EMPTY,
        };
        for reg in self.fixed?.clobbers.iter().filter(|&&reg| bank_of(reg) == bank) {
            mask.insert(reg.index().into());
        }
        (!mask.is_empty()).then_some(mask)
    }
}
