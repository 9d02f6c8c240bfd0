//! The prologue that gives an entry point its private memory.

use wavec_isa::{Generation, Op, Operand, Reg, Target, hwreg};

use super::EntryLayout;
use crate::context::Context;
use crate::mir::physical::{Function, Inst, Kind};

/// Where there is no runtime to pass the scratch buffer's address, the driver patches it in for these.
const SCRATCH_RESOURCE_SYMBOLS: [&str; 2] = ["SCRATCH_RSRC_DWORD0", "SCRATCH_RSRC_DWORD1"];

/// Sets `flat_scratch` and, where scratch goes through a buffer, its descriptor in `s[0:3]`. All other
/// inputs are then where `layout` says.
pub fn scratch_setup(function: &mut Function, layout: &EntryLayout, context: &Context) {
    let Some(wave_offset) = layout.wave_offset else { return };
    let target = context.target;
    let mut code = Prologue(Vec::new());
    if layout.displacement > 0 {
        for index in (0..layout.sgprs).rev() {
            code.push(Op::S_MOV_B32, one(layout.sgpr(index)), &[sgpr(index)]);
        }
        code.build_descriptor(target);
    }
    let wave_offset = one(layout.sgpr(wave_offset));
    if let Some(init) = layout.flat_scratch_init {
        code.init_flat_scratch(layout.sgpr(init), wave_offset, target);
    } else if target.uses_flat_scratch() {
        // A shader has no such input, and finds the address where it would find the buffer's.
        let address = layout.sgprs.next_multiple_of(2);
        code.load_buffer_address(address);
        code.push(Op::S_AND_B32, sgpr(address + 1), &[sgpr(address + 1), Operand::Const(0xffff)]);
        code.init_flat_scratch(Reg::sgpr(address), wave_offset, target);
        function.usage.sgprs = function.usage.sgprs.max(u32::from(address) + 2);
    }
    if !target.uses_flat_scratch() {
        code.add_offset(Reg::sgpr(0), Reg::sgpr(0), wave_offset);
    }
    function.usage.sgprs = function.usage.sgprs.max(layout.sgpr(layout.sgprs).0.into());
    function.blocks[0].insts.splice(0..0, code.0);
}

fn one(reg: Reg) -> Operand {
    Operand::Reg(reg, 1)
}

fn sgpr(index: u16) -> Operand {
    one(Reg::sgpr(index))
}

struct Prologue(Vec<Inst>);

impl Prologue {
    fn push(&mut self, op: Op, dst: Operand, src: &[Operand]) -> &mut Inst {
        let isa = wavec_isa::Inst::new(op, &[dst], src);
        self.0.push_mut(Inst { isa, kind: Kind::Plain, origin: None })
    }

    fn add_offset(&mut self, sum: Reg, base: Reg, offset: Operand) {
        self.push(Op::S_ADD_U32, one(sum), &[one(base), offset]);
        self.push(Op::S_ADDC_U32, one(sum.offset(1)), &[one(base.offset(1)), Operand::Const(0)]);
    }

    fn init_flat_scratch(&mut self, init: Reg, wave_offset: Operand, target: Target) {
        match target.generation() {
            // `init` is an offset and a size; the register takes the size, then the offset in 256 bytes.
            Generation::Gfx6 | Generation::Gfx7 | Generation::Gfx8 => {
                self.push(Op::S_MOV_B32, one(Reg::FLAT_SCRATCH), &[one(init.offset(1))]);
                self.push(Op::S_ADD_I32, one(init), &[one(init), wave_offset]);
                self.push(Op::S_LSHR_B32, one(Reg::FLAT_SCRATCH.offset(1)), &[one(init), Operand::Const(8)]);
            }
            Generation::Gfx9 => self.add_offset(Reg::FLAT_SCRATCH, init, wave_offset),
            _ => {
                self.add_offset(init, init, wave_offset);
                for half in 0..2 {
                    let set = self.push(Op::S_SETREG_B32, Operand::None, &[one(init.offset(half))]);
                    set.isa.mods.imm = hwreg::whole(hwreg::FLAT_SCRATCH_LOW + half).into();
                }
            }
        }
    }

    /// Fills two SGPRs with the start of the scratch descriptor.
    fn load_buffer_address(&mut self, first: u16) {
        for (index, symbol) in (first..).zip(SCRATCH_RESOURCE_SYMBOLS) {
            self.push(Op::S_MOV_B32, sgpr(index), &[Operand::Literal(0)]).kind =
                Kind::Absolute(symbol.into());
        }
    }

    fn build_descriptor(&mut self, target: Target) {
        self.load_buffer_address(0);
        self.push(Op::S_MOV_B32, sgpr(2), &[Operand::Const(u32::MAX.into())]);
        self.push(Op::S_MOV_B32, sgpr(3), &[Operand::Const(last_descriptor_dword(target).into())]);
    }
}

/// Swizzled by lane, in elements of four bytes.
fn last_descriptor_dword(target: Target) -> u32 {
    const ADD_LANE_ID: u32 = 1 << 23;
    const ELEMENT_SIZE_4: u32 = 1 << 19;
    let index_stride = if target.wave_size() == 64 { 3 << 21 } else { 2 << 21 };
    let format = match target.generation() {
        Generation::Gfx6 | Generation::Gfx7 => ELEMENT_SIZE_4 | 0xf000,
        Generation::Gfx8 => ELEMENT_SIZE_4,
        Generation::Gfx9 => 0,
        _ => 0x3101_6000,
    };
    ADD_LANE_ID | index_stride | format
}
