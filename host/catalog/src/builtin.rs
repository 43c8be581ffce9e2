//! The components that are embedded in the program.

use celld_sandbox::{Bytes, Embedded, Limits, Role};

/// The name of the built-in plugin of each role.
pub const BUILTIN: &str = "builtin";

macro_rules! embedded {
    ($name:literal) => {{
        let component = include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".wasm"));
        let code = include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".code"));
        // SAFETY: this crate's build script made the code, by `precompile`, from that component.
        #[allow(unsafe_code)]
        unsafe {
            Embedded::new(component, code)
        }
    }};
}

/// The built-in plugin of a role.
pub fn embedded(role: Role) -> Embedded {
    match role {
        Role::Render => embedded!("render"),
        Role::Capacity => embedded!("capacity"),
        Role::Healing => embedded!("healing"),
        Role::Validation => embedded!("validation"),
    }
}

/// Four calls fit the built-ins' share of the memory budget.
pub fn limits() -> Limits {
    Limits { memory: Bytes::mib(8), concurrency: 4, ..Limits::default() }
}
