//! Types.

use wavec_ir_syntax::{Kind, Node, ShortText, Word, vocabulary};

use super::named_types::named_type;
use super::{Context, Lower};
use crate::db::{ItemKind, ModuleFacts, Namespace, module_facts};
use crate::ir::{Compound, Float, Interned, Symbol, Type};
use crate::spelling::{Keyword, by_word};

/// LLVM's own limit.
const MAX_INT_BITS: u32 = 1 << 23;
/// A vector constant lists its elements, so that a longer one would cost more than its text.
const MAX_VECTOR_LENGTH: u32 = 1 << 16;

fn compound(compound: Compound) -> Type {
    Type::Compound(Interned::new(compound))
}

impl<'a> Context<'a> {
    pub fn ty(&mut self, node: Node<'a>) -> Lower<Type> {
        const GLOBAL_POINTER: Option<ShortText> = ShortText::new("ptr addrspace(1)");
        static PRIMITIVE: [Option<Type>; Word::COUNT] = by_word(&[
            ("i1", Type::I1),
            ("i8", Type::I8),
            ("i16", Type::I16),
            ("i32", Type::I32),
            ("i64", Type::I64),
            ("half", Type::F16),
            ("float", Type::F32),
            ("double", Type::F64),
        ]);
        match PRIMITIVE[node.word() as usize] {
            Some(ty) if node.kind() == Kind::PrimitiveType => Ok(ty),
            _ if node.short_text() == GLOBAL_POINTER => Ok(Type::Ptr(1)),
            _ => self.remembered_type(node),
        }
    }

    #[inline(never)]
    fn remembered_type(&mut self, node: Node<'a>) -> Lower<Type> {
        self.types.get(node).map_or_else(|| self.new_type(node).map(|ty| self.types.insert(node, ty)), Ok)
    }

    #[inline(never)]
    fn new_type(&mut self, node: Node<'a>) -> Lower<Type> {
        let mut parts = node.children();
        match node.kind() {
            Kind::PrimitiveType => self.primitive(node),
            Kind::NamedType => self.named(node),
            Kind::PointerType => {
                if let Some(pointee) = parts.eat_type() {
                    self.old_pointee(pointee)?;
                }
                Ok(Type::Ptr(self.address_space(parts.next())?.unwrap_or(0)))
            }
            Kind::VectorType => {
                let scalable = parts.eat(Kind::Word).is_some();
                let (count, element) = (self.next(&mut parts)?, self.next(&mut parts)?);
                let Some(len) = count.text().parse().ok().filter(|len| (1..=MAX_VECTOR_LENGTH).contains(len))
                else {
                    return Err(self.error(
                        count.range(),
                        format!("a vector must have 1 to {MAX_VECTOR_LENGTH} elements"),
                    ));
                };
                let Some(element) = self.ty(element)?.as_element() else {
                    return Err(self
                        .error(element.range(), "a vector's elements must be integers, floats or pointers"));
                };
                Ok(if scalable {
                    compound(Compound::ScalableVector(element, len))
                } else {
                    Type::Vector(element, len)
                })
            }
            Kind::ArrayType => {
                let (count, element) = (self.next(&mut parts)?, self.next(&mut parts)?);
                Ok(Type::array(self.member(element)?, self.number(count)?))
            }
            Kind::StructType | Kind::PackedStructType => self.structure(None, node),
            Kind::FunctionType => {
                let ret = self.next(&mut parts)?;
                let ret = self.result_type(ret)?;
                let params = parts.filter(|part| part.kind().is_type()).map(|part| self.parameter_type(part));
                let params = params.collect::<Lower<_>>()?;
                Ok(compound(Compound::Function {
                    ret,
                    params,
                    variadic: node.child(Kind::Ellipsis).is_some(),
                }))
            }
            Kind::TargetType => {
                let parts: Vec<&str> = parts.map(Node::text).collect();
                Ok(compound(Compound::Opaque(format!("target({})", parts.join(", ")).as_str().into())))
            }
            _ => Err(self.give_up()),
        }
    }

