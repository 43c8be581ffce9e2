//! The operator with a monotonic clock that tests can advance. It is never released.
//!
//! `Cluster::advance_time` writes how many seconds it has skipped in a namespace to the file `NAMESPACE.skipped`, in the
//! folder that `CELLD_TEST_SKIPPED_TIME` names.

mod compiled_code;

use std::{env, fs, path::PathBuf, process::ExitCode, time::Duration};

fn main() -> ExitCode {
    if env::args().nth(1).is_some_and(|command| command == "compile-plugin")
        && let Some(folder) = env::var_os(compiled_code::FOLDER).filter(|folder| !folder.is_empty())
    {
        return compiled_code::compile_once(folder.as_ref()).expect("the folder of compiled code is usable");
    }
    celld_operator::run(|namespace| celld_controller::system_clock(namespace) + skipped(namespace).unwrap_or_default())
}

fn skipped(namespace: &str) -> Option<Duration> {
    let folder = PathBuf::from(env::var_os("CELLD_TEST_SKIPPED_TIME")?);
    let seconds = fs::read_to_string(folder.join(format!("{namespace}.skipped"))).ok()?;
    seconds.parse().ok().map(Duration::from_secs)
}
