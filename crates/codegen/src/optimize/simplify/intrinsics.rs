//! Rules for calls of intrinsics.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{Cast, Flags, IntPredicate, Op, Type, Value, space};

use super::{Facts, Simplifier, Stage};

/// True for a call that only informs an optimizer, and keeps its arguments alive for nothing.
pub(super) fn is_hint(intrinsic: Intrinsic) -> bool {
    matches!(
        intrinsic,
        Intrinsic::ASSUME
            | Intrinsic::LIFETIME_START
            | Intrinsic::LIFETIME_END
            | Intrinsic::EXPERIMENTAL_NOALIAS_SCOPE_DECL
            | Intrinsic::DONOTHING
    )
}

impl Simplifier<'_> {
    pub(super) fn fold_intrinsic(&mut self, value: Value, intrinsic: Intrinsic) -> Option<Value> {
        let ty = self.ty(value);
        match intrinsic {
            Intrinsic::EXPECT | Intrinsic::EXPECT_WITH_PROBABILITY => Some(self.arg(value, 0)),
            Intrinsic::AMDGCN_WAVEFRONTSIZE if self.stage != Stage::Portable => {
                Some(self.constant(ty, self.context.target.wave_size().into()))
            }
            Intrinsic::AMDGCN_MBCNT_HI
                if self.stage != Stage::Portable && self.context.target.wave_size() == 32 =>
            {
                Some(self.arg(value, 1))
            }
            Intrinsic::SMIN => self.fold_extreme(value, IntPredicate::Sle),
            Intrinsic::SMAX => self.fold_extreme(value, IntPredicate::Sge),
            Intrinsic::UMIN => self.fold_extreme(value, IntPredicate::Ule),
            Intrinsic::UMAX => self.fold_extreme(value, IntPredicate::Uge),
            Intrinsic::ABS => Some(self.arg(value, 0)).filter(|&source| self.facts(source).is_non_negative()),
            Intrinsic::FABS => {
                let source = self.arg(value, 0);
                let inner =
                    self.operand_of(source, Op::FNeg).or(self.operand_of(source, Op::Intrinsic(intrinsic)));
                Some(self.make(Op::Intrinsic(intrinsic), ty, &[inner?], Flags::empty()))
            }
            Intrinsic::FSHL | Intrinsic::FSHR => {
                let amount = self.body.as_const(self.arg(value, 2))? % u64::from(ty.bits());
                (amount == 0).then(|| self.arg(value, usize::from(intrinsic == Intrinsic::FSHR)))
            }
            Intrinsic::AMDGCN_IS_SHARED | Intrinsic::AMDGCN_IS_PRIVATE => {
                let asked =
                    if intrinsic == Intrinsic::AMDGCN_IS_SHARED { space::LDS } else { space::PRIVATE };
                let source = self.operand_of(self.arg(value, 0), Op::Cast(Cast::AddrSpace))?;
                let never_null = matches!(self.body[source].op, Op::Global(_) | Op::Alloca { .. });
                let same = self.ty(source).space() == Some(asked);
                (never_null || !same).then(|| self.constant(ty, same.into()))
            }
            _ => None,
        }
    }

    /// A minimum or maximum, which is its first argument where `first_wins` holds.
    fn fold_extreme(&mut self, value: Value, first_wins: IntPredicate) -> Option<Value> {
        let (left, right) = (self.arg(value, 0), self.arg(value, 1));
        let (a, b) = (self.facts(left), self.facts(right));
        if a.width == 0 {
            return None;
        } else if left == right || Facts::compare(first_wins, a, b) == Some(true) {
            return Some(left);
        } else if Facts::compare(first_wins, b, a) == Some(true) {
            return Some(right);
        }
        let extension = match first_wins.is_signed() {
            _ if a.width != 64 => return None,
            false if a.fits_unsigned(32) && b.fits_unsigned(32) => Cast::ZExt,
            _ if a.fits_signed(32) && b.fits_signed(32) => Cast::SExt,
            _ => return None,
        };
        let args = [left, right].map(|side| self.cast(Cast::Trunc, side, Type::I32));
        let narrow = self.make(self.body[value].op, Type::I32, &args, Flags::empty());
        Some(self.cast(extension, narrow, Type::I64))
    }
}
