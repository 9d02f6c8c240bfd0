//! Cuts text into tokens. Every byte belongs to exactly one token.

use rowan::TextRange;

use crate::window::{Matches, Window, end_of_run, find_any};
use crate::{Kind, Word};

/// The offsets lie apart, or a copy would read both in one load and wait for their two stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Token {
    pub start: u32,
    pub kind: Kind,
    pub word: Word,
    pub end: u32,
}

impl Token {
    #[inline(always)]
    fn new(kind: Kind, start: usize, end: usize) -> Token {
        Token { kind, word: Word::Other, start: start as u32, end: end as u32 }
    }

    /// What stands before the token at `offset`.
    #[inline]
    pub(crate) fn before(offset: usize) -> Token {
        Token::new(Kind::End, offset, offset)
    }

    pub fn range(self) -> TextRange {
        TextRange::new(self.start.into(), self.end.into())
    }

    #[inline]
    pub fn text(self, text: &str) -> &str {
        &text[self.start as usize..self.end as usize]
    }

    /// The next token that is neither blank nor a comment; at the end, [`Kind::End`].
    #[inline]
    pub(crate) fn successor(mut self, text: &str) -> Token {
        self.advance(text);
        self
    }

    /// Becomes its [`Token::successor`].
    ///
    /// It calls a rule only as its last step, so that it saves no registers for punctuation.
    #[inline(never)]
    pub(crate) fn advance(&mut self, text: &str) {
        let mut start = self.end as usize;
        while likely_kind(text, start) == Kind::Whitespace {
            start += 1;
        }
        match likely_kind(text, start) {
            Kind::Comment => self.pass_comments(text, start),
            kind => self.read(text, start, kind),
        }
    }

    #[inline(never)]
    fn pass_comments(&mut self, text: &str, start: usize) {
        let significant = Lexer::starting_at(text, start).find(|token| !token.kind.is_trivia());
        *self = significant.unwrap_or(Token::before(text.len()));
    }

    #[inline(always)]
    fn read(&mut self, text: &str, start: usize, likely: Kind) {
        // Tests in the order of frequency are predicted better than one jump through a table.
        if likely == Kind::Word {
            self.read_word(text, start);
        } else if likely.is_punctuation() {
            *self = Token::new(likely, start, start + 1);
        } else if likely == Kind::Local {
            self.read_name(text, start, likely);
        } else if likely == Kind::Integer {
            self.read_integer(text, start);
        } else {
            self.read_rarer(text, start);
        }
    }

    #[inline(never)]
    fn read_word(&mut self, text: &str, start: usize) {
        let first = Window::at(text, start);
        let length = name_bytes(first).to_bitmask().trailing_ones() as usize;
        let (word, end) = (Word::of(first.prefix(length)), start + length);
        if word == Word::Other || text.as_bytes().get(end) == Some(&b':') {
            return self.read_other_word(text, start, end);
        }
        *self = Token { word, ..Token::new(Kind::Word, start, end) };
    }

    #[inline(never)]
    fn read_other_word(&mut self, text: &str, start: usize, at: usize) {
        let mut lexer = Lexer::starting_at(text, at);
        *self = Token::new(lexer.other_word(start), start, lexer.at);
    }

    #[inline(never)]
    fn read_name(&mut self, text: &str, start: usize, kind: Kind) {
        let end = match text.as_bytes().get(start + 1) {
            Some(b'0'..=b'9') => end_of_run(text, start + 1, Window::digits),
            Some(b'"') => return self.read_quoted_name(text, start, kind),
            _ => end_of_run(text, start + 1, name_bytes),
        };
        *self = Token::new(if end > start + 1 { kind } else { Kind::Unknown }, start, end);
    }

    #[inline(never)]
    fn read_quoted_name(&mut self, text: &str, start: usize, kind: Kind) {
        let mut lexer = Lexer::starting_at(text, start + 2);
        *self = Token::new(lexer.string(kind), start, lexer.at);
    }

    #[inline(never)]
    fn read_integer(&mut self, text: &str, start: usize) {
        let end = end_of_run(text, start, Window::digits);
        match text.as_bytes().get(end) {
            Some(b',' | b' ' | b'\n' | b')' | b'>') => *self = Token::new(Kind::Integer, start, end),
            _ => self.read_rarer(text, start),
        }
    }

