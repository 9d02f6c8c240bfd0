//! mimalloc, with fewer size classes.
//!
//! Each class that is used at all claims up to 512 KiB, and the system zeroes that memory 2 MiB at a
//! time. Growing vectors pass through most classes, which made a small kernel's build zero 6 to 12 MiB.
#![allow(unsafe_code, reason = "`GlobalAlloc` is an unsafe trait")]

use std::alloc::{GlobalAlloc, Layout};

use mimalloc::MiMalloc;

pub struct Allocator;

/// Each result is the size of one of mimalloc's classes. Larger blocks have no classes.
fn rounded(size: usize) -> usize {
    match size {
        513..=8192 => size.next_power_of_two(),
        8193..=0x4000 => 0x4000,
        0x4001..=0x1_0000 => 0x1_0000,
        _ => size,
    }
}

#[inline]
fn widened(layout: Layout) -> Layout {
    // SAFETY: the alignment is that of a valid layout, and only sizes of at most 64 KiB change.
    unsafe { Layout::from_size_align_unchecked(rounded(layout.size()), layout.align()) }
}

// SAFETY: every call goes to mimalloc with a block's size rounded up, always in the same way.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { MiMalloc.alloc(widened(layout)) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if rounded(layout.size()) == layout.size() {
            return unsafe { MiMalloc.alloc_zeroed(layout) };
        }
        let block = unsafe { self.alloc(layout) };
        if !block.is_null() {
            unsafe { block.write_bytes(0, layout.size()) };
        }
        block
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, widened(layout)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if rounded(size) == rounded(layout.size()) {
            return block;
        }
        unsafe { MiMalloc.realloc(block, widened(layout), rounded(size)) }
    }
}
