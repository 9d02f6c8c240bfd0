//! The wait counters: a load's registers are out of reach until a wait is sure to cover it.

use std::collections::VecDeque;

use wavec_isa::{Counter, Feature, Operand, Reg, Target, Wait};

use crate::{Fault, FaultKind};

/// Accesses that one counter counts. Before gfx12, `lgkmcnt` counts both `Lds` and `Scalar`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Load,
    Store,
    Lds,
    Scalar,
    /// Exports, and on gfx6 stores, that have yet to read their data.
    StoreData,
}

impl Queue {
    pub const ALL: [Queue; 5] = [Queue::Load, Queue::Store, Queue::Lds, Queue::Scalar, Queue::StoreData];

    fn counter(self, target: Target) -> Counter {
        [Counter::Load, Counter::Store, Counter::Ds, Counter::Km, Counter::Export][self as usize].on(target)
    }

    /// This queue's byte in a register's count of pending accesses.
    const fn byte(self) -> u64 {
        0xff << (8 * self as u32)
    }
}

/// When an access completes, and the address of its instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Arrival {
    cycle: u64,
    access: u64,
}

#[derive(Clone, Copy, Debug)]
struct Pending {
    registers: Operand,
    arrival: Arrival,
}

#[derive(Debug, Default)]
struct InFlight {
    ordered: VecDeque<Pending>,
    /// The registers of accesses that may complete in any order, which only a wait for zero covers.
    unordered: Vec<Operand>,
    last_unordered_arrival: Arrival,
}

#[derive(Debug)]
pub struct Counters {
    queues: [InFlight; Queue::ALL.len()],
    pending: Vec<u64>,
    target: Target,
    /// The address of the instruction that runs.
    current: u64,
    /// The last access to arrive of those that it has waited for.
    awaited: Option<Arrival>,
}

impl Counters {
    pub fn new(target: Target) -> Counters {
        Counters {
            queues: Default::default(),
            pending: vec![0; Reg::COUNT],
            target,
            current: 0,
            awaited: None,
        }
    }

    pub fn begin_instruction(&mut self, address: u64) {
        (self.current, self.awaited) = (address, None);
    }

    /// The address of the access that held the current instruction up longest.
    pub fn awaited(&self) -> Option<u64> {
        self.awaited.map(|arrival| arrival.access)
    }

    /// Counts an access that completes at cycle `arrival`. Returns the cycle before which it cannot issue.
    pub fn issue(&mut self, queue: Queue, ordered: bool, registers: Operand, arrival: u64) -> u64 {
        let arrival = Arrival { cycle: arrival, access: self.current };
        self.count(queue, registers, 1);
        let flight = &mut self.queues[queue as usize];
        if ordered {
            flight.ordered.push_back(Pending { registers, arrival });
            // A full counter makes the access wait for the oldest.
            return self.retire(queue, queue.counter(self.target).max(self.target).into());
        }
        flight.unordered.extend(Some(registers).filter(|registers| matches!(registers, Operand::Reg(..))));
        flight.last_unordered_arrival = flight.last_unordered_arrival.max(arrival);
        0
    }

    /// Returns the cycle at which the wait ends.
    pub fn wait(&mut self, wait: Wait) -> u64 {
        let mut end = 0;
        for queue in Queue::ALL {
            let Some(count) = wait.get(queue.counter(self.target)) else { continue };
            end = end.max(self.retire(queue, count.into()));
            if count == 0 {
                end = end.max(self.wait_for(self.queues[queue as usize].last_unordered_arrival));
                while let Some(registers) = self.queues[queue as usize].unordered.pop() {
                    self.count(queue, registers, -1);
                }
            }
        }
        end
    }

    fn retire(&mut self, queue: Queue, left: usize) -> u64 {
        let mut end = 0;
        while self.queues[queue as usize].ordered.len() > left {
            let Some(Pending { registers, arrival }) = self.queues[queue as usize].ordered.pop_front() else {
                break;
            };
            self.count(queue, registers, -1);
            end = end.max(self.wait_for(arrival));
        }
        end
    }

    fn wait_for(&mut self, arrival: Arrival) -> u64 {
        self.awaited = self.awaited.max(Some(arrival));
        arrival.cycle
    }

    fn count(&mut self, queue: Queue, registers: Operand, change: i64) {
        if let Operand::Reg(first, count) = registers
            && first != Reg::NULL
        {
            for pending in &mut self.pending[first.0.into()..][..count.into()] {
                *pending = pending.wrapping_add_signed(change << (8 * queue as u32));
            }
        }
    }

    #[inline]
    pub fn check_read(&self, first: Reg, count: u8) -> Result<(), Fault> {
        self.check(first, count, !Queue::StoreData.byte(), "read")
    }

    /// A write by an access that `queue` counts may follow the ordered ones of that queue.
    #[inline]
    pub fn check_write(&self, first: Reg, count: u8, queue: Option<Queue>) -> Result<(), Fault> {
        let harmless = match queue {
            Some(Queue::Load) if self.target.has(Feature::VmemWriteVgprInOrder) => Queue::Load.byte(),
            Some(Queue::Lds) => Queue::Lds.byte(),
            _ => 0,
        };
        self.check(first, count, !harmless, "written")
    }

    #[inline]
    fn check(&self, first: Reg, count: u8, queues: u64, verb: &str) -> Result<(), Fault> {
        let pending = &self.pending[first.0.into()..][..count.into()];
        match pending.iter().position(|pending| pending & queues != 0) {
            None => Ok(()),
            Some(index) => Err(unawaited(first.offset(index as u16), pending[index] & queues, verb)),
        }
    }
}

#[cold]
fn unawaited(register: Reg, queues: u64, verb: &str) -> Fault {
    let access = match Queue::ALL.into_iter().find(|queue| queues & queue.byte() != 0) {
        Some(Queue::Lds) => "LDS access that loads it",
        Some(Queue::Scalar) => "scalar access that loads it",
        Some(Queue::StoreData) => "store or export that reads it",
        _ => "vector memory access that loads it",
    };
    let message = format!("{} is {verb} before a wait covers the {access}", register.display(1));
    Fault::new(FaultKind::Unsynchronized, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_covers_only_ordered_accesses() {
        let mut counters = Counters::new(Target::new("gfx942").unwrap());
        let (first, second, scalar) = (Reg::vgpr(0), Reg::vgpr(1), Reg::sgpr(0));
        counters.issue(Queue::Scalar, false, Operand::Reg(scalar, 1), 30);
        counters.issue(Queue::Lds, true, Operand::Reg(first, 1), 10);
        counters.issue(Queue::Lds, true, Operand::Reg(second, 1), 20);
        let readable =
            |counters: &Counters| [first, second, scalar].map(|reg| counters.check_read(reg, 1).is_ok());
        assert_eq!(counters.wait(Wait::NONE.with(Counter::Ds, 1)), 10);
        assert_eq!(readable(&counters), [true, false, false]);
        assert_eq!(counters.wait(Wait::NONE.with(Counter::Ds, 0)), 30);
        assert_eq!(readable(&counters), [true; 3]);
    }
}
