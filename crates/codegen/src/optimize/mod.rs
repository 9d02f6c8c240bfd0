//! Optimizes SSA IR, before and after it is made legal.
//!
//! Each pass runs a fixed number of times, and leaves at once if the body has nothing for it.

mod addresses;
mod allocas;
mod branches;
mod canonicalize;
mod cost;
mod counters;
mod dead_code;
mod facts;
mod inline;
mod known_bits;
mod motion;
mod named;
mod numbering;
mod placement;
mod regroup;
mod simplify;
mod spaces;
#[cfg(test)]
mod tests;
mod uniform_intrinsics;
mod unroll;
mod variables;

pub use canonicalize::canonicalize;
pub use dead_code::remove_dead_code;
pub use facts::Facts;
pub use inline::{inline, inline_cost};
pub use known_bits::KnownBits;
pub use named::{Pass, run_passes};
pub use unroll::UnrollOptions;
pub(crate) use variables::Variables;

use wavec_analysis::flow::{DomTree, Loops};
use wavec_analysis::ir::Body;
use wavec_analysis::uniformity::Uniformity;

use crate::context::Context;
use crate::error::Remark;
use simplify::Stage;

/// How many levels of a loop nest can be unrolled.
const UNROLL_ROUNDS: usize = 4;
/// Promoting a variable that holds the address of another frees that one for the next round.
const PROMOTION_ROUNDS: usize = 3;

/// Everything that runs before legalization. At level 0 it only canonicalizes.
pub fn early(body: &mut Body, context: &Context) -> Vec<Remark> {
    canonicalize(body);
    if context.options.level == 0 {
        return Vec::new();
    }
    spaces::infer_spaces(body);
    // Indices that vary may yet become constant, so such arrays wait for the unroller.
    for _ in 0..PROMOTION_ROUNDS {
        if !allocas::promote_allocas(body, 0) {
            break;
        }
        spaces::infer_spaces(body);
    }
    let mut optimizer = Optimizer::new(body, context, Stage::Early);
    let mut known = optimizer.clean_up();
    let options = UnrollOptions {
        factor: context.options.unroll,
        overlap_loads: context.options.level == 3,
        ..UnrollOptions::default()
    };
    let remarks = optimizer.unroll(options, |optimizer| known = optimizer.clean_up());
    if allocas::promote_allocas(optimizer.body, context.budget.vgprs / 2) {
        spaces::infer_spaces(optimizer.body);
        known = optimizer.clean_up();
    }
    optimizer.use_uniformity(&known);
    remarks
}

/// Cleans up after legalization, and keeps the body legal.
pub fn late(body: &mut Body, context: &Context) {
    if context.options.level == 0 {
        return remove_dead_code(body);
    }
    let mut optimizer = Optimizer::new(body, context, Stage::Legal);
    if optimizer.simplify().decided_a_branch {
        optimizer.simplify_branches();
    }
    let loops = optimizer.loops();
    motion::move_code(optimizer.body, &optimizer.dom, &loops, context);
}

/// A swept body with its dominator tree.
struct Optimizer<'a> {
    body: &'a mut Body,
    context: &'a Context,
    stage: Stage,
    dom: DomTree,
    /// `None` until they are needed, and after the graph changes.
    loops: Option<Loops>,
}

impl<'a> Optimizer<'a> {
    fn new(body: &'a mut Body, context: &'a Context, stage: Stage) -> Self {
        Optimizer { dom: DomTree::new(body), loops: None, body, context, stage }
    }

    fn graph_changed(&mut self) {
        (self.dom, self.loops) = (DomTree::new(self.body), None);
    }

    /// The loops, which have preheaders from now on.
    fn loops(&mut self) -> Loops {
        self.loops.take().unwrap_or_else(|| {
            if branches::add_preheaders(self.body, &self.dom) {
                self.graph_changed();
            }
            Loops::new(self.body, &self.dom)
        })
    }

    fn simplify(&mut self) -> simplify::Outcome {
        let outcome = simplify::simplify(self.body, &self.dom, self.context, self.stage);
        remove_dead_code(self.body);
        outcome
    }

    fn simplify_branches(&mut self) {
        if branches::simplify_branches(self.body) {
            self.graph_changed();
        }
    }

    fn clean_up(&mut self) -> KnownBits {
        let mut outcome = self.simplify();
        self.simplify_branches();
        // Phis have lost arguments, which may leave them constant.
        if outcome.decided_a_branch {
            outcome = self.simplify();
            self.simplify_branches();
        }
        outcome.known
    }

    fn unroll(&mut self, options: UnrollOptions, mut clean_up: impl FnMut(&mut Self)) -> Vec<Remark> {
        let (mut remarks, mut room) = (Vec::new(), unroll::room(self.body));
        for round in 0..=UNROLL_ROUNDS {
            // The last round only says why loops remain.
            room = if round < UNROLL_ROUNDS { room } else { 0 };
            // A loop that is refused is still there in the next round.
            remarks.clear();
            let loops = self.loops();
            if !unroll::unroll_loops(self.body, (&self.dom, &loops), options, &mut room, &mut remarks) {
                remarks.extend(unroll::requests_outside_loops(self.body, &loops));
                self.loops = Some(loops);
                break;
            }
            self.graph_changed();
            clean_up(self);
        }
        remarks
    }

    /// The passes that share one uniformity analysis.
    fn use_uniformity(&mut self, known: &KnownBits) {
        let body = &*self.body;
        let placed = || body.placed();
        let has_addresses = placed().any(|value| addresses::has_computed_address(body, value));
        let has_intrinsics = placed().any(|value| uniform_intrinsics::is_candidate(body[value].op));
        if !has_addresses && !has_intrinsics {
            return;
        }
        let (loops, target) = (self.loops(), self.context.target);
        let uniformity = Uniformity::new(self.body, &self.dom, &loops, Some(target.wave_size()));
        let analysed = self.body.insts.len();
        if has_intrinsics {
            uniform_intrinsics::combine_uniform_intrinsics(
                self.body,
                &loops,
                &uniformity,
                target.wave_size(),
            );
            self.body.sweep();
        }
        addresses::shape_addresses(self.body, (&self.dom, &loops), &uniformity, known, self.context);
        remove_dead_code(self.body);
        counters::simplify_counters(self.body, (&self.dom, &loops), &uniformity);
        regroup::regroup(self.body, &loops, &uniformity, analysed, target);
    }
}
