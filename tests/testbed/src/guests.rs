//! The components built from `tests/guests`.

/// Has all four roles, and does what its settings say.
pub const UNRULY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/unruly.wasm"));
/// A validation plugin that imports WASI.
pub const WASI_USER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/wasi_user.wasm"));
