//! Says where a server is, and how to authenticate to it.

use std::{collections::BTreeMap, path::PathBuf};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;

use crate::QueryError;

/// The Prometheus server that evaluates signals.
#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
#[schemars(rename = "Prometheus")]
pub struct Server {
    /// The base URL of the server.
    pub url: String,
    /// The path of a file with CA certificates to trust in place of the system's certificates.
    pub ca_file: Option<PathBuf>,
    /// The path of a file with a bearer token for the server.
    pub token_file: Option<PathBuf>,
    /// HTTP headers to send with each query, such as X-Scope-OrgID for Mimir. Whoever can read the configuration can
    /// read them, so put a token in tokenFile.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
}

impl Server {
    /// Returns the extra headers. Fails if HTTP cannot carry one of them.
    pub fn header_map(&self) -> Result<HeaderMap, QueryError> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
                return Err(QueryError::Header(name.clone()));
            };
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }
}
