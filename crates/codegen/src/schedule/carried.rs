//! Keeps the next value of a loop variable after the last read of the current one. Then the two share
//! a register, and the back edge needs no move.

use super::graph::Graph;
use super::pressure::Pressure;

/// Each position leaves room behind it for the instructions that sink there.
const SPACING: u64 = 1 << 20;

/// Adds the edges that do this to the graph, and returns an order that has them all.
pub fn constrain(graph: &mut Graph, pressure: &Pressure) -> Option<Vec<u32>> {
    // A load gains more from being early than a move costs.
    let mut updates: Vec<_> =
        pressure.updates().filter(|&(node, _)| !graph.timings[node as usize].is_load).collect();
    if updates.is_empty() {
        return None;
    }
    updates.sort_unstable_by(|a, b| b.cmp(a));
    let mut keys: Vec<u64> = (0..graph.len() as u64).map(|node| node * SPACING).collect();
    // The key that each node must stay below because of the new edges.
    let mut bounds = vec![u64::MAX; graph.len()];
    let mut edges = Vec::new();
    for (node, old) in updates {
        let readers = || pressure.readers(old).filter(|&reader| reader != node);
        let Some(key) = readers().map(|reader| keys[reader as usize] + 1).max() else { continue };
        let fence = graph.fences.get(graph.fences.partition_point(|&fence| fence < node)).copied();
        let later = graph.succs(node).iter().map(|edge| edge.node).chain(fence);
        let bound = later.fold(bounds[node as usize], |bound, later| bound.min(keys[later as usize]));
        let key = key.max(keys[node as usize]);
        if key < bound {
            keys[node as usize] = key;
            for reader in readers() {
                bounds[reader as usize] = bounds[reader as usize].min(key);
                edges.push((node, reader));
            }
        }
    }
    graph.add_edges(edges);
    let mut order: Vec<u32> = (0..graph.len() as u32).collect();
    order.sort_by_key(|&node| keys[node as usize]);
    Some(order)
}
