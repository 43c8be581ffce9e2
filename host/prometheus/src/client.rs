//! Sends queries, each within a limit on its time and on the size of its reply.

use std::{fs, ops::RangeInclusive, path::PathBuf, time::Duration};

use reqwest::{Certificate, StatusCode, redirect};

use crate::{Point, QueryError, Series, Server, reply};

/// One series of the most points that Prometheus returns, which is 11,000, takes under half of this.
const MAX_REPLY_BYTES: usize = 1 << 20;

/// A client for one server.
pub struct Client {
    http: reqwest::Client,
    url: String,
    token_file: Option<PathBuf>,
}

impl Client {
    /// Creates a client that gives each query this much time.
    pub fn new(server: &Server, timeout: Duration) -> Result<Self, QueryError> {
        let builder = reqwest::Client::builder().default_headers(server.header_map()?);
        // A redirect would send the headers to another server.
        let builder = builder.redirect(redirect::Policy::none()).timeout(timeout);
        let build = || -> Result<reqwest::Client, Box<dyn std::error::Error>> {
            let builder = match &server.ca_file {
                Some(file) => builder.tls_certs_only(Certificate::from_pem_bundle(&fs::read(file)?)?),
                None if server.url.starts_with("http://") => builder.tls_certs_only([]),
                None => builder,
            };
            Ok(builder.build()?)
        };
        Ok(Self {
            http: build().map_err(|error| QueryError::Certificates(error.to_string()))?,
            url: server.url.trim_end_matches('/').to_owned(),
            token_file: server.token_file.clone(),
        })
    }

    /// Returns the present value of a query that gives one number.
    pub async fn query(&self, query: &str) -> Result<Point, QueryError> {
        self.get("query", &[("query", query)], reply::read_instant).await
    }

    /// Evaluates a query at every step in a range. The range and the step are in seconds.
    pub async fn query_range(
        &self,
        query: &str,
        range: RangeInclusive<i64>,
        step: i64,
    ) -> Result<Vec<Series>, QueryError> {
        let [start, end, step] = [*range.start(), *range.end(), step].map(|seconds| seconds.to_string());
        let parameters = [("query", query), ("start", &start), ("end", &end), ("step", &step)];
        self.get("query_range", &parameters, reply::read_range).await
    }

    async fn get<T>(
        &self,
        endpoint: &str,
        parameters: &[(&str, &str)],
        read: fn(&[u8]) -> Result<T, QueryError>,
    ) -> Result<T, QueryError> {
        let mut request = self.http.get(format!("{}/api/v1/{endpoint}", self.url)).query(parameters);
        if let Some(file) = &self.token_file {
            // Read the token for each query, because a projected token is rotated.
            let token = fs::read_to_string(file).map_err(|error| QueryError::Token(error.to_string()))?;
            request = request.bearer_auth(token.trim());
        }
        let failed =
            |error: reqwest::Error| if error.is_timeout() { QueryError::TimedOut } else { QueryError::Unreachable };
        let mut response = request.send().await.map_err(failed)?;
        let status = response.status();
        if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&status) {
            return Err(QueryError::Unauthorized(status.as_u16()));
        }
        let mut body = Vec::new();
        while let Some(bytes) = response.chunk().await.map_err(failed)? {
            body.extend(bytes);
            if body.len() > MAX_REPLY_BYTES {
                return Err(QueryError::TooLarge);
            }
        }
        match read(&body) {
            Err(QueryError::Unreadable) if !status.is_success() => Err(QueryError::Status(status.as_u16())),
            result => result,
        }
    }
}
