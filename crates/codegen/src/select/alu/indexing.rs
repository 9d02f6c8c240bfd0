//! Elements of vectors in VGPRs, at an index that the wave shares.
//!
//! The moves name the whole tuple, with the dword within an element in `mods.imm`. `finish/indexing.rs`
//! turns them into what the hardware has.

use wavec_analysis::ir::Value;
use wavec_isa::{Feature, Op, Reg};

use crate::mir::Operand::{self, Const};
use crate::mir::{Bank, Opcode};
use crate::regalloc::vgpr_budget;
use crate::select::Selector;

/// Up to this many elements, comparing the index with each costs no more.
const MAX_COMPARED: u8 = 4;
const MAX_TUPLE: u8 = 32;

/// A vector whose element `m0` points at.
pub struct Indexed {
    tuple: Operand,
    element_dwords: u8,
}

impl Selector<'_> {
    /// Points `m0` at the `index`th run of `element_dwords`, if an indexed move can reach that and pays.
    pub fn index_registers(&mut self, vector: Value, index: Operand, element_dwords: u8) -> Option<Indexed> {
        let (size, target) = (self.size_of(vector), self.target);
        let can_index = target.has(Feature::Movrel) || target.has(Feature::VgprIndexMode);
        let is_scalar = index.temp().is_some() && !index.is_vector();
        // Unlike single elements, a tuple cannot be spilled while it is read.
        let fits = 2 * u32::from(size) <= vgpr_budget(self.context);
        if !can_index || !is_scalar || !fits || size / element_dwords <= MAX_COMPARED || size > MAX_TUPLE {
            return None;
        }
        let whole = self.get(vector);
        let tuple = self.in_vgprs(whole, size);
        let first = self.multiply(index, Const(element_dwords.into()));
        // An index past the end gives poison, but must not reach the registers of other values.
        let last = Const((size - element_dwords).into());
        self.push(Op::S_MIN_U32, &[Operand::Reg(Reg::M0, 1)], &[first, last]);
        self.m0 = None;
        Some(Indexed { tuple, element_dwords })
    }

    pub fn read_indexed(&mut self, Indexed { tuple, element_dwords }: Indexed) -> Operand {
        self.map_dwords(element_dwords, |this, part| {
            let dword = this.temp(Bank::Vgpr, 1);
            this.pseudo(Opcode::Isa(Op::V_MOVRELS_B32), &[dword], &[tuple]).mods.imm = part.into();
            dword
        })
    }

    pub fn write_indexed(&mut self, Indexed { tuple, element_dwords }: Indexed, element: Operand) -> Operand {
        (0..element_dwords).fold(tuple, |old, part| {
            let (dword, new) = (self.dword(element, part), self.temp(Bank::Vgpr, tuple.dwords()));
            let src = [self.in_vgprs(dword, 1), Operand::None, Operand::None, old];
            self.pseudo(Opcode::Isa(Op::V_MOVRELD_B32), &[new], &src).mods.imm = part.into();
            new
        })
    }
}
