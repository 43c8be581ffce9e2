//! Checks `spec.routing`. An error that is found here blocks only the route, and not the rest of the fleet.

use celld_sdk::api::{
    fleet::{FleetSpec, RoutingSource},
    names,
};

use crate::{
    network::{self, CidrScope},
    report::{Report, Rule},
    runtime::RESERVED_ANNOTATION,
    syntax,
};

const ONE_KIND: Rule = Rule("routing.kind", "a route needs one kind", "set either gateway or ingress");
const IGNORED_TIMEOUT: Rule = Rule(
    "routing.ignoredTimeout",
    "an Ingress has no field for a timeout, so this has no effect on the class {class}",
    "set the timeout with that controller's own annotation, under routing.ingress.annotations",
);

pub fn check(report: &mut Report, spec: &FleetSpec) {
    let Some(routing) = &spec.routing else { return };
    report.require(routing.gateway.is_some() != routing.ingress.is_some(), "spec.routing", &ONE_KIND);
    report.unique_list("spec.routing.hostnames", &routing.hostnames, 1..=16);
    for (index, hostname) in routing.hostnames.iter().enumerate() {
        report.syntax(&format!("spec.routing.hostnames[{index}]"), hostname, &syntax::HOSTNAME);
    }
    check_source(report, &routing.source);
    if let Some(gateway) = &routing.gateway {
        report.syntax("spec.routing.gateway.name", &gateway.name, &syntax::SUBDOMAIN);
        report.optional("spec.routing.gateway.namespace", gateway.namespace.as_ref(), &syntax::DNS_LABEL);
        report.optional("spec.routing.gateway.sectionName", gateway.section_name.as_ref(), &syntax::SUBDOMAIN);
    }
    if let Some(ingress) = &routing.ingress {
        report.syntax("spec.routing.ingress.className", &ingress.class_name, &syntax::SUBDOMAIN);
        report.optional("spec.routing.ingress.tlsSecretName", ingress.tls_secret_name.as_ref(), &syntax::SUBDOMAIN);
        if routing.timeout_seconds.is_some() && !ingress.is_nginx() {
            report.warning("spec.routing.timeoutSeconds", &IGNORED_TIMEOUT, &[("class", &ingress.class_name)]);
        }
        report.count("spec.routing.ingress.annotations", ingress.annotations.len(), 0..=16);
        for (key, value) in &ingress.annotations {
            let field = format!("spec.routing.ingress.annotations[{key}]");
            report.syntax(&field, key, &syntax::QUALIFIED_NAME);
            report.length(&field, value, 4096);
            if key.starts_with(names::PREFIX) || key == "kubernetes.io/ingress.class" {
                report.error(&field, &RESERVED_ANNOTATION, &[("key", key)]);
            }
        }
    }
}

fn check_source(report: &mut Report, source: &RoutingSource) {
    for (index, cidr) in source.cidrs.iter().enumerate() {
        network::check_cidr(report, &format!("spec.routing.source.cidrs[{index}]"), cidr, CidrScope::Network(None));
    }
    let selects_pods = !source.namespace.is_empty() || !source.pod_labels.is_empty();
    if selects_pods || source.cidrs.is_empty() {
        report.syntax("spec.routing.source.namespace", &source.namespace, &syntax::DNS_LABEL);
        report.count("spec.routing.source.podLabels", source.pod_labels.len(), 1..=16);
        report.labels("spec.routing.source.podLabels", &source.pod_labels);
    }
}
