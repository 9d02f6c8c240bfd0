//! Checks that a pass has kept blocks, edges and phis in step.

use wavec_ir_syntax::Word;

use super::{Checked, ensure, is_foreign_terminator};
use crate::ir::{Body, Dense, Op, Type};

pub(super) fn check(body: &Body) -> Checked {
    let mut listed = vec![false; body.insts.len()];
    let (mut outgoing, mut incoming) = (Vec::new(), Vec::new());
    for (id, block) in body.blocks.iter() {
        let number = id.index();
        outgoing.extend(block.succs.iter().map(|succ| (number, succ.index())));
        incoming.extend(block.preds.iter().map(|pred| (pred.index(), number)));
        ensure!(!block.insts.is_empty(), "b{number} is empty");
        for (position, &value) in block.insts.iter().enumerate() {
            let (inst, op) = (&body[value], body[value].op);
            ensure!(inst.block == Some(id), "b{number} lists a {op:?} that is not in it");
            ensure!(!std::mem::replace(&mut listed[value.index()], true), "b{number} lists a {op:?} twice");
            let succs = match op {
                Op::Ret | Op::Unreachable => Some(0),
                Op::Br => Some(1),
                Op::CondBr => Some(2),
                Op::Switch => Some(inst.args.len()),
                Op::Foreign(word) if is_foreign_terminator(Word::new(&word)) => Some(block.succs.len()),
                _ => None,
            };
            let expected = (position + 1 == block.insts.len()).then_some(block.succs.len());
            ensure!(
                succs == expected,
                "b{number} has {} successors, and {op:?} at position {position}",
                block.succs.len()
            );
            ensure!(
                op != Op::Phi || inst.args.len() == block.preds.len(),
                "a phi of b{number} does not match its predecessors"
            );
        }
    }
    outgoing.sort_unstable();
    incoming.sort_unstable();
    ensure!(outgoing == incoming, "the successors {outgoing:?} and the predecessors {incoming:?} differ");
    for value in body.placed() {
        for &arg in &body[value].args {
            let gone = body[arg].op == Op::Replaced || body[arg].ty == Type::Void;
            let unlisted = body[arg].block.is_some() && !listed[arg.index()];
            ensure!(
                !gone && !unlisted,
                "a {:?} uses a {:?} that is void or in no block",
                body[value].op,
                body[arg].op
            );
        }
    }
    Ok(())
}
