//! Moves a wait out of a loop where only the first iteration needs it.
//!
//! Left inside, a wait for a load from before the loop would also drain what each earlier iteration
//! put on the same counter.

use rustc_hash::FxHashMap;
use wavec_isa::{Counter, Target, Wait};

use super::events::{self, Holds};
use super::outstanding::Outstanding;
use crate::finish::registers::RegisterSet;
use crate::finish::stream::{Block, Stream};

#[derive(Default)]
pub struct Summary {
    used: RegisterSet,
    loaded: RegisterSet,
    raises: [bool; Counter::COUNT],
}

impl Summary {
    fn add_block(&mut self, target: Target, block: &Block) {
        for inst in &block.insts {
            let operands = &inst.operands;
            self.used.extend(&operands.src);
            self.used.extend(&operands.dst);
            if !inst.isa.op.format().is_valu() {
                events::for_each(target, &inst.isa, |counter, _, holds| {
                    self.raises[counter.on(target) as usize] = true;
                    self.loaded.extend(if holds == Holds::Results { &operands.dst } else { &[] });
                });
            }
        }
    }

    fn add_loop(&mut self, inner: &Summary) {
        self.used.union_with(&inner.used);
        self.loaded.union_with(&inner.loaded);
        self.raises.iter_mut().zip(inner.raises).for_each(|(raises, inner)| *raises |= inner);
    }

    pub fn require_before(&self, target: Target, state: &Outstanding, wait: &mut Wait) {
        state.require(target, wait, |held| {
            held.is_result
                && self.raises[held.counter as usize]
                && self.used.overlaps(held.span)
                && !self.loaded.overlaps(held.span)
        });
    }
}

/// By the header's block.
pub fn summarize(stream: &Stream) -> FxHashMap<u32, Summary> {
    let mut summaries = FxHashMap::default();
    // Walking backward, a loop opens at its back edge and closes at its header.
    let mut open: Vec<(u32, Summary)> = Vec::new();
    for (index, block) in stream.blocks.iter().enumerate().rev() {
        if let Some(&header) = block.succs.iter().find(|&&succ| succ as usize <= index)
            && open.last().is_none_or(|outer| outer.0 < header)
        {
            open.push((header, Summary::default()));
        }
        if let Some((_, summary)) = open.last_mut() {
            summary.add_block(stream.target, block);
        }
        if let Some((header, summary)) = open.pop_if(|inner| inner.0 as usize == index) {
            if let Some((_, outer)) = open.last_mut() {
                outer.add_loop(&summary);
            }
            summaries.insert(header, summary);
        }
    }
    summaries
}
