//! The analyses of a function as it is written, memoized. An item without blocks has none.

use super::{DomTree, Loops, PostDomTree};
use crate::db::{Db, Item, body};
use crate::ir::Body;
use crate::uniformity::Uniformity;

fn function(db: &dyn Db, item: Item) -> Option<&Body> {
    body(db, item).filter(|body| !body.blocks.is_empty())
}

#[salsa::tracked(returns(as_ref))]
pub fn dominators(db: &dyn Db, item: Item) -> Option<DomTree> {
    function(db, item).map(DomTree::new)
}

#[salsa::tracked(returns(as_ref))]
pub fn post_dominators(db: &dyn Db, item: Item) -> Option<PostDomTree> {
    function(db, item).map(PostDomTree::new)
}

#[salsa::tracked(returns(as_ref))]
pub fn loops(db: &dyn Db, item: Item) -> Option<Loops> {
    Some(Loops::new(function(db, item)?, dominators(db, item)?))
}

#[salsa::tracked(returns(as_ref))]
pub fn cycles(db: &dyn Db, item: Item) -> Option<Loops> {
    Some(Loops::cycles(function(db, item)?, dominators(db, item)?))
}

/// Its causes form the shortest chains. What holds for waves of 64 lanes holds for those of 32.
#[salsa::tracked(returns(as_ref))]
pub fn uniformity(db: &dyn Db, item: Item, wave_size: u32) -> Option<Uniformity> {
    let (dom, loops) = (dominators(db, item)?, loops(db, item)?);
    Some(Uniformity::with_shortest_causes(function(db, item)?, dom, loops, Some(wave_size)))
}
