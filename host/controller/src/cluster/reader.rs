//! Requests that change nothing.

use std::sync::Arc;

use crate::cluster::params::post;
use celld_api::{
    CelldFleet,
    fleet::{Layout, Part},
    names::FLEET_UID,
};
use celld_model::{
    Comparison, Fingerprint, FleetState, Observed, PodEvents,
    facts::{self, Child, ClaimFacts, PodFacts},
    reservation,
};
use futures::future::try_join_all;
use k8s_openapi::api::{
    core::v1::{Namespace, PersistentVolumeClaim, Pod},
    events::v1::Event,
};
use kube::{
    Api,
    api::{ListParams, PostParams},
    core::DeserializeGuard,
};

use super::{client::Cluster, error::Error, objects};

/// A page is held whole in memory.
const FLEETS_IN_A_PAGE: u32 = 100;

impl Cluster {
    pub async fn read_live(&self, state: &mut FleetState, claims_below: i32) -> Result<(), Error> {
        let fleet = state.observed.fleet.clone();
        let labelled = ListParams::default().labels(&format!("{FLEET_UID}={}", fleet.uid()));
        let is_readable = |part: &Part| {
            state.observed.concerns(*part) && !state.observed.unavailable.contains_key(&part.kind(&fleet))
        };
        let children = try_join_all(Part::ALL.into_iter().filter(is_readable).map(async |part| {
            let object = self.untyped(&state.observed, part.kind(&fleet)).get_opt(&part.name(&fleet)).await?;
            Ok::<_, kube::Error>(object.map(|object| (part, Arc::new(objects::child(object)))))
        }))
        .await?;
        let claims = if fleet.layout() == Layout::Persistent {
            self.read_claims(state, &labelled, claims_below).await?
        } else {
            Vec::new()
        };
        let pods = self.namespaced_api::<Pod>(state).list(&labelled).await?;
        if fleet.spec.storage.preview_fleet_ref.is_some() {
            self.read_reservations(&mut state.observed).await?;
        }
        // The plugins were asked about one version of the fleet, and their answers hold for no other.
        if self.namespaced_api::<CelldFleet>(state).get(fleet.name()).await?.metadata.resource_version
            != fleet.metadata.resource_version
        {
            return Err(Error::Stale);
        }
        state.observed.children = children.into_iter().flatten().collect();
        state.observed.pods = pods.iter().map(|pod| Arc::new(PodFacts::from(pod))).collect();
        state.observed.claims = claims.iter().map(|claim| Arc::new(ClaimFacts::from(claim))).collect();
        state.scratch.live = Some(claims_below);
        Ok(())
    }

    pub async fn read_reservations(&self, observed: &mut Observed) -> Result<(), Error> {
        let (api, storage) = (Api::all(self.client.clone()), &observed.fleet.spec.storage);
        observed.reservation = api.get_opt(&reservation::name_for(&observed.fleet)).await?.map(Arc::new);
        if storage.preview_fleet_ref.is_some() {
            observed.pool_reservation = api.get_opt(&reservation::name(&storage.bucket, None)).await?.map(Arc::new);
        }
        Ok(())
    }

    async fn read_claims(
        &self,
        state: &FleetState,
        labelled: &ListParams,
        below: i32,
    ) -> kube::Result<Vec<PersistentVolumeClaim>> {
        let api = self.namespaced_api::<PersistentVolumeClaim>(state);
        let mut claims = api.list(labelled).await?.items;
        for name in (0..below).map(|ordinal| state.observed.fleet.claim_name(ordinal)) {
            if claims.iter().all(|claim| claim.metadata.name.as_ref() != Some(&name)) {
                claims.extend(api.get_opt(&name).await?);
            }
        }
        Ok(claims)
    }

    pub(super) async fn read_bucket_users(&self, observed: &mut Observed) -> Result<(), Error> {
        let mut fleets = self.fleets_of_bucket(&observed.fleet.spec.storage.bucket).await?;
        fleets.retain(|other| celld_planner::reservation::overlaps(&observed.fleet, other));
        observed.bucket_users = Some(fleets);
        Ok(())
    }

    /// The fleets that name a bucket, in every namespace. Those of another install count too.
    pub async fn fleets_of_bucket(&self, bucket: &str) -> Result<Vec<Arc<CelldFleet>>, Error> {
        let api = Api::<DeserializeGuard<CelldFleet>>::all(self.client.clone());
        let mut page = ListParams::default().limit(FLEETS_IN_A_PAGE);
        let mut found = Vec::new();
        loop {
            let list = api.list(&page).await?;
            let fleets = list.items.into_iter().filter_map(|stored| stored.0.ok());
            found.extend(fleets.filter(|fleet| fleet.spec.storage.bucket == bucket).map(Arc::new));
            match list.metadata.continue_ {
                Some(token) if !token.is_empty() => page = page.continue_token(&token),
                _ => return Ok(found),
            }
        }
    }

    pub(super) async fn read_pod_events(
        &self,
        state: &mut FleetState,
        pod_uid: String,
        volume: &str,
    ) -> Result<(), Error> {
        let about_pod = ListParams::default().fields(&format!("regarding.uid={pod_uid}"));
        // An earlier read must not stand as evidence if this one fails.
        state.memory.pod_events = None;
        let events = self.namespaced_api::<Event>(state).list(&about_pod).await?;
        let volume_failure = facts::volume_failure(&events.items, volume);
        state.memory.pod_events = Some(PodEvents { pod_uid, read_at: state.observed.monotonic, volume_failure });
        Ok(())
    }

    pub(super) async fn try_create(&self, state: &mut FleetState, part: Part, object: Child) -> Result<(), Error> {
        let kind = part.kind(&state.observed.fleet);
        let dry_run = PostParams { dry_run: true, ..post() };
        self.untyped(&state.observed, kind).create(&dry_run, &objects::manifest(kind, object)).await?;
        state.scratch.accepted.insert(part);
        Ok(())
    }

    pub(super) async fn read_namespace(&self, observed: &mut Observed) -> Result<(), Error> {
        let namespace = Api::<Namespace>::all(self.client.clone()).get(observed.fleet.namespace()).await;
        observed.namespace_terminating = Some(match namespace {
            Ok(namespace) => namespace.metadata.deletion_timestamp.is_some(),
            // The grant is optional.
            Err(kube::Error::Api(status)) if status.is_forbidden() => false,
            Err(error) => return Err(error.into()),
        });
        Ok(())
    }

    pub async fn compare(
        &self,
        state: &mut FleetState,
        part: Part,
        update: Child,
        desired: Fingerprint,
    ) -> Result<(), Error> {
        let (kind, name) = (part.kind(&state.observed.fleet), part.name(&state.observed.fleet));
        let dry_run = PostParams { dry_run: true, ..post() };
        let result =
            self.untyped(&state.observed, kind).replace(&name, &dry_run, &objects::manifest(kind, update)).await?;
        let live = state.observed.children.get(&part).ok_or(Error::Stale)?;
        state.memory.comparisons.insert(part, Comparison::from_dry_run(desired, live, &objects::child(result)));
        Ok(())
    }
}
