//! The objects of a fleet: their creation, their drift, and objects of someone else's with the same name.

use std::sync::Arc;

use celld_api::fleet::Part;
use celld_model::{Target, facts::Child};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Scenario, check};

/// Someone else edits a live object.
pub fn edit(it: &mut Scenario, part: Part) -> &mut Child {
    let live = Arc::make_mut(it.state.observed.children.get_mut(&part).unwrap());
    live.metadata.generation = Some(live.metadata.generation.unwrap_or_default() + 1);
    live
}

fn delete(it: &mut Scenario, part: Part) {
    it.state.observed.children.remove(&part);
}

#[test]
fn a_new_fleet_reserves_its_bucket_and_is_isolated_before_any_member_starts() {
    assert_eq!(
        Scenario::new().reconcile(),
        [
            "create the reservation RESERVATION",
            "create the NetworkPolicy shop",
            "create the PodDisruptionBudget shop",
            "create the Service shop",
            "create the Service shop-peers",
            "create with 3 members and partition 0",
        ]
    );
}

#[test]
fn drift_is_repaired_unless_the_object_is_not_the_fleets_to_write() {
    check(&[
        ("a deleted Service", |it| delete(it, Part::Service), &["create the Service shop"], "Provisioned"),
        (
            "an edited NetworkPolicy",
            |it| edit(it, Part::NetworkPolicy).spec.edit(|spec| spec["ingress"] = serde_json::json!([{}])),
            &["update the NetworkPolicy shop"],
            "Provisioned",
        ),
        (
            "a label that someone added",
            |it| {
                edit(it, Part::Service).metadata.labels.get_or_insert_default().insert("team".into(), "a".into());
            },
            &[],
            "Provisioned",
        ),
        (
            "a Service that leads elsewhere",
            |it| edit(it, Part::Service).spec.edit(|spec| spec["ports"][0]["port"] = 80.into()),
            &[],
            "InfrastructureBlocked: The Service shop differs at spec.ports",
        ),
        (
            "a Service of someone else's, and a deleted budget",
            |it| {
                edit(it, Part::Service).metadata.labels = None;
                delete(it, Part::DisruptionBudget);
            },
            &["create the PodDisruptionBudget shop"],
            "InfrastructureBlocked: The Service shop is not this fleet's",
        ),
        (
            "a StatefulSet of someone else's",
            |it| edit(it, Part::Workload).metadata.labels = None,
            &[],
            "LifecycleBlocked: The StatefulSet shop is not this fleet's",
        ),
        (
            "a Service that is being deleted",
            |it| edit(it, Part::Service).metadata.deletion_timestamp = Some(Time(jiff::Timestamp::UNIX_EPOCH)),
            &[],
            "InfrastructureBlocked: The Service shop is being deleted",
        ),
        (
            "a create that the API server refuses",
            |it| {
                delete(it, Part::Service);
                it.refused.push(Target::Part(Part::Service));
            },
            &[],
            "InfrastructureBlocked: The API server refused the Service shop: no",
        ),
    ]);
}

#[test]
fn the_router_is_told_to_wait_for_an_object_that_is_being_created_again() {
    let has_lasting_blocker = |it: &mut Scenario| {
        it.reconcile();
        it.fleet().status.as_ref().unwrap().lasting_blocker().is_some()
    };
    let mut it = Scenario::running();
    let deleted_at = serde_json::from_value(serde_json::json!(it.state.observed.now)).unwrap();
    edit(&mut it, Part::Service).metadata.deletion_timestamp = Some(deleted_at);
    assert!(!has_lasting_blocker(&mut it));
    assert!(it.message().starts_with("InfrastructureBlocked"), "{}", it.message());

    delete(&mut it, Part::Service);
    it.reconcile();
    edit(&mut it, Part::Service).metadata.labels = None;
    assert!(has_lasting_blocker(&mut it));
}

#[test]
fn one_member_without_a_proxy_is_reported_and_loosens_no_mesh_policy() {
    let start = |it: &mut Scenario, ordinal, has_proxy| {
        let pod = it.recreate(ordinal);
        pod.ready = true;
        pod.asks_for_proxy = true;
        pod.has_proxy = has_proxy;
    };
    let mut it = Scenario::new();
    it.edit(serde_json::json!({"mesh": {"istio": {}}}));
    it.reconcile();
    (0..3).for_each(|ordinal| start(&mut it, ordinal, true));
    it.reconcile();
    assert!(it.message().starts_with("Provisioned"), "{}", it.message());

    start(&mut it, 1, false);
    it.wait(1);
    assert_eq!(it.reconcile(), [""; 0]);
    assert!(it.message().contains("Member shop-1 has no Istio sidecar"), "{}", it.message());
}
