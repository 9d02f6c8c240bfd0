//! Waits until an editor has saved one of some files.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use anyhow::{Context, Result};
use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use crate::output::folder_of;

/// Only Linux says when a writer closes a file. Elsewhere a save has ended when events pause.
const REPORTS_CLOSES: bool = cfg!(target_os = "linux");
const PAUSE: Duration = Duration::from_millis(if REPORTS_CLOSES { 0 } else { 20 });

pub struct Saves {
    /// The index of each file that was saved.
    saved: Receiver<usize>,
    _watcher: RecommendedWatcher,
}

fn ends_a_save(kind: EventKind) -> bool {
    match kind {
        EventKind::Access(AccessKind::Close(AccessMode::Write)) => true,
        EventKind::Modify(ModifyKind::Name(RenameMode::To)) => true,
        EventKind::Modify(_) | EventKind::Create(_) => !REPORTS_CLOSES,
        _ => false,
    }
}

/// The path itself, in its real folder, and the file that it leads to if it is a link.
fn names_of(path: &Path) -> std::io::Result<[PathBuf; 2]> {
    Ok([folder_of(path).canonicalize()?.join(path.file_name().unwrap_or_default()), path.canonicalize()?])
}

impl Saves {
    /// Watches folders, because many editors save by putting a new file in the old one's place.
    pub fn of(paths: &[PathBuf]) -> Result<Saves> {
        let names = paths
            .iter()
            .map(|path| names_of(path).with_context(|| format!("cannot watch {}", path.display())));
        let names: Vec<_> = names.collect::<Result<_>>()?;
        let folders: Vec<_> = names.iter().flatten().map(|name| folder_of(name).to_owned()).collect();
        let (sender, saved) = channel();
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            for (index, names) in names.iter().enumerate() {
                let is_save = |event: &Event| {
                    ends_a_save(event.kind) && event.paths.iter().any(|path| names.contains(path))
                };
                // Where events were lost, any file may have changed.
                if event.as_ref().map_or(true, |event| event.need_rescan() || is_save(event)) {
                    _ = sender.send(index);
                }
            }
        })?;
        for folder in folders {
            watcher
                .watch(&folder, RecursiveMode::NonRecursive)
                .with_context(|| format!("cannot watch {}", folder.display()))?;
        }
        Ok(Saves { saved, _watcher: watcher })
    }

    /// The indices of the files saved since the last call, once there is one.
    pub fn wait(&self) -> Result<Vec<usize>> {
        let mut indices = vec![self.saved.recv().context("the file watcher stopped")?];
        indices.extend(std::iter::from_fn(|| self.saved.recv_timeout(PAUSE).ok()));
        indices.sort_unstable();
        indices.dedup();
        Ok(indices)
    }
}
