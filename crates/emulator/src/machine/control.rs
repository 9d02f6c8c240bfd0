//! Branches, calls, waits, barriers, and the hardware's own registers.

use wavec_isa::{Counter, Generation, Inst, ModFlags, Operand, Reg, Target, Wait};

use super::counters::Queue;
use super::timing::{TAKEN_BRANCH, memory_latency};
use super::wave::{State, UNDEFINED, Wave, defined};
use crate::hardware::alu::Bits;
use crate::{Fault, FaultKind};

#[derive(Clone, Copy, Debug)]
pub enum Control {
    /// Hints, and cache operations: the emulator has no caches.
    Nothing,
    /// A cache operation that a counter counts.
    Counted(Queue),
    InvalidateScalarCache,
    Wait(Wait),
    /// A relative branch, if a register has this value.
    Branch(Option<(Reg, u64)>),
    Call,
    /// `s_getpc`, `s_setpc` and `s_swappc`: saves the pc if there is a result, and jumps if there is a source.
    ExchangePc,
    AddPc,
    Barrier {
        signals: bool,
        waits: bool,
    },
    Export,
    End,
    Trap,
    ReadClock,
    GetRegister,
    SetRegister,
    /// Sets four bits of the mode, from this one on.
    SetMode(u8),
    IndexingOn,
    IndexingOff,
}

const MODE: u16 = 1;
const FLAT_SCRATCH_LOW: u16 = 20;
const FLAT_SCRATCH_HIGH: u16 = 21;
/// Holds the id of the cluster, which is zero in a dispatch without clusters.
const IB_STATUS_2: u16 = 28;

impl Control {
    pub fn parse(inst: &Inst, name: &str, target: Target) -> Option<Control> {
        const HINTS: [&str; 22] = [
            "s_waitcnt_depctr",
            "s_wait_event",
            "ds_nop",
            "s_nop",
            "v_nop",
            "s_delay_alu",
            "s_clause",
            "s_sleep",
            "s_setprio",
            "s_version",
            "s_set_inst_prefetch",
            "_prefetch_",
            "s_incperflevel",
            "s_decperflevel",
            "s_ttracedata",
            "s_icache_inv",
            "s_dcache_wb",
            "buffer_gl",
            "buffer_wbinvl1",
            "buffer_inv",
            "s_gl1_inv",
            "s_wakeup",
        ];
        let immediate = inst.mods.imm as u16;
        let on_workgroup_barrier = matches!(inst.src[0], Operand::Const(id) if id as u32 == u32::MAX);
        Some(match name {
            "s_branch" => Control::Branch(None),
            "s_cbranch_scc0" => Control::Branch(Some((Reg::SCC, 0))),
            "s_cbranch_scc1" => Control::Branch(Some((Reg::SCC, 1))),
            "s_cbranch_vccz" => Control::Branch(Some((Reg::VCCZ, 1))),
            "s_cbranch_vccnz" => Control::Branch(Some((Reg::VCCZ, 0))),
            "s_cbranch_execz" => Control::Branch(Some((Reg::EXECZ, 1))),
            "s_cbranch_execnz" => Control::Branch(Some((Reg::EXECZ, 0))),
            "s_call_b64" => Control::Call,
            "s_getpc_b64" | "s_setpc_b64" | "s_swappc_b64" => Control::ExchangePc,
            "s_add_pc_i64" => Control::AddPc,
            "s_barrier" => Control::Barrier { signals: true, waits: true },
            "s_barrier_signal" if on_workgroup_barrier => Control::Barrier { signals: true, waits: false },
            "s_barrier_wait" if immediate == u16::MAX => Control::Barrier { signals: false, waits: true },
            "s_wait_idle" => Control::Wait(
                Counter::ALL.into_iter().fold(Wait::NONE, |wait, counter| wait.with(counter, 0)),
            ),
            // Its partner does the work.
            "v_mfma_ld_scale_b32" if inst.mods.flags.contains(ModFlags::DUAL) => Control::Nothing,
            "exp" => Control::Export,
            "s_endpgm" => Control::End,
            "s_trap" if immediate == 3 => Control::Nothing,
            "s_trap" | "s_sethalt" | "s_code_end" => Control::Trap,
            // The message that gives a finished wave's registers back.
            "s_sendmsg" if immediate == 3 && target.generation() >= Generation::Gfx11 => Control::Nothing,
            "s_set_vgpr_msb" if immediate & 0xff == 0 => Control::Nothing,
            "s_memtime" | "s_memrealtime" | "s_get_shader_cycles_u64" => Control::ReadClock,
            "s_sendmsg_rtn_b64" if immediate == 0x83 || inst.src[0] == Operand::Const(0x83) => {
                Control::ReadClock
            }
            "s_getreg_b32" => Control::GetRegister,
            "s_setreg_b32" | "s_setreg_imm32_b32" => Control::SetRegister,
            "s_round_mode" => Control::SetMode(0),
            "s_denorm_mode" => Control::SetMode(4),
            "s_set_gpr_idx_on" => Control::IndexingOn,
            "s_set_gpr_idx_off" => Control::IndexingOff,
            "s_dcache_inv" | "s_dcache_inv_vol" => Control::InvalidateScalarCache,
            "buffer_wbl2" | "global_inv" => Control::Counted(Queue::Load),
            "global_wb" | "global_wbinv" => Control::Counted(Queue::Store),
            _ if HINTS.iter().any(|hint| name.contains(hint)) => Control::Nothing,
            _ => Control::Wait(Wait::of(target, inst)?),
        })
    }

