//! Sorts the intrinsics that are not legal to their expansions.

use wavec_analysis::intrinsics::{Intrinsic, Properties};
use wavec_analysis::ir::{
    Args, BinOp, CallingConvention, Cast, FloatPredicate, Inst, Op, RmwOp, Type, Value, space,
};
use wavec_analysis::spelling::Keyword;
use wavec_isa::Feature;

use super::Expander;
use super::memory::wave_atomics::wave_reduction;
use crate::context::Os;

/// Without an operating system, the kernel arguments start with the sizes of the grid.
const GROUP_SIZE_OFFSET: u32 = 24;
const WORKGROUP_BARRIER: i32 = -1;
const CLUSTER_BARRIER: i32 = -3;

/// True if the intrinsic moves bits between lanes, whatever their type.
fn moves_bits(intrinsic: Intrinsic) -> bool {
    use Intrinsic as I;
    matches!(
        intrinsic,
        I::AMDGCN_READLANE
            | I::AMDGCN_READFIRSTLANE
            | I::AMDGCN_WRITELANE
            | I::AMDGCN_UPDATE_DPP
            | I::AMDGCN_MOV_DPP
            | I::AMDGCN_MOV_DPP8
            | I::AMDGCN_PERMLANE16
            | I::AMDGCN_PERMLANEX16
            | I::AMDGCN_PERMLANE64
            | I::AMDGCN_SET_INACTIVE
    )
}

/// True if selection knows the intrinsic with this result type, and nothing here rewrites it.
#[inline]
pub fn is_target_specific(intrinsic: Intrinsic, ty: Type) -> bool {
    use Intrinsic as I;
    match intrinsic {
        _ if wave_reduction(intrinsic).is_some() => false,
        _ if moves_bits(intrinsic) => ty == Type::I32 || ty == Type::F32,
        I::AMDGCN_IS_SHARED
        | I::AMDGCN_IS_PRIVATE
        | I::AMDGCN_ADDRSPACECAST_NONNULL
        | I::AMDGCN_MAKE_BUFFER_RSRC
        | I::AMDGCN_FDIV_FAST
        | I::AMDGCN_RSQ_CLAMP
        | I::AMDGCN_S_CLUSTER_BARRIER
        | I::AMDGCN_GLOBAL_ATOMIC_FMIN_NUM
        | I::AMDGCN_GLOBAL_ATOMIC_FMAX_NUM
        | I::AMDGCN_FLAT_ATOMIC_FMIN_NUM
        | I::AMDGCN_FLAT_ATOMIC_FMAX_NUM
        | I::R600_READ_LOCAL_SIZE_X
        | I::R600_READ_LOCAL_SIZE_Y
        | I::R600_READ_LOCAL_SIZE_Z
        | I::AMDGCN_WAVEFRONTSIZE => false,
        I::AMDGCN_MUL_U24 | I::AMDGCN_MUL_I24 => ty == Type::I32,
        I::TRAP
        | I::DEBUGTRAP
        | I::UBSANTRAP
        | I::PREFETCH
        | I::READCYCLECOUNTER
        | I::READSTEADYCOUNTER
        | I::READ_REGISTER
        | I::READ_VOLATILE_REGISTER
        | I::WRITE_REGISTER
        | I::RETURNADDRESS
        | I::FRAMEADDRESS
        | I::STACKSAVE
        | I::STACKRESTORE => true,
        _ => intrinsic.name().starts_with("llvm.amdgcn."),
    }
}

/// The operation that `llvm.experimental.constrained.NAME` does.
fn unconstrained(name: &str) -> Option<Op> {
    Some(match name {
        "fadd" => Op::Binary(BinOp::FAdd),
        "fsub" => Op::Binary(BinOp::FSub),
        "fmul" => Op::Binary(BinOp::FMul),
        "fdiv" => Op::Binary(BinOp::FDiv),
        "frem" => Op::Binary(BinOp::FRem),
        "fpext" => Op::Cast(Cast::FpExt),
        "fptrunc" => Op::Cast(Cast::FpTrunc),
        "fptosi" => Op::Cast(Cast::FpToSi),
        "fptoui" => Op::Cast(Cast::FpToUi),
        "sitofp" => Op::Cast(Cast::SiToFp),
        "uitofp" => Op::Cast(Cast::UiToFp),
        _ => Op::Intrinsic(Intrinsic::from_name(&format!("llvm.{name}"))?),
    })
}

