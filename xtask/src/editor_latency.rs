//! `cargo xtask editor-latency`: the time from a keystroke to each kind of answer, in a large file.

use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

const URI: &str = "file:///large.ll";
const FILE_BYTES: usize = 10 << 20;
const SAMPLES: usize = 200;
const EDITS_FOR_MEMORY: usize = 10_000;
const VISIBLE_LINES: usize = 80;
const METHODS: [&str; 16] = [
    "textDocument/hover",
    "textDocument/definition",
    "textDocument/references",
    "textDocument/documentHighlight",
    "textDocument/prepareRename",
    "textDocument/rename",
    "textDocument/completion",
    "textDocument/signatureHelp",
    "textDocument/selectionRange",
    "textDocument/inlayHint",
    "textDocument/semanticTokens/range",
    "textDocument/semanticTokens/full",
    "textDocument/documentSymbol",
    "textDocument/foldingRange",
    "textDocument/codeLens",
    "wavec/assembly",
];

#[derive(clap::Args)]
pub struct Args {
    /// The program to time
    wavec: PathBuf,
    /// IR whose functions are repeated until it has 10 MiB
    file: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    report(&args.wavec, &args.file)
}

pub fn report(wavec: &Path, file: &Path) -> Result<()> {
    let text = enlarged(&std::fs::read_to_string(file)?).context("the file defines no function")?;
    let is_site = |(_, line): &(usize, &str)| line.starts_with("  %") && line.contains(" call ");
    let sites: Vec<usize> = text.lines().enumerate().filter(is_site).map(|(number, _)| number).collect();
    ensure!(!sites.is_empty(), "the file has no call with a result");
    let mut child = Command::new(wavec).arg("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (sender, messages) = mpsc::channel();
    let pipe = child.stdout.take().context("no pipe")?;
    let mut output = BufReader::new(Timed { pipe, last_read: Instant::now() });
    std::thread::spawn(move || {
        let receive = || Some((Message::read(&mut output).ok()??, output.get_ref().last_read));
        std::iter::from_fn(receive).try_for_each(|message| sender.send(message))
    });
    let mut editor = Editor {
        input: child.stdin.take().context("no pipe")?,
        messages,
        version: 0,
        random: fastrand::Rng::with_seed(1),
    };
    let measured = editor.measure(&text, &sites, child.id());
    child.kill()?;
    child.wait()?;
    measured
}

/// The module, and copies of its functions under new names.
fn enlarged(text: &str) -> Option<String> {
    let functions =
        text.match_indices("\ndefine ").filter_map(|(start, _)| text[start..].split_inclusive("\n}").next());
    let copies = functions.collect::<Vec<_>>().into_iter().cycle().enumerate();
    let mut copies = copies.map(|(number, function)| {
        function.replacen('@', &format!("@copy{number}."), 1).replacen(" comdat ", " ", 1)
    });
    let mut large = text.to_owned();
    while large.len() < FILE_BYTES {
        large += &copies.next()?;
    }
    Some(large)
}

/// Notes when bytes arrive, so that the time to parse them here is not charged to the server.
struct Timed {
    pipe: ChildStdout,
    last_read: Instant,
}

impl Read for Timed {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.pipe.read(buffer).inspect(|_| self.last_read = Instant::now())
    }
}

struct Editor {
    input: ChildStdin,
    /// Each with the time at which its last byte arrived.
    messages: Receiver<(Message, Instant)>,
    version: i32,
    random: fastrand::Rng,
}

impl Editor {
    fn measure(&mut self, text: &str, sites: &[usize], process: u32) -> Result<()> {
        self.request("initialize", json!({ "capabilities": {} }))?;
        self.notify("initialized", json!({}))?;
        let document = json!({ "uri": URI, "languageId": "llvm", "version": 0, "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }))?;
        self.await_code()?;
        println!(
            "\nMilliseconds from an edit to the last byte of the answer, in {} MiB, over {SAMPLES} edits at random places.\n",
            text.len() >> 20
        );
        println!("| Request | median | 99th percentile |\n|---|--:|--:|");
        for method in METHODS {
            let mut times =
                (0..SAMPLES).map(|_| self.edit_and_ask(method, sites)).collect::<Result<Vec<_>>>()?;
            times.sort();
            let [median, worst] = [50, 99].map(|percent| times[SAMPLES * percent / 100].as_secs_f64() * 1e3);
            println!("| {} | {median:.2} | {worst:.2} |", method.trim_start_matches("textDocument/"));
        }
        let mut sizes = Vec::new();
        for _ in 0..2 {
            (0..EDITS_FOR_MEMORY).try_for_each(|_| self.edit_and_ask(METHODS[0], sites).map(drop))?;
            self.await_code()?;
            let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
            sizes
                .extend(status.lines().find_map(|line| Some(line.strip_prefix("VmRSS:")?.trim().to_owned())));
        }
        println!(
            "\nResident memory after each of two runs of {EDITS_FOR_MEMORY} more edits: {}",
            sizes.join(", ")
        );
        Ok(())
    }

    fn edit_and_ask(&mut self, method: &str, sites: &[usize]) -> Result<Duration> {
        let line = sites[self.random.usize(..sites.len())];
        let at = |line: usize, character: u32| json!({ "line": line, "character": character });
        self.version += 1;
        let document = json!({ "uri": URI, "version": self.version });
        // A column past the end of a line means its end.
        let change = json!({ "range": { "start": at(line, 9999), "end": at(line, 9999) }, "text": " " });
        let start = Instant::now();
        self.notify(
            "textDocument/didChange",
            json!({ "textDocument": document, "contentChanges": [change] }),
        )?;
        let params = json!({
            "textDocument": document,
            "position": at(line, 3),
            "positions": [at(line, 3)],
            "range": { "start": at(line, 0), "end": at(line + VISIBLE_LINES, 0) },
            "context": { "includeDeclaration": true },
            "newName": "renamed",
        });
        Ok(self.request(method, params)? - start)
    }

    fn notify(&mut self, method: &str, params: Value) -> Result<()> {
        Ok(Message::from(Notification::new(method.to_owned(), params)).write(&mut self.input)?)
    }

    fn receive(&self) -> Result<(Message, Instant)> {
        self.messages.recv_timeout(Duration::from_secs(300)).context("the server does not answer")
    }

    /// Returns when the answer arrived.
    fn request(&mut self, method: &str, params: Value) -> Result<Instant> {
        Message::from(Request::new(self.version.into(), method.to_owned(), params)).write(&mut self.input)?;
        loop {
            if let (Message::Response(response), arrival) = self.receive()? {
                response.response_result.map_err(|error| anyhow!("{method}: {}", error.message))?;
                return Ok(arrival);
            }
        }
    }

    fn await_code(&self) -> Result<()> {
        let is_news =
            |sent: &Notification| sent.method == "wavec/compiled" && sent.params["version"] == self.version;
        while !matches!(self.receive()?.0, Message::Notification(sent) if is_news(&sent)) {}
        Ok(())
    }
}
