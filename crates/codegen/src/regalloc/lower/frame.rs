//! The function's private memory: its layout, the way to reach it, and the prologue and epilogue.
//!
//! From the frame's base upward lie the locals, room to realign them, the spill slots, and the
//! caller's registers. Where scratch goes through a buffer, `s32` and `s33` count the bytes of a whole wave.

use wavec_isa::{AgprKind, Feature, OffsetKind, Op, Operand, Reg, Target};

use super::Lowering;
use super::copies::NEVER_WIDEN;
use crate::mir::physical::Kind;
use crate::mir::{Bank, Function};
use crate::regalloc::Solution;
use crate::regalloc::convention::{
    FRAME_POINTER, SCRATCH_DESCRIPTOR, STACK_ALIGNMENT, STACK_POINTER, preserved, register,
};
use crate::regalloc::mask::Mask;

pub struct Frame {
    /// Bytes for each lane.
    pub size: u32,
    /// The register that points at the frame; an entry function's is at 0.
    base: Option<Reg>,
    /// The offset of each bank's spill slots.
    pub slots: [u32; 3],
    /// The slot of each bank that breaks cycles of moves.
    pub spare_slot: [u32; 3],
    saved: Vec<Saved>,
}

#[derive(Clone, Copy)]
struct Saved {
    reg: Reg,
    offset: u32,
    lanes: Lanes,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Lanes {
    Active,
    /// The active lanes may carry an argument or a result.
    Inactive,
    All,
}

impl Frame {
    pub fn new(function: &Function, solution: &Solution, target: Target) -> Frame {
        let realigns = !function.is_entry && function.frame.align > STACK_ALIGNMENT;
        let mut size =
            function.frame.locals.next_multiple_of(4) + if realigns { function.frame.align } else { 0 };
        let mut slots = [0; 3];
        let mut saved = Vec::new();
        for bank in [Bank::Vgpr, Bank::Agpr] {
            let assignment = &solution.assignments[bank as usize];
            let in_agprs = if bank == Bank::Vgpr { solution.spill_agprs.len() as u32 } else { 0 };
            slots[bank as usize] = size;
            size += 4 * (assignment.slots - in_agprs);
            if function.is_entry {
                continue;
            }
            let (mut used, mut all_lanes) = (assignment.used, assignment.all_lanes);
            if bank == Bank::Vgpr {
                solution.lane_vgprs.iter().for_each(|&index| all_lanes.insert(index));
                let has_spare = solution.assignments[Bank::Vgpr as usize].slots > 0
                    || !solution.assignments[Bank::Agpr as usize].used.is_empty();
                let spare = solution
                    .spare_vgpr
                    .filter(|_| has_spare)
                    .map_or(Mask::EMPTY, |index| Mask::span(index, 1));
                used |= spare;
                if target.agpr_kind() == AgprKind::Separate
                    && !solution.assignments[Bank::Agpr as usize].all_lanes.is_empty()
                {
                    all_lanes |= spare;
                }
            }
            let preserved = preserved(bank, target);
            for index in ((used & preserved) | all_lanes).iter() {
                let lanes = match (all_lanes.has(index), preserved.has(index)) {
                    (true, true) => Lanes::All,
                    (true, false) => Lanes::Inactive,
                    (false, _) => Lanes::Active,
                };
                saved.push(Saved { reg: register(bank, index), offset: size, lanes });
                size += 4;
            }
        }
        let has_frame_pointer = solution.saved_sgprs.has(FRAME_POINTER.0.into());
        let base =
            (!function.is_entry).then_some(if has_frame_pointer { FRAME_POINTER } else { STACK_POINTER });
        if function.frame.has_calls || function.frame.dynamic {
            size = size.next_multiple_of(STACK_ALIGNMENT);
        }
        let spare_slot = solution.assignments.each_ref().map(|assignment| assignment.slots.saturating_sub(1));
        Frame { size, base, slots, spare_slot, saved }
    }
}

impl Lowering<'_> {
    /// What the stack pointer moves by for this many bytes of each lane.
    fn scaled(&self, bytes: u32) -> Operand {
        let lanes = if self.target.uses_flat_scratch() { 1 } else { self.target.wave_size() };
        Operand::Const(bytes.wrapping_mul(lanes).into())
    }

    pub(super) fn prologue(&mut self) {
        let frame = self.function.frame;
        if self.frame.size.max(frame.locals) > self.target.max_scratch_size() {
            let (size, limit) = (self.frame.size.max(frame.locals), self.target.max_scratch_size());
            self.fail(&format!("the stack frame of {size} bytes exceeds the limit of {limit}"));
        }
        let size = self.scaled(self.frame.size);
        if self.function.is_entry {
            if frame.has_calls || frame.dynamic {
                let stack = self.name(STACK_POINTER);
                self.emit(Op::S_MOV_B32, &[stack], &[size]);
            }
            return;
        }
        let stack = self.name(STACK_POINTER);
        self.keep_callers_vectors(true);
        self.keep_callers_scalars(true);
        if self.frame.base == Some(FRAME_POINTER) {
            self.emit(Op::S_MOV_B32, &[Operand::Reg(FRAME_POINTER, 1)], &[stack]);
            self.emit(Op::S_ADD_I32, &[stack], &[stack, size]);
        }
    }

    pub(super) fn epilogue(&mut self) {
        if self.frame.base == Some(FRAME_POINTER) {
            self.emit(Op::S_MOV_B32, &[Operand::Reg(STACK_POINTER, 1)], &[Operand::Reg(FRAME_POINTER, 1)]);
        }
        self.keep_callers_scalars(false);
        self.keep_callers_vectors(false);
    }

