//! The user's own commands.

use std::path::Path;
use std::process::Command;

/// The path goes in `WAVEC_OUTPUT` rather than in the text, where the shell would read it as code.
pub fn command(text: &str, code_object: &Path) -> Command {
    let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut command = Command::new(shell);
    command.args([flag, text]).env("WAVEC_OUTPUT", code_object);
    command
}

/// `text` as one word of a POSIX shell.
pub fn quote(text: &str) -> String {
    match text.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=:,./".contains(c)) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
