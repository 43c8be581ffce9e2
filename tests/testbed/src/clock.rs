//! Advances time for one namespace.
//!
//! The timestamps of the namespace's objects are moved back in etcd. The time that has been skipped also goes into a
//! file, by which the tests' build of the operator advances its monotonic clock. The released program reads no such
//! file.

use std::{fs, path::Path, time::Duration};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::Value;

use crate::{Cluster, store::Store, wait_for};

/// The variable that names the folder with those files, one for each namespace.
pub const SKIPPED_TIME: &str = "CELLD_TEST_SKIPPED_TIME";

/// Returns how much time has been skipped in a namespace.
fn skipped_time(folder: &Path, namespace: &str) -> Duration {
    let seconds = fs::read_to_string(folder.join(format!("{namespace}.skipped")));
    Duration::from_secs(seconds.ok().and_then(|seconds| seconds.parse().ok()).unwrap_or(0))
}

impl Cluster {
    /// Moves everything that has happened to the Pods and claims of a namespace further into the past by `time`. This
    /// includes what the operator has already observed of them, and its record of the last disk replacement.
    pub fn advance_time(&self, namespace: &str, time: Duration) -> Result<()> {
        let fleets = wait_for("the fleets", || Ok(self.api(namespace).list("celldfleets")?))?;
        let record = "/status/disks/lastReplacement";
        for fleet in fleets.iter().filter(|fleet| fleet.pointer(record).is_some()) {
            let name = fleet["metadata"]["name"].as_str().context("a fleet has no name")?;
            self.edit_stored("celldfleets", namespace, name, |fleet| {
                fleet.pointer_mut(record).into_iter().for_each(|record| move_back(record, time));
            })?;
        }
        self.move_all_back("persistentvolumeclaims", "PersistentVolumeClaim", namespace, time)?;

        // A replacement can begin as soon as the clock has advanced, and a change to its claim would end it. So the
        // claims come before the clock. The Pods come after it, because their changes make the operator look again.
        let total = skipped_time(self.folder(), namespace) + time;
        // The operator must never read half a file.
        let draft = self.folder().join(format!("{namespace}.draft"));
        fs::write(&draft, total.as_secs().to_string())?;
        fs::rename(draft, self.folder().join(format!("{namespace}.skipped")))?;
        self.move_all_back("pods", "Pod", namespace, time)
    }

    fn move_all_back(&self, resource: &str, kind: &str, namespace: &str, time: Duration) -> Result<()> {
        let edit = |object: &mut Value| move_back(object, time);
        let mut names = Vec::new();
        let mut edited = Vec::new();
        for mut object in wait_for(resource, || Ok(self.api(namespace).list(resource)?))? {
            // The items of a list lack these two fields.
            object["apiVersion"] = "v1".into();
            object["kind"] = kind.into();
            edit(&mut object);
            let name = object["metadata"]["name"].as_str().context("an object has no name")?.to_owned();
            edited.push((etcd_key(resource, namespace, &name), object));
            names.push(name);
        }
        // Each request to etcd starts a process, so the objects are edited one by one only if one has just changed.
        if !edited.is_empty() && Store::of(self.folder()).replace(edited).is_err() {
            for name in names {
                self.edit_stored(resource, namespace, &name, edit)?;
            }
        }
        Ok(())
    }

    /// Moves every timestamp of one preview into the past by `time`.
    pub fn age_preview(&self, namespace: &str, name: &str, time: Duration) -> Result<()> {
        self.edit_stored("celldpreviews", namespace, name, |object| move_back(object, time))
    }

    /// Changes an object directly in etcd, as if an older schema had accepted the change.
    pub fn edit_stored(&self, resource: &str, namespace: &str, name: &str, edit: impl Fn(&mut Value)) -> Result<()> {
        wait_for("a write that no other overtakes", || {
            let Some(mut object) = self.api(namespace).get(resource, name)? else { return Ok(()) };
            edit(&mut object);
            Store::of(self.folder()).replace(vec![(etcd_key(resource, namespace, name), object)])
        })
    }
}

/// Returns the key of one of the operator's resources, or of a resource in Kubernetes' core group.
fn etcd_key(resource: &str, namespace: &str, name: &str) -> String {
    let group = if resource.starts_with("celld") { "celld.eric.dev/" } else { "" };
    format!("/registry/{group}{resource}/{namespace}/{name}")
}

fn move_back(value: &mut Value, time: Duration) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| move_back(field, time)),
        Value::Array(items) => items.iter_mut().for_each(|item| move_back(item, time)),
        Value::String(text) => {
            if let Ok(timestamp) = text.parse::<Timestamp>() {
                *text = format!("{:.0}", timestamp - time);
            }
        }
        _ => {}
    }
}
