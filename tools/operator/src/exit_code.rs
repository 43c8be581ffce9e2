//! The exit codes of commands.

/// The exit code for input that is not valid.
pub const INVALID: u8 = 1;

/// The exit code of a command that could not do its work.
pub const COULD_NOT_RUN: u8 = 2;
