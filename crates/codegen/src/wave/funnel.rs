//! Lets the many exits of a loop share one mask of waiting lanes.
//!
//! Each exit of a divergent loop has a mask, which every block of the loop carries. Exits to one place
//! therefore first meet in a block that a back edge, which is never taken, makes a part of the loop.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use wavec_analysis::flow::{DomTree, Loops};
use wavec_analysis::ir::{BlockId, Body};
use wavec_analysis::uniformity::Uniformity;

use super::exits::add_untaken_edge;
use crate::context::Context;

/// Up to this many, masks cost less than the divergent counters that a second back edge brings.
const MAX_SEPARATE_EXITS: usize = 32;

pub fn merge_exits(body: &mut Body, context: &Context) {
    if body.blocks.values().filter(|block| block.succs.len() > 1).count() <= MAX_SEPARATE_EXITS {
        return;
    }
    let dominators = DomTree::new(body);
    let loops = Loops::new(body, &dominators);
    let crowded: Vec<_> = loops.ids().filter(|&id| loops.exits(id).len() > MAX_SEPARATE_EXITS).collect();
    if crowded.is_empty() {
        return;
    }
    let uniformity = Uniformity::new(body, &dominators, &loops, Some(context.target.wave_size()));
    for id in crowded {
        if !loops.blocks(id).iter().any(|&block| uniformity.has_divergent_branch(block)) {
            continue;
        }
        let mut sources: BTreeMap<BlockId, FxHashSet<BlockId>> = BTreeMap::new();
        for &(from, to) in loops.exits(id).iter().filter(|exit| loops.innermost(exit.0) == Some(id)) {
            // An exit's own block may join the loop, unless it matters which lanes run it together.
            let is_plain = || body[to].insts.iter().all(|&value| !body.effects(value).is_convergent());
            let (source, target) = match (&body[to].preds[..], &body[to].succs[..]) {
                ([_], &[next]) if is_plain() => (to, next),
                _ => (from, to),
            };
            sources.entry(target).or_default().insert(source);
        }
        for (target, sources) in sources.iter().filter(|entry| entry.1.len() > MAX_SEPARATE_EXITS) {
            let funnel = body.split_preds(*target, |pred| sources.contains(&pred));
            add_untaken_edge(body, funnel, loops.header(id));
        }
    }
}
