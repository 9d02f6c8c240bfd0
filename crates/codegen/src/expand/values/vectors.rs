//! Vector operations, by element or by pair of elements.

use smallvec::{SmallVec, smallvec};
use wavec_analysis::eval::reduction_step;
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{Args, BinOp, Body, Dense, Inst, IntPredicate, Op, Type, Value};

use super::lanes::{Lane, Lanes};
use crate::expand::Expander;
use crate::expand::intrinsics::is_target_specific;
use crate::expand::legal::is_legal_type;

/// Up to this many elements, comparing the index with each is cheaper than indexing registers.
const MAX_SELECTS: u32 = 4;

/// True if the instruction needs its vectors in consecutive registers.
#[inline]
pub fn works_on_whole(body: &Body, inst: &Inst) -> bool {
    match inst.op {
        Op::Intrinsic(intrinsic) => is_target_specific(intrinsic, inst.ty),
        Op::ExtractElement | Op::InsertElement => body.as_const(inst.args[inst.args.len() - 1]).is_none(),
        Op::Call(_) => true,
        _ => false,
    }
}

impl Expander<'_> {
    pub fn scalarize(&self, inst: &Inst) -> Value {
        let len = inst.ty.elements();
        let element = inst.ty.scalar();
        if let Some(result) = self.on_pairs(inst) {
            return result;
        }
        let converts_pairs = matches!(inst.op, Op::Cast(cast) if self.converts_directly(cast, self.ty(inst.args[0]), element.vector(2)));
        let is_bitwise = matches!(inst.op, Op::Binary(BinOp::And | BinOp::Or | BinOp::Xor));
        let step = match element.bits() {
            _ if self.is_packed(inst.op, element) || converts_pairs => 2,
            8 | 16 if is_bitwise => 32 / element.bits(),
            _ => 1,
        };
        let piece = |start: u32| {
            let len = step.min(len - start);
            let args = self.map(&inst.args, |arg| {
                if self.ty(arg).is_vector() { self.slice(arg, start, len) } else { arg }
            });
            self.like(inst, inst.op, if len == 1 { element } else { element.vector(len) }, &args)
        };
        self.concat(inst.ty, &(0..len).step_by(step as usize).map(piece).collect::<Args>())
    }

    /// Operations on 16-bit elements that have no packed instruction, but a formula of those that do.
    fn on_pairs(&self, inst: &Inst) -> Option<Value> {
        let (ty, x) = (inst.ty, inst.args[0]);
        if ty.scalar().bits() != 16 || !is_legal_type(ty) || self.is_packed(inst.op, ty.scalar()) {
            return None;
        }
        match inst.op {
            Op::FNeg | Op::Intrinsic(Intrinsic::FABS | Intrinsic::COPYSIGN) => Some(self.change_sign(inst)),
            Op::Intrinsic(Intrinsic::ABS) if self.can.packed_16 => Some(self.smax(x, self.neg(x))),
            _ => None,
        }
    }

    /// For an intrinsic that returns a struct of vectors.
    pub fn scalarize_members(&self, inst: &Inst) -> Value {
        let members = (0..inst.ty.members()).filter_map(|index| inst.ty.member(index));
        let ty = Type::structure(None, members.map(|(ty, _)| ty.scalar()).collect(), false);
        let result = |index| self.like(inst, inst.op, ty, &self.map(&inst.args, |arg| self.part(arg, index)));
        let results: Args = (0..self.ty(inst.args[0]).elements()).map(result).collect();
        self.generate(inst.ty, |member, ty| {
            self.assemble(ty, &self.map(&results, |result| self.part(result, member)))
        })
    }

    pub fn prefers_selects(&self, body: &Body, inst: &Inst) -> bool {
        let ty = body[inst.args[0]].ty;
        ty.scalar().bits() < 32 || ty.elements() <= MAX_SELECTS
    }

    pub fn extract_element(&self, vector: Value, index: Value) -> Value {
        let ty = self.ty(vector);
        let element = ty.scalar();
        match self.op(index) {
            Op::Const(index) if index < ty.elements().into() => return self.part(vector, index as u32),
            Op::Const(_) | Op::Undef | Op::Poison => return self.poison(element),
            _ if self.ty(index) != Type::I32 => {
                return self.emit(
                    Op::ExtractElement,
                    element,
                    &[vector, self.resize(index, Type::I32, false)],
                );
            }
            _ => {}
        }
        if is_legal_type(ty) && element.bits() < 32 {
            let position = self.shl(index, element.bits().ilog2());
            let shifted = if ty.bits() <= 64 {
                let bits = self.zext(self.as_int(vector), Type::Int(32 * ty.dwords()));
                self.lshr(bits, self.zext(position, self.ty(bits)))
            } else {
                let words = self.word_tuple(&self.words(vector));
                let word = self.emit(Op::ExtractElement, Type::I32, &[words, self.lshr(position, 5)]);
                self.lshr(word, self.and(position, 31))
            };
            return self.bitcast(self.trunc(shifted, Type::Int(element.bits())), element);
        }
        let choose =
            |chosen, i: u32| self.select(self.icmp(IntPredicate::Eq, index, i), self.part(vector, i), chosen);
        (1..ty.elements()).fold(self.part(vector, 0), choose)
    }

    /// True for an `insertelement` that only the next one of its chain reads. The last one builds
    /// the vector at once.
    pub fn is_inside_insert_chain(&self, body: &Body, value: Value) -> bool {
        let uses = self.uses[value.index()];
        matches!(body[value].op, Op::InsertElement)
            && uses.count == 1
            && uses.inserted_into
            && body.as_const(body[value].args[2]).is_some()
    }

    pub fn insert_element(&self, inst: &Inst) -> Value {
        let (ty, mut vector, element, index) = (inst.ty, inst.args[0], inst.args[1], inst.args[2]);
        let Some(index) = self.as_const(index) else { return self.insert_anywhere(vector, element, index) };
        let mut inserted: SmallVec<[(u64, Value); 16]> = smallvec![(index, element)];
        while self.op(vector) == Op::InsertElement
            && self.body.borrow()[vector].block.is_none()
            && let Some(index) = self.as_const(self.arg(vector, 2))
        {
            inserted.push((index, self.arg(vector, 1)));
            vector = self.arg(vector, 0);
        }
        let mut lanes = self.lanes(vector);
        for &(index, element) in inserted.iter().rev() {
            if let Some(lane) = lanes.get_mut(index as usize) {
                *lane = Lane::Scalar(element);
            }
        }
        self.gather(ty, &lanes)
    }

    fn insert_anywhere(&self, vector: Value, element: Value, index: Value) -> Value {
        let ty = self.ty(vector);
        if self.is_undefined(index) {
            return self.poison(ty);
        }
        if self.ty(index) != Type::I32 {
            return self.emit(
                Op::InsertElement,
                ty,
                &[vector, element, self.resize(index, Type::I32, false)],
            );
        }
        let width = ty.scalar().bits();
        if !is_legal_type(ty) || width >= 32 {
            return self.generate(ty, |i, _| {
                self.select(self.icmp(IntPredicate::Eq, index, i), element, self.part(vector, i))
            });
        }
        let position = self.shl(index, width.ilog2());
        let (word_index, shift) = (self.lshr(position, 5), self.and(position, 31));
        let mask = self.shl(self.i32((1 << width) - 1), shift);
        let field = self.shl(self.zext(self.as_int(element), Type::I32), shift);
        let mut words = self.words(self.frozen(vector));
        let is_single = words.len() == 1;
        for (i, word) in (0u32..).zip(&mut words) {
            let merged = self.or(self.and(*word, self.not(mask)), field);
            *word = if is_single {
                merged
            } else {
                self.select(self.icmp(IntPredicate::Eq, word_index, i), merged, *word)
            };
        }
        self.unwords(ty, &words)
    }

    fn frozen(&self, vector: Value) -> Value {
        let ty = self.ty(vector);
        if self.is_undefined(vector) { self.bits(ty, 0) } else { self.raw(Op::Freeze, ty, &[vector]) }
    }

    pub fn shuffle(&self, inst: &Inst) -> Value {
        let len = self.ty(inst.args[0]).elements();
        let lane = |index| match self.as_const(self.part(inst.args[2], index)) {
            Some(from) if from < 2 * u64::from(len) => {
                self.lane(inst.args[from as usize / len as usize], from as u32 % len)
            }
            _ => Lane::Scalar(self.poison(inst.ty.scalar())),
        };
        self.gather(inst.ty, &(0..inst.ty.elements()).map(lane).collect::<Lanes>())
    }

    /// `llvm.vector.*`, if it is one that moves or combines elements.
    pub fn vector_intrinsic(&self, inst: &Inst, intrinsic: Intrinsic) -> Option<Value> {
        let Some(combine) = reduction_step(intrinsic) else { return self.rearrange(inst, intrinsic) };
        let (&vector, start) = inst.args.split_last()?;
        let elements = start.iter().copied().chain(self.parts(vector));
        elements.reduce(|left, right| self.like(inst, combine, inst.ty, &[left, right]))
    }

    fn rearrange(&self, inst: &Inst, intrinsic: Intrinsic) -> Option<Value> {
        let args = &inst.args[..];
        let lanes: Lanes = match intrinsic {
            Intrinsic::VECTOR_REVERSE => self.lanes(args[0]).into_iter().rev().collect(),
            Intrinsic::VECTOR_EXTRACT => self
                .lanes(args[0])
                .get(self.as_const(args[1])? as usize..)?
                .get(..inst.ty.elements() as usize)?
                .into(),
            Intrinsic::VECTOR_INSERT => {
                let (mut lanes, inserted) = (self.lanes(args[0]), self.lanes(args[1]));
                lanes
                    .get_mut(self.as_const(args[2])? as usize..)?
                    .get_mut(..inserted.len())?
                    .copy_from_slice(&inserted);
                lanes
            }
            Intrinsic::VECTOR_INTERLEAVE2 => {
                (0..inst.ty.elements()).map(|index| self.lane(args[index as usize % 2], index / 2)).collect()
            }
            Intrinsic::VECTOR_SPLICE_LEFT | Intrinsic::VECTOR_SPLICE_RIGHT => {
                let (len, count) = (inst.ty.elements() as usize, self.as_const(args[2])? as usize);
                let start =
                    if intrinsic == Intrinsic::VECTOR_SPLICE_LEFT { count } else { len.checked_sub(count)? };
                [self.lanes(args[0]), self.lanes(args[1])].concat().get(start..)?.get(..len)?.into()
            }
            Intrinsic::STEPVECTOR => (0..inst.ty.elements())
                .map(|index| Lane::Scalar(self.number(inst.ty.scalar(), index)))
                .collect(),
            _ => return None,
        };
        Some(self.gather(inst.ty, &lanes))
    }
}
