//! Rules that follow an element of a vector or a member of an aggregate to where it was put in.

use wavec_analysis::ir::{Args, Cast, Flags, Op, Type, Value, bit_mask};

use super::{Simplifier, Stage};

/// How many insertions and shuffles a search passes, so that long chains stay linear.
const MAX_STEPS: usize = 40;

impl Simplifier<'_> {
    pub(super) fn fold_extract(&mut self, value: Value) -> Option<Value> {
        let (start, ty) = (self.arg(value, 0), self.ty(value));
        let (mut vector, mut index) = (start, self.body.as_const(self.arg(value, 1))?);
        let mut moved = false;
        for _ in 0..MAX_STEPS {
            let inst = &self.body[vector];
            if index >= inst.ty.elements().into() {
                return Some(self.poison(ty));
            }
            match inst.op {
                Op::Poison => return Some(self.poison(ty)),
                Op::Build => return Some(inst.args[index as usize]),
                Op::InsertElement => match self.body.as_const(inst.args[2]) {
                    Some(position) if position == index => return Some(inst.args[1]),
                    Some(_) => vector = inst.args[0],
                    None => break,
                },
                Op::Shuffle => {
                    let Some(picked) = self.mask_element(vector, index as usize) else { break };
                    let len = u64::from(self.ty(inst.args[0]).elements());
                    (vector, index) = (inst.args[usize::from(picked >= len)], picked % len);
                }
                Op::Cast(Cast::Bitcast) => match self.element_of_bitcast(vector, index) {
                    Some(element) => return Some(element),
                    None => break,
                },
                _ => break,
            }
            moved = true;
        }
        // Equal indices are equal values only in one type.
        if moved || self.ty(self.arg(value, 1)) != Type::I32 {
            let index = self.constant(Type::I32, index);
            self.body[value].args.copy_from_slice(&[vector, index]);
        }
        None
    }

    fn mask_element(&self, shuffle: Value, index: usize) -> Option<u64> {
        self.body.as_const(*self.body[self.arg(shuffle, 2)].args.get(index)?)
    }

    fn element_of_bitcast(&mut self, vector: Value, index: u64) -> Option<Value> {
        let (source, ty) = (self.arg(vector, 0), self.ty(vector));
        let (inst, element) = (&self.body[source], ty.scalar());
        match inst.op {
            _ if ty.elements() == 1 => Some(self.cast(Cast::Bitcast, source, element)),
            Op::Build if inst.ty.elements() == ty.elements() => {
                Some(self.cast(Cast::Bitcast, inst.args[index as usize], element))
            }
            Op::Cast(Cast::ZExt | Cast::SExt) if index == 0 && self.ty(inst.args[0]) == element => {
                Some(inst.args[0])
            }
            _ if inst.ty == Type::I64 && element == Type::I32 => {
                let facts = self.facts(source);
                let known = ((facts.zeros | facts.ones) >> (32 * index)) as u32 == u32::MAX;
                known.then(|| self.constant(element, facts.ones >> (32 * index)))
            }
            _ => None,
        }
    }

    /// For a narrow integer from a vector: the 32 bits that hold it, its place there and its mask.
    pub(super) fn as_element_of_word(&mut self, element: Value) -> Option<(Value, u64, u64)> {
        let vector = self.operand_of(element, Op::ExtractElement)?;
        let (bits, width) = (self.ty(vector).bits(), self.ty(element).bits());
        let start = self.body.as_const(self.arg(element, 1))? * u64::from(width);
        if !matches!(width, 8 | 16) || !bits.is_multiple_of(32) {
            return None;
        }
        let mut word = self.cast(
            Cast::Bitcast,
            vector,
            if bits == 32 { Type::I32 } else { Type::I32.vector(bits / 32) },
        );
        if bits > 32 {
            let index = self.constant(Type::I32, start / 32);
            word = self.make(Op::ExtractElement, Type::I32, &[word, index], Flags::empty());
        }
        Some((word, start % 32, bit_mask(width)))
    }

    pub(super) fn fold_insert(&mut self, value: Value) -> Option<Value> {
        let (vector, element) = (self.arg(value, 0), self.arg(value, 1));
        let index = self.body.as_const(self.arg(value, 2))?;
        (self.is_element(element, vector, index) || self.body[element].op == Op::Poison).then_some(vector)
    }

    fn is_element(&self, value: Value, vector: Value, index: u64) -> bool {
        self.operand_of(value, Op::ExtractElement) == Some(vector)
            && self.body.as_const(self.arg(value, 1)) == Some(index)
    }

    pub(super) fn fold_shuffle(&mut self, value: Value) -> Option<Value> {
        let (source, ty) = (self.arg(value, 0), self.ty(value));
        let in_place = |index: usize| self.mask_element(value, index) == Some(index as u64);
        (self.ty(source) == ty && (0..ty.elements() as usize).all(in_place)).then_some(source)
    }

    pub(super) fn fold_build(&mut self, value: Value) -> Option<Value> {
        let inst = &self.body[value];
        let (ty, first) = (inst.ty, *inst.args.first()?);
        if inst.args.iter().all(|&arg| matches!(self.body[arg].op, Op::Const(_) | Op::Undef | Op::Poison)) {
            let args = inst.args.clone();
            let constant = self.body.constant(Op::Build, ty, &args);
            self.catch_up();
            return Some(constant);
        }
        let vector = self.operand_of(first, Op::ExtractElement).filter(|&vector| self.ty(vector) == ty)?;
        (0..).zip(&inst.args).all(|(index, &arg)| self.is_element(arg, vector, index)).then_some(vector)
    }

    pub(super) fn fold_member(&mut self, value: Value) -> Option<Value> {
        if self.stage == Stage::Legal {
            return None;
        }
        let mut args: Args = self.body[value].args.clone();
        for _ in 0..MAX_STEPS {
            let inst = &self.body[args[0]];
            match inst.op {
                _ if args.len() == 1 => return Some(args[0]),
                Op::Poison => return Some(self.poison(self.ty(value))),
                Op::Build => {
                    args[0] = *inst.args.get(self.body.as_const(args[1])? as usize)?;
                    args.remove(1);
                }
                Op::InsertValue => {
                    let path = &inst.args[2..];
                    let same = |(&a, &b): (&Value, &Value)| self.body.as_const(a) == self.body.as_const(b);
                    if !path.iter().zip(&args[1..]).all(same) {
                        args[0] = inst.args[0];
                    } else if path.len() < args.len() {
                        args[0] = inst.args[1];
                        args.drain(1..=path.len());
                    } else {
                        break;
                    }
                }
                _ => break,
            }
        }
        match args[..] {
            [member] => Some(member),
            _ if args[0] == self.arg(value, 0) => None,
            _ => Some(self.make(Op::ExtractValue, self.ty(value), &args, Flags::empty())),
        }
    }
}
