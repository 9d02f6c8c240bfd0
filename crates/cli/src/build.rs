//! `wavec build`: compiles files once.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use wavec_codegen::link::Module;
use wavec_codegen::module::{self, Format, Program};

use crate::failure::Failure;
use crate::options::CompileOptions;
use crate::output;
use crate::sources::Sources;

const EXAMPLES: &str = "\
Examples:
  wavec build saxpy.ll --mcpu gfx942
  wavec build kernel.ll library.ll --mcpu gfx1100 --wave 64 -o kernel.hsaco
  clang -x hip --cuda-device-only -O3 -S -emit-llvm k.hip -o - | wavec build - -o k.hsaco";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// LLVM IR text, or - for standard input. Later files are libraries: only what is used of them is compiled
    #[arg(required = true, value_name = "FILE.ll")]
    pub files: Vec<PathBuf>,
    /// What to write
    #[arg(long, value_enum, default_value_t = Emit::Hsaco)]
    pub emit: Emit,
    /// Where to write it, or - for standard output [default: beside the first file]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub compile: CompileOptions,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Emit {
    /// A linked code object, for hipModuleLoad
    Hsaco,
    /// An object file, for ld.lld
    Obj,
    /// Assembly, for people and llvm-mc
    Asm,
    /// The optimized IR
    Ir,
}

impl Emit {
    pub fn output_path(self, given: Option<&Path>, inputs: &[PathBuf]) -> Result<PathBuf> {
        let path = output::choose_path(given, inputs, ["hsaco", "o", "s", "opt.ll"][self as usize])?;
        if matches!(self, Emit::Hsaco | Emit::Obj)
            && path == Path::new("-")
            && std::io::stdout().is_terminal()
        {
            return Err(Failure::Usage("the output is binary; name a file for it with -o".into()).into());
        }
        Ok(path)
    }

    /// The output's bytes and, unless they are IR, the module behind them.
    pub fn produce(
        self,
        sources: &Sources,
        program: Program,
        jobs: usize,
    ) -> Result<(Vec<u8>, Option<Module<'_>>)> {
        let format = match self {
            Emit::Hsaco => Format::Linked,
            Emit::Obj | Emit::Asm => Format::Relocatable,
            Emit::Ir => {
                let (text, problems) = module::optimized_text(&sources.db, program, jobs);
                return sources.report(&problems).map(|()| (text.into_bytes(), None));
            }
        };
        let module = sources.build(program, format, jobs)?;
        let bytes = match self {
            Emit::Hsaco => module.executable(),
            Emit::Obj => module.relocatable(),
            _ => module.listing().into_bytes(),
        };
        Ok((bytes, Some(module)))
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (path, settings) =
        (args.emit.output_path(args.output.as_deref(), &args.files)?, args.compile.settings()?);
    let sources = Sources::load(&args.files)?;
    let (bytes, _) = args.emit.produce(&sources, sources.program(settings), args.compile.jobs)?;
    output::write(&path, &bytes)?;
    Ok(ExitCode::SUCCESS)
}
