//! Builds sums, each partial result once.

use smallvec::SmallVec;
use wavec_analysis::flow::DomTree;
use wavec_analysis::ir::{BinOp, BlockId, Body, Cast, Flags, Inst, Op, Origin, Type, Value};

use super::sum::{Extension, Operand, Rank, Term};
use crate::optimize::numbering::Numbering;

pub(super) type Ranked = SmallVec<[(Rank, Term); 4]>;

/// What it shares has no flags that could make it poison. Nothing is in a block's list yet.
pub(super) struct Emitter<'a> {
    pub body: &'a mut Body,
    pub dom: &'a DomTree,
    pub numbering: Numbering,
    pub loose: Vec<Value>,
    pub block: BlockId,
    pub origin: Option<Origin>,
}

impl Emitter<'_> {
    /// A twin in another block moves up to serve both. Its new arguments did so just before.
    fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let (twin, place) = self.numbering.find(self.body, op, ty, args);
        if let Some(twin) = twin {
            self.body[twin].block =
                self.body[twin].block.map(|block| self.dom.common_dominator(block, self.block));
            return twin;
        }
        let value = self.emit_alone(op, ty, args, Flags::empty());
        self.numbering.set(place, value);
        value
    }

    pub fn emit_alone(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        let inst = Inst { block: Some(self.block), origin: self.origin, flags, ..Inst::new(op, ty, args) };
        let value = self.body.insts.alloc(inst);
        self.loose.push(value);
        value
    }

    fn binary(&mut self, op: BinOp, left: Value, right: Value) -> Value {
        self.emit(Op::Binary(op), self.body[left].ty, &[left, right])
    }

    fn ptr_add(&mut self, base: Value, offset: Value) -> Value {
        self.emit(Op::PtrAdd, self.body[base].ty, &[base, offset])
    }

    pub fn displace(&mut self, base: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return base;
        }
        let offset = self.body.bits(Type::Int(self.body[base].ty.bits()), bytes as u64);
        self.ptr_add(base, offset)
    }

    fn resize(&mut self, Operand { value, extension }: Operand, ty: Type) -> Value {
        let inst = &self.body[value];
        let cast = match inst.op {
            _ if inst.ty == ty => return value,
            Op::Cast(Cast::ZExt | Cast::SExt) if self.body[inst.args[0]].ty == ty => return inst.args[0],
            _ if inst.ty.bits() > ty.bits() => Cast::Trunc,
            _ if extension == Extension::Sign => Cast::SExt,
            _ => Cast::ZExt,
        };
        self.emit(Op::Cast(cast), ty, &[value])
    }

    fn product(&mut self, term: &Term, ty: Type) -> Value {
        let value = self.resize(term.operand, ty);
        let factor = term.factor.map(|factor| self.resize(factor, ty));
        factor.map_or(value, |factor| self.binary(BinOp::Mul, value, factor))
    }

    /// The sum of terms in their order, each run of one rank and scale scaled once.
    pub fn sum(&mut self, terms: &[(Rank, Term)], constant: i64, ty: Type) -> Value {
        let mut total: Option<Value> = None;
        for run in terms.chunk_by(|a, b| a.0 == b.0 && a.1.scale == b.1.scale) {
            let mut value = self.product(&run[0].1, ty);
            for (_, term) in &run[1..] {
                let next = self.product(term, ty);
                value = self.binary(BinOp::Add, value, next);
            }
            let size = run[0].1.scale.unsigned_abs();
            if size != 1 {
                let (op, bits) = if size.is_power_of_two() {
                    (BinOp::Shl, size.ilog2().into())
                } else {
                    (BinOp::Mul, size)
                };
                let by = self.body.bits(ty, bits);
                value = self.binary(op, value, by);
            }
            total = Some(match total {
                _ if run[0].1.scale < 0 => {
                    let from = total.unwrap_or_else(|| self.body.zero(ty));
                    self.binary(BinOp::Sub, from, value)
                }
                Some(total) => self.binary(BinOp::Add, total, value),
                None => value,
            });
        }
        let offset = self.body.bits(ty, constant as u64);
        total.map_or(
            offset,
            |total| if constant == 0 { total } else { self.binary(BinOp::Add, total, offset) },
        )
    }

    /// Adds the terms to a pointer, one rank at a time.
    pub fn advance(&mut self, base: Value, terms: &[(Rank, Term)]) -> Value {
        let index_type = Type::Int(self.body[base].ty.bits());
        // An LDS variable becomes a number, which can join the immediate only from the outside.
        let is_number = index_type == Type::I32 && matches!(self.body[base].op, Op::Global(_));
        terms.chunk_by(|a, b| is_number || a.0 == b.0).fold(base, |pointer, run| {
            let offset = self.sum(run, 0, index_type);
            self.ptr_add(pointer, offset)
        })
    }

    /// Adds terms whose sum fits in 32 unsigned bits.
    pub fn advance_narrow(&mut self, base: Value, terms: &[(Rank, Term)]) -> Value {
        if terms.is_empty() {
            return base;
        }
        let value = self.sum(terms, 0, Type::I32);
        let offset = self.resize(Operand { value, extension: Extension::Zero }, Type::I64);
        self.ptr_add(base, offset)
    }
}
