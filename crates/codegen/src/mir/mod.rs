//! Machine IR: the target's instructions on virtual registers, in SSA form.
//!
//! A function has two control-flow graphs over one list of blocks. Each lane follows the *logical*
//! graph, so VGPRs and AGPRs are live along its edges. The wave follows the *linear* graph, so
//! SGPRs are live along that one.
//!
//! Invariants:
//! - Blocks are in layout order. Every edge of both graphs goes forward but the one back edge of
//!   each loop, and a loop's blocks are contiguous.
//! - A definition dominates its uses in the graph of its bank.
//! - No logical edge is critical. Linear edges can be.
//! - A logical block runs with exactly its lanes in `exec` at its start and its end. Blocks outside
//!   the logical graph only compute masks, set `exec` and branch.
//! - `scc`, `m0` and `vcc` as physical registers hold a value only from an instruction to a later one
//!   in the same block, or to its terminator.

pub mod physical;
mod print;

use std::num::NonZeroU32;
use std::ops::Index;

use smallvec::SmallVec;
use wavec_analysis::ir::{Origin, Symbol};
use wavec_isa::{Mods, Op, Reg};

use crate::memory::alias::Location;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Temp(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    Sgpr,
    Vgpr,
    Agpr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TempInfo {
    pub bank: Bank,
    pub dwords: u8,
    /// A lane mask, which is best placed in `vcc`.
    pub lane_mask: bool,
    /// A VGPR whose inactive lanes are written or read. It lives within one block, and must not share
    /// a register with a value that lanes outside the block still need.
    pub whole_wave: bool,
}

/// Consecutive dwords of a temporary. A definition is always all of it. As the operand of a real
/// instruction, a slice starts at an offset that is aligned as its own length requires.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slice {
    pub temp: Temp,
    pub offset: u8,
    pub dwords: u8,
    pub bank: Bank,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
// With a wide tag, a copy is two plain words.
#[repr(u64)]
pub enum Operand {
    #[default]
    None,
    Temp(Slice),
    /// As `wavec_isa::Operand::Const`. In a pseudo instruction it fills its whole destination; in a
    /// [`Opcode::Collect`], one dword.
    Const(u64),
    /// Any bits, of this many dwords. Only pseudo instructions and phis take it.
    Undef(u8),
    /// A register that is not allocated: `exec`, `m0`, `vcc`, `null`, a trap temporary, an aperture,
    /// or the stack pointer.
    Reg(Reg, u8),
}

impl Operand {
    pub fn slice(self) -> Option<Slice> {
        match self {
            Operand::Temp(slice) => Some(slice),
            _ => None,
        }
    }

    pub fn temp(self) -> Option<Temp> {
        self.slice().map(|slice| slice.temp)
    }

    /// True for VGPRs and AGPRs.
    pub fn is_vector(self) -> bool {
        matches!(self, Operand::Temp(Slice { bank: Bank::Vgpr | Bank::Agpr, .. }))
    }

    pub fn dwords(self) -> u8 {
        match self {
            Operand::None => 0,
            Operand::Const(_) => 1,
            Operand::Temp(Slice { dwords, .. }) | Operand::Undef(dwords) | Operand::Reg(_, dwords) => dwords,
        }
    }

    /// `dwords` dwords of this operand, from dword `first`.
    pub fn part(self, first: u8, dwords: u8) -> Operand {
        match self {
            Operand::None => Operand::None,
            Operand::Temp(slice) => Operand::Temp(Slice { offset: slice.offset + first, dwords, ..slice }),
            Operand::Const(bits) => {
                let rest = bits.checked_shr(32 * u32::from(first)).unwrap_or(0);
                Operand::Const(if dwords == 1 { rest & 0xffff_ffff } else { rest })
            }
            Operand::Undef(_) => Operand::Undef(dwords),
            Operand::Reg(reg, _) => Operand::Reg(reg.offset(first.into()), dwords),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    /// Operands are in the slots of `wavec_isa::Inst`. A tied source is an ordinary SSA operand that
    /// the allocator puts in the destination's register; `src[3]` of a DPP instruction is one too.
    /// A matrix product may have two scales after its three sources; `mods.imm` then holds the
    /// selectors of `wavec_isa::Inst::scale_load`.
    Isa(Op),
    /// `dst[0]` is the sources, concatenated. With one source, a copy. Never from a vector bank to SGPRs.
    Collect,
    /// The destinations are the consecutive parts of `src[0]`.
    Split,
    /// Defines the function's inputs, in the registers of `Function::fixed[_].dst`. It comes first.
    Inputs(FixedId),
    /// `src[0]` is the callee's address, and the rest are arguments. It writes the return address to
    /// `s[30:31]` and clobbers what the calling convention lets it.
    Call(FixedId),
    /// The sources are what the function returns. It is last in its block.
    Outputs(FixedId),
    /// Inline assembly. Operand `$N` is the Nth of `dst` followed by `src`.
    Asm(FixedId),
    /// `dst[0]`, two SGPRs, is the symbol's address or, with `got`, that of its GOT entry. Writes `scc`.
    Address { symbol: Symbol, got: bool },
    /// `dst[0]`, one SGPR, is the lane-relative private address of the byte at `mods.imm` in the frame's
    /// locals. Writes `scc`. In an entry function locals start at 0, and constants serve instead.
    FrameAddress,
    /// Waits for all earlier accesses of these kinds, as the memory model asks.
    Wait(Waits),
    /// Nothing is scheduled across it.
    Barrier,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Waits: u8 {
        const VECTOR_LOADS = 1;
        const VECTOR_STORES = 1 << 1;
        const LDS = 1 << 2;
        const SCALAR_LOADS = 1 << 3;
        const EXPORTS = 1 << 4;
    }
}

bitflags::bitflags! {
    /// What the scheduler must know about a memory access.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Memory: u8 {
        const GLOBAL = 1;
        const LDS = 1 << 1;
        const PRIVATE = 1 << 2;
        /// A load of memory that no store of the function can have changed. It moves up freely.
        const UNWRITTEN = 1 << 3;
        /// Volatile or atomic: it keeps its place among the other accesses to its spaces.
        const ORDERED = 1 << 4;
        /// A load of memory that nothing writes at all. It moves both ways.
        const INVARIANT = 1 << 5;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FixedId(pub u32);

/// Where the operands of a pseudo instruction must be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fixed {
    /// One for each operand; `None` leaves the choice to the allocator.
    pub dst: Vec<Option<Reg>>,
    pub src: Vec<Option<Reg>>,
    /// For inline assembly: its text, what it clobbers, which `(dst, src)` share a register, and which
    /// destinations are written before the sources are read.
    pub text: String,
    pub clobbers: Vec<Reg>,
    pub tied: Vec<(u8, u8)>,
    pub early_clobbers: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inst {
    pub op: Opcode,
    pub dst: SmallVec<[Operand; 2]>,
    pub src: SmallVec<[Operand; 4]>,
    pub mods: Mods,
    pub memory: Memory,
    /// For a plain load or store, one more than its index in `Function::locations`.
    pub location: Option<NonZeroU32>,
    pub origin: Option<Origin>,
}

impl Inst {
    pub fn new(op: Opcode, dst: &[Operand], src: &[Operand], origin: Option<Origin>) -> Inst {
        let (dst, src) = (SmallVec::from_slice(dst), SmallVec::from_slice(src));
        Inst { op, dst, src, mods: Mods::default(), memory: Memory::empty(), location: None, origin }
    }
}

/// A phi of SGPRs has one source for each linear predecessor; any other, for each logical one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Phi {
    pub dst: Slice,
    pub src: SmallVec<[Operand; 2]>,
    pub origin: Option<Origin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Scc0,
    Scc1,
    VccZero,
    VccNonZero,
    ExecZero,
    ExecNonZero,
}

impl Condition {
    pub fn inverse(self) -> Condition {
        use Condition::*;
        [Scc1, Scc0, VccNonZero, VccZero, ExecNonZero, ExecZero][self as usize]
    }
}

/// Where the wave goes next. Blocks are named by their position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
    Jump(u32),
    Branch {
        condition: Condition,
        taken: u32,
        otherwise: u32,
    },
    /// `s_setpc_b64 s[30:31]`, or the end of a shader that returns values.
    Return,
    /// `s_endpgm`
    #[default]
    End,
}

impl Terminator {
    pub fn succs(self) -> impl Iterator<Item = u32> {
        let succs = match self {
            Terminator::Jump(target) => [Some(target), None],
            Terminator::Branch { taken, otherwise, .. } => [Some(taken), Some(otherwise)],
            Terminator::Return | Terminator::End => [None, None],
        };
        succs.into_iter().flatten()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Block {
    pub phis: Vec<Phi>,
    pub insts: Vec<Inst>,
    pub terminator: Terminator,
    pub linear_preds: SmallVec<[u32; 2]>,
    pub logical_preds: SmallVec<[u32; 2]>,
    pub logical_succs: SmallVec<[u32; 2]>,
    pub is_logical: bool,
    /// Some lanes that entered the function may be waiting elsewhere while this block runs.
    pub divergent: bool,
    pub loop_depth: u16,
    /// For a loop's header, its last block, which holds the back edge.
    pub loop_end: Option<u32>,
    /// The branch that the terminator came from.
    pub origin: Option<Origin>,
}

/// The private memory that selection laid out. Spills go after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// Bytes for each lane.
    pub locals: u32,
    pub align: u32,
    pub has_calls: bool,
    /// The function moves the stack pointer by an amount that is not known when it is compiled.
    pub dynamic: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Function {
    pub blocks: Vec<Block>,
    pub temps: Vec<TempInfo>,
    pub fixed: Vec<Fixed>,
    pub locations: Vec<Location>,
    pub frame: Frame,
    /// A kernel or shader: it has no caller, and no registers to preserve.
    pub is_entry: bool,
    /// With tail calls, the SGPRs that say where [`Terminator::Return`] goes.
    pub exit_address: Option<Reg>,
}

impl Function {
    pub fn new_temp(&mut self, bank: Bank, dwords: u8) -> Slice {
        self.temps.push(TempInfo { bank, dwords, lane_mask: false, whole_wave: false });
        self.whole(Temp(self.temps.len() as u32 - 1))
    }

    pub fn whole(&self, temp: Temp) -> Slice {
        Slice { temp, offset: 0, dwords: self[temp].dwords, bank: self[temp].bank }
    }

    pub fn add_fixed(&mut self, fixed: Fixed) -> FixedId {
        self.fixed.push(fixed);
        FixedId(self.fixed.len() as u32 - 1)
    }
}

impl Index<Temp> for Function {
    type Output = TempInfo;

    fn index(&self, temp: Temp) -> &TempInfo {
        &self.temps[temp.0 as usize]
    }
}
