//! The modern meaning of old intrinsic names and signatures.

use super::function::Lowerer;
use super::notes::edit_notes;
use crate::intrinsics::Intrinsic;
use crate::ir::{Access, Args, Cast, Flags, Inst, Op, Ordering, RmwOp, Scope, Type, Value, space};
use crate::verify;

#[derive(Clone, Copy)]
pub(super) enum Upgrade {
    /// The name has another prefix now.
    Renamed(&'static str),
    /// `(pointer, value, ordering?, scope?, volatile?)` is an `atomicrmw` now.
    Atomic(RmwOp),
    /// A barrier that also orders memory within the workgroup.
    Barrier,
    LaneIndex,
    /// The argument with this index is gone.
    Dropped(usize),
    /// The arguments after the given ones have these constant values.
    Padded(&'static [(Type, u64)]),
    /// The `i32` argument with this index is an `i64` now.
    Widened(usize),
}
use Upgrade::*;

const FALSE: (Type, u64) = (Type::I1, 0);

/// The old name without `llvm.`, the old number of parameters if that tells it from the new, and the meaning.
const UPGRADES: &[(&str, Option<usize>, Upgrade)] = &[
    ("AMDGPU.barrier.global", Some(0), Barrier),
    ("AMDGPU.barrier.local", Some(0), Barrier),
    ("SI.tid", Some(0), LaneIndex),
    ("r600.read.tidig", None, Renamed("amdgcn.workitem.id")),
    ("r600.read.tgid", None, Renamed("amdgcn.workgroup.id")),
    ("amdgcn.alignbit", None, Renamed("fshr")),
    ("amdgcn.ldexp", None, Renamed("ldexp")),
    ("amdgcn.atomic.inc", None, Atomic(RmwOp::UIncWrap)),
    ("amdgcn.atomic.dec", None, Atomic(RmwOp::UDecWrap)),
    ("amdgcn.atomic.cond.sub", None, Atomic(RmwOp::USubCond)),
    ("amdgcn.global.atomic.csub", None, Atomic(RmwOp::USubSat)),
    ("amdgcn.ds.fadd", None, Atomic(RmwOp::FAdd)),
    ("amdgcn.ds.fmin", None, Atomic(RmwOp::FMin)),
    ("amdgcn.ds.fmax", None, Atomic(RmwOp::FMax)),
    ("amdgcn.global.atomic.fadd", None, Atomic(RmwOp::FAdd)),
    ("amdgcn.global.atomic.fmin", None, Atomic(RmwOp::FMin)),
    ("amdgcn.global.atomic.fmax", None, Atomic(RmwOp::FMax)),
    ("amdgcn.flat.atomic.fadd", None, Atomic(RmwOp::FAdd)),
    ("amdgcn.flat.atomic.fmin", None, Atomic(RmwOp::FMin)),
    ("amdgcn.flat.atomic.fmax", None, Atomic(RmwOp::FMax)),
    ("amdgcn.make.buffer.rsrc", Some(4), Widened(2)),
    ("amdgcn.wmma.i32.16x16x64.iu8", Some(7), Padded(&[FALSE])),
    ("amdgcn.swmmac.i32.16x16x128.iu8", Some(8), Padded(&[FALSE])),
    ("lifetime", Some(2), Dropped(0)),
    ("memcpy", Some(5), Dropped(3)),
    ("memmove", Some(5), Dropped(3)),
    ("memset", Some(5), Dropped(3)),
    ("masked.load", Some(4), Dropped(1)),
    ("masked.gather", Some(4), Dropped(1)),
    ("masked.store", Some(4), Dropped(2)),
    ("masked.scatter", Some(4), Dropped(2)),
    ("ctlz", Some(1), Padded(&[FALSE])),
    ("cttz", Some(1), Padded(&[FALSE])),
    ("objectsize", Some(2), Padded(&[FALSE, FALSE])),
    ("objectsize", Some(3), Padded(&[FALSE])),
    ("prefetch", Some(3), Padded(&[(Type::I32, 1)])),
    ("var.annotation", Some(4), Padded(&[(Type::Ptr(0), 0)])),
    ("ptr.annotation", Some(4), Padded(&[(Type::Ptr(0), 0)])),
    ("flt.rounds", None, Renamed("get.rounding")),
    ("invariant.group.barrier", None, Renamed("launder.invariant.group")),
    ("experimental.stepvector", None, Renamed("stepvector")),
    ("experimental.vector.reduce.v2", None, Renamed("vector.reduce")),
    ("experimental.vector", None, Renamed("vector")),
];

/// An upgrade, and the intrinsic that it leads to if it leads to one.
pub(super) type Found = (Upgrade, Option<Intrinsic>);

/// The rows for this name, each with the rest of the name.
fn rows(name: &str) -> impl Iterator<Item = (&str, Option<usize>, Upgrade)> {
    let name = name.strip_prefix("llvm.").unwrap_or_default();
    UPGRADES.iter().filter_map(move |&(prefix, count, upgrade)| {
        let rest = name.strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with('.'))?;
        Some((rest, count, upgrade))
    })
}

pub(super) fn may_apply(name: &str) -> bool {
    rows(name).next().is_some()
}

pub(super) fn find(name: &str, params: &[Type]) -> Option<Found> {
    let mut rows = rows(name).filter(|(_, count, _)| count.is_none_or(|count| count == params.len()));
    rows.find_map(|(rest, _, upgrade)| match upgrade {
        Renamed(prefix) => Some((upgrade, Some(Intrinsic::from_name(&format!("llvm.{prefix}{rest}"))?))),
        // The `.num` forms are intrinsics of their own.
        Atomic(_) => Intrinsic::from_name(name).is_none().then_some((upgrade, None)),
        Barrier => Some((upgrade, Some(Intrinsic::AMDGCN_S_BARRIER))),
        LaneIndex => Some((upgrade, Some(Intrinsic::AMDGCN_MBCNT_HI))),
        Widened(index) if params[index] != Type::I32 => None,
        _ => Some((upgrade, Some(Intrinsic::from_name(name)?))),
    })
}

impl Lowerer<'_> {
    pub(super) fn upgrade(
        &mut self,
        found: Found,
        ty: Type,
        types: &[Type],
        args: &[Value],
    ) -> Result<Inst, String> {
        let (mut types, mut args) = (types.to_vec(), Args::from_slice(args));
        match found.0 {
            Atomic(op) => return self.atomic(op, ty, &types, &args),
            Renamed(_) => {}
            Barrier => {
                let fence =
                    |ordering| Op::Fence(Access { ordering, scope: Scope::Workgroup, ..Access::default() });
                self.helper(Inst::new(fence(Ordering::Release), Type::Void, &[]));
                self.trailer = Some(Inst::new(fence(Ordering::Acquire), Type::Void, &[]));
            }
            LaneIndex => {
                let (all, zero) = (self.body.bits(Type::I32, u64::MAX), self.body.zero(Type::I32));
                let low = self.helper(Inst::new(
                    Op::Intrinsic(Intrinsic::AMDGCN_MBCNT_LO),
                    Type::I32,
                    &[all, zero],
                ));
                args.extend([all, low]);
                types.extend([Type::I32; 2]);
            }
            Dropped(index) => {
                args.remove(index);
                types.remove(index);
            }
            Padded(constants) => {
                args.extend(constants.iter().map(|&(ty, bits)| self.body.bits(ty, bits)));
                types.extend(constants.iter().map(|constant| constant.0));
            }
            Widened(index) => {
                args[index] = match self.body.as_const(args[index]) {
                    Some(bits) => self.body.bits(Type::I64, bits),
                    None => self.helper(Inst::new(Op::Cast(Cast::ZExt), Type::I64, &[args[index]])),
                };
                types[index] = Type::I64;
            }
        }
        let intrinsic = found.1.ok_or("this intrinsic no longer exists")?;
        verify::intrinsic_signature(intrinsic, ty, &types, false)?;
        Ok(Inst::new(Op::Intrinsic(intrinsic), ty, &args))
    }

