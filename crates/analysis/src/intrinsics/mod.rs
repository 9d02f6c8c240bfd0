//! The table of intrinsics: LLVM 22's generic ones and those of `amdgcn` and `r600`.

mod effects;
#[rustfmt::skip]
mod generated;
mod signature;
mod workgroup;

use std::fmt;

pub use effects::Effects;
use generated::{LINES, ROWS};
pub use signature::{SignatureError, mangle_type};

/// The constants are named after the intrinsics: `llvm.amdgcn.s.barrier` is `AMDGCN_S_BARRIER`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Intrinsic(pub u16);

/// Where its line starts, the length of its name, its properties and its `immarg` parameters.
type Row = (u32, u8, u16, u32);

bitflags::bitflags! {
    /// The low bits are those of [`Effects`].
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Properties: u16 {
        const READS = Effects::READS.bits() as u16;
        const WRITES = Effects::WRITES.bits() as u16;
        const SIDE_EFFECTS = Effects::SIDE_EFFECTS.bits() as u16;
        const CONVERGENT = Effects::CONVERGENT.bits() as u16;
        const NO_DUPLICATE = Effects::NO_DUPLICATE.bits() as u16;
        const SPECULATABLE = Effects::SPECULATABLE.bits() as u16;
        /// The only memory that it touches is what its pointer arguments point into.
        const ARG_MEMORY_ONLY = 1 << 8;
        const NO_RETURN = 1 << 9;
        /// In its first two arguments.
        const COMMUTATIVE = 1 << 10;
        const OVERLOADED = 1 << 11;
        /// Lanes can get different results from equal arguments.
        const DIVERGENT = 1 << 12;
        /// All lanes get one result, even from different arguments.
        const UNIFORM = 1 << 13;
    }
}

impl Intrinsic {
    /// All intrinsics, by name.
    pub fn all() -> impl Iterator<Item = Intrinsic> {
        (0..ROWS.len() as u16).map(Intrinsic)
    }

    /// Finds `llvm.fma.f32` and `llvm.fma`. As in LLVM, the types in the name are not checked.
    pub fn from_name(mangled: &str) -> Option<Intrinsic> {
        let mut name = mangled;
        loop {
            if let Ok(index) = ROWS.binary_search_by(|row| row_name(row).cmp(name)) {
                let found = Intrinsic(index as u16);
                return (name.len() == mangled.len() || found.has(Properties::OVERLOADED)).then_some(found);
            }
            name = name.rsplit_once('.')?.0;
        }
    }

    /// With `llvm.` and without overloaded types.
    pub fn name(self) -> &'static str {
        row_name(self.row())
    }

    #[inline]
    pub fn properties(self) -> Properties {
        Properties::from_bits_retain(self.row().2)
    }

    #[inline]
    pub fn has(self, properties: Properties) -> bool {
        self.properties().contains(properties)
    }

    #[inline]
    pub fn effects(self) -> Effects {
        Effects::from_bits_retain(self.row().2 as u8)
    }

    /// True if this argument must be a constant.
    #[inline]
    pub fn is_immarg(self, index: usize) -> bool {
        index < 32 && self.row().3 >> index & 1 != 0
    }

    /// `results(parameters)`, in the notation of the `signature` module.
    pub fn pattern(self) -> &'static str {
        let &(start, name_len, ..) = self.row();
        LINES[start as usize + usize::from(name_len) + 1..].lines().next().unwrap_or_default()
    }

    #[inline]
    fn row(self) -> &'static Row {
        &ROWS[usize::from(self.0)]
    }
}

fn row_name(&(start, len, ..): &Row) -> &'static str {
    &LINES[start as usize..][..len.into()]
}

impl fmt::Debug for Intrinsic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Type;

    #[test]
    fn names_find_the_longest_match() {
        assert!(Intrinsic::all().all(|intrinsic| Intrinsic::from_name(intrinsic.name()) == Some(intrinsic)));
        assert_eq!(Intrinsic::from_name("llvm.memcpy.inline.p0.p0.i64"), Some(Intrinsic::MEMCPY_INLINE));
        assert_eq!(Intrinsic::from_name("llvm.amdgcn.s.barrier.i32"), None);
        assert_eq!(Intrinsic::from_name("fma"), None);
    }

    #[test]
    fn signatures_bind_overloads() {
        let pair = Type::structure(None, vec![Type::F32.vector(2), Type::I32.vector(2)], false);
        assert_eq!(Intrinsic::FREXP.mangled_name(pair, &[Type::F32.vector(2)]), "llvm.frexp.v2f32.v2i32");
        let check = |params| Intrinsic::FMA.check_signature(Type::F32, params, false).map(|_| ());
        assert_eq!(check(&[Type::F32; 3]), Ok(()));
        assert_eq!(check(&[Type::F32; 2]), Err(SignatureError::Count(3)));
        assert_eq!(check(&[Type::F32, Type::F64, Type::F32]), Err(SignatureError::Param(1)));
    }
}
