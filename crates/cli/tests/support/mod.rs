//! A temporary folder in which tests run commands.
#![allow(dead_code, reason = "each test program uses a part")]

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, ChildStderr, ChildStdout, Command, Stdio};

pub const KERNEL: &str = "\
define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {
  %sum = add i32 %n, 100
  store i32 %sum, ptr addrspace(1) %p
  ret void
}
";

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// Saves as many editors do: under another name, which then takes the file's place.
    pub fn replace(&self, name: &str, contents: impl AsRef<[u8]>) {
        self.write("staged", contents);
        std::fs::rename(self.path("staged"), self.path(name)).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// wavec with these words.
    pub fn command(&self, words: &str) -> Command {
        self.program(env!("CARGO_BIN_EXE_wavec"), words)
    }

    fn program(&self, program: &str, words: &str) -> Command {
        let mut command = Command::new(program);
        command.args(words.split_whitespace()).current_dir(&self.0).env_remove("WAVEC_LOG");
        command
    }

    /// Runs wavec, and returns its standard output.
    #[track_caller]
    pub fn succeed(&self, words: &str) -> String {
        self.tool(env!("CARGO_BIN_EXE_wavec"), words)
    }

    #[track_caller]
    pub fn tool(&self, program: &str, words: &str) -> String {
        let output = self.program(program, words).output().unwrap();
        assert!(output.status.success(), "{program} {words}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs wavec, and returns its standard error.
    #[track_caller]
    pub fn fail(&self, words: &str, status: i32) -> String {
        let output = self.command(words).output().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "{words}: {errors}");
        errors
    }
}

/// A running `wavec watch --json`. It ends with the test, even one that fails.
pub struct Watch {
    child: Child,
    events: BufReader<ChildStdout>,
    messages: BufReader<ChildStderr>,
}

impl Watch {
    pub fn start(command: &mut Command) -> Watch {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (events, messages) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        Watch { child, events: BufReader::new(events), messages: BufReader::new(messages) }
    }

    /// Waits for the next build.
    pub fn event(&mut self) -> serde_json::Value {
        serde_json::from_str(&next_line(&mut self.events)).unwrap()
    }

    /// Waits for the next line of standard error.
    pub fn message(&mut self) -> String {
        next_line(&mut self.messages)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn next_line(reader: impl BufRead) -> String {
    reader.lines().next().expect("`watch` has ended").unwrap()
}
