//! Runs other programs, and makes an error of their failure.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{root, target_folder};

/// What the command prints. The error of a failure holds its messages.
pub fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

/// Runs a command whose progress is worth seeing.
pub fn succeed(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// The `wavec` that the user has named, or else a fresh release build.
pub fn wavec(named: Option<PathBuf>) -> Result<PathBuf> {
    if let Some(path) = named {
        return Ok(path);
    }
    succeed(Command::new(env!("CARGO")).args(["build", "--release", "-p", "wavec"]).current_dir(root()))?;
    Ok(target_folder().join("release/wavec"))
}
