//! `celld-operator version`.

use clap::Args;
use serde_json::json;

use crate::{
    flags::ReportFormat,
    output::{print, print_json},
};

#[derive(Args)]
pub struct Flags {
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
}

pub fn run(flags: &Flags) -> anyhow::Result<()> {
    let version = env!("CARGO_PKG_VERSION");
    let api = celld_api::API_VERSION;
    let wit = celld_sandbox::WIT_VERSION;
    let platform = format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH);
    match flags.output {
        ReportFormat::Text => print(&format!("celld-operator {version} for {platform}\nAPI {api}\nWIT {wit}\n")),
        ReportFormat::Json => {
            print_json(&json!({"version": version, "platform": platform, "apiVersion": api, "witVersion": wit}))
        }
    }
}
