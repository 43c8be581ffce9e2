//! Builds a Job, and the objects that it needs, from the settings of a fleet's members.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result};
use celld_api::{Quantity, names};
use celld_model::Fingerprint;
use k8s_openapi::{
    ByteString,
    api::{
        batch::v1::{Job, JobSpec},
        core::v1::{
            Affinity, ConfigMap, ConfigMapVolumeSource, Container, EmptyDirVolumeSource, PodSpec, PodTemplateSpec,
            ResourceRequirements, Volume, VolumeMount,
        },
        networking::v1::{NetworkPolicy, NetworkPolicyEgressRule, NetworkPolicyPeer, NetworkPolicySpec},
    },
    apimachinery::pkg::{api::resource, apis::meta::v1::LabelSelector},
};
use kube::api::ObjectMeta;

use super::{folder::Folder, target::Target};

/// The Worker's files are here in the Job's container.
pub const PROJECT_DIRECTORY: &str = "/project";
const PROJECT_VOLUME: &str = "celld-project";
/// Kubernetes gives each Pod of a Job this label, with the Job's name.
const JOB_NAME: &str = "batch.kubernetes.io/job-name";
/// These labels of a member give a Pod its identity. No selector of the fleet uses them.
const IDENTITY_LABELS: [&str; 2] = [names::AZURE_WORKLOAD_IDENTITY, names::ISTIO_INJECT];
/// Variables whose names start like these make a process a member, or make it send a member's data elsewhere.
const MEMBER_VARIABLES: [&str; 7] =
    ["CELLD_NODE", "CELLD_ADVERTISE", "CELLD_ADDR", "CELLD_INTERNAL_ADDR", "CELLD_WATCH", "CELLD_OTEL", "CELLD_EXPORT"];
/// A Job asks for no more than this, so that it fits beside the members.
const MAX_REQUESTS: [(&str, &str); 2] = [("cpu", "100m"), ("memory", "128Mi")];

/// Where the files of a Worker come from.
pub enum Project<'a> {
    Folder(&'a Folder),
    /// The files are at a path inside an image.
    Image {
        image: &'a str,
        path: &'a str,
    },
}

/// What a Job is to do.
pub struct Task<'a> {
    /// The word for the task in the Job's name.
    pub name: &'static str,
    /// The arguments of celld.
    pub arguments: &'a [&'a str],
    pub project: Option<Project<'a>>,
    /// Kubernetes ends the Job after this time.
    pub timeout: Duration,
}

/// A Job with the objects that it needs, all of the same name.
pub struct Manifests {
    pub network_policy: NetworkPolicy,
    pub files: Option<ConfigMap>,
    pub job: Job,
}

impl Manifests {
    /// Builds the objects. Their name is a digest of their content and of `run_id`, because a Job cannot be changed.
    pub fn new(target: &Target, task: &Task<'_>, run_id: &str) -> Result<Self> {
        let fleet = &target.fleet;
        let mut pod = pod_spec(target, task.arguments)?;
        let source = match task.project {
            Some(Project::Folder(folder)) => Fingerprint::of(&folder.files),
            Some(Project::Image { image, path }) => Fingerprint::of(&[image, path]),
            None => Fingerprint::of(&()),
        };
        let pod_metadata = pod_metadata(target);
        let digest = Fingerprint::of(&(source.short(), &pod, &pod_metadata, task.timeout, run_id)).short();
        let name = format!("{}-{}-{digest:.10}", fleet.name(), task.name);
        let metadata = ObjectMeta {
            name: Some(name.clone()),
            namespace: Some(fleet.namespace().to_owned()),
            labels: Some([(names::JOB_FOR.to_owned(), fleet.name().to_owned())].into()),
            ..Default::default()
        };
        let mut files = None;
        match task.project {
            Some(Project::Folder(folder)) => {
                files = Some(ConfigMap { metadata: metadata.clone(), ..mount_folder(&mut pod, &name, folder) });
            }
            Some(Project::Image { image, path }) => copy_from_image(&mut pod, image, path),
            None => {}
        }
        let spec = JobSpec {
            backoff_limit: Some(0),
            active_deadline_seconds: Some(task.timeout.as_secs().max(1).try_into()?),
            template: PodTemplateSpec { metadata: Some(pod_metadata), spec: Some(pod) },
            ..Default::default()
        };
        Ok(Self {
            network_policy: NetworkPolicy { metadata: metadata.clone(), spec: Some(network_policy(target, &name)) },
            files,
            job: Job { metadata, spec: Some(spec), status: None },
        })
    }
}

