//! One preview's observed state. A reconcile folds each action into it, and the test plays the fleet's controller.

use std::{sync::Arc, time::Duration};

use celld_api::{CelldFleet, CelldPreview, names::SLEEPING};
use celld_catalog::{Catalog, config::Namespaces};
use celld_model::{Options, Step};
use celld_previews::plan::{Action, PreviewState, Refusal};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::plugins::BUILT_INS;
use crate::support::{image, merged};

pub struct PreviewScenario {
    pub state: PreviewState,
    pub catalog: &'static Catalog,
    /// Whether a request would reach a router that runs.
    pub router_runs: bool,
    /// The API server refuses the requests whose description starts with this.
    pub refused: Option<&'static str>,
    /// The names of the Events that exist. The API server refuses a second one of a name.
    event_names: Vec<String>,
}

impl PreviewScenario {
    /// A preview that the operator has not seen yet, of a parent that has a pool.
    pub fn new() -> Self {
        let now = Timestamp::from_millisecond(celld_sdk::testing::NOW).unwrap();
        let preview = json!({
            "metadata": {"name": "search", "namespace": "fleets", "uid": "0".repeat(32), "generation": 1, "creationTimestamp": now},
            "spec": {"fleetRef": {"name": "shop"}, "source": "feature/search", "ttlSeconds": 3600},
        });
        let source = json!({"namespace": "edge", "podLabels": {"app": "proxy"}});
        let pool = json!({
            "runtimeImage": image('a'),
            "serviceAccountName": "celld",
            "storage": {"bucket": "shop-previews", "region": "us-east-1"},
            "zone": "us-east-1a",
            "routing": {"baseDomain": "previews.example.com", "source": source, "scheme": "http", "ingress": {"className": "edge"}},
        });
        let mut state = PreviewState::new(now, Arc::new(serde_json::from_value(preview).unwrap()));
        state.related.parent = Some(celld_sdk::testing::fleet(json!({"previews": pool})).into());
        Self { state, catalog: &BUILT_INS, router_runs: true, refused: None, event_names: Vec::new() }
    }

    /// Reconciles once, and gives the writes. Those to the preview's status and annotations are left out.
    pub fn reconcile(&mut self) -> Vec<String> {
        let options = Options { router_namespaces: vec!["fleets".to_owned()], ..Options::default() };
        let old = self.state.clone();
        self.state = PreviewState {
            related: old.related,
            child: old.child,
            source: old.source,
            reservations: old.reservations,
            bucket_reservations: old.bucket_reservations,
            bucket_user: old.bucket_user,
            selector_keys: self.catalog.config.selector_keys(),
            ..PreviewState::new(old.now, old.preview)
        };
        let mut recorder = celld_policy::record::Recorder::disabled();
        let results = celld_previews::plan::evaluate(&self.state, self.catalog, &Namespaces::default(), &mut recorder);
        let mut writes = Vec::new();
        for _ in 0..100 {
            match celld_previews::plan::next(&self.state, &results, &options) {
                Step::Act(action) => writes.extend(self.perform(action)),
                Step::Report(report) => {
                    if let Some(status) = report.status {
                        self.preview().status = Some(*status);
                    }
                    return writes;
                }
                Step::Gone => {
                    writes.push("let the preview go".to_owned());
                    return writes;
                }
            }
        }
        panic!("the reconcile does not end: {writes:?}")
    }

