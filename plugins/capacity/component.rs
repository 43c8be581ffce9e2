//! The built-in capacity policy as a component.

celld_sdk::export_capacity!(celld_capacity::Builtin);
