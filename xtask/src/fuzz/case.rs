//! One seed's program, processor, options and launch, and the comparison of its results.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use anyhow::{Context as _, ensure};
use fastrand::Rng;
use wavec_analysis::db::{self, Database, SourceFile};
use wavec_analysis::ir::Body;
use wavec_codegen::context::{AtomicStrategy, Context, Options};
use wavec_codegen::module::{self, Format, Settings};
use wavec_emulator::dispatch::{Argument, Buffer, Dispatch};
use wavec_emulator::{Fault, interpreter, machine};
use wavec_isa::Target;

use super::generate::{COUNTERS_SIZE, INPUT_SIZE, OUTPUT_SIZE, SLOT_SIZE, generate};
use super::program::Program;

pub const PROCESSORS: &str = "gfx942,gfx1100,gfx90a,gfx1201,gfx1030,gfx900,gfx950,gfx803,gfx1010,gfx1151,\
    gfx908,gfx700,gfx600,gfx1250";
const FEWEST_VGPRS: u32 = 24;
const FEWEST_SGPRS: u32 = 32;
const INTERPRETER_STEPS: u64 = 2_000_000;
/// Room for whatever the stages put in LDS.
const PLACED_LDS: u32 = 1 << 18;
/// The emulator may take this many steps for each that the interpreter may.
const STEP_RATIO: u64 = 200;

type Stage = fn(&mut Body, &Context) -> wavec_codegen::error::Result<()>;

/// The stages between `early` and selection, whose results the interpreter can run.
const LATER_STAGES: [(&str, Stage); 3] = [
    ("memory", |body, context| {
        wavec_codegen::memory::optimize(body, context);
        Ok(())
    }),
    ("expand", wavec_codegen::expand::run),
    ("late", |body, context| {
        wavec_codegen::optimize::late(body, context);
        Ok(())
    }),
];

/// What is held against the interpreter's results for the program as written.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Subject {
    /// wavec's machine code
    Code,
    /// The IR after each stage before instruction selection
    Optimized,
    /// Nothing but the claims of the uniformity analysis
    Uniformity,
    /// The machine code of llc-22, which tests the generator, the interpreter and the emulator
    Llc,
}

#[derive(Clone)]
pub struct Case {
    pub program: Program,
    pub target: Target,
    pub options: Options,
    launch: Dispatch,
}

pub struct Finding {
    /// Findings of one kind are taken to be the same fault while a program shrinks.
    pub kind: String,
    pub details: String,
}

impl Finding {
    fn new(stage: &str, details: impl fmt::Display) -> Finding {
        let details = details.to_string();
        let words = details.lines().next().unwrap_or_default().split(' ');
        let words: Vec<&str> =
            words.filter(|word| !word.contains(|c: char| c.is_ascii_digit())).take(12).collect();
        Finding { kind: format!("{stage}: {}", words.join(" ")), details }
    }
}

/// Words that are interesting as integers or as floats.
fn random_bytes(random: &mut Rng, size: usize) -> Vec<u8> {
    const EDGES: [u32; 8] = [0, 1, u32::MAX, 1 << 31, u32::MAX >> 1, 0x7f80_0000, 0x3c00_8000, 0xffff];
    let mut word = || match random.u32(..8) {
        0 => EDGES[random.usize(..EDGES.len())],
        1 => random.i32(-8..40) as u32,
        2 | 3 => (random.f32() * 64.0 - 32.0).to_bits(),
        _ => random.u32(..),
    };
    (0..size / 4).flat_map(|_| word().to_le_bytes()).collect()
}

