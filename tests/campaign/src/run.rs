//! One schedule in a namespace of its own, from its fleet's creation to its deletion.

use std::{
    cell::Cell,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use celld_testbed::{Api, ApiError, STORAGE_CLASS};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    checker::{self, FOREIGN, Inventory},
    fault::{self, Wire},
    ledger::Entry,
    schedule::{Layout, Schedule, Step, TOUR_WRITES},
    stage::{self, Stage},
};

pub const FLEETS: &str = "celldfleets";
pub const CLAIMS: &str = "persistentvolumeclaims";
pub const NAME: &str = "shop";
pub const FOREIGN_CLAIM: &str = "data-shop-19";
/// The operator notices a silent watch after 205 seconds.
const PATIENCE: Duration = Duration::from_mins(7);
/// How long there must be no write. It is longer than the operator's polls.
const QUIET: Duration = Duration::from_secs(11);
/// A status may follow late, with the next sample or rewording. Writes that never stop spoil every try.
const QUIET_TRIES: usize = 5;
const WRITE_INTERVAL: Duration = Duration::from_millis(50);

pub struct Run<'a> {
    pub stage: &'a Arc<Stage>,
    pub lane: usize,
    pub schedule: &'a Schedule,
    pub api: Api,
    pub wire: Arc<Mutex<Wire>>,
    /// Counts edits, buckets and swaps, so that each differs from the last.
    pub serial: Cell<u32>,
    pub inventory: Arc<Mutex<Inventory>>,
}

pub fn image(registry: &str) -> String {
    format!("{registry}.example.com/celld@sha256:{}", "a".repeat(64))
}

/// For a probe: fails with `otherwise` unless the condition holds.
pub fn holds(condition: bool, otherwise: &str) -> Result<()> {
    ensure!(condition, "{otherwise}");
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
        .find(|it| it["type"] == kind)
        .unwrap_or(&Value::Null)
}

impl<'a> Run<'a> {
    pub fn new(stage: &'a Arc<Stage>, lane: usize, schedule: &'a Schedule) -> Self {
        let api =
            stage.cluster.api(&format!("run-{}{}", schedule.seed, if schedule.fault.is_some() { "f" } else { "c" }));
        Self { stage, lane, schedule, api, wire: Arc::default(), serial: Cell::new(0), inventory: Arc::default() }
    }

    pub fn struck(&self) -> Option<String> {
        self.wire.lock().struck.clone()
    }

    /// How many writes the run's fleets have acknowledged.
    pub fn acknowledged(&self) -> u64 {
        self.inventory.lock().buckets.iter().map(|bucket| self.stage.cluster.nodes.bucket(bucket).acknowledged).sum()
    }

    /// Gives the state in which the script has left the namespace.
    pub fn play(&self) -> Result<Value> {
        let (proxy, namespace) = (&self.stage.proxy, &self.api.namespace);
        proxy.set_trap(namespace, Some(fault::trap(self.stage, namespace, self.schedule, &self.wire)));
        let ending = self.while_writing(|| self.live());
        proxy.set_trap(namespace, None);
        if ending.is_err() {
            self.wire.lock().held_deletes = None;
            let _ = self.api.delete("namespaces", namespace);
            self.restore_nodes();
        }
        self.stage.ledger.forget(namespace);
        self.stage.set_mark(self.lane, 0).and(ending)
    }

    /// Does the work while a client writes to each of the run's buckets.
    fn while_writing<T>(&self, work: impl FnOnce() -> T) -> T {
        let (working, done) = mpsc::channel::<()>();
        let nodes = self.stage.cluster.nodes.clone();
        let inventory = self.inventory.clone();
        thread::spawn(move || {
            while done.recv_timeout(WRITE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                for bucket in &inventory.lock().buckets {
                    nodes.write(bucket);
                }
            }
        });
        let result = work();
        drop(working);
        result
    }

