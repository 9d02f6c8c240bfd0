//! What an instruction demands of the registers of its operands.

use std::ops::Range;

use wavec_isa::{Format, Op, OpFlags, Reg, Target};

use super::convention::{bank_of, preserved};
use super::mask::Mask;
use super::problem::{Problem, StepFlags, Tie};
use crate::mir::{Bank, Fixed, Function, Inst, Opcode};

pub struct Rules<'a> {
    pub fixed: Option<&'a Fixed>,
    tie: Option<(usize, Tie)>,
    early: bool,
    flags: StepFlags,
}

impl<'a> Rules<'a> {
    #[inline]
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

    /// Marks the problem's last operands, of which `uses` are the sources, and returns the flags of their step.
    #[inline]
    pub fn apply(&self, inst: &Inst, problem: &mut Problem, uses: Range<usize>) -> StepFlags {
        let mut flags = self.flags;
        if self.fixed.is_none() && self.tie.is_none() && !self.early {
            return flags;
        }
        flags.set(StepFlags::BOUND, self.fixed.is_some() || self.early);
        for (index, operand) in problem.operands.iter_mut().enumerate().skip(uses.start) {
            let slot = usize::from(operand.slot);
            let register =
                |all: &[Option<Reg>]| all.get(slot).copied().flatten().map(|reg| reg.index() as u8);
            if index < uses.end {
                operand.fixed = self.fixed.and_then(|fixed| register(&fixed.src));
                operand.tie = self.tie(inst, slot, problem.bank, operand.len);
                let is_firm = matches!(operand.tie, Tie::Same(_) | Tie::SameOrApart);
                operand.early = self.early && !is_firm;
                if operand.tie != Tie::None {
                    flags |= if is_firm { StepFlags::TIED | StepFlags::BOUND } else { StepFlags::TIED };
                }
            } else if let Some(fixed) = self.fixed {
                operand.fixed = register(&fixed.dst);
                operand.early = fixed.early_clobbers.contains(&(slot as u8));
            }
            problem.fixed.extend(operand.fixed.map(|_| index as u32));
        }
        flags
    }

    pub fn tie(&self, inst: &Inst, slot: usize, bank: Bank, dwords: u8) -> Tie {
        let (dst, tie) = match (self.fixed, self.tie) {
            (Some(fixed), _) => match fixed.tied.iter().find(|&&(_, src)| usize::from(src) == slot) {
                Some(&(dst, _)) => (dst, Tie::Same(dst)),
                None => return Tie::None,
            },
            (None, Some((tied, tie))) if tied == slot => (0, tie),
            _ => return Tie::None,
        };
        let dst = inst.dst.get(usize::from(dst)).and_then(|dst| dst.slice());
        let fits =
            dst.is_some_and(|dst| dst.bank == bank && (dst.dwords == dwords || matches!(tie, Tie::Same(_))));
        if fits { tie } else { Tie::None }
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
