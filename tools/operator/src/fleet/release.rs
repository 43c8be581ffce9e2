//! `celld-operator release`: deletes storage reservations that nothing uses.

use std::{fmt::Debug, process::ExitCode};

use anyhow::{Context, Result};
use celld_api::{CelldFleet, CelldPreview, CelldStorageReservation, names::FLEET_UID};
use clap::Args;
use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    core::v1::{PersistentVolume, PersistentVolumeClaim, Pod},
};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta, Preconditions},
};
use serde::de::DeserializeOwned;

use super::reservation_users::{ReservationUsers, is_of_a_preview};
use crate::{client::ClusterClient, exit_code::INVALID, kubeconfig::ClusterFlags, output::print_line};

#[derive(Args)]
pub struct Flags {
    /// The reservations, as `kubectl get celldstoragereservations` names them
    #[arg(value_name = "RESERVATION", required_unless_present = "expired_previews")]
    names: Vec<String>,
    /// Release the reservation of every preview that has expired or has been deleted
    #[arg(long)]
    expired_previews: bool,
    /// Make the changes, and not only list them
    #[arg(long)]
    confirm: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let cluster = &ClusterClient::connect(&flags.cluster, "")?;
    // The reservations are read before their users. A fleet exists before its reservation does, so none is missed.
    let reservations = list::<CelldStorageReservation>(cluster)?;
    let mut users = read_users(cluster)?;
    let mut chosen = Vec::new();
    for reservation in &reservations {
        let is_expired = flags.expired_previews && is_of_a_preview(reservation) && users.blocker(reservation).is_none();
        if is_expired || flags.names.contains(&reservation.name_any()) {
            chosen.push(reservation);
        }
    }
    users.reservations = reservations.iter().filter(|reservation| !chosen.contains(reservation)).cloned().collect();

    let is_unknown = |name: &&String| chosen.iter().all(|reservation| reservation.name_any() != **name);
    let unknown = flags
        .names
        .iter()
        .filter(is_unknown)
        .map(|name| format!("there is no reservation {name}; `kubectl get celldstoragereservations` lists them"));
    let in_use =
        chosen.iter().filter_map(|it| Some(format!("{} must stay, because {}", it.name_any(), users.blocker(it)?)));
    let blockers: Vec<_> = unknown.chain(in_use).collect();
    if !blockers.is_empty() {
        blockers.iter().try_for_each(|blocker| print_line(&format!("error: {blocker}")))?;
        return print_line("Nothing was changed.").map(|()| INVALID.into());
    }

    // If the command is interrupted, no reservation is left without the pool or the placeholder that it needs.
    chosen.sort_by_key(|reservation| (reservation.spec.is_placeholder(), reservation.spec.owner_kind.is_some()));
    for reservation in &chosen {
        let description = describe(reservation);
        if flags.confirm {
            delete(cluster, reservation)
                .with_context(|| format!("cannot {description}; run the command again to go on"))?;
        }
        print_line(&format!("{} {description}", if flags.confirm { "done:" } else { "would" }))?;
    }
    print_line(match (chosen.is_empty(), flags.confirm) {
        (true, _) => "No expired preview has a reservation that can be released.",
        (false, true) => "The data is still in the bucket. A fleet that names the same storage starts on that data.",
        (false, false) => "This was a dry run. Add --confirm once no fleet in another cluster uses this storage.",
    })?;
    Ok(ExitCode::SUCCESS)
}

fn describe(reservation: &CelldStorageReservation) -> String {
    let spec = &reservation.spec;
    let prefix = spec.prefix.as_ref().map(|prefix| format!("/{prefix}")).unwrap_or_default();
    let owner = if spec.is_placeholder() {
        "no fleet".to_owned()
    } else {
        format!("{}/{}", spec.fleet_namespace, spec.fleet_name)
    };
    format!("release {}, which holds {}{prefix} for {owner}", reservation.name_any(), spec.bucket)
}

fn delete(cluster: &ClusterClient, reservation: &CelldStorageReservation) -> Result<()> {
    let unchanged = Preconditions { uid: reservation.uid(), resource_version: reservation.resource_version() };
    let api = Api::<CelldStorageReservation>::all(cluster.client.clone());
    cluster.request(api.delete(&reservation.name_any(), &DeleteParams::default().preconditions(unchanged))).map(drop)
}

fn read_users(cluster: &ClusterClient) -> Result<ReservationUsers> {
    let labelled = ListParams::default().labels(FLEET_UID);
    let by_kind = [
        ("StatefulSet", list_metadata::<StatefulSet>(cluster, &labelled)?),
        ("Deployment", list_metadata::<Deployment>(cluster, &labelled)?),
        ("Pod", list_metadata::<Pod>(cluster, &labelled)?),
        ("claim", list_metadata::<PersistentVolumeClaim>(cluster, &labelled)?),
    ];
    Ok(ReservationUsers {
        fleets: list_metadata::<CelldFleet>(cluster, &ListParams::default())?,
        previews: list::<CelldPreview>(cluster)?,
        leftovers: by_kind.into_iter().flat_map(|(kind, all)| all.into_iter().map(move |it| (kind, it))).collect(),
        volumes: list::<PersistentVolume>(cluster)?,
        reservations: Vec::new(),
    })
}

fn list<K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug>(cluster: &ClusterClient) -> Result<Vec<K>> {
    let listed = cluster.request(Api::<K>::all(cluster.client.clone()).list(&ListParams::default()));
    Ok(listed.with_context(cannot_list::<K>)?.items)
}

fn list_metadata<K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug>(
    cluster: &ClusterClient,
    selector: &ListParams,
) -> Result<Vec<ObjectMeta>> {
    let listed = cluster.request(Api::<K>::all(cluster.client.clone()).list_metadata(selector));
    Ok(listed.with_context(cannot_list::<K>)?.into_iter().map(|object| object.metadata).collect())
}

fn cannot_list<K: Resource<DynamicType = ()>>() -> String {
    format!("cannot list the {} of the whole cluster, which takes an administrator", K::plural(&()))
}
