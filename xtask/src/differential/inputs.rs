//! Generated arguments, and the contents of the memory that they point to.

use fastrand::Rng;
use wavec_analysis::ir::{AttrFlags, Param, Type, space};
use wavec_emulator::hardware::float::{Float, Rounding};
use wavec_emulator::hardware::matrix::Lanes;

/// The kind of values in one trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Small integers, which make valid indices, shifts and trip counts.
    Small,
    /// Ordinary floats of every width.
    Floats,
    Random,
    /// Limits, infinities and NaNs.
    Edges,
}

impl Style {
    pub const ALL: [Style; 4] = [Style::Small, Style::Floats, Style::Random, Style::Edges];

    pub fn of(seed: u64) -> Style {
        Style::ALL[seed as usize % Style::ALL.len()]
    }
}

const EDGES: [u32; 12] = [
    0,
    0,
    1,
    u32::MAX,
    0x8000_0000,
    0x7fff_ffff,
    0xffff,
    0x8000,
    0x3f80_0000,
    0x7f80_0000,
    0x7fc0_0000,
    0xff80_7c00,
];

/// The dword that memory holds before the run.
pub fn background(seed: u64, address: u64) -> u32 {
    let mut random = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ address);
    match Style::of(seed) {
        Style::Small if address % 8 == 4 && random.bool() => 0,
        Style::Small => random.u32(..8),
        Style::Floats => {
            random.u32(..) & 0x8000_83ff | random.u32(0x3e00..0x4200) << 16 | random.u32(13..18) << 10
        }
        Style::Random => random.u32(..),
        Style::Edges => EDGES[random.usize(..EDGES.len())],
    }
}

/// The scalars of a value that share a register.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub scalar: Type,
    pub count: u32,
}

impl Piece {
    pub fn dwords(self) -> usize {
        self.scalar.dwords() as usize
    }

    /// The bits of a dword that hold a value.
    pub fn mask(self, dword: usize, extended: bool) -> u32 {
        let bits = self.scalar.bits() * self.count - 32 * dword as u32;
        if extended || bits >= 32 { u32::MAX } else { (1 << bits) - 1 }
    }
}

/// How the calling convention spreads a value over registers; `None` if it is too large to try.
pub fn pieces(ty: Type, packs_halves: bool) -> Option<Vec<Piece>> {
    let members =
        u32::try_from(ty.members()).ok().filter(|&count| count <= 256 && ty.alloc_size() <= 1024)?;
    Some(match ty {
        Type::Void => Vec::new(),
        Type::Vector(..) if packs_halves && ty.scalar().bits() == 16 => (0..members)
            .step_by(2)
            .map(|index| Piece { scalar: ty.scalar(), count: (members - index).min(2) })
            .collect(),
        Type::Int(_) | Type::Float(_) | Type::Ptr(_) => vec![Piece { scalar: ty, count: 1 }],
        _ => {
            let parts = (0..members).map(|index| pieces(ty.member(index.into())?.0, packs_halves));
            parts.collect::<Option<Vec<_>>>()?.concat()
        }
    })
}

pub fn is_extended(param: &Param) -> bool {
    param.attributes.get().flags.intersects(AttrFlags::ZERO_EXT | AttrFlags::SIGN_EXT)
}

pub struct Generator {
    random: Rng,
    style: Style,
    pointers: u64,
}

impl Generator {
    pub fn new(seed: u64) -> Generator {
        Generator { random: Rng::with_seed(seed), style: Style::of(seed), pointers: 0 }
    }

    /// A value as it lies in memory.
    pub fn bytes(&mut self, ty: Type) -> Vec<u8> {
        let mut bytes = vec![0; ty.alloc_size() as usize];
        if ty.members() == 0 || ty.is_vector() && ty.scalar().bits() % 8 != 0 {
            self.pointers += 1;
            let words = self.scalar(if ty.is_vector() { Type::Int(ty.bits()) } else { ty }, 0);
            bytes
                .iter_mut()
                .zip(words.iter().flat_map(|word| word.to_le_bytes()))
                .for_each(|(byte, value)| *byte = value);
            return bytes;
        }
        for (member, offset) in (0..ty.members()).filter_map(|index| ty.member(index)) {
            bytes
                .iter_mut()
                .skip(offset as usize)
                .zip(self.bytes(member))
                .for_each(|(byte, value)| *byte = value);
        }
        bytes
    }

