//! VOPD: two VALU instructions that issue together in wave32.

use super::check::check_operands;
use super::decode::{Decoded, Reader};
use super::encode::{
    EncodeError, Encoded, Literal, Outcome, Sources, is_fixed_literal, second_source, vector,
};
use crate::{
    Accepts, Feature, Generation, Inst, ModFlags, Mods, Op, Operand, OperandType, Reg, Shape, Target, Variant,
};

const PREFIX: u128 = 0b110010;
/// The 96-bit form of gfx1250, which has third sources and `neg`.
const LONG_PREFIX: u128 = 0xcf;
const LAST_X_OPCODE: u8 = 15;
const AND_OR_BITOP: u8 = 18;

const OPCODES: [(u8, Op); 27] = [
    (0, Op::V_FMAC_F32),
    (1, Op::V_FMAAK_F32),
    (2, Op::V_FMAMK_F32),
    (3, Op::V_MUL_F32),
    (4, Op::V_ADD_F32),
    (5, Op::V_SUB_F32),
    (6, Op::V_SUBREV_F32),
    (7, Op::V_MUL_DX9_ZERO_F32),
    (8, Op::V_MOV_B32),
    (9, Op::V_CNDMASK_B32),
    (10, Op::V_MAX_F32),
    (11, Op::V_MIN_F32),
    (12, Op::V_DOT2ACC_F32_F16),
    (16, Op::V_ADD_NC_U32),
    (17, Op::V_LSHLREV_B32),
    (AND_OR_BITOP, Op::V_AND_B32),
    (19, Op::V_FMA_F32),
    (20, Op::V_SUB_NC_U32),
    (21, Op::V_LSHRREV_B32),
    (22, Op::V_ASHRREV_I32),
    (23, Op::V_MAX_I32),
    (24, Op::V_MIN_I32),
    (32, Op::V_FMA_F64),
    (33, Op::V_ADD_F64),
    (34, Op::V_MUL_F64),
    (35, Op::V_MAX_F64),
    (36, Op::V_MIN_F64),
];

/// Each operation's opcode in a 64-bit pair, plus one.
static OPCODE_OF: [u8; Op::COUNT] = {
    let mut table = [0; Op::COUNT];
    let mut at = 0;
    while at < OPCODES.len() {
        table[OPCODES[at].1.index()] = OPCODES[at].0 + 1;
        at += 1;
    }
    table
};

fn opcode(op: Op) -> Option<u8> {
    if op == Op::V_BITOP3_B32 { Some(AND_OR_BITOP) } else { OPCODE_OF[op.index()].checked_sub(1) }
}

/// Whether the instruction can be the X half and the Y half of a 64-bit pair.
#[inline]
pub fn dual_roles(target: Target, inst: &Inst) -> (bool, bool) {
    let Some(opcode) = OPCODE_OF[inst.op.index()].checked_sub(1) else { return (false, false) };
    let exists = match opcode {
        ..AND_OR_BITOP => true,
        AND_OR_BITOP => !target.has(Feature::Gfx1250Insts),
        20..=24 => target.has(Feature::Gfx1250Insts),
        _ => false,
    };
    let fits = exists
        && target.has(Feature::Vopd)
        && target.wave_size() == 32
        && matches!(inst.mods.variant, Variant::Plain)
        && super::is_short(target, inst);
    (fits && opcode <= LAST_X_OPCODE, fits)
}

pub(crate) fn dual_mnemonic(target: Target, op: Op) -> &'static str {
    if op == Op::V_BITOP3_B32 { "bitop2_b32" } else { &target.mnemonic(op)[2..] }
}

#[inline]
fn vgpr(operand: Operand) -> Option<u16> {
    match operand {
        Operand::Reg(reg, _) if reg.is_vgpr() => Some(reg.index()),
        _ => None,
    }
}

