//! Dominator trees, by the semi-NCA algorithm of Georgiadis and Tarjan.

use super::NONE;
use crate::ir::{BlockId, Body, Dense};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Node {
    idom: u32,
    depth: u32,
    /// Its number in the depth-first search, and the end of its descendants' numbers.
    search: (u32, u32),
    /// The same in the dominator tree.
    tree: (u32, u32),
    children: (u32, u32),
    rpo_index: u32,
}

const UNREACHED: Node =
    Node { idom: NONE, depth: 0, search: (NONE, 0), tree: (NONE, 0), children: (0, 0), rpo_index: NONE };

/// An unreachable block dominates nothing and is dominated by nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DomTree {
    nodes: Vec<Node>,
    rpo: Vec<BlockId>,
    children: Vec<BlockId>,
}

/// A block during construction. All fields but `block` are search numbers.
#[derive(Clone, Copy)]
struct Visit {
    block: BlockId,
    idom: u32,
    ancestor: u32,
    semi: u32,
    /// The least `semi` on the path to `ancestor`.
    least: u32,
}

impl DomTree {
    pub fn new(body: &Body) -> DomTree {
        DomTree::build(body.blocks.len(), Body::ENTRY, |b| &body[b].succs, |b| body[b].preds.iter().copied())
    }

    fn build<'a, Preds: Iterator<Item = BlockId>>(
        len: usize,
        root: BlockId,
        succs: impl Fn(BlockId) -> &'a [BlockId],
        preds: impl Fn(BlockId) -> Preds,
    ) -> DomTree {
        let nodes = vec![UNREACHED; len];
        let mut tree = DomTree { nodes, rpo: Vec::with_capacity(len), children: Vec::new() };
        if len == 0 {
            return tree;
        }
        let mut visits = tree.search(root, succs);
        let mut path = Vec::new();
        for number in (1..visits.len()).rev() {
            let mut semi = visits[number].idom;
            for pred in preds(visits[number].block) {
                match tree.nodes[pred.index()].search.0 {
                    NONE => {}
                    from if from as usize <= number => semi = semi.min(from),
                    from => semi = semi.min(compress(&mut visits, &mut path, from, number as u32)),
                }
            }
            (visits[number].semi, visits[number].least) = (semi, semi);
        }
        for number in 1..visits.len() {
            let mut idom = visits[number].idom;
            while idom > visits[number].semi {
                idom = visits[idom as usize].idom;
            }
            visits[number].idom = idom;
            tree.nodes[visits[number].block.index()].idom = visits[idom as usize].block.index() as u32;
        }
        tree.number();
        tree
    }

    /// Takes successors last to first, so that the first comes first in reverse postorder.
    fn search<'a>(&mut self, root: BlockId, succs: impl Fn(BlockId) -> &'a [BlockId]) -> Vec<Visit> {
        let visit = |block, parent| Visit { block, idom: parent, ancestor: parent, semi: 0, least: 0 };
        let mut visits = Vec::with_capacity(self.nodes.len());
        let mut stack = Vec::with_capacity(self.nodes.len());
        stack.push((root, succs(root)));
        visits.push(visit(root, 0));
        self.nodes[root.index()].search.0 = 0;
        while let Some((block, left)) = stack.last_mut() {
            let Some((&succ, rest)) = left.split_last() else {
                self.nodes[block.index()].search.1 = visits.len() as u32;
                self.rpo.push(*block);
                stack.pop();
                continue;
            };
            *left = rest;
            if self.nodes[succ.index()].search.0 == NONE {
                self.nodes[succ.index()].search.0 = visits.len() as u32;
                visits.push(visit(succ, self.nodes[block.index()].search.0));
                stack.push((succ, succs(succ)));
            }
        }
        self.rpo.reverse();
        visits
    }

    /// Lists the children and numbers the tree. The ends of ranges first hold sizes.
    fn number(&mut self) {
        let (nodes, rpo) = (&mut self.nodes[..], &self.rpo[..]);
        for block in rpo.iter().rev() {
            nodes[block.index()].tree.1 += 1;
            let node = nodes[block.index()];
            if let Some(parent) = nodes.get_mut(node.idom as usize) {
                parent.tree.1 += node.tree.1;
                parent.children.1 += 1;
            }
        }
        self.children = rpo[1..].to_vec();
        let mut listed = 0;
        for (index, &block) in rpo.iter().enumerate() {
            let node = nodes[block.index()];
            let (mut start, mut depth) = (0, 0);
            if let Some(parent) = nodes.get_mut(node.idom as usize) {
                (start, depth) = (parent.tree.1, parent.depth + 1);
                parent.tree.1 += node.tree.1;
                self.children[parent.children.1 as usize] = block;
                parent.children.1 += 1;
            }
            let (tree, children) = ((start, start + 1), (listed, listed));
            nodes[block.index()] = Node { depth, tree, children, rpo_index: index as u32, ..node };
            listed += node.children.1;
        }
    }

    #[inline]
    pub fn idom(&self, block: BlockId) -> Option<BlockId> {
        let idom = self.nodes[block.index()].idom;
        (idom != NONE).then(|| BlockId::from_index(idom as usize))
    }

    /// Every reachable block dominates itself.
    #[inline]
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        let (start, end) = self.nodes[above.index()].tree;
        (start..end).contains(&self.nodes[below.index()].tree.0)
    }

    #[inline]
    pub fn strictly_dominates(&self, above: BlockId, below: BlockId) -> bool {
        above != below && self.dominates(above, below)
    }

    /// The deepest block that dominates both, which must be reachable.
    pub fn common_dominator(&self, mut first: BlockId, mut second: BlockId) -> BlockId {
        if self.depth(first) > self.depth(second) {
            (first, second) = (second, first);
        }
        while let Some(idom) = self.idom(first).filter(|_| !self.dominates(first, second)) {
            first = idom;
        }
        first
    }

    /// In reverse postorder.
    #[inline]
    pub fn children(&self, block: BlockId) -> &[BlockId] {
        let (start, end) = self.nodes[block.index()].children;
        &self.children[start as usize..end as usize]
    }

    /// 0 for the entry.
    #[inline]
    pub fn depth(&self, block: BlockId) -> u32 {
        self.nodes[block.index()].depth
    }

    /// The reachable blocks, each before its successors except along back edges.
    #[inline]
    pub fn rpo(&self) -> &[BlockId] {
        &self.rpo
    }

    #[inline]
    pub fn rpo_index(&self, block: BlockId) -> u32 {
        self.nodes[block.index()].rpo_index
    }

    /// The reachable blocks, each followed by all that it dominates.
    pub fn preorder(&self) -> Vec<BlockId> {
        let mut order = self.rpo.to_vec();
        self.rpo.iter().for_each(|&block| order[self.nodes[block.index()].tree.0 as usize] = block);
        order
    }

    #[inline]
    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.rpo_index(block) != NONE
    }

    /// True if every cycle of the body is a natural loop.
    pub fn is_reducible(&self, body: &Body) -> bool {
        self.rpo.iter().all(|&block| {
            let closes_cycle = |&&succ: &&BlockId| self.is_search_ancestor(succ, block);
            body[block].succs.iter().filter(closes_cycle).all(|&succ| self.dominates(succ, block))
        })
    }

    /// True if the depth-first search reached `below` through `above`.
    #[inline]
    pub(super) fn is_search_ancestor(&self, above: BlockId, below: BlockId) -> bool {
        let (start, end) = self.nodes[above.index()].search;
        (start..end).contains(&self.nodes[below.index()].search.0)
    }
}

