//! A run executes one schedule in its own namespace, from the creation of its fleet to the fleet's deletion.

use std::{
    cell::Cell,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use celld_testbed::{Api, ApiError, STORAGE_CLASS};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    audit_log::Entry,
    checker::{self, FOREIGN_LABEL, StorageRecord},
    environment::{self, Environment, WORKER_LABEL},
    fault::{FaultInjector, FaultState},
    schedule::{EXHAUSTIVE_SCRIPT_WRITES, Layout, Schedule, Step},
};

pub const FLEETS: &str = "celldfleets";
pub const CLAIMS: &str = "persistentvolumeclaims";
pub const FLEET_NAME: &str = "shop";
/// A second fleet with this name asks for the same bucket. A foreign Service has the name too.
pub const CONFLICTING_FLEET: &str = "conflicting";
pub const FOREIGN_CLAIM: &str = "data-shop-19";
/// A wait must outlast a silent watch, which the operator notices after 205 seconds.
const WAIT_TIMEOUT: Duration = Duration::from_mins(7);
/// At the end of a run, the operator must make no API write for this long, which is longer than its polling intervals.
const IDLE_PERIOD: Duration = Duration::from_secs(11);
/// A status can be written late, with the next sample or a new message. API writes that never stop fail every attempt.
const IDLE_ATTEMPTS: usize = 6;
/// The client writes to each bucket this often.
const WRITE_INTERVAL: Duration = Duration::from_millis(50);

pub struct Run<'a> {
    pub environment: &'a Arc<Environment>,
    pub worker: usize,
    pub schedule: &'a Schedule,
    pub api: Api,
    pub fault_state: Arc<Mutex<FaultState>>,
    /// Steps put this number into edits, bucket names and plugin settings, so that each differs from the last.
    pub step_number: Cell<u32>,
    pub storage: Arc<Mutex<StorageRecord>>,
}

pub fn image(registry: &str) -> String {
    format!("{registry}.example.com/celld@sha256:{}", "a".repeat(64))
}

/// Returns an image with a tag. The stand-in records it if members with different tags overlap.
pub fn image_of_version(version: &str, digit: char) -> String {
    format!("registry.example.com/celld:{version}@sha256:{}", digit.to_string().repeat(64))
}

/// Returns an error with this message unless the condition is true.
pub fn require(condition: bool, message: &str) -> Result<()> {
    ensure!(condition, "{message}");
    Ok(())
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}

impl<'a> Run<'a> {
    pub fn new(environment: &'a Arc<Environment>, worker: usize, schedule: &'a Schedule) -> Self {
        let suffix = if schedule.fault.is_some() { "f" } else { "c" };
        let api = environment.cluster.api(&format!("run-{}{suffix}", schedule.seed));
        Self {
            environment,
            worker,
            schedule,
            api,
            fault_state: Arc::default(),
            step_number: Cell::new(0),
            storage: Arc::default(),
        }
    }

    /// Returns the verb and the resource of the API write at which the fault was injected.
    pub fn injected_at(&self) -> Option<String> {
        self.fault_state.lock().injected_at.clone()
    }

    /// Returns the number of writes that the run's fleets have acknowledged.
    pub fn acknowledged_writes(&self) -> u64 {
        let nodes = &self.environment.cluster.nodes;
        self.storage.lock().buckets.iter().map(|bucket| nodes.bucket(bucket).acknowledged).sum()
    }

    /// Executes the schedule, and returns the final state of the namespace.
    pub fn execute(&self) -> Result<Value> {
        let proxy = &self.environment.proxy;
        let namespace = &self.api.namespace;
        let mut injector = FaultInjector::new(self.environment, namespace, self.schedule, &self.fault_state);
        proxy.set_interceptor(namespace, Some(Box::new(move |call| injector.intercept(call))));
        let final_state = self.while_writing(|| self.run_script());
        proxy.set_interceptor(namespace, None);
        if final_state.is_err() {
            self.fault_state.lock().delayed_pod_deletes = None;
            let _ = self.api.delete("namespaces", namespace);
            self.restore_nodes();
        }
        self.environment.audit_log.remove_entries(namespace);
        self.environment.set_toleration(self.worker, 0)?;
        final_state
    }

