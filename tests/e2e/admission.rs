//! Changes that mutating admission makes to Pods are not treated as drift.

use anyhow::ensure;
use serde_json::json;

use crate::{
    clusters::{child_writes, eventually, namespace, shared},
    fleet::Fleet,
    support::{items, ordered, persistent, text},
};

#[test]
fn a_sidecar_an_added_variable_and_a_mirrored_image_cause_no_write() {
    let api = namespace("mutated");
    shared().kubectl(&["create", "-f", "-"], include_str!("mutations.yaml")).unwrap();
    eventually("the admission policy", || {
        let probe = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {serviceAccountName: celld, containers: [{name: a, image: b, env: [{name: C}]}]}}";
        let admitted = shared().kubectl(
            &["create", "-n", "mutated", "--dry-run=server", "-o=json", "-f", "-"],
            &format!("---\n{probe}"),
        )?;
        ensure!(admitted.contains("mirror.example.com"));
        Ok(())
    });

    let fleets = [("plain", json!({})), ("ordered", ordered()), ("persistent", persistent())]
        .map(|(name, spec)| Fleet::running(&api, name, spec));
    let (writes, pods) = (child_writes(shared(), "mutated").len(), fleets.each_ref().map(|fleet| fleet.uids("pods")));
    for fleet in &fleets {
        for pod in fleet.owned("pods") {
            let containers = &pod["spec"]["containers"];
            assert!(
                text(&containers[0]["image"]).starts_with("mirror.example.com/") && containers[1]["name"] == "agent"
            );
            assert_eq!(items(&containers[0]["env"]).last().unwrap()["name"], "AWS_ROLE_ARN");
        }
        // Touching the workload makes the operator compare it again; the edit that follows shows that it has.
        fleet.api.patch(fleet.workloads, &fleet.name, &json!({"metadata": {"labels": {"touched": "yes"}}})).unwrap();
        fleet.edit(json!({"maintenance": {"allowCoordinatedDowntime": true}}));
        fleet.settled();
        assert_eq!(fleet.workload()["spec"]["template"]["spec"]["enableServiceLinks"], false);
    }
    assert_eq!(
        (child_writes(shared(), "mutated").len(), fleets.each_ref().map(|fleet| fleet.uids("pods"))),
        (writes, pods)
    );
}
