//! Checks machine IR. It makes sure that:
//! - each edge of both graphs is listed at both ends, and no logical one is critical;
//! - each temporary is defined once and as a whole, and each slice lies within its temporary;
//! - a phi has a source of its width for each predecessor, and a copy is as wide as its sources;
//! - the target can encode each instruction: banks, widths, alignment, literals and the constant bus.
//!
//! Liveness finds a use that its definition does not dominate.

use wavec_isa::Target;

use super::convention::register;
use super::problem::Tie;
use super::rules::Rules;
use crate::error::{Error, Result};
use crate::mir::{Bank, Block, Function, Inst, Opcode, Operand, Slice};

pub fn run(function: &Function, target: Target) -> Result<()> {
    let mut is_defined = vec![false; function.temps.len()];
    let mut define = |slice: Slice| match std::mem::replace(&mut is_defined[slice.temp.0 as usize], true) {
        false if slice == function.whole(slice.temp) => Ok(()),
        _ => Err(format!("{slice} is defined twice, or in part")),
    };
    for (index, block) in (0..).zip(&function.blocks) {
        let blame = |origin| move |fault| Error::new(format!("internal error: b{index}: {fault}"), origin);
        check_edges(function, index, block).map_err(str::to_owned).map_err(blame(block.origin))?;
        for phi in &block.phis {
            let preds = if phi.dst.bank == Bank::Sgpr { &block.linear_preds } else { &block.logical_preds };
            let fits = |src: &Operand| matches!(src, Operand::Const(_)) || src.dwords() == phi.dst.dwords;
            if phi.src.len() != preds.len() || !phi.src.iter().all(fits) {
                return Err(blame(phi.origin)(format!("the sources of phi {} do not fit", phi.dst)));
            }
            define(phi.dst).and_then(|()| check_slices(function, &phi.src)).map_err(blame(phi.origin))?;
        }
        for inst in &block.insts {
            (inst.dst.iter().filter_map(|dst| dst.slice()).try_for_each(&mut define))
                .and_then(|()| check_slices(function, &inst.src))
                .and_then(|()| check_operands(function, inst, target))
                .map_err(|fault| blame(inst.origin)(format!("`{inst}`: {fault}")))?;
        }
    }
    Ok(())
}

fn check_edges(function: &Function, index: u32, block: &Block) -> Result<(), &'static str> {
    let at = |other: u32| &function.blocks[other as usize];
    let is_consistent = block.terminator.succs().all(|succ| at(succ).linear_preds.contains(&index))
        && block.linear_preds.iter().all(|&pred| at(pred).terminator.succs().any(|succ| succ == index))
        && block.logical_succs.iter().all(|&succ| at(succ).logical_preds.contains(&index))
        && block.logical_preds.iter().all(|&pred| at(pred).logical_succs.contains(&index));
    if !is_consistent {
        return Err("an edge is listed at only one end");
    }
    if block.logical_succs.len() > 1
        && block.logical_succs.iter().any(|&succ| at(succ).logical_preds.len() > 1)
    {
        return Err("a logical edge is critical");
    }
    Ok(())
}

fn check_slices(function: &Function, operands: &[Operand]) -> Result<(), String> {
    let is_outside = |slice: &Slice| {
        let info = function[slice.temp];
        slice.bank != info.bank || slice.dwords == 0 || slice.offset + slice.dwords > info.dwords
    };
    let outside = operands.iter().filter_map(|operand| operand.slice()).find(is_outside);
    outside.map_or(Ok(()), |slice| Err(format!("{slice} is not part of its temporary")))
}

fn check_operands(function: &Function, inst: &Inst, target: Target) -> Result<(), String> {
    let width =
        |operands: &[Operand]| operands.iter().map(|operand| u32::from(operand.dwords())).sum::<u32>();
    match inst.op {
        Opcode::Collect | Opcode::Split
            if !matches!(inst.src[..], [Operand::Const(_)]) && width(&inst.dst) != width(&inst.src) =>
        {
            Err("the widths differ".to_owned())
        }
        Opcode::Isa(op) if inst.src.len() == 5 && op.scale_load(inst.src[3].dwords()).is_some() => {
            let mods = wavec_isa::Mods { imm: 0, ..inst.mods };
            check_operands(function, &Inst { src: inst.src[..3].into(), mods, ..inst.clone() }, target)
        }
        // These name a whole tuple until they are encoded.
        Opcode::Isa(wavec_isa::Op::V_MOVRELS_B32 | wavec_isa::Op::V_MOVRELD_B32) => Ok(()),
        Opcode::Isa(_) if inst.dst.len() > 2 || inst.src.len() > 4 => Err("too many operands".to_owned()),
        Opcode::Isa(op) => {
            // Any registers will do, as long as different temporaries get different ones.
            let mut temps = Vec::new();
            let mut place = |operand: &Operand| match *operand {
                Operand::Temp(slice) => {
                    let index = temps.iter().position(|&temp| temp == slice.temp).unwrap_or(temps.len());
                    temps.push(slice.temp);
                    let first = 16 * index as u32 + u32::from(slice.offset % 16);
                    wavec_isa::Operand::Reg(register(slice.bank, first), slice.dwords)
                }
                Operand::Const(bits) => wavec_isa::Operand::Const(bits),
                Operand::Reg(reg, dwords) => wavec_isa::Operand::Reg(reg, dwords),
                Operand::None | Operand::Undef(_) => wavec_isa::Operand::None,
            };
            let src: Vec<_> = inst.src.iter().map(&mut place).collect();
            let dst: Vec<_> = inst.dst.iter().map(&mut place).collect();
            let mut isa = wavec_isa::Inst { mods: inst.mods, ..wavec_isa::Inst::new(op, &dst, &src) };
            let rules = Rules::of(inst, function, target);
            for (slot, source) in inst.src.iter().enumerate() {
                if source
                    .slice()
                    .is_some_and(|source| rules.tie(inst, slot, source.bank, source.dwords) == Tie::Same(0))
                {
                    isa.src[slot] = isa.dst[0];
                }
            }
            wavec_isa::check(target, &isa).map_err(|fault| fault.to_string())
        }
        _ => Ok(()),
    }
}
