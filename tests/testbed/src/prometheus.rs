//! A real Prometheus on loopback.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    process::Command,
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{installed, output, processes::Processes, tools, wait_for};

/// A running Prometheus. Dropping it ends the process and removes its data.
pub struct Prometheus {
    /// The server's base URL.
    pub url: String,
    _processes: Processes,
}

impl Prometheus {
    /// The header without which the server refuses every request. It holds the user `test` and the password `secret`.
    pub const HEADER: (&str, &str) = ("Authorization", "Basic dGVzdDpzZWNyZXQ=");

    /// Starts a server that scrapes `target` every second.
    pub fn scraping(target: &str) -> Result<Self> {
        let job = json!({"job_name": "test", "scrape_interval": "1s", "static_configs": [{"targets": [target]}]});
        Self::start(&json!({"scrape_configs": [job]}), "")
    }

    /// Starts a server that already holds the samples in `history`, which are lines of OpenMetrics with timestamps.
    pub fn start(config: &Value, history: &str) -> Result<Self> {
        let processes = Processes::new()?;
        let folder = processes.folder();
        fs::write(folder.join("prometheus.yml"), config.to_string())?;
        let users = json!({"basic_auth_users": {"test": bcrypt::hash("secret", 4)?}});
        fs::write(folder.join("web.yml"), users.to_string())?;
        if !history.is_empty() {
            fs::write(folder.join("history"), format!("{history}# EOF\n"))?;
            let mut promtool = Command::new(installed("debian/usr/bin/promtool")?);
            promtool.args([
                "tsdb",
                "create-blocks-from",
                "openmetrics",
                "--max-block-duration=200h",
                "history",
                "data",
            ]);
            output(promtool.current_dir(folder), "")?;
        }
        let address = TcpListener::bind("127.0.0.3:0")?.local_addr()?;
        let mut command = Command::new(tools::find("prometheus")?);
        command.arg(format!("--web.listen-address={address}")).arg("--web.config.file=web.yml");
        processes.spawn_daemon("prometheus", &mut command)?;
        wait_for("Prometheus", || {
            TcpStream::connect(address)?;
            let log = fs::read_to_string(processes.log_file("prometheus"))?;
            ensure!(log.contains("Server is ready to receive web requests"), "{log}");
            Ok(())
        })?;
        Ok(Self { url: format!("http://{address}"), _processes: processes })
    }
}
