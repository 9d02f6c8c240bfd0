//! Moves ALU instructions a few places forward: into a slot where the next one would stall or need an
//! `s_nop`, or beside one with which they form a `v_dual` pair.
//!
//! The scheduler could not see the copies and the registers that these depend on. This pass runs after
//! the waits are placed, and never moves an instruction across one.

use wavec_isa::{
    Feature, Format, Generation, IssueClass, ModFlags, OpFlags, Operand, Reg, Target, Variant, can_pair,
    can_pair_long, dual_roles,
};

use super::registers::{Operands, RegisterSet, Span};
use super::shrink::swapped;
use super::stream::Stream;
use crate::mir::physical::{Inst, Kind};

/// How many instructions ahead one is looked for.
const WINDOW: usize = 12;

/// What the search needs of an instruction, kept small.
#[derive(Clone, Copy)]
struct Candidate {
    /// With `scc` and the implied `vcc`.
    operands: Operands,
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
    let mut clock = Clock { now: 0, writes: [(0, 0); Reg::COUNT] };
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
            let is_paired = window.candidates[0].can_be_y && window.pair(target, &clock, start);
            if is_paired {
                start = clock.start_of(&window.candidates[0]).max(clock.start_of(&window.candidates[1]));
            }
            let issued = &candidates[index..][..1 + usize::from(is_paired)];
            clock.issue(issued, start);
            index += issued.len();
        }
    }
}

impl Candidate {
    fn of(target: Target, inst: &Inst) -> Candidate {
        const ORDERED: OpFlags = OpFlags::WRITES_EXEC
            .union(OpFlags::SIDE_EFFECTS)
            .union(OpFlags::READS_M0)
            .union(OpFlags::WRITES_M0);
        let (isa, info) = (&inst.isa, inst.isa.op.info());
        let (mut operands, (can_be_x, can_be_y)) = (Operands::of(isa), dual_roles(target, isa));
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
        let latency = operands.dst.map(|result| match info.class {
            _ if !is_alu => 0,
            IssueClass::Salu => 1 + u8::from(is_rdna),
            IssueClass::Trans if is_rdna => 10,
            _ if is_rdna => 5,
            _ if info.flags.contains(OpFlags::DOT) => 4,
            _ if result.is_scalar() => 3,
            IssueClass::Trans => 2,
            _ => 1 + u8::from(info.format == Format::Vop3p),
        });
        let distance = if matches!(isa.mods.variant, Variant::Dpp { .. }) { 3 } else { 0 };
        let may_stall = is_rdna || info.format.is_valu();
        Candidate { operands, latency, distance, may_stall, can_be_x, can_be_y, is_fence }
    }
}

/// Counts issue slots, roughly, in layout order.
struct Clock {
    now: u32,
    /// For the first register of each result: its slot, and its latency.
    writes: [(u32, u8); Reg::COUNT],
}

impl Clock {
    #[inline]
    fn start_of(&self, candidate: &Candidate) -> u32 {
        let sources = candidate.operands.src.iter().filter(|span| candidate.may_stall && !span.is_empty());
        sources.fold(self.now, |start, span| {
            let (slot, latency) = self.writes[usize::from(span.start)];
            start.max(slot + u32::from(latency.max(candidate.distance)))
        })
    }

    fn issue(&mut self, candidates: &[Candidate], start: u32) {
        for candidate in candidates {
            for (span, latency) in candidate.operands.dst.into_iter().zip(candidate.latency) {
                let registers = usize::from(span.start)..usize::from(span.end.min(span.start + 2));
                self.writes.get_mut(registers).unwrap_or_default().fill((start, latency));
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
    /// The later instructions that do not depend on any before them, with their positions. They may
    /// still overwrite a source of the first one.
    fn independent(&self) -> impl Iterator<Item = (usize, &Candidate)> {
        let (mut read, mut written) = (RegisterSet::default(), RegisterSet::default());
        written.extend(&self.candidates[0].operands.dst);
        let later =
            self.candidates.iter().enumerate().take(WINDOW).take_while(|(_, next)| !next.is_fence).skip(1);
        later.filter(move |(_, next)| {
            let Operands { dst, src } = &next.operands;
            let is_free = !written.overlaps_any(src) && !written.overlaps_any(dst) && !read.overlaps_any(dst);
            read.extend(src);
            written.extend(dst);
            is_free
        })
    }

    fn overwrites_first(&self, candidate: &Candidate) -> bool {
        candidate.operands.dst.iter().any(|span| span.overlaps_any(&self.candidates[0].operands.src))
    }

    fn move_forward(&mut self, from: usize, to: usize) {
        self.insts[to..=from].rotate_right(1);
        self.candidates[to..=from].rotate_right(1);
    }

    /// Puts first an instruction that can start sooner, if there is one, and returns the first one's start.
    fn fill_stall(&mut self, clock: &Clock, stalled_start: u32) -> u32 {
        let mut best = (0, stalled_start);
        for (at, candidate) in self.independent().filter(|(_, candidate)| !self.overwrites_first(candidate)) {
            best = std::cmp::min_by_key(best, (at, clock.start_of(candidate)), |choice| choice.1);
            if best.1 == clock.now {
                break;
            }
        }
        self.move_forward(best.0, 0);
        best.1
    }

    /// Brings a partner alongside the first instruction, if one would not hold it up.
    fn pair(&mut self, target: Target, clock: &Clock, start: u32) -> bool {
        let first = self.candidates[0];
        let found = self.independent().find_map(|(at, second)| {
            // Y may overwrite a source of X, but not the other way round.
            let may_join = second.can_be_y
                && ((second.operands.dst[0].start ^ first.operands.dst[0].start) & 1 != 0
                    || target.has(Feature::Gfx1250Insts))
                && (first.can_be_x || second.can_be_x && !self.overwrites_first(second))
                && clock.start_of(second) <= start + 1;
            may_join.then(|| Some((at, arrange(target, &self.insts[0].isa, &self.insts[at].isa)?))).flatten()
        });
        let Some((at, pair)) = found else { return false };
        (self.insts[0].isa, self.insts[at].isa) = pair;
        self.move_forward(at, usize::from(first.can_be_x));
        let is_long = !can_pair(target, &pair.0, &pair.1);
        self.insts[0].isa.mods.flags |= ModFlags::DUAL;
        self.insts[0].isa.mods.flags.set(ModFlags::LONG, is_long);
        true
    }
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
        .or_else(|| can_pair_long(target, a, b).then_some((*a, *b)))
}
