//! The records of plugin calls, from which a decision can be explained and replayed.

mod exchange;
mod filter;
mod format;
mod recorder;

pub use self::{
    exchange::{Exchange, Input},
    filter::RecordFilter,
    format::{Guarded, ReadError, Record, VERSION},
    recorder::Recorder,
};
