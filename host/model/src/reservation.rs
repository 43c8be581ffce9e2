//! The names of the reservations that tie a bucket, or a prefix in it, to a fleet or a preview pool.
//!
//! | Name | Used for |
//! |---|---|
//! | `s3-HASH` | A fleet with a whole bucket of AWS S3, a pool with only the Go operator's fields, or a placeholder |
//! | `s3-scope-HASH` | The prefix of a preview, or a placeholder |
//! | `store-HASH` | Any other fleet or pool |
//!
//! The first two are the Go operator's names, and do not depend on the store.

use celld_api::{
    CelldFleet, CelldStorageReservation, Location,
    fleet::{Provider, Store},
};
use sha2::{Digest, Sha256};

const STORE_NAME_START: &str = "store-";

/// Returns the Go operator's name for a whole bucket, or for one prefix in it.
pub fn name(bucket: &str, prefix: Option<&str>) -> String {
    match prefix {
        None => format!("s3-{}", &sha256(bucket)[..56]),
        Some(prefix) => format!("s3-scope-{}", &sha256(&format!("{bucket}\0{prefix}"))[..54]),
    }
}

/// Returns the name of a fleet's own reservation.
pub fn name_for(fleet: &CelldFleet) -> String {
    let storage = &fleet.spec.storage;
    let location = fleet.location();
    let is_whole_aws_bucket = location.store.is_none() && location.prefix.is_none();
    if is_whole_aws_bucket || storage.preview_fleet_ref.is_some() {
        name(location.bucket, location.prefix)
    } else {
        store_name(&location)
    }
}

/// Returns the name of the reservation of a pool with this store, in this namespace.
pub fn name_for_pool(store: Store<'_>, namespace: &str) -> String {
    let needs_no_new_field = store.provider == Provider::S3
        && store.prefix.is_none()
        && store.credentials.is_none()
        && store.endpoint.is_none_or(|endpoint| {
            !endpoint.credentials_secret_name.is_empty() && !endpoint.egress.is_absent() && endpoint.ca.is_none()
        });
    // An earlier operator does not compare a pool's hash, so only another name keeps it from using a pool that it has
    // not read in full.
    if needs_no_new_field { name(store.bucket, None) } else { store_name(&store.location(namespace)) }
}

/// Returns the name of the reservation of the pool that a preview's fleet belongs to, or `None` for any other fleet.
pub fn pool_name_for(fleet: &CelldFleet) -> Option<String> {
    let storage = &fleet.spec.storage;
    storage.preview_fleet_ref.as_ref()?;
    let pool_store = Store { prefix: fleet.location().parent().prefix, ..storage.store() };
    Some(name_for_pool(pool_store, fleet.namespace()))
}

/// Returns each bucket and prefix whose [`name`] an earlier operator would look for, for a fleet or a pool whose
/// reservation has another name. A placeholder must hold each of those names that no reservation has.
pub fn placeholders_for(fleet: &CelldFleet) -> Vec<(&str, Option<&str>)> {
    let storage = &fleet.spec.storage;
    let mut needed = Vec::new();
    if is_store_name(&name_for(fleet)) {
        needed.push((storage.bucket.as_str(), None));
        needed.extend(storage.prefix.as_deref().map(|prefix| (storage.bucket.as_str(), Some(prefix))));
    }
    if let Some(pool) = &fleet.spec.previews
        && is_store_name(&name_for_pool(pool.storage.store(), fleet.namespace()))
    {
        needed.push((&pool.storage.bucket, None));
    }
    needed
}

/// Returns true if a reservation's name has the form `store-HASH`.
pub fn is_store_name(name: &str) -> bool {
    name.starts_with(STORE_NAME_START)
}

fn store_name(location: &Location<'_>) -> String {
    let parts = [location.store.as_deref().unwrap_or_default(), location.bucket, location.prefix.unwrap_or_default()];
    format!("{STORE_NAME_START}{}", &sha256(&parts.join("\0"))[..56])
}

/// Returns the value of one of a reservation's annotations.
pub fn annotation<'a>(reservation: &'a CelldStorageReservation, key: &str) -> Option<&'a str> {
    reservation.metadata.annotations.as_ref()?.get(key).map(String::as_str)
}

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
