//! A recursive-descent parser that always returns a tree.
//!
//! A rule stops at its first error. The loops over items and instructions then skip to the next one.

mod attributes;
mod instructions;
mod items;
mod metadata;
mod repeats;
#[cfg(test)]
mod tests;
mod values;

use std::sync::Arc;

use crate::tree::Element;
use crate::{Kind, SyntaxError, Token, Tree, Word, nearest};

/// How deep types, constants and metadata may nest. It bounds every recursion over them.
pub const MAX_NESTING: u32 = 128;

/// Parses any number of top-level items.
pub fn parse(text: impl Into<Arc<str>>) -> Tree {
    let text = text.into();
    let (elements, errors) = elements_of(&text);
    Tree { text, elements, errors }
}

fn elements_of(text: &str) -> (Box<[Element]>, Vec<SyntaxError>) {
    let token = Token::before(0);
    let mut elements = Vec::with_capacity(text.len() / 4 + 8);
    elements.push(Element { kind: Kind::Root, word: Word::Other, start: 0, end: text.len() as u32, size: 0 });
    let mut parser = Parser {
        text,
        token,
        previous_end: 0,
        elements,
        errors: Vec::new(),
        depth: 0,
        known_types: Vec::new(),
    };
    parser.skip();
    parser.items();
    parser.elements[0].size = parser.elements.len() as u32;
    // A copy of the exact size lets the next item use the larger buffer again, while it is in the cache.
    (parser.elements.as_slice().into(), parser.errors)
}

/// An error has been recorded.
struct Stop;

type Parsed = Result<(), Stop>;

struct Parser<'a> {
    text: &'a str,
    token: Token,
    previous_end: u32,
    elements: Vec<Element>,
    errors: Vec<SyntaxError>,
    depth: u32,
    known_types: Vec<repeats::KnownType>,
}

impl<'a> Parser<'a> {
    #[inline]
    fn at(&self, kind: Kind) -> bool {
        self.token.kind == kind
    }

    #[inline]
    fn word(&self) -> Word {
        self.token.word
    }

