//! `wavec llc`: the compiler behind the flags and defaults of LLVM's `llc`.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;

use crate::build::Emit;
use crate::llvm_flags::Invocation;
use crate::output;
use crate::sources::Sources;

const HELP: &str = "\
Usage: wavec llc [FLAGS] [FILE.ll]

  -mtriple=TRIPLE    amdgcn-amd-amdhsa, or amdgcn-- for no runtime
  -mcpu=CPU          The GPU
  -mattr=LIST        Modes, such as +wavefrontsize64,-xnack
  -O0 .. -O3         Optimization level [default: 2]
  -filetype=TYPE     asm, obj or null [default: asm]
  -o OUT             [default: beside the file, or standard output]
  -fp-contract=fast
  -verify-machineinstrs
  -amdhsa-code-object-version=4|5|6
  -amdgpu-atomic-optimizer-strategy=DPP|Iterative|None
  -amdgpu-loop-prefetch
  -denormal-fp-math=MODE, -denormal-fp-math-f32=MODE

Flags that only steer LLVM's internals are accepted and have no effect.
";

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let Invocation { input, output, mut settings, others, .. } = Invocation::parse(args)?;
    let (mut emit, mut is_written) = (Emit::Asm, true);
    settings.options.level = 2;
    for flag in others {
        match (&*flag.name, flag.value.as_deref()) {
            ("h" | "help", None) => return output::print(HELP).map(|()| ExitCode::SUCCESS),
            ("version", None) => {
                return output::print(concat!("wavec ", env!("CARGO_PKG_VERSION"), "\n"))
                    .map(|()| ExitCode::SUCCESS);
            }
            ("filetype", Some("asm")) => emit = Emit::Asm,
            ("filetype", Some("obj")) => emit = Emit::Obj,
            ("filetype", Some("null")) => (emit, is_written) = (Emit::Obj, false),
            ("O", Some(level @ ("0" | "1" | "2" | "3"))) => settings.options.level = level.parse()?,
            (name @ ("O0" | "O1" | "O2" | "O3"), None) => settings.options.level = name[1..].parse()?,
            ("fp-contract", Some(mode @ ("fast" | "on" | "off"))) => {
                settings.options.fp_contract = mode == "fast"
            }
            ("filetype" | "O" | "fp-contract", _) => return Err(flag.bad_value()),
            // These only permit what the IR's own flags do not, and wavec takes no such liberty.
            (
                "enable-unsafe-fp-math"
                | "enable-no-nans-fp-math"
                | "enable-no-infs-fp-math"
                | "enable-no-signed-zeros-fp-math",
                _,
            ) => {}
            _ => return Err(flag.unknown()),
        }
    }
    let inputs = [input];
    let path = is_written.then(|| emit.output_path(output.as_deref(), &inputs)).transpose()?;
    let sources = Sources::load(&inputs)?;
    let (bytes, _) = emit.produce(&sources, sources.program(settings), 0)?;
    path.map_or(Ok(()), |path| output::write(&path, &bytes))?;
    Ok(ExitCode::SUCCESS)
}
