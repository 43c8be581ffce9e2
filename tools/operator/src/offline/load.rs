//! Gets the load for `simulate`, from a file or from Prometheus.

use std::{
    collections::BTreeMap,
    fs::File,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, bail};
use celld_api::{CelldFleet, Quantity, address::HttpUrl, fleet::Execution};
use celld_catalog::config::Query;
use celld_manifest::ReadError;
use celld_model::samples::MAX_MEMBERS;
use celld_prometheus::{Client, QueryError, Server};
use celld_simulate::{ColumnFlag, FetchError, Period, QueryFlag, ReadOptions, Trace, TraceError};
use clap::Args;
use jiff::{SpanRelativeTo, Timestamp};

use crate::process::runtime;

/// Prometheus itself gives up on a query after this long.
const QUERY_TIMEOUT: Duration = Duration::from_mins(2);

#[derive(Args)]
pub struct LoadFlags {
    /// The load, as CSV with the columns seconds (or time) and cpu_millicores, or as a saved reply of query_range
    #[arg(long, value_name = "FILE", required_unless_present = "prometheus", conflicts_with = "prometheus")]
    pub trace: Option<PathBuf>,
    /// Feed a field from a column of --trace, as in 'CPU used=cpu:cores'; may be repeated
    #[arg(long, value_name = "HEADER=FIELD[:UNIT]", conflicts_with = "prometheus")]
    column: Vec<ColumnFlag>,
    /// Take the fleet's load and the plugin's signals from this server
    #[arg(long, value_name = "URL")]
    prometheus: Option<String>,
    /// How far back to go in Prometheus, such as 36h or 7d
    #[arg(long, value_name = "DURATION", default_value = "1d", value_parser = duration, conflicts_with = "trace")]
    since: Duration,
    /// The time between two values from Prometheus
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = duration, conflicts_with = "trace")]
    step: Duration,
    /// Feed a field from this query, in place of the usual one; may be repeated
    #[arg(long, value_name = "FIELD[:UNIT]=PROMQL", conflicts_with = "trace")]
    query: Vec<QueryFlag>,
    /// A header to send to Prometheus, as in 'X-Scope-OrgID: shop'; may be repeated
    #[arg(long, value_name = "NAME: VALUE", value_parser = header, conflicts_with = "trace")]
    header: Vec<(String, String)>,
    /// A file with a bearer token for Prometheus
    #[arg(long, value_name = "FILE", conflicts_with = "trace")]
    token_file: Option<PathBuf>,
    /// A file with the CA certificates of Prometheus, to trust in place of the system's
    #[arg(long, value_name = "FILE", conflicts_with = "trace")]
    ca_file: Option<PathBuf>,
}

/// Parses a duration that may have days or weeks.
fn duration(text: &str) -> Result<Duration, &'static str> {
    let parse = || {
        let signed = text.parse::<jiff::Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        Duration::try_from(signed).ok().filter(|duration| !duration.is_zero())
    };
    parse().ok_or("write it like 30s, 36h or 7d")
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once(':').ok_or("write it like 'X-Scope-OrgID: shop'")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

impl LoadFlags {
    /// Returns the load, and prints the notes on it. If the file is not a valid trace, this prints why and returns
    /// `None`. `configured` is the configuration's Prometheus server.
    pub fn trace(
        &self,
        fleet: &CelldFleet,
        signals: &BTreeMap<String, Query>,
        configured: Option<&Server>,
    ) -> Result<Option<Trace>> {
        let (trace, notes) = match &self.trace {
            None => self.fetch(fleet, signals, configured)?,
            Some(file) => match self.read(file, fleet, signals) {
                Ok(read) => read,
                Err(TraceError::File(error)) if !matches!(error, ReadError::Malformed { .. }) => {
                    bail!("cannot read {}: {error}", file.display())
                }
                Err(error) => {
                    eprintln!("{}: error: {error}", file.display());
                    return Ok(None);
                }
            },
        };
        for note in notes {
            eprintln!("note: {}", celld_text::clean(&note, 600));
        }
        Ok(Some(trace))
    }

