//! Finds what a save changed, without holding a second copy of a large file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use anyhow::Result;
use wavec_analysis::db::{ItemKind, SourceFile};

use crate::sources::{Sources, decode, read_text};

/// Small enough to stay in the processor's cache.
const CHUNK: usize = 64 << 10;
const SMALL_EDIT: usize = 16 << 10;

/// Gives one of the sources the text that its file has now. True if the change is small and in a function.
pub fn reload(sources: &mut Sources, index: usize) -> Result<bool> {
    let (file, path) = (sources.files[index], &sources.paths[index]);
    match File::open(path).and_then(|saved| difference(file.text(&*sources.db), saved)) {
        Ok(Some((range, text))) if range.is_empty() && text.is_empty() => Ok(true),
        Ok(Some((range, text))) => {
            file.edit(&mut *sources.db, range.clone(), &text);
            // The range is only exact to a block, so its middle may be all that lies in the function.
            let middle = file.item_at(&*sources.db, ((range.start + text.len() / 2) as u32).into());
            Ok(text.len() <= SMALL_EDIT
                && middle.is_some_and(|item| item.kind(&*sources.db) == ItemKind::Definition))
        }
        // Reading all of it says what is wrong, or gets past a file that changed meanwhile.
        Ok(None) | Err(_) => read_text(path).map(|text| file.update(&mut *sources.db, text)).map(|()| false),
    }
}

/// The range of `old` to replace, and its replacement. `None` if the new text may be too large.
fn difference(old: &str, mut saved: impl Read + Seek) -> io::Result<Option<(Range<usize>, String)>> {
    let size = saved.seek(SeekFrom::End(0))?;
    // A stray byte decodes to three.
    if size > SourceFile::MAX_BYTES as u64 / 3 {
        return Ok(None);
    }
    let (size, bytes, mut buffer) = (size as usize, old.as_bytes(), vec![0; CHUNK]);
    let mut read = |at: usize, buffer: &mut [u8]| {
        saved.seek(SeekFrom::Start(at as u64)).and_then(|_| saved.read_exact(buffer))
    };
    let shared = size.min(bytes.len());
    let mut prefix = 0;
    for chunk in bytes[..shared].chunks(CHUNK) {
        let new = &mut buffer[..chunk.len()];
        read(prefix, new)?;
        if chunk != new {
            prefix += equal_run(chunk.chunks(64).zip(new.chunks(64)));
            break;
        }
        prefix += chunk.len();
    }
    prefix = old.floor_char_boundary(prefix);
    let mut suffix = 0;
    for chunk in bytes[bytes.len() - (shared - prefix)..].rchunks(CHUNK) {
        let new = &mut buffer[..chunk.len()];
        read(size - suffix - chunk.len(), new)?;
        if chunk != new {
            suffix += equal_run(chunk.rchunks(64).zip(new.rchunks(64)));
            break;
        }
        suffix += chunk.len();
    }
    let end = old.ceil_char_boundary(bytes.len() - suffix);
    let mut middle = vec![0; size - prefix - (bytes.len() - end)];
    read(prefix, &mut middle)?;
    Ok(Some((prefix..end, decode(middle))))
}

/// The bytes in the leading pairs that are equal.
fn equal_run<'a>(pairs: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> usize {
    pairs.take_while(|(old, new)| old == new).map(|(old, _)| old.len()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_difference_gives_the_text_that_a_fresh_read_gives() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces: [&[u8]; 6] = [b"a", b"b", "\u{e9}".as_bytes(), "\u{20ac}".as_bytes(), b"\xe2", b"\x82"];
        for round in 0..300 {
            let kinds = if round % 2 == 0 { 4 } else { 6 };
            let mut some = |most: usize| -> Vec<u8> {
                (0..random.usize(..most)).flat_map(|_| pieces[random.usize(..kinds)]).copied().collect()
            };
            let (before, inserted) = (some(if round % 50 == 0 { 4 * CHUNK } else { 200 }), some(4));
            let (mut after, start) = (before.clone(), random.usize(..=before.len()));
            after.splice(start..before.len().min(start + random.usize(..4)), inserted);
            let mut text = decode(before);
            let (range, new) = difference(&text, io::Cursor::new(&after)).unwrap().unwrap();
            text.replace_range(range, &new);
            assert!(text == decode(after), "round {round}");
        }
    }
}