impl Case {
    pub fn new(seed: u64, targets: &[Target]) -> Case {
        let mut random = Rng::with_seed(seed);
        let target = targets[(seed % targets.len() as u64) as usize];
        let wanted = if random.u32(..3) == 0 { 64 } else { 32 };
        let wave_size = if target.supports_wave_size(wanted) { wanted } else { target.wave_size() };
        let (target, group_size) =
            (target.with_wave_size(wave_size), [5, 37, 37, 64, 64, 64, 70, 128][random.usize(..8)]);
        let program = generate(&mut random.fork(), target, group_size);
        let is_tight = random.u32(..3) == 0;
        let options = Options {
            level: [0, 1, 2, 3, 3, 3][random.usize(..6)],
            verify: true,
            atomic_strategy: [AtomicStrategy::Iterative, AtomicStrategy::Dpp][random.usize(..2)],
            max_vgprs: Some(random.u32(FEWEST_VGPRS..48)).filter(|_| is_tight),
            max_sgprs: Some(random.u32(FEWEST_SGPRS..56)).filter(|_| is_tight),
            ..Options::default()
        };
        let groups = if group_size < 64 { random.u32(1..3) } else { 1 };
        let items = (groups * group_size) as usize;
        // The input is read at a lane's offset, a counter's and a constant one.
        let sizes =
            [INPUT_SIZE + 32 * (group_size as usize + 64), SLOT_SIZE * items, 0, COUNTERS_SIZE + 4 * items];
        let mut args =
            sizes.map(|size| Argument::Buffer(Buffer::new(random_bytes(&mut random, size)))).to_vec();
        args[2] = Argument::Buffer(Buffer::new(vec![0; OUTPUT_SIZE * items]));
        args.extend([4, 1, 8].map(|size| Argument::Bytes(random_bytes(&mut random, 8)[..size].to_vec())));
        let (groups, group_size) = ([groups, 1, 1], [group_size, 1, 1]);
        let launch = Dispatch {
            kernel: "k".into(),
            groups,
            group_size,
            dynamic_lds: 0,
            args,
            step_limit: INTERPRETER_STEPS,
        };
        Case { program, target, options, launch }
    }

    pub fn tightest(mut self) -> Case {
        (self.options.max_vgprs, self.options.max_sgprs) = (Some(FEWEST_VGPRS), Some(FEWEST_SGPRS));
        self
    }

    /// Gives up soon on the endless loops that shrinking makes.
    pub fn impatient(mut self) -> Case {
        self.launch.step_limit = INTERPRETER_STEPS / 100;
        while self.launch.step_limit < INTERPRETER_STEPS
            && self.check(&self.program.text(), Subject::Uniformity).is_err()
        {
            self.launch.step_limit *= 2;
        }
        self
    }

    fn features(&self) -> String {
        format!("+wavefrontsize{}", self.target.wave_size())
    }

    fn settings(&self) -> Settings {
        let (target, features, options) = (Some(self.target), self.features(), self.options.clone());
        Settings { target, features, options, ..Settings::default() }
    }

    /// The assembly text, if the program compiles.
    pub fn listing(&self) -> Option<String> {
        let mut db = Database::default();
        let file = SourceFile::load(&mut db, self.program.text());
        let program = module::Program::create(&db, vec![file], self.settings());
        Some(module::build(&db, program, Format::Linked, 1).module?.listing())
    }

    fn interpret(&self, bodies: &[Body], placed_lds: u32) -> Result<Dispatch, Fault> {
        let options = interpreter::Options {
            check_uniformity: true,
            placed_lds,
            ..interpreter::Options::of(self.target)
        };
        let mut launch = self.launch.clone();
        interpreter::run(bodies, &options, &mut launch).map(|_| launch)
    }

    fn emulate(&self, code: &[u8]) -> Result<Dispatch, Fault> {
        let mut launch = Dispatch { step_limit: STEP_RATIO * self.launch.step_limit, ..self.launch.clone() };
        machine::run(code, &mut launch).map(|_| launch)
    }

