//! The one query that looks at all functions together: what to inline, and each one's context.

use rustc_hash::FxHashMap;
use wavec_analysis::db::{Db, Item};
use wavec_analysis::ir::{AttrFlags, Linkage, Symbol};
use wavec_isa::Feature;

use super::attributes::{limits, own_context};
use super::call_graph::CallGraph;
use super::lds::{Lds, is_lds};
use super::{Program, Setup, platform};
use crate::abi::Inputs;
use crate::context::{Budget, Context};

/// A callee of this many instructions costs about as much as calling it.
const SMALL_CALLEE: u32 = 128;
/// A caller takes in no more than this, unless the callee is `alwaysinline`.
const LARGE_CALLER: u32 = 20_000;
/// Past these, not even `alwaysinline` is obeyed: a chain of calls can double the size at each step.
const MAX_COST: u32 = 1_000_000;
const MAX_DEPTH: u32 = 24;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Plan {
    /// One for each function with a body.
    pub setups: FxHashMap<Item, Setup>,
    /// The nodes that the program exports or marks as used.
    pub roots: Vec<usize>,
    /// The nodes that an indirect call may reach.
    pub indirect_callees: Vec<usize>,
}

/// A function, with all that is inlined into it.
#[derive(Clone, Default)]
struct Merged {
    inlined: Vec<usize>,
    cost: u32,
    depth: u32,
    /// Its names mean the same in every file.
    is_portable: bool,
    has_calls: bool,
    lds_variables: Vec<usize>,
}

#[salsa::tracked]
pub(super) fn plan(db: &dyn Db, program: Program) -> Plan {
    let Ok(platform) = platform(db, program) else { return Plan::default() };
    let graph = CallGraph::new(db, program);
    let nodes = &graph.symbols.nodes;
    let settings = program.settings(db);
    let contexts: Vec<_> =
        nodes.iter().map(|node| Some(own_context(node.function()?, platform, settings))).collect();
    let merged = choose_inlining(&graph, &contexts);
    let inputs = needed_inputs(&graph, platform.target.has(Feature::ApertureRegs));
    let lds = Lds::new(db, &graph);

    let mut setups: Vec<Option<Setup>> = Vec::with_capacity(nodes.len() + 1);
    for (index, context) in contexts.into_iter().enumerate() {
        setups.push(context.zip(nodes[index].function()).map(|(mut context, signature)| {
            let narrow = |value: u64| u32::try_from(value).unwrap_or(u32::MAX);
            let segment = lds.segments.get(&index).copied().unwrap_or_default();
            let name = |node: usize| -> Symbol { nodes[node].global.name };
            let place = |&variable: &usize| Some((name(variable), narrow(lds.address(variable, index)?)));
            let variables = &merged[index].lds_variables;
            context.lds = variables.iter().filter_map(place).collect();
            (context.lds_size, context.named_barriers) =
                (narrow(segment.size), narrow(segment.named_barriers));
            context.callee_inputs = graph.callees[index].iter().map(|&callee| inputs[callee]).collect();
            Setup {
                limits: limits(
                    signature,
                    &context,
                    merged[index].has_calls || !signature.convention.is_entry(),
                ),
                inlined: merged[index]
                    .inlined
                    .iter()
                    .map(|&callee| (name(callee), nodes[callee].item))
                    .collect(),
                has_dynamic_lds: segment.is_dynamic,
                homeless_lds: variables
                    .iter()
                    .find(|variable| place(variable).is_none())
                    .map(|&node| name(node)),
                context,
            }
        }));
    }
    setups.push(None);
    limit_callees(&graph, &mut setups);
    Plan {
        setups: nodes.iter().zip(setups).filter_map(|(node, setup)| Some((node.item, setup?))).collect(),
        roots: settings
            .only
            .map_or_else(|| roots(&graph), |name| graph.symbols.resolve(0, name).into_iter().collect()),
        indirect_callees: graph.callees[nodes.len()].clone(),
    }
}