/// A Service, a budget or a NetworkPolicy must not take the Job's Pod for a member, so it gets no label that they select.
fn pod_metadata(target: &Target) -> ObjectMeta {
    let member = target.template.metadata.clone().unwrap_or_default();
    let mut labels = member.labels.unwrap_or_default();
    labels.retain(|key, _| IDENTITY_LABELS.contains(&key.as_str()));
    labels.insert(names::JOB_FOR.to_owned(), target.fleet.name().to_owned());
    let mut annotations = member.annotations.unwrap_or_default();
    annotations.retain(|key, _| !key.starts_with(names::PREFIX));
    if target.fleet.spec.mesh.is_none() {
        // A sidecar that the namespace injects could keep the Job from ever finishing.
        annotations.insert(names::ISTIO_NATIVE_SIDECAR.to_owned(), "true".to_owned());
    }
    ObjectMeta { labels: Some(labels), annotations: Some(annotations), ..Default::default() }
}

/// Returns a member's Pod with celld as its only container, a temporary disk, and no rule about other members.
fn pod_spec(target: &Target, arguments: &[&str]) -> Result<PodSpec> {
    let member = target.template.spec.clone().unwrap_or_default();
    let celld = member.containers.iter().find(|container| container.name == names::CONTAINER);
    let celld = celld.context("the fleet's workload has no celld container")?.clone();
    let mut env = celld.env.unwrap_or_default();
    env.retain(|variable| !MEMBER_VARIABLES.iter().any(|start| variable.name.starts_with(start)));
    let container = Container {
        args: Some(arguments.iter().map(|argument| (*argument).to_owned()).collect()),
        env: Some(env),
        resources: Some(resources(&celld.resources.unwrap_or_default())),
        ports: None,
        lifecycle: None,
        liveness_probe: None,
        readiness_probe: None,
        startup_probe: None,
        ..celld
    };
    let mut volumes = member.volumes.unwrap_or_default();
    volumes.retain(|volume| volume.name != names::DATA_VOLUME);
    volumes.push(empty_volume(names::DATA_VOLUME));
    let node_affinity = member.affinity.and_then(|affinity| affinity.node_affinity);
    Ok(PodSpec {
        containers: vec![container],
        volumes: Some(volumes),
        affinity: node_affinity.map(|nodes| Affinity { node_affinity: Some(nodes), ..Default::default() }),
        restart_policy: Some("Never".to_owned()),
        termination_grace_period_seconds: Some(5),
        scheduling_gates: None,
        readiness_gates: None,
        topology_spread_constraints: None,
        ..member
    })
}

/// Returns a member's limits on CPU and memory, with small requests.
fn resources(member: &ResourceRequirements) -> ResourceRequirements {
    let mut requests = BTreeMap::new();
    let mut limits = BTreeMap::new();
    for (name, most) in MAX_REQUESTS {
        let of_member =
            member.requests.as_ref().and_then(|requests| requests.get(name)).map(|amount| amount.0.as_str());
        let smaller = of_member.filter(|amount| amount.parse::<Quantity>().ok() < most.parse().ok()).unwrap_or(most);
        requests.insert(name.to_owned(), resource::Quantity(smaller.to_owned()));
        limits.extend(member.limits.as_ref().and_then(|limits| Some((name.to_owned(), limits.get(name)?.clone()))));
    }
    ResourceRequirements { requests: Some(requests), limits: Some(limits), claims: None }
}

