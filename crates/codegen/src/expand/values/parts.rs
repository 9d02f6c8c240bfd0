//! Values that have no registers, as lists of parts: an aggregate's members, a vector's elements,
//! a wide integer's words from low to high, or a fat pointer's resource and offset.

use smallvec::smallvec;
use wavec_analysis::ir::{Args, Cast, Inst, Interned, Op, Type, Value, space};

use crate::expand::Expander;
use crate::expand::legal::{RESOURCE, is_legal_type};

/// The most scalars in one value, and the most words in one integer.
const MAX_LEAVES: u64 = 4096;
const MAX_WORDS: u32 = 256;
const MAX_NESTING: u32 = 64;

/// Why values of the type cannot be compiled.
pub fn unsupported(ty: Type) -> Option<String> {
    let mut budget = MAX_LEAVES;
    let reason = check(ty, &mut budget, 0).err()?;
    Some(format!("a value of type `{ty}` {reason}"))
}

fn check(ty: Type, budget: &mut u64, depth: u32) -> Result<(), &'static str> {
    let too_large = "is too large to keep in registers";
    let words = if ty.is_vector() { ty.elements().max(ty.dwords()) } else { ty.dwords() };
    *budget = budget.checked_sub(words.max(1).into()).filter(|_| depth < MAX_NESTING).ok_or(too_large)?;
    match ty.scalar() {
        Type::Int(bits) if bits > 32 * MAX_WORDS => Err(too_large),
        Type::Float(float) if float.bits() > 64 => Err("is not supported on AMD GPUs"),
        Type::Ptr(space::BUFFER_STRIDED_POINTER) => Err("is not supported"),
        Type::Compound(_) if !ty.is_aggregate() => Err("is not supported on AMD GPUs"),
        Type::Compound(_) => {
            (0..ty.members()).try_for_each(|i| check(part_type(ty, i as u32), budget, depth + 1))
        }
        _ => Ok(()),
    }
}

pub fn part_count(ty: Type) -> u32 {
    match ty {
        Type::Ptr(_) => 2,
        Type::Int(_) | Type::Float(_) => ty.dwords(),
        _ => ty.members() as u32,
    }
}

pub fn part_type(ty: Type, index: u32) -> Type {
    match ty {
        Type::Ptr(_) if index == 0 => RESOURCE,
        Type::Ptr(_) => Type::I32,
        Type::Int(_) | Type::Float(_) => Type::Int((ty.bits() - 32 * index).min(32)),
        _ => ty.member(index.into()).map_or(Type::Void, |(member, _)| member),
    }
}

