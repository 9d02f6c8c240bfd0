//! Attributes, calling conventions and address spaces.

use super::{Parsed, Parser};
use crate::vocabulary::{self, Place};
use crate::{Kind, Word};

impl Parser<'_> {
    /// Always makes a node, which may be empty.
    pub(super) fn attributes(&mut self, place: Place) -> Parsed {
        self.node(Kind::Attributes, |p| {
            loop {
                match p.token.kind {
                    Kind::GroupId if place == Place::Function => p.keep(),
                    Kind::String => p.node(Kind::StringAttribute, |p| {
                        p.keep();
                        if p.eat(Kind::Equals) { p.take(Kind::String) } else { Ok(()) }
                    })?,
                    Kind::Word => match vocabulary::attribute(p.spelling()) {
                        Some(places) if places.contains(&place) => {
                            p.node(Kind::Attribute, Self::attribute)?
                        }
                        Some(_) => {
                            let place = format!("{place:?}").to_lowercase();
                            return p.fail(format!("`{}` is not an attribute of a {place}", p.spelling()));
                        }
                        None => return Ok(()),
                    },
                    _ => return Ok(()),
                }
            }
        })
    }

    fn attribute(&mut self) -> Parsed {
        let name = self.spelling();
        self.keep();
        let has_arguments = self.at(Kind::OpenParen);
        match name {
            "align" | "alignstack" if !has_arguments => {
                self.eat(Kind::Equals);
                self.take(Kind::Integer)
            }
            "align" | "alignstack" | "dereferenceable" | "dereferenceable_or_null" => {
                self.parenthesized(|p| p.take(Kind::Integer))
            }
            // With typed pointers these could go without their type.
            "byval" | "sret" | "inalloca" if !has_arguments => Ok(()),
            "byval" | "sret" | "inalloca" | "byref" | "elementtype" | "preallocated" => {
                self.parenthesized(Self::ty)
            }
            "range" => self.parenthesized(|p| {
                p.ty()?;
                p.take(Kind::Integer)?;
                p.expect(Kind::Comma)?;
                p.take(Kind::Integer)
            }),
            "uwtable" | "dead_on_return" if !has_arguments => Ok(()),
            "uwtable" | "dead_on_return" | "memory" | "captures" | "nofpclass" | "initializes"
            | "allockind" | "allocsize" | "vscale_range" | "denormal_fpenv" => self.balanced(),
            _ => Ok(()),
        }
    }

    pub(super) fn convention(&mut self) -> Parsed {
        let word = self.spelling();
        let numbered = word.strip_prefix("cc").is_some_and(|number| number.parse::<u32>().is_ok());
        if !numbered && vocabulary::convention(word).is_none() {
            return Ok(());
        }
        self.node(Kind::Convention, |p| {
            p.keep();
            match word {
                "cc" => p.take(Kind::Integer),
                "riscv_vls_cc" if p.at(Kind::OpenParen) => p.balanced(),
                _ => Ok(()),
            }
        })
    }

    /// `addrspace(1)`, if it is there.
    #[inline]
    pub(super) fn address_space(&mut self) -> Parsed {
        if self.word() != Word::AddrSpace {
            return Ok(());
        }
        self.node(Kind::AddressSpace, |p| {
            p.skip();
            p.parenthesized(|p| p.take(if p.at(Kind::String) { Kind::String } else { Kind::Integer }))
        })
    }
}
