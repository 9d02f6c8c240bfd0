//! What must come before what in one block. A node is an instruction's index.

use std::num::NonZeroU32;

use wavec_isa::{Format, ModFlags, Op, OpFlags, Reg, Target};

use super::timing::{Model, Timing};
use crate::memory::alias::Location;
use crate::mir::{Block, Inst, Memory, Opcode, Operand};
use crate::regalloc::{running_sum, writes_exec};

/// The things besides temporaries that instructions share.
mod resource {
    pub const SCC: u8 = 1;
    pub const M0: u8 = 1 << 1;
    pub const VCC: u8 = 1 << 2;
    /// The stack pointer and every other register that is named outright.
    pub const NAMED: u8 = 1 << 3;
    pub const FIRST_SPACE: u32 = 4;
    pub const ALL_SPACES: u8 = 7 << FIRST_SPACE;
    pub const COUNT: usize = 7;
}

/// After this many stores to known locations, the next one orders all accesses, which bounds the edges.
const MAX_OPEN_STORES: usize = 12;

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub node: u32,
    /// The later instruction reads the earlier one's result, and must wait for it.
    pub waits: bool,
    /// The cycles that a hazard adds to that wait.
    pub gap: u8,
}

#[derive(Clone, Copy, Debug, Default)]
struct Effects {
    reads: u8,
    writes: u8,
    /// Nothing crosses it.
    is_fence: bool,
    /// A load that may pass earlier stores, though later ones must not pass it.
    rises: bool,
    /// Only for a plain load or store.
    location: Option<NonZeroU32>,
    /// A later instruction reads what `scc` holds after this one.
    scc_is_read: bool,
}

#[derive(Clone, Debug, Default)]
struct Resource {
    writer: Option<u32>,
    /// Since that write: those that read it, and the lesser writes, which need no order among all of them.
    /// For `scc` these are the writes that nothing reads, and for memory the stores to known locations.
    readers: Vec<u32>,
    spoilers: Vec<u32>,
}

pub struct Graph {
    target: Target,
    model: Model,
    pub timings: Vec<Timing>,
    /// The nodes that nothing crosses, in order.
    pub fences: Vec<u32>,
    preds: Vec<Edge>,
    preds_start: Vec<u32>,
    succs: Vec<Edge>,
    succs_start: Vec<u32>,
    /// The node that defines each temporary, plus `epoch`, which leaves earlier blocks' below it.
    definitions: Vec<u32>,
    epoch: u32,
    effects: Vec<Effects>,
    resources: [Resource; resource::COUNT],
}