    /// The registers of one piece of an argument. Bits that the convention leaves open are undefined.
    pub fn registers(&mut self, piece: Piece, param: &Param) -> Vec<Lanes> {
        self.pointers += 1;
        let mut registers = vec![Lanes::UNDEFINED; piece.dwords()];
        let spare = 32u32.saturating_sub(piece.scalar.bits());
        for lane in 0..64 {
            let mut words = self.scalar(piece.scalar, lane as u64);
            if piece.count == 2 {
                words[0] |= self.scalar(piece.scalar, 0)[0] << 16;
            } else if param.attributes.get().has(AttrFlags::SIGN_EXT) {
                words[0] = ((words[0] << spare) as i32 >> spare) as u32;
            }
            for (dword, (register, word)) in registers.iter_mut().zip(words).enumerate() {
                let mask = piece.mask(dword, is_extended(param));
                (register.value[lane], register.undefined[lane]) = (word | 0xcdcd_cdcd & !mask, !mask);
            }
        }
        registers
    }

    /// The dwords of a scalar, zero-extended.
    fn scalar(&mut self, ty: Type, lane: u64) -> Vec<u32> {
        let count = ty.dwords() as usize;
        let split = |bits: u128| {
            (0..count).map(|dword| bits.checked_shr(32 * dword as u32).unwrap_or(0) as u32).collect()
        };
        let mut words: Vec<u32> = match (ty, self.style) {
            (Type::Ptr(space), _) => split(self.pointer(space, lane)),
            (Type::Float(_), _) => split(self.float(ty).into()),
            (_, Style::Small) => split(self.random.u128(..8)),
            (_, Style::Floats) => split(self.random.i128(-40..200) as u128),
            (_, Style::Random) => (0..count).map(|_| self.random.u32(..)).collect(),
            (_, Style::Edges) => (0..count).map(|_| EDGES[self.random.usize(..EDGES.len())]).collect(),
        };
        if let Some(last) = words.last_mut() {
            *last &= Piece { scalar: ty, count: 1 }.mask(count - 1, false);
        }
        words
    }

    fn float(&mut self, ty: Type) -> u64 {
        let value = match self.style {
            Style::Small => f64::from(self.random.i8(-8..16)) / 2.0,
            Style::Floats => (self.random.f64() - 0.4) * 20.0,
            Style::Random => (self.random.f64() - 0.5) * 2f64.powi(self.random.i32(-14..18)),
            Style::Edges => [0.0, -0.0, 1.0, -1.0, 0.5, f64::INFINITY, f64::NEG_INFINITY, f64::NAN]
                [self.random.usize(..8)],
        };
        float_format(ty).narrow(value, Rounding::NearestEven)
    }

    /// Every argument and lane points to its own well-aligned place, past anything that is allocated.
    fn pointer(&self, address_space: u32, lane: u64) -> u128 {
        let global = u128::from((self.pointers << 36) + (lane << 16) + 0xffc0_0000);
        match address_space {
            space::LDS | space::REGION => (0x4000 + self.pointers % 6 * 0x2000 + lane * 0x80).into(),
            space::PRIVATE | space::CONSTANT_32BIT => ((self.pointers + 1) << 20).into(),
            space::BUFFER_RESOURCE => global | 1 << 80,
            _ => global,
        }
    }
}

pub fn float_format(ty: Type) -> Float {
    match ty {
        Type::F16 => Float::F16,
        Type::BF16 => Float::BF16,
        Type::F32 => Float::F32,
        _ => Float::F64,
    }
}
