//! Builds SSA form for variables: allocas that are only loaded and stored, whole and in their type.

use wavec_analysis::flow::DomTree;
use wavec_analysis::ir::{Args, BlockId, Body, Dense, Inst, Op, Type, Value, space};

/// The variables of one body. Their allocas are in no block, and never will be.
#[derive(Default)]
pub struct Variables {
    slots: Vec<Value>,
}

impl Variables {
    /// The address of a new variable.
    pub fn add(&mut self, body: &mut Body, ty: Type) -> Value {
        let slot =
            body.insts.alloc(Inst::new(Op::Alloca { ty, align_log2: 0 }, Type::Ptr(space::PRIVATE), &[]));
        self.slots.push(slot);
        slot
    }

    /// Replaces every load and store of a variable. All blocks must be reachable.
    pub fn promote(self, body: &mut Body) {
        if self.slots.is_empty() {
            return body.sweep();
        }
        let dom = DomTree::new(body);
        let mut numbers = vec![None; body.insts.len()];
        self.slots.iter().enumerate().for_each(|(number, slot)| numbers[slot.index()] = Some(number));
        let accessed = |body: &Body, value: Value| match body[value].op {
            Op::Load(_) | Op::Store(_) => numbers[body[value].args[0].index()],
            _ => None,
        };

        let mut writers: Vec<Vec<BlockId>> = vec![Vec::new(); self.slots.len()];
        let mut crosses_blocks = vec![false; self.slots.len()];
        for (id, block) in body.blocks.iter() {
            for &value in &block.insts {
                let Some(number) = accessed(body, value) else { continue };
                match body[value].op {
                    _ if writers[number].last() == Some(&id) => {}
                    Op::Store(_) => writers[number].push(id),
                    _ => crosses_blocks[number] = true,
                }
            }
        }
        writers
            .iter_mut()
            .zip(crosses_blocks)
            .filter(|(_, crosses)| !crosses)
            .for_each(|(list, _)| list.clear());
        let mut current: Vec<Value> = self.slots.iter().map(|&slot| initial_value(body, slot)).collect();
        let phis = insert_phis(body, &dom, writers, &current);

        // Each entry undoes one assignment, once the walk leaves the blocks that it dominates.
        let mut undo: Vec<(BlockId, usize, Value)> = Vec::new();
        let mut edges: Vec<Vec<(BlockId, usize)>> = vec![Vec::new(); body.blocks.len()];
        for (id, block) in body.blocks.iter().filter(|(id, _)| !phis[id.index()].is_empty()) {
            block.preds.iter().enumerate().for_each(|(index, pred)| edges[pred.index()].push((id, index)));
        }
        for block in dom.preorder() {
            while let Some((_, number, old)) = undo.pop_if(|(writer, ..)| !dom.dominates(*writer, block)) {
                current[number] = old;
            }
            for &(number, phi) in &phis[block.index()] {
                undo.push((block, number, std::mem::replace(&mut current[number], phi)));
            }
            for index in 0..body[block].insts.len() {
                let value = body[block].insts[index];
                let Some(number) = accessed(body, value) else { continue };
                if let Op::Store(_) = body[value].op {
                    undo.push((block, number, std::mem::replace(&mut current[number], body[value].args[1])));
                    body.remove(value);
                } else {
                    body.replace(value, current[number]);
                }
            }
            for &(succ, edge) in &edges[block.index()] {
                phis[succ.index()].iter().for_each(|&(number, phi)| body[phi].args[edge] = current[number]);
            }
        }
        self.slots.into_iter().for_each(|slot| body.remove(slot));
        body.sweep();
    }
}

/// Parts of a register start as zero, so that they do not make their neighbours undefined.
fn initial_value(body: &mut Body, slot: Value) -> Value {
    let Op::Alloca { ty, .. } = body[slot].op else { unreachable!("a variable is an alloca") };
    if (1..32).contains(&ty.scalar().bits()) { body.zero(ty) } else { body.constant(Op::Undef, ty, &[]) }
}

/// Adds phis on the iterated dominance frontier of each variable's writers, and lists them by block.
fn insert_phis(
    body: &mut Body,
    dom: &DomTree,
    writers: Vec<Vec<BlockId>>,
    initial: &[Value],
) -> Vec<Vec<(usize, Value)>> {
    let mut frontiers: Vec<Vec<BlockId>> = vec![Vec::new(); body.blocks.len()];
    for (join, block) in body.blocks.iter().filter(|(_, block)| block.preds.len() > 1) {
        for &pred in &block.preds {
            let mut runner = Some(pred);
            while let Some(block) = runner.filter(|_| runner != dom.idom(join)) {
                if frontiers[block.index()].last() == Some(&join) {
                    break;
                }
                frontiers[block.index()].push(join);
                runner = dom.idom(block);
            }
        }
    }
    let mut phis: Vec<Vec<(usize, Value)>> = vec![Vec::new(); body.blocks.len()];
    for (number, mut pending) in writers.into_iter().enumerate() {
        while let Some(writer) = pending.pop() {
            for &join in &frontiers[writer.index()] {
                if phis[join.index()].last().is_none_or(|&(last, _)| last != number) {
                    let args = Args::from_elem(initial[number], body[join].preds.len());
                    let origin = body[body[join].insts[0]].origin;
                    let phi =
                        Inst { block: Some(join), origin, ..Inst::new(Op::Phi, body[args[0]].ty, &args) };
                    phis[join.index()].push((number, body.insts.alloc(phi)));
                    pending.push(join);
                }
            }
        }
    }
    for (block, phis) in body.block_ids().zip(&phis) {
        body[block].insts.splice(0..0, phis.iter().map(|&(_, phi)| phi));
    }
    phis
}
