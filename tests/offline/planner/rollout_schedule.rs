//! Which fleets get a slot, given the states of all of them.

use celld_api::fleet::RolloutState::{self, Current, Recovering, Rolling, Skipped, Soaking, Stalled, Waiting};
use celld_catalog::config::{Rollout, Subject};
use celld_planner::rollout::{Entry, Schedule};
use serde_json::json;

use crate::support::{merged, yaml};

/// The fleets `a` and `b` are in the wave `canary`, and `c` and `d` are in the last. A state of `None` stands for a
/// fleet that has not been reconciled under this configuration. `paused` and `reverting` hold the names of fleets.
fn schedule(rules: &str, states: [Option<RolloutState>; 4], paused: &str, reverting: &str) -> Schedule {
    let waves = json!({"waves": [{"name": "canary", "match": {"namespaces": ["canary"]}}]});
    let rules: Rollout = serde_json::from_value(merged(waves, yaml(rules))).unwrap();
    let fleets = [("canary", "a"), ("canary", "b"), ("apps", "c"), ("apps", "d")].map(|(namespace, name)| {
        let mut fleet = celld_sdk::testing::fleet(json!({"maintenance": {"paused": paused.contains(name)}}));
        fleet.metadata = serde_json::from_value(json!({"namespace": namespace, "name": name, "uid": name})).unwrap();
        fleet
    });
    let entries = fleets.iter().zip(states).rev().map(|(fleet, state)| Entry {
        fleet,
        wave: rules.wave_of(Subject::in_namespace(fleet.namespace())),
        state: state.unwrap_or_default(),
        is_reconciled: state.is_some(),
        wants_slot: state == Some(Waiting),
        is_revert: reverting.contains(fleet.name()),
        began_with_revert: reverting.contains(fleet.name()) && state == Some(Stalled),
        is_slot_reserved: false,
    });
    Schedule::of(&rules, entries.collect())
}

/// Returns the names of the fleets that get a slot.
fn slots(rules: &str, states: [Option<RolloutState>; 4]) -> String {
    schedule(rules, states, "", "").new_slots.concat()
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

#[test]
fn a_halt_holds_up_no_revert_and_ends_when_its_fleet_is_paused() {
    for (name, rules, states, paused, reverting, expected) in [
        ("a revert in a later wave", "{}", [Stalled, Waiting, Waiting, Waiting], "", "cd", "c"),
        ("a revert beside a fleet that recovers", "{}", [Recovering, Waiting, Current, Current], "", "b", "b"),
        ("a revert that failed in one namespace", "{}", [Stalled, Waiting, Waiting, Waiting], "", "abcd", "c"),
        ("a revert that failed in two", "{}", [Stalled, Waiting, Stalled, Waiting], "", "abcd", ""),
        ("reverts share the slots", "{}", [Stalled, Rolling, Waiting, Waiting], "", "cd", ""),
        ("a revert under rollout.paused", "{paused: true}", [Stalled, Waiting, Waiting, Waiting], "", "b", ""),
        ("a revert with no halt keeps to its wave", "{}", [Soaking, Current, Waiting, Waiting], "", "c", ""),
        ("the stalled fleet is paused", "{}", [Stalled, Current, Waiting, Waiting], "a", "", "c"),
        ("another fleet is stalled too", "{}", [Stalled, Stalled, Waiting, Waiting], "a", "", ""),
    ] {
        assert_eq!(schedule(rules, states.map(Some), paused, reverting).new_slots.concat(), expected, "{name}");
    }
}

#[test]
fn the_first_fleets_of_the_next_wave_soak_for_a_wave_that_is_all_skipped() {
    let soaks = "waves: [{name: canary, match: {namespaces: [canary]}, soak: 30m}]";
    for (name, rules, states, expected) in [
        ("one slot", format!("{{{soaks}}}"), [Skipped, Skipped, Waiting, Waiting], "c"),
        ("three slots", format!("{{{soaks}, maxConcurrent: 3}}"), [Skipped, Skipped, Waiting, Waiting], "cd"),
        ("the next fleet is skipped too", format!("{{{soaks}}}"), [Skipped, Skipped, Skipped, Waiting], "d"),
        ("one fleet has soaked", format!("{{{soaks}}}"), [Skipped, Current, Waiting, Waiting], ""),
        ("the wave has no soak", "{}".to_owned(), [Skipped, Skipped, Waiting, Waiting], ""),
    ] {
        assert_eq!(schedule(&rules, states.map(Some), "", "").newly_moved.concat(), expected, "{name}");
    }
}
