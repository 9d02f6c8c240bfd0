//! The form that the finishing passes share: real instructions only, branches included.

use smallvec::SmallVec;
use wavec_analysis::ir::Origin;
use wavec_isa::{Op, OpFlags, Target};

use super::registers::Operands;
use crate::mir::physical::{Kind, Usage};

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

#[derive(Clone, Copy)]
pub struct Inst {
    /// Its operation and operands change only through [`Inst::replace`].
    pub isa: wavec_isa::Inst,
    /// The registers of `isa`, which every pass reads.
    pub operands: Operands,
    pub kind: Kind,
    pub origin: Option<Origin>,
}

impl Inst {
    #[inline]
    pub fn new(isa: &wavec_isa::Inst, kind: Kind, origin: Option<Origin>) -> Inst {
        Inst { operands: Operands::of(isa), isa: *isa, kind, origin }
    }

    pub fn replace(&mut self, isa: wavec_isa::Inst) {
        (self.isa, self.operands) = (isa, Operands::of(&isa));
    }
}

#[inline]
pub fn plain(isa: wavec_isa::Inst, origin: Option<Origin>) -> Inst {
    Inst::new(&isa, Kind::Plain, origin)
}

#[inline]
pub fn branch_target(inst: &Inst) -> Option<usize> {
    inst.isa.op.has(OpFlags::BRANCH).then_some(inst.isa.mods.imm as usize)
}

#[inline]
pub fn is_call(op: Op) -> bool {
    matches!(op, Op::S_SWAPPC_B64 | Op::S_CALL_B64)
}
