//! The form that the finishing passes share: real instructions only, branches included.

use smallvec::SmallVec;
use wavec_analysis::ir::Origin;
use wavec_isa::{Op, OpFlags, Target};

use crate::mir::physical::{Inst, Kind, Usage};

pub struct Stream {
    pub target: Target,
    pub blocks: Vec<Block>,
    pub is_entry: bool,
    pub usage: Usage,
}

/// Branches come last, and hold the number of their target block in `mods.imm`.
#[derive(Default)]
pub struct Block {
    pub insts: Vec<Inst>,
    pub succs: SmallVec<[u32; 2]>,
    pub loop_depth: u16,
}

pub fn plain(isa: wavec_isa::Inst, origin: Option<Origin>) -> Inst {
    Inst { isa, kind: Kind::Plain, origin }
}

pub fn branch_target(inst: &Inst) -> Option<usize> {
    inst.isa.op.has(OpFlags::BRANCH).then_some(inst.isa.mods.imm as usize)
}

pub fn is_call(op: Op) -> bool {
    matches!(op, Op::S_SWAPPC_B64 | Op::S_CALL_B64)
}
