//! Finds names in the syntax alone, so that navigation works in a function with errors.

use rustc_hash::FxHashMap;
use wavec_analysis::db::{self, Db, Item, Namespace, SourceFile, SourceMap, syntax_root};
use wavec_analysis::ir::{BlockId, Symbol, Value};
use wavec_ir_syntax::{Kind, Node, TextRange, TextSize, ast, name_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The values and blocks of this function.
    Local(Item),
    Metadata,
    Module(Namespace),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    pub scope: Scope,
    pub text: String,
}

/// A token that names something.
#[derive(Clone, Copy)]
pub struct Mention<'a> {
    pub item: Item,
    pub token: Node<'a>,
    pub scope: Scope,
    pub defines: bool,
}

impl<'a> Mention<'a> {
    fn new(item: Item, parent: Node<'a>, token: Node<'a>) -> Option<Self> {
        let is_first = parent.range().start() == token.range().start();
        let (scope, defines) = match (token.kind(), parent.kind()) {
            (Kind::Definition, _) | (Kind::Label, Kind::Body) => (Scope::Local(item), true),
            // The block of a `blockaddress` may be another function's.
            (Kind::Local, Kind::ConstantExpression) => return None,
            (Kind::Local | Kind::BlockName, _) => (Scope::Local(item), false),
            (Kind::Global, parent) => (
                Scope::Module(Namespace::Global),
                parent == Kind::Header || (parent == Kind::Variable && is_first),
            ),
            (Kind::NamedType, parent) => {
                (Scope::Module(Namespace::Type), parent == Kind::TypeDefinition && is_first)
            }
            (Kind::GroupId, parent) => (Scope::Module(Namespace::Attributes), parent == Kind::AttributeGroup),
            (Kind::Comdat, parent) => (Scope::Module(Namespace::Comdat), parent == Kind::ComdatDefinition),
            (Kind::MetadataId, parent) => (Scope::Metadata, parent == Kind::MetadataDefinition),
            _ => return None,
        };
        Some(Mention { item, token, scope, defines })
    }

    pub fn at(db: &'a dyn Db, item: Item, offset: TextSize) -> Option<Self> {
        let [.., parent, token] = path_to(syntax_root(db, item), offset)[..] else { return None };
        Mention::new(item, parent, token)
    }

    pub fn name(&self) -> Name {
        Name { scope: self.scope, text: self.token.name().into_owned() }
    }

    /// The name without its sigil or colon.
    pub fn bare_span(&self) -> TextRange {
        let (span, one) = (self.token.range(), TextSize::new(1));
        match self.token.kind() {
            Kind::Label => TextRange::new(span.start(), span.end() - one),
            _ => TextRange::new(span.start() + one, span.end()),
        }
    }
}

/// The nodes from `root` down to the one at `offset`. A cursor just after a token still means it.
pub fn path_to<'a>(root: Node<'a>, offset: TextSize) -> Vec<Node<'a>> {
    let below = |node: &Node<'a>| {
        let touching = node.children().take_while(|child| child.range().start() <= offset);
        touching.filter(|child| !child.range().is_empty() && offset <= child.range().end()).last()
    };
    std::iter::successors(Some(root), below).collect()
}

impl Name {
    /// The mentions in one item, in the order of the text.
    pub fn mentions_in<'a>(&self, db: &'a dyn Db, item: Item) -> Vec<Mention<'a>> {
        fn visit<'a>(name: &Name, item: Item, parent: Node<'a>, found: &mut Vec<Mention<'a>>) {
            for child in parent.children() {
                match Mention::new(item, parent, child) {
                    Some(mention) if mention.scope == name.scope && child.name() == name.text => {
                        found.push(mention)
                    }
                    None if !child.kind().is_token() => visit(name, item, child, found),
                    _ => {}
                }
            }
        }
        let mut found = Vec::new();
        visit(self, item, syntax_root(db, item), &mut found);
        found
    }

    pub fn mentions<'a>(&self, db: &'a dyn Db, file: SourceFile) -> Vec<Mention<'a>> {
        let sigil = match self.scope {
            Scope::Local(item) => return self.mentions_in(db, item),
            Scope::Metadata => '!',
            Scope::Module(Namespace::Global) => '@',
            Scope::Module(Namespace::Attributes) => '#',
            Scope::Module(Namespace::Comdat) => '$',
            Scope::Module(_) => '%',
        };
        // Searching the text is far quicker than walking a tree. Any quoted name may hide this one.
        let spellings = [format!("{sigil}{}", self.text), format!("{sigil}\"")];
        let items = file
            .items(db)
            .iter()
            .filter(|item| spellings.iter().any(|spelling| item.text(db).contains(spelling)));
        items.flat_map(|&item| self.mentions_in(db, item)).collect()
    }

    pub fn definition<'a>(&self, db: &'a dyn Db, file: SourceFile) -> Option<Mention<'a>> {
        let item = match self.scope {
            Scope::Local(item) => item,
            Scope::Metadata => db::metadata_definition(db, file, self.text.parse().ok()?)?.0,
            Scope::Module(namespace) => file.lookup(db, namespace, Symbol::find(&self.text)?)?,
        };
        self.mentions_in(db, item).into_iter().find(|mention| mention.defines)
    }
}

/// An item's own node, without the comments after it, and the token that names it.
pub fn item_parts(db: &dyn Db, item: Item) -> Option<(Node<'_>, Node<'_>)> {
    let root = syntax_root(db, item);
    let node = root.children().next()?;
    let name = match ast::Function::of(root) {
        Some(function) => function.header.child(Kind::Global),
        None => node.children().next(),
    };
    Some((node, name?))
}

#[derive(Clone, Copy)]
pub enum Local {
    Value(Value),
    Block(BlockId),
}

/// What the local names of a function stand for, the implied numbers too.
pub fn locals(map: &SourceMap, text: &str) -> FxHashMap<String, Local> {
    let values = map.values().filter_map(|value| Some((map.value_name(text, value)?, Local::Value(value))));
    let blocks = map.blocks().filter_map(|block| Some((map.block_name(text, block)?, Local::Block(block))));
    let plain =
        |name: String| if name.starts_with('"') { name_of(&format!("%{name}")).into_owned() } else { name };
    values.chain(blocks).map(|(name, local)| (plain(name), local)).collect()
}