    /// Calls `work` while a client writes to each of the run's buckets.
    fn while_writing<T>(&self, work: impl FnOnce() -> T) -> T {
        let (stop_sender, stop_receiver) = mpsc::channel::<()>();
        let nodes = self.environment.cluster.nodes.clone();
        let storage = self.storage.clone();
        thread::spawn(move || {
            while stop_receiver.recv_timeout(WRITE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                for bucket in &storage.lock().buckets {
                    nodes.write(bucket);
                }
            }
        });
        let result = work();
        drop(stop_sender);
        result
    }

    fn run_script(&self) -> Result<Value> {
        self.set_up_namespace()?;
        self.create_fleet(FLEET_NAME, 0)?;
        self.wait_until_provisioned()?;
        for step in &self.schedule.script.steps {
            self.run_step(*step).and_then(|()| self.check()).with_context(|| format!("in {step:?}"))?;
        }
        self.wait_for_hooks()?;
        self.wait_until_idle().context("the operator's API writes do not stop")?;

        let has_fleet = !self.schedule.script.steps.iter().any(|step| step.is_last());
        let mut final_state = self.wait_for("the final state", || {
            if !has_fleet {
                return self.state();
            }
            // Another run's fault may change the fleet while the state is being read.
            let fleet = self.fleet_with_reason(FLEET_NAME, "Provisioned")?;
            let state = self.state()?;
            ensure!(self.fleet_with_reason(FLEET_NAME, "Provisioned")? == fleet, "the fleet has changed meanwhile");
            Ok(state)
        })?;
        if has_fleet {
            self.delete_fleet(FLEET_NAME)?;
            let mut after_deletion = self.wait_for("the state after the deletion", || self.state())?;
            // An operator that misses how a member stopped keeps the claims, so they may stay after any fault.
            let claims = after_deletion["objects"]["claims"].take();
            if self.schedule.fault.is_none() {
                ensure!(claims == json!([FOREIGN_CLAIM]), "the deletion left the claims {claims}");
            }
            final_state["afterDeletion"] = after_deletion;
        }

        self.wait_for_hooks()?;
        if let Some(error) = self.fault_state.lock().error.clone() {
            bail!(error);
        }
        if self.schedule.has_exhaustive_script() && self.schedule.fault.is_none() {
            let writes = self.fault_state.lock().api_writes;
            ensure!(
                writes <= EXHAUSTIVE_SCRIPT_WRITES,
                "the exhaustive script now has {writes} API writes, and the kills reach only {EXHAUSTIVE_SCRIPT_WRITES}"
            );
        }
        ensure!(self.acknowledged_writes() > 0, "no write was acknowledged, so none could be lost");
        self.check()?;
        Ok(final_state)
    }

    fn wait_for_hooks(&self) -> Result<()> {
        self.wait_for("the fault to be over", || {
            require(self.fault_state.lock().running_hooks == 0, "a hook is running")
        })
    }

    fn wait_until_idle(&self) -> Result<()> {
        for _ in 1..IDLE_ATTEMPTS {
            if self.check_idle().is_ok() {
                return Ok(());
            }
        }
        self.check_idle()
    }

    /// Sleeps for [`IDLE_PERIOD`], and fails if the operator has made an API write in this namespace meanwhile.
    fn check_idle(&self) -> Result<()> {
        let start_time = jiff::Timestamp::now();
        let start_instant = Instant::now();
        thread::sleep(IDLE_PERIOD);
        let may_write_status = *self.environment.operator_changed_at.lock() + IDLE_PERIOD > start_instant;
        self.environment.audit_log.with_entries(&self.api.namespace, |entries| {
            for entry in entries {
                let is_allowed = may_write_status && entry.resource == FLEETS;
                if entry.is_by_operator && entry.time > start_time && !is_allowed {
                    bail!("{} {} {}", entry.verb, entry.resource, entry.name);
                }
            }
            Ok(())
        })?
    }

    pub fn check(&self) -> Result<()> {
        let check = |entries: &[Entry]| checker::check(entries, &self.storage.lock(), &self.environment.cluster.nodes);
        self.environment.audit_log.with_entries(&self.api.namespace, check)?
    }

    /// Returns the volumes of all the claims that the namespace has had.
    pub fn all_disks(&self) -> Result<Vec<String>> {
        self.environment
            .audit_log
            .with_entries(&self.api.namespace, |entries| checker::disks(entries).map(|(_, disk)| disk).collect())
    }

