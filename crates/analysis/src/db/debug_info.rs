//! Where in its source an instruction came from, by its `!dbg`.

use wavec_ir_syntax::{Kind, Node};

use super::metadata::defined_node;
use super::{Db, Item, source_map};
use crate::ir::{Dense, Value};

/// A chain of inlined calls may be a cycle in a damaged file.
const MOST_CALLERS: usize = 64;

/// A place in the source that the IR was compiled from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DebugLocation {
    pub file: Option<String>,
    /// 0 for code that stands for several lines.
    pub line: u32,
}

fn field<'a>(record: Node<'a>, name: &str) -> Option<Node<'a>> {
    let mut fields = record.children_of(Kind::Field).map(Node::children);
    fields.find_map(|mut parts| parts.next().filter(|label| label.name() == name).and(parts.next()))
}

/// The instruction's own location, then those of the calls through which the front end inlined it.
pub fn debug_locations(db: &dyn Db, item: Item, value: Value) -> impl Iterator<Item = DebugLocation> {
    let file = item.file(db);
    let follow = move |record, name| defined_node(db, file, field(record, name)?.id()?);
    let own =
        source_map(db, item).values.get(value.index()).and_then(|it| defined_node(db, file, it.location?));
    let chain = std::iter::successors(own, move |&location| follow(location, "inlinedAt"));
    chain.take(MOST_CALLERS).map(move |location| {
        let source = follow(location, "scope").and_then(|scope| field(follow(scope, "file")?, "filename"));
        DebugLocation {
            file: source.map(|name| name.string().into_owned()),
            line: field(location, "line").and_then(|token| token.text().parse().ok()).unwrap_or(0),
        }
    })
}
