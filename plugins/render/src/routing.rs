//! The route from outside to the application's Service, or to the preview router.

use celld_sdk::{
    Result,
    api::{
        CelldFleet,
        fleet::{GatewayRoute, IngressRoute, Kind},
        names::{APPLICATION_PORT, ROUTER},
    },
    k8s::api::networking::v1::{
        HTTPIngressPath, HTTPIngressRuleValue, Ingress, IngressBackend, IngressRule, IngressServiceBackend,
        IngressSpec, IngressTLS, ServiceBackendPort,
    },
    render::{Input, Objects, Router},
};
use serde::Serialize;

use crate::{metadata, network_policy};

pub fn render(input: &Input, objects: &mut Objects) -> Result<()> {
    let fleet = &input.fleet;
    let backend = if input.router == Some(Router::Routes) { ROUTER } else { fleet.name() };
    let Some(routing) = &fleet.spec.routing else { return Ok(()) };
    objects.insert(&network_policy::for_routing(fleet, &routing.source))?;
    if let Some(gateway) = &routing.gateway {
        let metadata = metadata::child(fleet, &fleet.routing_name());
        objects.insert_custom(Kind::HTTP_ROUTE, &metadata, &http_route(fleet, backend, &routing.hostnames, gateway))?;
    }
    if let Some(settings) = &routing.ingress {
        objects.insert(&ingress(fleet, backend, &routing.hostnames, settings))?;
    }
    Ok(())
}

fn ingress(fleet: &CelldFleet, backend: &str, hostnames: &[String], settings: &IngressRoute) -> Ingress {
    let port = ServiceBackendPort { number: Some(APPLICATION_PORT), name: None };
    let service = IngressServiceBackend { name: backend.to_owned(), port: Some(port) };
    let path = HTTPIngressPath {
        path: Some("/".to_owned()),
        path_type: "Prefix".to_owned(),
        backend: IngressBackend { service: Some(service), resource: None },
    };
    let rule = |host: &String| IngressRule {
        host: Some(host.clone()),
        http: Some(HTTPIngressRuleValue { paths: vec![path.clone()] }),
    };
    let tls = |name: &String| vec![IngressTLS { hosts: Some(hostnames.to_vec()), secret_name: Some(name.clone()) }];
    let spec = IngressSpec {
        ingress_class_name: Some(settings.class_name.clone()),
        rules: Some(hostnames.iter().map(rule).collect()),
        tls: settings.tls_secret_name.as_ref().map(tls),
        default_backend: None,
    };
    let mut metadata = metadata::child(fleet, &fleet.routing_name());
    metadata.annotations = Some(settings.annotations.clone()).filter(|annotations| !annotations.is_empty());
    Ingress { metadata, spec: Some(spec), status: None }
}

/// Builds the spec of the HTTPRoute. It spells out the CRD's defaults, so that the stored route equals the rendered
/// one.
fn http_route<'a>(
    fleet: &'a CelldFleet,
    backend: &'a str,
    hostnames: &'a [String],
    gateway: &'a GatewayRoute,
) -> RouteSpec<'a> {
    let parent = Parent {
        group: "gateway.networking.k8s.io",
        kind: "Gateway",
        name: &gateway.name,
        namespace: gateway.namespace.as_deref().unwrap_or(fleet.namespace()),
        section_name: gateway.section_name.as_deref(),
    };
    let rule = Rule {
        matches: [Match { path: Path { kind: "PathPrefix", value: "/" } }],
        backend_refs: [Backend { group: "", kind: "Service", name: backend, port: APPLICATION_PORT, weight: 1 }],
    };
    RouteSpec { parent_refs: [parent], hostnames, rules: [rule] }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RouteSpec<'a> {
    parent_refs: [Parent<'a>; 1],
    hostnames: &'a [String],
    rules: [Rule<'a>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Parent<'a> {
    group: &'a str,
    kind: &'a str,
    name: &'a str,
    namespace: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    section_name: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Rule<'a> {
    matches: [Match; 1],
    backend_refs: [Backend<'a>; 1],
}

#[derive(Serialize)]
struct Match {
    path: Path,
}

#[derive(Serialize)]
struct Path {
    #[serde(rename = "type")]
    kind: &'static str,
    value: &'static str,
}

#[derive(Serialize)]
struct Backend<'a> {
    group: &'a str,
    kind: &'a str,
    name: &'a str,
    port: i32,
    weight: i32,
}
