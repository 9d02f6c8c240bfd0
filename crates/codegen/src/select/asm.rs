//! Inline assembly: its constraints become operands, and its text goes on to the assembler.

use wavec_analysis::ir::{InlineAsm, Value};

use super::Selector;
use crate::mir::Operand;

impl Selector<'_> {
    pub(super) fn inline_asm(&mut self, _value: Value, _asm: &InlineAsm) -> Operand {
        self.unsupported("inline assembly")
    }
}
