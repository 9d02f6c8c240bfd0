//! Register tuples and sets of registers.

use wavec_isa::{Inst, ModFlags, OpFlags, Operand, Reg, Variant};

/// Consecutive registers: at most 32, and none if `start == end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: u16,
    pub end: u16,
}

impl Span {
    /// No register has its number, so a table by register may be read there without a test.
    pub const EMPTY: Span = Span::new(Reg(255), 0);
    pub const EXEC: Span = Span::new(Reg::EXEC, 2);
    pub const VCC: Span = Span::new(Reg::VCC, 2);
    pub const M0: Span = Span::new(Reg::M0, 1);
    pub const SCC: Span = Span::new(Reg::SCC, 1);

    #[inline]
    pub const fn new(first: Reg, dwords: u8) -> Span {
        Span { start: first.0, end: first.0 + dwords as u16 }
    }

    #[inline]
    fn set_to(&mut self, operand: &Operand) {
        if let Operand::Reg(reg, dwords) = *operand
            && reg != Reg::NULL
        {
            // What lies outside the register files is left for the encoder to refuse.
            *self = Span::new(Reg(reg.0.min(Reg::COUNT as u16 - 1)), dwords.min(32));
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    #[inline]
    pub fn overlaps(self, other: Span) -> bool {
        self.start < other.end && other.start < self.end
    }

    #[inline]
    pub fn overlaps_any(self, others: &[Span]) -> bool {
        others.iter().any(|other| self.overlaps(*other))
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        !Reg(self.start).is_scalar()
    }

    #[inline]
    pub fn is_scalar(self) -> bool {
        !self.is_empty() && !self.is_vector()
    }

    /// A bit for each SGPR, and for the special registers up to `exec`.
    #[inline]
    pub fn scalar_bits(self) -> u128 {
        if self.start < 128 { u128::from(self.bits()) << self.start } else { 0 }
    }

    /// A bit for each register, shared with some others: spans overlap only if their digests do.
    #[inline]
    pub fn digest(self) -> u64 {
        // The low registers of each file are the busy ones, so the files start at different bits.
        self.bits().rotate_left((self.start + self.start / 256 * 24).into())
    }

    #[inline]
    pub fn registers(self) -> std::ops::Range<usize> {
        self.start.into()..self.end.into()
    }

    #[inline]
    fn bits(self) -> u64 {
        (1 << (self.end - self.start)) - 1
    }
}

/// The registers that an instruction names, slot by slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operands {
    pub dst: [Span; 2],
    /// With the result's old value, where the instruction keeps part of it.
    pub src: [Span; 4],
}

impl Operands {
    #[inline]
    pub fn of(inst: &Inst) -> Operands {
        let mut operands = Operands { dst: [Span::EMPTY; 2], src: [Span::EMPTY; 4] };
        operands.set_to(inst);
        operands
    }

    /// Fills in empty operands. Out of line they are written in place, which halves the work.
    #[inline(never)]
    fn set_to(&mut self, inst: &Inst) {
        let Operands { dst, src } = self;
        dst.iter_mut().zip(&inst.dst).for_each(|(span, operand)| span.set_to(operand));
        src.iter_mut().zip(&inst.src).for_each(|(span, operand)| span.set_to(operand));
        if dst[0].is_empty() {
            return;
        }
        if let Some(tied) = inst.op.info().shape.tied {
            src[usize::from(tied)] = dst[0];
        } else if dst[0].is_vector()
            && matches!(
                inst.mods.variant,
                Variant::Dpp { .. } | Variant::Dpp8 { .. } | Variant::Sdwa { dst_unused: 2, .. }
            )
        {
            src[3] = dst[0];
        }
    }
}

/// `exec`, `vcc`, `m0` and `scc`, where the instruction reads them without naming them.
#[inline]
pub fn implicit_reads(inst: &Inst) -> [Span; 4] {
    let mut flags = inst.op.info().flags;
    flags.set(
        OpFlags::READS_M0,
        flags.contains(OpFlags::READS_M0) || inst.mods.flags.intersects(ModFlags::LDS | ModFlags::GDS),
    );
    [
        (OpFlags::READS_EXEC, Span::EXEC),
        (OpFlags::READS_VCC, Span::VCC),
        (OpFlags::READS_M0, Span::M0),
        (OpFlags::READS_SCC, Span::SCC),
    ]
    .map(|(flag, span)| if flags.contains(flag) { span } else { Span::EMPTY })
}

/// `exec`, `m0` and `scc`, where the instruction writes them without naming them.
#[inline]
pub fn implicit_writes(inst: &Inst) -> [Span; 3] {
    let flags = inst.op.info().flags;
    [(OpFlags::WRITES_EXEC, Span::EXEC), (OpFlags::WRITES_M0, Span::M0), (OpFlags::WRITES_SCC, Span::SCC)]
        .map(|(flag, span)| if flags.contains(flag) { span } else { Span::EMPTY })
}

pub fn scalar_bits(spans: &[Span]) -> u128 {
    spans.iter().fold(0, |bits, span| bits | span.scalar_bits())
}

/// One word more than the registers need, so that a span may always touch two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet([u32; Reg::COUNT / 32 + 1]);

impl RegisterSet {
    #[inline]
    fn locate(span: Span) -> (usize, u64) {
        (usize::from(span.start / 32), span.bits() << (span.start % 32))
    }

    #[inline]
    pub fn insert(&mut self, span: Span) {
        let (word, bits) = RegisterSet::locate(span);
        self.0[word] |= bits as u32;
        self.0[word + 1] |= (bits >> 32) as u32;
    }

    #[inline]
    pub fn extend(&mut self, spans: &[Span]) {
        spans.iter().filter(|span| !span.is_empty()).for_each(|&span| self.insert(span));
    }

    #[inline]
    pub fn overlaps(&self, span: Span) -> bool {
        let (word, bits) = RegisterSet::locate(span);
        (self.0[word] & bits as u32) | (self.0[word + 1] & (bits >> 32) as u32) != 0
    }

    #[inline]
    pub fn overlaps_any(&self, spans: &[Span]) -> bool {
        spans.iter().any(|&span| !span.is_empty() && self.overlaps(span))
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    pub fn intersects(&self, other: &RegisterSet) -> bool {
        self.0.iter().zip(other.0).any(|(a, b)| a & b != 0)
    }

    /// True if that added a register.
    pub fn union_with(&mut self, other: &RegisterSet) -> bool {
        let before = *self;
        self.0.iter_mut().zip(other.0).for_each(|(a, b)| *a |= b);
        *self != before
    }
}
