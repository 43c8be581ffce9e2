//! Checks the fields of a spec that the built-in renderer copies into the Pods and the NetworkPolicy.
//!
//! The allow-list only compares a pipeline with the built-in, so it would never see these values. A spec may not have the
//! labels, node selectors, tolerations and priority classes that a plugin needs a grant for, and its owner needs an
//! administrator's consent for dangerous egress. Any RuntimeClass is allowed, since only an administrator can create one.

use celld_api::{
    address::{Cidr, GKE_METADATA_SERVERS, HttpUrl, host_and_port},
    fleet::{Egress, EgressRule, FleetSpec, Port, Provider, Store},
};
use celld_model::facts::Child;
use serde_json::{Value, json};

use crate::reserved;

/// This is the key of a fault that no consent can lift.
pub const RESERVED_VALUE: &str = "celld.guard.reserved";

/// The egress that an administrator has consented to for one namespace.
#[derive(Clone, Copy, Debug, Default)]
pub struct AllowedEgress {
    /// True if members may reach a node's metadata address.
    pub metadata: bool,
    /// True if members may reach a very wide network, such as `0.0.0.0/0`.
    pub every_network: bool,
}

/// One value that a spec may not have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecFault {
    /// The path of the field that has the value.
    pub field: String,
    /// The stable name of the rule.
    pub key: &'static str,
    /// The text that says what is wrong.
    pub message: &'static str,
    /// The text that says how to fix the fault.
    pub remedy: &'static str,
    /// The egress that the value opens. It is empty unless the fault is a lack of consent.
    pub egress: Vec<Destination>,
}

/// A network, and the ports of it that members may reach.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    cidr: String,
    ports: Vec<Port>,
    /// True if the metadata addresses in the network are opened too.
    includes_metadata: bool,
}

impl Destination {
    /// Returns true if an egress rule of a NetworkPolicy leads to this network.
    pub fn is_target_of(&self, rule: &Value) -> bool {
        let block = &rule["to"][0]["ipBlock"];
        block["cidr"] == *self.cidr && !(self.includes_metadata && block.get("except").is_some())
    }

    /// Returns true if a live NetworkPolicy already lets members reach all of this.
    pub fn is_allowed_by(&self, network_policy: &Child) -> bool {
        let spec = network_policy.spec.read();
        let rules = spec["egress"].as_array().into_iter().flatten().filter(|rule| self.is_target_of(rule));
        let open: Vec<_> = rules.flat_map(|rule| rule["ports"].as_array().into_iter().flatten()).collect();
        self.ports.iter().all(|port| open.contains(&&json!(port)))
    }
}

/// Returns every value of the spec that the guard reserves, or that lacks an administrator's consent.
pub fn check_spec(spec: &FleetSpec, allowed: AllowedEgress) -> Vec<SpecFault> {
    let mut checker = Checker { allowed, faults: Vec::new() };
    checker.check_pod_fields(spec);
    checker.check_store("spec.storage", spec.storage.store());
    if let Some(pool) = &spec.previews {
        checker.check_store("spec.previews.storage", pool.storage.store());
        checker.check_rules("spec.previews.egress", &pool.egress);
    }
    if let Some(telemetry) = &spec.telemetry {
        let ports = url_ports(&telemetry.collector_url);
        checker.check_egress("spec.telemetry.egress", &telemetry.egress, ports, Metadata::Included);
    }
    if let Some(kafka) = spec.export.as_ref().and_then(|export| export.kafka.as_ref()) {
        let ports = kafka.brokers.iter().filter_map(|broker| Some(Port::tcp(host_and_port(broker).ok()?.1))).collect();
        checker.check_egress("spec.export.kafka.egress", &kafka.egress, ports, Metadata::Included);
    }
    checker.check_rules("spec.egress", &spec.egress);
    checker.faults
}

/// Says whether the built-in leaves the metadata addresses out of a field's network.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Metadata {
    Included,
    LeftOut,
}

struct Checker {
    allowed: AllowedEgress,
    faults: Vec<SpecFault>,
}

