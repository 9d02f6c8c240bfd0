//! Top-level items.

use super::{Parsed, Parser};
use crate::split::item_started_by;
use crate::vocabulary::{self, Place};
use crate::{Kind, Word};

const ITEM_WORDS: &[&str] = &["define", "declare", "attributes", "target", "source_filename", "module"];
const SANITIZER_WORDS: &[&str] =
    &["no_sanitize_address", "no_sanitize_hwaddress", "sanitize_memtag", "sanitize_address_dyninit"];

impl Parser<'_> {
    pub(super) fn items(&mut self) {
        while !self.at(Kind::End) {
            let start = self.token.start;
            if self.item().is_err() {
                self.recover(|p| p.token.start > start && item_started_by(p.text, p.token).is_some());
            }
        }
    }

    fn item(&mut self) -> Parsed {
        match (self.token.kind, self.spelling()) {
            (Kind::MetadataId, _) => {
                self.assignment(Kind::MetadataDefinition, Kind::MetadataId, Self::metadata_node)
            }
            (Kind::MetadataName, _) => self.assignment(Kind::NamedMetadata, Kind::MetadataName, |p| {
                p.expect(Kind::Bang)?;
                p.expect(Kind::OpenBrace)?;
                p.list(Kind::CloseBrace, Self::metadata_reference)
            }),
            (Kind::Global, _) => self.assignment(Kind::Variable, Kind::Global, Self::variable),
            (Kind::Local, _) => self.assignment(Kind::TypeDefinition, Kind::NamedType, |p| {
                p.expect_spelt("type")?;
                if p.spelling() == "opaque" { p.take(Kind::Word) } else { p.ty() }
            }),
            (Kind::Comdat, _) => self.assignment(Kind::ComdatDefinition, Kind::Comdat, |p| {
                p.expect_spelt("comdat")?;
                p.take_one_of(
                    "a selection kind",
                    &["any", "exactmatch", "largest", "nodeduplicate", "samesize"],
                )
            }),
            (Kind::SummaryId, _) => self.assignment(Kind::Summary, Kind::SummaryId, |p| {
                p.skip();
                p.eat(Kind::Colon);
                if p.at(Kind::Integer) { p.take(Kind::Integer) } else { p.balanced() }
            }),
            (_, "define" | "declare") => self.node(Kind::Function, Self::function),
            (_, "attributes") => self.node(Kind::AttributeGroup, |p| {
                p.skip();
                p.take(Kind::GroupId)?;
                p.expect(Kind::Equals)?;
                p.expect(Kind::OpenBrace)?;
                p.attributes(Place::Function)?;
                if p.at(Kind::Word) {
                    p.expected_one_of("an attribute", vocabulary::ATTRIBUTES)
                } else {
                    p.expect(Kind::CloseBrace)
                }
            }),
            (_, "target" | "source_filename" | "module") => {
                self.node(Kind::ModuleProperty, Self::module_property)
            }
            (_, "uselistorder" | "uselistorder_bb") => self.use_list_order(),
            _ if self.text.starts_with("BC\u{fffd}") => {
                self.fail("this is LLVM bitcode; turn it into text with `llvm-dis`".to_owned())
            }
            _ => self.expected_one_of("a definition or a declaration", ITEM_WORDS),
        }
    }

    fn assignment(&mut self, kind: Kind, name: Kind, rule: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        self.node(kind, |p| {
            p.keep_as(name);
            p.expect(Kind::Equals)?;
            rule(p)
        })
    }

    fn module_property(&mut self) -> Parsed {
        if self.eat_word(Word::Module) {
            self.take_one_of("`asm`", &["asm"])?;
        } else {
            if self.eat_word(Word::Target) {
                self.take_one_of("`triple` or `datalayout`", &["triple", "datalayout"])?;
            } else {
                self.keep();
            }
            self.expect(Kind::Equals)?;
        }
        self.take(Kind::String)
    }

    pub(super) fn use_list_order(&mut self) -> Parsed {
        self.node(Kind::UseListOrder, |p| {
            if p.eat_word(Word::UseListOrderBb) {
                p.take(Kind::Global)?;
                p.expect(Kind::Comma)?;
                p.take(Kind::Local)?;
            } else {
                p.skip();
                p.operand()?;
            }
            p.expect(Kind::Comma)?;
            p.expect(Kind::OpenBrace)?;
            p.list(Kind::CloseBrace, |p| p.take(Kind::Integer))
        })
    }

    fn global_modifiers(&mut self) -> Parsed {
        while vocabulary::global_modifier(self.spelling()).is_some() {
            let has_model = self.spelling() == "thread_local";
            self.keep_as(Kind::Modifier);
            if has_model && self.eat(Kind::OpenParen) {
                self.take_one_of("a model", &["localdynamic", "initialexec", "localexec"])?;
                self.expect(Kind::CloseParen)?;
            }
        }
        Ok(())
    }

    fn variable(&mut self) -> Parsed {
        let declared = matches!(self.spelling(), "external" | "extern_weak");
        self.global_modifiers()?;
        self.address_space()?;
        self.global_modifiers()?;
        match self.spelling() {
            "global" | "constant" => {
                self.keep_as(Kind::Opcode);
                if declared { self.ty() } else { self.operand() }?;
            }
            "alias" | "ifunc" => {
                self.keep_as(Kind::Opcode);
                self.ty()?;
                self.expect(Kind::Comma)?;
                // A constant expression stands here without its type.
                if vocabulary::opcode(self.word()).is_some() { self.value() } else { self.operand() }?;
            }
            _ => {
                let words = [&["global", "constant", "alias"], vocabulary::GLOBAL_MODIFIERS].concat();
                return self.expected_one_of("`global` or `constant`", &words);
            }
        }
        while self.eat(Kind::Comma) {
            if !self.property()? {
                return self.expected_one_of("a property such as `align`", &["align", "section", "comdat"]);
            }
        }
        self.attributes(Place::Function)
    }

    /// Returns whether a property or an attachment of a global was there.
    fn property(&mut self) -> Result<bool, super::Stop> {
        let argument: fn(&mut Self) -> Parsed = match self.spelling() {
            "align" => |p| p.take(Kind::Integer),
            "section" | "partition" | "gc" | "code_model" => |p| p.take(Kind::String),
            "comdat" => {
                |p| if p.at(Kind::OpenParen) { p.parenthesized(|p| p.take(Kind::Comdat)) } else { Ok(()) }
            }
            "prefix" | "prologue" | "personality" => Self::operand,
            word if SANITIZER_WORDS.contains(&word) => |_| Ok(()),
            _ if self.at(Kind::MetadataName) => return self.attachment().map(|()| true),
            _ => return Ok(false),
        };
        self.node(Kind::Property, |p| {
            p.keep();
            argument(p)
        })?;
        Ok(true)
    }

    fn function(&mut self) -> Parsed {
        let defined = self.word() == Word::Define;
        let header = self.node(Kind::Header, |p| p.header(defined));
        if !defined {
            return header;
        }
        if header.is_err() {
            // The body's brace is the one that ends a line.
            self.recover(|p| {
                let rest = p.text[p.token.end as usize..].trim_start_matches([' ', '\t']);
                p.at(Kind::OpenBrace) && rest.starts_with(['\n', '\r', ';'])
            });
            if self.at(Kind::End) {
                return header;
            }
        }
        self.node(Kind::Body, Self::body)
    }

    fn header(&mut self, defined: bool) -> Parsed {
        self.keep_as(Kind::Opcode);
        while !defined && self.at(Kind::MetadataName) {
            self.attachment()?;
        }
        self.global_modifiers()?;
        self.convention()?;
        self.attributes(Place::Result)?;
        if self.at(Kind::Word) && !self.at_type() {
            let words = [vocabulary::CONVENTIONS, vocabulary::GLOBAL_MODIFIERS, vocabulary::PRIMITIVE_TYPES];
            return self.expected_one_of("a type", &words.concat());
        }
        self.ty()?;
        self.take(Kind::Global)?;
        self.node(Kind::Parameters, |p| {
            p.variadic_list(Kind::Parameter, |p| {
                p.ty()?;
                p.attributes(Place::Parameter)?;
                match p.token.kind {
                    Kind::Local => p.keep_as(Kind::Definition),
                    Kind::Word => return p.expected_one_of("an attribute or a name", vocabulary::ATTRIBUTES),
                    _ => {}
                }
                Ok(())
            })
        })?;
        if matches!(self.spelling(), "unnamed_addr" | "local_unnamed_addr") {
            self.keep_as(Kind::Modifier);
        }
        self.address_space()?;
        self.attributes(Place::Function)?;
        while (defined || !self.at(Kind::MetadataName)) && self.property()? {}
        if defined && !self.at(Kind::OpenBrace) {
            return self.expected_one_of("an attribute or `{`", vocabulary::ATTRIBUTES);
        }
        Ok(())
    }

    /// `(element, element, ...)`
    pub(super) fn variadic_list(&mut self, kind: Kind, element: fn(&mut Self) -> Parsed) -> Parsed {
        self.expect(Kind::OpenParen)?;
        self.list(
            Kind::CloseParen,
            |p| if p.at(Kind::Ellipsis) { p.ellipsis() } else { p.node(kind, element) },
        )
    }

    pub(super) fn ellipsis(&mut self) -> Parsed {
        self.keep();
        if self.at(Kind::CloseParen) { Ok(()) } else { self.expected("`)`") }
    }
}
