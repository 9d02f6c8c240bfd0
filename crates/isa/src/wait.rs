//! The counters of outstanding operations, and the instructions that wait on them.

use crate::Generation::{Gfx9, Gfx10, Gfx11, Gfx12};
use crate::{Feature, Inst, Op, Operand, Reg, Target};

/// A hardware counter, by its gfx12 name. Older generations fold several into one: see [`Counter::on`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Counter {
    /// `vmcnt` before gfx12.
    Load,
    /// `lgkmcnt` before gfx12.
    Ds,
    Export,
    /// `vscnt` on gfx10 and gfx11.
    Store,
    Sample,
    Bvh,
    /// Scalar memory and messages.
    Km,
    /// Address translations, on gfx1250.
    X,
    Async,
    Tensor,
}

impl Counter {
    pub const COUNT: usize = 10;
    pub const ALL: [Counter; Counter::COUNT] = {
        use Counter::*;
        [Load, Ds, Export, Store, Sample, Bvh, Km, X, Async, Tensor]
    };

    /// The counter that does this one's job on the target.
    #[inline]
    pub fn on(self, target: Target) -> Counter {
        match self {
            Counter::Store if target.generation() < Gfx10 => Counter::Load,
            Counter::Sample | Counter::Bvh if target.generation() < Gfx12 => Counter::Load,
            Counter::Km if target.generation() < Gfx12 => Counter::Ds,
            _ => self,
        }
    }

    /// The largest count, which as a wait means "do not wait". 0 if the target lacks the counter.
    #[inline]
    pub fn max(self, target: Target) -> u8 {
        let (generation, is_gfx1250) = (target.generation(), target.has(Feature::Gfx1250Insts));
        match self {
            _ if self.on(target) != self => 0,
            Counter::Load if generation < Gfx9 => 15,
            Counter::Ds if generation < Gfx10 => 15,
            Counter::Export | Counter::Sample | Counter::Bvh if is_gfx1250 => 0,
            Counter::X | Counter::Async | Counter::Tensor if !is_gfx1250 => 0,
            Counter::Export | Counter::Bvh => 7,
            Counter::Km => 31,
            _ => 63,
        }
    }
}

/// For each counter, how many operations may still be outstanding afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Wait([u8; Counter::COUNT]);

const SINGLE_WAITS: [(Op, Counter); 14] = [
    (Op::S_WAIT_LOADCNT, Counter::Load),
    (Op::S_WAIT_DSCNT, Counter::Ds),
    (Op::S_WAIT_EXPCNT, Counter::Export),
    (Op::S_WAIT_STORECNT, Counter::Store),
    (Op::S_WAIT_SAMPLECNT, Counter::Sample),
    (Op::S_WAIT_BVHCNT, Counter::Bvh),
    (Op::S_WAIT_KMCNT, Counter::Km),
    (Op::S_WAIT_XCNT, Counter::X),
    (Op::S_WAIT_ASYNCCNT, Counter::Async),
    (Op::S_WAIT_TENSORCNT, Counter::Tensor),
    (Op::S_WAITCNT_VMCNT, Counter::Load),
    (Op::S_WAITCNT_LGKMCNT, Counter::Ds),
    (Op::S_WAITCNT_EXPCNT, Counter::Export),
    (Op::S_WAITCNT_VSCNT, Counter::Store),
];

const PAIRED_WAITS: [(Op, Counter); 2] =
    [(Op::S_WAIT_LOADCNT_DSCNT, Counter::Load), (Op::S_WAIT_STORECNT_DSCNT, Counter::Store)];

impl Default for Wait {
    fn default() -> Wait {
        Wait::NONE
    }
}

impl Wait {
    pub const NONE: Wait = Wait([u8::MAX; Counter::COUNT]);

    #[inline]
    pub fn get(&self, counter: Counter) -> Option<u8> {
        Some(self.0[counter as usize]).filter(|&count| count != u8::MAX)
    }

    /// Tightens the wait on a counter to at most `count`.
    #[inline]
    pub fn require(&mut self, counter: Counter, count: u8) {
        self.0[counter as usize] = self.0[counter as usize].min(count);
    }

    #[inline]
    pub fn with(mut self, counter: Counter, count: u8) -> Wait {
        self.require(counter, count);
        self
    }

    #[inline]
    pub fn clear(&mut self, counter: Counter) {
        self.0[counter as usize] = u8::MAX;
    }

