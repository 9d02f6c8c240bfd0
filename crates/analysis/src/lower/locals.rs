//! The table of a function's local names.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use wavec_ir_syntax::name_of;

use crate::ir::{BlockId, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Local {
    Value(Value),
    Block(BlockId),
}

/// The number in `%7` or `7:`.
#[inline]
pub(super) fn number(token: &str) -> Option<u32> {
    let ([b'%', digits @ ..] | [digits @ .., b':']) = token.as_bytes() else { return None };
    digits.iter().try_fold(0u32, |number, &byte| {
        byte.is_ascii_digit().then(|| number.checked_mul(10)?.checked_add(u32::from(byte - b'0')))?
    })
}

#[derive(Default)]
pub(super) struct Locals<'a> {
    /// The numbers from 0 up to the first gap, which in a compiler's output are all.
    dense: Vec<Local>,
    sparse: FxHashMap<u32, Local>,
    named: FxHashMap<Cow<'a, str>, Local>,
}

impl<'a> Locals<'a> {
    /// Makes room for this many names that are like `example`.
    pub fn reserve(&mut self, count: usize, example: &str) {
        if number(example).is_some() { self.dense.reserve(count) } else { self.named.reserve(count) }
    }

    /// Returns the first meaning that the number was given.
    #[inline]
    pub fn define_number(&mut self, number: u32, local: Local) -> Local {
        if number as usize == self.dense.len() && self.sparse.is_empty() {
            self.dense.push(local);
        }
        self.dense
            .get(number as usize)
            .copied()
            .unwrap_or_else(|| *self.sparse.entry(number).or_insert(local))
    }

    /// Returns the first meaning that the name was given.
    #[inline]
    pub fn define_name(&mut self, token: &'a str, local: Local) -> Local {
        *self.named.entry(name_of(token)).or_insert(local)
    }

    #[inline]
    pub fn find(&self, token: &str) -> Option<Local> {
        match number(token) {
            Some(number) => self.dense.get(number as usize).or_else(|| self.sparse.get(&number)).copied(),
            None => self.named.get(&*name_of(token)).copied(),
        }
    }

    /// The names of the blocks, or those of the values.
    pub fn names(&self, of_blocks: bool) -> impl Iterator<Item = &str> {
        let similar =
            self.named.iter().filter(move |(_, local)| matches!(local, Local::Block(_)) == of_blocks);
        similar.map(|(name, _)| &**name)
    }
}
