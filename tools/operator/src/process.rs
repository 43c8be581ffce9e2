//! What the operator and the commands need from their own process: a runtime, signals and a child that compiles.

use std::{env, path::PathBuf};

use celld_sandbox::{Compiler, EngineLimits};
use tokio::signal::unix::{SignalKind, signal};

/// This same program, as the child process that compiles outside plugins.
pub fn compiler() -> anyhow::Result<Compiler> {
    // This name still leads to the running program after an upgrade has replaced its file.
    let running = Some(PathBuf::from("/proc/self/exe")).filter(|link| link.exists());
    Ok(Compiler { program: running.map_or_else(env::current_exe, Ok)?, arguments: vec!["compile-plugin".into()] })
}

/// A runtime whose threads can call plugins.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(EngineLimits::THREAD_STACK.0).build()
}

/// Comes with SIGTERM or SIGINT. It must be called within a runtime.
pub fn shutdown_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
    })
}
