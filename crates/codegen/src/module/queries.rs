//! The queries about one global of a program.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};

use rustc_hash::FxHashMap;
use wavec_analysis::db::{Db, Item, attachments, body, declaration, named_metadata, parameter_names};
use wavec_analysis::intrinsics::Intrinsic;
use wavec_analysis::ir::{Body, Builder, Op, Symbol, Type, Unroll, Value};

use super::plan::plan;
use super::tuning::{annotate, unroll_requests};
use super::{Limits, Program, machine_code};
use crate::context::Context;
use crate::error::Error;
use crate::findings::Findings;
use crate::link::{Arguments, Data};
use crate::optimize::{canonicalize, inline};
use crate::pipeline;
use crate::turns::run_alone;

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

/// All that a function's code depends on.
pub(super) struct Ingredients<'db> {
    pub setup: &'db Setup,
    body: &'db Body,
    callees: FxHashMap<Symbol, &'db Body>,
    unroll_requests: Vec<(Value, Unroll)>,
}

impl<'db> Ingredients<'db> {
    pub fn read(db: &'db dyn Db, program: Program, item: Item) -> Result<Self, Error> {
        let (Some(setup), Some(body)) = (setup(db, program, item), body(db, item)) else {
            return Err(Error::new("only a valid function definition has code", None));
        };
        let callee = |&(name, item): &(Symbol, Item)| Some((name, body_to_inline(db, program, item)?));
        let callees = setup.inlined.iter().filter_map(callee).collect();
        Ok(Ingredients {
            setup,
            body,
            callees,
            unroll_requests: unroll_requests(db, item, &setup.context.options),
        })
    }

    /// The body that the pipeline starts from. It takes no database, so it can depend on nothing else.
    pub fn mix(self) -> Body {
        if self.setup.homeless_lds.is_some() {
            let mut body = Body::new(self.body.global);
            let entry = body.add_block();
            let mut builder = Builder::new(&mut body, entry);
            builder.intrinsic(Intrinsic::TRAP, Type::Void, &[]);
            builder.emit(Op::Unreachable, Type::Void, &[]);
            return body;
        }
        let mut body = self.body.working_copy();
        annotate(&mut body, &self.setup.context.options, &self.unroll_requests);
        if !self.setup.inlined.is_empty() {
            canonicalize(&mut body);
            inline(&mut body, |global| self.callees.get(&global.name).copied());
        }
        body
    }
}

#[salsa::tracked(returns(as_ref))]
fn body_to_inline(db: &dyn Db, program: Program, item: Item) -> Option<Body> {
    let mut body = Ingredients::read(db, program, item).ok()?.mix();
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

/// Keeps a panic in one function from taking the rest of the program with it.
pub(super) fn guarded<T>(attempt: impl FnOnce() -> Result<T, Error>) -> Result<T, Failure> {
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

fn run_stages<T>(
    db: &dyn Db,
    program: Program,
    item: Item,
    stages: impl FnOnce(Body, &Context, &dyn Fn()) -> Result<T, Error>,
) -> Result<T, Failure> {
    guarded(|| {
        let ingredients = Ingredients::read(db, program, item)?;
        let context = &ingredients.setup.context;
        stages(ingredients.mix(), context, &|| db.unwind_if_revision_cancelled())
    })
}

/// The body after the passes whose result is still LLVM IR.
#[salsa::tracked]
pub fn optimized_body(db: &dyn Db, program: Program, item: Item) -> Result<Body, Failure> {
    run_stages(db, program, item, |mut body, context, poll| {
        run_alone(pipeline::optimize(&mut body, context, poll));
        Ok(body)
    })
}

#[salsa::tracked(no_eq)]
pub fn findings(db: &dyn Db, program: Program, item: Item) -> Result<Findings, Failure> {
    run_stages(db, program, item, crate::findings::findings)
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
