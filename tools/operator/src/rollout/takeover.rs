//! The part of `plan` that covers fleets that this operator has never reconciled.

use std::sync::Arc;

use anyhow::{Context, Result};
use celld_api::{
    CelldFleet,
    fleet::{ConditionStatus, ConditionType},
};
use celld_catalog::{Catalog, config::Namespaces};
use celld_compat::leftovers;
use celld_controller::worker;
use celld_forecast::{Forecast, Takeover};
use celld_model::Options;
use celld_policy::is_related;

use crate::client::ClusterClient;

/// A dry run conflicts if its object changes meanwhile, as the status of a workload does while its members restart.
const ATTEMPTS: usize = 10;

/// Fills in the forecast of each fleet that awaits takeover. Another operator wrote the objects of such a fleet, so
/// only a dry run on the API server can tell what would change.
pub fn dry_run(
    cluster: &ClusterClient,
    fleets: &[Arc<CelldFleet>],
    namespaces: &Namespaces,
    catalog: &Catalog,
    options: &Options,
    forecasts: &mut [Forecast],
) -> Result<()> {
    // Without `--network-policy-enforced` the operator would write nothing, so assume that the flag will be set.
    let options = &Options { network_policy_enforced: true, ..options.clone() };
    for forecast in forecasts {
        let in_namespace = || fleets.iter().filter(|fleet| fleet.namespace() == forecast.namespace);
        let Some(fleet) = in_namespace()
            .find(|fleet| fleet.name() == forecast.name)
            .filter(|fleet| leftovers::awaits_takeover(fleet))
        else {
            continue;
        };
        let related: Vec<_> = in_namespace().filter(|other| is_related(other.name(), fleet.name())).cloned().collect();
        let policies = catalog.select(namespaces.subject(&fleet.metadata));
        let try_once = || {
            cluster.block_on(celld_forecast::dry_run(
                cluster.client.clone(),
                fleet.clone(),
                related.clone(),
                &policies,
                options,
            ))
        };
        let mut result = try_once();
        for _ in 1..ATTEMPTS {
            if matches!(result, Err(worker::Error::Cluster(celld_controller::cluster::Error::Stale))) {
                result = try_once();
            }
        }
        let Takeover { mut writes, restarts, restarts_later, blocked } = result.with_context(|| {
            format!(
                "cannot try the takeover of {}/{}, which needs the right to read its objects and to update them in a dry run",
                fleet.namespace(),
                fleet.name()
            )
        })?;
        forecast.restarts = restarts;
        forecast.restarts_later = restarts_later;
        forecast.skipped = restarts_later.then_some(if fleet.is_paused() { "paused" } else { "not ready" });
        if let Some(blocked) = blocked {
            let blocked_now = fleet.status.as_ref().and_then(|status| status.condition(ConditionType::Blocked));
            let is_blocked_already =
                blocked_now.is_some_and(|it| it.status == ConditionStatus::True && it.reason == blocked.reason);
            let cause = format!("{}: {}", blocked.reason, blocked.message);
            if fleet.is_paused() || is_blocked_already {
                forecast.notes.push(format!("it would be blocked by {cause}"));
            } else {
                forecast.blocked = Some(cause);
            }
        }
        writes.extend(fleet.preview().map(|(name, _)| format!("write the status of the preview {name}")));
        forecast.takeover = Some(writes);
    }
    Ok(())
}
