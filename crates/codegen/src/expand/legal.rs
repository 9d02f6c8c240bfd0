//! The test of whether selection takes an instruction as it is.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{BinOp, Body, Cast, Float, Inst, Op, Type, Value, space};
use wavec_isa::{Feature, Generation, Op as Machine, Target};

use super::Expander;
use super::intrinsics::is_target_specific;
use super::memory::pointers::is_flat_addressed;

pub const MAX_VECTOR_BITS: u32 = 1024;
pub const RESOURCE: Type = Type::Ptr(space::BUFFER_RESOURCE);

/// The facts about the target that the test reads most.
pub struct Abilities {
    pub half: bool,
    pub packed_16: bool,
    pub packed_f32: bool,
    pub round_f64: bool,
    pub saturate: bool,
    pub minimum: bool,
}

impl Abilities {
    pub fn new(target: Target) -> Abilities {
        Abilities {
            half: target.has(Feature::Has16BitInsts),
            packed_16: target.supports(Machine::V_PK_ADD_F16),
            packed_f32: target.supports(Machine::V_PK_ADD_F32),
            round_f64: target.supports(Machine::V_TRUNC_F64),
            saturate: target.generation() >= Generation::Gfx9,
            minimum: target.supports(Machine::V_MINIMUM_F32),
        }
    }
}

/// True if values of the type live in registers.
#[inline(always)]
pub fn is_legal_type(ty: Type) -> bool {
    match ty {
        Type::Int(bits) => bits <= 64,
        Type::Float(float) => float.bits() <= 64,
        Type::Ptr(space) => !matches!(space, space::BUFFER_FAT_POINTER | space::BUFFER_STRIDED_POINTER),
        Type::Vector(element, len) => is_legal_vector(element.into(), len),
        Type::Compound(_) => false,
        Type::Void | Type::Label | Type::Token | Type::Metadata => true,
    }
}

#[inline(never)]
fn is_legal_vector(element: Type, len: u32) -> bool {
    let bits = element.bits();
    matches!(bits, 8 | 16 | 32 | 64) && len > 1 && bits.saturating_mul(len) <= MAX_VECTOR_BITS
}

fn is_number(ty: Type) -> bool {
    matches!(ty, Type::Int(2..=64))
}