    /// A finding names the first stage after which the results are wrong.
    pub fn check(&self, text: &str, subject: Subject) -> Result<(), Finding> {
        catch_unwind(AssertUnwindSafe(|| self.compare(text, subject))).unwrap_or_else(|panic| {
            let message =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Finding::new("panic", message.unwrap_or_default()))
        })
    }

    fn compare(&self, text: &str, subject: Subject) -> Result<(), Finding> {
        let mut db = Database::default();
        let file = SourceFile::load(&mut db, text);
        if let Some(error) = db::diagnostics(&db, file).first() {
            return Err(Finding::new(
                "input",
                format!("{}\nline {}", error.message, file.line_of(&db, error.span.start()) + 1),
            ));
        }
        let written: Vec<Body> = db::bodies(&db, file);
        let expected = self.interpret(&written, 0).map_err(|fault| Finding::new("input", fault))?;
        if buffers(&expected).any(|buffer| buffer.undefined.iter().any(|&bits| bits != 0)) {
            return Err(Finding::new("input", "a result is undefined"));
        }
        let judge = |stage, outcome: Result<Dispatch, Fault>| {
            let launch = outcome.map_err(|fault| Finding::new(stage, fault))?;
            difference(&expected, &launch).map_or(Ok(()), |difference| Err(Finding::new(stage, difference)))
        };
        let program = module::Program::create(&db, vec![file], self.settings());
        let judge_optimized = || {
            let (mut bodies, mut contexts) = (Vec::new(), Vec::new());
            for &item in file.globals(&db) {
                let context = module::setup(&db, program, item).as_ref().map(|setup| &setup.context);
                let Some(body) = db::body(&db, item) else { continue };
                let context = context.filter(|_| !body.blocks.is_empty());
                let optimized =
                    context.map(|_| module::optimized_body(&db, program, item).as_ref()).transpose();
                let optimized = optimized.map_err(|failure| Finding::new("early", format!("{failure:?}")))?;
                bodies.push(optimized.unwrap_or(body).clone());
                contexts.push(context);
            }
            judge("early", self.interpret(&bodies, PLACED_LDS))?;
            for (stage, run) in LATER_STAGES {
                for (body, context) in bodies.iter_mut().zip(&contexts) {
                    let outcome = context.map_or(Ok(()), |context| run(body, context));
                    outcome.map_err(|error| Finding::new(stage, format!("{error:?}")))?;
                }
                judge(stage, self.interpret(&bodies, PLACED_LDS))?;
            }
            Ok(())
        };
        match subject {
            Subject::Uniformity => Ok(()),
            Subject::Optimized => judge_optimized(),
            Subject::Llc => judge(
                "llc",
                self.emulate(&self.compile_with_llc(text).map_err(|error| Finding::new("llc", error))?),
            ),
            Subject::Code => {
                let build = module::build(&db, program, Format::Linked, 1);
                let error = build.problems.iter().find(|problem| problem.diagnostic.is_error());
                let message = error.map_or("no module", |problem| &problem.diagnostic.message);
                let module =
                    build.module.filter(|_| error.is_none()).ok_or_else(|| Finding::new("build", message))?;
                judge("machine code", self.emulate(&module.executable()))
                    .or_else(|finding| judge_optimized().and(Err(finding)))
            }
        }
    }

    fn compile_with_llc(&self, text: &str) -> anyhow::Result<Vec<u8>> {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("k.ll"), text)?;
        let llc = format!(
            "llc-22 -mcpu={} -mattr={} -filetype=obj k.ll -o k.o",
            self.target.name(),
            self.features()
        );
        for line in [&llc, "ld.lld-22 -shared k.o -o k.hsaco"] {
            let (program, args) = line.split_once(' ').unwrap_or_default();
            let output = Command::new(program).args(args.split(' ')).current_dir(&folder).output();
            let output = output.with_context(|| format!("cannot run {program}"))?;
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        Ok(std::fs::read(folder.path().join("k.hsaco"))?)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Options { level, atomic_strategy, max_vgprs, max_sgprs, .. } = self.options;
        write!(
            f,
            "{} wave{} -O{level}, {atomic_strategy:?} atomics",
            self.target.name(),
            self.target.wave_size()
        )?;
        max_vgprs.iter().try_for_each(|count| write!(f, ", at most {count} VGPRs"))?;
        max_sgprs.iter().try_for_each(|count| write!(f, ", at most {count} SGPRs"))?;
        write!(f, ", {} x {} work-items", self.launch.groups[0], self.launch.group_size[0])
    }
}

fn buffers(launch: &Dispatch) -> impl Iterator<Item = &Buffer> {
    launch
        .args
        .iter()
        .filter_map(|argument| if let Argument::Buffer(buffer) = argument { Some(buffer) } else { None })
}

fn difference(expected: &Dispatch, actual: &Dispatch) -> Option<String> {
    let layout = [("in", INPUT_SIZE), ("slots", SLOT_SIZE), ("outputs", OUTPUT_SIZE), ("shared", usize::MAX)];
    buffers(expected).zip(buffers(actual)).zip(layout).find_map(|((expected, actual), (name, stride))| {
        let mut bytes = expected.bytes.iter().zip(&actual.bytes).zip(&actual.undefined);
        let at = bytes.position(|((expected, actual), &undefined)| expected != actual || undefined != 0)? & !3;
        let word = |bytes: &[u8]| bytes[at..at + 4].iter().rev().fold(0, |high, &byte| high << 8 | u32::from(byte));
        Some(format!(
            "a result is wrong\n%{name} of work-item {}, byte {}: {:#010x} (undefined bits {:#x}) instead of {:#010x}",
            at / stride,
            at % stride,
            word(&actual.bytes),
            word(&actual.undefined),
            word(&expected.bytes)
        ))
    })
}
