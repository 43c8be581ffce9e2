//! The route from outside to the application's Service, or to the preview router.

use celld_sdk::{
    Result,
    api::{
        fleet::{GatewayRoute, IngressRoute, Kind, Routing},
        names::{APPLICATION_PORT, NGINX_READ_TIMEOUT, ROUTER},
    },
    k8s::api::networking::v1::{
        HTTPIngressPath, HTTPIngressRuleValue, Ingress, IngressBackend, IngressRule, IngressServiceBackend,
        IngressSpec, IngressTLS, ServiceBackendPort,
    },
    render::{Input, Objects, Router},
};
use serde::Serialize;

use crate::{metadata, network_policy};

/// ingress-nginx waits this many seconds for an answer, unless an annotation says otherwise.
const NGINX_DEFAULT_SECONDS: i64 = 60;

pub fn render(input: &Input, objects: &mut Objects) -> Result<()> {
    let fleet = &input.fleet;
    let backend = if input.router == Some(Router::Routes) { ROUTER } else { fleet.name() };
    let Some(routing) = &fleet.spec.routing else { return Ok(()) };
    objects.insert(&network_policy::for_routing(fleet, &routing.source))?;
    if let Some(gateway) = &routing.gateway {
        let metadata = metadata::child(fleet, &fleet.routing_name());
        objects.insert_custom(Kind::HTTP_ROUTE, &metadata, &http_route(input, backend, routing, gateway))?;
    }
    if let Some(settings) = &routing.ingress {
        objects.insert(&ingress(input, backend, routing, settings))?;
    }
    Ok(())
}

/// Returns the spec's timeout in seconds, plus the time that a request may wait for a preview to wake.
fn timeout_seconds(input: &Input, routing: &Routing) -> Option<i64> {
    routing.timeout_seconds.map(|seconds| i64::from(seconds) + i64::from(input.wake_seconds))
}

fn ingress(input: &Input, backend: &str, routing: &Routing, settings: &IngressRoute) -> Ingress {
    let fleet = &input.fleet;
    let hostnames = &routing.hostnames;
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
    let tls = |name: &String| vec![IngressTLS { hosts: Some(hostnames.clone()), secret_name: Some(name.clone()) }];
    let spec = IngressSpec {
        ingress_class_name: Some(settings.class_name.clone()),
        rules: Some(hostnames.iter().map(rule).collect()),
        tls: settings.tls_secret_name.as_ref().map(tls),
        default_backend: None,
    };
    let mut metadata = metadata::child(fleet, &fleet.routing_name());
    let mut annotations = settings.annotations.clone();
    let wake_timeout = (input.wake_seconds > 0).then(|| NGINX_DEFAULT_SECONDS + i64::from(input.wake_seconds));
    if let Some(seconds) = timeout_seconds(input, routing).or(wake_timeout)
        && settings.is_nginx()
    {
        annotations.entry(NGINX_READ_TIMEOUT.to_owned()).or_insert(seconds.to_string());
    }
    metadata.annotations = Some(annotations).filter(|annotations| !annotations.is_empty());
    Ingress { metadata, spec: Some(spec), status: None }
}

/// Builds the spec of the HTTPRoute. It spells out the CRD's defaults, so that the stored route equals the rendered
/// one.
fn http_route<'a>(
    input: &'a Input,
    backend: &'a str,
    routing: &'a Routing,
    gateway: &'a GatewayRoute,
) -> RouteSpec<'a> {
    let fleet = &input.fleet;
    let parent = Parent {
        group: "gateway.networking.k8s.io",
        kind: "Gateway",
        name: &gateway.name,
        namespace: gateway.namespace.as_deref().unwrap_or(fleet.namespace()),
        section_name: gateway.section_name.as_deref(),
    };
    // Zero turns the gateway's own timeout off, which is often shorter than a wake. The router limits that wait.
    let timeout = timeout_seconds(input, routing).or((input.wake_seconds > 0).then_some(0));
    let rule = Rule {
        timeouts: timeout.map(|seconds| Timeouts { request: duration(seconds) }),
        matches: [Match { path: Path { kind: "PathPrefix", value: "/" } }],
        backend_refs: [Backend { group: "", kind: "Service", name: backend, port: APPLICATION_PORT, weight: 1 }],
    };
    RouteSpec { parent_refs: [parent], hostnames: &routing.hostnames, rules: [rule] }
}

/// Writes a duration for the Gateway API, which allows at most five digits before a unit.
fn duration(seconds: i64) -> String {
    if seconds < 100_000 { format!("{seconds}s") } else { format!("{}m{}s", seconds / 60, seconds % 60) }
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
    #[serde(skip_serializing_if = "Option::is_none")]
    timeouts: Option<Timeouts>,
}

#[derive(Serialize)]
struct Timeouts {
    request: String,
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
