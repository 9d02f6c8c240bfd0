//! The registers that the hardware fills before it starts a kernel or a shader.

use wavec_analysis::ir::{AttrFlags, CallingConvention, Signature, Stage, Type};
use wavec_isa::{Feature, Generation, Reg};

use super::inputs::architected_group_id;
use super::{Field, Inputs, kernarg_offsets};
use crate::context::{Context, Os};

const USER_POINTERS: [Inputs; 4] =
    [Inputs::DISPATCH_PTR, Inputs::QUEUE_PTR, Inputs::KERNARG_PTR, Inputs::DISPATCH_ID];

/// The SGPR numbers in the fields are the hardware's. The methods say where the body finds them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EntryLayout {
    /// What was asked for, with what that implies.
    pub enabled: Inputs,
    pub user_sgprs: u16,
    /// User and system SGPRs.
    pub sgprs: u16,
    pub vgprs: u16,
    /// The runtime puts the scratch buffer's descriptor in `s[0:3]`.
    pub scratch_buffer: bool,
    pub flat_scratch_init: Option<u16>,
    pub wave_offset: Option<u16>,
    /// The SGPR that holds the first dword of the kernel's arguments, and the number of such SGPRs.
    pub preload: (u16, u16),
    /// For a pixel shader, bit N says that the hardware fills its Nth VGPR argument.
    pub pixel_inputs: u32,
    /// The prologue builds the scratch descriptor itself, after it has moved all inputs up by this much.
    pub(super) displacement: u16,
    fields: Vec<(Inputs, Field)>,
}

impl EntryLayout {
    /// Adds [`Inputs::SCRATCH`] under [`Context::force_scratch`].
    pub fn new(signature: &Signature, used: Inputs, context: &Context) -> EntryLayout {
        let target = context.target;
        let mut layout = EntryLayout { enabled: used, ..EntryLayout::default() };
        if context.force_scratch {
            layout.enabled |= Inputs::SCRATCH;
        }
        let sets_up_scratch =
            layout.enabled.contains(Inputs::SCRATCH) && !target.has(Feature::ArchitectedFlatScratch);
        let is_kernel = signature.convention == CallingConvention::Kernel;
        if sets_up_scratch && !target.uses_flat_scratch() {
            layout.scratch_buffer = is_kernel && context.os == Os::Hsa;
            layout.displacement = if layout.scratch_buffer { 0 } else { 4 };
        }
        if is_kernel {
            layout.place_kernel_sgprs(signature, sets_up_scratch, context);
            layout.place_item_ids(context);
        } else {
            layout.place_shader_arguments(signature);
        }
        if target.has(Feature::ArchitectedSgprs) {
            layout.fields.extend(Inputs::GROUP_IDS.map(|id| (id, architected_group_id(id))));
        }
        if sets_up_scratch {
            let is_merged = target.generation() >= Generation::Gfx9
                && matches!(signature.convention, CallingConvention::Shader(Stage::Hull | Stage::Geometry));
            layout.wave_offset = Some(if is_merged { 5 } else { layout.take(1) });
            layout.sgprs = layout.sgprs.max(if is_merged { 6 } else { 0 });
        }
        layout
    }

    /// Where one input is. `None` if it is not enabled, or if this kind of entry point has no such input.
    pub fn field(&self, input: Inputs) -> Option<Field> {
        self.fields.iter().find(|entry| entry.0 == input).map(|entry| entry.1)
    }

    /// Where the body finds what the hardware put in SGPR `index`: a shader's `inreg` arguments
    /// fill these in order from 0, as its other arguments fill the VGPRs.
    pub fn sgpr(&self, index: u16) -> Reg {
        Reg::sgpr(index + self.displacement)
    }

    /// The SGPR that already holds the dword with byte `offset` of the kernel's arguments.
    pub fn preloaded(&self, offset: u32) -> Option<Reg> {
        let (first, dwords) = self.preload;
        (offset / 4 < dwords.into()).then(|| self.sgpr(first + (offset / 4) as u16))
    }

    fn take(&mut self, dwords: u16) -> u16 {
        self.sgprs += dwords;
        self.sgprs - dwords
    }

