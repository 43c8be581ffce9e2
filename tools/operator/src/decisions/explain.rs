//! `celld-operator explain`.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use crate::flags::object_name;
use anyhow::{Context, Result, bail};
use celld_api::{
    CelldExplanation, CelldFleet, CelldPreview,
    explanation::{ExplanationSpec, ExplanationStatus},
    fleet::EventReason,
};
use celld_policy::Effect;
use celld_sandbox::{Bytes, Role};
use clap::Args;
use k8s_openapi::api::core::v1::Event;
use kube::{
    Api,
    api::{DeleteParams, ListParams, ObjectMeta, PostParams},
};

use super::{describe, file};
use crate::{
    client::ClusterClient,
    fleet::status::waiting_for,
    kubeconfig::ClusterFlags,
    output::{add_line, print},
};

/// This timeout is long enough for a standby operator to take over.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct Flags {
    /// The fleet, or a preview
    #[arg(value_parser = object_name)]
    fleet: String,
    /// The namespace [default: the context's]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// Save the records in this new file, for `replay`; - prints them in place of the explanation
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    /// How many of the latest decisions to show
    #[arg(long, value_name = "COUNT", default_value = "20")]
    last: usize,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub fn run(flags: &Flags) -> Result<()> {
    let cluster = ClusterClient::connect(&flags.cluster, "")?;
    let namespace = flags.namespace.as_deref().unwrap_or(cluster.client.default_namespace());
    let name = &flags.fleet;
    let ExplanationStatus { since, records: packed } = request_records(&cluster, namespace, name)?;
    let lines = celld_catalog::source::unpack(packed.0, Bytes::mib(16))?;
    let mut records = Vec::new();
    file::read(&lines[..], "the operator's answer", |_, record| {
        records.push(record);
        Ok(())
    })?;
    let current_state = match (describe_status(&cluster, namespace, name)?, records.is_empty()) {
        (Some(sentences), _) => sentences,
        (None, false) => vec!["The fleet does not exist: it has been deleted, or was refused".to_owned()],
        (None, true) => bail!("there is no fleet or preview {name} in the namespace {namespace}; name another with -n"),
    };
    if flags.export.as_deref() == Some(Path::new("-")) {
        return print(&String::from_utf8(lines)?);
    }

    let mut text = format!("{namespace}/{name}\n\nWhat the fleet is waiting for\n");
    let mut write_line = |indent: usize, line: &str| add_line(&mut text, indent, line);
    let latest: BTreeMap<_, _> = records.iter().map(|record| (record.exchange.role(), record)).collect();
    for sentence in &current_state {
        write_line(2, sentence);
    }
    let capacity_and_healing =
        latest.values().filter(|record| matches!(record.exchange.role(), Role::Capacity | Role::Healing));
    for record in capacity_and_healing {
        write_line(2, &format!("At {:.0}: {}", record.time, describe::answer(record)));
    }
    write_line(0, "");
    write_line(0, &format!("Decisions since the operator started at {since}, oldest first"));
    let shown: Vec<_> = records.iter().enumerate().skip(records.len().saturating_sub(flags.last)).collect();
    for (index, record) in &shown {
        write_line(2, &format!("{}. {:.0} {}", index + 1, record.time, describe::answer(record)));
        record.log.iter().take(3).for_each(|line| write_line(5, &format!("Plugin log: {line}")));
        record.actions.iter().for_each(|action| write_line(5, &format!("Action: {action}.")));
    }
    if shown.len() < records.len() || records.is_empty() {
        write_line(2, &format!("{} of {} records are shown; see --last and --export.", shown.len(), records.len()));
    }
    let changes = changes_of_count(&cluster, namespace, name);
    if !changes.is_empty() {
        write_line(0, "");
        write_line(0, "Recent changes of count, from Events, oldest first");
        changes[changes.len().saturating_sub(flags.last)..].iter().for_each(|change| write_line(2, change));
    }
    if let Some(path) = &flags.export {
        let saved = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(path)
            .and_then(|mut file| file.write_all(&lines));
        saved.with_context(|| format!("cannot make the new file {}; name another with --export", path.display()))?;
        write_line(0, "");
        write_line(
            0,
            &format!("Saved {} records in {}. They hold the fleet's env values.", records.len(), path.display()),
        );
    }
    print(&text)
}