impl Graph {
    pub fn new(temps: usize, target: Target) -> Graph {
        Graph {
            target,
            model: Model::new(target),
            timings: Vec::new(),
            fences: Vec::new(),
            preds: Vec::new(),
            preds_start: Vec::new(),
            succs: Vec::new(),
            succs_start: Vec::new(),
            definitions: vec![0; temps],
            epoch: 1,
            effects: Vec::new(),
            resources: Default::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.timings.len()
    }

    pub fn preds(&self, node: u32) -> &[Edge] {
        &self.preds[self.preds_start[node as usize] as usize..self.preds_start[node as usize + 1] as usize]
    }

    pub fn succs(&self, node: u32) -> &[Edge] {
        &self.succs[self.succs_start[node as usize] as usize..self.succs_start[node as usize + 1] as usize]
    }

    /// The runs of nodes that can be reordered. Each fence is a run by itself.
    pub fn regions(&self) -> impl Iterator<Item = std::ops::Range<u32>> {
        let bounds = self.fences.iter().flat_map(|&fence| [fence, fence + 1]).chain([self.len() as u32]);
        bounds.scan(0, |start, end| Some(std::mem::replace(start, end)..end)).filter(|run| !run.is_empty())
    }

    pub fn build(&mut self, block: &Block, locations: &[Location]) {
        self.epoch += self.len() as u32;
        self.timings.clear();
        self.timings.extend(block.insts.iter().map(|inst| self.model.timing(inst)));
        self.effects.clear();
        self.effects.extend(block.insts.iter().map(|inst| effects(inst, self.target)));
        self.fences.clear();
        self.preds.clear();
        self.preds_start.clear();
        for resource in &mut self.resources {
            resource.writer = None;
            resource.readers.clear();
            resource.spoilers.clear();
        }
        // Most writes of `scc` are never read, and those need no order among themselves.
        let mut is_read = matches!(block.terminator, crate::mir::Terminator::Branch { .. });
        for effects in self.effects.iter_mut().rev() {
            effects.scc_is_read = is_read;
            is_read = effects.reads & resource::SCC != 0 || is_read && effects.writes & resource::SCC == 0;
        }
        for (node, inst) in (0..).zip(&block.insts) {
            self.preds_start.push(self.preds.len() as u32);
            let is_matrix = |node: u32| self.timings[node as usize].matrix > 0;
            for (slot, &source) in inst.src.iter().enumerate() {
                if let Operand::Temp(slice) = source
                    && let Some(def) = self.definitions[slice.temp.0 as usize].checked_sub(self.epoch)
                {
                    let is_forwarded = slot == 2 && is_matrix(node) && is_matrix(def);
                    let gap = self.model.gap(&block.insts[def as usize], inst, source);
                    self.preds.push(Edge { node: def, waits: !is_forwarded, gap });
                }
            }
            for dst in &inst.dst {
                if let Operand::Temp(slice) = dst {
                    self.definitions[slice.temp.0 as usize] = self.epoch + node;
                }
            }
            let effects = &self.effects[node as usize];
            if effects.is_fence {
                self.fences.push(node);
            }
            if effects.reads | effects.writes != 0 {
                self.order_effects(node, locations);
            }
        }
        self.preds_start.push(self.preds.len() as u32);
        self.invert();
    }

    fn order_effects(&mut self, node: u32, locations: &[Location]) {
        let Effects { reads, writes, rises, location, scc_is_read, .. } = self.effects[node as usize];
        let mut touched = reads | writes;
        while touched != 0 {
            let bit = touched & touched.wrapping_neg();
            touched ^= bit;
            let resource = &mut self.resources[bit.trailing_zeros() as usize];
            let waits = reads & bit != 0 && bit & resource::ALL_SPACES == 0;
            let is_free = rises && bit & resource::ALL_SPACES != 0;
            self.preds.extend(resource.writer.filter(|_| !is_free).map(|node| Edge { node, waits, gap: 0 }));
            let after = |&node: &u32| Edge { node, waits: false, gap: 0 };
            let may_overlap = |&&other: &&u32| match (location, self.effects[other as usize].location) {
                (Some(a), Some(b)) => {
                    locations[a.get() as usize - 1].may_overlap(&locations[b.get() as usize - 1])
                }
                _ => true,
            };
            let is_memory = bit & resource::ALL_SPACES != 0;
            let is_small =
                resource.spoilers.len() < MAX_OPEN_STORES && resource.readers.len() < 4 * MAX_OPEN_STORES;
            if is_memory && writes & bit == 0 {
                self.preds
                    .extend(resource.spoilers.iter().filter(|_| !is_free).filter(may_overlap).map(after));
                resource.readers.push(node);
            } else if is_memory && location.is_some() && is_small {
                self.preds
                    .extend(resource.readers.iter().chain(&resource.spoilers).filter(may_overlap).map(after));
                resource.spoilers.push(node);
            } else if writes & bit == 0 || reads & bit != 0 && bit == resource::SCC && !scc_is_read {
                // The readers of `scc` form a chain, so that the last one stands for them all.
                if bit == resource::SCC {
                    self.preds.extend(resource.readers.pop().as_ref().map(after));
                }
                resource.readers.push(node);
            } else if bit == resource::SCC && !scc_is_read {
                self.preds.extend(resource.readers.last().map(after));
                resource.spoilers.push(node);
            } else {
                self.preds.extend(resource.readers.iter().chain(&resource.spoilers).map(after));
                resource.readers.clear();
                resource.spoilers.clear();
                resource.writer = Some(node);
            }
        }
    }

    /// Adds pairs of a node and one that must precede it.
    pub fn add_edges(&mut self, mut edges: Vec<(u32, u32)>) {
        if edges.is_empty() {
            return;
        }
        edges.sort_unstable();
        edges.dedup();
        let mut added = edges.into_iter().peekable();
        let mut preds = Vec::with_capacity(self.preds.len() + added.len());
        for node in 0..self.len() as u32 {
            let start = preds.len() as u32;
            preds.extend_from_slice(self.preds(node));
            while let Some((_, earlier)) = added.next_if(|edge| edge.0 == node) {
                preds.push(Edge { node: earlier, waits: false, gap: 0 });
            }
            self.preds_start[node as usize] = start;
        }
        self.preds_start[self.timings.len()] = preds.len() as u32;
        self.preds = preds;
        self.invert();
    }

    fn invert(&mut self) {
        self.succs_start.clear();
        self.succs_start.resize(self.len() + 2, 0);
        self.preds.iter().for_each(|edge| self.succs_start[edge.node as usize + 2] += 1);
        running_sum(&mut self.succs_start);
        self.succs.clear();
        self.succs.resize(self.preds.len(), Edge { node: 0, waits: false, gap: 0 });
        for (node, bounds) in (0..).zip(self.preds_start.windows(2)) {
            for edge in &self.preds[bounds[0] as usize..bounds[1] as usize] {
                let next = &mut self.succs_start[edge.node as usize + 1];
                self.succs[*next as usize] = Edge { node, ..*edge };
                *next += 1;
            }
        }
    }
}

fn named(operands: &[Operand]) -> u8 {
    operands.iter().fold(0, |set, operand| match *operand {
        Operand::Reg(Reg::NULL | Reg::EXEC | Reg::EXEC_HI, _) => set,
        Operand::Reg(Reg::SCC, _) => set | resource::SCC,
        Operand::Reg(Reg::M0, _) => set | resource::M0,
        Operand::Reg(Reg::VCC | Reg::VCC_HI | Reg::VCCZ, _) => set | resource::VCC,
        Operand::Reg(..) => set | resource::NAMED,
        _ => set,
    })
}

fn effects(inst: &Inst, target: Target) -> Effects {
    let (mut reads, mut writes) = (named(&inst.src), named(&inst.dst));
    // A move of the stack pointer also changes what private memory is there.
    let mut is_fence = writes_exec(inst) || writes & resource::NAMED != 0;
    match inst.op {
        Opcode::Collect | Opcode::Split => {}
        Opcode::Address { .. } | Opcode::FrameAddress => writes |= resource::SCC,
        Opcode::Wait(_) => writes |= resource::ALL_SPACES,
        Opcode::Inputs(_) | Opcode::Call(_) | Opcode::Outputs(_) | Opcode::Asm(_) | Opcode::Barrier => {
            is_fence = true
        }
        Opcode::Isa(op) => {
            let when = |flags, resource| if op.has(flags) { resource } else { 0 };
            reads |= when(OpFlags::READS_SCC, resource::SCC)
                | when(OpFlags::READS_M0, resource::M0)
                | when(OpFlags::READS_VCC, resource::VCC);
            writes |= when(OpFlags::WRITES_SCC, resource::SCC) | when(OpFlags::WRITES_M0, resource::M0);
            let reaches_lds = inst.mods.flags.intersects(ModFlags::LDS | ModFlags::GDS);
            if reaches_lds || target.lds_needs_m0() && matches!(op.format(), Format::Ds | Format::Flat) {
                reads |= resource::M0;
            }
            let spaces = (inst.memory & (Memory::GLOBAL | Memory::LDS | Memory::PRIVATE)).bits()
                << resource::FIRST_SPACE;
            let is_access = op.has(OpFlags::LOAD | OpFlags::STORE | OpFlags::ATOMIC);
            let controls_cache = op.format().is_vmem() && !is_access && inst.dst.is_empty();
            let is_barrier =
                controls_cache || matches!(op, Op::S_BARRIER | Op::S_BARRIER_SIGNAL | Op::S_BARRIER_WAIT);
            let acts = op.has(OpFlags::SIDE_EFFECTS) || inst.memory.contains(Memory::ORDERED);
            let is_ordered =
                op.has(OpFlags::STORE | OpFlags::ATOMIC) || inst.memory.contains(Memory::ORDERED);
            let is_cross_lane =
                op.format() == Format::Ds && !is_access && !inst.dst.is_empty() && !reaches_lds;
            if op.has(OpFlags::WRITES_MODE) || acts && !is_access && !is_barrier && !is_cross_lane {
                is_fence = true;
            } else if is_barrier || reaches_lds || op.format() == Format::Export {
                writes |= resource::ALL_SPACES;
            } else if is_access {
                let spaces = if spaces == 0 { resource::ALL_SPACES } else { spaces };
                if is_ordered {
                    writes |= spaces;
                } else if !inst.memory.contains(Memory::INVARIANT) {
                    reads |= spaces;
                }
            } else if !op.format().is_valu()
                && !is_cross_lane
                && (!op.format().is_salu() || op.format() == Format::Sopp)
            {
                // Waits, messages and clocks.
                is_fence = true;
            }
        }
    }
    let rises = inst.memory.contains(Memory::UNWRITTEN) && writes & resource::ALL_SPACES == 0;
    let location = inst.location.filter(|_| !inst.memory.contains(Memory::ORDERED));
    Effects { reads, writes, is_fence, rises, location, scc_is_read: false }
}
