//! Rewrites instructions into shorter ones that compute the same, now that registers are known.

use wavec_isa::{
    Feature, Format, Inst, Mods, Op, Operand, OperandType, Target, is_inline_constant, is_short,
};

use super::stream::Stream;

/// A multiply-add, and its forms with the result as addend, a literal addend and a literal factor.
const MULTIPLY_ADDS: [(Op, [Op; 3]); 3] = [
    (Op::V_FMA_F32, [Op::V_FMAC_F32, Op::V_FMAAK_F32, Op::V_FMAMK_F32]),
    (Op::V_MAD_F32, [Op::V_MAC_F32, Op::V_MADAK_F32, Op::V_MADMK_F32]),
    (Op::V_FMA_F64, [Op::V_FMAC_F64; 3]),
];

/// A scalar instruction, and its forms with a signed and an unsigned 16-bit immediate.
const IMMEDIATE_FORMS: [(Op, Option<Op>, Option<Op>); 14] = [
    (Op::S_ADD_I32, Some(Op::S_ADDK_I32), None),
    (Op::S_MUL_I32, Some(Op::S_MULK_I32), None),
    (Op::S_CMP_EQ_I32, Some(Op::S_CMPK_EQ_I32), Some(Op::S_CMPK_EQ_U32)),
    (Op::S_CMP_EQ_U32, Some(Op::S_CMPK_EQ_I32), Some(Op::S_CMPK_EQ_U32)),
    (Op::S_CMP_LG_I32, Some(Op::S_CMPK_LG_I32), Some(Op::S_CMPK_LG_U32)),
    (Op::S_CMP_LG_U32, Some(Op::S_CMPK_LG_I32), Some(Op::S_CMPK_LG_U32)),
    (Op::S_CMP_LT_I32, Some(Op::S_CMPK_LT_I32), None),
    (Op::S_CMP_LE_I32, Some(Op::S_CMPK_LE_I32), None),
    (Op::S_CMP_GT_I32, Some(Op::S_CMPK_GT_I32), None),
    (Op::S_CMP_GE_I32, Some(Op::S_CMPK_GE_I32), None),
    (Op::S_CMP_LT_U32, None, Some(Op::S_CMPK_LT_U32)),
    (Op::S_CMP_LE_U32, None, Some(Op::S_CMPK_LE_U32)),
    (Op::S_CMP_GT_U32, None, Some(Op::S_CMPK_GT_U32)),
    (Op::S_CMP_GE_U32, None, Some(Op::S_CMPK_GE_U32)),
];

pub fn shrink(stream: &mut Stream) {
    let target = stream.target;
    for block in &mut stream.blocks {
        for inst in &mut block.insts {
            if let Some(shorter) = &shorter_form(target, &inst.isa)
                && inst.isa.mods.is_plain()
            {
                inst.replace(*shorter);
            }
        }
    }
}

/// The result holds only for an instruction without modifiers.
#[inline]
fn shorter_form(target: Target, inst: &Inst) -> Option<Inst> {
    match inst.op.format() {
        Format::Sop1 | Format::Vop1 if matches!(inst.op, Op::S_MOV_B32 | Op::V_MOV_B32) => {
            shrink_move(target, inst)
        }
        Format::Sop2 | Format::Sopc => shrink_scalar(target, inst),
        Format::Vop2 | Format::Vopc if !is_vgpr(inst.src[1]) && is_vgpr(inst.src[0]) => {
            swapped(target, inst).filter(|inst| is_short(target, inst))
        }
        Format::Vop3 => shrink_multiply_add(target, inst),
        _ => None,
    }
}

fn is_vgpr(operand: Operand) -> bool {
    matches!(operand, Operand::Reg(reg, _) if reg.is_vgpr())
}

/// The 32 bits of a constant that needs a literal.
fn literal(target: Target, operand: Operand) -> Option<u32> {
    match operand {
        Operand::Const(bits) if !is_inline_constant(target, bits, OperandType::B32) => {
            u32::try_from(bits).ok()
        }
        _ => None,
    }
}

/// An instruction without modifiers, with its first two sources exchanged.
pub fn swapped(target: Target, inst: &Inst) -> Option<Inst> {
    let op = inst.op.swapped().filter(|&op| op == inst.op || target.supports(op))?;
    let [a, b, c, d] = inst.src;
    Some(Inst { op, src: [b, a, c, d], ..*inst })
}

fn shrink_move(target: Target, inst: &Inst) -> Option<Inst> {
    let (value, is_scalar) = (literal(target, inst.src[0])?, inst.op == Op::S_MOV_B32);
    if is_scalar && let Ok(imm) = i16::try_from(value as i32) {
        return Some(Inst { dst: inst.dst, ..Inst::with_imm(Op::S_MOVK_I32, imm.into()) });
    }
    let reversed = Operand::Const(value.reverse_bits().into());
    // A plain move may still find a partner to issue with.
    (literal(target, reversed).is_none() && (is_scalar || !target.has(Feature::Vopd)))
        .then(|| Inst::new(if is_scalar { Op::S_BREV_B32 } else { Op::V_BFREV_B32 }, &inst.dst, &[reversed]))
}

fn shrink_scalar(target: Target, inst: &Inst) -> Option<Inst> {
    let inst = if literal(target, inst.src[0]).is_some() { &swapped(target, inst)? } else { inst };
    let value = literal(target, inst.src[1])?;
    let &(_, signed, unsigned) = IMMEDIATE_FORMS.iter().find(|row| row.0 == inst.op)?;
    let op =
        signed.filter(|_| i16::try_from(value as i32).is_ok()).or(unsigned.filter(|_| value <= 0xffff))?;
    let mods = Mods { imm: value as i32, ..Mods::default() };
    let shorter = Inst { mods, ..Inst::new(op, &inst.dst, &inst.src[..1]) };
    wavec_isa::check(target, &shorter).is_ok().then_some(shorter)
}

fn shrink_multiply_add(target: Target, inst: &Inst) -> Option<Inst> {
    let (_, [accumulating, with_addend, with_factor]) = *MULTIPLY_ADDS.iter().find(|row| row.0 == inst.op)?;
    let [a, b, addend, _] = inst.src;
    // The second factor of a short instruction is a VGPR.
    let (a, b) = if is_vgpr(b) { (a, b) } else { (b, a) };
    let shorter = match () {
        _ if addend == inst.dst[0] => Inst::new(accumulating, &inst.dst, &[a, b, addend]),
        _ if literal(target, addend).is_some() => Inst::new(with_addend, &inst.dst, &[a, b, addend]),
        _ if literal(target, a).is_some() => Inst::new(with_factor, &inst.dst, &[b, a, addend]),
        _ => return None,
    };
    (is_short(target, &shorter) && wavec_isa::check(target, &shorter).is_ok()).then_some(shorter)
}
