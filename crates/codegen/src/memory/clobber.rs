//! Finds the loads of memory that the kernel has not written, which may use the scalar cache.
//!
//! A write counts against a load if a path leads from it to the load. Another wave's write counts
//! too, if some synchronization can follow the write and some can precede the load.

use wavec_analysis::ir::{AttrFlags, BlockId, Body, Dense, Flags, GlobalKind, Op, space};

use super::alias::{Event, Location, Touch};

/// A bit for each written location, and two more.
type Writes = u64;
const ANYTHING: Writes = 1 << 63;
const SYNCHRONIZED: Writes = 1 << 62;
const MAX_LOCATIONS: usize = 62;
/// Later writes stand for their whole object.
const MAX_EXACT_LOCATIONS: usize = 16;

fn classify(body: &Body, locations: &mut Vec<Location>, location: Location) -> Writes {
    if matches!(location.space, space::LDS | space::PRIVATE | space::REGION) {
        return 0;
    }
    // Only a base that no instruction computes is the same in every lane and iteration.
    let is_fixed = body[location.base].block.is_none() && locations.len() < MAX_EXACT_LOCATIONS;
    let location = if is_fixed { location } else { location.widened() };
    match locations.iter().position(|known| *known == location) {
        Some(index) => 1 << index,
        None if locations.len() == MAX_LOCATIONS => ANYTHING,
        None => {
            locations.push(location);
            1 << (locations.len() - 1)
        }
    }
}

pub fn mark_unwritten_loads(body: &mut Body, events: &[Event], order: &[BlockId]) {
    if !body.signature().convention.is_entry() {
        return;
    }
    let mut locations = Vec::new();
    let mut own = vec![0; body.blocks.len()];
    let writes_of = |event: &Event| {
        let writes = match event.touch {
            Touch::Nothing | Touch::Reads(_) | Touch::ReadsAnything => 0,
            Touch::Writes(location) => classify(body, &mut locations, location),
            Touch::Synchronizes | Touch::Ordered { writes: None } => SYNCHRONIZED,
            Touch::Ordered { writes: Some(location) } => {
                SYNCHRONIZED | classify(body, &mut locations, location)
            }
            Touch::Anything => SYNCHRONIZED | ANYTHING,
        };
        own[event.block.index()] |= writes;
        writes
    };
    let writes: Vec<Writes> = events.iter().map(writes_of).collect();
    let before = reaching_writes(body, order, &own);
    let (mut state, mut published) = (before.clone(), 0);
    for (event, &writes) in events.iter().zip(&writes) {
        state[event.block.index()] |= writes;
        published |= if writes & SYNCHRONIZED != 0 { state[event.block.index()] } else { 0 };
    }
    state = before;
    for (event, &writes) in events.iter().zip(&writes) {
        let seen = &mut state[event.block.index()];
        *seen |= writes;
        if let Touch::Reads(location) = &event.touch
            && location.space == space::GLOBAL
            && matches!(body[event.value].op, Op::Load(_))
        {
            let writes = if *seen & SYNCHRONIZED != 0 { *seen | published } else { *seen };
            let overlaps = |(index, written): (usize, &Location)| {
                writes >> index & 1 != 0 && written.may_overlap(location)
            };
            if writes & ANYTHING == 0 && !locations.iter().enumerate().any(overlaps)
                || is_read_only(body, location)
            {
                body[event.value].flags |= Flags::NO_CLOBBER;
            }
        }
    }
}

fn is_read_only(body: &Body, location: &Location) -> bool {
    match body[location.object].op {
        Op::Param(index) => {
            body.signature().params[index as usize].attributes.has(AttrFlags::NO_ALIAS | AttrFlags::NO_WRITE)
        }
        Op::Global(global) => matches!(global.kind, GlobalKind::Variable { constant: true, .. }),
        _ => false,
    }
}

/// The writes that can have happened when each block starts. A block's set grows at most 64 times.
fn reaching_writes(body: &Body, order: &[BlockId], own: &[Writes]) -> Vec<Writes> {
    let mut before = vec![0; own.len()];
    let mut pending: Vec<BlockId> = order.iter().copied().filter(|block| own[block.index()] != 0).collect();
    while let Some(block) = pending.pop() {
        let after = before[block.index()] | own[block.index()];
        for &succ in &body[block].succs {
            if after & !before[succ.index()] != 0 {
                before[succ.index()] |= after;
                pending.push(succ);
            }
        }
    }
    before
}