fn choose_inlining(graph: &CallGraph, contexts: &[Option<Context>]) -> Vec<Merged> {
    let nodes = &graph.symbols.nodes;
    let uses =
        |node: usize| graph.summaries[node].references.iter().zip(graph.references[node].iter().copied());
    let mut use_counts = vec![0u32; nodes.len()];
    for (reference, target) in (0..nodes.len()).flat_map(uses) {
        use_counts[target] =
            use_counts[target].saturating_add(reference.calls + u32::from(reference.takes_address));
    }
    let mut merged = vec![Merged::default(); nodes.len()];
    for &caller in graph.components.bottom_up().flatten() {
        let Some(Some(context)) = contexts.get(caller) else { continue };
        let mut result = Merged {
            is_portable: graph.references[caller]
                .iter()
                .chain([&caller])
                .all(|&node| graph.symbols.is_unambiguous(node)),
            has_calls: graph.summaries[caller].calls_indirectly,
            ..Merged::default()
        };
        let is_strict =
            |node: usize| nodes[node].function().is_some_and(|f| f.attributes.has(AttrFlags::STRICT_FP));
        for (reference, callee) in uses(caller) {
            if is_lds(nodes[callee].global) {
                result.lds_variables.push(callee);
            }
            let (global, inner) = (nodes[callee].global, &merged[callee]);
            let cost = result.cost.saturating_add(inner.cost.saturating_mul(reference.calls));
            let is_possible = reference.calls > 0
                && graph.summaries[callee].inline_cost.is_some()
                && graph.components.of[callee] != graph.components.of[caller]
                && !graph.callees[callee].contains(&callee)
                && !global.linkage.is_interposable()
                && (inner.is_portable || nodes[callee].file == nodes[caller].file)
                && contexts[callee]
                    .as_ref()
                    .is_some_and(|own| own.target.wave_size() == context.target.wave_size())
                && (is_strict(caller) || !is_strict(callee))
                && cost <= MAX_COST
                && inner.depth < MAX_DEPTH;
            let is_worth_it = || {
                let flags =
                    global.signature().map_or(AttrFlags::empty(), |signature| signature.attributes.flags);
                let is_moved =
                    use_counts[callee] == 1 && (global.linkage.is_local() || nodes[callee].file > 0);
                flags.contains(AttrFlags::ALWAYS_INLINE)
                    || context.options.level > 0
                        && !flags.intersects(AttrFlags::NO_INLINE | AttrFlags::OPT_NONE)
                        && (inner.cost <= SMALL_CALLEE || is_moved)
                        && cost <= LARGE_CALLER
            };
            if is_possible && is_worth_it() {
                result.inlined.push(callee);
                result.cost = cost;
                result.depth = result.depth.max(inner.depth + 1);
                result.is_portable &= inner.is_portable;
                result.has_calls |= inner.has_calls;
                result.lds_variables.extend(&inner.lds_variables);
            } else {
                result.has_calls |= reference.calls > 0;
            }
        }
        result.cost = result.cost.saturating_add(graph.summaries[caller].inline_cost.unwrap_or(0));
        result.lds_variables.sort_unstable();
        result.lds_variables.dedup();
        merged[caller] = result;
    }
    merged
}

/// What each node and its callees read.
fn needed_inputs(graph: &CallGraph, has_aperture_registers: bool) -> Vec<Inputs> {
    let mut inputs = vec![Inputs::empty(); graph.callees.len()];
    for component in graph.components.bottom_up() {
        let own = |node: usize| match graph.summaries.get(node) {
            Some(summary) if summary.may_need_queue && !has_aperture_registers => {
                summary.inputs | Inputs::QUEUE_PTR | Inputs::IMPLICIT_ARG_PTR
            }
            Some(summary) => summary.inputs,
            None => Inputs::all(),
        };
        let with_callees =
            |&node: &usize| graph.callees[node].iter().fold(own(node), |all, &to| all | inputs[to]);
        let all: Inputs = component.iter().map(with_callees).collect();
        component.iter().for_each(|&node| inputs[node] = all - Inputs::KERNARG_PTR);
    }
    inputs
}

/// Lowers each function's budget to that of its callers, and puts it in the context.
fn limit_callees(graph: &CallGraph, setups: &mut [Option<Setup>]) {
    let mut ceilings = vec![None; setups.len()];
    let lower = |a: Option<Budget>, b: Option<Budget>| match (a, b) {
        (Some(a), Some(b)) => Some(Budget { sgprs: a.sgprs.min(b.sgprs), vgprs: a.vgprs.min(b.vgprs), ..a }),
        _ => a.or(b),
    };
    for component in graph.components.bottom_up().rev() {
        let ceiling = component.iter().map(|&node| ceilings[node]).fold(None, lower);
        for &node in component {
            let mut passed_on = ceiling;
            if let Some(setup) = &mut setups[node] {
                ceiling.into_iter().for_each(|budget| setup.limits.called_within(budget));
                setup.context.budget = setup.limits.budget;
                if graph.symbols.nodes[node].is_entry() {
                    passed_on = Some(setup.limits.budget);
                }
            }
            graph.callees[node]
                .iter()
                .for_each(|&callee| ceilings[callee] = lower(ceilings[callee], passed_on));
        }
    }
}

fn roots(graph: &CallGraph) -> Vec<usize> {
    let mut roots = Vec::new();
    for (index, node) in graph.symbols.nodes.iter().enumerate() {
        let is_exported =
            !node.global.linkage.is_local() && (node.file == 0 || node.global.signature().is_none());
        if node.is_special() {
            roots.extend(
                graph.references[index].iter().filter(|&&used| graph.symbols.nodes[used].global.defined),
            );
        } else if node.global.defined && (is_exported || node.is_entry()) && graph.symbols.is_chosen(index) {
            roots.push(index);
        }
    }
    roots.retain(|&root| {
        let global = graph.symbols.nodes[root].global;
        !is_lds(global) && global.linkage != Linkage::AvailableExternally
    });
    roots
}
