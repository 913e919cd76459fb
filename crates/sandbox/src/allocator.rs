//! The binary's allocator. In the child it also counts bytes, which is how Monty learns of its memory limit.
//! Monty's own allocator always counts, and the server would pay for that on every allocation.

#![expect(unsafe_code, reason = "an allocator is an unsafe trait; every call is passed on unchanged")]

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mimalloc::MiMalloc;
use monty_types::{BASELINE_MEMORY, LIVE_MEMORY, OOM_EXIT_CODE};

/// This is zero while nothing is counted.
static CEILING: AtomicUsize = AtomicUsize::new(0);

/// The count starts at this value, so that freeing what was allocated before cannot take it below zero.
const START: usize = 1 << 30;

pub struct Allocator;

/// Starts to count. Monty stops code cleanly at its own limit. Past `ceiling` more bytes, the process exits.
pub(crate) fn count_up_to(ceiling: usize) {
    LIVE_MEMORY.store(START, Relaxed);
    BASELINE_MEMORY.store(START, Relaxed);
    CEILING.store(START + ceiling, Relaxed);
}

pub(crate) fn stop_counting() {
    CEILING.store(0, Relaxed);
}

#[inline]
fn count(added: usize, freed: usize) {
    let ceiling = CEILING.load(Relaxed);
    if ceiling != 0 {
        let change = added.wrapping_sub(freed);
        if LIVE_MEMORY.fetch_add(change, Relaxed).wrapping_add(change) > ceiling {
            stop_counting();
            std::process::exit(OOM_EXIT_CODE);
        }
    }
}

unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        unsafe { MiMalloc.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size, layout.size());
        unsafe { MiMalloc.realloc(pointer, layout, size) }
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(0, layout.size());
        unsafe { MiMalloc.dealloc(pointer, layout) }
    }
}