    fn perform(&mut self, action: Action) -> Option<String> {
        let write = match &action {
            Action::PutReservation(new) if new.spec.is_placeholder() => Some("write a placeholder".to_owned()),
            Action::PutReservation(_) => Some("reserve the bucket".to_owned()),
            Action::Create(_) => Some("create the fleet".to_owned()),
            Action::LabelChild(_) => Some("label the fleet".to_owned()),
            Action::UpdateChildNetwork(_) => Some("update the fleet".to_owned()),
            Action::SetTtl(seconds) => Some(format!("set the TTL to {seconds}")),
            Action::SetSleepAnnotation(Some(_)) => Some("put the fleet to sleep".to_owned()),
            Action::SetSleepAnnotation(None) => Some("wake the fleet".to_owned()),
            Action::CancelSeed(..) => Some("cancel the seed".to_owned()),
            Action::DeleteChild => Some("delete the fleet".to_owned()),
            Action::Delete => Some("delete the preview".to_owned()),
            Action::PublishEvent(event) if !self.event_names.contains(&event.name) => {
                self.event_names.push(event.name.clone());
                Some(format!("Event {}", event.event.reason))
            }
            _ => None,
        };
        let request = if matches!(action, Action::DryRunCreate(_)) { Some("try the fleet") } else { write.as_deref() };
        if request.is_some() && request == self.refused {
            self.state.refusal = Some(Refusal { is_definite: true, message: "no".to_owned() });
            return None;
        }
        match action {
            Action::ReadLive => self.state.is_live = true,
            Action::CheckRouter => self.state.can_wake = Some(self.router_runs),
            Action::SetFinalizers(names) => self.preview().metadata.finalizers = Some(names),
            Action::Annotate(changes) => {
                for (key, value) in changes {
                    annotate(&mut self.preview().metadata, key, value);
                }
            }
            Action::SetTtl(seconds) => self.edit(json!({"ttlSeconds": seconds})),
            Action::PutReservation(new) => self.state.note_reservation(new.into()),
            Action::DryRunCreate(_) => self.state.passed_dry_run = true,
            Action::Create(child) => self.state.child = Some(Arc::from(child)),
            Action::UpdateChildNetwork(mut child) => {
                child.metadata.generation = Some(child.metadata.generation.unwrap_or(1) + 1);
                self.state.child = Some(Arc::from(child));
            }
            Action::LabelChild(labels) => self.child().metadata.labels.get_or_insert_default().extend(labels),
            Action::SetSleepAnnotation(since) => annotate(&mut self.child().metadata, SLEEPING, since),
            Action::CancelSeed(mut stored, status) => {
                Arc::make_mut(&mut stored).status = Some(*status);
                self.state.reservations.insert(stored.metadata.name.clone().unwrap(), stored);
            }
            Action::DeleteChild => self.child().metadata.deletion_timestamp = Some(self.time()),
            Action::Delete => self.delete(),
            Action::PublishEvent(event) => self.state.published_events.push(event.name),
        }
        write
    }

    pub fn preview(&mut self) -> &mut CelldPreview {
        Arc::make_mut(&mut self.state.preview)
    }

    pub fn parent(&mut self) -> &mut CelldFleet {
        Arc::make_mut(self.state.related.parent.as_mut().unwrap())
    }

    pub fn child(&mut self) -> &mut CelldFleet {
        Arc::make_mut(self.state.child.as_mut().unwrap())
    }

    /// Merges this into the preview's spec.
    pub fn edit(&mut self, spec: Value) {
        let preview = self.preview();
        preview.spec = serde_json::from_value(merged(json!(preview.spec), spec)).unwrap();
    }

    /// Merges this into the parent's pool.
    pub fn edit_pool(&mut self, pool: Value) {
        let previews = &mut self.parent().spec.previews;
        *previews = serde_json::from_value(merged(json!(previews), pool)).unwrap();
    }

    pub fn set_policy(&mut self, spec: Value) {
        let policy = json!({"metadata": {"name": "default", "namespace": "fleets"}, "spec": spec});
        self.state.related.policy = Some(Arc::new(serde_json::from_value(policy).unwrap()));
    }

    /// Gives the preview's fleet these conditions, each as a type, a status and a reason.
    pub fn report_fleet(&mut self, conditions: &[(&str, &str, &str)]) {
        let generation = self.child().metadata.generation;
        let conditions = conditions.iter().map(|(type_, status, reason)| {
            json!({"type": type_, "status": status, "reason": reason, "message": "", "lastTransitionTime": self.state.now, "observedGeneration": generation})
        });
        let status = json!({"conditions": conditions.collect::<Vec<_>>()});
        self.child().status = serde_json::from_value(status).unwrap();
    }

    pub fn delete(&mut self) {
        self.preview().metadata.deletion_timestamp = Some(self.time());
    }

    pub fn time(&self) -> k8s_openapi::apimachinery::pkg::apis::meta::v1::Time {
        self.state.now.into()
    }

    pub fn wait(&mut self, minutes: u64) {
        self.state.now += Duration::from_mins(minutes);
    }

    /// The phase, and the reason of the condition `Ready`.
    pub fn phase_and_reason(&self) -> String {
        let status = self.state.preview.status.as_ref().unwrap();
        format!("{:?} ({})", status.phase.unwrap(), status.condition("Ready").unwrap().reason)
    }
}

fn annotate(metadata: &mut ObjectMeta, key: &str, value: Option<String>) {
    let annotations = metadata.annotations.get_or_insert_default();
    match value {
        Some(value) => annotations.insert(key.to_owned(), value),
        None => annotations.remove(key),
    };
}
