//! How a command fails, and the exit status of each way.

use std::fmt;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use annotate_snippets::{Group, Level, Renderer};
use anyhow::Result;

const WRONG_INPUT: u8 = 1;
const WRONG_USAGE: u8 = 2;
const INTERNAL: u8 = 70;

/// Any other error is shown, and counts as wrong input.
#[derive(Debug)]
pub enum Failure {
    /// Diagnostics have said what is wrong with the input.
    Reported,
    /// Diagnostics have said that wavec is at fault.
    Internal,
    Usage(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Failure::Reported => "the input has errors",
            Failure::Internal => "internal compiler error",
            Failure::Usage(message) => message,
        })
    }
}

impl std::error::Error for Failure {}

/// Prints to standard error, in colour only on a terminal.
pub fn show(groups: &[Group]) {
    _ = writeln!(anstream::stderr(), "{}", Renderer::styled().render(groups));
}

/// Shows the error unless that has been done, and returns its exit status.
pub fn report(error: &anyhow::Error) -> u8 {
    let status = match error.downcast_ref() {
        Some(Failure::Reported) => return WRONG_INPUT,
        Some(Failure::Internal) => return INTERNAL,
        Some(Failure::Usage(_)) => WRONG_USAGE,
        None => WRONG_INPUT,
    };
    // A reader that closes the pipe has all that it wanted.
    if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        show(&[Group::with_title(Level::ERROR.primary_title(format!("{error:#}")))]);
    }
    status
}

static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

/// Turns a panic into [`Failure::Internal`].
pub fn guard<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        let panic = LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner);
        show(&[Group::with_title(Level::ERROR.primary_title(format!("internal compiler error: {panic}")))]);
        Err(Failure::Internal.into())
    })
}

pub fn exit_code(command: impl FnOnce() -> Result<ExitCode>) -> ExitCode {
    // Whoever catches a panic reports it, with the name of the function that caused it.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|panic| {
            *LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner) = panic.to_string().replace('\n', " ");
            wavec_codegen::module::note_panic_location(panic.location());
        }));
    }
    guard(command).unwrap_or_else(|error| report(&error).into())
}
