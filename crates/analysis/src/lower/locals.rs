//! The table of a function's local names.

use rustc_hash::FxHashMap;
use wavec_ir_syntax::{Node, decimal};

use super::text_map::{NameIn, TextMap};
use crate::ir::{BlockId, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Local {
    Value(Value),
    Block(BlockId),
}

/// The number in `%7` or `7:`.
#[inline]
pub(super) fn number(token: Node) -> Option<u32> {
    let ([b'%', digits @ ..] | [digits @ .., b':']) = token.bytes() else { return None };
    decimal(digits)
}

#[derive(Default)]
pub(super) struct Locals<'a> {
    /// The numbers from 0 up to the first gap, which in a compiler's output are all.
    dense: Vec<Local>,
    sparse: FxHashMap<u32, Local>,
    named: TextMap<'a, Local>,
    expected: usize,
}

impl<'a> Locals<'a> {
    /// Makes room for this many locals.
    pub fn reserve(&mut self, count: usize) {
        self.dense.reserve(count);
        self.expected = count;
    }

    /// Returns the first meaning that the number was given.
    #[inline]
    pub fn define_number(&mut self, number: u32, local: Local) -> Local {
        if number as usize == self.dense.len() && self.sparse.is_empty() {
            self.dense.push(local);
            return local;
        }
        self.dense
            .get(number as usize)
            .copied()
            .unwrap_or_else(|| *self.sparse.entry(number).or_insert(local))
    }

    /// Returns the first meaning that the name was given.
    #[inline]
    pub fn define_name(&mut self, token: Node<'a>, local: Local) -> Local {
        self.named.expect(self.expected - self.dense.len().min(self.expected));
        self.named.insert(NameIn(token), local)
    }

    #[inline(always)]
    pub fn find(&self, token: Node<'a>) -> Option<Local> {
        match number(token) {
            Some(number) => self.dense.get(number as usize).or_else(|| self.sparse.get(&number)).copied(),
            None => self.named.get(NameIn(token)),
        }
    }

    /// The names of the blocks, or those of the values.
    pub fn names(&self, of_blocks: bool) -> impl Iterator<Item = String> {
        let similar =
            self.named.iter().filter(move |(_, local)| matches!(local, Local::Block(_)) == of_blocks);
        similar.map(|(name, _)| name)
    }
}
