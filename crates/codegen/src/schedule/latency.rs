//! A list scheduler that hides latency within a limit of registers.
//!
//! It starts from an order whose need for registers is known at every position, and only ever pulls an
//! instruction to the front of what is left. That raises the need at just the positions it passes, so
//! it is plain to see whether the rest still fits.

use super::graph::Graph;
use super::pressure::{Pressure, Registers};
use super::queue::Queue;
use super::timing::VECTOR_MEMORY;
use crate::mir::{Block, Operand};

/// The most positions by which an instruction is pulled forward.
const WINDOW: u32 = 512;
/// The same for one that would only fill a short stall.
const FILLER_WINDOW: u32 = 96;

/// The registers by which a block that spills anyway may raise its need.
const OVERDRAFT: i32 = 16;
/// In a block's last cycles nothing is left to fill stalls with, so there the longest chain goes first.
const TAIL: i32 = 40;
/// Positions are compared in runs of this many, which the compiler vectorizes.
const CHUNK: usize = 16;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    position: u32,
    /// The last cycle at which it can issue if nothing is to come later than in the starting order, were
    /// that free of stalls. The earliest deadline goes first, so nothing is pulled forward without need.
    deadline: i32,
    missing: u32,
    ready_at: u32,
    /// The next node that waits for the front to reach the same position.
    next_parked: u32,
    /// When its result is there.
    done_at: u32,
    is_placed: bool,
    /// It is a load from memory, or something else that is due long before its place.
    is_urgent: bool,
}

#[derive(Default)]
pub struct Scheduler {
    nodes: Vec<Node>,
    /// For each position, the first node that cannot come before the front is there.
    parked: Vec<u32>,
    /// Nodes whose sources are still on their way, by the time they arrive.
    pending: Queue,
    /// Nodes that can issue, by deadline.
    available: Queue,
    available_matrix: Queue,
    renames: Vec<u32>,
    profile: [Vec<i32>; 2],
    order: Vec<u32>,
    /// The modelled time of all the blocks so far.
    pub now: u32,
    /// A load from memory had to stay back for want of vector registers.
    pub is_cramped: bool,
    matrix_free: u32,
    /// When the last load from memory arrives.
    loads_done: u32,
    /// When each temporary of an earlier block arrives. Time runs on from block to block in layout order.
    arrivals: Vec<u32>,
}

impl Scheduler {
    pub fn new(temps: usize) -> Scheduler {
        Scheduler { arrivals: vec![0; temps], ..Scheduler::default() }
    }

    pub fn order(
        &mut self,
        block: &Block,
        graph: &Graph,
        pressure: &mut Pressure,
        start: &[u32],
        limits: Registers,
    ) -> &[u32] {
        self.prepare(graph, pressure, start);
        self.await_earlier_blocks(block);
        // Where values spill in any case, a few more cost less than waiting for every access.
        for (profile, limit) in self.profile.iter_mut().zip(limits).filter(|_| pressure.is_tight) {
            if profile.iter().any(|&need| need > limit + OVERDRAFT / 2) {
                profile.iter_mut().for_each(|need| *need = (*need).min(limit - OVERDRAFT));
            }
        }
        for region in graph.regions() {
            for &node in &start[region.start as usize..region.end as usize] {
                if self.nodes[node as usize].missing == 0 {
                    self.offer(graph, pressure, node);
                }
            }
            let mut front = region.start;
            while front < region.end {
                let node = self.pick(graph).unwrap_or(start[front as usize]);
                match self.obstacle(pressure, node, front, limits) {
                    Some(position) => {
                        self.is_cramped |= graph.timings[node as usize].latency >= VECTOR_MEMORY
                            && self.nodes[node as usize].position <= front + WINDOW;
                        self.nodes[node as usize].next_parked =
                            std::mem::replace(&mut self.parked[position as usize], node);
                        continue;
                    }
                    None => self.place(graph, pressure, node, region.end),
                }
                while front < region.end && self.nodes[start[front as usize] as usize].is_placed {
                    front += 1;
                    let mut parked = std::mem::replace(&mut self.parked[front as usize], NONE);
                    while parked != NONE {
                        self.offer(graph, pressure, parked);
                        parked = self.nodes[parked as usize].next_parked;
                    }
                }
            }
        }
        for (inst, node) in block.insts.iter().zip(&self.nodes).filter(|(_, node)| node.done_at > self.now) {
            inst.dst
                .iter()
                .filter_map(|dst| dst.temp())
                .for_each(|temp| self.arrivals[temp.0 as usize] = node.done_at);
        }
        &self.order
    }

    fn await_earlier_blocks(&mut self, block: &Block) {
        if self.loads_done <= self.now {
            return;
        }
        let latest = |arrivals: &[u32], sources: &[Operand]| {
            sources
                .iter()
                .filter_map(|src| src.temp())
                .map(|temp| arrivals[temp.0 as usize])
                .max()
                .unwrap_or(0)
        };
        for phi in &block.phis {
            self.arrivals[phi.dst.temp.0 as usize] = latest(&self.arrivals, &phi.src);
        }
        for (inst, node) in block.insts.iter().zip(&mut self.nodes) {
            node.ready_at = latest(&self.arrivals, &inst.src);
        }
    }

