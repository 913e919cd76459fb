//! The binary's allocator. In a child it also counts bytes, and ends the process at the limit on memory.

#![expect(unsafe_code, reason = "an allocator is an unsafe trait; every call is passed on unchanged")]

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use mimalloc::MiMalloc;

use crate::protocol::OUT_OF_MEMORY_EXIT_CODE;

const NOT_COUNTING: isize = isize::MIN;

static CEILING: AtomicIsize = AtomicIsize::new(NOT_COUNTING);

/// Freeing what was allocated before the count began can take this below zero.
static COUNTED: AtomicIsize = AtomicIsize::new(0);

pub struct Allocator;

/// Past `bytes` more than there are now, the process exits.
pub(crate) fn count_up_to(bytes: usize) {
    CEILING.store(bytes_counted().saturating_add_unsigned(bytes), Relaxed);
}

pub(crate) fn count_without_limit() {
    CEILING.store(isize::MAX, Relaxed);
}

pub(crate) fn stop_counting() {
    CEILING.store(NOT_COUNTING, Relaxed);
}

pub(crate) fn bytes_counted() -> isize {
    COUNTED.load(Relaxed)
}

#[inline]
fn count(added: usize, freed: usize) {
    let ceiling = CEILING.load(Relaxed);
    if ceiling != NOT_COUNTING {
        let change = added.wrapping_sub(freed).cast_signed();
        if COUNTED.fetch_add(change, Relaxed).saturating_add(change) > ceiling {
            stop_counting();
            std::process::exit(OUT_OF_MEMORY_EXIT_CODE);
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
