//! Sends requests to one repository, and limits where they go, which credentials they carry and how much is read.

use std::time::{Duration, SystemTime};

use reqwest::{
    Client, Method, Response, StatusCode, Url,
    header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderName, LOCATION, RETRY_AFTER},
    redirect,
};
use serde_json::Value;

use crate::{Credential, Error, error::root_cause, manifest::ACCEPTED_TYPES, tls};

/// The largest manifest, token or signature that is read. Real ones take a few kilobytes.
pub const DOCUMENT_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 5;
/// A mistaken `Retry-After` must not keep a plugin from loading for days.
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

/// How to reach a registry.
#[derive(Clone, Debug)]
pub struct Connection {
    /// CA certificates to trust in addition to the system's certificates, as PEM.
    pub authority: Option<String>,
    /// True if the registry is reached without TLS.
    pub plain_http: bool,
    /// The timeout of one request, including its body.
    pub timeout: Duration,
    /// The credentials to try, in order, when the registry asks for authentication.
    pub credentials: Vec<Credential>,
}

/// A client for one repository of one registry. It keeps its token, so make a new client for each pull or push.
pub struct Repository {
    pub(crate) client: Client,
    /// The path of the repository within the registry.
    pub name: String,
    pub(crate) timeout: Duration,
    pub(crate) is_for_push: bool,
    base: Url,
    credentials: Vec<Credential>,
    authorization: Option<String>,
}

/// The media type and the bytes of a request's body.
pub type Upload<'a> = (&'a str, &'a [u8]);

/// Returns the host to connect to. Docker Hub has three names, but serves the API under only one.
pub fn canonical_host(host: &str) -> &str {
    if matches!(host, "docker.io" | "index.docker.io") { "registry-1.docker.io" } else { host }
}

impl Repository {
    /// Creates a client without making a request. `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` apply.
    pub fn new(host: &str, name: &str, connection: Connection) -> Result<Self, Error> {
        let Connection { authority, plain_http, timeout, credentials } = connection;
        tls::install_tls_provider();
        let agent = concat!("celld-operator/", env!("CARGO_PKG_VERSION"));
        let builder = || Client::builder().user_agent(agent).redirect(redirect::Policy::none()).timeout(timeout);
        let client = match authority {
            Some(authority) => builder().tls_backend_preconfigured(tls::client_config(&authority)?).build(),
            // A system with no certificates of its own can still reach a registry without TLS.
            None => builder().build().or_else(|_| builder().tls_certs_only([]).build()),
        };
        let base = format!("http{}://{}/v2/{name}/", if plain_http { "" } else { "s" }, canonical_host(host));
        let base = Url::parse(&base).map_err(|error| Error::Unreachable(error.to_string()))?;
        Ok(Self {
            client: client.map_err(|error| Error::Authority(root_cause(error)))?,
            name: name.to_owned(),
            timeout,
            is_for_push: false,
            base,
            credentials,
            authorization: None,
        })
    }

    /// Makes the client ask for the right to push with its first token.
    #[must_use]
    pub fn for_push(self) -> Self {
        Self { is_for_push: true, ..self }
    }

    /// Returns true if the client has any credentials to offer.
    pub fn has_credentials(&self) -> bool {
        !self.credentials.is_empty()
    }

    /// Returns the URL of a path under the repository's `/v2/` endpoint.
    pub fn url(&self, path: &str) -> Result<Url, Error> {
        self.check_url(self.base.join(path).ok(), "address")
    }

    /// Returns the URL in a response's `Location` header.
    pub fn location(&self, response: &Response) -> Result<Url, Error> {
        let url = header(response, &LOCATION).and_then(|location| response.url().join(location).ok());
        self.check_url(url, "redirect")
    }

    /// Fails if the URL is missing, or if a registry that uses TLS sends the client to a URL without TLS.
    pub(crate) fn check_url(&self, url: Option<Url>, what: &str) -> Result<Url, Error> {
        let url = url.ok_or_else(|| Error::Unusable(format!("its {what} has no valid URL")))?;
        if url.scheme() == "https" || url.scheme() == self.base.scheme() {
            Ok(url)
        } else {
            Err(Error::Unusable(format!(
                "its {what} is not HTTPS, though the registry is; correct the registry's setup"
            )))
        }
    }