    /// Creates the namespace, its RBAC, and foreign objects whose names look like those of a fleet's objects.
    fn set_up_namespace(&self) -> Result<()> {
        let namespace = &self.api.namespace;
        let foreign = |name: &str| json!({"name": name, "labels": {FOREIGN_LABEL: "yes"}});
        let claim = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": STORAGE_CLASS, "resources": {"requests": {"storage": "1Gi"}}});
        self.create_object("namespaces", &json!({"metadata": {"name": namespace}}))?;
        self.create_object("serviceaccounts", &json!({"metadata": {"name": "celld"}}))?;
        self.create_object(CLAIMS, &json!({"metadata": foreign(FOREIGN_CLAIM), "spec": claim}))?;
        self.create_object(
            "services",
            &json!({"metadata": foreign(CONFLICTING_FLEET), "spec": {"clusterIP": "None", "ports": [{"port": 80}]}}),
        )?;
        for object in &self.environment.fleet_rbac {
            let resource = format!("{}s", text(&object["kind"]).to_lowercase());
            self.create_object(
                &resource,
                &serde_json::from_str(&object.to_string().replace("placeholder", namespace))?,
            )?;
        }
        Ok(())
    }

    pub fn create_fleet(&self, name: &str, bucket_number: u32) -> Result<()> {
        let region = environment::region(self.worker);
        let bucket = format!("{}-{bucket_number}", self.api.namespace);
        let url = format!("s3://{bucket}");
        if !self.storage.lock().buckets.contains(&url) {
            self.storage.lock().buckets.push(url);
        }
        let mode = if self.schedule.script.steps.contains(&Step::ZoneOutage) { "Strict" } else { "Relaxed" };
        let is_upgraded = self.schedule.script.steps.contains(&Step::StopAll);
        let mut spec = json!({
            "profile": "Bucket",
            "runtimeImage": if is_upgraded { image_of_version("0.4.1", 'a') } else { image("registry") },
            "serviceAccountName": "celld",
            "storage": {"bucket": bucket, "region": region},
            "placement": {"zones": [format!("{region}a"), format!("{region}b")], "azCount": 2, "mode": mode},
            // On a busy machine, the simulated nodes can take longer to stop a Pod than the default allows a clean stop.
            "lifecycle": {"shutdownSeconds": 110, "terminationGraceSeconds": 120},
        });
        let layout = match self.schedule.script.layout {
            Layout::Deployment => json!({}),
            Layout::Ordered => json!({"bucketWorkload": "Ordered"}),
            Layout::Persistent => json!({"profile": "PersistentFleet", "storage": {"storageClassName": STORAGE_CLASS}}),
        };
        celld_sdk::testing::merge(&mut spec, layout);
        let metadata = json!({"name": name, "labels": {WORKER_LABEL: environment::worker_name(self.worker)}});
        self.create_object(
            FLEETS,
            &json!({"apiVersion": "celld.eric.dev/v1alpha1", "kind": "CelldFleet", "metadata": metadata, "spec": spec}),
        )
    }

    pub fn delete_fleet(&self, name: &str) -> Result<()> {
        if name == FLEET_NAME {
            let disks = self.all_disks()?;
            self.storage.lock().disks_of_deleted_fleets.extend(disks);
        }
        self.wait_for("the fleet to be deleted", || {
            let Some(fleet) = self.api.get(FLEETS, name)? else { return Ok(()) };
            if fleet["metadata"].get("deletionTimestamp").is_none() {
                self.api.delete(FLEETS, name)?;
            }
            Err(anyhow!("{}", condition(&fleet, "Ready")))
        })
    }

    /// Waits until the members, the workload and the status all agree with the spec.
    pub fn wait_until_provisioned(&self) -> Result<()> {
        self.wait_for("the fleet to be provisioned", || {
            let fleet = self.fleet_with_reason(FLEET_NAME, "Provisioned")?;
            let count = &fleet["spec"]["replicas"];
            let status = &fleet["status"];
            ensure!(
                status["readyReplicas"] == *count
                    && status["replicas"] == *count
                    && status["rollout"]["state"] == "Current",
                "{status}"
            );
            let pods = self.api.list("pods")?;
            let workload = self.workload()?;
            let is_ready = |pod: &Value| {
                condition(pod, "Ready")["status"] == "True"
                    && pod["metadata"]["finalizers"].is_null()
                    && pod["metadata"]["deletionTimestamp"].is_null()
            };
            ensure!(pods.len() == *count && pods.iter().all(is_ready), "not every member is Ready");
            let workload_status = &workload["status"];
            let is_rolled_out = workload_status["updatedReplicas"] == *count
                && workload_status["currentRevision"] == workload_status["updateRevision"];
            ensure!(
                is_rolled_out && workload_status["observedGeneration"] == workload["metadata"]["generation"],
                "{workload_status}"
            );
            Ok(())
        })
    }

