//! Sends the requests that change nothing: reads and dry runs.

use std::sync::Arc;

use crate::cluster::params::post;
use celld_api::{
    CelldFleet, CelldStorageReservation,
    fleet::{Layout, Part},
    names::FLEET_UID,
};
use celld_model::{
    DryRun, LiveObjects, Observed, Reservations, Response,
    facts::{Child, ClaimFacts, PodFacts},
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

/// A page of a list is held in memory all at once, so its size is limited.
const FLEET_PAGE_SIZE: u32 = 100;

impl Cluster {
    /// Reads a fleet's objects, Pods and claims. It also reads, by name, the claims of the ordinals below
    /// `claims_below`.
    pub async fn read_live(&self, observed: &Observed, claims_below: i32) -> Result<Response, Error> {
        let fleet = &*observed.fleet;
        let labelled = ListParams::default().labels(&format!("{FLEET_UID}={}", fleet.uid()));
        let is_readable =
            |part: &Part| observed.may_use(*part) && !observed.unavailable.contains_key(&part.kind(fleet));
        let read_child = async |part: Part| {
            let object = self.untyped_api(fleet, part.kind(fleet)).get_opt(&part.name(fleet)).await?;
            Ok::<_, kube::Error>(object.map(|object| (part, Arc::new(objects::child(object)))))
        };
        let children = try_join_all(Part::ALL.into_iter().filter(is_readable).map(read_child)).await?;
        let claims = if fleet.layout() == Layout::Persistent {
            self.read_claims(fleet, &labelled, claims_below).await?
        } else {
            Vec::new()
        };
        let pods = self.namespaced_api::<Pod>(fleet).list(&labelled).await?;
        let reservations = match fleet.spec.storage.preview_fleet_ref {
            Some(_) => Some(self.read_reservations(fleet).await?),
            None => None,
        };
        // The plugins were asked about one version of the fleet, and their answers hold for no other.
        let live_fleet = self.namespaced_api::<CelldFleet>(fleet).get(fleet.name()).await?;
        if live_fleet.metadata.resource_version != fleet.metadata.resource_version {
            return Err(Error::Stale);
        }
        Ok(Response::Live(Box::new(LiveObjects {
            children: children.into_iter().flatten().collect(),
            pods: pods.iter().map(|pod| Arc::new(PodFacts::from(pod))).collect(),
            claims: claims.iter().map(|claim| Arc::new(ClaimFacts::from(claim))).collect(),
            reservations,
        })))
    }

    /// Reads a fleet's own reservation and, for a preview's fleet, the reservation of its pool.
    pub async fn read_reservations(&self, fleet: &CelldFleet) -> Result<Reservations, Error> {
        let api = Api::<CelldStorageReservation>::all(self.client.clone());
        let own = api.get_opt(&reservation::name_for(fleet)).await?;
        let own = own.filter(|stored| !stored.spec.is_placeholder()).map(Arc::new);
        let pool = match reservation::pool_name_for(fleet) {
            Some(name) => api.get_opt(&name).await?.map(Arc::new),
            None => None,
        };
        Ok(Reservations { own, pool })
    }

    async fn read_claims(
        &self,
        fleet: &CelldFleet,
        labelled: &ListParams,
        below: i32,
    ) -> kube::Result<Vec<PersistentVolumeClaim>> {
        let api = self.namespaced_api::<PersistentVolumeClaim>(fleet);
        let mut claims = api.list(labelled).await?.items;
        for name in (0..below).map(|ordinal| fleet.claim_name(ordinal)) {
            if claims.iter().all(|claim| claim.metadata.name.as_ref() != Some(&name)) {
                claims.extend(api.get_opt(&name).await?);
            }
        }
        Ok(claims)
    }

    pub(super) async fn read_bucket_users(&self, fleet: &CelldFleet) -> Result<Response, Error> {
        let mut fleets = self.fleets_of_bucket(&fleet.spec.storage.bucket).await?;
        fleets.retain(|other| celld_planner::reservation::overlaps(fleet, other));
        Ok(Response::BucketUsers(fleets))
    }

    /// Lists the fleets of every namespace that use a bucket, including the fleets of other installs.
    pub async fn fleets_of_bucket(&self, bucket: &str) -> Result<Vec<Arc<CelldFleet>>, Error> {
        let api = Api::<DeserializeGuard<CelldFleet>>::all(self.client.clone());
        let mut params = ListParams::default().limit(FLEET_PAGE_SIZE);
        let mut found = Vec::new();
        loop {
            let list = api.list(&params).await?;
            let fleets = list.items.into_iter().filter_map(|stored| stored.0.ok());
            found.extend(fleets.filter(|fleet| fleet.spec.storage.bucket == bucket).map(Arc::new));
            match list.metadata.continue_ {
                Some(token) if !token.is_empty() => params = params.continue_token(&token),
                _ => return Ok(found),
            }
        }
    }

    pub(super) async fn read_events(&self, fleet: &CelldFleet, uid: &str) -> Result<Vec<Event>, Error> {
        let about_object = ListParams::default().fields(&format!("regarding.uid={uid}"));
        Ok(self.namespaced_api::<Event>(fleet).list(&about_object).await?.items)
    }

    pub(super) async fn read_namespace(&self, fleet: &CelldFleet) -> Result<Response, Error> {
        match Api::<Namespace>::all(self.client.clone()).get(fleet.namespace()).await {
            Ok(namespace) => Ok(Response::NamespaceTerminating(namespace.metadata.deletion_timestamp.is_some())),
            // The permission to read namespaces is optional.
            Err(kube::Error::Api(status)) if status.is_forbidden() => Ok(Response::NamespaceTerminating(false)),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) async fn dry_run_create(
        &self,
        fleet: &CelldFleet,
        part: Part,
        object: &Child,
    ) -> Result<Response, Error> {
        let kind = part.kind(fleet);
        let dry_run = PostParams { dry_run: true, ..post() };
        self.untyped_api(fleet, kind).create(&dry_run, &objects::manifest(kind, object.clone())).await?;
        Ok(Response::Done)
    }

    /// Returns the object that the API server would store for this update. If that differs from the live object, a second
    /// dry run shows what admission changes even in a write that changes nothing.
    pub async fn dry_run_update(&self, observed: &Observed, part: Part, update: &Child) -> Result<Response, Error> {
        let fleet = &*observed.fleet;
        let kind = part.kind(fleet);
        let dry_run = async |object: &Child| {
            let params = PostParams { dry_run: true, ..post() };
            let manifest = objects::manifest(kind, object.clone());
            Ok::<_, Error>(objects::child(
                self.untyped_api(fleet, kind).replace(&part.name(fleet), &params, &manifest).await?,
            ))
        };
        let mut result = DryRun { updated: dry_run(update).await?, unchanged: None };
        if let Some(live) = observed.children.get(&part).filter(|live| !result.changes_nothing(live)) {
            result.unchanged = match dry_run(live).await {
                Ok(unchanged) => Some(unchanged),
                // Admission can refuse the live object and accept the update, which must then go ahead.
                Err(error) if error.refusal().is_some() => None,
                Err(error) => return Err(error),
            };
        }
        Ok(Response::DryRun(Box::new(result)))
    }
}
