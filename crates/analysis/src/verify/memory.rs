//! The rules of loads, stores, atomics and fences.

use rustc_hash::FxHashSet;

use super::{Checked, ensure};
use crate::ir::{Body, Compound, Inst, Op, Ordering, RmwOp, Type};
use crate::spelling::Keyword;

pub(super) fn check(body: &Body, inst: &Inst) -> Checked {
    use Ordering::*;
    let of = |index: usize| inst.args.get(index).map_or(Type::Void, |&arg| body[arg].ty);
    let (access, ty, barred): (_, _, &[Ordering]) = match inst.op {
        Op::Load(access) => (access, inst.ty, &[Release, AcqRel]),
        Op::Store(access) => (access, of(1), &[Acquire, AcqRel]),
        Op::AtomicRmw(op, access) => {
            use RmwOp::*;
            let fits = match op {
                Xchg => inst.ty.as_element().is_some(),
                FAdd | FSub | FMax | FMin | FMaximum | FMinimum => inst.ty.scalar().is_float(),
                _ => inst.ty.is_int(),
            };
            ensure!(fits && of(1) == inst.ty, "`atomicrmw {}` cannot take `{}`", op.keyword(), of(1));
            (access, inst.ty, &[NotAtomic, Unordered])
        }
        Op::CmpXchg(access, on_failure) => {
            ensure!(of(1) == of(2), "the expected value is `{}`, but the new one is `{}`", of(1), of(2));
            ensure!(
                matches!(of(1), Type::Int(_) | Type::Ptr(_)),
                "`cmpxchg` takes integers or pointers, not `{}`",
                of(1)
            );
            ensure!(
                matches!(on_failure, Monotonic | Acquire | SeqCst),
                "a failed `cmpxchg` cannot be `{}`",
                on_failure.keyword()
            );
            (access, of(1), &[NotAtomic, Unordered])
        }
        Op::Fence(access) => {
            ensure!(
                access.ordering.acquires() || access.ordering.releases(),
                "a fence must acquire or release"
            );
            return Ok(());
        }
        _ => return Ok(()),
    };
    ensure!(matches!(of(0), Type::Ptr(_)), "the address must be a pointer, not `{}`", of(0));
    ensure!(!barred.contains(&access.ordering), "this access cannot be `{}`", access.ordering.keyword());
    let fits_atomic = ty.bits() >= 8 && (ty.bits().is_power_of_two() || ty.space().is_some());
    ensure!(
        access.ordering == NotAtomic || fits_atomic,
        "an atomic access needs a power of two of bytes, not `{ty}`"
    );
    Ok(())
}

/// The compound types found to have a size. Types share members, so a plain walk could be exponential.
#[derive(Default)]
pub(super) struct SizedTypes(FxHashSet<Type>);

impl SizedTypes {
    #[inline]
    pub fn check(&mut self, body: &Body, inst: &Inst) -> Checked {
        let ty = match inst.op {
            Op::Load(_) => inst.ty,
            Op::Store(_) => body[inst.args[1]].ty,
            Op::Alloca { ty, .. } => ty,
            Op::Gep(ty) if inst.args.len() > 1 => ty,
            _ => return Ok(()),
        };
        ensure!(ty.as_element().is_some() || self.has_size(ty), "`{ty}` has no size");
        Ok(())
    }

    fn has_size(&mut self, ty: Type) -> bool {
        let Some(compound) = ty.compound() else { return ty.bits() > 0 };
        if self.0.contains(&ty) {
            return true;
        }
        let sized = match compound {
            Compound::Array { element, .. } => self.has_size(*element),
            Compound::Struct { fields, .. } => fields.iter().all(|&field| self.has_size(field)),
            Compound::ScalableVector(..) => true,
            Compound::Opaque(spelling) => !spelling.starts_with('%'),
            Compound::Function { .. } => false,
        };
        sized && self.0.insert(ty)
    }
}
