//! Replaces terminators and addresses with instructions.

use smallvec::SmallVec;
use wavec_isa::{Feature, Generation, Op, Operand, Reg, Target};

use super::stream::{Block, Inst, Stream, plain};
use crate::abi::convention::RETURN_ADDRESS;
use crate::mir::physical::{self, Function, Kind};
use crate::mir::{Condition, Terminator, Waits};

pub const BRANCHES: [(Condition, Op); 6] = [
    (Condition::Scc0, Op::S_CBRANCH_SCC0),
    (Condition::Scc1, Op::S_CBRANCH_SCC1),
    (Condition::VccZero, Op::S_CBRANCH_VCCZ),
    (Condition::VccNonZero, Op::S_CBRANCH_VCCNZ),
    (Condition::ExecZero, Op::S_CBRANCH_EXECZ),
    (Condition::ExecNonZero, Op::S_CBRANCH_EXECNZ),
];

pub fn lower(mut function: Function, target: Target) -> Stream {
    add_shared_exit(&mut function);
    skip_empty_blocks(&mut function);
    let exit = function.blocks.len() - 1;
    let (mut is_reached, mut unvisited) = (vec![false; exit + 1], vec![0]);
    while let Some(index) = unvisited.pop() {
        if !std::mem::replace(&mut is_reached[index], true) {
            function.blocks[index].terminator.succs().for_each(|succ| unvisited.push(succ as usize));
        }
    }
    // A shader that returns values runs on into the code that the driver puts after it.
    let ending = Some(function.blocks[exit].terminator)
        .filter(|&ending| !(function.is_entry && ending == Terminator::Return));
    let mut blocks = Vec::with_capacity(exit + 1);
    let exit_address = Operand::Reg(function.exit_address.unwrap_or(RETURN_ADDRESS), 2);
    for (index, block) in function.blocks.into_iter().enumerate() {
        if !is_reached[index] {
            blocks.push(Block::default());
            continue;
        } else if index == exit && ending.is_none() {
            // That code knows of nothing in flight.
            let kind = Kind::Wait(Waits::all() - Waits::VECTOR_STORES);
            let wait = Inst { kind, ..plain(wavec_isa::Inst::with_imm(Op::S_NOP, 0), block.origin) };
            blocks.push(Block { insts: vec![wait], ..Block::default() });
            continue;
        }
        let next = (index + 1..exit).find(|&later| is_reached[later]).unwrap_or(exit) as u32;
        let is_jump_to_exit = block.terminator == Terminator::Jump(exit as u32) && next != exit as u32;
        let terminator = ending.filter(|_| is_jump_to_exit).unwrap_or(block.terminator);
        // With room for a branch, and for the waits and hints of a typical block.
        let branches = usize::from(terminator != Terminator::Jump(next));
        let mut insts = Vec::with_capacity(block.insts.len() * 3 / 2 + branches);
        for inst in &block.insts {
            insts.push(Inst::new(&inst.isa, inst.kind, inst.origin));
            if let (Kind::Address { .. }, Operand::Reg(low, _)) = (inst.kind, inst.isa.dst[0]) {
                add_offset(target, inst, low, &mut insts);
            }
        }
        terminate(terminator, next, exit_address, |isa| insts.push(plain(isa, block.origin)));
        let mut succs = SmallVec::new();
        terminator.succs().for_each(|succ| succs.push(succ));
        blocks.push(Block { insts, succs, loop_depth: block.loop_depth });
    }
    Stream { target, blocks, is_entry: function.is_entry, usage: function.usage }
}

/// Adds a last block for all returns, so that an early one is a single branch off the main path.
fn add_shared_exit(function: &mut Function) {
    let returns = function.blocks.iter().any(|block| block.terminator == Terminator::Return);
    let terminator = if returns { Terminator::Return } else { Terminator::End };
    let (exit, mut origin) = (function.blocks.len() as u32, None);
    for block in function.blocks.iter_mut().filter(|block| block.terminator == terminator) {
        (block.terminator, origin) = (Terminator::Jump(exit), block.origin);
    }
    function.blocks.push(physical::Block { terminator, origin, ..Default::default() });
}

/// Sends each forward edge past the blocks that only jump further forward.
fn skip_empty_blocks(function: &mut Function) {
    let mut destination: Vec<u32> = (0..function.blocks.len() as u32).collect();
    for (index, block) in function.blocks.iter_mut().enumerate().rev() {
        block.terminator = match block.terminator {
            Terminator::Jump(target) => Terminator::Jump(destination[target as usize]),
            Terminator::Branch { condition, taken, otherwise } => {
                let [taken, otherwise] = [taken, otherwise].map(|succ| destination[succ as usize]);
                if taken == otherwise {
                    Terminator::Jump(taken)
                } else {
                    Terminator::Branch { condition, taken, otherwise }
                }
            }
            other => other,
        };
        if let Terminator::Jump(target) = block.terminator
            && block.insts.is_empty()
        {
            destination[index] = target;
        }
    }
}

fn terminate(
    terminator: Terminator,
    next: u32,
    exit_address: Operand,
    mut push: impl FnMut(wavec_isa::Inst),
) {
    let branch = |op, block: u32| wavec_isa::Inst::with_imm(op, block as i32);
    match terminator {
        Terminator::Jump(target) if target == next => {}
        Terminator::Jump(target) => push(branch(Op::S_BRANCH, target)),
        Terminator::Branch { condition, taken, otherwise } if taken == next => {
            push(branch(branch_op(condition.inverse()), otherwise));
        }
        Terminator::Branch { condition, taken, otherwise } => {
            push(branch(branch_op(condition), taken));
            terminate(Terminator::Jump(otherwise), next, exit_address, push);
        }
        Terminator::Return => push(wavec_isa::Inst::new(Op::S_SETPC_B64, &[], &[exit_address])),
        Terminator::End => push(wavec_isa::Inst::with_imm(Op::S_ENDPGM, 0)),
    }
}

fn branch_op(condition: Condition) -> Op {
    BRANCHES[condition as usize].1
}

/// Adds a symbol's distance to the program counter, which `address` has put in the pair at `low`.
fn add_offset(target: Target, address: &physical::Inst, low: Reg, insts: &mut Vec<Inst>) {
    let [low, high] = [low, low.offset(1)].map(|reg| Operand::Reg(reg, 1));
    // gfx12 leaves the top 16 bits of the address clear.
    if target.generation() == Generation::Gfx12 && !target.has(Feature::Gfx1250Insts) {
        insts.push(plain(wavec_isa::Inst::new(Op::S_SEXT_I32_I16, &[high], &[high]), address.origin));
    }
    for (op, half) in [(Op::S_ADD_U32, low), (Op::S_ADDC_U32, high)] {
        let add = wavec_isa::Inst::new(op, &[half], &[half, Operand::Literal(0)]);
        insts.push(Inst::new(&add, address.kind, address.origin));
    }
}
