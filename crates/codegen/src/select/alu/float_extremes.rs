//! The minimum and maximum of floats.

use smallvec::SmallVec;
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{self, Cast, Flags, Type, Value};
use wavec_isa::{Generation, Mods, Op};

use super::integer::CLAMP;
use crate::mir::Operand;
use crate::select::Selector;
use crate::select::emit::Derived;

impl Selector<'_> {
    pub fn float_min_max(&mut self, value: Value, intrinsic: Intrinsic) -> Operand {
        let (&[left, right], ty) = (self.args(value), self.ty(value)) else { unreachable!() };
        let (ops, packed, triple) = match intrinsic {
            Intrinsic::MINNUM => {
                ([Op::V_MIN_F16, Op::V_MIN_F32, Op::V_MIN_F64], Op::V_PK_MIN_F16, Op::V_MIN3_F32)
            }
            Intrinsic::MAXNUM => {
                ([Op::V_MAX_F16, Op::V_MAX_F32, Op::V_MAX_F64], Op::V_PK_MAX_F16, Op::V_MAX3_F32)
            }
            Intrinsic::MINIMUM => (
                [Op::V_MINIMUM_F16, Op::V_MINIMUM_F32, Op::V_MINIMUM_F64],
                Op::V_PK_MINIMUM_F16,
                Op::V_MINIMUM3_F32,
            ),
            _ => (
                [Op::V_MAXIMUM_F16, Op::V_MAXIMUM_F32, Op::V_MAXIMUM_F64],
                Op::V_PK_MAXIMUM_F16,
                Op::V_MAXIMUM3_F32,
            ),
        };
        if ty == Type::F32 && self.target.supports(triple) {
            for (first, other) in [(left, right), (right, left)] {
                if let Some((a, b)) = self.absorb(first, ir::Op::Intrinsic(intrinsic)) {
                    let values = [a, b, other];
                    return self.with_quiet_nans(value, &values, |this| this.modified_op(triple, &values, 0));
                }
            }
            if !self.target.supports(ops[1]) {
                return self.modified_op(triple, &[left, right, right], 0);
            }
            // The clamp bit turns NaN into 0 as this pair does, if `dx10_clamp` is on.
            if intrinsic == Intrinsic::MINNUM
                && self.context.float_mode.ieee
                && self.body.as_const(right) == Some(1f32.to_bits().into())
                && let Some((source, zero)) = self.absorb(left, ir::Op::Intrinsic(Intrinsic::MAXNUM))
                && self.body.as_const(zero) == Some(0)
                && self.body.signature().attributes.string("amdgpu-dx10-clamp") != Some("false")
            {
                let (src, mods) = self.float_sources(&[source, source]);
                return self.emit_with(Op::V_MAX_F32, &src, Mods { neg: mods.neg, abs: mods.abs, ..CLAMP });
            }
        }
        self.with_quiet_nans(value, &[left, right], |this| {
            this.arithmetic(ops, [packed, packed], ty, &[left, right], 0)
        })
    }

    /// In IEEE mode a signalling NaN wins over a number, but `minnum` and `maxnum` want the number.
    /// While `emit` runs, each source that may be such a NaN stands for its quiet form.
    fn with_quiet_nans(
        &mut self,
        value: Value,
        sources: &[Value],
        emit: impl FnOnce(&mut Self) -> Operand,
    ) -> Operand {
        let (inst, ty) = (&self.body[value], self.ty(value));
        let matters = matches!(inst.op, ir::Op::Intrinsic(Intrinsic::MINNUM | Intrinsic::MAXNUM))
            && !inst.flags.contains(Flags::NO_NANS)
            && self.context.float_mode.ieee
            && self.target.generation() < Generation::Gfx12;
        let mode = self.context.float_mode;
        let keeps_denormals = if ty == Type::F32 { mode.f32_denormals } else { mode.f16_f64_denormals };
        // Before gfx9 a minimum or maximum ignores the denormal mode.
        let must_flush = !keeps_denormals && self.target.generation() < Generation::Gfx9;
        let mut originals: SmallVec<[(Value, Operand); 3]> = SmallVec::new();
        for &source in sources.iter().filter(|_| matters) {
            let source = self.strip_signs(source, ty.is_vector()).0;
            if !self.may_signal(source, &mut 12) || originals.iter().any(|original| original.0 == source) {
                continue;
            }
            let operand = self.get(source);
            let quiet = self.shared(operand, Derived::Quiet(ty), |this| match ty {
                _ if must_flush => this.multiply_by_one(operand, ty),
                Type::F16 => this.emit(Op::V_MAX_F16, &[operand, operand]),
                Type::F32 => this.either(Op::S_MAX_F32, Op::V_MAX_F32, &[operand, operand]),
                Type::F64 => this.emit(Op::V_MAX_F64, &[operand, operand]),
                _ => this.emit(Op::V_PK_MAX_F16, &[operand, operand]),
            });
            originals.push((source, self.values.peek(source)));
            self.values.set(source, quiet);
        }
        self.values.opaque.extend(originals.iter().map(|original| original.0));
        let result = emit(self);
        self.values.opaque.clear();
        originals.into_iter().for_each(|(source, operand)| self.values.set(source, operand));
        result
    }

    /// False if the value is known to be no signalling NaN, after a look at `budget` instructions.
    fn may_signal(&self, value: Value, budget: &mut u32) -> bool {
        let inst = &self.body[value];
        let Some(left) = budget.checked_sub(1) else { return true };
        *budget = left;
        let moved = match inst.op {
            ir::Op::Const(bits) => {
                let (infinity, quiet): (u64, u64) = match inst.ty {
                    Type::F16 => (0x7c00, 1 << 9),
                    Type::F32 => (0x7f80_0000, 1 << 22),
                    _ => (0x7ff << 52, 1 << 51),
                };
                return bits & (infinity | quiet) == infinity && bits & (quiet - 1) != 0;
            }
            ir::Op::Binary(_) | ir::Op::Undef | ir::Op::Poison => return false,
            ir::Op::Cast(cast) => return cast == Cast::Bitcast,
            ir::Op::FNeg
            | ir::Op::ExtractElement
            | ir::Op::Intrinsic(Intrinsic::FABS | Intrinsic::COPYSIGN) => &inst.args[..1],
            ir::Op::Select => &inst.args[1..],
            ir::Op::Phi | ir::Op::Build => &inst.args[..],
            // What moves lanes or reads memory is convergent or has effects; the rest is arithmetic.
            ir::Op::Intrinsic(_) => {
                let effects = self.body.effects(value);
                return effects.is_convergent() || effects.reads() || effects.writes();
            }
            _ => return true,
        };
        moved.iter().any(|&arg| self.may_signal(arg, budget))
    }
}
