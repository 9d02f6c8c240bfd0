//! Turns parallel copies into moves, spills and reloads. None of them changes `scc`.

use smallvec::SmallVec;
use wavec_isa::{AgprKind, Op, Operand, OperandType, Reg, is_inline_constant};

use super::Lowering;
use crate::mir::Bank;
use crate::mir::physical::{Inst, Kind};
use crate::regalloc::assign::{Move, Place};
use crate::regalloc::convention::{bank_of, preserved, register};

/// As the `start` of a move, it keeps that move from joining the one before it.
pub(super) const NEVER_WIDEN: usize = usize::MAX;

pub fn writes_vcc(moves: &[Move]) -> bool {
    moves.iter().any(|step| matches!(step.to, Place::Register(index) if index >= Reg::VCC.0.into()))
}

/// Whether another move has yet to read each place that a move writes.
struct Readers(SmallVec<[(Place, u32); 8]>);

impl Readers {
    fn new(moves: &[Move]) -> Readers {
        let mut places: SmallVec<[(Place, u32); 8]> = moves.iter().map(|step| (step.to, 0)).collect();
        places.sort_unstable();
        let mut readers = Readers(places);
        for step in moves {
            readers.index(step.from).into_iter().for_each(|index| readers.0[index].1 += 1);
        }
        readers
    }

    fn index(&self, place: Place) -> Option<usize> {
        self.0.binary_search_by_key(&place, |entry| entry.0).ok()
    }
}

