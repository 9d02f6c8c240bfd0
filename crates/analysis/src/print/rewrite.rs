//! Copies written text, with some parts replaced, without comments, and in LLVM 22's spelling.

use wavec_ir_syntax::{Kind, Lexer, Node, TextRange};

use crate::ir::{Float, Op};
use crate::lower::literals;
use crate::spelling::Keyword;

pub(super) struct Rewrite<'a> {
    node: Node<'a>,
    replacements: Vec<(TextRange, String)>,
}

impl<'a> Rewrite<'a> {
    pub fn new(node: Node<'a>) -> Self {
        let mut rewrite = Rewrite { node, replacements: Vec::new() };
        rewrite.respell_floats(node);
        rewrite
    }

    /// `range` is that of a node or token, or empty. It hides the replacements inside it.
    pub fn replace(&mut self, range: TextRange, text: String) {
        self.replacements.push((range, text));
    }

    /// Writes out the alignment that an access leaves implied, as `opt` does.
    pub fn spell_alignment(&mut self, node: Node, op: Op) {
        let (Op::Load(access) | Op::Store(access) | Op::AtomicRmw(_, access) | Op::CmpXchg(access, _)) = op
        else {
            return;
        };
        let last = node.children().take_while(|child| child.kind() != Kind::Attachment).last();
        if let Some(last) =
            last.filter(|last| last.kind() != Kind::Property && node.child(Kind::Arguments).is_none())
        {
            self.replace(TextRange::empty(last.range().end()), format!(", align {}", access.align()));
        }
    }

    /// Newer LLVM has spellings of floats that LLVM 22 does not read.
    fn respell_floats(&mut self, node: Node<'a>) {
        let mut ty = None;
        for child in node.children() {
            match child.kind() {
                Kind::PrimitiveType => ty = Float::from_keyword(child.text()),
                Kind::Float => {
                    let Some((ty, bits)) = ty.and_then(|ty| Some((ty, literals::float(child.text(), ty)?)))
                    else {
                        continue;
                    };
                    let modern = super::constants::float(bits, ty);
                    let exact = |text: &str| text.parse::<f64>().ok().filter(|number| number.is_finite());
                    let is_old_hex = child.text().starts_with("0x") && !child.text().contains(['p', 'P']);
                    if !is_old_hex && (exact(&modern).is_none() || exact(child.text()) != exact(&modern)) {
                        self.replace(child.range(), modern);
                    }
                }
                _ => self.respell_floats(child),
            }
        }
    }

    pub fn finish(mut self) -> String {
        self.replacements
            .sort_by_key(|(range, _)| (range.start(), !range.is_empty(), std::cmp::Reverse(range.end())));
        let (written, start) = (self.node.text(), self.node.range().start());
        let (mut text, mut at) = (String::new(), 0.into());
        for (range, replacement) in &self.replacements {
            let range = *range - start;
            if range.start() >= at {
                copy(&written[TextRange::new(at, range.start())], &mut text);
                text += replacement;
                at = range.end();
            }
        }
        copy(&written[usize::from(at)..], &mut text);
        text.trim().to_owned()
    }
}

/// Drops comments, blank lines other than before a label, and blanks at the ends of lines.
fn copy(written: &str, text: &mut String) {
    let mut gap_start = 0;
    let mut lexer = Lexer::new(written);
    loop {
        let token = lexer.significant();
        let gap = &written[gap_start..token.start as usize];
        match gap.rsplit_once('\n') {
            Some((_, indent)) => {
                *text += if token.kind == Kind::Label && !text.ends_with('{') { "\n\n" } else { "\n" };
                text.extend(indent.chars().take_while(|&blank| blank == ' ' || blank == '\t'));
            }
            None if gap.is_empty() => {}
            None => text.push(' '),
        }
        if token.kind == Kind::End {
            return;
        }
        *text += token.text(written);
        gap_start = token.end as usize;
    }
}
