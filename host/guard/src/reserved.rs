//! The labels, annotations and variables that a custom plugin may not add without a grant.

/// Keys under these domains, or their subdomains, change what runs in a Pod, who it is, or who can reach it.
const DOMAINS: [&str; 15] = [
    "celld.eric.dev",
    "kubernetes.io",
    "k8s.io",
    "cni.cncf.io",
    "projectcalico.org",
    "cilium.io",
    "istio.io",
    "linkerd.io",
    "hashicorp.com",
    "dapr.io",
    "instrumentation.opentelemetry.io",
    "sidecar.opentelemetry.io",
    "amazonaws.com",
    "cloud.google.com",
    "tailscale.com",
];

/// These subdomains of the reserved domains are allowed, because their keys only describe a Pod.
const DESCRIPTIVE_DOMAINS: [&str; 2] = ["app.kubernetes.io", "cluster-autoscaler.kubernetes.io"];

/// Workload controllers tell revisions apart by these labels.
const CONTROLLER_KEYS: [&str; 2] = ["controller-revision-hash", "pod-template-hash"];

/// Variables with these prefixes choose the store, its credentials, the path to it, or the code that runs.
const VARIABLE_PREFIXES: [&str; 9] =
    ["AWS_", "S3_", "GOOGLE_", "AZURE_", "OTEL_EXPORTER_", "SSL_", "OPENSSL_", "LD_", "GLIBC_"];
/// Variables with these prefixes decide when a member counts as Ready, how it hands over, or when a write is
/// acknowledged.
const LIFECYCLE_PREFIXES: [&str; 4] = ["CELLD_READY_", "CELLD_SHUTDOWN_", "CELLD_DRAIN_", "CELLD_OUTPUT_"];
const VARIABLES: [&str; 7] = ["PATH", "HOME", "POD_IP", "POD_NAME", "HOSTALIASES", "LOCALDOMAIN", "RES_OPTIONS"];

/// Returns true if adding this label or annotation needs a grant.
pub fn is_key(key: &str, value: Option<&str>) -> bool {
    // These labels admit a Pod to every fleet's peer port, and to every preview.
    if key == "app.kubernetes.io/name" && matches!(value, Some("celld-operator" | celld_api::names::ROUTER)) {
        return true;
    }
    let Some((domain, _)) = key.split_once('/') else { return CONTROLLER_KEYS.contains(&key) };
    let domain = domain.to_ascii_lowercase();
    let is_under =
        |parent: &&str| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    DOMAINS.iter().any(is_under) && !DESCRIPTIVE_DOMAINS.contains(&domain.as_str())
}

/// Returns true if adding this environment variable needs a grant.
pub fn is_variable(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    celld_api::env::is_reserved(&name)
        || VARIABLES.contains(&name.as_str())
        || VARIABLE_PREFIXES.iter().chain(&LIFECYCLE_PREFIXES).any(|prefix| name.starts_with(prefix))
        || name.ends_with("_PROXY")
        || !name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_.-".contains(&b))
}
