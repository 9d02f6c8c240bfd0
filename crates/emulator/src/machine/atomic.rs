//! What an atomic instruction stores, given what it found.

use crate::hardware::alu::{Alu, Bits, Context, Shape, Type};

#[derive(Clone, Copy, Debug)]
pub enum Atomic {
    Formula(Alu),
    Swap,
    /// Takes the new value, then the one to compare with.
    CompareSwap(Type),
    /// A function of the old value and the two data operands.
    Unsigned(fn(u64, u64, u64) -> u64),
}

impl Atomic {
    /// `operation` is the mnemonic's stem, such as `add` or `max_num`.
    pub fn parse(operation: &str, suffix: &str) -> Option<Atomic> {
        Some(match operation {
            "swap" | "storexchg" => Atomic::Swap,
            "cmpswap" | "cmpstore" | "cmpst" => Atomic::CompareSwap(Type::parse(suffix, false)?),
            "inc" => Atomic::Unsigned(|old, limit, _| if old >= limit { 0 } else { old + 1 }),
            "dec" => Atomic::Unsigned(|old, limit, _| if old == 0 || old > limit { limit } else { old - 1 }),
            "rsub" => Atomic::Unsigned(|old, data, _| data.wrapping_sub(old)),
            "cond_sub" => Atomic::Unsigned(|old, data, _| old.checked_sub(data).unwrap_or(old)),
            "csub" | "sub_clamp" => Atomic::Unsigned(|old, data, _| old.saturating_sub(data)),
            "mskor" => Atomic::Unsigned(|old, mask, data| old & !mask | data),
            "wrap" => {
                Atomic::Unsigned(|old, data, wrap| old.checked_sub(data).unwrap_or(old.wrapping_add(wrap)))
            }
            _ => Atomic::Formula(Alu::parse(&format!("v_{operation}_{suffix}"), false)?),
        })
    }

    pub fn apply(&self, old: Bits, data: Bits, second: Bits) -> Bits {
        let spoiled =
            |value: u64, doubts: u64| Bits { value, undefined: if doubts == 0 { 0 } else { u64::MAX } };
        match *self {
            Atomic::Formula(alu) => {
                let part = |shift: u8| {
                    let sources = [old, data, Bits::default()].map(|source| source.map(|bits| bits >> shift));
                    alu.apply(sources, &Context::default()).0.map(|bits| bits << shift)
                };
                if alu.shape == Shape::Packed { part(0).join(part(16)) } else { part(0) }
            }
            Atomic::Swap => data,
            Atomic::CompareSwap(ty) => {
                let equal = if let Type::Float(_) = ty {
                    ty.real(old.value) == ty.real(second.value)
                } else {
                    old.value == second.value
                };
                let stored = if equal { data } else { old };
                // A loop that swaps part of a word compares the rest with what it read there before.
                stored.join(spoiled(0, old.undefined ^ second.undefined))
            }
            Atomic::Unsigned(function) => spoiled(
                function(old.value, data.value, second.value),
                old.undefined | data.undefined | second.undefined,
            ),
        }
    }
}