/// Mounts each file on its own, and returns the ConfigMap that holds them. celld follows no link, and the files of a
/// ConfigMap that is mounted whole are links.
fn mount_folder(pod: &mut PodSpec, config_map: &str, folder: &Folder) -> ConfigMap {
    let mut contents = BTreeMap::new();
    for (index, (path, content)) in folder.files.iter().enumerate() {
        let key = format!("file-{index:03}");
        pod.containers[0].volume_mounts.get_or_insert_default().push(VolumeMount {
            name: PROJECT_VOLUME.to_owned(),
            mount_path: format!("{PROJECT_DIRECTORY}/{path}"),
            sub_path: Some(key.clone()),
            read_only: Some(true),
            ..Default::default()
        });
        contents.insert(key, ByteString(content.clone()));
    }
    pod.volumes.get_or_insert_default().push(Volume {
        name: PROJECT_VOLUME.to_owned(),
        config_map: Some(ConfigMapVolumeSource { name: config_map.to_owned(), ..Default::default() }),
        ..Default::default()
    });
    ConfigMap { binary_data: Some(contents), immutable: Some(true), ..Default::default() }
}

/// Adds a container that copies the files out of an image, with that image's own `cp`. It gets no variable of a member.
fn copy_from_image(pod: &mut PodSpec, image: &str, path: &str) {
    let mount =
        |path: &str| VolumeMount { name: PROJECT_VOLUME.to_owned(), mount_path: path.to_owned(), ..Default::default() };
    // The image may have its files at `PROJECT_DIRECTORY` itself.
    let destination = format!("/{PROJECT_VOLUME}");
    // Kubernetes would replace `$(NAME)` in a command.
    let source = format!("{}/.", path.trim_end_matches('/').replace('$', "$$"));
    let celld = &mut pod.containers[0];
    celld.volume_mounts.get_or_insert_default().push(mount(PROJECT_DIRECTORY));
    let copy = Container {
        name: "copy-project".to_owned(),
        image: Some(image.to_owned()),
        command: Some(["cp", "-RL", "--", &source, &destination].map(str::to_owned).into()),
        volume_mounts: Some(vec![mount(&destination)]),
        resources: celld.resources.clone(),
        security_context: celld.security_context.clone(),
        ..Default::default()
    };
    pod.init_containers.get_or_insert_default().insert(0, copy);
    pod.volumes.get_or_insert_default().push(empty_volume(PROJECT_VOLUME));
}

fn empty_volume(name: &str) -> Volume {
    Volume { name: name.to_owned(), empty_dir: Some(EmptyDirVolumeSource::default()), ..Default::default() }
}

/// Lets the Job reach what the members reach, except for the members themselves, and admits no caller.
fn network_policy(target: &Target, job: &str) -> NetworkPolicySpec {
    let selects_members = |peer: &NetworkPolicyPeer| {
        let labels = peer.pod_selector.as_ref().and_then(|selector| selector.match_labels.as_ref());
        labels.is_some_and(|labels| labels.contains_key(names::FLEET_UID))
    };
    let leads_to_members = |rule: &NetworkPolicyEgressRule| rule.to.iter().flatten().any(selects_members);
    let rules = target.network_policy.egress.iter().flatten().filter(|rule| !leads_to_members(rule));
    let own_pod =
        LabelSelector { match_labels: Some([(JOB_NAME.to_owned(), job.to_owned())].into()), match_expressions: None };
    NetworkPolicySpec {
        pod_selector: Some(own_pod),
        policy_types: Some(vec!["Ingress".to_owned(), "Egress".to_owned()]),
        ingress: None,
        egress: Some(rules.cloned().collect()),
    }
}
