//! Strongly connected components, by Tarjan's algorithm without recursion.

pub(super) struct Components {
    /// All nodes. A component's are together, after those of the components that it reaches.
    order: Vec<usize>,
    /// For each node, the number of its component.
    pub of: Vec<usize>,
}

const UNSET: usize = usize::MAX;

impl Components {
    pub fn new(successors: &[Vec<usize>]) -> Components {
        let count = successors.len();
        let mut result = Components { order: Vec::with_capacity(count), of: vec![UNSET; count] };
        // `lowest` holds positions in `open`, the stack of nodes whose component is not complete.
        let (mut lowest, mut open, mut path) = (vec![UNSET; count], Vec::new(), Vec::new());
        for root in 0..count {
            let mut entering = (lowest[root] == UNSET).then_some(root);
            loop {
                if let Some(node) = entering.take() {
                    lowest[node] = open.len();
                    path.push((node, open.len(), 0));
                    open.push(node);
                }
                let Some((node, position, next)) = path.last_mut() else { break };
                match successors[*node].get(*next) {
                    Some(&successor) if lowest[successor] == UNSET => entering = Some(successor),
                    Some(&successor) => {
                        if result.of[successor] == UNSET {
                            lowest[*node] = lowest[*node].min(lowest[successor]);
                        }
                        *next += 1;
                    }
                    None => {
                        if lowest[*node] == *position {
                            open[*position..].iter().for_each(|&member| result.of[member] = *node);
                            result.order.extend(open.drain(*position..));
                        }
                        path.pop();
                    }
                }
            }
        }
        result
    }

    /// Callees before their callers.
    pub fn bottom_up(&self) -> impl DoubleEndedIterator<Item = &[usize]> {
        self.order.chunk_by(|&a, &b| self.of[a] == self.of[b])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cycles_come_after_what_they_reach() {
        let components = Components::new(&[vec![1], vec![2, 3], vec![1], vec![3], vec![0, 2]]);
        assert_eq!(components.bottom_up().collect::<Vec<_>>(), [&[3][..], &[1, 2], &[0], &[4]]);
    }
}
