//! An order that needs few registers: nothing is computed until something needs it, unless that frees some.

use super::graph::Graph;
use super::pressure::Pressure;

/// A value with more users than this is not looked at again each time one of them is placed.
const MANY_USERS: usize = 8;

pub fn order(graph: &Graph, pressure: &mut Pressure) -> Vec<u32> {
    let mut state = State {
        graph,
        pressure,
        order: Vec::with_capacity(graph.len()),
        is_placed: vec![false; graph.len()],
        missing: (0..graph.len() as u32).map(|node| graph.preds(node).len() as u32).collect(),
        candidates: Vec::new(),
        end: 0,
    };
    let mut path: Vec<(u32, usize)> = Vec::new();
    for region in graph.regions() {
        state.end = region.end;
        for root in region.clone() {
            let is_needed_later = graph.succs(root).iter().any(|edge| edge.waits && edge.node < region.end);
            if is_needed_later && (state.pressure.change(root)[1] > 0 || state.missing[root as usize] > 0) {
                continue;
            }
            path.push((root, 0));
            while let Some((node, next)) = path.pop() {
                match graph.preds(node).get(next) {
                    _ if state.is_placed[node as usize] => {}
                    Some(edge) => path.extend([(node, next + 1), (edge.node, 0)]),
                    None => state.place(node),
                }
            }
        }
    }
    state.order
}

struct State<'a, 'b> {
    graph: &'a Graph,
    pressure: &'a mut Pressure<'b>,
    order: Vec<u32>,
    is_placed: Vec<bool>,
    /// How many of each node's predecessors have yet to be placed.
    missing: Vec<u32>,
    candidates: Vec<u32>,
    /// The end of the region.
    end: u32,
}

impl State<'_, '_> {
    /// Places a node, and then all that it lets free a register or that leads to such a one at no cost.
    fn place(&mut self, first: u32) {
        let mut next = Some(first);
        while let Some(node) = next {
            self.is_placed[node as usize] = true;
            self.order.push(node);
            self.pressure.pass(node);
            for edge in self.graph.preds(node).iter().filter(|edge| edge.waits) {
                let siblings = self.graph.succs(edge.node);
                if siblings.len() <= MANY_USERS {
                    self.candidates.extend(siblings.iter().map(|edge| edge.node));
                }
            }
            for edge in self.graph.succs(node).iter().rev() {
                self.missing[edge.node as usize] -= 1;
                self.candidates.push(edge.node);
            }
            next = std::iter::from_fn(|| self.candidates.pop()).find(|&node| {
                let is_ready =
                    node < self.end && !self.is_placed[node as usize] && self.missing[node as usize] == 0;
                is_ready && self.pressure.change(node).iter().all(|&change| change <= 0)
            });
        }
    }
}