    fn keep_callers_scalars(&mut self, is_store: bool) {
        for (slot, index) in
            (self.solution.assignments[Bank::Sgpr as usize].slots..).zip(self.solution.saved_sgprs.iter())
        {
            self.access_lane(slot, register(Bank::Sgpr, index), is_store);
        }
    }

    /// Saves or restores vector registers while the stack pointer is the caller's. `vcc` is free then.
    fn keep_callers_vectors(&mut self, is_store: bool) {
        let dwords = self.target.lane_mask_dwords();
        let (exec, vcc) = (Operand::Reg(Reg::EXEC, dwords), Operand::Reg(Reg::VCC, dwords));
        let (mov, flip, fill, ones) = match dwords {
            1 => (Op::S_MOV_B32, Op::S_XOR_SAVEEXEC_B32, Op::S_OR_SAVEEXEC_B32, u32::MAX.into()),
            _ => (Op::S_MOV_B64, Op::S_XOR_SAVEEXEC_B64, Op::S_OR_SAVEEXEC_B64, u64::MAX),
        };
        // The spare VGPR may carry AGPRs, so it is saved before them and restored after.
        let mut groups = [(Lanes::Active, None), (Lanes::All, Some(fill)), (Lanes::Inactive, Some(flip))];
        if !is_store {
            groups.reverse();
        }
        for (lanes, switch) in groups {
            let mut group: Vec<Saved> =
                self.frame.saved.iter().copied().filter(|saved| saved.lanes == lanes).collect();
            if !is_store {
                group.reverse();
            }
            let switch = switch.filter(|_| !group.is_empty());
            if let Some(op) = switch {
                self.name(Reg::VCC);
                self.emit(op, &[vcc], &[Operand::Const(ones)]);
            }
            for saved in group {
                let is_indirect = saved.reg.is_agpr() && self.target.agpr_kind() == AgprKind::Separate;
                let carrier = if is_indirect { self.spare(Bank::Vgpr) } else { saved.reg };
                if is_store {
                    self.copy_dword(carrier, Operand::Reg(saved.reg, 1), NEVER_WIDEN);
                }
                self.access_scratch(Some(STACK_POINTER), saved.offset, carrier, is_store);
                if !is_store {
                    self.copy_dword(saved.reg, Operand::Reg(carrier, 1), NEVER_WIDEN);
                }
            }
            if switch.is_some() {
                self.emit(mov, &[exec], &[vcc]);
            }
        }
    }

    pub(super) fn frame_address(&mut self, dst: Operand, offset: i32) {
        let constant = |value: u32| Operand::Const(value.into());
        let Some(base) = self.frame.base else {
            self.emit(Op::S_MOV_B32, &[dst], &[constant(offset as u32)]);
            return;
        };
        let mut address = self.name(base);
        let mut apply = |this: &mut Self, op, operand| {
            this.emit(op, &[dst], &[std::mem::replace(&mut address, dst), operand]);
        };
        if !self.target.uses_flat_scratch() {
            apply(self, Op::S_LSHR_B32, constant(self.target.wave_size().ilog2()));
        }
        let align = self.function.frame.align;
        if align > STACK_ALIGNMENT {
            apply(self, Op::S_ADD_I32, constant(align - 1));
            apply(self, Op::S_AND_B32, constant(!(align - 1)));
        }
        apply(self, Op::S_ADD_I32, constant(offset as u32));
    }

    pub(super) fn access_spill(&mut self, offset: u32, reg: Reg, is_store: bool) {
        self.access_scratch(self.frame.base, offset, reg, is_store);
    }

    fn access_scratch(&mut self, base: Option<Reg>, offset: u32, reg: Reg, is_store: bool) {
        let target = self.target;
        let is_flat = target.uses_flat_scratch();
        let reach =
            *target.offset_range(if is_flat { OffsetKind::Scratch } else { OffsetKind::Buffer }).end() as u32;
        let (near, far) = (offset & reach, offset & !reach);
        let needs_base = is_flat && !target.has(Feature::Gfx103Insts) && !target.has(Feature::Gfx940Insts);
        let base = match base {
            Some(base) if far == 0 => self.name(base),
            None if far == 0 && !needs_base => Operand::None,
            _ => {
                let (spare, far) = (Operand::Reg(self.spare(Bank::Sgpr), 1), self.scaled(far));
                if let Some(base) = base {
                    // The sum is even, so its lowest bit can carry `scc` across the addition.
                    self.emit(Op::S_ADDC_U32, &[spare], &[Operand::Reg(base, 1), far]);
                    self.emit(Op::S_BITCMP1_B32, &[], &[spare, Operand::Const(0)]);
                    self.emit(Op::S_BITSET0_B32, &[spare], &[Operand::Const(0), spare]);
                } else {
                    self.emit(Op::S_MOV_B32, &[spare], &[far]);
                }
                spare
            }
        };
        let data = self.name(reg);
        let (dst, stored) = if is_store { (Operand::None, data) } else { (data, Operand::None) };
        let inst = if is_flat {
            let op = if is_store { Op::SCRATCH_STORE_B32 } else { Op::SCRATCH_LOAD_B32 };
            self.emit(op, &[dst], &[Operand::None, base, stored])
        } else {
            let op = if is_store { Op::BUFFER_STORE_B32 } else { Op::BUFFER_LOAD_B32 };
            let base = if base == Operand::None { Operand::Const(0) } else { base };
            self.used[Bank::Sgpr as usize] |= Mask::span(SCRATCH_DESCRIPTOR.0.into(), 4);
            self.emit(op, &[dst], &[Operand::None, Operand::Reg(SCRATCH_DESCRIPTOR, 4), stored, base])
        };
        (inst.isa.mods.imm, inst.kind) = (near as i32, Kind::Spill);
    }
}
