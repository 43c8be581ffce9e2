//! Checks the object store of a fleet or of a preview pool.

use std::net::IpAddr;

use celld_sdk::{
    api::{
        address::HttpUrl,
        fleet::{EgressRule, Endpoint, FleetSpec, Port, Provider, Store},
    },
    validation::Severity,
};

use crate::{
    network::{self, CidrScope},
    report::{Report, Rule},
    syntax,
};

const NOT_AN_ORIGIN: Rule = Rule("url.notOrigin", "the URL has a path", "give only the scheme, host and port");
const UNUSUAL_HOST: Rule = Rule(
    "storage.unusualHost",
    "{host} is neither a DNS name in ASCII nor an IP address in its usual form",
    "write the host like store.example.com or 10.0.0.5",
);
const UNREACHABLE: Rule = Rule(
    "storage.unreachable",
    "the NetworkPolicy would not let members reach port {port} of the store",
    "set endpoint.egress to the store's Pods or network, unless an egress rule opens the target port of its Service",
);
const NO_CREDENTIALS: Rule = Rule(
    "storage.noCredentials",
    "no Secret is named, so members would sign in to this store with their AWS workload identity",
    "set credentials.secretName, unless the store accepts that identity",
);
const IGNORED_REGION: Rule = Rule("storage.ignoredRegion", "celld ignores the region of this provider", "remove it");
const NO_CONDITIONAL_WRITES: Rule = Rule(
    "storage.noConditionalWrites",
    "{store} does not honour the conditional writes that celld needs, so two members could own one cell and lose its writes",
    "{remedy}",
);
const MAYBE_GARAGE: Rule = Rule(
    "storage.maybeGarage",
    "this may be Garage, which does not honour the conditional writes that celld needs",
    "if it is, use another store, because two members could own one cell and lose its writes",
);

const OTHER_STORE: &str = "use another store, such as AWS S3, Cloudflare R2, Tigris or MinIO";
/// Each entry has a store's domain, its name, and what to use instead.
const STORES_WITHOUT_CONDITIONAL_WRITES: [(&str, &str, &str); 4] = [
    ("backblazeb2.com", "Backblaze B2", OTHER_STORE),
    ("your-objectstorage.com", "Hetzner Object Storage", OTHER_STORE),
    ("digitaloceanspaces.com", "DigitalOcean Spaces", OTHER_STORE),
    ("storage.googleapis.com", "the S3 API of Google Cloud Storage", "remove endpoint, and set provider to GCS"),
];
/// Garage serves the S3 API on this port by default.
const GARAGE_PORT: u16 = 3900;

/// Checks the store whose fields are under `field`. `egress` has the further rules of the members that use the store.
pub fn check(report: &mut Report, field: &str, store: Store<'_>, egress: &[EgressRule]) {
    report.syntax(&format!("{field}.bucket"), store.bucket, bucket_syntax(store));
    if let Some(prefix) = store.prefix {
        report.syntax(&format!("{field}.prefix"), prefix, &syntax::PREFIX);
    }
    if store.is_plain_aws() {
        report.syntax(&format!("{field}.region"), store.region, &syntax::REGION);
    } else if store.provider != Provider::S3 && !store.region.is_empty() {
        report.warning(&format!("{field}.region"), &IGNORED_REGION, &[]);
    }
    let secret = store.credentials.map(|credentials| &credentials.secret_name);
    report.optional(&format!("{field}.credentials.secretName"), secret, &syntax::SUBDOMAIN);
    if let Some(endpoint) = store.endpoint {
        check_endpoint(report, &format!("{field}.endpoint"), endpoint, egress);
        let is_aws = store.location("").store.is_none();
        if store.uses_workload_identity() && !is_aws {
            report.warning(&format!("{field}.credentials"), &NO_CREDENTIALS, &[]);
        }
    }
}

