//! `wavec lsp`: the language server.
//!
//! This thread answers requests from a database that never generates code. A [`background`] thread
//! applies the same edits to a database of its own, so that a keystroke never waits for the compiler.

mod assembly;
mod background;
mod completion;
mod diagnostics;
mod divergence;
mod hover;
mod names;
mod navigation;
mod outline;
mod positions;
#[cfg(test)]
mod tests;
mod workspace;

use std::collections::VecDeque;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use gen_lsp_types::{MessageType, TextDocumentSyncKind, Uri};
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, RequestId, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};
use wavec_isa::Target;

use self::background::Background;
use self::positions::Encoding;
use self::workspace::{View, Workspace};
use crate::{failure, options};

const EXAMPLES: &str = "\
Examples:
  wavec lsp --mcpu gfx1100     The command for an editor to start";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The GPU, unless the editor's settings name one [default: the one that each file names]
    #[arg(long, value_name = "CPU", value_parser = options::parse_target)]
    mcpu: Option<Target>,
    /// Some editors pass this. There is no other transport
    #[arg(long, hide = true)]
    stdio: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (connection, threads) = Connection::stdio();
    let status = serve(connection, args.mcpu)?;
    threads.join().context("the connection to the editor broke")?;
    Ok(status)
}

fn capabilities(encoding: Encoding) -> Value {
    json!({
        "positionEncoding": encoding.name(),
        "textDocumentSync": { "openClose": true, "change": TextDocumentSyncKind::Incremental },
        "hoverProvider": true,
        "definitionProvider": true,
        "referencesProvider": true,
        "documentHighlightProvider": true,
        "renameProvider": { "prepareProvider": true },
        "documentSymbolProvider": true,
        "foldingRangeProvider": true,
        "selectionRangeProvider": true,
        "completionProvider": { "triggerCharacters": ["%", "@", "."] },
        "signatureHelpProvider": { "triggerCharacters": ["(", ","] },
        "inlayHintProvider": true,
        "codeLensProvider": {},
        "semanticTokensProvider": { "legend": divergence::legend(), "range": true, "full": true },
    })
}

fn serve(connection: Connection, default_target: Option<Target>) -> Result<ExitCode> {
    let (id, params) = connection.initialize_start()?;
    let encoding = Encoding::negotiate(&params["capabilities"]);
    let info = json!({ "name": "wavec", "version": env!("CARGO_PKG_VERSION") });
    connection
        .initialize_finish(id, json!({ "capabilities": capabilities(encoding), "serverInfo": info }))?;

    let sender = connection.sender.clone();
    let refreshes_lenses = params["capabilities"]["workspace"]["codeLens"]["refreshSupport"] == true;
    let send = move |message| _ = sender.send(message);
    let background = Background::start(Workspace::new(encoding, default_target), refreshes_lenses, send)?;
    let mut server = Server { workspace: Workspace::new(encoding, default_target), background, connection };
    let settings = json!({ "settings": { "wavec": params["initializationOptions"] } });
    server.notify(Notification::new(workspace::CONFIGURATION.to_owned(), settings));
    server.run()
}

struct Server {
    workspace: Workspace,
    background: Background,
    connection: Connection,
}

impl Server {
    fn run(&mut self) -> Result<ExitCode> {
        let (mut queue, mut is_shut_down) = (VecDeque::new(), false);
        loop {
            while queue.is_empty() && self.connection.receiver.is_empty() && self.workspace.parse_ahead() {}
            if queue.is_empty() {
                queue.extend(self.connection.receiver.recv());
            }
            queue.extend(self.connection.receiver.try_iter());
            let response = match queue.pop_front() {
                None => return Ok(ExitCode::FAILURE),
                Some(Message::Notification(notification)) if notification.method == "exit" => {
                    return Ok(if is_shut_down { ExitCode::SUCCESS } else { ExitCode::FAILURE });
                }
                Some(Message::Notification(notification)) => {
                    self.notify(notification);
                    continue;
                }
                Some(Message::Response(_)) => continue,
                Some(Message::Request(request)) if is_shut_down => {
                    refusal(request.id, ErrorCode::InvalidRequest, "the server is shut down")
                }
                Some(Message::Request(request)) if request.method == "shutdown" => {
                    is_shut_down = true;
                    Response::new_ok(request.id, ())
                }
                Some(Message::Request(request)) if queue.iter().any(|later| cancels(later, &request.id)) => {
                    refusal(request.id, ErrorCode::RequestCanceled, "cancelled")
                }
                Some(Message::Request(request)) => self.respond(request),
            };
            self.connection.sender.send(response.into())?;
        }
    }

