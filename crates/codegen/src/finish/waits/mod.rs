//! Inserts the waits on memory counters, each as late and as weak as is safe.

mod events;
mod loops;
mod outstanding;

use wavec_isa::{Counter, Feature, Format, Generation, Op, OpFlags, Reg, Target, Wait};

pub use events::{for_each as for_each_event, is_gds, writes_lds_directly};

use super::flow::{Insertions, insert_until_stable};
use super::indexing::names_its_tuple;
use super::registers::{Operands, Span, implicit_reads, implicit_writes};
use super::stream::{Block, Stream, branch_target, is_call, plain};
use crate::mir::Waits;
use crate::mir::physical::Kind;
use events::{Events, Holds};
use outstanding::Outstanding;

/// Stands for all of LDS while a load into it is in flight. No register has this number.
const LDS_MEMORY: Span = Span::new(Reg(200), 1);

/// What a function drains when it starts and before it returns. Stores stay in flight.
const AT_BOUNDARIES: [Counter; 7] =
    [Counter::Load, Counter::Ds, Counter::Export, Counter::Sample, Counter::Bvh, Counter::Km, Counter::X];

const MESSAGE_DEALLOC_VGPRS: i32 = 3;
const MESSAGE_GS_DONE: i32 = 3;

fn boundary_wait() -> Wait {
    AT_BOUNDARIES.into_iter().fold(Wait::NONE, |wait, counter| wait.with(counter, 0))
}

pub fn insert(stream: &mut Stream) {
    let target = stream.target;
    let mut entry = Outstanding::default();
    if !stream.is_entry {
        assume_foreign_stores(target, &mut entry);
    }
    let loops = loops::summarize(stream);
    // Freeing VGPRs early pays only where they keep other waves from starting.
    let frees_vgprs = target.generation() >= Generation::Gfx11
        && target.occupancy(0, stream.usage.vgprs) < target.max_waves();
    insert_until_stable(stream, entry, |index, block, state, insertions| {
        let mut visit = Visit {
            target,
            frees_vgprs,
            state,
            insertions,
            wait: Wait::NONE,
            is_vccz_valid: false,
            is_fenced: false,
        };
        visit.block(
            block,
            block.succs.iter().filter(|&&succ| succ as usize > index).find_map(|succ| loops.get(succ)),
        );
    });
    for block in &mut stream.blocks {
        block.insts.retain(|inst| !matches!(inst.kind, Kind::Wait(_)));
    }
    if !stream.is_entry {
        let (mut wait, mut waits) = (boundary_wait(), Vec::new());
        wait.clear(Counter::X);
        wait.emit(target, |isa| waits.push(plain(isa, None)));
        stream.blocks[0].insts.splice(..0, waits);
    }
}

/// A caller or callee may have left stores in flight, where they have a counter of their own.
fn assume_foreign_stores(target: Target, state: &mut Outstanding) {
    if Counter::Store.max(target) > 0 {
        state.suspect(Counter::Store, Events::VECTOR | Events::SCRATCH_STORE);
    }
}

fn is_indexed_move(op: Op) -> bool {
    (Op::S_MOVRELD_B32..=Op::S_MOVRELSD_2_B32).contains(&op)
        || (Op::V_MOVRELD_B32..=Op::V_MOVRELSD_B32).contains(&op)
        || op == Op::V_SWAPREL_B32
}

struct Visit<'a> {
    target: Target,
    frees_vgprs: bool,
    state: &'a mut Outstanding,
    insertions: &'a mut Insertions,
    /// What the next instruction has to wait for.
    wait: Wait,
    is_vccz_valid: bool,
    /// The block has waited for LDS since its last barrier.
    is_fenced: bool,
}

