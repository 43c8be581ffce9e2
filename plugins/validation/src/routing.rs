//! Checks `spec.routing`. An error that is found here blocks only the route, and not the rest of the fleet.

use celld_sdk::api::{fleet::FleetSpec, names};

use crate::{
    report::{Report, Rule},
    runtime::RESERVED_ANNOTATION,
    syntax,
};

const ONE_KIND: Rule = Rule("routing.kind", "a route needs one kind", "set either gateway or ingress");

pub fn check(report: &mut Report, spec: &FleetSpec) {
    let Some(routing) = &spec.routing else { return };
    report.require(routing.gateway.is_some() != routing.ingress.is_some(), "spec.routing", &ONE_KIND);
    report.unique_list("spec.routing.hostnames", &routing.hostnames, 1..=16);
    for (index, hostname) in routing.hostnames.iter().enumerate() {
        report.syntax(&format!("spec.routing.hostnames[{index}]"), hostname, &syntax::HOSTNAME);
    }
    report.syntax("spec.routing.source.namespace", &routing.source.namespace, &syntax::DNS_LABEL);
    report.count("spec.routing.source.podLabels", routing.source.pod_labels.len(), 1..=16);
    report.labels("spec.routing.source.podLabels", &routing.source.pod_labels);
    if let Some(gateway) = &routing.gateway {
        report.syntax("spec.routing.gateway.name", &gateway.name, &syntax::SUBDOMAIN);
        report.optional("spec.routing.gateway.namespace", gateway.namespace.as_ref(), &syntax::DNS_LABEL);
        report.optional("spec.routing.gateway.sectionName", gateway.section_name.as_ref(), &syntax::SUBDOMAIN);
    }
    if let Some(ingress) = &routing.ingress {
        report.syntax("spec.routing.ingress.className", &ingress.class_name, &syntax::SUBDOMAIN);
        report.optional("spec.routing.ingress.tlsSecretName", ingress.tls_secret_name.as_ref(), &syntax::SUBDOMAIN);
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
