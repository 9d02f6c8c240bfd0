//! Runs the waves of a workgroup, instruction by instruction and barrier by barrier.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use wavec_isa::{Inst, Operand, Reg, Target, decode};

use super::address::Storage;
use super::code_object::CodeObject;
use super::control::Control;
use super::cross_lane::multiply;
use super::step::{Bundle, Kind, Step};
use super::wave::{Allocation, State, Wave, defined};
use super::{Sample, Stats};
use crate::dispatch::Buffer;
use crate::hardware::alu::Bits;
use crate::hardware::lanes::lanes_of;
use crate::memory::Memory;
use crate::{Fault, FaultKind};

/// Instructions that a wave runs before the next has its turn, so that one may spin on another.
const TIME_SLICE: u32 = 4096;

pub struct Executor<'a> {
    code: &'a CodeObject,
    target: Target,
    allocation: Allocation,
    base: u64,
    step_limit: u64,
    decoded: FxHashMap<u64, (Bundle, Sample)>,
    stats: Stats,
}

impl<'a> Executor<'a> {
    pub fn new(
        code: &'a CodeObject,
        target: Target,
        allocation: Allocation,
        base: u64,
        step_limit: u64,
    ) -> Self {
        Executor {
            code,
            target,
            allocation,
            base,
            step_limit,
            decoded: FxHashMap::default(),
            stats: Stats::default(),
        }
    }

    pub fn finish(mut self) -> Stats {
        self.stats.profile = self.decoded.into_values().map(|(_, sample)| sample).collect();
        self.stats.profile.sort_by_key(|sample| sample.address);
        self.stats
    }

    pub fn run_group(
        &mut self,
        waves: &mut [Wave],
        memory: &mut Memory,
        lds: &mut Buffer,
    ) -> Result<(), Fault> {
        let mut storage = Storage { target: self.target, memory, lds };
        while waves.iter().any(|wave| wave.state != State::Finished) {
            for (index, wave) in waves.iter_mut().enumerate() {
                self.run_wave(wave, &mut storage).map_err(|fault| fault.at(format!("in wave {index}")))?;
            }
            self.release_barrier(waves);
        }
        self.stats.waves += waves.len() as u64;
        self.stats.cycles += waves.iter().map(|wave| wave.clock.now).sum::<u64>();
        Ok(())
    }

    /// A barrier does not wait for waves that have ended.
    fn release_barrier(&mut self, waves: &mut [Wave]) {
        let alive = || waves.iter().filter(|wave| wave.state != State::Finished);
        let Some(completed) = alive().map(|wave| wave.barrier_signals).min() else { return };
        let last_signal =
            alive().filter(|wave| wave.barrier_signals == completed).map(|wave| wave.clock.signalled).max();
        for wave in waves
            .iter_mut()
            .filter(|wave| wave.state == State::AtBarrier && wave.barrier_signals == completed)
        {
            let before = wave.clock.now;
            wave.clock.stall_until(last_signal.unwrap_or(0));
            wave.state = State::Running;
            if let Some((_, sample)) = self.decoded.get_mut(&wave.pc.wrapping_sub(4)) {
                sample.cycles += wave.clock.now - before;
                sample.stall_cycles += wave.clock.now - before;
            }
        }
    }

    fn run_wave(&mut self, wave: &mut Wave, storage: &mut Storage) -> Result<(), Fault> {
        for _ in 0..TIME_SLICE {
            if wave.state != State::Running {
                break;
            }
            let pc = wave.pc;
            self.advance(wave, storage, true).map_err(|fault| fault.at(self.describe(pc)))?;
        }
        Ok(())
    }

