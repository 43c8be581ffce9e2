//! The Pod template of a member.

use std::collections::BTreeMap;

use celld_sdk::{
    api::{
        fleet::{Execution, FleetSpec, Lifecycle, Profile, Provider},
        names,
    },
    k8s::{
        api::core::v1::{
            Capabilities, Container, ContainerPort, EmptyDirVolumeSource, HTTPGetAction, LocalObjectReference,
            PodSecurityContext, PodSpec, PodTemplateSpec, Probe, ResourceRequirements, SeccompProfile,
            SecretVolumeSource, SecurityContext, Volume, VolumeMount,
        },
        apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::ObjectMeta, util::intstr::IntOrString},
    },
    render::Input,
};

use crate::{egress, env, placement, store};

pub const DATA_DIRECTORY: &str = "/work";
pub const KAFKA_DIRECTORY: &str = "/etc/celld/export";
const KAFKA_VOLUME: &str = "export-kafka";
/// The user ID and group ID of the celld image.
const CELLD_ID: i64 = 10001;

pub fn template(input: &Input) -> PodTemplateSpec {
    let fleet = &input.fleet;
    let grace = fleet.spec.lifecycle.as_ref().and_then(|lifecycle| lifecycle.termination_grace_seconds);
    let pull_secrets: Vec<_> =
        fleet.spec.image_pull_secrets.iter().map(|secret| LocalObjectReference { name: secret.name.clone() }).collect();
    let spec = PodSpec {
        service_account_name: Some(fleet.spec.service_account_name.clone()),
        automount_service_account_token: Some(false),
        termination_grace_period_seconds: Some(grace.unwrap_or(Lifecycle::TERMINATION_GRACE_SECONDS).into()),
        security_context: Some(PodSecurityContext {
            run_as_user: Some(CELLD_ID),
            run_as_group: Some(CELLD_ID),
            fs_group: Some(CELLD_ID),
            run_as_non_root: Some(true),
            seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".to_owned(), localhost_profile: None }),
            ..Default::default()
        }),
        containers: vec![container(input)],
        affinity: Some(placement::affinity(fleet)),
        topology_spread_constraints: placement::zone_spread(fleet),
        scheduling_gates: placement::gates(fleet),
        node_selector: Some(fleet.spec.node_selector.clone()).filter(|labels| !labels.is_empty()),
        tolerations: placement::tolerations(fleet),
        priority_class_name: fleet.spec.priority_class_name.clone(),
        runtime_class_name: fleet.spec.runtime_class_name.clone(),
        image_pull_secrets: Some(pull_secrets).filter(|secrets| !secrets.is_empty()),
        volumes: Some(volumes(&fleet.spec)).filter(|volumes| !volumes.is_empty()),
        ..Default::default()
    };
    PodTemplateSpec { metadata: Some(metadata(input)), spec: Some(spec) }
}

fn metadata(input: &Input) -> ObjectMeta {
    let fleet = &input.fleet;
    let mut labels = fleet.spec.pod_labels.clone();
    labels.extend(fleet.owner_label());
    let mut annotations = fleet.spec.pod_annotations.clone();
    let set = |map: &mut BTreeMap<_, _>, key: &str, value: &str| {
        map.insert(key.to_owned(), value.to_owned());
    };

    let token = fleet.spec.maintenance.as_ref().and_then(|maintenance| maintenance.restart_token.as_deref());
    if let Some(token) = token.filter(|token| !token.is_empty()) {
        set(&mut annotations, names::RESTART_TOKEN, token);
    }
    let store = fleet.spec.storage.store();
    if store.provider == Provider::Azure
        && store.uses_workload_identity()
        && !labels.contains_key(names::AZURE_WORKLOAD_IDENTITY)
    {
        set(&mut labels, names::AZURE_WORKLOAD_IDENTITY, "true");
    }
    if fleet.spec.mesh.is_some() {
        set(&mut labels, names::ISTIO_INJECT, "true");
        set(&mut labels, names::FLEET_NAME, fleet.name());
        set(&mut annotations, names::ISTIO_NATIVE_SIDECAR, "true");
        set(&mut annotations, names::ISTIO_EXCLUDED_RANGES, &egress::pod_identity_agent(input).join(","));
    } else if fleet.annotation(names::ISTIO_CONTROL_PLANE).is_some_and(|namespace| !namespace.is_empty()) {
        // A fleet that has left the mesh must not be pulled back in by its namespace's injection label.
        set(&mut labels, names::ISTIO_INJECT, "false");
    }
    ObjectMeta {
        labels: Some(labels),
        annotations: Some(annotations).filter(|map| !map.is_empty()),
        ..Default::default()
    }
}

