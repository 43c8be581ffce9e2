//! Tests which locations overlap, and that no order of requests reserves two that do.

use std::sync::Arc;

use celld_api::{CelldFleet, CelldStorageReservation};
use celld_catalog::config::Consent;
use celld_model::reservation::{name, name_for};
use celld_planner::reservation::{
    self,
    sharing::{self, Sharing, SharingError},
};
use serde_json::json;

use crate::support::yaml;

type Stored = Vec<Arc<CelldStorageReservation>>;

/// Returns a fleet on the bucket `cells`, whose UID is its name.
fn fleet(namespace: &str, name: &str, storage: &str) -> CelldFleet {
    let mut storage = yaml(storage);
    storage["bucket"] = "cells".into();
    let mut fleet = celld_sdk::testing::fleet(json!({"storage": storage}));
    fleet.metadata.namespace = Some(namespace.to_owned());
    fleet.metadata.name = Some(name.to_owned());
    fleet.metadata.uid = Some(name.to_owned());
    fleet
}

fn at(url: &str) -> String {
    format!("{{endpoint: {{url: '{url}'}}}}")
}

/// Stores an object as the API server would, or does nothing if the write conflicts.
fn write(stored: &mut Stored, mut new: CelldStorageReservation) {
    let old = stored.iter().find(|old| old.metadata.name == new.metadata.name);
    if old.and_then(|old| old.metadata.resource_version.as_ref()) != new.metadata.resource_version.as_ref() {
        return;
    }
    assert!(old.is_none_or(|old| old.spec == new.spec || old.spec.is_placeholder()));
    new.metadata.resource_version = Some(format!("{}+", new.metadata.resource_version.unwrap_or_default()));
    sharing::remember(stored, new.into());
}

fn own<'a>(fleet: &CelldFleet, stored: &'a Stored) -> Option<&'a Arc<CelldStorageReservation>> {
    stored.iter().find(|reservation| reservation.spec.fleet_uid == fleet.uid())
}

fn next(fleet: &CelldFleet, seen: &Stored, consent: &Consent) -> Result<Option<CelldStorageReservation>, SharingError> {
    if let Some(placeholder) = sharing::missing_placeholder(fleet, seen) {
        return Ok(Some(placeholder));
    }
    match own(fleet, seen) {
        Some(own) => Ok(sharing::clear_pending(own, seen)),
        None => sharing::next_write(reservation::new(fleet), seen, Sharing::NeedsConsent(consent)).map(Some),
    }
}

fn reserve(fleet: &CelldFleet, stored: &mut Stored, consent: &Consent) -> Result<(), SharingError> {
    for _ in 0..10 {
        let Some(new) = next(fleet, stored, consent)? else { return Ok(()) };
        write(stored, new);
    }
    panic!("the writes of {} do not end", fleet.name())
}

#[test]
fn two_spellings_of_one_store_overlap() {
    for (first, second, overlap) in [
        (at("https://Store.example.com"), at("https://store.example.com.:443/"), true),
        (at("http://minio:9000"), at("https://minio.fleets.svc.cluster.local"), true),
        (at("http://minio.fleets:9000"), at("http://minio.fleets.svc:9000"), true),
        (at("http://minio:9000"), at("http://minio.other.svc:9000"), false),
        (at("http://[fd00:0::1]"), at("http://[fd00::1]:9000"), true),
        (at("https://s3.dualstack.us-east-1.amazonaws.com"), "{}".to_owned(), true),
        (at("https://t3.storage.dev"), at("https://fly.storage.tigris.dev"), true),
        (at("https://a.r2.cloudflarestorage.com"), at("https://b.r2.cloudflarestorage.com"), false),
        (at("https://a.r2.cloudflarestorage.com"), "{}".to_owned(), false),
        ("{provider: S3, region: eu-west-1}".to_owned(), "{}".to_owned(), true),
        ("{provider: GCS}".to_owned(), "{}".to_owned(), false),
        (
            "{provider: Azure, azure: {accountName: a}}".to_owned(),
            "{provider: Azure, azure: {accountName: b}}".to_owned(),
            false,
        ),
    ] {
        let [a, b] = [("a", &first), ("b", &second)].map(|(name, storage)| fleet("fleets", name, storage));
        assert_eq!(
            (reservation::overlaps(&a, &b), name_for(&a) == name_for(&b)),
            (overlap, overlap),
            "{first} {second}"
        );
    }
}

#[test]
fn the_names_of_reservations_never_change() {
    let name_of = |storage: &str| name_for(&fleet("fleets", "shop", storage));
    assert_eq!(name_of("{credentials: {secretName: keys}}"), name("cells", None));
    assert_eq!(name_of("{prefix: shop}"), "store-aced3d479dda6f61b46ed442e82df7550ab7be3ded6409b72df9189c");
    assert_eq!(name_of("{provider: GCS}"), "store-57bbd15c95d4844047908e1fc3f9fee0c20070c2e8813d3236d84653");
}

