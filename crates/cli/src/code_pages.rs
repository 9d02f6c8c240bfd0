//! Asks Linux to cache the program's tables and hot code in huge pages, which `build.rs` has aligned them to.
//!
//! A program that was copied, or read from disk, is cached in small pages, and each run maps them anew. That adds
//! 10% to 35% to a small build, which is the reason for `unsafe` here. The pages stay joined for later runs.

#![expect(unsafe_code)]

use std::ffi::c_int;

use crate::heap::HUGE_PAGE;

const MADV_COLLAPSE: c_int = 25;

unsafe extern "C" {
    static __executable_start: u8;
    static HOT_START: u8;
    static HOT_END: u8;
    fn madvise(start: *const u8, length: usize, advice: c_int) -> c_int;
}

pub fn join() {
    let hot_length = (&raw const HOT_END).addr() - (&raw const HOT_START).addr();
    for (start, length) in [(&raw const __executable_start, HUGE_PAGE), (&raw const HOT_START, hot_length)] {
        // SAFETY: this advice changes no byte and no protection. A kernel that cannot follow it returns an error.
        unsafe { madvise(start, length.next_multiple_of(HUGE_PAGE), MADV_COLLAPSE) };
    }
}
