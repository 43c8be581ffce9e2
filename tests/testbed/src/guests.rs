//! The components built from `tests/guests` and `plugins/examples`.

macro_rules! built {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".wasm"))
    };
}

/// A plugin that has all four roles, and does what its settings say.
pub const CONFIGURABLE: &[u8] = built!("configurable");
/// A validation plugin that imports WASI.
pub const WASI_USER: &[u8] = built!("wasi_user");
/// A validation plugin whose settings are a schema.
pub const SCHEMA: &[u8] = built!("schema");
/// A capacity plugin that calls the built-in, and keeps a state of its own.
pub const WRAPPER: &[u8] = built!("wrapper");
/// The example that sizes a fleet by its resident cells.
pub const CELLS_PER_MEMBER: &[u8] = built!("cells_per_member");
/// The example render stage.
pub const PLACEMENT: &[u8] = built!("placement");
/// The example of a validation plugin.
pub const HOUSE_RULES: &[u8] = built!("house_rules");

/// Returns a copy of the component that has the same code and a different digest for each `number`.
pub fn variant(component: &[u8], number: u32) -> Vec<u8> {
    // Append a custom section of six bytes, which holds the name `v` and the number.
    [component, &[0, 6, 1, b'v'], &number.to_le_bytes()].concat()
}
