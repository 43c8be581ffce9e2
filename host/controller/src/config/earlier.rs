//! Keeps the earlier configurations whose capacity and healing plugins still serve the fleets of later waves.

use std::{collections::BTreeSet, sync::Arc};

use celld_catalog::{Catalog, LoadTimeouts, Loader, Saved};
use celld_sandbox::Role;
use futures::future::join_all;

/// Each earlier configuration takes memory, and space in the saved ConfigMap. If one is dropped, its fleets use the
/// newest plugins.
const MAX_EARLIER: usize = 8;

/// Lists the earlier configurations that are still in use, once every fleet has been reconciled under the active one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EarlierInUse {
    /// The fingerprint of the configuration that every fleet has been reconciled under.
    pub active_id: String,
    pub earlier: BTreeSet<String>,
}

/// Returns the earlier configurations to keep when `new` replaces `previous`.
pub fn to_keep(new: &Saved, previous: Option<&Saved>, in_use: &EarlierInUse) -> Vec<Saved> {
    let id = new.fingerprint();
    let mut previous = previous.cloned().unwrap_or_else(Saved::built_ins);
    let older = std::mem::take(&mut previous.earlier);
    let is_pruning = in_use.active_id == id && previous.fingerprint() == id;
    let is_kept = |old: &Saved| old.fingerprint() != id && (!is_pruning || in_use.earlier.contains(&old.fingerprint()));
    [previous].into_iter().chain(older).filter(is_kept).take(MAX_EARLIER).collect()
}

/// Loads the capacity and healing plugins of each saved configuration. Returns each catalog with its fingerprint.
pub async fn load(loader: &Loader, records: &[Saved], timeouts: LoadTimeouts) -> Vec<(String, Arc<Catalog>)> {
    let load = async |record: &Saved| {
        let config =
            record.config().inspect_err(|error| tracing::warn!("an earlier configuration is ignored: {error}")).ok()?;
        let result = loader.load(config, &[Role::Capacity, Role::Healing], timeouts).await;
        let catalog =
            result.inspect_err(|error| tracing::warn!("an earlier configuration is ignored: {error}")).ok()?;
        Some((record.fingerprint(), Arc::new(catalog)))
    };
    join_all(records.iter().map(load)).await.into_iter().flatten().collect()
}
