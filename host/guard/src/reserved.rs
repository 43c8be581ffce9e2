//! The labels, annotations, node labels and variables that a custom plugin may not add without a grant, and that a
//! fleet's spec may not set.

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

/// Deployment tools find their objects by keys under these domains, and delete those that are not in their source.
const TRACKING_DOMAINS: [&str; 12] = [
    "argoproj.io",
    "cattle.io",
    "configmanagement.gke.io",
    "configsync.gke.io",
    "fluxcd.io",
    "k14s.io",
    "kluctl.io",
    "meta.helm.sh",
    "pipecd.dev",
    "spinnaker.io",
    "tanka.dev",
    "werf.io",
];
/// Argo CD can track its objects by this label.
const TRACKING_LABEL: &str = "app.kubernetes.io/instance";

/// Backup and debugging tools run commands in a Pod, or add a container to it, because of annotations under these
/// domains.
const COMMAND_DOMAINS: [&str; 7] =
    ["appscode.com", "getambassador.io", "k8up.io", "k8up.syn.tools", "kasten.io", "telepresence.io", "velero.io"];

/// A node label with one of these in its key names a zone, a host or another group of nodes that fail together.
const LOCATION_WORDS: [&str; 8] =
    ["zone", "topology", "failure-domain", "fault-domain", "hostname", "nodename", "nodeid", "instance-id"];
/// So does a node label whose name, after any prefix, has one of these words.
const LOCATION_NAMES: [&str; 6] = ["az", "host", "rack", "location", "datacenter", "dc"];
/// A name that is one of these words, alone or before `id` or `name`, identifies one machine.
const MACHINE_NAMES: [&str; 4] = ["node", "instance", "machine", "server"];

/// Workload controllers tell revisions apart by these labels.
const CONTROLLER_KEYS: [&str; 2] = ["controller-revision-hash", "pod-template-hash"];

/// Variables with these prefixes choose the store, its credentials, the path to it, or the code that runs.
const VARIABLE_PREFIXES: [&str; 9] =
    ["AWS_", "S3_", "GOOGLE_", "AZURE_", "OTEL_EXPORTER_", "SSL_", "OPENSSL_", "LD_", "GLIBC_"];
/// These are the only `CELLD_*` variables that need no grant. Each bounds the requests that a member admits, or sets
/// what it logs or how soon it sees a new version of the application. None bears on where a write is kept, when a write
/// is acknowledged, or when a member is Ready.
const HARMLESS_CELLD_VARIABLES: [&str; 6] = [
    "CELLD_DEPLOY_POLL_S",
    "CELLD_LOG",
    "CELLD_MAX_CELL_REQUESTS",
    "CELLD_MAX_REQUESTS",
    "CELLD_MAX_REQUEST_BODY_BYTES",
    "CELLD_MAX_STATELESS_ISOLATES",
];
const VARIABLES: [&str; 7] = ["PATH", "HOME", "POD_IP", "POD_NAME", "HOSTALIASES", "LOCALDOMAIN", "RES_OPTIONS"];

/// Returns true if this label or annotation changes what runs in a Pod, who the Pod is, or who can reach it.
pub fn is_key(key: &str, value: Option<&str>) -> bool {
    // These labels admit a Pod to every fleet's peer port, and to every preview.
    if key == "app.kubernetes.io/name" && matches!(value, Some("celld-operator" | celld_api::names::ROUTER)) {
        return true;
    }
    CONTROLLER_KEYS.contains(&key) || is_under(key, &DOMAINS) && !is_descriptive(key)
}

/// Returns true if a deployment tool would take an object with this label or annotation for one of its own.
pub fn is_tracking_key(key: &str) -> bool {
    key == TRACKING_LABEL || is_under(key, &TRACKING_DOMAINS)
}

/// Returns true if a tool would run a command in a Pod because of this annotation.
pub fn is_command_key(key: &str) -> bool {
    is_under(key, &COMMAND_DOMAINS)
}

/// Returns true if a label only describes its object, and so may be copied to an object that has an owner. Argo CD does
/// not track such an object by its label.
pub fn can_be_inherited(key: &str, value: &str) -> bool {
    !is_key(key, Some(value)) && !is_under(key, &TRACKING_DOMAINS)
}

/// Returns true if selecting nodes by this label could put every member in one zone or on one host.
pub fn is_location_label(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let name = key.rsplit('/').next().unwrap_or_default();
    let words: Vec<_> = name.split(['-', '_', '.']).collect();
    let names_a_machine = match words[..] {
        [word] => MACHINE_NAMES.contains(&word),
        [.., word, "id" | "name"] => MACHINE_NAMES.contains(&word) || word == "worker",
        _ => false,
    };
    let names_a_location =
        LOCATION_WORDS.iter().any(|word| key.contains(word)) || words.iter().any(|word| LOCATION_NAMES.contains(word));
    name != "region" && (names_a_machine || names_a_location)
}

/// Returns true if a toleration with this key, which is empty for every taint, could keep a member on a dead node.
pub fn is_reserved_taint(key: &str) -> bool {
    key.is_empty() || key.starts_with("node.kubernetes.io/")
}

/// Returns true if Pods of this PriorityClass could displace the cluster's own.
pub fn is_system_priority_class(name: &str) -> bool {
    name.starts_with("system-")
}

/// Returns true if this variable chooses the store, the code that runs or the member's identity.
pub fn is_variable(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    celld_api::env::is_reserved(&name)
        || VARIABLES.contains(&name.as_str())
        || VARIABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || name.ends_with("_PROXY")
        || !name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_.-".contains(&b))
}

/// Returns true if this is one of celld's own variables, and is not known to be harmless.
pub fn is_celld_variable(name: &str) -> bool {
    name.to_ascii_uppercase().starts_with("CELLD_") && !HARMLESS_CELLD_VARIABLES.contains(&name)
}

fn is_descriptive(key: &str) -> bool {
    key.split_once('/').is_some_and(|(domain, _)| DESCRIPTIVE_DOMAINS.contains(&domain.to_ascii_lowercase().as_str()))
}

/// Returns true if the key's prefix is one of these domains, or a subdomain of one.
fn is_under(key: &str, domains: &[&str]) -> bool {
    let Some((domain, _)) = key.split_once('/') else { return false };
    let domain = domain.to_ascii_lowercase();
    domains.iter().any(|parent| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')))
}

#[cfg(test)]
mod tests {
    use super::is_location_label;

    #[test]
    fn a_label_for_a_zone_or_a_host_is_told_from_one_for_a_pool() {
        let locations = [
            "topology.gke.io/zone",
            "example.com/host-id",
            "node_name",
            "rack-id",
            "ibm-cloud.kubernetes.io/worker-id",
        ];
        let pools = [
            "topology.kubernetes.io/region",
            "karpenter.sh/nodepool",
            "node-pool",
            "node.kubernetes.io/instance-type",
            "node-role.kubernetes.io/worker",
        ];
        assert_eq!(locations.map(is_location_label), [true; 5]);
        assert_eq!(pools.map(is_location_label), [false; 5]);
    }
}
