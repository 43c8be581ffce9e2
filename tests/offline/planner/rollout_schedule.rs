//! Which fleets get a slot, given the states of all of them.

use celld_api::fleet::RolloutState::{self, Current, Recovering, Rolling, Skipped, Soaking, Stalled, Waiting};
use celld_catalog::config::Rollout;
use celld_planner::rollout::{Entry, Schedule};
use serde_json::json;

use crate::support::{merged, yaml};

/// The fleets `a` and `b` are in the wave `canary`, and `c` and `d` are in the last. A state of `None` stands for a
/// fleet that has not been reconciled under this configuration. Gives the names of the fleets that get a slot.
fn slots(rules: &str, states: [Option<RolloutState>; 4]) -> String {
    let waves = json!({"waves": [{"name": "canary", "match": {"namespaces": ["canary"]}}]});
    let rules: Rollout = serde_json::from_value(merged(waves, yaml(rules))).unwrap();
    let fleets = [("canary", "a"), ("canary", "b"), ("apps", "c"), ("apps", "d")].map(|(namespace, name)| {
        let mut fleet = celld_sdk::testing::fleet(json!({}));
        fleet.metadata = serde_json::from_value(json!({"namespace": namespace, "name": name, "uid": name})).unwrap();
        fleet
    });
    let entries = fleets.iter().zip(states).rev().map(|(fleet, state)| Entry {
        fleet,
        state: state.unwrap_or_default(),
        is_reconciled: state.is_some(),
        wants_slot: state == Some(Waiting),
        is_slot_reserved: false,
    });
    Schedule::of(&rules, &entries.collect::<Vec<_>>()).new_slots.concat()
}

#[test]
fn slots_go_to_the_first_unfinished_wave_in_order_of_name() {
    for (name, rules, states, expected) in [
        ("one slot by default", "{}", [Waiting; 4], "a"),
        ("more slots than the wave has fleets", "{maxConcurrent: 3}", [Waiting; 4], "ab"),
        ("the slot is taken", "{}", [Rolling, Waiting, Waiting, Waiting], ""),
        ("a soak frees the slot", "{}", [Soaking, Waiting, Waiting, Waiting], "b"),
        ("a soak holds up the next wave", "{}", [Current, Soaking, Waiting, Waiting], ""),
        ("a skipped fleet holds up no wave", "{}", [Current, Skipped, Waiting, Waiting], "c"),
        ("a stalled fleet halts all", "{maxConcurrent: 3}", [Waiting, Waiting, Current, Stalled], ""),
        ("a recovering fleet halts all", "{maxConcurrent: 3}", [Recovering, Waiting, Waiting, Waiting], ""),
        ("a pause", "{paused: true}", [Waiting; 4], ""),
    ] {
        assert_eq!(slots(rules, states.map(Some)), expected, "{name}");
    }
}

#[test]
fn a_fleet_that_has_not_been_reconciled_holds_up_later_waves() {
    assert_eq!(slots("{}", [Some(Current), None, Some(Waiting), Some(Waiting)]), "");
}
