//! Joins independent VALU instructions into `v_dual` pairs.
//!
//! It runs after the waits are placed and never moves an instruction across one.

use wavec_isa::{Feature, IssueClass, ModFlags, OpFlags, Operand, Target, can_pair, dual_roles};

use super::registers::{Operands, RegisterSet, Span};
use super::shrink::swapped;
use super::stream::Stream;
use crate::mir::physical::Inst;

/// How many instructions ahead a partner is looked for.
const WINDOW: usize = 12;
/// The cycles from the issue of a VALU instruction to that of one which reads its result.
const LATENCY: u32 = 5;

/// What the search needs of an instruction, kept small.
#[derive(Clone, Copy)]
struct Candidate {
    operands: Operands,
    can_be_x: bool,
    can_be_y: bool,
    /// Nothing may move across it.
    is_fence: bool,
}

pub fn pair(stream: &mut Stream) {
    let target = stream.target;
    if !target.has(Feature::Vopd) || target.wave_size() != 32 {
        return;
    }
    let (mut candidates, mut clock) = (Vec::new(), Clock { now: 0, ready: [0; 256] });
    for block in &mut stream.blocks {
        candidates.clear();
        candidates.extend(block.insts.iter().map(|inst| Candidate::of(target, &inst.isa)));
        let mut index = 0;
        while index < candidates.len() {
            let is_paired = candidates[index].can_be_y
                && pair_first(target, &mut block.insts[index..], &mut candidates[index..], &clock);
            let issued = &candidates[index..][..1 + usize::from(is_paired)];
            clock.issue(issued);
            index += issued.len();
        }
    }
}

impl Candidate {
    fn of(target: Target, inst: &wavec_isa::Inst) -> Candidate {
        const ORDERED: OpFlags = OpFlags::WRITES_EXEC.union(OpFlags::SIDE_EFFECTS).union(OpFlags::READS_M0);
        let (mut operands, (can_be_x, can_be_y)) = (Operands::of(inst), dual_roles(target, inst));
        let is_alu = matches!(
            inst.op.info().class,
            IssueClass::Salu
                | IssueClass::Valu
                | IssueClass::QuarterRate
                | IssueClass::Trans
                | IssueClass::Double
        );
        if inst.op.has(OpFlags::READS_VCC) {
            operands.src[3] = Span::VCC;
        }
        let is_fence = !is_alu || inst.op.has(ORDERED) || Span::EXEC.overlaps_any(&operands.dst);
        Candidate { operands, can_be_x, can_be_y, is_fence }
    }
}

/// When each VGPR is ready, roughly, so that pairing does not pull a stall forward.
struct Clock {
    now: u32,
    ready: [u32; 256],
}

impl Clock {
    fn start_of(&self, candidate: &Candidate) -> u32 {
        let sources = candidate.operands.src.iter().filter(|span| span.is_vector());
        sources.fold(self.now, |start, span| start.max(self.ready[usize::from(span.start % 256)]))
    }

    fn issue(&mut self, candidates: &[Candidate]) {
        let start = candidates.iter().map(|candidate| self.start_of(candidate)).fold(0, u32::max);
        for candidate in candidates.iter().filter(|candidate| candidate.operands.dst[0].is_vector()) {
            self.ready[usize::from(candidate.operands.dst[0].start % 256)] = start + LATENCY;
        }
        self.now = start + 1;
    }
}

/// Looks for a partner of the first instruction and, if there is one, brings it alongside.
fn pair_first(target: Target, insts: &mut [Inst], candidates: &mut [Candidate], clock: &Clock) -> bool {
    let first = candidates[0];
    let (mut read, mut written) = (RegisterSet::default(), RegisterSet::default());
    written.insert(first.operands.dst[0]);
    let latest_start = clock.start_of(&first) + 1;
    for (at, second) in
        candidates.iter().enumerate().take(WINDOW).skip(1).take_while(|(_, next)| !next.is_fence)
    {
        let Operands { dst, src } = &second.operands;
        let may_join = second.can_be_y
            && (dst[0].start ^ first.operands.dst[0].start) & 1 != 0
            && !written.overlaps_any(src)
            && !written.overlaps(dst[0])
            && !read.overlaps(dst[0])
            && (at == 1 || clock.start_of(second) <= latest_start);
        // Y may overwrite a source of X, but not the other way round.
        let keeps_order = first.can_be_x;
        if may_join
            && (keeps_order || second.can_be_x && !dst[0].overlaps_any(&first.operands.src))
            && let Some(pair) = arrange(target, &insts[0].isa, &insts[at].isa)
        {
            (insts[0].isa, insts[at].isa) = pair;
            insts[1..=at].rotate_right(1);
            candidates[1..=at].rotate_right(1);
            if !keeps_order {
                insts.swap(0, 1);
            }
            insts[0].isa.mods.flags |= ModFlags::DUAL;
            return true;
        }
        read.extend(src);
        written.extend(dst);
    }
    false
}

/// The two instructions, with the sources of one exchanged if that avoids a bank conflict.
fn arrange(
    target: Target,
    a: &wavec_isa::Inst,
    b: &wavec_isa::Inst,
) -> Option<(wavec_isa::Inst, wavec_isa::Inst)> {
    let commuted = |inst: &wavec_isa::Inst| {
        let reads_vgpr = matches!(inst.src[0], Operand::Reg(reg, _) if reg.is_vgpr());
        swapped(target, inst)
            .filter(|other| reads_vgpr && dual_roles(target, other) == dual_roles(target, inst))
    };
    if can_pair(target, a, b) {
        return Some((*a, *b));
    }
    (commuted(b).filter(|b| can_pair(target, a, b)).map(|b| (*a, b)))
        .or_else(|| commuted(a).filter(|a| can_pair(target, a, b)).map(|a| (a, *b)))
}
