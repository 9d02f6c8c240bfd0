//! Spreads divergence to a fixed point.
//!
//! One sweep in topological order settles all but what depends on a back edge. Only the
//! instructions that are still uniform then get use lists, for a worklist that settles the rest.

use std::collections::VecDeque;

use super::joins::JoinFinder;
use super::sources::{Rule, Sources};
use super::{BlockFacts, Cause, Irreducible, Source, Uniformity};
use crate::flow::{DomTree, LoopId, Loops};
use crate::ir::{BlockId, Body, Dense, Value};

pub(super) fn run(
    body: &Body,
    dom: &DomTree,
    loops: &Loops,
    wave_size: Option<u32>,
    for_people: bool,
) -> Uniformity {
    let irreducible = (!loops.is_reducible()).then(|| Box::new(Loops::cycles(body, dom)));
    let cycles = irreducible.as_deref().unwrap_or(loops);
    let result = Uniformity {
        divergent: vec![false; body.insts.len()],
        causes: vec![None; if for_people { body.insts.len() } else { 0 }],
        blocks: vec![BlockFacts::default(); body.blocks.len()],
        exits: vec![None; cycles.len()],
        cycles: None,
        is_coarse: false,
    };
    let sources = Sources::new(body, wave_size, for_people);
    let mut state = Propagation {
        body,
        dom,
        cycles,
        sources,
        finder: None,
        users: None,
        has_divergent_exit: false,
        result,
    };
    for (index, param) in body.params.iter().enumerate() {
        if !state.sources.is_uniform_param(index) {
            state.record(*param, Cause::Source(Source::Parameter));
        }
    }
    if !for_people {
        state.sweep();
    }
    let is_regular =
        loops.is_reducible() && !state.result.is_coarse && cycles.order().len() == body.blocks.len();
    if is_regular && !for_people {
        // Only these come before something that they depend on.
        state.settle(cycles.ids().flat_map(|id| body.phis(cycles.header(id))));
    } else if for_people || !cycles.is_empty() || cycles.order().len() < body.blocks.len() {
        state.settle(body.placed());
    }
    let result = state.result;
    let cycles = irreducible.map(|cycles| {
        let of_loop = loops.ids().map(|id| cycles.headed_by(loops.header(id))).collect();
        Irreducible { cycles, of_loop }
    });
    Uniformity { cycles, ..result }
}

struct Propagation<'a> {
    body: &'a Body,
    dom: &'a DomTree,
    cycles: &'a Loops,
    sources: Sources<'a>,
    finder: Option<JoinFinder<'a>>,
    /// `None` during the sweep.
    users: Option<Users>,
    has_divergent_exit: bool,
    result: Uniformity,
}

/// Linked lists of the instructions that each value, then each cycle's exit, would make divergent.
struct Users {
    /// One more than the index of the first link; 0 for none.
    heads: Vec<u32>,
    /// The user, the value that it uses, and the next link.
    links: Vec<(Value, Value, u32)>,
    /// Divergent values whose users are yet to be marked.
    queue: VecDeque<Value>,
}

impl Users {
    fn add(&mut self, list: usize, user: Value, used: Value) {
        self.links.push((user, used, self.heads[list]));
        self.heads[list] = self.links.len() as u32;
    }

    fn pop(&mut self, list: usize) -> Option<(Value, Value)> {
        let (user, used, next) = self.links[self.heads[list].checked_sub(1)? as usize];
        self.heads[list] = next;
        Some((user, used))
    }
}

