//! What the targets in `bin` share. Each of them must survive any bytes, with no panic and no hang.

use wavec_analysis::db::{Database, SourceFile};
use wavec_codegen::context::Options;
use wavec_codegen::module::{Format, Program, Settings, build};
use wavec_isa::Target;

/// One for each family of encodings.
const PROCESSORS: [&str; 10] =
    ["gfx600", "gfx700", "gfx803", "gfx900", "gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"];

/// Instructions: enough to finish a small kernel.
pub const STEP_LIMIT: u64 = 500;

pub fn processor(choice: usize) -> Target {
    Target::new(PROCESSORS[choice % PROCESSORS.len()]).expect("a known processor")
}

/// The code object, unless the text is refused.
pub fn compile(text: &str, target: Target) -> Option<Vec<u8>> {
    let mut db = Database::default();
    let file = SourceFile::load(&mut db, text);
    let options = Options { verify: true, ..Options::default() };
    let settings = Settings { target: Some(target), options, ..Settings::default() };
    let build = build(&db, Program::create(&db, vec![file], settings), Format::Linked, 1);
    for problem in &build.problems {
        let message = &problem.diagnostic.message;
        assert!(!problem.is_internal && !message.starts_with("internal"), "{message}");
    }
    Some(build.module?.executable())
}
