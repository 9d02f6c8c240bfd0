//! An order that needs few registers, built from the end: each step takes the instruction that adds
//! the fewest. It brings together those that share sources, as the tiles of a matrix product do.

use std::collections::BinaryHeap;

use super::graph::Graph;
use super::pressure::Pressure;

pub fn order(graph: &Graph, pressure: &mut Pressure) -> Vec<u32> {
    let mut missing: Vec<_> = (0..graph.len() as u32).map(|node| graph.succs(node).len()).collect();
    let mut is_placed = vec![false; graph.len()];
    let mut order = Vec::with_capacity(graph.len());
    let mut gains = pressure.gains_from_the_end();
    let mut queue = BinaryHeap::new();
    let mut changed = Vec::new();
    for region in graph.regions().collect::<Vec<_>>().into_iter().rev() {
        changed.extend(region.clone());
        loop {
            // A gain only grows, so a node's newest entry comes up before its stale ones.
            let ready =
                changed.drain(..).filter(|&node| region.contains(&node) && missing[node as usize] == 0);
            queue
                .extend(ready.map(|node| {
                    (if pressure.is_idle(node) { i32::MAX } else { gains[node as usize] }, node)
                }));
            let Some((_, node)) = queue.pop() else { break };
            if std::mem::replace(&mut is_placed[node as usize], true) {
                continue;
            }
            order.push(node);
            pressure.pass_backward(node, |user| {
                gains[user as usize] += 1;
                if !is_placed[user as usize] && changed.last() != Some(&user) {
                    changed.push(user);
                }
            });
            for edge in graph.preds(node) {
                missing[edge.node as usize] -= 1;
                if missing[edge.node as usize] == 0 {
                    changed.push(edge.node);
                }
            }
        }
    }
    order.reverse();
    order
}
