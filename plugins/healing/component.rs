//! The built-in healing policy as a component.

use celld_heap as _;

celld_sdk::export_healing!(celld_healing::Builtin);
