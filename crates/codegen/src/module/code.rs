//! The machine code of functions, which is compiled in batches and memoized one by one.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use wavec_analysis::db::{Db, Item};

use super::Program;
use super::queries::{Failure, Ingredients, guarded};
use super::tuning::alike_base;
use crate::error::{Error, Remark};
use crate::pipeline::{self, Compiled};
use crate::turns::take_turn;

type Code = Result<Compiled, Failure>;

/// How many functions go through the stages together.
const BATCH: usize = 24;

static COMPILATIONS: AtomicU64 = AtomicU64::new(0);

/// How many functions this process has compiled. Each [`Compiled::serial`] is the count before it.
pub fn compilations() -> u64 {
    COMPILATIONS.load(Ordering::Relaxed)
}

/// The place for a function's code. Salsa replaces it with an empty one whenever an ingredient changes.
#[salsa::tracked(no_eq)]
fn code_slot(db: &dyn Db, program: Program, item: Item) -> OnceLock<Code> {
    if let Some(base) = alike_base(db, program, item) {
        return machine_code(db, base, item).clone().into();
    }
    match guarded(|| Ingredients::read(db, program, item)) {
        Ok(_) => OnceLock::new(),
        Err(failure) => Err(failure).into(),
    }
}

pub fn machine_code(db: &dyn Db, program: Program, item: Item) -> &Code {
    code_slot(db, program, item).get_or_init(|| compile_together(db, program, &[item]).remove(0))
}

/// Compiles those of the functions whose code is not current.
pub(super) fn compile_ahead(db: &dyn Db, program: Program, items: &[Item]) {
    let stale: Vec<_> =
        items.iter().copied().filter(|&item| code_slot(db, program, item).get().is_none()).collect();
    for batch in stale.chunks(BATCH) {
        for (&item, code) in batch.iter().zip(compile_together(db, program, batch)) {
            code_slot(db, program, item).get_or_init(|| code);
        }
    }
}

fn compile_together(db: &dyn Db, program: Program, items: &[Item]) -> Vec<Code> {
    let mut jobs: Vec<_> = items.iter().map(|&item| (Box::pin(compile(db, program, item)), None)).collect();
    while jobs.iter().any(|(_, code)| code.is_none()) {
        for (job, code) in jobs.iter_mut().filter(|(_, code)| code.is_none()) {
            *code = guarded(|| take_turn(job.as_mut()).transpose()).transpose();
        }
    }
    jobs.into_iter().filter_map(|(_, code)| code).collect()
}

async fn compile(db: &dyn Db, program: Program, item: Item) -> Result<Compiled, Error> {
    tracing::info!("compiling @{}", item.name(db));
    let ingredients = Ingredients::read(db, program, item)?;
    let (setup, poll) = (ingredients.setup, || db.unwind_if_revision_cancelled());
    let mut compiled = pipeline::compile(ingredients.mix(), &setup.context, &poll).await?;
    compiled.serial = COMPILATIONS.fetch_add(1, Ordering::Relaxed);
    if let Some(variable) = setup.homeless_lds {
        let message = format!(
            "no kernel calls this function, so `@{variable}` has no place in LDS; it compiles to a trap"
        );
        compiled.warnings.push(Remark { message, origin: None });
    }
    Ok(compiled)
}