    fn notify(&mut self, notification: Notification) {
        match failure::guard(|| self.workspace.apply(notification.clone())) {
            Ok(true) => self.background.apply(notification),
            Ok(false) => {}
            Err(error) => {
                let warning = json!({ "type": MessageType::Warning, "message": format!("wavec: {error:#}") });
                _ = self
                    .connection
                    .sender
                    .send(Notification::new("window/showMessage".to_owned(), warning).into());
            }
        }
    }

    fn respond(&self, Request { id, method, params }: Request) -> Response {
        let answer = failure::guard(|| {
            Ok(Some(match method.as_str() {
                "textDocument/hover" => self.answer(params, hover::hover),
                "textDocument/definition" => self.answer(params, navigation::definition),
                "textDocument/references" => self.answer(params, navigation::references),
                "textDocument/documentHighlight" => self.answer(params, navigation::highlights),
                "textDocument/prepareRename" => self.answer(params, navigation::prepare_rename),
                "textDocument/rename" => self.try_answer(params, navigation::rename),
                "textDocument/documentSymbol" => self.answer(params, outline::symbols),
                "textDocument/foldingRange" => self.answer(params, outline::folds),
                "textDocument/selectionRange" => self.answer(params, outline::selections),
                "textDocument/completion" => self.answer(params, completion::complete),
                "textDocument/signatureHelp" => self.answer(params, completion::signature_help),
                "textDocument/semanticTokens/full" => self.answer(params, divergence::all_tokens),
                "textDocument/semanticTokens/range" => self.answer(params, divergence::tokens_in_range),
                "textDocument/inlayHint" => self.answer(params, divergence::hints),
                "textDocument/codeLens" => self.answer(params, assembly::lenses),
                "wavec/assembly" => self.answer(params, assembly::listing),
                _ => return Ok(None),
            }))
        });
        match answer {
            Ok(Some(Ok(result))) => Response { id, response_result: Ok(result) },
            Ok(Some(Err(error))) => refusal(id, ErrorCode::InvalidParams, &format!("{error:#}")),
            Ok(None) => refusal(id, ErrorCode::MethodNotFound, &format!("wavec does not know `{method}`")),
            Err(error) => refusal(id, ErrorCode::InternalError, &format!("{error:#} in `{method}`")),
        }
    }

    fn answer<P: DeserializeOwned, R: Serialize>(
        &self,
        params: Value,
        handler: fn(&View, P) -> R,
    ) -> Result<Value> {
        self.try_answer(params, |view, params| Ok(handler(view, params)))
    }

    /// Every request is about one open document.
    fn try_answer<P: DeserializeOwned, R: Serialize>(
        &self,
        params: Value,
        handler: impl FnOnce(&View, P) -> Result<R>,
    ) -> Result<Value> {
        let uri: Uri = from_value(params["textDocument"]["uri"].clone())?;
        let mut view = self.workspace.view(&uri).ok_or_else(|| anyhow!("{uri} is not open"))?;
        view.built = self.background.latest(&uri);
        Ok(serde_json::to_value(handler(&view, from_value(params)?)?)?)
    }
}

fn refusal(id: RequestId, code: ErrorCode, message: &str) -> Response {
    Response::new_err(id, code as i32, message.to_owned())
}

fn cancels(message: &Message, id: &RequestId) -> bool {
    matches!(message, Message::Notification(Notification { method, params })
        if method == "$/cancelRequest" && from_value::<RequestId>(params["id"].clone()).is_ok_and(|named| named == *id))
}
