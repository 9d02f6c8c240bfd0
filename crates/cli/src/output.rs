//! Writes results so that a failure leaves the last good one whole.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::failure::Failure;

/// Writes to standard output. Unlike `print!`, it does not panic at a closed pipe.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(bytes.as_ref()).and_then(|()| out.flush()).context("cannot write to standard output")
}

/// Replaces a file in one step. `-` is standard output.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if path == Path::new("-") {
        return print(bytes);
    }
    replace(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // A device or a pipe cannot be replaced.
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return fs::write(path, bytes);
    }
    let path =
        if existing.is_some() && path.is_symlink() { fs::canonicalize(path)? } else { path.to_owned() };
    let create = |path: &Path| fs::File::create_new(path);
    let mut file = tempfile::Builder::new().prefix(".wavec").make_in(folder_of(&path), create)?;
    file.as_file_mut().write_all(bytes)?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.persist(&path)?;
    Ok(())
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The path that was given, or else the first input's with `extension`. It must not be an input.
pub fn choose_path(given: Option<&Path>, inputs: &[PathBuf], extension: &str) -> Result<PathBuf> {
    let path = match (given, inputs.first()) {
        (Some(given), _) => given.to_owned(),
        (None, Some(input)) if input != Path::new("-") => input.with_extension(extension),
        (None, _) => "-".into(),
    };
    let size = |path: &Path| fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| file.len());
    let own_size = size(&path).filter(|_| path != Path::new("-"));
    // Resolving a path takes a system call for each of its parts, and sizes mostly settle it.
    let is_same = |input: &PathBuf| {
        size(input) == own_size && fs::canonicalize(input).ok() == fs::canonicalize(&path).ok()
    };
    if own_size.is_some() && inputs.iter().any(is_same) {
        return Err(Failure::Usage(format!("the output would replace the input {}", path.display())).into());
    }
    Ok(path)
}
