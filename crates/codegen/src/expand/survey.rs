//! What the rewriting walk must know beforehand.

use wavec_analysis::ir::{Body, Dense, Op, Value};

use super::arithmetic::known::gains_from_known_bits;
use super::memory::wave_atomics::combinable;
use super::values::accumulators::is_matrix_operation;
use super::values::vectors::works_on_whole;

/// How the input uses one of its values.
#[derive(Clone, Copy, Default)]
pub struct Uses {
    pub count: u8,
    /// Something needs the vector in consecutive registers.
    pub whole: bool,
    /// An `insertelement` with a constant index changes it.
    pub inserted_into: bool,
}

#[derive(Default)]
pub struct Survey {
    pub uses: Vec<Uses>,
    pub want_known_bits: Vec<Value>,
    pub has_atomics: bool,
    pub has_matrices: bool,
}

impl Survey {
    pub fn new(body: &Body) -> Survey {
        let mut survey = Survey { uses: vec![Uses::default(); body.insts.len()], ..Survey::default() };
        body.placed().for_each(|value| {
            let inst = &body[value];
            let whole = works_on_whole(body, inst);
            let inserts = matches!(inst.op, Op::InsertElement) && !whole;
            if gains_from_known_bits(body, inst) {
                survey.want_known_bits.push(value);
            }
            survey.has_atomics |= combinable(body, inst).is_some();
            survey.has_matrices |= whole && is_matrix_operation(inst.op);
            for arg in &inst.args {
                let uses = &mut survey.uses[arg.index()];
                uses.count = uses.count.saturating_add(1);
                uses.whole |= whole;
                uses.inserted_into |= inserts;
            }
        });
        survey
    }
}
