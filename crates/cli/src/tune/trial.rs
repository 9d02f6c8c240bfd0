//! Compiles one variant, runs it and scores it.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;
use wavec_analysis::db::{Database, SourceFile};
use wavec_codegen::link::Module;
use wavec_codegen::module::{Format, Program, Settings, build};
use wavec_emulator::dispatch::Dispatch;
use wavec_emulator::machine::{self, CodeObject, Stats};
use wavec_isa::Target;

use crate::options::CompileOptions;
use crate::places::{Places, Written};
use crate::run::{Launch, samples};

pub struct Variant {
    pub options: CompileOptions,
    pub program: Program,
    pub target: Target,
    pub code: Vec<u8>,
    pub vgprs: u32,
    pub occupancy: u32,
    pub spills: u32,
    pub cycles: u64,
    /// Lower is better.
    pub score: f64,
}

pub struct Trials<'a> {
    files: &'a [SourceFile],
    launch: &'a Launch,
    /// The user's benchmark.
    pub measure: Option<&'a str>,
    /// For a launch that expects nothing, what the default gave.
    reference: Option<Dispatch>,
    /// The variant from which the next ones differ least.
    pub base: Option<Program>,
}

impl<'a> Trials<'a> {
    pub fn new(files: &'a [SourceFile], launch: &'a Launch, measure: Option<&'a str>) -> Self {
        Trials { files, launch, measure, reference: None, base: None }
    }

    /// Also returns the cycles that each instruction took.
    pub fn run_default(
        &mut self,
        places: &Places,
        options: &CompileOptions,
    ) -> Result<(Variant, FxHashMap<Written, u64>)> {
        let (sources, program) = (places.sources, self.program(&places.sources.db, options)?);
        let module = sources.build(program, Format::Linked, options.jobs)?;
        let mut default = self.variant(options.clone(), program, &module)?;
        let (finished, stats) = self
            .score(&mut default)
            .context("the default build fails, so there is nothing to compare with")?;
        self.reference = (self.launch.checked() == 0).then_some(finished);
        let executed = samples::by_function(&stats, &CodeObject::parse(&default.code)?, &module);
        let mut cycles = FxHashMap::default();
        for symbol in &module.symbols {
            for ran in executed.get(symbol.name.get()).into_iter().flatten() {
                if let Some(written) = places.find(symbol.item, ran.origin) {
                    *cycles.entry(written).or_default() += ran.sample.cycles;
                }
            }
        }
        Ok((default, cycles))
    }

    fn program(&self, db: &Database, options: &CompileOptions) -> Result<Program> {
        // The user's benchmark may need the other kernels too.
        let only = self.measure.is_none().then(|| self.launch.dispatch.kernel.as_str().into());
        Ok(Program::create(
            db,
            self.files.to_vec(),
            Settings { only, base: self.base, ..options.settings()? },
        ))
    }

    /// The variant has no score yet.
    pub fn compile(&self, db: &Database, options: CompileOptions) -> Result<Variant> {
        let program = self.program(db, &options)?;
        let build = build(db, program, Format::Linked, 1);
        let Some(module) = build.module else {
            let error = build.problems.iter().find(|problem| problem.diagnostic.is_error());
            bail!("{}", error.map_or("it does not compile", |problem| &problem.diagnostic.message));
        };
        self.variant(options, program, &module)
    }

    fn variant(&self, options: CompileOptions, program: Program, module: &Module) -> Result<Variant> {
        let Dispatch { kernel, dynamic_lds, group_size, .. } = &self.launch.dispatch;
        let function = module.functions().find(|(symbol, _)| *symbol.name == **kernel);
        let entry = function.and_then(|(_, function)| function.entry.as_ref());
        let entry = entry.with_context(|| format!("the file has no kernel `{kernel}`"))?;
        let group_size = group_size.iter().copied().fold(1, u32::saturating_mul);
        Ok(Variant {
            options,
            program,
            target: entry.target(),
            code: module.executable(),
            vgprs: entry.total_vgprs(),
            occupancy: entry.occupancy_of_launch(entry.lds_size.saturating_add(*dynamic_lds), group_size),
            spills: entry.usage.spilled_vgprs,
            cycles: 0,
            score: f64::INFINITY,
        })
    }

    /// Checks the variant's results on the emulator, and gives it its score.
    pub fn score(&self, variant: &mut Variant) -> Result<(Dispatch, Stats)> {
        let mut dispatch = self.launch.dispatch.clone();
        let stats = machine::run(&variant.code, &mut dispatch)?;
        self.launch.check(&dispatch)?;
        ensure!(
            self.reference.as_ref().is_none_or(|reference| *reference == dispatch),
            "its results differ from the default's"
        );
        // While one wave stalls, the others of its SIMD issue.
        let stalls: u64 = stats.profile.iter().map(|sample| sample.stall_cycles).sum();
        let modelled =
            stats.cycles.saturating_sub(stalls) as f64 + stalls as f64 / f64::from(variant.occupancy);
        variant.cycles = stats.cycles;
        variant.score = self.measure.map_or(Ok(modelled), |command| measure(command, &variant.code))?;
        Ok((dispatch, stats))
    }
}

/// The last number that the user's command prints for this code object.
fn measure(command: &str, code: &[u8]) -> Result<f64> {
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
