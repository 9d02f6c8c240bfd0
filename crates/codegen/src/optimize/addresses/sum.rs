//! Reads an address as a base plus a linear sum.

use smallvec::SmallVec;
use wavec_analysis::flow::{LoopId, Loops};
use wavec_analysis::ir::{BinOp, BlockId, Body, Cast, Flags, Op, Value, sign_extend};
use wavec_analysis::uniformity::Uniformity;

use crate::optimize::{Facts, KnownBits};

/// How many instructions one address is followed through.
const MAX_STEPS: u32 = 32;

/// How a value is brought to the width of the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Extension {
    /// It has that width.
    None,
    Zero,
    Sign,
    /// It is not negative, so both give the same.
    Either,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Operand {
    pub value: Value,
    pub extension: Extension,
}

/// `operand * factor * scale`
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Term {
    pub operand: Operand,
    pub factor: Option<Operand>,
    pub scale: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Sum {
    pub terms: SmallVec<[Term; 4]>,
    pub constant: i64,
}

/// `base + offset + iteration * step`
pub(super) struct Address {
    pub base: Value,
    pub offset: Sum,
    pub step: Sum,
    /// Part of the step comes from an integer counter, not from a pointer.
    pub counted: bool,
}

/// How often a value changes. Sums are built from low ranks to high, so that their starts are
/// invariant or scalar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    pub loop_depth: u32,
    pub divergent: bool,
}

/// What is worth taking an instruction apart for. Whatever stays whole is reused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    /// A constant, and the pointer arithmetic above the last one.
    Constant,
    /// A constant, and all pointer arithmetic.
    Base,
    /// Also terms of different ranks.
    Ranks,
    /// Also the steps of this loop's induction variables, with or without what `Ranks` finds.
    Steps { id: LoopId, ranks: bool },
    /// Anything, to compare addresses.
    Identity,
}

/// The analyses, as seen from an access in `block`.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub loops: &'a Loops,
    pub uniformity: &'a Uniformity,
    pub known: &'a KnownBits,
    pub block: BlockId,
}

impl View<'_> {
    /// The innermost loop around the access in which `value` changes.
    pub fn varies_in(&self, body: &Body, value: Value) -> Option<LoopId> {
        let around = self.loops.innermost(body[value].block?);
        std::iter::successors(around, |&id| self.loops.parent(id))
            .find(|&id| self.loops.contains(id, self.block))
    }

    pub fn rank(&self, body: &Body, value: Value) -> Rank {
        Rank {
            loop_depth: self.varies_in(body, value).map_or(0, |id| self.loops.depth(id)),
            divergent: self.uniformity.is_divergent_at(body, self.loops, value, self.block),
        }
    }

    pub fn term_rank(&self, body: &Body, term: &Term) -> Rank {
        let rank = self.rank(body, term.operand.value);
        term.factor.map(|factor| self.rank(body, factor.value)).map_or(rank, |other| Rank {
            loop_depth: rank.loop_depth.max(other.loop_depth),
            divergent: rank.divergent || other.divergent,
        })
    }

    /// True if the address is a uniform pointer plus a lane's part, which fits in 32 unsigned bits.
    pub fn has_narrow_lane_part(&self, body: &Body, address: &Address) -> bool {
        let (mut min, mut max) = (0i128, 0i128);
        for term in address.offset.terms.iter().filter(|term| self.term_rank(body, term).divergent) {
            let facts = self.known.facts(term.operand.value);
            let ends = match term.operand.extension {
                Extension::Zero => [facts.unsigned_min(), facts.unsigned_max()].map(i128::from),
                Extension::Either => [facts.min.max(0), facts.max].map(i128::from),
                _ => [facts.min, facts.max].map(i128::from),
            };
            let [first, second] = ends.map(|end| end * i128::from(term.scale));
            if term.factor.is_some() || facts.width == 0 || first.abs().max(second.abs()) >> 32 != 0 {
                return false;
            }
            (min, max) = (min + first.min(second), max + first.max(second));
        }
        min >= 0 && (1..1 << 32).contains(&max) && !self.rank(body, address.base).divergent
    }

    pub fn read(&self, body: &Body, pointer: Value, goal: Goal) -> Address {
        let mut address =
            Address { base: pointer, offset: Sum::default(), step: Sum::default(), counted: false };
        Reader { body, view: *self, goal, address: &mut address, in_step: false, steps_left: MAX_STEPS }
            .read_pointer();
        let bits = body[pointer].ty.bits();
        address.offset.normalize(bits);
        if !address.step.is_zero() {
            address.step.normalize(bits);
        }
        address
    }
}

