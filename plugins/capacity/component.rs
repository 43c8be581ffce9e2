//! The built-in capacity policy as a component.

use celld_heap as _;

celld_sdk::export_capacity!(celld_capacity::Builtin);
