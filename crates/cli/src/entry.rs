//! Starts the program without the standard library's own start-up.
//!
//! That reads `/proc/self/maps` and sets up a signal stack, only to word the report of a stack overflow. It adds
//! about 70 microseconds to a build, which is the reason for `unsafe` here. Its two other tasks are done below.

#![expect(unsafe_code)]

use std::ffi::c_int;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::process::ExitCode;

const SIGPIPE: c_int = 13;
const SIG_IGN: usize = 1;
const STANDARD_ERROR: c_int = 2;

unsafe extern "C" {
    fn signal(number: c_int, handler: usize) -> usize;
}

// SAFETY: with `no_main`, nothing else has this name.
#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    // SAFETY: no handler is installed. A write to a closed pipe then fails instead of ending the process.
    unsafe { signal(SIGPIPE, SIG_IGN) };
    fill_closed_streams();
    crate::code_pages::join();
    let code = crate::main();
    // An `ExitCode` does not tell its number.
    let status = (0..=u8::MAX).find(|&status| ExitCode::from(status) == code).unwrap_or(u8::MAX);
    // Unlike a return, this flushes standard output.
    std::process::exit(status.into())
}

/// A file that is opened later must not take the place of a closed standard stream.
fn fill_closed_streams() {
    while let Ok(null) = File::options().read(true).write(true).open("/dev/null")
        && null.as_raw_fd() <= STANDARD_ERROR
    {
        std::mem::forget(null);
    }
}