impl Sum {
    fn normalize(&mut self, bits: u32) {
        self.terms.sort_unstable();
        self.terms.dedup_by(|term, kept| {
            let same = (term.operand, term.factor) == (kept.operand, kept.factor);
            kept.scale = kept.scale.wrapping_add(if same { term.scale } else { 0 });
            same
        });
        self.terms.retain(|term| {
            term.scale = sign_extend(term.scale as u64, bits);
            term.scale != 0
        });
        self.constant = sign_extend(self.constant as u64, bits);
    }

    pub fn is_zero(&self) -> bool {
        self.constant == 0 && self.terms.is_empty()
    }
}

struct Reader<'a> {
    body: &'a Body,
    view: View<'a>,
    goal: Goal,
    address: &'a mut Address,
    /// What is read now belongs to the step.
    in_step: bool,
    steps_left: u32,
}

impl Reader<'_> {
    #[inline]
    fn sum(&mut self) -> &mut Sum {
        if self.in_step { &mut self.address.step } else { &mut self.address.offset }
    }

    fn read_pointer(&mut self) {
        let whole =
            |value| Term { operand: Operand { value, extension: Extension::None }, factor: None, scale: 1 };
        let mut last_constant = (self.address.base, 0);
        while self.steps_left > 0 {
            self.steps_left -= 1;
            let (pointer, constant) = (self.address.base, self.address.offset.constant);
            let inst = &self.body[pointer];
            match (inst.op, self.goal) {
                (Op::PtrAdd, _) => {
                    self.address.base = inst.args[0];
                    self.read(whole(inst.args[1]));
                }
                (Op::Phi, Goal::Steps { id, .. }) => {
                    let Some(induction) = self.view.loops.induction(self.body, id, pointer) else { break };
                    self.address.base = induction.start;
                    self.read_step(whole(induction.step));
                }
                _ => break,
            }
            if constant != self.address.offset.constant {
                last_constant = (self.address.base, self.address.offset.terms.len());
            }
        }
        if self.goal == Goal::Constant {
            self.address.base = last_constant.0;
            self.address.offset.terms.truncate(last_constant.1);
        }
    }

    fn read_step(&mut self, term: Term) {
        self.in_step = true;
        self.read(term);
        self.in_step = false;
    }

    fn read(&mut self, mut term: Term) {
        let Operand { value, extension } = term.operand;
        if let Some(bits) = self.body.as_const(value) {
            let scale = term.scale.wrapping_mul(self.extended(value, bits, extension));
            return match term.factor {
                Some(operand) => self.sum().terms.push(Term { operand, factor: None, scale }),
                None => self.sum().constant = self.sum().constant.wrapping_add(scale),
            };
        }
        if extension != Extension::None && self.view.known.is_non_negative(value) {
            term.operand.extension = Extension::Either;
        }
        if self.steps_left == 0 || !self.read_parts(term) {
            self.sum().terms.push(term);
        }
    }

    /// Returns whether taking the term apart serves the goal. If not, no parts stay in the sum.
    fn read_parts(&mut self, term: Term) -> bool {
        let (terms, constant, stepped) = (self.sum().terms.len(), self.sum().constant, self.step_state());
        if self.take_apart(term).is_none() {
            return false;
        }
        let (body, view, goal) = (self.body, self.view, self.goal);
        let gains = match goal {
            Goal::Identity => true,
            _ if constant != self.sum().constant || stepped != self.step_state() => true,
            Goal::Constant | Goal::Base | Goal::Steps { ranks: false, .. } => false,
            Goal::Ranks | Goal::Steps { .. } => match &self.sum().terms[terms..] {
                [first, rest @ ..] if !rest.is_empty() => {
                    let rank = view.term_rank(body, first);
                    rest.iter().any(|term| view.term_rank(body, term) != rank)
                }
                _ => false,
            },
        };
        if !gains {
            self.sum().terms.truncate(terms);
        }
        gains
    }

    /// Changes whenever an induction variable is read.
    #[inline]
    fn step_state(&self) -> Option<(usize, i64)> {
        (!self.in_step).then_some((self.address.step.terms.len(), self.address.step.constant))
    }

    fn extended(&self, constant: Value, bits: u64, extension: Extension) -> i64 {
        if extension == Extension::Zero {
            bits as i64
        } else {
            sign_extend(bits, self.body[constant].ty.bits())
        }
    }

    /// Reads the arguments of the term's instruction in its place, if that is linear in them.
    fn take_apart(&mut self, term: Term) -> Option<()> {
        let (body, Operand { value, extension }) = (self.body, term.operand);
        let inst = &body[value];
        let part = |value, extension, scale: i64| Term {
            operand: Operand { value, extension },
            scale: term.scale.wrapping_mul(scale),
            ..term
        };
        self.steps_left -= 1;
        match inst.op {
            Op::Cast(Cast::ZExt) => {
                let non_negative = inst.flags.contains(Flags::NON_NEG);
                self.read(part(
                    inst.args[0],
                    if non_negative { Extension::Either } else { Extension::Zero },
                    1,
                ));
            }
            Op::Cast(Cast::SExt) if extension != Extension::Zero => {
                self.read(part(inst.args[0], Extension::Sign, 1))
            }
            Op::Binary(op) => {
                let (left, right) = (inst.args[0], inst.args[1]);
                let (inner, constant) = (self.through(value, op, extension)?, body.as_const(right));
                match (op, constant) {
                    // Two extensions and a wide sum cost more than a constant saves.
                    (_, None)
                        if inner != Extension::None && matches!(self.goal, Goal::Constant | Goal::Base) =>
                    {
                        return None;
                    }
                    (BinOp::Add | BinOp::Or | BinOp::Sub, _) => {
                        self.read(part(left, inner, 1));
                        self.read(part(right, inner, if op == BinOp::Sub { -1 } else { 1 }));
                    }
                    (BinOp::Shl, Some(amount @ ..63)) => self.read(part(left, inner, 1 << amount)),
                    (BinOp::Mul, Some(bits)) => {
                        self.read(part(left, inner, self.extended(right, bits, inner)))
                    }
                    (BinOp::Mul, None) if term.factor.is_none() => {
                        let Goal::Steps { id, .. } = self.goal else { return None };
                        let is_fixed = |side| self.view.loops.is_invariant(body, id, side);
                        let (varying, fixed) = match (is_fixed(left), is_fixed(right)) {
                            (false, true) => (left, right),
                            (true, false) => (right, left),
                            _ => return None,
                        };
                        let factor = Some(Operand { value: fixed, extension: inner });
                        self.read(Term { factor, ..part(varying, inner, 1) });
                    }
                    _ => return None,
                }
            }
            Op::Phi if !self.in_step => {
                let Goal::Steps { id, .. } = self.goal else { return None };
                let induction = self.view.loops.induction(body, id, value)?;
                let (op, sign) = if induction.subtracts { (BinOp::Sub, -1) } else { (BinOp::Add, 1) };
                // An iteration that skips the access may see a negative counter.
                let choices = match extension {
                    Extension::Either => [Extension::Sign, Extension::Zero],
                    _ => [extension; 2],
                };
                let inner =
                    choices.into_iter().find_map(|choice| self.through(induction.next, op, choice))?;
                self.read(part(induction.start, inner, 1));
                self.read_step(part(induction.step, inner, sign));
                self.address.counted = true;
            }
            _ => return None,
        }
        Some(())
    }

    /// The extension of the arguments that equals this extension of the result.
    #[inline]
    fn through(&self, value: Value, op: BinOp, extension: Extension) -> Option<Extension> {
        let inst = &self.body[value];
        let mut flags = match op {
            BinOp::Or if inst.flags.contains(Flags::DISJOINT) => Flags::NUW | Flags::NSW,
            BinOp::Add | BinOp::Sub | BinOp::Shl | BinOp::Mul => inst.flags,
            _ => return None,
        };
        if extension == Extension::None {
            return Some(extension);
        }
        let [left, right] = [0, 1].map(|index| self.view.known.entry(inst.args[index]));
        if left.width != 0 && right.width != 0 && !flags.contains(Flags::NSW | Flags::NUW) {
            flags |= Facts::proven_flags(op, left, right);
        }
        let (signed, unsigned) = (flags.contains(Flags::NSW), flags.contains(Flags::NUW));
        match extension {
            Extension::Either if unsigned && matches!(op, BinOp::Add | BinOp::Or | BinOp::Shl) => {
                Some(extension)
            }
            Extension::Sign | Extension::Either if signed => Some(Extension::Sign),
            Extension::Zero | Extension::Either if unsigned => Some(Extension::Zero),
            _ => None,
        }
    }
}
