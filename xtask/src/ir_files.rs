//! Finds the IR files that a task is given, by name or by folder.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

/// The `.ll` files among `paths` and in the folders among them, sorted.
pub fn under(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut pending = paths.to_vec();
    let mut files = Vec::new();
    while let Some(path) = pending.pop() {
        if fs::metadata(&path).with_context(|| format!("cannot read {}", path.display()))?.is_dir() {
            for entry in fs::read_dir(&path)? {
                pending.push(entry?.path());
            }
        } else if path.extension().is_some_and(|extension| extension == "ll") {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
