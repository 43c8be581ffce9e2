//! Tests that the status gives Kubernetes' own reason why members are not Ready.

use celld_testbed::{PodFault, volume_of};
use serde_json::json;

use crate::{
    clusters::{namespace, shared},
    fleet::{CLAIMS, FLEETS, Fleet},
    healing::wait_for_message,
    preview::single,
    support::{image, merged, ordered, persistent, text},
};

#[test]
fn a_refusal_by_admission_is_quoted_for_each_kind_of_workload() {
    let api = namespace("refused-pods");
    let limits = json!([{"type": "Container", "max": {"memory": "64Mi"}}]);
    api.create("limitranges", &json!({"metadata": {"name": "small"}, "spec": {"limits": limits}})).unwrap();
    for fleet in [("chat", json!({})), ("shop", ordered())].map(|(name, layout)| Fleet::create(&api, name, layout)) {
        wait_for_message(&fleet, "maximum memory usage per Container is 64Mi");
    }
}

#[test]
fn the_scheduler_an_image_a_crash_a_volume_and_an_empty_bucket_are_named() {
    let api = namespace("unready");
    let nodes = &shared().nodes;
    nodes.break_member("unready", "memory-0", PodFault::OutOfMemory);
    nodes.break_member("unready", "mount-0", PodFault::MissingSecretVolume);
    nodes.crash_member("unready", "empty-0");
    let rows = [
        ("large", json!({"execution": {"cpuRequest": "9000"}}), "Insufficient cpu"),
        (
            "image",
            json!({"runtimeImage": image('a').replace("registry", "unreachable")}),
            "cannot start (ImagePullBackOff)",
        ),
        ("memory", ordered(), "exited with code 137 (OOMKilled)"),
        ("mount", ordered(), "The node cannot set up mount-0: MountVolume.SetUp failed"),
        ("empty", ordered(), "probably no application is deployed"),
    ];
    let fleets = rows.map(|(name, spec, words)| (Fleet::create(&api, name, merged(single(), spec)), words));
    let with_disk = Fleet::running(&api, "disk", merged(single(), persistent()));
    nodes.detach_disk(&volume_of(text(&with_disk.uids(CLAIMS)[0])));
    api.delete("pods", "disk-0").unwrap();
    wait_for_message(&with_disk, "AttachVolume.Attach failed");
    for (fleet, words) in fleets {
        wait_for_message(&fleet, words);
    }
}

#[test]
fn the_count_of_ready_members_does_not_drop_when_the_workload_is_written() {
    let api = namespace("steady");
    let fleet = Fleet::running(&api, "shop", persistent());
    let since = text(&fleet.get()["metadata"]["resourceVersion"]).to_owned();
    fleet.edit(json!({"replicas": 4, "maintenance": {"restartToken": "a"}}));
    fleet.settled();
    let versions = api.history(FLEETS, &since).unwrap();
    let fewest = versions.iter().map(|version| version["status"]["readyReplicas"].as_i64()).min();
    assert!(fewest >= Some(Some(2)), "{fewest:?}");
}

#[test]
fn a_volume_that_cannot_be_created_is_named_while_kubernetes_keeps_trying() {
    let api = namespace("no-volume");
    let class = json!({"metadata": {"name": "no-driver"}, "provisioner": "absent.example.com", "volumeBindingMode": "WaitForFirstConsumer"});
    api.create("storageclasses", &class).unwrap();
    let spec = merged(merged(single(), persistent()), json!({"storage": {"storageClassName": "no-driver"}}));
    let fleet = Fleet::create(&api, "shop", spec);
    fleet.status_where("the claim", |_| fleet.owned(CLAIMS).len() == 1);
    // The test records the driver's Event. Kubernetes itself then repeats that it waits for the driver.
    let event = json!({
        "metadata": {"name": "failed"}, "eventTime": "2030-01-01T00:00:00.000000Z",
        "regarding": {"kind": "PersistentVolumeClaim", "namespace": "no-volume", "name": "data-shop-0", "uid": fleet.uids(CLAIMS)[0]},
        "reportingController": "example.com/driver", "reportingInstance": "a", "action": "Provision",
        "type": "Warning", "reason": "ProvisioningFailed", "note": "the volume limit is reached",
    });
    api.create("events", &event).unwrap();
    wait_for_message(&fleet, "The volume of shop-0 cannot be created: the volume limit is reached");
}
