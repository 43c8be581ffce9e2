//! A validation plugin that reports what WASI tells it, or writes to standard error and aborts.

use celld_sdk::{
    Result,
    validation::{Finding, Input, ValidationPolicy},
};

use crate::bindings::wasi::{
    cli::{environment, stderr, stdin},
    clocks::{monotonic_clock, wall_clock},
    filesystem::preopens,
    random::random,
};

// Generated code for the canonical ABI.
#[allow(unsafe_code, clippy::all, clippy::pedantic, clippy::unwrap_used)]
mod bindings {
    wit_bindgen::generate!({ path: "wasi-wit", world: "test:guest/wasi-user", generate_all });
}

#[derive(serde::Deserialize)]
struct WasiUser {
    abort: Option<String>,
}

impl ValidationPolicy for WasiUser {
    fn validate(&self, _: &Input) -> Result<Vec<Finding>> {
        if let Some(words) = &self.abort {
            stderr::get_stderr().blocking_write_and_flush(words.as_bytes())?;
            std::process::abort();
        }
        let hour = 3_600_000_000_000;
        monotonic_clock::subscribe_duration(hour).block();
        let finding = Finding::warning("", "test.wasi", "", "")
            .with("wall", wall_clock::now().seconds)
            .with("monotonic", monotonic_clock::now())
            .with("random", format!("{:?}", random::get_random_bytes(3)))
            .with("variables", environment::get_environment().len())
            .with("directories", preopens::get_directories().len())
            .with("stdin", stdin::get_stdin().blocking_read(1).is_ok());
        Ok(vec![finding])
    }
}

celld_sdk::export_validation!(WasiUser);
