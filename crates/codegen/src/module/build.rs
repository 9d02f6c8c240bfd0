//! Compiles what the program's exports reach, and collects it for the link.

use rustc_hash::{FxHashMap, FxHashSet};
use wavec_analysis::db::{
    Database, Db, Diagnostic, Item, ItemKind, SourceFile, TextRange, attachments, body, diagnostics,
    item_diagnostics, module_facts, name_span, origin_span,
};
use wavec_analysis::ir::{CallingConvention, GlobalKind, Linkage, Origin, Symbol};
use wavec_analysis::print;

use super::call_graph::{Node, Symbols, symbols};
use super::code::compile_ahead;
use super::lds::is_lds;
use super::parallel::{in_parallel, prefetch};
use super::plan::plan;
use super::queries::{kernel_arguments, printf_formats, variable_data};
use super::tuning::written_loops;
use super::{Failure, Platform, Program, machine_code, optimized_body, platform, resources, setup};
use crate::context::Os;
use crate::link::{Content, Entry, Function, Module, ObjectSymbol, Resources};

const MAX_ALIAS_CHAIN: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Ready to load: every function that is called must be there.
    Linked,
    Relocatable,
    /// For its figures: those of [`Format::Linked`], though called functions may be missing.
    Inspected,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// `None` if the problem has no place, and the diagnostic's span no meaning.
    pub file: Option<SourceFile>,
    pub diagnostic: Diagnostic,
    /// A fault in wavec, not in its input.
    pub is_internal: bool,
}

impl Problem {
    fn without_place(message: impl Into<String>) -> Problem {
        Problem {
            file: None,
            diagnostic: Diagnostic::error(TextRange::default(), message),
            is_internal: false,
        }
    }
}

pub struct Build<'db> {
    pub problems: Vec<Problem>,
    /// `None` if any problem is an error.
    pub module: Option<Module<'db>>,
}

/// Parses and verifies files on `jobs` threads, or with 0 on all cores.
pub fn check(db: &Database, files: &[SourceFile], jobs: usize) -> Vec<Problem> {
    let globals: Vec<_> = files.iter().flat_map(|file| file.globals(db)).copied().collect();
    prefetch(db, jobs, &globals, |db, item| _ = item_diagnostics(db, item));
    let of_file = |&file| {
        let problem = move |diagnostic| Problem { file: Some(file), diagnostic, is_internal: false };
        diagnostics(db, file).into_iter().map(problem)
    };
    files.iter().flat_map(of_file).collect()
}

fn has_errors(problems: &[Problem]) -> bool {
    problems.iter().any(|problem| problem.diagnostic.is_error())
}

/// The platform, if the program is fit to compile.
fn prepare(db: &Database, program: Program, jobs: usize) -> (Option<Platform>, Vec<Problem>) {
    let mut problems = check(db, program.files(db), jobs);
    if has_errors(&problems) {
        return (None, problems);
    }
    let platform =
        platform(db, program).as_ref().map_err(|message| problems.push(Problem::without_place(message)));
    let platform = platform.ok().copied();
    for request in &program.settings(db).options.loop_unroll {
        let functions = program.files(db).iter().filter_map(|file| file.global(db, request.function));
        if functions
            .map(|function| written_loops(db, function).len())
            .all(|count| count < request.number as usize)
        {
            problems.push(Problem::without_place(format!(
                "no function `@{}` has a loop {}",
                request.function, request.number
            )));
        }
    }
    (platform, problems)
}

/// The first file as IR text, with its functions optimized.
pub fn optimized_text(db: &Database, program: Program, jobs: usize) -> (String, Vec<Problem>) {
    let (platform, mut problems) = prepare(db, program, jobs);
    let (Some(_), Some(&file)) = (platform, program.files(db).first()) else {
        return (String::new(), problems);
    };
    let functions: Vec<_> = file.items_where(db, |kind| kind == ItemKind::Definition).collect();
    prefetch(db, jobs, &functions, |db, item| _ = optimized_body(db, program, item));
    let symbols = symbols(db, program);
    let mut linker = Linker { db, program, symbols, problems: &mut problems };
    let mut bodies = FxHashMap::default();
    for node in symbols.nodes.iter().filter(|node| node.file == 0 && node.function().is_some()) {
        match optimized_body(db, program, node.item) {
            Ok(body) => _ = bodies.insert(node.item, body),
            Err(failure) => linker.fail(node, failure),
        }
    }
    (print::module(db, file, &print::ModuleOptions::default(), |item| bodies.get(&item).copied()), problems)
}

