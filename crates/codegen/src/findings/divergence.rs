//! The divergent branches and waterfall loops that remain after optimization, with their causes.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use wavec_analysis::flow::{DomTree, Loops, PostDomTree};
use wavec_analysis::ir::{Body, Dense, Op, Origin, Value};
use wavec_analysis::uniformity::Uniformity;

use crate::wave::scalar_operands;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Divergence {
    pub at: Option<Origin>,
    pub loop_depth: u32,
    /// The nearest load on the way to the source, if the divergence comes through data.
    pub load: Option<Origin>,
    /// Where the shortest chain of causes starts.
    pub source: DivergenceSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DivergenceSource {
    Parameter(u32),
    Instruction(Option<Origin>),
}

pub(super) struct Analysis<'a> {
    body: &'a Body,
    cycles: &'a Loops,
    loops: Loops,
    pub uniformity: Uniformity,
    /// The load and the source of each value that has been traced.
    traced: Vec<Option<(Option<Origin>, DivergenceSource)>>,
}

impl<'a> Analysis<'a> {
    pub fn new(body: &'a Body, dominators: &DomTree, cycles: &'a Loops, wave_size: u32) -> Self {
        let loops = Loops::new(body, dominators);
        let uniformity = Uniformity::with_shortest_causes(body, dominators, &loops, Some(wave_size));
        Analysis { body, cycles, loops, uniformity, traced: vec![None; body.insts.len()] }
    }

    pub fn branches(&mut self) -> Vec<Divergence> {
        let blocks = self.cycles.order().iter().filter(|&&block| self.uniformity.has_divergent_branch(block));
        let branches = blocks.map(|&block| self.body.terminator(block));
        self.explain(branches.map(|branch| (branch, branch)).collect())
    }

    pub fn waterfalls(&mut self) -> Vec<Divergence> {
        let (body, mut found) = (self.body, Vec::new());
        for &block in self.cycles.order() {
            for &value in &body[block].insts {
                let mut operands =
                    scalar_operands(body, value).into_iter().map(|index| body[value].args[index]);
                let varies =
                    |&operand: &Value| self.uniformity.is_divergent_at(body, &self.loops, operand, block);
                found.extend(operands.find(varies).map(|operand| (value, operand)));
            }
        }
        self.explain(found)
    }

    /// Each pair is an instruction and the value on which lanes differ there.
    fn explain(&mut self, mut found: Vec<(Value, Value)>) -> Vec<Divergence> {
        // Unrolling makes copies.
        let mut seen = FxHashSet::default();
        found.retain(|&(at, _)| seen.insert(self.body[at].origin));
        let explain = |(at, value): (Value, Value)| {
            let (load, source) = self.trace(value);
            let loop_depth = self.body[at].block.map_or(0, |block| self.cycles.block_depth(block));
            Divergence { at: self.body[at].origin, loop_depth, load, source }
        };
        let mut explained: Vec<_> = found.into_iter().map(explain).collect();
        explained.sort_by_key(|divergence| Reverse(divergence.loop_depth));
        explained
    }

    /// Chains share their tails, so each link is followed once.
    fn trace(&mut self, value: Value) -> (Option<Origin>, DivergenceSource) {
        let body = self.body;
        let as_source = |link: Value| match body[link].op {
            Op::Param(index) => (None, DivergenceSource::Parameter(index)),
            _ => (None, DivergenceSource::Instruction(body[link].origin)),
        };
        let links: Vec<_> = self
            .uniformity
            .chain(value)
            .take_while(|(link, _)| self.traced[link.index()].is_none())
            .collect();
        for (link, cause) in links.into_iter().rev() {
            let own_load = body[link].origin.filter(|_| matches!(body[link].op, Op::Load(_)));
            let earlier = cause.previous().and_then(|previous| self.traced[previous.index()]);
            let traced = earlier.map_or(as_source(link), |(load, source)| (own_load.or(load), source));
            self.traced[link.index()] = Some(traced);
        }
        self.traced[value.index()].unwrap_or(as_source(value))
    }

    /// See [`Findings::guards`](super::Findings::guards).
    pub fn guards(&self, waterfalls: &[Divergence]) -> FxHashMap<Origin, Origin> {
        let (body, after) = (self.body, PostDomTree::new(self.body));
        let mut guards: Vec<Option<Value>> = vec![None; body.blocks.len()];
        // A later branch is a nearer one: it lies under the earlier, or ends the loop that the earlier enters.
        for &block in self.cycles.order() {
            let diverges = self.uniformity.has_divergent_branch(block);
            let Some(guard) = diverges.then(|| body.terminator(block)).or(guards[block.index()]) else {
                continue;
            };
            for &successor in &body[block].succs {
                let path = std::iter::successors(Some(successor), |&next| after.ipdom(next));
                for decided in path.take_while(|&next| Some(next) != after.ipdom(block)) {
                    if diverges || guards[decided.index()].is_none() {
                        guards[decided.index()] = Some(guard);
                    }
                }
            }
        }
        let mut by_origin: FxHashMap<_, _> =
            waterfalls.iter().filter_map(|found| found.at.zip(found.at)).collect();
        for &block in self.cycles.order() {
            let Some(guard) = guards[block.index()].and_then(|branch| body[branch].origin) else { continue };
            for origin in body[block].insts.iter().filter_map(|&value| body[value].origin) {
                by_origin.entry(origin).or_insert(guard);
            }
        }
        by_origin
    }
}
