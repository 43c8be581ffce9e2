//! The flags that several commands share.

use anyhow::ensure;
use celld_compat::go_flags::Switch;
use celld_controller::NamespaceFilter;
use celld_model::Options;
use clap::{Args, ValueEnum};

const DEFAULT_SERVICE_ACCOUNT: &str = "celld-operator";

#[derive(Args)]
pub struct OperatorNamespaceFlag {
    /// The namespace that the operator runs in, which holds its ConfigMaps and which fleets let in to port 8081
    #[arg(long, value_name = "NAME", default_value = "celld-system")]
    pub operator_namespace: String,
}

#[derive(Args)]
pub struct NamespaceFilterFlag {
    /// The only namespaces that the install serves, separated by commas, where several divide a cluster [default: all]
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
            ..Options::default()
        })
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