    fn read(
        &self,
        file: &Path,
        fleet: &CelldFleet,
        signals: &BTreeMap<String, Query>,
    ) -> Result<(Trace, Vec<String>), TraceError> {
        let names: Vec<_> = signals.keys().map(String::as_str).collect();
        let options = ReadOptions {
            signals: &names,
            columns: &self.column,
            max_plausible_memory_mib: max_plausible_memory_mib(fleet),
        };
        if file == Path::new("-") {
            Trace::read(std::io::stdin(), options)
        } else {
            Trace::read(File::open(file).map_err(ReadError::from)?, options)
        }
    }

    fn fetch(
        &self,
        fleet: &CelldFleet,
        signals: &BTreeMap<String, Query>,
        configured: Option<&Server>,
    ) -> Result<(Trace, Vec<String>)> {
        let server = self.server(configured)?;
        celld_registry::install_tls_provider();
        let client = Client::new(&server, QUERY_TIMEOUT)
            .map_err(|error| anyhow::anyhow!("Prometheus: {}", message_with_remedy(&error)))?;
        let period = Period { end: Timestamp::now(), length: self.since, step: self.step };
        match runtime()?.block_on(Trace::fetch(
            &client,
            fleet,
            signals,
            &self.query,
            period,
            max_plausible_memory_mib(fleet),
        )) {
            Err(FetchError::Failed(field, error)) => {
                bail!("cannot get {field} from {}: {}", server.url, message_with_remedy(&error))
            }
            fetched => Ok(fetched?),
        }
    }

    /// Returns the server to query. The configuration's credentials go only to the server that they are meant for.
    fn server(&self, configured: Option<&Server>) -> Result<Server> {
        let url = self.prometheus.clone().unwrap_or_default();
        if let Err(fault) = HttpUrl::parse(&url) {
            bail!("--prometheus: the URL {fault}; write it like http://localhost:9090");
        }
        let configured = configured.filter(|server| server.url.trim_end_matches('/') == url.trim_end_matches('/'));
        let mut server = configured.cloned().unwrap_or_else(|| Server { url, ..Server::default() });
        for (name, value) in &self.header {
            server.headers.retain(|other, _| !other.eq_ignore_ascii_case(name));
            server.headers.insert(name.clone(), value.clone());
        }
        server.token_file = self.token_file.clone().or(server.token_file);
        server.ca_file = self.ca_file.clone().or(server.ca_file);
        Ok(server)
    }
}

/// Returns an error's message, with the flag that is its remedy here.
fn message_with_remedy(error: &QueryError) -> String {
    match error {
        QueryError::Certificates(cause) => format!("its certificates cannot be loaded ({cause}); check --ca-file"),
        QueryError::Token(cause) => format!("its token cannot be read ({cause}); check --token-file"),
        QueryError::Unauthorized(status) => format!("it answered with status {status}; add --token-file or --header"),
        QueryError::Unreachable => format!("{error}; check the URL, and for a private CA add --ca-file"),
        QueryError::Status(_) => format!("{error}; check the URL, which ends before /api/v1"),
        QueryError::TimedOut => format!("{error}; shorten --since, or raise --step"),
        _ => error.to_string(),
    }
}

/// Returns the memory that the fleet could use with the most members that any fleet has.
fn max_plausible_memory_mib(fleet: &CelldFleet) -> u32 {
    let limit = fleet.spec.execution.as_ref().and_then(|execution| execution.memory_limit.as_deref());
    let bytes = limit.unwrap_or(Execution::MEMORY_LIMIT).parse::<Quantity>().map_or(0, Quantity::units);
    let mebibytes = u32::try_from(bytes >> 20).unwrap_or(u32::MAX);
    mebibytes.saturating_mul(MAX_MEMBERS.try_into().unwrap_or(u32::MAX))
}
