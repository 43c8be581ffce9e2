//! `celld-operator rebind`: moves the reservations and claims of a fleet's earlier UID to a fleet that was restored
//! or created again.
//!
//! The steps are computed from the cluster alone, so running the command again resumes an interrupted run. The
//! reservation is replaced last, because the old reservation keeps the operator from starting members.

use std::{collections::BTreeSet, process::ExitCode};

use anyhow::{Context, Result, ensure};
use celld_api::{
    CelldFleet, CelldStorageReservation,
    fleet::Part,
    names::{FLEET_UID, PENDING_RESERVATIONS, RESERVED_SETTINGS, RESERVED_TUNING},
    reservation::OwnerKind,
};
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
use crate::{client::ClusterClient, exit_code::INVALID, kubeconfig::ClusterFlags, output::print_line};

#[derive(Args)]
pub struct Flags {
    /// The fleet that was restored or created again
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
    /// Deletes an object that holds no data, so that the operator can create it again.
    Remove(Part, Version),
    /// Labels a claim with the fleet's new UID.
    Relabel(Version),
    /// Replaces this version of a reservation with a new reservation.
    Reserve(Version, Box<CelldStorageReservation>),
}

/// Reads the cluster, and collects the steps of a rebind and the problems that block it.
struct Planner<'a> {
    cluster: &'a ClusterClient,
    fleet: &'a CelldFleet,
    /// The UIDs that the fleet has had.
    earlier_uids: BTreeSet<String>,
    steps: Vec<Step>,
    blockers: Vec<String>,
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let cluster = &ClusterClient::connect(&flags.cluster, "")?;
    let fleet = &cluster.fleet(flags.namespace.as_deref(), &flags.fleet)?;
    ensure!(fleet.metadata.deletion_timestamp.is_none(), "the fleet is being deleted; create it again first");
    ensure!(
        fleet.spec.storage.preview_fleet_ref.is_none(),
        "this is the fleet of a preview; create a new preview instead"
    );
    let mut planner =
        Planner { cluster, fleet, earlier_uids: BTreeSet::new(), steps: Vec::new(), blockers: Vec::new() };
    let claims = planner.plan_claims()?;
    let reservations = planner.plan_reservations(claims.has_any)?;
    planner.plan_leftovers()?;
    let Planner { mut steps, mut blockers, .. } = planner;
    steps.extend(reservations);
    // If there are no steps, the command starts no member on an empty disk, so missing claims do not block it.
    blockers.extend(claims.blockers(flags.accept_empty_disks || steps.is_empty()));
    if !blockers.is_empty() {
        blockers.into_iter().try_for_each(|blocker| print_line(&format!("error: {blocker}")))?;
        return print_line("Nothing was changed.").map(|()| INVALID.into());
    }
    if !steps.is_empty() {
        for name in &claims.missing {
            print_line(&format!("warning: there is no claim {name}, so its member starts on an empty disk"))?;
        }
        for note in &claims.differences {
            print_line(&format!("warning: {note}"))?;
        }
    }
    for step in &steps {
        let description = step.describe(fleet);
        if flags.confirm {
            step.apply(cluster, fleet)
                .with_context(|| format!("cannot {description}; run the command again to go on"))?;
        }
        print_line(&format!("{} {description}", if flags.confirm { "done:" } else { "would" }))?;
    }
    print_line(match (steps.is_empty(), flags.confirm) {
        (true, _) => "Nothing is bound to an earlier fleet of this name.",
        (false, true) => "The operator now starts the members.",
        (false, false) => "This was a dry run. Add --confirm once no copy of the old fleet runs, in any cluster.",
    })?;
    Ok(ExitCode::SUCCESS)
}