/// The least semidominator on the path from `from` up through the visits numbered above `limit`.
fn compress(visits: &mut [Visit], path: &mut Vec<u32>, from: u32, limit: u32) -> u32 {
    let mut top = from;
    while visits[top as usize].ancestor > limit {
        path.push(top);
        top = visits[top as usize].ancestor;
    }
    while let Some(below) = path.pop() {
        let Visit { ancestor, least, .. } = visits[top as usize];
        let visit = &mut visits[below as usize];
        (visit.ancestor, visit.least) = (ancestor, visit.least.min(least));
        top = below;
    }
    visits[from as usize].least
}

/// The dominator tree of the reversed graph, below a virtual exit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PostDomTree {
    tree: DomTree,
    roots: Vec<BlockId>,
}

impl PostDomTree {
    pub fn new(body: &Body) -> PostDomTree {
        let (roots, exit) = (exit_roots(body), BlockId::from_index(body.blocks.len()));
        let mut is_root: Vec<bool> = vec![false; body.blocks.len()];
        roots.iter().for_each(|root| is_root[root.index()] = true);
        let tree = DomTree::build(
            body.blocks.len() + 1,
            exit,
            |block| if block == exit { &roots } else { &body[block].preds },
            |block| body[block].succs.iter().copied().chain(is_root[block.index()].then_some(exit)),
        );
        PostDomTree { tree, roots }
    }

    fn exit(&self) -> BlockId {
        BlockId::from_index(self.tree.nodes.len() - 1)
    }

    /// The blocks without successors, then one block of each endless cycle.
    pub fn roots(&self) -> &[BlockId] {
        &self.roots
    }

    /// `None` if only the virtual exit post-dominates it.
    pub fn ipdom(&self, block: BlockId) -> Option<BlockId> {
        self.tree.idom(block).filter(|&ipdom| ipdom != self.exit())
    }

    #[cfg(test)]
    pub(super) fn post_dominates(&self, later: BlockId, earlier: BlockId) -> bool {
        self.tree.dominates(later, earlier)
    }

    /// Those of the virtual exit for `None`.
    pub fn children(&self, block: Option<BlockId>) -> &[BlockId] {
        self.tree.children(block.unwrap_or(self.exit()))
    }
}

fn exit_roots(body: &Body) -> Vec<BlockId> {
    let mut roots: Vec<BlockId> = body.block_ids().filter(|&block| body[block].succs.is_empty()).collect();
    let mut reaches_root = vec![false; body.blocks.len()];
    let flood = |reaches_root: &mut [bool], mut stack: Vec<BlockId>| {
        while let Some(block) = stack.pop() {
            if !std::mem::replace(&mut reaches_root[block.index()], true) {
                stack.extend(&body[block].preds);
            }
        }
    };
    flood(&mut reaches_root, roots.clone());
    if reaches_root.contains(&false) {
        // In a postorder of the reversed graph, the last block lies in a cycle that nothing leaves.
        let (mut seen, mut order) = (reaches_root.clone(), Vec::new());
        let mut stack: Vec<_> = body.block_ids().map(|block| (block, false)).collect();
        while let Some((block, finished)) = stack.pop() {
            if finished {
                order.push(block);
            } else if !std::mem::replace(&mut seen[block.index()], true) {
                stack.push((block, true));
                stack.extend(body[block].preds.iter().map(|&pred| (pred, false)));
            }
        }
        for block in order.into_iter().rev() {
            if !reaches_root[block.index()] {
                roots.push(block);
                flood(&mut reaches_root, vec![block]);
            }
        }
    }
    roots
}
