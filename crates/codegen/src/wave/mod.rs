//! Decides how a wave, which has one program counter, follows control flow in which lanes part ways.
//!
//! The body is first brought into one shape: two-way branches, one exit, reducible loops with a
//! preheader and a single latch, and no critical edge. Its blocks are then numbered in layout order,
//! and [`Plan`] says for each how `exec` is set and where the wave goes next.

mod exits;
mod funnel;
mod irreducible;
mod layout;
mod linearize;
mod loop_results;
mod shape;
mod switches;
#[cfg(test)]
mod tests;
mod waterfall;

pub use layout::Layout;
pub use linearize::{Entry, Step};
pub use waterfall::scalar_operands;

use wavec_analysis::flow::{DomTree, Loops};
use wavec_analysis::ir::{Body, Dense, Value};
use wavec_analysis::uniformity::Uniformity;

use crate::context::Context;

pub struct Plan {
    pub layout: Layout,
    /// One for each block.
    pub steps: Vec<Step>,
    divergent: Vec<bool>,
}

impl Plan {
    pub fn is_divergent(&self, value: Value) -> bool {
        self.divergent[value.index()]
    }
}

pub fn plan(body: &mut Body, context: &Context) -> Plan {
    shape::drop_unreachable(body);
    switches::lower(body);
    irreducible::repair(body, context);
    shape::keep_members_close(body);
    exits::unify(body);
    funnel::merge_exits(body, context);
    let (layout, mut divergent) = loop {
        shape::canonicalize(body);
        let dominators = DomTree::new(body);
        let loops = Loops::new(body, &dominators);
        let uniformity = Uniformity::new(body, &dominators, &loops, Some(context.target.wave_size()));
        let half_uniform = shape::half_uniform_phis(body, &uniformity);
        let waterfalls = waterfall::find(body, &loops, &uniformity);
        // Blocks change their numbers here, so only what is known of values lasts.
        let divergent = uniformity.into_divergent_values();
        let layout = layout::arrange(body, &dominators, &loops);
        shape::face_branches_forward(body);
        if !half_uniform.is_empty() {
            half_uniform.into_iter().for_each(|phi| shape::define_half_uniform_phi(body, phi));
        } else if !waterfalls.is_empty() {
            waterfall::insert(body, waterfalls);
        } else {
            break (layout, divergent);
        }
    };
    let steps = linearize::linearize(body, &layout, &divergent);
    loop_results::insert(body, &layout, &steps);
    divergent.resize(body.insts.len(), true);
    Plan { layout, steps, divergent }
}
