//! What an existing preview takes from a pool that has changed.

use serde_json::json;

use super::{
    preview::{READY, check, ready},
    preview_scenario::PreviewScenario,
};

#[test]
fn an_existing_preview_follows_its_pools_routing_and_keeps_its_image_size_and_url() {
    fn change_class(it: &mut PreviewScenario) {
        it.edit_pool(json!({"routing": {"ingress": {"className": "other"}}}));
    }
    fn edit_by_hand(it: &mut PreviewScenario) {
        it.child().spec.runtime_image = Some(crate::support::image('c'));
        it.child().metadata.generation = Some(9);
    }
    check(&[
        (
            "another image, size and zone",
            |it| {
                ready(it);
                let scratch = json!({"request": "1Gi", "limit": "1Gi"});
                it.edit_pool(json!({"runtimeImage": crate::support::image('b'), "execution": {"cpuRequest": "1"}, "scratch": scratch, "zone": "us-east-1b"}));
            },
            &[],
            READY,
        ),
        (
            "another ingress class, and then another image",
            |it| {
                ready(it);
                change_class(it);
                assert_eq!(it.reconcile(), ["update the fleet"]);
                assert_eq!(it.child().spec.routing.as_ref().unwrap().ingress.as_ref().unwrap().class_name, "other");
                ready(it);
                it.edit_pool(json!({"runtimeImage": crate::support::image('b')}));
            },
            &[],
            READY,
        ),
        (
            "another domain",
            |it| {
                ready(it);
                it.edit_pool(
                    json!({"routing": {"baseDomain": "other.example.com", "ingress": {"className": "other"}}}),
                );
            },
            &[],
            READY,
        ),
        (
            "an update that is refused",
            |it| {
                ready(it);
                change_class(it);
                it.refused = Some("update the fleet");
            },
            &[],
            "Blocked (FleetUpdateRejected)",
        ),
        (
            "an edit by hand that was undone",
            |it| {
                ready(it);
                it.child().metadata.generation = Some(3);
                it.edit_pool(json!({"runtimeImage": crate::support::image('b')}));
                ready(it);
            },
            &[],
            READY,
        ),
        (
            "another domain that has no certificate",
            |it| {
                ready(it);
                it.edit_pool(json!({"routing": {"baseDomain": "other.example.com", "scheme": "https"}}));
            },
            &[],
            READY,
        ),
        (
            "an edit by hand is not taken for a first setting",
            |it| {
                ready(it);
                edit_by_hand(it);
                change_class(it);
            },
            &[],
            "Blocked (FleetDrift)",
        ),
    ]);
}
