//! How many bits an integer needs, for the expansions that are shorter on small numbers.

use wavec_analysis::ir::{BinOp, Body, Cast, Dense, Inst, Op, Value};

use crate::expand::Expander;
use crate::optimize::{Facts, KnownBits};

/// How far to look back from a value that an expansion made.
const MAX_DEPTH: u32 = 3;

/// True if the instruction is worth an analysis of its arguments.
#[inline]
pub fn gains_from_known_bits(body: &Body, inst: &Inst) -> bool {
    match inst.op {
        Op::Binary(BinOp::UDiv | BinOp::SDiv | BinOp::URem | BinOp::SRem) => true,
        Op::Cast(Cast::UiToFp | Cast::SiToFp) => body[inst.args[0]].ty.scalar().bits() > 32,
        _ => false,
    }
}

impl Expander<'_> {
    fn facts(&self, value: Value) -> Facts {
        let body = self.body.borrow();
        match (&self.known, body.as_const(value)) {
            (_, Some(bits)) => Facts::constant(body[value].ty.bits(), bits),
            (Some(known), _) => {
                let known = &mut *known.borrow_mut();
                known.catch_up(&body);
                self.learn(known, &body, value, MAX_DEPTH);
                known.facts(value)
            }
            (None, _) => Facts::unknown(body[value].ty.bits()),
        }
    }

    fn learn(&self, known: &mut KnownBits, body: &Body, value: Value, depth: u32) {
        let inst = &body[value];
        let is_new = value.index() >= self.uses.len();
        if is_new && depth > 0 && matches!(inst.op, Op::Binary(_) | Op::Cast(_)) {
            inst.args.iter().for_each(|&arg| self.learn(known, body, arg, depth - 1));
            known.update(body, value);
        }
    }

    /// The bits that the value needs as an unsigned number.
    pub fn active_bits(&self, value: Value) -> u32 {
        let width = self.width(value);
        if width > 64 {
            let used = self.parts(value).iter().rposition(|&word| self.as_const(word) != Some(0));
            return width.min(used.map_or(0, |last| 32 * (last as u32 + 1)));
        }
        let facts = self.facts(value);
        if facts.width == width { width - facts.leading_zeros() } else { width }
    }

    /// The bits that the value needs as a signed number.
    pub fn signed_bits(&self, value: Value) -> u32 {
        let width = self.width(value);
        if width > 64 {
            return width.min(self.active_bits(value) + 1);
        }
        let facts = self.facts(value);
        if facts.width == width { width + 1 - facts.sign_bits() } else { width }
    }
}
