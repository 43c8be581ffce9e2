//! Lets the watches of several namespaces share one HTTP/2 connection to the API server.
//!
//! kube's own client speaks only HTTP/1.1, in which each watch needs a connection. A namespace has up to fifteen
//! watches, and the buffers of those connections would take more memory than the namespace's objects.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{
        Body, ConfigExt,
        middleware::{AuthLayer, BaseUriLayer, ExtraHeadersLayer},
        retry::RetryPolicy,
    },
};
use parking_lot::Mutex;
use tower::{BoxError, ServiceBuilder};

/// Four namespaces have up to 60 watches. An API server allows 100 streams on a connection by default, and a watch
/// beyond that limit would wait for ever.
const NAMESPACES_PER_CONNECTION: usize = 4;
/// As in client-go, a connection that is silent for this long gets a ping, and is closed if no reply comes in time.
const PING_INTERVAL: Duration = Duration::from_secs(30);
const PING_TIMEOUT: Duration = Duration::from_secs(15);

/// Hands out the clients for the watches of namespaces.
pub struct Connections {
    http1_client: Client,
    /// This is `None` if the API server is reached through a proxy, or if client-go's variable `DISABLE_HTTP2` is set.
    http2: Option<Http2Settings>,
    in_use: Mutex<Vec<Weak<Client>>>,
}

struct Http2Settings {
    connector: TimeoutConnector<HttpsConnector<HttpConnector>>,
    base_uri: BaseUriLayer,
    auth: Option<AuthLayer>,
    headers: ExtraHeadersLayer,
}

impl Connections {
    pub fn new(config: &Config, http1_client: Client) -> Result<Self, BoxError> {
        let is_disabled = std::env::var_os("DISABLE_HTTP2").is_some_and(|value| !value.is_empty());
        let http2 = if is_disabled || config.proxy_url.is_some() { None } else { Some(Http2Settings::of(config)?) };
        Ok(Self { http1_client, http2, in_use: Mutex::default() })
    }

    /// Returns the client for one namespace. Keep the `Arc` while the watches run, because its count says how many
    /// namespaces use the connection.
    pub fn for_namespace(&self) -> Arc<Client> {
        let Some(http2) = &self.http2 else { return Arc::new(self.http1_client.clone()) };
        let mut in_use = self.in_use.lock();
        in_use.retain(|client| client.strong_count() > 0);
        let with_room = in_use.iter().find(|client| client.strong_count() < NAMESPACES_PER_CONNECTION);
        if let Some(client) = with_room.and_then(Weak::upgrade) {
            return client;
        }
        let client = Arc::new(http2.new_client());
        in_use.push(Arc::downgrade(&client));
        client
    }
}

impl Http2Settings {
    fn of(config: &Config) -> Result<Self, BoxError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let mut tls = HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?).https_or_http();
        if let Some(name) = &config.tls_server_name {
            tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.clone().try_into()?));
        }
        // A server that does not offer HTTP/2 gets HTTP/1.1. The timeout covers the TLS handshake too.
        let mut connector = TimeoutConnector::new(tls.enable_all_versions().wrap_connector(tcp));
        connector.set_connect_timeout(config.connect_timeout);
        Ok(Self {
            connector,
            base_uri: config.base_uri_layer(),
            auth: config.auth_layer()?,
            headers: config.extra_headers_layer()?,
        })
    }

    fn new_client(&self) -> Client {
        let http: legacy::Client<_, Body> = legacy::Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .http2_keep_alive_interval(PING_INTERVAL)
            .http2_keep_alive_timeout(PING_TIMEOUT)
            // The pool would drop a connection on which no request has begun lately, even though watches are open on it.
            .pool_idle_timeout(None)
            .build(self.connector.clone());
        let service = ServiceBuilder::new()
            .layer(&self.base_uri)
            .retry(RetryPolicy::server_retry())
            .option_layer(self.auth.as_ref())
            .layer(&self.headers)
            .map_err(BoxError::from)
            .service(http);
        Client::new(service, "default")
    }
}
