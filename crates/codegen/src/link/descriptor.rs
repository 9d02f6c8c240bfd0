//! The kernel descriptor: one list of fields gives its bytes and its directives.

use wavec_isa::{AgprKind, Feature, Generation};

use super::Entry;
use crate::abi::Inputs;

pub(super) const SIZE: usize = 64;
/// Where the distance from the descriptor to the code is.
pub(super) const CODE_OFFSET: usize = 16;

// The first bit of each group of fields.
const RSRC3: u32 = 44 * 8;
pub(super) const RSRC1: u32 = 48 * 8;
pub(super) const RSRC2: u32 = 52 * 8;
const PROPERTIES: u32 = 56 * 8;
const PRELOAD: u32 = 58 * 8;
/// For a directive that has no bits of its own.
const NOWHERE: u32 = u32::MAX;

/// An instruction cache line.
const LINE_BYTES: u32 = 128;

impl Entry<'_> {
    /// Calls `field` with each directive's name after `.amdhsa_`, its first bit and its value.
    /// Bits that the assembler computes have no name.
    pub(super) fn descriptor_fields(&self, code_bytes: u32, mut field: impl FnMut(&str, u32, u32)) {
        let (target, layout, mode) = (self.target(), self.layout, self.context.float_mode);
        let generation = target.generation();
        let enabled = |input| u32::from(layout.enabled.contains(input));
        let architected = target.has(Feature::ArchitectedFlatScratch);

        field("group_segment_fixed_size", 0, self.lds_size);
        field("private_segment_fixed_size", 32, self.resources.stack as u32);
        field("kernarg_size", 64, self.arguments.map_or(0, |arguments| arguments.size));
        field(
            "user_sgpr_count",
            RSRC2 + 1,
            u32::from(layout.user_sgprs).min(31 + 32 * u32::from(target.has(Feature::Gfx1250Insts))),
        );
        if !architected {
            field("user_sgpr_private_segment_buffer", PROPERTIES, layout.scratch_buffer.into());
            field("user_sgpr_flat_scratch_init", PROPERTIES + 5, layout.flat_scratch_init.is_some().into());
        }
        field("user_sgpr_dispatch_ptr", PROPERTIES + 1, enabled(Inputs::DISPATCH_PTR));
        field("user_sgpr_queue_ptr", PROPERTIES + 2, enabled(Inputs::QUEUE_PTR));
        field("user_sgpr_kernarg_segment_ptr", PROPERTIES + 3, enabled(Inputs::KERNARG_PTR));
        field("user_sgpr_dispatch_id", PROPERTIES + 4, enabled(Inputs::DISPATCH_ID));
        if target.has(Feature::KernargPreload) {
            field("user_sgpr_kernarg_preload_length", PRELOAD, layout.preload.1.into());
        }
        if generation >= Generation::Gfx10 {
            field("wavefront_size32", PROPERTIES + 10, (target.wave_size() == 32).into());
        }
        if self.context.code_object_version >= 5 {
            field("uses_dynamic_stack", PROPERTIES + 11, self.resources.dynamic_stack.into());
        }
        let scratch = if architected {
            "enable_private_segment"
        } else {
            "system_sgpr_private_segment_wavefront_offset"
        };
        field(scratch, RSRC2, self.uses_scratch().into());
        field("system_sgpr_workgroup_id_x", RSRC2 + 7, enabled(Inputs::GROUP_ID_X));
        field("system_sgpr_workgroup_id_y", RSRC2 + 8, enabled(Inputs::GROUP_ID_Y));
        field("system_sgpr_workgroup_id_z", RSRC2 + 9, enabled(Inputs::GROUP_ID_Z));
        field("system_vgpr_workitem_id", RSRC2 + 11, enabled(Inputs::ITEM_ID_Y) + enabled(Inputs::ITEM_ID_Z));

        field("next_free_vgpr", NOWHERE, self.total_vgprs());
        field("", RSRC1, self.total_vgprs().div_ceil(target.vgpr_encoding_granule()) - 1);
        field("next_free_sgpr", NOWHERE, self.resources.sgprs);
        if generation < Generation::Gfx10 {
            field("", RSRC1 + 6, self.total_sgprs().max(1).div_ceil(8) - 1);
        }
        if target.agpr_kind() == AgprKind::Unified {
            field("accum_offset", NOWHERE, self.resources.vgprs.next_multiple_of(4));
            field("", RSRC3, self.resources.vgprs.div_ceil(4) - 1);
            field("tg_split", RSRC3 + 16, target.has(Feature::Tgsplit).into());
        }
        field("reserve_vcc", NOWHERE, self.resources.vcc.into());
        if generation > Generation::Gfx6 && !architected {
            field("reserve_flat_scratch", NOWHERE, self.reserves_flat_scratch().into());
        }

        field("float_denorm_mode_32", RSRC1 + 16, 3 * u32::from(mode.f32_denormals));
        field("float_denorm_mode_16_64", RSRC1 + 18, 3 * u32::from(mode.f16_f64_denormals));
        if generation < Generation::Gfx12 {
            let clamps_nan = self.signature.attributes.string("amdgpu-dx10-clamp") != Some("false");
            field("dx10_clamp", RSRC1 + 21, clamps_nan.into());
            field("ieee_mode", RSRC1 + 23, mode.ieee.into());
        }
        if generation >= Generation::Gfx10 {
            if !target.has(Feature::Gfx1250Insts) {
                field("workgroup_processor_mode", RSRC1 + 29, target.is_wgp_mode().into());
            }
            field("memory_ordered", RSRC1 + 30, 1);
            field("forward_progress", RSRC1 + 31, 1);
        }
        if target.has(Feature::Gfx1250Insts) {
            field("named_barrier_count", RSRC3 + 14, self.context.named_barriers.div_ceil(4));
        }
        if generation >= Generation::Gfx11 {
            let most = if generation >= Generation::Gfx12 { 255 } else { 63 };
            field("inst_pref_size", RSRC3 + 4, code_bytes.div_ceil(LINE_BYTES).min(most));
        }
    }

    /// Without the distance to the code.
    pub(super) fn descriptor(&self, code_bytes: u32) -> [u32; SIZE / 4] {
        let mut words = [0; SIZE / 4];
        self.descriptor_fields(code_bytes, |_, bit, value| {
            if bit != NOWHERE {
                words[bit as usize / 32] |= value << (bit % 32);
            }
        });
        words
    }
}
