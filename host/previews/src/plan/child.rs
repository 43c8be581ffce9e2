//! Derives a preview's fleet from its pool. The spec must equal the Go operator's exactly, or the fleets that the Go
//! operator created would count as drifted.

use std::{collections::BTreeMap, sync::Arc};

use celld_api::{
    CelldFleet, CelldPreview,
    fleet::{
        BucketWorkload, Execution, FleetSpec, Initialization, Placement, PoolRef, Previews, Profile, Routing, Scheme,
        SeedTarget, Storage,
    },
    names::{LIFECYCLE_FINALIZER, PREVIEW_DEFAULTS, PREVIEW_SPEC, PREVIEW_URL},
    preview::PolicySpec,
};
use celld_catalog::config::Config;
use celld_model::{Fingerprint, facts::owner_reference};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::{
    lifetime::Lifetime,
    state::{PreviewState, RelatedObjects},
};

/// Returns the fleet that the preview should have, or `None` while there is no pool. A child that exists keeps the
/// defaults, the deadline, the image, the size and the URL that it was created with.
pub fn derive(state: &PreviewState) -> Option<CelldFleet> {
    let preview = &*state.preview;
    let parent = state.related.parent.as_ref()?;
    let pool = state.pool()?;
    let defaults = match state.own_child() {
        Some(child) => {
            child.annotation(PREVIEW_DEFAULTS).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
        }
        None => state.policy().map(PolicySpec::default_execution).unwrap_or_default(),
    };
    let pool_ref = PoolRef { name: parent.name().to_owned(), uid: parent.uid().to_owned() };
    let mut storage = Storage {
        provider: pool.storage.provider,
        azure: pool.storage.azure.clone(),
        credentials: pool.storage.credentials.clone(),
        bucket: pool.storage.bucket.clone(),
        region: pool.storage.region.clone(),
        storage_class_name: None,
        size_gib: 10,
        scratch: Some(pool.member_scratch()),
        prefix: Some(pool.member_prefix(&preview.fleet_name())),
        preview_fleet_ref: Some(pool_ref),
        endpoint: pool.storage.endpoint.clone(),
        initialization: None,
    };
    storage.initialization = seed_initialization(state, &storage);
    let routing = Routing {
        hostnames: vec![hostname(preview, pool)],
        source: pool.routing.source.clone(),
        timeout_seconds: pool.routing.timeout_seconds,
        gateway: pool.routing.gateway.clone(),
        ingress: pool.routing.ingress.clone(),
    };
    let mut spec = FleetSpec {
        profile: Profile::Bucket,
        bucket_workload: BucketWorkload::Ordered,
        replicas: 1,
        runtime_image: Some(pool.runtime_image.clone()),
        service_account_name: pool.service_account_name.clone(),
        storage,
        placement: pool.member_placement(),
        node_selector: BTreeMap::new(),
        tolerations: Vec::new(),
        priority_class_name: None,
        runtime_class_name: None,
        image_pull_secrets: Vec::new(),
        egress: pool.egress.clone(),
        pod_labels: BTreeMap::new(),
        execution: Some(pool.member_execution(&defaults)),
        lifecycle: None,
        env: pool.member_env(),
        pod_annotations: BTreeMap::new(),
        telemetry: None,
        export: None,
        capacity: None,
        maintenance: None,
        routing: Some(routing),
        mesh: None,
        previews: None,
    };
    let pool_keeps_url = preview.annotation(PREVIEW_URL).is_none_or(|first| first == url(preview, pool));
    if let Some(child) = state.own_child().filter(|child| !is_edited(child)) {
        keep_first_settings(&mut spec, &child.spec, pool_keeps_url);
    }
    let defaults_annotation =
        (defaults != Execution::default()).then(|| (PREVIEW_DEFAULTS.to_owned(), json!(defaults).to_string()));
    let metadata = ObjectMeta {
        name: Some(preview.fleet_name()),
        namespace: Some(preview.namespace().to_owned()),
        finalizers: Some(vec![LIFECYCLE_FINALIZER.to_owned()]),
        owner_references: Some(vec![owner_reference(preview)]),
        labels: Some(inherited_labels(state)).filter(|labels| !labels.is_empty()),
        annotations: defaults_annotation.map(|entry| [entry].into()),
        ..Default::default()
    };
    Some(CelldFleet { metadata, spec, status: None })
}