    /// The scope argument never worked, so the scope is the agent's, as in LLVM.
    fn atomic(&mut self, op: RmwOp, ty: Type, types: &[Type], args: &[Value]) -> Result<Inst, String> {
        let (pointer_space, mut value) = match *types {
            [Type::Ptr(space), value, ..] if value == ty && ty.bits() > 0 => (space, args[1]),
            _ => return Err("this intrinsic takes a pointer and a value of its result's type".to_owned()),
        };
        let constant = |index: usize| args.get(index).map(|&arg| self.body.as_const(arg));
        let ordering = match constant(2).flatten() {
            Some(2) => Ordering::Monotonic,
            Some(4) => Ordering::Acquire,
            Some(5) => Ordering::Release,
            Some(6) => Ordering::AcqRel,
            _ => Ordering::SeqCst,
        };
        let volatile = constant(4).is_some_and(|volatile| volatile != Some(0));
        let access = Access {
            ordering,
            volatile,
            scope: Scope::Agent,
            ..Access::aligned(ty.store_size().next_power_of_two())
        };
        // Before the type `bfloat`, its vectors were written as `i16`.
        let as_bfloat = op == RmwOp::FAdd && ty.scalar() == Type::I16;
        let accessed = if as_bfloat { ty.with_scalar(Type::BF16) } else { ty };
        if as_bfloat {
            value = self.helper(Inst::new(Op::Cast(Cast::Bitcast), accessed, &[value]));
        }
        let mut inst = Inst::new(Op::AtomicRmw(op, access), accessed, &[args[0], value]);
        if pointer_space != space::LDS {
            inst.flags = Flags::NO_FINE_GRAINED_MEMORY;
            inst.flags.set(Flags::IGNORE_DENORMAL_MODE, op == RmwOp::FAdd && ty == Type::F32);
        }
        if pointer_space == space::FLAT {
            edit_notes(&mut inst, |notes| notes.excluded_spaces = 1 << space::PRIVATE);
        }
        Ok(if as_bfloat { Inst::new(Op::Cast(Cast::Bitcast), ty, &[self.helper(inst)]) } else { inst })
    }
}
