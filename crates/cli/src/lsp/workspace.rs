//! The open documents and the settings, as the editor's notifications leave them.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use gen_lsp_types::{
    DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams,
    TextDocumentContentChangeEvent as Change, Uri,
};
use lsp_server::Notification;
use rustc_hash::FxHashMap;
use serde_json::{Value, from_value};
use wavec_analysis::db::{self, Database, Db, Item, ItemKind, SourceFile};
use wavec_ir_syntax::{TextRange, TextSize};
use wavec_isa::Target;

use super::background::Built;
use super::positions::{Encoding, Positions};
use crate::explain::Function;
use crate::options::parse_target;

pub const CONFIGURATION: &str = "workspace/didChangeConfiguration";

#[derive(Clone, Copy)]
pub struct Document {
    pub file: SourceFile,
    pub version: i32,
    /// The number of the last notification that changed the document or its target.
    pub revision: u64,
}

pub struct Workspace {
    pub db: Database,
    pub documents: FxHashMap<Uri, Document>,
    /// From the settings or the command line. It overrides what a file names.
    pub target: Option<Target>,
    default_target: Option<Target>,
    encoding: Encoding,
    revision: u64,
    /// The files of closed documents. Salsa never frees an input, so they are used again.
    spare: Vec<SourceFile>,
    unparsed: Vec<Item>,
}

impl Workspace {
    pub fn new(encoding: Encoding, target: Option<Target>) -> Workspace {
        let (db, documents, spare, unparsed) = Default::default();
        Workspace { db, documents, target, default_target: target, encoding, revision: 0, spare, unparsed }
    }

    /// Returns whether the notification is one that changes the workspace.
    pub fn apply(&mut self, Notification { method, params }: Notification) -> Result<bool> {
        let revision = self.revision + 1;
        match method.as_str() {
            "textDocument/didOpen" => {
                let item = from_value::<DidOpenTextDocumentParams>(params)?.text_document;
                check_size(item.text.len())?;
                let unused = self.documents.get(&item.uri).map(|open| open.file).or_else(|| self.spare.pop());
                let file = unused.unwrap_or_else(|| SourceFile::load(&mut self.db, ""));
                file.update(&mut self.db, item.text);
                self.unparsed.extend(file.items(&self.db));
                self.documents.insert(item.uri, Document { file, version: item.version, revision });
            }
            "textDocument/didChange" => {
                let DidChangeTextDocumentParams { text_document, content_changes } = from_value(params)?;
                let uri = text_document.text_document_identifier.uri;
                let file = self.documents.get(&uri).ok_or_else(|| anyhow!("{uri} is not open"))?.file;
                self.change(file, content_changes)?;
                self.documents.insert(uri, Document { file, version: text_document.version, revision });
            }
            "textDocument/didClose" => {
                let uri = from_value::<DidCloseTextDocumentParams>(params)?.text_document.uri;
                if let Some(Document { file, .. }) = self.documents.remove(&uri) {
                    file.update(&mut self.db, "");
                    self.spare.push(file);
                }
            }
            CONFIGURATION if params["settings"]["wavec"].is_object() => {
                self.target = configured_target(&params["settings"]["wavec"], self.default_target)?;
                self.documents.values_mut().for_each(|document| document.revision = revision);
            }
            _ => return Ok(false),
        }
        self.revision = revision;
        Ok(true)
    }

    fn change(&mut self, file: SourceFile, changes: Vec<Change>) -> Result<()> {
        let inserted = changes.iter().map(|change| match change {
            Change::TextDocumentContentChangePartial(change) => change.text.len(),
            Change::TextDocumentContentChangeWholeDocument(change) => change.text.len(),
        });
        check_size(file.text(&self.db).len() + inserted.sum::<usize>())?;
        for change in changes {
            match change {
                Change::TextDocumentContentChangePartial(change) => {
                    let range = Positions::new(&self.db, file, self.encoding).span(change.range);
                    file.edit(&mut self.db, range.into(), &change.text);
                }
                Change::TextDocumentContentChangeWholeDocument(change) => {
                    file.update(&mut self.db, change.text)
                }
            }
        }
        Ok(())
    }

    /// Parses one more item of a newly opened document. Returns false if none is left.
    pub fn parse_ahead(&mut self) -> bool {
        self.unparsed.pop().map(|item| db::syntax(&self.db, item)).is_some()
    }

    pub fn view(&self, uri: &Uri) -> Option<View<'_>> {
        let (uri, &Document { file, revision, .. }) = self.documents.get_key_value(uri)?;
        let positions = Positions::new(&self.db, file, self.encoding);
        Some(View { db: &self.db, uri, file, revision, target: self.target, positions, built: None })
    }
}

fn check_size(bytes: usize) -> Result<()> {
    ensure!(bytes <= SourceFile::MAX_BYTES, "the file has more than {} MiB", SourceFile::MAX_BYTES >> 20);
    Ok(())
}

fn configured_target(settings: &Value, default: Option<Target>) -> Result<Option<Target>> {
    let named = settings["mcpu"].as_str().filter(|name| !name.is_empty());
    let target = named
        .map(parse_target)
        .transpose()
        .map_err(|message| anyhow!("the setting `mcpu`: {message}"))?
        .or(default);
    let Some(lanes) = settings["wave"].as_u64() else { return Ok(target) };
    let target = target.filter(|target| matches!(lanes, 32 | 64) && target.supports_wave_size(lanes as u32));
    let target = target
        .ok_or_else(|| anyhow!("the setting `wave` needs an `mcpu` that has waves of {lanes} lanes"))?;
    Ok(Some(target.with_features(&format!("+wavefrontsize{lanes}"))))
}

/// What a request sees of one document.
pub struct View<'a> {
    pub db: &'a dyn Db,
    pub uri: &'a Uri,
    pub file: SourceFile,
    pub revision: u64,
    pub target: Option<Target>,
    pub positions: Positions<'a>,
    /// The last code that was generated, which may be for an older text.
    pub built: Option<Arc<Built>>,
}

impl<'a> View<'a> {
    pub fn text(&self) -> &'a str {
        self.file.text(self.db)
    }

    /// The item at a position, and the position's offset in it.
    pub fn locate(&self, position: gen_lsp_types::Position) -> Option<(Item, TextSize)> {
        let offset = self.positions.offset(position);
        let item = self.file.item_at(self.db, offset)?;
        Some((item, offset - item.offset(self.db)))
    }

    /// The items that overlap a span of the file, each with the part of it that is in the span.
    pub fn items_in(&self, span: TextRange) -> impl Iterator<Item = (Item, TextRange)> {
        let (db, items) = (self.db, self.file.items(self.db));
        let first = items.partition_point(|item| item.offset(db) <= span.start()).saturating_sub(1);
        items[first..].iter().map_while(move |&item| {
            let whole = TextRange::at(item.offset(db), TextSize::of(item.text(db)));
            Some((item, whole.intersect(span)? - whole.start()))
        })
    }

    /// The protocol's form of a span of an item.
    pub fn range(&self, item: Item, span: TextRange) -> gen_lsp_types::Range {
        self.positions.range(item.in_file(self.db, span))
    }

    /// `None` for anything but a function definition without errors.
    pub fn function(&self, item: Item) -> Option<Function<'a>> {
        (item.kind(self.db) == ItemKind::Definition).then(|| Function::new(self.db, item, self.target))?
    }

    /// The generated code, if it is for the present text.
    pub fn fresh(&self) -> Option<&Built> {
        self.built.as_deref().filter(|built| built.revision == self.revision)
    }
}