    /// Returns the fleet if its Ready condition is current and has this reason.
    pub fn fleet_with_reason(&self, name: &str, reason: &str) -> Result<Value> {
        let fleet = self.get(FLEETS, name)?;
        let ready = condition(&fleet, "Ready");
        ensure!(ready["observedGeneration"] == fleet["metadata"]["generation"] && ready["reason"] == reason, "{ready}");
        Ok(fleet)
    }

    pub fn workload(&self) -> Result<Value> {
        self.get(
            if self.schedule.script.layout == Layout::Deployment { "deployments" } else { "statefulsets" },
            FLEET_NAME,
        )
    }

    pub fn get(&self, resource: &str, name: &str) -> Result<Value> {
        self.api.get(resource, name)?.with_context(|| format!("there is no {name} among the {resource}"))
    }

    /// Calls `probe` until it succeeds. Every request goes through here, because the API server may be restarting.
    pub fn wait_for<T>(&self, what: &str, mut probe: impl FnMut() -> Result<T>) -> Result<T> {
        let start = Instant::now();
        loop {
            match probe() {
                Err(_) if start.elapsed() < WAIT_TIMEOUT => thread::sleep(Duration::from_secs(1)),
                result => return result.with_context(|| format!("gave up waiting for {what}")),
            }
            // A violation may be the reason for a long wait, and is more useful to report than a timeout.
            if start.elapsed() > Duration::from_secs(20) {
                self.check()?;
            }
        }
    }

    pub fn create_object(&self, resource: &str, object: &Value) -> Result<()> {
        self.wait_for(resource, || match self.api.create(resource, object) {
            Err(ApiError::Api(status)) if status.code == 409 => Ok(()),
            Err(error) => Err(error.into()),
            Ok(_) => Ok(()),
        })
    }

    /// Returns everything that must be the same with and without a fault. Placeholders replace this run's names and UIDs.
    fn state(&self) -> Result<Value> {
        let mut state = json!({});
        let children = ["statefulsets", "deployments", "services", "networkpolicies", "poddisruptionbudgets"];
        for resource in children.into_iter().chain(["ingresses", "httproutes", FLEETS]) {
            for mut object in self.api.list(resource)? {
                if let Some(spec) = object["spec"].as_object_mut() {
                    spec.retain(|key, _| !key.starts_with("clusterIP"));
                }
                let conditions =
                    ["Ready", "Blocked", "PolicyReady"].map(|kind| condition(&object, kind)["status"].clone());
                state[resource][text(&object["metadata"]["name"])] =
                    json!([object["spec"], object["metadata"]["finalizers"], conditions]);
            }
        }
        let claims = self.api.list(CLAIMS)?;
        state["claims"] = claims.iter().map(|claim| claim["metadata"]["name"].clone()).collect();
        state["claimsEverCreated"] = self.all_disks()?.len().into();
        let mut serialized = state
            .to_string()
            .replace(&self.api.namespace, "NAMESPACE")
            .replace(&environment::region(self.worker), "REGION");
        // An orphaning delete leaves objects that still have the fleet's UID.
        if let Some(policy) = self.api.get("networkpolicies", FLEET_NAME)? {
            serialized =
                serialized.replace(text(&policy["metadata"]["labels"][celld_sdk::api::names::FLEET_UID]), "UID");
        }
        if let Some(fleet) = self.api.get(FLEETS, FLEET_NAME)? {
            serialized = serialized
                .replace(text(&fleet["metadata"]["uid"]), "UID")
                .replace(text(&fleet["status"]["reservation"]), "RESERVATION");
        }
        Ok(json!({"objects": serde_json::from_str::<Value>(&serialized)?}))
    }
}
