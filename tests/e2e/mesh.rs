//! Moves a fleet into an Istio mesh and out again. A stand-in injects the sidecars.

use serde_json::json;

use crate::{
    clusters::{namespace, shared, write_sequence},
    fleet::Fleet,
    healing::object,
    support::{assert_has, persistent, yaml},
};

const RESOURCES: [&str; 3] = ["peerauthentications", "authorizationpolicies", "statefulsets"];

#[test]
fn the_peer_port_is_open_for_exactly_as_long_as_members_differ() {
    let fleet = Fleet::running(&namespace("mesh"), "shop", persistent());
    let spec = |resource| object(&fleet, resource, "shop-mesh")["spec"].clone();
    let reaches_istiod = || fleet.child("networkpolicies").to_string().contains("15012");
    // A member that cannot start stops the rolling restart halfway.
    let check_transition = |edit| {
        shared().nodes.crash_member("mesh", "shop-2");
        fleet.edit(edit);
        fleet.status_where("the transition", |_| !spec("peerauthentications").is_null());
        assert_eq!(spec("peerauthentications")["portLevelMtls"], yaml("{'8081': {mode: PERMISSIVE}}"));
        assert_eq!(spec("authorizationpolicies")["rules"][0], yaml("{to: [{operation: {ports: ['8081']}}]}"));
        assert!(reaches_istiod());
        shared().nodes.fix_member("mesh", "shop-2");
        fleet.settled();
    };

    check_transition(json!({"mesh": {"istio": {"controlPlaneNamespace": "istio", "applicationAccess": "Policies"}}}));
    let strict = "[{from: [{source: {principals: ['*/ns/mesh/sa/celld', '*/ns/celld-system/sa/celld-operator']}}], to: [{operation: {ports: ['8081']}}]}]";
    assert_eq!(
        (spec("authorizationpolicies")["rules"].clone(), spec("peerauthentications")),
        (yaml(strict), json!(null))
    );
    assert_eq!(fleet.get()["metadata"]["annotations"]["celld.eric.dev/istio-control-plane"], "istio");
    assert!(fleet.owned("pods").iter().all(|pod| pod.to_string().contains("istio-proxy")));

    check_transition(json!({"mesh": null}));
    assert!(
        !reaches_istiod()
            && fleet.owned("pods").iter().all(|pod| pod["metadata"]["labels"]["sidecar.istio.io/inject"] == "false")
    );
    let writes = write_sequence(shared(), "mesh", &RESOURCES);
    let policies: Vec<_> = writes.iter().filter(|write| !write.ends_with("statefulsets")).map(String::as_str).collect();
    assert_eq!(
        policies.join(", "),
        "create peerauthentications, create authorizationpolicies, update authorizationpolicies, delete peerauthentications, \
         create peerauthentications, update authorizationpolicies, delete peerauthentications, delete authorizationpolicies"
    );
    assert_eq!(
        writes[..4].join(", "),
        "create statefulsets, create peerauthentications, create authorizationpolicies, update statefulsets"
    );
}

#[test]
fn a_foreign_policy_keeps_the_workload_from_being_written() {
    let api = namespace("foreign-mesh");
    let foreign = json!({"apiVersion": "security.istio.io/v1", "kind": "AuthorizationPolicy", "metadata": {"name": "shop-mesh"}, "spec": {}});
    api.create("authorizationpolicies", &foreign).unwrap();
    let fleet = Fleet::create(&api, "shop", json!({"mesh": {"istio": {}}}));
    assert_has(&fleet.wait_for_reason("InfrastructureBlocked"), &["AuthorizationPolicy shop-mesh is not this fleet's"]);
    assert!(fleet.workload().is_null());
    api.delete("authorizationpolicies", "shop-mesh").unwrap();
    fleet.settled();
    // A new fleet has no member without a proxy.
    assert_eq!(write_sequence(shared(), "foreign-mesh", &RESOURCES), ["create authorizationpolicies"]);
}