impl Expander<'_> {
    pub(super) fn lower_intrinsic(&self, inst: &Inst, intrinsic: Intrinsic) -> Value {
        use Intrinsic as I;
        let (ty, args) = (inst.ty, &inst.args[..]);
        match intrinsic {
            I::ASSUME
            | I::LIFETIME_START
            | I::LIFETIME_END
            | I::INVARIANT_START
            | I::INVARIANT_END
            | I::DONOTHING
            | I::VA_END
            | I::SIDEEFFECT
            | I::FAKE_USE
            | I::PSEUDOPROBE
            | I::VAR_ANNOTATION
            | I::CODEVIEW_ANNOTATION
            | I::DBG_VALUE
            | I::DBG_DECLARE
            | I::DBG_ASSIGN
            | I::DBG_LABEL
            | I::EXPERIMENTAL_NOALIAS_SCOPE_DECL
            | I::EXPERIMENTAL_CONVERGENCE_ANCHOR
            | I::EXPERIMENTAL_CONVERGENCE_ENTRY
            | I::EXPERIMENTAL_CONVERGENCE_LOOP => self.poison(ty),
            I::EXPECT
            | I::EXPECT_WITH_PROBABILITY
            | I::ANNOTATION
            | I::PTR_ANNOTATION
            | I::SSA_COPY
            | I::AMDGCN_WQM_VOTE
            | I::LAUNDER_INVARIANT_GROUP
            | I::STRIP_INVARIANT_GROUP => args[0],
            I::ARITHMETIC_FENCE => self.emit(Op::Freeze, ty, args),
            I::IS_CONSTANT => self.bits(ty, self.as_const(args[0]).is_some().into()),
            I::ALLOW_RUNTIME_CHECK | I::ALLOW_UBSAN_CHECK | I::EXPERIMENTAL_WIDENABLE_CONDITION => {
                self.bits(ty, 1)
            }
            I::OBJECTSIZE => self.number(ty, if self.as_const(args[1]) == Some(1) { 0 } else { -1 }),
            I::MEMCPY | I::MEMCPY_INLINE => self.lower_memcpy(inst, false),
            I::MEMMOVE => self.lower_memcpy(inst, true),
            I::MEMSET | I::MEMSET_INLINE => self.lower_memset(inst),
            I::MASKED_LOAD | I::MASKED_GATHER => self.masked_access(inst, true),
            I::MASKED_STORE | I::MASKED_SCATTER => self.masked_access(inst, false),
            I::CONVERT_FROM_FP16 => self.fpext(self.bitcast(args[0], Type::F16), ty),
            I::CONVERT_TO_FP16 => self.as_int(self.fptrunc(args[0], Type::F16)),
            I::PTRMASK if !ty.is_vector() => self.mask_pointer(args[0], args[1]),
            I::AMDGCN_IS_SHARED => self.is_in_space(args[0], space::LDS),
            I::AMDGCN_IS_PRIVATE => self.is_in_space(args[0], space::PRIVATE),
            I::AMDGCN_ADDRSPACECAST_NONNULL => self.cast_space(args[0], ty, true),
            I::AMDGCN_MAKE_BUFFER_RSRC => self.make_resource(inst),
            I::VA_START | I::VA_COPY => self.start_variadic_list(inst),
            I::AMDGCN_S_CLUSTER_BARRIER if self.target.has(Feature::Clusters) => {
                // The first wave to reach its workgroup's barrier speaks for the workgroup.
                let is_first = self.call(
                    I::AMDGCN_S_BARRIER_SIGNAL_ISFIRST,
                    Type::I1,
                    &[self.number(Type::I32, WORKGROUP_BARRIER)],
                );
                let wait =
                    |barrier| self.call(I::AMDGCN_S_BARRIER_WAIT, ty, &[self.number(Type::I16, barrier)]);
                wait(WORKGROUP_BARRIER);
                let signal =
                    || self.call(I::AMDGCN_S_BARRIER_SIGNAL, ty, &[self.number(Type::I32, CLUSTER_BARRIER)]);
                self.when(is_first, self.void(), signal);
                wait(CLUSTER_BARRIER)
            }
            I::AMDGCN_FDIV_FAST => self.divide_fast(args[0], args[1]),
            I::AMDGCN_RSQ_CLAMP if ty == Type::F32 || ty == Type::F64 => {
                let largest = self.number(ty, if ty == Type::F32 { f32::MAX.into() } else { f64::MAX });
                let below = self.call(I::MINNUM, ty, &[self.unary(I::AMDGCN_RSQ, args[0]), largest]);
                self.call(I::MAXNUM, ty, &[below, self.fneg(largest)])
            }
            I::AMDGCN_MUL_U24 | I::AMDGCN_MUL_I24 if ty == Type::I64 => {
                let factor =
                    |arg| self.resize(self.trunc(arg, Type::Int(24)), ty, intrinsic == I::AMDGCN_MUL_I24);
                self.mul(factor(args[0]), factor(args[1]))
            }
            I::AMDGCN_GLOBAL_ATOMIC_FMIN_NUM | I::AMDGCN_FLAT_ATOMIC_FMIN_NUM => {
                self.bare_atomic(inst, RmwOp::FMin)
            }
            I::AMDGCN_GLOBAL_ATOMIC_FMAX_NUM | I::AMDGCN_FLAT_ATOMIC_FMAX_NUM => {
                self.bare_atomic(inst, RmwOp::FMax)
            }
            I::AMDGCN_LOAD_TO_LDS if self.space(args[0]) == space::BUFFER_FAT_POINTER => {
                let args = [
                    self.part(args[0], 0),
                    args[1],
                    args[2],
                    self.part(args[0], 1),
                    self.i32(0),
                    args[3],
                    args[4],
                ];
                self.call(I::AMDGCN_RAW_PTR_BUFFER_LOAD_LDS, ty, &args)
            }
            I::R600_READ_LOCAL_SIZE_X | I::R600_READ_LOCAL_SIZE_Y | I::R600_READ_LOCAL_SIZE_Z
                if self.context.os == Os::Unknown
                    && self.signature.convention == CallingConvention::Kernel =>
            {
                let axis = u32::from(intrinsic.0 - I::R600_READ_LOCAL_SIZE_X.0);
                self.load(ty, self.kernarg_place(GROUP_SIZE_OFFSET + 4 * axis))
            }
            _ if let Some(result) = self.mode_intrinsic(inst, intrinsic) => result,
            I::AMDGCN_WAVEFRONTSIZE => self.i32(self.target.wave_size()),
            _ if let Some(op) = wave_reduction(intrinsic)
                && ty.scalar().bits() <= 64 =>
            {
                self.reduce_wave(op, args[0])
            }
            _ if moves_bits(intrinsic) && ty.bits() > 0 => self.word_by_word(inst, intrinsic),
            _ if is_target_specific(intrinsic, ty) => self.place_whole(inst),
            _ => self.lower_arithmetic(inst, intrinsic).unwrap_or_else(|| self.refuse_inst(inst)),
        }
    }

    fn lower_arithmetic(&self, inst: &Inst, intrinsic: Intrinsic) -> Option<Value> {
        let first = inst.args.first().map_or(Type::Void, |&arg| self.ty(arg));
        if let Some(name) = intrinsic.name().strip_prefix("llvm.experimental.constrained.") {
            // The hardware rounds as the mode register says, and its exceptions do not trap.
            let op = match self.op(*inst.args.get(2).unwrap_or(inst.args.first()?)) {
                Op::Metadata(predicate) if name.starts_with("fcmp") => {
                    Op::FCmp(FloatPredicate::from_keyword(predicate.get())?)
                }
                _ => unconstrained(name)?,
            };
            let args: Args =
                inst.args.iter().copied().filter(|&arg| self.ty(arg) != Type::Metadata).collect();
            return Some(self.like(inst, op, inst.ty, &args));
        }
        if !inst.ty.is_vector() && !inst.args.iter().any(|&arg| self.ty(arg).is_vector()) {
            let result = if first.is_int() { self.integer_intrinsic(inst, intrinsic) } else { None };
            return result.or_else(|| self.float_intrinsic(inst, intrinsic));
        }
        if let Some(result) = self.vector_intrinsic(inst, intrinsic) {
            return Some(result);
        }
        let family = intrinsic.name().split('.').nth(1)?;
        let is_by_element =
            first.is_vector() && !matches!(family, "vector" | "experimental" | "matrix" | "vp" | "masked");
        match inst.ty {
            _ if !is_by_element || intrinsic.has(Properties::WRITES) => None,
            Type::Vector(_, len) if len == first.elements() => Some(self.scalarize(inst)),
            ty if ty.is_aggregate() => Some(self.scalarize_members(inst)),
            _ => None,
        }
    }

    fn word_by_word(&self, inst: &Inst, intrinsic: Intrinsic) -> Value {
        use Intrinsic as I;
        let data: &[usize] = match intrinsic {
            I::AMDGCN_WRITELANE => &[0, 2],
            I::AMDGCN_UPDATE_DPP | I::AMDGCN_PERMLANE16 | I::AMDGCN_PERMLANEX16 | I::AMDGCN_SET_INACTIVE => {
                &[0, 1]
            }
            _ => &[0],
        };
        let words: Vec<Args> = data.iter().map(|&index| self.words(inst.args[index])).collect();
        let word = |at: usize| {
            let mut args = inst.args.clone();
            data.iter().zip(&words).for_each(|(&index, words)| args[index] = words[at]);
            self.like(inst, inst.op, Type::I32, &args)
        };
        self.unwords(inst.ty, &(0..words[0].len()).map(word).collect::<Args>())
    }
}
