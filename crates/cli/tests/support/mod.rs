//! A temporary folder in which tests run commands.
#![allow(dead_code, reason = "each test program uses a part")]

use std::path::PathBuf;
use std::process::Command;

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
