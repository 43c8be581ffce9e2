//! Tests the lifecycle of routes, each reason of `RoutingReady`, and clusters that lack the Gateway API.

use celld_testbed::Cluster;
use serde_json::{Value, json};

use crate::{
    clusters::{namespace, shared, start_operator, write_sequence},
    fleet::{Fleet, condition},
    healing::object,
    support::{assert_has, items, merged, text, yaml},
};

const ROUTE: &str = "shop-routing";

pub fn routed(kind: &str) -> Value {
    let base = yaml("{hostnames: [shop.example.com], source: {namespace: edge, podLabels: {app: proxy}}}");
    json!({"routing": merged(base, yaml(kind))})
}

#[track_caller]
pub fn route_is(fleet: &Fleet, expected: &str, reason: &str) -> String {
    let status = fleet.status_where(reason, |status| condition(status, "RoutingReady")["reason"] == reason);
    assert_eq!(condition(&status, "RoutingReady")["status"], expected);
    text(&condition(&status, "RoutingReady")["message"]).to_owned()
}

/// Writes the status that a Gateway's controller would write for this generation of the route.
fn write_route_status(fleet: &Fleet, gateway: &str, generation: u32, resolved: &str) {
    let verdict = |kind: &str, expected: &str| json!({"type": kind, "status": expected, "reason": "Checked", "message": "as judged", "observedGeneration": generation, "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let parent = json!({"parentRef": {"name": gateway}, "controllerName": "example.com/gateway",
        "conditions": [verdict("Accepted", "True"), verdict("ResolvedRefs", resolved)]});
    fleet.api.patch("httproutes", &format!("{ROUTE}/status"), &json!({"status": {"parents": [parent]}})).unwrap();
}

