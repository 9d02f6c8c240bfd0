//! The queries about one global of a program.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, Ordering};

use wavec_analysis::db::{Db, Item, attachments, body, declaration, named_metadata, parameter_names};
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{Body, Builder, Op, Symbol, Type};

use super::plan::plan;
use super::tuning::{alike_base, annotate};
use super::{Limits, Program};
use crate::context::Context;
use crate::error::{Error, Remark};
use crate::findings::Findings;
use crate::link::{Arguments, Data};
use crate::optimize::{canonicalize, inline};
use crate::pipeline::{self, Compiled};

/// All that the rest of the program means to one function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setup {
    pub context: Context,
    pub limits: Limits,
    pub(super) inlined: Vec<(Symbol, Item)>,
    pub has_dynamic_lds: bool,
    /// An LDS variable that the function names although no kernel reaches it.
    pub(super) homeless_lds: Option<Symbol>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    Unsupported(Error),
    /// A fault in wavec.
    Internal(String),
}

/// `None` for anything but a function with a body.
#[salsa::tracked(returns(as_ref))]
pub fn setup(db: &dyn Db, program: Program, item: Item) -> Option<Setup> {
    plan(db, program).setups.get(&item).cloned()
}

fn with_callees_inlined(db: &dyn Db, program: Program, item: Item) -> Option<Body> {
    let setup = setup(db, program, item)?;
    let mut body = body(db, item)?.working_copy();
    annotate(db, item, &mut body, &setup.context.options);
    if setup.homeless_lds.is_some() {
        body = Body::new(body.global);
        let entry = body.add_block();
        let mut builder = Builder::new(&mut body, entry);
        builder.intrinsic(Intrinsic::TRAP, Type::Void, &[]);
        builder.emit(Op::Unreachable, Type::Void, &[]);
    } else if !setup.inlined.is_empty() {
        let callee = |&(name, item): &(Symbol, Item)| Some((name, body_to_inline(db, program, item)?));
        let callees: rustc_hash::FxHashMap<_, _> = setup.inlined.iter().filter_map(callee).collect();
        canonicalize(&mut body);
        inline(&mut body, |global| callees.get(&global.name).copied());
    }
    Some(body)
}

#[salsa::tracked(returns(as_ref))]
fn body_to_inline(db: &dyn Db, program: Program, item: Item) -> Option<Body> {
    let mut body = with_callees_inlined(db, program, item)?;
    canonicalize(&mut body);
    Some(body)
}

thread_local! {
    static PANIC_LOCATION: Cell<String> = const { Cell::new(String::new()) };
}

/// For a panic hook to call, so that a [`Failure::Internal`] can say where in wavec it arose.
pub fn note_panic_location(location: Option<&Location>) {
    PANIC_LOCATION.set(location.map_or(String::new(), |location| format!(" ({location})")));
}

/// Runs `stages` on a function, and keeps a panic from taking the rest of the program with it.
fn guarded<T>(
    db: &dyn Db,
    program: Program,
    item: Item,
    stages: impl FnOnce(Body, &Context, &dyn Fn()) -> Result<T, Error>,
) -> Result<T, Failure> {
    let attempt = || {
        let no_body = || Error::new("only a valid function definition has code", None);
        let body = with_callees_inlined(db, program, item).ok_or_else(no_body)?;
        let setup = setup(db, program, item).ok_or_else(no_body)?;
        stages(body, &setup.context, &|| db.unwind_if_revision_cancelled())
    };
    match catch_unwind(AssertUnwindSafe(attempt)) {
        Ok(result) => result.map_err(Failure::Unsupported),
        Err(payload) => {
            let message = payload.downcast_ref::<&str>().map(|&text| text.to_owned());
            // Salsa cancels with a payload that is no text.
            match message.or_else(|| payload.downcast_ref::<String>().cloned()) {
                Some(message) => Err(Failure::Internal(message + &PANIC_LOCATION.take())),
                None => resume_unwind(payload),
            }
        }
    }
}

/// The body after the passes whose result is still LLVM IR.
#[salsa::tracked]
pub fn optimized_body(db: &dyn Db, program: Program, item: Item) -> Result<Body, Failure> {
    guarded(db, program, item, |mut body, context, poll| {
        pipeline::optimize(&mut body, context, poll);
        Ok(body)
    })
}

#[salsa::tracked(no_eq)]
pub fn findings(db: &dyn Db, program: Program, item: Item) -> Result<Findings, Failure> {
    guarded(db, program, item, crate::findings::findings)
}

static COMPILATIONS: AtomicU64 = AtomicU64::new(0);

/// How many functions this process has compiled. Each [`Compiled::serial`] is the count before it.
pub fn compilations() -> u64 {
    COMPILATIONS.load(Ordering::Relaxed)
}

#[salsa::tracked(no_eq)]
pub fn machine_code(db: &dyn Db, program: Program, item: Item) -> Result<Compiled, Failure> {
    if let Some(base) = alike_base(db, program, item) {
        return machine_code(db, base, item).clone();
    }
    tracing::info!("compiling @{}", item.name(db));
    let mut compiled = guarded(db, program, item, pipeline::compile)?;
    compiled.serial = COMPILATIONS.fetch_add(1, Ordering::Relaxed);
    if let Some(variable) = setup(db, program, item).and_then(|setup| setup.homeless_lds) {
        let message = format!(
            "no kernel calls this function, so `@{variable}` has no place in LDS; it compiles to a trap"
        );
        compiled.warnings.push(Remark { message, origin: None });
    }
    Ok(compiled)
}

#[salsa::tracked]
pub(super) fn variable_data(db: &dyn Db, item: Item) -> Result<Data, String> {
    Data::new(body(db, item).ok_or("the initializer is not valid")?)
}

#[salsa::tracked(returns(deref))]
pub(super) fn printf_formats(db: &dyn Db, program: Program) -> Vec<&'static str> {
    let nodes =
        program.files(db).iter().flat_map(|&file| named_metadata(db, file, "llvm.printf.fmts".into()));
    nodes.filter_map(|node| node.operands().first()?.as_str()).collect()
}

/// A query apart from the code, because the names of parameters reach only the metadata.
#[salsa::tracked(returns(as_ref))]
pub(super) fn kernel_arguments(db: &dyn Db, program: Program, item: Item) -> Option<Arguments> {
    let (setup, signature) = (setup(db, program, item)?, declaration(db, item).get().signature()?);
    let inputs = machine_code(db, program, item).as_ref().ok()?.entry.as_ref()?.enabled;
    let names = parameter_names(db, item);
    Some(Arguments::new(
        signature,
        names,
        attachments(db, item),
        inputs,
        setup.has_dynamic_lds,
        !printf_formats(db, program).is_empty(),
        &setup.context,
    ))
}
