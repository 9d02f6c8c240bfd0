//! The globals of all files, which definition each name means, and who calls whom.

use rustc_hash::FxHashMap;
use wavec_analysis::db::{Db, Item, declaration};
use wavec_analysis::ir::{Global, GlobalKind, Linkage, Signature, Symbol};

use super::Program;
use super::components::Components;
use super::summary::{Summary, summary};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Node {
    pub item: Item,
    pub global: &'static Global,
    /// The position of its file in the program.
    pub file: usize,
}

impl Node {
    /// The signature, if the node is a function with a body.
    pub fn function(&self) -> Option<&'static Signature> {
        self.global.signature().filter(|_| self.global.defined)
    }

    pub fn is_entry(&self) -> bool {
        self.function().is_some_and(|signature| signature.convention.is_entry())
    }

    /// True for `@llvm.used` and the like, which speak to the compiler.
    pub fn is_special(&self) -> bool {
        self.global.name.starts_with("llvm.") && self.global.linkage == Linkage::Appending
            || self.global.section.is_some_and(|section| &*section == "llvm.metadata")
    }

    /// Of two globals with one name, the higher rank stands for both.
    fn rank(&self) -> u8 {
        match self.global.linkage {
            _ if !self.global.defined => 0,
            Linkage::AvailableExternally => 1,
            Linkage::External => 3,
            _ => 2,
        }
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Symbols {
    /// In the order of the files and their text.
    pub nodes: Vec<Node>,
    shared: FxHashMap<Symbol, usize>,
    local: FxHashMap<(usize, Symbol), usize>,
    /// A local name and its node, or `None` if several globals have the name.
    sole_local: FxHashMap<Symbol, Option<usize>>,
    /// Strong definitions of a name that has one already.
    pub duplicates: Vec<usize>,
}

#[salsa::tracked]
pub(super) fn symbols(db: &dyn Db, program: Program) -> Symbols {
    let mut symbols = Symbols::default();
    for (file, source) in program.files(db).iter().enumerate() {
        for &item in source.globals(db) {
            let (node, index) =
                (Node { item, global: declaration(db, item).get(), file }, symbols.nodes.len());
            symbols.nodes.push(node);
            if node.global.linkage.is_local() {
                symbols.local.insert((file, node.global.name), index);
                symbols
                    .sole_local
                    .entry(node.global.name)
                    .and_modify(|sole| *sole = None)
                    .or_insert(Some(index));
                continue;
            }
            let chosen = symbols.shared.entry(node.global.name).or_insert(index);
            if node.rank() > symbols.nodes[*chosen].rank() {
                *chosen = index;
            } else if *chosen != index && node.rank() == 3 {
                symbols.duplicates.push(index);
            }
        }
    }
    symbols
}

impl Symbols {
    /// What `name` means in `file`. Code inlined from another file may name that file's locals.
    pub fn resolve(&self, file: usize, name: Symbol) -> Option<usize> {
        let visible = self.local.get(&(file, name)).or_else(|| self.shared.get(&name));
        visible.copied().or_else(|| *self.sole_local.get(&name)?)
    }

    /// True if the node's name means this node in every file.
    pub fn is_unambiguous(&self, node: usize) -> bool {
        let name = self.nodes[node].global.name;
        match self.sole_local.get(&name) {
            Some(sole) => *sole == Some(node) && !self.shared.contains_key(&name),
            None => self.shared.get(&name) == Some(&node),
        }
    }

    /// False for a global that gives way to one of the same name in another file.
    pub fn is_chosen(&self, node: usize) -> bool {
        self.resolve(self.nodes[node].file, self.nodes[node].global.name) == Some(node)
    }
}

pub(super) struct CallGraph<'db> {
    pub symbols: &'db Symbols,
    /// One for each node.
    pub summaries: Vec<&'db Summary>,
    /// The node that each reference of a summary means.
    pub references: Vec<Vec<usize>>,
    /// One more than there are nodes: the last stands for any function that a pointer or other code reaches.
    pub callees: Vec<Vec<usize>>,
    pub components: Components,
}

static NO_BODY: Summary = Summary {
    references: Vec::new(),
    calls_indirectly: false,
    inputs: crate::abi::Inputs::empty(),
    may_need_queue: false,
    inline_cost: None,
};

impl<'db> CallGraph<'db> {
    pub fn new(db: &'db dyn Db, program: Program) -> CallGraph<'db> {
        let symbols = symbols(db, program);
        let nodes = &symbols.nodes;
        let of_node = |node: &Node| if node.global.defined { summary(db, node.item) } else { &NO_BODY };
        let summaries: Vec<_> = nodes.iter().map(of_node).collect();
        let any = nodes.len();
        let mut is_reachable_by_pointer: Vec<_> =
            nodes.iter().map(|node| !node.global.linkage.is_local()).collect();
        let (mut references, mut callees) = (Vec::new(), Vec::new());
        for (node, summary) in nodes.iter().zip(&summaries) {
            let resolve =
                |name| symbols.resolve(node.file, name).expect("a verified body names only globals");
            let named: Vec<_> = summary.references.iter().map(|used| resolve(used.global.name)).collect();
            let mut called = Vec::new();
            for (reference, &target) in summary.references.iter().zip(&named) {
                is_reachable_by_pointer[target] |= reference.takes_address && !node.is_special();
                if reference.calls > 0 || matches!(node.global.kind, GlobalKind::Alias(_)) {
                    called.push(target);
                }
            }
            if summary.calls_indirectly || node.global.signature().is_some() && !node.global.defined {
                called.push(any);
            }
            references.push(named);
            callees.push(called);
        }
        let is_callable = |&node: &usize| nodes[node].function().is_some() && !nodes[node].is_entry();
        callees.push((0..any).filter(is_callable).filter(|&node| is_reachable_by_pointer[node]).collect());
        let components = Components::new(&callees);
        CallGraph { symbols, summaries, references, callees, components }
    }
}
