//! Orders blocks so that edges go forward, and each loop and each dominated region is contiguous.

use wavec_analysis::flow::{DomTree, Loops};
use wavec_analysis::ir::{BlockId, Body, Dense};

/// Blocks are named by their position.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// The immediate dominator or, if that is in loops that this block is not in, the header of the
    /// outermost of those.
    pub parent: u32,
    /// The last block under this one in the tree of parents.
    pub region_end: u32,
    /// The header of the innermost loop around the block, which may be the block itself.
    pub header: Option<u32>,
    /// For a header, its latch: the loop's last block. The preheader is the block before the header.
    pub latch: Option<u32>,
    pub depth: u16,
}

pub struct Layout {
    pub places: Vec<Place>,
}

impl Layout {
    /// The header and latch of each loop around `block`, from the inside out.
    pub fn loops_around(&self, block: u32) -> impl Iterator<Item = (u32, u32)> {
        let outer = |&header: &u32| self.places[header as usize - 1].header;
        let headers = std::iter::successors(self.places[block as usize].header, outer);
        headers.filter_map(|header| Some((header, self.places[header as usize].latch?)))
    }

    /// The headers of the loops that are left on the way from `block` to the later block `target`.
    pub fn loops_left(&self, block: u32, target: u32) -> impl Iterator<Item = u32> {
        self.loops_around(block).take_while(move |&(_, latch)| latch < target).map(|(header, _)| header)
    }
}

/// Renumbers the blocks of a body in canonical shape.
pub fn arrange(body: &mut Body, dominators: &DomTree, loops: &Loops) -> Layout {
    let count = body.blocks.len();
    let mut places = vec![Place::default(); count];
    if count == 1 {
        return Layout { places };
    }

    let mut parents = vec![Body::ENTRY; count];
    let mut ranked = Vec::with_capacity(count);
    for &block in &dominators.rpo()[1..] {
        let idom = dominators.idom(block).expect("only the entry has no dominator");
        let around = std::iter::successors(loops.innermost(idom), |&id| loops.parent(id));
        let left = around.take_while(|&id| !loops.contains(id, block)).last();
        let parent = left.map_or(idom, |id| loops.header(id));
        parents[block.index()] = parent;
        // An empty arm goes first: the other can then compute straight into the registers of the phis.
        let rank = match (left, &body[block].preds[..]) {
            (Some(_), _) => 3,
            (None, [_]) => u8::from(body[block].insts.len() > 1 || body[block].succs.len() != 1),
            (None, _) => 2,
        };
        ranked.push((parent, rank, block));
    }
    ranked.sort_by_key(|&(parent, rank, _)| (parent, rank));
    let mut first_child = vec![ranked.len(); count];
    for (index, &(parent, ..)) in ranked.iter().enumerate().rev() {
        first_child[parent.index()] = index;
    }

    let mut order: Vec<BlockId> = Vec::with_capacity(count);
    let mut position = vec![0; count];
    let mut stack = vec![Body::ENTRY];
    while let Some(block) = stack.pop() {
        position[block.index()] = order.len() as u32;
        order.push(block);
        let children = ranked[first_child[block.index()]..].iter().take_while(|child| child.0 == block);
        let base = stack.len();
        stack.extend(children.map(|child| child.2));
        stack[base..].reverse();
    }
    for (index, &block) in order.iter().enumerate().rev() {
        let innermost = loops.innermost(block);
        let place = &mut places[index];
        place.parent = position[parents[block.index()].index()];
        place.region_end = place.region_end.max(index as u32);
        place.header = innermost.map(|id| position[loops.header(id).index()]);
        place.depth = innermost.map_or(0, |id| loops.depth(id).min(u16::MAX.into()) as u16);
        place.latch =
            body[block].preds.iter().map(|pred| position[pred.index()]).find(|&pred| pred >= index as u32);
        let (parent, end) = (place.parent as usize, place.region_end);
        places[parent].region_end = places[parent].region_end.max(end);
    }
    body.reorder_blocks(&order);
    Layout { places }
}
