//! A function's final bytes, and the views of them that listings and reports need.

use std::fmt::Write;

use wavec_analysis::ir::{Origin, Symbol};
use wavec_isa::{Decoded, OpFlags, Target};

use crate::mir::physical::Usage;

/// Instructions are kept only as bytes, which is compact, and decoded again when someone asks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Code {
    pub target: Target,
    pub bytes: Vec<u8>,
    /// In the order of their offsets.
    pub relocations: Vec<Relocation>,
    /// One for each instruction, a dual pair being one.
    pub lines: Vec<Line>,
    /// In layout order.
    pub blocks: Vec<BlockStart>,
    pub usage: Usage,
}

/// Four bytes that receive a half of `symbol + addend - place`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u32,
    pub symbol: Symbol,
    pub kind: RelocationKind,
    pub addend: i32,
}

/// Numbered as the `R_AMDGPU_*` types of ELF.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    /// The symbol itself, not a distance.
    AbsoluteLow = 1,
    GotLow = 8,
    GotHigh = 9,
    Low = 10,
    High = 11,
}

impl RelocationKind {
    fn suffix(self) -> &'static str {
        match self {
            RelocationKind::AbsoluteLow => "@abs32@lo",
            RelocationKind::GotLow => "@gotpcrel32@lo",
            RelocationKind::GotHigh => "@gotpcrel32@hi",
            RelocationKind::Low => "@rel32@lo",
            RelocationKind::High => "@rel32@hi",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    pub offset: u32,
    pub origin: Option<Origin>,
    /// The spiller added the instruction.
    pub is_spill: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockStart {
    pub offset: u32,
    pub loop_depth: u16,
    /// Some branch names the block.
    pub is_target: bool,
}

impl Code {
    pub fn decode(&self, line: Line) -> Decoded {
        wavec_isa::decode(self.target, &self.bytes[line.offset as usize..])
            .expect("what the encoder wrote decodes")
    }

    pub fn instructions(&self) -> impl Iterator<Item = (Line, Decoded)> {
        self.lines.iter().map(|&line| (line, self.decode(line)))
    }

    /// The number of loops around the instruction at `offset`.
    pub fn loop_depth(&self, offset: u32) -> u16 {
        let before = self.blocks.partition_point(|block| block.offset <= offset);
        self.blocks[..before].last().map_or(0, |block| block.loop_depth)
    }

    /// Appends the instructions and labels as assembly. Labels are `.LBB{function}_N`, and `name`
    /// appends a symbol's name. `before` is called ahead of each instruction's line, to add comments.
    pub fn write_listing(
        &self,
        function: usize,
        mut name: impl FnMut(Symbol, &mut String),
        mut before: impl FnMut(Line, &mut String),
        out: &mut String,
    ) {
        let label = |offset: u32, out: &mut String| {
            let number = self.blocks.partition_point(|block| block.offset < offset);
            _ = write!(out, ".LBB{function}_{number}");
        };
        let mut targets: Vec<u32> =
            self.blocks.iter().filter(|block| block.is_target).map(|block| block.offset).collect();
        targets.dedup();
        let (mut targets, mut relocations) =
            (targets.into_iter().peekable(), self.relocations.iter().peekable());
        let mut place_label = |offset: u32, out: &mut String| {
            if targets.next_if_eq(&offset).is_some() {
                label(offset, out);
                out.push_str(":\n");
            }
        };
        let mut symbol = String::new();
        for (line, Decoded { inst, partner, size }) in self.instructions() {
            let end = line.offset + size as u32;
            place_label(line.offset, out);
            before(line, out);
            symbol.clear();
            if inst.op.has(OpFlags::BRANCH) {
                label(end.wrapping_add_signed(4 * inst.mods.imm), &mut symbol);
            } else if let Some(relocation) = relocations.next_if(|relocation| relocation.offset < end) {
                name(relocation.symbol, &mut symbol);
                symbol.push_str(relocation.kind.suffix());
                if relocation.addend != 0 {
                    _ = write!(symbol, "+{}", relocation.addend);
                }
            }
            out.push('\t');
            match partner {
                Some(partner) => wavec_isa::print_dual(self.target, &inst, &partner, None, out),
                None => {
                    wavec_isa::print(self.target, &inst, Some(&*symbol).filter(|text| !text.is_empty()), out)
                }
            }
            out.push('\n');
        }
        place_label(self.bytes.len() as u32, out);
    }
}
