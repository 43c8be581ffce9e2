//! Holds the objects that would exist after the manifests were applied, which each manifest is checked against.

use std::{collections::HashMap, sync::Arc};

use celld_api::{CelldFleet, CelldPreview, CelldPreviewPolicy};
use celld_catalog::{Catalog, Policy};
use celld_model::PolicyError;
use celld_policy::{Finding, Request, record::Recorder};
use celld_previews::plan::{RelatedObjects, new_fleet, validation_request};
use celld_sandbox::validation::Operation;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    input::{FLEET, POLICY, PREVIEW},
    quotas,
};

pub struct ClusterState {
    fleets: Vec<Arc<CelldFleet>>,
    namespaces: HashMap<String, Namespace>,
}

#[derive(Default)]
struct Namespace {
    objects: RelatedObjects,
    /// The `extra` of the built-in plugin's input, by the name of each preview that waits for a fleet.
    totals_by_preview: HashMap<String, String>,
}

impl ClusterState {
    pub fn of(catalog: &Catalog, all: &[Value]) -> anyhow::Result<Self> {
        let fleets = of_kind::<CelldFleet>(all, FLEET);
        let mut namespaces = HashMap::<String, Namespace>::new();
        for fleet in &fleets {
            namespaces.entry(fleet.namespace().to_owned()).or_default().objects.fleets.push(fleet.clone());
        }
        for preview in of_kind::<CelldPreview>(all, PREVIEW) {
            namespaces.entry(preview.namespace().to_owned()).or_default().objects.previews.push(preview);
        }
        for policy in of_kind::<CelldPreviewPolicy>(all, POLICY) {
            namespaces.entry(policy.namespace().to_owned()).or_default().objects.policy.get_or_insert(policy);
        }
        for namespace in namespaces.values_mut() {
            namespace.totals_by_preview = quotas::totals_by_preview(catalog, &namespace.objects)?;
        }
        Ok(Self { fleets, namespaces })
    }

    pub fn fleets_to_compare_with<'a>(&'a self, fleet: &'a CelldFleet) -> impl Iterator<Item = &'a CelldFleet> {
        celld_policy::fleets_to_compare_with(fleet, self.fleets.iter().map(|other| &**other))
    }

    /// Calls the validation plugins about a preview. The built-in is the first of `plugins`.
    pub fn validate_preview(
        &self,
        plugins: &[Arc<Policy>],
        preview: &CelldPreview,
        old: Option<&CelldPreview>,
    ) -> (Vec<Finding>, Vec<PolicyError>) {
        let operation = if old.is_some() { Operation::Update } else { Operation::Create };
        let request = |related: &RelatedObjects| {
            validation_request(Timestamp::now(), operation, preview, old, related, old.is_some())
        };
        let call = |plugins, request: Request| celld_policy::validate(plugins, &request, &mut Recorder::disabled());
        let mut related = self.parent_and_policy(preview);
        let Some(namespace) = self.namespaces.get(preview.namespace()) else { return call(plugins, request(&related)) };

        let is_new = old.is_none();
        let mut findings = Vec::new();
        let mut errors = Vec::new();
        let mut remaining = plugins;
        if is_new && let Some(extra) = namespace.totals_by_preview.get(preview.name()) {
            (findings, errors) = call(&plugins[..1], Request { extra: extra.clone(), ..request(&related) });
            remaining = &plugins[1..];
        }
        if remaining.is_empty() {
            return (findings, errors);
        }
        if is_new && related.policy.is_some() {
            related.fleets.clone_from(&namespace.objects.fleets);
            related.previews.clone_from(&namespace.objects.previews);
        } else {
            // No other preview counts, so only the preview's own fleet is needed.
            let name = preview.fleet_name();
            related.fleets.extend(namespace.objects.fleets.iter().find(|fleet| fleet.name() == name).cloned());
        }
        let (further_findings, further_errors) = call(remaining, request(&related));
        findings.extend(further_findings);
        errors.extend(further_errors);
        (findings, errors)
    }

    /// Returns the fleet that the operator would create for a new preview, if its parent is among the files.
    pub fn fleet_of_new_preview(&self, mut preview: CelldPreview, catalog: &Catalog) -> Option<CelldFleet> {
        preview.metadata.uid.get_or_insert_with(|| super::PLACEHOLDER_UID.to_owned());
        let mut related = self.parent_and_policy(&preview);
        related.parent = Some(Arc::new(super::with_uid(Arc::unwrap_or_clone(related.parent?))));
        new_fleet(Timestamp::now(), Arc::new(preview), related, &catalog.config)
    }

    fn parent_and_policy(&self, preview: &CelldPreview) -> RelatedObjects {
        let Some(Namespace { objects, .. }) = self.namespaces.get(preview.namespace()) else {
            return RelatedObjects::default();
        };
        RelatedObjects {
            parent: objects.fleets.iter().find(|fleet| fleet.name() == preview.spec.fleet_ref.name).cloned(),
            policy: objects.policy.clone(),
            ..RelatedObjects::default()
        }
    }
}

fn of_kind<K: DeserializeOwned>(all: &[Value], kind: &str) -> Vec<Arc<K>> {
    all.iter()
        .filter(|object| object["kind"] == kind)
        .filter_map(|object| K::deserialize(object).ok().map(Arc::new))
        .collect()
}
