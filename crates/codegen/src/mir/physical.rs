//! A function after register assignment.

use wavec_analysis::ir::{Origin, Symbol};

use super::{Terminator, Waits};

/// Only the linear graph is left.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Function {
    pub blocks: Vec<Block>,
    pub is_entry: bool,
    /// See [`super::Function::exit_address`].
    pub exit_address: Option<wavec_isa::Reg>,
    /// Texts of [`Kind::Asm`], with their operands filled in.
    pub asm: Vec<String>,
    pub usage: Usage,
}

/// What the function itself uses, without its callees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Numbered SGPRs, without `vcc` and the other special ones.
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub vcc: bool,
    /// Bytes of private memory for each lane: locals, spills and saved registers.
    pub frame: u32,
    pub dynamic_stack: bool,
    pub spilled_sgprs: u32,
    pub spilled_vgprs: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Block {
    pub insts: Vec<Inst>,
    pub terminator: Terminator,
    pub loop_depth: u16,
    pub origin: Option<Origin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    pub isa: wavec_isa::Inst,
    pub kind: Kind,
    pub origin: Option<Origin>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Plain,
    /// A store, load or lane move that the spiller added.
    Spill,
    /// `isa` is `s_getpc_b64`; finishing adds the relocated offset to its destination.
    Address { symbol: Symbol, got: bool },
    /// The literal in `src[0]` is the low half of the symbol's value.
    Absolute(Symbol),
    /// `isa` is a placeholder for the wait that the memory model asks for.
    Wait(Waits),
    /// `isa` is a placeholder for this entry of [`Function::asm`].
    Asm(u32),
}
