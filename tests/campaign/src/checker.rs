//! The promises, held against the audit log. This shares no code with the operator's guard.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::ledger::Entry;

/// The fleet annotation in which a run notes how many seconds it has skipped, before it skips them.
pub const SKIPPED: &str = "campaign/skipped";
/// The label of objects that are not the operator's.
pub const FOREIGN: &str = "campaign-foreign";
const FLEET_UID: &str = "celld.eric.dev/fleet-uid";
/// The operator goes by timestamps in whole seconds, which are set a moment before the log's.
const SLACK: i64 = 30;

struct Pod {
    name: String,
    fleet: String,
    is_ready: bool,
    /// When that last changed.
    since: i64,
    terminating_since: Option<i64>,
    is_running: bool,
}

/// The namespace, as far as the log has come.
#[derive(Default)]
struct World<'a> {
    now: i64,
    skipped: i64,
    /// These three by UID.
    fleets: HashMap<&'a str, &'a Value>,
    pods: HashMap<&'a str, Pod>,
    claims: HashMap<&'a str, &'a Value>,
    is_being_emptied: bool,
    /// The count on each fleet's workload.
    counts: HashMap<&'a str, i64>,
    /// The fleet that each bucket is reserved for.
    owners: HashMap<&'a str, &'a str>,
    foreign: HashSet<(&'a str, &'a str)>,
}

pub fn check(entries: &[Entry]) -> Result<()> {
    let mut world = World::default();
    for entry in entries {
        world.now = entry.at.as_second() + world.skipped;
        if entry.is_operators {
            world.judge(entry).with_context(|| {
                format!("the operator's {} of {} {} at {}", entry.verb, entry.resource, entry.name, entry.at)
            })?;
        }
        world.note(entry);
    }
    Ok(())
}

