//! Cuts text into tokens. Every byte belongs to exactly one token.

use memchr::{memchr2, memmem};
use rowan::TextRange;

use crate::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub kind: Kind,
    pub start: u32,
    pub end: u32,
}

impl Token {
    pub fn range(self) -> TextRange {
        TextRange::new(self.start.into(), self.end.into())
    }

    #[inline]
    pub fn text(self, text: &str) -> &str {
        &text[self.start as usize..self.end as usize]
    }
}

static NAME_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-');
        byte += 1;
    }
    table
};

#[inline]
pub(crate) fn is_name_byte(byte: u8) -> bool {
    NAME_BYTES[usize::from(byte)]
}

#[inline]
fn is_blank(byte: u8) -> bool {
    byte <= b' ' && matches!(byte, b' ' | b'\n' | b'\t' | b'\r' | 0)
}

#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Lexer::starting_at(text, 0)
    }

    pub(crate) fn starting_at(text: &'a str, at: usize) -> Self {
        Lexer { text, at }
    }

    /// The next token that is neither blank nor a comment; at the end, [`Kind::End`].
    #[inline]
    pub fn significant(&mut self) -> Token {
        loop {
            self.skip(is_blank);
            let token = self.token();
            if !token.kind.is_trivia() {
                return token;
            }
        }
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
    fn skip(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let (bytes, mut end) = (self.text.as_bytes(), self.at);
        while end < bytes.len() && wanted(bytes[end]) {
            end += 1;
        }
        std::mem::replace(&mut self.at, end) != end
    }

    #[inline]
    fn digits(&mut self) -> bool {
        self.skip(|byte| byte.is_ascii_digit())
    }

    #[inline(always)]
    pub(crate) fn token(&mut self) -> Token {
        let start = self.at;
        let Some(first) = self.peek() else {
            return Token { kind: Kind::End, start: start as u32, end: start as u32 };
        };
        self.at += 1;
        // Tests in the order of frequency are predicted better than one jump through a table.
        let kind = if first.is_ascii_lowercase() && self.peek() != Some(b'"') {
            self.word(start)
        } else if first == b'%' {
            self.name(Kind::Local)
        } else if first == b',' {
            Kind::Comma
        } else {
            self.rarer_kind(first, start)
        };
        Token { kind, start: start as u32, end: self.at as u32 }
    }

    #[inline(never)]
    fn rarer_kind(&mut self, first: u8, start: usize) -> Kind {
        match first {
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
            b'@' => self.name(Kind::Global),
            b'c' if self.eat(b'"') => self.string(Kind::ByteString),
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => self.word(start),
            b'0'..=b'9' | b'-' | b'+' => self.number(start),
            b'!' => self.metadata(),
            b'"' => match self.string(Kind::String) {
                Kind::String if self.eat(b':') => Kind::Label,
                kind => kind,
            },
            b'$' | b'.' if self.label() => Kind::Label,
            b'$' => self.name(Kind::Comdat),
            b'.' if self.rest().starts_with(b"..") => {
                self.at += 2;
                Kind::Ellipsis
            }
            b'#' if self.digits() => Kind::GroupId,
            b'#' if self.skip(is_name_byte) => Kind::RecordName,
            b'^' if self.digits() => Kind::SummaryId,
            b';' => {
                self.at += memchr2(b'\n', b'\r', self.rest()).unwrap_or(self.rest().len());
                Kind::Comment
            }
            b'/' if self.eat(b'*') => {
                let end = memmem::find(self.rest(), b"*/");
                self.at += end.map_or(self.rest().len(), |end| end + 2);
                if end.is_some() { Kind::Comment } else { Kind::Unknown }
            }
            b' ' | b'\n' | b'\t' | b'\r' | 0 => {
                self.skip(is_blank);
                Kind::Whitespace
            }
            _ => {
                self.at = self.text.ceil_char_boundary(self.at);
                if &self.text[start..self.at] == "\u{feff}" { Kind::Whitespace } else { Kind::Unknown }
            }
        }
    }

    /// Takes the rest of a label, or nothing. The search is bounded, since it may start at every byte of a run.
    fn label(&mut self) -> bool {
        const LONGEST: usize = 1024;
        let length = self.rest().iter().take(LONGEST).take_while(|&&byte| is_name_byte(byte)).count();
        let found = self.rest().get(length) == Some(&b':');
        if found {
            self.at += length + 1;
        }
        found
    }

    #[inline]
    fn name(&mut self, kind: Kind) -> Kind {
        let found = match self.peek() {
            Some(b'"') => {
                self.at += 1;
                return self.string(kind);
            }
            Some(b'0'..=b'9') => self.digits(),
            _ => self.skip(is_name_byte),
        };
        if found { kind } else { Kind::Unknown }
    }

    #[inline]
    fn word(&mut self, start: usize) -> Kind {
        self.skip(is_name_byte);
        if self.eat(b':') {
            return Kind::Label;
        }
        match self.text.as_bytes()[start..self.at] {
            [b'u' | b's', b'0', b'x', _, ..] => Kind::Integer,
            [b'f', b'0', b'x', _, ..] => Kind::Float,
            _ => Kind::Word,
        }
    }

    fn number(&mut self, start: usize) -> Kind {
        self.digits();
        if self.text.as_bytes()[start].is_ascii_digit()
            && matches!(self.peek(), Some(b',' | b' ' | b'\n' | b')'))
        {
            return Kind::Integer;
        }
        if self.label() {
            return Kind::Label;
        }
        self.at = start;
        let signed = self.eat(b'-') || self.eat(b'+');
        if self.rest().starts_with(b"0x") {
            self.at += 2;
            self.skip(|byte| byte.is_ascii_hexdigit() || b"KLMHR.".contains(&byte));
            self.exponent(b'p');
            return Kind::Float;
        }
        if signed && self.skip(|byte| byte.is_ascii_lowercase()) {
            return self.special_float(start + 1);
        }
        if !self.digits() {
            self.skip(is_name_byte);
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
                self.skip(|byte| byte.is_ascii_alphanumeric());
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

    fn metadata(&mut self) -> Kind {
        if self.digits() {
            Kind::MetadataId
        } else if self.eat(b'"') {
            self.string(Kind::MetadataString)
        } else if self.skip(|byte| is_name_byte(byte) || byte == b'\\') {
            Kind::MetadataName
        } else {
            Kind::Bang
        }
    }

    /// A string may span lines, but one that is being typed must not swallow the functions after it.
    fn string(&mut self, kind: Kind) -> Kind {
        while let Some(length) = memchr2(b'"', b'\n', self.rest()) {
            self.at += length;
            if self.eat(b'"') {
                return kind;
            }
            if self.rest().starts_with(b"\ndefine ") || self.rest().starts_with(b"\ndeclare ") {
                return Kind::Unknown;
            }
            self.at += 1;
        }
        self.at = self.text.len();
        Kind::Unknown
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        Some(self.token()).filter(|token| token.kind != Kind::End)
    }
}
