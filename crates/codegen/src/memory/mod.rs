//! Passes over loads and stores, which run just before expansion.

mod alias;
mod clobber;
mod merge;
mod prefetch;
#[cfg(test)]
mod tests;

use wavec_analysis::ir::Body;

use crate::context::Context;

pub fn optimize(body: &mut Body, context: &Context) {
    if context.options.level == 0 {
        return;
    }
    let order = body.reverse_postorder();
    let objects = alias::Objects::new(body, &order);
    clobber::mark_unwritten_loads(body, &objects, &order);
    merge::merge_accesses(body, context, &objects, &order);
    if context.options.loop_prefetch {
        prefetch::prefetch_in_loops(body, context);
    }
}
