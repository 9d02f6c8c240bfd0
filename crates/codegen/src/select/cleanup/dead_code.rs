//! Removes the instructions whose results nothing needs.

use wavec_isa::{OpFlags, Reg};

use crate::mir::{Condition, Function, Inst, Memory, Opcode, Operand, Terminator};

pub fn remove(function: &mut Function) {
    let mut live = vec![false; function.temps.len()];
    // The positions in one block, the last one first.
    let mut dead: Vec<usize> = Vec::new();
    // One backward sweep sees every use but those along back edges. Phis there are taken to be live:
    // the IR has no dead ones.
    for block in function.blocks.iter().filter(|block| block.loop_end.is_some()) {
        block.phis.iter().for_each(|phi| mark(&mut live, &phi.src));
    }
    for block in function.blocks.iter_mut().rev() {
        let mut needs_scc = matches!(
            block.terminator,
            Terminator::Branch { condition: Condition::Scc0 | Condition::Scc1, .. }
        );
        for (index, inst) in block.insts.iter().enumerate().rev() {
            let flags = if let Opcode::Isa(op) = inst.op { op.info().flags } else { OpFlags::empty() };
            let writes_scc = flags.contains(OpFlags::WRITES_SCC);
            if inst.dst.iter().any(|dst| is_read(dst, &live)) || writes_scc && needs_scc || has_effects(inst)
            {
                mark(&mut live, &inst.src);
                needs_scc = flags.contains(OpFlags::READS_SCC) || needs_scc && !writes_scc;
            } else {
                dead.push(index);
            }
        }
        if !dead.is_empty() {
            let mut indices = 0..;
            block.insts.retain(|_| {
                let index = indices.next();
                dead.pop_if(|first| Some(*first) == index).is_none()
            });
        }
        if block.loop_end.is_none() {
            block.phis.retain(|phi| live[phi.dst.temp.0 as usize]);
            block.phis.iter().for_each(|phi| mark(&mut live, &phi.src));
        }
    }
}

#[inline]
fn mark(live: &mut [bool], operands: &[Operand]) {
    for operand in operands {
        if let Operand::Temp(slice) = operand {
            live[slice.temp.0 as usize] = true;
        }
    }
}

#[inline]
fn is_read(dst: &Operand, live: &[bool]) -> bool {
    match *dst {
        Operand::Temp(slice) => live[slice.temp.0 as usize],
        Operand::Reg(reg, _) => reg != Reg::NULL,
        _ => false,
    }
}

fn has_effects(inst: &Inst) -> bool {
    match inst.op {
        Opcode::Isa(op) => {
            let effects = OpFlags::STORE
                | OpFlags::ATOMIC
                | OpFlags::SIDE_EFFECTS
                | OpFlags::WRITES_EXEC
                | OpFlags::WRITES_MODE
                | OpFlags::WRITES_M0;
            let is_only_effect = inst.dst.is_empty() && !op.has(OpFlags::WRITES_SCC);
            op.has(effects) || is_only_effect || inst.memory.contains(Memory::ORDERED)
        }
        Opcode::Collect | Opcode::Split | Opcode::Address { .. } | Opcode::FrameAddress => false,
        _ => true,
    }
}
