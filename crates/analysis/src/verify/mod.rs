//! Checks that a body is well formed. It checks:
//!
//! - the types of each instruction's operands and result ([`types`], [`memory`]);
//! - calls: conventions, inline assembly, intrinsic signatures and `immarg` ([`calls`]);
//! - that phis come first, that nothing jumps to the entry, and that a definition dominates its uses;
//! - after a pass, also that blocks, edges and phis agree with each other ([`structure`]).

mod calls;
mod memory;
mod structure;
#[cfg(test)]
mod tests;
mod types;

pub(crate) use self::calls::{arguments, intrinsic_signature};
pub(crate) use self::types::{aggregate_member, check_types, shape, with_scalar};
use wavec_ir_syntax::Word;

use crate::flow::{DomTree, Loops};
use crate::ir::{Body, Dense, Inst, Op, Type, Value, space};
use crate::print;

/// An edge counts once for each loop that it enters or leaves, and passes pay for each of those.
const MAX_CROSSINGS: usize = 1 << 16;
const CROSSINGS_PER_EDGE: usize = 4;

type Checked = Result<(), String>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::verify::message(format_args!($($message)+)));
        }
    };
}
use ensure;

/// Keeps the code of messages apart from that of the checks.
#[cold]
#[inline(never)]
fn message(text: std::fmt::Arguments) -> String {
    text.to_string()
}

pub(crate) struct Fault {
    pub value: Value,
    /// If there is one, the message is a predicate of it.
    pub operand: Option<Value>,
    pub message: String,
}

/// What lowering knows about a body that may have had errors.
pub(crate) struct Lowered<'a> {
    /// The instructions whose faults are reported already.
    pub skipped: &'a [bool],
    pub edges_known: bool,
    pub for_amdgpu: bool,
}

#[inline]
pub(crate) fn is_foreign_terminator(opcode: Word) -> bool {
    matches!(
        opcode,
        Word::Invoke
            | Word::CallBr
            | Word::IndirectBr
            | Word::Resume
            | Word::CatchSwitch
            | Word::CatchRet
            | Word::CleanupRet
    )
}

/// All faults of a freshly lowered body.
pub(crate) fn lowered_faults(body: &Body, lowered: &Lowered) -> Vec<Fault> {
    let skipped = |value: Value| lowered.skipped.get(value.index()) == Some(&true);
    let (mut faults, mut sized) = (Vec::new(), memory::SizedTypes::default());
    let mut check = |inst: &Inst| {
        check_types(body, inst)?;
        sized.check(body, inst)?;
        match inst.op {
            Op::Call(_) | Op::Ret => calls::check_boundary(body, inst),
            Op::Alloca { .. } if lowered.for_amdgpu && inst.ty != Type::Ptr(space::PRIVATE) => {
                Err("an alloca for AMDGPU must be in `addrspace(5)`".to_owned())
            }
            _ => Ok(()),
        }
    };
    for block in body.blocks.values() {
        for &value in block.insts.iter().filter(|&&value| !skipped(value)) {
            if let Err(message) = check(&body[value]) {
                faults.push(Fault { value, operand: None, message });
            }
        }
    }
    if lowered.edges_known {
        check_order(body, skipped, &mut faults);
        faults.extend(check_crossings(body).err().map(|message| Fault {
            value: body.terminator(Body::ENTRY),
            operand: None,
            message,
        }));
    }
    faults
}

fn check_crossings(body: &Body) -> Checked {
    let edges: usize = body.blocks.values().map(|block| block.succs.len()).sum();
    let limit = MAX_CROSSINGS + CROSSINGS_PER_EDGE * edges;
    // There are no more loops than blocks.
    ensure!(
        edges.saturating_mul(body.blocks.len()) <= limit
            || Loops::cycles_within(body, &DomTree::new(body), limit).is_some(),
        "this function's jumps enter and leave nested loops more than the limit of {limit} times"
    );
    Ok(())
}

/// Checks a swept body after a pass. The error has the first fault and the printed body.
///
/// Calls and returns are not held against their signatures, since expansion cuts their values into pieces.
pub fn verify_body(body: &Body) -> Result<(), String> {
    let name = body.global.name;
    structure::check(body).map_err(|message| format!("in @{name}: {message}"))?;
    let mut faults = Vec::new();
    for value in body.placed() {
        let checked =
            check_types(body, &body[value]).and_then(|()| calls::check_intrinsic_types(body, &body[value]));
        faults.extend(checked.err().map(|message| Fault { value, operand: None, message }));
    }
    if !body.blocks.is_empty() {
        check_order(body, |_| false, &mut faults);
    }
    let Some(Fault { value, operand, message }) = faults.first() else { return Ok(()) };
    let subject =
        operand.map(|operand| format!("`{}` ", print::instruction(body, operand))).unwrap_or_default();
    Err(format!(
        "in @{name}, at `{}`: {subject}{message}\n{}",
        print::instruction(body, *value),
        print::body(body)
    ))
}

fn check_order(body: &Body, skipped: impl Fn(Value) -> bool, faults: &mut Vec<Fault>) {
    let mut fault =
        |value, operand, message: &str| faults.push(Fault { value, operand, message: message.to_owned() });
    if let Some(&pred) = body[Body::ENTRY].preds.first() {
        return fault(body.terminator(pred), None, "nothing may jump to the entry block");
    }
    let tree = DomTree::new(body);
    // The block of each instruction that has been passed.
    let mut passed = vec![u32::MAX; body.insts.len()];
    for (id, block) in body.blocks.iter() {
        let mut past_phis = false;
        for &value in &block.insts {
            let inst = &body[value];
            let is_phi = inst.is_phi();
            if is_phi && past_phis {
                fault(value, None, "a phi must come before the other instructions of its block");
            }
            past_phis = !is_phi && (past_phis || !skipped(value));
            let args = if skipped(value) { &[] } else { inst.args.as_slice() };
            for (index, &arg) in args.iter().enumerate() {
                if !is_phi && passed[arg.index()] == id.index() as u32 {
                    continue;
                }
                let Some(definition) = body[arg].block else { continue };
                let user = if is_phi { block.preds[index] } else { id };
                if !tree.is_reachable(user) {
                    continue;
                }
                if definition == user && !is_phi {
                    fault(value, Some(arg), "is used before it is defined");
                } else if definition != user
                    && !(tree.is_reachable(definition) && tree.dominates(definition, user))
                {
                    fault(
                        value,
                        Some(arg),
                        "does not dominate this use: a path gets here without defining it",
                    );
                }
            }
            passed[value.index()] = id.index() as u32;
        }
    }
}
