//! This check searches the audit log for a Ready member that was taken down while another member was down.
//!
//! A delete counts whether the operator sent it or the StatefulSet controller did, since that controller deletes a
//! Pod only because of a template or a replica count that the operator wrote. A member that has never been Ready since it was
//! added is not down, but joining.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{
    audit_log::Entry,
    run::{FLEET_NAME, condition, text},
};

const FLEET_UID: &str = "celld.eric.dev/fleet-uid";

#[derive(Default)]
struct Fleet<'a> {
    is_deleted: bool,
    /// This is true while the fleet has `maintenance.stopped` or the upgrade strategy `StopAll`.
    may_stop: bool,
    /// This is `spec.replicas` of the fleet's workload.
    replicas: i64,
    /// This maps the UID of each Pod that is Ready and not terminating to the Pod's name.
    ready: HashMap<&'a str, &'a str>,
    /// The members with these ordinals have been Ready since they were added.
    joined: HashSet<i64>,
}

pub fn check(entries: &[Entry]) -> Result<()> {
    let mut fleets = HashMap::<&str, Fleet<'_>>::new();
    for entry in entries {
        if entry.verb == "deletecollection" {
            // The namespace is being deleted, and everything in it stops.
            return Ok(());
        }
        let metadata = &entry.object["metadata"];
        let uid = if entry.resource == "celldfleets" { &metadata["uid"] } else { &metadata["labels"][FLEET_UID] };
        let fleet = fleets.entry(text(uid)).or_default();
        if !fleet.is_deleted {
            fleet.check_entry(entry).with_context(|| {
                let author = if entry.is_by_operator { "the operator" } else { "the StatefulSet controller" };
                format!("{author}'s {} of {} {} at {}", entry.verb, entry.resource, entry.name, entry.time)
            })?;
        }
        fleet.apply_entry(entry);
    }
    Ok(())
}

fn ordinal(pod: &str) -> Option<i64> {
    pod.strip_prefix(FLEET_NAME)?.strip_prefix('-')?.parse().ok()
}

fn replicas(workload: &Value) -> i64 {
    workload["spec"]["replicas"].as_i64().unwrap_or_default()
}

impl<'a> Fleet<'a> {
    fn check_entry(&self, entry: &Entry) -> Result<()> {
        match (entry.verb.as_str(), entry.resource.as_str()) {
            ("delete", "pods") if entry.is_by_operator || entry.is_by_stateful_set_controller => {
                let was_ready = self.ready.contains_key(text(&entry.object["metadata"]["uid"]));
                let is_down = |member: &&i64| self.ready.values().all(|name| ordinal(name) != Some(**member));
                if let Some(other) = self.joined.iter().find(is_down) {
                    ensure!(!was_ready, "it took a second member down, while member {other} was down");
                }
            }
            ("delete", "statefulsets" | "deployments") => {
                ensure!(!entry.is_by_operator, "it stopped every member of a fleet that was not being deleted");
            }
            ("update", "statefulsets" | "deployments") if entry.is_by_operator => {
                let count = replicas(&entry.object);
                ensure!(
                    self.replicas - count <= 1 || self.may_stop && count == 0,
                    "it removed several members at once"
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn apply_entry(&mut self, entry: &'a Entry) {
        let metadata = &entry.object["metadata"];
        let is_deleted = entry.verb == "delete" || metadata.get("deletionTimestamp").is_some();
        match entry.resource.as_str() {
            "celldfleets" => {
                let maintenance = &entry.object["spec"]["maintenance"];
                self.may_stop = maintenance["stopped"] == true || maintenance["upgradeStrategy"] == "StopAll";
                self.is_deleted |= is_deleted;
            }
            "statefulsets" | "deployments" => {
                self.replicas = replicas(&entry.object);
                self.joined.retain(|member| *member < self.replicas);
            }
            "pods" if condition(&entry.object, "Ready")["status"] == "True" && !is_deleted => {
                self.ready.insert(text(&metadata["uid"]), &entry.name);
                if let Some(member) = ordinal(&entry.name)
                    && member < self.replicas
                {
                    self.joined.insert(member);
                }
            }
            "pods" => {
                self.ready.remove(text(&metadata["uid"]));
            }
            _ => {}
        }
    }
}
