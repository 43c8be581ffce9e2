//! Works out what a new configuration, or a takeover from the Go operator, would do to each fleet. It writes nothing.

mod apply;
mod bindings;
mod forecast;
mod takeover;

pub use apply::apply_locally;
pub use bindings::{Unused, unused};
pub use forecast::{Forecast, Swap, forecast};
pub use takeover::{Takeover, dry_run};