    /// `wave.pc` is already that of the next instruction. `base` is the code object's address.
    pub fn execute(self, inst: &Inst, wave: &mut Wave, base: u64) -> Result<(), Fault> {
        let immediate = inst.mods.imm as u16;
        let (source, here) = (wave.read(inst.src[0], 0), Bits::defined(base.wrapping_add(wave.pc)));
        let relative = wave.pc.wrapping_add_signed(4 * i64::from(immediate as i16));
        match self {
            Control::Nothing | Control::InvalidateScalarCache => {}
            Control::Counted(queue) => wave.count_access(queue, true, Operand::None),
            Control::Wait(wait) => {
                let end = wave.counters.wait(wait);
                wave.clock.stall_until(end);
            }
            Control::Branch(None) => wave.jump(relative),
            Control::Branch(Some((register, value))) => {
                if defined(wave.scalar(register, 1), "the branch's condition")? == value {
                    wave.jump(relative);
                }
            }
            Control::Call => {
                wave.write(inst.dst[0], 0, here);
                wave.jump(relative);
            }
            Control::ExchangePc => {
                wave.write(inst.dst[0], 0, here);
                if inst.src[0] != Operand::None {
                    wave.jump(defined(source, "the jump's target")?.wrapping_sub(base));
                }
            }
            Control::AddPc => wave.jump(wave.pc.wrapping_add(defined(source, "the jump's distance")?)),
            Control::Barrier { signals, waits } => {
                if signals {
                    wave.barrier_signals += 1;
                    wave.clock.signalled = wave.clock.now;
                }
                wave.state = if waits { State::AtBarrier } else { State::Running };
            }
            Control::Export => wave.export(inst)?,
            Control::End => wave.state = State::Finished,
            Control::Trap => return Err(Fault::new(FaultKind::Trap, "the wave trapped")),
            Control::ReadClock => wave.write(inst.dst[0], 0, Bits::defined(wave.clock.now)),
            Control::GetRegister => {
                let (id, offset, mask) = hardware_field(immediate);
                let bits = match id {
                    MODE => Bits::defined(wave.mode.0.into()),
                    IB_STATUS_2 => Bits::default(),
                    _ => UNDEFINED,
                };
                wave.write(inst.dst[0], 0, bits.map(|bits| bits >> offset & mask));
            }
            Control::SetRegister => match hardware_field(immediate) {
                (MODE, offset, mask) => {
                    wave.set_mode(offset, mask, defined(source.map(|bits| bits & mask), "the new mode")?)
                }
                (FLAT_SCRATCH_LOW, 0, 0xffff_ffff) => wave.set_scalar(Reg::FLAT_SCRATCH, 1, source),
                (FLAT_SCRATCH_HIGH, 0, 0xffff_ffff) => {
                    wave.set_scalar(Reg::FLAT_SCRATCH.offset(1), 1, source)
                }
                (id, ..) => {
                    return Err(Fault::unsupported(format_args!("a write to hardware register {id}")));
                }
            },
            Control::SetMode(offset) => wave.set_mode(offset, 15, immediate.into()),
            Control::IndexingOn => {
                wave.indexed_operands = (immediate as u8 | wave.read(inst.src[1], 0).value as u8) & 15;
                wave.set_scalar(Reg::M0, 1, source.map(|bits| bits & 0xff));
            }
            Control::IndexingOff => wave.indexed_operands = 0,
        }
        Ok(())
    }
}

/// The register, the first bit and the mask of a `hwreg` operand.
fn hardware_field(immediate: u16) -> (u16, u8, u64) {
    (immediate & 63, (immediate >> 6 & 31) as u8, (2 << (immediate >> 11)) - 1)
}

impl Wave {
    fn jump(&mut self, pc: u64) {
        self.pc = pc;
        self.clock.now += TAKEN_BRANCH;
    }

    fn set_mode(&mut self, offset: u8, mask: u64, value: u64) {
        self.mode.0 = self.mode.0 & !(mask << offset) as u32 | ((value & mask) << offset) as u32;
    }

    pub fn count_access(&mut self, queue: Queue, ordered: bool, registers: Operand) {
        let earliest = self.counters.issue(queue, ordered, registers, self.clock.now + memory_latency(queue));
        self.clock.stall_until(earliest);
    }
}
