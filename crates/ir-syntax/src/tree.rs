//! The flat tree: nodes and meaningful tokens in preorder, in one array.

use std::borrow::Cow;
use std::sync::Arc;

use rowan::TextRange;

use crate::{Kind, ShortText, Word, decimal, name_of, string_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Element {
    pub kind: Kind,
    /// That of its first token.
    pub word: Word,
    pub start: u32,
    pub end: u32,
    /// The number of elements in the subtree, itself included.
    pub size: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub range: TextRange,
    pub message: String,
    /// A keyword that is spelt nearly like the word that was found.
    pub suggestion: Option<&'static str>,
}

/// Punctuation, fixed keywords and comments are not stored: they are the text between the elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tree {
    pub(crate) text: Arc<str>,
    pub(crate) elements: Box<[Element]>,
    pub errors: Vec<SyntaxError>,
}

impl Tree {
    #[inline]
    pub fn root(&self) -> Node<'_> {
        self.node(0)
    }

    /// The node with this [`Node::index`].
    #[inline]
    pub fn node(&self, index: u32) -> Node<'_> {
        Node { element: &self.elements[index as usize], tree: self }
    }
}

/// A node or a token. It fits in two registers.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    element: &'a Element,
    tree: &'a Tree,
}

impl<'a> Node<'a> {
    #[inline]
    pub fn kind(self) -> Kind {
        self.element.kind
    }

    /// The keyword that it starts with.
    #[inline]
    pub fn word(self) -> Word {
        self.element.word
    }

    #[inline]
    pub fn range(self) -> TextRange {
        TextRange::new(self.element.start.into(), self.element.end.into())
    }

    #[inline]
    pub fn text(self) -> &'a str {
        &self.tree.text[self.element.start as usize..self.element.end as usize]
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        &self.tree.text.as_bytes()[self.element.start as usize..self.element.end as usize]
    }

    /// Its text, if that is short.
    #[inline(always)]
    pub fn short_text(self) -> Option<ShortText> {
        ShortText::within(&self.tree.text, self.element.start as usize, self.element.end as usize)
    }

    /// [`Node::name`], if that is short.
    #[inline(always)]
    pub fn short_name(self) -> Option<ShortText> {
        let (start, end) = (self.element.start as usize, self.element.end as usize);
        match self.bytes() {
            [.., b'"' | b':'] => self.short_name_apart(),
            _ => ShortText::within(&self.tree.text, start + 1, end),
        }
    }

    #[inline(never)]
    fn short_name_apart(self) -> Option<ShortText> {
        ShortText::new(&self.name())
    }

    /// A name token without its sigil, quotes and escapes.
    #[inline]
    pub fn name(self) -> Cow<'a, str> {
        name_of(self.text())
    }

    /// A string token without its quotes and escapes.
    pub fn string(self) -> Cow<'a, str> {
        string_of(self.text())
    }

    /// The number in `!7` or `#7`.
    #[inline]
    pub fn id(self) -> Option<u32> {
        decimal(self.bytes().get(1..)?)
    }

    #[inline]
    pub fn children(self) -> Children<'a> {
        Children { elements: &self.subtree()[1..], tree: self.tree }
    }

    #[inline]
    pub fn child(self, kind: Kind) -> Option<Node<'a>> {
        self.children().find(|child| child.kind() == kind)
    }

    #[inline]
    pub fn children_of(self, kind: Kind) -> impl Iterator<Item = Node<'a>> + Clone {
        self.children().filter(move |child| child.kind() == kind)
    }

    /// Itself and all below it that have this kind, in the order of the text.
    pub fn descendants_of(self, kind: Kind) -> impl Iterator<Item = Node<'a>> {
        let found = self.subtree().iter().filter(move |element| element.kind == kind);
        found.map(move |element| Node { element, ..self })
    }

    /// A handle that [`Tree::node`] turns into this node again.
    #[inline]
    pub fn index(self) -> u32 {
        ((std::ptr::from_ref(self.element).addr() - self.tree.elements.as_ptr().addr())
            / size_of::<Element>()) as u32
    }

    #[inline]
    fn subtree(self) -> &'a [Element] {
        let index = self.index() as usize;
        &self.tree.elements[index..index + self.element.size as usize]
    }
}

#[derive(Clone)]
pub struct Children<'a> {
    elements: &'a [Element],
    tree: &'a Tree,
}

impl<'a> Children<'a> {
    #[inline]
    pub fn peek(&self) -> Option<Kind> {
        self.elements.first().map(|element| element.kind)
    }

    /// The next child, if it has this kind.
    #[inline]
    pub fn eat(&mut self, kind: Kind) -> Option<Node<'a>> {
        if self.peek() == Some(kind) { self.next() } else { None }
    }

    /// The next child, if it is a type.
    #[inline]
    pub fn eat_type(&mut self) -> Option<Node<'a>> {
        if self.peek()?.is_type() { self.next() } else { None }
    }
}

impl<'a> Iterator for Children<'a> {
    type Item = Node<'a>;

    #[inline]
    fn next(&mut self) -> Option<Node<'a>> {
        let element = self.elements.first()?;
        self.elements = &self.elements[element.size as usize..];
        Some(Node { element, tree: self.tree })
    }
}