    fn prepare(&mut self, graph: &Graph, pressure: &mut Pressure, start: &[u32]) {
        if pressure.is_tight {
            self.profile.clone_from(pressure.profile(start));
        }
        self.nodes.clear();
        self.nodes.resize(graph.len(), Node::default());
        self.parked.clear();
        self.parked.resize(graph.len() + 1, NONE);
        self.order.clear();

        let mut time = 0;
        for (position, &node) in start.iter().enumerate().rev() {
            let timing = graph.timings[node as usize];
            let (latency, issue) = match timing.latency {
                _ if pressure.is_idle(node) => (0, 0),
                // Memory's latency varies the most, and loads that issue together wait together.
                VECTOR_MEMORY.. => (2 * timing.latency as i32, timing.issue as i32),
                latency => (latency as i32, timing.issue.max(timing.matrix) as i32),
            };
            time -= issue;
            let deadline = graph.succs(node).iter().fold(time.min(-latency - TAIL), |deadline, edge| {
                deadline.min(self.nodes[edge.node as usize].deadline.saturating_sub(if edge.waits {
                    latency + i32::from(edge.gap)
                } else {
                    issue
                }))
            });
            let missing = graph.preds(node).len() as u32;
            let is_urgent = timing.latency >= VECTOR_MEMORY || time - deadline >= VECTOR_MEMORY as i32;
            self.nodes[node as usize] =
                Node { position: position as u32, deadline, missing, is_urgent, ..Node::default() };
        }
    }

    fn offer(&mut self, graph: &Graph, pressure: &Pressure, node: u32) {
        if pressure.is_idle(node)
            && graph.preds(node).iter().all(|edge| edge.waits)
            && !graph.succs(node).is_empty()
        {
            self.renames.push(node);
        } else if self.nodes[node as usize].ready_at <= self.now {
            self.make_available(graph, node);
        } else {
            self.pending.push(self.nodes[node as usize].ready_at, node);
        }
    }

    fn make_available(&mut self, graph: &Graph, node: u32) {
        let timing = &graph.timings[node as usize];
        let queue =
            if timing.matrix > timing.issue { &mut self.available_matrix } else { &mut self.available };
        queue.push(self.nodes[node as usize].deadline.abs_diff(i32::MIN), node);
    }

    /// The best node that can issue now, or else the one that can first.
    fn pick(&mut self, graph: &Graph) -> Option<u32> {
        if let Some(node) = self.renames.pop() {
            return Some(node);
        }
        while self.pending.earliest().is_some_and(|time| time <= self.now)
            && let Some(node) = self.pending.pop()
        {
            self.make_available(graph, node);
        }
        // An idle matrix unit is the greater loss, unless a load from memory waits to be issued.
        let matrix_goes_first = |deadline: u32| match self.available.earliest() {
            Some(other) => {
                self.matrix_free <= self.now && other >= deadline.saturating_sub(VECTOR_MEMORY / 2)
            }
            None => {
                self.matrix_free <= self.now
                    || self.pending.earliest().is_none_or(|next| next >= self.matrix_free)
            }
        };
        let is_matrix = self.available_matrix.earliest().is_some_and(matrix_goes_first);
        let queue = if is_matrix { &mut self.available_matrix } else { &mut self.available };
        queue.pop().or_else(|| self.pending.pop())
    }

    /// If the node cannot come next, the position that the front must reach before it can.
    /// Otherwise, it counts the node's registers as taken from now on.
    fn obstacle(&mut self, pressure: &Pressure, node: u32, front: u32, limits: Registers) -> Option<u32> {
        let position = self.nodes[node as usize].position;
        if position == front {
            return None;
        }
        let window = if self.nodes[node as usize].is_urgent || self.loads_done > self.now {
            WINDOW
        } else {
            FILLER_WINDOW
        };
        if position > front + window {
            return Some(position - window);
        }
        if !pressure.is_tight {
            return None;
        }
        let change = pressure.change(node);
        let passed = front as usize..=position as usize;
        for class in (0..2).filter(|&class| change[class] > 0) {
            let (needs, room) = (&self.profile[class][passed.clone()], limits[class] - change[class]);
            let exceeds = |needs: &[i32]| needs.iter().fold(false, |exceeds, &need| exceeds | (need > room));
            if let Some(clear) = needs.rchunks(CHUNK).position(exceeds) {
                let needs = &needs[..needs.len() - clear * CHUNK];
                let last = needs.iter().rposition(|&need| need > room).unwrap_or(0) as u32;
                return Some((front + last + 1).min(position));
            }
        }
        for class in (0..2).filter(|&class| change[class] != 0) {
            self.profile[class][passed.clone()].iter_mut().for_each(|need| *need += change[class]);
        }
        None
    }

    fn place(&mut self, graph: &Graph, pressure: &mut Pressure, node: u32, end: u32) {
        let timing = graph.timings[node as usize];
        let mut done = self.nodes[node as usize].ready_at;
        if !pressure.is_idle(node) {
            self.now = self.now.max(done);
            if timing.matrix > 0 {
                self.now = self.now.max(self.matrix_free);
                self.matrix_free = self.now.saturating_add(timing.matrix);
            }
            done = self.now.saturating_add(timing.latency);
            self.now = self.now.saturating_add(timing.issue);
        }
        if timing.drains {
            self.now = self.now.max(self.loads_done);
        }
        if timing.latency >= VECTOR_MEMORY {
            self.loads_done = done;
        }
        if pressure.is_tight {
            pressure.pass(node);
        }
        (self.nodes[node as usize].is_placed, self.nodes[node as usize].done_at) = (true, done);
        self.order.push(node);
        for edge in graph.succs(node) {
            let succ = &mut self.nodes[edge.node as usize];
            succ.missing -= 1;
            if edge.waits {
                succ.ready_at = succ.ready_at.max(done.saturating_add(edge.gap.into()));
            }
            if succ.missing == 0 && edge.node < end {
                self.offer(graph, pressure, edge.node);
            }
        }
    }
}
