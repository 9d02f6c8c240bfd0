//! Partial linearization (Moll and Hack): the wave visits both sides of a divergent branch, and
//! follows uniform branches as they are.
//!
//! Lanes that cannot go on yet *wait* at a later block. Each block knows the nearest block at which
//! lanes may be waiting; that block knows the next one, and so on.

use wavec_analysis::ir::{BinOp, BlockId, Body, Dense, Op, Type, Value};

use super::Layout;

/// A block of at most this many instructions is run with no lanes rather than jumped over.
const CHEAP_BLOCK: usize = 4;

/// How `exec` gets the lanes of a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Entry {
    /// It has them already.
    #[default]
    Inherit,
    /// They are those of this earlier block for which its branch's condition has this value.
    Arm { branch: u32, when: bool },
    /// They are all those of this earlier block.
    Restore(u32),
    /// Each predecessor has added its share to a mask.
    Gather,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    pub entry: Entry,
    /// The nearest later block at which lanes may be waiting.
    pub waiting: Option<u32>,
    /// The wave goes on at `waiting` if the block has no lanes.
    pub skips: bool,
    /// The block's branch parts the lanes instead of steering the wave.
    pub masked: bool,
    /// Where the wave goes next, unless a uniform branch decides or the function ends.
    pub next: Option<u32>,
    /// A later block needs this one's lanes.
    pub saves_exec: bool,
    /// For a header: lanes leave the loop at different times.
    pub divergent_loop: bool,
}

pub fn linearize(body: &Body, layout: &Layout, divergent: &[bool]) -> Vec<Step> {
    let mut masked: Vec<bool> = body
        .blocks
        .iter()
        .map(|(id, block)| block.succs.len() > 1 && divergent[body.terminator(id).index()])
        .collect();
    loop {
        let mut walk = Walk::new(body, layout, &masked);
        (0..body.blocks.len() as u32).for_each(|block| walk.visit(block));
        if walk.overtaking.is_empty() {
            return walk.steps;
        }
        walk.overtaking.iter().for_each(|&block| masked[block as usize] = true);
    }
}

struct Walk<'a> {
    body: &'a Body,
    layout: &'a Layout,
    steps: Vec<Step>,
    /// Whether lanes may wait at each block.
    awaited: Vec<bool>,
    /// For the header of a divergent loop, the targets of its exits, in order.
    exits: Vec<Vec<u32>>,
    /// Blocks at which lanes were left waiting, each with where they wait, the latest last.
    partings: Vec<(u32, u32)>,
    /// Uniform branches that would leave a loop while other lanes still wait in it.
    overtaking: Vec<u32>,
}

fn succs(body: &Body, block: u32) -> impl Iterator<Item = u32> {
    body[BlockId::from_index(block as usize)].succs.iter().map(|succ| succ.index() as u32)
}

impl<'a> Walk<'a> {
    fn new(body: &'a Body, layout: &'a Layout, masked: &[bool]) -> Self {
        let count = body.blocks.len();
        let mut steps: Vec<Step> = masked.iter().map(|&masked| Step { masked, ..Step::default() }).collect();
        let mut leaving: Vec<(u32, u32)> = (0..count as u32)
            .flat_map(|block| succs(body, block).map(move |target| (target, block)))
            .filter(|&(target, block)| layout.loops_left(block, target).next().is_some())
            .collect();
        leaving.sort_unstable();
        // Once lanes wait at one exit of a loop, the wave can take no other at once.
        let mut changed = !leaving.is_empty();
        while std::mem::take(&mut changed) {
            for &(target, block) in &leaving {
                let left = || layout.loops_left(block, target).map(|header| header as usize);
                if steps[block as usize].masked || left().any(|header| steps[header].divergent_loop) {
                    steps[block as usize].masked = true;
                    left().for_each(|header| {
                        changed |= !std::mem::replace(&mut steps[header].divergent_loop, true)
                    });
                }
            }
        }
        let mut exits = vec![Vec::new(); if leaving.is_empty() { 0 } else { count }];
        for &(target, block) in leaving.iter().filter(|&&(_, block)| steps[block as usize].masked) {
            layout.loops_left(block, target).for_each(|header| exits[header as usize].push(target));
        }
        Walk {
            body,
            layout,
            steps,
            awaited: vec![false; count],
            exits,
            partings: Vec::new(),
            overtaking: Vec::new(),
        }
    }