    fn advance(&mut self, wave: &mut Wave, storage: &mut Storage, may_swap: bool) -> Result<(), Fault> {
        if self.stats.instructions >= self.step_limit {
            let message =
                format!("the launch has not ended after {} instructions, its `step_limit`", self.step_limit);
            return Err(Fault::new(FaultKind::Endless, message));
        }
        self.stats.instructions += 1;
        let (bundle, sample) = match self.decoded.entry(wave.pc) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let bytes = self.code.code_at(wave.pc).filter(|_| wave.pc.is_multiple_of(4));
                let bytes =
                    bytes.ok_or_else(|| Fault::new(FaultKind::OutOfBounds, "the wave has left the code"))?;
                entry.insert((
                    Bundle::new(bytes, self.target, self.allocation)?,
                    Sample { address: wave.pc, ..Sample::default() },
                ))
            }
        };
        let swap = bundle
            .swaps
            .filter(|_| may_swap)
            .map(|pair| (pair, (0..wave.size).map(|lane| pair.map(|side| wave.read(side, lane))).collect()));
        let start = wave.clock.now;
        sample.executions += 1;
        sample.active_lanes += u64::from(wave.lane_mask(Reg::EXEC).value.count_ones());
        wave.counters.begin_instruction(wave.pc);
        wave.pc += bundle.size;
        let mut issue = 0;
        for step in [&bundle.first].into_iter().chain(bundle.second.as_deref()) {
            step.reads.iter().try_for_each(|&(first, count)| wave.counters.check_read(first, count))?;
            step.writes
                .iter()
                .try_for_each(|&(first, count)| wave.counters.check_write(first, count, step.result_queue))?;
            issue += wave.clock.issue(step);
        }
        execute(&bundle.first, bundle.second.as_deref(), wave, storage, self.base)?;
        sample.cycles += wave.clock.now - start;
        let stall = wave.clock.now - start - issue;
        sample.stall_cycles += stall;
        if let Some((_, access)) = wave.counters.awaited().and_then(|address| self.decoded.get_mut(&address))
        {
            access.caused_stall_cycles += stall;
        }
        if wave.end == Some(wave.pc) {
            wave.state = State::Finished;
        }
        swap.map_or(Ok(()), |(pair, before)| self.finish_swap(pair, before, wave, storage))
    }

    /// Xor by xor, an undefined side would spoil the other one, which in truth comes through whole.
    fn finish_swap(
        &mut self,
        pair: [Operand; 2],
        before: Vec<[Bits; 2]>,
        wave: &mut Wave,
        storage: &mut Storage,
    ) -> Result<(), Fault> {
        let is_scalar = matches!(pair[0], Operand::Reg(first, _) if first.is_scalar());
        self.advance(wave, storage, false)?;
        self.advance(wave, storage, false)?;
        for lane in lanes_of(if is_scalar { 1 } else { wave.exec()? }) {
            wave.write(pair[0], lane, before[lane][1]);
            wave.write(pair[1], lane, before[lane][0]);
        }
        Ok(())
    }

    fn describe(&self, pc: u64) -> String {
        let symbol = self
            .code
            .function_at(pc)
            .map(|symbol| format!(" ({}+{:#x})", symbol.name, pc - symbol.range.start));
        let text = disassemble(self.code, self.target, pc).map(|text| format!(": {text}"));
        format!("at {pc:#x}{}{}", symbol.unwrap_or_default(), text.unwrap_or_default())
    }
}

/// The instruction at an address, as assembly.
pub fn disassemble(code: &CodeObject, target: Target, address: u64) -> Option<String> {
    let decoded = decode(target, code.code_at(address)?).ok()?;
    let mut text = String::new();
    match &decoded.partner {
        Some(partner) => wavec_isa::print_dual(target, &decoded.inst, partner, None, &mut text),
        None => wavec_isa::print(target, &decoded.inst, None, &mut text),
    }
    Some(text)
}

fn execute(
    step: &Step,
    second: Option<&Step>,
    wave: &mut Wave,
    storage: &mut Storage,
    base: u64,
) -> Result<(), Fault> {
    let inst = &step.inst;
    match &step.kind {
        Kind::Scalar(op) => op.execute(inst, wave),
        Kind::Vector(op) => {
            let moved = if wave.indexed_operands == 0 { None } else { Some(indexed(inst, wave)?) };
            let inst = moved.as_ref().unwrap_or(inst);
            let results = op.compute(inst, wave)?;
            if let Some(Step { kind: Kind::Vector(op), inst, .. }) = second {
                op.commit(inst, &op.compute(inst, wave)?, wave);
            }
            op.commit(inst, &results, wave);
        }
        Kind::CrossLane(op) => op.execute(inst, wave)?,
        Kind::Matrix(matrix) => multiply(matrix, inst, None, wave),
        Kind::Control(_) if let Some(Step { kind: Kind::Matrix(matrix), inst: product, .. }) = second => {
            multiply(matrix, product, Some(inst), wave)
        }
        Kind::Access(access) => access.execute(inst, wave, storage)?,
        Kind::Control(Control::InvalidateScalarCache) => storage.memory.forget_stores(),
        Kind::Control(control) => control.execute(inst, wave, base)?,
    }
    Ok(())
}

/// The instruction with its VGPRs moved by the index of `s_set_gpr_idx_on`.
fn indexed(inst: &Inst, wave: &Wave) -> Result<Inst, Fault> {
    let index = defined(wave.scalar(Reg::M0, 1).map(|bits| bits & 0xff), "the register index")?;
    let mut moved = *inst;
    for (slot, operand) in moved.src[..3].iter_mut().chain(&mut moved.dst[..1]).enumerate() {
        if wave.indexed_operands >> slot & 1 != 0
            && matches!(operand, Operand::Reg(first, _) if first.is_vgpr())
        {
            *operand = wave.relative(*operand, index)?.unwrap_or_default();
        }
    }
    Ok(moved)
}