/// True if two instructions with the right [`dual_roles`] keep the rules for register banks, literals
/// and SGPRs. Both read before either writes: whether that keeps their meaning is the caller's concern.
pub fn can_pair(target: Target, x: &Inst, y: &Inst) -> bool {
    let differ = |a: Operand, b: Operand, banks: u16| match (vgpr(a), vgpr(b)) {
        (Some(a), Some(b)) => {
            a % banks != b % banks || a == b && banks == 4 && target.has(Feature::Gfx1250Insts)
        }
        _ => true,
    };
    // From gfx12 a second move reads through the port of the third source.
    let are_moves =
        x.op == Op::V_MOV_B32 && y.op == Op::V_MOV_B32 && target.generation() >= Generation::Gfx12;
    let third = |inst: &Inst| {
        if matches!(inst.op, Op::V_FMAC_F32 | Op::V_DOT2ACC_F32_F16) { inst.dst[0] } else { inst.src[2] }
    };
    if !(differ(x.dst[0], y.dst[0], 2)
        && (are_moves || differ(x.src[0], y.src[0], 4))
        && differ(x.src[1], y.src[1], 4)
        && differ(third(x), third(y), 2))
    {
        return false;
    }
    let mut sources = Sources { target: &target, literal: Literal::None };
    let (mut sgprs, mut count) = ([(Reg::NULL, 0); 6], 0);
    for inst in [x, y] {
        for (&operand, slot) in inst.src[..3].iter().zip(target.shape(inst.op).src) {
            match operand {
                Operand::Reg(reg, dwords) if reg.is_scalar() && !sgprs[..count].contains(&(reg, dwords)) => {
                    sgprs[count] = (reg, dwords);
                    count += 1;
                }
                Operand::Const(_) | Operand::Literal(_) if sources.code(inst.op, &operand, slot).is_err() => {
                    return false;
                }
                _ => {}
            }
        }
    }
    count + usize::from(sources.literal != Literal::None) <= 2
}

/// True if only the parity of their destinations keeps two instructions from being a pair, and the
/// 96-bit form, which has no such rule, can hold them.
pub fn can_pair_long(target: Target, x: &Inst, y: &Inst) -> bool {
    let is_plain = |inst: &Inst| {
        inst.src[2] == Operand::None
            && target.shape(inst.op).tied.is_none()
            && super::encoded_size(target, inst) == Ok(4)
    };
    let Operand::Reg(dst, 1) = y.dst[0] else { return false };
    target.has(Feature::Gfx1250Insts)
        && x.dst != y.dst
        && is_plain(x)
        && is_plain(y)
        && can_pair(target, x, &Inst { dst: [Operand::Reg(Reg(dst.0 ^ 1), 1), Operand::None], ..*y })
}

/// Appends a pair. [`ModFlags::LONG`] on `x` asks for the 96-bit form.
pub fn encode_dual(target: Target, x: &Inst, y: &Inst, out: &mut Vec<u8>) -> Result<(), EncodeError> {
    if x.op.loads_scales() {
        return super::scaled::encode_scaled(target, x, y, out);
    }
    encode_pair(target, x, y).map_err(|problem| EncodeError { op: x.op, problem })?.append_to(out);
    Ok(())
}

fn encode_pair(target: Target, x: &Inst, y: &Inst) -> Outcome<Encoded> {
    const NO_PAIR: &str = "these two cannot issue as a pair";
    let is_long = x.mods.flags.contains(ModFlags::LONG);
    let is_legal = if is_long {
        target.has(Feature::Gfx1250Insts)
    } else {
        dual_roles(target, x).0 && dual_roles(target, y).1 && can_pair(target, x, y)
    };
    if !is_legal {
        return Err(NO_PAIR);
    }
    let mut sources = Sources { target: &target, literal: Literal::None };
    let mut half = |inst: &Inst| -> Outcome<[u128; 6]> {
        let row = target.row_of(inst.op).ok_or(NO_PAIR)?;
        check_operands(&target, inst, row)?;
        let mut codes = [0; 3];
        for (index, code) in
            codes.iter_mut().enumerate().filter(|&(index, _)| row.shape().tied != Some(index as u8))
        {
            *code = sources.code(inst.op, &inst.src[index], row.shape().src[index])?;
        }
        let third = if let Variant::Bitop(table) = inst.mods.variant { table.into() } else { codes[2] };
        let (opcode, second) = (opcode(inst.op).ok_or(NO_PAIR)?, codes[second_source(row.shape())]);
        Ok([opcode.into(), vector(inst.dst[0]), codes[0], second & 0xff, third & 0xff, inst.mods.neg.into()]
            .map(u128::from))
    };
    let ([op_x, dst_x, a_x, b_x, c_x, neg_x], [op_y, dst_y, a_y, b_y, c_y, neg_y]) = (half(x)?, half(y)?);
    let bits = if is_long {
        let low = a_x | op_y << 12 | op_x << 18 | LONG_PREFIX << 24 | a_y << 32 | neg_x << 41 | neg_y << 44;
        low | b_x << 48 | c_x << 56 | dst_x << 64 | b_y << 72 | c_y << 80 | dst_y << 88
    } else {
        let low = a_x | b_x << 9 | op_y << 17 | op_x << 22 | PREFIX << 26;
        low | a_y << 32 | b_y << 41 | (dst_y >> 1) << 49 | dst_x << 56
    };
    Ok(Encoded {
        halves: [bits as u64, (bits >> 64) as u64],
        dwords: if is_long { 3 } else { 2 },
        literal: sources.literal,
    })
}

