//! Addressing and range checks through a buffer resource.

/// The fields of a buffer resource that untyped accesses use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    pub base: u64,
    pub stride: u64,
    pub records: u64,
    /// Whether consecutive indices interleave dword by dword, as scratch does.
    pub swizzled: bool,
    /// Whether the lane number is added to the index.
    pub adds_lane: bool,
}

impl Resource {
    /// `wide` is the layout with a 57-bit base and a 45-bit size, which gfx1250 has.
    pub fn decode(bits: u128, wide: bool) -> Resource {
        let field = |low: u32, width: u32| (bits >> low) as u64 & ((1 << width) - 1);
        if wide {
            let (base, records, stride) = (field(0, 57), field(57, 45), field(108, 14));
            return Resource { base, stride, records, swizzled: field(124, 1) != 0, adds_lane: false };
        }
        Resource {
            base: field(0, 48),
            stride: field(48, 14),
            records: field(64, 32),
            swizzled: field(63, 1) != 0,
            adds_lane: field(119, 1) != 0,
        }
    }

    /// The address of `size` bytes (a dword at most: wider accesses are checked dword by dword), or
    /// `None` if they are out of range, where a load gives zero and a store does nothing. `offset` is
    /// the lane's offset plus the immediate; the scalar offset takes no part in the check.
    pub fn address(&self, index: Option<u32>, offset: u32, scalar_offset: u32, size: u32) -> Option<u64> {
        let in_range = match index {
            Some(index) if self.stride != 0 => u64::from(index) < self.records,
            _ => u64::from(offset) + u64::from(size) <= self.records * self.stride.max(1),
        };
        let element = u64::from(index.unwrap_or(0)) * self.stride;
        in_range.then(|| self.base + element + u64::from(offset) + u64::from(scalar_offset))
    }
}
