//! The flags that several commands share.

use std::net::IpAddr;

use anyhow::ensure;
use celld_catalog::config::Span;
use celld_compat::go_flags::Switch;
use celld_controller::NamespaceFilter;
use celld_model::Options;
use clap::{Args, ValueEnum};

const DEFAULT_SERVICE_ACCOUNT: &str = "celld-operator";

#[derive(Args)]
pub struct OperatorNamespaceFlag {
    /// The namespace that the operator runs in
    #[arg(long, value_name = "NAME", default_value = "celld-system")]
    pub operator_namespace: String,
}

#[derive(Args)]
pub struct NamespaceFilterFlag {
    /// If several releases share a cluster, the namespaces of this release, separated by commas [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = object_name)]
    only_namespaces: Vec<String>,
}

impl NamespaceFilterFlag {
    pub fn namespace_filter(&self) -> NamespaceFilter {
        NamespaceFilter::of(&self.only_namespaces)
    }
}

/// The flags that shape rendered objects.
#[derive(Args)]
pub struct IdentityFlags {
    #[command(flatten)]
    pub operator: OperatorNamespaceFlag,
    /// The operator's ServiceAccount
    #[arg(long, value_name = "NAME", default_value = DEFAULT_SERVICE_ACCOUNT)]
    operator_service_account: String,
    /// The namespaces that have a preview router, separated by commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = object_name)]
    router_namespaces: Vec<String>,
    /// How long the preview router lets a request wait for a wake; a preview's route waits that much longer
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    router_wake_timeout: Span,
    /// The family of a Pod's primary address: IPv4 or IPv6. The IP address of any Pod works too
    #[arg(long, value_name = "FAMILY", default_value = "IPv4", value_parser = ip_family)]
    ip_family: IpFamily,
    /// Let Bucket members start although their Pod addresses look public to celld; IPv6 implies this
    #[arg(long, switch = ())]
    public_pod_addresses: bool,
    /// For test clusters: use a MinIO in the cluster, and ReadWriteOnce claims
    #[arg(long, switch = ())]
    local_test: bool,
    /// Keep ReadWriteOncePod claims under --local-test
    #[arg(long, switch = ())]
    local_rwop: bool,
}

impl IdentityFlags {
    /// Returns the options of an operator that has these flags. The other options keep their defaults.
    pub fn options(&self) -> anyhow::Result<Options> {
        ensure!(
            self.local_test || !self.local_rwop,
            "--local-rwop applies only to a test cluster; add --local-test, or remove it"
        );
        let namespace = &self.operator.operator_namespace;
        let is_label = (1..=63).contains(&namespace.len())
            && namespace.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        ensure!(is_label, "--operator-namespace is {namespace:?}; name the namespace that the operator runs in");
        let account = Some(self.operator_service_account.as_str()).filter(|name| !name.is_empty());
        Ok(Options {
            namespace: namespace.clone(),
            service_account: account.unwrap_or(DEFAULT_SERVICE_ACCOUNT).to_owned(),
            local_test: self.local_test,
            local_rwop: self.local_rwop,
            router_namespaces: self.router_namespaces.clone(),
            router_wake_timeout: self.router_wake_timeout.0,
            ipv6: self.ip_family == IpFamily::V6,
            // The Pods of most IPv6 clusters, those of EKS included, have global addresses.
            public_pod_addresses: self.public_pod_addresses || self.ip_family == IpFamily::V6,
            ..Options::default()
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum IpFamily {
    V4,
    V6,
}

/// Parses a family, or takes it from an address. The chart passes the operator's own address.
fn ip_family(text: &str) -> Result<IpFamily, &'static str> {
    match (text.to_ascii_lowercase().as_str(), text.parse()) {
        ("ipv4", _) | (_, Ok(IpAddr::V4(_))) => Ok(IpFamily::V4),
        ("ipv6", _) | (_, Ok(IpAddr::V6(_))) => Ok(IpFamily::V6),
        _ => Err("write IPv4, IPv6, or the address of a Pod"),
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ObjectFormat {
    Yaml,
    Json,
}

pub fn object_name(text: &str) -> Result<String, &'static str> {
    if celld_catalog::config::is_object_name(text) {
        Ok(text.to_owned())
    } else {
        Err("use lower-case letters, digits, dashes and dots")
    }
}