impl Visit<'_> {
    fn block(&mut self, block: &Block, mut entered_loop: Option<&loops::Summary>) {
        for (index, inst) in block.insts.iter().enumerate() {
            if let Kind::Wait(kinds) = inst.kind {
                self.require_ordering(kinds);
                continue;
            }
            if branch_target(inst).is_some()
                && let Some(summary) = entered_loop.take()
            {
                summary.require_before(self.target, self.state, &mut self.wait);
            }
            let (isa, operands) = (&inst.isa, &inst.operands);
            let is_plain_valu = isa.op.format().is_valu()
                && !isa.op.has(OpFlags::WRITES_EXEC | OpFlags::READS_VCC | OpFlags::READS_M0);
            if !self.state.holds_nothing()
                && (!is_plain_valu
                    || self.state.holds_any(&operands.src)
                    || self.state.holds_any(&operands.dst))
            {
                self.require_registers(isa, operands);
            }
            if !is_plain_valu || operands.dst[0].overlaps(Span::EXEC) {
                self.require_for_effects(isa, operands);
            }
            // Nothing may come between the scales and their product.
            if isa.op.loads_scales()
                && let Some(product) = block.insts.get(index + 1)
            {
                self.require_registers(&product.isa, &product.operands);
            }
            self.flush(index);
            if self.target.generation() < Generation::Gfx10 {
                self.keep_vccz_valid(index, isa, operands);
            }
            if !is_plain_valu {
                self.record(index, isa, operands);
            }
        }
        if let Some(summary) = entered_loop {
            summary.require_before(self.target, self.state, &mut self.wait);
        }
        self.flush(block.insts.len());
    }

    #[inline]
    fn flush(&mut self, index: usize) {
        if self.wait != Wait::NONE {
            self.emit_wait(index);
        }
    }

    fn emit_wait(&mut self, index: usize) {
        let mut wait = std::mem::take(&mut self.wait);
        if self.state.translations_left(&wait).is_some_and(|left| Some(left) <= wait.get(Counter::X)) {
            wait.clear(Counter::X);
        }
        wait.emit(self.target, |inst| self.insertions.push(index, inst));
        self.state.apply(wait);
    }

    fn drain(&mut self, counter: Counter) {
        self.state.require_empty(&mut self.wait, counter.on(self.target));
    }

    /// The waits of the memory model, less those that have nothing to wait for.
    fn require_ordering(&mut self, kinds: Waits) {
        let counters = [
            (Waits::VECTOR_LOADS, Counter::Load),
            (Waits::VECTOR_LOADS, Counter::Sample),
            (Waits::VECTOR_LOADS, Counter::Bvh),
            (Waits::VECTOR_STORES, Counter::Store),
            (Waits::LDS, Counter::Ds),
            (Waits::SCALAR_LOADS, Counter::Km),
            (Waits::EXPORTS, Counter::Export),
        ];
        for (kind, counter) in counters {
            if kinds.contains(kind) && self.state.events(counter) != Events::GROUP_INVALIDATE {
                self.drain(counter);
            }
        }
        if kinds.contains(Waits::LDS) {
            self.is_fenced = true;
            self.state.require(self.target, &mut self.wait, |held| held.span == LDS_MEMORY);
        }
    }

    fn require_registers(&mut self, inst: &wavec_isa::Inst, operands: &Operands) {
        let (target, format) = (self.target, inst.op.format());
        let lds = if matches!(format, Format::Ds | Format::Flat) { LDS_MEMORY } else { Span::EMPTY };
        let ([a, b, c, d], [e, f, g, h]) = (operands.src, implicit_reads(inst));
        let ([u, v], [w, x, y]) = (operands.dst, implicit_writes(inst));
        let (mut reads, writes) = ([a, b, c, d, e, f, g, h, lds], [u, v, w, x, y]);
        if !self.state.holds_any(&reads) && !self.state.holds_any(&writes) {
            return;
        }
        // Loads of one kind write their results in order, and keep the other half of a register as it
        // is by then.
        let is_ordered_load = format.is_vmem()
            && !matches!(format, Format::Flat | Format::Image)
            && target.has(Feature::VmemWriteVgprInOrder)
            && !self.state.events(Counter::Load).contains(Events::IMAGE);
        if let Some(tied) =
            inst.op.info().shape.tied.filter(|_| is_ordered_load && !inst.op.has(OpFlags::ATOMIC))
        {
            reads[usize::from(tied)] = Span::EMPTY;
        }
        let before = self.wait.get(Counter::X);
        self.state.require(target, &mut self.wait, |held| {
            held.is_result && held.span.overlaps_any(&reads)
                || held.span.overlaps_any(&writes) && !(is_ordered_load && held.counter == Counter::Load)
        });
        // Vector memory translates its addresses in order.
        if format.is_vmem()
            && before.is_none()
            && let Some(count) = self.wait.get(Counter::X)
        {
            self.wait.clear(Counter::X);
            self.state.apply(Wait::NONE.with(Counter::X, count));
        }
    }

    fn require_for_effects(&mut self, inst: &wavec_isa::Inst, operands: &Operands) {
        let (target, op) = (self.target, inst.op);
        let writes_exec = op.has(OpFlags::WRITES_EXEC) || operands.dst[0].overlaps(Span::EXEC);
        if writes_exec && self.state.events(Counter::Export).intersects(Events::LATE_EXEC_READERS) {
            self.drain(Counter::Export);
        }
        // What was scheduled between a fence and its barrier finishes too, as in LLVM's code.
        if matches!(op, Op::S_BARRIER | Op::S_BARRIER_SIGNAL) && std::mem::take(&mut self.is_fenced) {
            self.drain(Counter::Ds);
        }
        let has_scalar_loads = self.state.events(Counter::Km.on(target)).contains(Events::SCALAR);
        match op {
            Op::S_SETPC_B64 => AT_BOUNDARIES.into_iter().for_each(|counter| self.drain(counter)),
            // The callee drains the other counters.
            _ if is_call(op) => self.drain(Counter::X),
            Op::S_BARRIER
                if !target.has(Feature::BackOffBarrier) && !target.has(Feature::AutoWaitcntBeforeBarrier) =>
            {
                AT_BOUNDARIES.into_iter().chain([Counter::Store]).for_each(|counter| self.drain(counter));
            }
            Op::S_SENDMSG | Op::S_SENDMSGHALT
                if target.generation() < Generation::Gfx11 && inst.mods.imm & 15 == MESSAGE_GS_DONE =>
            {
                self.drain(Counter::Load);
            }
            Op::S_CBRANCH_VCCZ | Op::S_CBRANCH_VCCNZ
                if has_scalar_loads && target.generation() < Generation::Gfx8 =>
            {
                self.drain(Counter::Km);
            }
            // An indexed move of inline assembly may reach any register.
            _ if op == Op::S_SET_GPR_IDX_ON || is_indexed_move(op) && !names_its_tuple(inst) => {
                self.state.require(target, &mut self.wait, |_| true)
            }
            _ if events::is_untracked_invalidate(op) => self.drain(Counter::Load),
            _ if op.format().is_vmem() && op.has(OpFlags::STORE) => {
                // The store must not overtake a scalar load of the same bytes.
                if has_scalar_loads && op.format() != Format::Scratch {
                    self.drain(Counter::Km);
                }
                // An atomic must not be replayed along with an earlier access.
                if op.has(OpFlags::ATOMIC) {
                    self.drain(Counter::X);
                }
            }
            _ if op.format() == Format::Ds
                && is_gds(inst)
                && self.state.events(Counter::Ds).contains(Events::GDS) =>
            {
                self.drain(Counter::Ds);
            }
            _ => {}
        }
    }

    /// Before gfx10 only a write of all of `vcc` updates `vccz`, and before gfx8 a scalar load spoils it.
    fn keep_vccz_valid(&mut self, index: usize, inst: &wavec_isa::Inst, operands: &Operands) {
        let loads_spoil = self.target.generation() < Generation::Gfx8;
        if matches!(inst.op, Op::S_CBRANCH_VCCZ | Op::S_CBRANCH_VCCNZ) && !self.is_vccz_valid {
            let vcc = wavec_isa::Operand::Reg(Reg::VCC, 2);
            self.insertions.push(index, wavec_isa::Inst::new(Op::S_MOV_B64, &[vcc], &[vcc]));
            self.is_vccz_valid = true;
        } else if loads_spoil && inst.op.format() == Format::Smem {
            self.is_vccz_valid = false;
        } else if Span::VCC.overlaps_any(&operands.dst) {
            let is_spoiled = loads_spoil && self.state.events(Counter::Ds).contains(Events::SCALAR);
            self.is_vccz_valid = operands.dst.contains(&Span::VCC) && !is_spoiled;
        }
    }

    fn record(&mut self, index: usize, inst: &wavec_isa::Inst, operands: &Operands) {
        let (target, state) = (self.target, &mut *self.state);
        if matches!(inst.op.format(), Format::Sopp | Format::Sopk)
            && let Some(wait) = Wait::of(target, inst)
        {
            return state.apply(wait);
        }
        if is_call(inst.op) {
            state.apply(boundary_wait());
            return assume_foreign_stores(target, state);
        }
        let stores = state.events(Counter::Store);
        if inst.op == Op::S_ENDPGM
            && self.frees_vgprs
            && !stores.is_empty()
            && !stores.contains(Events::SCRATCH_STORE)
        {
            if !target.has(Feature::Gfx1250Insts) {
                self.insertions.push(index, wavec_isa::Inst::with_imm(Op::S_NOP, 0));
            }
            self.insertions.push(index, wavec_isa::Inst::with_imm(Op::S_SENDMSG, MESSAGE_DEALLOC_VGPRS));
        }
        events::for_each(target, inst, |counter, events, holds| {
            let counter = counter.on(target);
            // The hardware drains translations whenever it turns from scalar to vector memory or back.
            if counter == Counter::X && !events.contains(state.events(counter)) {
                state.apply(Wait::NONE.with(counter, 0));
            }
            if events.intersects(Events::INVALIDATE | Events::GROUP_INVALIDATE) {
                state.suspect(counter, events)
            } else {
                state.raise(counter, events)
            }
            match holds {
                Holds::Nothing => {}
                Holds::Results => {
                    let lds = if writes_lds_directly(inst) { LDS_MEMORY } else { Span::EMPTY };
                    let scc = if inst.op.has(OpFlags::WRITES_SCC) { Span::SCC } else { Span::EMPTY };
                    state.hold_latest(counter, &[operands.dst[0], operands.dst[1], lds, scc], true);
                }
                Holds::VectorSources => state.hold_latest(counter, &operands.src, false),
                Holds::Data => state.hold_latest(counter, &operands.src[2..3], false),
                Holds::Sources => {
                    state.hold_latest(counter, &operands.src, false);
                    state.hold_latest(counter, &implicit_reads(inst), false);
                }
            }
        });
        // These must finish before anything else issues.
        let is_precise = target.has(Feature::PreciseMemory) && inst.op.has(OpFlags::LOAD | OpFlags::STORE);
        if is_precise || events::is_always_gds(inst.op) {
            AT_BOUNDARIES.into_iter().chain([Counter::Store]).for_each(|counter| self.drain(counter));
        }
    }
}
