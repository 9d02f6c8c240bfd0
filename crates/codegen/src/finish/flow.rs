//! Forward dataflow for passes that insert instructions where their state calls for one.

use std::borrow::Cow;

use super::stream::{Block, Stream, plain};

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

    /// Empties the list into the block.
    #[inline]
    pub fn apply(&mut self, block: &mut Block) {
        if !self.0.is_empty() {
            self.move_into(block);
        }
    }

    /// Moves each instruction once, from the back.
    fn move_into(&mut self, Block { insts, .. }: &mut Block) {
        let (mut end, mut origin) = (insts.len(), insts.last().and_then(|inst| inst.origin));
        insts.reserve_exact(self.0.len());
        insts.resize(end + self.0.len(), insts.last().copied().unwrap_or_else(|| plain(self.0[0].1, None)));
        for (shift, &(before, ref isa)) in self.0.iter().enumerate().rev() {
            if before < end {
                origin = insts[before].origin;
            }
            insts.copy_within(before..end, before + shift + 1);
            insts[before + shift] = plain(*isa, origin);
            end = before;
        }
        self.0.clear();
    }
}

/// What the walk keeps for a block.
struct Entrance<S> {
    state: Option<Box<S>>,
    is_dirty: bool,
    preds: u32,
    /// The first block that this one or a later one branches to.
    first_target: u32,
}

fn entrances<S>(blocks: &[Block]) -> Vec<Entrance<S>> {
    let mut entrances: Vec<_> =
        blocks.iter().map(|_| Entrance { state: None, is_dirty: false, preds: 0, first_target: 0 }).collect();
    let mut first_target = u32::MAX;
    for (index, block) in blocks.iter().enumerate().rev() {
        for &succ in &block.succs {
            entrances[succ as usize].preds += 1;
            first_target = first_target.min(succ);
        }
        entrances[index].first_target = first_target;
    }
    entrances[0].preds += 1;
    entrances
}

/// Runs `visit` on each block until the states at block entries stand still, then keeps what the last
/// visit of each block inserted. A loop settles before the code after it is visited.
pub fn insert_until_stable<S: State>(
    stream: &mut Stream,
    entry: S,
    mut visit: impl FnMut(usize, &Block, &mut S, &mut Insertions),
) {
    let mut entrances = entrances(&stream.blocks);
    (entrances[0].state, entrances[0].is_dirty) = (Some(Box::new(entry)), true);
    // The blocks before `settled` are final. `pending` has the insertions of those from there on.
    let (mut index, mut settled, mut pending) = (0, 0, Vec::<Insertions>::new());
    while index < entrances.len() {
        let (mut next, entrance) = (index + 1, &mut entrances[index]);
        let is_in_loop = entrance.first_target as usize <= index;
        let state = match std::mem::take(&mut entrance.is_dirty) {
            // Only a join in a loop has more to merge with its state.
            true if is_in_loop && entrance.preds > 1 => entrance.state.clone(),
            true => entrance.state.take(),
            false => None,
        };
        if pending.len() == index - settled {
            pending.push(Insertions::default());
        }
        if let Some(mut state) = state {
            let (block, insertions) = (&stream.blocks[index], &mut pending[index - settled]);
            insertions.0.clear();
            visit(index, block, &mut state, insertions);
            let mut pass_on = |succ: u32, state: Cow<Box<S>>| {
                let entrance = &mut entrances[succ as usize];
                let has_changed = match &mut entrance.state {
                    Some(known) => known.merge(&state),
                    empty => empty.replace(state.into_owned()).is_none(),
                };
                if has_changed {
                    entrance.is_dirty = true;
                    next = next.min(succ as usize);
                }
            };
            if let [others @ .., last] = &block.succs[..] {
                others.iter().for_each(|&succ| pass_on(succ, Cow::Borrowed(&state)));
                pass_on(*last, Cow::Owned(state));
            }
        }
        if next > index && entrances.get(next).is_none_or(|later| later.first_target as usize >= next) {
            for (done, insertions) in (settled..next).zip(&mut pending) {
                insertions.apply(&mut stream.blocks[done]);
                entrances[done].state = None;
            }
            settled = next;
        }
        index = next;
    }
}
