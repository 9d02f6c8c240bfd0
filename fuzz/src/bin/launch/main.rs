//! A launch file, followed by the `.npy` file that it can name as `x.npy`. What is accepted is run.

#![no_main]

#[allow(dead_code)]
#[path = "../../../../crates/cli/src/run/array.rs"]
mod array;
#[allow(dead_code)]
#[path = "../../../../crates/cli/src/run/launch.rs"]
mod launch;

use std::fs;
use std::sync::LazyLock;

use tempfile::TempDir;
use wavec_fuzz::{STEP_LIMIT, compile, processor};

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
static SAXPY: LazyLock<Vec<u8>> =
    LazyLock::new(|| compile(include_str!("../../../../examples/saxpy/saxpy.ll"), processor(7)).unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (text, array) = bytes.split_at(bytes.iter().position(|&byte| byte == 0x93).unwrap_or(bytes.len()));
    // These could spell a path outside the folder.
    if text.contains(&b'/') || text.contains(&b'\\') {
        return;
    }
    let path = FOLDER.path().join("launch.toml");
    fs::write(&path, text).unwrap();
    fs::write(path.with_file_name("x.npy"), array).unwrap();
    let Ok(launch) = launch::Launch::read(&path) else { return };
    let mut dispatch = launch.dispatch.clone();
    dispatch.step_limit = dispatch.step_limit.min(STEP_LIMIT);
    _ = wavec_emulator::machine::run(&SAXPY, &mut dispatch);
    launch.differences(&dispatch);
});