impl Propagation<'_> {
    fn sweep(&mut self) {
        let (body, cycles) = (self.body, self.cycles);
        for &block in cycles.order() {
            for &value in &body[block].insts {
                self.result.divergent[value.index()] = self.evaluate(value, block).is_some();
            }
            if let Some(&branch) = body[block].insts.last().filter(|&&last| self.result.is_divergent(last)) {
                self.diverge_at(branch, block);
            }
        }
    }

    /// The cause of an instruction's divergence, as far as it is known yet.
    #[inline(always)]
    fn evaluate(&self, value: Value, block: BlockId) -> Option<Cause> {
        match self.sources.rule(value) {
            Rule::Uniform => return None,
            Rule::Divergent(source) => return Some(Cause::Source(source)),
            Rule::FollowsArguments => {}
        }
        let (inst, result) = (&self.body[value], &self.result);
        if let Some(&arg) = inst.args.iter().find(|arg| result.divergent[arg.index()]) {
            return Some(Cause::Argument(arg));
        }
        let exit = |&value: &Value| {
            Some(Cause::LoopExit {
                value,
                branch: result.temporal_cause(self.body, self.cycles, value, block)?,
            })
        };
        let temporal = if self.has_divergent_exit { inst.args.iter().find_map(exit) } else { None };
        temporal.or_else(|| self.control_cause(value, block))
    }

    #[inline(always)]
    fn control_cause(&self, value: Value, block: BlockId) -> Option<Cause> {
        let facts = self.result.blocks[block.index()];
        match (facts.join, facts.out_of_step) {
            (_, Some(branch)) if value != self.body.terminator(block) => Some(Cause::Cycle { branch }),
            (Some(branch), _) if self.body[value].is_phi() && self.merges(value, block) => {
                Some(Cause::Join { branch })
            }
            _ => None,
        }
    }

    /// False if the phi is the same value whichever edge a lane takes.
    fn merges(&self, phi: Value, block: BlockId) -> bool {
        let (body, args) = (self.body, &self.body[phi].args);
        let mut others = args.iter().filter(|&&arg| arg != phi && !body.is_undefined(arg));
        let Some(&first) = others.next() else { return false };
        // A lane that keeps the phi's own value can hold `first` from an earlier iteration.
        let is_fixed = body[first].block.is_none_or(|home| self.dom.strictly_dominates(home, block));
        others.any(|&arg| arg != first) || (!is_fixed && args.contains(&phi))
    }

    /// Works breadth first, so that without a sweep before it the causes form the shortest chains.
    fn settle(&mut self, unsettled: impl Iterator<Item = Value>) {
        let body = self.body;
        let seed = |value: Value| Some((value, self.evaluate(value, body[value].block?)?));
        let mut seeds: Vec<_> =
            unsettled.filter(|&value| self.result.is_uniform(value)).filter_map(seed).collect();
        if seeds.is_empty() {
            return;
        }
        self.users = Some(self.uniform_users());
        seeds.sort_by_key(|(_, cause)| cause.previous().is_some());
        seeds.into_iter().for_each(|(value, cause)| self.mark(value, cause));
        while let Some(value) = self.users.as_mut().and_then(|users| users.queue.pop_front()) {
            self.mark_users(value.index(), Cause::Argument);
            if let Some(block) = body[value].block.filter(|&block| body.terminator(block) == value) {
                self.diverge_at(value, block);
            }
        }
    }

    fn uniform_users(&self) -> Users {
        let body = self.body;
        let heads = vec![0; body.insts.len() + self.cycles.len()];
        let mut users =
            Users { heads, links: Vec::with_capacity(body.insts.len() / 2), queue: VecDeque::new() };
        for (block, contents) in body.blocks.iter() {
            for &value in &contents.insts {
                if self.result.is_divergent(value) || self.sources.rule(value) != Rule::FollowsArguments {
                    continue;
                }
                for &arg in &body[value].args {
                    let Some(home) = body[arg].block else { continue };
                    users.add(arg.index(), value, arg);
                    for id in self.cycles.left(home, block) {
                        users.add(body.insts.len() + id.index(), value, arg);
                    }
                }
            }
        }
        users
    }

    fn record(&mut self, value: Value, cause: Cause) {
        self.result.divergent[value.index()] = true;
        if let Some(slot) = self.result.causes.get_mut(value.index()) {
            *slot = Some(cause);
        }
    }

    fn mark(&mut self, value: Value, cause: Cause) {
        if self.result.is_uniform(value)
            && let Some(users) = &mut self.users
        {
            users.queue.push_back(value);
            self.record(value, cause);
        }
    }

    fn mark_users(&mut self, list: usize, cause: impl Fn(Value) -> Cause) {
        while let Some((user, used)) = self.users.as_mut().and_then(|users| users.pop(list)) {
            self.mark(user, cause(used));
        }
    }

    /// Marks what a change of the block's facts makes divergent. The sweep leaves that to `evaluate`.
    fn revisit(&mut self, block: BlockId, values: impl Iterator<Item = Value>) {
        if self.users.is_none() {
            return;
        }
        for value in values {
            if let Some(cause) =
                self.control_cause(value, block).filter(|_| self.sources.rule(value) != Rule::Uniform)
            {
                self.mark(value, cause);
            }
        }
    }

    fn diverge_at(&mut self, branch: Value, block: BlockId) {
        let (body, cycles) = (self.body, self.cycles);
        let succs = &body[block].succs;
        self.result.blocks[block.index()].divergent_branch = succs.len() > 1;
        if succs.len() < 2 || !self.dom.is_reachable(block) {
            return;
        }
        let mut left = Vec::new();
        self.part(branch, block, succs.iter().map(|&succ| (block, succ)), cycles.innermost(block), &mut left);
        // Seen from outside, a cycle that lanes leave at different times is one divergent branch.
        while let Some(id) = left.pop() {
            if self.result.exits[id.index()].is_none() {
                self.result.exits[id.index()] = Some(branch);
                self.has_divergent_exit = true;
                self.mark_users(body.insts.len() + id.index(), |value| Cause::LoopExit { value, branch });
                self.part(branch, block, cycles.exits(id).iter().copied(), cycles.parent(id), &mut left);
                // With another header for the parent, lanes that left could meet those that stayed.
                let stays =
                    |&parent: &LoopId| cycles.exits(id).iter().any(|&(_, to)| cycles.contains(parent, to));
                if let Some(parent) = cycles.parent(id).filter(stays) {
                    self.unsettle(branch, block, cycles.header(id), Some(parent), &mut left);
                }
            }
        }
    }

    /// Lanes part on `edges`. Adds to `left` the cycles that they then leave at different times.
    fn part(
        &mut self,
        branch: Value,
        block: BlockId,
        edges: impl Iterator<Item = (BlockId, BlockId)>,
        within: Option<LoopId>,
        left: &mut Vec<LoopId>,
    ) {
        let (body, cycles) = (self.body, self.cycles);
        if self.result.is_coarse {
            return;
        }
        let found =
            self.finder.get_or_insert_with(|| JoinFinder::new(body, self.dom, cycles)).find(edges, within);
        let Some(joins) = found else { return self.assume_the_worst(branch, left) };
        left.extend(within.filter(|_| joins.leaves_cycle));
        for join in joins.blocks {
            self.meet(branch, join);
            self.unsettle(branch, block, join, within, left);
        }
    }

    fn meet(&mut self, branch: Value, join: BlockId) {
        if self.result.blocks[join.index()].join.is_none() {
            self.result.blocks[join.index()].join = Some(branch);
            self.revisit(join, self.body.phis(join));
        }
    }

    /// Takes the branch to part lanes everywhere, which is sound and needs no search.
    fn assume_the_worst(&mut self, branch: Value, left: &mut Vec<LoopId>) {
        let (body, cycles) = (self.body, self.cycles);
        self.result.is_coarse = true;
        body.block_ids()
            .filter(|&block| body[block].preds.len() > 1)
            .for_each(|join| self.meet(branch, join));
        left.extend(cycles.ids());
        for id in cycles.ids().rev().filter(|&id| cycles.entries(id).len() > 1) {
            self.put_out_of_step(branch, id, left);
        }
    }

    /// Puts lanes out of step in the irreducible cycle, if any, in which they may or may not meet at `join`.
    fn unsettle(
        &mut self,
        branch: Value,
        block: BlockId,
        join: BlockId,
        within: Option<LoopId>,
        left: &mut Vec<LoopId>,
    ) {
        let is_open = !self.cycles.is_reducible() && !self.result.is_coarse;
        let finder = self.finder.as_mut().filter(|_| is_open);
        if let Some(id) = finder.and_then(|finder| finder.unsettled_cycle(block, join, within)) {
            self.put_out_of_step(branch, id, left);
        }
    }

    fn put_out_of_step(&mut self, branch: Value, id: LoopId, left: &mut Vec<LoopId>) {
        if self.result.is_out_of_step(self.cycles.header(id)) {
            return;
        }
        left.push(id);
        for &member in self.cycles.blocks(id) {
            self.result.blocks[member.index()].out_of_step.get_or_insert(branch);
            self.revisit(member, self.body[member].insts.iter().copied());
        }
    }
}