impl Checker {
    fn check_pod_fields(&mut self, spec: &FleetSpec) {
        for (key, value) in &spec.pod_labels {
            if reserved::is_key(key, Some(value)) || reserved::is_tracking_key(key) || reserved::is_command_key(key) {
                self.refuse(
                    format!("spec.podLabels[{key}]"),
                    "this label is reserved, because Kubernetes or another tool acts on it",
                    "remove it, or ask an administrator to add it with a render plugin",
                );
            }
        }
        for key in spec.node_selector.keys().filter(|key| reserved::is_location_label(key)) {
            self.refuse(
                format!("spec.nodeSelector[{key}]"),
                "selecting a zone or a host can put every copy of a write in one place",
                "select a node pool instead, and list zones in spec.placement",
            );
        }
        for (index, toleration) in spec.tolerations.iter().enumerate() {
            if reserved::is_reserved_taint(&toleration.key) {
                self.refuse(
                    format!("spec.tolerations[{index}].key"),
                    "a toleration with no key, or for node.kubernetes.io/*, can keep a member on a dead node",
                    "remove it",
                );
            }
        }
        if spec.priority_class_name.as_deref().is_some_and(reserved::is_system_priority_class) {
            self.refuse(
                "spec.priorityClassName".to_owned(),
                "a system class lets members displace the cluster's own Pods",
                "use another PriorityClass",
            );
        }
    }

    fn refuse(&mut self, field: String, message: &'static str, remedy: &'static str) {
        self.faults.push(SpecFault { field, key: RESERVED_VALUE, message, remedy, egress: Vec::new() });
    }

    fn check_store(&mut self, field: &str, store: Store<'_>) {
        if let Some(endpoint) = store.endpoint {
            let field = format!("{field}.endpoint.egress");
            self.check_egress(&field, &endpoint.egress, url_ports(&endpoint.url), Metadata::LeftOut);
        }
        if store.provider == Provider::Gcs && store.uses_workload_identity() && !self.allowed.metadata {
            let destination = |(address, port): (&str, i32)| Destination {
                cidr: address.to_owned(),
                ports: vec![Port::tcp(port)],
                includes_metadata: true,
            };
            self.faults.push(SpecFault {
                field: format!("{field}.provider"),
                key: "celld.guard.metadataEgress",
                message: "workload identity on GKE needs the node's metadata address, which Workers could then call too",
                remedy: "set credentials.secretName, or ask an administrator to add this namespace to consent.metadataEgress in the operator's configuration",
                egress: GKE_METADATA_SERVERS.map(destination).into(),
            });
        }
    }

    fn check_rules(&mut self, field: &str, rules: &[EgressRule]) {
        for (index, rule) in rules.iter().enumerate() {
            let field = format!("{field}[{index}].to");
            self.check_egress(&field, &rule.to, rule.ports.clone(), Metadata::LeftOut);
        }
    }

    fn check_egress(&mut self, field: &str, egress: &Egress, ports: Vec<Port>, metadata: Metadata) {
        // The validation plugin refuses a network that cannot be parsed.
        let Some((text, network)) = egress.cidr.as_ref().and_then(|text| Some((text, Cidr::parse(text)?))) else {
            return;
        };
        let opens_metadata =
            !network.metadata_addresses().is_empty() && (network.is_single() || metadata == Metadata::Included);
        let destination = Destination { cidr: text.clone(), ports, includes_metadata: opens_metadata };
        let mut refuse = |key, message, remedy| {
            let egress = vec![destination.clone()];
            self.faults.push(SpecFault { field: format!("{field}.cidr"), key, message, remedy, egress });
        };
        if opens_metadata && !self.allowed.metadata {
            refuse(
                "celld.guard.metadataEgress",
                "this lets Workers call a node's metadata address, which hands out credentials",
                "name another network, or ask an administrator to add this namespace to consent.metadataEgress in the operator's configuration",
            );
        }
        if network.is_very_wide() && !self.allowed.every_network {
            refuse(
                "celld.guard.everyNetworkEgress",
                "this lets Workers call almost any network, the cluster's own included",
                "name a network no wider than /8 (/16 for IPv6), or ask an administrator to add this namespace to consent.everyNetworkEgress in the operator's configuration",
            );
        }
    }
}

fn url_ports(url: &str) -> Vec<Port> {
    HttpUrl::parse(url).iter().map(|url| Port::tcp(url.port)).collect()
}
