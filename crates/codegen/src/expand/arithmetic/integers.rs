//! Integer operations on any width, in terms of those that the hardware has.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::IntPredicate::{self, *};
use wavec_analysis::ir::{Args, BinOp, Inst, Native, Op, Type, Value};

use crate::expand::Expander;

impl Expander<'_> {
    pub fn lower_integer(&self, op: BinOp, left: Value, right: Value) -> Value {
        use BinOp::*;
        match op {
            Add | Sub if self.ty(left) == Type::I1 => self.xor(left, right),
            Mul if self.ty(left) == Type::I1 => self.and(left, right),
            URem | SRem if self.ty(left) == Type::I1 => self.bits(Type::I1, 0),
            _ if self.ty(left) == Type::I1 => left,
            UDiv | SDiv | URem | SRem => self.divide(op, left, right),
            Add | Sub => self.wide_add(op, left, right),
            Mul => self.wide_mul(left, right),
            Shl | LShr | AShr => self.wide_shift(op, left, right),
            _ => self.by_parts(&Inst::new(Op::Binary(op), self.ty(left), &[left, right])),
        }
    }

    pub fn lower_icmp(&self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        match (self.ty(left), predicate) {
            (Type::I1, Ne) => self.xor(left, right),
            (Type::I1, Eq) => self.not(self.xor(left, right)),
            (Type::I1, Ugt | Slt) => self.and(left, self.not(right)),
            (Type::I1, Uge | Sle) => self.or(left, self.not(right)),
            (Type::I1, _) => self.lower_icmp(predicate.swapped(), right, left),
            _ => self.wide_compare(predicate, self.as_int(left), self.as_int(right)),
        }
    }

    pub fn integer_intrinsic(&self, inst: &Inst, intrinsic: Intrinsic) -> Option<Value> {
        use Intrinsic as I;
        let (ty, &x) = (inst.ty, inst.args.first()?);
        let y = inst.args.get(1).copied().unwrap_or(x);
        let pick = |predicate| self.select(self.icmp(predicate, x, y), x, y);
        let order =
            |greater, less| self.select(self.icmp(less, x, y), -1, self.zext(self.icmp(greater, x, y), ty));
        let checked = |op, signed| self.bundle(ty, &self.with_overflow(op, signed, x, y));
        Some(match intrinsic {
            I::SMIN => pick(Slt),
            I::SMAX => pick(Sgt),
            I::UMIN => pick(Ult),
            I::UMAX => pick(Ugt),
            I::ABS => self.negate_if(self.sign_mask(x), x),
            I::SCMP => order(Sgt, Slt),
            I::UCMP => order(Ugt, Ult),
            I::CTPOP => {
                let counts = self.map(&self.extended_words(x, 0, false), |word| self.unary(I::CTPOP, word));
                self.resize(counts.into_iter().reduce(|sum, count| self.add(sum, count))?, ty, false)
            }
            I::CTLZ | I::CTTZ => self.count_zeros(x, intrinsic == I::CTLZ, self.as_const(y) == Some(1)),
            I::BITREVERSE | I::BSWAP => {
                let words: Args =
                    self.words(x).iter().rev().map(|&word| self.unary(intrinsic, word)).collect();
                self.field(ty, &words, 32 * ty.dwords() - ty.bits())
            }
            I::FSHL | I::FSHR => self.funnel_shift(intrinsic == I::FSHL, x, y, inst.args[2]),
            I::UADD_SAT => self.saturating(BinOp::Add, false, x, y),
            I::USUB_SAT => self.saturating(BinOp::Sub, false, x, y),
            I::SADD_SAT => self.saturating(BinOp::Add, true, x, y),
            I::SSUB_SAT => self.saturating(BinOp::Sub, true, x, y),
            I::USHL_SAT => self.select(self.icmp(Ne, self.lshr(self.shl(x, y), y), x), -1, self.shl(x, y)),
            I::SSHL_SAT => {
                let shifted = self.shl(x, y);
                self.select(
                    self.icmp(Ne, self.ashr(shifted, y), x),
                    self.signed_limit(self.sign_mask(x)),
                    shifted,
                )
            }
            I::UADD_WITH_OVERFLOW => checked(BinOp::Add, false),
            I::USUB_WITH_OVERFLOW => checked(BinOp::Sub, false),
            I::UMUL_WITH_OVERFLOW => checked(BinOp::Mul, false),
            I::SADD_WITH_OVERFLOW => checked(BinOp::Add, true),
            I::SSUB_WITH_OVERFLOW => checked(BinOp::Sub, true),
            I::SMUL_WITH_OVERFLOW => checked(BinOp::Mul, true),
            I::CLMUL => (0..ty.bits()).fold(self.bits(ty, 0), |sum, bit| {
                let is_set = self.sign_mask(self.shl(y, ty.bits() - 1 - bit));
                self.xor(sum, self.and(self.shl(x, bit), is_set))
            }),
            _ if intrinsic.name().contains(".fix") => {
                self.fixed_point(inst, &intrinsic.name()["llvm.".len()..])?
            }
            _ => return None,
        })
    }

    /// `name` is like `smul.fix.sat`. Results are rounded down, as llc's are.
    fn fixed_point(&self, inst: &Inst, name: &str) -> Option<Value> {
        let (ty, signed, scale) = (inst.ty, name.starts_with('s'), self.as_const(inst.args[2])?);
        // The spare bit is for the least number over -1.
        let wide = Type::Int(2 * ty.bits() + u32::from(name.starts_with("sdiv")));
        let [x, y] = [0, 1].map(|index| self.resize(inst.args[index], wide, signed));
        let exact = match &name[..4] {
            "smul" => self.ashr(self.mul(x, y), scale),
            "umul" => self.lshr(self.mul(x, y), scale),
            "udiv" => self.binary(BinOp::UDiv, self.shl(x, scale), y),
            _ => {
                let x = self.shl(x, scale);
                let quotient = self.binary(BinOp::SDiv, x, y);
                let is_inexact = self.icmp(Ne, self.mul(quotient, y), x);
                self.add(
                    quotient,
                    self.select(is_inexact, self.sign_mask(self.xor(x, y)), self.bits(wide, 0)),
                )
            }
        };
        let result = self.trunc(exact, ty);
        if !name.ends_with(".sat") {
            return Some(result);
        }
        let limit = if signed {
            self.signed_limit(self.trunc(self.sign_mask(exact), ty))
        } else {
            self.number(ty, -1)
        };
        Some(self.select(self.icmp(Ne, self.resize(result, wide, signed), exact), limit, result))
    }

    /// The least signed number where `negative` is all ones, else the greatest.
    pub fn signed_limit(&self, negative: Value) -> Value {
        let ty = self.ty(negative);
        let greatest = if ty.bits() <= 64 {
            self.bits(ty, (1 << (ty.bits() - 1)) - 1)
        } else {
            self.lshr(self.number(ty, -1), 1)
        };
        self.xor(negative, greatest)
    }

    fn count_zeros(&self, value: Value, leading: bool, zero_is_poison: bool) -> Value {
        let ty = self.ty(value);
        let mut words =
            if ty == Type::I64 { Args::from_slice(&[value]) } else { self.extended_words(value, 0, false) };
        let (mut native, mut padding) = (Native::FirstBitLow, 0);
        if leading {
            words.reverse();
            (native, padding) = (Native::FirstBitHigh, 32 * ty.dwords() - ty.bits());
        }
        // A word of zeros counts as -1, which stays -1 and loses to any other.
        let counts =
            (0u32..).zip(words).map(|(index, word)| self.or(self.native(native, &[word]), 32 * index));
        let mut count = counts.reduce(|least, count| self.umin(least, count)).unwrap_or(value);
        if !zero_is_poison {
            count = self.umin(count, ty.bits() + padding);
        }
        self.resize(self.sub(count, padding), ty, false)
    }

    pub fn funnel_shift(&self, left: bool, high: Value, low: Value, amount: Value) -> Value {
        let (ty, width) = (self.ty(high), self.width(high));
        if let Op::Const(amount) = self.op(amount) {
            return match (amount % u64::from(width)) as u32 {
                0 => {
                    if left {
                        high
                    } else {
                        low
                    }
                }
                amount if width.is_multiple_of(32) => {
                    self.field(ty, &self.pack(&[low, high]), if left { width - amount } else { amount })
                }
                amount => {
                    let right = if left { width - amount } else { amount };
                    self.or(self.shl(high, width - right), self.lshr(low, right))
                }
            };
        }
        match width {
            1 => return if left { high } else { low },
            32 if high == low => return self.fshr(high, low, self.neg(amount)),
            32 => return self.fshr(self.lshr(high, 1), self.fshr(high, low, 1), self.not(amount)),
            _ => {}
        }
        let amount = self.binary(BinOp::URem, amount, width);
        let rest = self.sub(self.number(ty, width - 1), amount);
        if left {
            self.or(self.shl(high, amount), self.lshr(self.lshr(low, 1), rest))
        } else {
            self.or(self.shl(self.shl(high, 1), rest), self.lshr(low, amount))
        }
    }

    fn saturating(&self, op: BinOp, signed: bool, left: Value, right: Value) -> Value {
        let ty = self.ty(left);
        match (op, signed) {
            (BinOp::Add, false) => self.add(self.umin(left, self.not(right)), right),
            (_, false) => self.sub(left, self.umin(left, right)),
            _ if ty.bits() < 32 => {
                let exact = self.binary(op, self.sext(left, Type::I32), self.sext(right, Type::I32));
                let limit = 1i32 << (ty.bits() - 1);
                self.trunc(self.smax(self.smin(exact, limit - 1), -limit), ty)
            }
            _ => {
                let [result, overflows] = self.with_overflow(op, true, left, right);
                self.select(overflows, self.signed_limit(self.sign_mask(left)), result)
            }
        }
    }

    fn with_overflow(&self, op: BinOp, signed: bool, left: Value, right: Value) -> [Value; 2] {
        let result = self.binary(op, left, right);
        let overflows = match (op, signed) {
            (BinOp::Add, false) => self.icmp(Ult, result, left),
            (BinOp::Sub, false) => self.icmp(Ult, left, right),
            (BinOp::Add, true) => self.xor(self.icmp(Slt, result, left), self.icmp(Slt, right, 0)),
            (BinOp::Sub, true) => self.xor(self.icmp(Slt, result, left), self.icmp(Sgt, right, 0)),
            (_, false) => self.icmp(Ne, self.mul_high(left, right, false), 0),
            (_, true) => self.icmp(Ne, self.mul_high(left, right, true), self.sign_mask(result)),
        };
        [result, overflows]
    }

    /// The high half of the full product.
    pub fn mul_high(&self, left: Value, right: Value, signed: bool) -> Value {
        let (ty, width) = (self.ty(left), self.width(left));
        if width == 32 {
            return self
                .native(if signed { Native::MulHiSigned } else { Native::MulHiUnsigned }, &[left, right]);
        }
        if signed && width > 32 {
            let excess =
                self.add(self.and(self.sign_mask(left), right), self.and(self.sign_mask(right), left));
            return self.sub(self.mul_high(left, right, false), excess);
        }
        let double = Type::Int((2 * width).next_multiple_of(32));
        let product = self.mul(self.resize(left, double, signed), self.resize(right, double, signed));
        self.trunc(self.lshr(product, width), ty)
    }
}
