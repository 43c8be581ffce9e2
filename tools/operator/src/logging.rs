//! Sets up logging to standard error, as JSON lines or, on a terminal, as plain text.

use std::io::{IsTerminal, stderr};

use tracing_subscriber::{EnvFilter, fmt};

fn filter(level: &str) -> EnvFilter {
    // Logs from libraries are off. The Kubernetes client logs each failed request, which the operator already reports
    // with a remedy, and at debug level the client can log the body of a Secret.
    EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(format!("off,celld={level}")))
}

pub fn for_operator(level: &str) {
    // A disk replacement is always logged, whatever the log level is.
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

/// Sets up logging for a command, which logs only what its plugins do.
pub fn for_command() {
    let logs = fmt().with_env_filter(filter("info")).with_writer(stderr).with_ansi(stderr().is_terminal());
    // `try_init` fails only if logging is already set up.
    let _ = logs.with_target(false).without_time().try_init();
}
