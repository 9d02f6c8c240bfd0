//! Folds an instruction that only moves bits, across lanes or within one, into its user's encoding.

use wavec_isa::{Feature, Format, Forms, Op, OpFlags, OperandType, Reg, Target, Variant};

use crate::mir::Operand::{self, Const};
use crate::mir::{Bank, Function, Inst, Opcode};

/// SDWA takes only registers. A block gives this many SGPRs to the constants that it needs.
const SDWA_CONSTANTS: usize = 3;

/// The moves stay, and become dead if all their users take them in.
pub fn fold_moves(function: &mut Function, target: Target) {
    let has_sdwa = target.has(Feature::Sdwa);
    // For each temporary that a foldable move or a constant defines: its position, counted across blocks.
    let mut positions: Vec<u32> = Vec::new();
    let mut start = 1;
    let mut blocks = std::mem::take(&mut function.blocks);
    let is_move = |inst: &Inst| match inst.op {
        Opcode::Isa(Op::V_MOV_B32) => matches!(inst.mods.variant, Variant::Dpp { .. }),
        _ => has_sdwa && field(inst).is_some(),
    };
    for block in blocks.iter_mut().filter(|block| block.insts.iter().any(is_move)) {
        let mut constants: Vec<Inst> = Vec::new();
        // A move reads the lanes that were active when it ran.
        let mut same_exec_from = start;
        for index in 0..block.insts.len() {
            let (earlier, inst) = block.insts.split_at_mut(index);
            let inst = &mut inst[0];
            let definition = |operand: Operand| {
                let position = *positions.get(operand.temp()?.0 as usize)?;
                (position >= same_exec_from).then(|| &earlier[(position - start) as usize])
            };
            if let Opcode::Isa(op) = inst.op {
                if inst.src.iter().any(|&operand| definition(operand).is_some())
                    && is_short_alu(op, inst, target)
                    && !fold_dpp(inst, op, definition, target)
                    && has_sdwa
                {
                    let constant = inst.src.iter().position(|operand| matches!(operand, Const(_)));
                    let known = constant
                        .and_then(|slot| constants.iter().position(|copy| copy.src[0] == inst.src[slot]));
                    let has_room = constant.is_none() || known.is_some() || constants.len() < SDWA_CONSTANTS;
                    if has_room
                        && fold_sdwa(inst, op, definition, target)
                        && let Some(slot) = constant
                    {
                        if known.is_none() {
                            let register = Operand::Temp(function.new_temp(Bank::Sgpr, 1));
                            constants.push(Inst::new(
                                Opcode::Collect,
                                &[register],
                                &[inst.src[slot]],
                                inst.origin,
                            ));
                        }
                        inst.src[slot] = constants[known.unwrap_or(constants.len() - 1)].dst[0];
                    }
                }
                if op.has(OpFlags::WRITES_EXEC)
                    || matches!(inst.dst.first(), Some(Operand::Reg(Reg::EXEC, _)))
                {
                    same_exec_from = start + index as u32 + 1;
                }
            }
            let is_source =
                matches!((inst.op, &inst.src[..]), (Opcode::Collect, [Const(_)])) || is_move(inst);
            if let Some(temp) = inst.dst.first().and_then(|dst| dst.temp()).filter(|_| is_source) {
                positions.resize(function.temps.len(), 0);
                positions[temp.0 as usize] = start + index as u32;
            }
        }
        start += block.insts.len() as u32;
        let first = usize::from(block.insts.first().is_some_and(|inst| matches!(inst.op, Opcode::Inputs(_))));
        block.insts.splice(first..first, constants);
    }
    function.blocks = blocks;
}

fn is_short_alu(op: Op, inst: &Inst, target: Target) -> bool {
    matches!(op.format(), Format::Vop1 | Format::Vop2)
        && target.forms(op).contains(Forms::SHORT)
        && inst.mods.is_plain()
        && inst.dst.len() == 1
        && inst.dst[0].is_vector()
        && inst.src.len() <= 2
        && inst.src.iter().chain(&inst.dst).all(|operand| operand.dwords() == 1)
}

