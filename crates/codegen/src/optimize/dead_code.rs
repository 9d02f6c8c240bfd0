//! Removes every instruction that no effect depends on, cycles of phis included.

use wavec_analysis::ir::{Body, Dense};

/// It does the work of [`Body::sweep`] too.
pub fn remove_dead_code(body: &mut Body) {
    let mut live = vec![false; body.insts.len()];
    let mut pending = Vec::new();
    for block in body.block_ids() {
        for index in 0..body[block].insts.len() {
            let root = body[block].insts[index];
            if live[root.index()] || body[root].block != Some(block) || !body.effects(root).has_side_effects()
            {
                continue;
            }
            live[root.index()] = true;
            pending.push(root);
            while let Some(value) = pending.pop() {
                body.resolve_args(value);
                for &arg in &body[value].args {
                    if !std::mem::replace(&mut live[arg.index()], true) {
                        pending.push(arg);
                    }
                }
            }
        }
    }
    for block in body.block_ids() {
        let mut insts = std::mem::take(&mut body[block].insts);
        insts.retain(|&value| {
            let here = body[value].block == Some(block);
            if here && !live[value.index()] {
                body.remove(value);
            }
            here && live[value.index()]
        });
        body[block].insts = insts;
    }
}
