//! Makes sure that this release of the operator serves a fleet, before a reconcile writes anything.

use std::{sync::Arc, time::Duration};

use celld_api::{
    CelldFleet,
    fleet::{EventReason, FleetStatus, OperatorIdentity},
};
use celld_events::Event;
use kube::Resource;

use crate::{cluster::Error, context::Context, releases::Overlap};

/// A release that has no Role in a fleet's namespace waits this long, so that a release with one can write first.
const DELAY_WITHOUT_ROLE: Duration = Duration::from_secs(2);

/// Remembers what has been done about one fleet's `status.operator`.
#[derive(Default)]
pub struct Ownership {
    /// The fleet's version after the last claim. An outdated CRD drops the claim, which is then not repeated until the
    /// fleet changes.
    claimed_at_version: Option<String>,
    /// The other release that an Event has named.
    reported: Option<OperatorIdentity>,
}

impl Ownership {
    /// Returns the fleet with this release in its status, or `None` if another release serves the fleet.
    pub async fn ensure(
        &mut self,
        context: &Context,
        fleet: Arc<CelldFleet>,
    ) -> Result<Option<Arc<CelldFleet>>, Error> {
        let options = &context.options;
        let stored = fleet.status.as_ref().and_then(|status| status.operator.as_ref());
        let has_just_claimed =
            self.claimed_at_version.is_some() && self.claimed_at_version == fleet.metadata.resource_version;
        if stored == Some(&options.identity()) || has_just_claimed {
            self.reported = None;
            return Ok(Some(fleet));
        }
        // The new fleet of a preview belongs to the release that serves its parent.
        let pool = if stored.is_none() { fleet.spec.storage.preview_fleet_ref.as_ref() } else { None };
        let parent = pool.and_then(|pool| context.caches.fleet(fleet.namespace(), &pool.name));
        if let Some(other) = options.other_release(parent.as_ref().unwrap_or(&fleet)) {
            match context.releases.overlap(options, other, &fleet).await? {
                Overlap::TakeOver => tracing::info!("taking the fleet over from the release in {}", other.namespace),
                Overlap::Conflict => {
                    self.report_conflict(context, &fleet, other).await;
                    return Ok(None);
                }
                Overlap::Ignore => return Ok(None),
            }
        } else if parent.is_none() && context.releases.lacks_role(options, &fleet).await {
            tokio::time::sleep(DELAY_WITHOUT_ROLE).await;
        }
        let status = FleetStatus { operator: Some(options.identity()), ..fleet.status.clone().unwrap_or_default() };
        let claimed = context.cluster.write_status(&fleet, &status).await?;
        self.claimed_at_version.clone_from(&claimed.metadata.resource_version);
        Ok(Some(claimed))
    }

    async fn report_conflict(&mut self, context: &Context, fleet: &CelldFleet, other: &OperatorIdentity) {
        if self.reported.replace(other.clone()).as_ref() == Some(other) {
            return;
        }
        let note = format!(
            "The operator in {own} leaves this fleet alone, because the operator in {other} serves it. Take the namespace \
            {namespace} out of the fleetNamespaces of one of the two releases, or uninstall one",
            own = context.options.namespace,
            other = other.namespace,
            namespace = fleet.namespace(),
        );
        context
            .cluster
            .publish_event(fleet.object_ref(&()), Event::warning(EventReason::ServedByAnotherRelease, &note))
            .await;
    }
}
