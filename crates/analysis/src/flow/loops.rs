//! The nesting forest of natural loops, or of all cycles.

use smallvec::{SmallVec, smallvec};

use super::{DomTree, NONE};
use crate::ir::{BlockId, Body, Dense};

/// Inner loops have lower numbers than the loops around them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopId(u32);

impl Dense for LoopId {
    #[inline]
    fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    fn from_index(index: usize) -> Self {
        LoopId(index as u32)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Loop {
    /// The header first.
    entries: SmallVec<[BlockId; 2]>,
    parent: Option<LoopId>,
    children: SmallVec<[LoopId; 2]>,
    depth: u32,
    /// Its part of `order`.
    range: (u32, u32),
    exit_edges: SmallVec<[(BlockId, BlockId); 2]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loops {
    loops: Vec<Loop>,
    innermost: Vec<u32>,
    order: Vec<BlockId>,
    positions: Vec<u32>,
    reducible: bool,
}

impl Loops {
    /// The natural loops: those whose header dominates them.
    pub fn new(body: &Body, dom: &DomTree) -> Loops {
        Loops::build(body, dom, usize::MAX, |header, block| dom.dominates(header, block)).expect("no limit")
    }

    /// All cycles, as LLVM defines them. In a reducible graph they are the natural loops.
    pub fn cycles(body: &Body, dom: &DomTree) -> Loops {
        Loops::cycles_within(body, dom, usize::MAX).expect("no limit")
    }

    /// `None`, and soon, if the lists of all entries and exits would be longer than `limit`.
    pub fn cycles_within(body: &Body, dom: &DomTree, limit: usize) -> Option<Loops> {
        Loops::build(body, dom, limit, |header, block| dom.is_search_ancestor(header, block))
    }

    fn build(
        body: &Body,
        dom: &DomTree,
        mut limit: usize,
        is_below: impl Fn(BlockId, BlockId) -> bool,
    ) -> Option<Loops> {
        let unset = vec![NONE; body.blocks.len()];
        let (order, positions) = (dom.rpo().to_vec(), unset.clone());
        let mut this = Loops { loops: Vec::new(), innermost: unset, order, positions, reducible: true };
        // A union-find from each loop to the outermost one found so far.
        let mut outermost: Vec<u32> = Vec::new();
        let mut stack = Vec::new();
        for &header in dom.rpo().iter().rev() {
            for &pred in body[header].preds.iter().filter(|&&pred| dom.is_search_ancestor(header, pred)) {
                this.reducible &= dom.dominates(header, pred);
                stack.extend(is_below(header, pred).then_some(pred));
            }
            if stack.is_empty() {
                continue;
            }
            let id = this.loops.len() as u32;
            let (mut entries, mut size) = (smallvec![header], 1);
            this.innermost[header.index()] = id;
            outermost.push(id);
            while let Some(block) = stack.pop() {
                let mut follow = |block: BlockId| {
                    let preds = body[block].preds.iter().copied();
                    stack.extend(preds.clone().filter(|&pred| is_below(header, pred)));
                    if { preds }.any(|pred| !is_below(header, pred) && dom.is_reachable(pred)) {
                        SmallVec::push(&mut entries, block);
                    }
                };
                let mut top = this.innermost[block.index()];
                if top == NONE {
                    this.innermost[block.index()] = id;
                    size += 1;
                    follow(block);
                    continue;
                }
                while outermost[top as usize] != top {
                    let above = outermost[outermost[top as usize] as usize];
                    (outermost[top as usize], top) = (above, above);
                }
                if top != id {
                    outermost[top as usize] = id;
                    let child = &mut this.loops[top as usize];
                    child.parent = Some(LoopId(id));
                    size += child.range.1;
                    child.entries.iter().for_each(|&entry| follow(entry));
                }
            }
            limit = limit.checked_sub(entries.len())?;
            let (children, exit_edges) = Default::default();
            this.loops.push(Loop { entries, parent: None, children, depth: 1, range: (0, size), exit_edges });
        }
        this.lay_out(dom);
        this.find_exits(body, limit)?;
        Some(this)
    }

    /// Turns the size in each loop's `range` into its place in `order`.
    fn lay_out(&mut self, dom: &DomTree) {
        let mut top_level_end = 0;
        for &block in dom.rpo() {
            let innermost = self.innermost(block);
            if let Some(id) = innermost.filter(|&id| self.header(id) == block) {
                let size = self.loops[id.index()].range.1;
                let (end, depth) = match self.parent(id) {
                    Some(parent) => {
                        let parent = &mut self.loops[parent.index()];
                        parent.children.push(id);
                        (&mut parent.range.1, parent.depth + 1)
                    }
                    None => (&mut top_level_end, 1),
                };
                let start = std::mem::replace(end, *end + size);
                (self.loops[id.index()].range, self.loops[id.index()].depth) = ((start, start), depth);
            }
            let end = innermost.map_or(&mut top_level_end, |id| &mut self.loops[id.index()].range.1);
            (self.order[*end as usize], self.positions[block.index()]) = (block, *end);
            *end += 1;
        }
    }

    fn find_exits(&mut self, body: &Body, mut limit: usize) -> Option<()> {
        for position in 0..self.order.len() {
            let block = self.order[position];
            if self.innermost(block).is_none() {
                continue;
            }
            for &succ in &body[block].succs {
                let mut left = self.innermost(block);
                while let Some(id) = left.filter(|&id| !self.contains(id, succ)) {
                    self.loops[id.index()].exit_edges.push((block, succ));
                    (left, limit) = (self.parent(id), limit.checked_sub(1)?);
                }
            }
        }
        Some(())
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.loops.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    /// Inner loops before the loops around them, and later loops before earlier ones.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = LoopId> + ExactSizeIterator + use<> {
        (0..self.loops.len() as u32).map(LoopId)
    }

    /// True if every cycle of the function is a natural loop.
    #[inline]
    pub fn is_reducible(&self) -> bool {
        self.reducible
    }

    /// The reachable blocks, each before its successors except along back edges, and with each loop
    /// in one piece. For an irreducible graph, the former holds only of [`Loops::cycles`].
    #[inline]
    pub fn order(&self) -> &[BlockId] {
        &self.order
    }

    /// The block's index in [`Loops::order`]; `u32::MAX` if it is unreachable.
    #[inline]
    pub fn position(&self, block: BlockId) -> u32 {
        self.positions[block.index()]
    }

    /// `None` too for a block that was added since.
    #[inline]
    pub fn innermost(&self, block: BlockId) -> Option<LoopId> {
        self.innermost.get(block.index()).filter(|&&id| id != NONE).map(|&id| LoopId(id))
    }

    /// The loop that has this block as its header.
    #[inline]
    pub fn headed_by(&self, block: BlockId) -> Option<LoopId> {
        self.innermost(block).filter(|&id| self.header(id) == block)
    }

    /// The loops around `from` that do not contain `to`, from the inside out.
    #[inline]
    pub fn left(&self, from: BlockId, to: BlockId) -> impl Iterator<Item = LoopId> {
        let around = std::iter::successors(self.innermost(from), |&id| self.parent(id));
        around.take_while(move |&id| !self.contains(id, to))
    }

    #[inline]
    pub fn header(&self, id: LoopId) -> BlockId {
        self.loops[id.index()].entries[0]
    }

    /// The blocks with a predecessor outside, the header first. An irreducible cycle has several.
    #[inline]
    pub fn entries(&self, id: LoopId) -> &[BlockId] {
        &self.loops[id.index()].entries
    }

    #[inline]
    pub fn parent(&self, id: LoopId) -> Option<LoopId> {
        self.loops[id.index()].parent
    }

    pub fn children(&self, id: LoopId) -> &[LoopId] {
        &self.loops[id.index()].children
    }

    /// 1 for an outermost loop.
    #[inline]
    pub fn depth(&self, id: LoopId) -> u32 {
        self.loops[id.index()].depth
    }

    /// The number of loops around a block.
    #[inline]
    pub fn block_depth(&self, block: BlockId) -> u32 {
        self.innermost(block).map_or(0, |id| self.depth(id))
    }

    #[inline]
    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        let (start, end) = self.loops[id.index()].range;
        self.positions.get(block.index()).is_some_and(|position| (start..end).contains(position))
    }

    /// A part of [`Loops::order`]: the header first, and inner loops included.
    #[inline]
    pub fn blocks(&self, id: LoopId) -> &[BlockId] {
        let (start, end) = self.loops[id.index()].range;
        &self.order[start as usize..end as usize]
    }

    /// The sources of back edges, one for each edge.
    pub fn latches(&self, body: &Body, id: LoopId) -> impl Iterator<Item = BlockId> {
        body[self.header(id)].preds.iter().copied().filter(move |&pred| self.contains(id, pred))
    }

    /// The edges that leave the loop, as source and target.
    #[inline]
    pub fn exits(&self, id: LoopId) -> &[(BlockId, BlockId)] {
        &self.loops[id.index()].exit_edges
    }

    /// The header's only predecessor outside the loop, if that has no other successor.
    pub fn preheader(&self, body: &Body, id: LoopId) -> Option<BlockId> {
        let mut outside = body[self.header(id)].preds.iter().filter(|&&pred| !self.contains(id, pred));
        let pred = *outside.next()?;
        (outside.next().is_none() && body[pred].succs.len() == 1).then_some(pred)
    }

    /// The preheader and the latch, if the header has no other predecessor.
    pub fn preheader_and_latch(&self, body: &Body, id: LoopId) -> Option<(BlockId, BlockId)> {
        let preheader = self.preheader(body, id)?;
        let &[first, second] = &body[self.header(id)].preds[..] else { return None };
        Some((preheader, if first == preheader { second } else { first }))
    }
}
