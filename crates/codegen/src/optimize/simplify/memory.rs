//! Rules for addresses, and the reuse of a value that was just loaded or stored.

use wavec_analysis::ir::{BlockId, Body, Cast, Dense, Flags, Op, Type, Value, sign_extend, space};

use super::{Simplifier, Stage};
use crate::optimize::addresses::fits_immediate;

/// Numbers the states of memory: a class has the same number until something may write to it.
pub(super) struct States {
    /// Counts blocks and effects of any kind.
    epoch: u32,
    current: [u32; 3],
    at_end: Vec<Option<[u32; 3]>>,
}

/// The classes of memory that a pointer can reach: global, LDS and private.
fn classes(pointer: Type) -> std::ops::Range<usize> {
    match pointer.space() {
        Some(space::GLOBAL | space::CONSTANT | space::CONSTANT_32BIT) => 0..1,
        Some(space::LDS) => 1..2,
        Some(space::PRIVATE) => 2..3,
        _ => 0..3,
    }
}

impl States {
    pub fn new(body: &Body) -> States {
        States { epoch: 0, current: [0; 3], at_end: vec![None; body.blocks.len()] }
    }

    pub fn epoch(&self) -> u32 {
        self.epoch
    }

    pub fn enter(&mut self, body: &Body, block: BlockId) {
        self.epoch += 1;
        let mut incoming = body[block].preds.iter().map(|pred| self.at_end[pred.index()]);
        let fresh = [self.epoch; 3];
        let first = incoming.next().flatten().unwrap_or(fresh);
        self.current = incoming.fold(first, |merged, state| {
            let state = state.unwrap_or(fresh);
            std::array::from_fn(|class| if merged[class] == state[class] { state[class] } else { self.epoch })
        });
    }

    pub fn leave(&mut self, block: BlockId) {
        self.at_end[block.index()] = Some(self.current);
    }

    fn clobber(&mut self, classes: std::ops::Range<usize>) {
        self.epoch += 1;
        self.current[classes].fill(self.epoch);
    }

    /// Numbers only grow, so the largest changes whenever one does.
    fn seen_through(&self, pointer: Type) -> u32 {
        self.current[classes(pointer)].iter().copied().max().unwrap_or(self.epoch)
    }
}

impl Simplifier<'_> {
    pub(super) fn note_effect(&mut self, value: Value) {
        match self.body[value].op {
            Op::Br | Op::CondBr | Op::Switch => {}
            Op::Store(access) if access.is_simple() => {
                self.memory.clobber(classes(self.ty(self.arg(value, 0))));
                self.note_access(value);
            }
            _ => self.memory.clobber(0..3),
        }
    }

    fn note_access(&mut self, value: Value) {
        let pointer = self.arg(value, 0);
        self.records[pointer.index()].last_user = Some(value);
        self.records[value.index()].state = self.memory.seen_through(self.ty(pointer));
    }

    pub(super) fn forward_load(&mut self, load: Value) -> Option<Value> {
        if !self.body.effects(load).reads() {
            return None;
        }
        let result = self.last_seen(load);
        if result.is_none() {
            self.note_access(load);
        }
        result
    }

    fn last_seen(&mut self, load: Value) -> Option<Value> {
        let (pointer, ty) = (self.arg(load, 0), self.ty(load));
        let access = self.records[pointer.index()].last_user?;
        if self.records[access.index()].state != self.memory.seen_through(self.ty(pointer))
            || !self.is_available(access)
        {
            return None;
        }
        let content = match self.body[access].op {
            Op::Store(_) => self.arg(access, 1),
            Op::Load(_)
                if self.body[access].notes.is_none_or(|notes| self.body[load].notes == Some(notes)) =>
            {
                access
            }
            _ => return None,
        };
        let is_plain =
            |ty: Type| ty.space().is_none() && ty.bits() != 0 && ty.scalar().bits().is_multiple_of(8);
        let from = self.ty(content);
        let fits = from == ty
            || self.stage != Stage::Legal && from.bits() == ty.bits() && is_plain(from) && is_plain(ty);
        fits.then(|| self.cast(Cast::Bitcast, content, ty))
    }

    pub(super) fn fold_address(&mut self, value: Value) -> Option<Value> {
        let ((base, offset), ty) = (self.operands(value), self.ty(value));
        let (index_type, legal) = (self.ty(offset), self.stage == Stage::Legal);

        let address = self.body.as_const(base).filter(|_| legal && ty.bits() == index_type.bits());
        match (address, self.body.as_const(offset)) {
            (_, Some(0)) => Some(base),
            (Some(address), Some(bytes)) => Some(self.constant(ty, address.wrapping_add(bytes))),
            // An LDS variable is a number by now, and belongs in the immediate.
            (Some(address), None) if ty == Type::Ptr(space::LDS) => {
                let (base, address) =
                    (self.cast(Cast::IntToPtr, offset, ty), self.constant(index_type, address));
                Some(self.make(Op::PtrAdd, ty, &[base, address], Flags::empty()))
            }
            (_, Some(bytes)) => {
                let inner = self.operand_of(base, Op::PtrAdd)?;
                let sum = self.body.as_const(self.arg(base, 1))?.wrapping_add(bytes);
                // A far offset is split on purpose, into a base that neighbours share and the rest.
                let fits =
                    |bytes| fits_immediate(self.context.target, ty, sign_extend(bytes, index_type.bits()));
                if legal && fits(bytes) && !fits(sum) {
                    return None;
                }
                let both = self.body[value].flags & self.body[base].flags;
                let flags = if both.contains(Flags::IN_BOUNDS) { both } else { both & Flags::NUW };
                let sum = self.constant(index_type, sum);
                Some(self.make(Op::PtrAdd, ty, &[inner, sum], flags))
            }
            _ => None,
        }
    }
}
