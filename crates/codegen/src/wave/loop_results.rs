//! Carries values out of loops that lanes leave at different times.
//!
//! A scalar register would hold the last iteration's value for all lanes, and a compare would clear
//! the bits of lanes that have left. Each such value gets a [`Native::LoopResult`] right after its
//! definition, and its uses after the loop read that.

use wavec_analysis::ir::{Body, Dense, Inst, Native, Op, Value};

use super::{Layout, Step};

pub fn insert(body: &mut Body, layout: &Layout, steps: &[Step]) {
    if !steps.iter().any(|step| step.divergent_loop) {
        return;
    }
    // For each block, the last block of the innermost divergent loop around it.
    let mut reach = vec![u32::MAX; steps.len()];
    for block in 0..steps.len() {
        if let Some((header, latch)) = layout.loops_around(block as u32).next() {
            reach[block] =
                if steps[header as usize].divergent_loop { latch } else { reach[header as usize - 1] };
        }
    }
    let first_reach = reach.iter().min().map_or(0, |&latch| latch as usize);
    let mut results: Vec<Option<Value>> = vec![None; body.insts.len()];
    let mut grown = vec![false; steps.len()];
    for block in body.block_ids() {
        for position in 0..body[block].insts.len() {
            let user = body[block].insts[position];
            if block.index() <= first_reach && !body[user].is_phi() {
                break;
            }
            for index in 0..body[user].args.len() {
                let value = body[user].args[index];
                let Some(home) = body[value].block else { continue };
                let place = if body[user].is_phi() { body[block].preds[index] } else { block };
                if place.index() as u32 > reach[home.index()] {
                    grown[home.index()] = true;
                    body[user].args[index] = *results[value.index()].get_or_insert_with(|| {
                        let result = Inst::new(Op::Native(Native::LoopResult), body[value].ty, &[value]);
                        body.insts.alloc(Inst { block: Some(home), origin: body[value].origin, ..result })
                    });
                }
            }
        }
    }
    for block in body.block_ids().filter(|block| grown[block.index()]) {
        let old = std::mem::take(&mut body[block].insts);
        let (phis, rest) = old.split_at(old.partition_point(|&value| body[value].is_phi()));
        let result = |value: &Value| results[value.index()];
        let rest = rest.iter().flat_map(|value| [Some(*value), result(value)]).flatten();
        body[block].insts = phis.iter().copied().chain(phis.iter().filter_map(result)).chain(rest).collect();
    }
}
