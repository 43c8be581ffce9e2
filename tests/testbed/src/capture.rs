//! Saves the objects that an operator has left in a cluster, and restores them into another cluster.
//!
//! The API server gives a new UID to each object that it creates, and fleets have their UIDs in labels, selectors and
//! reservations. The objects are therefore restored by writing them to etcd.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use serde_json::{Value, json};

use crate::{Cluster, OPERATOR_NAMESPACE, control_plane, store::Store, wait_for};

/// The namespace of a capture's fleets and previews.
pub const FLEET_NAMESPACE: &str = "fleets";

const TIME_FILE: &str = "captured-at.txt";
const CRDS_FILE: &str = "crds.jsonl";

/// A resource whose objects a capture holds.
struct Resource {
    /// The plural name of the resource.
    name: &'static str,
    /// The namespace of the objects, or none for a cluster-scoped resource.
    namespace: Option<&'static str>,
    /// The start of the objects' keys in etcd, after `/registry/`.
    key_prefix: &'static str,
    format: Format,
}

#[derive(Clone, Copy)]
enum Format {
    /// The file is a YAML list. People read these objects, because the operator or its users wrote them.
    Yaml,
    /// The file has one object on each line. Kubernetes derived these objects from the others.
    JsonLines,
}

/// Volumes and claims come before Pods, so that the simulated nodes never find a Pod without its disk.
const RESOURCES: [Resource; 17] = {
    use Format::{JsonLines, Yaml};
    const FLEETS: Option<&str> = Some(FLEET_NAMESPACE);
    [
        Resource::new("configmaps", Some(OPERATOR_NAMESPACE), "configmaps", Yaml),
        Resource::new("leases", Some(OPERATOR_NAMESPACE), "leases", Yaml),
        Resource::new("celldstoragereservations", None, "celld.eric.dev/celldstoragereservations", Yaml),
        Resource::new("celldpreviewpolicies", FLEETS, "celld.eric.dev/celldpreviewpolicies", Yaml),
        Resource::new("celldpreviews", FLEETS, "celld.eric.dev/celldpreviews", Yaml),
        Resource::new("celldfleets", FLEETS, "celld.eric.dev/celldfleets", Yaml),
        Resource::new("deployments", FLEETS, "deployments", Yaml),
        Resource::new("statefulsets", FLEETS, "statefulsets", Yaml),
        Resource::new("services", FLEETS, "services/specs", Yaml),
        Resource::new("networkpolicies", FLEETS, "networkpolicies", Yaml),
        Resource::new("poddisruptionbudgets", FLEETS, "poddisruptionbudgets", Yaml),
        Resource::new("ingresses", FLEETS, "ingress", Yaml),
        Resource::new("replicasets", FLEETS, "replicasets", JsonLines),
        Resource::new("controllerrevisions", FLEETS, "controllerrevisions", JsonLines),
        Resource::new("persistentvolumes", None, "persistentvolumes", JsonLines),
        Resource::new("persistentvolumeclaims", FLEETS, "persistentvolumeclaims", JsonLines),
        Resource::new("pods", FLEETS, "pods", JsonLines),
    ]
};

impl Resource {
    const fn new(
        name: &'static str,
        namespace: Option<&'static str>,
        key_prefix: &'static str,
        format: Format,
    ) -> Self {
        Self { name, namespace, key_prefix, format }
    }

    fn file_name(&self) -> String {
        match self.format {
            Format::Yaml => format!("{}.yaml", self.name),
            Format::JsonLines => format!("{}.jsonl", self.name),
        }
    }

    fn etcd_key(&self, object: &Value) -> Result<String> {
        let name = name_of(object)?;
        Ok(match self.namespace {
            Some(namespace) => format!("/registry/{}/{namespace}/{name}", self.key_prefix),
            None => format!("/registry/{}/{name}", self.key_prefix),
        })
    }
}

impl Cluster {
    /// Reads the objects of every resource that a capture holds, without `managedFields` and `resourceVersion`.
    pub fn capturable_objects(&self) -> Result<Vec<Value>> {
        let mut objects = Vec::new();
        for namespace in [Some(OPERATOR_NAMESPACE), Some(FLEET_NAMESPACE), None] {
            let resources = RESOURCES.iter().filter(|resource| resource.namespace == namespace);
            let names: Vec<_> = resources.map(|resource| resource.name).collect();
            objects.extend(self.read_objects(&names.join(","), namespace)?);
        }
        Ok(objects)
    }

    /// Writes the CRDs and the objects into a folder. The bytes of a component in a ConfigMap go into a file of their own.
    pub fn save_capture(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        fs::write(folder.join(TIME_FILE), format!("{:.0}\n", Timestamp::now()))?;

        let mut crds = self.read_objects("customresourcedefinitions", None)?;
        for crd in &mut crds {
            let name = crd["metadata"]["name"].take();
            *crd = json!({"apiVersion": crd["apiVersion"], "kind": crd["kind"], "metadata": {"name": name}, "spec": crd["spec"]});
        }
        fs::write(folder.join(CRDS_FILE), json_lines(&crds))?;

        for resource in &RESOURCES {
            let mut objects = self.read_objects(resource.name, resource.namespace)?;
            for object in &mut objects {
                move_binary_data_to_files(object, folder)?;
            }
            let text = match resource.format {
                Format::Yaml => yaml(&objects)?,
                Format::JsonLines => json_lines(&objects),
            };
            fs::write(folder.join(resource.file_name()), text)?;
        }
        Ok(())
    }