/// `None` if the bits are no pair.
pub(super) fn decode_pair(target: Target, bits: u128, bytes: &[u8]) -> Option<Outcome<Decoded>> {
    let is_long = bits >> 24 & 0xff == LONG_PREFIX && target.has(Feature::Gfx1250Insts);
    if !is_long && (bits >> 26 & 0x3f != PREFIX || !target.has(Feature::Vopd)) {
        return None;
    }
    let at = |low: u32, width: u32| (bits >> low) as u32 & ((1 << width) - 1);
    let (x, y) = if is_long {
        let x = [at(18, 6), at(64, 8), at(0, 9), at(48, 8), at(56, 8), at(41, 3)];
        (x, [at(12, 6), at(88, 8), at(32, 9), at(72, 8), at(80, 8), at(44, 3)])
    } else {
        let vcc = Reg::VCC.0.into();
        let x = [at(22, 4), at(56, 8), at(0, 9), at(9, 8), vcc, 0];
        (x, [at(17, 5), at(49, 7) << 1 | !at(56, 1) & 1, at(32, 9), at(41, 8), vcc, 0])
    };
    let mut reader = Reader::new(target, bytes, if is_long { 3 } else { 2 });
    let mut decode = || {
        let (mut inst, partner) =
            (decode_half(&mut reader, x, is_long)?, decode_half(&mut reader, y, is_long)?);
        inst.mods.flags = ModFlags::DUAL | if is_long { ModFlags::LONG } else { ModFlags::empty() };
        Ok(Decoded { inst, partner: Some(partner), size: reader.size()? })
    };
    Some(decode())
}

fn decode_half(reader: &mut Reader, [opcode, dst, a, b, c, neg]: [u32; 6], is_long: bool) -> Outcome<Inst> {
    let op = OPCODES.iter().find(|row| u32::from(row.0) == opcode).ok_or("an unknown dual opcode")?.1;
    let op = if is_long && op == Op::V_AND_B32 { Op::V_BITOP3_B32 } else { op };
    let shape: &Shape = reader.target.shape(op);
    let vgpr = |code: u32, dwords| Operand::Reg(Reg::vgpr(code as u16), dwords);
    let mut inst = Inst::new(op, &[vgpr(dst, shape.dst[0].dwords)], &[reader.source(op, a, shape.src[0])?]);
    for (index, &slot) in shape.src.iter().enumerate().take(3).skip(1) {
        inst.src[index] = match () {
            _ if !slot.is_used() => Operand::None,
            _ if shape.tied == Some(index as u8) => inst.dst[0],
            _ if is_fixed_literal(slot) => reader.source(op, super::operand::LITERAL, slot)?,
            _ if index == second_source(shape) => vgpr(b, slot.dwords),
            _ if op == Op::V_BITOP3_B32 => Operand::Const(0),
            _ if slot.ty == OperandType::LaneMask || !slot.accepts.contains(Accepts::VGPR) => {
                reader.source(op, c, slot)?
            }
            _ => vgpr(c, slot.dwords),
        };
    }
    let variant = if op == Op::V_BITOP3_B32 { Variant::Bitop(c as u8) } else { Variant::Plain };
    inst.mods = Mods { neg: neg as u8, variant, ..Mods::default() };
    Ok(inst)
}