/// Asks the operator for the records by creating a CelldExplanation, so that the API server decides whether this user
/// may have them.
fn request_records(cluster: &ClusterClient, namespace: &str, name: &str) -> Result<ExplanationStatus> {
    let api = Api::<CelldExplanation>::namespaced(cluster.client.clone(), namespace);
    let metadata = ObjectMeta { generate_name: Some("explain-".to_owned()), ..Default::default() };
    let request = CelldExplanation { metadata, spec: ExplanationSpec { name: name.to_owned() }, status: None };
    let refused =
        || format!("cannot ask for records, which takes the right to create and get celldexplanations in {namespace}");
    let mut request = cluster.request(api.create(&PostParams::default(), &request)).with_context(refused)?;
    let start = Instant::now();
    while request.status.is_none() && start.elapsed() < ANSWER_TIMEOUT {
        thread::sleep(Duration::from_millis(100));
        request = cluster.request(api.get(request.name())).with_context(refused)?;
    }
    // If this delete fails, the operator deletes the CelldExplanation later.
    let _ = cluster.request(api.delete(request.name(), &DeleteParams::default()));
    request.status.with_context(|| format!("no operator answered within {ANSWER_TIMEOUT:?}; check that it runs"))
}

/// Describes the fleet's `Scaled` Events, which outlast a restart of the operator. A user who may not list Events gets none.
fn changes_of_count(cluster: &ClusterClient, namespace: &str, name: &str) -> Vec<String> {
    let fields = format!("involvedObject.kind=CelldFleet,involvedObject.name={name},reason={}", EventReason::Scaled);
    let api = Api::<Event>::namespaced(cluster.client.clone(), namespace);
    let Ok(events) = cluster.request(api.list(&ListParams::default().fields(&fields))) else { return Vec::new() };
    let mut changes: Vec<_> =
        events.into_iter().filter_map(|event| Some((event.event_time?.0, event.message?))).collect();
    changes.sort();
    changes.into_iter().map(|(time, note)| format!("{time:.0} {note}")).collect()
}

/// Describes the status of the fleet or preview in sentences. Returns `None` if neither has this name.
fn describe_status(cluster: &ClusterClient, namespace: &str, name: &str) -> Result<Option<Vec<String>>> {
    let Some(fleet) =
        cluster.request(Api::<CelldFleet>::namespaced(cluster.client.clone(), namespace).get_opt(name))?
    else {
        let preview =
            cluster.request(Api::<CelldPreview>::namespaced(cluster.client.clone(), namespace).get_opt(name))?;
        return Ok(preview.map(|preview| {
            let conditions = preview.status.iter().flat_map(|status| &status.conditions);
            let own = format!("The preview's fleet has its own records, under the name {}", preview.fleet_name());
            conditions.map(|it| format!("{}: {}", it.reason, it.message)).chain([own]).collect()
        }));
    };
    let mut sentences = waiting_for(&fleet);
    if sentences.is_empty() {
        sentences.push("Nothing: every member is Ready on the current template".to_owned());
    }
    let capacity = fleet.status.as_ref().and_then(|status| status.capacity.clone());
    sentences.extend(
        capacity.map(|it| format!("Capacity, {}: {}", it.reason.unwrap_or_default(), it.message.unwrap_or_default())),
    );
    for role in [Role::Capacity, Role::Healing] {
        if let Effect::Absent(why) | Effect::Partial(why) = Effect::of(role, &fleet, true) {
            sentences.push(format!("Note on the {role} plugin: {why}"));
        }
    }
    if fleet.annotation(celld_api::names::HOLD_DISKS).is_some() {
        sentences
            .push(format!("The annotation {} keeps the operator from deleting any disk", celld_api::names::HOLD_DISKS));
    }
    Ok(Some(sentences))
}
