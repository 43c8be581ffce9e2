//! Logs on standard error: JSON lines, or plain text for a person. `RUST_LOG` sets the level.

use std::io::{IsTerminal, stderr};

use tracing_subscriber::{EnvFilter, fmt};

fn filter() -> EnvFilter {
    // The client logs each failed request, which the operator reports itself with its remedy.
    EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info,kube_client=off,kube_runtime=off"))
}

pub fn for_operator() {
    let logs = fmt().with_env_filter(filter()).with_writer(stderr).with_target(false);
    if stderr().is_terminal() {
        logs.init();
    } else {
        logs.json().flatten_event(true).with_span_list(false).init();
    }
}

/// A command logs only what its plugins do.
pub fn for_command() {
    let logs = fmt().with_env_filter(filter()).with_writer(stderr).with_ansi(stderr().is_terminal());
    // This fails only when it has been done already.
    let _ = logs.with_target(false).without_time().try_init();
}