    /// Installs a capture's CRDs, restores its objects, and waits until its Pods run on this cluster's nodes. The
    /// namespace of the fleets must exist. Returns the objects as they were written to etcd.
    ///
    /// Every time in the capture is moved forward by the capture's age, so the cluster is the same on any date.
    pub fn restore_capture(&self, folder: &Path) -> Result<Vec<Value>> {
        let read = |name: &str| fs::read_to_string(folder.join(name)).context(format!("cannot read {name}"));
        self.kubectl(&["apply", "--server-side", "-f", "-"], &read(CRDS_FILE)?)?;

        // A controller that saw only some of the objects would create or delete others.
        self.processes.kill_daemon("kube-controller-manager")?;
        self.processes.kill_daemon("kube-scheduler")?;

        let captured_at: Timestamp = read(TIME_FILE)?.trim().parse()?;
        let age = SignedDuration::from_secs(Timestamp::now().duration_since(captured_at).as_secs());
        let mut restored = Vec::new();
        for resource in &RESOURCES {
            let text = move_times_forward(&read(&resource.file_name())?, age)?;
            let objects: Vec<Value> = match resource.format {
                Format::Yaml => serde_saphyr::from_str(&text)?,
                Format::JsonLines => text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?,
            };
            for mut object in objects {
                read_binary_data_from_files(&mut object, folder)?;
                // A Pod's address belonged to the captured cluster. This cluster's nodes give the Pod another.
                if resource.name == "pods"
                    && let Some(status) = object["status"].as_object_mut()
                {
                    status.remove("podIP");
                    status.remove("podIPs");
                }
                Store::of(self.folder()).put(&resource.etcd_key(&object)?, &object.to_string())?;
                restored.push(object);
            }
        }

        self.wait_for_restored_pods(&restored)?;
        control_plane::start_controllers(&self.processes, self.timing, false)?;
        Ok(restored)
    }

    /// The simulated nodes start a new stand-in for each Pod, which is unready for a moment and then has an address.
    fn wait_for_restored_pods(&self, restored: &[Value]) -> Result<()> {
        let api = self.api(FLEET_NAMESPACE);
        for pod in restored.iter().filter(|object| object["kind"] == "Pod") {
            let name = name_of(pod)?;
            wait_for(&format!("the Pod {name} to run"), || {
                let live = api.get("pods", name)?.context("the Pod does not exist")?;
                let status = &live["status"];
                ensure!(status["podIP"].is_string() && status["containerStatuses"][0]["ready"] == true, "{status}");
                Ok(())
            })?;
        }
        Ok(())
    }

    fn read_objects(&self, resources: &str, namespace: Option<&str>) -> Result<Vec<Value>> {
        let namespace = namespace.unwrap_or("default");
        let list = self.kubectl(&["get", resources, "--namespace", namespace, "--output=json"], "")?;
        let mut list: Value = serde_json::from_str(&list)?;
        let mut objects: Vec<Value> = serde_json::from_value(list["items"].take())?;
        for object in &mut objects {
            object["metadata"].as_object_mut().context("an object has no metadata")?.remove("resourceVersion");
        }
        Ok(objects)
    }
}

fn name_of(object: &Value) -> Result<&str> {
    object["metadata"]["name"].as_str().context("an object has no name")
}

fn json_lines(objects: &[Value]) -> String {
    objects.iter().map(|object| object.to_string() + "\n").collect()
}

/// No line is folded, so that each value can be searched for.
fn yaml(objects: &[Value]) -> Result<String> {
    let mut options = serde_saphyr::SerializerOptions::default();
    options.prefer_block_scalars = false;
    Ok(serde_saphyr::to_string_with_options(&objects, options)?)
}

/// Replaces each value in a ConfigMap's `binaryData` with the name of a file that has the bytes.
fn move_binary_data_to_files(object: &mut Value, folder: &Path) -> Result<()> {
    let Some(Value::Object(entries)) = object.get_mut("binaryData") else { return Ok(()) };
    for (key, value) in entries {
        let bytes = BASE64_STANDARD.decode(value.as_str().context("binaryData is not a string")?)?;
        fs::write(folder.join(key), bytes)?;
        *value = key.as_str().into();
    }
    Ok(())
}

fn read_binary_data_from_files(object: &mut Value, folder: &Path) -> Result<()> {
    let Some(Value::Object(entries)) = object.get_mut("binaryData") else { return Ok(()) };
    for value in entries.values_mut() {
        let file = folder.join(value.as_str().context("binaryData does not name a file")?);
        *value = BASE64_STANDARD.encode(fs::read(file)?).into();
    }
    Ok(())
}

/// Moves RFC 3339 times, and times in milliseconds since 1970, which have 13 digits. This works on text because
/// annotations hold JSON with times inside, and every other byte of those annotations must stay as it was stored.
///
/// The `deadline` of a seed is not moved, because the hash in the seed's reservation covers the deadline.
fn move_times_forward(text: &str, age: SignedDuration) -> Result<String> {
    let times = Regex::new(r"(?<deadline> deadline: .*)|(?<date>2\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d)|\b\d{13}\b")?;
    let mut moved = String::new();
    let mut copied_up_to = 0;
    for found in times.captures_iter(text) {
        let time = found.get_match();
        let replacement = if found.name("deadline").is_some() {
            time.as_str().to_owned()
        } else if found.name("date").is_some() {
            (time.as_str().parse::<jiff::civil::DateTime>()? + age).to_string()
        } else {
            (time.as_str().parse::<i128>()? + age.as_millis()).to_string()
        };
        moved.push_str(&text[copied_up_to..time.start()]);
        moved.push_str(&replacement);
        copied_up_to = time.end();
    }
    moved.push_str(&text[copied_up_to..]);
    Ok(moved)
}