/// Two fleets take twelve turns between them, in every order. In a turn a fleet writes what it planned on its last turn, and then
/// plans again, so that every plan can be out of date.
#[test]
fn in_every_order_of_requests_exactly_the_fleets_that_fit_get_their_reservations() {
    const GCS: &str = "{provider: GCS}";
    let consent = Consent::default();
    for (first, second, other_namespace, winners) in [
        ("{prefix: shop}", "{prefix: shop/eu}", "fleets", 1),
        ("{prefix: shop}", "{prefix: shop}", "fleets", 1),
        ("{prefix: shop}", "{}", "fleets", 1),
        ("{provider: GCS, prefix: shop}", GCS, "fleets", 1),
        ("{prefix: shop}", "{prefix: chat}", "other", 1),
        ("{prefix: shop}", "{prefix: shop-eu}", "fleets", 2),
        ("{}", GCS, "other", 2),
    ] {
        let fleets = [fleet("fleets", "a", first), fleet(other_namespace, "b", second)];
        for order in 0..1_usize << 12 {
            let mut stored = Stored::new();
            let mut planned = [None, None];
            for turn in (0..12).map(|bit| order >> bit & 1) {
                if let Some(new) = planned[turn].take() {
                    write(&mut stored, new);
                }
                planned[turn] = next(&fleets[turn], &stored, &consent).ok().flatten();
            }
            let reserved = fleets.iter().filter(|fleet| reserve(fleet, &mut stored, &consent).is_ok()).count();
            assert_eq!(reserved, winners, "{first} {second} in the order {order:b}");
            assert_eq!(fleets.iter().filter_map(|fleet| own(fleet, &stored)).count(), winners);
            assert!(!json!(stored).to_string().contains("pending"), "{first} {second} in the order {order:b}");
        }
    }
}

#[test]
fn sharing_across_namespaces_takes_a_consent_that_names_the_bucket_and_both() {
    for (shared, is_allowed) in [
        ("[{bucket: cells, namespaces: [shop, team-*]}]", true),
        ("[{bucket: cells, namespaces: [team-*]}]", false),
        ("[{bucket: cells, namespaces: [shop]}, {bucket: cells, namespaces: [team-a]}]", false),
        ("[{bucket: other, namespaces: ['*']}]", false),
    ] {
        let consent = serde_json::from_value(json!({"sharedBuckets": yaml(shared)})).unwrap();
        let mut stored = Stored::new();
        reserve(&fleet("shop", "a", "{prefix: a}"), &mut stored, &consent).unwrap();
        let expected = if is_allowed { Ok(()) } else { Err(SharingError::NeedsConsent("shop".to_owned())) };
        assert_eq!(reserve(&fleet("team-a", "b", "{prefix: b}"), &mut stored, &consent), expected, "{shared}");
    }
}

#[test]
fn a_fleet_whose_spec_has_lost_its_store_gets_no_other() {
    let mut stored = Stored::new();
    let original = fleet("fleets", "shop", "{provider: GCS}");
    reserve(&original, &mut stored, &Consent::default()).unwrap();
    let pruned = reservation::new(&fleet("fleets", "shop", "{}"));
    assert_eq!(
        sharing::next_write(pruned, &stored, Sharing::AlreadyInUse),
        Err(SharingError::FieldsLost(name_for(&original)))
    );
}

#[test]
fn the_hash_covers_the_store_and_its_credentials() {
    let hash = |storage: &str| reservation::new(&fleet("fleets", "shop", storage)).spec.spec_hash;
    assert_eq!(hash("{provider: S3}"), hash("{}"));
    assert_ne!(hash("{credentials: {secretName: keys}}"), hash("{}"));
    assert_ne!(hash("{endpoint: {url: 'https://a', ca: {secretName: ca}}}"), hash(&at("https://a")));
}

#[test]
fn a_pool_with_a_field_that_the_first_release_lacks_has_a_placeholder_before_its_first_preview() {
    for (storage, has_placeholder) in [
        ("{region: us-east-1}", false),
        ("{endpoint: {url: 'https://a', credentialsSecretName: keys, egress: {podLabels: {a: b}}}}", false),
        (
            "{endpoint: {url: 'https://a', credentialsSecretName: keys, egress: {podLabels: {a: b}}, ca: {secretName: ca}}}",
            true,
        ),
        ("{region: us-east-1, credentials: {secretName: keys}}", true),
        ("{region: us-east-1, prefix: previews}", true),
        ("{provider: GCS}", true),
    ] {
        let mut pool = yaml("{runtimeImage: a, serviceAccountName: a, routing: {baseDomain: a, source: {}}}");
        pool["storage"] = crate::support::merged(yaml(storage), json!({"bucket": "pool"}));
        let parent = celld_sdk::testing::fleet(json!({"previews": pool}));
        let placeholder = sharing::missing_placeholder(&parent, &[]).and_then(|it| it.metadata.name);
        assert_eq!(placeholder, has_placeholder.then(|| name("pool", None)), "{storage}");
    }
}