    fn primitive(&mut self, token: Node) -> Lower<Type> {
        Ok(match token.text() {
            "void" => Type::Void,
            "label" => Type::Label,
            "token" => Type::Token,
            "metadata" => Type::Metadata,
            "x86_mmx" => Type::I64.vector(1),
            word => match (Float::from_keyword(word), word[1..].parse()) {
                (Some(float), _) => Type::Float(float),
                (_, Ok(bits @ 1..=MAX_INT_BITS)) => Type::Int(bits),
                _ if vocabulary::primitive_type(token.word()).is_some() => {
                    compound(Compound::Opaque(word.into()))
                }
                _ => {
                    return Err(
                        self.error(token.range(), format!("an integer must have 1 to {MAX_INT_BITS} bits"))
                    );
                }
            },
        })
    }

    fn named(&mut self, token: Node) -> Lower<Type> {
        let name = Symbol::from(&*token.name());
        let found = match self.resolving {
            Some(resolved) => resolved.get(&name).copied(),
            None => named_type(self.db, self.file, name),
        };
        found.ok_or_else(|| self.undefined_type(token))?.map_err(|_| self.give_up())
    }

    fn undefined_type(&mut self, token: Node) -> super::Failed {
        let db = self.db;
        let names = self.file.items_of(db, ItemKind::Type).iter().map(|item| item.name(db).get());
        self.unknown(token, "undefined type", names)
    }

    /// What a typed pointer points to has no meaning any more, and may be the type being defined.
    fn old_pointee(&mut self, pointee: Node) -> Lower<()> {
        if matches!(pointee.text(), "void" | "label" | "metadata" | "token") {
            return Err(self.error(pointee.range(), "there are no pointers to this type; write `ptr`"));
        }
        let (db, file) = (self.db, self.file);
        let mut names = pointee.descendants_of(Kind::NamedType);
        let missing =
            names.find(|name| file.lookup(db, Namespace::Type, Symbol::from(&*name.name())).is_none());
        missing.map_or(Ok(()), |name| Err(self.undefined_type(name)))
    }

    pub(super) fn structure(&mut self, name: Option<Symbol>, node: Node<'a>) -> Lower<Type> {
        let fields = node.children().map(|field| self.member(field)).collect::<Lower<_>>()?;
        Ok(Type::structure(name, fields, node.kind() == Kind::PackedStructType))
    }

    /// A type that is none of `barred`, and no function type.
    fn type_except(&mut self, node: Node<'a>, barred: &[Type], role: &str) -> Lower<Type> {
        let ty = self.ty(node)?;
        let is_function = matches!(ty.compound(), Some(Compound::Function { .. }));
        if ty.as_element().is_none() && (is_function || barred.contains(&ty)) {
            return Err(self.error(node.range(), format!("`{ty}` cannot be the type of {role}")));
        }
        Ok(ty)
    }

    pub(super) fn member(&mut self, node: Node<'a>) -> Lower<Type> {
        self.type_except(node, &[Type::Void, Type::Label, Type::Metadata, Type::Token], "something in memory")
    }

    pub(super) fn result_type(&mut self, node: Node<'a>) -> Lower<Type> {
        self.type_except(node, &[Type::Label, Type::Metadata], "a result")
    }

    pub(super) fn parameter_type(&mut self, node: Node<'a>) -> Lower<Type> {
        self.type_except(node, &[Type::Void], "a value")
    }

    pub(super) fn address_space(&mut self, node: Option<Node<'a>>) -> Lower<Option<u32>> {
        let Some(node) = node else { return Ok(None) };
        let token = self.next(&mut node.children())?;
        let space = match token.text() {
            "\"A\"" => self.module().alloca_space,
            "\"G\"" => self.module().global_space,
            "\"P\"" => self.module().code_space,
            _ => self.number(token)?,
        };
        if space >= 1 << 24 {
            return Err(self.error(token.range(), "an address space must fit in 24 bits"));
        }
        Ok(Some(space))
    }

    pub(super) fn module(&self) -> &'a ModuleFacts {
        module_facts(self.db, self.file)
    }
}
