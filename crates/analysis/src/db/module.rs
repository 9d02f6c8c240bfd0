//! What a module says about its target.

use wavec_ir_syntax::Kind;

use super::{Db, Item, ItemKind, SourceFile, syntax_root};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ModuleFacts {
    pub triple: Option<String>,
    pub data_layout: Option<String>,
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
    facts
}
