//! Atomic operations that no instruction does, or that none does on every kind of memory.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::IntPredicate::*;
use wavec_analysis::ir::{Access, BinOp, Flags, Inst, Op, Ordering, RmwOp, Scope, Type, Value, space};
use wavec_isa::{Feature, Op as Machine};

use super::access::Place;
use crate::expand::Expander;

impl Expander<'_> {
    pub fn lower_atomic(&self, inst: &Inst) -> Value {
        let (Op::AtomicRmw(_, access) | Op::CmpXchg(access, _)) = inst.op else {
            return self.refuse_inst(inst);
        };
        let (pointer, ty) = (inst.args[0], self.ty(inst.args[1]));
        let (space, size) = (self.space(pointer), ty.store_size());
        if space == space::PRIVATE {
            return self.without_atomicity(inst, pointer, access);
        }
        if !matches!(ty.bits(), 8 | 16 | 32 | 64)
            || access.align() < size
            || self.width(pointer) > 64 && space != space::BUFFER_FAT_POINTER
        {
            let message = format!(
                "an atomic operation on `{ty}` with an alignment of {} in address space {space} is not supported",
                access.align()
            );
            return self.refuse(message, inst.ty);
        }
        let excluded = inst.notes.map_or(0, |notes| notes.excluded_spaces);
        if space == space::FLAT && size == 8 && excluded & 1 << space::PRIVATE == 0 {
            // The hardware drops a 64-bit flat atomic that turns out to be private.
            let private = || {
                self.without_atomicity(
                    inst,
                    self.cast_space(pointer, Type::Ptr(space::PRIVATE), true),
                    access,
                )
            };
            return self.branch(self.is_in_space(pointer, space::PRIVATE), private, || {
                self.shared_atomic(inst, access)
            });
        }
        self.shared_atomic(inst, access)
    }

    /// An intrinsic that names an atomic instruction, and orders nothing.
    pub fn bare_atomic(&self, inst: &Inst, op: RmwOp) -> Value {
        let access = Access {
            ordering: Ordering::Monotonic,
            scope: Scope::SingleThread,
            ..Access::aligned(inst.ty.align())
        };
        self.place_whole(&Inst { op: Op::AtomicRmw(op, access), ..inst.clone() })
    }

    fn without_atomicity(&self, inst: &Inst, pointer: Value, access: Access) -> Value {
        let place = Place::new(pointer, Access { ordering: Ordering::NotAtomic, ..access }, Flags::empty());
        let old = self.load(self.ty(inst.args[1]), place);
        if let Op::AtomicRmw(op, _) = inst.op {
            self.store(self.combine(op, old, inst.args[1]), place);
            return old;
        }
        let matches = self.icmp(Eq, old, inst.args[1]);
        self.store(self.select(matches, inst.args[2], old), place);
        self.bundle(inst.ty, &[old, matches])
    }

    fn shared_atomic(&self, inst: &Inst, access: Access) -> Value {
        let (pointer, operand) = (inst.args[0], inst.args[1]);
        let ty = self.ty(operand);
        match inst.op {
            _ if ty.bits() < 32 => self.within_word(inst, access),
            Op::AtomicRmw(op, _) if self.has_atomic(inst, op, access) => self.native_atomic(inst, op, access),
            Op::AtomicRmw(op, _) => {
                let change = |old| self.as_int(self.combine(op, self.bitcast(old, ty), operand));
                self.bitcast(self.retry(pointer, Type::Int(ty.bits()), access, change), ty)
            }
            _ => {
                let (old, matches) =
                    self.exchange(inst.op, pointer, self.as_int(operand), self.as_int(inst.args[2]));
                self.bundle(inst.ty, &[self.bitcast(old, ty), matches])
            }
        }
    }

    fn native_atomic(&self, inst: &Inst, op: RmwOp, access: Access) -> Value {
        let (pointer, mut operand) = (inst.args[0], inst.args[1]);
        if op == RmwOp::Xchg || inst.ty.elements() == 1 && inst.ty.is_vector() {
            operand = self.bitcast(
                operand,
                if op == RmwOp::Xchg { Type::Int(inst.ty.bits()) } else { inst.ty.scalar() },
            );
        }
        let ty = self.ty(operand);
        let old = match buffer_atomic(op) {
            Some(intrinsic) if self.space(pointer) == space::BUFFER_FAT_POINTER => self.through_buffer(
                intrinsic,
                ty,
                &[operand],
                pointer,
                Place::new(pointer, access, inst.flags),
            ),
            _ => self.place(Inst { ty, args: [pointer, operand][..].into(), ..inst.clone() }),
        };
        self.bitcast(old, inst.ty)
    }

    /// A `cmpxchg` of integers: the old value, and whether it was the expected one.
    pub fn exchange(&self, op: Op, pointer: Value, expected: Value, new: Value) -> (Value, Value) {
        let ty = self.ty(expected);
        let old = match op {
            Op::CmpXchg(access, failure) if self.space(pointer) == space::BUFFER_FAT_POINTER => {
                let ordering = access.ordering.with_failure(failure);
                let place = Place::new(pointer, Access { ordering, ..access }, Flags::empty());
                self.through_buffer(
                    Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_CMPSWAP,
                    ty,
                    &[new, expected],
                    pointer,
                    place,
                )
            }
            _ => self.part(
                self.raw(op, Type::structure(None, vec![ty, Type::I1], false), &[pointer, expected, new]),
                0,
            ),
        };
        (old, self.icmp(Eq, old, expected))
    }

    pub fn first_guess(&self, pointer: Value, ty: Type, access: Access) -> Value {
        self.load(ty, Place::new(pointer, Access::aligned(access.align()), Flags::empty()))
    }

    /// Tries to swap in the changed value until nothing came between. The result is the old value.
    fn retry(&self, pointer: Value, ty: Type, access: Access, change: impl FnOnce(Value) -> Value) -> Value {
        let [old] = self.repeat([self.first_guess(pointer, ty, access)], |[guess]| {
            let (old, matches) = self.exchange(swap_like(access), pointer, guess, change(guess));
            ([old], self.not(matches))
        });
        old
    }

    /// Works on the word that holds the byte or half.
    fn within_word(&self, inst: &Inst, access: Access) -> Value {
        let (mut pointer, operand, mut shift) = (inst.args[0], inst.args[1], self.i32(0));
        let (ty, narrow) = (self.ty(operand), Type::Int(self.width(operand)));
        if access.align() < 4 {
            shift = self.shl(self.and(self.words(pointer)[0], 3), 3);
            pointer = self
                .mask_pointer(pointer, self.number(Type::Int(space::index_bits(self.space(pointer))), -4));
        }
        let access = Access { align_log2: access.align_log2.max(2), ..access };
        let others = self.not(self.shl(self.i32((1 << ty.bits()) - 1), shift));
        let insert = |value| self.shl(self.zext(self.as_int(value), Type::I32), shift);
        let extract = |word| self.bitcast(self.trunc(self.lshr(word, shift), narrow), ty);
        match inst.op {
            Op::AtomicRmw(op @ (RmwOp::And | RmwOp::Or | RmwOp::Xor), _) => {
                let operand =
                    if op == RmwOp::And { self.or(insert(operand), others) } else { insert(operand) };
                extract(self.like(inst, Op::AtomicRmw(op, access), Type::I32, &[pointer, operand]))
            }
            Op::AtomicRmw(op, _) => extract(self.retry(pointer, Type::I32, access, |old| {
                self.or(self.and(old, others), insert(self.combine(op, extract(old), operand)))
            })),
            Op::CmpXchg(_, on_failure) => {
                // Only a change in the rest of the word is a reason to try again.
                let [word] = self.repeat([self.first_guess(pointer, Type::I32, access)], |[guess]| {
                    let rest = self.and(guess, others);
                    let (expected, new) =
                        (self.or(rest, insert(operand)), self.or(rest, insert(inst.args[2])));
                    let (old, _) = self.exchange(Op::CmpXchg(access, on_failure), pointer, expected, new);
                    ([old], self.icmp(Ne, self.and(old, others), rest))
                });
                let old = extract(word);
                self.bundle(inst.ty, &[old, self.icmp(Eq, old, operand)])
            }
            _ => self.refuse_inst(inst),
        }
    }

    /// What the operation leaves in memory.
    pub fn combine(&self, op: RmwOp, old: Value, operand: Value) -> Value {
        let call = |intrinsic| self.call(intrinsic, self.ty(old), &[old, operand]);
        match op {
            RmwOp::Xchg => operand,
            RmwOp::Add => self.add(old, operand),
            RmwOp::Sub => self.sub(old, operand),
            RmwOp::And => self.and(old, operand),
            RmwOp::Nand => self.not(self.and(old, operand)),
            RmwOp::Or => self.or(old, operand),
            RmwOp::Xor => self.xor(old, operand),
            RmwOp::Max => call(Intrinsic::SMAX),
            RmwOp::Min => call(Intrinsic::SMIN),
            RmwOp::UMax => call(Intrinsic::UMAX),
            RmwOp::UMin => call(Intrinsic::UMIN),
            RmwOp::FAdd => self.binary(BinOp::FAdd, old, operand),
            RmwOp::FSub => self.binary(BinOp::FSub, old, operand),
            RmwOp::FMax => call(Intrinsic::MAXNUM),
            RmwOp::FMin => call(Intrinsic::MINNUM),
            RmwOp::FMaximum => call(Intrinsic::MAXIMUM),
            RmwOp::FMinimum => call(Intrinsic::MINIMUM),
            RmwOp::UIncWrap => self.select(self.icmp(Uge, old, operand), 0, self.add(old, 1)),
            RmwOp::UDecWrap => {
                let less = self.add(old, -1);
                self.select(self.icmp(Uge, less, operand), operand, less)
            }
            RmwOp::USubCond => self.select(self.icmp(Uge, old, operand), self.sub(old, operand), old),
            RmwOp::USubSat => call(Intrinsic::USUB_SAT),
        }
    }

    /// True if one instruction does the operation correctly on whatever memory the pointer may reach.
    pub fn has_atomic(&self, inst: &Inst, op: RmwOp, access: Access) -> bool {
        let (space, ty) = (self.space(inst.args[0]), inst.ty);
        let in_lds = matches!(space, space::LDS | space::REGION);
        if !self.has_atomic_instruction(op, ty, space) {
            return false;
        }
        if in_lds || matches!(op, RmwOp::Xchg | RmwOp::Add) {
            return true;
        }
        // PCIe carries only swaps and sums, and fine-grained memory lacks float operations.
        let is_unsafe =
            self.signature.attributes.string("amdgpu-unsafe-fp-atomics") == Some("true") && !ty.is_int();
        let is_coarse = inst.flags.contains(Flags::NO_FINE_GRAINED_MEMORY) || is_unsafe;
        let is_local = inst.flags.contains(Flags::NO_REMOTE_MEMORY);
        let agent_works = self.target.has(Feature::AgentScopeFineGrainedRemoteMemoryAtomics);
        let reaches = is_coarse
            || self.target.has(Feature::EmulatedSystemScopeAtomics)
            || agent_works && (access.scope < Scope::System || is_local)
            || ty.is_int() && is_local;
        let flushes_wrongly = op == RmwOp::FAdd
            && ty == Type::F32
            && !self.target.has(Feature::MemoryAtomicFaddF32DenormalSupport)
            && self.context.float_mode.f32_denormals
            && !inst.flags.contains(Flags::IGNORE_DENORMAL_MODE)
            && !is_unsafe;
        reaches && !flushes_wrongly
    }

    fn has_atomic_instruction(&self, op: RmwOp, ty: Type, space: u32) -> bool {
        use Feature::*;
        let (has, supports) = (|feature| self.target.has(feature), |op| self.target.supports(op));
        let in_lds = matches!(space, space::LDS | space::REGION);
        let (is_flat, is_unused) = (space == space::FLAT, !self.is_result_used());
        let pair = (ty.elements() == 2).then(|| ty.scalar());
        match (op, ty, pair) {
            (RmwOp::Nand | RmwOp::FSub | RmwOp::FMaximum | RmwOp::FMinimum, ..) => false,
            (RmwOp::USubCond, ..) => ty == Type::I32 && supports(Machine::DS_COND_SUB_U32),
            (RmwOp::USubSat, ..) if in_lds || is_flat => {
                ty == Type::I32 && supports(Machine::DS_SUB_CLAMP_U32)
            }
            (RmwOp::USubSat, ..) => ty == Type::I32 && supports(Machine::BUFFER_ATOMIC_CSUB_U32),
            (RmwOp::FAdd, Type::F32, _) if in_lds => supports(Machine::DS_ADD_F32),
            (RmwOp::FAdd, Type::F64, _) if in_lds => supports(Machine::DS_ADD_F64),
            (RmwOp::FAdd, _, Some(Type::F16 | Type::BF16)) if in_lds => has(AtomicDsPkAdd16Insts),
            (RmwOp::FAdd, Type::F32, _) if is_flat => has(FlatAtomicFaddF32Inst),
            (RmwOp::FAdd, Type::F32, _) => has(AtomicFaddRtnInsts) || is_unused && has(AtomicFaddNoRtnInsts),
            (RmwOp::FAdd, Type::F64, _) => has(FlatBufferGlobalFaddF64Inst),
            (RmwOp::FAdd, _, Some(Type::F16 | Type::BF16)) if is_flat => has(AtomicFlatPkAdd16Insts),
            (RmwOp::FAdd, _, Some(Type::F16)) => {
                has(AtomicBufferGlobalPkAddF16Insts) || is_unused && has(AtomicBufferGlobalPkAddF16NoRtnInsts)
            }
            (RmwOp::FAdd, _, Some(Type::BF16)) if space == space::BUFFER_FAT_POINTER => {
                has(AtomicBufferPkAddBf16Inst)
            }
            (RmwOp::FAdd, _, Some(Type::BF16)) => has(AtomicGlobalPkAddBf16Inst),
            (RmwOp::FMin | RmwOp::FMax, Type::F32 | Type::F64, _) if in_lds => true,
            (RmwOp::FMin | RmwOp::FMax, Type::F32, _) => {
                has(if is_flat { AtomicFminFmaxFlatF32 } else { AtomicFminFmaxGlobalF32 })
            }
            (RmwOp::FMin | RmwOp::FMax, Type::F64, _) => {
                has(if is_flat { AtomicFminFmaxFlatF64 } else { AtomicFminFmaxGlobalF64 })
            }
            (RmwOp::FAdd | RmwOp::FMin | RmwOp::FMax, ..) => false,
            _ => true,
        }
    }
}

