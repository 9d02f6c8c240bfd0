//! The allocator: the main thread's first megabytes come from one dense region, and all else from mimalloc.
//!
//! A small kernel needs about one megabyte, and compiles in less time than the system takes to hand that out
//! in 4 KiB pages. One huge page costs a quarter as much, but mimalloc spreads even a small heap over several.
//! The region cuts a fifth from a small build, which is the reason for `unsafe` here.
//!
//! Freed blocks wait in a list for their size and are never joined. The region's size bounds that waste.

#![expect(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::{self, null_mut};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use mimalloc::MiMalloc;

const REGION: usize = 16 << 20;
pub const HUGE_PAGE: usize = 2 << 20;
/// The size and the address of every block are multiples of this.
const GRAIN: usize = 16;
const CLASSES: usize = class_of(REGION).0 + 1;

/// The region's address. Until there is one, no block lies within [`REGION`] bytes of this.
static START: AtomicUsize = AtomicUsize::new(REGION.wrapping_neg());

/// The parts of the region that a thread owns.
struct Supply {
    /// From here on, `left` bytes have never been handed out.
    fresh: Cell<*mut u8>,
    left: Cell<usize>,
    /// For each class, a list that is linked through the first word of its blocks.
    freed: [Cell<*mut u8>; CLASSES],
}

thread_local! {
    static SUPPLY: Supply = const { Supply::new() };
}

/// The class of a size above zero, and the size of its blocks. There are four classes to each doubling.
#[inline]
const fn class_of(size: usize) -> (usize, usize) {
    let last = (size - 1) / GRAIN;
    let shift = (last | 4).ilog2() as usize - 2;
    (4 * shift + (last >> shift), ((last >> shift) + 1) * (GRAIN << shift))
}

#[inline]
fn is_in_region(block: *mut u8) -> bool {
    block.addr().wrapping_sub(START.load(Ordering::Relaxed)) < REGION
}

impl Supply {
    const fn new() -> Supply {
        Supply {
            fresh: Cell::new(null_mut()),
            left: Cell::new(0),
            freed: [const { Cell::new(null_mut()) }; CLASSES],
        }
    }

    /// # Safety
    /// Some supply has handed out the block for this layout, and nobody uses it any more.
    #[inline]
    unsafe fn give_back(&self, block: *mut u8, layout: Layout) {
        let next = self.freed[class_of(layout.size()).0].replace(block);
        // SAFETY: the block has at least the size and the alignment of a grain.
        unsafe { block.cast::<*mut u8>().write(next) }
    }

    #[inline]
    fn take(&self, layout: Layout) -> Option<*mut u8> {
        let (class, size) = class_of(layout.size());
        let list = self.freed.get(class)?;
        if layout.align() > GRAIN {
            self.take_fresh(self.fresh.get().addr().wrapping_neg() % layout.align())?;
            return self.take_fresh(size);
        }
        if list.get().is_null() {
            return self.take_fresh(size);
        }
        // SAFETY: `give_back` wrote the link, and nobody has had the block since.
        Some(list.replace(unsafe { list.get().cast::<*mut u8>().read() }))
    }

    #[inline]
    fn take_fresh(&self, size: usize) -> Option<*mut u8> {
        self.left.set(self.left.get().checked_sub(size)?);
        Some(self.fresh.replace(self.fresh.get().wrapping_add(size)))
    }

    /// Takes the region, unless some thread has it. The main thread allocates before there is another.
    fn claim_region(&self) -> Option<()> {
        static IS_CLAIMED: AtomicBool = AtomicBool::new(false);
        if IS_CLAIMED.load(Ordering::Relaxed) || IS_CLAIMED.swap(true, Ordering::Relaxed) {
            return None;
        }
        let mut map = ManuallyDrop::new(memmap2::MmapMut::map_anon(REGION + HUGE_PAGE).ok()?);
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        self.fresh.set(map.as_mut_ptr().map_addr(|address| address.next_multiple_of(HUGE_PAGE)));
        self.left.set(REGION);
        START.store(self.fresh.get().addr(), Ordering::Relaxed);
        Some(())
    }
}

