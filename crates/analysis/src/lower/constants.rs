//! Constants, constant expressions and initializers.

use wavec_ir_syntax::{Kind, Node, unescape};

use super::function::Lowerer;
use super::header::is_numbered;
use super::{Failed, Lower, literals};
use crate::db::{self, Metadata, metadata_of};
use crate::ir::{Args, Compound, GlobalKind, Interned, Op, Symbol, Type, Value, bit_mask};
use crate::verify;

/// A splat or a negative wide integer is short as text and long as a value. This keeps memory in step with the text.
pub(super) fn expansion_limit(text_bytes: usize) -> usize {
    (1 << 19) + 64 * text_bytes
}

impl<'a> Lowerer<'a> {
    fn expand(&mut self, node: Node, words: u32) -> Lower<()> {
        let left = self.expansion_left.checked_sub(words as usize);
        self.expansion_left = left.ok_or_else(|| {
            self.cx.error(node.range(), "this item has too many huge vector or integer constants")
        })?;
        Ok(())
    }

    pub(super) fn initializer(&mut self, root: Node<'a>) {
        let Some(mut parts) = root.child(Kind::Variable).map(Node::children) else { return };
        parts.find(|part| part.kind() == Kind::Opcode);
        let global = self.body.global;
        let ty = if let GlobalKind::Variable { ty, .. } = global.kind { ty } else { Type::Ptr(global.space) };
        let value = parts.find(|part| !part.kind().is_type());
        self.body.initializer = value.and_then(|value| self.constant(value, ty).ok());
    }

    #[cold]
    fn mismatch(&mut self, node: Node, ty: Type) -> Failed {
        let what = match node.kind() {
            Kind::Word | Kind::Integer | Kind::Float => format!("`{}`", node.text()),
            _ => "this constant".to_owned(),
        };
        self.cx.error(node.range(), format!("{what} is not a value of type `{ty}`"))
    }

    pub(super) fn constant(&mut self, node: Node<'a>, ty: Type) -> Lower<Value> {
        if let (Kind::Integer, Type::Int(bits @ ..=64)) = (node.kind(), ty)
            && let Some(value) = literals::small_integer(node.text())
        {
            return Ok(self.body.constant(Op::Const(value & bit_mask(bits)), ty, &[]));
        }
        self.other_constant(node, ty)
    }

    /// Any but a short decimal integer.
    #[inline(never)]
    fn other_constant(&mut self, node: Node<'a>, ty: Type) -> Lower<Value> {
        let text = node.text();
        let op = match (node.kind(), ty) {
            (Kind::Integer, Type::Int(bits)) => {
                self.expand(node, ty.dwords())?;
                wide(&literals::integer(text, bits).map_err(|message| self.cx.error(node.range(), message))?)
            }
            (Kind::Float, Type::Float(float)) => {
                let bits = literals::float(text, float).ok_or_else(|| self.mismatch(node, ty))?;
                wide(&bits.to_le_bytes()[..ty.store_size() as usize])
            }
            (Kind::Global, _) => return self.global(node, Some(ty)),
            (_, Type::Metadata) => Op::Metadata(self.metadata_operand(node)),
            (_, Type::Void | Type::Label) => return Err(self.mismatch(node, ty)),
            (Kind::Word, _) => match (text, ty) {
                ("undef", _) => Op::Undef,
                ("poison", _) => Op::Poison,
                ("zeroinitializer", _) | ("null", Type::Ptr(_)) | ("none", Type::Token) => {
                    self.expand(node, ty.elements())?;
                    return Ok(self.body.zero(ty));
                }
                ("true" | "false", Type::I1) => Op::Const((text == "true").into()),
                _ => return Err(self.mismatch(node, ty)),
            },
            (Kind::ByteString, _) => match unescape(text) {
                bytes if ty == Type::array(Type::I8, bytes.len() as u64) => {
                    Op::Bytes(bytes.as_slice().into())
                }
                bytes => {
                    let message = format!("this string is a `[{} x i8]`, not a `{ty}`", bytes.len());
                    return Err(self.cx.error(node.range(), message));
                }
            },
            (Kind::Local, _) => {
                return Err(self.cx.error(node.range(), "a constant cannot hold a local value"));
            }
            (Kind::Splat, _) => return self.splat(node, ty),
            (Kind::ConstantExpression, _) => return self.expression(node, ty),
            _ => return self.aggregate(node, ty),
        };
        Ok(self.body.constant(op, ty, &[]))
    }

    /// The address of a global, which must have the type `ty` if that is given.
    pub(super) fn global(&mut self, token: Node<'a>, ty: Option<Type>) -> Lower<Value> {
        let (db, file) = (self.cx.db, self.cx.file);
        let header = match self.globals.get(token) {
            Some(header) => header,
            None => {
                let header = file.global(db, Symbol::from(&*token.name())).map(|item| db::header(db, item));
                let Some(header) = header.filter(|header| header.is_numbered == is_numbered(token)) else {
                    let names = file.globals(db).iter().map(|item| item.name(db).get());
                    return Err(self.cx.unknown(token, "undefined global", names));
                };
                self.globals.insert(token, header)
            }
        };
        let own = Type::Ptr(header.global.space);
        match ty {
            Some(ty) if ty != own && header.complete => Err(self.wrong_type(token, own, ty)),
            Some(_) if header.global.name.starts_with("llvm.") && header.global.signature().is_some() => {
                Err(self.cx.error(token.range(), "an intrinsic has no address; it can only be called"))
            }
            _ => Ok(self.body.constant(Op::Global(header.global), ty.unwrap_or(own), &[])),
        }
    }