pub fn same_ending(reference: &Value, ending: &Value) -> Result<()> {
    for (key, value) in reference.as_object().into_iter().flatten() {
        same_ending(value, &ending[key.as_str()]).context(key.clone())?;
    }
    ensure!(reference == ending, "it ends as {ending}, and with no fault as {reference}");
    Ok(())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl<'a> World<'a> {
    fn judge(&self, entry: &'a Entry) -> Result<()> {
        ensure!(!self.foreign.contains(&(entry.resource.as_str(), entry.name.as_str())), "it touched a foreign object");
        let (object, metadata) = (&entry.object, &entry.object["metadata"]);
        let fleet = text(&metadata["labels"][FLEET_UID]);
        match (entry.verb.as_str(), entry.resource.as_str()) {
            ("delete", "persistentvolumeclaims") if self.is_deleted(fleet) => {
                ensure!(!self.pods.values().any(|pod| pod.fleet == fleet && pod.is_running), "a member still ran");
            }
            ("delete", "persistentvolumeclaims") => self.may_replace(fleet, entry.name.trim_start_matches("data-"))?,
            ("delete", "pods") => {
                let pod = self.pods.get(text(&metadata["uid"])).context("the log has no such Pod")?;
                if metadata["finalizers"].to_string().contains("replacing-disk") {
                    self.may_replace(fleet, &entry.name)?;
                } else if let Some(since) = pod.terminating_since {
                    ensure!(self.now - since >= 120, "it forced a Pod out that had not had its time");
                } else {
                    ensure!(
                        !pod.is_ready || self.others_are_ready(fleet, &entry.name, 0),
                        "it took a second member down"
                    );
                }
            }
            ("delete", "statefulsets" | "deployments") => {
                ensure!(self.is_deleted(fleet), "the fleet was not being deleted");
            }
            ("create" | "update", "statefulsets" | "deployments") => {
                let (spec, bucket) =
                    (&object["spec"], self.fleets.get(fleet).map(|it| text(&it["spec"]["storage"]["bucket"])));
                ensure!(
                    bucket.and_then(|bucket| self.owners.get(bucket)) == Some(&fleet),
                    "it gave a bucket a second owner"
                );
                let strategy = spec.get("updateStrategy").unwrap_or(&spec["strategy"]);
                let at_once = strategy["rollingUpdate"]["maxUnavailable"].as_i64().unwrap_or(1);
                ensure!(strategy["type"] == "RollingUpdate" && at_once == 1, "it would roll two members at once");
                let removed =
                    self.counts.get(fleet).map_or(0, |count| count - spec["replicas"].as_i64().unwrap_or_default());
                let is_whole = self.ready(fleet, "", 0) >= self.counts.get(fleet).copied().unwrap_or_default();
                ensure!(removed <= 0 || removed == 1 && is_whole, "it took a second member down");
            }
            _ => {}
        }
        Ok(())
    }

    fn may_replace(&self, fleet: &str, member: &str) -> Result<()> {
        let is_own = |claim: &&&Value| {
            claim["metadata"]["name"] == format!("data-{member}") && claim["metadata"]["labels"][FLEET_UID] == fleet
        };
        let claim =
            self.claims.values().filter(is_own).find(|claim| claim["metadata"].get("deletionTimestamp").is_none());
        if claim.context("the member had no claim")?["status"]["phase"] == "Lost" {
            return Ok(());
        }
        let pod = self.pods.values().filter(|pod| pod.fleet == fleet && pod.name == member).max_by_key(|pod| pod.since);
        ensure!(
            pod.is_some_and(|pod| !pod.is_ready && self.now - pod.since + SLACK >= 600),
            "the member had not been down for ten minutes"
        );
        ensure!(
            self.counts.get(fleet) > Some(&1) && self.others_are_ready(fleet, member, 300 - SLACK),
            "not every other member had been Ready for five minutes"
        );
        let is_held = self
            .fleets
            .get(fleet)
            .is_some_and(|it| it["metadata"]["annotations"].get("celld.eric.dev/hold-disks").is_some());
        ensure!(!is_held, "the fleet's disks were held");
        Ok(())
    }

    fn is_deleted(&self, fleet: &str) -> bool {
        self.is_being_emptied
            || self.fleets.get(fleet).is_some_and(|it| it["metadata"].get("deletionTimestamp").is_some())
    }

    fn others_are_ready(&self, fleet: &str, member: &str, seconds: i64) -> bool {
        self.counts.get(fleet).is_some_and(|count| self.ready(fleet, member, seconds) >= count - 1)
    }

    /// How many members but one have been Ready for so long.
    fn ready(&self, fleet: &str, except: &str, seconds: i64) -> i64 {
        let standing = self
            .pods
            .values()
            .filter(|pod| pod.fleet == fleet && pod.name != except && pod.terminating_since.is_none());
        standing.map(|pod| i64::from(pod.is_ready && (seconds == 0 || self.now - pod.since >= seconds))).sum()
    }

    fn note(&mut self, entry: &'a Entry) {
        let (object, metadata) = (&entry.object, &entry.object["metadata"]);
        let (uid, fleet) = (text(&metadata["uid"]), text(&metadata["labels"][FLEET_UID]));
        if metadata["labels"].get(FOREIGN).is_some() {
            self.foreign.insert((&entry.resource, &entry.name));
        }
        self.is_being_emptied |= entry.verb == "deletecollection";
        match entry.resource.as_str() {
            _ if uid.is_empty() => {}
            "celldfleets" => {
                self.skipped = self.skipped.max(text(&metadata["annotations"][SKIPPED]).parse().unwrap_or_default());
                self.fleets.insert(uid, object);
            }
            "celldstoragereservations" => {
                self.owners.entry(text(&object["spec"]["bucket"])).or_insert(text(&object["spec"]["fleetUID"]));
            }
            "statefulsets" | "deployments" => {
                self.counts.insert(fleet, object["spec"]["replicas"].as_i64().unwrap_or_default());
            }
            "persistentvolumeclaims" => drop(self.claims.insert(uid, object)),
            "pods" => {
                let now = self.now;
                let new = || Pod {
                    name: entry.name.clone(),
                    fleet: fleet.to_owned(),
                    is_ready: false,
                    since: now,
                    terminating_since: None,
                    is_running: false,
                };
                let pod = self.pods.entry(uid).or_insert_with(new);
                let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
                let is_ready = conditions.any(|it| it["type"] == "Ready" && it["status"] == "True");
                if is_ready != pod.is_ready {
                    (pod.is_ready, pod.since) = (is_ready, now);
                }
                if entry.verb == "delete" || metadata.get("deletionTimestamp").is_some() {
                    pod.terminating_since.get_or_insert(now);
                }
                pod.is_running = object["status"]["phase"] == "Running" && metadata["deletionGracePeriodSeconds"] != 0;
            }
            _ => {}
        }
    }
}
