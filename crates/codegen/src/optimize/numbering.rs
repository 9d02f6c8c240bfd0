//! A hash table that finds an earlier instruction with the same operation and arguments.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;
use wavec_analysis::ir::{Body, Dense, Inst, Op, Type, Value};

#[derive(Clone, Copy)]
struct Slot {
    /// 0 in a free slot.
    hash: u32,
    value: Value,
}

const FREE: Slot = Slot { hash: 0, value: Value::from_raw(la_arena::RawIdx::from_u32(0)) };

pub(super) struct Numbering {
    slots: Vec<Slot>,
    used: usize,
}

/// Where an expression is in the table, or where it would go.
pub(super) struct Place {
    index: usize,
    hash: u32,
}

#[inline(never)]
fn computes(inst: &Inst, op: Op, ty: Type, args: &[Value]) -> bool {
    let commutes = matches!(op, Op::Binary(op) if op.is_commutative());
    inst.op == op
        && inst.ty == ty
        && (inst.args[..] == *args || commutes && inst.args[..] == [args[1], args[0]])
}

impl Numbering {
    pub fn with_capacity(values: usize) -> Numbering {
        Numbering { slots: vec![FREE; (2 * values).next_power_of_two().max(32)], used: 0 }
    }

    #[inline(always)]
    pub fn find(&self, body: &Body, op: Op, ty: Type, args: &[Value]) -> (Option<Value>, Place) {
        let mut hasher = FxHasher::default();
        // Few operations of one kind share their arguments, so the kind is enough.
        std::mem::discriminant(&op).hash(&mut hasher);
        match *args {
            [left, right] => {
                let (left, right) = (left.index() as u64, right.index() as u64);
                hasher.write_u64(left.min(right) << 32 | left.max(right));
            }
            _ => args.iter().for_each(|arg| hasher.write_usize(arg.index())),
        }
        let hash = hasher.finish() as u32 | 1 << 31;
        let mut index = hash as usize & (self.slots.len() - 1);
        loop {
            let slot = self.slots[index];
            if slot.hash == 0 {
                return (None, Place { index, hash });
            }
            if slot.hash == hash && computes(&body[slot.value], op, ty, args) {
                return (Some(slot.value), Place { index, hash });
            }
            index = (index + 1) & (self.slots.len() - 1);
        }
    }

    /// Makes `value` the one that the last search finds from now on.
    #[inline]
    pub fn set(&mut self, place: Place, value: Value) {
        self.used += usize::from(self.slots[place.index].hash == 0);
        self.slots[place.index] = Slot { hash: place.hash, value };
        if 2 * self.used > self.slots.len() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let len = 2 * self.slots.len();
        for slot in
            std::mem::replace(&mut self.slots, vec![FREE; len]).into_iter().filter(|slot| slot.hash != 0)
        {
            let mut index = slot.hash as usize & (len - 1);
            while self.slots[index].hash != 0 {
                index = (index + 1) & (len - 1);
            }
            self.slots[index] = slot;
        }
    }
}
