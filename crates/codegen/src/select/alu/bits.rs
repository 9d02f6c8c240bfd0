//! Bitwise logic and bit fields.

use wavec_analysis::ir::{BinOp, Flags, Type, Value, bit_mask, sign_extend};
use wavec_isa::Op;

use super::integer::binary;
use crate::mir::Operand::{self, Const};
use crate::select::Selector;
use crate::select::values::Form;

impl Selector<'_> {
    /// `width` bits of a dword from `offset`, extended.
    pub fn bit_field(&mut self, operand: Operand, offset: u32, width: u32, signed: bool) -> Operand {
        let is_scalar = !operand.is_vector();
        match (operand, offset, width, signed) {
            (Const(bits), .., true) => Const(sign_extend(bits >> offset, width) as u64 & 0xffff_ffff),
            (Const(bits), ..) => Const(bits >> offset & bit_mask(width)),
            (Operand::Undef(_), ..) => Const(0),
            _ if offset + width >= 32 => {
                self.shift(if signed { BinOp::AShr } else { BinOp::LShr }, operand, Const(offset.into()))
            }
            (_, 0, _, false) => self.bitwise(BinOp::And, operand, Const(bit_mask(width))),
            (_, 0, 8, true) if is_scalar => self.emit(Op::S_SEXT_I32_I8, &[operand]),
            (_, 0, 16, true) if is_scalar => self.emit(Op::S_SEXT_I32_I16, &[operand]),
            _ if is_scalar => self.emit(
                if signed { Op::S_BFE_I32 } else { Op::S_BFE_U32 },
                &[operand, Const((offset | width << 16).into())],
            ),
            _ => self.emit(
                if signed { Op::V_BFE_I32 } else { Op::V_BFE_U32 },
                &[operand, Const(offset.into()), Const(width.into())],
            ),
        }
    }

    /// `and`, `or` or `xor` of two dwords.
    pub fn bitwise(&mut self, op: BinOp, a: Operand, b: Operand) -> Operand {
        const ONES: Operand = Const(0xffff_ffff);
        match (op, [a, b]) {
            (BinOp::And, [Const(a), Const(b)]) => Const(a & b),
            (BinOp::Or, [Const(a), Const(b)]) => Const(a | b),
            (BinOp::Xor, [Const(a), Const(b)]) => Const(a ^ b),
            (BinOp::And, [ONES, other] | [other, ONES])
            | (BinOp::Or | BinOp::Xor, [Const(0), other] | [other, Const(0)]) => other,
            (BinOp::And, [Const(0), _] | [_, Const(0)]) => Const(0),
            (BinOp::Or, [ONES, _] | [_, ONES]) => ONES,
            (BinOp::And, src) => self.either(Op::S_AND_B32, Op::V_AND_B32, &src),
            (BinOp::Or, src) => self.either(Op::S_OR_B32, Op::V_OR_B32, &src),
            (_, [other, ONES]) => self.either(Op::S_NOT_B32, Op::V_NOT_B32, &[other]),
            (_, src) => self.either(Op::S_XOR_B32, Op::V_XOR_B32, &src),
        }
    }

    /// The bits of `a` where `mask` is set, and those of `b` elsewhere.
    pub fn blend(&mut self, mask: Operand, a: Operand, b: Operand) -> Operand {
        if [mask, a, b].iter().any(|operand| operand.is_vector()) {
            return self.emit(Op::V_BFI_B32, &[mask, a, b]);
        }
        let parts = [self.bitwise(BinOp::And, a, mask), self.emit(Op::S_AND_NOT1_B32, &[b, mask])];
        self.bitwise(BinOp::Or, parts[0], parts[1])
    }

    pub fn logic(&mut self, value: Value, op: BinOp, left: Value, right: Value) -> Operand {
        let (ty, dwords) = (self.ty(value), self.size_of(value));
        let (a, mut b) = (self.get(left), self.get(right));
        let low_mask = self
            .body
            .as_const(right)
            .filter(|&mask| op == BinOp::And && mask.wrapping_add(1).is_power_of_two());
        if let Some(width @ 1..32) = low_mask.map(u64::count_ones) {
            let (dword, offset) = self.field_of_dword(left, width);
            let field = self.bit_field(dword, offset, width, false);
            self.mark_extended(value, false);
            return self.collect(&[field, Const(0)][..dwords.into()]);
        }
        if ty.is_int() && ty.bits() < 32 {
            let constant = self.body.as_const(right);
            if let Some(bits) = constant.filter(|_| op == BinOp::And || self.is_extended(left, false)) {
                b = Const(bits);
            }
            let clean = [
                self.is_extended(left, false),
                constant.map_or(self.is_extended(right, false), |bits| b == Const(bits)),
            ];
            if if op == BinOp::And { clean[0] || clean[1] } else { clean[0] && clean[1] } {
                self.values.set_form(value, Form::ZERO_EXTENDED);
            }
        }
        if ty == Type::I32
            && let Some(result) = self.fused_logic(value, op, left, right)
        {
            return result;
        }
        let is_plain = |operand: Operand| {
            !operand.is_vector() && operand.temp().is_some() && self.collected(operand).is_none()
        };
        if dwords == 2 && op == BinOp::And {
            let inverted = |side| Some(self.values.peek(self.absorbable(side).and(self.negated(side))?));
            let mut forms =
                [(a, right), (b, left)].into_iter().filter_map(|(kept, side)| Some([kept, inverted(side)?]));
            if let Some(src) = forms.find(|src| src.iter().all(|&operand| is_plain(operand))) {
                return self.emit(Op::S_AND_NOT1_B64, &src);
            }
        }
        if dwords == 2 && is_plain(a) && is_plain(b) {
            let wide = match op {
                BinOp::And => Op::S_AND_B64,
                BinOp::Or => Op::S_OR_B64,
                _ => Op::S_XOR_B64,
            };
            return self.emit(wide, &[a, b]);
        }
        self.map_dwords(dwords, |this, index| this.bitwise(op, this.dword(a, index), this.dword(b, index)))
    }

    fn fused_logic(&mut self, value: Value, op: BinOp, left: Value, right: Value) -> Option<Operand> {
        let both_ways = [(left, right), (right, left)];
        match op {
            BinOp::And => {
                let (inner, other) = both_ways.into_iter().find_map(|(first, other)| {
                    Some((self.absorbable(first).and(self.negated(first))?, other))
                })?;
                let (inner, other) = (self.get(inner), self.get(other));
                Some(match inner.is_vector() {
                    true => self.emit(Op::V_BFI_B32, &[inner, Const(0), other]),
                    false if other.is_vector() => return None,
                    false => self.emit(Op::S_AND_NOT1_B32, &[other, inner]),
                })
            }
            BinOp::Or => {
                let forms = [
                    (BinOp::Shl, Op::V_LSHL_OR_B32),
                    (BinOp::And, Op::V_AND_OR_B32),
                    (BinOp::Or, Op::V_OR3_B32),
                ];
                let fused = self.masked_merge(left, right).or_else(|| {
                    forms.into_iter().find_map(|(inner, fused)| self.fuse(binary(inner), fused, left, right))
                });
                let is_sum = self.body[value].flags.contains(Flags::DISJOINT);
                fused.or_else(|| {
                    both_ways.into_iter().filter(|_| is_sum).find_map(|(first, other)| {
                        let (a, b) = self.absorb(first, binary(BinOp::Mul))?;
                        self.multiply_add(a, b, other)
                    })
                })
            }
            _ => {
                // `((a ^ b) & mask) ^ b` takes `a` under the mask and `b` elsewhere.
                let blend = both_ways.into_iter().find_map(|(first, b)| {
                    let (x, y) = self.absorb(first, binary(BinOp::And))?;
                    [(x, y), (y, x)].into_iter().find_map(|(difference, mask)| {
                        let (p, q) = self.absorb(difference, binary(BinOp::Xor))?;
                        (p == b || q == b).then_some([mask, if p == b { q } else { p }, b])
                    })
                });
                match blend {
                    Some(values) => Some(self.emit_values(Op::V_BFI_B32, values)),
                    None => self.fuse(binary(BinOp::Xor), Op::V_XOR3_B32, left, right),
                }
            }
        }
    }

    /// `(mask & a) | (!mask & b)`
    fn masked_merge(&mut self, left: Value, right: Value) -> Option<Operand> {
        let [(p, q), (r, s)] =
            [self.absorb(left, binary(BinOp::And))?, self.absorb(right, binary(BinOp::And))?];
        let pairs = [(p, q, r, s), (q, p, r, s), (p, q, s, r), (q, p, s, r)];
        let values = pairs.into_iter().flat_map(|(m, a, n, b)| [(m, a, n, b), (n, b, m, a)]).find_map(
            |(mask, a, inverse, b)| {
                let constants = self.body.as_const(mask).zip(self.body.as_const(inverse));
                (self.negated(inverse) == Some(mask) || constants.is_some_and(|(m, n)| m ^ n == 0xffff_ffff))
                    .then_some([mask, a, b])
            },
        )?;
        Some(self.emit_values(Op::V_BFI_B32, values))
    }
}
