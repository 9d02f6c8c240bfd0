//! Addresses of LDS variables.
//!
//! A variable that a callee names has one address in all kernels that reach it, so that the callee
//! needs no table. Each kernel's other variables come after those. Named barriers are numbered in the
//! same way, in a range of addresses that is no memory.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use wavec_analysis::db::{Db, attachments};
use wavec_analysis::ir::{Global, GlobalKind, Type, space};

use super::call_graph::CallGraph;
use crate::context::parse_number;

/// The address of named barrier 1. Bits 4 to 9 of an address are the number.
const FIRST_BARRIER: u64 = 0x80_2010;
const BARRIER_SIZE: u64 = 16;

#[derive(Default)]
pub(super) struct Lds {
    /// By variable and kernel. `None` stands for all kernels.
    addresses: FxHashMap<(usize, Option<usize>), u64>,
    /// By kernel.
    pub segments: FxHashMap<usize, Segment>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Segment {
    /// The bytes below the dynamic part.
    pub size: u64,
    pub is_dynamic: bool,
    pub named_barriers: u64,
}

pub(super) fn is_lds(global: &Global) -> bool {
    global.space == space::LDS && matches!(global.kind, GlobalKind::Variable { .. })
}

struct Variable {
    node: usize,
    size: u64,
    align: u64,
    kernels: Vec<usize>,
    is_named_by_callee: bool,
    is_barrier: bool,
}

impl Variable {
    fn new(node: usize, global: &Global) -> Variable {
        let GlobalKind::Variable { ty, .. } = global.kind else { unreachable!("it is in LDS") };
        let size = ty.alloc_size();
        // More alignment than was asked for allows wider accesses.
        let useful = if size % 16 == 0 { 16 } else { 1 << size.trailing_zeros() };
        let align = global.align.unwrap_or(ty.align()).max(useful);
        let is_barrier =
            std::iter::successors(Some(ty), |ty| Some(ty.member(0)?.0)).any(Type::is_named_barrier);
        Variable { node, size, align, kernels: Vec::new(), is_named_by_callee: false, is_barrier }
    }
}

impl Lds {
    pub fn new(db: &dyn Db, graph: &CallGraph) -> Lds {
        let nodes = &graph.symbols.nodes;
        let mut lds = Lds::default();
        let mut variables = used_variables(graph);
        for &kernel in variables.iter().flat_map(|variable| &variable.kernels) {
            lds.segments.entry(kernel).or_default();
        }
        if variables.iter().any(|variable| variable.is_barrier) {
            lds.number_barriers(variables.extract_if(.., |variable| variable.is_barrier).collect());
        }
        for (kernel, node) in nodes.iter().enumerate().filter(|(_, node)| node.is_entry()) {
            let stated = node.function().and_then(|signature| signature.attributes.string("amdgpu-lds-size"));
            if let Some(size) = stated.and_then(|sizes| parse_number(sizes.split(',').next()?)) {
                lds.segments.entry(kernel).or_default().size = size.into();
            }
        }
        variables.retain(|variable| {
            let attached = attachments(db, nodes[variable.node].item).iter();
            let mut ranges = attached.filter(|(name, _)| &**name == "absolute_symbol");
            let address = ranges.find_map(|(_, range)| range.operands().first()?.as_int());
            address.map(|address| lds.place(variable, &variable.kernels, None, address)).is_none()
        });
        let (dynamic, mut fixed): (Vec<_>, Vec<_>) = variables
            .into_iter()
            .partition(|variable| variable.size == 0 && !nodes[variable.node].global.defined);
        fixed.sort_by_key(|variable| (!variable.is_named_by_callee, Reverse(variable.align)));
        fixed.iter().for_each(|variable| lds.append(variable));
        // All dynamic variables of a kernel are at the one place where the runtime adds memory.
        loop {
            let total =
                |lds: &Lds| lds.segments.values().map(|segment| u128::from(segment.size)).sum::<u128>();
            let before = total(&lds);
            dynamic.iter().for_each(|variable| lds.append(variable));
            if total(&lds) == before {
                break;
            }
        }
        for kernel in dynamic.iter().flat_map(|variable| &variable.kernels) {
            lds.segments.entry(*kernel).or_default().is_dynamic = true;
        }
        lds
    }

    /// Comes before any memory is placed.
    fn number_barriers(&mut self, mut barriers: Vec<Variable>) {
        barriers.sort_by_key(|barrier| !barrier.is_named_by_callee);
        barriers.into_iter().for_each(|barrier| self.append(&Variable { align: BARRIER_SIZE, ..barrier }));
        self.addresses.values_mut().for_each(|address| *address = address.saturating_add(FIRST_BARRIER));
        for segment in self.segments.values_mut() {
            segment.named_barriers = std::mem::take(&mut segment.size) / BARRIER_SIZE;
        }
    }

    /// `None` if no kernel reaches the function.
    pub fn address(&self, variable: usize, function: usize) -> Option<u64> {
        self.addresses
            .get(&(variable, None))
            .or_else(|| self.addresses.get(&(variable, Some(function))))
            .copied()
    }

    fn append(&mut self, variable: &Variable) {
        let together = if variable.is_named_by_callee { variable.kernels.len() } else { 1 };
        for kernels in variable.kernels.chunks(together) {
            let end = kernels.iter().map(|kernel| self.segments[kernel].size).max().unwrap_or(0);
            let address = end.checked_next_multiple_of(variable.align).unwrap_or(u64::MAX);
            self.place(variable, kernels, (!variable.is_named_by_callee).then_some(kernels[0]), address);
        }
    }

    fn place(&mut self, variable: &Variable, kernels: &[usize], owner: Option<usize>, address: u64) {
        self.addresses.insert((variable.node, owner), address);
        for &kernel in kernels {
            let segment = self.segments.entry(kernel).or_default();
            segment.size = segment.size.max(address.saturating_add(variable.size));
        }
    }
}

/// The variables that some entry point reaches, in the order of the text.
fn used_variables(graph: &CallGraph) -> Vec<Variable> {
    let nodes = &graph.symbols.nodes;
    let named = |node: usize| {
        let references = graph.references.get(node).into_iter().flatten();
        references.copied().filter(|&variable| is_lds(nodes[variable].global))
    };
    let mut reaches_lds = vec![false; graph.callees.len()];
    for component in graph.components.bottom_up() {
        let reaches = |&node: &usize| {
            named(node).next().is_some() || graph.callees[node].iter().any(|&to| reaches_lds[to])
        };
        let reaches = component.iter().any(reaches);
        component.iter().for_each(|&node| reaches_lds[node] = reaches);
    }
    let mut variables = FxHashMap::default();
    let mut last_visitor = vec![usize::MAX; graph.callees.len()];
    for kernel in (0..nodes.len()).filter(|&node| reaches_lds[node] && nodes[node].is_entry()) {
        let mut pending = vec![kernel];
        while let Some(function) = pending.pop() {
            for node in named(function) {
                let variable =
                    variables.entry(node).or_insert_with(|| Variable::new(node, nodes[node].global));
                variable.is_named_by_callee |= function != kernel;
                if variable.kernels.last() != Some(&kernel) {
                    variable.kernels.push(kernel);
                }
            }
            for &callee in &graph.callees[function] {
                if reaches_lds[callee] && std::mem::replace(&mut last_visitor[callee], kernel) != kernel {
                    pending.push(callee);
                }
            }
        }
    }
    let mut variables: Vec<_> = variables.into_values().collect();
    variables.sort_by_key(|variable| variable.node);
    variables
}
