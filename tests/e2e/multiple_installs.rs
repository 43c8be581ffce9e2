//! Two releases of the chart that divide one cluster by namespace.

use std::{net::TcpListener, path::Path};

use anyhow::ensure;
use celld_testbed::{Api, Cluster, Operator, chart, output};
use serde_json::json;

use crate::{
    clusters::{command, eventually},
    fleet::{FLEETS, Fleet},
    support::{self, PROGRAM, assert_has, items, text},
};

/// Applies the release `NAME` in `NAME-system`, for the namespace `NAME`. Its Deployment runs here, as a process.
fn install(cluster: &Cluster, name: &str) -> (Api, Operator) {
    let (api, home) = (cluster.api(name), format!("{name}-system"));
    for namespace in [name, &home] {
        api.create("namespaces", &json!({"metadata": {"name": namespace}})).unwrap();
    }
    api.create("serviceaccounts", &json!({"metadata": {"name": "celld"}})).unwrap();
    let port = TcpListener::bind("127.0.0.9:0").unwrap().local_addr().unwrap().port();
    let values = json!({
        "image": {"repository": "registry.example.com/celld-operator"},
        "networkPolicyEnforced": true,
        "fleetNamespaces": [name],
        "onlyFleetNamespaces": true,
        "crds": {"enabled": false},
        "webhook": {"port": port},
    });
    let mut helm = chart::helm().unwrap();
    helm.args(["template", name, "charts/celld-operator", "--values=-", "--namespace", &home]);
    let (mut flags, mut objects) = (vec!["--health-probe-bind-address=0".to_owned()], Vec::new());
    for document in celld_manifest::read(output(&mut helm, &values.to_string()).unwrap().as_bytes()).unwrap() {
        let mut object = document.value;
        if object["kind"] == "Deployment" {
            let own = items(&object["spec"]["template"]["spec"]["containers"][0]["args"]);
            flags.extend(own.iter().map(|flag| text(flag).replace("=:", "=127.0.0.9:")));
            continue;
        }
        if object["kind"] == "Service" {
            object["spec"] = json!({"type": "ExternalName", "externalName": "127.0.0.9"});
        }
        objects.push(object);
    }
    cluster
        .kubectl(&["create", "-f", "-"], &json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())
        .unwrap();
    let kubeconfig = cluster.kubeconfig_of(&home, &format!("{name}-celld-operator")).unwrap();
    let flags: Vec<_> = flags.iter().map(String::as_str).collect();
    let operator = cluster.start_with(&kubeconfig, name, Path::new(PROGRAM), &flags, "watching fleets").unwrap();
    eventually("its webhook", || check_refusal(&api, "default limit"));
    (api, operator)
}

/// Succeeds if an invalid fleet is refused with an error that contains `words`.
fn check_refusal(api: &Api, words: &str) -> anyhow::Result<()> {
    let flawed = support::fleet(&api.namespace, "flawed", json!({"execution": {"memoryRequest": "2Gi"}}));
    let refusal = api.create(FLEETS, &flawed).map(|_| api.delete(FLEETS, "flawed"));
    ensure!(refusal.as_ref().is_err_and(|error| error.to_string().contains(words)), "{refusal:?}");
    Ok(())
}

#[test]
fn each_install_has_its_own_fleets_lease_and_webhook_and_a_bucket_still_has_one_owner() {
    let cluster = Cluster::from_pool().unwrap();
    let [(blue, blue_operator), (green, _green_operator)] = ["blue", "green"].map(|name| install(&cluster, name));
    let unserved = Fleet::create(&cluster.fleet_namespace("neither").unwrap(), "shop", json!({}));
    for api in [&blue, &green] {
        let home = format!("{}-system", api.namespace);
        assert_has(&Fleet::running(api, "shop", json!({})).child("networkpolicies").to_string(), &[&home]);
        assert_eq!(cluster.api(&home).list("leases").unwrap().len(), 1);
        let line = format!("rollout status -o json --operator-namespace {home} --only-namespaces {}", api.namespace);
        assert_eq!(command(&cluster, &line).ends(0, &[]).json()["total"], 1);
    }

    let rivals = [&blue, &green].map(|api| Fleet::create(api, "rival", json!({"storage": {"bucket": "contested"}})));
    eventually("one to win", || {
        let mut reasons = rivals
            .each_ref()
            .map(|fleet| crate::fleet::condition(&fleet.get()["status"], "Ready")["reason"].to_string());
        reasons.sort();
        ensure!(reasons == ["\"Provisioned\"", "\"StorageScopeConflict\""], "{reasons:?}");
        Ok(())
    });
    assert_eq!(rivals.iter().map(|fleet| fleet.owned("deployments").len()).sum::<usize>(), 1);

    drop(blue_operator);
    eventually("the dead webhook", || check_refusal(&blue, "failed calling webhook"));
    Fleet::running(&green, "later", json!({}));
    assert!(unserved.get()["status"].is_null());
    for name in ["blue", "green"] {
        let requests =
            cluster.requests_of(&format!("system:serviceaccount:{name}-system:{name}-celld-operator")).unwrap();
        assert!(requests.iter().all(|it| it.namespace.is_empty() || it.namespace.starts_with(name)), "{name}");
    }
}
