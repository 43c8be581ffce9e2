//! The allocator of the built-in components. A component selects it with `use celld_heap as _`.
//!
//! The standard allocator grows the memory in every plugin call. The host must then change the page protection twice,
//! and each change interrupts every core. This allocator starts with memory that the instance already has.

#![cfg(target_arch = "wasm32")]
#![allow(unsafe_code)]

use std::{alloc::Layout, arch::wasm32::memory_grow, mem::MaybeUninit};

use talc::{
    base::{Talc, binning::Binning},
    cell::TalcSyncCell,
    source::Source,
    wasm::WasmBinning,
};

const PAGE: usize = 64 << 10;
/// The initial heap is large enough for a fleet of a hundred members. A page costs nothing until it is used.
const FIRST_BYTES: usize = 4 * PAGE;

static mut FIRST: [MaybeUninit<u8>; FIRST_BYTES] = [MaybeUninit::uninit(); FIRST_BYTES];

#[global_allocator]
static HEAP: TalcSyncCell<FirstThenGrow, WasmBinning> = TalcSyncCell::new_wasm(FirstThenGrow { has_begun: false });

#[derive(Debug)]
struct FirstThenGrow {
    has_begun: bool,
}

// SAFETY: `acquire` neither allocates nor reaches the allocator by another way than its argument.
unsafe impl Source for FirstThenGrow {
    fn acquire<B: Binning>(talc: &mut Talc<Self, B>, layout: Layout) -> Result<(), ()> {
        let (start, bytes) = if std::mem::replace(&mut talc.source.has_begun, true) {
            // The extra page covers the alignment and the allocator's own metadata.
            let pages = layout.size().max(FIRST_BYTES).div_ceil(PAGE) + 1;
            let first_page = memory_grow::<0>(pages);
            if first_page == usize::MAX {
                return Err(());
            }
            ((first_page * PAGE) as *mut u8, pages * PAGE)
        } else {
            ((&raw mut FIRST).cast(), FIRST_BYTES)
        };
        // SAFETY: nothing else uses these bytes. The pages are new, and `FIRST` is given out once.
        unsafe { talc.claim(start, bytes) }.map(drop).ok_or(())
    }
}
