//! The dense matrix instructions, MFMA and WMMA: where the elements lie, and `D = A * B + C`.

use super::alu::{Bits, Type};
use super::float::{Float, Rounding};

/// One 32-bit register in every lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    pub value: [u32; 64],
    pub undefined: [u32; 64],
}

impl Lanes {
    pub const UNDEFINED: Lanes = Lanes { value: [0xcdcd_cdcd; 64], undefined: [u32::MAX; 64] };

    #[inline]
    pub fn get(&self, lane: usize) -> Bits {
        Bits { value: self.value[lane].into(), undefined: self.undefined[lane].into() }
    }

    /// Moves byte `index` of each lane to the bottom.
    pub fn byte(&self, index: u8) -> Lanes {
        let shift = |words: [u32; 64]| words.map(|word| word >> (8 * (index & 3)));
        Lanes { value: shift(self.value), undefined: shift(self.undefined) }
    }

    #[inline]
    pub fn set(&mut self, lane: usize, bits: Bits) {
        (self.value[lane], self.undefined[lane]) = (bits.value as u32, bits.undefined as u32);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Mfma,
    /// gfx11's WMMA: every 16 lanes hold all of A and B, and every result takes a whole register.
    WmmaReplicated,
    /// WMMA from gfx12 on.
    Wmma,
}

/// The modifiers of one instruction. The default is the plain product.
#[derive(Clone, Copy, Debug, Default)]
pub struct Controls {
    pub cbsz: u8,
    pub abid: u8,
    pub blgp: u8,
    /// Bit N makes integer source N of a WMMA signed, or negates the even elements of a float one.
    pub neg_lo: u8,
    /// Bit N negates the odd elements of float source N; bit 2 takes the absolute value of C.
    pub neg_hi: u8,
    /// On gfx11, whether 16-bit C and D lie in the high halves.
    pub high_half: bool,
    pub clamp: bool,
    /// For A and B, each lane's exponent for its block of 32 elements, in the low byte.
    pub scales: Option<[Lanes; 2]>,
}

#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    layout: Layout,
    /// The rows and columns of D.
    pub size: usize,
    pub depth: usize,
    pub blocks: usize,
    /// The elements of A, B and D.
    pub types: [Type; 3],
    /// An `f8f6f4` MFMA, whose `cbsz` and `blgp` name the formats of A and B.
    has_formats: bool,
}

impl Matrix {
    /// Reads a mnemonic such as `v_mfma_f32_32x32x4_2b_f16` or `v_wmma_i32_16x16x16_iu8`.
    pub fn parse(mnemonic: &str, layout: Layout, fnuz: bool) -> Option<Matrix> {
        // gfx908's mnemonics have no separator before the type, and do not count their blocks.
        let joined = ["bf16", "i8"]
            .into_iter()
            .find(|ty| mnemonic.ends_with(ty) && !mnemonic.ends_with(&format!("_{ty}")));
        let words: Vec<&str> =
            mnemonic[..mnemonic.len() - joined.map_or(0, str::len)].split('_').chain(joined).collect();
        let ["v", "mfma" | "wmma", result, shape, rest @ ..] = &words[..] else { return None };
        let shape: Vec<usize> = shape.split('x').map(|size| size.parse().ok()).collect::<Option<_>>()?;
        let blocks = rest.first()?.strip_suffix('b').and_then(|count| count.parse().ok());
        let has_formats = rest == ["f8f6f4"] && layout == Layout::Mfma;
        let ty = |word: &str| {
            Type::parse(
                if word == "f8f6f4" && has_formats { "fp8" } else { word.trim_start_matches('x') },
                fnuz,
            )
        };
        let types = [ty(rest.get(usize::from(blocks.is_some()))?)?, ty(rest.last()?)?, ty(result)?];
        let &[size, columns, depth] = &shape[..] else { return None };
        let implied =
            if joined.is_some() { 64 * 32 / (size * depth * usize::from(types[0].bits())) } else { 1 };
        (size == columns).then_some(Matrix {
            layout,
            size,
            depth,
            blocks: blocks.unwrap_or(implied),
            types,
            has_formats,
        })
    }

