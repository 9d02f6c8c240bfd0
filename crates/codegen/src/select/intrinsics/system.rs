//! Barriers, messages, timers, hints and the other intrinsics that compute nothing from their data.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{self, CallingConvention, Type, Value, space};
use wavec_isa::{Feature, Format, Generation, Mods, Op, Reg, hwreg};

use super::cross_lane::Reach;
use crate::context::Os;
use crate::mir::Operand::{self, Const};
use crate::mir::{Bank, Memory, Opcode, Waits};
use crate::select::Selector;
use crate::select::memory::address::Family;

/// The workgroup's barrier, among the split barriers.
const WORKGROUP_BARRIER: u64 = 0xffff_ffff;

impl Selector<'_> {
    pub fn survey_intrinsic(&mut self, value: Value, intrinsic: Intrinsic) {
        let is_shader = matches!(self.body.signature().convention, CallingConvention::Shader(_));
        match intrinsic {
            Intrinsic::AMDGCN_STRICT_WWM | Intrinsic::AMDGCN_WWM => {
                self.find_whole_wave_region(value, Reach::Wave)
            }
            // Such a shader runs whole quads from its start.
            Intrinsic::AMDGCN_WQM if is_shader => {}
            Intrinsic::AMDGCN_STRICT_WQM | Intrinsic::AMDGCN_WQM => {
                self.find_whole_wave_region(value, Reach::Quads)
            }
            _ => {}
        }
    }

    /// An instruction that nothing may be scheduled across.
    pub fn fenced(&mut self, emit: impl FnOnce(&mut Self) -> Operand) -> Operand {
        self.pseudo(Opcode::Barrier, &[], &[]);
        let result = emit(self);
        self.pseudo(Opcode::Barrier, &[], &[]);
        result
    }

    fn barrier(&mut self) -> Operand {
        if self.context.max_flat_group_size <= self.target.wave_size() && self.context.options.level > 0 {
            return self.fenced(|_| Operand::None);
        }
        // Hardware that cannot back out of a barrier must have no access in flight at one.
        if !self.target.has(Feature::AutoWaitcntBeforeBarrier)
            && !self.target.has(Feature::BackOffBarrier)
            && self.target.supports(Op::S_BARRIER)
        {
            self.wait(Waits::all());
        }
        if self.target.supports(Op::S_BARRIER) {
            return self.push_imm(Op::S_BARRIER, 0);
        }
        self.push(Op::S_BARRIER_SIGNAL, &[], &[Const(WORKGROUP_BARRIER)]);
        self.push_imm(Op::S_BARRIER_WAIT, WORKGROUP_BARRIER)
    }

    fn trap(&mut self, is_debug: bool) -> Operand {
        match (self.context.os, is_debug) {
            (Os::Hsa, _) => self.fenced(|this| this.push_imm(Op::S_TRAP, 2 + u64::from(is_debug))),
            (_, true) => Operand::None,
            (_, false) => self.fenced(|this| this.push_imm(Op::S_ENDPGM, 0)),
        }
    }

    pub fn read_special(&mut self, op: Op, imm: u64) -> Operand {
        self.fenced(|this| {
            let result = this.temp(Bank::Sgpr, this.target.shape(op).dst[0].dwords.max(1));
            let inst = this.push(op, &[result], &[]);
            (inst.mods.imm, inst.memory) = ((imm & 0xffff) as i32, Memory::ORDERED);
            result
        })
    }

    fn cycle_counter(&mut self) -> Operand {
        if self.target.has(Feature::SMemtimeInst) {
            self.read_special(Op::S_MEMTIME, 0)
        } else if self.target.supports(Op::S_GET_SHADER_CYCLES_U64) {
            self.read_special(Op::S_GET_SHADER_CYCLES_U64, 0)
        } else if self.target.has(Feature::ShaderCyclesHiLoRegisters) {
            // If the high half changed between its two reads, the low half has just wrapped.
            let [before, low, high] = [1, 0, 1].map(|half| {
                self.read_special(Op::S_GETREG_B32, hwreg::whole(hwreg::SHADER_CYCLES + half).into())
            });
            self.emit(Op::S_CMP_EQ_U32, &[before, high]);
            let low = self.choose_on_scc([low, Const(0)], 1);
            self.collect(&[low, high])
        } else {
            let low = self.read_special(Op::S_GETREG_B32, hwreg::field(hwreg::SHADER_CYCLES, 0, 20).into());
            self.collect(&[low, Const(0)])
        }
    }

    fn named_register(&self, value: Value) -> Option<Operand> {
        let ir::Op::Metadata(name) = self.body[self.args(value)[0]].op else { return None };
        let (reg, dwords) = match name.get() {
            "exec" => (Reg::EXEC, 2),
            "exec_lo" => (Reg::EXEC, 1),
            "exec_hi" => (Reg::EXEC_HI, 1),
            "m0" => (Reg::M0, 1),
            _ => return None,
        };
        Some(Operand::Reg(reg, dwords))
    }

    /// `llvm.prefetch`, `s.prefetch.data` and the vector prefetches. A hint may always be dropped.
    fn prefetch(&mut self, value: Value, intrinsic: Intrinsic) -> Operand {
        let pointer = self.args(value)[0];
        if !matches!(
            self.ty(pointer).space(),
            Some(space::FLAT | space::GLOBAL | space::CONSTANT | space::CONSTANT_32BIT)
        ) {
            return Operand::None;
        }
        let is_generic = intrinsic == Intrinsic::PREFETCH;
        let is_scalar = match intrinsic {
            Intrinsic::PREFETCH => {
                !self.plan.is_divergent(pointer)
                    && (self.target.has(Feature::SafeSmemPrefetch)
                        || !self.target.has(Feature::VmemPrefInsts)
                            && self.ty(pointer).space() == Some(space::CONSTANT))
            }
            _ => intrinsic == Intrinsic::AMDGCN_S_PREFETCH_DATA,
        };
        if is_scalar && self.target.supports(Op::S_PREFETCH_DATA) {
            let (base, mut soffset, imm) = self.scalar_address(pointer, 1);
            let mut base = base;
            let length = if is_generic { Const(0) } else { self.arg(value, 1) };
            if soffset != Operand::None {
                let wide = self.collect(&[soffset, Const(0)]);
                base = self.add64(base, wide, false);
            }
            soffset = if matches!(length, Const(..32)) {
                Operand::Reg(Reg::NULL, 1)
            } else {
                self.in_bank(length, Bank::Sgpr, 1)
            };
            let count = if matches!(length, Const(..32)) { length } else { Const(0) };
            self.push(Op::S_PREFETCH_DATA, &[], &[base, soffset, count]).mods.imm = imm;
        } else if !is_scalar && self.target.has(Feature::VmemPrefInsts) {
            let address = self.prefetch_address(pointer);
            let op =
                if address.family == Family::Flat { Op::FLAT_PREFETCH_B8 } else { Op::GLOBAL_PREFETCH_B8 };
            // The more local the data should stay, the narrower the scope.
            let narrowest = u64::from(!self.target.has(Feature::SafeCuPrefetch));
            let policy = if is_generic {
                (3 - self.immediate(value, 2).min(3)).max(narrowest) << 3
            } else {
                self.immediate(value, 1)
            };
            self.access(op, &address, &[], &[]).mods.cache = policy as u8 & 31;
        }
        Operand::None
    }

    /// A scalar instruction with no operands but perhaps an immediate, named as its intrinsic is.
    fn named_scalar_op(&mut self, value: Value, intrinsic: Intrinsic) -> Option<Operand> {
        let name = intrinsic.name().split_once("amdgcn.")?.1;
        if self.ty(value) != Type::Void || !name.starts_with("s.") && !name.starts_with("buffer.wbinvl1") {
            return None;
        }
        let op = Op::from_name(&name.replace('.', "_")).filter(|&op| self.target.supports(op))?;
        let takes_register = self.target.shape(op).src[0].is_used();
        match self.args(value) {
            [] if !takes_register => Some(self.fenced(|this| this.push_imm(op, 0))),
            [_] if op.format() == Format::Sopp && intrinsic.is_immarg(0) => {
                Some(self.fenced(|this| this.push_imm(op, this.immediate(value, 0))))
            }
            [_] if op.format() == Format::Sop1 => {
                let source = self.arg(value, 0);
                Some(self.fenced(|this| this.emit(op, &[source])))
            }
            _ => None,
        }
    }

    pub fn system(&mut self, value: Value, intrinsic: Intrinsic) -> Option<Operand> {
        let imm = self.immediate(value, 0);
        Some(match intrinsic {
            Intrinsic::AMDGCN_S_BARRIER => self.barrier(),
            Intrinsic::AMDGCN_S_BARRIER_SIGNAL | Intrinsic::AMDGCN_S_BARRIER_WAIT
                if self.context.max_flat_group_size <= self.target.wave_size() && imm as u16 == u16::MAX =>
            {
                self.fenced(|_| Operand::None)
            }
            Intrinsic::AMDGCN_S_BARRIER_SIGNAL_ISFIRST => {
                self.emit(Op::S_CMP_EQ_U32, &[Const(0), Const(0)]);
                self.emit(Op::S_BARRIER_SIGNAL_ISFIRST, &[Const(imm)]);
                self.mask_op(crate::select::masks::SELECT, &[Const(self.masks.all), Const(0)])
            }
            Intrinsic::AMDGCN_SCHED_BARRIER if imm == 0 => self.fenced(|_| Operand::None),
            Intrinsic::AMDGCN_SCHED_BARRIER
            | Intrinsic::AMDGCN_SCHED_GROUP_BARRIER
            | Intrinsic::AMDGCN_IGLP_OPT
            | Intrinsic::AMDGCN_UNREACHABLE => Operand::None,
            Intrinsic::TRAP | Intrinsic::UBSANTRAP | Intrinsic::DEBUGTRAP => {
                self.trap(intrinsic == Intrinsic::DEBUGTRAP)
            }
            Intrinsic::AMDGCN_ENDPGM => self.fenced(|this| this.push_imm(Op::S_ENDPGM, 0)),
            Intrinsic::AMDGCN_WAVEFRONTSIZE => Const(self.target.wave_size().into()),
            Intrinsic::AMDGCN_GROUPSTATICSIZE => Const(self.context.lds_size.into()),
            Intrinsic::AMDGCN_WAVE_ID if self.target.has(Feature::ArchitectedSgprs) => {
                self.bit_field(Operand::Reg(Reg::TTMP0.offset(8), 1), 25, 5, false)
            }
            Intrinsic::AMDGCN_DEAD => Operand::Undef(self.size_of(value)),
            Intrinsic::READCYCLECOUNTER => self.cycle_counter(),
            Intrinsic::READSTEADYCOUNTER if self.target.supports(Op::S_SENDMSG_RTN_B64) => {
                self.read_special(Op::S_SENDMSG_RTN_B64, 131)
            }
            Intrinsic::READSTEADYCOUNTER if !self.target.supports(Op::S_MEMREALTIME) => Const(0),
            Intrinsic::READSTEADYCOUNTER | Intrinsic::AMDGCN_S_MEMREALTIME => {
                self.read_special(Op::S_MEMREALTIME, 0)
            }
            Intrinsic::AMDGCN_S_MEMTIME => self.read_special(Op::S_MEMTIME, 0),
            Intrinsic::AMDGCN_S_GET_WAVEID_IN_WORKGROUP => {
                self.read_special(Op::S_GET_WAVEID_IN_WORKGROUP, 0)
            }
            Intrinsic::AMDGCN_S_GETPC => self.emit(Op::S_GETPC_B64, &[]),
            Intrinsic::AMDGCN_S_GETREG => self.read_special(Op::S_GETREG_B32, imm),
            Intrinsic::AMDGCN_S_SENDMSG_RTN => self.read_special(
                if self.size_of(value) == 1 { Op::S_SENDMSG_RTN_B32 } else { Op::S_SENDMSG_RTN_B64 },
                imm & 0xff,
            ),
            Intrinsic::AMDGCN_S_SETREG => {
                let source = self.arg(value, 1);
                self.fenced(|this| {
                    this.emit_with(
                        Op::S_SETREG_B32,
                        &[source],
                        Mods { imm: (imm & 0xffff) as i32, ..Mods::default() },
                    )
                })
            }
            Intrinsic::AMDGCN_S_SENDMSG
            | Intrinsic::AMDGCN_S_SENDMSGHALT
            | Intrinsic::AMDGCN_S_TTRACEDATA => {
                let payload = self.arg(value, self.args(value).len() - 1);
                self.set_m0(payload);
                match intrinsic {
                    Intrinsic::AMDGCN_S_SENDMSG => self.push_imm(Op::S_SENDMSG, imm),
                    Intrinsic::AMDGCN_S_SENDMSGHALT => self.push_imm(Op::S_SENDMSGHALT, imm),
                    _ => self.push_imm(Op::S_TTRACEDATA, 0),
                }
            }
            Intrinsic::READ_REGISTER | Intrinsic::READ_VOLATILE_REGISTER => {
                let register =
                    self.named_register(value).filter(|register| register.dwords() == self.size_of(value))?;
                self.copy(register, Bank::Sgpr, register.dwords())
            }
            Intrinsic::RETURNADDRESS if self.ty(value).bits() == 64 => {
                let own = self.inputs.preserved.first().filter(|_| imm == 0);
                own.map_or(Const(0), |&(_, address)| address)
            }
            Intrinsic::AMDGCN_S_WAIT_EVENT_EXPORT_READY => {
                let event = if self.target.generation() >= Generation::Gfx12 { 2 } else { 0 };
                self.fenced(|this| this.push_imm(Op::S_WAIT_EVENT, event))
            }
            Intrinsic::STACKSAVE => self.stack_top(),
            Intrinsic::STACKRESTORE => {
                let address = self.arg(value, 0);
                self.set_stack_top(address)
            }
            Intrinsic::PREFETCH
            | Intrinsic::AMDGCN_S_PREFETCH_DATA
            | Intrinsic::AMDGCN_GLOBAL_PREFETCH
            | Intrinsic::AMDGCN_FLAT_PREFETCH => self.prefetch(value, intrinsic),
            Intrinsic::AMDGCN_S_BUFFER_PREFETCH_DATA => {
                let [resource, length] = [(0, 4), (2, 1)].map(|(index, dwords)| {
                    let operand = self.arg(value, index);
                    self.in_bank(operand, Bank::Sgpr, dwords)
                });
                self.push(Op::S_BUFFER_PREFETCH_DATA, &[], &[resource, length, Const(0)]).mods.imm =
                    self.immediate(value, 1) as i32;
                Operand::None
            }
            Intrinsic::AMDGCN_S_BUFFER_LOAD => self.scalar_buffer_load(value)?,
            _ => self.named_scalar_op(value, intrinsic)?,
        })
    }
}
