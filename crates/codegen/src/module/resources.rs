//! What each function needs together with its callees.

use super::components::Components;
use crate::link::Resources;

/// `own` and `callees` have one entry for each node of a call graph.
pub(super) fn with_callees(own: &[Resources], callees: &[Vec<usize>]) -> Vec<Resources> {
    let components = Components::new(callees);
    let mut totals = vec![Resources::default(); own.len()];
    for component in components.bottom_up() {
        let (mut total, mut frames) = (Resources::default(), 0u64);
        for &node in component {
            frames += own[node].stack;
            total.cover(&Resources { stack: 0, ..own[node] });
            for &callee in &callees[node] {
                total.cover(&totals[callee]);
                total.dynamic_stack |= components.of[callee] == components.of[node];
            }
        }
        total.stack += frames;
        component.iter().for_each(|&node| totals[node] = total);
    }
    totals
}
