//! Typed views of the nodes that have several optional parts.

use crate::{Children, Kind, Node, Word};

/// A `define` or a `declare`.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub header: Node<'a>,
    pub body: Option<Node<'a>>,
}

impl<'a> Function<'a> {
    /// The function that an item's tree holds.
    pub fn of(root: Node<'a>) -> Option<Self> {
        let function = root.child(Kind::Function)?;
        Some(Function { header: function.child(Kind::Header)?, body: function.child(Kind::Body) })
    }

    pub fn parameters(self) -> impl Iterator<Item = Node<'a>> {
        self.header.child(Kind::Parameters).into_iter().flat_map(|list| list.children_of(Kind::Parameter))
    }
}

#[derive(Clone)]
pub struct Instruction<'a> {
    pub result: Option<Node<'a>>,
    /// `tail`, `musttail` or `notail`.
    pub tail: Option<Node<'a>>,
    pub opcode: Node<'a>,
    /// The modifiers, the operands and the attachments.
    pub rest: Children<'a>,
}

impl<'a> Instruction<'a> {
    /// `None` if a syntax error comes before the opcode.
    #[inline(always)]
    pub fn of(node: Node<'a>) -> Option<Self> {
        let mut rest = node.children();
        let (result, tail) = (rest.eat(Kind::Definition), rest.eat(Kind::Modifier));
        Some(Instruction { result, tail, opcode: rest.eat(Kind::Opcode)?, rest })
    }
}

/// The operands of a `call`, `invoke` or `callbr`.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub convention: Option<Node<'a>>,
    pub result_attributes: Node<'a>,
    pub space: Option<Node<'a>>,
    /// The result's type, or the whole function type.
    pub ty: Node<'a>,
    pub callee: Node<'a>,
    pub arguments: Node<'a>,
    pub attributes: Node<'a>,
}

impl<'a> Call<'a> {
    /// Takes the call's parts from what follows its opcode.
    #[inline]
    pub fn take(rest: &mut Children<'a>) -> Option<Self> {
        while rest.eat(Kind::Modifier).is_some() {}
        Some(Call {
            convention: rest.eat(Kind::Convention),
            result_attributes: rest.eat(Kind::Attributes)?,
            space: rest.eat(Kind::AddressSpace),
            ty: rest.eat_type()?,
            callee: rest.next()?,
            arguments: rest.eat(Kind::Arguments)?,
            attributes: rest.eat(Kind::Attributes)?,
        })
    }

    pub fn returns_void(self) -> bool {
        let result =
            if self.ty.kind() == Kind::FunctionType { self.ty.children().next() } else { Some(self.ty) };
        result.is_some_and(|ty| ty.kind() == Kind::PrimitiveType && ty.word() == Word::Void)
    }
}

/// `!name !0` on an instruction or a global.
#[derive(Clone, Copy)]
pub struct Attachment<'a> {
    /// Without the `!`.
    pub name: &'a str,
    pub value: Node<'a>,
}

impl<'a> Attachment<'a> {
    #[inline]
    pub fn of(node: Node<'a>) -> Option<Self> {
        let mut parts = (node.kind() == Kind::Attachment).then(|| node.children())?;
        Some(Attachment { name: &parts.next()?.text()[1..], value: parts.next()? })
    }
}
