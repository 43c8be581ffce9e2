//! Runs a capacity policy against a load trace, in a closed loop on virtual time.

mod figures;
mod members;
mod plot;
mod run;
mod trace;

pub use plot::plot;
pub use run::{Change, Run, Settings, SimulationError, Step, simulate};
pub use trace::{ColumnFlag, FetchError, Period, QueryFlag, ReadOptions, Trace, TraceError};
