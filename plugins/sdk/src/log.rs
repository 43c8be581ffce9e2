//! Writes lines to the operator's log. In native tests, the lines go to standard error.

use crate::bindings::render::celld::policy::log::{self as host, Level};

/// Logs a line that shows only when the operator logs at debug level.
pub fn debug(message: &str) {
    write(Level::Debug, message);
}

/// Logs an ordinary event.
pub fn info(message: &str) {
    write(Level::Info, message);
}

/// Logs something that a person should look at.
pub fn warn(message: &str) {
    write(Level::Warn, message);
}

/// Logs a failure. If the call then traps, the operator reports the last such line as the cause.
pub fn error(message: &str) {
    write(Level::Error, message);
}

fn write(level: Level, message: &str) {
    if cfg!(target_arch = "wasm32") {
        host::write(level, message);
    } else {
        eprintln!("{level:?}: {message}");
    }
}
