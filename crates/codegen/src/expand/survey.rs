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
            for arg in &inst.args {
                let count = &mut survey.uses[arg.index()].count;
                *count = count.saturating_add(1);
            }
            if gains_from_known_bits(body, inst) {
                survey.want_known_bits.push(value);
            }
            if combinable(body, inst).is_some() {
                survey.has_atomics = true;
            }
            if works_on_whole(body, inst) {
                survey.has_matrices |= is_matrix_operation(inst.op);
                inst.args.iter().for_each(|arg| survey.uses[arg.index()].whole = true);
            } else if matches!(inst.op, Op::InsertElement) {
                inst.args.iter().for_each(|arg| survey.uses[arg.index()].inserted_into = true);
            }
        });
        survey
    }
}
