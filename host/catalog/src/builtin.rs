//! The components that are embedded in the program.

use celld_sandbox::{Bytes, Limits, Role};

/// The name of the built-in plugin of each role.
pub const BUILTIN: &str = "builtin";

macro_rules! embedded {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".wasm"))
    };
}

pub fn component(role: Role) -> &'static [u8] {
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
