//! The host side of the four worlds in `wit/`.

// This code is generated, and the WIT files hold its documentation.
#![allow(missing_docs, clippy::pedantic)]

macro_rules! world {
    ($module:ident, $world:literal) => {
        pub(crate) mod $module {
            wasmtime::component::bindgen!({ path: "../../wit", world: $world, additional_derives: [PartialEq, serde::Serialize, serde::Deserialize] });
        }
    };
}

world!(render_world, "render-policy");
world!(capacity_world, "capacity-policy");
world!(healing_world, "healing-policy");
world!(validation_world, "validation-policy");

pub use capacity_world::exports::celld::policy::capacity;
pub use healing_world::exports::celld::policy::healing;
pub use render_world::{celld::policy::log::Level, exports::celld::policy::render};
pub use validation_world::exports::celld::policy::validation;