impl Planner<'_> {
    /// Returns the steps that replace the fleet's own reservation and the reservation of its preview pool.
    fn plan_reservations(&mut self, has_disks: bool) -> Result<Vec<Step>> {
        let Self { cluster, fleet, .. } = *self;
        let api = Api::<CelldStorageReservation>::all(cluster.client.clone());
        let others = cluster.fleets_in(None)?;
        let namespace = fleet.namespace();
        let pool = fleet.spec.previews.as_ref().map(|pool| pool.storage.store());
        let pool = pool.map(|store| (reservation::name_for_pool(store, namespace), store.location(namespace), true));
        let mut steps = Vec::new();
        for (name, location, is_pool) in
            pool.into_iter().chain([(reservation::name_for(fleet), fleet.location(), false)])
        {
            let stored = cluster.request(api.get_opt(&name))?;
            let Some(old) = stored.filter(|old| !old.spec.is_placeholder() && old.spec.fleet_uid != fleet.uid()) else {
                continue;
            };
            let bucket = location.bucket;
            let owner = format!("{}/{}", old.spec.fleet_namespace, old.spec.fleet_name);
            let mut new = CelldStorageReservation {
                metadata: kube::api::ObjectMeta::default(),
                spec: old.spec.clone(),
                status: None,
            };
            fleet.uid().clone_into(&mut new.spec.fleet_uid);
            new.metadata.name = Some(name);
            new.metadata.labels.clone_from(&old.metadata.labels);
            // The capacity history is not copied, because it names the old UID and members that are gone.
            let mut annotations = old.annotations().clone();
            annotations
                .retain(|key, _| [RESERVED_SETTINGS, RESERVED_TUNING, PENDING_RESERVATIONS].contains(&key.as_str()));
            new.metadata.annotations = Some(annotations);

            let shares_bucket =
                |other: &&CelldFleet| other.uid() != fleet.uid() && other.location().overlaps(&location);
            if owner != format!("{}/{}", fleet.namespace(), fleet.name())
                || is_pool != (old.spec.owner_kind == Some(OwnerKind::FleetPreviews))
            {
                self.blockers.push(format!(
                    "the bucket {bucket} is reserved for {owner}; restore the fleet under that namespace and name"
                ));
            } else if let Some(other_fleet) = others.iter().find(shares_bucket) {
                self.blockers.push(format!(
                    "the fleet {}/{} names the bucket {bucket} too; delete it first",
                    other_fleet.namespace(),
                    other_fleet.name()
                ));
            } else if let Err(conflict) = celld_planner::reservation::verify_successor(fleet, &new, has_disks)
                && !is_pool
            {
                self.blockers.push(format!("the reservation of {bucket} does not fit the new spec: {conflict}"));
            } else if !old.finalizers().is_empty() {
                self.blockers.push(format!("the reservation of {bucket} has finalizers; remove them"));
            }
            if !is_pool {
                // The hash must be that of the new fleet, whose size, class or placement may differ.
                let own = celld_planner::reservation::new(fleet);
                new.annotations_mut().extend(own.annotations().clone());
                new.spec = own.spec;
            }
            self.earlier_uids.insert(old.spec.fleet_uid.clone());
            steps.push(Step::Reserve((&old.metadata).into(), new.into()));
        }
        Ok(steps)
    }

    /// Adds a step for each claim that needs the new UID, and returns the claims of all members.
    fn plan_claims(&mut self) -> Result<Claims> {
        let Self { cluster, fleet, .. } = *self;
        let api = Api::<PersistentVolumeClaim>::namespaced(cluster.client.clone(), fleet.namespace());
        let claims = Claims::of(fleet, &cluster.request(api.list(&ListParams::default()))?.items);
        self.earlier_uids.extend(claims.earlier_uids.iter().cloned());
        self.steps.extend(claims.to_relabel.iter().cloned().map(Step::Relabel));
        Ok(claims)
    }

    /// Adds a step that deletes each object that the old fleet left behind. The old workload and its Pods block the
    /// rebind instead.
    fn plan_leftovers(&mut self) -> Result<()> {
        let Self { cluster, fleet, .. } = *self;
        let live_uids: BTreeSet<_> =
            cluster.fleets_in(Some(fleet.namespace()))?.iter().map(|it| it.uid().to_owned()).collect();
        for part in Part::ALL {
            let api = objects::api(&cluster.client, Some(fleet.namespace()), part.kind(fleet));
            let Some(object) = cluster.request(api.get_opt(&part.name(fleet)))? else { continue };
            let Some(uid) = fleet_uid(&object.metadata).filter(|uid| !live_uids.contains(*uid)) else { continue };
            self.earlier_uids.insert(uid.to_owned());
            if part == Part::Workload {
                self.blockers.push(format!(
                    "the {} of the old fleet still exists; delete it, which keeps its claims",
                    part.title(fleet)
                ));
            } else {
                self.steps.insert(0, Step::Remove(part, (&object.metadata).into()));
            }
        }
        for uid in &self.earlier_uids {
            let pods = cluster.list_in_namespace::<Pod>(fleet, Some(&format!("{FLEET_UID}={uid}")))?;
            if let Some(pod) = pods.first() {
                self.blockers
                    .push(format!("the Pod {} of the old fleet still exists; wait until it is gone", pod.name_any()));
            }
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

    fn apply(&self, cluster: &ClusterClient, fleet: &CelldFleet) -> Result<()> {
        let only_this_version = |Version { uid, resource_version, .. }: &Version| {
            let preconditions =
                Preconditions { resource_version: Some(resource_version.clone()), uid: Some(uid.clone()) };
            DeleteParams::default().preconditions(preconditions)
        };
        match self {
            Self::Remove(part, version) => {
                let api = objects::api(&cluster.client, Some(fleet.namespace()), part.kind(fleet));
                cluster.request(api.delete(&version.name, &only_this_version(version))).map(drop)
            }
            Self::Relabel(claim) => {
                let api = Api::<PersistentVolumeClaim>::namespaced(cluster.client.clone(), fleet.namespace());
                let change =
                    json!({"metadata": {"resourceVersion": claim.resource_version, "labels": fleet.owner_label()}});
                cluster.request(api.patch(&claim.name, &PatchParams::default(), &Patch::Merge(change))).map(drop)
            }
            // A reservation's spec is immutable, so the reservation is deleted and created again. If the command stops
            // between the two requests, the operator creates the new reservation itself.
            Self::Reserve(old, new) => {
                let api = Api::<CelldStorageReservation>::all(cluster.client.clone());
                cluster.request(api.delete(&old.name, &only_this_version(old)))?;
                let Err(error) = cluster.request(api.create(&PostParams::default(), new)) else { return Ok(()) };
                // The operator may have created the reservation first, or a placeholder that it then takes over.
                match cluster.request(api.get_opt(&old.name))? {
                    Some(existing) if existing.spec.fleet_uid == fleet.uid() || existing.spec.is_placeholder() => {
                        Ok(())
                    }
                    _ => Err(error),
                }
            }
        }
    }
}