    fn live(&self) -> Result<Value> {
        self.furnish()?;
        self.create(NAME, 0)?;
        self.settle()?;
        for step in &self.schedule.script.steps {
            self.take(*step).and_then(|()| self.check()).with_context(|| format!("in {step:?}"))?;
        }
        self.until("the fault to be over", || holds(self.wire.lock().busy == 0, "it is not"))?;
        let mut tries = (1..=QUIET_TRIES).map(|_| self.listen());
        tries.find(Result::is_ok).unwrap_or_else(|| self.listen()).context("the writes do not stop")?;
        let has_fleet = !self.schedule.script.steps.iter().any(|step| step.is_last());
        // Another run's fault may strike at this very moment.
        let mut ending = self.until("its state", || {
            let version = || has_fleet.then(|| self.reporting(NAME, "Provisioned")).transpose();
            let (before, state) = (version()?, self.state()?);
            holds(version()? == before, "the fleet has changed meanwhile").map(|()| state)
        })?;
        if has_fleet {
            self.delete(NAME)?;
            let mut remains = self.until("its remains", || self.state())?;
            // An operator that misses how a member stopped keeps the claims, so they may stay after any fault.
            let claims = remains["objects"]["claims"].take();
            let is_undisturbed = self.schedule.fault.is_none();
            ensure!(!is_undisturbed || claims == json!([FOREIGN_CLAIM]), "the deletion left the claims {claims}");
            ending["remains"] = remains;
        }
        self.until("the fault to be over", || holds(self.wire.lock().busy == 0, "it is not"))?;
        self.wire.lock().trouble.clone().map_or(Ok(()), |trouble| Err(anyhow!(trouble)))?;
        let writes = self.wire.lock().writes;
        let is_covered = !self.schedule.is_tour() || self.schedule.fault.is_some() || writes <= TOUR_WRITES;
        ensure!(is_covered, "the tour now has {writes} writes, and the kills reach only {TOUR_WRITES}");
        ensure!(self.acknowledged() > 0, "no write was acknowledged, so none could be lost");
        self.check().map(|()| ending)
    }

    fn listen(&self) -> Result<()> {
        let (since, start) = (jiff::Timestamp::now(), Instant::now());
        thread::sleep(QUIET);
        let is_disturbed = *self.stage.disturbed_at.lock() + QUIET > start;
        let is_noise = |it: &&Entry| it.is_operators && it.at > since && !(is_disturbed && it.resource == FLEETS);
        let noise = |entries: &[Entry]| {
            entries.iter().find(is_noise).map(|it| format!("{} {} {}", it.verb, it.resource, it.name))
        };
        self.stage.ledger.with(&self.api.namespace, noise)?.map_or(Ok(()), |write| Err(anyhow!(write)))
    }

    pub fn check(&self) -> Result<()> {
        let check = |entries: &[Entry]| checker::check(entries, &self.inventory.lock(), &self.stage.cluster.nodes);
        self.stage.ledger.with(&self.api.namespace, check)?
    }

    /// The volumes of all the claims that the namespace has had.
    pub fn all_disks(&self) -> Result<Vec<String>> {
        self.stage.ledger.with(&self.api.namespace, |entries| checker::disks(entries).map(|(_, disk)| disk).collect())
    }

    /// The foreign objects have names like the fleet's own.
    fn furnish(&self) -> Result<()> {
        let namespace = &self.api.namespace;
        let foreign = |name: &str| json!({"name": name, "labels": {FOREIGN: "yes"}});
        let claim = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": STORAGE_CLASS, "resources": {"requests": {"storage": "1Gi"}}});
        self.put("namespaces", &json!({"metadata": {"name": namespace}}))?;
        self.put("serviceaccounts", &json!({"metadata": {"name": "celld"}}))?;
        self.put(CLAIMS, &json!({"metadata": foreign(FOREIGN_CLAIM), "spec": claim}))?;
        self.put(
            "services",
            &json!({"metadata": foreign("rival"), "spec": {"clusterIP": "None", "ports": [{"port": 80}]}}),
        )?;
        for object in &self.stage.grant {
            let resource = format!("{}s", text(&object["kind"]).to_lowercase());
            self.put(&resource, &serde_json::from_str(&object.to_string().replace("placeholder", namespace))?)?;
        }
        Ok(())
    }