    /// Sends a request, answering a challenge with each credential until one succeeds.
    pub async fn send(&mut self, method: Method, url: Url, upload: Option<Upload<'_>>) -> Result<Response, Error> {
        let mut response = self.send_following_redirects(&method, url.clone(), upload).await?;
        if response.status() != StatusCode::UNAUTHORIZED || response.url().origin() != self.base.origin() {
            return Ok(response);
        }
        let challenge = response;
        let credentials = self.credentials.clone();
        let mut refusal = self.auth_error(401);
        // The last attempt is anonymous, so that a public repository can be read when every credential has expired.
        for credential in credentials.iter().map(Some).chain([None]) {
            match self.authorize(&challenge, credential).await {
                Ok(authorization) => self.authorization = Some(authorization),
                Err(Error::Anonymous | Error::Denied(_)) => continue,
                Err(error) => return Err(error),
            }
            response = self.send_following_redirects(&method, url.clone(), upload).await?;
            if !matches!(response.status().as_u16(), 401 | 403) {
                return Ok(response);
            }
            refusal = self.auth_error(response.status().as_u16());
        }
        Err(refusal)
    }

    /// Sends a request and follows its redirects. Credentials are sent only to the registry's own origin.
    async fn send_following_redirects(
        &self,
        method: &Method,
        mut url: Url,
        upload: Option<Upload<'_>>,
    ) -> Result<Response, Error> {
        for _ in 0..=MAX_REDIRECTS {
            let is_registry = url.origin() == self.base.origin();
            let mut request = self.client.request(method.clone(), url).header(ACCEPT, ACCEPTED_TYPES);
            if is_registry && let Some(authorization) = &self.authorization {
                request = request.header(AUTHORIZATION, authorization);
            }
            if let Some((media_type, bytes)) = upload {
                request =
                    request.header(CONTENT_TYPE, media_type).header(CONTENT_LENGTH, bytes.len()).body(bytes.to_vec());
            }
            let response = request.send().await.map_err(|error| Error::transport(error, self.timeout))?;
            if !response.status().is_redirection() {
                return Ok(response);
            }
            url = self.location(&response)?;
        }
        Err(Error::Unusable(format!("it redirects more than {MAX_REDIRECTS} times; check its setup")))
    }

    /// Returns the response if its status is a success, and otherwise the matching error. `what` names the thing that
    /// was requested.
    pub async fn check_status(&self, response: Response, what: &str) -> Result<Response, Error> {
        let status = response.status().as_u16();
        match (status, retry_after(&response)) {
            (200..300, _) => Ok(response),
            (401 | 403, _) => Err(self.auth_error(status)),
            (404, _) => Err(Error::NotFound(what.to_owned())),
            (429 | 503, Some(pause)) => Err(Error::Busy { status, pause }),
            _ => {
                let body = self.read(response, "error", DOCUMENT_BYTES).await.unwrap_or_default();
                let body: Value = serde_json::from_slice(&body).unwrap_or_default();
                let message = body["errors"][0]["message"].as_str().map(|message| format!(": {message:.200}"));
                Err(Error::Status(status, message.unwrap_or_default()))
            }
        }
    }

    /// Reads a response's body. Fails as soon as the body exceeds the limit, whatever length the registry announced.
    pub(crate) async fn read(
        &self,
        mut response: Response,
        what: &'static str,
        limit: usize,
    ) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| Error::transport(error, self.timeout))? {
            if body.len() + chunk.len() > limit {
                return Err(Error::TooLarge { what, limit });
            }
            body.extend(chunk);
        }
        Ok(body)
    }

    pub(crate) fn auth_error(&self, status: u16) -> Error {
        if self.credentials.is_empty() { Error::Anonymous } else { Error::Denied(status) }
    }
}

fn header<'a>(response: &'a Response, name: &HeaderName) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Reads the `Retry-After` header, which holds either a number of seconds or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = header(response, &RETRY_AFTER)?.trim();
    let until = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    let seconds = text.parse().ok().or_else(|| Some(until()?.as_secs() + 1))?;
    Some(Duration::from_secs(seconds).min(LONGEST_PAUSE))
}
