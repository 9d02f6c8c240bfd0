//! Moves vector elements around without emitting an instruction for each.

use smallvec::SmallVec;
use wavec_analysis::ir::{Args, Cast, Op, Type, Value};

use crate::expand::Expander;
use crate::expand::legal::is_legal_type;

/// A vector element that has not been extracted yet, or a scalar.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Scalar(Value),
    Of(Value, u32),
}

pub type Lanes = SmallVec<[Lane; 16]>;

/// Bounds the search through bitcasts, which the input can chain without end.
const MAX_CASTS: u32 = 4;

impl Expander<'_> {
    pub fn lane(&self, vector: Value, index: u32) -> Lane {
        self.find_lane(vector, index, MAX_CASTS)
    }

    fn find_lane(&self, vector: Value, index: u32, depth: u32) -> Lane {
        let element = self.ty(vector).scalar();
        match self.op(vector) {
            Op::Build => return Lane::Scalar(self.arg(vector, index as usize)),
            op @ (Op::Undef | Op::Poison) => return Lane::Scalar(self.constant(op, element, &[])),
            Op::Zero => return Lane::Scalar(self.bits(element, 0)),
            Op::Cast(Cast::Bitcast) if depth > 0 => {
                // Look for the small vector that was packed into this word.
                let source = self.arg(vector, 0);
                let (from, word) = (self.ty(source), self.ty(source).scalar().bits());
                let ratio = word / element.bits();
                if from.is_vector()
                    && ratio > 1
                    && let Lane::Scalar(word) = self.find_lane(source, index / ratio, depth - 1)
                {
                    match self.op(word) {
                        Op::Const(bits) => {
                            return Lane::Scalar(
                                self.bits(element, bits >> (index % ratio * element.bits())),
                            );
                        }
                        Op::Cast(Cast::Bitcast) if self.ty(self.arg(word, 0)) == element.vector(ratio) => {
                            return self.find_lane(self.arg(word, 0), index % ratio, depth - 1);
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
        Lane::Of(vector, index)
    }

    pub fn lanes(&self, vector: Value) -> Lanes {
        (0..self.ty(vector).elements()).map(|index| self.lane(vector, index)).collect()
    }

    pub fn scalar(&self, lane: Lane) -> Value {
        let (vector, index) = match lane {
            Lane::Scalar(value) => return value,
            Lane::Of(vector, index) => (vector, index),
        };
        let ty = self.ty(vector);
        if self.op(vector) == Op::Cast(Cast::Bitcast) {
            let source = self.arg(vector, 0);
            if self.op(source) == Op::Build && self.ty(source).elements() == ty.elements() {
                return self.bitcast(self.arg(source, index as usize), ty.scalar());
            }
        }
        self.raw(Op::ExtractElement, ty.scalar(), &[vector, self.i32(index)])
    }

    /// The vector and index that a lane is, or was extracted from.
    fn source(&self, lane: Lane) -> Option<(Value, u32)> {
        match lane {
            Lane::Of(vector, index) => Some((vector, index)),
            Lane::Scalar(value) if self.op(value) == Op::ExtractElement => {
                Some((self.arg(value, 0), self.as_const(self.arg(value, 1))? as u32))
            }
            Lane::Scalar(_) => None,
        }
    }

    /// The vector of which the lanes are consecutive elements, and the index of the first.
    fn run(&self, lanes: &[Lane]) -> Option<(Value, u32)> {
        let (vector, start) = self.source(lanes[0])?;
        let follows = |(index, &lane): (u32, &Lane)| match lane {
            Lane::Scalar(value) if self.is_undefined(value) => true,
            _ => self.source(lane) == Some((vector, index)),
        };
        (start..).zip(lanes).all(follows).then_some((vector, start))
    }

    pub fn build_vector(&self, ty: Type, elements: &[Value]) -> Value {
        self.gather(ty, &elements.iter().map(|&element| Lane::Scalar(element)).collect::<Lanes>())
    }

    pub fn gather(&self, ty: Type, lanes: &[Lane]) -> Value {
        let scalars = || lanes.iter().map(|&lane| self.scalar(lane)).collect::<Args>();
        if !is_legal_type(ty) {
            return self.bundle(ty, &scalars());
        }
        if let Some((vector, 0)) = self.run(lanes)
            && self.ty(vector) == ty
        {
            return vector;
        }
        // Whole words move as words.
        let per_word = (32 / ty.scalar().bits()) as usize;
        if per_word > 1
            && ty.bits().is_multiple_of(32)
            && lanes.chunks(per_word).any(|word| self.whole_word(word).is_some())
        {
            let small = ty.scalar().vector(per_word as u32);
            let word = |lanes: &[Lane]| match self.whole_word(lanes) {
                Some((vector, _)) if self.ty(vector) == small => self.bitcast(vector, Type::I32),
                Some((vector, index)) => {
                    self.part(self.bitcast(vector, Type::I32.vector(self.ty(vector).dwords())), index)
                }
                None => self.bitcast(self.gather(small, lanes), Type::I32),
            };
            return self.bitcast(self.word_tuple(&lanes.chunks(per_word).map(word).collect::<Args>()), ty);
        }
        let mut elements = scalars();
        let is_constant = |&element: &Value| self.body.borrow().is_constant(element);
        let is_constant = elements.iter().all(is_constant);
        if per_word > 1 && elements.iter().any(|&element| !self.is_undefined(element)) {
            // A poison element would spoil its neighbours once the word is read as an integer.
            let filler = self.constant(if is_constant { Op::Const(0) } else { Op::Undef }, ty.scalar(), &[]);
            elements
                .iter_mut()
                .filter(|element| self.is_undefined(**element))
                .for_each(|element| *element = filler);
        }
        if is_constant { self.constant(Op::Build, ty, &elements) } else { self.raw(Op::Build, ty, &elements) }
    }

    /// The vector of which the lanes are one word, and that word's index.
    fn whole_word(&self, lanes: &[Lane]) -> Option<(Value, u32)> {
        let (vector, start) = self.run(lanes)?;
        let per_word = lanes.len() as u32;
        (start % per_word == 0 && self.width(vector).is_multiple_of(32)).then_some((vector, start / per_word))
    }

    /// One `i32`, or a vector of several.
    pub fn word_tuple(&self, words: &[Value]) -> Value {
        match words {
            [word] => *word,
            _ => self.build_vector(Type::I32.vector(words.len() as u32), words),
        }
    }

    /// `len` elements from `start`; a scalar if `len` is 1.
    pub fn slice(&self, vector: Value, start: u32, len: u32) -> Value {
        if len == 1 {
            return self.part(vector, start);
        }
        let lanes: Lanes = (start..start + len).map(|index| self.lane(vector, index)).collect();
        self.gather(self.ty(vector).scalar().vector(len), &lanes)
    }

    /// Joins scalars and vectors of one element type.
    pub fn concat(&self, ty: Type, pieces: &[Value]) -> Value {
        let mut lanes = Lanes::new();
        for &piece in pieces {
            if self.ty(piece).is_vector() {
                lanes.extend(self.lanes(piece));
            } else {
                lanes.push(Lane::Scalar(piece));
            }
        }
        self.gather(ty, &lanes)
    }
}
