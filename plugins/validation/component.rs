//! The built-in validation policy as a component.

use celld_heap as _;

celld_sdk::export_validation!(celld_validation::Builtin);
