//! The built-in validation policy as a component.

celld_sdk::export_validation!(celld_validation::Builtin);
