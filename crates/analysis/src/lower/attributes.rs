//! Attribute lists and groups.

use std::sync::LazyLock;

use rustc_hash::{FxBuildHasher, FxHashSet};
use wavec_ir_syntax::{Kind, Node};

use super::{Context, Lower, literals};
use crate::db::{Db, Diagnostic, Item, Namespace, syntax, syntax_root};
use crate::ir::{AttrFlags, Attributes, Interned, Symbol, Type, bit_mask};

/// Each user of a group that adds to it gets a copy.
const MAX_LIST_BYTES: usize = 1 << 16;

static NONE: LazyLock<Interned<Attributes>> = LazyLock::new(Interned::default);

/// The attributes of `attributes #0 = { .. }`, and its errors.
#[salsa::tracked]
pub(crate) fn attribute_group(db: &dyn Db, item: Item) -> (Interned<Attributes>, Vec<Diagnostic>) {
    let list =
        syntax_root(db, item).child(Kind::AttributeGroup).and_then(|group| group.child(Kind::Attributes));
    let mut cx = Context::new(db, item.file(db));
    let attributes = list.filter(|_| syntax(db, item).errors.is_empty()).and_then(|list| {
        if let Some(group) = list.child(Kind::GroupId) {
            cx.error(group.range(), "an attribute group cannot hold another");
            return None;
        }
        cx.attributes(list).ok()
    });
    (attributes.unwrap_or_default(), cx.diagnostics)
}

fn flags(word: &str) -> AttrFlags {
    match word {
        "alwaysinline" => AttrFlags::ALWAYS_INLINE,
        "noinline" => AttrFlags::NO_INLINE,
        "inlinehint" => AttrFlags::INLINE_HINT,
        "optnone" => AttrFlags::OPT_NONE,
        "optsize" | "minsize" => AttrFlags::OPT_SIZE,
        "convergent" => AttrFlags::CONVERGENT,
        "noduplicate" => AttrFlags::NO_DUPLICATE,
        "noreturn" => AttrFlags::NO_RETURN,
        "norecurse" => AttrFlags::NO_RECURSE,
        "willreturn" => AttrFlags::WILL_RETURN,
        "speculatable" => AttrFlags::SPECULATABLE,
        "strictfp" => AttrFlags::STRICT_FP,
        "nodivergencesource" => AttrFlags::NO_DIVERGENCE_SOURCE,
        "readnone" => AttrFlags::NO_READ | AttrFlags::NO_WRITE,
        "readonly" => AttrFlags::NO_WRITE,
        "writeonly" => AttrFlags::NO_READ,
        "argmemonly" => AttrFlags::ARG_MEMORY_ONLY,
        "inreg" => AttrFlags::IN_REG,
        "zeroext" => AttrFlags::ZERO_EXT,
        "signext" => AttrFlags::SIGN_EXT,
        "noalias" => AttrFlags::NO_ALIAS,
        "nocapture" => AttrFlags::NO_CAPTURE,
        "nonnull" => AttrFlags::NON_NULL,
        "noundef" => AttrFlags::NO_UNDEF,
        "immarg" => AttrFlags::IMM_ARG,
        "byval" => AttrFlags::BY_VAL,
        "byref" => AttrFlags::BY_REF,
        "sret" => AttrFlags::STRUCT_RET,
        _ => AttrFlags::empty(),
    }
}

/// Whether an attribute can stand on a parameter or result of this type.
fn suits(word: &str, ty: Type) -> bool {
    let scalar = crate::verify::shape(ty).0;
    match word {
        "noundef" => ty != Type::Void,
        "zeroext" | "signext" | "allocalign" => ty.is_int(),
        "range" => scalar.is_int(),
        "align" => scalar.space().is_some(),
        "nofpclass" => scalar.is_float() || ty.is_aggregate(),
        "noalias"
        | "nocapture"
        | "captures"
        | "nonnull"
        | "readnone"
        | "readonly"
        | "writeonly"
        | "dereferenceable"
        | "dereferenceable_or_null"
        | "writable"
        | "dead_on_unwind"
        | "dead_on_return"
        | "initializes"
        | "nest"
        | "swifterror"
        | "preallocated"
        | "inalloca"
        | "byval"
        | "byref"
        | "sret"
        | "elementtype"
        | "allocptr" => {
            matches!(ty, Type::Ptr(_))
        }
        _ => true,
    }
}

fn append_text(into: &mut Attributes, text: &str) {
    if !into.text.is_empty() && !text.is_empty() {
        into.text.push(' ');
    }
    into.text += text;
}

/// Of the entries with one key, keeps the last. The keys are interned, so their addresses tell them apart.
fn keep_last(strings: &mut Vec<(&'static str, &'static str)>) {
    let mut seen = FxHashSet::with_capacity_and_hasher(strings.len(), FxBuildHasher);
    strings.reverse();
    strings.retain(|&(key, _)| seen.insert(key.as_ptr()));
    strings.reverse();
}

impl<'a> Context<'a> {
    pub(super) fn attributes(&mut self, list: Node<'a>) -> Lower<Interned<Attributes>> {
        if list.range().is_empty() {
            return Ok(*NONE);
        }
        if let Some(known) = self.attributes.get(list) {
            return Ok(known);
        }
        let attributes = match list.children().next() {
            Some(only) if only.kind() == Kind::GroupId && only.range() == list.range() => self.group(only),
            _ => Interned::new(self.merged(list)?),
        };
        Ok(self.attributes.insert(list, attributes))
    }

