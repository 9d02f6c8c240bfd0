//! Vectors, which lie in registers as they do in memory.

use wavec_analysis::ir::{self, BinOp, Cast, Value, bit_mask};
use wavec_isa::{Accepts, Forms, Mods, Op, Variant};

use crate::mir::Operand::{self, Const, Undef};
use crate::select::Selector;
use crate::select::emit::Derived;
use crate::select::values::Operands;

impl Selector<'_> {
    /// The dword that holds the low `width` bits of `value`, and their offset in it, looking through
    /// the instructions that would only move them down.
    pub fn field_of_dword(&mut self, mut value: Value, width: u32) -> (Operand, u32) {
        let mut offset = 0;
        for _ in 0..5 {
            let inst = &self.body[value];
            let index = inst.args.get(1).and_then(|&index| self.body.as_const(index));
            let inner = offset
                + match (inst.op, index) {
                    (ir::Op::Cast(Cast::Bitcast), _) => 0,
                    (ir::Op::Cast(Cast::Trunc | Cast::ZExt | Cast::SExt), _) if !inst.ty.is_vector() => 0,
                    (ir::Op::ExtractElement, Some(index @ ..128)) if inst.ty.bits() < 32 => {
                        index as u32 * inst.ty.bits()
                    }
                    (ir::Op::Binary(BinOp::LShr | BinOp::AShr), Some(amount @ ..64)) => amount as u32,
                    _ => break,
                };
            let bits = self.ty(inst.args[0]).bits();
            if inner % 32 + width > 32 || inner + width > bits || bits == 1 {
                break;
            }
            (value, offset) = (inst.args[0], inner);
        }
        let source = self.get(value);
        (self.dword(source, (offset / 32) as u8), offset % 32)
    }

    /// The dword that holds a 16-bit value, and whether in its high half.
    pub fn half_of_dword(&mut self, value: Value) -> (Operand, bool) {
        match self.field_of_dword(value, 16) {
            (dword, 16) => (dword, true),
            _ => (self.get(value), false),
        }
    }

    /// A one-source instruction on the high half of a VGPR, if the target can select that half.
    pub fn emit_on_high_half(&mut self, op: Op, dword: Operand) -> Option<Operand> {
        let mods = if self.target.shape(op).src[0].accepts.contains(Accepts::HALF) {
            Mods { op_sel: 1, ..Mods::default() }
        } else if self.target.forms(op).contains(Forms::SDWA) {
            Mods {
                variant: Variant::sdwa([Variant::SDWA_HIGH_WORD, Variant::SDWA_DWORD], 0),
                ..Mods::default()
            }
        } else {
            return None;
        };
        Some(self.emit_with(op, &[dword], mods))
    }

    /// For a pair that is built from one register or register pair: that, and for each element whether
    /// it is the high one there.
    pub fn swizzle(&mut self, value: Value) -> Option<(Operand, [bool; 2])> {
        let inst = &self.body[value];
        let (ir::Op::Build, &[low, high]) = (inst.op, &inst.args[..]) else { return None };
        if self.values.opaque.contains(&value) {
            return None;
        } else if inst.block.is_none() {
            let splat = self.body.as_const(low).filter(|_| low == high && inst.ty.bits() == 64)?;
            return Some((Const(splat), [false; 2]));
        }
        if inst.ty.bits() == 32 {
            let [(a, a_high), (b, b_high)] = [low, high].map(|half| self.half_of_dword(half));
            return (a == b && a.temp().is_some()).then_some((a, [a_high, b_high]));
        }
        let [a, b] = [self.get(low).slice()?, self.get(high).slice()?];
        let pair = a.offset & !1;
        if a.temp == b.temp && b.offset & !1 == pair && pair + 2 <= self.function[a.temp].dwords {
            return Some((
                Operand::Temp(self.function.whole(a.temp)).part(pair, 2),
                [a.offset != pair, b.offset != pair],
            ));
        }
        (a == b).then(|| (self.collect(&[Operand::Temp(a), Undef(1)]), [false; 2]))
    }

    pub fn build(&mut self, value: Value) -> Operand {
        let (elements, ty) = (self.args(value), self.ty(value));
        let mut dwords = Operands::new();
        match ty.scalar().bits() {
            _ if !ty.is_vector() || ty.dwords() > 32 => {
                return self.unsupported(&format!("a value of type {ty:?}"));
            }
            8 => elements.chunks(4).for_each(|bytes| dwords.push(self.pack_bytes(bytes))),
            16 => {
                for pair in elements.chunks(2) {
                    let [low, high] = [0, 1].map(|index| {
                        pair.get(index).map_or((Undef(1), false), |&half| self.half_of_dword(half))
                    });
                    let is_clean = self.ty(pair[0]).is_int() && self.is_extended(pair[0], false) && !low.1;
                    dwords.push(self.pack_halves(low, high, is_clean));
                }
            }
            bits if bits.is_multiple_of(32) => {
                for &element in elements {
                    let operand = self.get(element);
                    dwords.extend((0..(bits / 32) as u8).map(|index| self.dword(operand, index)));
                }
            }
            _ => return self.unsupported(&format!("a value of type {ty:?}")),
        }
        self.collect(&dwords)
    }

    /// Each half comes with whether it is the high one of its dword. `is_clean` says that the first has
    /// zeros above it.
    pub fn pack_halves(
        &mut self,
        (a, a_high): (Operand, bool),
        (b, b_high): (Operand, bool),
        is_clean: bool,
    ) -> Operand {
        let offset = |is_high| 16 * u32::from(is_high);
        let has_constant = a.temp().is_none() || b.temp().is_none();
        let scalar =
            [[Op::S_PACK_LL_B32_B16, Op::S_PACK_LH_B32_B16], [Op::S_PACK_HL_B32_B16, Op::S_PACK_HH_B32_B16]]
                [usize::from(a_high)][usize::from(b_high)];
        match (a, b) {
            (_, Undef(_)) => return self.shift(BinOp::LShr, a, Const(offset(a_high).into())),
            (Undef(_), _) => return self.shift(BinOp::Shl, b, Const(offset(!b_high).into())),
            _ if a == b && !a_high && b_high => return a,
            _ if has_constant => {}
            _ if self.can_be_scalar(scalar, &[a, b]) => return self.emit(scalar, &[a, b]),
            _ if !a.is_vector() && !b.is_vector() => {}
            _ if a_high && !b_high => return self.emit(Op::V_ALIGNBIT_B32, &[b, a, Const(16)]),
            _ if is_clean && !b_high && self.target.supports(Op::V_LSHL_OR_B32) => {
                return self.emit(Op::V_LSHL_OR_B32, &[b, Const(16), a]);
            }
            _ if self.target.supports(Op::V_PERM_B32) => {
                let selector = 0x0504_0100 + 0x0202 * u64::from(a_high) + 0x0202_0000 * u64::from(b_high);
                return self.emit(Op::V_PERM_B32, &[b, a, Const(selector)]);
            }
            _ => {}
        }
        let low = if is_clean { a } else { self.bit_field(a, offset(a_high), 16, false) };
        let high = if b_high {
            self.bitwise(BinOp::And, b, Const(0xffff_0000))
        } else {
            self.shift(BinOp::Shl, b, Const(16))
        };
        self.bitwise(BinOp::Or, low, high)
    }

    fn pack_bytes(&mut self, bytes: &[Value]) -> Operand {
        let field = |this: &mut Self, index: usize| {
            bytes.get(index).map_or((Undef(1), 0), |&byte| this.field_of_dword(byte, 8))
        };
        let fields = [0, 1, 2, 3].map(|index| field(self, index));
        let is_vector = fields.iter().any(|field| field.0.is_vector());
        if is_vector && self.target.supports(Op::V_PERM_B32) && fields.iter().all(|field| field.1 % 8 == 0) {
            // Each step takes bytes from one more register into what has been built so far.
            let mut packed = fields
                .iter()
                .map(|field| field.0)
                .find(|dword| !matches!(dword, Undef(_)))
                .unwrap_or(Undef(1));
            let mut done = fields.map(|field| field.0 == packed || matches!(field.0, Undef(_)));
            let mut selectors = fields.map(|field| (field.1 / 8) as u8);
            loop {
                let next = (0..4).find(|&index| !done[index]).map(|index| fields[index].0);
                if next.is_none() && (0..bytes.len()).all(|index| selectors[index] == index as u8) {
                    return packed;
                }
                for index in (0..4).filter(|&index| Some(fields[index].0) == next) {
                    (selectors[index], done[index]) = (4 + (fields[index].1 / 8) as u8, true);
                }
                packed = self.emit(
                    Op::V_PERM_B32,
                    &[next.unwrap_or(packed), packed, Const(u32::from_le_bytes(selectors).into())],
                );
                selectors = [0, 1, 2, 3];
            }
        }
        (0..).zip(fields).fold(Const(0), |packed, (index, (dword, offset))| {
            let byte = self.bit_field(dword, offset, 8, false);
            let byte = self.shift(BinOp::Shl, byte, Const(8 * index));
            self.bitwise(BinOp::Or, packed, byte)
        })
    }

    /// The dwords in one register-sized unit of the vector, and the elements in that unit.
    fn units(&self, vector: Value) -> (u8, u32) {
        let bits = self.ty(vector).scalar().bits();
        (bits.div_ceil(32) as u8, (32 / bits).max(1))
    }

    /// For an element's index: the number of its unit and, if it is narrow, its bit offset there.
    fn locate(&mut self, vector: Value, index: Value) -> (Operand, Operand) {
        let (bits, (_, per_unit)) = (self.ty(vector).scalar().bits(), self.units(vector));
        let operand = match self.body.as_const(index) {
            Some(index) => {
                return (
                    Const(index / u64::from(per_unit)),
                    Const(index % u64::from(per_unit) * u64::from(bits)),
                );
            }
            None if self.ty(index).bits() == 1 => self.choose(index, [Const(1), Const(0)], 1),
            None => self.extended(index, false),
        };
        let low = self.dword(operand, 0);
        let unit = self.shift(BinOp::LShr, low, Const(per_unit.ilog2().into()));
        // Shifts read only five bits of their amount, so the unit's number can stay in the offset.
        (unit, if per_unit == 1 { Const(0) } else { self.shift(BinOp::Shl, low, Const(bits.ilog2().into())) })
    }

    /// `sides[0]` if `index` is `number`, else `sides[1]`.
    fn choose_if_index(&mut self, index: Operand, number: u8, sides: [Operand; 2], dwords: u8) -> Operand {
        let src = [index, Const(number.into())];
        match index {
            Const(index) => sides[usize::from(index != u64::from(number))],
            _ if [index, sides[0], sides[1]].iter().any(|operand| operand.is_vector()) => {
                let mask =
                    self.shared(index, Derived::Equals(number), |this| this.emit(Op::V_CMP_EQ_U32, &src));
                self.choose_by_lane(mask, sides, dwords)
            }
            _ => {
                self.emit(Op::S_CMP_EQ_U32, &src);
                self.choose_on_scc(sides, dwords)
            }
        }
    }

    fn unit(&mut self, vector: Operand, number: u8, dwords: u8) -> Operand {
        self.map_dwords(dwords, |this, index| this.dword(vector, number * dwords + index))
    }

    fn read_unit(&mut self, vector: Value, index: Operand) -> Operand {
        let (operand, (dwords, _)) = (self.get(vector), self.units(vector));
        let count = self.size_of(vector) / dwords;
        if operand.is_vector()
            && let Some(indexed) = self.index_registers(vector, index, dwords)
        {
            return self.read_indexed(indexed);
        }
        match index {
            Const(index) if index >= count.into() => Undef(dwords),
            Const(index) => self.unit(operand, index as u8, dwords),
            _ => (1..count).fold(self.unit(operand, 0, dwords), |so_far, number| {
                let unit = self.unit(operand, number, dwords);
                self.choose_if_index(index, number, [unit, so_far], dwords)
            }),
        }
    }

    pub fn extract_element(&mut self, value: Value) -> Operand {
        let &[vector, index] = self.args(value) else { unreachable!() };
        let (unit, offset) = self.locate(vector, index);
        let unit = self.read_unit(vector, unit);
        if matches!(offset, Const(offset) if offset > 0 && offset + u64::from(self.ty(value).bits()) == 32)
            && unit.temp().is_some()
        {
            self.mark_extended(value, false);
        }
        self.shift(BinOp::LShr, unit, offset)
    }

    pub fn insert_element(&mut self, value: Value) -> Operand {
        let &[vector, element, index] = self.args(value) else { unreachable!() };
        let ((dwords, per_unit), (position, offset)) = (self.units(vector), self.locate(vector, index));
        let (operand, mut element) = (self.get(vector), self.get(element));
        if per_unit > 1 {
            let mask = self.shift(BinOp::Shl, Const(bit_mask(32 / per_unit)), offset);
            let (moved, old) = (self.shift(BinOp::Shl, element, offset), self.read_unit(vector, position));
            element = self.blend(mask, moved, old);
        }
        if (operand.is_vector() || element.is_vector())
            && let Some(indexed) = self.index_registers(vector, position, dwords)
        {
            return self.write_indexed(indexed, element);
        }
        let mut parts = Operands::new();
        for number in 0..self.size_of(vector) / dwords {
            let old = self.unit(operand, number, dwords);
            let unit = self.choose_if_index(position, number, [element, old], dwords);
            parts.extend((0..dwords).map(|index| self.dword(unit, index)));
        }
        self.collect(&parts)
    }
}