    /// The current token's text if it is a word, or else nothing.
    fn spelling(&self) -> &'a str {
        if self.at(Kind::Word) { self.token.text(self.text) } else { "" }
    }

    fn lookahead(&self) -> Token {
        self.token.successor(self.text)
    }

    fn starts_line(&self) -> bool {
        self.text[self.previous_end as usize..self.token.start as usize].contains('\n')
    }

    /// Passes a token without storing it.
    #[inline]
    fn skip(&mut self) {
        self.previous_end = self.token.end;
        self.token.advance(self.text);
    }

    /// Stores the current token in this role.
    #[inline]
    fn keep_as(&mut self, kind: Kind) {
        let Token { word, start, end, .. } = self.token;
        self.elements.push(Element { kind, word, start, end, size: 1 });
        self.skip();
    }

    #[inline]
    fn keep(&mut self) {
        self.keep_as(self.token.kind);
    }

    #[inline]
    fn eat(&mut self, kind: Kind) -> bool {
        let found = self.at(kind);
        if found {
            self.skip();
        }
        found
    }

    #[inline]
    fn eat_word(&mut self, word: Word) -> bool {
        self.word() == word && self.eat(Kind::Word)
    }

    fn eat_spelt(&mut self, word: &str) -> bool {
        self.spelling() == word && self.eat(Kind::Word)
    }

    #[inline]
    fn expect(&mut self, kind: Kind) -> Parsed {
        if self.eat(kind) { Ok(()) } else { self.expected(describe(kind)) }
    }

    #[inline]
    fn expect_word(&mut self, word: Word) -> Parsed {
        if self.eat_word(word) { Ok(()) } else { self.expected_word(word.spelling()) }
    }

    fn expect_spelt(&mut self, word: &'static str) -> Parsed {
        if self.eat_spelt(word) { Ok(()) } else { self.expected_word(word) }
    }

    #[cold]
    fn expected_word(&mut self, word: &'static str) -> Parsed {
        self.expected_one_of(&format!("`{word}`"), &[word])
    }

    /// Stores a token that must have this kind.
    #[inline]
    fn take(&mut self, kind: Kind) -> Parsed {
        if !self.at(kind) {
            return self.expected(describe(kind));
        }
        self.keep();
        Ok(())
    }

    /// Stores a word that must be one of these.
    fn take_one_of(&mut self, what: &str, words: &[&'static str]) -> Parsed {
        if !words.contains(&self.spelling()) {
            return self.expected_one_of(what, words);
        }
        self.keep();
        Ok(())
    }

    #[cold]
    fn expected(&mut self, what: &str) -> Parsed {
        self.expected_one_of(what, &[])
    }

    #[cold]
    fn expected_one_of(&mut self, what: &str, words: &[&'static str]) -> Parsed {
        let text = self.token.text(self.text);
        let shown = &text[..text.floor_char_boundary(40)];
        let found = match self.token.kind {
            Kind::End => "the end of the item".to_owned(),
            Kind::Unknown if text.contains('"') => "a string without its closing quote".to_owned(),
            _ => {
                format!("`{}`", shown.lines().next().unwrap_or_default().escape_debug()).replace("\\\"", "\"")
            }
        };
        let mut error = self.error(format!("expected {what}, found {found}"));
        error.suggestion = nearest(text, words.iter().copied());
        self.errors.push(error);
        Err(Stop)
    }

    #[cold]
    fn fail(&mut self, message: String) -> Parsed {
        self.errors.push(self.error(message));
        Err(Stop)
    }

    /// Points at the current token, or after the previous one if something is missing there.
    fn error(&self, message: String) -> SyntaxError {
        let missing = self.at(Kind::End) || (self.starts_line() && self.at_statement() && self.depth > 2);
        let token = if missing {
            Token { start: self.previous_end, end: self.previous_end, ..self.token }
        } else {
            self.token
        };
        SyntaxError { range: token.range(), message, suggestion: None }
    }

    /// Makes a node of what `rule` parses, whether or not that succeeds.
    #[inline]
    fn node(&mut self, kind: Kind, rule: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        let index = self.elements.len();
        self.elements.push(Element { kind, word: self.word(), start: self.token.start, end: 0, size: 0 });
        self.finish(index, rule)
    }

    /// Like [`Self::node`], but the finished element at `index` becomes the first child.
    fn wrap(&mut self, index: usize, kind: Kind, rule: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        self.elements.insert(index, Element { kind, ..self.elements[index] });
        self.finish(index, rule)
    }

    #[inline]
    fn finish(&mut self, index: usize, rule: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        self.depth += 1;
        let parsed = if self.depth > MAX_NESTING { self.too_deep() } else { rule(self) };
        self.depth -= 1;
        let size = (self.elements.len() - index) as u32;
        let element = &mut self.elements[index];
        (element.start, element.end, element.size) =
            (element.start.min(self.previous_end), self.previous_end, size);
        parsed
    }

    #[cold]
    fn too_deep(&mut self) -> Parsed {
        self.fail(format!("this nests deeper than the limit of {MAX_NESTING} levels"))
    }

    /// `element, element, ..` and the closing token.
    #[inline]
    fn list(&mut self, close: Kind, mut element: impl FnMut(&mut Self) -> Parsed) -> Parsed {
        if self.eat(close) {
            return Ok(());
        }
        loop {
            element(self)?;
            if self.eat(close) {
                return Ok(());
            }
            if !self.eat(Kind::Comma) {
                return self.expected_comma_or(close);
            }
        }
    }

    #[cold]
    fn expected_comma_or(&mut self, close: Kind) -> Parsed {
        self.expected(&format!("`,` or {}", describe(close)))
    }

    fn parenthesized(&mut self, rule: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        self.expect(Kind::OpenParen)?;
        rule(self)?;
        self.expect(Kind::CloseParen)
    }

    /// Stores the words, numbers and strings up to the matching parenthesis.
    fn balanced(&mut self) -> Parsed {
        self.expect(Kind::OpenParen)?;
        let mut open = 1usize;
        while open > 0 {
            match self.token.kind {
                Kind::OpenParen => open += 1,
                Kind::CloseParen => open -= 1,
                Kind::Word | Kind::Label | Kind::Integer | Kind::String => {
                    self.keep();
                    continue;
                }
                Kind::End | Kind::Unknown | Kind::Equals | Kind::OpenBrace => return self.expected("`)`"),
                _ => {}
            }
            self.skip();
        }
        Ok(())
    }

    /// Skips tokens until `done`, as one error node.
    fn recover(&mut self, done: impl Fn(&Self) -> bool) {
        let _ = self.node(Kind::Error, |p| {
            while !p.at(Kind::End) && !done(p) {
                p.skip();
            }
            Ok(())
        });
    }
}

fn describe(kind: Kind) -> &'static str {
    match kind {
        Kind::Equals => "`=`",
        Kind::Comma => "`,`",
        Kind::Star => "`*`",
        Kind::OpenParen => "`(`",
        Kind::CloseParen => "`)`",
        Kind::OpenBracket => "`[`",
        Kind::CloseBracket => "`]`",
        Kind::OpenBrace => "`{`",
        Kind::CloseBrace => "`}`",
        Kind::CloseAngle => "`>`",
        Kind::Integer => "an integer",
        Kind::String => "a string",
        Kind::Local => "a name such as `%a`",
        Kind::Global => "a name such as `@a`",
        Kind::Comdat => "a name such as `$a`",
        Kind::GroupId => "a group such as `#0`",
        Kind::MetadataName => "metadata such as `!dbg`",
        _ => "a keyword",
    }
}
