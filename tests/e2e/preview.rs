//! A helper with which tests create, edit and wait for one preview.

use std::time::Duration;

use anyhow::{Context, ensure};
use celld_testbed::{Api, Cluster, ZONES};
use serde_json::{Value, json};

use crate::{
    clusters::eventually,
    fleet::{FLEETS, Fleet, condition},
    support::{self, merged, text},
};

pub const PREVIEWS: &str = "celldpreviews";
pub const POLICIES: &str = "celldpreviewpolicies";

/// Returns the spec of a parent of one member, with `pool` merged into its pool.
pub fn parent(namespace: &str, pool: Value) -> Value {
    let source = json!({"namespace": namespace, "podLabels": {"app": "proxy"}});
    let base = json!({
        "runtimeImage": support::image('a'),
        "serviceAccountName": "celld",
        "storage": {"bucket": format!("{namespace}-pool"), "region": "us-east-1"},
        "zone": ZONES[0],
        "routing": {"baseDomain": "previews.example.com", "scheme": "http", "source": source, "ingress": {"className": "edge"}},
    });
    merged(single(), json!({"previews": merged(base, pool)}))
}

pub fn single() -> Value {
    json!({"replicas": 1, "placement": {"zones": [ZONES[0]], "azCount": 1}})
}

pub fn manifest(name: &str, spec: Value) -> Value {
    let spec = merged(json!({"fleetRef": {"name": "shop"}, "source": "feature/search"}), spec);
    json!({"apiVersion": "celld.eric.dev/v1alpha1", "kind": "CelldPreview", "metadata": {"name": name}, "spec": spec})
}

pub fn policy(spec: Value) -> Value {
    json!({"apiVersion": "celld.eric.dev/v1alpha1", "kind": "CelldPreviewPolicy", "metadata": {"name": "default"}, "spec": spec})
}

pub struct Preview {
    pub api: Api,
    pub name: String,
    pub uid: String,
    /// The name of the preview's fleet.
    pub child: String,
    /// The preview's first resourceVersion.
    first_version: String,
}

impl Preview {
    pub fn create(api: &Api, name: &str, spec: Value) -> Self {
        Self::of(api, &api.create(PREVIEWS, &manifest(name, spec)).unwrap())
    }

    pub fn of(api: &Api, stored: &Value) -> Self {
        let [name, uid, first_version] =
            ["name", "uid", "resourceVersion"].map(|key| text(&stored["metadata"][key]).to_owned());
        Self { api: api.clone(), child: format!("p-{}", uid.replace('-', "")), name, uid, first_version }
    }

    pub fn get(&self) -> Value {
        self.api.get(PREVIEWS, &self.name).unwrap().unwrap_or_default()
    }

    pub fn edit(&self, spec: Value) {
        self.api.patch(PREVIEWS, &self.name, &json!({"spec": spec})).unwrap();
    }

    /// Waits for the preview's fleet.
    #[track_caller]
    pub fn fleet(&self) -> Fleet {
        let stored = eventually("the preview's fleet", || {
            self.api.get(FLEETS, &self.child)?.with_context(|| self.get().to_string())
        });
        Fleet {
            api: self.api.clone(),
            name: self.child.clone(),
            uid: text(&stored["metadata"]["uid"]).to_owned(),
            workloads: "statefulsets",
        }
    }

    #[track_caller]
    pub fn status_where(&self, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{what} of {}", self.name), || {
            let preview = self.api.get(PREVIEWS, &self.name)?.context("it is gone")?;
            let status = &preview["status"];
            ensure!(status["observedGeneration"] == preview["metadata"]["generation"] && check(status), "{status}");
            Ok(status.clone())
        })
    }

    /// Waits for this phase and reason, and returns the message.
    #[track_caller]
    pub fn is(&self, phase: &str, reason: &str) -> String {
        let status = self
            .status_where(reason, |status| status["phase"] == phase && condition(status, "Ready")["reason"] == reason);
        assert_eq!(condition(&status, "Ready")["status"] == "True", phase == "Ready");
        text(&condition(&status, "Ready")["message"]).to_owned()
    }

    /// Gives the route an address as an ingress controller would, and waits for the phase Ready.
    #[track_caller]
    pub fn ready(&self) -> Value {
        let address = json!({"status": {"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}});
        eventually("the preview's route", || {
            self.api
                .patch("ingresses", &format!("{}-routing/status", self.child), &address)
                .with_context(|| self.get().to_string())
        });
        self.status_where("Ready", |status| status["phase"] == "Ready")
    }

    pub fn age(&self, cluster: &Cluster, hours: u64) {
        cluster.age_preview(&self.api.namespace, &self.name, Duration::from_hours(hours)).unwrap();
    }

    /// Returns each phase that the preview has been in.
    pub fn phases(&self) -> Vec<String> {
        let versions = self.api.history(PREVIEWS, &self.first_version).unwrap();
        let own = versions.iter().filter(|version| version["metadata"]["uid"] == self.uid);
        let mut phases: Vec<_> =
            own.filter_map(|version| Some(version["status"]["phase"].as_str()?.to_owned())).collect();
        phases.dedup();
        phases
    }

    /// Returns the preview's Events in order, each as `controller type reason action`.
    pub fn events(&self) -> Vec<String> {
        let mut events = self.api.list("events").unwrap();
        events.retain(|event| event["regarding"]["uid"] == self.uid);
        events.sort_by_key(|event| text(&event["eventTime"]).to_owned());
        let summarize =
            |event: &Value| ["reportingController", "type", "reason", "action"].map(|key| text(&event[key])).join(" ");
        events.iter().map(|event| summarize(event).replace("celld.eric.dev/", "")).collect()
    }

    #[track_caller]
    pub fn delete(&self) {
        self.api.delete(PREVIEWS, &self.name).unwrap();
        self.gone();
    }

    #[track_caller]
    pub fn gone(&self) {
        eventually("the preview to go", || {
            ensure!(self.get().is_null() && self.api.get(FLEETS, &self.child)?.is_none(), "{}", self.get()["status"]);
            Ok(())
        });
    }
}
