//! Generated arguments, and the contents of the memory that they point to.

use fastrand::Rng;
use wavec_analysis::ir::{Type, space};
use wavec_emulator::hardware::float::{Float, Rounding};

/// The kind of values in one trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Small integers, which make valid indices, shifts and trip counts.
    Small,
    /// Ordinary floats of every width.
    Floats,
    Random,
    /// Limits, denormals, infinities and both kinds of NaN.
    Edges,
}

impl Style {
    pub const ALL: [Style; 4] = [Style::Small, Style::Floats, Style::Random, Style::Edges];

    /// After one trial of each style come those with a single lane, in which nothing can race.
    pub fn is_for_one_lane(seed: u64) -> bool {
        seed >= Style::ALL.len() as u64
    }

    pub fn of(seed: u64) -> Style {
        Style::ALL[seed as usize % Style::ALL.len()]
    }
}

const EDGES: [u32; 15] = [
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
    0xffc0_7c00,
    0x7f81_0000,
    0x7d00_fc01,
    0x7ff0_0000,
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

/// A scalar within a value's memory image.
#[derive(Clone, Copy, Debug)]
pub struct Leaf {
    pub ty: Type,
    /// In bits.
    pub offset: usize,
}

/// With `pairs`, 16-bit vector elements are taken two at a time, as they lie in registers.
pub fn leaves(ty: Type, pairs: bool) -> Vec<Leaf> {
    let (count, bits) = (ty.members() as usize, ty.scalar().bits() as usize);
    match ty {
        Type::Int(_) | Type::Float(_) | Type::Ptr(_) => vec![Leaf { ty, offset: 0 }],
        Type::Vector(..) if pairs && bits == 16 => {
            let pair = |index: usize| Leaf {
                ty: if index + 1 < count { Type::I32 } else { Type::I16 },
                offset: 16 * index,
            };
            (0..count).step_by(2).map(pair).collect()
        }
        Type::Vector(..) => (0..count).map(|index| Leaf { ty: ty.scalar(), offset: index * bits }).collect(),
        _ => {
            let members = (0..ty.members()).filter_map(|index| ty.member(index));
            let within = |(member, at): (Type, u64)| {
                leaves(member, pairs)
                    .into_iter()
                    .map(move |leaf| Leaf { offset: leaf.offset + 8 * at as usize, ..leaf })
            };
            members.flat_map(within).collect()
        }
    }
}

/// Copies `count` bits, from and to any bit position.
pub fn copy_bits(from: &[u8], start: usize, to: &mut [u8], at: usize, count: usize) {
    for (source, target) in (start..).zip(at..at + count) {
        to[target / 8] =
            to[target / 8] & !(1 << (target % 8)) | (from[source / 8] >> (source % 8) & 1) << (target % 8);
    }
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

    /// The memory image of a value, for each lane.
    pub fn images(&mut self, ty: Type, lanes: usize) -> Vec<Vec<u8>> {
        let mut images = vec![vec![0; ty.alloc_size() as usize]; lanes];
        for leaf in leaves(ty, false) {
            self.pointers += u64::from(leaf.ty.space().is_some());
            for (lane, image) in images.iter_mut().enumerate() {
                let bytes: Vec<u8> =
                    self.scalar(leaf.ty, lane as u64).into_iter().flat_map(u32::to_le_bytes).collect();
                copy_bits(&bytes, 0, image, leaf.offset, leaf.ty.bits() as usize);
            }
        }
        images
    }

    /// The dwords of a scalar.
    fn scalar(&mut self, ty: Type, lane: u64) -> Vec<u32> {
        let count = ty.dwords() as usize;
        let split = |bits: u128| {
            (0..count).map(|dword| bits.checked_shr(32 * dword as u32).unwrap_or(0) as u32).collect()
        };
        match (ty, self.style) {
            (Type::Ptr(space), _) => split(self.pointer(space, lane)),
            (Type::Float(_), _) => split(self.float(ty).into()),
            (_, Style::Small) => split(self.random.u128(..8)),
            (_, Style::Floats) => split(self.random.i128(-40..200) as u128),
            (_, Style::Random) => (0..count).map(|_| self.random.u32(..)).collect(),
            (_, Style::Edges) => (0..count).map(|_| EDGES[self.random.usize(..EDGES.len())]).collect(),
        }
    }

    fn float(&mut self, ty: Type) -> u64 {
        let format = float_format(ty);
        let value = match self.style {
            Style::Edges if self.random.u8(..8) == 0 => return format.any_nan(self.random.u64(..), true),
            Style::Small => f64::from(self.random.i8(-8..16)) / 2.0,
            Style::Floats => (self.random.f64() - 0.4) * 20.0,
            Style::Random => (self.random.f64() - 0.5) * 2f64.powi(self.random.i32(-14..18)),
            Style::Edges => [
                0.0,
                -0.0,
                1.0,
                -1.0,
                0.5,
                f64::INFINITY,
                f64::NEG_INFINITY,
                f64::NAN,
                format.smallest_normal() / 2.0,
            ][self.random.usize(..9)],
        };
        format.narrow(value, Rounding::NearestEven)
    }

    /// Every argument and lane points to its own well-aligned place, past anything that is allocated.
    fn pointer(&self, address_space: u32, lane: u64) -> u128 {
        let global = u128::from((self.pointers << 36) + (lane << 16) + 0xffc0_0000);
        match address_space {
            space::LDS | space::REGION => (0x4000 + self.pointers % 3 * 0x4000 + lane * 0x100).into(),
            space::PRIVATE | space::CONSTANT_32BIT => ((self.pointers + 2) << 20).into(),
            space::BUFFER_RESOURCE => global | 1 << 80,
            _ => global,
        }
    }
}

pub fn float_format(ty: Type) -> Float {
    Float::of(ty).unwrap_or(Float::F64)
}
