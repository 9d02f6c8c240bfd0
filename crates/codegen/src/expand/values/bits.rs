//! Any scalar or vector as 32-bit words, from low to high.

use smallvec::smallvec;
use wavec_analysis::ir::{Args, Cast, Op, Type, Value};

use super::lanes::{Lane, Lanes};
use crate::expand::Expander;
use crate::expand::legal::{RESOURCE, is_legal_type};

impl Expander<'_> {
    pub fn lower_bitcast(&self, value: Value, ty: Type) -> Value {
        let from = self.ty(value);
        match (from, ty) {
            _ if from == ty => value,
            (Type::Vector(_, 1), _) => self.bitcast(self.part(value, 0), ty),
            (_, Type::Vector(element, 1)) => self.bundle(ty, &[self.bitcast(value, element.into())]),
            (Type::Vector(_, len), Type::Vector(_, other)) if len == other => {
                self.generate(ty, |index, element| self.bitcast(self.part(value, index), element))
            }
            _ => self.unwords(ty, &self.words(value)),
        }
    }

    /// The bits past the value's end are unspecified.
    pub fn words(&self, value: Value) -> Args {
        let ty = self.ty(value);
        let (count, element) = (ty.dwords(), ty.scalar());
        match ty {
            // As instructions, the halves could be shared with a loop, which whole-wave code cannot read from.
            Type::I64 | Type::F64 if self.is_undefined(value) => {
                let op = self.body.borrow()[value].op;
                smallvec![self.constant(op, Type::I32, &[]); 2]
            }
            RESOURCE => self.words(self.adopt(self.raw(Op::Cast(Cast::PtrToInt), Type::Int(128), &[value]))),
            Type::Ptr(_) if !is_legal_type(ty) => {
                let mut words: Args = smallvec![self.part(value, 1)];
                words.extend(self.words(self.part(value, 0)));
                words
            }
            _ if !ty.is_vector() && !is_legal_type(ty) => {
                self.map(&self.parts(value), |part| self.zext(part, Type::I32))
            }
            _ if is_legal_type(ty) && count == 1 => smallvec![self.zext(self.as_int(value), Type::I32)],
            _ if !ty.is_vector() => {
                let (low, high) = self.halves(self.zext(self.as_int(value), Type::I64));
                smallvec![low, high]
            }
            _ if is_legal_type(ty) && ty.bits() == 32 * count => {
                self.parts(self.bitcast(value, Type::I32.vector(count)))
            }
            _ if matches!(element.bits(), 8 | 16) => {
                let per_word = 32 / element.bits();
                let mut lanes = self.lanes(value);
                lanes.resize((count * per_word) as usize, Lane::Scalar(self.poison(element)));
                let word = |lanes| self.bitcast(self.gather(element.vector(per_word), lanes), Type::I32);
                lanes.chunks(per_word as usize).map(word).collect()
            }
            _ => self.pack(&self.parts(value)),
        }
    }

    /// Lays values end to end, with no padding.
    pub fn pack(&self, pieces: &[Value]) -> Args {
        let (mut words, mut end) = (Args::new(), 0);
        for &piece in pieces {
            let width = self.width(piece);
            for (index, word) in (0u32..).zip(self.words(piece)) {
                let (bits, shift) = ((width - 32 * index).min(32), end % 32);
                let is_clean = bits == 32 || !self.ty(piece).is_vector();
                let word = if is_clean { word } else { self.and(word, (1u32 << bits) - 1) };
                match words.last_mut() {
                    Some(last) if shift > 0 => {
                        *last = self.or(*last, self.shl(word, shift));
                        if shift + bits > 32 {
                            words.push(self.lshr(word, 32 - shift));
                        }
                    }
                    _ => words.push(word),
                }
                end += bits;
            }
        }
        words
    }

    /// The value of type `ty` that starts at bit `start` of the words.
    pub fn field(&self, ty: Type, words: &[Value], start: u32) -> Value {
        let word = |index: u32| {
            let (at, shift) = ((start / 32 + index) as usize, start % 32);
            let spills = shift + (ty.bits() - 32 * index).min(32) > 32;
            if spills { self.fshr(words[at + 1], words[at], shift) } else { self.lshr(words[at], shift) }
        };
        self.unwords(ty, &(0..ty.dwords()).map(word).collect::<Args>())
    }

    /// The value whose bits are the first of these words.
    pub fn unwords(&self, ty: Type, words: &[Value]) -> Value {
        let (count, element) = (ty.dwords(), ty.scalar());
        if words.len() < count as usize {
            // Only after a refusal.
            return self.poison(ty);
        }
        let words = &words[..count as usize];
        match ty {
            RESOURCE => {
                let integer = self.raw(Op::Cast(Cast::Bitcast), Type::Int(128), &[self.word_tuple(words)]);
                self.raw(Op::Cast(Cast::IntToPtr), ty, &[integer])
            }
            Type::Ptr(_) if !is_legal_type(ty) => {
                self.bundle(ty, &[self.unwords(RESOURCE, &words[1..]), words[0]])
            }
            _ if !ty.is_vector() && !is_legal_type(ty) => {
                self.generate(ty, |index, part| self.trunc(words[index as usize], part))
            }
            _ if is_legal_type(ty) && ty.bits() == 32 * count => self.bitcast(self.word_tuple(words), ty),
            _ if is_legal_type(ty) && (count == 1 || !ty.is_vector()) => {
                let all = self.bitcast(self.word_tuple(words), Type::Int(32 * count));
                self.bitcast(self.trunc(all, Type::Int(ty.bits())), ty)
            }
            _ if matches!(element.bits(), 8 | 16) => {
                let small = element.vector(32 / element.bits());
                let lanes = words.iter().flat_map(|&word| self.lanes(self.bitcast(word, small)));
                self.gather(ty, &lanes.take(ty.elements() as usize).collect::<Lanes>())
            }
            _ => self.generate(ty, |index, _| self.field(element, words, index * element.bits())),
        }
    }

    /// The low and high word of a 64-bit integer.
    pub fn halves(&self, value: Value) -> (Value, Value) {
        match self.op(value) {
            Op::Const(bits) => (self.i32(bits as u32), self.i32((bits >> 32) as u32)),
            Op::Cast(Cast::ZExt) if self.width(self.arg(value, 0)) <= 32 => {
                (self.zext(self.arg(value, 0), Type::I32), self.i32(0))
            }
            Op::Cast(Cast::Bitcast) if self.ty(self.arg(value, 0)) == Type::I32.vector(2) => {
                (self.part(self.arg(value, 0), 0), self.part(self.arg(value, 0), 1))
            }
            _ => (self.trunc(value, Type::I32), self.trunc(self.lshr(value, 32), Type::I32)),
        }
    }

    pub fn join(&self, low: Value, high: Value) -> Value {
        match (self.as_const(low), self.as_const(high)) {
            (Some(low), Some(high)) => self.bits(Type::I64, low | high << 32),
            (_, Some(0)) => self.zext(low, Type::I64),
            _ => self.bitcast(self.word_tuple(&[low, high]), Type::I64),
        }
    }

    /// The words of an integer, extended to `count` of them.
    pub fn extended_words(&self, value: Value, count: u32, signed: bool) -> Args {
        let ty = self.ty(value);
        let mut words = match ty.bits() {
            ..=32 => smallvec![self.resize(value, Type::I32, signed)],
            33..=64 => self.words(self.resize(value, Type::I64, signed)),
            _ => self.map(&self.parts(value), |part| self.resize(part, Type::I32, signed)),
        };
        if words.len() < count as usize {
            let fill = if signed { self.sign_mask(words[words.len() - 1]) } else { self.i32(0) };
            words.resize(count as usize, fill);
        }
        words
    }
}