    pub fn create(&self, name: &str, bucket: u32) -> Result<()> {
        let region = stage::region(self.lane);
        let bucket = format!("{}-{bucket}", self.api.namespace);
        let url = format!("s3://{bucket}");
        if !self.inventory.lock().buckets.contains(&url) {
            self.inventory.lock().buckets.push(url);
        }
        let mode = if self.schedule.script.steps.contains(&Step::ZoneOutage) { "Strict" } else { "Relaxed" };
        let mut spec = json!({
            "profile": "Bucket",
            "runtimeImage": image("registry"),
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
        let metadata = json!({"name": name, "labels": {"lane": format!("lane-{}", self.lane)}});
        self.put(
            FLEETS,
            &json!({"apiVersion": "celld.eric.dev/v1alpha1", "kind": "CelldFleet", "metadata": metadata, "spec": spec}),
        )
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        if name == NAME {
            let disks = self.all_disks()?;
            self.inventory.lock().released.extend(disks);
        }
        self.until("the fleet to go", || {
            let Some(fleet) = self.api.get(FLEETS, name)? else { return Ok(()) };
            if fleet["metadata"].get("deletionTimestamp").is_none() {
                self.api.delete(FLEETS, name)?;
            }
            Err(anyhow!("{}", condition(&fleet, "Ready")))
        })
    }

    /// Waits until the members, the workload and the status all agree with the spec.
    pub fn settle(&self) -> Result<()> {
        self.until("the fleet to settle", || {
            let fleet = self.reporting(NAME, "Provisioned")?;
            let (count, status) = (&fleet["spec"]["replicas"], &fleet["status"]);
            ensure!(
                status["readyReplicas"] == *count
                    && status["replicas"] == *count
                    && status["rollout"]["state"] == "Current",
                "{status}"
            );
            let (pods, workload) = (self.api.list("pods")?, self.workload()?);
            let is_well = |pod: &Value| {
                condition(pod, "Ready")["status"] == "True"
                    && pod["metadata"]["finalizers"].is_null()
                    && pod["metadata"]["deletionTimestamp"].is_null()
            };
            ensure!(pods.len() == *count && pods.iter().all(is_well), "not every member is Ready");
            let rolled = &workload["status"];
            let is_rolled_out =
                rolled["updatedReplicas"] == *count && rolled["currentRevision"] == rolled["updateRevision"];
            ensure!(is_rolled_out && rolled["observedGeneration"] == workload["metadata"]["generation"], "{rolled}");
            Ok(())
        })
    }

    /// A fleet whose current status has this reason.
    pub fn reporting(&self, name: &str, reason: &str) -> Result<Value> {
        let fleet = self.get(FLEETS, name)?;
        let ready = condition(&fleet, "Ready");
        ensure!(ready["observedGeneration"] == fleet["metadata"]["generation"] && ready["reason"] == reason, "{ready}");
        Ok(fleet)
    }

    pub fn workload(&self) -> Result<Value> {
        self.get(if self.schedule.script.layout == Layout::Deployment { "deployments" } else { "statefulsets" }, NAME)
    }

    pub fn get(&self, resource: &str, name: &str) -> Result<Value> {
        self.api.get(resource, name)?.with_context(|| format!("there is no {name} among the {resource}"))
    }

    /// Whatever a run asks of the API server, it asks until that is back.
    pub fn until<T>(&self, what: &str, mut probe: impl FnMut() -> Result<T>) -> Result<T> {
        let start = Instant::now();
        loop {
            match probe() {
                Err(_) if start.elapsed() < PATIENCE => thread::sleep(Duration::from_secs(1)),
                result => return result.with_context(|| format!("gave up waiting for {what}")),
            }
            // A broken promise is worth more than the wait that it may have made endless.
            if start.elapsed() > Duration::from_secs(20) {
                self.check()?;
            }
        }
    }

    fn put(&self, resource: &str, object: &Value) -> Result<()> {
        self.until(resource, || match self.api.create(resource, object) {
            Err(ApiError::Api(status)) if status.code == 409 => Ok(()),
            other => Ok(other.map(drop)?),
        })
    }

    /// All that must be the same with and without a fault, in words that do not name this run.
    fn state(&self) -> Result<Value> {
        let mut state = json!({});
        for resource in ["statefulsets", "deployments", "services", "networkpolicies", "poddisruptionbudgets", FLEETS] {
            for mut object in self.api.list(resource)? {
                object["spec"]
                    .as_object_mut()
                    .into_iter()
                    .for_each(|spec| spec.retain(|key, _| !key.starts_with("clusterIP")));
                let conditions =
                    ["Ready", "Blocked", "PolicyReady"].map(|kind| condition(&object, kind)["status"].clone());
                state[resource][text(&object["metadata"]["name"])] =
                    json!([object["spec"], object["metadata"]["finalizers"], conditions]);
            }
        }
        let claims = self.api.list(CLAIMS)?;
        state["claims"] = claims.iter().map(|claim| claim["metadata"]["name"].clone()).collect();
        state["claimsEverMade"] = self.all_disks()?.len().into();
        let mut words =
            state.to_string().replace(&self.api.namespace, "NAMESPACE").replace(&stage::region(self.lane), "REGION");
        // An orphaning delete leaves objects that still have the fleet's UID.
        if let Some(policy) = self.api.get("networkpolicies", NAME)? {
            words = words.replace(text(&policy["metadata"]["labels"][celld_sdk::api::names::FLEET_UID]), "UID");
        }
        if let Some(fleet) = self.api.get(FLEETS, NAME)? {
            words = words
                .replace(text(&fleet["metadata"]["uid"]), "UID")
                .replace(text(&fleet["status"]["reservation"]), "RESERVATION");
        }
        Ok(json!({"objects": serde_json::from_str::<Value>(&words)?}))
    }
}