pub fn build(db: &Database, program: Program, format: Format, jobs: usize) -> Build<'_> {
    let (platform, problems) = prepare(db, program, jobs);
    let mut build = Build { problems, module: None };
    let Some(platform) = platform else { return build };
    let mut linker = Linker { db, program, symbols: symbols(db, program), problems: &mut build.problems };
    linker.refuse_module_features();
    let (nodes, mut symbols) = linker.collect(jobs);
    if !has_errors(linker.problems) {
        linker.check_references(&nodes, &symbols, format);
        linker.describe_functions(&nodes, &mut symbols, format);
    }
    if !has_errors(&build.problems) {
        build.module = Some(Module { platform, symbols, printf_formats: printf_formats(db, program) });
    }
    build
}

struct Linker<'db, 'a> {
    db: &'db Database,
    program: Program,
    symbols: &'db Symbols,
    problems: &'a mut Vec<Problem>,
}

impl<'db> Linker<'db, '_> {
    fn report(&mut self, node: &Node, origin: Option<Origin>, make: impl FnOnce(TextRange) -> Diagnostic) {
        let db: &dyn Db = self.db;
        let locate = |origin: Origin| {
            let file = self.symbols.nodes[self.symbols.resolve(node.file, origin.function)?].item.file(db);
            Some((file, origin_span(db, file, origin)?))
        };
        let (file, span) =
            origin.and_then(locate).unwrap_or_else(|| (node.item.file(db), name_span(db, node.item)));
        self.problems.push(Problem { file: Some(file), diagnostic: make(span), is_internal: false });
    }

    fn error(&mut self, node: &Node, message: impl Into<String>) {
        self.report(node, None, |span| Diagnostic::error(span, message));
    }

    fn refuse_module_features(&mut self) {
        let (db, symbols) = (self.db, self.symbols);
        for &file in self.program.files(db) {
            for (item, _) in
                module_facts(db, file).assembly.iter().filter(|(_, text)| !text.trim().is_empty())
            {
                let span = item.in_file(db, TextRange::up_to((item.text(db).trim_end().len() as u32).into()));
                let diagnostic = Diagnostic::error(span, "module-level assembly is not supported");
                self.problems.push(Problem { file: Some(file), diagnostic, is_internal: false });
            }
        }
        for &duplicate in &symbols.duplicates {
            let node = &symbols.nodes[duplicate];
            self.error(node, format!("`@{}` is defined in an earlier file too", node.global.name));
        }
        for node in symbols.nodes.iter().filter(|node| node.global.linkage == Linkage::Appending) {
            let is_empty = matches!(node.global.kind, GlobalKind::Variable { ty, .. } if ty.members() == 0);
            if matches!(&*node.global.name, "llvm.global_ctors" | "llvm.global_dtors") && !is_empty {
                self.error(node, "global constructors and destructors are not supported");
            }
        }
        for node in symbols.nodes.iter().filter(|node| is_lds(node.global) && node.global.defined) {
            let is_undefined = |body: &wavec_analysis::ir::Body| {
                body.initializer.is_none_or(|value| body.is_undefined(value))
            };
            if !body(db, node.item).is_none_or(is_undefined) {
                self.error(node, "an LDS variable cannot have an initial value; use `poison` or `undef`");
            }
        }
    }

    /// The reachable nodes in the order of the text, each with its symbol.
    fn collect(&mut self, jobs: usize) -> (Vec<usize>, Vec<ObjectSymbol<'db>>) {
        let (db, program, nodes) = (self.db, self.program, &self.symbols.nodes);
        let mut found = Vec::new();
        let mut seen = vec![false; nodes.len()];
        let mut frontier = plan(db, program).roots.clone();
        while !frontier.is_empty() {
            frontier.retain(|&node| !std::mem::replace(&mut seen[node], true));
            let items = frontier.iter().map(|&node| nodes[node].item);
            let functions: Vec<_> = items.filter(|item| item.kind(db) == ItemKind::Definition).collect();
            let compile = |db: &Database, items: &[Item]| compile_ahead(db, program, items);
            if !in_parallel(db, jobs, &functions, compile) {
                compile(db, &functions);
            }
            for node in std::mem::take(&mut frontier) {
                let symbol = self.symbol(&nodes[node]);
                frontier.extend(symbol.references.iter().flatten());
                found.push((node, symbol));
            }
        }
        found.sort_unstable_by_key(|entry| entry.0);
        let (order, mut symbols): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let mut names: FxHashSet<_> =
            symbols.iter().filter(|symbol| !symbol.is_local()).map(|symbol| symbol.name).collect();
        for (index, symbol) in symbols.iter_mut().enumerate() {
            symbol
                .references
                .iter_mut()
                .flatten()
                .for_each(|node| *node = order.partition_point(|other| other < node));
            // Locals of different files may share a name.
            while symbol.is_local() && !names.insert(symbol.name) {
                symbol.name = Symbol::from(&*format!("{}.{index}", symbol.name));
            }
        }
        (order, symbols)
    }

    /// The symbol's references are still nodes.
    fn symbol(&mut self, node: &Node) -> ObjectSymbol<'db> {
        let content = self.content(node).unwrap_or(Content::Undefined);
        let references = content.referenced().map(|name| self.symbols.resolve(node.file, name)).collect();
        ObjectSymbol { name: node.global.name, global: node.global, item: node.item, content, references }
    }

    fn content(&mut self, node: &Node) -> Option<Content<'db>> {
        let (db, global) = (self.db, node.global);
        if !global.defined {
            return None;
        }
        if global.signature().is_none() {
            let data =
                variable_data(db, node.item).as_ref().map_err(|message| self.error(node, message)).ok()?;
            return Some(if matches!(global.kind, GlobalKind::Alias(_)) {
                Content::Alias(data)
            } else {
                Content::Variable(data)
            });
        }
        let compiled = machine_code(db, self.program, node.item)
            .as_ref()
            .map_err(|failure| self.fail(node, failure))
            .ok()?;
        for warning in &compiled.warnings {
            self.report(node, warning.origin, |span| Diagnostic::warning(span, &warning.message));
        }
        Some(Content::Function(Function { compiled, resources: Resources::default(), entry: None }))
    }

    fn fail(&mut self, node: &Node, failure: &Failure) {
        match failure {
            Failure::Unsupported(error) => {
                self.report(node, error.origin, |span| Diagnostic::error(span, &error.message))
            }
            Failure::Internal(message) => {
                self.error(node, format!("internal compiler error in `@{}`: {message}", node.global.name));
                self.problems.last_mut().into_iter().for_each(|problem| problem.is_internal = true);
            }
        }
    }

    fn check_references(&mut self, nodes: &[usize], symbols: &[ObjectSymbol], format: Format) {
        let all = &self.symbols.nodes;
        for (&node, symbol) in nodes.iter().zip(symbols) {
            let node = &all[node];
            let is_relative = |index: usize| matches!(&symbol.content, Content::Function(function) if function.is_relative(index));
            let aliasee = |symbol: &&ObjectSymbol| match symbol.content {
                Content::Alias(_) => Some(&symbols[(*symbol.references.first()?)?]),
                _ => None,
            };
            if std::iter::successors(Some(symbol), aliasee).nth(MAX_ALIAS_CHAIN + 1).is_some() {
                self.error(
                    node,
                    format!("the alias is in a cycle, or in a chain of more than {MAX_ALIAS_CHAIN}"),
                );
            }
            let mut reported = FxHashSet::default();
            for (index, target) in
                symbol.references.iter().enumerate().filter_map(|(i, to)| Some((i, &symbols[(*to)?])))
            {
                let (name, is_undefined) = (target.name, matches!(target.content, Content::Undefined));
                let is_function =
                    target.global.signature().is_some() && target.global.linkage != Linkage::ExternWeak;
                let fault = match &symbol.content {
                    _ if is_lds(target.global) => "is in LDS, so it has no address outside a kernel",
                    Content::Alias(_) if is_undefined => {
                        "must be a function or variable that is defined here"
                    }
                    _ if is_undefined && format == Format::Linked && (is_function || is_relative(index)) => {
                        "is not defined; add the file that defines it, or link later with `--emit obj`"
                    }
                    _ => continue,
                };
                if reported.insert(name) {
                    let origin = symbol.content.origin_of_reference(index);
                    self.report(node, origin, |span| Diagnostic::error(span, format!("`@{name}` {fault}")));
                }
            }
        }
    }

    /// Fills in each function's resources, and each entry point's description.
    fn describe_functions(&mut self, nodes: &[usize], symbols: &mut [ObjectSymbol<'db>], format: Format) {
        let (db, program, all) = (self.db, self.program, &self.symbols.nodes);
        let position = |node: usize| nodes.binary_search(&node).ok();
        let any = symbols.len();
        let mut own = vec![Resources::default(); any + 1];
        let mut callees = vec![Vec::new(); any + 1];
        callees[any] = plan(db, program).indirect_callees.iter().copied().filter_map(position).collect();
        own[any].calls_outside = format == Format::Relocatable;
        for (index, symbol) in symbols.iter().enumerate() {
            let node = &all[nodes[index]];
            match &symbol.content {
                Content::Function(Function { compiled, .. }) => {
                    own[index] = Resources::from(compiled.code.usage);
                    let resolve = |&name| position(self.symbols.resolve(node.file, name)?);
                    callees[index].extend(compiled.callees.iter().filter_map(resolve));
                    callees[index].extend(compiled.calls_indirectly.then_some(any));
                    for callee in callees[index].iter().filter_map(|&callee| symbols.get(callee)) {
                        if matches!(&callee.content, Content::Function(f) if f.wave_size() != compiled.code.target.wave_size())
                        {
                            self.error(
                                node,
                                format!(
                                    "this function calls `@{}`, which has another wave size",
                                    callee.name
                                ),
                            );
                        }
                    }
                }
                Content::Alias(_) => callees[index].extend(symbol.references.iter().flatten()),
                Content::Undefined | Content::Variable(_) => callees[index].push(any),
            }
        }
        for ((symbol, &node), resources) in
            symbols.iter_mut().zip(nodes).zip(resources::with_callees(&own, &callees))
        {
            let (Content::Function(function), node) = (&mut symbol.content, &all[node]) else { continue };
            function.resources = resources;
            let (Some(layout), Some(signature)) = (&function.compiled.entry, node.function()) else {
                continue;
            };
            let Some(context) = setup(db, program, node.item).map(|setup| &setup.context) else { continue };
            let is_described = signature.convention == CallingConvention::Kernel && context.os == Os::Hsa;
            let arguments = if is_described { kernel_arguments(db, program, node.item) } else { None };
            let entry = Entry::new(signature, context, layout, function.compiled, resources, arguments);
            let kernel_id =
                || attachments(db, node.item).iter().find(|(name, _)| &**name == "llvm.amdgcn.lds.kernel.id");
            if !function.compiled.callees.is_empty()
                && kernel_id().is_some_and(|(_, id)| id.operands().iter().any(|id| id.as_int() != Some(0)))
            {
                self.error(
                    node,
                    "LDS address tables from LLVM's `amdgpu-lower-module-lds` are not supported",
                );
            }
            match entry {
                Ok(entry) => function.entry = Some(entry),
                Err(message) => self.error(node, message),
            }
        }
    }
}
