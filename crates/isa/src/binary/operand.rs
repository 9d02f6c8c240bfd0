//! The codes of registers and constants in source fields.

use crate::{Feature, Generation, OperandType, Reg, Target};

pub(crate) const LITERAL: u32 = 255;
pub(crate) const LITERAL64: u32 = 254;
pub(crate) const DPP16: u32 = 250;
pub(crate) const SDWA: u32 = 249;
pub(crate) const DPP8: u32 = 233;
pub(crate) const DPP8_FETCH_INACTIVE: u32 = 234;
pub(crate) const FIRST_VGPR: u32 = 256;
pub(crate) const ZERO: u32 = 128;
pub(crate) const FIRST_FLOAT: u32 = 240;
/// Every processor has the SGPRs below this one, and codes them by their number.
pub(crate) const COMMON_SGPRS: u16 = 102;

/// 0.5, 1, 2 and 4 with their negations, then 1/(2 pi).
const F16: [u64; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
const BF16: [u64; 9] = [0x3f00, 0xbf00, 0x3f80, 0xbf80, 0x4000, 0xc000, 0x4080, 0xc080, 0x3e22];
const F32: [u64; 9] = floats([0x3f00, 0x3f80, 0x4000, 0x4080], 32, 0x3e22_f983);
const F64: [u64; 9] = floats([0x3fe0, 0x3ff0, 0x4000, 0x4010], 64, 0x3fc4_5f30_6dc9_c882);

const fn floats(tops: [u64; 4], bits: u32, inverse_two_pi: u64) -> [u64; 9] {
    let mut values = [inverse_two_pi; 9];
    let mut at = 0;
    while at < 8 {
        values[at] = (tops[at / 2] | (at as u64 & 1) << 15) << (bits - 16);
        at += 1;
    }
    values
}

/// The width of the constants of an operand type, and its inline floats.
#[inline]
fn constants_of(target: Target, ty: OperandType) -> (u32, &'static [u64]) {
    use OperandType as Ty;
    let (bits, floats): (u32, &[u64]) = match ty {
        Ty::B16 => return (16, &[]),
        Ty::F16 => (16, &F16),
        Ty::Bf16 => (16, &BF16),
        Ty::PackedF16 => (32, &F16),
        Ty::PackedBf16 => (32, &BF16),
        Ty::B64 | Ty::F64 => (64, &F64),
        Ty::LaneMask if target.wave_size() == 64 => (64, &F64),
        _ => (32, &F32),
    };
    (bits, &floats[..if target.generation() >= Generation::Gfx8 { 9 } else { 8 }])
}

pub(crate) fn constant_bits(target: Target, ty: OperandType) -> u32 {
    constants_of(target, ty).0
}

#[inline]
pub(crate) fn inline_code(target: Target, bits: u64, ty: OperandType) -> Option<u32> {
    let (width, floats) = constants_of(target, ty);
    let signed = (bits << (64 - width)) as i64 >> (64 - width);
    match signed {
        _ if width < 64 && bits >> width != 0 || width == 16 && target.generation() < Generation::Gfx8 => {
            None
        }
        0..=64 => Some(ZERO + signed as u32),
        -16..=-1 => Some((192 - signed) as u32),
        _ => floats.iter().position(|&float| float == bits).map(|index| FIRST_FLOAT + index as u32),
    }
}

pub(crate) fn inline_value(target: Target, code: u32, ty: OperandType) -> Option<u64> {
    let (width, floats) = constants_of(target, ty);
    match code {
        128..=192 => Some((code - ZERO).into()),
        193..=208 => Some((192 - i64::from(code)) as u64 & u64::MAX >> (64 - width)),
        _ => floats.get(code.checked_sub(FIRST_FLOAT)? as usize).copied(),
    }
}

/// True if an operand of this type can be `bits`, zero-extended from its width, without a literal.
/// A packed 16-bit operand is 32 bits before `op_sel` applies, and so is a packed 32-bit one.
#[inline]
pub fn is_inline_constant(target: Target, bits: u64, ty: OperandType) -> bool {
    inline_code(target, bits, ty).is_some()
}

/// The 32-bit literal that gives an operand these bits. Instructions differ in how they extend one
/// to a 64-bit integer, so there it must be positive either way.
pub(crate) fn literal32(target: Target, bits: u64, ty: OperandType) -> Option<u32> {
    match constant_bits(target, ty) {
        64 if ty == OperandType::F64 => (bits as u32 == 0).then_some((bits >> 32) as u32),
        64 => (bits >> 31 == 0).then_some(bits as u32),
        width => (bits >> width == 0).then_some(bits as u32),
    }
}

/// True if a 32-bit literal can give an operand of this type these bits.
pub fn fits_literal(target: Target, bits: u64, ty: OperandType) -> bool {
    literal32(target, bits, ty).is_some()
}

#[inline]
pub(crate) fn scalar_code(target: Target, reg: Reg) -> Option<u32> {
    if reg.0 < COMMON_SGPRS { Some(reg.0.into()) } else { special_code(&target, reg) }
}

fn special_code(target: &Target, reg: Reg) -> Option<u32> {
    let (generation, number) = (target.generation(), u32::from(reg.0));
    let is_gcn3 = matches!(generation, Generation::Gfx8 | Generation::Gfx9);
    match number {
        106 | 107 | 126 | 127 | 251..=253 => Some(number),
        102 | 103 if !is_gcn3 => Some(number),
        104 | 105 if generation >= Generation::Gfx10 => Some(number),
        108..=123 if generation >= Generation::Gfx9 => Some(number),
        108..=119 => Some(number + 4),
        124 | 125 if generation >= Generation::Gfx11 => Some(number ^ 1),
        124 => Some(number),
        125 if generation == Generation::Gfx10 => Some(number),
        128 | 129 if generation == Generation::Gfx7 => Some(number - 24),
        128..=131 if is_gcn3 => Some(number - 26),
        230 | 231 if target.has(Feature::GloballyAddressableScratch) => Some(number),
        235..=239 if generation >= Generation::Gfx9 => Some(number),
        _ => None,
    }
}

pub(crate) fn scalar_reg(target: Target, code: u32) -> Option<Reg> {
    let candidates = [code, code ^ 1, code.wrapping_sub(4), code + 24, code + 26];
    candidates
        .into_iter()
        .map(|number| Reg(number as u16))
        .find(|&reg| scalar_code(target, reg) == Some(code))
}

/// What a scalar address or offset field holds when it is unused.
pub(crate) fn off_code(target: Target) -> u32 {
    scalar_code(target, Reg::NULL).unwrap_or(0x7f)
}
