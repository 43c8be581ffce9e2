//! Logs on standard error: JSON lines, or plain text for a person.

use std::io::{IsTerminal, stderr};

use tracing_subscriber::{EnvFilter, fmt};

fn filter(level: &str) -> EnvFilter {
    // Libraries stay quiet: the client logs each failed request, which the operator reports itself with its remedy, and
    // at debug level it can log the body of a Secret.
    EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(format!("off,celld={level}")))
}

pub fn for_operator(level: &str) {
    // No level holds back the record of a disk replacement.
    let filter = format!("{}=info", celld_controller::LOG_TARGET)
        .parse()
        .into_iter()
        .fold(filter(level), EnvFilter::add_directive);
    let logs = fmt().with_env_filter(filter).with_writer(stderr).with_target(false);
    if stderr().is_terminal() {
        logs.init();
    } else {
        logs.json().flatten_event(true).with_span_list(false).init();
    }
}

/// A command logs only what its plugins do.
pub fn for_command() {
    let logs = fmt().with_env_filter(filter("info")).with_writer(stderr).with_ansi(stderr().is_terminal());
    // This fails only when it has been done already.
    let _ = logs.with_target(false).without_time().try_init();
}
