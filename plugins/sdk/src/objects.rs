//! The set of objects that passes from one render stage to the next.

use celld_api::{
    CelldFleet,
    fleet::{Kind, Part},
};
use k8s_openapi::{Metadata, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Result, call::parse, pod::Pod};

/// Holds the rendered objects, in order. An object is parsed in full only when a stage asks for it.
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

    /// Returns one JSON document for each object.
    pub fn into_json(self) -> Vec<String> {
        self.0.into_iter().map(|object| object.json).collect()
    }

    /// Adds an object, or replaces the object that has the same kind and name.
    pub fn insert<K: Metadata<Ty = ObjectMeta> + Serialize>(&mut self, object: &K) -> Result<()> {
        let name = object.metadata().name.clone().unwrap_or_default();
        self.put(Object { kind: K::KIND.to_owned(), name, json: serde_json::to_string(object)? });
        Ok(())
    }

    /// Adds or replaces an object of a kind that `k8s-openapi` lacks, such as an HTTPRoute.
    pub fn insert_custom(&mut self, kind: Kind, metadata: &ObjectMeta, spec: &impl Serialize) -> Result<()> {
        let metadata_json = serde_json::to_string(metadata)?;
        let spec = serde_json::to_string(spec)?;
        let Kind { api_version, name: kind, .. } = kind;
        let json =
            format!(r#"{{"apiVersion":"{api_version}","kind":"{kind}","metadata":{metadata_json},"spec":{spec}}}"#);
        self.put(Object { kind: kind.to_owned(), name: metadata.name.clone().unwrap_or_default(), json });
        Ok(())
    }

    fn put(&mut self, object: Object) {
        match self.0.iter_mut().find(|other| other.kind == object.kind && other.name == object.name) {
            Some(other) => *other = object,
            None => self.0.push(object),
        }
    }

    /// Returns the object of this kind and name, if there is one. Use it only in tests: reading a whole workload this
    /// way makes a component so large that it needs a higher `limits.compileMemory`.
    pub fn get<K: Metadata + DeserializeOwned>(&self, name: &str) -> Result<Option<K>> {
        let object = self.0.iter().find(|object| object.kind == K::KIND && object.name == name);
        object.map(|object| parse(K::KIND, &object.json)).transpose()
    }

    /// Returns the members' Pod template. A fleet with no `runtimeImage` has none.
    pub fn pod(&self) -> Result<Option<Pod>> {
        let Some(workload) = self.0.iter().find(|object| object.is_workload()) else { return Ok(None) };
        Pod::read(&parse::<Value>("the workload", &workload.json)?["spec"]["template"]).map(Some)
    }

    /// Edits the members' Pod template, in a Deployment or a StatefulSet.
    pub fn edit_pod(&mut self, edit: impl FnOnce(&mut Pod)) -> Result<()> {
        self.check_not_empty()?;
        let Some(object) = self.0.iter_mut().find(|object| object.is_workload()) else { return Ok(()) };
        let mut workload: Value = parse("the workload", &object.json)?;
        let mut pod = Pod::read(&workload["spec"]["template"])?;
        edit(&mut pod);
        pod.write(&mut workload["spec"]["template"])?;
        object.json = workload.to_string();
        Ok(())
    }

    /// Edits one of the fleet's objects as JSON. Does nothing if the fleet has no such object.
    pub fn edit_part(
        &mut self,
        fleet: &CelldFleet,
        part: Part,
        edit: impl FnOnce(&mut Value) -> Result<()>,
    ) -> Result<()> {
        self.check_not_empty()?;
        let kind = part.kind(fleet).name;
        let name = part.name(fleet);
        let Some(object) = self.0.iter_mut().find(|object| object.kind == kind && object.name == name) else {
            return Ok(());
        };
        let mut manifest = parse(kind, &object.json)?;
        edit(&mut manifest)?;
        object.json = manifest.to_string();
        Ok(())
    }

    fn check_not_empty(&self) -> Result<()> {
        if self.0.is_empty() {
            return Err("there are no objects to edit; put `builtin` before this plugin in the render pipeline".into());
        }
        Ok(())
    }

    /// Edits each manifest as JSON, to reach fields that [`Pod`] does not have. Most of those fields need a grant.
    pub fn edit_each(&mut self, mut edit: impl FnMut(&mut Value)) -> Result<()> {
        let edited = self.0.iter().map(|object| {
            let mut manifest = parse(&object.kind, &object.json)?;
            edit(&mut manifest);
            Ok(manifest.to_string())
        });
        *self = Self::from_json(edited.collect::<Result<_>>()?)?;
        Ok(())
    }
}

impl Object {
    fn is_workload(&self) -> bool {
        matches!(self.kind.as_str(), "Deployment" | "StatefulSet")
    }
}
