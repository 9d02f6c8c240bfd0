//! The registers and private memory of one wave.

use wavec_isa::{Operand, Reg};

use super::counters::Counters;
use super::shader::Export;
use super::timing::Clock;
use crate::dispatch::Buffer;
use crate::hardware::alu::{Bits, Mode};
use crate::hardware::matrix::Lanes;
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::{Fault, FaultKind};

pub const UNDEFINED: Bits = Bits { value: 0xcdcd_cdcd, undefined: 0xffff_ffff };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    AtBarrier,
    Finished,
}

/// How many registers of each kind a wave has.
#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    pub sgprs: u16,
    pub vgprs: u16,
    pub agprs: u16,
}

impl Allocation {
    pub fn holds(self, first: Reg, count: u8) -> bool {
        let limit = match first {
            _ if first.is_agpr() => self.agprs,
            _ if first.is_vgpr() => self.vgprs,
            _ if first.0 < Reg::VCC.0 => self.sgprs,
            _ => 256,
        };
        usize::from(first.0) < Reg::COUNT && first.index() + u16::from(count) <= limit
    }
}

#[derive(Debug)]
pub struct Wave {
    pub size: usize,
    /// Relative to the start of the code object.
    pub pc: u64,
    /// Where a function or a shader hands the wave to other code.
    pub end: Option<u64>,
    pub state: State,
    pub mode: Mode,
    /// The operands that `s_set_gpr_idx_on` makes relative: sources in bits 0-2, the result in bit 3.
    pub indexed_operands: u8,
    pub barrier_signals: u64,
    pub allocation: Allocation,
    pub counters: Counters,
    pub clock: Clock,
    /// Each lane's scratch, which grows on demand up to `scratch_size`.
    pub scratch: Vec<Buffer>,
    pub scratch_size: u32,
    /// Where this wave's part of the dispatch's scratch memory starts.
    pub scratch_offset: u32,
    /// Only a shader can export.
    pub exports: Option<Vec<Export>>,
    scalars: [Bits; 256],
    vectors: Vec<Lanes>,
}

impl Wave {
    pub fn new(size: usize, allocation: Allocation, counters: Counters) -> Wave {
        Wave {
            size,
            pc: 0,
            end: None,
            state: State::Running,
            mode: Mode::default(),
            indexed_operands: 0,
            barrier_signals: 0,
            allocation,
            counters,
            clock: Clock::default(),
            scratch: vec![Buffer::default(); size],
            scratch_size: 0,
            scratch_offset: 0,
            exports: None,
            scalars: [UNDEFINED; 256],
            vectors: vec![Lanes::UNDEFINED; usize::from(allocation.vgprs + allocation.agprs)],
        }
    }

    pub fn all_lanes(&self) -> u64 {
        u64::MAX >> (64 - self.size)
    }

    pub fn lane_mask(&self, register: Reg) -> Bits {
        self.scalar(register, (self.size / 32) as u8)
    }

    pub fn set_lane_mask(&mut self, register: Reg, mask: Bits) {
        self.set_scalar(register, (self.size / 32) as u8, mask);
    }

    /// The active lanes. Running under an undefined mask is a branch on an undefined value.
    pub fn exec(&self) -> Result<u64, Fault> {
        defined(self.lane_mask(Reg::EXEC), "the exec mask")
    }

    /// One or two scalar registers.
    #[inline]
    pub fn scalar(&self, register: Reg, dwords: u8) -> Bits {
        let index = usize::from(register.0);
        let is_zero = |mask: Bits| Bits { value: mask.nonzero().value ^ 1, ..mask.nonzero() };
        let aperture = |address: u64| Bits::defined(if dwords > 1 { address } else { address & 0xffff_ffff });
        match register {
            Reg::NULL => Bits::default(),
            Reg::SHARED_BASE => aperture(SHARED_APERTURE),
            Reg::SHARED_LIMIT => aperture(SHARED_APERTURE | 0xffff_ffff),
            Reg::PRIVATE_BASE => aperture(PRIVATE_APERTURE),
            Reg::PRIVATE_LIMIT => aperture(PRIVATE_APERTURE | 0xffff_ffff),
            Reg::VCCZ => is_zero(self.lane_mask(Reg::VCC)),
            Reg::EXECZ => is_zero(self.lane_mask(Reg::EXEC)),
            Reg::SCC => self.scalars[index].map(|bits| bits & 1),
            _ if dwords > 1 => {
                self.scalars[index].join(self.scalars[(index + 1) % 256].map(|bits| bits << 32))
            }
            _ => self.scalars[index],
        }
    }

