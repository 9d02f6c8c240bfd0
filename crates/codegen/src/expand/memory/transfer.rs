//! `memcpy`, `memmove` and `memset`.

use wavec_analysis::ir::IntPredicate::*;
use wavec_analysis::ir::{Access, Args, Flags, Inst, Op, Type, Value, space};

use super::access::{Place, bytes_type};
use super::pointers::is_flat_addressed;
use crate::expand::Expander;

/// Up to this many bytes are moved without a loop.
const MAX_UNROLLED: u64 = 256;
/// What one step of a loop moves, if the length is known and if it is not.
const CONSTANT_STEP: u64 = 64;
const VARIABLE_STEP: u64 = 16;

#[derive(Clone, Copy)]
enum Source {
    Memory(Place),
    /// A word of four equal bytes.
    Fill(Value),
}

#[derive(Clone, Copy)]
struct Transfer {
    to: Place,
    from: Source,
}

impl Expander<'_> {
    fn transfer_place(&self, inst: &Inst, index: usize) -> Place {
        let pointer = inst.args[index];
        let declared = inst.notes.map_or(0, |notes| notes.get().pointer_align_log2[index]);
        let align_log2 = match self.op(pointer) {
            Op::Alloca { align_log2, .. } => declared.max(align_log2),
            _ => declared,
        };
        let volatile = self.as_const(inst.args[3]) != Some(0);
        Place::new(pointer, Access { align_log2, volatile, ..Access::default() }, Flags::empty())
    }

    pub fn lower_memset(&self, inst: &Inst) -> Value {
        let word = match self.as_const(inst.args[1]) {
            Some(byte) => self.i32(byte as u32 * 0x0101_0101),
            None => self.mul(self.zext(inst.args[1], Type::I32), 0x0101_0101),
        };
        self.transfer(
            Transfer { to: self.transfer_place(inst, 0), from: Source::Fill(word) },
            inst.args[2],
            false,
        )
    }

    pub fn lower_memcpy(&self, inst: &Inst, may_overlap: bool) -> Value {
        let (to, from, len) = (self.transfer_place(inst, 0), self.transfer_place(inst, 1), inst.args[2]);
        let transfer = Transfer { to, from: Source::Memory(from) };
        let spaces = [to, from].map(|place| self.space(place.base));
        let is_apart = spaces[0] != spaces[1]
            && !spaces.contains(&space::FLAT)
            && !spaces.into_iter().all(is_flat_addressed)
            && spaces.into_iter().any(|space| matches!(space, space::LDS | space::PRIVATE | space::REGION))
            || matches!(spaces[1], space::CONSTANT | space::CONSTANT_32BIT);
        if !may_overlap || is_apart || self.as_const(len).is_some_and(|len| len <= MAX_UNROLLED) {
            return self.transfer(transfer, len, false);
        }
        let address = |place: Place| match self.space(place.base) {
            // Two resources may describe the same memory.
            space::BUFFER_FAT_POINTER => self.flat_address_of_buffer(place.base),
            _ if spaces[0] == spaces[1] => place.base,
            _ => self.cast_space(place.base, Type::Ptr(space::FLAT), true),
        };
        let is_ahead = self.icmp(Ugt, address(to), address(from));
        self.branch(is_ahead, || self.transfer(transfer, len, true), || self.transfer(transfer, len, false))
    }

    /// Whole steps first and the rest after them, or all of it in reverse.
    fn transfer(&self, transfer: Transfer, len: Value, backwards: bool) -> Value {
        let from = if let Source::Memory(from) = transfer.from { from } else { transfer.to };
        if [transfer.to, from]
            .iter()
            .any(|place| self.width(place.base) > 64 && self.space(place.base) != space::BUFFER_FAT_POINTER)
        {
            return self.refuse("memory cannot be copied or set through a buffer resource", Type::Void);
        }
        let bits = [transfer.to, from].map(|place| space::index_bits(self.space(place.base)));
        let ty = Type::Int(bits[0].min(bits[1]).min(self.width(len).max(32)));
        let len = self.resize(len, ty, false);
        let known = self.as_const(len);
        let whole = match known {
            Some(len) if len <= MAX_UNROLLED => self.bits(ty, 0),
            Some(len) => self.bits(ty, len - len % CONSTANT_STEP),
            None => self.and(len, !(VARIABLE_STEP - 1)),
        };
        for is_rest in [backwards, !backwards] {
            match (is_rest, known, self.as_const(whole)) {
                (false, Some(_), _) => {
                    self.transfer_loop(transfer, self.bits(ty, 0), whole, CONSTANT_STEP, backwards)
                }
                (false, None, _) => {
                    self.transfer_loop(transfer, self.bits(ty, 0), whole, VARIABLE_STEP, backwards)
                }
                (true, Some(len), Some(whole)) => self.transfer_block(transfer, whole, len - whole),
                (true, ..) => self.transfer_loop(transfer, whole, len, 1, backwards),
            }
        }
        self.void()
    }

    fn transfer_loop(&self, transfer: Transfer, start: Value, end: Value, step: u64, backwards: bool) {
        let has_steps = match (self.as_const(start), self.as_const(end)) {
            (Some(start), Some(end)) => self.bits(Type::I1, (start != end).into()),
            _ => self.icmp(Ne, start, end),
        };
        let (first, last) = if backwards { (end, start) } else { (start, end) };
        self.when(has_steps, self.void(), || {
            self.repeat([first], |[position]| {
                let next = if backwards { self.sub(position, step) } else { self.add(position, step) };
                let advance = |place: Place| {
                    let index = Type::Int(space::index_bits(self.space(place.base)));
                    let offset = self.zext(if backwards { next } else { position }, index);
                    let base = self.flagged(Flags::IN_BOUNDS | Flags::NSW, Op::PtrAdd, &[place.base, offset]);
                    Place::new(base, place.at(step).here(), place.flags)
                };
                let from = if let Source::Memory(from) = transfer.from {
                    Source::Memory(advance(from))
                } else {
                    transfer.from
                };
                self.transfer_block(Transfer { to: advance(transfer.to), from }, 0, step);
                ([next], self.icmp(Ne, next, last))
            });
            self.void()
        });
    }

    /// Loads all before it stores any, so that the ranges may overlap.
    fn transfer_block(&self, transfer: Transfer, start: u64, len: u64) {
        let (mut values, mut offset) = (Args::new(), 0);
        while offset < len {
            let size = [16, 12, 8, 4, 2].into_iter().find(|&size| size <= len - offset).unwrap_or(1);
            values.push(match transfer.from {
                Source::Memory(from) => self.load(bytes_type(size), from.at(start + offset)),
                Source::Fill(word) => self.unwords(bytes_type(size), &[word; 4]),
            });
            offset += size;
        }
        let mut to = transfer.to.at(start);
        for value in values {
            self.store(value, to);
            to = to.at(self.ty(value).store_size());
        }
    }
}
