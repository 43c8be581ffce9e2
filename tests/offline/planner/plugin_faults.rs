//! What a running fleet reports when a plugin fails, or when the guard warns of one.

use celld_catalog::{Catalog, config::Subject};

use super::{
    Scenario,
    rollout::{RESTARTS_ONE, UPDATES, configure, finish_roll, rolling},
};
use crate::support::assert_has;

#[test]
fn a_plugin_that_begins_to_fail_has_one_event() {
    let count = |it: &Scenario| it.status_events.iter().filter(|event| event.reason == "PluginUnavailable").count();
    let mut it = Scenario::running();
    it.policies.healing = Catalog::unavailable("gone").select(Subject::in_namespace("fleets")).healing;
    it.reconcile();
    assert_eq!(count(&it), 1);
    it.reconcile();
    assert_eq!(count(&it), 0);
}

#[test]
fn a_value_that_now_needs_a_grant_is_kept_with_a_warning_and_a_new_one_is_refused() {
    let policy_ready = |it: &mut Scenario| {
        assert_eq!(it.reconcile(), [""; 0]);
        let condition = it.fleet().status.as_ref().unwrap().condition("PolicyReady").unwrap();
        format!("{}: {}", condition.reason, condition.message)
    };
    let mut it = Scenario::running();
    configure(&mut it, "trusted-any-taint");
    it.permit.is_slot_reserved = true;
    it.reconcile();
    finish_roll(&mut it);

    configure(&mut it, "any-taint");
    assert_has(&policy_ready(&mut it), &["GuardWarning", r#"allow: ["workload.spec.template.spec.tolerations"]"#]);
    it.restart_with("a");
    assert_eq!(it.reconcile(), [UPDATES, RESTARTS_ONE]);
    finish_roll(&mut it);

    configure(&mut it, "dead-node");
    assert_has(&policy_ready(&mut it), &["GuardRefused"]);

    // The fleet may also go back to the value.
    rolling(&mut it);
    configure(&mut it, "any-taint");
    assert_eq!(it.reconcile()[0], UPDATES);
}
