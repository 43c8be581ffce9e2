//! Chooses the memory allocator: mimalloc, except in the child process that compiles a plugin.
//!
//! A decision makes thousands of small allocations, and mimalloc makes those much faster than the C library does. But
//! mimalloc maps 1 GiB in advance, which would defeat the compiler's memory limit. It also needs at least a fifth more
//! memory for a compilation.
//!
//! This is a crate of its own so that a debug build can optimise it without optimising the whole program.

#![allow(unsafe_code)]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::LazyLock,
};

use celld_sandbox::COMPILER_VARIABLE;
use mimalloc::MiMalloc;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// `std::env` cannot be used here, because it allocates.
// SAFETY: The name ends with a zero byte, and this program never changes its own environment.
static IS_COMPILER: LazyLock<bool> =
    LazyLock::new(|| unsafe { !nix::libc::getenv(COMPILER_VARIABLE.as_ptr()).is_null() });

struct Allocator;

// SAFETY: Every call is passed on unchanged. `IS_COMPILER` never changes, so all calls go to the same allocator.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { if *IS_COMPILER { System.alloc(layout) } else { MiMalloc.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { if *IS_COMPILER { System.alloc_zeroed(layout) } else { MiMalloc.alloc_zeroed(layout) } }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            if *IS_COMPILER { System.realloc(block, layout, size) } else { MiMalloc.realloc(block, layout, size) }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { if *IS_COMPILER { System.dealloc(block, layout) } else { MiMalloc.dealloc(block, layout) } }
    }
}

/// Makes mimalloc return free memory to the kernel after 10 ms, instead of after a second. mimalloc does that only
/// during a call to it, so an idle operator would otherwise keep most of the memory of its last burst of work.
pub fn release_free_memory_promptly() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 10);
}