#[test]
fn a_route_is_created_accepted_switched_and_removed_with_no_restart() {
    let fleet = Fleet::running(
        &namespace("routes"),
        "shop",
        routed("{ingress: {className: edge, annotations: {b: one, a: two}}}"),
    );
    let (api, members) = (&fleet.api, fleet.uids("pods"));
    route_is(&fleet, "Unknown", "AwaitingAddress");
    let address = json!({"status": {"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}});
    api.patch("ingresses", &format!("{ROUTE}/status"), &address).unwrap();
    route_is(&fleet, "True", "AddressAssigned");

    api.patch("ingresses", ROUTE, &json!({"metadata": {"annotations": {"theirs": "kept", "a": "edited"}}})).unwrap();
    fleet.edit(json!({"maintenance": {"paused": true}, "routing": {"ingress": {"annotations": {"b": null}}}}));
    let expected = json!({"a": "two", "theirs": "kept", "celld.eric.dev/routing-annotation-keys": r#"["a"]"#});
    fleet
        .status_where("the annotations", |_| object(&fleet, "ingresses", ROUTE)["metadata"]["annotations"] == expected);

    // The old kind of route, and its source, stay until the new route is accepted.
    api.patch("ingresses", ROUTE, &json!({"metadata": {"finalizers": ["example.com/drain"]}})).unwrap();
    let gateway = json!({"ingress": null, "gateway": {"name": "edge"}, "source": {"namespace": "gateways"}});
    fleet.edit(json!({"maintenance": null, "routing": gateway}));
    assert_has(
        &route_is(&fleet, "Unknown", "AwaitingAcceptance"),
        &["The Ingress shop-routing serves until the new route"],
    );
    write_route_status(&fleet, "edge", 1, "False");
    assert_has(&route_is(&fleet, "False", "RouteRejected"), &["as judged"]);
    write_route_status(&fleet, "other", 1, "True");
    route_is(&fleet, "Unknown", "AwaitingAcceptance");
    let sources = || items(&object(&fleet, "networkpolicies", ROUTE)["spec"]["ingress"]).len();
    assert!(object(&fleet, "ingresses", ROUTE)["metadata"].get("deletionTimestamp").is_none() && sources() == 2);
    write_route_status(&fleet, "edge", 1, "True");
    route_is(&fleet, "False", "RemovingRoute");
    api.patch("ingresses", ROUTE, &json!({"metadata": {"finalizers": null}})).unwrap();
    route_is(&fleet, "True", "RouteAccepted");
    assert_eq!(sources(), 1);

    // So does the old Gateway.
    let gateways = || -> Vec<String> {
        let route = object(&fleet, "httproutes", ROUTE);
        items(&route["spec"]["parentRefs"]).iter().map(|parent| text(&parent["name"]).to_owned()).collect()
    };
    fleet.edit(json!({"routing": {"gateway": {"name": "next"}}}));
    route_is(&fleet, "Unknown", "AwaitingAcceptance");
    assert_eq!(gateways(), ["next", "edge"]);
    write_route_status(&fleet, "next", 2, "True");
    fleet.status_where("the old Gateway to go", |_| gateways() == ["next"]);
    write_route_status(&fleet, "next", 3, "True");
    route_is(&fleet, "True", "RouteAccepted");
    fleet.edit(json!({"routing": {"hostnames": ["new.example.com"]}}));
    route_is(&fleet, "Unknown", "AwaitingAcceptance");

    fleet.edit(json!({"routing": null}));
    route_is(&fleet, "True", "Disabled");
    let mut writes = write_sequence(shared(), "routes", &["ingresses", "httproutes", "networkpolicies"]);
    writes.retain(|write| !write.starts_with("update"));
    assert_eq!(
        writes.join(", "),
        "create networkpolicies, create networkpolicies, create ingresses, create httproutes, delete ingresses, delete httproutes, delete networkpolicies"
    );
    assert_eq!(fleet.uids("pods"), members);
}

#[test]
fn whatever_is_wrong_the_old_route_serves_and_the_fleet_goes_on() {
    let fleet = Fleet::running(&namespace("bad-routes"), "shop", routed("{ingress: {className: edge}}"));
    route_is(&fleet, "Unknown", "AwaitingAddress");
    let (api, serving) = (&fleet.api, || ["ingresses", "networkpolicies"].map(|kind| object(&fleet, kind, ROUTE)));
    let before = serving();
    let fix = |edit: Value| {
        assert_eq!(serving(), before);
        fleet.edit(edit);
        route_is(&fleet, "Unknown", "AwaitingAddress");
    };
    let restored = || json!({"routing": {"hostnames": ["shop.example.com"], "gateway": null, "source": {"namespace": "edge"}, "ingress": {"className": "edge"}}});

    fleet.edit(json!({"replicas": 4, "routing": {"hostnames": ["127.0.0.1"]}}));
    assert_has(&route_is(&fleet, "False", "InvalidConfiguration"), &["spec.routing.hostnames[0]"]);
    fleet.has_members(4);
    fix(restored());

    fleet.use_plugin(Some("snippet"));
    assert_has(
        &route_is(&fleet, "False", "RoutingError"),
        &["plugin snippet under the rule allow-list, at ingress.metadata.annotations"],
    );
    fleet.use_plugin(None);
    fix(json!({}));

    let foreign = json!({"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute", "metadata": {"name": ROUTE}, "spec": {}});
    let foreign = api.create("httproutes", &foreign).unwrap();
    fleet.edit(json!({"routing": {"ingress": null, "gateway": {"name": "edge"}, "source": {"namespace": "other"}}}));
    assert_has(&route_is(&fleet, "False", "RoutingError"), &["HTTPRoute shop-routing is not this fleet's"]);
    fix(restored());
    assert_eq!(object(&fleet, "httproutes", ROUTE), foreign);

    shared().kubectl(&["create", "-f", "-"], include_str!("dead_webhook.yaml")).unwrap();
    fleet.status_where("the webhook", |_| api.patch("ingresses", ROUTE, &json!({})).is_err());
    fleet.edit(json!({"routing": {"hostnames": ["new.example.com"], "source": {"namespace": "other"}}}));
    assert_has(&route_is(&fleet, "False", "RoutingError"), &["failed calling webhook"]);
    fleet.edit(restored());
    shared().kubectl(&["delete", "-f", "-"], include_str!("dead_webhook.yaml")).unwrap();
    fix(json!({}));

    api.patch("services", "shop", &json!({"spec": {"selector": {"track": "other"}}})).unwrap();
    route_is(&fleet, "False", "ServiceConflict");
    api.delete("services", "shop").unwrap();
    route_is(&fleet, "Unknown", "AwaitingAddress");
    api.patch(
        "ingresses",
        ROUTE,
        &json!({"metadata": {"annotations": {"celld.eric.dev/routing-annotation-keys": "["}}}),
    )
    .unwrap();
    assert_has(&route_is(&fleet, "False", "RoutingError"), &["is not a JSON list"]);

    fleet.delete();
    let writes = write_sequence(shared(), "bad-routes", &["ingresses", "deployments"]);
    assert!(writes.ends_with(&["delete ingresses".to_owned(), "delete deployments".to_owned()]), "{writes:?}");
}

#[test]
fn the_operator_notices_when_the_gateway_and_istio_apis_come_and_go() {
    let cluster = Cluster::from_pool().unwrap();
    let api = cluster.fleet_namespace("fleets").unwrap();
    let unattested = cluster.start_operator(crate::support::PROGRAM.as_ref(), &[]).unwrap();
    let routed = Fleet::create(&api, "shop", routed("{gateway: {name: edge}}"));
    route_is(&routed, "False", "IsolationUnverified");
    drop(unattested);

    let _operator = start_operator(&cluster, &[]);
    let meshed = Fleet::create(&api, "meshed", json!({"mesh": {"istio": {}}}));
    let check_apis_missing = || {
        route_is(&routed, "False", "GatewayAPIUnavailable");
        routed.settled();
        assert_has(&meshed.wait_for_reason("InfrastructureBlocked"), &["install Istio 1.24"]);
    };
    check_apis_missing();
    assert!(meshed.workload().is_null());
    cluster.install_extensions().unwrap();
    route_is(&routed, "Unknown", "AwaitingAcceptance");
    meshed.settled();
    let line = "delete crd httproutes.gateway.networking.k8s.io authorizationpolicies.security.istio.io peerauthentications.security.istio.io";
    cluster.kubectl(&line.split(' ').collect::<Vec<_>>(), "").unwrap();
    meshed.status_where("the loss", |status| text(&condition(status, "Blocked")["message"]).contains("install Istio"));
    check_apis_missing();
    meshed.edit(json!({"mesh": null}));
    meshed.settled();
}