    #[inline(never)]
    fn read_rarer(&mut self, text: &str, start: usize) {
        let mut lexer = Lexer::starting_at(text, start + 1);
        let kind = match text.as_bytes().get(start) {
            None => return *self = Token::before(start),
            Some(b'!') => lexer.metadata(),
            Some(b'@') => return self.read_name(text, start, Kind::Global),
            Some(b'$') if !lexer.clone().label() => return self.read_name(text, start, Kind::Comdat),
            Some(&first) => lexer.rarer_kind(first, start),
        };
        *self = Token::new(kind, start, lexer.at);
    }
}

/// Letters, digits and `_.$-`.
#[inline(always)]
pub(crate) fn name_bytes(window: Window) -> Matches {
    window.letters() | (window.within(b'-', b'9') ^ window.any_of(*b"/")) | window.any_of(*b"_$")
}

#[inline(always)]
fn likely_kind(text: &str, start: usize) -> Kind {
    text.as_bytes().get(start).map_or(Kind::End, |&first| STARTED_BY[usize::from(first)])
}

/// The kind of most tokens that start with a byte.
static STARTED_BY: [Kind; 256] = {
    let mut table = [Kind::Unknown; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = match byte {
            b',' => Kind::Comma,
            b'=' => Kind::Equals,
            b'*' => Kind::Star,
            b'|' => Kind::Bar,
            b':' => Kind::Colon,
            b'(' => Kind::OpenParen,
            b')' => Kind::CloseParen,
            b'[' => Kind::OpenBracket,
            b']' => Kind::CloseBracket,
            b'{' => Kind::OpenBrace,
            b'}' => Kind::CloseBrace,
            b'<' => Kind::OpenAngle,
            b'>' => Kind::CloseAngle,
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => Kind::Word,
            b'0'..=b'9' => Kind::Integer,
            b'%' => Kind::Local,
            b' ' | b'\n' | b'\t' | b'\r' | 0 => Kind::Whitespace,
            b';' | b'/' => Kind::Comment,
            _ => Kind::Unknown,
        };
        byte += 1;
    }
    // A byte-order mark is passed over like a comment.
    table["\u{feff}".as_bytes()[0] as usize] = Kind::Comment;
    table
};

