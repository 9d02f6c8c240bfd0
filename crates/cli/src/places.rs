//! Where in the IR, and in the source behind it, generated code came from.

use std::fmt;

use line_index::LineIndex;
use serde::Serialize;
use wavec_analysis::db::{DebugLocation, Item, TextRange, body, debug_locations, declaration, source_map};
use wavec_analysis::ir::{Op, Origin, Value};

use crate::sources::Sources;

const TEXT_WIDTH: usize = 110;

#[derive(Clone, Debug, Serialize)]
pub struct Place {
    pub file: String,
    /// From 1.
    pub line: u32,
    /// The start of the instruction, without its metadata.
    pub text: String,
    /// `file:line` of its `!dbg`.
    pub source: Option<String>,
    /// `file:line` of the outermost call through which the front end inlined it.
    pub inlined_at: Option<String>,
    #[serde(skip)]
    pub written: Written,
}

/// An instruction or parameter in the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Written {
    pub item: Item,
    pub value: Value,
}

impl Place {
    /// The source line, with the call that led to it.
    pub fn source_line(&self) -> Option<String> {
        let call = self.inlined_at.as_ref().map_or(String::new(), |call| format!(", inlined at {call}"));
        Some(self.source.clone()? + &call)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = self.source_line().map_or(String::new(), |source| format!(" ({source})"));
        write!(f, "{}:{}{source}: {}", self.file, self.line, self.text)
    }
}

pub struct Places<'a> {
    pub sources: &'a Sources,
    /// One for each file.
    lines: Vec<LineIndex>,
}

impl<'a> Places<'a> {
    pub fn new(sources: &'a Sources) -> Self {
        let lines = sources.files.iter().map(|file| LineIndex::new(file.text(&*sources.db))).collect();
        Places { sources, lines }
    }

    /// Finds an origin in the code of `user`. Inlined code may be another file's.
    pub fn find(&self, user: Item, origin: Option<Origin>) -> Option<Written> {
        let (db, Origin { function, value }) = (&*self.sources.db, origin?);
        let files = [user.file(db)].into_iter().chain(self.sources.files.iter().copied());
        let mut items = files.filter_map(|file| file.global(db, function));
        let item = if function == user.name(db) {
            user
        } else {
            items.find(|&item| declaration(db, item).defined)?
        };
        source_map(db, item).span(value).map(|_| Written { item, value })
    }

    pub fn of(&self, user: Item, origin: Option<Origin>) -> Option<Place> {
        self.find(user, origin).map(|written| self.describe(written))
    }

    fn span(&self, Written { item, value }: Written) -> TextRange {
        source_map(&*self.sources.db, item).span(value).unwrap_or_default()
    }

    /// The line of a span of an item, from 1.
    pub fn line_in(&self, item: Item, span: TextRange) -> u32 {
        let db = &*self.sources.db;
        let file = self.sources.files.iter().position(|&file| file == item.file(db)).unwrap_or(0);
        self.lines[file].line_col(item.in_file(db, span).start()).line + 1
    }

    pub fn line(&self, written: Written) -> u32 {
        self.line_in(written.item, self.span(written))
    }

    pub fn describe(&self, written: Written) -> Place {
        let db = &*self.sources.db;
        let whole = &written.item.text(db)[self.span(written)];
        let words = whole.split(", !").next().unwrap_or(whole).split_whitespace();
        let text = printable(words.flat_map(|word| word.chars().chain([' '])));
        let (source, inlined_at) = self.source(written).unzip();
        Place {
            file: self.sources.name(written.item.file(db)),
            line: self.line(written),
            text: text.trim_end().to_owned(),
            source,
            inlined_at: inlined_at.flatten(),
            written,
        }
    }

    /// See [`Place::source`] and [`Place::inlined_at`].
    pub fn source(&self, Written { item, value }: Written) -> Option<(String, Option<String>)> {
        let spell = |location: DebugLocation| {
            format!("{}:{}", printable(location.file.unwrap_or_default().chars()), location.line)
        };
        let mut chain = debug_locations(&*self.sources.db, item, value).filter(|location| location.line > 0);
        Some((spell(chain.next()?), chain.last().map(spell)))
    }

    /// `%name`, if the instruction has a result.
    pub fn value_name(&self, Written { item, value }: Written) -> Option<String> {
        let db = &*self.sources.db;
        Some(format!("%{}", printable(source_map(db, item).value_name(item.text(db), value)?.chars())))
    }

    /// `%name` of the instruction's block, and whether the instruction is a phi.
    pub fn block(&self, Written { item, value }: Written) -> Option<(String, bool)> {
        let db = &*self.sources.db;
        let inst = &body(db, item)?[value];
        let name = source_map(db, item).block_name(item.text(db), inst.block?)?;
        Some((format!("%{}", printable(name.chars())), inst.op == Op::Phi))
    }
}

/// A terminal would obey control characters.
fn printable(text: impl Iterator<Item = char>) -> String {
    text.filter(|letter| !letter.is_control()).take(TEXT_WIDTH).collect()
}
