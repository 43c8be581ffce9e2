//! The built-in healing policy as a component.

celld_sdk::export_healing!(celld_healing::Builtin);
