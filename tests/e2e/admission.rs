//! Changes that mutating admission makes to Pods and workloads are not treated as drift.

use anyhow::ensure;
use celld_testbed::Cluster;
use serde_json::json;

use crate::{
    clusters::{child_writes, eventually, namespace, shared, start_operator},
    fleet::Fleet,
    preview::single,
    support::{image, items, merged, ordered, persistent, text},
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

#[test]
fn a_stamp_on_every_write_of_the_template_causes_no_write_after_a_restart() {
    let cluster = Cluster::from_pool().unwrap();
    let api = cluster.fleet_namespace("fleets").unwrap();
    cluster.kubectl(&["create", "-f", "-"], include_str!("stamp.yaml")).unwrap();
    eventually("the admission policy", || {
        let admitted =
            cluster.kubectl(&["create", "deployment", "probe", "--image=a", "--dry-run=server", "-o=json"], "")?;
        ensure!(admitted.contains("stamp\""));
        Ok(())
    });
    let operator = start_operator(&cluster, &[]);
    let fleets = [("plain", single()), ("ordered", merged(single(), ordered()))]
        .map(|(name, spec)| Fleet::running(&api, name, spec));
    drop(operator);
    let writes = child_writes(&cluster, "fleets").len();
    let pods = fleets.each_ref().map(|fleet| fleet.uids("pods"));

    let _operator = start_operator(&cluster, &[]);
    for fleet in &fleets {
        // The answer to this edit shows that the new operator has compared the workload.
        fleet.edit(json!({"maintenance": {"allowCoordinatedDowntime": true}}));
        fleet.settled();
    }
    assert_eq!(
        (child_writes(&cluster, "fleets").len(), fleets.each_ref().map(|fleet| fleet.uids("pods"))),
        (writes, pods)
    );

    // A real change is still written.
    let [plain, _] = &fleets;
    plain.edit(json!({"runtimeImage": image('b')}));
    plain.settled();
    assert_eq!(plain.workload()["spec"]["template"]["spec"]["containers"][0]["image"], image('b'));
}
