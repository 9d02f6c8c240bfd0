//! The size of a function's workgroups, and the intrinsics that number their work-items.

use super::Intrinsic;
use crate::ir::Signature;

const MAX_GROUP_SIZE: u32 = 1024;

impl Signature {
    /// The most work-items that a group can have, in all dimensions together.
    pub fn max_group_size(&self) -> u32 {
        if let Some(sizes) = self.required_group_size {
            return sizes.into_iter().fold(1, u32::saturating_mul).clamp(1, MAX_GROUP_SIZE);
        }
        let limits = self.attributes.string("amdgpu-flat-work-group-size").and_then(|text| {
            let (low, high) = text.split_once(',')?;
            Some((low.trim().parse::<u32>().ok()?, high.trim().parse::<u32>().ok()?))
        });
        match limits {
            Some((low, high)) if 1 <= low && low <= high && high <= MAX_GROUP_SIZE => high,
            _ => MAX_GROUP_SIZE,
        }
    }
}

impl Intrinsic {
    /// For a work-item id, its dimension.
    pub fn work_item_dimension(self) -> Option<usize> {
        match self {
            Intrinsic::AMDGCN_WORKITEM_ID_X | Intrinsic::R600_READ_TIDIG_X => Some(0),
            Intrinsic::AMDGCN_WORKITEM_ID_Y | Intrinsic::R600_READ_TIDIG_Y => Some(1),
            Intrinsic::AMDGCN_WORKITEM_ID_Z | Intrinsic::R600_READ_TIDIG_Z => Some(2),
            _ => None,
        }
    }
}
