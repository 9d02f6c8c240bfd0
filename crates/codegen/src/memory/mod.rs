//! Passes over loads and stores, which run just before expansion.

pub(crate) mod alias;
mod clobber;
mod merge;
mod prefetch;
mod promote;
#[cfg(test)]
mod tests;

pub use prefetch::can_prefetch;

use wavec_analysis::ir::Body;

use crate::context::Context;

/// Returns the size of the static LDS, which grows if private arrays move there.
pub fn optimize(body: &mut Body, context: &Context) -> u32 {
    if context.options.level == 0 {
        return context.lds_size;
    }
    let order = body.reverse_postorder();
    let mut objects = alias::Objects::new(body, &order);
    let lds_size = promote::move_arrays_to_lds(body, context, &objects);
    if lds_size != context.lds_size {
        objects = alias::Objects::new(body, &order);
    }
    let events = objects.events(body, &order);
    clobber::mark_unwritten_loads(body, &events, &order);
    merge::merge_accesses(body, context, &events);
    if context.options.loop_prefetch {
        prefetch::prefetch_in_loops(body, context);
    }
    lds_size
}
