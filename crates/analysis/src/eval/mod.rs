//! Evaluates pure operations on bits.

use crate::ir::{IntPredicate, sign_extend};

pub fn compare_ints(predicate: IntPredicate, bits: u32, left: u64, right: u64) -> bool {
    use IntPredicate::*;
    let order = if predicate.is_signed() {
        sign_extend(left, bits).cmp(&sign_extend(right, bits))
    } else {
        left.cmp(&right)
    };
    match predicate {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Ugt | Sgt => order.is_gt(),
        Uge | Sge => order.is_ge(),
        Ult | Slt => order.is_lt(),
        Ule | Sle => order.is_le(),
    }
}
