//! Works out what a new configuration, or a takeover from the Go operator, would do to each fleet. It writes nothing.

mod bindings;
mod forecast;
mod simulated;
mod takeover;

pub use bindings::{Unused, unused};
pub use forecast::{Forecast, Swap, forecast};
pub use simulated::simulated_response;
pub use takeover::{Takeover, dry_run};