impl Expander<'_> {
    /// The parts of a vector, or of a value whose type is not legal.
    pub fn parts(&self, value: Value) -> Args {
        let ty = self.ty(value);
        if self.op(value) != Op::Build
            && let Some(reason) = unsupported(ty)
        {
            self.refuse(reason, Type::Void);
            return smallvec![self.i32(0); 2];
        }
        (0..part_count(ty)).map(|index| self.part(value, index)).collect()
    }

    pub fn part(&self, value: Value, index: u32) -> Value {
        let ty = self.ty(value);
        let part = part_type(ty, index);
        match self.op(value) {
            _ if ty.is_vector() => self.scalar(self.lane(value, index)),
            Op::Build => self.arg(value, index as usize),
            op @ (Op::Undef | Op::Poison) => self.constant(op, part, &[]),
            Op::Zero => self.body.borrow_mut().zero(part),
            Op::Const(bits) if ty.is_int() || ty.is_float() => {
                self.bits(part, bits.checked_shr(32 * index).unwrap_or(0))
            }
            Op::Const(0) => self.bits(part, 0),
            // A fat pointer with a null resource.
            Op::Const(offset @ ..=0xffff_ffff) if part == Type::I32 || part == RESOURCE => {
                self.bits(part, offset * u64::from(index))
            }
            Op::Bytes(bytes) => {
                let offset =
                    ty.member(index.into()).map_or(4 * index as usize, |(_, offset)| offset as usize);
                self.decode(part, bytes.get().get(offset..).unwrap_or_default())
            }
            _ if self.body.borrow()[value].block.is_some() && ty.is_aggregate() => {
                self.adopt(self.raw(Op::ExtractValue, part, &[value, self.i32(index)]))
            }
            _ => self.refuse(format!("this constant of type `{ty}` is not supported"), part),
        }
    }

    fn decode(&self, ty: Type, bytes: &[u8]) -> Value {
        let bytes = &bytes[..bytes.len().min(ty.store_size() as usize)];
        if ty.is_aggregate() || ty.bits() > 64 {
            return self.constant(Op::Bytes(Interned::new(bytes)), ty, &[]);
        }
        self.bits(ty, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    pub fn assemble(&self, ty: Type, parts: &[Value]) -> Value {
        if is_legal_type(ty) { self.build_vector(ty, parts) } else { self.bundle(ty, parts) }
    }

    /// A value that is only its parts.
    pub fn bundle(&self, ty: Type, parts: &[Value]) -> Value {
        self.bundled.set(self.bundled.get() + parts.len());
        self.body.borrow_mut().insts.alloc(Inst::new(Op::Build, ty, parts))
    }

    /// Makes a value of each part, by its index and type.
    pub fn generate(&self, ty: Type, mut part: impl FnMut(u32, Type) -> Value) -> Value {
        let parts: Args = (0..part_count(ty)).map(|index| part(index, part_type(ty, index))).collect();
        self.assemble(ty, &parts)
    }

    /// Puts an operand of inline assembly or an intrinsic into one tuple of registers.
    pub fn materialize(&self, value: Value) -> Value {
        match self.ty(value) {
            ty if is_legal_type(ty) => value,
            Type::Vector(_, 1) => self.materialize(self.part(value, 0)),
            ty @ Type::Int(bits) if bits % 32 == 0 && is_legal_type(Type::I32.vector(bits / 32)) => {
                let words = self.bitcast(value, Type::I32.vector(bits / 32));
                self.raw(Op::Cast(Cast::Bitcast), ty, &[words])
            }
            ty => self.refuse(format!("an operand of type `{ty}` does not fit registers"), ty),
        }
    }

    /// Takes apart a result of inline assembly or an intrinsic, if its type is not legal.
    pub fn adopt(&self, value: Value) -> Value {
        match self.ty(value) {
            ty if is_legal_type(ty) || ty.is_aggregate() => value,
            ty @ Type::Int(bits) if bits % 32 == 0 && is_legal_type(Type::I32.vector(bits / 32)) => {
                let words = self.raw(Op::Cast(Cast::Bitcast), Type::I32.vector(bits / 32), &[value]);
                self.bitcast(words, ty)
            }
            ty => self.refuse(format!("a result of type `{ty}` does not fit registers"), ty),
        }
    }

    /// Places a call or intrinsic whose operands and result each need one tuple of registers.
    pub fn place_whole(&self, inst: &Inst) -> Value {
        let args = self.map(&inst.args, |arg| self.materialize(arg));
        match inst.ty {
            Type::Vector(element, 1) => self.bundle(
                inst.ty,
                &[self.adopt(self.place(Inst { args, ty: element.into(), ..inst.clone() }))],
            ),
            _ => self.adopt(self.place(Inst { args, ..inst.clone() })),
        }
    }

    fn index(&self, index: Value) -> u32 {
        self.as_const(index).unwrap_or_default() as u32
    }

    pub fn extract_value(&self, aggregate: Value, indices: &[Value]) -> Value {
        indices.iter().fold(aggregate, |value, &index| self.part(value, self.index(index)))
    }

    pub fn insert_value(&self, aggregate: Value, member: Value, indices: &[Value]) -> Value {
        let Some((&index, rest)) = indices.split_first() else { return member };
        let (mut parts, index) = (self.parts(aggregate), self.index(index) as usize);
        if let Some(part) = parts.get_mut(index) {
            *part = self.insert_value(*part, member, rest);
        }
        self.bundle(self.ty(aggregate), &parts)
    }

    /// Does `select`, `freeze` or a bitwise operation on each part.
    pub fn by_parts(&self, inst: &Inst) -> Value {
        if inst.ty.is_vector() {
            return self.scalarize(inst);
        }
        self.generate(inst.ty, |index, ty| {
            let args =
                self.map(&inst.args, |arg| if self.ty(arg) == inst.ty { self.part(arg, index) } else { arg });
            match inst.op {
                Op::Binary(op) => self.binary(op, args[0], args[1]),
                _ => self.emit(inst.op, ty, &args),
            }
        })
    }
}
