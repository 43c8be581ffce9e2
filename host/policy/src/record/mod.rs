//! The records of plugin calls, from which a decision can be explained and replayed.

mod exchange;
mod filter;
mod format;
mod recorder;

pub(crate) use self::recorder::{note_call, note_count_decision, note_refusal, unrecorded};
pub use self::{
    exchange::{Exchange, Input},
    filter::RecordFilter,
    format::{Guarded, ReadError, Record, VERSION},
    recorder::{RecordedObject, capture, note_live_recheck_violation},
};
