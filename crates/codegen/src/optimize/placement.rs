//! Puts new and moved instructions into their blocks, each just before its first use there.

use wavec_analysis::ir::{Body, Dense, Value};

/// Each of `loose` names its block already, but is not in that block's list. One that has no user
/// in the block goes to the end.
pub(super) fn place(body: &mut Body, loose: &mut [Value]) {
    if loose.is_empty() {
        return;
    }
    let mut waiting = vec![false; body.insts.len()];
    loose.iter().for_each(|value| waiting[value.index()] = true);
    loose.sort_by_key(|&value| body[value].block.map(Dense::index));
    let groups: Vec<&[Value]> = loose.chunk_by(|&a, &b| body[a].block == body[b].block).collect();
    let (mut stack, mut insts) = (Vec::new(), Vec::new());
    for group in groups {
        let Some(block) = body[group[0]].block else { continue };
        let Some((&terminator, rest)) = body[block].insts.split_last() else { continue };
        let is_ready = |arg: Value, waiting: &[bool]| !waiting[arg.index()] || body[arg].block != Some(block);
        let roots = rest.iter().map(|&value| (value, false)).chain(group.iter().map(|&value| (value, true)));
        insts.reserve(rest.len() + group.len() + 1);
        roots.chain([(terminator, false)]).for_each(|(root, is_loose)| {
            if body[root].block != Some(block) || waiting[root.index()] != is_loose {
                return;
            }
            let mut top = Some((root, 0));
            while let Some((value, next)) = top {
                let args = if body[value].is_phi() { &[] } else { &body[value].args[next..] };
                match args.iter().position(|&arg| !is_ready(arg, &waiting)) {
                    Some(index) => {
                        stack.push((value, next + index + 1));
                        top = Some((args[index], 0));
                    }
                    None => {
                        waiting[value.index()] = false;
                        insts.push(value);
                        top = stack.pop();
                    }
                }
            }
        });
        std::mem::swap(&mut body[block].insts, &mut insts);
        insts.clear();
    }
}
