//! `celld-operator rebind`: gives a restored fleet what its earlier UID still holds.
//!
//! The steps are worked out from the cluster alone, so a run that was cut short is resumed by running it again. The
//! reservation comes last, as it is what keeps the operator from starting members.

use std::{collections::BTreeSet, process::ExitCode};

use anyhow::{Context, Result, ensure};
use celld_api::{CelldFleet, CelldStorageReservation, fleet::Part, names::FLEET_UID, reservation::OwnerKind};
use celld_controller::cluster::objects;
use celld_model::{
    facts::{Version, fleet_uid},
    reservation,
};
use clap::Args;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions},
};
use serde_json::json;

use super::rebind_claims::Claims;
use crate::{
    client::{ClusterClient, ClusterFlags},
    exit_code::INVALID,
    output::print,
};

#[derive(Args)]
pub struct Flags {
    /// The restored fleet
    fleet: String,
    /// Its namespace [default: the context's]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// Make the changes, and not only list them
    #[arg(long)]
    confirm: bool,
    /// Let a member whose claim is missing start on an empty disk, which declares its old disk lost
    #[arg(long)]
    accept_empty_disks: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
}

enum Step {
    /// Delete an object that holds no data, so that the operator can make it again.
    Remove(Part, Version),
    Relabel(Version),
    /// Put a reservation in the place of this version of it.
    Reserve(Version, Box<CelldStorageReservation>),
}

struct Survey<'a> {
    cluster: &'a ClusterClient,
    fleet: &'a CelldFleet,
    /// The UIDs that the fleet has had.
    earlier: BTreeSet<String>,
    steps: Vec<Step>,
    obstacles: Vec<String>,
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let cluster = &ClusterClient::connect(&flags.cluster, "")?;
    let fleet = &cluster.fleet(flags.namespace.as_deref(), &flags.fleet)?;
    ensure!(fleet.metadata.deletion_timestamp.is_none(), "the fleet is being deleted; create it again first");
    ensure!(fleet.spec.storage.prefix.is_none(), "this is the fleet of a preview; create a new preview instead");
    let mut survey = Survey { cluster, fleet, earlier: BTreeSet::new(), steps: Vec::new(), obstacles: Vec::new() };
    let reservations = survey.reservations()?;
    let claims = survey.claims()?;
    survey.leftovers()?;
    let Survey { mut steps, mut obstacles, .. } = survey;
    steps.extend(reservations);
    // With no step to take, no member is started on an empty disk either.
    obstacles.extend(claims.obstacles(flags.accept_empty_disks || steps.is_empty()));
    let say = |line: String| print(&(celld_text::clean(&line, 1024) + "\n"));
    if !obstacles.is_empty() {
        obstacles.into_iter().try_for_each(|obstacle| say(format!("error: {obstacle}")))?;
        return say("Nothing was changed.".to_owned()).map(|()| INVALID.into());
    }
    if !steps.is_empty() {
        for name in &claims.missing {
            say(format!("warning: there is no claim {name}, so its member starts on an empty disk"))?;
        }
    }
    for step in &steps {
        let words = step.describe(fleet);
        if flags.confirm {
            step.take(cluster, fleet).with_context(|| format!("cannot {words}; run the command again to go on"))?;
        }
        say(format!("{} {words}", if flags.confirm { "done:" } else { "would" }))?;
    }
    say(match (steps.is_empty(), flags.confirm) {
        (true, _) => "Nothing is bound to an earlier fleet of this name.",
        (false, true) => "The operator now starts the members.",
        (false, false) => "This was a dry run. Add --confirm once no copy of the old fleet runs, in any cluster.",
    }
    .to_owned())?;
    Ok(ExitCode::SUCCESS)
}

