//! Types, constants and operands.

use super::{MAX_NESTING, Parsed, Parser};
use crate::Kind;
use crate::vocabulary::{self, Form};

#[inline]
fn is_primitive(word: &str) -> bool {
    match word.as_bytes() {
        [b'i', width @ ..] => !width.is_empty() && width.iter().all(u8::is_ascii_digit),
        _ => vocabulary::primitive_type(word).is_some(),
    }
}

impl Parser<'_> {
    pub(super) fn at_type(&self) -> bool {
        matches!(self.token.kind, Kind::Local | Kind::OpenBrace | Kind::OpenAngle | Kind::OpenBracket)
            || is_primitive(self.word)
            || self.word == "target"
    }

    /// True at `%a =`, which starts the next instruction even if this one is half typed.
    #[inline]
    pub(super) fn at_definition(&self) -> bool {
        let rest = &self.text.as_bytes()[self.token.end as usize..];
        self.at(Kind::Local) && matches!(rest, [b' ', b'=', ..] | [b'=', ..])
    }

    pub(super) fn ty(&mut self) -> Parsed {
        let index = self.elements.len();
        self.base_type()?;
        if self.at(Kind::Star) || self.at(Kind::OpenParen) || self.word == "addrspace" {
            self.type_suffixes(index)
        } else {
            Ok(())
        }
    }

    /// Makes pointer and function types of the type at `index`.
    fn type_suffixes(&mut self, index: usize) -> Parsed {
        for _ in self.depth..MAX_NESTING {
            if self.at(Kind::Star) || self.word == "addrspace" {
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

    #[inline]
    fn base_type(&mut self) -> Parsed {
        let word = self.word;
        match self.token.kind {
            Kind::Word if word == "ptr" => {
                return self.node(Kind::PointerType, |p| {
                    p.skip();
                    p.address_space()
                });
            }
            Kind::Word if is_primitive(word) => self.keep_as(Kind::PrimitiveType),
            Kind::Local if !self.at_definition() => self.keep_as(Kind::NamedType),
            _ => return self.compound_type(),
        }
        Ok(())
    }

    fn compound_type(&mut self) -> Parsed {
        match self.token.kind {
            Kind::OpenAngle => {
                self.vector_or_packed([Kind::VectorType, Kind::PackedStructType], Self::ty, |p| {
                    if p.word == "vscale" {
                        p.keep();
                        p.expect_word("x")?;
                    }
                    p.counted_type(Kind::CloseAngle)
                })
            }
            Kind::OpenBracket => self.opened(Kind::ArrayType, |p| p.counted_type(Kind::CloseBracket)),
            Kind::OpenBrace => self.opened(Kind::StructType, |p| p.list(Kind::CloseBrace, Self::ty)),
            Kind::Word if self.word == "target" => self.opened(Kind::TargetType, |p| {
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
        self.expect_word("x")?;
        self.ty()?;
        self.expect(close)
    }

    /// A type and a value.
    #[inline]
    pub(super) fn operand(&mut self) -> Parsed {
        let is_metadata = self.word == "metadata";
        self.ty()?;
        if is_metadata { self.metadata() } else { self.value() }
    }

    #[inline]
    pub(super) fn value(&mut self) -> Parsed {
        match self.token.kind {
            Kind::Local if !self.at_definition() => self.keep(),
            Kind::Integer | Kind::Float | Kind::Global | Kind::ByteString => self.keep(),
            _ => return self.constant(),
        }
        Ok(())
    }

    fn constant(&mut self) -> Parsed {
        match (self.token.kind, self.word) {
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
            (_, word) if vocabulary::constant_word(word).is_some() => self.take(Kind::Word),
            (_, "splat") => self.opened(Kind::Splat, |p| p.parenthesized(Self::operand)),
            (_, "asm") => self.opened(Kind::InlineAsm, |p| {
                p.modifiers(&["sideeffect", "alignstack", "inteldialect", "unwind"]);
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
            (_, word) => match vocabulary::opcode(word) {
                Some((form, flags)) if !self.starts_line() || self.opens_soon() => {
                    self.operation(form, flags)
                }
                _ => self.expected_one_of("a value", vocabulary::CONSTANT_WORDS),
            },
        }
    }

    /// Tells a constant expression from an instruction that follows a half-typed one.
    fn opens_soon(&self) -> bool {
        let mut ahead = self.lexer.clone();
        let mut tokens = std::iter::repeat_with(|| ahead.significant());
        let end = tokens.find(|token| token.kind != Kind::Word || is_primitive(token.text(self.text)));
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
    fn operation(&mut self, form: Form, flags: &[&str]) -> Parsed {
        if !matches!(form, Form::Cast | Form::Gep | Form::Binary | Form::Compare | Form::Operands(_)) {
            return self.expected("a value");
        }
        self.expression(|p| {
            p.modifiers(flags);
            if form == Form::Compare {
                p.take(Kind::Word)?;
            } else if form == Form::Gep && p.word == "inrange" {
                p.opened(Kind::Property, Self::balanced)?;
            }
            p.parenthesized(|p| match form {
                Form::Binary | Form::Compare => p.operands(Form::Operands(2)),
                _ => p.operands(form),
            })
        })
    }

    #[inline]
    pub(super) fn modifiers(&mut self, allowed: &[&str]) {
        // The first letter tells most flags from a type, without a call to compare.
        let Some(mut first) = self.word.bytes().next() else { return };
        while allowed.iter().any(|&word| word.as_bytes()[0] == first && word == self.word) {
            self.keep_as(Kind::Modifier);
            first = self.word.bytes().next().unwrap_or(0);
        }
    }
}
