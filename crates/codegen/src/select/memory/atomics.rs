//! Read-modify-write atomics.

use wavec_analysis::ir::{Access, Ordering, RmwOp, Type, Value};
use wavec_isa::Op;

use super::address::Family;
use super::model::Direction;
use crate::mir::{Bank, Operand};
use crate::select::Selector;
use crate::select::values::Operands;

/// The words for an operation in the names of vector memory and of LDS instructions, and its type's letter.
fn spelling(op: RmwOp) -> Option<(&'static str, &'static str, char)> {
    Some(match op {
        RmwOp::Xchg => ("swap", "storexchg", 'b'),
        RmwOp::Add => ("add", "add", 'u'),
        RmwOp::Sub => ("sub", "sub", 'u'),
        RmwOp::And => ("and", "and", 'b'),
        RmwOp::Or => ("or", "or", 'b'),
        RmwOp::Xor => ("xor", "xor", 'b'),
        RmwOp::Max => ("max", "max", 'i'),
        RmwOp::Min => ("min", "min", 'i'),
        RmwOp::UMax => ("max", "max", 'u'),
        RmwOp::UMin => ("min", "min", 'u'),
        RmwOp::FAdd => ("add", "add", 'f'),
        RmwOp::FMax => ("max", "max", 'f'),
        RmwOp::FMin => ("min", "min", 'f'),
        RmwOp::UIncWrap => ("inc", "inc", 'u'),
        RmwOp::UDecWrap => ("dec", "dec", 'u'),
        RmwOp::USubCond => ("cond_sub", "cond_sub", 'u'),
        RmwOp::USubSat => ("csub", "sub_clamp", 'u'),
        RmwOp::Nand | RmwOp::FSub | RmwOp::FMaximum | RmwOp::FMinimum => return None,
    })
}

fn prefix(family: Family) -> &'static str {
    ["flat", "global", "scratch", "buffer", "ds"][family as usize]
}

impl Selector<'_> {
    fn first_supported(&self, names: &[String]) -> Option<Op> {
        names.iter().filter_map(|name| Op::from_name(name)).find(|&op| self.target.supports(op))
    }

    pub fn atomic_op(&self, op: RmwOp, ty: Type, family: Family, returns: bool) -> Option<Op> {
        let (word, lds_word, letter) = spelling(op)?;
        let (packed, suffix) = match ty.scalar() {
            Type::F16 if op == RmwOp::FAdd && ty.bits() == 32 => ("pk_", "f16".to_owned()),
            Type::BF16 if op == RmwOp::FAdd && ty.bits() == 32 => ("pk_", "bf16".to_owned()),
            _ if ty.is_vector() && op != RmwOp::Xchg => return None,
            _ => ("", format!("{letter}{}", ty.bits())),
        };
        let names = match family {
            Family::Lds => {
                vec![format!("ds_{packed}{lds_word}_{}{suffix}", if returns { "rtn_" } else { "" })]
            }
            _ => [word, lds_word, &format!("{word}_num")]
                .map(|word| format!("{}_atomic_{packed}{word}_{suffix}", prefix(family)))
                .into(),
        };
        self.first_supported(&names)
    }

    pub fn atomic_rmw(&mut self, value: Value, op: RmwOp, access: Access) -> Operand {
        let (&[pointer, data], ty) = (self.args(value), self.ty(value)) else { unreachable!() };
        let address = self.address(pointer);
        // Some operations exist only in the form that returns.
        let must_return = op == RmwOp::Xchg && address.family == Family::Lds
            || op == RmwOp::USubSat && !self.target.has(wavec_isa::Feature::AtomicCsubNoRtnInsts);
        let returns = self.is_used(value) || must_return;
        let Some(machine_op) = self.atomic_op(op, ty, address.family, returns) else {
            return self.unsupported(&format!("`atomicrmw` {op:?} of {ty:?} in this address space"));
        };
        let data = self.get(data);
        let data = self.in_vgprs(data, self.size(ty));
        let result = if returns { self.temp(Bank::Vgpr, self.size(ty)) } else { Operand::None };
        self.ordered(value, access, address, Direction::Atomic { returns }, |this, address| {
            this.access(machine_op, address, &[result][..usize::from(returns)], &[data]);
        });
        result
    }

    pub fn is_used(&self, value: Value) -> bool {
        use wavec_analysis::ir::Dense;
        self.uses[value.index()] > 0
    }

    /// The new and the expected value in one tuple, as vector memory takes them.
    pub fn swap_data(&mut self, new: Operand, expected: Operand, dwords: u8) -> Operand {
        let parts: Operands = [new, expected]
            .iter()
            .flat_map(|&whole| (0..dwords).map(move |index| (whole, index)))
            .map(|(whole, index)| self.dword(whole, index))
            .collect();
        let both = self.collect(&parts);
        self.in_vgprs(both, 2 * dwords)
    }

    pub fn compare_exchange(&mut self, value: Value, mut access: Access, failure: Ordering) -> Operand {
        let &[pointer, expected, new] = self.args(value) else { unreachable!() };
        let (bits, dwords) = (self.ty(new).bits(), self.size_of(new));
        let (address, returns) = (self.address(pointer), self.is_used(value));
        let (expected, new) = (self.get(expected), self.get(new));
        let rtn = if returns { "rtn_" } else { "" };
        let names = match address.family {
            Family::Lds => vec![format!("ds_cmpstore_{rtn}b{bits}"), format!("ds_cmpst_{rtn}b{bits}")],
            family => vec![format!("{}_atomic_cmpswap_b{bits}", prefix(family))],
        };
        let Some(op) = self.first_supported(&names) else {
            return self.unsupported(&format!("`cmpxchg` of {bits} bits in this address space"));
        };
        let data: Operands = match address.family {
            Family::Lds if op.name().starts_with("ds_cmpstore") => {
                [new, expected].iter().map(|&datum| self.in_vgprs(datum, dwords)).collect()
            }
            Family::Lds => [expected, new].iter().map(|&datum| self.in_vgprs(datum, dwords)).collect(),
            _ => Operands::from_slice(&[self.swap_data(new, expected, dwords)]),
        };
        access.ordering = access.ordering.with_failure(failure);
        // A buffer returns the old value in the registers of its data.
        let size = if address.family == Family::Buffer { 2 * dwords } else { dwords };
        let old = if returns { self.temp(Bank::Vgpr, size) } else { Operand::None };
        self.ordered(value, access, address, Direction::Atomic { returns }, |this, address| {
            this.access(op, address, &[old][..usize::from(returns)], &data);
        });
        if !returns {
            return Operand::None;
        }
        let old = old.part(0, dwords);
        let succeeded =
            self.emit(if dwords == 1 { Op::V_CMP_EQ_U32 } else { Op::V_CMP_EQ_U64 }, &[expected, old]);
        self.set_members(value, &[old, succeeded])
    }
}
