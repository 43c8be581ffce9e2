//! The built-in render policy as a component.

celld_sdk::export_render!(celld_render::Builtin);
