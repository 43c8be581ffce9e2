//! The earlier configurations whose capacity and healing plugins serve fleets until their wave comes.

use std::{collections::BTreeSet, sync::Arc};

use celld_catalog::{Catalog, LoadTimeouts, Loader, Saved};
use celld_sandbox::Role;
use futures::future::join_all;

/// Each takes memory, and room in the saved ConfigMap. The fleets of one that is dropped take the newest plugins.
const MOST: usize = 8;

/// Which earlier configurations are still in use, once every fleet has been looked at under one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EarlierInUse {
    pub under: String,
    pub earlier: BTreeSet<String>,
}

/// Those to keep when `new` follows `previous`.
pub fn to_keep(new: &Saved, previous: Option<&Saved>, needed: &EarlierInUse) -> Vec<Saved> {
    let (id, mut previous) = (new.fingerprint(), previous.cloned().unwrap_or_else(Saved::built_ins));
    let older = std::mem::take(&mut previous.earlier);
    let is_pruning = needed.under == id && previous.fingerprint() == id;
    let is_kept = |old: &Saved| old.fingerprint() != id && (!is_pruning || needed.earlier.contains(&old.fingerprint()));
    [previous].into_iter().chain(older).filter(is_kept).take(MOST).collect()
}

/// Each with its identity.
pub async fn load(loader: &Loader, records: &[Saved], timeouts: LoadTimeouts) -> Vec<(String, Arc<Catalog>)> {
    let load = async |record: &Saved| {
        let config = record
            .config()
            .inspect_err(|error| tracing::warn!("an earlier configuration is passed over: {error}"))
            .ok()?;
        let catalog = loader.load(config, &[Role::Capacity, Role::Healing], timeouts).await.ok()?;
        Some((record.fingerprint(), Arc::new(catalog)))
    };
    join_all(records.iter().map(load)).await.into_iter().flatten().collect()
}