    fn place(&mut self, input: Inputs) {
        if self.enabled.contains(input) {
            let index = self.take(input.dwords().into());
            self.fields.push((input, Field::whole(self.sgpr(index))));
        }
    }

    fn place_kernel_sgprs(&mut self, signature: &Signature, sets_up_scratch: bool, context: &Context) {
        let target = context.target;
        let in_reg = signature.params.iter().take_while(|param| {
            let attributes = param.attributes;
            attributes.has(AttrFlags::IN_REG)
                && !attributes.has(AttrFlags::BY_REF)
                && !param.ty.is_aggregate()
        });
        let can_preload = target.has(Feature::KernargPreload) && context.os == Os::Hsa;
        let preloaded = if can_preload { in_reg.count() } else { 0 };
        self.enabled |= Inputs::GROUP_ID_X | Inputs::ITEM_ID_X;
        if preloaded > 0 || self.enabled.contains(Inputs::IMPLICIT_ARG_PTR) {
            self.enabled |= Inputs::KERNARG_PTR;
        }
        if self.scratch_buffer {
            self.take(4);
        }
        USER_POINTERS.into_iter().for_each(|input| self.place(input));
        let has_flat_init = context.os == Os::Hsa || target.uses_flat_scratch();
        if sets_up_scratch && has_flat_init && target.has(Feature::FlatAddressSpace) {
            self.flat_scratch_init = Some(self.take(2));
        }
        if preloaded > 0 {
            let kernargs = kernarg_offsets(signature, context);
            let free = target.max_user_sgprs() - u32::from(self.sgprs);
            let ends =
                (0..preloaded).map(|i| kernargs.offsets[i].saturating_add(kernargs.sizes[i]).div_ceil(4));
            let dwords = ends.take_while(|&end| end <= free).last().unwrap_or(0) as u16;
            self.preload = (self.take(dwords), dwords);
        }
        let group_ids = Inputs::GROUP_IDS.iter().filter(|&&id| self.enabled.contains(id)).count() as u16;
        // With fewer than 16 initialized SGPRs, these processors may leave some of them unset.
        if target.has(Feature::UserSgprInit16Bug) && target.wave_size() == 32 {
            self.sgprs = self.sgprs.max(16 - group_ids);
        }
        self.user_sgprs = self.sgprs;
        if !target.has(Feature::ArchitectedSgprs) {
            Inputs::GROUP_IDS.into_iter().for_each(|id| self.place(id));
        }
    }

    fn place_item_ids(&mut self, context: &Context) {
        let last = Inputs::ITEM_IDS.iter().rposition(|&id| self.enabled.contains(id)).unwrap_or(0);
        let packed = context.target.has(Feature::PackedTid);
        for (axis, &id) in Inputs::ITEM_IDS[..=last].iter().enumerate() {
            self.enabled |= id;
            let field = match packed {
                true => {
                    Field { reg: Reg::vgpr(0), shift: 10 * axis as u8, bits: if last == 0 { 32 } else { 10 } }
                }
                false => Field::whole(Reg::vgpr(axis as u16)),
            };
            self.fields.push((id, field));
        }
        self.vgprs = if packed { 1 } else { last as u16 + 1 };
    }

    fn place_shader_arguments(&mut self, signature: &Signature) {
        for param in &signature.params {
            let in_reg = param.attributes.has(AttrFlags::IN_REG);
            let count = if in_reg { &mut self.sgprs } else { &mut self.vgprs };
            *count = (u64::from(*count) + argument_registers(param.ty)).min(Reg::COUNT as u64) as u16;
        }
        self.user_sgprs = self.sgprs;
        if signature.convention == CallingConvention::Shader(Stage::Pixel) {
            // The GPU hangs unless one way to interpolate is on, and the first fills two registers.
            let varying = signature.params.iter().filter(|param| !param.attributes.has(AttrFlags::IN_REG));
            self.pixel_inputs = (1 << varying.count().clamp(1, 16)) - 1;
            self.vgprs = self.vgprs.max(2);
        }
    }
}

fn argument_registers(ty: Type) -> u64 {
    match ty.scalar().bits() {
        _ if ty.is_aggregate() => ty.store_size().div_ceil(4),
        16 => ty.dwords().into(),
        _ => u64::from(ty.scalar().dwords()) * u64::from(ty.elements()),
    }
}
