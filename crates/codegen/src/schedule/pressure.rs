//! Counts the registers that a block needs as its instructions are put in some order.

use wavec_isa::{AgprKind, Target};

use crate::mir::Bank;
use crate::regalloc::Demand;

/// A number of scalar registers, and one of vector registers.
pub type Registers = [i32; 2];

#[derive(Clone, Copy, Debug, Default)]
struct Value {
    /// Its uses in the block, with one more if it outlives the block, and those not yet passed.
    uses: u32,
    left: u32,
    /// The last instruction that was found to use it, plus one.
    last_user: u32,
    class: u8,
    escapes: bool,
    /// Its last entry in `accesses`, plus one.
    last_access: u32,
}

pub struct Pressure<'a> {
    demand: &'a Demand,
    counts_agprs: bool,
    values: Vec<Value>,
    /// The values that the block touches.
    touched: Vec<u32>,
    /// The values that each instruction reads, each once, start at `starts[inst]`.
    reads: Vec<u32>,
    starts: Vec<u32>,
    /// Each read: the instruction, the value, and the value's previous read plus one.
    accesses: Vec<(u32, u32, u32)>,
    /// The registers of each instruction's results, and how many of those something reads.
    results: Vec<(Registers, Registers)>,
    defs: Vec<(u32, u32)>,
    updates: Vec<(u32, u32)>,
    entry: Registers,
    profile: [Vec<i32>; 2],
}

impl<'a> Pressure<'a> {
    pub fn new(demand: &'a Demand, target: Target) -> Pressure<'a> {
        Pressure {
            demand,
            counts_agprs: target.agpr_kind() == AgprKind::Unified,
            values: vec![Value::default(); demand.values()],
            touched: Vec::new(),
            reads: Vec::new(),
            starts: Vec::new(),
            accesses: Vec::new(),
            results: Vec::new(),
            defs: Vec::new(),
            updates: Vec::new(),
            entry: [0; 2],
            profile: Default::default(),
        }
    }

    pub fn load(&mut self, block: u32, insts: usize) {
        self.touched.drain(..).for_each(|value| self.values[value as usize] = Value::default());
        self.accesses.clear();
        self.defs.clear();
        self.updates.clear();
        self.starts.clear();
        self.starts.resize(insts + 2, 0);
        self.demand.for_each_access(block, |access| {
            if access.bank == Bank::Agpr && !self.counts_agprs {
                return;
            }
            let value = &mut self.values[access.value as usize];
            if value.last_user == 0 {
                self.touched.push(access.value);
                let (class, escapes) = (u8::from(access.bank != Bank::Sgpr), access.escapes);
                *value =
                    Value { uses: escapes.into(), last_user: u32::MAX, class, escapes, ..Value::default() };
            }
            if access.is_def {
                self.defs.push((access.inst, access.value));
                self.updates.extend(access.replaces.map(|old| (access.inst, old)));
            } else if std::mem::replace(&mut value.last_user, access.inst + 1) != access.inst + 1 {
                value.uses += 1;
                self.accesses.push((access.inst, access.value, value.last_access));
                value.last_access = self.accesses.len() as u32;
                self.starts[access.inst as usize + 2] += 1;
            }
        });
        (1..self.starts.len()).for_each(|index| self.starts[index] += self.starts[index - 1]);
        self.reads.resize(self.accesses.len(), 0);
        for &(inst, value, _) in &self.accesses {
            let next = &mut self.starts[inst as usize + 1];
            self.reads[*next as usize] = value;
            *next += 1;
        }
        self.results.clear();
        self.results.resize(insts, Default::default());
        for &(inst, value) in &self.defs {
            let (value, (all, read)) = (self.values[value as usize], &mut self.results[inst as usize]);
            all[usize::from(value.class)] += 1;
            read[usize::from(value.class)] += i32::from(value.uses > 0);
        }
        let live = |bank| self.demand.pressure(block, bank).0 as i32;
        self.entry =
            [live(Bank::Sgpr), live(Bank::Vgpr) + if self.counts_agprs { live(Bank::Agpr) } else { 0 }];
        self.rewind();
    }

    fn rewind(&mut self) {
        for &value in &self.touched {
            self.values[value as usize].left = self.values[value as usize].uses;
        }
    }

    fn reads(&self, inst: u32) -> std::ops::Range<usize> {
        self.starts[inst as usize] as usize..self.starts[inst as usize + 1] as usize
    }

    /// The instructions that compute the next value of a loop variable that dies in this block, with it.
    pub fn updates(&self) -> impl Iterator<Item = (u32, u32)> {
        self.updates.iter().copied().filter(|&(_, old)| !self.values[old as usize].escapes)
    }

    pub fn readers(&self, value: u32) -> impl Iterator<Item = u32> {
        let entry = |access: u32| access.checked_sub(1).map(|index| self.accesses[index as usize]);
        std::iter::successors(entry(self.values[value as usize].last_access), move |read| entry(read.2))
            .map(|read| read.0)
    }

    /// True for a copy that only gives values another name.
    pub fn is_idle(&self, inst: u32) -> bool {
        self.reads(inst).is_empty() && self.results[inst as usize].0 == [0; 2]
    }

    /// The change in live registers if the instruction came next.
    #[inline]
    pub fn change(&self, inst: u32) -> Registers {
        let [mut scalars, mut vectors] = self.results[inst as usize].1;
        for &value in &self.reads[self.reads(inst)] {
            let Value { left, class, .. } = self.values[value as usize];
            scalars -= i32::from((left == 1) & (class == 0));
            vectors -= i32::from((left == 1) & (class == 1));
        }
        [scalars, vectors]
    }

    #[inline]
    pub fn pass(&mut self, inst: u32) {
        for &value in &self.reads[self.reads(inst)] {
            self.values[value as usize].left -= 1;
        }
    }

    /// The vector registers that each instruction would free, going backward from the block's end.
    pub fn gains_from_the_end(&mut self) -> Vec<i32> {
        self.rewind();
        let mut gains: Vec<i32> = self.results.iter().map(|(_, read)| read[1]).collect();
        for &(inst, value, _) in &self.accesses {
            let value = &self.values[value as usize];
            gains[inst as usize] -= i32::from(value.class == 1 && !value.escapes);
        }
        gains
    }

    /// Goes backward over an instruction, and visits the users of each vector value that becomes live.
    pub fn pass_backward(&mut self, inst: u32, mut visit: impl FnMut(u32)) {
        for &index in &self.reads[self.reads(inst)] {
            let value = self.values[index as usize];
            if value.class == 1 && !value.escapes && value.left == value.uses {
                self.readers(index).for_each(&mut visit);
            }
            self.values[index as usize].left -= 1;
        }
    }

    /// The registers that are live ahead of each instruction in this order, and after the last.
    /// The count starts afresh, both before and after.
    pub fn profile(&mut self, order: &[u32]) -> &[Vec<i32>; 2] {
        self.rewind();
        let mut live = self.entry;
        for (profile, live) in self.profile.iter_mut().zip(live) {
            profile.clear();
            profile.push(live);
        }
        for &inst in order {
            let change = self.change(inst);
            self.pass(inst);
            for class in 0..2 {
                live[class] += change[class];
                self.profile[class].push(live[class]);
            }
        }
        self.rewind();
        &self.profile
    }
}
