//! Checks and compiles the open documents on a thread of its own, and publishes their diagnostics.

use std::panic::AssertUnwindSafe;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use gen_lsp_types::{PublishDiagnosticsParams, Uri};
use lsp_server::{Message, Notification, Request};
use rustc_hash::FxHashMap;
use salsa::{CancellationToken, Cancelled, Database as _};
use serde_json::json;
use wavec_analysis::db::{Diagnostic, SourceFile};
use wavec_analysis::ir::Symbol;
use wavec_codegen::finish::Code;
use wavec_codegen::link;
use wavec_codegen::module::{self, Format, Program, Settings};
use wavec_isa::Target;

use super::diagnostics;
use super::workspace::{Document, Workspace};
use crate::failure;

/// The pause before a file is checked, which leaves the cores to the requests that follow an edit.
const BREATH: Duration = Duration::from_millis(10);
/// The further pause after which code is generated.
const PAUSE: Duration = Duration::from_millis(60);
/// For a file that names no processor, when the settings name none either.
const ASSUMED_PROCESSOR: &str = "gfx942";

/// The code of a document at one revision.
pub struct Built {
    pub revision: u64,
    pub functions: Vec<BuiltFunction>,
}

pub struct BuiltFunction {
    pub name: Symbol,
    pub code: Arc<Code>,
    pub is_entry: bool,
    /// The registers, memory and occupancy, in one line.
    pub resources: String,
    serial: u64,
}

impl Built {
    pub fn function(&self, name: Symbol) -> Option<&BuiltFunction> {
        self.functions.iter().find(|function| function.name == name)
    }
}

#[derive(Clone, Default)]
struct Shelf(Arc<Mutex<FxHashMap<Uri, Arc<Built>>>>);

impl Shelf {
    fn lock(&self) -> MutexGuard<'_, FxHashMap<Uri, Arc<Built>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Background {
    changes: Sender<Notification>,
    token: CancellationToken,
    shelf: Shelf,
}

impl Background {
    pub fn start(
        workspace: Workspace,
        refreshes_lenses: bool,
        send: impl Fn(Message) + Send + 'static,
    ) -> Result<Self> {
        let ((changes, receiver), shelf) = (mpsc::channel(), Shelf::default());
        let background =
            Background { changes, token: workspace.db.cancellation_token(), shelf: shelf.clone() };
        let (progress, programs) = Default::default();
        let mut worker =
            Worker { workspace, shelf, send: Box::new(send), refreshes_lenses, progress, programs };
        std::thread::Builder::new().stack_size(module::STACK_BYTES).spawn(move || worker.run(&receiver))?;
        Ok(background)
    }

    /// Passes on a change, and cancels the work that it overtakes. Finished functions stay memoized.
    pub fn apply(&self, notification: Notification) {
        _ = self.changes.send(notification);
        self.token.cancel();
    }

    pub fn latest(&self, uri: &Uri) -> Option<Arc<Built>> {
        self.shelf.lock().get(uri).cloned()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.token.cancel();
    }
}

/// The revisions up to which a document is checked and compiled.
#[derive(Clone, Copy, Default)]
struct Progress {
    checked: u64,
    compiled: u64,
    has_errors: bool,
}

struct Worker {
    workspace: Workspace,
    shelf: Shelf,
    send: Box<dyn Fn(Message) + Send>,
    refreshes_lenses: bool,
    progress: FxHashMap<Uri, Progress>,
    programs: FxHashMap<(SourceFile, Option<Target>), Program>,
}