/// Returns the format of the bucket names that the store allows.
pub fn bucket_syntax(store: Store<'_>) -> &'static syntax::Syntax {
    match store.provider {
        Provider::S3 if store.endpoint.is_none() => &syntax::AWS_BUCKET,
        Provider::S3 | Provider::Gcs => &syntax::BUCKET,
        Provider::Azure => &syntax::AZURE_CONTAINER,
    }
}

fn check_endpoint(report: &mut Report, field: &str, endpoint: &Endpoint, egress: &[EgressRule]) {
    let url_field = format!("{field}.url");
    report.length(&url_field, &endpoint.url, 512);
    let url = network::check_url(report, &url_field, &endpoint.url);
    if let Some(url) = url {
        report.require(matches!(url.path, "" | "/"), &url_field, &NOT_AN_ORIGIN);
        if !is_usual_host(url.host) {
            report.error(&url_field, &UNUSUAL_HOST, &[("host", url.host)]);
        }
        let is_reachable = url.port == 443 || egress.iter().any(|rule| rule.ports.contains(&Port::tcp(url.port)));
        if endpoint.egress.is_absent() && !is_reachable {
            // A further rule may name the target port of the store's Service, which the URL does not show.
            let severity = if egress.is_empty() { Severity::Error } else { Severity::Warning };
            report.add(severity, &format!("{field}.egress"), &UNREACHABLE, &[("port", &url.port.to_string())]);
        }
    }
    if !endpoint.credentials_secret_name.is_empty() {
        let name = &endpoint.credentials_secret_name;
        report.syntax(&format!("{field}.credentialsSecretName"), name, &syntax::SUBDOMAIN);
    }
    if !endpoint.egress.is_absent() {
        let scope = CidrScope::Network(url.map(|url| url.host));
        network::check_egress(report, &format!("{field}.egress"), &endpoint.egress, scope);
    }
    if let Some(ca) = &endpoint.ca {
        report.optional(&format!("{field}.ca.configMapName"), ca.config_map_name.as_ref(), &syntax::SUBDOMAIN);
        report.optional(&format!("{field}.ca.secretName"), ca.secret_name.as_ref(), &syntax::SUBDOMAIN);
        report.optional(&format!("{field}.ca.key"), ca.key.as_ref(), &syntax::SECRET_KEY);
    }
}

/// Returns false for a host that celld would rewrite, such as `0x0a.1` or a name in Unicode. A reservation could not tell
/// that it is another spelling of a store that is already reserved.
fn is_usual_host(host: &str) -> bool {
    let last_label = host.trim_end_matches('.').rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_numeric = last_label.starts_with("0x") || last_label.bytes().all(|b| b.is_ascii_digit());
    host.parse::<IpAddr>().is_ok() || host.is_ascii() && !is_numeric
}

/// Refuses the stores that are known to accept a conditional write whose condition does not hold.
pub fn check_conditional_writes(report: &mut Report, spec: &FleetSpec) {
    let pool = spec.previews.as_ref().and_then(|pool| pool.storage.endpoint.as_ref());
    for (field, endpoint) in
        [("spec.storage.endpoint.url", spec.storage.endpoint.as_ref()), ("spec.previews.storage.endpoint.url", pool)]
    {
        let Some(url) = endpoint.and_then(|endpoint| HttpUrl::parse(&endpoint.url).ok()) else { continue };
        let host = format!(".{}", url.host.trim_end_matches('.').to_ascii_lowercase());
        let known = STORES_WITHOUT_CONDITIONAL_WRITES.iter().find(|(domain, ..)| host.ends_with(&format!(".{domain}")));
        let is_named_garage = host.split(['.', '-']).any(|word| word == "garage");
        let has_garage_port = url.port == GARAGE_PORT;
        if let Some((_, store, remedy)) = known {
            report.error(field, &NO_CONDITIONAL_WRITES, &[("store", store), ("remedy", remedy)]);
        } else if is_named_garage && has_garage_port {
            report.error(field, &NO_CONDITIONAL_WRITES, &[("store", "Garage"), ("remedy", OTHER_STORE)]);
        } else if is_named_garage || has_garage_port {
            report.warning(field, &MAYBE_GARAGE, &[]);
        }
    }
}