impl Lowering<'_> {
    pub(super) fn parallel_copy(&mut self, bank: Bank, moves: &[Move]) {
        let start = self.insts.len();
        let mut moves: SmallVec<[Move; 8]> =
            moves.iter().copied().filter(|step| step.to != step.from).collect();
        // In this order a move has the index of its destination among the readers.
        moves.sort_unstable_by_key(|step| step.to);
        let mut readers = Readers::new(&moves);
        let mut is_done = SmallVec::<[bool; 8]>::from_elem(false, moves.len());
        for first in 0..moves.len() {
            let mut next = Some(first);
            while let Some(index) =
                next.filter(|&index| index <= first && !is_done[index] && readers.0[index].1 == 0)
            {
                self.transfer(bank, moves[index], start);
                is_done[index] = true;
                next = readers.index(moves[index].from);
                next.into_iter().for_each(|source| readers.0[source].1 -= 1);
            }
        }
        for first in 0..moves.len() {
            let mut cycle = SmallVec::<[Place; 4]>::new();
            let mut next = Some(first);
            while let Some(index) = next.filter(|&index| !std::mem::replace(&mut is_done[index], true)) {
                cycle.push(moves[index].to);
                next = readers.index(moves[index].from);
            }
            if !cycle.is_empty() {
                self.rotate(bank, &cycle);
            }
        }
    }

    /// Gives each place the value of the next, and the last that of the first.
    fn rotate(&mut self, bank: Bank, cycle: &[Place]) {
        let in_registers = cycle.iter().all(|place| matches!(place, Place::Register(_)));
        if in_registers && bank != Bank::Sgpr {
            for pair in cycle.windows(2) {
                if let [Place::Register(a), Place::Register(b)] = *pair {
                    self.swap(register(bank, a), register(bank, b));
                }
            }
            return;
        }
        // A move between two slots passes through the spare register, so the spare slot holds the value.
        let aside = match in_registers {
            true => Place::Register(self.solution.spare_sgpr),
            false => Place::Slot(self.frame.spare_slot[bank as usize]),
        };
        let places: SmallVec<[Place; 6]> =
            [aside].into_iter().chain(cycle.iter().copied()).chain([aside]).collect();
        for pair in places.windows(2) {
            self.transfer(bank, Move { to: pair[0], from: pair[1] }, NEVER_WIDEN);
        }
    }

    fn swap(&mut self, a: Reg, b: Reg) {
        let has_swap = self.target.supports(Op::V_SWAP_B32);
        let is_ours = |&index: &u32| self.function.is_entry || !preserved(Bank::Vgpr, self.target).has(index);
        if a.is_vgpr() && (has_swap || self.solution.spare_vgpr.filter(is_ours).is_none()) {
            let [a, b] = [a, b].map(|reg| Operand::Reg(reg, 1));
            if has_swap {
                self.emit(Op::V_SWAP_B32, &[a, b], &[b]);
            } else {
                [a, b, a].into_iter().for_each(|dst| _ = self.emit(Op::V_XOR_B32, &[dst], &[a, b]));
            }
            return;
        }
        let spare = self.spare(Bank::Vgpr);
        // Without moves between AGPRs it takes a second VGPR, whose value waits in `a` meanwhile.
        let lent = Reg::vgpr(u16::from(spare == Reg::vgpr(0)));
        let moves: &[(Reg, Reg)] = match a.is_vgpr() || self.target.agpr_kind() == AgprKind::Unified {
            true => &[(spare, a), (a, b), (b, spare)],
            false => &[(spare, a), (a, lent), (lent, b), (b, spare), (spare, a), (a, lent), (lent, spare)],
        };
        moves.iter().for_each(|&(to, from)| self.copy_dword(to, Operand::Reg(from, 1), NEVER_WIDEN));
    }

    pub(super) fn spare(&mut self, bank: Bank) -> Reg {
        let reg = match (bank, self.solution.spare_vgpr) {
            (Bank::Sgpr, _) => register(bank, self.solution.spare_sgpr),
            (_, Some(index)) => register(Bank::Vgpr, index),
            (_, None) => {
                self.fail("no VGPR is left to move a spilled value through");
                Reg::vgpr(0)
            }
        };
        self.name(reg);
        reg
    }

    fn transfer(&mut self, bank: Bank, Move { to, from }: Move, start: usize) {
        let first = self.insts.len();
        let is_indirect = bank == Bank::Agpr && self.target.agpr_kind() != AgprKind::Unified;
        let source = match from {
            Place::Register(index) => Operand::Reg(register(bank, index), 1),
            Place::Const(bits) => Operand::Const(bits.into()),
            Place::Slot(slot) => {
                let into = match to {
                    Place::Register(index) if !is_indirect => register(bank, index),
                    _ => self.spare(bank),
                };
                self.access_slot(bank, slot, into, false);
                Operand::Reg(into, 1)
            }
        };
        match (to, source) {
            (Place::Register(index), _) => self.copy_dword(register(bank, index), source, start),
            (Place::Slot(slot), Operand::Reg(reg, _)) if !is_indirect => {
                self.access_slot(bank, slot, reg, true)
            }
            (Place::Slot(slot), _) => {
                let spare = self.spare(bank);
                self.copy_dword(spare, source, NEVER_WIDEN);
                self.access_slot(bank, slot, spare, true);
            }
            (Place::Const(_), _) => {}
        }
        if matches!(to, Place::Slot(_)) || matches!(from, Place::Slot(_)) {
            self.insts.iter_mut().skip(first).for_each(|inst| inst.kind = Kind::Spill);
        }
    }

    fn access_slot(&mut self, bank: Bank, slot: u32, reg: Reg, is_store: bool) {
        let in_agprs = if bank == Bank::Vgpr { self.solution.spill_agprs.len() as u32 } else { 0 };
        if bank == Bank::Sgpr {
            self.access_lane(slot, reg, is_store);
        } else if slot < in_agprs {
            let agpr = register(Bank::Agpr, self.solution.spill_agprs.start + slot);
            let (to, from) = if is_store { (agpr, reg) } else { (reg, agpr) };
            self.copy_dword(to, Operand::Reg(from, 1), NEVER_WIDEN);
        } else {
            self.access_spill(self.frame.slots[bank as usize] + 4 * (slot - in_agprs), reg, is_store);
        }
    }

    pub(super) fn access_lane(&mut self, slot: u32, sgpr: Reg, is_store: bool) {
        let lanes = self.target.wave_size();
        let vgpr = self.name(register(Bank::Vgpr, self.solution.lane_vgprs[(slot / lanes) as usize]));
        let (sgpr, lane) = (self.name(sgpr), Operand::Const((slot % lanes).into()));
        let inst = match is_store {
            true => self.emit(Op::V_WRITELANE_B32, &[vgpr], &[sgpr, lane, vgpr]),
            false => self.emit(Op::V_READLANE_B32, &[sgpr], &[vgpr, lane]),
        };
        inst.kind = Kind::Spill;
    }

    /// Emits a move, or widens the last one if it was emitted at or after `start`.
    pub(super) fn copy_dword(&mut self, to: Reg, from: Operand, start: usize) {
        let dst = self.name(to);
        let source_bank = if let Operand::Reg(reg, _) = from { Some(bank_of(reg)) } else { None };
        let is_inline =
            matches!(from, Operand::Const(bits) if is_inline_constant(self.target, bits, OperandType::B32));
        let is_unified = self.target.agpr_kind() == AgprKind::Unified;
        let op = match (bank_of(to), source_bank) {
            _ if dst == from => return,
            (Bank::Sgpr, None | Some(Bank::Sgpr)) => Op::S_MOV_B32,
            (Bank::Sgpr, _) => {
                return self.fail("internal error: a copy goes from a vector register to an SGPR");
            }
            (Bank::Vgpr, Some(Bank::Agpr)) => Op::V_ACCVGPR_READ_B32,
            (Bank::Vgpr, _) => Op::V_MOV_B32,
            (Bank::Agpr, Some(Bank::Agpr)) if is_unified => Op::V_ACCVGPR_MOV_B32,
            (Bank::Agpr, Some(Bank::Sgpr)) if is_unified => Op::V_ACCVGPR_WRITE_B32,
            (Bank::Agpr, _) if is_inline || source_bank == Some(Bank::Vgpr) => Op::V_ACCVGPR_WRITE_B32,
            (Bank::Agpr, _) => {
                let spare = self.spare(Bank::Vgpr);
                self.copy_dword(spare, from, NEVER_WIDEN);
                return self.copy_dword(to, Operand::Reg(spare, 1), NEVER_WIDEN);
            }
        };
        let last = self.insts.last().filter(|_| self.insts.len() > start);
        match last.and_then(|last| self.widened(last, op, to, from)) {
            Some(wide) => self.insts.last_mut().into_iter().for_each(|last| last.isa = wide),
            None => _ = self.emit(op, &[dst], &[from]),
        }
    }

    /// The 64-bit move that does both `last` and this move.
    fn widened(&self, last: &Inst, op: Op, to: Reg, from: Operand) -> Option<wavec_isa::Inst> {
        let wide = match op {
            _ if last.isa.op != op || last.kind != Kind::Plain => return None,
            Op::S_MOV_B32 if to != Reg::M0 && to != Reg::NULL => Op::S_MOV_B64,
            Op::V_MOV_B32 if self.target.supports(Op::V_MOV_B64) => Op::V_MOV_B64,
            _ => return None,
        };
        let Operand::Reg(other, _) = last.isa.dst[0] else { return None };
        let (low, high) = if other < to { (last.isa.src[0], from) } else { (from, last.isa.src[0]) };
        let source = match (low, high) {
            _ if other.0 ^ to.0 != 1 || from == last.isa.dst[0] => return None,
            (Operand::Reg(low, _), Operand::Reg(high, _))
                if low.0 % 2 == 0 && high == low.offset(1) && low != Reg::M0 =>
            {
                Operand::Reg(low, 2)
            }
            (Operand::Const(low), Operand::Const(high)) => {
                let bits = high << 32 | low;
                let fits = is_inline_constant(self.target, bits, OperandType::B64) || bits >> 31 == 0;
                fits.then_some(Operand::Const(bits))?
            }
            _ => return None,
        };
        Some(wavec_isa::Inst::new(wide, &[Operand::Reg(other.min(to), 2)], &[source]))
    }
}
