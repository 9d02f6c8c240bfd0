//! From one function's IR to its bytes: every stage, in order.
//!
//! The functions are `async` only so that other jobs get their [turns](crate::turns) between stages.

use std::cell::Cell;
use std::fmt::Display;

use wavec_analysis::ir::{Body, Op, Symbol};
use wavec_analysis::{print, verify};

use crate::abi::{self, EntryLayout, Inputs};
use crate::context::Context;
use crate::error::{Remark, Result};
use crate::finish::{self, Code};
use crate::mir::physical;
use crate::turns::give_way;
use crate::{expand, memory, optimize, regalloc, schedule, select};

/// The stages after which [`Options::print_after`](crate::context::Options::print_after) can print.
pub const STAGES: [&str; 8] =
    ["inline", "early", "memory", "expand", "late", "select", "schedule", "regalloc"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compiled {
    pub code: Code,
    /// For a kernel or shader.
    pub entry: Option<EntryLayout>,
    /// For a kernel, the bytes of LDS below the dynamic part.
    pub lds_size: u32,
    /// The functions that it still calls by name.
    pub callees: Vec<Symbol>,
    pub calls_indirectly: bool,
    pub remarks: Vec<Remark>,
    pub warnings: Vec<Remark>,
    /// See [`compilations`](crate::module::compilations).
    pub serial: u64,
}

/// What happens between two stages.
struct Checkpoint<'a> {
    function: Symbol,
    context: &'a Context,
    poll: &'a dyn Fn(),
    /// Of the body, when it was last seen.
    size: Cell<usize>,
}

/// A function with more instructions warms the caches by itself, and would hold much memory while it waited.
const LARGEST_TO_GIVE_WAY: usize = 1500;

impl<'a> Checkpoint<'a> {
    fn new(body: &Body, context: &'a Context, poll: &'a dyn Fn()) -> Self {
        Checkpoint { function: body.global.name, context, poll, size: body.insts.len().into() }
    }

    async fn after<T: Display>(&self, stage: &str, text: impl FnOnce() -> T) {
        (self.poll)();
        let wanted = &self.context.options.print_after;
        if wanted.iter().any(|wanted| wanted == stage || wanted == "all") {
            tracing::warn!("; @{} after {stage}\n{}", self.function, text());
        }
        // What is printed of one function stays together.
        if wanted.is_empty() && self.size.get() <= LARGEST_TO_GIVE_WAY {
            give_way().await;
        }
    }

    async fn after_ir(&self, stage: &str, body: &Body) {
        self.size.set(body.insts.len());
        self.after(stage, || print::body(body)).await;
        if self.context.options.verify
            && let Err(fault) = verify::verify_body(body)
        {
            panic!("the IR is not valid after `{stage}`: {fault}");
        }
    }
}

/// The stages whose result is still LLVM IR. `poll` unwinds if the result is no longer wanted.
pub async fn optimize(body: &mut Body, context: &Context, poll: &dyn Fn()) -> Vec<Remark> {
    let check = Checkpoint::new(body, context, poll);
    check.after_ir("inline", body).await;
    let remarks = optimize::early(body, context);
    check.after_ir("early", body).await;
    remarks
}

/// All stages on IR. The body is then what selection takes. Returns the remarks and the size of LDS.
pub async fn legalize(body: &mut Body, context: &Context, poll: &dyn Fn()) -> Result<(Vec<Remark>, u32)> {
    let check = Checkpoint::new(body, context, poll);
    let remarks = optimize(body, context, poll).await;
    let lds_size = memory::optimize(body, context);
    check.after_ir("memory", body).await;
    expand::run(body, context)?;
    check.after_ir("expand", body).await;
    optimize::late(body, context);
    check.after_ir("late", body).await;
    Ok((remarks, lds_size))
}

pub async fn compile(mut body: Body, context: &Context, poll: &dyn Fn()) -> Result<Compiled> {
    let signature = body.signature();
    let (remarks, lds_size) = legalize(&mut body, context, poll).await?;
    let check = Checkpoint::new(&body, context, poll);
    let (callees, calls_indirectly) = calls(&body);

    // Whether an entry point spills is known only after selection has placed its inputs.
    let may_repeat =
        signature.convention.is_entry() && !context.target.has(wavec_isa::Feature::ArchitectedFlatScratch);
    let spare = may_repeat.then(|| body.clone());
    let (mut function, mut entry) = select_and_allocate(body, context, &check).await?;
    let lacks_scratch = entry.as_ref().is_some_and(|layout| !layout.enabled.contains(Inputs::SCRATCH));
    if let Some(body) = spare.filter(|_| lacks_scratch && function.usage.frame > 0) {
        (function, entry) =
            select_and_allocate(body, &Context { force_scratch: true, ..context.clone() }, &check).await?;
    }
    if let Some(layout) = &entry {
        abi::scratch_setup(&mut function, layout, context);
    }
    let code = finish::finish(function, context)?;
    Ok(Compiled {
        code,
        entry,
        lds_size,
        callees,
        calls_indirectly,
        remarks,
        warnings: Vec::new(),
        serial: 0,
    })
}

async fn select_and_allocate(
    body: Body,
    context: &Context,
    check: &Checkpoint<'_>,
) -> Result<(physical::Function, Option<EntryLayout>)> {
    let (mut function, entry) = select::run(body, context)?;
    check.after("select", || &function).await;
    let mut demand = regalloc::Demand::new(&mut function, context)?;
    schedule::run(&mut function, &mut demand, context)?;
    check.after("schedule", || &function).await;
    let function = regalloc::run(function, demand, context)?;
    check.after("regalloc", || physical_text(&function, context)).await;
    Ok((function, entry))
}

fn physical_text(function: &physical::Function, context: &Context) -> String {
    let block = |(index, block): (usize, &physical::Block)| {
        let insts: String =
            block.insts.iter().map(|inst| format!("  {}\n", inst.isa.display(context.target))).collect();
        format!("b{index}:\n{insts}  {:?}\n", block.terminator)
    };
    function.blocks.iter().enumerate().map(block).collect()
}

/// The functions that `body` calls by name, and whether it calls through a pointer.
fn calls(body: &Body) -> (Vec<Symbol>, bool) {
    let (mut callees, mut is_indirect) = (Vec::new(), false);
    let mut seen = rustc_hash::FxHashSet::default();
    let insts = body.placed().map(|value| &body[value]);
    for call in insts.filter(|inst| matches!(inst.op, Op::Call(_))) {
        match body[call.args[0]].op {
            Op::Global(global) => callees.extend(seen.insert(global.name).then_some(global.name)),
            Op::InlineAsm(_) => {}
            _ => is_indirect = true,
        }
    }
    (callees, is_indirect)
}
