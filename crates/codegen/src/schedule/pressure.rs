//! Counts the registers that a block needs as its instructions are put in some order.

use smallvec::SmallVec;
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
    class: u8,
    escapes: bool,
    /// Its last entry in `reads`, plus one.
    last_read: u32,
}

#[derive(Clone, Copy, Debug)]
struct Read {
    inst: u32,
    value: u32,
    /// The value's previous read, plus one.
    previous: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Results {
    /// The registers of those that something reads.
    kept: Registers,
    has_operands: bool,
}

pub struct Pressure<'a> {
    demand: &'a Demand,
    banks: &'static [Bank],
    values: Vec<Value>,
    /// The values that the block reads.
    touched: Vec<u32>,
    /// The values that each instruction reads, each once, start at `starts[inst]`.
    reads: Vec<Read>,
    starts: Vec<u32>,
    results: Vec<Results>,
    updates: Vec<(u32, u32)>,
    entry: Registers,
    /// Some order of the block could pass the limits. If not, only `is_idle`, `updates` and `readers` answer.
    pub is_tight: bool,
    profile: [Vec<i32>; 2],
}

fn class(bank: Bank) -> usize {
    usize::from(bank != Bank::Sgpr)
}

impl<'a> Pressure<'a> {
    pub fn new(demand: &'a Demand, target: Target) -> Pressure<'a> {
        let counts_agprs = target.agpr_kind() == AgprKind::Unified && demand.peak(Bank::Agpr) > 0;
        Pressure {
            demand,
            banks: if counts_agprs {
                &[Bank::Sgpr, Bank::Vgpr, Bank::Agpr]
            } else {
                &[Bank::Sgpr, Bank::Vgpr]
            },
            values: Vec::new(),
            touched: Vec::new(),
            reads: Vec::new(),
            starts: Vec::new(),
            results: Vec::new(),
            updates: Vec::new(),
            entry: [0; 2],
            is_tight: false,
            profile: Default::default(),
        }
    }

    pub fn load(&mut self, block: u32, insts: usize, limits: Registers) {
        self.updates.clear();
        self.starts.clear();
        self.results.clear();
        self.results.resize(insts, Results::default());
        self.entry = [0; 2];
        let mut most = [0; 2];
        for &bank in self.banks {
            let Some(values) = self.demand.in_block(block, bank) else { continue };
            self.entry[class(bank)] += values.at_entry() as i32;
            most[class(bank)] += values.at_entry() as i32;
            for (inst, reads, writes) in values.accesses() {
                let results = &mut self.results[inst as usize];
                results.has_operands |= reads.len() + writes.len() > 0;
                most[class(bank)] += writes.len() as i32;
                for &value in writes {
                    results.kept[class(bank)] += i32::from(values.is_read(value));
                    if let Some(old) = values.replaces(value) {
                        self.updates.push((inst, values.offset + old));
                    }
                }
            }
        }
        self.is_tight = most[0] > limits[0] || most[1] > limits[1];
        if self.is_tight || !self.updates.is_empty() {
            self.load_reads(block);
        }
    }

    fn load_reads(&mut self, block: u32) {
        self.values.resize(self.demand.values(), Value::default());
        self.touched.drain(..).for_each(|value| self.values[value as usize] = Value::default());
        self.reads.clear();
        let banks = self.banks.iter().filter_map(|&bank| Some((bank, self.demand.in_block(block, bank)?)));
        let mut banks: SmallVec<[_; 3]> =
            banks.map(|(bank, values)| (class(bank) as u8, values, values.accesses().peekable())).collect();
        let banks = &mut banks[..];
        for inst in 0..self.results.len() as u32 {
            let start = self.reads.len() as u32;
            self.starts.push(start);
            for (class, values, accesses) in &mut *banks {
                while accesses.peek().is_some_and(|access| access.0 == inst)
                    && let Some((_, reads, _)) = accesses.next()
                {
                    for &read in reads {
                        let index = values.offset + read;
                        let value = &mut self.values[index as usize];
                        if value.last_read > start {
                            continue;
                        }
                        if value.last_read == 0 {
                            self.touched.push(index);
                            (value.class, value.escapes) = (*class, values.escapes(read));
                            value.uses = value.escapes.into();
                        }
                        self.reads.push(Read { inst, value: index, previous: value.last_read });
                        value.uses += 1;
                        (value.left, value.last_read) = (value.uses, self.reads.len() as u32);
                    }
                }
            }
        }
        self.starts.push(self.reads.len() as u32);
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
        let entry = |read: u32| read.checked_sub(1).map(|index| self.reads[index as usize]);
        std::iter::successors(entry(self.values[value as usize].last_read), move |read| entry(read.previous))
            .map(|read| read.inst)
    }

    /// True for a copy that only gives values another name.
    #[inline]
    pub fn is_idle(&self, inst: u32) -> bool {
        !self.results[inst as usize].has_operands
    }

    /// The change in live registers if the instruction came next.
    #[inline]
    pub fn change(&self, inst: u32) -> Registers {
        let [mut scalars, mut vectors] = self.results[inst as usize].kept;
        for read in &self.reads[self.reads(inst)] {
            let Value { left, class, .. } = self.values[read.value as usize];
            scalars -= i32::from((left == 1) & (class == 0));
            vectors -= i32::from((left == 1) & (class == 1));
        }
        [scalars, vectors]
    }

    #[inline]
    pub fn pass(&mut self, inst: u32) {
        for read in &self.reads[self.reads(inst)] {
            self.values[read.value as usize].left -= 1;
        }
    }

    /// The vector registers that each instruction would free, going backward from the block's end.
    pub fn gains_from_the_end(&mut self) -> Vec<i32> {
        self.rewind();
        let mut gains: Vec<i32> = self.results.iter().map(|results| results.kept[1]).collect();
        for &Read { inst, value, .. } in &self.reads {
            let value = &self.values[value as usize];
            gains[inst as usize] -= i32::from(value.class == 1 && !value.escapes);
        }
        gains
    }

    /// Goes backward over an instruction, and visits the users of each vector value that becomes live.
    pub fn pass_backward(&mut self, inst: u32, mut visit: impl FnMut(u32)) {
        for &Read { value: index, .. } in &self.reads[self.reads(inst)] {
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
            profile.resize(order.len() + 1, live);
        }
        for (position, &inst) in (1..).zip(order) {
            let change = self.change(inst);
            self.pass(inst);
            for class in 0..2 {
                live[class] += change[class];
                self.profile[class][position] = live[class];
            }
        }
        self.rewind();
        &self.profile
    }
}
