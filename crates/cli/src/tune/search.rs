//! Which variants to try: every single change to the best one so far, and the helpful ones together.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use wavec_analysis::db::Item;
use wavec_codegen::context::LoopUnroll;
use wavec_codegen::memory::can_prefetch;
use wavec_codegen::module::written_loops;
use wavec_isa::Target;

use crate::options::{Atomics, CompileOptions};
use crate::places::{Place, Places, Written};

const UNROLL_FACTORS: [u32; 5] = [1, 2, 4, 8, 16];
/// A sweep over more loops would take longer than it is worth.
const MOST_LOOPS: usize = 12;
/// Each lower budget buys one more wave. Further down, spills outweigh that.
const MOST_BUDGETS: usize = 4;

#[derive(Clone, Copy)]
pub enum Change {
    Unroll(LoopUnroll),
    Budget(u32),
    Wave(u32),
    Prefetch(bool),
    Atomics(Atomics),
}

impl Change {
    pub fn applied_to(self, mut options: CompileOptions) -> CompileOptions {
        match self {
            Change::Unroll(request) => {
                options
                    .unroll_loop
                    .retain(|it| (it.function, it.number) != (request.function, request.number));
                options.unroll_loop.push(request);
                options.unroll_loop.sort_by_key(|it| (it.function.get(), it.number));
            }
            Change::Budget(vgprs) => options.vgpr_budget = Some(vgprs),
            Change::Wave(lanes) => options.wave = Some(lanes),
            Change::Prefetch(is_on) => options.prefetch = is_on,
            Change::Atomics(atomics) => options.atomics = atomics,
        }
        options
    }
}

/// A loop that ran.
pub struct HotLoop {
    pub function: &'static str,
    pub number: u32,
    /// A branch of a back edge.
    pub latch: Place,
}

/// The loops in which the launch spends most. `cycles` has those of each instruction.
pub fn hot_loops(places: &Places, cycles: &FxHashMap<Written, u64>) -> Vec<HotLoop> {
    let db = &*places.sources.db;
    let mut functions: Vec<Item> = cycles.keys().map(|written| written.item).collect();
    functions.sort_by_cached_key(|item| item.offset(db));
    functions.dedup();
    let mut loops = Vec::new();
    for item in functions {
        for (number, found) in (1..).zip(written_loops(db, item)) {
            let spent: u64 = found.own.iter().filter_map(|&value| cycles.get(&Written { item, value })).sum();
            let latch = places.describe(Written { item, value: found.latches[0] });
            loops.extend(
                (spent > 0).then_some((spent, HotLoop { function: item.name(db).get(), number, latch })),
            );
        }
    }
    loops.sort_by_key(|&(spent, _)| Reverse(spent));
    loops.into_iter().take(MOST_LOOPS).map(|(_, found)| found).collect()
}

pub struct Space<'a> {
    pub target: Target,
    pub loops: &'a [HotLoop],
    /// False if the user has fixed the wave size.
    pub varies_wave: bool,
    /// Scores come from the user's benchmark, not from the model.
    pub is_measured: bool,
}

impl Space<'_> {
    /// `vgprs` is what `best` uses.
    pub fn changes(&self, best: &CompileOptions, vgprs: u32) -> Vec<Change> {
        let mut changes = Vec::new();
        for &HotLoop { function, number, .. } in self.loops.iter().filter(|_| best.unroll.is_none()) {
            let function = function.into();
            changes
                .extend(UNROLL_FACTORS.map(|factor| Change::Unroll(LoopUnroll { function, number, factor })));
        }
        let target = self.target.with_wave_size(best.wave.unwrap_or(self.target.wave_size()));
        let mut budgets: Vec<_> = (1..=target.max_waves()).map(|waves| target.vgpr_budget(waves)).collect();
        budgets.dedup();
        changes.extend(
            budgets.into_iter().filter(|&budget| budget < vgprs).take(MOST_BUDGETS).map(Change::Budget),
        );
        let other_wave = if target.wave_size() == 32 { 64 } else { 32 };
        if self.varies_wave && target.supports_wave_size(other_wave) {
            changes.push(Change::Wave(other_wave));
        }
        if can_prefetch(target) {
            changes.push(Change::Prefetch(!best.prefetch));
        }
        changes.extend([Atomics::Iterative, Atomics::Dpp].map(Change::Atomics));
        // The model does not see lanes contend for an address, so it would favour this wrongly.
        changes.extend(self.is_measured.then_some(Change::Atomics(Atomics::None)));
        changes
    }
}
