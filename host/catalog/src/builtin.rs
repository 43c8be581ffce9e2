//! The default plugin of each role, which is embedded in the program with its machine code.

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

/// Returns a role's component and its machine code. This function is never inlined, because each caller would get its
/// own copy of the 8 MB.
#[inline(never)]
fn files(role: Role) -> [&'static [u8]; 2] {
    match role {
        Role::Render => files!("render"),
        Role::Capacity => files!("capacity"),
        Role::Healing => files!("healing"),
        Role::Validation => files!("validation"),
    }
}

/// Returns the built-in plugin of a role.
pub fn embedded(role: Role) -> Embedded {
    let [component, code] = files(role);
    // SAFETY: This crate's build script made the code from this component, with `precompile`.
    #[allow(unsafe_code)]
    unsafe {
        Embedded::new(component, code)
    }
}

/// Lets the kernel drop the pages that hold a built-in's files. Wasmtime runs a copy of the code, so the original need
/// not stay in memory once it is loaded.
pub fn page_out(role: Role) {
    files(role).into_iter().for_each(page_out_file);
}

/// Lets the kernel drop the pages that hold a file which `include_bytes!` has put in the program.
pub fn page_out_file(file: &'static [u8]) {
    #[cfg(target_os = "linux")]
    {
        let page = rustix::param::page_size();
        let aligned = file.get(file.as_ptr().align_offset(page)..).unwrap_or_default();
        let start = aligned.as_ptr().cast_mut().cast();
        let length = aligned.len() / page * page;
        // SAFETY: these whole pages are a read-only mapping of the program's file, so the next read finds the same bytes.
        #[allow(unsafe_code)]
        let _ = unsafe { rustix::mm::madvise(start, length, rustix::mm::Advice::LinuxDontNeed) };
    }
}

/// Returns the default limits of a built-in. Four calls at once fit the built-ins' share of the memory budget.
pub fn limits() -> Limits {
    Limits { memory: Bytes::mib(8), concurrency: 4, ..Limits::default() }
}