impl Expander<'_> {
    /// True if the target has arithmetic for this scalar type.
    pub(super) fn computes_in(&self, ty: Type) -> bool {
        match ty {
            Type::Float(Float::Single | Float::Double) => true,
            Type::Float(Float::Half) => self.can.half,
            _ => false,
        }
    }

    /// The conversions that only some targets have.
    pub(super) fn converts_directly(&self, cast: Cast, from: Type, to: Type) -> bool {
        match (cast, from.scalar(), to.scalar(), to.elements()) {
            _ if !is_legal_type(to) => false,
            (Cast::FpTrunc, Type::F32, Type::BF16, 1 | 2) => self.target.supports(Machine::V_CVT_PK_BF16_F32),
            (Cast::FpTrunc, Type::F32, Type::F16, 2) => self.target.supports(Machine::V_CVT_PK_F16_F32),
            (Cast::FpToSi | Cast::FpToUi, Type::F16, Type::I16, 1) => self.can.half,
            (Cast::SiToFp | Cast::UiToFp, Type::I16, Type::F16, 1) => self.can.half,
            _ => false,
        }
    }

    /// True if one instruction does `op` on two elements of this type.
    pub(super) fn is_packed(&self, op: Op, element: Type) -> bool {
        use {BinOp::*, Intrinsic as I};
        match op {
            Op::Binary(FAdd | FSub | FMul) | Op::Intrinsic(I::FMA | I::FMULADD) => {
                element == Type::F16 && self.can.packed_16 || element == Type::F32 && self.can.packed_f32
            }
            Op::FNeg | Op::Intrinsic(I::FABS | I::MINNUM | I::MAXNUM) => {
                element == Type::F16 && self.can.packed_16
            }
            Op::Binary(Add | Sub | Mul | Shl | LShr | AShr)
            | Op::Intrinsic(I::SMIN | I::SMAX | I::UMIN | I::UMAX)
            | Op::Intrinsic(I::UADD_SAT | I::USUB_SAT | I::SADD_SAT | I::SSUB_SAT) => {
                element == Type::I16 && self.can.packed_16
            }
            _ => false,
        }
    }

    #[inline]
    pub(super) fn is_legal(&self, body: &Body, inst: &Inst) -> bool {
        use BinOp::*;
        let ty = inst.ty;
        let arg_ty = |index: usize| body[inst.args[index]].ty;
        let all_legal = || is_legal_type(ty) && inst.args.iter().all(|&arg| is_legal_type(body[arg].ty));
        // Elements that fill their own registers gain nothing from staying together.
        let shares_registers = || is_legal_type(ty) && (!ty.is_vector() || ty.scalar().bits() < 32);
        match inst.op {
            Op::Binary(And | Or | Xor) | Op::Freeze => shares_registers(),
            Op::Select => shares_registers() && !arg_ty(0).is_vector(),
            Op::Binary(_) | Op::FNeg if ty.is_vector() => {
                ty.elements() == 2 && self.is_packed(inst.op, ty.scalar())
            }
            Op::Binary(Add | Sub | Mul | Shl | LShr | AShr) => is_number(ty),
            Op::Binary(FAdd | FSub | FMul) | Op::FNeg => self.computes_in(ty),
            Op::ICmp(_) => {
                matches!(arg_ty(0), Type::Int(_) | Type::Ptr(_)) && (2..=64).contains(&arg_ty(0).bits())
            }
            Op::FCmp(_) => self.computes_in(arg_ty(0)),
            Op::Cast(cast) => {
                is_legal_cast(cast, arg_ty(0), ty) || self.converts_directly(cast, arg_ty(0), ty)
            }
            Op::PtrAdd => matches!(ty, Type::Ptr(_)) && ty.bits() <= 64,
            Op::Phi => is_legal_type(ty),
            Op::ExtractElement | Op::InsertElement => {
                let index = inst.args[inst.args.len() - 1];
                // A constant index is resolved through the instructions that made the vector.
                !matches!(body[index].op, Op::Const(_) | Op::Undef | Op::Poison)
                    && body[index].ty == Type::I32
                    && is_legal_type(arg_ty(0))
                    && !self.prefers_selects(body, inst)
            }
            Op::ExtractValue => {
                inst.args.len() == 2 && is_opaque_result(body, inst.args[0]) && is_legal_type(ty)
            }
            Op::Alloca { .. } => ty == Type::Ptr(space::PRIVATE) && arg_ty(0) == Type::I32,
            Op::Load(access) => self.is_legal_access(ty, arg_ty(0), access, Some(inst.flags)),
            Op::Store(access) => self.is_legal_access(arg_ty(1), arg_ty(0), access, None),
            Op::Intrinsic(intrinsic) => self.is_legal_intrinsic(body, inst, intrinsic),
            Op::Switch => all_legal(),
            Op::Ret => inst.args.is_empty(),
            Op::Br | Op::CondBr | Op::Unreachable | Op::Fence(_) | Op::Native(_) => true,
            _ => false,
        }
    }

    #[inline(never)]
    fn is_legal_intrinsic(&self, body: &Body, inst: &Inst, intrinsic: Intrinsic) -> bool {
        use Intrinsic as I;
        let ty = inst.ty;
        if ty.is_vector() && self.is_packed(inst.op, ty.scalar()) {
            return ty.elements() == 2;
        }
        match intrinsic {
            I::SMIN | I::SMAX | I::UMIN | I::UMAX | I::ABS => is_number(ty),
            I::CTPOP => ty == Type::I32 || ty == Type::I64,
            I::BITREVERSE | I::BSWAP | I::FSHR => ty == Type::I32,
            I::UADD_SAT | I::USUB_SAT | I::SADD_SAT | I::SSUB_SAT => {
                matches!(ty, Type::I16 | Type::I32) && self.can.saturate
            }
            I::FABS | I::COPYSIGN | I::FMA | I::FMULADD | I::MINNUM | I::MAXNUM | I::CANONICALIZE => {
                self.computes_in(ty)
            }
            I::LDEXP => self.computes_in(ty) && body[inst.args[1]].ty == Type::I32,
            I::FLOOR | I::CEIL | I::TRUNC | I::RINT => {
                self.computes_in(ty) && (ty != Type::F64 || self.can.round_f64)
            }
            I::AMDGCN_WQM_VOTE => body.as_const(inst.args[0]).is_none(),
            I::MINIMUM | I::MAXIMUM => self.computes_in(ty) && self.can.minimum,
            _ => {
                let takes = |ty: Type| is_legal_type(ty) || ty.is_aggregate();
                is_target_specific(intrinsic, ty)
                    && takes(ty)
                    && inst.args.iter().all(|&arg| is_legal_type(body[arg].ty))
            }
        }
    }
}

/// True for an aggregate that a placed instruction returns.
pub fn is_opaque_result(body: &Body, value: Value) -> bool {
    body[value].block.is_some()
}

fn is_legal_cast(cast: Cast, from: Type, to: Type) -> bool {
    let is_scalar = |ty: Type| !ty.is_vector() && ty.bits() <= 64;
    let is_wide_float = |ty: Type| ty == Type::F32 || ty == Type::F64;
    match cast {
        Cast::Bitcast => is_legal_type(from) && is_legal_type(to),
        Cast::Trunc | Cast::ZExt | Cast::SExt => is_scalar(from) && is_scalar(to),
        Cast::PtrToInt | Cast::IntToPtr => is_scalar(from) && is_scalar(to) && from.bits() == to.bits(),
        Cast::PtrToAddr => false,
        Cast::FpExt => matches!((from, to), (Type::F16, Type::F32) | (Type::F32, Type::F64)),
        Cast::FpTrunc => matches!((from, to), (Type::F32, Type::F16) | (Type::F64, Type::F32)),
        Cast::FpToUi | Cast::FpToSi => is_wide_float(from) && to == Type::I32,
        Cast::UiToFp | Cast::SiToFp => from == Type::I32 && is_wide_float(to),
        Cast::AddrSpace => {
            matches!((from, to), (Type::Ptr(from), Type::Ptr(to)) if is_flat_addressed(from) && is_flat_addressed(to))
        }
    }
}
