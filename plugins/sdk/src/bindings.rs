//! The code that `wit-bindgen` generates. Each world has its own module, so that a component declares only the
//! roles that it exports.

// The canonical ABI uses raw pointers. `wit-bindgen` is responsible for the soundness and the style of this code.
#![allow(unsafe_code, missing_docs, clippy::all, clippy::pedantic, clippy::unwrap_used)]

macro_rules! world {
    ($module:ident, $world:literal, $export:literal) => {
        pub mod $module {
            wit_bindgen::generate!({
                path: "../../wit",
                world: $world,
                additional_derives: [PartialEq],
                pub_export_macro: true,
                export_macro_name: $export,
            });
        }
    };
}

world!(render, "render-policy", "export_render_world");
world!(capacity, "capacity-policy", "export_capacity_world");
world!(healing, "healing-policy", "export_healing_world");
world!(validation, "validation-policy", "export_validation_world");

/// Implements a world's exported functions by calling the policy `P`.
pub struct Exported<P>(std::marker::PhantomData<P>);

#[doc(hidden)]
#[macro_export]
macro_rules! export_world {
    ($module:ident, $export:ident, $policy:ty) => {
        #[allow(unsafe_code, dead_code)]
        const _: () = {
            type Guest = $crate::bindings::Exported<$policy>;
            #[cfg(target_arch = "wasm32")]
    $crate::bindings::$module::$export!(Guest with_types_in $crate::bindings::$module);
        };
    };
}
