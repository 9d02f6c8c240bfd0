//! Integer arithmetic in two dwords.

use wavec_analysis::ir::{self, BinOp, Value};
use wavec_isa::{Mods, Op};

use crate::mir::Operand::{self, Const};
use crate::select::Selector;

impl Selector<'_> {
    pub fn binary64(&mut self, value: Value, op: BinOp, left: Value, right: Value) -> Operand {
        // A result that fits the low dword needs no carry.
        let is_narrow = matches!(op, BinOp::Add | BinOp::Sub) && self.known.facts(value).fits_unsigned(32);
        match op {
            _ if is_narrow => {
                let (a, b) = (self.low_dword(left), self.low_dword(right));
                let low = if op == BinOp::Add { self.add(a, b) } else { self.subtract(a, b) };
                self.collect(&[low, Const(0)])
            }
            BinOp::Add => self.sum64(left, right),
            BinOp::Sub => {
                let (a, b) = (self.get(left), self.get(right));
                self.add64(a, b, true)
            }
            BinOp::Mul => self.product64(left, right, Const(0)),
            BinOp::Shl | BinOp::LShr | BinOp::AShr => self.shift64(value, op, left, right),
            _ => self.unsupported("64-bit division"),
        }
    }

    pub fn pointer_add(&mut self, value: Value) -> Operand {
        let &[base, offset] = self.args(value) else { unreachable!() };
        match (self.ty(value).bits(), self.ty(offset).bits(), self.ty(value).is_vector()) {
            (32, 32, false) => self.sum(base, offset),
            (64, 64, false) => self.sum64(base, offset),
            _ => self.unsupported("an offset from this kind of pointer"),
        }
    }

    fn sum64(&mut self, left: Value, right: Value) -> Operand {
        for (first, other) in [(right, left), (left, right)] {
            if let Some((a, b)) = self.absorb(first, ir::Op::Binary(BinOp::Mul)) {
                let addend = self.get(other);
                return self.product64(a, b, addend);
            }
            let Some((source, amount)) = self.absorb(first, ir::Op::Binary(BinOp::Shl)) else { continue };
            let Some(amount) = self.body.as_const(amount) else { continue };
            if amount <= 4 && self.target.supports(Op::V_LSHL_ADD_U64) {
                let src = [self.get(source), Const(amount), self.get(other)];
                return self.emit(Op::V_LSHL_ADD_U64, &src);
            }
        }
        let (a, b) = (self.get(left), self.get(right));
        self.add64(a, b, false)
    }

    pub fn add64(&mut self, a: Operand, b: Operand, subtract: bool) -> Operand {
        let is_scalar = !a.is_vector() && !b.is_vector();
        let is_whole = |operand: Operand| {
            self.collected(operand).is_none() || operand.is_vector() == self.dword(operand, 0).is_vector()
        };
        let [scalar, vector] = if subtract {
            [Op::S_SUB_NC_U64, Op::V_SUB_NC_U64]
        } else {
            [Op::S_ADD_NC_U64, Op::V_ADD_NC_U64]
        };
        match (a, b) {
            (_, Const(0)) => a,
            (Const(0), _) if !subtract => b,
            (Const(a), Const(b)) => Const(if subtract { a.wrapping_sub(b) } else { a.wrapping_add(b) }),
            _ if self.dword(b, 0) == Const(0) => self.add_halves(self.halves(a), self.halves(b), subtract),
            _ if is_scalar && self.target.supports(scalar) => self.emit(scalar, &[a, b]),
            _ if !is_scalar && self.target.supports(vector) => self.emit(vector, &[a, b]),
            _ if !is_scalar
                && !subtract
                && self.target.supports(Op::V_LSHL_ADD_U64)
                && is_whole(a)
                && is_whole(b) =>
            {
                self.emit(Op::V_LSHL_ADD_U64, &[a, Const(0), b])
            }
            _ => self.add_halves(self.halves(a), self.halves(b), subtract),
        }
    }

    pub fn add_halves(&mut self, a: [Operand; 2], b: [Operand; 2], subtract: bool) -> Operand {
        let halves = if b[0] == Const(0) {
            [a[0], if subtract { self.subtract(a[1], b[1]) } else { self.add(a[1], b[1]) }]
        } else if a.iter().chain(&b).any(|half| half.is_vector()) {
            let ops = if subtract {
                [Op::V_SUB_CO_U32, Op::V_SUB_CO_CI_U32]
            } else {
                [Op::V_ADD_CO_U32, Op::V_ADD_CO_CI_U32]
            };
            let [low, carry] = self.emit_with_carry(ops[0], &[a[0], b[0]], Mods::default());
            [low, self.emit(ops[1], &[a[1], b[1], carry])]
        } else {
            let ops =
                if subtract { [Op::S_SUB_U32, Op::S_SUBB_U32] } else { [Op::S_ADD_U32, Op::S_ADDC_U32] };
            [0, 1].map(|half| self.emit(ops[half], &[a[half], b[half]]))
        };
        self.collect(&halves)
    }

    /// `left * right + addend`
    fn product64(&mut self, left: Value, right: Value, addend: Operand) -> Operand {
        let facts = [left, right].map(|side| self.known.facts(side));
        let signed = !facts.iter().all(|facts| facts.fits_unsigned(32))
            && facts.iter().all(|facts| facts.fits_signed(32));
        let whole = [self.get(left), self.get(right)];
        let [a, b] = [0, 1].map(|side| match self.halves(whole[side]) {
            [low, _] if signed || facts[side].fits_unsigned(32) => [low, Const(0)],
            halves => halves,
        });
        let is_vector = a[0].is_vector() || b[0].is_vector();
        let has_cross_terms = a[1] != Const(0) || b[1] != Const(0);
        let mad = if signed { Op::V_MAD_I64_I32 } else { Op::V_MAD_U64_U32 };
        let narrow = self.fits_24_bits(left, right).filter(|_| is_vector && addend == Const(0));
        let product = if let Some(signed) = narrow {
            let ops = if signed {
                [Op::V_MUL_I32_I24, Op::V_MUL_HI_I32_I24]
            } else {
                [Op::V_MUL_U32_U24, Op::V_MUL_HI_U32_U24]
            };
            let halves = ops.map(|op| self.emit(op, &[a[0], b[0]]));
            self.collect(&halves)
        } else if b[0] == Const(1) && !signed {
            let product = self.collect(&[a[0], Const(0)]);
            self.add64(product, addend, false)
        } else if is_vector && self.target.supports(mad) {
            self.emit(mad, &[a[0], b[0], addend])
        } else if self.can_be_scalar(Op::S_MUL_U64, &whole) {
            let product = self.emit(Op::S_MUL_U64, &whole);
            return self.add64(product, addend, false);
        } else {
            let halves = [self.multiply(a[0], b[0]), self.multiply_high(a[0], b[0], signed)];
            let product = self.collect(&halves);
            self.add64(product, addend, false)
        };
        if !has_cross_terms {
            return product;
        }
        let [low, high] = self.halves(product);
        let fits_24_bits = |side: usize, half: usize| facts[side].zeros >> (32 * half + 24) & 0xff == 0xff;
        let cross_terms = [(0, 1), (1, 0)].map(|(i, j)| {
            let is_trivial = [a[i], b[j]].iter().any(|factor| matches!(factor, Const(0 | 1)));
            if fits_24_bits(0, i) && fits_24_bits(1, j) && !is_trivial {
                self.either(Op::S_MUL_I32, Op::V_MUL_U32_U24, &[a[i], b[j]])
            } else {
                self.multiply(a[i], b[j])
            }
        });
        let high = match cross_terms {
            [p @ Operand::Temp(_), q @ Operand::Temp(_)]
                if high.is_vector() && self.target.supports(Op::V_ADD3_U32) =>
            {
                self.emit(Op::V_ADD3_U32, &[high, p, q])
            }
            terms => terms.into_iter().fold(high, |sum, term| self.add(sum, term)),
        };
        self.collect(&[low, high])
    }

    fn shift64(&mut self, value: Value, op: BinOp, left: Value, right: Value) -> Operand {
        let operand = if op == BinOp::Shl { self.get(left) } else { self.extended(left, op == BinOp::AShr) };
        let (amount, [low, high]) = (self.shift_amount(right, 6), self.halves(operand));
        let stays_low = self.known.facts(value).fits_unsigned(32) && self.known.facts(left).fits_unsigned(32);
        let halves = match (op, amount) {
            (BinOp::Shl, Const(amount @ 32..)) => [Const(0), self.shift(op, low, Const(amount & 31))],
            (BinOp::LShr, Const(amount @ 32..)) => [self.shift(op, high, Const(amount & 31)), Const(0)],
            (BinOp::AShr, Const(amount @ 32..)) => {
                [amount & 31, 31].map(|amount| self.shift(op, high, Const(amount)))
            }
            (BinOp::Shl, Const(_)) if stays_low => [self.shift(op, low, amount), Const(0)],
            (_, Const(_)) if stays_low => [self.shift(BinOp::LShr, low, amount), Const(0)],
            // Two full-rate instructions, of which one is often unused.
            (BinOp::LShr | BinOp::AShr, Const(1..)) if operand.is_vector() => {
                [self.emit(Op::V_ALIGNBIT_B32, &[high, low, amount]), self.shift(op, high, amount)]
            }
            _ => {
                let [scalar, reversed, forward] = match op {
                    BinOp::Shl => [Op::S_LSHL_B64, Op::V_LSHLREV_B64, Op::V_LSHL_B64],
                    BinOp::LShr => [Op::S_LSHR_B64, Op::V_LSHRREV_B64, Op::V_LSHR_B64],
                    _ => [Op::S_ASHR_I64, Op::V_ASHRREV_I64, Op::V_ASHR_I64],
                };
                if !self.can_be_scalar(scalar, &[operand, amount]) && self.target.supports(reversed) {
                    return self.emit(reversed, &[amount, operand]);
                }
                return self.either(scalar, forward, &[operand, amount]);
            }
        };
        self.collect(&halves)
    }

    pub fn min_max64(&mut self, left: Value, right: Value, signed: bool, is_min: bool) -> Operand {
        let src = [self.extended(left, signed), self.extended(right, signed)];
        let is_less = self.emit(if signed { Op::V_CMP_LT_I64 } else { Op::V_CMP_LT_U64 }, &src);
        let sides = if is_min { src } else { [src[1], src[0]] };
        if src.iter().any(|side| side.is_vector()) {
            return self.choose_by_lane(is_less, sides, 2);
        }
        self.mask_op(crate::select::masks::AND, &[is_less, self.masks.exec]);
        self.choose_on_scc(sides, 2)
    }
}