    /// Takes the registers of A, B and C, and returns those of D. Missing registers read as undefined.
    pub fn multiply(&self, wave_size: usize, controls: Controls, sources: [&[Lanes]; 3]) -> Vec<Lanes> {
        let (size, depth, ty) = (self.size, self.depth, self.types[2]);
        let replicated = self.layout == Layout::WmmaReplicated;
        let copies = if replicated { wave_size / 16 } else { self.blocks };
        let [a, b] = [0, 1].map(|side| match self.has_formats {
            true => self.block_factor(side, &controls, sources[side]),
            false => self.factor(side, copies, wave_size, &controls, sources[side]),
        });
        let mut result = sources[2].to_vec();
        for (block, row, column) in
            (0..self.blocks * size * size).map(|n| (n / size / size, n / size % size, n % size))
        {
            let (lane, item) = self.result_place(block, row, column, wave_size);
            let at = if replicated {
                32 * item + 16 * usize::from(controls.high_half && ty.bits() == 16)
            } else {
                item * usize::from(ty.bits())
            };
            let addend = element(sources[2], lane, at, ty);
            let (mut sum, mut undefined) = (ty.real(addend.value), addend.undefined != 0);
            if let Type::Float(_) = ty {
                sum = if controls.neg_hi & 4 != 0 { sum.abs() } else { sum };
                sum = if self.negated(&controls) & 4 != 0 { -sum } else { sum };
            }
            let copy = if replicated { lane / 16 } else { block };
            let (left, right) =
                (&a[(copy * size + row) * depth..][..depth], &b[(copy * size + column) * depth..][..depth]);
            for (x, y) in left.iter().zip(right) {
                sum = if ty.bits() == 64 { x.0.mul_add(y.0, sum) } else { sum + x.0 * y.0 };
                undefined |= x.1 | y.1;
            }
            let value = match ty {
                Type::Float(format) => format.narrow(sum, Rounding::NearestEven),
                _ if controls.clamp => ty.saturate(sum as i128) as u64,
                _ => sum as i64 as u64,
            };
            set_element(
                &mut result,
                lane,
                at,
                ty,
                Bits { value, undefined: if undefined { u64::MAX } else { 0 } },
            );
        }
        result
    }

    /// The f64 MFMAs use `blgp` to negate their sources.
    fn negated(&self, controls: &Controls) -> u8 {
        if self.types[2].bits() == 64 { controls.blgp } else { controls.neg_lo }
    }

    /// The elements of A by rows or of B by columns, each with whether it is undefined.
    fn factor(
        &self,
        side: usize,
        copies: usize,
        wave_size: usize,
        controls: &Controls,
        from: &[Lanes],
    ) -> Vec<(f64, bool)> {
        let ty = match self.types[side] {
            Type::Signed(bits) if self.layout != Layout::Mfma && controls.neg_lo >> side & 1 == 0 => {
                Type::Unsigned(bits)
            }
            ty => ty,
        };
        let bits = usize::from(ty.bits());
        let per_lane = (self.depth * self.size * copies / wave_size).max(32 / bits);
        let broadcast = (1usize << controls.cbsz) - 1;
        let steered = self.layout == Layout::Mfma && bits < 64;
        let read = |n: usize| {
            let (mut copy, line, k) =
                (n / self.depth / self.size, n / self.depth % self.size, n % self.depth);
            if steered && side == 0 {
                copy = copy & !broadcast | usize::from(controls.abid) & broadcast;
            }
            let mut lane = (line + self.size * (copy + copies * (k / per_lane))) % 64;
            if steered && side == 1 {
                lane = match usize::from(controls.blgp) {
                    0 => lane,
                    1 => lane % 32,
                    2 => lane % 32 + 32,
                    3 => (lane + 16) % 64,
                    group => lane % 16 + 16 * (group % 4),
                };
            }
            let found = element(from, lane, k % per_lane * bits, ty);
            let signs = if k % 2 == 1 && bits < 64 { controls.neg_hi } else { self.negated(controls) };
            let negated = matches!(ty, Type::Float(_)) && signs >> side & 1 != 0;
            (ty.real(found.value) * if negated { -1.0 } else { 1.0 }, found.undefined != 0)
        };
        (0..copies * self.size * self.depth).map(read).collect()
    }

