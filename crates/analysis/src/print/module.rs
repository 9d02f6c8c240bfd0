//! A whole module: the text as it was written, without comments, and with some bodies replaced.

use std::collections::BTreeSet;
use std::fmt::Write;

use wavec_ir_syntax::{Kind, Node, ast, quote, quote_name};

use super::rewrite::Rewrite;
use super::types::list;
use crate::db::{self, Db, Item, ItemKind, SourceFile, syntax_root};
use crate::ir::{Body, Inst, Op};

/// What `opt` adds to a module for its `-mtriple` and `-mcpu`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ModuleOptions<'a> {
    pub triple: Option<&'a str>,
    /// For the functions that do not name one.
    pub target_cpu: Option<&'a str>,
}

/// Prints a file without errors. `replacement` may give a function a swept body that derives from its own.
pub fn module<'a>(
    db: &dyn Db,
    file: SourceFile,
    options: &ModuleOptions,
    mut replacement: impl FnMut(Item) -> Option<&'a Body>,
) -> String {
    let mut text = String::new();
    if let Some(triple) = options.triple {
        let _ = writeln!(text, "target triple = {}", quote(triple.as_bytes()));
    }
    let (mut groups, mut declarations) = (CpuGroups::new(db, file, options.target_cpu), BTreeSet::new());
    let mut previous = ItemKind::Property;
    for &item in file.items(db) {
        let (root, kind) = (syntax_root(db, item), item.kind(db));
        let property = root.child(Kind::ModuleProperty).and_then(|node| node.children().next());
        if root.children().next().is_none()
            || (options.triple.is_some() && property.is_some_and(|word| word.text() == "triple"))
        {
            continue;
        }
        let mut rewrite = Rewrite::new(root);
        if let Some(function) = ast::Function::of(root) {
            groups.add_to(item, function.header, &mut rewrite);
            // A body does not know which block a `blockaddress` means, so such a function stays as it is.
            let is_foreign = |inst: &Inst| matches!(inst.op, Op::Foreign(_)) && inst.block.is_none();
            let own = db::body(db, item).filter(|own| !own.insts.values().any(is_foreign));
            let body = replacement(item).filter(|&body| own.is_some_and(|own| own != body));
            super::function::respell(db, item, &mut rewrite);
            if let (Some(body), Some(node)) = (body, function.body) {
                let printed = super::function::Function::new(db, item, body);
                rewrite.replace(node.range(), printed.text());
                for (name, ret, params) in
                    printed.intrinsics().filter(|used| file.global(db, used.0.as_str().into()).is_none())
                {
                    declarations.insert(format!("declare {ret} @{}({})\n", quote_name(&name), list(params)));
                }
            }
        }
        if !text.is_empty() && (kind != previous || kind == ItemKind::Definition) {
            text.push('\n');
        }
        previous = kind;
        text = text + &rewrite.finish() + "\n";
    }
    for section in [declarations.into_iter().collect(), groups.definitions()]
        .iter()
        .filter(|section| !section.is_empty())
    {
        text = text + "\n" + section;
    }
    text
}

/// The attribute groups that hold a function's own attributes and the `target-cpu`.
struct CpuGroups<'a> {
    db: &'a dyn Db,
    cpu: Option<&'a str>,
    first_id: u64,
    contents: rustc_hash::FxHashMap<&'static str, u64>,
}

impl<'a> CpuGroups<'a> {
    fn new(db: &'a dyn Db, file: SourceFile, cpu: Option<&'a str>) -> Self {
        let used =
            file.items(db).iter().flat_map(|&item| syntax_root(db, item).descendants_of(Kind::GroupId));
        let first_id = used.filter_map(Node::id).max().map_or(0, |id| u64::from(id) + 1);
        CpuGroups { db, cpu, first_id, contents: Default::default() }
    }

    fn add_to(&mut self, item: Item, header: Node, rewrite: &mut Rewrite) {
        let (Some(_), Some(signature)) = (self.cpu, db::declaration(self.db, item).signature()) else {
            return;
        };
        let Some(list) = header.children_of(Kind::Attributes).last() else { return };
        if signature.attributes.string("target-cpu").is_some() {
            return;
        }
        let next = self.first_id + self.contents.len() as u64;
        let id = *self.contents.entry(&signature.attributes.get().text).or_insert(next);
        let range = list.range();
        rewrite.replace(range, format!("{}#{id}", if range.is_empty() { " " } else { "" }));
    }

    fn definitions(&self) -> String {
        let mut groups: Vec<_> = self.contents.iter().map(|(text, id)| (id, text)).collect();
        groups.sort_unstable();
        let cpu = quote(self.cpu.unwrap_or_default().as_bytes());
        let line = |(id, text): (&u64, &&str)| {
            let own = format!(" {text}");
            format!("attributes #{id} = {{{} \"target-cpu\"={cpu} }}\n", in_group_spelling(own.trim_end()))
        };
        groups.into_iter().map(line).collect()
    }
}

/// A group spells `align 4` and `alignstack(4)` with `=`.
fn in_group_spelling(text: &str) -> String {
    let mut tokens = wavec_ir_syntax::Lexer::new(text);
    let mut spelt = String::new();
    while let Some(token) = tokens.next() {
        spelt += token.text(text);
        if let word @ ("align" | "alignstack") = token.text(text) {
            let argument: Vec<_> = tokens.by_ref().take(if word == "align" { 2 } else { 3 }).collect();
            spelt = spelt + "=" + argument.get(1).map_or("", |number| number.text(text));
        }
    }
    spelt
}
