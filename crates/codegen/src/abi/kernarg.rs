//! The layout of a kernel's argument segment.

use wavec_analysis::ir::{AttrFlags, Signature};

use crate::context::{Context, Os};

/// Without an operating system, nine dwords of grid sizes come before the arguments.
const GRID_SIZES: u64 = 36;

/// Offsets are from the kernarg segment pointer. They saturate; the module refuses such a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernargs {
    pub offsets: Vec<u32>,
    pub sizes: Vec<u32>,
    /// The end of the last explicit argument.
    pub explicit_end: u32,
    pub implicit: u32,
    /// The largest alignment of an argument.
    pub align: u32,
}

pub fn kernarg_offsets(signature: &Signature, context: &Context) -> Kernargs {
    let base = if context.os == Os::Unknown { GRID_SIZES } else { 0 };
    let narrow = |value: u64| u32::try_from(value).unwrap_or(u32::MAX);
    let room = || Vec::with_capacity(signature.params.len());
    let mut layout = Kernargs { offsets: room(), sizes: room(), align: 1, ..Kernargs::default() };
    let mut end = 0u64;
    for param in &signature.params {
        let attributes = param.attributes;
        let (ty, align) = match attributes.pointee.filter(|_| attributes.has(AttrFlags::BY_REF)) {
            Some(pointee) => (pointee, attributes.align.unwrap_or(pointee.align())),
            None => (param.ty, param.ty.align()),
        };
        let (offset, size) = ((end + align - 1) & !(align - 1), narrow(ty.alloc_size()));
        end = offset + u64::from(size);
        layout.offsets.push(narrow(base + offset));
        layout.sizes.push(size);
        layout.align = layout.align.max(narrow(align));
    }
    layout.explicit_end = narrow(base + end);
    layout.implicit = narrow(base + end.next_multiple_of(if context.os == Os::Hsa { 8 } else { 4 }));
    layout
}
