//! `celld-operator deploy`: runs `celld deploy` in a Job, and waits until the members run what it uploaded.

use std::{
    path::Path,
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use celld_api::{CelldFleet, CelldPreview, names::WAKE};
use celld_catalog::config::Span;
use clap::{Args, ValueEnum};
use jiff::Timestamp;
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use serde::Deserialize;
use serde_json::{Deserializer, json};

use super::{
    folder::Folder,
    manifests::{Manifests, PROJECT_DIRECTORY, Project, Task},
    running::{Output, POLL_INTERVAL, RunningJob, failed, progress},
    target::Target,
};
use crate::{
    client::ClusterClient,
    flags::object_name,
    fleet::status::{application_versions, waiting_for},
    kubeconfig::ClusterFlags,
    output::{print, print_json, print_line, yaml},
};

#[derive(Args)]
pub struct Flags {
    /// The fleet, or a preview
    #[arg(value_parser = object_name)]
    fleet: String,
    /// The folder with wrangler.jsonc and the bundled Worker, of at most 1,000,000 bytes and 200 files
    path: String,
    /// Take PATH, of any size, from this image, which must have the program cp
    #[arg(long, value_name = "IMAGE")]
    image: Option<String>,
    /// The namespace [default: the context's]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// How long the upload may take, and then how long the members may take to run it
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Span,
    /// Print the Job and the objects that it needs, and create nothing
    #[arg(long)]
    dry_run: bool,
    /// The form in which --dry-run prints them
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml", requires = "dry_run")]
    output: ManifestFormat,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum ManifestFormat {
    Yaml,
    Json,
}

/// What `celld deploy --json` prints when it has finished.
#[derive(Deserialize)]
struct Upload {
    worker: String,
    version: String,
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let folder;
    let project = if let Some(image) = &flags.image {
        Project::Image { image, path: &flags.path }
    } else {
        folder = Folder::read(Path::new(&flags.path))?;
        if !folder.left_out.is_empty() {
            progress(&format!("Left out: {}", folder.left_out.join(", ")));
        }
        Project::Folder(&folder)
    };
    let cluster = ClusterClient::connect(&flags.cluster, "")?;
    let target = Target::read(&cluster, flags.namespace.as_deref(), &flags.fleet)?;
    let timeout = flags.timeout.0;
    let task =
        Task { name: "deploy", arguments: &["deploy", PROJECT_DIRECTORY, "--json"], project: Some(project), timeout };
    if flags.dry_run {
        // The same input gives the same name, so that a GitOps tool runs the Job once.
        return print_manifests(&Manifests::new(&target, &task, "")?, flags.output).map(|()| ExitCode::SUCCESS);
    }

    let manifests = Manifests::new(&target, &task, &Timestamp::now().to_string())?;
    let output = follow(RunningJob::start(&cluster, manifests, timeout)?)?;
    if let Some(code) = output.exit_code.filter(|code| *code != 0) {
        return Ok(failed(&format!("celld deploy failed with exit code {code}, for the reason above")));
    }
    let Some(Upload { worker, version }) = find_upload(&output.log) else {
        return Ok(failed(
            "celld deploy did not print the version that it uploaded; use a celld that has `deploy --json`",
        ));
    };
    progress(&format!("Uploaded {worker}, version {version}"));
    if let Some(preview) = &target.preview {
        wake(&cluster, target.fleet.namespace(), preview)?;
    }
    wait_for_members(&cluster, &target.fleet, &version, timeout)
}

fn print_manifests(manifests: &Manifests, format: ManifestFormat) -> Result<()> {
    let mut objects = vec![json!(manifests.network_policy)];
    objects.extend(manifests.files.as_ref().map(|files| json!(files)));
    objects.push(json!(manifests.job));
    match format {
        ManifestFormat::Json => print_json(&json!({"apiVersion": "v1", "kind": "List", "items": objects})),
        ManifestFormat::Yaml => print(&objects.iter().map(yaml).collect::<Result<Vec<_>, _>>()?.join("---\n")),
    }
}

/// Shows celld's progress as it comes, and returns the whole output once celld has ended.
fn follow(mut job: RunningJob<'_>) -> Result<Output> {
    let mut lines_shown = 0;
    loop {
        let output = job.poll()?;
        for line in output.log.lines().skip(lines_shown) {
            lines_shown += 1;
            if serde_json::from_str::<Upload>(line).is_err() {
                progress(&format!("  {line}"));
            }
        }
        if output.exit_code.is_some() {
            return Ok(output);
        }
    }
}

/// Finds celld's result among its lines of progress, with which a Pod's log mixes it.
fn find_upload(log: &str) -> Option<Upload> {
    log.rmatch_indices('{').find_map(|(start, _)| Upload::deserialize(&mut Deserializer::from_str(&log[start..])).ok())
}

fn wake(cluster: &ClusterClient, namespace: &str, preview: &str) -> Result<()> {
    let api = Api::<CelldPreview>::namespaced(cluster.client.clone(), namespace);
    let change = Patch::Merge(json!({"metadata": {"annotations": {WAKE: "true"}}}));
    let woken = cluster.request(api.patch(preview, &PatchParams::default(), &change));
    woken.map(drop).with_context(|| format!("the upload is done, but the preview {preview} cannot be woken"))
}

/// celld's exit code only says that the bucket has the version, so this waits for the members' own reports.
fn wait_for_members(cluster: &ClusterClient, fleet: &CelldFleet, version: &str, timeout: Duration) -> Result<ExitCode> {
    let deadline = Instant::now() + timeout;
    let mut last_shown = String::new();
    loop {
        let fleet = cluster.fleet(Some(fleet.namespace()), fleet.name())?;
        if fleet.is_stopped() {
            let message = format!("The fleet is stopped. Its members take version {version} when they start.");
            return print_line(&message).map(|()| ExitCode::SUCCESS);
        }
        let application = fleet.status.as_ref().and_then(|status| status.application.as_ref());
        if application.and_then(|it| it.observed_version.as_ref()).is_some_and(|agreed| agreed.version == version) {
            return print_line(&format!("Every member runs version {version}.")).map(|()| ExitCode::SUCCESS);
        }
        let reported = application_versions(&fleet).unwrap_or_else(|| "no version".to_owned());
        if Instant::now() >= deadline {
            for sentence in waiting_for(&fleet) {
                progress(&sentence);
            }
            return Ok(failed(&format!(
                "the bucket has version {version}, but the members still report {reported}. Their logs may say why; \
                maintenance.restartToken restarts them"
            )));
        }
        if reported != last_shown {
            progress(&format!("Waiting for the members. So far they run: {reported}"));
            last_shown = reported;
        }
        thread::sleep(POLL_INTERVAL);
    }
}
