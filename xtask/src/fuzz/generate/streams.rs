//! The accesses that memory optimizations look for: in step with a loop, side by side, or through a buffer.

use wavec_analysis::intrinsics::mangle_type;
use wavec_analysis::ir::Type;
use wavec_isa::Feature;

use super::memory::{GLOBAL, SLOTS, in_memory};
use super::{Generator, SLOT_SIZE};

impl Generator<'_> {
    /// Moves an address in the input on by the counter of a loop around.
    pub(super) fn advance(&mut self, address: &str, stride: u64) -> String {
        let counter = self.counters[self.random.usize(..self.counters.len())];
        let index = match self.random.u32(..4) {
            // A jump into the loop can find any count.
            _ if self.features.gotos => format!("i32 {}", self.value(format!("and i32 ${counter}, 15"))),
            0 => format!("i64 {}", self.value(format!("zext i32 ${counter} to i64"))),
            1 => format!("i32 {}", self.value(format!("sub nsw i32 20, ${counter}"))),
            2 => format!("i32 {}", self.value(format!("shl nuw nsw i32 ${counter}, 1"))),
            _ => format!("i32 ${counter}"),
        };
        self.value(format!("getelementptr inbounds [{stride} x i8], {GLOBAL} {address}, {index}"))
    }

    /// Several loads and stores at constant offsets from one address, in any order.
    pub(super) fn neighbours(&mut self) {
        let ty = self.any_type();
        let (size, align) = (in_memory(ty).alloc_size(), self.alignment(ty).max(self.pick(&[1, 4, 16])));
        let (pointer_ty, base) = self.own_address(align);
        let (count, stores) = ((SLOT_SIZE as u64 / 2 / size).min(6), self.pick(&[0, 50, 100]));
        let mut offsets: Vec<u64> = (0..count).map(|index| index * size).collect();
        offsets.push(self.pick(&offsets));
        if self.random.bool() {
            self.random.shuffle(&mut offsets);
        }
        for offset in offsets {
            let address = self.value(format!("getelementptr inbounds i8, {pointer_ty} {base}, i32 {offset}"));
            let align = 1 << (align | offset).trailing_zeros();
            if self.chance(stores) {
                let value = self.expression(ty, 0);
                self.store(ty, &value, pointer_ty, &address, align);
            } else {
                let value = self.load(ty, pointer_ty, &address, align);
                self.digest(ty, &value);
            }
        }
    }

    /// An access, perhaps out of range, through a resource that differs from lane to lane or is uniform.
    pub(super) fn buffer_access(&mut self) {
        let ty =
            self.pick(&[Type::I32, Type::I32, Type::I32.vector(2), Type::I32.vector(4), Type::I16, Type::I8]);
        let (is_own, size) = (self.random.bool(), ty.store_size() as u32);
        let (base, flags) = (if is_own { SLOTS[0].1 } else { "%in" }, self.resource_flags());
        let resource = self.value(format!(
            "call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1({GLOBAL} {base}, i16 0, i64 48, i32 {flags})"
        ));
        self.is_uniform = self.random.bool();
        let (varying, fixed) = (self.small(63 & !(size - 1)), self.pick(&[0, 16]));
        let offset = self.value(format!("add i32 {varying}, {fixed}"));
        let place = format!("ptr addrspace(8) {resource}, i32 {offset}, i32 0, i32 0");
        if is_own && self.random.bool() {
            let value = self.expression(ty, 1);
            self.effect(format!(
                "call void @llvm.amdgcn.raw.ptr.buffer.store.{}({ty} {value}, {place})",
                mangle_type(ty)
            ));
        } else {
            let value = self
                .value(format!("call {ty} @llvm.amdgcn.raw.ptr.buffer.load.{}({place})", mangle_type(ty)));
            self.digest(ty, &value);
        }
    }

    /// The last word of a raw buffer's resource.
    fn resource_flags(&self) -> u32 {
        if self.target.has(Feature::Gfx10Insts) { 0x3102_7000 } else { 0x2_7000 }
    }
}
