//! The names of the reservations that tie a bucket, or a prefix in it, to a fleet or a preview pool.
//!
//! | Name | Used for |
//! |---|---|
//! | `s3-HASH` | A whole bucket of AWS S3, a pool in the Go operator's form, or a placeholder |
//! | `s3-scope-HASH` | The prefix of a preview, or a placeholder |
//! | `store-HASH` | Any other location |
//!
//! The first two are the Go operator's names, and do not depend on the store.

use celld_api::{CelldFleet, CelldStorageReservation, Location, fleet::Store};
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
    if storage.preview_fleet_ref.is_some() {
        name(&storage.bucket, storage.prefix.as_deref())
    } else {
        name_of(&fleet.location())
    }
}

/// Returns the name of the reservation of a pool with this store, in this namespace.
pub fn name_for_pool(store: Store<'_>, namespace: &str) -> String {
    let has_go_operators_form = store.prefix.is_none()
        && store
            .endpoint
            .is_some_and(|endpoint| !endpoint.credentials_secret_name.is_empty() && !endpoint.egress.is_absent());
    if has_go_operators_form { name(store.bucket, None) } else { name_of(&store.location(namespace)) }
}

/// Returns the name of the reservation of the pool that a preview's fleet belongs to, or `None` for any other fleet.
pub fn pool_name_for(fleet: &CelldFleet) -> Option<String> {
    let storage = &fleet.spec.storage;
    storage.preview_fleet_ref.as_ref()?;
    let pool_store = Store { prefix: fleet.location().parent().prefix, ..storage.store() };
    Some(name_for_pool(pool_store, fleet.namespace()))
}

/// Returns the Go operator's names for a store's bucket and for its prefix. A placeholder holds each of them that no
/// reservation has.
pub fn placeholder_names(bucket: &str, prefix: Option<&str>) -> Vec<String> {
    let mut names = vec![name(bucket, None)];
    names.extend(prefix.map(|prefix| name(bucket, Some(prefix))));
    names
}

/// Returns true if a reservation's name depends on its store.
pub fn is_named_by_store(name: &str) -> bool {
    name.starts_with(STORE_NAME_START)
}

fn name_of(location: &Location<'_>) -> String {
    if location.store.is_none() && location.prefix.is_none() {
        return name(location.bucket, None);
    }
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
