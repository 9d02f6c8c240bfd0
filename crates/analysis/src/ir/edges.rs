//! Edits of the control-flow graph that keep `preds`, `succs` and phis in step.
//!
//! Parallel edges between two blocks carry equal phi arguments, so any of them stands for the others.

use la_arena::Arena;
use smallvec::SmallVec;

use super::{BlockId, Body, Builder, Dense, Op, Value};

impl Body {
    /// Adds an edge. The caller gives each phi of `to` its new argument.
    pub fn add_edge(&mut self, from: BlockId, to: BlockId) {
        self[from].succs.push(to);
        self[to].preds.push(from);
    }

    pub fn pred_index(&self, block: BlockId, pred: BlockId) -> usize {
        self[block].preds.iter().position(|&other| other == pred).expect("the edge exists")
    }

    /// Forgets one edge from `pred` in `block` and its phis. The caller updates `pred`.
    pub fn remove_pred(&mut self, block: BlockId, pred: BlockId) {
        let index = self.pred_index(block, pred);
        self[block].preds.remove(index);
        for phi in self.phis(block).collect::<SmallVec<[Value; 8]>>() {
            self[phi].args.remove(index);
        }
    }

    /// Makes one edge into `block` come from `new` instead of `old`. The caller updates both.
    pub fn rename_pred(&mut self, block: BlockId, old: BlockId, new: BlockId) {
        let index = self.pred_index(block, old);
        self[block].preds[index] = new;
    }

    /// Puts an empty block on the edge to `from`'s successor number `index`.
    pub fn split_edge(&mut self, from: BlockId, index: usize) -> BlockId {
        self.split_edge_at(from, index, self.pred_index(self[from].succs[index], from))
    }

    /// The same without a search, for the edge that is number `pred_index` at its target.
    pub fn split_edge_at(&mut self, from: BlockId, index: usize, pred_index: usize) -> BlockId {
        let middle = self.add_jump_block(self[self.terminator(from)].origin);
        let to = std::mem::replace(&mut self[from].succs[index], middle);
        self[middle].preds.push(from);
        self[middle].succs.push(to);
        self[to].preds[pred_index] = middle;
        middle
    }

    /// Routes the edges from the chosen predecessors of `block` through one new block.
    pub fn split_preds(&mut self, block: BlockId, mut chosen: impl FnMut(BlockId) -> bool) -> BlockId {
        let preds = std::mem::take(&mut self[block].preds);
        let moves: Vec<bool> = preds.iter().map(|&pred| chosen(pred)).collect();
        let middle = self.add_block();
        for (&pred, &moves) in preds.iter().zip(&moves) {
            self[if moves { middle } else { block }].preds.push(pred);
            if moves {
                let edge = self[pred].succs.iter_mut().find(|succ| **succ == block);
                *edge.expect("the edge exists") = middle;
            }
        }
        for phi in self.phis(block).collect::<Vec<_>>() {
            let args = std::mem::take(&mut self[phi].args);
            let side =
                |side| args.iter().zip(&moves).filter(move |(_, moves)| **moves == side).map(|(&arg, _)| arg);
            let moved: Vec<Value> = side(true).collect();
            let ty = self[phi].ty;
            let merged = match moved.first() {
                None => self.poison(ty),
                Some(&first) if moved.iter().all(|&arg| arg == first) => first,
                Some(_) => Builder::like(self, middle, phi).emit(Op::Phi, ty, &moved),
            };
            self[phi].args = side(false).chain([merged]).collect();
        }
        let terminator = self.terminator(block);
        Builder::like(self, middle, terminator).br(block);
        middle
    }

    /// A block with a jump and no edges yet.
    fn add_jump_block(&mut self, origin: Option<super::Origin>) -> BlockId {
        let block = self.add_block();
        Builder { origin, ..Builder::new(self, block) }.emit(Op::Br, super::Type::Void, &[]);
        block
    }

    /// The reachable blocks, each before its successors except along back edges.
    pub fn reverse_postorder(&self) -> Vec<BlockId> {
        let mut order = Vec::with_capacity(self.blocks.len());
        let mut seen = vec![false; self.blocks.len()];
        let mut stack = Vec::with_capacity(self.blocks.len());
        stack.push((Body::ENTRY, &self[Body::ENTRY].succs[..]));
        seen[0] = true;
        // Successors are taken last to first, so that the first comes first in the result.
        while let Some((block, left)) = stack.last_mut() {
            let Some((&succ, rest)) = left.split_last() else {
                order.push(*block);
                stack.pop();
                continue;
            };
            *left = rest;
            if !std::mem::replace(&mut seen[succ.index()], true) {
                stack.push((succ, &self[succ].succs));
            }
        }
        order.reverse();
        order
    }

    /// Renumbers the blocks as listed, and deletes the others with their edges. The first is the entry.
    pub fn reorder_blocks(&mut self, order: &[BlockId]) {
        let mut renamed = vec![None; self.blocks.len()];
        for (index, block) in order.iter().enumerate() {
            renamed[block.index()] = Some(BlockId::from_index(index));
        }
        let mut old = std::mem::replace(&mut self.blocks, Arena::with_capacity(order.len()));
        for &id in order {
            let mut block = std::mem::take(&mut old[id]);
            let loses_preds = block.preds.iter().any(|pred| renamed[pred.index()].is_none());
            block.insts.retain(|&value| self.insts[value].block == Some(id));
            for &value in block.insts.iter().filter(|_| loses_preds) {
                if self[value].is_phi() {
                    let mut preds = block.preds.iter();
                    self[value]
                        .args
                        .retain(|_| preds.next().is_some_and(|pred| renamed[pred.index()].is_some()));
                }
            }
            for edges in [&mut block.preds, &mut block.succs] {
                edges.retain(|other| renamed[other.index()].map(|new| *other = new).is_some());
            }
            self.blocks.alloc(block);
        }
        for (id, deleted) in old.iter() {
            for &value in &deleted.insts {
                if self[value].block == Some(id) {
                    self.remove(value);
                }
            }
        }
        for (id, block) in self.blocks.iter() {
            block.insts.iter().for_each(|&value| self.insts[value].block = Some(id));
        }
    }
}
