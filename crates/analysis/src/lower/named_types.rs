//! Resolves all of a file's `%name = type` at once, so that a long chain of them needs no recursion.

use rustc_hash::{FxHashMap, FxHashSet};
use wavec_ir_syntax::{Kind, MAX_NESTING, Node};

use super::{Context, Failed, Lower};
use crate::db::{Db, Diagnostic, Item, ItemKind, SourceFile, syntax, syntax_root};
use crate::ir::{Compound, Interned, Symbol, Type};

const MAX_ALIAS_BYTES: usize = 1 << 14;

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct NamedTypes {
    types: FxHashMap<Symbol, Lower<Type>>,
    pub diagnostics: Vec<(Item, Diagnostic)>,
}

/// A query of its own, so that an edit of one type reaches only its users.
#[salsa::tracked(returns(copy))]
pub(super) fn named_type(db: &dyn Db, file: SourceFile, name: Symbol) -> Option<Lower<Type>> {
    all_named_types(db, file).types.get(&name).copied()
}

#[salsa::tracked]
pub(crate) fn all_named_types(db: &dyn Db, file: SourceFile) -> NamedTypes {
    let items = file.items_of(db, ItemKind::Type);
    let by_name: FxHashMap<Symbol, Item> = items.iter().rev().map(|&item| (item.name(db), item)).collect();
    let (mut result, mut entered, mut heights) =
        (NamedTypes::default(), FxHashSet::default(), FxHashMap::default());
    let mut spellings: FxHashMap<Symbol, usize> = FxHashMap::default();
    let mut stack: Vec<(Symbol, bool)> = items.iter().rev().map(|item| (item.name(db), false)).collect();
    while let Some((name, members_done)) = stack.pop() {
        let Some(&item) = by_name.get(&name) else { continue };
        if !members_done && !entered.insert(name) {
            continue;
        }
        let definition = syntax_root(db, item).child(Kind::TypeDefinition);
        let Some(node) =
            definition.and_then(|node| node.children().nth(1)).filter(|_| syntax(db, item).errors.is_empty())
        else {
            result.types.insert(name, Err(Failed));
            continue;
        };
        if !members_done {
            stack.push((name, true));
            height(node, &mut |member| {
                stack.push((member, false));
                0
            });
            continue;
        }
        let mut recursive = false;
        let height = height(node, &mut |member| {
            recursive |= entered.contains(&member) && !result.types.contains_key(&member);
            heights.get(&member).copied().unwrap_or(0)
        });
        // Only a struct keeps its name. Any other named type is spelt out wherever it is printed.
        let is_struct = matches!(node.kind(), Kind::StructType | Kind::PackedStructType);
        let aliases = node
            .descendants_of(Kind::NamedType)
            .filter_map(|member| spellings.get(&Symbol::from(&*member.name())));
        let spelling = if is_struct { 0 } else { node.text().len() + aliases.sum::<usize>() };
        let mut cx = Context { resolving: Some(&result.types), ..Context::new(db, file) };
        let ty = match node.kind() {
            _ if recursive => Err(cx.error(node.range(), format!("the type `%{name}` contains itself"))),
            _ if height > MAX_NESTING => {
                Err(cx
                    .error(node.range(), format!("this nests deeper than the limit of {MAX_NESTING} levels")))
            }
            _ if spelling > MAX_ALIAS_BYTES => Err(cx.error(
                node.range(),
                format!("spelt out, this type is longer than the limit of {MAX_ALIAS_BYTES} bytes"),
            )),
            Kind::Word => {
                let spelling = format!("%{}", wavec_ir_syntax::quote_name(&name));
                Ok(Type::Compound(Interned::new(Compound::Opaque(spelling.as_str().into()))))
            }
            _ if is_struct => cx.structure(Some(name), node),
            _ => cx.ty(node),
        };
        let diagnostics = cx.diagnostics;
        result.diagnostics.extend(diagnostics.into_iter().map(|diagnostic| (item, diagnostic)));
        heights.insert(name, if ty.is_ok() { height } else { 0 });
        spellings.insert(name, if ty.is_ok() { spelling } else { 0 });
        result.types.insert(name, ty);
    }
    result
}

/// How deep a type nests, given that of each named type which it holds by value.
fn height(node: Node, of_named: &mut impl FnMut(Symbol) -> u32) -> u32 {
    match node.kind() {
        Kind::NamedType => of_named(Symbol::from(&*node.name())),
        Kind::PointerType | Kind::TargetType => 1,
        _ => 1 + node.children().map(|child| height(child, of_named)).max().unwrap_or(0),
    }
}
