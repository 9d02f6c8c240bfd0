//! Lowers syntax trees to the IR.
#![allow(dead_code)]
use std::sync::Arc;
use crate::db::{Db, Diagnostic, Item, SourceMap};
use crate::ir::*;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Header { pub global: Interned<Global> }
#[derive(Debug, Default)]
pub(crate) struct Lowered { pub body: Option<Arc<Body>>, pub source_map: SourceMap, pub diagnostics: Vec<Diagnostic> }

pub(crate) fn header(_: &dyn Db, _: Item) -> Header { unimplemented!("lowering") }
pub(crate) fn item(_: &dyn Db, _: Item) -> Lowered { unimplemented!("lowering") }
