//! Forward dataflow for passes that insert instructions where their state calls for one.

use super::stream::{Block, Stream, plain};
use crate::mir::physical::Inst;

pub trait State: Clone {
    /// Adds what holds on another path, and tells whether that was news.
    fn merge(&mut self, other: &Self) -> bool;
}

/// What to insert into a block, each before the instruction with that index, in order.
#[derive(Clone, Default)]
pub struct Insertions(Vec<(usize, wavec_isa::Inst)>);

impl Insertions {
    pub fn push(&mut self, before: usize, inst: wavec_isa::Inst) {
        self.0.push((before, inst));
    }

    pub fn last_mut(&mut self) -> Option<&mut wavec_isa::Inst> {
        self.0.last_mut().map(|(_, inst)| inst)
    }

    /// Moves each instruction once, from the back.
    pub fn apply(&mut self, block: &mut Block) {
        let (insts, Some(&(_, filler))): (&mut Vec<Inst>, _) = (&mut block.insts, self.0.first()) else {
            return;
        };
        let (length, last_origin) = (insts.len(), insts.last().and_then(|inst| inst.origin));
        insts.resize(length + self.0.len(), plain(filler, None));
        let (mut end, mut origin) = (length, last_origin);
        for (shift, (before, isa)) in self.0.drain(..).enumerate().rev() {
            if before < end {
                origin = insts[before].origin;
            }
            insts.copy_within(before..end, before + shift + 1);
            insts[before + shift] = plain(isa, origin);
            end = before;
        }
    }
}

/// Runs `visit` on each block until the states at block entries stand still, then keeps what the last
/// visit of each block inserted. A loop settles before the code after it is visited.
pub fn insert_until_stable<S: State>(
    stream: &mut Stream,
    entry: S,
    mut visit: impl FnMut(usize, &Block, &mut S, &mut Insertions),
) {
    let count = stream.blocks.len();
    let mut pred_counts = vec![0u32; count];
    pred_counts[0] = 1;
    stream.blocks.iter().flat_map(|block| &block.succs).for_each(|&succ| pred_counts[succ as usize] += 1);
    let (mut states, mut is_dirty) = (vec![None; count], vec![false; count]);
    let mut insertions = vec![Insertions::default(); count];
    (states[0], is_dirty[0]) = (Some(entry), true);
    let mut index = 0;
    while index < count {
        let mut next = index + 1;
        // With one predecessor there is nothing to merge, so the state need not be kept.
        let state = match std::mem::take(&mut is_dirty[index]) {
            true if pred_counts[index] == 1 => states[index].take(),
            true => states[index].clone(),
            false => None,
        };
        if let Some(mut state) = state {
            let block = &stream.blocks[index];
            insertions[index].0.clear();
            visit(index, block, &mut state, &mut insertions[index]);
            for succ in block.succs.iter().map(|&succ| succ as usize) {
                let has_changed = match &mut states[succ] {
                    Some(known) => known.merge(&state),
                    empty => empty.replace(state.clone()).is_none(),
                };
                if has_changed {
                    is_dirty[succ] = true;
                    next = next.min(succ);
                }
            }
        }
        index = next;
    }
    for (block, mut insertions) in stream.blocks.iter_mut().zip(insertions) {
        insertions.apply(block);
    }
}
