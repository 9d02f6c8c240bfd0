//! Metadata nodes, attachments and debug records.

use super::{Parsed, Parser};
use crate::{Kind, Word, vocabulary};

impl Parser<'_> {
    pub(super) fn metadata(&mut self) -> Parsed {
        match self.token.kind {
            Kind::MetadataId | Kind::MetadataString => self.take(self.token.kind),
            Kind::Bang | Kind::MetadataName => self.metadata_node(),
            _ if self.at_type() => self.node(Kind::MetadataValue, |p| {
                p.ty()?;
                p.value()
            }),
            _ => self.expected("metadata"),
        }
    }

    fn metadata_or_null(&mut self) -> Parsed {
        if self.word() == Word::Null { self.take(Kind::Word) } else { self.metadata() }
    }

    /// A node, by its number or in place.
    #[inline]
    pub(super) fn metadata_reference(&mut self) -> Parsed {
        if self.at(Kind::MetadataId) { self.take(Kind::MetadataId) } else { self.metadata_node() }
    }

    pub(super) fn metadata_node(&mut self) -> Parsed {
        self.eat_word(Word::Distinct);
        match self.token.kind {
            Kind::Bang => self.opened(Kind::MetadataTuple, Self::tuple),
            Kind::MetadataName if vocabulary::metadata_record(self.token.text(self.text)).is_some() => self
                .node(Kind::MetadataRecord, |p| {
                    p.keep();
                    p.expect(Kind::OpenParen)?;
                    p.list(Kind::CloseParen, Self::field)
                }),
            _ => self.expected_one_of("a metadata node", vocabulary::METADATA_RECORDS),
        }
    }

    fn tuple(&mut self) -> Parsed {
        self.expect(Kind::OpenBrace)?;
        self.list(Kind::CloseBrace, Self::metadata_or_null)
    }

    fn field(&mut self) -> Parsed {
        if !self.at(Kind::Label) {
            return self.field_value();
        }
        self.node(Kind::Field, |p| {
            p.keep();
            p.field_value()
        })
    }

    fn field_value(&mut self) -> Parsed {
        loop {
            match self.token.kind {
                Kind::Integer | Kind::String => self.keep(),
                Kind::OpenBrace => self.node(Kind::MetadataTuple, Self::tuple)?,
                Kind::Word if !self.at_type() => {
                    self.keep();
                    // ROCm's operations, such as `DIOpArg(0, ptr)`.
                    if self.at(Kind::OpenParen) {
                        self.balanced()?;
                    }
                }
                _ => self.metadata()?,
            }
            if !self.eat(Kind::Bar) {
                return Ok(());
            }
        }
    }

    #[inline]
    pub(super) fn attachment(&mut self) -> Parsed {
        self.node(Kind::Attachment, |p| {
            p.take(Kind::MetadataName)?;
            p.metadata_reference()
        })
    }

    pub(super) fn debug_record(&mut self) -> Parsed {
        let Some(count) = vocabulary::debug_record(self.token.text(self.text)) else {
            return self.expected_one_of("a debug record", vocabulary::DEBUG_RECORDS);
        };
        self.node(Kind::DebugRecord, |p| {
            p.keep();
            p.parenthesized(|p| p.several(count, Self::metadata))
        })
    }
}
