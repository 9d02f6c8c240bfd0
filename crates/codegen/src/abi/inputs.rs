//! The values that a function gets beside its arguments.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_isa::{Feature, Reg, Target};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Inputs: u16 {
        const DISPATCH_PTR = 1;
        const QUEUE_PTR = 1 << 1;
        /// Only a kernel has it.
        const KERNARG_PTR = 1 << 2;
        /// A kernel adds [`Kernargs::implicit`](super::Kernargs::implicit) to its `KERNARG_PTR`.
        const IMPLICIT_ARG_PTR = 1 << 3;
        const DISPATCH_ID = 1 << 4;
        const GROUP_ID_X = 1 << 5;
        const GROUP_ID_Y = 1 << 6;
        const GROUP_ID_Z = 1 << 7;
        const ITEM_ID_X = 1 << 8;
        const ITEM_ID_Y = 1 << 9;
        const ITEM_ID_Z = 1 << 10;
        /// LLVM's index into its LDS address tables. wavec has no such tables, and a kernel passes 0.
        const LDS_KERNEL_ID = 1 << 11;
        /// Private memory.
        const SCRATCH = 1 << 12;
    }
}

impl Inputs {
    pub const GROUP_IDS: [Inputs; 3] = [Inputs::GROUP_ID_X, Inputs::GROUP_ID_Y, Inputs::GROUP_ID_Z];
    pub const ITEM_IDS: [Inputs; 3] = [Inputs::ITEM_ID_X, Inputs::ITEM_ID_Y, Inputs::ITEM_ID_Z];

    /// The registers that this one input fills.
    pub fn dwords(self) -> u8 {
        if self.bits() <= Inputs::DISPATCH_ID.bits() { 2 } else { 1 }
    }
}

/// Where an input is: all of `reg` (and of the next one, for a pointer), or some of its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub reg: Reg,
    pub shift: u8,
    /// 32 if the bits above the field are zero, so that no mask is needed.
    pub bits: u8,
}

impl Field {
    pub(super) fn whole(reg: Reg) -> Field {
        Field { reg, shift: 0, bits: 32 }
    }
}

pub fn inputs_of(intrinsic: Intrinsic) -> Inputs {
    match intrinsic {
        Intrinsic::AMDGCN_DISPATCH_PTR => Inputs::DISPATCH_PTR,
        Intrinsic::AMDGCN_QUEUE_PTR => Inputs::QUEUE_PTR,
        Intrinsic::AMDGCN_KERNARG_SEGMENT_PTR => Inputs::KERNARG_PTR,
        Intrinsic::AMDGCN_IMPLICITARG_PTR => Inputs::IMPLICIT_ARG_PTR,
        Intrinsic::AMDGCN_DISPATCH_ID => Inputs::DISPATCH_ID,
        Intrinsic::AMDGCN_WORKGROUP_ID_X | Intrinsic::AMDGCN_CLUSTER_ID_X => Inputs::GROUP_ID_X,
        Intrinsic::AMDGCN_WORKGROUP_ID_Y | Intrinsic::AMDGCN_CLUSTER_ID_Y => Inputs::GROUP_ID_Y,
        Intrinsic::AMDGCN_WORKGROUP_ID_Z | Intrinsic::AMDGCN_CLUSTER_ID_Z => Inputs::GROUP_ID_Z,
        Intrinsic::AMDGCN_WORKITEM_ID_X => Inputs::ITEM_ID_X,
        Intrinsic::AMDGCN_WORKITEM_ID_Y => Inputs::ITEM_ID_Y,
        Intrinsic::AMDGCN_WORKITEM_ID_Z => Inputs::ITEM_ID_Z,
        Intrinsic::AMDGCN_LDS_KERNEL_ID => Inputs::LDS_KERNEL_ID,
        _ => Inputs::empty(),
    }
}

/// Where LLVM's calling convention passes one input to a function that is no entry point. A caller
/// need not pass what is in a trap temporary.
pub fn function_input(input: Inputs, target: Target) -> Option<Field> {
    let sgpr = |index| Some(Field::whole(Reg::sgpr(index)));
    let item_id = |shift| Some(Field { reg: Reg::vgpr(31), shift, bits: 10 });
    match input {
        Inputs::GROUP_ID_X | Inputs::GROUP_ID_Y | Inputs::GROUP_ID_Z
            if target.has(Feature::ArchitectedSgprs) =>
        {
            Some(architected_group_id(input))
        }
        Inputs::DISPATCH_PTR => sgpr(4),
        Inputs::QUEUE_PTR => sgpr(6),
        Inputs::IMPLICIT_ARG_PTR => sgpr(8),
        Inputs::DISPATCH_ID => sgpr(10),
        Inputs::GROUP_ID_X => sgpr(12),
        Inputs::GROUP_ID_Y => sgpr(13),
        Inputs::GROUP_ID_Z => sgpr(14),
        Inputs::LDS_KERNEL_ID => sgpr(15),
        Inputs::ITEM_ID_X => item_id(0),
        Inputs::ITEM_ID_Y => item_id(10),
        Inputs::ITEM_ID_Z => item_id(20),
        _ => None,
    }
}

pub(super) fn architected_group_id(input: Inputs) -> Field {
    match input {
        Inputs::GROUP_ID_X => Field::whole(Reg::TTMP0.offset(9)),
        Inputs::GROUP_ID_Y => Field { reg: Reg::TTMP0.offset(7), shift: 0, bits: 16 },
        _ => Field { reg: Reg::TTMP0.offset(7), shift: 16, bits: 32 },
    }
}
