//! Types, constants and operands.

use super::{MAX_NESTING, Parsed, Parser};
use crate::vocabulary::{self, Form};
use crate::{Kind, Token, Word};

#[inline(always)]
fn is_primitive(token: Token, text: &str) -> bool {
    match token.word {
        Word::I1 | Word::I8 | Word::I16 | Word::I32 | Word::I64 => true,
        Word::Other => token.kind == Kind::Word && is_integer_type(token.text(text)),
        word => vocabulary::primitive_type(word).is_some(),
    }
}

#[inline(never)]
fn is_integer_type(word: &str) -> bool {
    matches!(word.as_bytes(), [b'i', width @ ..] if !width.is_empty() && width.iter().all(u8::is_ascii_digit))
}

impl Parser<'_> {
    pub(super) fn at_type(&self) -> bool {
        matches!(self.token.kind, Kind::Local | Kind::OpenBrace | Kind::OpenAngle | Kind::OpenBracket)
            || is_primitive(self.token, self.text)
            || self.word() == Word::Target
    }

    /// True at `%a =`, which starts the next instruction even if this one is half typed.
    #[inline]
    pub(super) fn at_definition(&self) -> bool {
        let rest = || &self.text.as_bytes()[self.token.end as usize..];
        self.at(Kind::Local) && matches!(rest(), [b' ', b'=', ..] | [b'=', ..])
    }

    pub(super) fn ty(&mut self) -> Parsed {
        let index = self.elements.len();
        if self.word() != Word::Ptr && is_primitive(self.token, self.text) {
            self.keep_as(Kind::PrimitiveType);
        } else if self.word() == Word::Ptr || self.at(Kind::OpenAngle) {
            self.repeatable_type(Self::other_type)?;
        } else {
            self.other_type()?;
        }
        if self.at(Kind::Star) || self.at(Kind::OpenParen) || self.word() == Word::AddrSpace {
            self.type_suffixes(index)
        } else {
            Ok(())
        }
    }

    /// Makes pointer and function types of the type at `index`.
    #[inline(never)]
    fn type_suffixes(&mut self, index: usize) -> Parsed {
        for _ in self.depth..MAX_NESTING {
            if self.at(Kind::Star) || self.word() == Word::AddrSpace {
                if &self.text[self.elements[index].start as usize..self.previous_end as usize] == "ptr" {
                    return self.fail("`ptr` is a pointer already; leave out the `*`".to_owned());
                }
                self.wrap(index, Kind::PointerType, |p| {
                    p.address_space()?;
                    p.expect(Kind::Star)
                })?;
            } else if self.at(Kind::OpenParen) {
                self.wrap(index, Kind::FunctionType, |p| {
                    p.skip();
                    p.list(Kind::CloseParen, |p| if p.at(Kind::Ellipsis) { p.ellipsis() } else { p.ty() })
                })?;
            } else {
                return Ok(());
            }
            // Wrapping deepens what is parsed already, which the depth of the parser does not show.
            if self.elements[index].size > MAX_NESTING && self.height(index) + self.depth > MAX_NESTING {
                break;
            }
        }
        self.too_deep()
    }

    fn height(&self, index: usize) -> u32 {
        let (mut ends, mut height) = (Vec::new(), 0);
        for (at, element) in self.elements[index..].iter().enumerate() {
            while ends.pop_if(|end| *end <= at).is_some() {}
            ends.push(at + element.size as usize);
            height = height.max(ends.len() as u32);
        }
        height
    }

    /// Any but a primitive one, without its suffixes.
    #[inline(never)]
    fn other_type(&mut self) -> Parsed {
        match self.token.kind {
            Kind::Word if self.word() == Word::Ptr => self.opened(Kind::PointerType, Self::address_space),
            Kind::Local if !self.at_definition() => {
                self.keep_as(Kind::NamedType);
                Ok(())
            }
            Kind::OpenAngle => {
                self.vector_or_packed([Kind::VectorType, Kind::PackedStructType], Self::ty, |p| {
                    if p.word() == Word::VScale {
                        p.keep();
                        p.expect_word(Word::X)?;
                    }
                    p.counted_type(Kind::CloseAngle)
                })
            }
            Kind::OpenBracket => self.opened(Kind::ArrayType, |p| p.counted_type(Kind::CloseBracket)),
            Kind::OpenBrace => self.opened(Kind::StructType, |p| p.list(Kind::CloseBrace, Self::ty)),
            Kind::Word if self.word() == Word::Target => self.opened(Kind::TargetType, |p| {
                p.expect(Kind::OpenParen)?;
                p.take(Kind::String)?;
                while p.eat(Kind::Comma) {
                    if p.at(Kind::Integer) { p.take(Kind::Integer) } else { p.ty() }?;
                }
                p.expect(Kind::CloseParen)
            }),
            _ => self.expected_one_of("a type", vocabulary::PRIMITIVE_TYPES),
        }
    }

    /// A node whose first token is the current one and is not stored.
    #[inline]
    pub(super) fn opened(&mut self, kind: Kind, rule: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        self.node(kind, |p| {
            p.skip();
            rule(p)
        })
    }

    fn vector_or_packed(
        &mut self,
        kinds: [Kind; 2],
        member: fn(&mut Self) -> Parsed,
        vector: fn(&mut Self) -> Parsed,
    ) -> Parsed {
        if self.lookahead().kind != Kind::OpenBrace {
            return self.opened(kinds[0], vector);
        }
        self.opened(kinds[1], |p| {
            p.skip();
            p.list(Kind::CloseBrace, member)?;
            p.expect(Kind::CloseAngle)
        })
    }

    fn counted_type(&mut self, close: Kind) -> Parsed {
        self.take(Kind::Integer)?;
        self.expect_word(Word::X)?;
        self.ty()?;
        self.expect(close)
    }

    /// A type and a value.
    #[inline]
    pub(super) fn operand(&mut self) -> Parsed {
        let is_metadata = self.word() == Word::Metadata;
        self.ty()?;
        if is_metadata { self.metadata() } else { self.value() }
    }

    #[inline]
    pub(super) fn value(&mut self) -> Parsed {
        match self.token.kind {
            Kind::Local if !self.at_definition() => {}
            Kind::Integer | Kind::Float | Kind::Global | Kind::ByteString => {}
            _ => return self.constant(),
        }
        self.keep();
        Ok(())
    }

    #[inline(never)]
    fn constant(&mut self) -> Parsed {
        match (self.token.kind, self.spelling()) {
            (Kind::OpenAngle, _) => {
                let kinds = [Kind::VectorConstant, Kind::PackedStructConstant];
                self.vector_or_packed(kinds, Self::operand, |p| p.list(Kind::CloseAngle, Self::operand))
            }
            (Kind::OpenBracket, _) => {
                self.opened(Kind::ArrayConstant, |p| p.list(Kind::CloseBracket, Self::operand))
            }
            (Kind::OpenBrace, _) => {
                self.opened(Kind::StructConstant, |p| p.list(Kind::CloseBrace, Self::operand))
            }
            _ if vocabulary::constant_word(self.word()).is_some() => self.take(Kind::Word),
            _ if self.word() == Word::Splat => self.opened(Kind::Splat, |p| p.parenthesized(Self::operand)),
            (_, "asm") => self.opened(Kind::InlineAsm, |p| {
                while matches!(p.spelling(), "sideeffect" | "alignstack" | "inteldialect" | "unwind") {
                    p.keep_as(Kind::Modifier);
                }
                p.take(Kind::String)?;
                p.expect(Kind::Comma)?;
                p.take(Kind::String)
            }),
            (_, "dso_local_equivalent" | "no_cfi") => self.expression(|p| p.take(Kind::Global)),
            (_, "blockaddress") => self.expression(|p| {
                p.parenthesized(|p| {
                    p.take(Kind::Global)?;
                    p.expect(Kind::Comma)?;
                    p.take(Kind::Local)
                })
            }),
            (_, "ptrauth") => self.expression(Self::operand_list),
            _ => match vocabulary::opcode(self.word()) {
                Some(&(form, flags)) if !self.starts_line() || self.opens_soon() => {
                    self.operation(form, flags)
                }
                _ => self.expected_one_of("a value", vocabulary::CONSTANT_WORDS),
            },
        }
    }

    /// Tells a constant expression from an instruction that follows a half-typed one.
    fn opens_soon(&self) -> bool {
        let mut tokens =
            std::iter::successors(Some(self.lookahead()), |token| Some(token.successor(self.text)));
        let end = tokens.find(|&token| token.kind != Kind::Word || is_primitive(token, self.text));
        end.is_some_and(|token| token.kind == Kind::OpenParen)
    }

    fn expression(&mut self, rule: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        self.node(Kind::ConstantExpression, |p| {
            p.keep_as(Kind::Opcode);
            rule(p)
        })
    }

    fn operand_list(&mut self) -> Parsed {
        self.expect(Kind::OpenParen)?;
        self.list(Kind::CloseParen, Self::operand)
    }

    /// LLVM has dropped many of these over the years. They are still read.
    fn operation(&mut self, form: Form, flags: &[Word]) -> Parsed {
        if !matches!(form, Form::Cast | Form::Gep | Form::Binary | Form::Compare | Form::Operands(_)) {
            return self.expected("a value");
        }
        self.expression(|p| {
            p.modifiers(flags);
            if form == Form::Compare {
                p.take(Kind::Word)?;
            } else if form == Form::Gep && p.word() == Word::InRange {
                p.opened(Kind::Property, Self::balanced)?;
            }
            p.parenthesized(|p| match form {
                Form::Binary | Form::Compare => p.operands(Form::Operands(2)),
                _ => p.operands(form),
            })
        })
    }

    #[inline]
    pub(super) fn modifiers(&mut self, allowed: &[Word]) {
        while self.word().is_flag() && allowed.contains(&self.word()) {
            self.keep_as(Kind::Modifier);
        }
    }
}
