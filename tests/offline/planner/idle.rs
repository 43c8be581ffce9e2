//! What a fleet that has not changed is spared: dry runs after a restart, writes for a new configuration, and reconciles
//! for samples that show nothing new.

use std::{collections::BTreeMap, sync::Arc};

use celld_api::fleet::Part;
use celld_catalog::{LoadReport, UnchangedFleets, config::Subject};
use celld_model::samples::{MemberSample, MemberState, Samples, StateError, UsageError};
use celld_planner::status::next_sampling_if_unchanged;
use serde_json::json;

use super::{Scenario, objects::edit, plugins::load, rollout::configure};

#[test]
fn after_a_restart_only_an_object_that_has_changed_gets_a_dry_run() {
    type Row = (&'static str, fn(&mut Scenario), &'static [Part], &'static [&'static str]);
    let rows: &[Row] = &[
        ("no change", |_| (), &[], &[]),
        ("a configuration with the same output", |it| configure(it, "no-change"), &[], &[]),
        ("a Service that was touched", |it| _ = edit(it, Part::Service), &[Part::Service], &[]),
        (
            "an edited NetworkPolicy",
            |it| edit(it, Part::NetworkPolicy).spec.edit(|spec| spec["ingress"] = json!([{}])),
            &[Part::NetworkPolicy],
            &["update the NetworkPolicy shop"],
        ),
        (
            "a Service that was deleted and created again",
            |it| edit(it, Part::Service).metadata.uid = Some("another".to_owned()),
            &[Part::Service],
            &[],
        ),
        ("another rendering", |it| configure(it, "pool-a"), &[Part::Workload], &[]),
    ];
    for (name, arrange, expected_dry_runs, expected_writes) in rows {
        let mut it = Scenario::running();
        it.restart_operator();
        arrange(&mut it);
        assert_eq!(it.reconcile(), *expected_writes, "{name}");
        it.dry_runs.dedup();
        assert_eq!(it.dry_runs, *expected_dry_runs, "{name}");
    }
}

#[test]
fn a_difference_is_not_recorded_as_a_match() {
    let mut it = Scenario::running();
    edit(&mut it, Part::Service).spec.edit(|spec| spec["ports"][0]["port"] = 80.into());
    it.reconcile();
    it.restart_operator();
    it.reconcile();
    assert!(it.dry_runs.contains(&Part::Service));
    assert!(it.message().contains("The Service shop differs at spec.ports"), "{}", it.message());
}

fn stored_configuration(it: &mut Scenario) -> String {
    it.fleet().status.clone().unwrap().rollout.unwrap().configuration.unwrap()
}

#[test]
fn a_configuration_that_changes_nothing_is_stored_only_with_the_next_write() {
    let mut it = Scenario::running();
    let bindings = it.policies.clone();
    it.permit.configuration = "edited".to_owned();
    it.earlier_policies = vec![bindings];
    assert_eq!(it.reconcile(), [""; 0]);
    assert!(!it.has_written_status);
    assert_eq!(stored_configuration(&mut it), "built-ins");

    // The edit is the owner's alone, so it waits for no slot of a rollout.
    it.restart_with("again");
    assert_eq!(it.reconcile(), [super::rollout::UPDATES, super::rollout::RESTARTS_ONE]);
    assert_eq!(stored_configuration(&mut it), "edited");
}

#[test]
fn a_binding_that_is_inserted_above_one_with_namespace_labels_causes_no_write() {
    let labels = BTreeMap::from([("tier".to_owned(), "gold".to_owned())]);
    let by_labels = json!({"match": {"namespaceLabels": labels}, "automaticScaleIn": true});
    let unrelated = json!({"match": {"namespaces": ["elsewhere"]}, "automaticScaleIn": true});
    let mut it = Scenario::running();
    for (name, bindings, is_written) in [("a", json!([by_labels]), true), ("b", json!([unrelated, by_labels]), false)] {
        let catalog = load(serde_json::from_value(json!({"bindings": bindings})).unwrap());
        it.policies = catalog.select(Subject { namespace_labels: Some(&labels), ..Subject::in_namespace("fleets") });
        name.clone_into(&mut it.permit.configuration);
        it.reconcile();
        assert_eq!(it.has_written_status, is_written, "{name}");
    }
}

#[test]
fn a_fleet_whose_status_names_another_configuration_counts_as_reconciled_only_if_the_report_lists_it() {
    let fleet = Scenario::running().fleet().clone();
    let mut other = fleet.clone();
    other.metadata.uid = Some("ffffffff-0000".to_owned());
    for (in_force, listed_under, listed, expected) in [
        ("built-ins", "earlier", &other, true),
        ("edited", "edited", &fleet, true),
        ("edited", "edited", &other, false),
        ("edited", "earlier", &fleet, false),
    ] {
        let mut unchanged = UnchangedFleets::default();
        unchanged.add(listed_under, listed);
        let report = LoadReport { in_force: in_force.into(), unchanged_fleets: Some(unchanged), ..Default::default() };
        assert_eq!(report.has_reconciled(&fleet), expected, "{report:?}");
    }
}

/// Returns what the members would answer now, if each ran this version of the application.
fn samples(it: &Scenario, version: &str) -> Samples {
    let observed = &it.state.observed;
    let deployment = json!({"version": version, "prefix": "p", "generation": 1, "swapping": 0, "cells": {}});
    let member = |pod: &Arc<_>| MemberSample {
        pod: Arc::clone(pod),
        state: MemberState::read(json!({"deployment": deployment}).to_string().as_bytes(), observed.now),
        usage: Err(UsageError::NotRequested),
    };
    Samples {
        at: observed.now,
        has_load: false,
        workload_generation: it.workload().metadata.generation,
        members: observed.pods.iter().map(member).collect(),
        signals: Vec::new(),
    }
}

#[test]
fn samples_call_for_a_reconcile_unless_the_status_already_says_what_they_show() {
    type Row = (&'static str, u64, &'static str, fn(&mut Samples), bool);
    let rows: &[Row] = &[
        ("the same version", 1, "v1", |_| (), false),
        ("a status that is due to be renewed", 6, "v1", |_| (), true),
        ("another version", 1, "v2", |_| (), true),
        ("a silent member", 1, "v1", |it| it.members[0].state = Err(StateError::Failed("silent".to_owned())), true),
        ("a member that was not sampled", 1, "v1", |it| _ = it.members.pop(), true),
        ("another version of the workload", 1, "v1", |it| it.workload_generation = Some(99), true),
        ("load for a capacity plugin", 1, "v1", |it| it.has_load = true, true),
    ];
    for (name, minutes, version, change, needs_reconcile) in rows {
        let mut it = Scenario::running();
        for ordinal in 0..3 {
            it.pod(ordinal).identity = Some(format!("container-{ordinal}"));
        }
        let first = samples(&it, "v1");
        it.last.as_mut().unwrap().memory.samples = Some(Arc::new(first));
        it.reconcile();
        it.wait(*minutes);
        let mut new = samples(&it, version);
        change(&mut new);
        assert_eq!(next_sampling_if_unchanged(&it.state.observed, &new).is_none(), *needs_reconcile, "{name}");
    }
}
