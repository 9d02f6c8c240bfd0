//! Function bodies.

use super::{Parsed, Parser};
use crate::vocabulary::{self, Form, Place};
use crate::{Kind, Word};

impl Parser<'_> {
    pub(super) fn body(&mut self) -> Parsed {
        self.skip();
        loop {
            let (index, start) = (self.elements.len(), self.token.start);
            let parsed = match self.token.kind {
                Kind::CloseBrace | Kind::End => return self.expect(Kind::CloseBrace),
                Kind::Label => self.take(Kind::Label),
                Kind::RecordName => self.debug_record(),
                Kind::Word if self.word() == Word::UseListOrder => self.use_list_order(),
                _ => self.node(Kind::Instruction, Self::instruction),
            };
            if parsed.is_err() {
                if let Some(element) =
                    self.elements.get_mut(index).filter(|element| element.kind == Kind::Instruction)
                {
                    element.kind = Kind::BrokenInstruction;
                }
                self.recover(|p| p.token.start > start && p.resumes());
            }
        }
    }

    /// True at a token that can start a line of a body.
    pub(super) fn at_statement(&self) -> bool {
        matches!(self.token.kind, Kind::Label | Kind::RecordName | Kind::CloseBrace)
            || self.at_definition()
            || vocabulary::opcode(self.word()).is_some()
            || self.at_tail()
    }

    fn resumes(&self) -> bool {
        let closes_body = self.at(Kind::CloseBrace) && self.lookahead().kind == Kind::End;
        closes_body || self.at_definition() || (self.starts_line() && self.at_statement())
    }

    #[inline]
    fn at_tail(&self) -> bool {
        matches!(self.word(), Word::Tail | Word::MustTail | Word::NoTail)
    }

    fn instruction(&mut self) -> Parsed {
        if self.at(Kind::Local) {
            self.keep_as(Kind::Definition);
            self.expect(Kind::Equals)?;
        }
        if self.at_tail() {
            self.keep_as(Kind::Modifier);
            if self.word() != Word::Call {
                return self.expected_one_of("`call`", &["call"]);
            }
        }
        let Some(&(form, flags)) = vocabulary::opcode(self.word()) else {
            return self.expected_one_of("an instruction", vocabulary::OPCODES);
        };
        self.keep_as(Kind::Opcode);
        self.modifiers(flags);
        self.operands(form)?;
        let mut may_align =
            matches!(form, Form::Alloca | Form::Load | Form::Store | Form::CmpXchg | Form::AtomicRmw);
        while self.eat(Kind::Comma) {
            match self.word() {
                Word::Align if may_align => self.node(Kind::Property, |p| {
                    p.keep();
                    p.take(Kind::Integer)
                }),
                Word::AddrSpace if form == Form::Alloca => self.address_space(),
                _ if self.at(Kind::MetadataName) || !may_align => {
                    may_align = false;
                    self.attachment()
                }
                _ => self.expected_one_of("`align` or metadata", &["align"]),
            }?;
        }
        Ok(())
    }

    /// `count` elements with commas between them.
    #[inline]
    pub(super) fn several(&mut self, count: usize, element: impl Fn(&mut Self) -> Parsed) -> Parsed {
        element(self)?;
        for _ in 1..count {
            self.expect(Kind::Comma)?;
            element(self)?;
        }
        Ok(())
    }

    /// Takes a comma, unless it leads to the alignment, the address space or an attachment.
    fn more_operands(&mut self) -> bool {
        self.at(Kind::Comma)
            && {
                let next = self.lookahead();
                next.kind != Kind::MetadataName && !matches!(next.word, Word::Align | Word::AddrSpace)
            }
            && self.eat(Kind::Comma)
    }

    pub(super) fn operands(&mut self, form: Form) -> Parsed {
        match form {
            Form::Nothing => Ok(()),
            Form::Binary | Form::Compare => {
                if form == Form::Compare {
                    self.take(Kind::Word)?;
                }
                self.ty()?;
                self.several(2, Self::value)
            }
            Form::Cast => {
                self.operand()?;
                self.expect_word(Word::To)?;
                self.ty()
            }
            Form::Operands(count) => self.several(count.into(), Self::operand),
            Form::Gep | Form::Alloca => {
                self.ty()?;
                if form == Form::Gep {
                    self.expect(Kind::Comma)?;
                    self.operand()?;
                }
                while self.more_operands() {
                    self.eat_word(Word::InRange);
                    self.operand()?;
                }
                Ok(())
            }
            Form::Indexed(count) => {
                self.several(count.into(), Self::operand)?;
                self.expect(Kind::Comma)?;
                self.take(Kind::Integer)?;
                while self.more_operands() {
                    self.take(Kind::Integer)?;
                }
                Ok(())
            }
            Form::Phi => self.phi(),
            Form::Call => self.call(),
            Form::Load | Form::Store | Form::Fence | Form::CmpXchg | Form::AtomicRmw => self.access(form),
            Form::Ret if self.word() == Word::Void && !matches!(self.lookahead().kind, Kind::OpenParen) => {
                self.ty()
            }
            Form::Ret => self.operand(),
            Form::Br if self.word() == Word::Label => self.target(),
            Form::Br => {
                self.operand()?;
                self.expect(Kind::Comma)?;
                self.several(2, Self::target)
            }
            Form::Switch => {
                self.operand_and_target()?;
                self.expect(Kind::OpenBracket)?;
                while !self.eat(Kind::CloseBracket) {
                    self.operand_and_target()?;
                }
                Ok(())
            }
            _ => self.foreign_operands(form),
        }
    }

    fn phi(&mut self) -> Parsed {
        self.ty()?;
        let mut more = self.at(Kind::OpenBracket);
        while more {
            self.expect(Kind::OpenBracket)?;
            self.value()?;
            self.expect(Kind::Comma)?;
            self.block_name()?;
            self.expect(Kind::CloseBracket)?;
            more = self.more_operands();
        }
        Ok(())
    }

    fn block_name(&mut self) -> Parsed {
        if !self.at(Kind::Local) || self.at_definition() {
            return self.expected("a block such as `%exit`");
        }
        self.keep_as(Kind::BlockName);
        Ok(())
    }

    fn target(&mut self) -> Parsed {
        self.expect_word(Word::Label)?;
        self.block_name()
    }

    fn targets(&mut self) -> Parsed {
        self.expect(Kind::OpenBracket)?;
        self.list(Kind::CloseBracket, Self::target)
    }

    fn operand_and_target(&mut self) -> Parsed {
        self.operand()?;
        self.expect(Kind::Comma)?;
        self.target()
    }

    fn access(&mut self, form: Form) -> Parsed {
        let modifiers = self.elements.iter().rev().take_while(|element| element.kind == Kind::Modifier);
        let atomic = { modifiers }.any(|modifier| modifier.word == Word::Atomic);
        match form {
            Form::Load => {
                self.ty()?;
                self.expect(Kind::Comma)?;
                self.operand()?;
            }
            Form::Store => self.several(2, Self::operand)?,
            Form::CmpXchg => self.several(3, Self::operand)?,
            Form::AtomicRmw => {
                self.take(Kind::Word)?;
                self.several(2, Self::operand)?;
            }
            _ => {}
        }
        if matches!(form, Form::Load | Form::Store) && !atomic {
            return Ok(());
        }
        if self.word() == Word::SyncScope {
            self.opened(Kind::SyncScope, |p| p.parenthesized(|p| p.take(Kind::String)))?;
        }
        let orderings = if form == Form::CmpXchg { 2 } else { 1 };
        (0..orderings).try_for_each(|_| self.take_one_of("an ordering", vocabulary::ORDERINGS))
    }

    fn call(&mut self) -> Parsed {
        self.convention()?;
        self.attributes(Place::Result)?;
        self.address_space()?;
        self.ty()?;
        self.value()?;
        self.node(Kind::Arguments, |p| {
            p.variadic_list(Kind::Argument, |p| {
                let is_metadata = p.word() == Word::Metadata;
                p.ty()?;
                p.attributes(Place::Parameter)?;
                if is_metadata { p.metadata() } else { p.value() }
            })
        })?;
        self.attributes(Place::Function)?;
        // The brackets of a `callbr` come after its first target.
        if self.eat(Kind::OpenBracket) {
            self.list(Kind::CloseBracket, |p| {
                p.node(Kind::Bundle, |p| {
                    p.take(Kind::String)?;
                    p.expect(Kind::OpenParen)?;
                    p.list(Kind::CloseParen, Self::operand)
                })
            })?;
        }
        Ok(())
    }

    /// Exceptions, computed jumps and variable arguments, which no GPU code has.
    fn foreign_operands(&mut self, form: Form) -> Parsed {
        match form {
            Form::Invoke | Form::CallBr => {
                self.call()?;
                self.expect_word(Word::To)?;
                self.target()?;
                if form == Form::CallBr { self.targets() } else { self.unwind_target() }
            }
            Form::IndirectBr | Form::VaArg => {
                self.operand()?;
                self.expect(Kind::Comma)?;
                if form == Form::VaArg { self.ty() } else { self.targets() }
            }
            Form::LandingPad => {
                self.ty()?;
                self.eat_spelt("cleanup");
                while self.eat_spelt("catch") || self.eat_spelt("filter") {
                    self.operand()?;
                }
                Ok(())
            }
            Form::Pad | Form::CatchSwitch => {
                self.expect_spelt("within")?;
                self.value()?;
                if form == Form::CatchSwitch {
                    self.targets()?;
                    return self.unwind_target();
                }
                self.expect(Kind::OpenBracket)?;
                self.list(Kind::CloseBracket, Self::operand)
            }
            _ => {
                self.expect_spelt("from")?;
                self.value()?;
                if form == Form::CleanupRet {
                    return self.unwind_target();
                }
                self.expect_word(Word::To)?;
                self.target()
            }
        }
    }

    fn unwind_target(&mut self) -> Parsed {
        self.expect_spelt("unwind")?;
        if self.eat_word(Word::To) { self.expect_spelt("caller") } else { self.target() }
    }
}
