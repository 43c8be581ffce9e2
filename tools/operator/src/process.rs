//! What the operator and the commands need from their own process: a runtime, open files, signals and a child that compiles.

use std::{env, path::PathBuf};

use celld_sandbox::{Compiler, EngineLimits};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

/// Returns the command that runs this program as the child process that compiles custom plugins.
pub fn compiler() -> anyhow::Result<Compiler> {
    // `/proc/self/exe` still leads to the running program after an upgrade has replaced its file.
    let running = PathBuf::from("/proc/self/exe");
    let program = if running.exists() { running } else { env::current_exe()? };
    Ok(Compiler { program, arguments: vec!["compile-plugin".into()] })
}

/// Builds a runtime whose threads have enough stack to call plugins.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(EngineLimits::THREAD_STACK.0).build()
}

/// Returns a future that completes on SIGTERM or SIGINT. Call this function within a runtime.
pub fn shutdown_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
    })
}

/// Raises the soft limit on open files to the hard limit. Without HTTP/2 each watch needs a connection, and the usual
/// soft limit of 1,024 is then too low for about a hundred namespaces.
pub fn raise_open_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}
