//! A real Prometheus on loopback, which scrapes one target.

use std::{fs, net::TcpListener, process::Command};

use anyhow::Result;
use serde_json::json;

use crate::{Cluster, tools};

impl Cluster {
    /// Starts a Prometheus that scrapes `target` every second, and returns its URL.
    pub fn start_prometheus(&self, target: &str) -> Result<String> {
        let config = json!({"scrape_configs": [{"job_name": "test", "scrape_interval": "1s", "static_configs": [{"targets": [target]}]}]});
        fs::write(self.folder().join("prometheus.yml"), config.to_string())?;
        let address = TcpListener::bind("127.0.0.3:0")?.local_addr()?;
        let mut command = Command::new(tools::find("prometheus")?);
        self.processes.spawn_daemon("prometheus", command.arg(format!("--web.listen-address={address}")))?;
        Ok(format!("http://{address}"))
    }
}
