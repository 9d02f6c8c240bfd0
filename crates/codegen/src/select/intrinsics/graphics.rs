//! Exports, interpolation and the lanes of a shader. `expand` has made control flow of kills.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{self, BinOp, Body, CallingConvention, Dense, Type, Value};
use wavec_isa::{Feature, Generation, Mods, Op, Variant, hwreg};

use crate::expand::runs_whole_quads;
use crate::mir::Operand::{self, Const};
use crate::mir::{Bank, Memory};
use crate::select::Selector;
use crate::select::masks::{AND, MOV};
use crate::select::values::Operands;

/// The `wait_exp` of an interpolation that leaves the waiting to `s_waitcnt`.
const NO_WAIT: u8 = 7;
/// The slot of `v_interp_mov_f32` that holds the first vertex's value.
const FIRST_VERTEX: i32 = 2;
/// The field of the mode register that rounds `half`, and the mode that its interpolation needs.
const HALF_ROUNDING: u16 = hwreg::field(hwreg::MODE, 2, 2);
const TOWARD_ZERO: u64 = 3;

impl Selector<'_> {
    fn write_exec(&mut self, ops: [Op; 2], src: &[Operand]) -> Operand {
        self.emit_into(self.masks.op(ops), &[self.masks.exec], src, Mods::default());
        Operand::None
    }

    /// Sets the `exec` that a shader starts with.
    pub fn enter_quad_mode(&mut self) {
        if !matches!(self.body.signature().convention, CallingConvention::Shader(_)) {
            return;
        }
        for &value in &self.body[Body::ENTRY].insts {
            match self.body[value].op {
                ir::Op::Intrinsic(Intrinsic::AMDGCN_INIT_EXEC) => {
                    self.write_exec(MOV, &[Const(self.immediate(value, 0) & self.masks.all)]);
                }
                ir::Op::Intrinsic(Intrinsic::AMDGCN_INIT_EXEC_FROM_INPUT) => self.enable_first_lanes(value),
                _ => {}
            }
        }
        if runs_whole_quads(self.body) {
            self.inputs.live_lanes = Some(self.copy(self.masks.exec, Bank::Sgpr, self.masks.dwords));
            self.write_exec([Op::S_WQM_B32, Op::S_WQM_B64], &[self.masks.exec]);
        }
    }

    /// The number of lanes is a 7-bit field of an argument.
    fn enable_first_lanes(&mut self, value: Value) {
        if self.body[self.args(value)[0]].block.is_some() || self.plan.is_divergent(self.args(value)[0]) {
            self.unsupported("`llvm.amdgcn.init.exec.from.input` on anything but an `inreg` argument");
            return;
        }
        let word = self.arg(value, 0);
        let field = self.shift(BinOp::LShr, word, Const(self.immediate(value, 1) & 31));
        let count = self.bitwise(BinOp::And, field, Const(0x7f));
        let some = self.emit(self.masks.op([Op::S_BFM_B32, Op::S_BFM_B64]), &[count, Const(0)]);
        self.emit(Op::S_CMP_EQ_U32, &[count, Const(self.target.wave_size().into())]);
        let lanes = self.choose_on_scc([Const(self.masks.all), some], self.masks.dwords);
        self.write_exec(MOV, &[lanes]);
    }

    fn export(&mut self, value: Value, intrinsic: Intrinsic) -> Option<Operand> {
        let (compressed, row) =
            (intrinsic == Intrinsic::AMDGCN_EXP_COMPR, intrinsic == Intrinsic::AMDGCN_EXP_ROW);
        if compressed && self.target.generation() >= Generation::Gfx11
            || self.ty(self.args(value)[2]).dwords() != 1
        {
            return None;
        }
        let (count, enable) = (if compressed { 2 } else { 4 }, self.immediate(value, 1) as u8 & 15);
        // A compressed register holds two channels.
        let is_on =
            |index: usize| if compressed { enable >> (2 * index) & 3 != 0 } else { enable >> index & 1 != 0 };
        let enable = if compressed {
            (0..2).map(|index| u8::from(is_on(index)) * (3 << (2 * index))).sum()
        } else {
            enable
        };
        let mut src = Operands::from_elem(Operand::None, count);
        for index in (0..count).filter(|&index| is_on(index)) {
            let channel = self.arg(value, 2 + index);
            src[index] = self.in_vgprs(channel, 1);
        }
        if row {
            let number = self.arg(value, 7);
            self.set_m0(number);
        }
        let flag = |index| self.immediate(value, 2 + count + index) != 0;
        let target = self.immediate(value, 0) as u8;
        let variant =
            Variant::Export { target, enable, done: flag(0), compressed, valid_mask: !row && flag(1), row };
        let inst = self.push(Op::EXP, &[], &src);
        (inst.mods.variant, inst.memory) = (variant, Memory::ORDERED);
        Some(Operand::None)
    }

    /// An instruction that reads an attribute from LDS. The channel is argument `channel`, the
    /// attribute follows it, and the last argument goes to `m0`.
    fn read_attribute(&mut self, op: Op, value: Value, channel: usize, sources: &[Operand]) -> Operand {
        let args = self.args(value);
        let src: Operands = sources.iter().map(|&source| self.in_vgprs(source, 1)).collect();
        let layout = self.arg(value, args.len() - 1);
        self.set_m0(layout);
        let high = args.len() == channel + 4
            && self.immediate(value, channel + 2) != 0
            && op != Op::V_INTERP_MOV_F32;
        let [channel, attribute] = [channel, channel + 1].map(|index| self.immediate(value, index) as u8);
        let (channel, attribute) = (channel & 3, attribute & 63);
        let result = self.temp(Bank::Vgpr, 1);
        let is_half = matches!(op, Op::V_INTERP_P1LL_F16 | Op::V_INTERP_P1LV_F16 | Op::V_INTERP_P2_F16);
        let round = |this: &mut Self, mode| {
            if is_half {
                this.push(Op::S_SETREG_IMM32_B32, &[], &[Const(mode)]).mods.imm = HALF_ROUNDING.into();
            }
        };
        round(self, TOWARD_ZERO);
        self.push(op, &[result], &src).mods.variant = Variant::Interp { attribute, channel, high, wait: 0 };
        round(self, 0);
        result
    }

    fn read_vertex(&mut self, value: Value, slot: i32) -> Option<Operand> {
        let result = self.read_attribute(Op::V_INTERP_MOV_F32, value, 1, &[]);
        self.insts.last_mut()?.mods.imm = slot;
        Some(result)
    }

    /// These loads write every lane of a quad that has one active.
    fn quad_load(&mut self, value: Value, result: Operand) -> Option<Operand> {
        if self.plan.steps[self.block as usize].waiting.is_some() || !self.function.is_entry {
            let insts = self.body[self.body[value].block?].insts.iter();
            let local_uses = insts.flat_map(|&user| self.args(user)).filter(|&&arg| arg == value).count();
            if local_uses != self.uses[value.index()] as usize {
                return Some(
                    self.unsupported(
                        "an attribute that is loaded in divergent code and used in another block",
                    ),
                );
            }
            self.function.temps[result.temp()?.0 as usize].whole_wave = true;
        }
        Some(result)
    }

    fn interpolate_registers(&mut self, op: Op, value: Value, half_sources: u8) -> Operand {
        let src = self.all_args(value);
        let op_sel = if self.immediate(value, 3) != 0 { half_sources } else { 0 };
        let variant = Variant::Interp { attribute: 0, channel: 0, high: false, wait: NO_WAIT };
        self.emit_with(op, &src[..3], Mods { op_sel, variant, ..Mods::default() })
    }

    pub fn graphics(&mut self, value: Value, intrinsic: Intrinsic) -> Option<Operand> {
        let is_shader = matches!(self.body.signature().convention, CallingConvention::Shader(_));
        // The two ways to interpolate have instructions of one name.
        let has_registers = self.target.generation() >= Generation::Gfx11;
        Some(match intrinsic {
            Intrinsic::AMDGCN_INTERP_P2 if has_registers => return None,
            Intrinsic::AMDGCN_INTERP_INREG_P2 if !has_registers => return None,
            Intrinsic::AMDGCN_INIT_EXEC | Intrinsic::AMDGCN_INIT_EXEC_FROM_INPUT
                if is_shader && self.block == 0 =>
            {
                Operand::None
            }
            Intrinsic::AMDGCN_PS_LIVE | Intrinsic::AMDGCN_LIVE_MASK => {
                self.inputs.live_lanes.unwrap_or(Const(self.masks.all))
            }
            Intrinsic::AMDGCN_SOFTWQM => self.alias(value, self.args(value)[0]),
            Intrinsic::AMDGCN_KILL if is_shader => {
                let stays = self.arg(value, 0);
                self.write_exec(AND, &[self.masks.exec, stays])
            }
            Intrinsic::AMDGCN_EXP | Intrinsic::AMDGCN_EXP_COMPR | Intrinsic::AMDGCN_EXP_ROW => {
                self.export(value, intrinsic)?
            }
            Intrinsic::AMDGCN_INTERP_MOV => self.read_vertex(value, self.immediate(value, 0) as i32 & 3)?,
            Intrinsic::AMDGCN_INTERP_P1 => {
                let weight = self.arg(value, 0);
                let weight = self.in_vgprs(weight, 1);
                let result = self.read_attribute(Op::V_INTERP_P1_F32, value, 1, &[weight]);
                if self.target.has(Feature::Ldsbankcount16) {
                    // With 16 banks, the result must not overwrite the weight.
                    self.assembly(String::new(), &[], &[weight], &[]);
                }
                result
            }
            Intrinsic::AMDGCN_INTERP_P1_F16 if self.target.has(Feature::Ldsbankcount16) => {
                let src = [self.arg(value, 0), self.read_vertex(value, FIRST_VERTEX)?];
                self.read_attribute(Op::V_INTERP_P1LV_F16, value, 1, &src)
            }
            Intrinsic::AMDGCN_INTERP_P1_F16 => {
                let weight = self.arg(value, 0);
                self.read_attribute(Op::V_INTERP_P1LL_F16, value, 1, &[weight])
            }
            Intrinsic::AMDGCN_INTERP_P2 | Intrinsic::AMDGCN_INTERP_P2_F16 => {
                let op = if self.ty(value) == Type::F16 { Op::V_INTERP_P2_F16 } else { Op::V_INTERP_P2_F32 };
                let src = [self.arg(value, 1), self.arg(value, 0)];
                self.read_attribute(op, value, 2, &src)
            }
            Intrinsic::AMDGCN_LDS_PARAM_LOAD => {
                let result = self.read_attribute(Op::LDS_PARAM_LOAD, value, 0, &[]);
                self.quad_load(value, result)?
            }
            Intrinsic::AMDGCN_LDS_DIRECT_LOAD if self.size_of(value) == 1 => {
                let (address, result) = (self.arg(value, 0), self.temp(Bank::Vgpr, 1));
                self.set_m0(address);
                let inst = self.push(Op::LDS_DIRECT_LOAD, &[result], &[]);
                (inst.mods.variant, inst.memory) =
                    (Variant::Interp { attribute: 0, channel: 0, high: false, wait: 0 }, Memory::LDS);
                self.quad_load(value, result)?
            }
            Intrinsic::AMDGCN_INTERP_INREG_P10 => self.interpolate_registers(Op::V_INTERP_P10_F32, value, 0),
            Intrinsic::AMDGCN_INTERP_INREG_P2 => self.interpolate_registers(Op::V_INTERP_P2_F32, value, 0),
            Intrinsic::AMDGCN_INTERP_INREG_P10_F16 => {
                self.interpolate_registers(Op::V_INTERP_P10_F16_F32, value, 5)
            }
            Intrinsic::AMDGCN_INTERP_INREG_P2_F16 => {
                self.interpolate_registers(Op::V_INTERP_P2_F16_F32, value, 1)
            }
            Intrinsic::AMDGCN_INTERP_P10_RTZ_F16 => {
                self.interpolate_registers(Op::V_INTERP_P10_RTZ_F16_F32, value, 5)
            }
            Intrinsic::AMDGCN_INTERP_P2_RTZ_F16 => {
                self.interpolate_registers(Op::V_INTERP_P2_RTZ_F16_F32, value, 1)
            }
            _ => return None,
        })
    }
}
