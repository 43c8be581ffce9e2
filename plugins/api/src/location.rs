//! Says where a fleet or a preview pool keeps its data, in a form that can be compared.

use std::net::IpAddr;

use crate::address::HttpUrl;

/// Tigris serves the same buckets under each of these names.
const TIGRIS_HOSTS: [&str; 3] = ["t3.storage.dev", "fly.storage.tigris.dev", "t3.storageapi.dev"];

/// A location is a whole bucket of one store, or a prefix in that bucket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    /// Identifies the store, however its URL is spelled. It is `None` for AWS S3.
    pub store: Option<String>,
    /// Names the bucket.
    pub bucket: &'a str,
    /// Holds the prefix, or `None` for the whole bucket.
    pub prefix: Option<&'a str>,
}

impl<'a> Location<'a> {
    /// Describes a location in the store at `store_url`, which is `None` for AWS S3. The URL may name a Service of
    /// `namespace` without that namespace.
    pub fn new(store_url: Option<&str>, namespace: &str, bucket: &'a str, prefix: Option<&'a str>) -> Self {
        Self { store: store_url.and_then(|url| identify_store(url, namespace)), bucket, prefix }
    }

    /// Returns true if both locations are in one bucket of one store.
    pub fn is_in_same_bucket(&self, other: &Location<'_>) -> bool {
        self.bucket == other.bucket && self.store == other.store
    }

    /// Returns true if a key could be in both locations. `shop` overlaps `shop/eu`, and does not overlap `shop-eu`.
    pub fn overlaps(&self, other: &Location<'_>) -> bool {
        let prefixes_overlap = match self.prefix.zip(other.prefix) {
            Some((own, others)) => own.split('/').zip(others.split('/')).all(|(own, others)| own == others),
            None => true,
        };
        self.is_in_same_bucket(other) && prefixes_overlap
    }

    /// Returns the location without the last segment of its prefix. For a preview, that is the location of its pool.
    #[must_use]
    pub fn parent(&self) -> Self {
        let prefix = self.prefix.and_then(|prefix| prefix.rsplit_once('/')).map(|(parent, _)| parent);
        Self { prefix, ..self.clone() }
    }
}

/// Returns one text for all the usual spellings of a store's URL, or `None` for AWS S3.
///
/// The scheme and the port are ignored, because one server often answers on several ports. The names of reservations are
/// made from this text, so the result for a URL must never change.
fn identify_store(url: &str, namespace: &str) -> Option<String> {
    // Validation refuses a URL that cannot be parsed, so no member uses it.
    let host = HttpUrl::parse(url).map_or(url, |url| url.host).trim_end_matches('.').to_ascii_lowercase();
    if let Ok(address) = host.parse::<IpAddr>() {
        return Some(address.to_canonical().to_string());
    }
    if TIGRIS_HOSTS.contains(&host.as_str()) {
        return Some(TIGRIS_HOSTS[0].to_owned());
    }
    let labels: Vec<_> = host.split('.').collect();
    let is_aws = host.ends_with(".amazonaws.com") || host.ends_with(".amazonaws.com.cn");
    if is_aws && labels.iter().any(|label| *label == "s3" || label.starts_with("s3-")) {
        return None;
    }
    Some(match labels[..] {
        [service] => format!("{service}.{namespace}"),
        [service, namespace, "svc", ..] => format!("{service}.{namespace}"),
        _ => host,
    })
}
