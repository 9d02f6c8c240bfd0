//! Moves ALU instructions a few places forward: into a slot where the next one would stall or need an
//! `s_nop`, or beside one with which they form a `v_dual` pair.
//!
//! The scheduler could not see the copies and the registers that these depend on. This pass runs after
//! the waits are placed, and never moves an instruction across one.

use wavec_isa::{
    Feature, Format, Generation, IssueClass, ModFlags, OpFlags, Operand, Reg, Target, Variant, can_pair,
    can_pair_long, dual_roles,
};

use super::registers::{Operands, Span};
use super::shrink::swapped;
use super::stream::{Inst, Stream};
use crate::mir::physical::Kind;

/// How many instructions ahead one is looked for.
const WINDOW: usize = 12;

/// What the search needs of an instruction, kept small.
#[derive(Clone, Copy)]
struct Candidate {
    /// With `scc` and the implied `vcc`.
    operands: Operands,
    /// The digests of the sources and of the results.
    reads: u64,
    writes: u64,
    /// The issue slots until each result can be read.
    latency: [u8; 2],
    /// The fewest issue slots between the write of a source and this instruction.
    distance: u8,
    /// It waits for its sources, at a cost.
    may_stall: bool,
    can_be_x: bool,
    can_be_y: bool,
    /// Nothing may move across it.
    is_fence: bool,
}

pub fn reorder(stream: &mut Stream) {
    let target = stream.target;
    if target.generation() < Generation::Gfx10 && !target.has(Feature::Gfx940Insts) {
        return;
    }
    let mut candidates = Vec::new();
    let mut clock = Clock { now: 0, writes: [[0; 2]; Reg::COUNT + 1] };
    for block in &mut stream.blocks {
        candidates.clear();
        candidates.extend(block.insts.iter().map(|inst| Candidate::of(target, inst)));
        let mut index = 0;
        while index < candidates.len() {
            let mut window =
                Window { insts: &mut block.insts[index..], candidates: &mut candidates[index..] };
            let mut start = clock.start_of(&window.candidates[0]);
            if start > clock.now {
                start = window.fill_stall(&clock, start);
            }
            if window.candidates[0].can_be_y && window.pair(target, &clock, start) {
                start = clock.start_of(&window.candidates[0]).max(clock.start_of(&window.candidates[1]));
                clock.issue(&candidates[index], start);
                index += 1;
            }
            clock.issue(&candidates[index], start);
            index += 1;
        }
    }
}

impl Candidate {
    #[inline]
    fn of(target: Target, inst: &Inst) -> Candidate {
        const ORDERED: OpFlags = OpFlags::WRITES_EXEC
            .union(OpFlags::SIDE_EFFECTS)
            .union(OpFlags::READS_M0)
            .union(OpFlags::WRITES_M0);
        let (isa, info) = (&inst.isa, inst.isa.op.info());
        let mut operands = inst.operands;
        if info.flags.intersects(OpFlags::READS_VCC | OpFlags::READS_SCC) {
            operands.src[3] = if info.flags.contains(OpFlags::READS_VCC) { Span::VCC } else { Span::SCC };
        }
        if info.flags.contains(OpFlags::WRITES_SCC) {
            operands.dst[1] = Span::SCC;
        }
        let is_alu = matches!(
            info.class,
            IssueClass::Salu
                | IssueClass::Valu
                | IssueClass::QuarterRate
                | IssueClass::Trans
                | IssueClass::Double
        );
        let is_fence = !is_alu
            || isa.op.loads_scales()
            || info.flags.intersects(ORDERED)
            || operands.dst[0].overlaps(Span::EXEC)
            || matches!(inst.kind, Kind::Address { .. });
        // RDNA stalls by itself. On gfx940 the slots are those that the hazards ask for.
        let is_rdna = target.generation() >= Generation::Gfx10;
        let latency = |result: Span| match info.class {
            _ if !is_alu => 0,
            IssueClass::Salu => 1 + u8::from(is_rdna),
            IssueClass::Trans if is_rdna => 10,
            _ if is_rdna => 5,
            _ if info.flags.contains(OpFlags::DOT) => 4,
            _ if result.is_scalar() => 3,
            IssueClass::Trans => 2,
            _ => 1 + u8::from(info.format == Format::Vop3p),
        };
        let latency = [latency(operands.dst[0]), latency(operands.dst[1])];
        let distance = if matches!(isa.mods.variant, Variant::Dpp { .. }) { 3 } else { 0 };
        let may_stall = is_rdna || info.format.is_valu();
        let digest = |spans: &[Span]| {
            spans.iter().filter(|span| !span.is_empty()).fold(0, |digest, span| digest | span.digest())
        };
        // No search looks at a fence.
        let (reads, writes, (can_be_x, can_be_y)) = match is_fence {
            true => (0, 0, (false, false)),
            false => (digest(&operands.src), digest(&operands.dst), dual_roles(target, isa)),
        };
        Candidate { operands, reads, writes, latency, distance, may_stall, can_be_x, can_be_y, is_fence }
    }

    #[inline]
    fn writes_source_of(&self, other: &Candidate) -> bool {
        self.writes & other.reads != 0 && self.writes_any(&other.operands.src)
    }

    #[inline]
    fn writes_result_of(&self, other: &Candidate) -> bool {
        self.writes & other.writes != 0 && self.writes_any(&other.operands.dst)
    }

    #[inline]
    fn writes_any(&self, spans: &[Span]) -> bool {
        self.operands.dst.iter().any(|result| result.overlaps_any(spans))
    }
}