    #[inline]
    pub fn set_scalar(&mut self, register: Reg, dwords: u8, bits: Bits) {
        if register != Reg::NULL {
            for (slot, shift) in
                self.scalars.iter_mut().skip(register.0.into()).zip([0, 32]).take(dwords.into())
            {
                *slot = bits.map(|bits| bits >> shift & 0xffff_ffff);
            }
        }
    }

    #[inline]
    fn slot(&self, register: Reg) -> usize {
        usize::from(register.index() + if register.is_agpr() { self.allocation.vgprs } else { 0 })
    }

    #[inline]
    pub fn vectors(&self, first: Reg, count: u8) -> &[Lanes] {
        &self.vectors[self.slot(first)..][..count.into()]
    }

    #[inline]
    pub fn vectors_mut(&mut self, first: Reg, count: u8) -> &mut [Lanes] {
        let slot = self.slot(first);
        &mut self.vectors[slot..][..count.into()]
    }

    /// Up to 64 bits of any operand, as one lane sees it. An absent operand is zero.
    #[inline]
    pub fn read(&self, operand: Operand, lane: usize) -> Bits {
        match operand {
            Operand::None => Bits::default(),
            Operand::Const(bits) => Bits::defined(bits),
            Operand::Literal(bits) => Bits::defined(bits.into()),
            Operand::Reg(register, dwords) if register.is_scalar() => self.scalar(register, dwords),
            Operand::Reg(register, dwords) => match self.vectors(register, dwords) {
                [low, high, ..] => low.get(lane).join(high.get(lane).map(|bits| bits << 32)),
                [only] => only.get(lane),
                [] => Bits::default(),
            },
        }
    }

    /// Writes up to 64 bits. A scalar register has no lanes.
    #[inline]
    pub fn write(&mut self, operand: Operand, lane: usize, bits: Bits) {
        match operand {
            Operand::Reg(register, dwords) if register.is_scalar() => self.set_scalar(register, dwords, bits),
            Operand::Reg(register, dwords) => {
                for (lanes, shift) in self.vectors_mut(register, dwords).iter_mut().zip([0, 32]) {
                    lanes.set(lane, bits.map(|bits| bits >> shift));
                }
            }
            _ => {}
        }
    }

    /// A register moved by a run-time index, if it is still allocated and no load is pending on it.
    pub fn relative(&self, operand: Operand, index: u64) -> Result<Option<Operand>, Fault> {
        let Operand::Reg(first, dwords) = operand else { return Ok(Some(operand)) };
        let limit = if first.is_scalar() { Reg::VCC.0 } else { 256 };
        if u64::from(first.index()) + index >= limit.into()
            || !self.allocation.holds(first.offset(index as u16), dwords)
        {
            return Ok(None);
        }
        let moved = first.offset(index as u16);
        self.counters.check_read(moved, dwords)?;
        Ok(Some(Operand::Reg(moved, dwords)))
    }
}

/// `count` dwords of a register tuple from dword `start` on; absent if the tuple is too short.
pub fn part(operand: Operand, start: usize, count: usize) -> Operand {
    match operand {
        Operand::Reg(first, dwords) if start + count <= dwords.into() => {
            Operand::Reg(first.offset(start as u16), count as u8)
        }
        _ => Operand::None,
    }
}

#[inline]
pub fn defined(bits: Bits, what: &str) -> Result<u64, Fault> {
    match bits.undefined {
        0 => Ok(bits.value),
        undefined => {
            Err(Fault::new(FaultKind::Undefined, format!("{what} is undefined (in bits {undefined:#x})")))
        }
    }
}
