//! Each rule of the render guard is broken by a guest, and nothing reaches the cluster. The offline tests have every
//! way of breaking a rule.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::{
    clusters::{child_writes, namespace, shared},
    fleet::{CLAIMS, Fleet, condition},
    support::{self, guard_cases, items, merged, persistent, text},
};

fn refuses(fleet: &Fleet, case: &guard_cases::Case) {
    let status =
        fleet.status_where(&case.name, |status| case.is_named_in(text(&condition(status, "PolicyReady")["message"])));
    assert_eq!(condition(&status, "PolicyReady")["reason"], "GuardRefused");
    assert!(
        items(&status["policies"]).iter().any(|policy| policy["name"] == case.name && policy["state"] == "Refused")
    );
    // A bad route never freezes the workload.
    let reason = if case.field.starts_with("ingress") { "Provisioned" } else { "PolicyBlocked" };
    assert_eq!(condition(&status, "Blocked")["reason"], reason, "{}", case.name);
}

#[test]
fn a_running_fleet_is_unchanged_by_a_refusal_under_any_rule() {
    let api = namespace("guard");
    let (stateful, stateless) = (Fleet::running(&api, "disks", persistent()), Fleet::running(&api, "plain", json!({})));
    let everything = || {
        let resources = [
            "statefulsets",
            "deployments",
            "services",
            "networkpolicies",
            "poddisruptionbudgets",
            "ingresses",
            "secrets",
            "pods",
            CLAIMS,
        ];
        let objects = resources.into_iter().flat_map(|resource| api.list(resource).unwrap());
        objects
            .map(|object| json!([object["metadata"]["uid"], object["metadata"]["labels"], object["spec"]]))
            .collect::<Vec<Value>>()
    };
    let (before, writes) = (everything(), child_writes(shared(), "guard").len());
    let mut tried = HashSet::new();
    for case in guard_cases::all() {
        // The operator treats the refusal of a route, and each kind of workload, differently.
        if !tried.insert((case.rule.clone(), case.field.starts_with("ingress"), case.deployment)) {
            continue;
        }
        let fleet = if case.deployment { &stateless } else { &stateful };
        fleet.use_plugin(Some(&case.name));
        refuses(fleet, &case);
        assert_eq!(everything(), before, "{}", case.name);
    }
    assert_eq!(child_writes(shared(), "guard").len(), writes);
    stateful.has_event("Warning PolicyBlocked");
    stateful.use_plugin(None);
    stateful.settled();
}

#[test]
fn a_new_fleet_with_a_refused_answer_gets_nothing() {
    let api = namespace("guard-new");
    let case = guard_cases::all().into_iter().find(|case| case.name == "no-claims").unwrap();
    let manifest = merged(
        support::fleet("guard-new", "shop", persistent()),
        json!({"metadata": {"labels": {"plugin": case.name}}}),
    );
    let fleet = Fleet::from_manifest(&api, &manifest);
    refuses(&fleet, &case);
    assert!(child_writes(shared(), "guard-new").is_empty());
    assert!(
        api.list("celldstoragereservations")
            .unwrap()
            .iter()
            .all(|reservation| reservation["spec"]["fleetUID"] != fleet.uid)
    );
}