/// The value that leaves the other operand of a commutative operation as it is.
fn identity(op: Op) -> Option<u64> {
    match op {
        Op::V_ADD_NC_U32 | Op::V_OR_B32 | Op::V_XOR_B32 | Op::V_MAX_U32 => Some(0),
        Op::V_AND_B32 | Op::V_MIN_U32 => Some(0xffff_ffff),
        Op::V_MAX_I32 => Some(0x8000_0000),
        Op::V_MIN_I32 => Some(0x7fff_ffff),
        _ => None,
    }
}

fn fold_dpp<'a>(
    inst: &mut Inst,
    op: Op,
    definition: impl Fn(Operand) -> Option<&'a Inst>,
    target: Target,
) -> bool {
    let &[first, second] = &inst.src[..] else { return false };
    for (op, moved, other) in [(Some(op), first, second), (op.swapped(), second, first)] {
        let Some(op) = op
            .filter(|&op| target.supports(op) && target.forms(op).contains(Forms::DPP) && other.is_vector())
        else {
            continue;
        };
        let Some(mov) = definition(moved) else { continue };
        let mut variant = mov.mods.variant;
        let Variant::Dpp { row_mask, bank_mask, ref mut bound_ctrl, .. } = variant else { continue };
        let old = mov.src.get(3).map(|&old| {
            definition(old).filter(|copy| copy.op == Opcode::Collect).map_or(old, |copy| copy.src[0])
        });
        let writes_all = row_mask == 15 && bank_mask == 15;
        let new_old = match old {
            None if writes_all => Operand::None,
            Some(_) if writes_all && *bound_ctrl => Operand::None,
            Some(Const(0)) if writes_all => {
                *bound_ctrl = true;
                Operand::None
            }
            Some(Const(bits)) if identity(op) == Some(bits) => other,
            _ => continue,
        };
        (inst.op, inst.mods.variant) = (Opcode::Isa(op), variant);
        inst.src = [mov.src[0], other, Operand::None, new_old]
            [..if new_old == Operand::None { 2 } else { 4 }]
            .into();
        return true;
    }
    false
}

/// The VGPR, the SDWA selector and the signedness of an instruction that extracts a byte or a word.
#[inline]
fn field(inst: &Inst) -> Option<(Operand, u8, bool)> {
    let Opcode::Isa(op) = inst.op else { return None };
    let (source, offset, width) = match (op, &inst.src[..]) {
        (Op::V_BFE_U32 | Op::V_BFE_I32, &[source, Const(offset), Const(width)]) => (source, offset, width),
        (Op::V_AND_B32, &[Const(mask @ (0xff | 0xffff)), source]) => (source, 0, mask.count_ones().into()),
        (Op::V_LSHRREV_B32 | Op::V_ASHRREV_I32, &[Const(offset @ (16 | 24)), source]) => {
            (source, offset, 32 - offset)
        }
        _ => return None,
    };
    let selector = match (offset, width) {
        (0 | 8 | 16 | 24, 8) => offset / 8,
        (0 | 16, 16) => 4 + offset / 16,
        _ => return None,
    };
    (source.is_vector() && inst.mods.is_plain()).then_some((
        source,
        selector as u8,
        matches!(op, Op::V_BFE_I32 | Op::V_ASHRREV_I32),
    ))
}

/// Returns whether anything was folded. A constant source is left for the caller to move to an SGPR.
fn fold_sdwa<'a>(
    inst: &mut Inst,
    op: Op,
    definition: impl Fn(Operand) -> Option<&'a Inst>,
    target: Target,
) -> bool {
    let slots = target.shape(op).src;
    let is_allowed = |operand: &Operand| operand.is_vector() || target.has(Feature::SdwaScalar);
    if !target.forms(op).contains(Forms::SDWA) || field(inst).is_some() || !inst.src.iter().all(is_allowed) {
        return false;
    }
    let (mut src_sel, mut sext) = ([Variant::SDWA_DWORD; 2], 0);
    for (index, operand) in inst.src.iter_mut().enumerate() {
        let is_integer = matches!(slots[index].ty, OperandType::B16 | OperandType::B32);
        if let Some((source, selector, signed)) =
            definition(*operand).and_then(field).filter(|field| is_integer || !field.2)
        {
            (*operand, src_sel[index]) = (source, selector);
            sext |= u8::from(signed) << index;
        }
    }
    if src_sel != [Variant::SDWA_DWORD; 2] {
        inst.mods.variant = Variant::sdwa(src_sel, sext);
    }
    src_sel != [Variant::SDWA_DWORD; 2]
}