/// The `cmpxchg` that orders as an `atomicrmw` with this access does.
pub fn swap_like(access: Access) -> Op {
    let on_failure = match access.ordering {
        Ordering::Release => Ordering::Monotonic,
        Ordering::AcqRel => Ordering::Acquire,
        other => other,
    };
    Op::CmpXchg(access, on_failure)
}

fn buffer_atomic(op: RmwOp) -> Option<Intrinsic> {
    Some(match op {
        RmwOp::Xchg => Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_SWAP,
        RmwOp::Add => Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_ADD,
        RmwOp::Sub => Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_SUB,
        RmwOp::And => Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_AND,
        RmwOp::Or => Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_OR,
        RmwOp::Xor => Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_XOR,
        RmwOp::Max => Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_SMAX,
        RmwOp::Min => Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_SMIN,
        RmwOp::UMax => Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_UMAX,
        RmwOp::UMin => Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_UMIN,
        RmwOp::FAdd => Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_FADD,
        RmwOp::FMax => Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_FMAX,
        RmwOp::FMin => Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_FMIN,
        RmwOp::UIncWrap => Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_INC,
        RmwOp::UDecWrap => Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_DEC,
        RmwOp::USubCond => Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_COND_SUB_U32,
        RmwOp::USubSat => Intrinsic::AMDGCN_RAW_PTR_BUFFER_ATOMIC_SUB_CLAMP_U32,
        RmwOp::Nand | RmwOp::FSub | RmwOp::FMaximum | RmwOp::FMinimum => return None,
    })
}
