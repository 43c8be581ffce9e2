//! The name of the reservation that ties a bucket to a fleet.

use celld_api::{CelldFleet, CelldStorageReservation};
use sha2::{Digest, Sha256};

/// Returns the name of the reservation for a whole bucket, or for one prefix in it.
pub fn name(bucket: &str, prefix: Option<&str>) -> String {
    match prefix {
        None => format!("s3-{}", &sha256(bucket)[..56]),
        Some(prefix) => format!("s3-scope-{}", &sha256(&format!("{bucket}\0{prefix}"))[..54]),
    }
}

/// Returns the name of a fleet's own reservation.
pub fn name_for(fleet: &CelldFleet) -> String {
    name(&fleet.spec.storage.bucket, fleet.spec.storage.prefix.as_deref())
}

/// Returns the value of one of a reservation's annotations.
pub fn annotation<'a>(reservation: &'a CelldStorageReservation, key: &str) -> Option<&'a str> {
    reservation.metadata.annotations.as_ref()?.get(key).map(String::as_str)
}

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