    /// The attributes of a parameter, argument or result of the type that `ty_node` spells.
    #[inline]
    pub(super) fn value_attributes(
        &mut self,
        list: Node<'a>,
        ty_node: Node<'a>,
        ty: Type,
    ) -> Lower<Interned<Attributes>> {
        if list.range().is_empty() { Ok(*NONE) } else { self.checked_attributes(list, ty_node, ty) }
    }

    fn checked_attributes(
        &mut self,
        list: Node<'a>,
        ty_node: Node<'a>,
        ty: Type,
    ) -> Lower<Interned<Attributes>> {
        for attribute in list.children_of(Kind::Attribute) {
            let mut parts = attribute.children();
            let word = self.next(&mut parts)?.text();
            let other_width =
                |of: Node| ty.scalar().is_int() && of.text()[1..].parse() != Ok(ty.scalar().bits());
            if !suits(word, ty) || (word == "range" && parts.next().is_some_and(other_width)) {
                self.error(attribute.range(), format!("`{}` does not apply to `{ty}`", attribute.text()));
            }
        }
        let attributes = self.attributes(list)?;
        if attributes.has(AttrFlags::ZERO_EXT | AttrFlags::SIGN_EXT) {
            self.error(list.range(), "`zeroext` and `signext` exclude each other");
        }
        if attributes.pointee.is_none()
            && attributes.flags.intersects(AttrFlags::BY_VAL | AttrFlags::STRUCT_RET)
        {
            let Some(pointee) = ty_node.children().eat_type() else {
                return Err(self.error(list.range(), "`byval` and `sret` need a type, as in `byval(i32)`"));
            };
            return Ok(Interned::new(Attributes {
                pointee: Some(self.ty(pointee)?),
                ..attributes.get().clone()
            }));
        }
        Ok(attributes)
    }

    /// As in LLVM, a group that is not defined is empty.
    fn group(&mut self, id: Node) -> Interned<Attributes> {
        let item = self.file.lookup(self.db, Namespace::Attributes, id.text()[1..].into());
        item.map(|item| attribute_group(self.db, item).0).unwrap_or_default()
    }

    fn merged(&mut self, list: Node<'a>) -> Lower<Attributes> {
        if list.text().len() > MAX_LIST_BYTES {
            return Err(self.error(
                list.range(),
                format!("these attributes are longer than the limit of {MAX_LIST_BYTES} bytes"),
            ));
        }
        let mut all = Attributes { text: String::with_capacity(list.text().len()), ..Attributes::default() };
        for node in list.children() {
            let mut parts = node.children();
            match node.kind() {
                Kind::GroupId => {
                    let group = self.group(node);
                    all.flags |= group.flags;
                    all.align = group.align.or(all.align);
                    all.strings.extend(&group.strings);
                    append_text(&mut all, &group.text);
                }
                Kind::StringAttribute => {
                    let mut text = || parts.next().map_or("", |token| Symbol::from(&*token.string()).get());
                    all.strings.push((text(), text()));
                    append_text(&mut all, node.text());
                }
                _ => self.attribute(node, &mut all)?,
            }
        }
        keep_last(&mut all.strings);
        Ok(all)
    }

    fn attribute(&mut self, node: Node<'a>, all: &mut Attributes) -> Lower<()> {
        let mut parts = node.children();
        let word = self.next(&mut parts)?.text();
        all.flags |= flags(word);
        match (word, parts.clone().next()) {
            ("align" | "alignstack", Some(number)) => {
                let align = self.alignment(number)?;
                if word == "align" {
                    all.align = Some(align);
                }
                // A group spells these with `=`.
                append_text(
                    all,
                    &if word == "align" { format!("align {align}") } else { format!("alignstack({align})") },
                );
                return Ok(());
            }
            ("dereferenceable", Some(number)) => all.dereferenceable = self.number(number)?,
            ("byval" | "byref" | "sret", Some(ty)) => all.pointee = Some(self.ty(ty)?),
            ("elementtype" | "inalloca" | "preallocated", Some(ty)) => _ = self.ty(ty)?,
            ("captures", _) if parts.clone().all(|part| part.text() == "none") => {
                all.flags |= AttrFlags::NO_CAPTURE
            }
            ("memory", _) => all.flags |= self.memory(node)?,
            ("range", _) => {
                let ty = self.next(&mut parts)?;
                let bits = self.ty(ty)?.bits();
                let mut bound = || parts.next().and_then(|token| literals::small_integer(token.text()));
                let range =
                    bound().zip(bound()).map(|(low, high)| (low & bit_mask(bits), high & bit_mask(bits)));
                all.range = range.filter(|(low, high)| bits <= 64 && low != high);
            }
            _ => {}
        }
        append_text(all, node.text());
        Ok(())
    }

    /// `memory(read, argmem: readwrite)`
    fn memory(&mut self, node: Node<'a>) -> Lower<AttrFlags> {
        const ACCESSES: [&str; 4] = ["none", "read", "write", "readwrite"];
        let mut flags = AttrFlags::NO_READ | AttrFlags::NO_WRITE | AttrFlags::ARG_MEMORY_ONLY;
        let mut location = "";
        for part in node.children().skip(1) {
            if part.kind() == Kind::Label {
                location = part.text();
                continue;
            }
            let Some(access) = ACCESSES.iter().position(|&word| word == part.text()) else {
                return Err(self.unknown(part, "unknown kind of access", ACCESSES.iter()));
            };
            for (lost, flag) in [
                (access & 1 != 0, AttrFlags::NO_READ),
                (access & 2 != 0, AttrFlags::NO_WRITE),
                (access != 0 && location != "argmem:", AttrFlags::ARG_MEMORY_ONLY),
            ] {
                flags.set(flag, flags.contains(flag) && !lost);
            }
            location = "";
        }
        Ok(flags)
    }
}
