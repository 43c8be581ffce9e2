//! Starts a Job, follows its Pod, and deletes it afterwards.

use std::{
    fmt::Debug,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use celld_api::names::CONTAINER;
use celld_model::facts::{PodFacts, latest_warning};
use k8s_openapi::api::{batch::v1::Job, core::v1::Pod, events::v1::Event};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, ListParams, LogParams, Patch, PatchParams, PostParams},
    core::NamespaceResourceScope,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::manifests::Manifests;
use crate::client::ClusterClient;

pub const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// If the command is interrupted, Kubernetes deletes the Job this many seconds after it has finished.
const KEPT_SECONDS: i32 = 600;
/// celld's commands print a few lines, so this only bounds a program that has gone wrong.
const MAX_LOG_BYTES: i64 = 1 << 20;
/// A container that waits for one of these reasons does not start until a person acts.
const FATAL_WAITING_REASONS: [&str; 4] =
    ["CreateContainerConfigError", "ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName"];

/// A Job in the cluster. Dropping this deletes the Job, and with it the objects that it owns.
pub struct RunningJob<'a> {
    cluster: &'a ClusterClient,
    job: Job,
    deadline: Instant,
    /// The latest message about why celld has not started.
    wait: Option<String>,
}

/// What celld has printed so far.
pub struct Output {
    /// The complete lines of standard output and standard error.
    pub log: String,
    /// celld's exit code, once it has ended.
    pub exit_code: Option<i32>,
}

impl<'a> RunningJob<'a> {
    pub fn start(cluster: &'a ClusterClient, manifests: Manifests, timeout: Duration) -> Result<Self> {
        let Manifests { network_policy, files, mut job } = manifests;
        // The Job is created first so that it can own the rest, and is suspended until its NetworkPolicy exists.
        let spec = job.spec.get_or_insert_default();
        spec.suspend = Some(true);
        spec.ttl_seconds_after_finished = Some(KEPT_SECONDS);
        let running = Self { cluster, job: create(cluster, &job)?, deadline: Instant::now() + timeout, wait: None };
        running.create_owned(network_policy)?;
        if let Some(files) = files {
            running.create_owned(files)?;
        }
        let resume = Patch::Merge(json!({"spec": {"suspend": false}}));
        let name = running.job.name_any();
        cluster
            .request(running.api::<Job>().patch(&name, &PatchParams::default(), &resume))
            .context("cannot start the Job")?;
        progress(&format!("Started the Job {name}"));
        Ok(running)
    }

    /// Waits a moment, and returns celld's output. It is an error if celld cannot start, or has not ended in time.
    pub fn poll(&mut self) -> Result<Output> {
        loop {
            thread::sleep(POLL_INTERVAL);
            if Instant::now() >= self.deadline {
                match &self.wait {
                    Some(wait) => bail!("the Job did not start within --timeout: {wait}"),
                    None => bail!(
                        "the Job did not end within --timeout; check that the fleet's egress rules reach the store"
                    ),
                }
            }
            let selector = format!("batch.kubernetes.io/controller-uid={}", self.job.uid().unwrap_or_default());
            let pods = self.cluster.request(self.api::<Pod>().list(&ListParams::default().labels(&selector)));
            let Some(pod) = pods.context("cannot list the Job's Pod")?.items.pop() else {
                self.show_wait(self.warning_about(&self.job));
                continue;
            };
            let facts = PodFacts::from(&pod);
            if let Some(exit) = facts.last_exit.as_ref().filter(|exit| !exit.has_run()) {
                bail!("celld could not be started ({}): {}", exit.reason, self.warning_about(&pod).unwrap_or_default());
            }
            if facts.last_exit.is_some() || facts.started_at.is_some() {
                self.wait = None;
                let exit_code = facts.last_exit.map(|exit| exit.code);
                let mut log = self.log(&pod, CONTAINER)?;
                if exit_code.is_none() {
                    log.truncate(log.rfind('\n').map_or(0, |end| end + 1));
                }
                return Ok(Output { log, exit_code });
            }
            self.check_start(&pod, &facts)?;
            let unschedulable = facts.unschedulable.map(|(_, message)| message);
            self.show_wait(unschedulable.or(facts.waiting_message).or_else(|| self.warning_about(&pod)));
        }
    }