    fn visit(&mut self, block: u32) {
        if self.steps[block as usize].divergent_loop {
            for target in std::mem::take(&mut self.exits[block as usize]).into_iter().rev() {
                self.await_after(block, target);
            }
        }
        let entry = self.entry(block);
        let step = &mut self.steps[block as usize];
        step.entry = entry;
        let may_be_empty = matches!(entry, Entry::Arm { .. } | Entry::Gather);
        step.skips =
            step.waiting.is_some_and(|waiting| may_be_empty && !runs_empty(self.body, block, waiting));
        if let Entry::Arm { branch: saved, .. } | Entry::Restore(saved) = entry {
            self.steps[saved as usize].saves_exec = true;
        }
        self.leave(block);
    }

    fn entry(&mut self, block: u32) -> Entry {
        let id = BlockId::from_index(block as usize);
        let parent = self.layout.places[block as usize].parent;
        let follows_loop = self.layout.places[parent as usize].latch.is_some_and(|latch| latch < block);
        if let [pred] = self.body[id].preds[..]
            && self.steps[pred.index()].masked
            && !follows_loop
        {
            return Entry::Arm { branch: pred.index() as u32, when: self.body[pred].succs[0] == id };
        }
        if !self.awaited[block as usize] {
            return Entry::Inherit;
        }
        while self.partings.pop_if(|&mut (_, target)| target <= block).is_some() {}
        match self.partings.last() {
            Some(&(parted, _)) if parted >= parent => Entry::Gather,
            _ => Entry::Restore(parent - u32::from(follows_loop)),
        }
    }

    fn leave(&mut self, block: u32) {
        let Step { masked, waiting, .. } = self.steps[block as usize];
        let (Some(first), Some(last)) = (succs(self.body, block).min(), succs(self.body, block).max()) else {
            return;
        };
        if first <= block {
            self.steps[block as usize].next = Some(first);
        } else if first != last && !masked {
            for target in [first, last] {
                match waiting {
                    Some(waiting) if waiting < target => self.overtaking.push(block),
                    Some(waiting) => self.await_after(target, waiting),
                    None => {}
                }
            }
        } else {
            let next = waiting.map_or(first, |waiting| waiting.min(first));
            self.steps[block as usize].next = Some(next);
            if let Some(waiting) = waiting {
                self.await_after(next, waiting);
            }
            if last != next {
                self.partings.push((block, last));
                if !self.awaited[last as usize] || !masked {
                    self.await_after(next, last);
                }
            }
        }
    }

    /// Records that while `block` runs, lanes may be waiting at `target`.
    fn await_after(&mut self, mut block: u32, mut target: u32) {
        self.awaited[target as usize] = true;
        while block != target {
            let waiting = &mut self.steps[block as usize].waiting;
            let other = waiting.unwrap_or(target);
            (block, target) = (other.min(target), other.max(target));
            *waiting = Some(block);
        }
    }
}

/// True if the block is short, harmless without lanes, and followed by a block that sets `exec`.
fn runs_empty(body: &Body, block: u32, waiting: u32) -> bool {
    let id = BlockId::from_index(block as usize);
    let is_cheap = |&value: &Value| match body[value].op {
        Op::Binary(BinOp::Mul) => body[value].ty != Type::I64,
        Op::Store(access) => access.is_simple(),
        Op::Br
        | Op::Phi
        | Op::Binary(_)
        | Op::FNeg
        | Op::ICmp(_)
        | Op::FCmp(_)
        | Op::Cast(_)
        | Op::Select => true,
        Op::PtrAdd | Op::Build | Op::Freeze => true,
        _ => false,
    };
    matches!(body[id].succs[..], [succ] if waiting <= succ.index() as u32)
        && body[id].insts.len() <= CHEAP_BLOCK + 1
        && body[id].insts.iter().all(is_cheap)
}
