//! Finds plain accesses of different work-items that conflict, with no barrier or fence between them.

use rustc_hash::FxHashMap;

use crate::memory::Flat;
use crate::{Fault, FaultKind};

#[derive(Clone, Copy)]
struct History {
    /// `None` once several work-items have accessed the byte.
    only_user: Option<u32>,
    value: u8,
    /// Its one user has given it another value.
    is_changed: bool,
}

#[derive(Default)]
pub struct Races {
    bytes: FxHashMap<(bool, u64), History>,
}

impl Races {
    pub fn synchronize(&mut self) {
        self.bytes.clear();
    }

    /// `bytes` were read or written. Stores that change nothing conflict with nothing.
    pub fn record(&mut self, place: Flat, user: u32, bytes: &[u8], is_store: bool) -> Result<(), Fault> {
        let (is_lds, start) = match place {
            Flat::Global(address) => (false, address),
            Flat::Shared(offset) => (true, offset.into()),
            Flat::Private(_) => return Ok(()),
        };
        for (index, &value) in (0..).zip(bytes) {
            let first = History { only_user: Some(user), value, is_changed: is_store };
            let history = self.bytes.entry((is_lds, start.wrapping_add(index))).or_insert(first);
            let changes = is_store && value != history.value;
            if history.only_user == Some(user) {
                (history.value, history.is_changed) = (value, history.is_changed || changes);
            } else if changes || history.is_changed && !is_store {
                return Err(Fault::new(FaultKind::Unsynchronized, "two work-items race for memory"));
            } else {
                (history.only_user, history.is_changed) = (None, false);
            }
        }
        Ok(())
    }
}
