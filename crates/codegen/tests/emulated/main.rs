//! Compiles small programs with the whole compiler, and runs them on the emulator.

mod calls;
mod matrices;
mod selection;
mod shaders;
mod transformations;

use wavec_analysis::db::{Database, SourceFile};
use wavec_analysis::parse_bodies;
use wavec_codegen::context::Os;
use wavec_codegen::module::{Format, Program, Settings, build};
use wavec_emulator::dispatch::{Argument, Buffer, Dispatch};
use wavec_emulator::interpreter;
use wavec_emulator::machine::{self, CodeObject};
use wavec_isa::Target;

struct Compiled {
    text: String,
    code: CodeObject,
    listing: String,
}

/// `cpu` may have features after a comma. `G` and `L` stand for global and LDS pointers.
fn compile(cpu: &str, text: &str, adjust: impl FnOnce(&mut Settings)) -> Compiled {
    try_compile(cpu, text, adjust).unwrap_or_else(|problem| panic!("{cpu}: {problem}\n{text}"))
}

fn try_compile(cpu: &str, text: &str, adjust: impl FnOnce(&mut Settings)) -> Result<Compiled, String> {
    let text = text.replace("G ", "ptr addrspace(1) ").replace("L ", "ptr addrspace(3) ");
    let ((name, features), mut db) = (cpu.split_once(',').unwrap_or((cpu, "")), Database::default());
    let file = SourceFile::load(&mut db, &text);
    let os = if text.contains("amdgpu_kernel") { Os::Hsa } else { Os::Unknown };
    let mut settings = Settings {
        target: Target::new(name),
        features: features.into(),
        os: Some(os),
        ..Settings::default()
    };
    settings.options.verify = true;
    adjust(&mut settings);
    let built = build(&db, Program::create(&db, vec![file], settings), Format::Linked, 1);
    let module = built.module.ok_or_else(|| format!("{:?}", built.problems))?;
    let mut code = CodeObject::parse(&module.executable()).unwrap();
    code.target = code.target.with_features(features);
    Ok(Compiled { text, code, listing: module.listing() })
}

fn bytes(words: impl IntoIterator<Item = u32>) -> Buffer {
    Buffer::new(words.into_iter().flat_map(u32::to_le_bytes).collect())
}

fn words(buffer: &Buffer) -> Vec<u32> {
    assert!(buffer.undefined.iter().all(|&bits| bits == 0), "a result is undefined");
    buffer.bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

impl Compiled {
    fn count(&self, word: &str) -> usize {
        self.listing.matches(word).count()
    }

    fn dispatch(lanes: u32, data: &[u32]) -> Dispatch {
        let args = vec![Argument::Buffer(bytes(data.iter().copied()))];
        Dispatch {
            kernel: "k".into(),
            groups: [1; 3],
            group_size: [lanes, 1, 1],
            dynamic_lds: 0,
            args,
            step_limit: 1 << 20,
        }
    }

    /// Runs `@k`, whose one argument points to `data`, and returns what is there afterwards.
    fn run(&self, lanes: u32, data: &[u32]) -> Vec<u32> {
        let mut dispatch = Compiled::dispatch(lanes, data);
        machine::run_in(&self.code, &mut dispatch, &mut Default::default())
            .unwrap_or_else(|fault| panic!("{fault}\n{}", self.listing));
        let Argument::Buffer(buffer) = &dispatch.args[0] else { unreachable!() };
        words(buffer)
    }

    fn assert_as_interpreted(&self, lanes: u32, data: &[u32]) {
        let (mut dispatch, options) =
            (Compiled::dispatch(lanes, data), interpreter::Options::of(self.code.target));
        interpreter::run(&parse_bodies(&self.text), &options, &mut dispatch).unwrap();
        let Argument::Buffer(buffer) = &dispatch.args[0] else { unreachable!() };
        assert!(words(buffer) != data, "the kernel does nothing");
        assert!(self.run(lanes, data) == words(buffer), "{}\n{}", self.text, self.listing);
    }
}
