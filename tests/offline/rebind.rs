//! Tests which claims `rebind` accepts.

use celld_model::reservation;
use celld_operator::RebindClaims as Claims;
use serde_json::{Value, json};

use crate::support::{merged, persistent};

#[test]
fn a_claim_that_is_missing_lost_or_foreign_is_refused() {
    let fleet = celld_sdk::testing::fleet(persistent());
    let claim = |ordinal: u32, patch: Value| {
        let metadata = json!({
            "name": format!("data-shop-{ordinal}"),
            "labels": {"celld.eric.dev/fleet-uid": "earlier"},
            "annotations": {celld_api::names::STORAGE_RESERVATION: reservation::name_for(&fleet)},
        });
        serde_json::from_value(merged(json!({"metadata": metadata, "status": {"phase": "Bound"}}), patch)).unwrap()
    };
    let absent = json!({"metadata": {"name": "data-other-2"}});
    // Each case says how member 2's claim differs, whether empty disks are accepted, and the start of the refusal.
    let rows = [
        (json!({}), false, None),
        (absent.clone(), false, Some("there is no claim data-shop-2")),
        (absent, true, None),
        (json!({"status": {"phase": "Lost"}}), true, Some("the claim data-shop-2 is Lost")),
        (
            json!({"metadata": {"deletionTimestamp": "2026-01-05T12:00:00Z"}}),
            true,
            Some("the claim data-shop-2 is being"),
        ),
        (json!({"metadata": {"annotations": null}}), true, Some("the claim data-shop-2 was not made")),
    ];
    for (patch, accept_empty_disks, expected) in rows {
        let claims = Claims::of(&fleet, &[claim(0, json!({})), claim(1, json!({})), claim(2, patch.clone())]);
        let refusal = claims.blockers(accept_empty_disks).join("\n");
        assert!(expected.map_or(refusal.is_empty(), |start| refusal.starts_with(start)), "{patch}: {refusal}");
    }
}
