//! What the scheduler assumes that instructions take, in cycles, for a wave that is alone on its SIMD.

use wavec_isa::{Feature, Generation, IssueClass, OpFlags, Target, Variant};

use crate::mir::{Bank, Inst, Opcode, Operand, Waits};

pub const VECTOR_MEMORY: u32 = 320;
const NEAR_MEMORY: u32 = 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    /// Until the next instruction can issue.
    pub issue: u32,
    /// Until its result can be read.
    pub latency: u32,
    /// For how long it takes the matrix unit.
    pub matrix: u32,
    /// It waits for all loads from memory.
    pub drains: bool,
    pub is_load: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Model {
    target: Target,
    /// The issue time of a scalar instruction, and of a vector one.
    slot: u32,
    pass: u32,
    /// What a dependent instruction waits beyond that. Before gfx10 the slow issue hides it.
    scalar_delay: u32,
    vector_delay: u32,
    double: u32,
}

impl Model {
    pub fn new(target: Target) -> Model {
        let (slot, pass, scalar_delay, vector_delay) = if target.generation() >= Generation::Gfx10 {
            (1, target.wave_size() / 32, 1, 4)
        } else {
            (4, 4, 0, 0)
        };
        let rates = [(Feature::FullRate64Ops, 1), (Feature::HalfRate64Ops, 2)];
        let double =
            rates.into_iter().find(|&(feature, _)| target.has(feature)).map_or(16, |(_, times)| times);
        Model { target, slot, pass, scalar_delay, vector_delay, double }
    }

    /// The idle cycles that the hardware needs between a vector instruction and a reader of its result.
    #[inline]
    pub fn gap(&self, writer: &Inst, reader: &Inst, value: Operand) -> u8 {
        let (0, Opcode::Isa(first), Opcode::Isa(second)) = (self.vector_delay, writer.op, reader.op) else {
            return 0;
        };
        let (format, has_forwarding_faults) = (second.format(), self.target.has(Feature::Gfx940Insts));
        let wait_states = match value.is_vector() {
            _ if !first.format().is_valu() => 0,
            false if format.is_vmem() => 5,
            false if format.is_valu() && has_forwarding_faults => 2,
            true if first.has(OpFlags::MATRIX) => {
                if second.has(OpFlags::MATRIX) {
                    0
                } else {
                    2
                }
            }
            true if second.has(OpFlags::MATRIX) || matches!(reader.mods.variant, Variant::Dpp { .. }) => 2,
            true if first.has(OpFlags::TRANS) && format.is_valu() && has_forwarding_faults => 1,
            _ => 0,
        };
        wait_states * self.slot as u8
    }

    pub fn timing(&self, inst: &Inst) -> Timing {
        let plain = |issue: u32, delay: u32| Timing { issue, latency: issue + delay, ..Timing::default() };
        let op = match inst.op {
            Opcode::Isa(op) => op,
            Opcode::Collect | Opcode::Split
                if inst.dst[0].slice().is_some_and(|dst| dst.bank != Bank::Sgpr) =>
            {
                return plain(self.pass, self.vector_delay);
            }
            Opcode::Wait(waits) if waits.contains(Waits::VECTOR_LOADS) => {
                return Timing { drains: true, ..plain(self.slot, 0) };
            }
            Opcode::Call(_) => return Timing { drains: true, ..plain(self.slot, 0) },
            _ => return plain(self.slot, self.scalar_delay),
        };
        let transfer = |latency: u32| {
            let data = inst.dst.first().filter(|dst| dst.dwords() > 0).or(inst.src.get(2));
            let issue = self.pass * (1 + data.map_or(1, |data| u32::from(data.dwords().max(1))));
            let is_load = inst.dst.first().is_some_and(|dst| dst.dwords() > 0);
            Timing { is_load, ..plain(issue, if is_load { latency } else { 0 }) }
        };
        match op.info().class {
            IssueClass::Salu | IssueClass::Branch | IssueClass::Control => {
                plain(self.slot, self.scalar_delay)
            }
            IssueClass::Smem => Timing { is_load: true, ..plain(self.slot, NEAR_MEMORY) },
            IssueClass::Valu | IssueClass::Export => plain(self.pass, self.vector_delay),
            IssueClass::Trans if self.vector_delay > 0 => {
                plain(self.pass, 3 * self.pass + self.vector_delay + 2)
            }
            IssueClass::Trans | IssueClass::QuarterRate => plain(4 * self.pass, self.vector_delay),
            IssueClass::Double => plain(self.double * self.pass, self.vector_delay),
            IssueClass::Lds => transfer(NEAR_MEMORY),
            IssueClass::Vmem => transfer(VECTOR_MEMORY),
            IssueClass::Matrix => {
                let has_own_unit = self.target.has(Feature::MaiInsts);
                let cycles = u32::from(self.target.matrix_passes(op)) * if has_own_unit { 4 } else { 1 };
                Timing {
                    issue: if has_own_unit { self.slot } else { cycles },
                    latency: cycles + 4,
                    matrix: cycles,
                    ..Timing::default()
                }
            }
        }
    }
}
