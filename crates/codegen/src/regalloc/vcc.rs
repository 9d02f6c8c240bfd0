//! Finds when the code names `vcc` itself, so that no lane mask is given it then.

use std::ops::Range;

use wavec_isa::{OpFlags, Reg};

use super::problem::{Point, Problem};
use crate::mir::{Condition, Function, Opcode, Operand, Terminator};

pub fn taken(function: &Function, scalars: &Problem) -> Vec<Range<Point>> {
    let names_vcc = |operands: &[Operand]| {
        operands.iter().any(|operand| matches!(operand, Operand::Reg(Reg::VCC | Reg::VCC_HI | Reg::VCCZ, _)))
    };
    let mut taken = Vec::new();
    for (source, block) in function.blocks.iter().zip(&scalars.blocks) {
        let steps = &scalars.steps[block.steps.clone()];
        let next_step = |index: u32| steps.get(steps.partition_point(|step| step.inst < index));
        let mut written = None;
        for (index, inst) in (0..).zip(&source.insts) {
            let reads =
                || matches!(inst.op, Opcode::Isa(op) if op.has(OpFlags::READS_VCC)) || names_vcc(&inst.src);
            if let Some(start) = written.filter(|_| reads()) {
                taken.push(start..next_step(index).map_or(block.end, |step| step.read));
            }
            if names_vcc(&inst.dst) {
                // An instruction without a step lies within the point before the next one.
                let start =
                    next_step(index).map_or(block.end - 1, |step| step.read - u32::from(step.inst != index));
                taken.push(start..start + 1);
                written = Some(start);
            }
        }
        if let Terminator::Branch { condition: Condition::VccZero | Condition::VccNonZero, .. } =
            source.terminator
        {
            taken.extend(written.map(|start| start..block.end));
        }
    }
    taken
}