/// Returns true if someone other than the operator has changed the spec of a preview's fleet.
pub fn is_edited(child: &CelldFleet) -> bool {
    child.metadata.generation > Some(1) && child.annotation(PREVIEW_SPEC) != Some(&Fingerprint::of(&child.spec).short())
}

/// Records on a preview's fleet that its present spec is the operator's.
pub fn record_spec(child: &mut CelldFleet) {
    let digest = Fingerprint::of(&child.spec).short();
    child.metadata.annotations.get_or_insert_default().insert(PREVIEW_SPEC.to_owned(), digest);
}

/// Keeps the settings that an existing preview does not take from a changed pool. A new image may not be able to read the
/// preview's data, its size has been counted against a quota, and people have its URL.
fn keep_first_settings(spec: &mut FleetSpec, first: &FleetSpec, pool_keeps_url: bool) {
    spec.runtime_image.clone_from(&first.runtime_image);
    spec.execution.clone_from(&first.execution);
    spec.storage.scratch.clone_from(&first.storage.scratch);
    spec.env.clone_from(&first.env);
    spec.placement.clone_from(&first.placement);
    if !pool_keeps_url {
        spec.routing.clone_from(&first.routing);
    }
}

/// Returns the labels that a preview's fleet inherits from the preview and its parent. The parent's labels win, and a
/// label that selects a binding or a wave comes only from the parent. So a preview's author cannot choose the plugins.
pub fn inherited_labels(state: &PreviewState) -> BTreeMap<String, String> {
    let of_preview =
        state.preview.metadata.labels.iter().flatten().filter(|(key, _)| !state.selector_keys.contains(*key));
    let of_parent = state.related.parent.iter().flat_map(|parent| parent.metadata.labels.iter().flatten());
    let all = of_preview.chain(of_parent);
    let inherited = all.filter(|(key, value)| celld_guard::can_be_inherited(key, value));
    inherited.map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Returns the fleet that a new preview would get, or `None` if the preview's parent has no pool.
pub fn new_fleet(
    now: Timestamp,
    preview: Arc<CelldPreview>,
    related: RelatedObjects,
    config: &Config,
) -> Option<CelldFleet> {
    derive(&PreviewState { related, selector_keys: config.selector_keys(), ..PreviewState::new(now, preview) })
}

/// Returns the fleet as it is sent to the API server. The API types write some fields as empty values when a spec has
/// none, and the CRD refuses those values.
pub fn manifest(fleet: &CelldFleet) -> Value {
    let mut manifest = json!(fleet);
    let may_be_empty = [
        ("/spec", "placement", json!(Placement::default())),
        ("/spec/storage", "region", json!("")),
        ("/spec/storage/endpoint", "credentialsSecretName", json!("")),
        ("/spec/storage/endpoint", "egress", json!({})),
        ("/spec/routing/source", "namespace", json!("")),
        ("/spec/routing/source", "podLabels", json!({})),
    ];
    for (parent, key, empty) in may_be_empty {
        if let Some(fields) = manifest.pointer_mut(parent).and_then(Value::as_object_mut)
            && fields.get(key) == Some(&empty)
        {
            fields.remove(key);
        }
    }
    manifest
}

pub fn url(preview: &CelldPreview, pool: &Previews) -> String {
    format!("{}://{}", if pool.routing.scheme == Scheme::Http { "http" } else { "https" }, hostname(preview, pool))
}

fn hostname(preview: &CelldPreview, pool: &Previews) -> String {
    format!("{}.{}", preview.fleet_name(), pool.routing.base_domain)
}

fn seed_initialization(state: &PreviewState, storage: &Storage) -> Option<Initialization> {
    let preview = &state.preview;
    let mut selection = preview.spec.seed.clone()?;
    selection.objects.sort_by(|a, b| (&a.class, &a.id).cmp(&(&b.class, &b.id)));
    let existing = state.own_child().and_then(|child| child.spec.storage.initialization.as_ref());
    Some(Initialization {
        executor: state.pool()?.seeding.as_ref()?.executor.clone(),
        source_fleet: state.source_ref()?.clone(),
        target: SeedTarget {
            preview_name: preview.name().to_owned(),
            preview_uid: preview.uid().to_owned(),
            fleet_name: preview.fleet_name(),
            preview_fleet_ref: storage.preview_fleet_ref.clone()?,
            storage_url: storage.url(),
        },
        selection,
        deadline: match existing {
            Some(seed) => seed.deadline.clone(),
            None => format!("{:.0}", Lifetime::of(state).expires_at),
        },
    })
}
