//! What must come before what in one block. A node is an instruction's index.

use wavec_isa::{Format, ModFlags, Op, OpFlags, Reg, Target};

use super::timing::{Model, Timing};
use crate::mir::{Block, Inst, Memory, Opcode, Operand};
use crate::regalloc::writes_exec;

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

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub node: u32,
    /// The later instruction reads the earlier one's result, and must wait for it.
    pub waits: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Effects {
    reads: u8,
    writes: u8,
    /// Nothing crosses it.
    is_fence: bool,
    /// A load that may pass earlier stores, though later ones must not pass it.
    rises: bool,
}

#[derive(Clone, Debug, Default)]
struct Resource {
    writer: Option<u32>,
    /// Since that write: those that read it, and those that overwrite it with something nobody reads.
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

    pub fn build(&mut self, block: &Block) {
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
        let mut scc_is_read = vec![false; block.insts.len()];
        let mut is_read = matches!(block.terminator, crate::mir::Terminator::Branch { .. });
        for (effects, result) in self.effects.iter().zip(&mut scc_is_read).rev() {
            *result = is_read;
            is_read = effects.reads & resource::SCC != 0 || is_read && effects.writes & resource::SCC == 0;
        }
        for (node, inst) in (0..).zip(&block.insts) {
            self.preds_start.push(self.preds.len() as u32);
            for (slot, temp) in
                inst.src.iter().enumerate().filter_map(|(slot, src)| Some((slot, src.temp()?)))
            {
                if let Some(def) = self.definitions[temp.0 as usize].checked_sub(self.epoch) {
                    let is_matrix = |node: u32| self.timings[node as usize].matrix > 0;
                    let is_forwarded = slot == 2 && is_matrix(node) && is_matrix(def);
                    self.preds.push(Edge { node: def, waits: !is_forwarded });
                }
            }
            for temp in inst.dst.iter().filter_map(|dst| dst.temp()) {
                self.definitions[temp.0 as usize] = self.epoch + node;
            }
            self.order_effects(node, scc_is_read[node as usize]);
        }
        self.preds_start.push(self.preds.len() as u32);
        self.invert();
    }

    fn order_effects(&mut self, node: u32, scc_is_read: bool) {
        let Effects { reads, writes, is_fence, rises } = self.effects[node as usize];
        if is_fence {
            self.fences.push(node);
        }
        let mut touched = reads | writes;
        while touched != 0 {
            let bit = touched & touched.wrapping_neg();
            touched ^= bit;
            let resource = &mut self.resources[bit.trailing_zeros() as usize];
            let waits = reads & bit != 0 && bit & resource::ALL_SPACES == 0;
            let is_free = rises && bit & resource::ALL_SPACES != 0;
            self.preds.extend(resource.writer.filter(|_| !is_free).map(|node| Edge { node, waits }));
            let after = |&node: &u32| Edge { node, waits: false };
            if writes & bit == 0 || reads & bit != 0 && bit == resource::SCC && !scc_is_read {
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

    fn invert(&mut self) {
        self.succs_start.clear();
        self.succs_start.resize(self.len() + 2, 0);
        self.preds.iter().for_each(|edge| self.succs_start[edge.node as usize + 2] += 1);
        (1..self.succs_start.len()).for_each(|index| self.succs_start[index] += self.succs_start[index - 1]);
        self.succs.clear();
        self.succs.resize(self.preds.len(), Edge { node: 0, waits: false });
        for (node, bounds) in (0..).zip(self.preds_start.windows(2)) {
            for edge in &self.preds[bounds[0] as usize..bounds[1] as usize] {
                let next = &mut self.succs_start[edge.node as usize + 1];
                self.succs[*next as usize] = Edge { node, waits: edge.waits };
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
            let is_barrier = matches!(op, Op::S_BARRIER | Op::S_BARRIER_SIGNAL | Op::S_BARRIER_WAIT);
            let is_ordered =
                op.has(OpFlags::STORE | OpFlags::ATOMIC) || inst.memory.contains(Memory::ORDERED);
            let is_cross_lane =
                op.format() == Format::Ds && !is_access && !inst.dst.is_empty() && !reaches_lds;
            if op.has(OpFlags::WRITES_MODE)
                || op.has(OpFlags::SIDE_EFFECTS) && !is_access && !is_barrier && !is_cross_lane
            {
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
                // Cache control, waits, messages and clocks.
                is_fence = true;
            }
        }
    }
    let rises = inst.memory.contains(Memory::UNWRITTEN) && writes & resource::ALL_SPACES == 0;
    Effects { reads, writes, is_fence, rises }
}
