//! The components that are embedded in the program.

use celld_sandbox::{Bytes, Embedded, Limits, Role};

/// The name of the built-in plugin of each role.
pub const BUILTIN: &str = "builtin";

macro_rules! files {
    ($name:literal) => {
        [
            include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".wasm")),
            include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".code")),
        ]
    };
}

/// A component and its machine code. Each place that inlined this would get its own copy of the 8 MB.
#[inline(never)]
fn files(role: Role) -> [&'static [u8]; 2] {
    match role {
        Role::Render => files!("render"),
        Role::Capacity => files!("capacity"),
        Role::Healing => files!("healing"),
        Role::Validation => files!("validation"),
    }
}

/// The built-in plugin of a role.
pub fn embedded(role: Role) -> Embedded {
    let [component, code] = files(role);
    // SAFETY: this crate's build script made the code, by `precompile`, from that component.
    #[allow(unsafe_code)]
    unsafe {
        Embedded::new(component, code)
    }
}

/// Wasmtime runs a copy of the code, so once that is made, the program's own pages of it need not stay in memory.
pub fn page_out(role: Role) {
    #[cfg(target_os = "linux")]
    for bytes in files(role) {
        let page = rustix::param::page_size();
        let aligned = bytes.get(bytes.as_ptr().align_offset(page)..).unwrap_or_default();
        let (start, length) = (aligned.as_ptr().cast_mut().cast(), aligned.len() / page * page);
        // SAFETY: these whole pages are a read-only mapping of the program's file, so the next read finds the same bytes.
        #[allow(unsafe_code)]
        let _ = unsafe { rustix::mm::madvise(start, length, rustix::mm::Advice::LinuxDontNeed) };
    }
}

/// Four calls fit the built-ins' share of the memory budget.
pub fn limits() -> Limits {
    Limits { memory: Bytes::mib(8), concurrency: 4, ..Limits::default() }
}
