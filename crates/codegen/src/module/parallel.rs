//! Runs queries ahead on several threads, from outside any query.

use rayon::prelude::*;
use wavec_analysis::db::{Database, Item};

/// Less text than this, beside the largest item, compiles faster than threads start.
const WORTH_THREADS: usize = 12 << 10;
/// For a thread that compiles.
pub const STACK_BYTES: usize = 8 << 20;

/// Calls `query` on all items if that can be done in parallel, and else does nothing.
/// `jobs` is the number of threads, with 0 for one on each core; the first call decides it.
pub fn prefetch(db: &Database, jobs: usize, items: &[Item], query: impl Fn(&Database, Item) + Sync) {
    in_parallel(db, jobs, items, |db, items| items.iter().for_each(|&item| query(db, item)));
}

/// The same for runs of items. Returns false if it did nothing.
pub(super) fn in_parallel(
    db: &Database,
    jobs: usize,
    items: &[Item],
    work: impl Fn(&Database, &[Item]) + Sync,
) -> bool {
    let (mut total, mut largest) = (0, 0);
    let is_large = |item: &Item| {
        let bytes = item.text(db).len();
        (total, largest) = (total + bytes, largest.max(bytes));
        total - largest > WORTH_THREADS
    };
    if jobs == 1 || !items.iter().any(is_large) {
        return false;
    }
    start_threads(jobs);
    let runs = items.par_chunks(items.len().div_ceil(8 * rayon::current_num_threads())).with_max_len(1);
    runs.for_each_with(db.clone(), |db, items| work(db, items));
    true
}

/// Gives rayon threads with room for the compiler's recursion. Only the first call has an effect.
pub fn start_threads(jobs: usize) {
    _ = rayon::ThreadPoolBuilder::new().num_threads(jobs).stack_size(STACK_BYTES).build_global();
}
