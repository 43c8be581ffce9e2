//! Two releases of the chart that divide one cluster by namespace.

use std::{net::TcpListener, path::Path};

use anyhow::ensure;
use celld_testbed::{Api, Cluster, Operator, Request, chart, output};
use serde_json::json;

use crate::{
    clusters::{command, eventually},
    fleet::{FLEETS, Fleet},
    support::{self, PROGRAM, assert_has, items, text},
};

/// Applies the release `NAME` in `NAME-system`, for the namespace `NAME` and those in `others`. Its Deployment runs
/// here, as a process.
fn install(cluster: &Cluster, name: &str, others: &[&str]) -> (Api, Operator) {
    let (api, home) = (cluster.api(name), format!("{name}-system"));
    for namespace in [name, &home] {
        api.create("namespaces", &json!({"metadata": {"name": namespace}})).unwrap();
    }
    api.create("serviceaccounts", &json!({"metadata": {"name": "celld"}})).unwrap();
    let port = TcpListener::bind("127.0.0.9:0").unwrap().local_addr().unwrap().port();
    let values = json!({
        "image": {"repository": "registry.example.com/celld-operator"},
        "networkPolicyEnforced": true,
        "fleetNamespaces": ([&[name], others].concat()),
        "onlyFleetNamespaces": true,
        "crds": {"enabled": false},
        "webhook": {"port": port},
        "extraArgs": ["--health-probe-bind-address=0"],
    });
    let mut helm = chart::helm().unwrap();
    helm.args(["template", name, "charts/celld-operator", "--values=-", "--namespace", &home]);
    let (mut flags, mut objects) = (Vec::new(), Vec::new());
    for document in celld_manifest::read(output(&mut helm, &values.to_string()).unwrap().as_bytes()).unwrap() {
        let mut object = document.value;
        if object["kind"] == "Deployment" {
            let own = items(&object["spec"]["template"]["spec"]["containers"][0]["args"]);
            flags.extend(
                own.iter().map(|flag| text(flag).replace("=:", "=127.0.0.9:").replace("$(POD_IP)", "127.0.0.9")),
            );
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
    let [(blue, blue_operator), (green, _green_operator)] = ["blue", "green"].map(|name| install(&cluster, name, &[]));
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

#[test]
fn a_second_release_stays_out_of_a_fleet_until_the_first_is_uninstalled() {
    let cluster = Cluster::from_pool().unwrap();
    let (blue, blue_operator) = install(&cluster, "blue", &[]);
    let fleet = Fleet::running(&blue, "shop", crate::preview::single());
    let _green = install(&cluster, "green", &["blue"]);
    fleet.has_event("Warning ServedByAnotherRelease");
    fleet.scale(2);
    assert_eq!(fleet.has_members(2)["operator"]["namespace"], "blue-system");
    let requests = cluster.requests_of("system:serviceaccount:green-system:green-celld-operator").unwrap();
    let is_write_to_fleet = |it: &Request| it.namespace == "blue" && it.is_write() && it.resource != "events";
    assert!(!requests.iter().any(is_write_to_fleet), "{requests:?}");

    drop(blue_operator);
    let kinds = "clusterrolebindings,rolebindings,validatingwebhookconfigurations,mutatingwebhookconfigurations";
    cluster.kubectl(&["delete", kinds, "--all-namespaces", "-l", "app.kubernetes.io/instance=blue"], "").unwrap();
    fleet.scale(1);
    assert_eq!(fleet.has_members(1)["operator"]["namespace"], "green-system");
    fleet.delete();
}
