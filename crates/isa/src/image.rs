//! The operand sizes of image instructions, which follow from their modifiers.

use crate::{Feature, Generation, ModFlags, Mods, Op, OpFlags, Target, Variant};

/// By `dim`: the name, the coordinates with slice and sample, and the coordinates that have gradients.
pub(crate) const DIMENSIONS: [(&str, u8, u8); 8] = [
    ("1D", 1, 1),
    ("2D", 2, 2),
    ("3D", 3, 3),
    ("CUBE", 3, 2),
    ("1D_ARRAY", 2, 1),
    ("2D_ARRAY", 3, 2),
    ("2D_MSAA", 3, 2),
    ("2D_MSAA_ARRAY", 4, 2),
];

pub(crate) const ARRAY_2D: u8 = 5;

/// Before gfx10 an instruction tells only whether the image is an array, which a cube is too.
pub(crate) fn is_array(dim: u8) -> bool {
    matches!(dim, 3..=5 | 7)
}

/// The dwords of the address that an image instruction reads.
pub fn address_dwords(target: Target, op: Op, dim: u8, a16: bool) -> u8 {
    let (_, coordinates, axes) = DIMENSIONS[usize::from(dim & 7)];
    let has = |part: &str| u8::from(op.name().split('_').any(|word| word == part));
    match op {
        Op::IMAGE_GET_RESINFO => return 1,
        Op::IMAGE_BVH_INTERSECT_RAY => return if a16 { 8 } else { 11 },
        Op::IMAGE_BVH64_INTERSECT_RAY => return if a16 { 9 } else { 12 },
        _ => {}
    }
    let packed = |count: u8, is_packed: bool| if is_packed { count.div_ceil(2) } else { count };
    let g16 = has("g16") == 1 || a16 && target.generation() < Generation::Gfx10;
    let gradients = (has("d") + has("cd")) * 2 * packed(axes, g16);
    has("o") + has("b") + has("c") + gradients + packed(coordinates + has("l") + has("cl") + has("mip"), a16)
}

/// The dwords that an image instruction loads or stores.
pub fn data_dwords(target: Target, op: Op, mods: &Mods) -> u8 {
    let Variant::Image { dmask, d16, lwe, .. } = mods.variant else { return 0 };
    let is_gather = op.name().contains("gather4")
        || op == Op::IMAGE_MSAA_LOAD && target.generation() >= Generation::Gfx11;
    let channels = if is_gather { 4 } else { dmask.count_ones().max(1) as u8 };
    let has_status = op.has(OpFlags::LOAD) && (mods.flags.contains(ModFlags::TFE) || lwe);
    u8::from(has_status)
        + if d16 && !target.has(Feature::UnpackedD16Vmem) { channels.div_ceil(2) } else { channels }
}
