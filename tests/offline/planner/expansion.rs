//! The expansion of a PersistentFleet's claims.

use std::sync::Arc;

use celld_model::Target;
use serde_json::json;

use super::Scenario;

const EXPANDS: [&str; 3] = [
    "expand the claim data-shop-0 to 20 GiB",
    "expand the claim data-shop-1 to 20 GiB",
    "expand the claim data-shop-2 to 20 GiB",
];

fn requested(it: &mut Scenario) {
    it.reconcile();
    (0..2).for_each(|ordinal| it.claim(ordinal).size.capacity = Some(20 << 30));
}

fn expanded(it: &mut Scenario) {
    requested(it);
    it.claim(2).size.capacity = Some(20 << 30);
}

/// A name, what happens after the size has been raised to 20 GiB, the writes, and words of `DisksExpanded`.
type Row = (&'static str, fn(&mut Scenario), &'static [&'static str], &'static str);

#[test]
fn every_claim_grows_or_the_status_says_why_not() {
    let rows: [Row; 11] = [
        ("a class that expands", |_| (), &EXPANDS, "Expanding: 0 of 3 disks have 20 GiB"),
        (
            "one is left",
            requested,
            &[],
            "2 of 3 disks have 20 GiB. Waiting for the storage driver to expand data-shop-2",
        ),
        ("all have grown", expanded, &[], "Expanded: Every disk has 20 GiB"),
        (
            "a kept claim, and a claim that is created later",
            |it| {
                expanded(it);
                it.recreate(3);
                it.remove_pod(3);
            },
            &["expand the claim data-shop-3 to 20 GiB"],
            "3 of 4 disks",
        ),
        (
            "a file system that waits for a mount",
            |it| {
                requested(it);
                it.claim(2).size.awaits_mount = true;
            },
            &[],
            "set maintenance.restartToken",
        ),
        (
            "a class that does not expand",
            |it| Arc::make_mut(it.state.observed.storage_class.as_mut().unwrap()).allows_expansion = false,
            &[],
            "ExpansionUnsupported: 0 of 3 disks have 20 GiB. The StorageClass",
        ),
        (
            "one claim is refused",
            |it| it.refused.push(Target::ClaimSize("data-shop-0".to_owned())),
            &EXPANDS[1..],
            "ExpansionFailed: 0 of 3 disks have 20 GiB. The API server refused",
        ),
        (
            "a driver that fails",
            |it| {
                requested(it);
                it.claim(2).size.expansion_error = Some("no space".to_owned());
            },
            &[],
            "cannot expand data-shop-2: no space",
        ),
        ("a paused fleet", |it| it.edit(json!({"maintenance": {"paused": true}})), &[], "valid and not paused"),
        (
            "claims that are another's, or large enough",
            |it| {
                it.claim(1).fleet_uid = Some("other".to_owned());
                it.claim(2).size.capacity = Some(32 << 30);
            },
            &EXPANDS[..1],
            "1 of 2 disks",
        ),
        (
            "a size that was raised before its first value was recorded",
            |it| {
                let reservation = Arc::make_mut(it.state.observed.reservation.as_mut().unwrap());
                reservation.metadata.annotations.as_mut().unwrap().remove(celld_api::names::RESERVED_SETTINGS);
                assert_eq!(it.reconcile()[0], "write the reservation's annotation celld.eric.dev/reserved-settings");
            },
            &[],
            "Expanding",
        ),
    ];
    for (name, arrange, writes, words) in rows {
        let mut it = Scenario::running();
        it.edit(json!({"storage": {"sizeGiB": 20}}));
        arrange(&mut it);
        assert_eq!(it.reconcile(), writes, "{name}");
        assert!(it.message().starts_with("Provisioned") || name == "a paused fleet", "{name}: {}", it.message());
        let condition = it.fleet().status.as_ref().unwrap().condition("DisksExpanded").unwrap();
        let text = format!("{}: {}", condition.reason, condition.message);
        assert!(text.contains(words), "{name}: {text}");
    }
}
