//! Where each field of each encoding lies, on each generation.
//!
//! The bits outside these fields, opcode included, come from the templates in the instruction table.

use crate::table::Row;
use crate::{Feature, Format, Generation, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub(crate) enum Field {
    Dst, CarryOut, Src0, Src1, Src2, Src3, Imm,
    Abs, Neg, Clamp, Omod, OpSel, OpSelHi, OpSelHi2,
    Cbsz, Abid, Blgp, Acc, AccSources,
    Addr, Data, Base, ScalarOffset, HasImm, HasScalarOffset, HasAddr, Offset1, ScaleOffset,
    Glc, Slc, Dlc, Scc, Hint, Scope, NonVolatile,
    Gds, Lds, Tfe, Offen, Idxen, Addr64, DataFormat,
    Sampler, Dmask, Dim, Unorm, A16, D16, Lwe, R128, MoreAddr, Addr4,
    Enable, ExportTarget, Compressed, Done, ValidMask, RowEnable,
    Attribute, Channel, Wait, WaitSource,
}

const FIELD_COUNT: usize = Field::WaitSource as usize + 1;

/// A [`Format`], split where its instructions differ in layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[rustfmt::skip]
pub(crate) enum Encoding {
    Vop2, Vop1, Vopc, Vop3, Vop3p, Mfma, Sop1, Sop2, Sopc, Sopk, Sopp, Smem, Ds, Flat, Buffer, TypedBuffer,
    Image, Sample, Tensor, Export, Vintrp, Vinterp, Ldsdir,
}

const ENCODING_COUNT: usize = Encoding::Ldsdir as usize + 1;

// Families of processors that share their layouts, as bits.
const G6: u16 = 1;
const G8: u16 = 1 << 1;
const G900: u16 = 1 << 2;
const G90A: u16 = 1 << 3;
const G940: u16 = 1 << 4;
const G10: u16 = 1 << 5;
const G11: u16 = 1 << 6;
const G1200: u16 = 1 << 7;
const G1250: u16 = 1 << 8;
const FAMILY_COUNT: usize = 9;
const CDNA: u16 = G90A | G940;
const G9: u16 = G900 | CDNA;
const G12: u16 = G1200 | G1250;
const ALL: u16 = (1 << FAMILY_COUNT) - 1;

/// The fields (with lowest bit and width) that some encodings have on some families.
type Rule = (&'static [Encoding], u16, &'static [(Field, u8, u8)]);

#[rustfmt::skip]
const RULES: &[Rule] = {
    use Encoding::*;
    use Field::*;
    const BUFFERS: &[Encoding] = &[Buffer, TypedBuffer];
    const IMAGES: &[Encoding] = &[Image, Sample];
    &[
        (&[Sop1, Sop2, Sopc], ALL, &[(Src0, 0, 8)]),
        (&[Sop2, Sopc], ALL, &[(Src1, 8, 8)]),
        (&[Sop1, Sop2, Sopk], ALL, &[(Dst, 16, 7)]),
        (&[Sopk, Sopp], ALL, &[(Imm, 0, 16)]),

        (&[Smem], G6, &[(Imm, 0, 8), (HasImm, 8, 1), (Base, 9, 6), (Data, 15, 7)]),
        (&[Smem], !G6, &[(Base, 0, 6), (Data, 6, 7)]),
        (&[Smem], G8 | G9, &[(HasImm, 17, 1)]),
        (&[Smem], G8 | G9 | G10, &[(Glc, 16, 1)]),
        (&[Smem], G8, &[(Imm, 32, 20)]),
        (&[Smem], G9, &[(HasScalarOffset, 14, 1)]),
        (&[Smem], G9 | G10 | G11, &[(Imm, 32, 21), (ScalarOffset, 57, 7)]),
        (&[Smem], G10, &[(Dlc, 14, 1)]),
        (&[Smem], G11, &[(Dlc, 13, 1), (Glc, 14, 1)]),
        (&[Smem], G12, &[(Scope, 21, 2), (Hint, 23, 2), (Imm, 32, 24), (ScalarOffset, 57, 7)]),
        (&[Smem], G1250, &[(NonVolatile, 20, 1), (ScaleOffset, 56, 1)]),

        (&[Vop1, Vop2, Vopc], ALL, &[(Src0, 0, 9)]),
        (&[Vop2, Vopc], ALL, &[(Src1, 9, 8)]),
        (&[Vop1, Vop2], ALL, &[(Dst, 17, 8)]),
        (&[Vop3, Vop3p, Mfma, Vinterp], ALL, &[(Dst, 0, 8), (Src0, 32, 9), (Src1, 41, 9), (Src2, 50, 9)]),
        (&[Vop3, Vop3p, Vinterp], ALL, &[(Neg, 61, 3)]),
        (&[Vop3], ALL, &[(Abs, 8, 3), (CarryOut, 8, 7), (Omod, 59, 2)]),
        (&[Vop3], G6, &[(Clamp, 11, 1)]),
        (&[Vop3, Vop3p, Vinterp], !G6, &[(Clamp, 15, 1)]),
        (&[Vop3, Vinterp], !(G6 | G8), &[(OpSel, 11, 4)]),
        (&[Vop3p], ALL, &[(Abs, 8, 3), (OpSel, 11, 3), (OpSelHi2, 14, 1), (OpSelHi, 59, 2)]),
        (&[Mfma], ALL, &[(Cbsz, 8, 3), (Abid, 11, 4), (AccSources, 59, 2), (Blgp, 61, 3)]),
        (&[Mfma], CDNA, &[(Acc, 15, 1)]),
        (&[Vinterp], ALL, &[(Wait, 8, 3)]),
        (&[Vintrp], ALL, &[(Src0, 0, 8), (Dst, 18, 8)]),
        (&[Vintrp, Ldsdir], ALL, &[(Channel, 8, 2), (Attribute, 10, 6)]),
        (&[Ldsdir], ALL, &[(Dst, 0, 8), (Wait, 16, 4)]),
        (&[Ldsdir], G12, &[(WaitSource, 23, 1)]),

        (&[Ds], ALL, &[(Imm, 0, 16), (Offset1, 8, 8), (Addr, 32, 8), (Src1, 40, 8), (Src2, 48, 8), (Dst, 56, 8)]),
        (&[Ds], G8 | G9, &[(Gds, 16, 1)]),
        (&[Ds], G6 | G10 | G11, &[(Gds, 17, 1)]),
        (&[Ds], CDNA, &[(Acc, 25, 1)]),

        (&[Flat], !G12, &[(Addr, 32, 8), (Data, 40, 8), (Dst, 56, 8)]),
        (&[Flat], G6 | G8 | G9 | G10, &[(Glc, 16, 1), (Slc, 17, 1)]),
        (&[Flat], G9 | G10 | G11, &[(Base, 48, 7)]),
        (&[Flat], G9 | G11, &[(Imm, 0, 13)]),
        (&[Flat], CDNA, &[(Scc, 25, 1), (Acc, 55, 1)]),
        (&[Flat], G940, &[(HasAddr, 13, 1)]),
        (&[Flat], G10, &[(Imm, 0, 12), (Dlc, 12, 1)]),
        (&[Flat], G11, &[(Dlc, 13, 1), (Glc, 14, 1), (Slc, 15, 1), (HasAddr, 55, 1)]),
        (&[Flat], G12, &[(Base, 0, 7), (Dst, 32, 8), (HasAddr, 49, 1), (Data, 55, 8)]),
        (&[Flat], G1250, &[(ScaleOffset, 48, 1)]),
        (&[Flat, Buffer, TypedBuffer], G12, &[(Addr, 64, 8), (Imm, 72, 24)]),
        (&[Flat, Buffer, TypedBuffer, Tensor], G1250, &[(NonVolatile, 7, 1)]),
        (&[Flat, Buffer, TypedBuffer, Image, Sample, Tensor], G12, &[(Scope, 50, 2), (Hint, 52, 3)]),

        (BUFFERS, !G12, &[(Imm, 0, 12), (Glc, 14, 1), (Addr, 32, 8), (Data, 40, 8), (Base, 48, 5), (ScalarOffset, 56, 8)]),
        (BUFFERS, G6 | G8 | G9 | G10, &[(Offen, 12, 1), (Idxen, 13, 1)]),
        (BUFFERS, G6 | G8 | G900 | G10, &[(Tfe, 55, 1)]),
        (BUFFERS, G6, &[(Addr64, 15, 1)]),
        (BUFFERS, G6 | G10, &[(Slc, 54, 1)]),
        (BUFFERS, CDNA, &[(Acc, 55, 1)]),
        (BUFFERS, G10, &[(Dlc, 15, 1)]),
        (BUFFERS, G11, &[(Slc, 12, 1), (Dlc, 13, 1), (Tfe, 53, 1), (Offen, 54, 1), (Idxen, 55, 1)]),
        (BUFFERS, G12, &[(ScalarOffset, 0, 7), (Tfe, 22, 1), (Data, 32, 8), (Base, 41, 7), (DataFormat, 55, 7)]),
        (BUFFERS, G12, &[(Offen, 62, 1), (Idxen, 63, 1)]),
        (&[Buffer], G6 | G8 | G9 | G10, &[(Lds, 16, 1)]),
        (&[Buffer], G8 | G9, &[(Slc, 17, 1)]),
        (&[Buffer], CDNA, &[(Scc, 15, 1)]),
        (&[TypedBuffer], !G12, &[(DataFormat, 19, 7)]),
        (&[TypedBuffer], G8 | G9, &[(Slc, 54, 1)]),
        (&[TypedBuffer], CDNA, &[(Scc, 53, 1)]),

        (IMAGES, !G12, &[(Dmask, 8, 4), (Addr, 32, 8), (Data, 40, 8), (Base, 48, 5)]),
        (IMAGES, G6 | G8 | G9 | G10, &[(Unorm, 12, 1), (Glc, 13, 1), (Lwe, 17, 1), (Slc, 25, 1), (Sampler, 53, 5)]),
        (IMAGES, G6 | G8 | G900 | G10, &[(Tfe, 16, 1)]),
        (IMAGES, G6 | G8 | G9, &[(Dim, 14, 1)]),
        (IMAGES, G6 | G8 | G10 | G11, &[(R128, 15, 1)]),
        (IMAGES, G8 | G9 | G10, &[(D16, 63, 1)]),
        (IMAGES, G9, &[(A16, 15, 1)]),
        (IMAGES, CDNA, &[(Scc, 7, 1), (Acc, 16, 1)]),
        (IMAGES, G10, &[(Dim, 3, 3), (Dlc, 7, 1), (A16, 62, 1)]),
        (IMAGES, G11, &[(Dim, 2, 3), (Unorm, 7, 1), (Slc, 12, 1), (Dlc, 13, 1), (Glc, 14, 1), (A16, 16, 1)]),
        (IMAGES, G11, &[(D16, 17, 1), (Tfe, 53, 1), (Lwe, 54, 1), (Sampler, 58, 5)]),
        (IMAGES, G12, &[(Dim, 0, 3), (R128, 4, 1), (D16, 5, 1), (A16, 6, 1), (Dmask, 22, 4), (Data, 32, 8)]),
        (IMAGES, G12, &[(Base, 41, 7), (Addr, 64, 8), (MoreAddr, 72, 24)]),
        (&[Image], G12, &[(Tfe, 55, 1), (Addr4, 56, 8)]),
        (&[Sample], G12, &[(Tfe, 3, 1), (Unorm, 13, 1), (Lwe, 40, 1), (Sampler, 55, 7)]),
        (&[Tensor], ALL, &[(Src0, 64, 8), (Src1, 72, 8), (Src2, 80, 8), (Src3, 88, 8)]),

        (&[Export], ALL, &[(Enable, 0, 4), (ExportTarget, 4, 6), (Done, 11, 1)]),
        (&[Export], ALL, &[(Src0, 32, 8), (Src1, 40, 8), (Src2, 48, 8), (Src3, 56, 8)]),
        (&[Export], !(G11 | G12), &[(Compressed, 10, 1), (ValidMask, 12, 1)]),
        (&[Export], G11 | G12, &[(RowEnable, 13, 1)]),
    ]
};

type Layout = [(u8, u8); FIELD_COUNT];

static LAYOUTS: [[Layout; ENCODING_COUNT]; FAMILY_COUNT] = {
    let mut layouts = [[[(0, 0); FIELD_COUNT]; ENCODING_COUNT]; FAMILY_COUNT];
    let mut at = 0;
    while at < RULES.len() * FAMILY_COUNT {
        let ((encodings, families, fields), family) = (RULES[at / FAMILY_COUNT], at % FAMILY_COUNT);
        let mut pair = 0;
        while families >> family & 1 != 0 && pair < encodings.len() * fields.len() {
            let (field, low, width) = fields[pair % fields.len()];
            assert!(low % 64 + width <= 64);
            layouts[family][encodings[pair / fields.len()] as usize][field as usize] = (low, width);
            pair += 1;
        }
        at += 1;
    }
    layouts
};

#[inline]
fn family(target: Target) -> usize {
    let bit = match target.generation() {
        Generation::Gfx6 | Generation::Gfx7 => G6,
        Generation::Gfx8 => G8,
        Generation::Gfx9 if target.has(Feature::Gfx940Insts) => G940,
        Generation::Gfx9 if target.has(Feature::Gfx90aInsts) => G90A,
        Generation::Gfx9 => G900,
        Generation::Gfx10 => G10,
        Generation::Gfx11 => G11,
        Generation::Gfx12 if target.has(Feature::Gfx1250Insts) => G1250,
        Generation::Gfx12 => G1200,
    };
    bit.trailing_zeros() as usize
}

impl Encoding {
    #[inline]
    pub fn of(target: Target, row: &Row, short: bool) -> Encoding {
        const SAMPLE_PREFIX: u64 = 0b111001;
        match row.format() {
            Format::Vop1 if short => Encoding::Vop1,
            Format::Vop2 if short => Encoding::Vop2,
            Format::Vopc if short => Encoding::Vopc,
            Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vop3 => Encoding::Vop3,
            Format::Vop3p if row.passes() > 0 && target.has(Feature::MaiInsts) => Encoding::Mfma,
            Format::Vop3p => Encoding::Vop3p,
            Format::Sop1 => Encoding::Sop1,
            Format::Sop2 => Encoding::Sop2,
            Format::Sopc => Encoding::Sopc,
            Format::Sopk => Encoding::Sopk,
            Format::Sopp => Encoding::Sopp,
            Format::Smem => Encoding::Smem,
            Format::Vintrp => Encoding::Vintrp,
            Format::Vinterp => Encoding::Vinterp,
            Format::Ldsdir => Encoding::Ldsdir,
            Format::Ds => Encoding::Ds,
            Format::Flat | Format::Global | Format::Scratch => Encoding::Flat,
            Format::Buffer => Encoding::Buffer,
            Format::TypedBuffer => Encoding::TypedBuffer,
            Format::Image if row.long_template() >> 26 & 0x3f == SAMPLE_PREFIX => Encoding::Sample,
            Format::Image => Encoding::Image,
            Format::Tensor => Encoding::Tensor,
            Format::Export => Encoding::Export,
        }
    }

    /// Without a literal or a DPP or SDWA dword.
    #[inline(always)]
    pub fn dwords(self, target: Target) -> usize {
        use Encoding::*;
        let is_short =
            matches!(self, Vop1 | Vop2 | Vopc | Sop1 | Sop2 | Sopc | Sopk | Sopp | Vintrp | Ldsdir)
                || target.generation() < Generation::Gfx8 && self == Smem;
        let is_wide = target.generation() >= Generation::Gfx12
            && matches!(self, Flat | Buffer | TypedBuffer | Image | Sample | Tensor);
        2 - usize::from(is_short) + usize::from(is_wide)
    }
}

/// The bits of an instruction, with access by field. A field that the encoding lacks has no width.
pub(crate) struct Fields {
    /// No field lies in both.
    pub halves: [u64; 2],
    layout: &'static Layout,
    /// The last field that was given a value too wide for it.
    pub overflow: Option<Field>,
}

impl Fields {
    #[inline]
    pub fn new(target: Target, encoding: Encoding, bits: u128) -> Fields {
        Fields {
            halves: [bits as u64, (bits >> 64) as u64],
            layout: &LAYOUTS[family(target)][encoding as usize],
            overflow: None,
        }
    }

    /// The long encoding of a row, with zeros for operands.
    pub fn template(target: Target, row: &Row) -> Fields {
        Fields::new(target, Encoding::of(target, row, false), row.long_template().into())
    }

    #[inline]
    pub fn width(&self, field: Field) -> u8 {
        self.layout[field as usize].1
    }

    #[inline]
    pub fn has(&self, field: Field) -> bool {
        self.width(field) != 0
    }

    #[inline]
    pub fn get(&self, field: Field) -> u32 {
        let (low, width) = self.layout[field as usize];
        (self.halves[usize::from(low >= 64)] >> (low % 64)) as u32 & ((1 << width) - 1)
    }

    pub fn is_set(&self, field: Field) -> bool {
        self.get(field) != 0
    }

    pub fn get_signed(&self, field: Field) -> i32 {
        let unused = 32 - u32::from(self.width(field).max(1));
        (self.get(field) << unused) as i32 >> unused
    }

    #[inline]
    pub fn put(&mut self, field: Field, value: impl Into<u32>) {
        let ((low, width), value) = (self.layout[field as usize], value.into());
        let mask = (1u32 << width) - 1;
        if value > mask {
            std::hint::cold_path();
            self.overflow = Some(field);
            return;
        }
        let half = &mut self.halves[usize::from(low >= 64)];
        *half = *half & !(u64::from(mask) << (low % 64)) | u64::from(value) << (low % 64);
    }

    /// Sets bits and clears none, so that what the template fixes stays.
    #[inline]
    pub fn add(&mut self, field: Field, value: impl Into<u32>) {
        let value = value.into();
        if value != 0 {
            self.put(field, self.get(field) | value);
        }
    }

    pub fn put_signed(&mut self, field: Field, value: i32) {
        self.put(field, value as u32 & ((1 << self.width(field)) - 1));
        if self.get_signed(field) != value {
            self.overflow = Some(field);
        }
    }

    /// The bits of all fields together.
    pub fn mask(&self) -> u128 {
        self.layout.iter().fold(0, |mask, &(low, width)| mask | ((1 << width) - 1) << low)
    }
}
