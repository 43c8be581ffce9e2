//! Derives the `RoutingReady` condition from what a route's controller reports.

use celld_api::fleet::{Part, RouteReason};
use celld_model::facts::Child;
use serde_json::{Map, Value};

#[derive(Clone, Debug)]
pub struct RouteState {
    pub reason: RouteReason,
    pub message: String,
}

/// Returns true if a live Ingress or HTTPRoute sends its requests to the preview router.
pub fn leads_to_router(route: &Child) -> bool {
    let backends = ["/rules/0/http/paths/0/backend/service/name", "/rules/0/backendRefs/0/name"];
    let spec = route.spec.read();
    backends.iter().any(|backend| spec.pointer(backend).is_some_and(|name| name == celld_api::names::ROUTER))
}

/// Returns the state that the route's controller reports, for a route that needs no change.
pub fn route_state(part: Part, route: &Child) -> RouteState {
    if part == Part::HttpRoute {
        return http_route_state(route);
    }
    let is_set = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
    let mut addresses = route.status.load_balancer["ingress"].as_array().into_iter().flatten();
    if addresses.any(|address| is_set(&address["ip"]) || is_set(&address["hostname"])) {
        RouteState::new(
            RouteReason::AddressAssigned,
            "The Ingress has an address; DNS and the certificate are not checked",
        )
    } else {
        RouteState::new(
            RouteReason::AwaitingAddress,
            "Waiting for the controller of the Ingress's class to give it an address",
        )
    }
}

/// Returns a reference to a Gateway with its defaults filled in, so that two references can be compared.
fn with_defaults(route: &Child, parent: &Value) -> Map<String, Value> {
    let mut parent = parent.as_object().cloned().unwrap_or_default();
    let namespace = route.metadata.namespace.as_deref().unwrap_or_default();
    for (key, default) in [("group", "gateway.networking.k8s.io"), ("kind", "Gateway"), ("namespace", namespace)] {
        parent.entry(key).or_insert_with(|| default.into());
    }
    parent
}

/// Returns the conditions that one Gateway reports for an HTTPRoute.
fn conditions_from<'a>(route: &'a Child, parent: &Value) -> Vec<&'a Value> {
    let parent = with_defaults(route, parent);
    let entries = route.status.parents.iter().filter(|entry| with_defaults(route, &entry["parentRef"]) == parent);
    entries.flat_map(|entry| entry["conditions"].as_array().into_iter().flatten()).collect()
}

/// Returns true if this Gateway has accepted some generation of the HTTPRoute.
pub fn is_accepted_by(route: &Child, parent: &Value) -> bool {
    conditions_from(route, parent)
        .iter()
        .any(|condition| condition["type"] == "Accepted" && condition["status"] == "True")
}

/// Returns true if an HTTPRoute may list both of these parents. The Gateway API allows one Gateway twice only with two
/// different sections.
pub fn can_list_both(route: &Child, first: &Value, second: &Value) -> bool {
    let mut first = with_defaults(route, first);
    let mut second = with_defaults(route, second);
    let sections = first.remove("sectionName").zip(second.remove("sectionName"));
    let is_other_gateway = ["group", "kind", "namespace", "name"].iter().any(|key| first.get(*key) != second.get(*key));
    is_other_gateway || sections.is_some_and(|(first, second)| first != second)
}

fn http_route_state(route: &Child) -> RouteState {
    let mut current = conditions_from(route, &route.spec.read()["parentRefs"][0]);
    current.retain(|condition| condition["observedGeneration"].as_i64() == route.metadata.generation);
    let find = |kind: &str, status: &str| {
        current.iter().find(|condition| condition["type"] == kind && condition["status"] == status)
    };
    if let Some(refusal) = find("Accepted", "False").or_else(|| find("ResolvedRefs", "False")) {
        let [reason, message] = ["reason", "message"].map(|key| refusal[key].as_str().unwrap_or_default());
        RouteState::new(RouteReason::RouteRejected, format!("The Gateway refused the route ({reason}): {message}"))
    } else if find("Accepted", "True").and(find("ResolvedRefs", "True")).is_some() {
        RouteState::new(
            RouteReason::RouteAccepted,
            "The Gateway has accepted the route; DNS and the certificate are not checked",
        )
    } else {
        RouteState::new(RouteReason::AwaitingAcceptance, "Waiting for the Gateway's controller to accept the route")
    }
}

impl RouteState {
    pub fn new(reason: RouteReason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}
