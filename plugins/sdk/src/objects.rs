//! The set of objects that passes from one render stage to the next.

use k8s_openapi::{
    Metadata,
    api::core::v1::{PodSpec, PodTemplateSpec},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Result, call::parse};

/// Rendered objects, in order. An object is parsed only when a stage asks for it.
#[derive(Clone, Debug, Default)]
pub struct Objects(Vec<Object>);

#[derive(Clone, Debug)]
struct Object {
    kind: String,
    name: String,
    json: String,
}

impl Objects {
    /// Reads one manifest from each JSON document.
    pub fn from_json(documents: Vec<String>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            kind: String,
            metadata: Name,
        }
        #[derive(Deserialize)]
        struct Name {
            name: String,
        }
        let objects = documents.into_iter().map(|json| {
            let Header { kind, metadata } = parse("an object of the previous stage", &json)?;
            Ok(Object { kind, name: metadata.name, json })
        });
        objects.collect::<Result<_>>().map(Self)
    }

    /// One JSON document for each object.
    pub fn into_json(self) -> Vec<String> {
        self.0.into_iter().map(|object| object.json).collect()
    }

    /// Adds an object, or replaces the one of its kind and name.
    pub fn insert<K: Metadata<Ty = ObjectMeta> + Serialize>(&mut self, object: &K) -> Result<()> {
        let name = object.metadata().name.clone().unwrap_or_default();
        let object = Object { kind: K::KIND.to_owned(), name, json: serde_json::to_string(object)? };
        match self.0.iter_mut().find(|other| other.kind == object.kind && other.name == object.name) {
            Some(other) => *other = object,
            None => self.0.push(object),
        }
        Ok(())
    }

    /// The object of this kind and name, if there is one.
    pub fn get<K: Metadata + DeserializeOwned>(&self, name: &str) -> Result<Option<K>> {
        let object = self.0.iter().find(|object| object.kind == K::KIND && object.name == name);
        object.map(|object| parse(K::KIND, &object.json)).transpose()
    }

    /// The Pod template of the workload. A fleet with no `runtimeImage` has none.
    pub fn pod_template(&self) -> Result<Option<PodTemplateSpec>> {
        let Some(workload) = self.0.iter().find(|object| object.is_workload()) else { return Ok(None) };
        let workload: Value = parse("the workload", &workload.json)?;
        Ok(Some(PodTemplateSpec::deserialize(&workload["spec"]["template"])?))
    }

    /// Edits the metadata and spec of the members' Pods, whichever kind the workload is.
    pub fn edit_pod(&mut self, edit: impl FnOnce(&mut ObjectMeta, &mut PodSpec)) -> Result<()> {
        if self.0.is_empty() {
            return Err("there are no objects to edit; put `builtin` before this plugin in the render pipeline".into());
        }
        let Some(object) = self.0.iter_mut().find(|object| object.is_workload()) else { return Ok(()) };
        let mut workload: Value = parse("the workload", &object.json)?;
        let slot = workload.pointer_mut("/spec/template").ok_or("the workload has no Pod template")?;
        let mut template = PodTemplateSpec::deserialize(&*slot)?;
        edit(template.metadata.get_or_insert_default(), template.spec.get_or_insert_default());
        *slot = serde_json::to_value(template)?;
        object.json = workload.to_string();
        Ok(())
    }
}

impl Object {
    fn is_workload(&self) -> bool {
        matches!(self.kind.as_str(), "Deployment" | "StatefulSet")
    }
}
