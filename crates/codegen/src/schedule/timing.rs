//! What the scheduler assumes that instructions take, in cycles, for a wave that is alone on its SIMD.

use wavec_isa::{Feature, Generation, IssueClass, OpFlags, Target};

use crate::mir::{Bank, Inst, Opcode};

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

    pub fn timing(&self, inst: &Inst) -> Timing {
        let plain = |issue: u32, delay: u32| Timing { issue, latency: issue + delay, matrix: 0 };
        let op = match inst.op {
            Opcode::Isa(op) => op,
            Opcode::Collect | Opcode::Split
                if inst.dst[0].slice().is_some_and(|dst| dst.bank != Bank::Sgpr) =>
            {
                return plain(self.pass, self.vector_delay);
            }
            _ => return plain(self.slot, self.scalar_delay),
        };
        let transfer = |latency: u32| {
            let data = inst.dst.first().filter(|dst| dst.dwords() > 0).or(inst.src.get(2));
            let issue = self.pass * (1 + data.map_or(1, |data| u32::from(data.dwords().max(1))));
            plain(issue, if op.has(OpFlags::LOAD) && !inst.dst.is_empty() { latency } else { 0 })
        };
        match op.info().class {
            IssueClass::Salu | IssueClass::Branch | IssueClass::Control => {
                plain(self.slot, self.scalar_delay)
            }
            IssueClass::Smem => plain(self.slot, NEAR_MEMORY),
            IssueClass::Valu | IssueClass::Export => plain(self.pass, self.vector_delay),
            IssueClass::Trans if self.vector_delay > 0 => {
                plain(self.pass, 3 * self.pass + self.vector_delay + 2)
            }
            IssueClass::Trans | IssueClass::QuarterRate => plain(4 * self.pass, self.vector_delay),
            IssueClass::Double => plain(self.double * self.pass, self.vector_delay),
            IssueClass::Lds => Timing { latency: transfer(0).issue + NEAR_MEMORY, ..transfer(0) },
            IssueClass::Vmem => transfer(VECTOR_MEMORY),
            IssueClass::Matrix => {
                let has_own_unit = self.target.has(Feature::MaiInsts);
                let cycles = u32::from(self.target.matrix_passes(op)) * if has_own_unit { 4 } else { 1 };
                Timing {
                    issue: if has_own_unit { self.slot } else { cycles },
                    latency: cycles + 4,
                    matrix: cycles,
                }
            }
        }
    }
}
