//! Compiles one variant, runs it and scores it.

use std::hash::BuildHasher;
use std::io::Write;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashSet;
use wavec_analysis::db::{Database, SourceFile};
use wavec_codegen::module::{Format, Program, Settings, build};
use wavec_emulator::dispatch::Dispatch;
use wavec_emulator::machine;

use crate::options::CompileOptions;
use crate::run::Launch;

pub struct Variant {
    pub options: CompileOptions,
    pub code: Vec<u8>,
    pub vgprs: u32,
    pub occupancy: u32,
    pub spills: u32,
    pub cycles: u64,
    /// Lower is better.
    pub score: f64,
}

pub struct Trials<'a> {
    pub files: &'a [SourceFile],
    pub launch: &'a Launch,
    /// False if the user's benchmark may need the other kernels too.
    pub only_the_kernel: bool,
    /// For a launch that expects nothing, what the default gave.
    pub reference: Option<Dispatch>,
    pub seen: FxHashSet<u64>,
}

impl Trials<'_> {
    pub fn program(&self, db: &Database, options: &CompileOptions) -> Result<Program> {
        let only = self.only_the_kernel.then(|| self.launch.dispatch.kernel.as_str().into());
        Ok(Program::create(db, self.files.to_vec(), Settings { only, ..options.settings()? }))
    }

    /// The variant has no score yet.
    pub fn compile(&self, db: &Database, options: CompileOptions) -> Result<Variant> {
        let build = build(db, self.program(db, &options)?, Format::Linked, 1);
        let Some(module) = build.module else {
            let error = build.problems.iter().find(|problem| problem.diagnostic.is_error());
            bail!("{}", error.map_or("it does not compile", |problem| &problem.diagnostic.message));
        };
        let kernel = &self.launch.dispatch.kernel;
        let entry = module
            .functions()
            .find(|(symbol, _)| *symbol.name == **kernel)
            .and_then(|(_, it)| it.entry.as_ref());
        let entry = entry.with_context(|| format!("the file has no kernel `{kernel}`"))?;
        let lds = entry.lds_size.saturating_add(self.launch.dispatch.dynamic_lds);
        let group_size = self.launch.dispatch.group_size.into_iter().fold(1, u32::saturating_mul);
        Ok(Variant {
            options,
            code: module.executable(),
            vgprs: entry.total_vgprs(),
            occupancy: entry.occupancy_of_launch(lds, group_size),
            spills: entry.usage.spilled_vgprs,
            cycles: 0,
            score: f64::INFINITY,
        })
    }

    /// False if an earlier variant had the same code.
    pub fn is_new(&mut self, variant: &Variant) -> bool {
        self.seen.insert(rustc_hash::FxBuildHasher.hash_one(&variant.code))
    }

    /// Scores the variant by the model, and returns the finished dispatch.
    pub fn emulate(&self, variant: &mut Variant) -> Result<Dispatch> {
        let mut dispatch = self.launch.dispatch.clone();
        let stats = machine::run(&variant.code, &mut dispatch)?;
        let differences = self.launch.differences(&dispatch);
        ensure!(differences.is_empty(), "{}", differences.join("; "));
        ensure!(
            self.reference.as_ref().is_none_or(|reference| *reference == dispatch),
            "its results differ from the default's"
        );
        // While one wave stalls, the others of its SIMD issue.
        let stalls: u64 = stats.profile.iter().map(|sample| sample.stall_cycles).sum();
        variant.cycles = stats.cycles;
        variant.score =
            stats.cycles.saturating_sub(stalls) as f64 + stalls as f64 / f64::from(variant.occupancy);
        Ok(dispatch)
    }
}

/// The last number that the user's command prints for this code object.
pub fn measure(command: &str, code: &[u8]) -> Result<f64> {
    // Two benchmarks at once would disturb each other.
    static GPU: Mutex<()> = Mutex::new(());
    let _alone = GPU.lock().unwrap_or_else(PoisonError::into_inner);
    let mut file = tempfile::Builder::new().suffix(".hsaco").tempfile()?;
    file.write_all(code)?;
    let output = crate::shell::command(command, file.path())
        .output()
        .with_context(|| format!("cannot run `{command}`"))?;
    ensure!(
        output.status.success(),
        "`{command}` ended with {}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr).trim()
    );
    let text = String::from_utf8_lossy(&output.stdout);
    let mut numbers = text.split_whitespace().filter_map(|word| word.parse::<f64>().ok());
    numbers.rfind(|number| number.is_finite()).with_context(|| format!("`{command}` printed no number"))
}
