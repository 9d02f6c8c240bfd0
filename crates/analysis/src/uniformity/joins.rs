//! Finds where the paths from a divergent branch or loop meet again.
//!
//! Each outgoing edge gets a label, and labels flow forward within the innermost cycle around the
//! branch. A block that two labels reach is a join, and starts a label of its own. A label covers
//! all that its block dominates, so it jumps to the dominance frontier at once: a branch costs its
//! number of joins, not the size of its arms. Graphs exist in which every branch has most blocks as
//! its joins, so all searches of a function share a budget.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;

use crate::flow::{DomTree, LoopId, Loops};
use crate::ir::{BlockId, Body, Dense};

const STEPS_PER_BLOCK: usize = 128;
const BASE_STEPS: usize = 50_000;

#[derive(Default)]
struct Node {
    /// The dominance frontier, without blocks outside the node's innermost loop unless it is the header.
    frontier: SmallVec<[BlockId; 2]>,
    /// The least and greatest position that an edge from a dominated block leads to.
    reach: (u32, u32),
    /// The edge or join that lanes arrive from; `None` outside a search.
    label: Option<Label>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Label {
    Edge(BlockId, BlockId),
    Join(BlockId),
}

#[derive(Default)]
pub(super) struct Joins {
    /// Each is a block, or stands for the irreducible cycle that it heads.
    pub blocks: SmallVec<[BlockId; 4]>,
    /// Some lanes can leave the enclosing cycle before all have met.
    pub leaves_cycle: bool,
}

pub(super) struct JoinFinder<'a> {
    dom: &'a DomTree,
    cycles: &'a Loops,
    nodes: Vec<Node>,
    pending: BinaryHeap<Reverse<u32>>,
    steps_left: usize,
}

impl<'a> JoinFinder<'a> {
    pub fn new(body: &Body, dom: &'a DomTree, cycles: &'a Loops) -> Self {
        let mut nodes: Vec<Node> =
            body.block_ids().map(|_| Node { reach: (u32::MAX, 0), ..Node::default() }).collect();
        let mut steps_left = BASE_STEPS + STEPS_PER_BLOCK * nodes.len();
        let widen = |(low, high): (u32, u32), other: (u32, u32)| (low.min(other.0), high.max(other.1));
        for &block in dom.rpo().iter().rev() {
            let targets =
                body[block].succs.iter().map(|&succ| (cycles.position(succ), cycles.position(succ)));
            let reach = targets.fold(nodes[block.index()].reach, widen);
            nodes[block.index()].reach = reach;
            if let Some(idom) = dom.idom(block) {
                nodes[idom.index()].reach = widen(nodes[idom.index()].reach, reach);
            }
            for &pred in body[block].preds.iter().filter(|&&pred| dom.is_reachable(pred)) {
                let mut above = pred;
                while steps_left > 0
                    && !dom.dominates(above, block)
                    && nodes[above.index()].frontier.last() != Some(&block)
                {
                    steps_left -= 1;
                    let left = cycles.innermost(above).filter(|&id| !cycles.contains(id, block));
                    if let Some(&[header]) = left.map(|id| cycles.entries(id)).filter(|all| all[0] != above) {
                        above = header;
                        continue;
                    }
                    nodes[above.index()].frontier.push(block);
                    above = dom.idom(above).unwrap_or(Body::ENTRY);
                }
            }
        }
        JoinFinder { dom, cycles, nodes, pending: BinaryHeap::new(), steps_left }
    }

    /// `edges` are those that lanes part on, and `within` is the innermost cycle around their source.
    /// `None` once the budget is spent.
    pub fn find(
        &mut self,
        edges: impl Iterator<Item = (BlockId, BlockId)>,
        within: Option<LoopId>,
    ) -> Option<Joins> {
        let (cycles, mut joins) = (self.cycles, Joins::default());
        let header = within.map(|id| cycles.header(id));
        edges.for_each(|(from, to)| self.arrive(to, Label::Edge(from, to), within, &mut joins));
        let mut has_lanes_elsewhere = false;
        while let Some(Reverse(position)) = self.pending.pop() {
            self.steps_left = self.steps_left.checked_sub(1)?;
            let block = cycles.order()[position as usize];
            let Some(label) = self.nodes[block.index()].label.take() else { continue };
            has_lanes_elsewhere |= joins.leaves_cycle;
            has_lanes_elsewhere |= header.is_some_and(|header| self.nodes[header.index()].label.is_some());
            if self.pending.is_empty() && !has_lanes_elsewhere {
                break;
            }
            if let Some(cycle) = cycles.headed_by(block).filter(|&id| cycles.entries(id).len() > 1) {
                cycles.exits(cycle).iter().for_each(|&(_, to)| self.arrive(to, label, within, &mut joins));
                continue;
            }
            let (low, high) = self.nodes[block.index()].reach;
            if let Some(id) = within.filter(|_| low <= high) {
                let ends = [low, high].map(|position| cycles.order()[position as usize]);
                joins.leaves_cycle |= ends.iter().any(|&end| !cycles.contains(id, end));
            }
            for index in 0..self.nodes[block.index()].frontier.len() {
                self.arrive(self.nodes[block.index()].frontier[index], label, within, &mut joins);
            }
        }
        if let Some(header) = header {
            self.nodes[header.index()].label = None;
        }
        (self.steps_left > 0).then_some(joins)
    }

    fn arrive(&mut self, mut block: BlockId, label: Label, within: Option<LoopId>, joins: &mut Joins) {
        let cycles = self.cycles;
        self.steps_left = self.steps_left.saturating_sub(1);
        if within.is_some_and(|id| !cycles.contains(id, block)) {
            joins.leaves_cycle = true;
            return;
        }
        let mut inner = cycles.innermost(block);
        while let Some(id) = inner.filter(|_| inner != within && self.steps_left > 0) {
            self.steps_left -= 1;
            (block, inner) = (cycles.header(id), cycles.parent(id));
        }
        let slot = &mut self.nodes[block.index()].label;
        match *slot {
            None => {
                *slot = Some(label);
                // Lanes wait at the header until the iteration is over.
                if within.is_none_or(|id| cycles.header(id) != block) {
                    self.pending.push(Reverse(cycles.position(block)));
                }
            }
            Some(old) if old == label || old == Label::Join(block) => {}
            Some(_) => {
                *slot = Some(Label::Join(block));
                joins.blocks.push(block);
            }
        }
    }

    /// The irreducible cycle in which it depends on the choice of header whether lanes from `from`
    /// meet at `join`. No choice may be relied on.
    pub fn unsettled_cycle(
        &mut self,
        from: BlockId,
        join: BlockId,
        within: Option<LoopId>,
    ) -> Option<LoopId> {
        let (dom, cycles) = (self.dom, self.cycles);
        let is_irreducible = |&id: &LoopId| cycles.entries(id).len() > 1;
        let around = std::iter::successors(within.filter(is_irreducible), |&id| cycles.parent(id));
        let unsettled = around.take_while(|&id| {
            self.steps_left = self.steps_left.saturating_sub(1);
            !dom.strictly_dominates(from, join) && !dom.strictly_dominates(cycles.header(id), join)
        });
        unsettled.last().or(cycles.headed_by(join).filter(|&id| Some(id) != within).filter(is_irreducible))
    }
}