    /// Fails if celld will never start in this Pod.
    fn check_start(&self, pod: &Pod, facts: &PodFacts) -> Result<()> {
        if let Some(reason) = facts.waiting.iter().find(|reason| FATAL_WAITING_REASONS.contains(&reason.as_str())) {
            bail!("the Job cannot start ({reason}): {}", facts.waiting_message.as_deref().unwrap_or_default());
        }
        let status = pod.status.clone().unwrap_or_default();
        for container in status.init_container_statuses.unwrap_or_default() {
            let ended = container.state.and_then(|state| state.terminated);
            let Some(failed) = ended.filter(|ended| ended.exit_code != 0) else { continue };
            let cause = match failed.message {
                Some(message) => message,
                None => self.log(pod, &container.name)?,
            };
            bail!(
                "the Job's container {} failed with exit code {}: {}",
                container.name,
                failed.exit_code,
                cause.trim()
            );
        }
        if facts.finished {
            bail!("the Job's Pod ended before celld started: {}", status.message.unwrap_or_default());
        }
        Ok(())
    }

    fn show_wait(&mut self, wait: Option<String>) {
        if let Some(message) = wait.as_ref().filter(|message| Some(*message) != self.wait.as_ref()) {
            progress(&format!("Waiting: {message}"));
        }
        self.wait = wait.or(Some("Kubernetes gives no reason".to_owned()));
    }

    /// A user who may not list Events only gets less detail.
    fn warning_about(&self, object: &impl ResourceExt) -> Option<String> {
        let about_object = ListParams::default().fields(&format!("regarding.uid={}", object.uid()?));
        latest_warning(&self.cluster.request(self.api::<Event>().list(&about_object)).ok()?.items)
    }

    fn log(&self, pod: &Pod, container: &str) -> Result<String> {
        let params =
            LogParams { container: Some(container.to_owned()), limit_bytes: Some(MAX_LOG_BYTES), ..Default::default() };
        self.cluster.request(self.api::<Pod>().logs(&pod.name_any(), &params)).context("cannot read the Job's log")
    }

    fn create_owned<K: Namespaced>(&self, mut object: K) -> Result<()> {
        object.meta_mut().owner_references = self.job.owner_ref(&()).map(|owner| vec![owner]);
        create(self.cluster, &object).map(drop)
    }

    fn api<K: Namespaced>(&self) -> Api<K> {
        Api::namespaced(self.cluster.client.clone(), &self.job.namespace().unwrap_or_default())
    }
}

impl Drop for RunningJob<'_> {
    fn drop(&mut self) {
        let name = self.job.name_any();
        if let Err(error) = self.cluster.request(self.api::<Job>().delete(&name, &DeleteParams::background())) {
            progress(&format!("warning: cannot delete the Job {name}: {error}"));
        }
    }
}

/// A kind of object that a Job needs or makes.
trait Namespaced:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned
{
}

impl<K> Namespaced for K where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned
{
}

fn create<K: Namespaced>(cluster: &ClusterClient, object: &K) -> Result<K> {
    let api = Api::<K>::namespaced(cluster.client.clone(), &object.namespace().unwrap_or_default());
    cluster
        .request(api.create(&PostParams::default(), object))
        .with_context(|| format!("cannot create the {}", K::kind(&())))
}

/// Prints a line of progress on standard error. The line may hold untrusted text.
pub fn progress(line: &str) {
    eprintln!("{}", celld_text::clean(line, 4096));
}

/// Reports that the Job or the members have failed, and returns the exit code for that.
pub fn failed(message: &str) -> std::process::ExitCode {
    progress(&format!("error: {message}"));
    crate::exit_code::INVALID.into()
}
