//! Builds the fleet of a case from a sample or a manifest and the case's changes, as an API server would store it.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use celld_api::{CelldFleet, CelldPreview, crd};
use celld_manifest::{Ambiguity, Document, FieldError};
use celld_schema::{Admitted, Definition};
use serde_json::{Value, json};

pub struct FleetBuilder {
    /// The folder that the paths of manifests are relative to.
    pub folder: PathBuf,
    definition: Definition,
    base: Value,
}

impl FleetBuilder {
    pub fn new(folder: &Path) -> Self {
        let base = json!({
            "apiVersion": celld_api::API_VERSION,
            "kind": "CelldFleet",
            "metadata": {"name": "shop", "namespace": "fleets"},
            "spec": {
                "profile": "PersistentFleet",
                "runtimeImage": format!("registry.example.com/celld@sha256:{}", "0".repeat(64)),
                "serviceAccountName": "celld",
                "storage": {"bucket": "shop-cells", "region": "us-east-1", "storageClassName": "disks"},
                "placement": {"zones": ["us-east-1a", "us-east-1b", "us-east-1c"], "azCount": 3},
                "capacity": {"mode": "Automatic"},
            },
        });
        Self { folder: folder.to_owned(), definition: Definition::new(crd::schema::<CelldFleet>()), base }
    }

    /// Checks a change and applies it to the base fleet, which every case starts from.
    pub fn set_base(&mut self, change: &Value) -> Result<(), FieldError> {
        self.build(change)?;
        self.base = self.changed_manifest(change)?;
        Ok(())
    }

    /// Returns the base fleet with a change applied. `change` is a merge patch, or the path of a manifest to use
    /// instead.
    pub fn build(&mut self, change: &Value) -> Result<CelldFleet, FieldError> {
        let manifest = self.changed_manifest(change)?;
        let Admitted { object, faults, .. } = self.definition.admit(manifest, None);
        if let Some(fault) = faults.into_iter().next() {
            return Err(FieldError::new(fault.field, format!("{}; {}", fault.message, fault.remedy)));
        }
        let mut fleet: CelldFleet = celld_manifest::deserialize(object)?;
        fleet.metadata.namespace.get_or_insert_with(|| "fleets".to_owned());
        fleet.metadata.uid.get_or_insert_with(|| "00000000-0000-0000-0000-000000000000".to_owned());
        Ok(fleet)
    }

    fn changed_manifest(&self, change: &Value) -> Result<Value, FieldError> {
        let mut manifest = self.base.clone();
        match change {
            Value::Null => {}
            Value::String(file) => manifest = self.read(file).map_err(|message| FieldError::new("", message))?,
            change => json_patch::merge(&mut manifest, change),
        }
        Ok(manifest)
    }

    fn read(&self, file: &str) -> Result<Value, String> {
        let opened = File::open(self.folder.join(file)).map_err(Into::into);
        let documents = opened.and_then(|source| celld_manifest::read_kinds(source, |kind| kind == "CelldFleet"));
        let objects = documents
            .map_err(|error| format!("cannot read {file}: {error}"))?
            .into_iter()
            .flat_map(Document::into_objects);
        let mut fleets: Vec<_> = objects.filter(|object| object.value["kind"] == "CelldFleet").collect();
        let (Some(fleet), true) = (fleets.pop(), fleets.is_empty()) else {
            return Err(format!("{file} must hold exactly one CelldFleet"));
        };
        match fleet.ambiguities().first() {
            Some(Ambiguity { line, cause, .. }) => Err(format!("{file}:{line}: {cause}; {}", cause.remedy())),
            None => Ok(fleet.value),
        }
    }
}

/// Returns a preview of `parent` that is named `feature`, with a merge patch applied.
pub fn preview(parent: &CelldFleet, change: &Value) -> Result<CelldPreview, FieldError> {
    let mut manifest = json!({
        "metadata": {"name": "feature", "namespace": parent.namespace()},
        "spec": {"fleetRef": {"name": parent.name()}, "source": "feature"},
    });
    json_patch::merge(&mut manifest, change);
    let Admitted { object, faults, .. } = Definition::new(crd::schema::<CelldPreview>()).admit(manifest, None);
    if let Some(fault) = faults.into_iter().next() {
        return Err(FieldError::new(fault.field, format!("{}; {}", fault.message, fault.remedy)));
    }
    celld_manifest::deserialize(object)
}
