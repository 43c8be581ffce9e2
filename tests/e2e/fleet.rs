//! A helper with which tests create, edit and wait for one fleet.

use anyhow::{Context, ensure};
use celld_testbed::Api;
use serde_json::{Value, json};

use crate::{
    clusters::eventually,
    support::{self, items, text},
};

pub const FLEETS: &str = "celldfleets";
pub const CLAIMS: &str = "persistentvolumeclaims";
pub const UID_LABEL: &str = "celld.eric.dev/fleet-uid";

pub struct Fleet {
    pub api: Api,
    pub name: String,
    pub uid: String,
    /// The resource of the fleet's workload.
    pub workloads: &'static str,
}

impl Fleet {
    pub fn create(api: &Api, name: &str, spec: Value) -> Self {
        Self::from_manifest(api, &support::fleet(&api.namespace, name, spec))
    }

    pub fn from_manifest(api: &Api, manifest: &Value) -> Self {
        let stored = api.create(FLEETS, manifest).unwrap();
        let is_deployment = stored["spec"]["profile"] == "Bucket" && stored["spec"]["bucketWorkload"] == "Deployment";
        let [name, uid] = ["name", "uid"].map(|key| text(&stored["metadata"][key]).to_owned());
        Self { api: api.clone(), name, uid, workloads: if is_deployment { "deployments" } else { "statefulsets" } }
    }

    /// Creates a fleet and waits until it is provisioned.
    #[track_caller]
    pub fn running(api: &Api, name: &str, spec: Value) -> Self {
        let fleet = Self::create(api, name, spec);
        fleet.settled();
        fleet
    }

    pub fn get(&self) -> Value {
        self.child(FLEETS)
    }

    /// Returns the object of this resource that has the fleet's name.
    pub fn child(&self, resource: &str) -> Value {
        self.api.get(resource, &self.name).unwrap().unwrap_or_default()
    }

    pub fn workload(&self) -> Value {
        self.child(self.workloads)
    }

    /// Applies a merge patch to the fleet's spec.
    pub fn edit(&self, spec: Value) {
        self.api.patch(FLEETS, &self.name, &json!({"spec": spec})).unwrap();
    }

    pub fn patch_metadata(&self, metadata: Value) {
        self.api.patch(FLEETS, &self.name, &json!({"metadata": metadata})).unwrap();
    }

    /// Changes which of the shared operator's plugins serves the fleet.
    pub fn use_plugin(&self, name: Option<&str>) {
        self.patch_metadata(json!({"labels": {"plugin": name}}));
    }

    pub fn scale(&self, replicas: u32) {
        self.api.patch(FLEETS, &format!("{}/scale", self.name), &json!({"spec": {"replicas": replicas}})).unwrap();
    }

    /// Returns the objects of this resource that have the fleet's label.
    pub fn owned(&self, resource: &str) -> Vec<Value> {
        self.api
            .list(resource)
            .unwrap()
            .into_iter()
            .filter(|object| object["metadata"]["labels"][UID_LABEL] == self.uid)
            .collect()
    }

    pub fn uids(&self, resource: &str) -> Vec<Value> {
        self.owned(resource).iter().map(|object| object["metadata"]["uid"].clone()).collect()
    }

    /// Waits for a status of the current generation that passes a check.
    #[track_caller]
    pub fn status_where(&self, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{what} of {}/{}", self.api.namespace, self.name), || {
            let fleet = self.api.get(FLEETS, &self.name)?.context("it is gone")?;
            let status = &fleet["status"];
            ensure!(status["observedGeneration"] == fleet["metadata"]["generation"] && check(status), "{status}");
            Ok(status.clone())
        })
    }

    /// Waits until the `Blocked` condition has this reason, and returns the condition's message.
    #[track_caller]
    pub fn wait_for_reason(&self, reason: &str) -> String {
        let status = self.status_where(reason, |status| condition(status, "Blocked")["reason"] == reason);
        text(&condition(&status, "Blocked")["message"]).to_owned()
    }

    /// Waits until the fleet is provisioned and has no Pod but its Ready members.
    #[track_caller]
    pub fn settled(&self) -> Value {
        self.status_where("Provisioned", |status| {
            condition(status, "Ready")["reason"] == "Provisioned" && has_only_ready_members(status)
        })
    }

    /// Waits for this many Ready members and no other Pod, whatever the reason.
    #[track_caller]
    pub fn has_members(&self, count: u32) -> Value {
        self.status_where(&format!("{count} members"), |status| {
            status["readyReplicas"] == count && has_only_ready_members(status)
        })
    }

    /// Returns the fleet's Events in order, each as `Type Reason`.
    pub fn events(&self) -> Vec<String> {
        let events = self.api.list("events").unwrap().into_iter().filter(|event| event["regarding"]["uid"] == self.uid);
        events.map(|event| format!("{} {}", text(&event["type"]), text(&event["reason"]))).collect()
    }

    /// Waits for an Event, written as `Type Reason`.
    #[track_caller]
    pub fn has_event(&self, event: &str) {
        eventually(event, || {
            ensure!(self.events().iter().any(|seen| seen == event), "{:?}", self.events());
            Ok(())
        });
    }

    /// Deletes the fleet, and waits until it no longer exists.
    #[track_caller]
    pub fn delete(&self) {
        self.api.delete(FLEETS, &self.name).unwrap();
        self.gone();
    }

    /// Waits until the fleet no longer exists.
    #[track_caller]
    pub fn gone(&self) {
        eventually("the fleet to go", || {
            ensure!(self.get().is_null(), "{}", self.get()["status"]);
            Ok(())
        });
    }
}

pub fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    items(&status["conditions"]).iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// Returns the types of the conditions that are True. `ApplicationConverged` is left out, because it follows its own
/// polls.
pub fn true_conditions(status: &Value) -> Vec<&str> {
    items(&status["conditions"])
        .iter()
        .filter(|condition| condition["status"] == "True" && condition["type"] != "ApplicationConverged")
        .map(|condition| text(&condition["type"]))
        .collect()
}

fn has_only_ready_members(status: &Value) -> bool {
    status["replicas"] == status["readyReplicas"] && status["replicas"] == status["appliedReplicas"]
}
