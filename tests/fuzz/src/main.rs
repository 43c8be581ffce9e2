//! The libFuzzer program of `scripts/fuzz`. `CELLD_FUZZ_TARGET` names the target to run.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<celld_fuzz::Target> = LazyLock::new(|| {
    let wanted = std::env::var("CELLD_FUZZ_TARGET").unwrap_or_default();
    celld_fuzz::TARGETS.into_iter().find(|(name, _)| *name == wanted).expect("CELLD_FUZZ_TARGET names no target").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