    /// The counters that are waited on, with their counts.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = (Counter, u8)> {
        Counter::ALL.into_iter().filter_map(move |counter| Some((counter, self.get(counter)?)))
    }

    /// What an instruction waits for, or `None` if it is no wait on these counters.
    pub fn of(target: Target, inst: &Inst) -> Option<Wait> {
        let (imm, mut wait) = (inst.mods.imm as u32, Wait::NONE);
        let mut add = |counter: Counter, count: u32| {
            let max = u32::from(counter.max(target));
            if count & max != max {
                wait.require(counter, (count & max) as u8);
            }
        };
        if inst.op == Op::S_WAITCNT {
            let is_packed_anew = target.generation() >= Gfx11;
            add(Counter::Load, if is_packed_anew { imm >> 10 } else { imm & 15 | imm >> 14 << 4 });
            add(Counter::Export, if is_packed_anew { imm } else { imm >> 4 });
            add(Counter::Ds, if is_packed_anew { imm >> 4 } else { imm >> 8 });
        } else if let Some(&(_, counter)) = PAIRED_WAITS.iter().find(|row| row.0 == inst.op) {
            add(counter, imm >> 8);
            add(Counter::Ds, imm);
        } else {
            add(SINGLE_WAITS.iter().find(|row| row.0 == inst.op)?.1, imm);
        }
        Some(wait)
    }

    /// The operand of `s_waitcnt`.
    pub fn waitcnt_immediate(self, target: Target) -> u16 {
        let count = |counter: Counter| u16::from(self.0[counter as usize].min(counter.max(target)));
        let (load, export, ds) = (count(Counter::Load), count(Counter::Export), count(Counter::Ds));
        if target.generation() >= Gfx11 {
            export | ds << 4 | load << 10
        } else {
            load & 15 | export << 4 | ds << 8 | load >> 4 << 14
        }
    }

    /// Produces the fewest instructions that wait for this much. Counters that the target folds together
    /// or lacks are taken care of.
    pub fn emit(self, target: Target, mut push: impl FnMut(Inst)) {
        let mut wait = Wait::NONE;
        for (counter, count) in self.iter().map(|(counter, count)| (counter.on(target), count)) {
            if count < counter.max(target) {
                wait.require(counter, count);
            }
        }
        if target.generation() < Gfx12 {
            let stores = wait.get(Counter::Store);
            wait.clear(Counter::Store);
            if wait != Wait::NONE {
                push(Inst::with_imm(Op::S_WAITCNT, wait.waitcnt_immediate(target).into()));
            }
            if let Some(count) = stores {
                let inst = Inst::with_imm(Op::S_WAITCNT_VSCNT, count.into());
                push(Inst {
                    src: [Operand::Reg(Reg::NULL, 1), Operand::None, Operand::None, Operand::None],
                    ..inst
                });
            }
            return;
        }
        for (op, counter) in PAIRED_WAITS {
            if let (Some(count), Some(ds)) = (wait.get(counter), wait.get(Counter::Ds)) {
                push(Inst::with_imm(op, i32::from(count) << 8 | i32::from(ds)));
                wait.clear(counter);
                wait.clear(Counter::Ds);
            }
        }
        for (counter, count) in wait.iter() {
            push(Inst::with_imm(SINGLE_WAITS[counter as usize].0, count.into()));
        }
    }
}

/// A field of `s_waitcnt_depctr`, which gfx12 calls `s_wait_alu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AluCounter {
    pub name: &'static str,
    low: u8,
    max: u16,
}

impl AluCounter {
    /// SALU writes of SGPRs.
    pub const SA_SDST: AluCounter = AluCounter { name: "sa_sdst", low: 0, max: 1 };
    /// VALU writes of VGPRs.
    pub const VA_VDST: AluCounter = AluCounter { name: "va_vdst", low: 12, max: 15 };
    /// VALU writes of SGPRs.
    pub const VA_SDST: AluCounter = AluCounter { name: "va_sdst", low: 9, max: 7 };
    /// VALU reads of SGPRs.
    pub const VA_SSRC: AluCounter = AluCounter { name: "va_ssrc", low: 8, max: 1 };
    /// VALU writes of `vcc`.
    pub const VA_VCC: AluCounter = AluCounter { name: "va_vcc", low: 1, max: 1 };
    /// Vector memory reads of registers.
    pub const VM_VSRC: AluCounter = AluCounter { name: "vm_vsrc", low: 2, max: 7 };
    pub const HOLD_CNT: AluCounter = AluCounter { name: "hold_cnt", low: 7, max: 1 };
    pub const ALL: [AluCounter; 7] = [
        Self::HOLD_CNT,
        Self::SA_SDST,
        Self::VA_VDST,
        Self::VA_SDST,
        Self::VA_SSRC,
        Self::VA_VCC,
        Self::VM_VSRC,
    ];

    /// The operand that waits for nothing.
    pub fn none(target: Target) -> u16 {
        if target.has(Feature::Gfx10BEncoding) { 0xff9f } else { 0xff1f }
    }

    /// The count in an operand, unless it does not wait.
    pub fn get(self, operand: u16) -> Option<u16> {
        Some(operand >> self.low & self.max).filter(|&count| count != self.max)
    }

    /// The operand with this field set to `count`.
    pub const fn set(self, operand: u16, count: u16) -> u16 {
        operand & !(self.max << self.low) | (count & self.max) << self.low
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn emitted_waits_read_back() {
        for target in Target::all() {
            let wanted = Wait::NONE.with(Counter::Load, 9).with(Counter::Store, 3).with(Counter::Km, 2);
            let mut found = Wait::NONE;
            wanted.emit(target, |inst| {
                assert!(target.supports(inst.op));
                Wait::of(target, &inst)
                    .unwrap()
                    .iter()
                    .for_each(|(counter, count)| found.require(counter, count));
            });
            let folded =
                wanted.iter().fold(Wait::NONE, |wait, (counter, count)| wait.with(counter.on(target), count));
            assert_eq!(found, folded, "{target}");
        }
    }
}