    /// As [`Self::factor`], for an `f8f6f4` MFMA. A lane holds 32 elements: in one run, or in two of 16
    /// if they are bytes.
    fn block_factor(&self, side: usize, controls: &Controls, from: &[Lanes]) -> Vec<(f64, bool)> {
        let format = Float::BLOCK_FORMATS.get(usize::from([controls.cbsz, controls.blgp][side]));
        let read = |n: usize| {
            let Some(&format) = format else { return (0.0, true) };
            let (line, k, groups) = (n / self.depth, n % self.depth, self.depth / 32);
            let run = if format.bits == 8 { 16 } else { 32 };
            let (lane, item) = (line + self.size * (k / run % groups), k % run + run * (k / run / groups));
            let found = element(from, lane, item * usize::from(format.bits), Type::Float(format));
            let scale = controls
                .scales
                .as_ref()
                .map_or(Bits::defined(127), |scales| scales[side].get(line + self.size * (k / 32)));
            let factor = if scale.value as u8 == u8::MAX {
                f64::NAN
            } else {
                2f64.powi(i32::from(scale.value as u8) - 127)
            };
            (format.widen(found.value) * factor, found.undefined != 0 || scale.undefined as u8 != 0)
        };
        (0..self.size * self.depth).map(read).collect()
    }

    /// The lane of an element of C and D, and its index among that lane's elements.
    fn result_place(&self, block: usize, row: usize, column: usize, wave_size: usize) -> (usize, usize) {
        let groups = wave_size / self.size;
        match self.layout {
            Layout::WmmaReplicated => (column + 16 * (row % groups), row / groups),
            Layout::Wmma if wave_size == 32 => (column + 16 * (row / 8), row % 8),
            Layout::Wmma => (column + 16 * (row / 8) + 32 * (row / 4 % 2), row % 4),
            Layout::Mfma if self.types[2].bits() == 64 => (column + 4 * block + 16 * (row % 4), row / 4),
            Layout::Mfma => {
                // Runs of four rows go round the groups of lanes, block after block.
                let run = (block * self.size + row) / 4;
                (column + self.size * (run % groups), row % 4 + 4 * (run / groups))
            }
        }
    }
}

/// The element that starts at bit `at` of a lane's registers.
fn element(registers: &[Lanes], lane: usize, at: usize, ty: Type) -> Bits {
    let word = |index: usize| registers.get(index).unwrap_or(&Lanes::UNDEFINED).get(lane);
    let high = if at % 32 + usize::from(ty.bits()) > 32 {
        word(at / 32 + 1).map(|bits| bits << 32)
    } else {
        Bits::default()
    };
    word(at / 32).join(high).map(|bits| bits >> (at % 32) & ty.mask())
}

fn set_element(registers: &mut [Lanes], lane: usize, at: usize, ty: Type, bits: Bits) {
    let (mask, placed) = (ty.mask() << (at % 32), bits.map(|bits| (bits & ty.mask()) << (at % 32)));
    for (register, shift) in registers.iter_mut().skip(at / 32).zip([0, 32]) {
        let kept = register.get(lane).map(|old| old & !(mask >> shift));
        register.set(lane, kept.join(placed.map(|bits| bits >> shift)));
    }
}