impl Worker {
    fn run(&mut self, changes: &Receiver<Notification>) {
        loop {
            let unchecked = self.newest(|progress| progress.checked);
            let uncompiled = self.newest(|progress| progress.compiled);
            let wait = match (&unchecked, &uncompiled) {
                (Some(_), _) => BREATH,
                (_, Some(_)) => PAUSE,
                _ => Duration::MAX,
            };
            match changes.recv_timeout(wait) {
                Ok(change) => self.apply(change),
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    let compiles = unchecked.is_none();
                    if let Some((uri, document)) = unchecked.or(uncompiled) {
                        self.step(&uri, document, compiles);
                    }
                }
            }
        }
    }

    /// The most recently changed of the documents that are behind.
    fn newest(&self, reached: fn(Progress) -> u64) -> Option<(Uri, Document)> {
        let documents = self.workspace.documents.iter();
        let behind = documents.filter(|(uri, document)| {
            self.progress.get(uri).copied().map(reached) != Some(document.revision)
        });
        behind.max_by_key(|(_, document)| document.revision).map(|(uri, &document)| (uri.clone(), document))
    }

    fn apply(&mut self, change: Notification) {
        // The main thread has applied it without an error.
        _ = self.workspace.apply(change);
        let open = &self.workspace.documents;
        self.shelf.lock().retain(|uri, _| open.contains_key(uri));
        for (uri, _) in self.progress.extract_if(|uri, _| !open.contains_key(uri)) {
            (self.send)(published(uri, None, Vec::new()));
        }
    }

    fn step(&mut self, uri: &Uri, document: Document, compiles: bool) {
        let mut progress = self.progress.get(uri).copied().unwrap_or_default();
        let work =
            || if compiles { self.compile(uri, document) } else { self.check(uri, document, &mut progress) };
        // A fault in wavec is logged, and not retried before the next edit.
        let is_cancelled = failure::guard(|| Ok(Cancelled::catch(AssertUnwindSafe(work)).is_err()));
        if !is_cancelled.unwrap_or(false) {
            progress.checked = document.revision;
            if compiles || progress.has_errors {
                progress.compiled = document.revision;
            }
            self.progress.insert(uri.clone(), progress);
        }
    }

    /// Publishes at once if there are errors or were some. Warnings wait for the compiler, so that they do not flicker.
    fn check(&self, uri: &Uri, document: Document, progress: &mut Progress) {
        let errors = wavec_analysis::db::diagnostics(&self.workspace.db, document.file);
        let is_news = !errors.is_empty() || progress.has_errors || progress.checked == 0;
        let has_errors = !errors.is_empty();
        if is_news {
            self.publish(uri, document, errors);
        }
        progress.has_errors = has_errors;
    }

    fn publish(&self, uri: &Uri, document: Document, mut found: Vec<Diagnostic>) {
        let Some(view) = self.workspace.view(uri) else { return };
        found.extend(diagnostics::divergence_warnings(&view));
        (self.send)(published(uri.clone(), Some(document.version), diagnostics::for_editor(&view, found)));
    }

    fn program(&mut self, file: SourceFile) -> Program {
        let (db, target) = (&self.workspace.db, self.workspace.target);
        let mut for_target = |target: Option<Target>, features: String| {
            let create =
                || Program::create(db, vec![file], Settings { target, features, ..Settings::default() });
            *self.programs.entry((file, target)).or_insert_with(create)
        };
        // The settings override the wave size of a function's attributes too.
        let chosen = for_target(
            target,
            target.map(|target| format!("+wavefrontsize{}", target.wave_size())).unwrap_or_default(),
        );
        match (target, module::platform(db, chosen)) {
            (None, Err(_)) => for_target(Target::new(ASSUMED_PROCESSOR), String::new()),
            _ => chosen,
        }
    }

    fn compile(&mut self, uri: &Uri, document: Document) {
        let program = self.program(document.file);
        let db = &self.workspace.db;
        // One job, since the token cancels only this thread.
        let build = module::build(db, program, Format::Inspected, 1);
        // A problem without a place is one of the target. IR for another machine is not wrong.
        let placed = build.problems.into_iter().filter(|problem| problem.file.is_some());
        let mut found: Vec<Diagnostic> = placed.map(|problem| problem.diagnostic).collect();
        let functions = || build.module.iter().flat_map(link::Module::functions);
        found.extend(functions().filter_map(|(symbol, function)| {
            diagnostics::spill_warning(
                db,
                program,
                document.file,
                symbol.global.name,
                &function.compiled.code,
            )
        }));
        let previous = self.shelf.lock().get(uri).cloned();
        let kept: FxHashMap<u64, &Arc<Code>> =
            previous.iter().flat_map(|built| &built.functions).map(|old| (old.serial, &old.code)).collect();
        let functions = functions().map(|(symbol, function)| {
            let serial = function.compiled.serial;
            let code = kept
                .get(&serial)
                .map_or_else(|| Arc::new(function.compiled.code.clone()), |&code| Arc::clone(code));
            BuiltFunction {
                name: symbol.global.name,
                code,
                is_entry: function.entry.is_some(),
                resources: resources(function),
                serial,
            }
        });
        let built = Built { revision: document.revision, functions: functions.collect() };
        self.shelf.lock().insert(uri.clone(), Arc::new(built));
        self.publish(uri, document, found);
        (self.send)(
            Notification::new(
                "wavec/compiled".to_owned(),
                json!({ "uri": uri, "version": document.version }),
            )
            .into(),
        );
        if self.refreshes_lenses {
            let id = format!("lenses-{}-{}", document.revision, uri);
            (self.send)(Request::new(id.into(), "workspace/codeLens/refresh".to_owned(), ()).into());
        }
    }
}

fn published(uri: Uri, version: Option<i32>, diagnostics: Vec<gen_lsp_types::Diagnostic>) -> Message {
    let params = PublishDiagnosticsParams { uri, version, diagnostics };
    Notification::new("textDocument/publishDiagnostics".to_owned(), params).into()
}

fn resources(function: &link::Function) -> String {
    let (entry, target) = (function.entry.as_ref(), function.compiled.code.target);
    let used = entry.map_or(function.resources, |entry| entry.resources);
    let parts = [
        Some(format!("{}: {} VGPRs", target.name(), used.vgprs)),
        (used.agprs > 0).then(|| format!("{} AGPRs", used.agprs)),
        Some(format!("{} SGPRs", entry.map_or(used.sgprs, link::Entry::total_sgprs))),
        entry.map(|entry| format!("{} B LDS", entry.lds_size)),
        Some(format!("{}{} B scratch", if used.dynamic_stack { "at least " } else { "" }, used.stack)),
        entry.map(|entry| format!("occupancy {} waves/SIMD", entry.occupancy())),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
