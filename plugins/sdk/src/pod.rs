//! The parts of a member's Pod that a render stage may change without a grant.

use std::collections::BTreeMap;

use celld_api::names::CONTAINER;
use k8s_openapi::api::core::v1::{EnvVar, LocalObjectReference, ResourceRequirements, Toleration};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::Result;

/// Holds the editable fields of the Pod template. All other fields stay as they are, even those that this SDK does not
/// know. Reading only these fields keeps a component hundreds of kilobytes smaller than reading a whole `PodSpec`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Pod {
    /// Holds the Pod's labels.
    pub labels: BTreeMap<String, String>,
    /// Holds the Pod's annotations.
    pub annotations: BTreeMap<String, String>,
    /// Lists the labels that a member's node must have.
    pub node_selector: BTreeMap<String, String>,
    /// Lists the taints that a member tolerates.
    pub tolerations: Vec<Toleration>,
    /// Names the Pod's PriorityClass.
    pub priority_class_name: Option<String>,
    /// Lists the Secrets for pulling the image.
    pub image_pull_secrets: Vec<LocalObjectReference>,
    /// Holds the requests and limits of the celld container.
    pub resources: ResourceRequirements,
    /// Lists the celld container's variables. Add new ones at the end, as a change to the others needs a grant.
    pub env: Vec<EnvVar>,
}

impl Pod {
    pub(crate) fn read(template: &Value) -> Result<Self> {
        let metadata = &template["metadata"];
        let spec = &template["spec"];
        let container = &spec["containers"][celld_container(template)?];
        Ok(Self {
            labels: get(&metadata["labels"])?,
            annotations: get(&metadata["annotations"])?,
            node_selector: get(&spec["nodeSelector"])?,
            tolerations: get(&spec["tolerations"])?,
            priority_class_name: get(&spec["priorityClassName"])?,
            image_pull_secrets: get(&spec["imagePullSecrets"])?,
            resources: get(&container["resources"])?,
            env: get(&container["env"])?,
        })
    }

    pub(crate) fn write(&self, template: &mut Value) -> Result<()> {
        let index = celld_container(template)?;
        set(&mut template["metadata"], "labels", &self.labels)?;
        set(&mut template["metadata"], "annotations", &self.annotations)?;
        let spec = &mut template["spec"];
        set(spec, "nodeSelector", &self.node_selector)?;
        set(spec, "tolerations", &self.tolerations)?;
        set(spec, "priorityClassName", &self.priority_class_name)?;
        set(spec, "imagePullSecrets", &self.image_pull_secrets)?;
        set(&mut spec["containers"][index], "resources", &self.resources)?;
        set(&mut spec["containers"][index], "env", &self.env)
    }
}

fn celld_container(template: &Value) -> Result<usize> {
    let mut containers = template["spec"]["containers"].as_array().into_iter().flatten();
    Ok(containers.position(|container| container["name"] == CONTAINER).ok_or("the workload has no celld container")?)
}

fn get<T: DeserializeOwned + Default>(field: &Value) -> Result<T> {
    Ok(if field.is_null() { T::default() } else { T::deserialize(field)? })
}

/// Sets a field, or removes it if the value is empty, as the built-in renderer does.
fn set<T: Serialize + Default + PartialEq>(object: &mut Value, key: &str, value: &T) -> Result<()> {
    if *value != T::default() {
        object[key] = serde_json::to_value(value)?;
    } else if let Some(fields) = object.as_object_mut() {
        fields.remove(key);
    }
    Ok(())
}
