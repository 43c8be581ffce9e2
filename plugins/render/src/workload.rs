//! The Deployment or StatefulSet, and the PodDisruptionBudget that allows one member to be evicted at a time.

use std::collections::BTreeMap;

use celld_sdk::{
    api::{CelldFleet, fleet::Layout, names},
    k8s::{
        api::{
            apps::v1::{
                Deployment, DeploymentSpec, DeploymentStrategy, RollingUpdateDeployment,
                RollingUpdateStatefulSetStrategy, StatefulSet, StatefulSetPersistentVolumeClaimRetentionPolicy,
                StatefulSetSpec, StatefulSetUpdateStrategy,
            },
            core::v1::{PersistentVolumeClaim, PersistentVolumeClaimSpec, VolumeResourceRequirements},
            policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec},
        },
        apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::ObjectMeta, util::intstr::IntOrString},
    },
    render::Input,
};

use crate::{metadata, pod};

pub fn deployment(input: &Input) -> Deployment {
    let fleet = &input.fleet;
    let strategy = DeploymentStrategy {
        type_: Some("RollingUpdate".to_owned()),
        rolling_update: Some(RollingUpdateDeployment {
            max_unavailable: Some(IntOrString::Int(1)),
            max_surge: Some(IntOrString::Int(0)),
        }),
    };
    let spec = DeploymentSpec {
        replicas: Some(fleet.spec.replicas),
        selector: metadata::members(fleet),
        strategy: Some(strategy),
        template: pod::template(input),
        ..Default::default()
    };
    Deployment { metadata: metadata::child(fleet, fleet.name()), spec: Some(spec), status: None }
}

pub fn stateful_set(input: &Input) -> StatefulSet {
    let fleet = &input.fleet;
    let spec = StatefulSetSpec {
        replicas: Some(fleet.spec.replicas),
        selector: metadata::members(fleet),
        service_name: Some(fleet.peer_service_name()),
        // A member may need a higher ordinal to be up before it can turn Ready.
        pod_management_policy: Some("Parallel".to_owned()),
        update_strategy: Some(StatefulSetUpdateStrategy {
            type_: Some("RollingUpdate".to_owned()),
            rolling_update: Some(RollingUpdateStatefulSetStrategy { partition: Some(0), max_unavailable: None }),
        }),
        persistent_volume_claim_retention_policy: Some(StatefulSetPersistentVolumeClaimRetentionPolicy {
            when_deleted: Some("Retain".to_owned()),
            when_scaled: Some("Retain".to_owned()),
        }),
        volume_claim_templates: (fleet.layout() == Layout::Persistent).then(|| vec![claim_template(input)]),
        template: pod::template(input),
        ..Default::default()
    };
    StatefulSet { metadata: metadata::child(fleet, fleet.name()), spec: Some(spec), status: None }
}

fn claim_template(input: &Input) -> PersistentVolumeClaim {
    let storage = &input.fleet.spec.storage;
    let size = BTreeMap::from([("storage".to_owned(), Quantity(format!("{}Gi", storage.size_gib)))]);
    PersistentVolumeClaim {
        metadata: ObjectMeta {
            name: Some(names::DATA_VOLUME.to_owned()),
            labels: Some(input.fleet.owner_label()),
            annotations: Some(metadata::pair(names::STORAGE_RESERVATION, &input.reservation)),
            ..Default::default()
        },
        spec: Some(PersistentVolumeClaimSpec {
            access_modes: Some(vec![input.operator.claim_access_mode.clone()]),
            storage_class_name: storage.storage_class_name.clone(),
            resources: Some(VolumeResourceRequirements { requests: Some(size), limits: None }),
            ..Default::default()
        }),
        status: None,
    }
}

pub fn disruption_budget(fleet: &CelldFleet) -> PodDisruptionBudget {
    let spec = PodDisruptionBudgetSpec {
        max_unavailable: Some(IntOrString::Int(1)),
        selector: Some(metadata::members(fleet)),
        // An unready Bucket member holds nothing that the bucket lacks, so it must not block a drain. An unready member
        // of a PersistentFleet may be recovering writes that are only on its disk.
        unhealthy_pod_eviction_policy: (fleet.layout() != Layout::Persistent).then(|| "AlwaysAllow".to_owned()),
        ..Default::default()
    };
    PodDisruptionBudget { metadata: metadata::child(fleet, fleet.name()), spec: Some(spec), status: None }
}