/// Counts issue slots, roughly, in layout order.
struct Clock {
    now: u32,
    /// For the first register of each result: its slot, and its latency.
    writes: [[u32; 2]; Reg::COUNT + 1],
}

impl Clock {
    #[inline]
    fn start_of(&self, candidate: &Candidate) -> u32 {
        if !candidate.may_stall {
            return self.now;
        }
        candidate.operands.src.iter().fold(self.now, |start, span| {
            let [slot, latency] = self.writes[usize::from(span.start)];
            start.max(slot + latency.max(candidate.distance.into()))
        })
    }

    #[inline]
    fn issue(&mut self, candidate: &Candidate, start: u32) {
        for (span, latency) in candidate.operands.dst.iter().zip(candidate.latency) {
            if !span.is_empty() {
                let second = (span.start + 1).min(span.end - 1);
                self.writes[usize::from(span.start)] = [start, latency.into()];
                self.writes[usize::from(second)] = [start, latency.into()];
            }
        }
        self.now = start + 1;
    }
}

/// The rest of a block, from the instruction that issues next.
struct Window<'a> {
    insts: &'a mut [Inst],
    candidates: &'a mut [Candidate],
}

impl Window<'_> {
    /// The later instructions that no fence holds back, with their positions.
    #[inline]
    fn ahead(&self) -> impl Iterator<Item = (usize, &Candidate)> {
        let reach = if self.candidates[0].is_fence { 1 } else { self.candidates.len().min(WINDOW) };
        (1..).zip(&self.candidates[1..reach]).take_while(|(_, next)| !next.is_fence)
    }

    /// True if the instruction depends on none before it. It may still overwrite a source of the first.
    #[inline]
    fn is_independent(&self, at: usize) -> bool {
        let later = &self.candidates[at];
        // The nearest one is the likeliest to be in the way.
        for (position, earlier) in self.candidates[..at].iter().enumerate().rev() {
            if earlier.writes_source_of(later)
                || earlier.writes_result_of(later)
                || later.writes_source_of(earlier) && position > 0
            {
                return false;
            }
        }
        true
    }

    fn move_forward(&mut self, from: usize, to: usize) {
        if from != to {
            move_last_to_front(&mut self.insts[to..=from]);
            move_last_to_front(&mut self.candidates[to..=from]);
        }
    }

    /// Puts first an instruction that can start sooner, if there is one, and returns the first one's start.
    fn fill_stall(&mut self, clock: &Clock, stalled_start: u32) -> u32 {
        let mut best = (0, stalled_start);
        for (at, candidate) in self.ahead() {
            if self.is_independent(at) && !candidate.writes_source_of(&self.candidates[0]) {
                best = std::cmp::min_by_key(best, (at, clock.start_of(candidate)), |choice| choice.1);
                if best.1 == clock.now {
                    break;
                }
            }
        }
        self.move_forward(best.0, 0);
        best.1
    }

    /// Brings a partner alongside the first instruction, if one would not hold it up.
    fn pair(&mut self, target: Target, clock: &Clock, start: u32) -> bool {
        let first = &self.candidates[0];
        let found = self.ahead().find_map(|(at, second)| {
            // Y may overwrite a source of X, but not the other way round.
            let may_join = second.can_be_y
                && ((second.operands.dst[0].start ^ first.operands.dst[0].start) & 1 != 0
                    || target.has(Feature::Gfx1250Insts))
                && (first.can_be_x || second.can_be_x && !second.writes_source_of(first))
                && self.is_independent(at)
                && clock.start_of(second) <= start + 1;
            may_join.then(|| Some((at, arrange(target, &self.insts[0].isa, &self.insts[at].isa)?))).flatten()
        });
        let Some((at, arrangement)) = found else { return false };
        let place = usize::from(first.can_be_x);
        match arrangement {
            Arrangement::CommuteFirst(commuted) => self.insts[0].replace(commuted),
            Arrangement::CommuteSecond(commuted) => self.insts[at].replace(commuted),
            Arrangement::Direct | Arrangement::Long => {}
        }
        self.move_forward(at, place);
        let flags = &mut self.insts[0].isa.mods.flags;
        flags.insert(ModFlags::DUAL);
        flags.set(ModFlags::LONG, matches!(arrangement, Arrangement::Long));
        true
    }
}

/// `rotate_right(1)`, without its search for the best way to rotate.
fn move_last_to_front<T: Copy>(items: &mut [T]) {
    let last = items[items.len() - 1];
    items.copy_within(..items.len() - 1, 1);
    items[0] = last;
}

/// How two instructions become a pair. Exchanging the sources of one can avoid a bank conflict.
enum Arrangement {
    Direct,
    CommuteFirst(wavec_isa::Inst),
    CommuteSecond(wavec_isa::Inst),
    Long,
}

fn arrange(target: Target, a: &wavec_isa::Inst, b: &wavec_isa::Inst) -> Option<Arrangement> {
    let commuted = |inst: &wavec_isa::Inst| {
        let reads_vgpr = matches!(inst.src[0], Operand::Reg(reg, _) if reg.is_vgpr());
        swapped(target, inst)
            .filter(|other| reads_vgpr && dual_roles(target, other) == dual_roles(target, inst))
    };
    if can_pair(target, a, b) {
        return Some(Arrangement::Direct);
    }
    (commuted(b).filter(|b| can_pair(target, a, b)).map(Arrangement::CommuteSecond))
        .or_else(|| commuted(a).filter(|a| can_pair(target, a, b)).map(Arrangement::CommuteFirst))
        .or_else(|| can_pair_long(target, a, b).then_some(Arrangement::Long))
}
