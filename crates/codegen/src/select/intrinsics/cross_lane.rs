//! Operations that move data between lanes, and code that runs on lanes that are not active.

use rustc_hash::{FxHashMap, FxHashSet};
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{self, FloatPredicate, IntPredicate, Type, Value};
use wavec_isa::{Mods, Op, Reg, Variant};

use crate::mir::Operand::{self, Const};
use crate::mir::{Bank, Opcode};
use crate::select::Selector;
use crate::select::masks::{AND, MOV};
use crate::select::values::{Form, Operands};

/// The lanes that an instruction runs on, beyond the active ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Quads,
    Wave,
}

#[derive(Default)]
pub struct WholeWave {
    /// The instructions that feed a `strict.wwm` or `strict.wqm`, back to the `set.inactive` that they start from.
    members: FxHashMap<Value, Reach>,
    /// While more lanes are on, the block's own.
    saved: Option<(Operand, Reach)>,
}

impl WholeWave {
    pub fn is_on(&self) -> bool {
        self.saved.is_some()
    }
}

impl Selector<'_> {
    pub fn find_whole_wave_region(&mut self, root: Value, reach: Reach) {
        let body = self.body;
        self.origin = body[root].origin;
        let (mut work, mut seen) = (vec![body[root].args[0]], FxHashSet::default());
        while let Some(value) = work.pop() {
            let (inst, effects) = (&body[value], body.effects(value));
            let is_computed = inst.block == body[root].block
                && !matches!(inst.op, ir::Op::Phi | ir::Op::Call(_))
                && !effects.writes();
            let is_divergent = inst.block.is_some() && self.plan.is_divergent(value);
            if is_divergent && !is_computed {
                self.unsupported("whole-wave code that spans blocks or has side effects");
                return;
            }
            // A uniform value needs no lanes itself, but may have been read from inactive ones.
            let is_new = match is_divergent || effects.is_convergent() {
                _ if !is_computed => false,
                true if self.whole_wave.members.get(&value) >= Some(&reach) => false,
                true => {
                    self.whole_wave.members.insert(value, reach);
                    true
                }
                false => seen.insert(value),
            };
            if is_new && !self.is_intrinsic(value, Intrinsic::AMDGCN_SET_INACTIVE) {
                work.extend(&inst.args);
            }
        }
    }

    /// Turns on the lanes that an instruction needs.
    #[inline]
    pub fn set_exec_for(&mut self, value: Value) {
        if self.whole_wave.members.is_empty() {
            return;
        }
        let wanted = self.whole_wave.members.get(&value).copied();
        if wanted == self.whole_wave.saved.map(|saved| saved.1) {
            return;
        }
        self.leave_whole_wave();
        let Some(reach) = wanted else { return };
        let lanes = match reach {
            Reach::Quads => self.mask_op([Op::S_WQM_B32, Op::S_WQM_B64], &[self.masks.exec]),
            Reach::Wave => Const(self.masks.all),
        };
        let own = self.emit(self.masks.op([Op::S_OR_SAVEEXEC_B32, Op::S_OR_SAVEEXEC_B64]), &[lanes]);
        self.whole_wave.saved = Some((own, reach));
    }

    pub fn leave_whole_wave(&mut self) {
        if let Some((own, _)) = self.whole_wave.saved.take() {
            self.emit_into(self.masks.op(MOV), &[self.masks.exec], &[own], Mods::default());
        }
    }

    /// The largest count of the active lanes, in an SGPR, found bit by bit from the top. One that no stack
    /// could hold saturates.
    pub fn wave_maximum(&mut self, operand: Operand) -> Operand {
        (0..=self.target.max_scratch_size().ilog2()).rev().fold(Const(0), |maximum, bit| {
            let guess = self.bitwise(ir::BinOp::Or, maximum, Const(1 << bit));
            let reached = self.emit(Op::V_CMP_GE_U32, &[operand, guess]);
            self.mask_op(AND, &[reached, self.masks.exec]);
            self.choose_on_scc([guess, maximum], 1)
        })
    }

    /// A lane mask as an integer of type `ty`.
    fn mask_as_integer(&mut self, mask: Operand, ty: Type) -> Operand {
        match (ty.dwords() as u8, self.masks.dwords) {
            (2, 1) => self.collect(&[mask, Const(0)]),
            (dwords, _) => mask.part(0, dwords),
        }
    }

    fn compare_mask(&mut self, value: Value, intrinsic: Intrinsic) -> Operand {
        use IntPredicate::*;
        let (args, code) = (self.args(value), self.immediate(value, 2));
        let predicate = [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle].get(code.wrapping_sub(32) as usize);
        let mask = match (intrinsic, predicate, code) {
            (Intrinsic::AMDGCN_ICMP, Some(&predicate), _) if self.ty(args[0]) == Type::I1 => {
                let mask = self.mask_compare(predicate, args[0], args[1]);
                self.mask_op(AND, &[mask, self.masks.exec])
            }
            (Intrinsic::AMDGCN_ICMP, Some(&predicate), _) => {
                self.vector_compare(ir::Op::ICmp(predicate), args[0], args[1])
            }
            (Intrinsic::AMDGCN_FCMP, _, 1..15) => {
                self.vector_compare(ir::Op::FCmp(FloatPredicate::from_bits(code as u8)), args[0], args[1])
            }
            (Intrinsic::AMDGCN_FCMP, _, 15) => self.copy(self.masks.exec, Bank::Sgpr, self.masks.dwords),
            _ => Const(0),
        };
        self.mask_as_integer(mask, self.ty(value))
    }

    /// Applies `each` to the dwords of argument 0 and of `other`.
    fn per_dword(
        &mut self,
        value: Value,
        other: Option<usize>,
        mut each: impl FnMut(&mut Self, Operand, Operand) -> Operand,
    ) -> Operand {
        let (first, second) =
            (self.arg(value, 0), other.map_or(Operand::Undef(1), |index| self.arg(value, index)));
        if self.ty(value) == Type::I1 {
            return self.unsupported("a cross-lane operation on `i1`");
        }
        self.map_dwords(self.size_of(value), |this, index| {
            let (first, second) = (this.dword(first, index), this.dword(second, index));
            each(this, first, second)
        })
    }

    /// A lane number, which the hardware takes modulo the wave size, as an inline constant or an SGPR.
    fn lane_number(&mut self, value: Value, index: usize) -> Operand {
        match self.arg(value, index) {
            Const(lane) => Const(lane % u64::from(self.target.wave_size())),
            other => self.scalar(other),
        }
    }

    /// An instruction that leaves `old` in the lanes that it does not write.
    fn over_old(&mut self, op: Op, src: &[Operand], old: Operand, mods: Mods) -> Operand {
        let result = self.emit_with(op, src, mods);
        let mut inst = self.insts.pop().expect("just emitted");
        if !matches!(old, Operand::Undef(_)) {
            let slot = self.target.shape(op).tied.map_or(3, usize::from);
            inst.src.resize(slot + 1, Operand::None);
            inst.src[slot] = if old.is_vector() { old } else { self.copy(old, Bank::Vgpr, 1) };
        }
        self.insts.push(inst);
        result
    }

    fn dpp_move(&mut self, source: Operand, mut old: Operand, mut variant: Variant) -> Operand {
        // With `bound_ctrl`, a lane without a source reads zero, so no old value shows.
        if let Variant::Dpp { row_mask: 15, bank_mask: 15, bound_ctrl, .. } = &mut variant
            && (*bound_ctrl || old == Const(0))
        {
            (*bound_ctrl, old) = (true, Operand::Undef(1));
        }
        let source = self.in_vgprs(source, 1);
        self.over_old(Op::V_MOV_B32, &[source], old, Mods { variant, ..Mods::default() })
    }

    fn lds_permute(&mut self, op: Op, src: &[Operand], imm: u64) -> Operand {
        let src: Operands = src.iter().map(|&operand| self.in_vgprs(operand, 1)).collect();
        let result = self.temp(Bank::Vgpr, 1);
        self.push(op, &[result], &src).mods.imm = (imm & 0xffff) as i32;
        result
    }

    pub fn cross_lane(&mut self, value: Value, intrinsic: Intrinsic) -> Option<Operand> {
        let args = self.args(value);
        let flag = |index| self.immediate(value, index) != 0;
        let dpp = |first: usize| Variant::Dpp {
            control: self.immediate(value, first) as u16,
            row_mask: self.immediate(value, first + 1) as u8,
            bank_mask: self.immediate(value, first + 2) as u8,
            bound_ctrl: flag(first + 3),
            fetch_inactive: false,
        };
        Some(match intrinsic {
            Intrinsic::AMDGCN_BALLOT => {
                let mask = self.active_lanes(args[0], true);
                self.mask_as_integer(mask, self.ty(value))
            }
            Intrinsic::AMDGCN_INVERSE_BALLOT => {
                let mask = self.arg(value, 0);
                (self.size_of(args[0]) >= self.masks.dwords)
                    .then(|| self.scalar(mask.part(0, self.masks.dwords)))?
            }
            Intrinsic::AMDGCN_ICMP | Intrinsic::AMDGCN_FCMP => self.compare_mask(value, intrinsic),
            Intrinsic::AMDGCN_WQM_VOTE => {
                let mask = self.active_lanes(args[0], true);
                self.mask_op([Op::S_WQM_B32, Op::S_WQM_B64], &[mask])
            }
            Intrinsic::AMDGCN_READFIRSTLANE => {
                self.per_dword(value, None, |this, dword, _| match dword.is_vector() {
                    true => this.emit(Op::V_READFIRSTLANE_B32, &[dword]),
                    false => dword,
                })
            }
            Intrinsic::AMDGCN_READLANE => {
                let lane = self.lane_number(value, 1);
                self.per_dword(value, None, |this, dword, _| {
                    if dword.is_vector() { this.emit(Op::V_READLANE_B32, &[dword, lane]) } else { dword }
                })
            }
            Intrinsic::AMDGCN_WRITELANE => {
                let mut lane = self.lane_number(value, 1);
                if lane.temp().is_some() && self.target.constant_bus_limit() == 1 {
                    self.set_m0(lane);
                    lane = Operand::Reg(Reg::M0, 1);
                }
                self.per_dword(value, Some(2), |this, dword, old| {
                    let dword = if matches!(dword, Const(..=64)) {
                        dword
                    } else {
                        this.in_bank(dword, Bank::Sgpr, 1)
                    };
                    let (old, result) = (this.in_vgprs(old, 1), this.temp(Bank::Vgpr, 1));
                    this.push(Op::V_WRITELANE_B32, &[result], &[dword, lane, old]);
                    result
                })
            }
            Intrinsic::AMDGCN_UPDATE_DPP => {
                let variant = dpp(2);
                self.per_dword(value, Some(1), |this, old, source| this.dpp_move(source, old, variant))
            }
            Intrinsic::AMDGCN_MOV_DPP => {
                let variant = dpp(1);
                self.per_dword(value, None, |this, source, _| this.dpp_move(source, source, variant))
            }
            Intrinsic::AMDGCN_MOV_DPP8 => {
                let variant = Variant::Dpp8 { lanes: self.immediate(value, 1) as u32, fetch_inactive: false };
                self.per_dword(value, None, |this, source, _| this.dpp_move(source, source, variant))
            }
            Intrinsic::AMDGCN_PERMLANE16
            | Intrinsic::AMDGCN_PERMLANEX16
            | Intrinsic::AMDGCN_PERMLANE16_VAR
            | Intrinsic::AMDGCN_PERMLANEX16_VAR => {
                let (op, count) = match intrinsic {
                    Intrinsic::AMDGCN_PERMLANE16 => (Op::V_PERMLANE16_B32, 2),
                    Intrinsic::AMDGCN_PERMLANEX16 => (Op::V_PERMLANEX16_B32, 2),
                    Intrinsic::AMDGCN_PERMLANE16_VAR => (Op::V_PERMLANE16_VAR_B32, 1),
                    _ => (Op::V_PERMLANEX16_VAR_B32, 1),
                };
                let mods = Mods {
                    op_sel: u8::from(flag(2 + count)) | u8::from(flag(3 + count)) << 1,
                    ..Mods::default()
                };
                let selectors: Operands = (2..2 + count).map(|index| self.arg(value, index)).collect();
                self.per_dword(value, Some(1), |this, old, source| {
                    let src: Operands = [source].into_iter().chain(selectors.iter().copied()).collect();
                    this.over_old(op, &src, old, mods)
                })
            }
            Intrinsic::AMDGCN_PERMLANE16_SWAP | Intrinsic::AMDGCN_PERMLANE32_SWAP => {
                let op = if intrinsic == Intrinsic::AMDGCN_PERMLANE16_SWAP {
                    Op::V_PERMLANE16_SWAP_B32
                } else {
                    Op::V_PERMLANE32_SWAP_B32
                };
                let options = [(3, " bound_ctrl:1"), (2, " fi:1")]
                    .map(|(index, text)| if flag(index) { text } else { "" })
                    .concat();
                let src = [0, 1].map(|index| {
                    let operand = self.arg(value, index);
                    self.copy(operand, Bank::Vgpr, 1)
                });
                let dst = [(); 2].map(|()| self.temp(Bank::Vgpr, 1));
                self.assembly(format!("{op} $0, $1{options}"), &dst, &src, &[(0, 0), (1, 1)]);
                self.target.supports(op).then(|| self.set_members(value, &dst))?
            }
            Intrinsic::AMDGCN_PERMLANE64 => {
                self.per_dword(value, None, |this, dword, _| this.emit(Op::V_PERMLANE64_B32, &[dword]))
            }
            Intrinsic::AMDGCN_DS_SWIZZLE => {
                let source = self.arg(value, 0);
                self.lds_permute(Op::DS_SWIZZLE_B32, &[source], self.immediate(value, 1))
            }
            Intrinsic::AMDGCN_DS_BPERMUTE
            | Intrinsic::AMDGCN_DS_PERMUTE
            | Intrinsic::AMDGCN_DS_BPERMUTE_FI_B32 => {
                let op = match intrinsic {
                    Intrinsic::AMDGCN_DS_BPERMUTE => Op::DS_BPERMUTE_B32,
                    Intrinsic::AMDGCN_DS_PERMUTE => Op::DS_PERMUTE_B32,
                    _ => Op::DS_BPERMUTE_FI_B32,
                };
                let (lane, imm) = match self.peel_constant(args[0]) {
                    Some((base, offset @ 0..=0xffff, _)) => (base, offset as u64),
                    _ => (args[0], 0),
                };
                let src = [self.get(lane), self.get(args[1])];
                self.lds_permute(op, &src, imm)
            }
            Intrinsic::AMDGCN_SET_INACTIVE if let Some((own, _)) = self.whole_wave.saved => {
                self.per_dword(value, Some(1), |this, active, inactive| {
                    this.emit(Op::V_CNDMASK_B32, &[inactive, active, own])
                })
            }
            Intrinsic::AMDGCN_SET_INACTIVE => self.arg(value, 0),
            Intrinsic::AMDGCN_WQM if self.inputs.live_lanes.is_some() => self.alias(value, args[0]),
            Intrinsic::AMDGCN_STRICT_WWM
            | Intrinsic::AMDGCN_WWM
            | Intrinsic::AMDGCN_STRICT_WQM
            | Intrinsic::AMDGCN_WQM => {
                self.values.set_form(value, Form::empty());
                // A real move, which the allocator cannot fold into the whole-wave register.
                self.per_dword(value, None, |this, dword, _| {
                    if dword.is_vector() { this.emit(Op::V_MOV_B32, &[dword]) } else { dword }
                })
            }
            Intrinsic::AMDGCN_WAVE_BARRIER => {
                self.pseudo(Opcode::Barrier, &[], &[]);
                Operand::None
            }
            _ => return None,
        })
    }
}
