//! The options of every command that compiles.

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{ValueEnum, value_parser};
use wavec_codegen::context::{AtomicStrategy, LoopUnroll, Options, Os};
use wavec_codegen::module::Settings;
use wavec_codegen::pipeline::STAGES;
use wavec_isa::Target;

use crate::failure::Failure;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Compilation")]
pub struct CompileOptions {
    /// The GPU, such as gfx942 or gfx90a:xnack+ [default: the one that the file names]
    #[arg(long, value_name = "CPU", value_parser = parse_target)]
    pub mcpu: Option<Target>,
    /// Lanes in a wave, on GPUs that have the choice
    #[arg(long, value_name = "32|64", value_parser = parse_wave_size)]
    pub wave: Option<u32>,
    /// Modes to turn on or off, such as +cumode,-xnack
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    pub features: Option<String>,
    /// Optimization level
    #[arg(short = 'O', value_name = "0..3", default_value_t = 3, value_parser = value_parser!(u8).range(0..=3))]
    pub level: u8,
    /// Threads [default: one for each core]
    #[arg(short, long, value_name = "N", default_value_t = 0, hide_default_value = true, value_parser = parse_jobs)]
    pub jobs: usize,
    /// Unroll loops by this factor; 1 turns unrolling off
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1024))]
    pub unroll: Option<u32>,
    /// Unroll one loop: the Nth of a function, counting loop headers from 1 in the order of the text
    #[arg(long, value_name = "FUNCTION:N=FACTOR", conflicts_with = "unroll", value_parser = parse_loop_unroll)]
    pub unroll_loop: Vec<LoopUnroll>,
    /// Use at most this many vector registers, and spill if need be
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub vgpr_budget: Option<u32>,
    /// Use at most this many scalar registers, and spill if need be
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub sgpr_budget: Option<u32>,
    /// How the lanes of a wave combine their atomic operations
    #[arg(long, value_enum, default_value_t = Atomics::Iterative)]
    pub atomics: Atomics,
    /// Prefetch the data of later loop iterations (gfx1250, or gfx12 with --features +safe-smem-prefetch)
    #[arg(long)]
    pub prefetch: bool,
    /// Fuse float multiplications and additions even without the `contract` flag, which changes rounding
    #[arg(long)]
    pub fp_contract: bool,
    /// Run the validators between passes
    #[arg(long)]
    pub verify: bool,
    /// Print each function to standard error after these stages
    #[arg(long, value_name = "STAGE", value_delimiter = ',', value_parser = PossibleValuesParser::new(STAGES.into_iter().chain(["all"])))]
    pub print_after: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Atomics {
    None,
    Iterative,
    Dpp,
}

impl From<Atomics> for AtomicStrategy {
    fn from(atomics: Atomics) -> AtomicStrategy {
        match atomics {
            Atomics::None => AtomicStrategy::None,
            Atomics::Iterative => AtomicStrategy::Iterative,
            Atomics::Dpp => AtomicStrategy::Dpp,
        }
    }
}

pub fn parse_target(name: &str) -> Result<Target, String> {
    Target::new(name).ok_or_else(|| {
        let nearest = Target::all().map(Target::name).min_by_key(|known| strsim::levenshtein(name, known));
        format!(
            "`{name}` is no known processor or target id; the nearest is `{}`",
            nearest.unwrap_or_default()
        )
    })
}

fn parse_wave_size(text: &str) -> Result<u32, &'static str> {
    text.parse().ok().filter(|lanes| matches!(lanes, 32 | 64)).ok_or("a wave has 32 or 64 lanes")
}

fn parse_loop_unroll(text: &str) -> Result<LoopUnroll, &'static str> {
    let parse = || {
        let (function, (number, factor)) =
            text.rsplit_once(':').and_then(|(name, rest)| Some((name, rest.split_once('=')?)))?;
        let (number, factor) = (number.parse().ok()?, factor.parse().ok()?);
        let function = function.strip_prefix('@').unwrap_or(function).into();
        (number > 0 && (1..=1024).contains(&factor)).then_some(LoopUnroll { function, number, factor })
    };
    parse().ok_or("expected something like `saxpy:1=4`, with a factor of at most 1024")
}

fn parse_jobs(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&jobs| jobs <= 1024).ok_or("expected a number up to 1024")
}

impl CompileOptions {
    /// The flags, for a shell, that give the same code.
    pub fn flags(&self) -> String {
        let mut words = vec![format!("-O{}", self.level)];
        let mut add = |name: &str, value: Option<String>| {
            words.extend(value.map(|value| format!("--{name}={}", crate::shell::quote(&value))));
        };
        add("mcpu", self.mcpu.map(|target| target.to_string()));
        add("features", self.features.clone());
        let budgets = [("vgpr-budget", self.vgpr_budget), ("sgpr-budget", self.sgpr_budget)];
        for (name, number) in [("wave", self.wave), ("unroll", self.unroll)].into_iter().chain(budgets) {
            add(name, number.map(|number| number.to_string()));
        }
        for LoopUnroll { function, number, factor } in &self.unroll_loop {
            add("unroll-loop", Some(format!("{function}:{number}={factor}")));
        }
        add(
            "atomics",
            (self.atomics != Atomics::Iterative).then(|| format!("{:?}", self.atomics).to_lowercase()),
        );
        words.extend(self.prefetch.then(|| "--prefetch".into()));
        words.extend(self.fp_contract.then(|| "--fp-contract".into()));
        words.join(" ")
    }

    /// For an HSA code object, whatever triple the file has.
    pub fn settings(&self) -> Result<Settings> {
        let mut features = self.features.clone().unwrap_or_default();
        if let Some(lanes) = self.wave {
            if let Some(target) = self.mcpu.filter(|target| !target.supports_wave_size(lanes)) {
                return Err(Failure::Usage(format!("{} has no waves of {lanes} lanes", target.name())).into());
            }
            features += &format!(",+wavefrontsize{lanes}");
        }
        let options = Options {
            level: self.level,
            verify: self.verify || Options::default().verify,
            print_after: self.print_after.clone(),
            atomic_strategy: self.atomics.into(),
            loop_prefetch: self.prefetch,
            fp_contract: self.fp_contract,
            unroll: self.unroll,
            loop_unroll: self.unroll_loop.clone(),
            max_vgprs: self.vgpr_budget,
            max_sgprs: self.sgpr_budget,
        };
        Ok(Settings { target: self.mcpu, features, os: Some(Os::Hsa), options, ..Settings::default() })
    }
}
