//! Which variants to try: every single change to the best one so far.

use wavec_analysis::ir::Symbol;
use wavec_codegen::context::LoopUnroll;
use wavec_isa::{Generation, Target};

use crate::options::{Atomics, CompileOptions};

const UNROLL_FACTORS: [u32; 5] = [1, 2, 4, 8, 16];
/// A sweep over more loops would take longer than it is worth.
const MOST_LOOPS: usize = 12;

pub struct Space {
    pub target: Target,
    pub loops: Vec<(Symbol, u32)>,
    /// False if the user has fixed the wave size.
    pub varies_wave: bool,
}

impl Space {
    /// `vgprs` is what `best` uses.
    pub fn neighbours(&self, best: &CompileOptions, vgprs: u32) -> Vec<CompileOptions> {
        let mut variants = Vec::new();
        let mut vary = |change: &dyn Fn(&mut CompileOptions)| change(variants.push_mut(best.clone()));
        for &(function, number) in self.loops.iter().take(MOST_LOOPS).filter(|_| best.unroll.is_none()) {
            for factor in UNROLL_FACTORS {
                vary(&|options| {
                    options.unroll_loop.retain(|other| (other.function, other.number) != (function, number));
                    options.unroll_loop.push(LoopUnroll { function, number, factor });
                });
            }
        }
        let target = self.target.with_wave_size(best.wave.unwrap_or(self.target.wave_size()));
        let mut budgets: Vec<_> = (1..=target.max_waves()).map(|waves| target.vgpr_budget(waves)).collect();
        budgets.dedup();
        for budget in budgets.into_iter().filter(|&budget| budget < vgprs).take(4) {
            vary(&|options| options.vgpr_budget = Some(budget));
        }
        let other_wave = 96 - target.wave_size();
        if self.varies_wave && target.supports_wave_size(other_wave) {
            vary(&|options| options.wave = Some(other_wave));
        }
        if target.generation() >= Generation::Gfx12 {
            vary(&|options| options.prefetch = !options.prefetch);
        }
        for atomics in [Atomics::None, Atomics::Iterative, Atomics::Dpp] {
            vary(&|options| options.atomics = atomics);
        }
        variants
    }
}
