//! Rules for arithmetic.

use wavec_analysis::ir::BinOp::{self, *};
use wavec_analysis::ir::{Cast, Flags, Op, Type, Value, bit_mask, sign_extend};

use super::{Simplifier, Stage};

const NONE: Flags = Flags::empty();
const NO_WRAP: Flags = Flags::NUW.union(Flags::NSW);

impl Simplifier<'_> {
    #[inline(never)]
    pub(super) fn fold_binary(&mut self, value: Value, op: BinOp) -> Option<Value> {
        let ((mut left, mut right), ty, flags) =
            (self.operands(value), self.ty(value), self.body[value].flags);
        if self.body.is_constant(left) && op.is_commutative() {
            self.body[value].args.swap(0, 1);
            (left, right) = (right, left);
        }
        let identity = self.fold_identity(op, ty, flags, (left, right));
        if identity.is_none() && ty.is_int() {
            self.fold_integer(value, op, flags, (left, right))
        } else {
            identity
        }
    }

    /// The rules that hold for vectors and floats too.
    fn fold_identity(
        &mut self,
        op: BinOp,
        ty: Type,
        flags: Flags,
        (left, right): (Value, Value),
    ) -> Option<Value> {
        if self.is_poison(left) || self.is_poison(right) {
            // A legal body masks lanes and bits that are poison with `and` and `or`.
            return (self.stage != Stage::Legal).then(|| self.poison(ty));
        }
        if left == right {
            match op {
                And | Or => return Some(left),
                Sub | Xor => return Some(self.constant(ty, 0)),
                _ => {}
            }
        }
        if self.body[right].block.is_some() {
            return None;
        }
        let bits = self.splat_constant(right)?;
        let width = || ty.scalar().bits();
        let signless_zero = || bits == 0 && flags.contains(Flags::NO_SIGNED_ZEROS);
        match (op, bits) {
            // Legalization may rely on a float operation to quieten or flush its argument.
            _ if self.stage == Stage::Legal && ty.scalar().is_float() => None,
            (Add | Sub | Or | Xor | Shl | LShr | AShr | FSub, 0) | (Mul | UDiv | SDiv, 1) => Some(left),
            (And | Mul, 0) => Some(right),
            (And, _) if bits == bit_mask(width()) => Some(left),
            (FAdd, _) if bits == 1 << (width() - 1) || signless_zero() => Some(left),
            (FMul | FDiv, _) if Some(bits) == one(ty.scalar()) => Some(left),
            _ => None,
        }
    }

    fn fold_integer(
        &mut self,
        value: Value,
        op: BinOp,
        flags: Flags,
        (left, right): (Value, Value),
    ) -> Option<Value> {
        let (a, b) = (self.known.entry(left), self.known.entry(right));
        if a.width == 0 {
            return None;
        }
        let disjoint = || a.possible() & b.possible() == 0;
        match op {
            And if a.possible() & !b.ones == 0 => return Some(left),
            And if b.possible() & !a.ones == 0 => return Some(right),
            Or if b.possible() & !a.ones == 0 => return Some(left),
            Or if a.possible() & !b.ones == 0 => return Some(right),
            Or if disjoint() && a.width > 1 => self.body[value].flags |= Flags::DISJOINT,
            Xor if disjoint() => return Some(self.binary(Or, left, right, Flags::DISJOINT)),
            URem if a.unsigned_max() < b.unsigned_min() => return Some(left),
            SDiv if a.min >= 0 && b.min >= 0 => return Some(self.binary(UDiv, left, right, flags)),
            SRem if a.min >= 0 && b.min >= 0 => return Some(self.binary(URem, left, right, flags)),
            AShr if a.min >= 0 => return Some(self.binary(LShr, left, right, flags)),
            _ => {}
        }
        match self.body.as_const(right) {
            Some(bits) => self.fold_with_constant(op, flags, left, bits),
            None if op == Or && self.stage == Stage::Legal => self.move_offset_out(value),
            None => self.cancel(op, left, right),
        }
    }

    fn fold_with_constant(&mut self, op: BinOp, flags: Flags, left: Value, bits: u64) -> Option<Value> {
        let width = self.ty(left).bits();
        let (log2, is_sign) = (u64::from(bits.trailing_zeros()), bits == 1 << (width - 1));
        let signed_flag = if is_sign { NONE } else { Flags::NSW };
        if let Some(field) = self.fold_field(op, left, bits) {
            return Some(field);
        }
        match op {
            Sub => Some(self.binary_const(Add, left, bits.wrapping_neg(), flags & signed_flag)),
            Mul if bits.is_power_of_two() => {
                Some(self.binary_const(Shl, left, log2, flags & (Flags::NUW | signed_flag)))
            }
            Mul if bits == bit_mask(width) => {
                let zero = self.constant(self.ty(left), 0);
                Some(self.binary(Sub, zero, left, flags & Flags::NSW))
            }
            UDiv if bits.is_power_of_two() => Some(self.binary_const(LShr, left, log2, flags)),
            URem if bits.is_power_of_two() => Some(self.binary_const(And, left, bits - 1, NONE)),
            SDiv if bits.is_power_of_two() && !is_sign && flags.contains(Flags::EXACT) => {
                Some(self.binary_const(AShr, left, log2, flags))
            }
            Add => self.fold_offset(flags, left, bits),
            Or if self.facts(left).possible() & bits == 0 && self.with_constant(left, Add).is_some() => {
                self.fold_offset(NO_WRAP, left, bits)
            }
            Xor if width == 1 => self.negated(left).or_else(|| self.invert_comparison(left)),
            And | Or | Xor | Mul => match self.with_constant(left, op) {
                Some((inner, first)) => {
                    let both = match op {
                        And => first & bits,
                        Or => first | bits,
                        Xor => first ^ bits,
                        _ => first.wrapping_mul(bits),
                    };
                    let disjoint = flags & self.body[left].flags & Flags::DISJOINT;
                    Some(self.binary_const(op, inner, both, disjoint))
                }
                None if op == And => {
                    let source = self.source_of_bits(left, bits)?;
                    Some(self.binary_const(And, source, bits, NONE))
                }
                None => None,
            },
            Shl | LShr | AShr if bits < width.into() => self.fold_shift(op, flags, left, bits),
            _ => None,
        }
    }

    /// Takes the bits of a field straight from the register that the field was taken from.
    fn fold_field(&mut self, op: BinOp, field: Value, bits: u64) -> Option<Value> {
        if self.stage != Stage::Legal
            || self.ty(field) != Type::I32
            || !matches!((op, bits), (And, _) | (LShr, ..32))
        {
            return None;
        }
        let (word, start, mask) = match self.with_constant(field, And) {
            Some((shifted, mask)) if op == LShr => self
                .with_constant(shifted, LShr)
                .filter(|&(_, start)| start < 32)
                .map(|(word, start)| (word, start, mask))?,
            _ => self.as_element_of_word(self.operand_of(field, Op::Cast(Cast::ZExt))?)?,
        };
        let (start, mask) = if op == And { (start, mask & bits) } else { (start + bits, mask >> bits) };
        let shifted = self.binary_const(LShr, word, Some(start).filter(|&start| start < 32)?, NONE);
        Some(self.binary_const(And, shifted, mask, NONE))
    }

    /// Matches a value plus a constant, however it is spelled, with the wrap flags of that sum.
    #[inline]
    pub(super) fn as_offset(&self, value: Value) -> Option<(Value, u64, Flags)> {
        let flags = self.body[value].flags;
        match self.with_constant(value, Add) {
            Some((base, offset)) => Some((base, offset, flags)),
            None if flags.contains(Flags::DISJOINT) => {
                self.with_constant(value, Or).map(|(base, offset)| (base, offset, NO_WRAP))
            }
            None => None,
        }
    }

    fn fold_offset(&mut self, flags: Flags, left: Value, bits: u64) -> Option<Value> {
        let (base, first, first_flags) = self.as_offset(left)?;
        let width = self.ty(left).bits();
        let sum = first.wrapping_add(bits);
        let exact = sign_extend(first, width).checked_add(sign_extend(bits, width));
        let kept = if exact == Some(sign_extend(sum, width)) { NO_WRAP } else { Flags::NUW };
        Some(self.binary_const(Add, base, sum, flags & first_flags & kept))
    }

    fn fold_shift(&mut self, op: BinOp, flags: Flags, left: Value, amount: u64) -> Option<Value> {
        let (ty, inner_flags) = (self.ty(left), self.body[left].flags);
        let (width, mask) = (u64::from(ty.bits()), bit_mask(ty.bits()));
        if !matches!(self.body[left].op, Op::Binary(_)) {
            return None;
        }
        let shifted = |op| self.with_constant(left, op).filter(|&(_, first)| first < width);
        if let Some((inner, first)) = shifted(op).filter(|&(_, first)| first + amount < width) {
            return Some(self.binary_const(op, inner, first + amount, flags & inner_flags));
        }
        match (op, shifted(if op == Shl { LShr } else { Shl })) {
            (LShr | AShr, Some((inner, first)))
                if first == amount
                    && inner_flags.contains(if op == LShr { Flags::NUW } else { Flags::NSW }) =>
            {
                return Some(inner);
            }
            (LShr, Some((inner, first))) if first == amount => {
                return Some(self.binary_const(And, inner, mask >> amount, NONE));
            }
            (Shl, Some((inner, first))) if first == amount => {
                return Some(self.binary_const(And, inner, mask << amount, NONE));
            }
            (AShr, Some((inner, first)))
                if first == amount && u64::from(self.known.sign_bits(inner)) > amount =>
            {
                return Some(inner);
            }
            _ => {}
        }
        let demanded = if op == Shl { mask >> amount } else { mask << amount & mask };
        if let Some(source) = self.source_of_bits(left, demanded) {
            return Some(self.binary_const(op, source, amount, NONE));
        }
        // Neighbours that differ by a constant before the shift still do after it.
        let (base, offset, sum_flags) = self.as_offset(left)?;
        let is_unsigned = sum_flags.contains(Flags::NUW);
        let (offset, sum_flags) = match op {
            LShr if is_unsigned && offset.trailing_zeros() >= amount as u32 => (offset >> amount, NO_WRAP),
            Shl if self.stage == Stage::Legal && ty == Type::I32 => {
                (offset << amount, flags & sum_flags & Flags::NUW)
            }
            _ => return None,
        };
        let amount_value = self.constant(ty, amount);
        self.existing(Op::Binary(op), ty, &[base, amount_value])?;
        let shifted = self.binary(op, base, amount_value, NONE);
        Some(self.binary_const(Add, shifted, offset, sum_flags))
    }

    /// Turns `a | (b | constant)` into `(a | b) | constant`, where all are disjoint and `a | b` is there.
    fn move_offset_out(&mut self, value: Value) -> Option<Value> {
        let is_disjoint = |value: Value| self.body[value].flags.contains(Flags::DISJOINT);
        let ((left, right), ty) = (self.operands(value), self.ty(value));
        let (rest, offset) = [(left, right), (right, left)].into_iter().find_map(|(other, sum)| {
            let (base, offset) =
                self.with_constant(sum, Or).filter(|_| is_disjoint(value) && is_disjoint(sum))?;
            self.existing(Op::Binary(Or), ty, &[other, base]).map(|_| ([other, base], offset))
        })?;
        let rest = self.binary(Or, rest[0], rest[1], Flags::DISJOINT);
        Some(self.binary_const(Or, rest, offset, Flags::DISJOINT))
    }

    /// An argument of `value` that has the same `demanded` bits.
    #[inline]
    pub(super) fn source_of_bits(&self, value: Value, demanded: u64) -> Option<Value> {
        let Op::Binary(op @ (And | Or | Xor | Add)) = self.body[value].op else { return None };
        let is_neutral = |side: Value| {
            let facts = self.facts(side);
            match op {
                And => demanded & !facts.ones == 0,
                Add => bit_mask(64 - demanded.leading_zeros()) & !facts.zeros == 0,
                _ => demanded & !facts.zeros == 0,
            }
        };
        let (left, right) = self.operands(value);
        is_neutral(right).then_some(left).or_else(|| is_neutral(left).then_some(right))
    }

    /// Rules in which a variable meets itself.
    fn cancel(&mut self, op: BinOp, left: Value, right: Value) -> Option<Value> {
        let other_of =
            |(a, b): (Value, Value), one: Value| (a == one).then_some(b).or((b == one).then_some(a));
        match op {
            Sub => self.operands_of(left, Add).and_then(|sum| other_of(sum, right)),
            Xor => [(left, right), (right, left)]
                .into_iter()
                .find_map(|(outer, one)| other_of(self.operands_of(outer, Xor)?, one)),
            Add => self.add_difference(left, right).or_else(|| self.add_difference(right, left)),
            Mul if self.stage == Stage::Legal => {
                [(left, right), (right, left)].into_iter().find_map(|(row, stride)| {
                    // The rows below one whose start is known need an addition, not a multiplication.
                    let (first, distance, _) =
                        self.as_offset(row).filter(|_| self.is_scalar(stride) && !self.is_scalar(row))?;
                    let start = self.existing(Op::Binary(Mul), self.ty(row), &[first, stride])?;
                    let rest = self.binary_const(Mul, stride, distance, NONE);
                    Some(self.binary(Add, start, rest, NONE))
                })
            }
            UDiv | URem => {
                let (one, amount) = self.operands_of(right, Shl)?;
                self.body.as_const(one).filter(|&bits| bits == 1)?;
                if op == UDiv {
                    return Some(self.binary(LShr, left, amount, NONE));
                }
                let low_bits = self.binary_const(Add, right, u64::MAX, NONE);
                Some(self.binary(And, left, low_bits, NONE))
            }
            _ => None,
        }
    }

    #[inline]
    fn add_difference(&mut self, difference: Value, other: Value) -> Option<Value> {
        let (from, taken) = self.operands_of(difference, Sub)?;
        match self.body.as_const(from) {
            _ if taken == other => Some(from),
            Some(0) => Some(self.binary(Sub, other, taken, NONE)),
            _ => None,
        }
    }

    /// Does in 32 bits the 64-bit arithmetic whose values fit. The facts of `value` must be known.
    pub(super) fn narrow(&mut self, value: Value) -> Option<Value> {
        let Op::Binary(op) = self.body[value].op else { return None };
        let (left, right) = self.operands(value);
        let [a, b, result] = [left, right, value].map(|value| self.known.entry(value));
        let shifts = matches!(op, Shl | LShr | AShr);
        let extension = match op {
            _ if shifts && b.unsigned_max() >= 32 => return None,
            Add | Sub | Mul | Shl | And | Or | Xor if result.fits_unsigned(32) => Cast::ZExt,
            Add | Sub | Mul | Shl | And | Or | Xor if result.fits_signed(32) => Cast::SExt,
            LShr | UDiv | URem if a.fits_unsigned(32) && b.fits_unsigned(32) => Cast::ZExt,
            AShr if a.fits_signed(32) => Cast::SExt,
            // The most negative number divided by -1 would not fit.
            SDiv | SRem
                if a.fits_signed(32) && b.fits_signed(32) && (a.min > i32::MIN.into() || b.min >= 0) =>
            {
                Cast::SExt
            }
            _ => return None,
        };
        let (left, right) =
            (self.cast(Cast::Trunc, left, Type::I32), self.cast(Cast::Trunc, right, Type::I32));
        let narrow = self.binary(op, left, right, self.body[value].flags & Flags::DISJOINT);
        Some(self.cast(extension, narrow, Type::I64))
    }

    /// The bits of a constant scalar, or of a vector that repeats one.
    #[inline]
    fn splat_constant(&self, value: Value) -> Option<u64> {
        let inst = &self.body[value];
        match inst.op {
            Op::Build if inst.block.is_none() && inst.args.iter().all(|&arg| arg == inst.args[0]) => {
                self.body.as_const(*inst.args.first()?)
            }
            _ => self.body.as_const(value),
        }
    }
}

/// The bits of 1.0.
fn one(ty: Type) -> Option<u64> {
    match ty {
        Type::F16 => Some(half::f16::ONE.to_bits().into()),
        Type::F32 => Some(1f32.to_bits().into()),
        Type::F64 => Some(1f64.to_bits()),
        _ => None,
    }
}
