//! Graphics intrinsics.

use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::Value;

use super::Selector;
use crate::mir::Operand;

impl Selector<'_> {
    pub(super) fn survey_graphics(&mut self, _intrinsic: Intrinsic) {}

    pub(super) fn enter_quad_mode(&mut self) {}

    pub(super) fn restrict_to_live_lanes(&mut self, _writes: bool) {}

    pub(super) fn graphics(&mut self, _value: Value, _intrinsic: Intrinsic) -> Option<Operand> {
        None
    }

    pub(super) fn image(&mut self, _value: Value, _name: &str) -> Option<Operand> {
        None
    }
}
