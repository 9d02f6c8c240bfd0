//! Regroups the bytes of some values as values of other types.

use wavec_analysis::ir::{Args, Builder, Op, Type, Value};

/// True if a value of the type is exactly its bytes in memory.
pub(super) fn is_plain(ty: Type) -> bool {
    let bits = ty.scalar().bits();
    bits != 0 && bits.is_multiple_of(8) && bits <= 64
}

/// A type of this size whose parts are as large as can be, up to a register.
pub(super) fn raw_type(bytes: u64) -> Type {
    in_units(bytes, 1 << bytes.trailing_zeros().min(2))
}

fn in_units(bytes: u64, unit: u64) -> Type {
    let scalar = Type::Int(8 * unit as u32);
    if bytes == unit { scalar } else { scalar.vector((bytes / unit) as u32) }
}

/// The types must be plain, unless nothing changes, and have as many bytes in all as the values.
pub(super) fn repack(builder: &mut Builder, values: &[Value], types: &[Type]) -> Args {
    if values.len() == types.len()
        && values.iter().zip(types).all(|(&value, ty)| builder.ty(value).bits() == ty.bits())
    {
        return values.iter().zip(types).map(|(&value, &ty)| builder.reinterpret(value, ty)).collect();
    }
    let sizes =
        values.iter().map(|&value| builder.ty(value)).chain(types.iter().copied()).map(Type::store_size);
    let unit = 1 << sizes.fold(8, |all, size| all | size).trailing_zeros();
    let mut units = Vec::new();
    for &value in values {
        let ty = in_units(builder.ty(value).store_size(), unit);
        let raw = builder.reinterpret(value, ty);
        match ty {
            Type::Vector(_, len) => units.extend((0..len).map(|index| builder.extract_element(raw, index))),
            _ => units.push(raw),
        }
    }
    let mut rest = &units[..];
    let assemble = |&ty: &Type| {
        let raw = match rest.split_off(..(ty.store_size() / unit) as usize).expect("the sizes agree") {
            &[only] => only,
            parts => builder.emit(Op::Build, in_units(ty.store_size(), unit), parts),
        };
        builder.reinterpret(raw, ty)
    };
    types.iter().map(assemble).collect()
}
