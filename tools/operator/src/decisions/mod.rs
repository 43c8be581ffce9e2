//! The commands that work on the records of plugin calls.

pub mod explain;
pub mod replay;

mod compare;
mod describe;
mod file;