impl Survey<'_> {
    /// The steps for the fleet's own reservation, and for that of its previews.
    fn reservations(&mut self) -> Result<Vec<Step>> {
        let Self { cluster, fleet, .. } = *self;
        let (api, others) = (Api::<CelldStorageReservation>::all(cluster.client.clone()), cluster.fleets_in(None)?);
        let pool = fleet.spec.previews.as_ref().map(|pool| &pool.storage.bucket);
        let mut steps = Vec::new();
        for bucket in pool.into_iter().chain([&fleet.spec.storage.bucket]) {
            let name = reservation::name(bucket, None);
            let Some(old) = cluster.request(api.get_opt(&name))?.filter(|old| old.spec.fleet_uid != fleet.uid()) else {
                continue;
            };
            let (owner, is_pool) =
                (format!("{}/{}", old.spec.fleet_namespace, old.spec.fleet_name), Some(bucket) == pool);
            let mut new = CelldStorageReservation {
                metadata: kube::api::ObjectMeta::default(),
                spec: old.spec.clone(),
                status: None,
            };
            fleet.uid().clone_into(&mut new.spec.fleet_uid);
            (new.metadata.name, new.metadata.labels) = (Some(name), old.metadata.labels.clone());
            // The capacity history names the old UID, and is about members that are gone.
            let tuning = old.annotations().get_key_value(celld_api::names::RESERVED_TUNING);
            new.metadata.annotations = tuning.map(|(key, value)| [(key.clone(), value.clone())].into());

            let is_rival = |other: &&CelldFleet| other.uid() != fleet.uid() && other.spec.storage.bucket == *bucket;
            if owner != format!("{}/{}", fleet.namespace(), fleet.name())
                || is_pool != (old.spec.owner_kind == Some(OwnerKind::FleetPreviews))
            {
                self.obstacles.push(format!(
                    "the bucket {bucket} is reserved for {owner}; restore the fleet under that namespace and name"
                ));
            } else if let Some(rival) = others.iter().find(is_rival) {
                self.obstacles.push(format!(
                    "the fleet {}/{} names the bucket {bucket} too; delete it first",
                    rival.namespace(),
                    rival.name()
                ));
            } else if let Some(conflict) = celld_planner::reservation::verify(fleet, &new).err().filter(|_| !is_pool) {
                self.obstacles.push(format!("the reservation of {bucket} does not fit the restored spec: {conflict}"));
            } else if !old.finalizers().is_empty() {
                self.obstacles.push(format!("the reservation of {bucket} has finalizers; remove them"));
            }
            self.earlier.insert(old.spec.fleet_uid.clone());
            steps.push(Step::Reserve((&old.metadata).into(), new.into()));
        }
        Ok(steps)
    }

    fn claims(&mut self) -> Result<Claims> {
        let Self { cluster, fleet, .. } = *self;
        let api = Api::<PersistentVolumeClaim>::namespaced(cluster.client.clone(), fleet.namespace());
        let claims = Claims::of(fleet, &cluster.request(api.list(&ListParams::default()))?.items);
        self.earlier.extend(claims.earlier_uids.iter().cloned());
        self.steps.extend(claims.to_relabel.iter().cloned().map(Step::Relabel));
        Ok(claims)
    }

    fn leftovers(&mut self) -> Result<()> {
        let Self { cluster, fleet, .. } = *self;
        let living: BTreeSet<_> =
            cluster.fleets_in(Some(fleet.namespace()))?.iter().map(|it| it.uid().to_owned()).collect();
        for part in Part::ALL {
            let api = objects::api(&cluster.client, Some(fleet.namespace()), part.kind(fleet));
            let Some(object) = cluster.request(api.get_opt(&part.name(fleet)))? else { continue };
            let Some(uid) = fleet_uid(&object.metadata).filter(|uid| !living.contains(*uid)) else { continue };
            self.earlier.insert(uid.to_owned());
            if part == Part::Workload {
                self.obstacles.push(format!(
                    "the {} of the old fleet still exists; delete it, which keeps its claims",
                    part.title(fleet)
                ));
            } else {
                self.steps.insert(0, Step::Remove(part, (&object.metadata).into()));
            }
        }
        for uid in &self.earlier {
            let pods = cluster.list_in_namespace::<Pod>(fleet, Some(&format!("{FLEET_UID}={uid}")))?;
            let running =
                |pod: &Pod| format!("the Pod {} of the old fleet still exists; wait until it is gone", pod.name_any());
            self.obstacles.extend(pods.first().map(running));
        }
        Ok(())
    }
}

impl Step {
    fn describe(&self, fleet: &CelldFleet) -> String {
        match self {
            Self::Remove(part, _) => format!("delete the old fleet's {}", part.title(fleet)),
            Self::Relabel(claim) => format!("give the claim {} to the fleet", claim.name),
            Self::Reserve(_, new) => format!("reserve the bucket {} for the fleet", new.spec.bucket),
        }
    }

    fn take(&self, cluster: &ClusterClient, fleet: &CelldFleet) -> Result<()> {
        let exactly = |Version { uid, resource_version, .. }: &Version| {
            let (uid, resource_version) = (Some(uid.clone()), Some(resource_version.clone()));
            DeleteParams::default().preconditions(Preconditions { resource_version, uid })
        };
        match self {
            Self::Remove(part, version) => {
                let api = objects::api(&cluster.client, Some(fleet.namespace()), part.kind(fleet));
                cluster.request(api.delete(&version.name, &exactly(version))).map(drop)
            }
            Self::Relabel(claim) => {
                let api = Api::<PersistentVolumeClaim>::namespaced(cluster.client.clone(), fleet.namespace());
                let change =
                    json!({"metadata": {"resourceVersion": claim.resource_version, "labels": fleet.owner_label()}});
                cluster.request(api.patch(&claim.name, &PatchParams::default(), &Patch::Merge(change))).map(drop)
            }
            // A reservation's spec cannot change. If this stops half way, the operator makes the new one itself.
            Self::Reserve(old, new) => {
                let api = Api::<CelldStorageReservation>::all(cluster.client.clone());
                cluster.request(api.delete(&old.name, &exactly(old)))?;
                cluster.request(api.create(&PostParams::default(), new)).map(drop).or_else(|error| {
                    let winner = cluster.request(api.get_opt(&old.name))?;
                    winner.filter(|winner| winner.spec.fleet_uid == fleet.uid()).map(drop).ok_or(error)
                })
            }
        }
    }
}