/// Starting mimalloc would add 5% to a small build, so `build.rs` leaves that until it is needed.
#[inline]
fn mimalloc() -> MiMalloc {
    #[cfg(all(has_linker_scripts, not(test)))]
    {
        type Constructor = extern "C" fn();
        unsafe extern "C" {
            static DEFERRED_START: [Constructor; 0];
            static DEFERRED_END: [Constructor; 0];
        }
        static STARTED: std::sync::Once = std::sync::Once::new();
        STARTED.call_once(|| {
            let (start, end) =
                ((&raw const DEFERRED_START).expose_provenance(), (&raw const DEFERRED_END).addr());
            for entry in (start..end).step_by(size_of::<Constructor>()) {
                // SAFETY: the linker has put only constructors between the two symbols.
                unsafe { ptr::with_exposed_provenance::<Constructor>(entry).read()() }
            }
        });
    }
    MiMalloc
}

pub struct Heap;

impl Heap {
    #[inline(never)]
    unsafe fn alloc_elsewhere(&self, layout: Layout) -> *mut u8 {
        let has_claimed = SUPPLY.with(Supply::claim_region).is_some();
        // SAFETY: the promises are the caller's.
        unsafe { if has_claimed { self.alloc(layout) } else { mimalloc().alloc(layout) } }
    }
}

// SAFETY: a block of the region has the size of its layout's class, and at any time belongs either to its
// user or to the supply of one thread.
unsafe impl GlobalAlloc for Heap {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = SUPPLY.with(|supply| supply.take(layout));
        // SAFETY: the promises are the caller's.
        block.unwrap_or_else(|| unsafe { self.alloc_elsewhere(layout) })
    }

    #[inline(never)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`, and a block has room for its layout.
        unsafe {
            // Large zeroed tables may stay untouched.
            if layout.size() > HUGE_PAGE {
                return mimalloc().alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !is_in_region(block) {
            // SAFETY: all other blocks are mimalloc's.
            return unsafe { MiMalloc.dealloc(block, layout) };
        }
        // SAFETY: the caller gives the block up.
        SUPPLY.with(|supply| unsafe { supply.give_back(block, layout) })
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !is_in_region(block) {
            // SAFETY: all other blocks are mimalloc's.
            return unsafe { MiMalloc.realloc(block, layout, size) };
        }
        if class_of(size) == class_of(layout.size()) {
            return block;
        }
        // SAFETY: the caller promises a valid size, and both blocks have room for what is copied.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_has_one_size_which_wastes_under_a_quarter() {
        let mut previous = class_of(1);
        assert_eq!(previous, (0, GRAIN));
        for size in 2..=1 << 18 {
            let (class, room) = class_of(size);
            assert!(room % GRAIN == 0 && room >= size && room - size < GRAIN.max(size / 4 + 1), "{size}");
            assert_eq!(class, previous.0 + usize::from(room != previous.1), "{size}");
            previous = (class, room);
        }
    }

    #[test]
    fn a_supply_hands_out_each_byte_once_and_then_runs_dry() {
        let mut memory = vec![0u128; 1 << 12];
        let bytes = memory.as_mut_ptr_range();
        let (start, end) = (bytes.start.addr(), bytes.end.addr());
        let supply = Supply::new();
        supply.fresh.set(bytes.start.cast());
        supply.left.set(end - start);
        let (mut random, mut held) = (fastrand::Rng::with_seed(1), Vec::<(*mut u8, Layout)>::new());
        let mut reuses = 0;
        loop {
            let layout = Layout::from_size_align(random.usize(1..300), 1 << random.u32(..7)).unwrap();
            let left = supply.left.get();
            let Some(block) = supply.take(layout) else { break };
            reuses += usize::from(supply.left.get() == left);
            let (first, last) = (block.addr(), block.addr() + class_of(layout.size()).1);
            assert!(first % layout.align() == 0 && start <= first && last <= end);
            let is_apart =
                |&(other, of): &(*mut u8, Layout)| last <= other.addr() || other.addr() + of.size() <= first;
            assert!(held.iter().all(is_apart));
            held.push((block, layout));
            if random.bool() {
                let (block, layout) = held.swap_remove(random.usize(..held.len()));
                // SAFETY: the supply has handed it out, with this layout.
                unsafe { supply.give_back(block, layout) }
            }
        }
        assert!(reuses > 100 && supply.left.get() < 400);
    }
}