#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Lexer::starting_at(text, 0)
    }

    #[inline]
    pub(crate) fn starting_at(text: &'a str, at: usize) -> Self {
        Lexer { text, at }
    }

    /// The next token that is neither blank nor a comment; at the end, [`Kind::End`].
    pub fn significant(&mut self) -> Token {
        let token = Token::before(self.at).successor(self.text);
        self.at = token.end as usize;
        token
    }

    #[inline]
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    /// Returns whether it skipped anything.
    #[inline(always)]
    fn skip(&mut self, class: impl Fn(Window) -> Matches) -> bool {
        let end = end_of_run(self.text, self.at, class);
        std::mem::replace(&mut self.at, end) != end
    }

    fn skip_bytes(&mut self, wanted: impl Fn(&u8) -> bool) -> bool {
        let length = self.rest().iter().take_while(|byte| wanted(byte)).count();
        self.at += length;
        length > 0
    }

    #[inline]
    fn digits(&mut self) -> bool {
        self.skip(Window::digits)
    }

    pub(crate) fn token(&mut self) -> Token {
        let mut token = Token::before(self.at);
        token.read(self.text, self.at, likely_kind(self.text, self.at));
        self.at = token.end as usize;
        token
    }

    #[inline(never)]
    fn rarer_kind(&mut self, first: u8, start: usize) -> Kind {
        match first {
            b'0'..=b'9' | b'-' | b'+' => self.number(start),
            b'"' => match self.string(Kind::String) {
                Kind::String if self.eat(b':') => Kind::Label,
                kind => kind,
            },
            b'$' | b'.' if self.label() => Kind::Label,
            b'.' if self.rest().starts_with(b"..") => {
                self.at += 2;
                Kind::Ellipsis
            }
            b'#' if self.digits() => Kind::GroupId,
            b'#' if self.skip(name_bytes) => Kind::RecordName,
            b'^' if self.digits() => Kind::SummaryId,
            b';' => {
                self.at = find_any(self.text, self.at, *b"\n\r");
                Kind::Comment
            }
            b'/' if self.eat(b'*') => {
                let end = self.text[self.at..].find("*/");
                self.at += end.map_or(self.rest().len(), |end| end + 2);
                if end.is_some() { Kind::Comment } else { Kind::Unknown }
            }
            _ if likely_kind(self.text, start) == Kind::Whitespace => {
                self.skip_bytes(|&byte| STARTED_BY[usize::from(byte)] == Kind::Whitespace);
                Kind::Whitespace
            }
            _ => {
                self.at = self.text.ceil_char_boundary(self.at);
                if &self.text[start..self.at] == "\u{feff}" { Kind::Whitespace } else { Kind::Unknown }
            }
        }
    }

    /// Takes the rest of a label, or nothing. The search is bounded, since it may start at every byte of a run.
    #[inline(never)]
    fn label(&mut self) -> bool {
        const LONGEST: usize = 1024;
        let searched = &self.text[..self.text.ceil_char_boundary(self.at + LONGEST)];
        let length = (end_of_run(searched, self.at, name_bytes) - self.at).min(LONGEST);
        let found = self.rest().get(length) == Some(&b':');
        if found {
            self.at += length + 1;
        }
        found
    }

    /// A label, a literal or a word that has no [`Word`], once its start is taken.
    #[inline]
    fn other_word(&mut self, start: usize) -> Kind {
        self.skip(name_bytes);
        if self.eat(b':') {
            return Kind::Label;
        }
        match self.text.as_bytes()[start..self.at] {
            [b'c'] if self.eat(b'"') => self.string(Kind::ByteString),
            [b'u' | b's', b'0', b'x', _, ..] => Kind::Integer,
            [b'f', b'0', b'x', _, ..] => Kind::Float,
            _ => Kind::Word,
        }
    }

    fn number(&mut self, start: usize) -> Kind {
        self.digits();
        if self.label() {
            return Kind::Label;
        }
        self.at = start;
        let signed = self.eat(b'-') || self.eat(b'+');
        if self.rest().starts_with(b"0x") {
            self.at += 2;
            self.skip_bytes(|byte| byte.is_ascii_hexdigit() || b"KLMHR.".contains(byte));
            self.exponent(b'p');
            return Kind::Float;
        }
        if signed && self.skip_bytes(u8::is_ascii_lowercase) {
            return self.special_float(start + 1);
        }
        if !self.digits() {
            self.skip(name_bytes);
            return Kind::Unknown;
        }
        if !self.eat(b'.') {
            return if self.text.as_bytes()[start] == b'+' { Kind::Unknown } else { Kind::Integer };
        }
        self.digits();
        self.exponent(b'e');
        Kind::Float
    }

    /// `-inf`, `+qnan` and `+snan(0x1)`, once the letters are taken.
    fn special_float(&mut self, start: usize) -> Kind {
        match &self.text[start..self.at] {
            "inf" | "qnan" => Kind::Float,
            "nan" | "snan" if self.eat(b'(') => {
                self.skip_bytes(u8::is_ascii_alphanumeric);
                if self.eat(b')') { Kind::Float } else { Kind::Unknown }
            }
            _ => Kind::Unknown,
        }
    }

    fn exponent(&mut self, letter: u8) {
        let start = self.at;
        if self.eat(letter) || self.eat(letter.to_ascii_uppercase()) {
            let _ = self.eat(b'-') || self.eat(b'+');
            if !self.digits() {
                self.at = start;
            }
        }
    }

    #[inline]
    fn metadata(&mut self) -> Kind {
        if self.digits() {
            Kind::MetadataId
        } else if self.eat(b'"') {
            self.string(Kind::MetadataString)
        } else if self.skip(|window| name_bytes(window) | window.any_of([b'\\'])) {
            Kind::MetadataName
        } else {
            Kind::Bang
        }
    }

    /// A string may span lines, but one that is being typed must not swallow the functions after it.
    #[inline(never)]
    fn string(&mut self, kind: Kind) -> Kind {
        loop {
            self.at = find_any(self.text, self.at, *b"\"\n");
            if self.eat(b'"') {
                return kind;
            }
            let rest = self.rest();
            if rest.is_empty() || rest.starts_with(b"\ndefine ") || rest.starts_with(b"\ndeclare ") {
                return Kind::Unknown;
            }
            self.at += 1;
        }
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        Some(self.token()).filter(|token| token.kind != Kind::End)
    }
}
