//! What a module says about its target.

use wavec_ir_syntax::Kind;

use super::{Db, Item, ItemKind, SourceFile, syntax_root};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ModuleFacts {
    pub triple: Option<String>,
    pub data_layout: Option<String>,
    /// The address spaces that the data layout gives to allocas, globals and code.
    pub alloca_space: u32,
    pub global_space: u32,
    pub code_space: u32,
    pub source_filename: Option<String>,
    /// The `module asm` lines, each with its item.
    pub assembly: Vec<(Item, String)>,
}

#[salsa::tracked]
pub fn module_facts(db: &dyn Db, file: SourceFile) -> ModuleFacts {
    let mut facts = ModuleFacts::default();
    for &item in file.items_of(db, ItemKind::Property) {
        let Some(mut parts) = syntax_root(db, item).child(Kind::ModuleProperty).map(|node| node.children())
        else {
            continue;
        };
        let (Some(name), Some(value)) = (parts.next(), parts.next()) else { continue };
        let value = value.string().into_owned();
        match name.text() {
            "triple" => facts.triple = Some(value),
            "datalayout" => facts.data_layout = Some(value),
            "source_filename" => facts.source_filename = Some(value),
            _ => facts.assembly.push((item, value)),
        }
    }
    let parts = facts.data_layout.iter().flat_map(|layout| layout.split('-'));
    for (letter, space) in parts.filter_map(|part| Some((part.get(..1)?, part[1..].parse().ok()?))) {
        match letter {
            "A" => facts.alloca_space = space,
            "G" => facts.global_space = space,
            "P" => facts.code_space = space,
            _ => {}
        }
    }
    facts
}
