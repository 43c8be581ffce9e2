//! `celld-operator report`.

use std::{
    fmt::Write,
    fs::{self, DirBuilder},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use anyhow::{Context, Result};
use celld_api::CelldFleet;
use celld_text::clean;
use clap::Args;
use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    core::v1::{Event, PersistentVolumeClaim, Pod, Service},
    discovery::v1::EndpointSlice,
};
use kube::{Api, ResourceExt, api::LogParams};
use serde::Serialize;

use super::{members, previews, status};
use crate::{
    client::ClusterClient,
    kubeconfig::ClusterFlags,
    output::{print, yaml},
};

#[derive(Args)]
pub struct Flags {
    /// The fleet, or a preview
    fleet: String,
    /// The namespace [default: the context's]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// The folder to make [default: FLEET-report-TIME]
    #[arg(long, value_name = "FOLDER")]
    output_dir: Option<PathBuf>,
    /// How many lines of each log to keep
    #[arg(long, value_name = "LINES", default_value = "300")]
    tail: u32,
    /// Keep the literal env values, the annotations and the commands of sidecars, which may hold secrets
    #[arg(long)]
    include_values: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
}

/// The name of a file in the report, with its content or the error that kept the content from being read.
type ReportFile = (String, Result<String>);

pub fn run(flags: &Flags) -> Result<()> {
    let cluster = ClusterClient::connect(&flags.cluster, "")?;
    let named = cluster.fleet_or_preview(flags.namespace.as_deref(), &flags.fleet)?;
    let mut fleet = named.fleet()?.clone();
    fleet.metadata.managed_fields = None;
    let default_folder =
        || format!("{}-report-{}", flags.fleet, jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ")).into();
    let folder = flags.output_dir.clone().unwrap_or_else(default_folder);
    // The spec and the logs can hold data that other users of this machine should not read.
    DirBuilder::new()
        .mode(0o700)
        .create(&folder)
        .with_context(|| format!("cannot make the new folder {}; name another with --output-dir", folder.display()))?;

    let mut missing = String::new();
    let mut count = 0;
    let preview = named.preview().map(|preview| ("preview.txt".to_owned(), Ok(previews::describe(preview))));
    for (name, content) in gather(&cluster, &fleet, flags).into_iter().chain(preview) {
        match content {
            Ok(text) => {
                fs::write(folder.join(&name), text).with_context(|| format!("cannot write {name}"))?;
                count += 1;
            }
            Err(error) => writeln!(missing, "{name}: {}", clean(&format!("{error:#}"), 400))?,
        }
    }
    if !missing.is_empty() {
        fs::write(folder.join("missing.txt"), &missing)?;
        eprint!("These could not be read:\n{missing}");
    }
    let contents = if flags.include_values { "the fleet's env values and its logs" } else { "the members' logs" };
    print(&format!(
        "Wrote {count} files to {}. They hold {contents}; read them before you share them.\n",
        folder.display()
    ))
}

fn gather(cluster: &ClusterClient, fleet: &CelldFleet, flags: &Flags) -> Vec<ReportFile> {
    let pods = cluster.list_in_namespace::<Pod>(fleet, None);
    // Read the logs first, because they are lost when their Pod is deleted.
    let mut files: Vec<_> = pods.iter().flatten().flat_map(|pod| logs(cluster, pod, flags.tail)).collect();
    let peers = format!("kubernetes.io/service-name={}", fleet.peer_service_name());
    let workload = if fleet.layout() == celld_api::fleet::Layout::Deployment {
        to_yaml(flags, cluster.list_in_namespace::<Deployment>(fleet, None))
    } else {
        to_yaml(flags, cluster.list_in_namespace::<StatefulSet>(fleet, None))
    };
    let named = [
        ("status.txt", members::read(cluster, fleet).and_then(|members| status::describe(fleet, &members))),
        ("fleet.yaml", to_yaml(flags, Ok(vec![fleet]))),
        ("workload.yaml", workload),
        ("pods.yaml", to_yaml(flags, pods)),
        ("claims.yaml", to_yaml(flags, cluster.list_in_namespace::<PersistentVolumeClaim>(fleet, None))),
        ("services.yaml", to_yaml(flags, cluster.list_in_namespace::<Service>(fleet, None))),
        ("peer-endpoints.yaml", to_yaml(flags, cluster.list_in_namespace::<EndpointSlice>(fleet, Some(&peers)))),
        ("events.yaml", to_yaml(flags, events(cluster, fleet))),
    ];
    files.extend(named.map(|(name, content)| (name.to_owned(), content)));
    files
}

fn logs(cluster: &ClusterClient, pod: &Pod, tail: u32) -> Vec<ReportFile> {
    let api = Api::<Pod>::namespaced(cluster.client.clone(), &pod.namespace().unwrap_or_default());
    let mut statuses = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    let has_restarted =
        statuses.any(|container| container.name == celld_api::names::CONTAINER && container.restart_count > 0);
    let read = |previous: bool| {
        let container = Some(celld_api::names::CONTAINER.to_owned());
        let options = LogParams {
            container,
            previous,
            timestamps: true,
            tail_lines: Some(tail.into()),
            limit_bytes: Some(16 << 20),
            ..Default::default()
        };
        (
            format!("{}{}.log", pod.name_any(), if previous { ".previous" } else { "" }),
            cluster.request(api.logs(&pod.name_any(), &options)),
        )
    };
    let mut files = vec![read(false)];
    if has_restarted {
        files.push(read(true));
    }
    files
}

/// Lists the Events about the fleet and its objects, those that are gone included. The name of each such object starts
/// with the fleet's name, but so does that of a fleet `NAME-other`.
fn events(cluster: &ClusterClient, fleet: &CelldFleet) -> Result<Vec<Event>> {
    let is_named_after =
        |name: &str, owner: &str| name.strip_prefix(owner).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'));
    let mut longer_named = cluster.fleets_in(Some(fleet.namespace())).unwrap_or_default();
    longer_named.retain(|other| other.name().len() > fleet.name().len());
    let mut events = cluster.list_in_namespace::<Event>(fleet, Some(""))?;
    events.retain(|event| {
        let name = event.involved_object.name.as_deref().unwrap_or_default();
        let is_claim = event.involved_object.kind.as_deref() == Some("PersistentVolumeClaim");
        let name = if is_claim { name.strip_prefix("data-").unwrap_or(name) } else { name };
        is_named_after(name, fleet.name()) && !longer_named.iter().any(|other| is_named_after(name, other.name()))
    });
    Ok(events)
}

fn to_yaml<K: Serialize>(flags: &Flags, objects: Result<Vec<K>>) -> Result<String> {
    let mut text = String::new();
    for object in objects? {
        let mut value = serde_json::to_value(object)?;
        if !flags.include_values {
            celld_model::redact(&mut value);
        }
        write!(text, "---\n{}", yaml(&value)?)?;
    }
    Ok(text)
}
