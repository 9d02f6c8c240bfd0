//! Removes the instructions whose results nothing needs.

use wavec_isa::{OpFlags, Reg};

use crate::mir::{Condition, Function, Inst, Memory, Opcode, Operand, Terminator};

pub fn remove(function: &mut Function) {
    let mut live = vec![false; function.temps.len()];
    let mut keep: Vec<bool> = Vec::new();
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
        keep.clear();
        keep.extend(block.insts.iter().rev().map(|inst| {
            let (reads_scc, writes_scc) = match inst.op {
                Opcode::Isa(op) => (op.has(OpFlags::READS_SCC), op.has(OpFlags::WRITES_SCC)),
                _ => (false, false),
            };
            let is_needed = writes_scc && needs_scc
                || inst.dst.iter().any(|&dst| is_read(dst, &live))
                || has_effects(inst);
            if is_needed {
                mark(&mut live, &inst.src);
                needs_scc = reads_scc || needs_scc && !writes_scc;
            }
            is_needed
        }));
        if keep.contains(&false) {
            block.insts.retain(|_| keep.pop() == Some(true));
        }
        if block.loop_end.is_none() {
            block.phis.retain(|phi| live[phi.dst.temp.0 as usize]);
            block.phis.iter().for_each(|phi| mark(&mut live, &phi.src));
        }
    }
}

fn mark(live: &mut [bool], operands: &[Operand]) {
    operands.iter().filter_map(|operand| operand.temp()).for_each(|temp| live[temp.0 as usize] = true);
}

fn is_read(dst: Operand, live: &[bool]) -> bool {
    match dst {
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
