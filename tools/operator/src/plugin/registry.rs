//! The flags that say how a command connects to a registry.

use std::path::PathBuf;

use anyhow::Context;
use celld_catalog::config::{Config, Pem};
use clap::Args;

#[derive(Args)]
pub struct RegistryFlags {
    /// The registry's CA certificate, as PEM
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Speak to the registry without TLS
    #[arg(long, conflicts_with = "ca_file")]
    plain_http: bool,
    /// The operator's configuration, for its registries, signatures and sandbox
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl RegistryFlags {
    /// Reads the configuration, and applies the flags to its entry for `host`.
    pub fn config(&self, host: &str) -> anyhow::Result<Config> {
        let mut config = self.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        let registry = config.registries.entry(host.to_owned()).or_default();
        registry.plain_http |= self.plain_http;
        if let Some(file) = &self.ca_file {
            let text = std::fs::File::open(file).map_err(Into::into).and_then(celld_manifest::read_text);
            registry.ca = Some(Pem(text.with_context(|| format!("cannot read {}", file.display()))?));
        }
        Ok(config)
    }
}