    fn metadata_operand(&mut self, node: Node<'a>) -> Symbol {
        self.check_debug_operands(node);
        let metadata = metadata_of(self.cx.db, self.cx.file, node);
        match (metadata, metadata.operands()) {
            (Metadata::String(text), _) | (_, &[Metadata::String(text)]) => text,
            _ => "".into(),
        }
    }

    /// A member of an aggregate, whose written type must be `expected`.
    fn member(&mut self, ty: Node<'a>, expected: Type) -> Lower<()> {
        match self.cx.ty(ty)? {
            written if written == expected => Ok(()),
            written => {
                Err(self.cx.error(ty.range(), format!("this member must be `{expected}`, not `{written}`")))
            }
        }
    }

    fn splat(&mut self, node: Node<'a>, ty: Type) -> Lower<Value> {
        let (scalar, Some((len, scalable))) = verify::shape(ty) else { return Err(self.mismatch(node, ty)) };
        let mut parts = node.children();
        let (written, value) = (self.cx.next(&mut parts)?, self.cx.next(&mut parts)?);
        self.member(written, scalar)?;
        self.expand(node, len)?;
        let element = self.constant(value, scalar)?;
        Ok(match scalable {
            true => self.body.constant(Op::Foreign("splat".into()), ty, &[element]),
            false => self.body.constant(Op::Build, ty, &Args::from_elem(element, len as usize)),
        })
    }

    fn aggregate(&mut self, node: Node<'a>, ty: Type) -> Lower<Value> {
        let fits = match (node.kind(), ty.compound()) {
            (Kind::VectorConstant, _) => ty.is_vector(),
            (Kind::ArrayConstant, Some(Compound::Array { .. })) => true,
            (Kind::StructConstant, Some(Compound::Struct { packed, .. })) => !packed,
            (Kind::PackedStructConstant, Some(Compound::Struct { packed, .. })) => *packed,
            _ => false,
        };
        if !fits {
            return Err(self.mismatch(node, ty));
        }
        let count = node.children().count() as u64 / 2;
        if count != ty.members() {
            return Err(self
                .cx
                .error(node.range(), format!("`{ty}` has {} members, but {count} are given", ty.members())));
        }
        if let Some(image) = self.array_image(node, ty)? {
            return Ok(self.body.constant(Op::Bytes(image), ty, &[]));
        }
        let (mut parts, mut members) = (node.children(), Args::new());
        while let (Some(written), Some(value), Some((expected, _))) =
            (parts.next(), parts.next(), ty.member(members.len() as u64))
        {
            self.member(written, expected)?;
            members.push(self.constant(value, expected)?);
        }
        Ok(self.body.constant(Op::Build, ty, &members))
    }

    /// The bytes of an array of plain numbers. A table would otherwise cost a value for each entry.
    fn array_image(&mut self, node: Node<'a>, ty: Type) -> Lower<Option<Interned<[u8]>>> {
        let Some(&Compound::Array { element, len: 1.., .. }) = ty.compound() else { return Ok(None) };
        if !matches!(element.bits(), 8 | 16 | 32 | 64) {
            return Ok(None);
        }
        let (mut parts, mut image) = (node.children(), Vec::new());
        while let (Some(written), Some(value)) = (parts.next(), parts.next()) {
            self.member(written, element)?;
            let bits = match (value.kind(), element) {
                (Kind::Integer, Type::Int(_)) => literals::small_integer(value.text()),
                (Kind::Float, Type::Float(float)) => {
                    literals::float(value.text(), float).map(|bits| bits as u64)
                }
                _ => None,
            };
            let Some(bits) = bits else { return Ok(None) };
            image.extend_from_slice(&bits.to_le_bytes()[..element.store_size() as usize]);
        }
        Ok(Some(image.as_slice().into()))
    }

    fn expression(&mut self, node: Node<'a>, ty: Type) -> Lower<Value> {
        let mut parts = node.children();
        let opcode = self.cx.next(&mut parts)?;
        if let keyword @ ("blockaddress" | "dso_local_equivalent" | "no_cfi" | "ptrauth") = opcode.text() {
            let named = node
                .descendants_of(Kind::Global)
                .map(|name| self.global(name, None))
                .collect::<Lower<Args>>()?;
            return match (ty, keyword) {
                (Type::Ptr(_), "dso_local_equivalent" | "no_cfi") => Ok(named[0]),
                (Type::Ptr(_), _) => Ok(self.body.constant(Op::Foreign(keyword.into()), ty, &named)),
                _ => Err(self.mismatch(node, ty)),
            };
        }
        while parts.eat(Kind::Modifier).or_else(|| parts.eat(Kind::Property)).is_some() {}
        let outer = std::mem::replace(&mut self.in_constant, true);
        let inst = self.operation(opcode, &mut parts);
        self.in_constant = outer;
        let inst = inst?;
        verify::check_types(&self.body, &inst).map_err(|message| self.cx.error(node.range(), message))?;
        if inst.ty != ty {
            return Err(self
                .cx
                .error(node.range(), format!("this expression is a `{}`, not a `{ty}`", inst.ty)));
        }
        Ok(self.body.constant(inst.op, ty, &inst.args))
    }
}

/// The constant with these little-endian bytes.
fn wide(bytes: &[u8]) -> Op {
    if bytes.iter().skip(8).any(|&byte| byte != 0) {
        return Op::Bytes(bytes.into());
    }
    Op::Const(bytes.iter().take(8).rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
}
