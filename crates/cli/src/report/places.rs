//! Where in the IR, and in the source behind it, something came from.

use serde::Serialize;
use wavec_analysis::db::{Item, SourceFile, TextRange, debug_location, origin_span};
use wavec_analysis::ir::Origin;

use crate::sources::Sources;

const TEXT_WIDTH: usize = 110;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Place {
    pub file: String,
    /// From 1.
    pub line: u32,
    /// The start of the instruction, without its metadata.
    pub text: String,
    /// `file:line` of its `!dbg`.
    pub source: Option<String>,
}

/// Finds the origins in one function's code.
#[derive(Clone, Copy)]
pub struct Places<'a> {
    pub sources: &'a Sources,
    pub item: Item,
}

impl Places<'_> {
    /// Inlined code may be another file's.
    pub fn span(&self, origin: Origin) -> Option<(SourceFile, TextRange)> {
        let db = &*self.sources.db;
        let mut files = [self.item.file(db)].into_iter().chain(self.sources.files.iter().copied());
        let defines = |file: &SourceFile| {
            file.global(db, origin.function)
                .is_some_and(|item| wavec_analysis::db::declaration(db, item).defined)
        };
        let file = files.find(defines)?;
        Some((file, origin_span(db, file, origin)?))
    }

    pub fn of(&self, origin: Option<Origin>) -> Option<Place> {
        let (db, (file, span)) = (&*self.sources.db, self.span(origin?)?);
        let whole = &file.text(db)[span];
        let words = whole.split(", !").next().unwrap_or(whole).split_whitespace();
        let chars = words.flat_map(|word| word.chars().chain([' '])).filter(|c| !c.is_control());
        let location = debug_location(db, file, origin?).filter(|location| location.line > 0);
        Some(Place {
            file: self.sources.name(file),
            line: file.line_of(db, span.start()) + 1,
            text: chars.take(TEXT_WIDTH).collect::<String>().trim_end().to_owned(),
            source: location.map(|location| {
                format!("{}:{}", location.file.unwrap_or_default().escape_debug(), location.line)
            }),
        })
    }
}
