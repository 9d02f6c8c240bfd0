//! The flat tree: nodes and meaningful tokens in preorder, in one array.

use std::borrow::Cow;

use rowan::TextRange;

use crate::{Kind, name_of, string_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Element {
    pub kind: Kind,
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
    pub(crate) elements: Box<[Element]>,
    pub errors: Vec<SyntaxError>,
}

impl Tree {
    /// `text` is the text that was parsed.
    pub fn root<'a>(&'a self, text: &'a str) -> Node<'a> {
        Node { elements: &self.elements, text }
    }
}

/// A node or a token.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    /// The subtree; never empty.
    elements: &'a [Element],
    text: &'a str,
}

impl<'a> Node<'a> {
    #[inline]
    pub fn kind(self) -> Kind {
        self.elements[0].kind
    }

    #[inline]
    pub fn range(self) -> TextRange {
        TextRange::new(self.elements[0].start.into(), self.elements[0].end.into())
    }

    #[inline]
    pub fn text(self) -> &'a str {
        &self.text[self.elements[0].start as usize..self.elements[0].end as usize]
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
        self.text().get(1..)?.parse().ok()
    }

    #[inline]
    pub fn children(self) -> Children<'a> {
        Children { elements: &self.elements[1..], text: self.text }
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
        let found = self.elements.iter().enumerate().filter(move |(_, element)| element.kind == kind);
        found.map(move |(index, element)| Node {
            elements: &self.elements[index..][..element.size as usize],
            ..self
        })
    }

    /// A handle that [`Node::descendant`] on `root` turns into this node again.
    pub fn index_in(self, root: Node) -> u32 {
        ((self.elements.as_ptr().addr() - root.elements.as_ptr().addr()) / size_of::<Element>()) as u32
    }

    pub fn descendant(self, index: u32) -> Node<'a> {
        let elements = &self.elements[index as usize..];
        Node { elements: &elements[..elements[0].size as usize], ..self }
    }
}

#[derive(Clone)]
pub struct Children<'a> {
    elements: &'a [Element],
    text: &'a str,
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
        let (elements, rest) = self.elements.split_at(self.elements.first()?.size as usize);
        self.elements = rest;
        Some(Node { elements, text: self.text })
    }
}
