//! Errors and warnings.

use wavec_ir_syntax::{TextRange, TextSize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    Error,
    Warning,
}

/// Spans count from the start of the item in a query about an item, and else from the start of the file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub span: TextRange,
    /// Advice, or another place that explains the fault.
    pub notes: Vec<(Option<TextRange>, String)>,
}

impl Diagnostic {
    pub fn error(span: TextRange, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Error, message: message.into(), span, notes: Vec::new() }
    }

    pub fn warning(span: TextRange, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(span, message) }
    }

    pub fn with_note(mut self, span: Option<TextRange>, note: impl Into<String>) -> Diagnostic {
        self.notes.push((span, note.into()));
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn shifted(mut self, offset: TextSize) -> Diagnostic {
        self.span += offset;
        self.notes.iter_mut().filter_map(|(span, _)| span.as_mut()).for_each(|span| *span += offset);
        self
    }
}