fn container(input: &Input) -> Container {
    let spec = &input.fleet.spec;
    let port = |name: &str, container_port| ContainerPort {
        name: Some(name.to_owned()),
        container_port,
        ..Default::default()
    };
    Container {
        name: names::CONTAINER.to_owned(),
        image: spec.runtime_image.clone(),
        image_pull_policy: Some("IfNotPresent".to_owned()),
        ports: Some(vec![port("application", names::APPLICATION_PORT), port("peer", names::PEER_PORT)]),
        env: Some(env::variables(input)),
        // There is no liveness probe, because a member that drains or recovers reports unhealthy and must not be killed
        // for it.
        readiness_probe: Some(Probe {
            http_get: Some(HTTPGetAction {
                path: Some("/.well-known/celld/health".to_owned()),
                port: IntOrString::Int(names::APPLICATION_PORT),
                ..Default::default()
            }),
            period_seconds: Some(2),
            timeout_seconds: Some(1),
            failure_threshold: Some(3),
            success_threshold: Some(1),
            ..Default::default()
        }),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            capabilities: Some(Capabilities { drop: Some(vec!["ALL".to_owned()]), add: None }),
            ..Default::default()
        }),
        resources: Some(resources(spec)),
        volume_mounts: Some(mounts(spec)),
        ..Default::default()
    }
}

fn resources(spec: &FleetSpec) -> ResourceRequirements {
    let execution = spec.execution.clone().unwrap_or_default();
    let or_default = |value: Option<String>, default: &str| Some(value.unwrap_or_else(|| default.to_owned()));
    let amounts = |cpu, memory, disk| {
        let amounts: [(&str, Option<String>); 3] = [("cpu", cpu), ("memory", memory), ("ephemeral-storage", disk)];
        amounts.into_iter().filter_map(|(name, amount)| Some((name.to_owned(), Quantity(amount?)))).collect()
    };
    let (disk_request, disk_limit) = scratch(spec).unzip();
    ResourceRequirements {
        requests: Some(amounts(
            or_default(execution.cpu_request, Execution::CPU_REQUEST),
            or_default(execution.memory_request, Execution::MEMORY_REQUEST),
            disk_request,
        )),
        limits: Some(amounts(
            execution.cpu_limit,
            or_default(execution.memory_limit, Execution::MEMORY_LIMIT),
            disk_limit,
        )),
        claims: None,
    }
}

/// Returns the request and the limit of a Bucket member's temporary disk, or `None` for another profile.
fn scratch(spec: &FleetSpec) -> Option<(String, String)> {
    let size = || format!("{}Gi", spec.storage.size_gib);
    (spec.profile == Profile::Bucket).then(|| match &spec.storage.scratch {
        Some(scratch) => (scratch.request.clone(), scratch.limit.clone()),
        None => (size(), size()),
    })
}

fn kafka_secret(spec: &FleetSpec) -> Option<&str> {
    Some(&spec.export.as_ref()?.kafka.as_ref()?.properties_secret_key_ref.as_ref()?.name)
}

fn volumes(spec: &FleetSpec) -> Vec<Volume> {
    let data = scratch(spec).map(|(_, limit)| Volume {
        name: names::DATA_VOLUME.to_owned(),
        empty_dir: Some(EmptyDirVolumeSource { size_limit: Some(Quantity(limit)), medium: None }),
        ..Default::default()
    });
    let kafka = kafka_secret(spec).map(|name| Volume {
        name: KAFKA_VOLUME.to_owned(),
        secret: Some(SecretVolumeSource {
            secret_name: Some(name.to_owned()),
            default_mode: Some(0o440),
            ..Default::default()
        }),
        ..Default::default()
    });
    let ca = store::certificate_authority(spec).map(store::ca_volume);
    data.into_iter().chain(kafka).chain(ca).collect()
}

fn mounts(spec: &FleetSpec) -> Vec<VolumeMount> {
    let mount = |name: &str, path: &str, read_only| VolumeMount {
        name: name.to_owned(),
        mount_path: path.to_owned(),
        read_only,
        ..Default::default()
    };
    let mut mounts = vec![mount(names::DATA_VOLUME, DATA_DIRECTORY, None)];
    if kafka_secret(spec).is_some() {
        mounts.push(mount(KAFKA_VOLUME, KAFKA_DIRECTORY, Some(true)));
    }
    if store::certificate_authority(spec).is_some() {
        mounts.push(mount(store::CA_VOLUME, store::CA_DIRECTORY, Some(true)));
    }
    mounts
}
