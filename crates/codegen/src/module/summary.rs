//! What the rest of the program may know about a body.

use rustc_hash::FxHashMap;
use wavec_analysis::db::{Db, Item, body};
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{Body, Cast, Global, Interned, Op, Value};

use crate::abi::{Inputs, inputs_of};
use crate::optimize::inline_cost;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Summary {
    /// In the order of first use.
    pub references: Vec<Reference>,
    pub calls_indirectly: bool,
    pub inputs: Inputs,
    /// It does something for which older processors read the queue or the implicit arguments.
    pub may_need_queue: bool,
    /// Rounded up, so that small edits leave it alone. `None` if the function cannot be inlined.
    pub inline_cost: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Reference {
    pub global: Interned<Global>,
    pub calls: u32,
    pub takes_address: bool,
}

#[salsa::tracked]
pub(super) fn summary(db: &dyn Db, item: Item) -> Summary {
    body(db, item).map(summarize).unwrap_or_default()
}

fn summarize(body: &Body) -> Summary {
    let mut summary = Summary::default();
    let mut positions = FxHashMap::default();
    let mut note_use = |global: Interned<Global>, is_callee: bool| {
        let position = *positions.entry(global).or_insert_with(|| {
            summary.references.push(Reference { global, calls: 0, takes_address: false });
            summary.references.len() - 1
        });
        summary.references[position].calls += u32::from(is_callee);
        summary.references[position].takes_address |= !is_callee;
    };
    let global_of = |value: Value| if let Op::Global(global) = body[value].op { Some(global) } else { None };
    body.initializer.and_then(global_of).into_iter().for_each(|global| note_use(global, false));
    let names_globals = body.insts.values().any(|inst| matches!(inst.op, Op::Global(_)));
    for inst in body.insts.values() {
        if names_globals {
            for (index, &arg) in inst.args.iter().enumerate() {
                let Some(global) = global_of(arg) else { continue };
                note_use(global, index == 0 && matches!(inst.op, Op::Call(_)));
            }
        }
        match inst.op {
            Op::Call(_) => {
                summary.calls_indirectly |=
                    !matches!(body[inst.args[0]].op, Op::Global(_) | Op::InlineAsm(_));
            }
            Op::Cast(Cast::AddrSpace)
            | Op::AtomicRmw(..)
            | Op::CmpXchg(..)
            | Op::Intrinsic(
                Intrinsic::AMDGCN_IS_SHARED
                | Intrinsic::AMDGCN_IS_PRIVATE
                | Intrinsic::TRAP
                | Intrinsic::UBSANTRAP,
            ) => summary.may_need_queue = true,
            Op::Intrinsic(intrinsic) => summary.inputs |= inputs_of(intrinsic),
            _ => {}
        }
    }
    if body.global.signature().is_some_and(|signature| !signature.convention.is_entry()) {
        summary.inline_cost = inline_cost(body).map(|cost| cost.saturating_add(15) & !15);
    }
    summary
}
