//! The built-in render policy as a component.

use celld_heap as _;

celld_sdk::export_render!(celld_render::Builtin);
