//! The rowan tree, which gives the text back byte for byte.

use std::iter::Peekable;

use rowan::GreenNodeBuilder;

use crate::{Kind, Lexer, Node, Tree};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LlvmIr {}

impl rowan::Language for LlvmIr {
    type Kind = Kind;

    fn kind_from_raw(raw: rowan::SyntaxKind) -> Kind {
        Kind::ALL[usize::from(raw.0)]
    }

    fn kind_to_raw(kind: Kind) -> rowan::SyntaxKind {
        rowan::SyntaxKind(kind as u16)
    }
}

pub type SyntaxNode = rowan::SyntaxNode<LlvmIr>;
pub type SyntaxToken = rowan::SyntaxToken<LlvmIr>;

impl Tree {
    pub fn lossless(&self) -> SyntaxNode {
        let text = &*self.text;
        let mut weaver =
            Weaver { text, tokens: Lexer::new(text).peekable(), builder: GreenNodeBuilder::new() };
        weaver.node(self.root());
        SyntaxNode::new_root(weaver.builder.finish())
    }
}

/// Puts the tokens that the flat tree leaves out back between its elements.
struct Weaver<'a> {
    text: &'a str,
    tokens: Peekable<Lexer<'a>>,
    builder: GreenNodeBuilder<'static>,
}

impl Weaver<'_> {
    fn tokens_before(&mut self, offset: u32, role: Option<Kind>) {
        while let Some(token) = self.tokens.next_if(|token| token.start < offset) {
            self.builder.token(rowan::SyntaxKind(role.unwrap_or(token.kind) as u16), token.text(self.text));
        }
    }

    /// The parser limits the depth of this recursion.
    fn node(&mut self, node: Node) {
        let (kind, range) = (node.kind(), node.range());
        self.tokens_before(range.start().into(), None);
        if kind.is_token() {
            return self.tokens_before(range.end().into(), Some(kind));
        }
        self.builder.start_node(rowan::SyntaxKind(kind as u16));
        node.children().filter(|child| !child.range().is_empty()).for_each(|child| self.node(child));
        self.tokens_before(range.end().into(), None);
        self.builder.finish_node();
    }
}
