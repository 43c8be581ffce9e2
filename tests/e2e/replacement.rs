//! A disk replacement that is cut short. `tests/offline/planner/healing.rs` has the rules for finishing it or giving it up.

use celld_testbed::{Cluster, volume_of};
use serde_json::{Value, json};

use crate::{
    clusters::{eventually, start_operator},
    fleet::{CLAIMS, Fleet},
    healing::{advance_minutes, let_countdown_end, long_running_fleet, object, wait_for_message, wait_for_new_disk},
    support::text,
};

const HOLD: &str = "celld.eric.dev/replacement-claim";

/// A fleet whose member 2 is due for replacement, in a namespace where the operator may take only so many steps.
fn stopped_after(cluster: &Cluster, name: &str, steps: u32) -> (Fleet, Vec<Value>) {
    let fleet = long_running_fleet(cluster, &cluster.fleet_namespace(name).unwrap(), json!({}));
    fleet.api.patch("namespaces", name, &json!({"metadata": {"labels": {"steps": steps.to_string()}}})).unwrap();
    let disks = fleet.uids(CLAIMS);
    cluster.nodes.corrupt_disk(&volume_of(text(&disks[2])));
    let_countdown_end(cluster, &fleet);
    wait_for_message(&fleet, "refused to release");
    (fleet, disks)
}

#[test]
fn a_disk_goes_only_if_its_replacement_was_committed_and_is_still_safe() {
    let cluster = Cluster::from_pool().unwrap();
    cluster.kubectl(&["create", "-f", "-"], include_str!("steps.yaml")).unwrap();
    let operator = start_operator(&cluster, &[]);
    let cases = [("held", 1), ("committed", 3), ("claim-deleted", 4), ("returned", 1)];
    let [held, committed, claim_deleted, returned] = std::thread::scope(|scope| {
        let cluster = &cluster;
        cases
            .map(|(name, steps)| scope.spawn(move || stopped_after(cluster, name, steps)))
            .map(|thread| thread.join().unwrap())
    });
    let is_committed = |(fleet, _): &(Fleet, _)| {
        text(&object(fleet, "pods", "shop-2")["metadata"]["annotations"][HOLD]).contains("\"committed\":true")
    };
    assert_eq!([&held, &committed, &claim_deleted].map(is_committed), [false, true, true]);
    let is_ready =
        |fleet: &Fleet, name: &str| object(fleet, "pods", name)["status"]["containerStatuses"][0]["ready"] == true;
    let is_released = |fleet: &Fleet| {
        let metadata = &object(fleet, "pods", "shop-2")["metadata"];
        metadata.is_object() && metadata.get("finalizers").is_none() && metadata["annotations"].get(HOLD).is_none()
    };

    // This member turns Ready between the hold and the delete of one operator process.
    let survivor = object(&returned.0, "pods", "shop-2")["metadata"]["uid"].clone();
    cluster.nodes.fix_disk(&volume_of(text(&returned.1[2])));
    returned.0.status_where("its return", |_| is_ready(&returned.0, "shop-2"));
    returned.0.api.patch("namespaces", "returned", &json!({"metadata": {"labels": {"steps": null}}})).unwrap();
    returned.0.status_where("its release", |_| is_released(&returned.0));
    drop(operator);

    cluster.kubectl(&["delete", "validatingadmissionpolicybinding", "steps"], "").unwrap();
    // The API server enforces a deleted policy for a moment, and a refused delete would cancel the committed replacement.
    let dry_run = format!("delete pvc/data-shop-2 -n committed --dry-run=server --as={}", celld_testbed::OPERATOR);
    eventually("the policy to end", || cluster.kubectl(&dry_run.split(' ').collect::<Vec<_>>(), ""));

    let _operator = start_operator(&cluster, &[]);

    // The member that was only held still crashes. The new process waits out the delay itself, and starts again.
    wait_for_message(&held.0, "it is replaced on a fresh disk at");
    advance_minutes(&cluster, &held.0, 11);
    for (fleet, disks) in [&held, &committed, &claim_deleted] {
        wait_for_new_disk(fleet, disks, 2);
    }
    let (fleet, disks) = &returned;
    fleet.status_where("the release", |_| is_released(fleet));
    assert_eq!(&fleet.uids(CLAIMS), disks, "{}", fleet.api.namespace);
    assert!(fleet.owned(CLAIMS).iter().all(|claim| claim["metadata"].get("deletionTimestamp").is_none()));
    assert_eq!(object(&returned.0, "pods", "shop-2")["metadata"]["uid"], survivor);
}
