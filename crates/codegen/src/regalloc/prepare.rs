//! Rewrites the few things that a single bank's problem cannot express into plain copies.

use wavec_isa::{Op, OpFlags, Reg};

use super::convention::bank_of;
use crate::mir::{Bank, Function, Inst, Opcode, Operand, Terminator};

pub fn run(function: &mut Function) {
    copy_foreign_phi_sources(function);
    copy_foreign_fixed_sources(function);
    copy_results_out_of_shared_lanes(function);
}

pub fn writes_inactive_lanes(inst: &Inst) -> bool {
    matches!(inst.op, Opcode::Isa(op) if op == Op::V_WRITELANE_B32 || op.has(OpFlags::MATRIX))
}

#[inline]
pub fn writes_exec(inst: &Inst) -> bool {
    matches!(inst.op, Opcode::Isa(op) if op.has(OpFlags::WRITES_EXEC))
        || inst.dst.iter().any(|dst| matches!(dst, Operand::Reg(Reg::EXEC | Reg::EXEC_HI, _)))
}

fn copy_foreign_phi_sources(function: &mut Function) {
    for index in 0..function.blocks.len() {
        let mut phis = std::mem::take(&mut function.blocks[index].phis);
        for phi in &mut phis {
            for (edge, source) in phi.src.iter_mut().enumerate() {
                let is_foreign = match *source {
                    Operand::Temp(slice) => slice.bank != phi.dst.bank,
                    Operand::Reg(..) => true,
                    _ => false,
                };
                if is_foreign {
                    let block = &function.blocks[index];
                    let preds =
                        if phi.dst.bank == Bank::Sgpr { &block.linear_preds } else { &block.logical_preds };
                    let pred = preds[edge] as usize;
                    let copy = Operand::Temp(function.new_temp(phi.dst.bank, phi.dst.dwords));
                    function.blocks[pred].insts.push(Inst::new(
                        Opcode::Collect,
                        &[copy],
                        &[*source],
                        phi.origin,
                    ));
                    *source = copy;
                }
            }
        }
        function.blocks[index].phis = phis;
    }
}

/// A source that is bound to a register must be a temporary of that register's bank.
fn copy_foreign_fixed_sources(function: &mut Function) {
    let bound = |inst: &Inst| match inst.op {
        Opcode::Call(id) | Opcode::Outputs(id) | Opcode::Asm(id) => Some(id.0 as usize),
        _ => None,
    };
    for index in 0..function.blocks.len() {
        if function.blocks[index].insts.iter().all(|inst| bound(inst).is_none()) {
            continue;
        }
        for mut inst in std::mem::take(&mut function.blocks[index].insts) {
            for (id, slot) in bound(&inst).into_iter().cycle().zip(0..inst.src.len()) {
                let Some(&Some(reg)) = function.fixed[id].src.get(slot) else { continue };
                let is_foreign = match inst.src[slot] {
                    Operand::Temp(slice) => slice.bank != bank_of(reg),
                    Operand::Reg(source, _) => source != reg,
                    source => matches!(source, Operand::Const(_)),
                };
                if is_foreign {
                    let copy = Operand::Temp(function.new_temp(bank_of(reg), inst.src[slot].dwords()));
                    let source = std::mem::replace(&mut inst.src[slot], copy);
                    function.blocks[index].insts.push(Inst::new(
                        Opcode::Collect,
                        &[copy],
                        &[source],
                        inst.origin,
                    ));
                }
            }
            function.blocks[index].insts.push(inst);
        }
    }
}

/// The logical edges on which lanes wait while the wave runs other blocks: for each, the first
/// such block and the edge's target, which is the block after the last.
pub fn waiting_edges(function: &Function) -> Vec<(u32, u32)> {
    use crate::mir::Condition::{ExecNonZero, ExecZero};
    let mut edges = Vec::new();
    let mut loops: Vec<(u32, u32)> = Vec::new();
    for (index, block) in (0..).zip(&function.blocks) {
        while loops.pop_if(|(_, end)| *end < index).is_some() {}
        loops.extend(block.loop_end.map(|end| (index, end)));
        for &target in block.logical_succs.iter().filter(|&&target| target > index) {
            let wave_follows = match block.terminator {
                Terminator::Branch { condition: ExecZero | ExecNonZero, .. } => false,
                terminator => block.logical_succs.iter().all(|&succ| terminator.succs().any(|to| to == succ)),
            };
            let left = loops.iter().rev().take_while(|&&(_, end)| end < target).last();
            let first = left.map_or(index + 1, |&(header, _)| header);
            if !wave_follows && first < target {
                edges.push((first, target));
            }
        }
    }
    edges.sort_unstable();
    edges
}

/// Lanes that have left a loop keep their results while the others go on, so a result that overwrites
/// them cannot be the one that leaves. It becomes a whole-wave value, and a copy takes its name.
fn copy_results_out_of_shared_lanes(function: &mut Function) {
    let is_at_risk = |block: &crate::mir::Block| {
        block.divergent && block.loop_depth > 0 && block.insts.iter().any(writes_inactive_lanes)
    };
    if !function.blocks.iter().any(is_at_risk) {
        return;
    }
    let mut exits = waiting_edges(function);
    exits.retain(|&(first, _)| function.blocks[first as usize].loop_end.is_some());
    let mut exits = exits.into_iter().peekable();
    let mut risky_until = None;
    for index in 0..function.blocks.len() as u32 {
        while let Some((header, _)) = exits.next_if(|&(header, _)| header <= index) {
            risky_until = risky_until.max(function.blocks[header as usize].loop_end);
        }
        if Some(index) > risky_until || !is_at_risk(&function.blocks[index as usize]) {
            continue;
        }
        for mut inst in std::mem::take(&mut function.blocks[index as usize].insts) {
            let result = inst.dst.first().and_then(|dst| dst.slice());
            let result =
                result.filter(|result| writes_inactive_lanes(&inst) && !function[result.temp].whole_wave);
            let copy = result.map(|result| {
                let raw = function.new_temp(result.bank, result.dwords);
                function.temps[raw.temp.0 as usize].whole_wave = true;
                inst.dst[0] = Operand::Temp(raw);
                Inst::new(Opcode::Collect, &[Operand::Temp(result)], &[inst.dst[0]], inst.origin)
            });
            function.blocks[index as usize].insts.extend(std::iter::once(inst).chain(copy));
        }
    }
}
