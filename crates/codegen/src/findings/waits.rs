//! The access that each wait of finished code is for.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rustc_hash::FxHashSet;
use wavec_isa::{Counter, Decoded, Op, OpFlags, Wait};

use crate::finish::{Code, for_each_event};

/// The instructions that the search from one wait may pass. An access further back has long arrived.
const MOST_SEARCHED: usize = 1 << 14;

/// `wait` and `access` are indexes into [`Code::lines`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Awaited {
    pub wait: usize,
    pub access: usize,
    /// What it waits for on other paths, or on other counters.
    pub other_accesses: Vec<usize>,
    /// The instructions between the two, on the shortest path.
    pub distance: usize,
    /// The loops that hold both, which is how often the wait can stall.
    pub loop_depth: u16,
    /// Such an access takes far longer than one to LDS or through the scalar cache.
    pub is_vector_memory: bool,
}

/// One instruction, as the search sees it.
#[derive(Default)]
struct Step {
    /// A bit for each counter.
    raises: u16,
    wait: Option<Wait>,
    /// A callee waits for everything.
    is_call: bool,
    is_vector_memory: bool,
    falls_through: bool,
    branches_here: Vec<usize>,
}

/// Each wait with the youngest access that it waits for. Where paths disagree, that is the one in the
/// deepest loop, and then the nearest. The waits that are likeliest to stall come first.
pub fn awaited(code: &Code) -> Vec<Awaited> {
    let steps = steps(code);
    let depth = |index: usize| code.loop_depth(code.lines[index].offset);
    let urgency = |found: &Awaited| (Reverse(found.loop_depth), !found.is_vector_memory, found.distance);
    let of_wait = |wait: usize| {
        let counts = steps[wait].wait?.iter();
        let accesses = counts.flat_map(|(counter, count)| youngest_accesses(&steps, wait, counter, count));
        let describe = |(access, distance): (usize, usize)| Awaited {
            wait,
            access,
            other_accesses: Vec::new(),
            distance,
            loop_depth: depth(wait).min(depth(access)),
            is_vector_memory: steps[access].is_vector_memory,
        };
        let mut all: Vec<_> = accesses.map(describe).collect();
        all.sort_by_key(urgency);
        let mut seen = FxHashSet::default();
        let mut distinct = all.into_iter().filter(|found| seen.insert(found.access));
        let first = distinct.next()?;
        Some(Awaited { other_accesses: distinct.map(|found| found.access).collect(), ..first })
    };
    let mut found: Vec<_> = (0..steps.len()).filter_map(of_wait).collect();
    found.sort_by_key(urgency);
    found
}

fn steps(code: &Code) -> Vec<Step> {
    let mut steps: Vec<Step> = code.lines.iter().map(|_| Step::default()).collect();
    for (index, (line, Decoded { inst, size, .. })) in code.instructions().enumerate() {
        let step = &mut steps[index];
        for_each_event(code.target, &inst, |counter, _, _| {
            step.raises |= 1 << counter.on(code.target) as u16
        });
        step.wait = Wait::of(code.target, &inst);
        step.is_call = inst.op == Op::S_SWAPPC_B64;
        step.is_vector_memory = inst.op.format().is_vmem();
        step.falls_through = !matches!(inst.op, Op::S_BRANCH | Op::S_ENDPGM | Op::S_SETPC_B64);
        if inst.op.has(OpFlags::BRANCH) {
            let target = (line.offset + size as u32).wrapping_add_signed(4 * inst.mods.imm);
            if let Ok(target) = code.lines.binary_search_by_key(&target, |line| line.offset) {
                steps[target].branches_here.push(index);
            }
        }
    }
    steps
}

/// Walks back from a wait that lets `count` accesses stay in flight. Returns the next older access of
/// each path on which no earlier wait covers it, with its distance.
fn youngest_accesses(steps: &[Step], wait: usize, counter: Counter, count: u8) -> Vec<(usize, usize)> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    let mut queue = VecDeque::from([(wait, count, 0)]);
    for _ in 0..MOST_SEARCHED {
        let Some((index, to_pass, distance)) = queue.pop_front() else { break };
        let branches = &steps[index].branches_here;
        if !branches.is_empty() && !seen.insert((index, to_pass)) {
            continue;
        }
        let above = index.checked_sub(1).filter(|&above| steps[above].falls_through);
        for before in above.into_iter().chain(branches.iter().copied()) {
            let step = &steps[before];
            if step.is_call
                || step.wait.and_then(|wait| wait.get(counter)).is_some_and(|left| left <= to_pass)
            {
                continue;
            }
            match to_pass.checked_sub((step.raises >> counter as u16 & 1) as u8) {
                Some(to_pass) => queue.push_back((before, to_pass, distance + 1)),
                None => found.push((before, distance)),
            }
        }
    }
    found
}
