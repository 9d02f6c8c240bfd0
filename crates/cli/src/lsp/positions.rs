//! Converts between byte offsets and the protocol's lines and columns.

use std::cell::Cell;

use gen_lsp_types::{Position, Range};
use serde_json::Value;
use wavec_analysis::db::{Db, SourceFile, count_lines};
use wavec_ir_syntax::{TextRange, TextSize};

/// What a column counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16,
}

impl Encoding {
    pub fn negotiate(capabilities: &Value) -> Encoding {
        let offered = capabilities["general"]["positionEncodings"].as_array();
        if offered.is_some_and(|names| names.contains(&"utf-8".into())) {
            Encoding::Utf8
        } else {
            Encoding::Utf16
        }
    }

    pub fn name(self) -> &'static str {
        if self == Encoding::Utf8 { "utf-8" } else { "utf-16" }
    }

    fn width(self, text: &str) -> u32 {
        (if self == Encoding::Utf8 || text.is_ascii() { text.len() } else { text.encode_utf16().count() })
            as u32
    }
}

/// There is no index of lines to rebuild at each keystroke. A conversion counts on from the one
/// before, or from the start of an item.
pub struct Positions<'a> {
    db: &'a dyn Db,
    file: SourceFile,
    encoding: Encoding,
    last: Cell<(usize, Position)>,
}

impl<'a> Positions<'a> {
    pub fn new(db: &'a dyn Db, file: SourceFile, encoding: Encoding) -> Self {
        Positions { db, file, encoding, last: Cell::default() }
    }

    /// A position past the end of its line, or of the file, means that end.
    pub fn offset(&self, position: Position) -> TextSize {
        let start = self.file.line_start(self.db, position.line);
        let line = self.file.text(self.db)[start.into()..].lines().next().unwrap_or_default();
        let mut column = 0;
        let past = line.char_indices().find(|&(_, letter)| {
            column += self.encoding.width(letter.encode_utf8(&mut [0; 4]));
            column > position.character
        });
        start + TextSize::new(past.map_or(line.len(), |(at, _)| at) as u32)
    }

    pub fn span(&self, range: Range) -> TextRange {
        let start = self.offset(range.start);
        TextRange::new(start, self.offset(range.end).max(start))
    }

    /// Quickest for offsets in rising order.
    pub fn position(&self, offset: TextSize) -> Position {
        const NEAR: usize = 4096;
        let (text, at) = (self.file.text(self.db), usize::from(offset));
        let (from, mut position) = self.last.get();
        let is_near = (from..from + NEAR).contains(&at);
        let passed = &text[if is_near { from } else { 0 }..at];
        let line_start = passed.rfind('\n').map(|newline| newline + 1);
        if is_near {
            position.line += count_lines(passed);
        } else {
            position.line = self.file.line_of(self.db, offset);
        }
        let before = if is_near && line_start.is_none() { position.character } else { 0 };
        position.character = before + self.encoding.width(&passed[line_start.unwrap_or(0)..]);
        self.last.set((at, position));
        position
    }

    pub fn range(&self, span: TextRange) -> Range {
        Range { start: self.position(span.start()), end: self.position(span.end()) }
    }
}
