//! The cycle model: a wave alone on its SIMD, issuing in order. `docs/emulator.md` has its table.

use wavec_isa::{Feature, Generation, Inst, ModFlags, Operand, Reg, Target};

use super::access::{Action, Space};
use super::counters::Queue;
use super::step::{Kind, Step};
use crate::hardware::alu::Type;
use crate::hardware::matrix::Matrix;

pub const TAKEN_BRANCH: u64 = 16;

/// Cycles from the end of an access's issue to its completion.
pub fn memory_latency(queue: Queue) -> u64 {
    match queue {
        Queue::Load | Queue::Store => 320,
        Queue::Lds | Queue::Scalar | Queue::StoreData => 20,
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// Cycles until the next instruction can issue.
    issue: u32,
    /// Cycles from the start of the issue until the result can be read.
    latency: u32,
    /// Cycles for which the matrix unit is taken.
    matrix: u32,
}

impl Cost {
    pub fn of(inst: &Inst, name: &str, kind: &Kind, target: Target) -> Cost {
        // Up to gfx9 a wave issues every fourth cycle, which also hides the ALUs' latency.
        let (slot, pass, scalar_delay, vector_delay) = if target.generation() >= Generation::Gfx10 {
            (1, target.wave_size() / 32, 1, 4)
        } else {
            (4, 4, 0, 0)
        };
        let plain = |issue: u32, delay: u32| Cost { issue, latency: issue + delay, matrix: 0 };
        match kind {
            _ if name == "s_delay_alu" => Cost::default(),
            _ if name == "s_nop" => plain(slot * (1 + (inst.mods.imm as u32 & 15)), 0),
            Kind::Scalar(op) if matches!(op.alu.src[0], Type::Float(_)) => plain(slot, 3 * scalar_delay),
            Kind::Scalar(_) | Kind::Control(_) => plain(slot, scalar_delay),
            Kind::Vector(_) if inst.mods.flags.contains(ModFlags::DUAL) => {
                Cost { issue: 0, ..plain(pass, vector_delay) }
            }
            Kind::Vector(_) if is_transcendental(name) && !name.contains("f64") && vector_delay > 0 => {
                plain(pass, 3 * pass + vector_delay + 2)
            }
            Kind::Vector(_) => plain(pass * slowdown(name, target), vector_delay),
            Kind::CrossLane(_) => plain(pass, vector_delay),
            Kind::Matrix(matrix) => {
                let cycles = matrix_cycles(matrix, target);
                let shares_the_alu = target.generation() >= Generation::Gfx10;
                Cost {
                    issue: if shares_the_alu { cycles } else { slot },
                    latency: cycles + 4,
                    matrix: cycles,
                }
            }
            Kind::Access(access) if matches!(access.space, Space::Scalar | Space::ScalarBuffer) => {
                plain(slot, 0)
            }
            Kind::Access(access) => {
                let parts =
                    if access.pair.is_some() || matches!(access.action, Action::Atomic(_)) { 2 } else { 1 };
                plain(pass * (1 + parts * access.size.div_ceil(4) as u32), 0)
            }
        }
    }
}

fn is_transcendental(name: &str) -> bool {
    ["_rcp_", "_rsq_", "_sqrt_", "_exp_f", "_log_", "_sin_", "_cos_", "_tanh_"]
        .iter()
        .any(|stem| name.contains(stem))
}

/// How many times longer than a 32-bit add a vector instruction takes.
fn slowdown(name: &str, target: Target) -> u32 {
    let double = match () {
        () if target.has(Feature::FullRate64Ops) => 1,
        () if target.has(Feature::HalfRate64Ops) => 2,
        () => 16,
    };
    let multiplies =
        (name.contains("mul") || name.contains("mad")) && !name.contains("24") && !name.contains("16");
    match () {
        () if name.contains("f64") => double * if is_transcendental(name) { 4 } else { 1 },
        () if is_transcendental(name) || multiplies && !name.contains("f32") => 4,
        () if name.ends_with("64") && !target.has(Feature::FullRate64Ops) => 2,
        () => 1,
    }
}

fn matrix_cycles(matrix: &Matrix, target: Target) -> u32 {
    let products = (matrix.blocks * matrix.size * matrix.size * matrix.depth) as u32;
    let per_cycle = match matrix.types[0].bits() {
        32.. => 32,
        _ if target.generation() == Generation::Gfx11 => 128,
        bits => 4096 / u32::from(bits),
    };
    (products / per_cycle).max(8)
}

#[derive(Debug)]
pub struct Clock {
    pub now: u64,
    /// When the wave last signalled a barrier.
    pub signalled: u64,
    ready: Vec<u64>,
    matrix_free: u64,
}

impl Default for Clock {
    fn default() -> Clock {
        Clock { now: 0, signalled: 0, ready: vec![0; Reg::COUNT], matrix_free: 0 }
    }
}

impl Clock {
    /// Issues an instruction once its sources are ready, and returns the cycles that this takes by itself.
    pub fn issue(&mut self, step: &Step) -> u64 {
        let Cost { issue, latency, matrix } = step.cost;
        // A chain of matrix instructions passes its accumulator on without delay.
        let forwarded =
            |first: Reg| matrix > 0 && matches!(step.inst.src[2], Operand::Reg(sum, _) if sum == first);
        for &(first, count) in step.reads.iter().filter(|read| !forwarded(read.0)) {
            self.now = self.ready[first.0.into()..][..count.into()]
                .iter()
                .fold(self.now, |now, &ready| now.max(ready));
        }
        if matrix > 0 {
            self.now = self.now.max(self.matrix_free);
            self.matrix_free = self.now + u64::from(matrix);
        }
        for &(first, count) in &step.writes {
            self.ready[first.0.into()..][..count.into()].fill(self.now + u64::from(latency));
        }
        self.now += u64::from(issue);
        issue.into()
    }

    pub fn stall_until(&mut self, cycle: u64) {
        self.now = self.now.max(cycle);
    }
}
