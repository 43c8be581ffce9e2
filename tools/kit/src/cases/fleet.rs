//! The fleet of a case: a sample or a manifest with changes, as an API server would store it.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use celld_api::{CelldFleet, CelldPreview, crd};
use celld_manifest::Document;
use celld_schema::{Admitted, Definition};
use serde_json::{Value, json};

use super::file::Fault;

pub struct Fleets {
    /// What paths are relative to.
    pub folder: PathBuf,
    definition: Definition,
    base: Value,
}

impl Fleets {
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

    /// Sets what every case starts from.
    pub fn base(&mut self, change: &Value) -> Result<(), Fault> {
        self.make(change)?;
        self.changed(change).map(|base| self.base = base)
    }

    /// `change` is a merge patch, or the path of a manifest.
    pub fn make(&mut self, change: &Value) -> Result<CelldFleet, Fault> {
        let manifest = self.changed(change)?;
        let Admitted { object, faults, .. } = self.definition.admit(manifest, None);
        if let Some(fault) = faults.into_iter().next() {
            return Err((fault.field, format!("{}; {}", fault.message, fault.remedy)));
        }
        let mut fleet: CelldFleet = celld_manifest::deserialize(object)?;
        fleet.metadata.namespace.get_or_insert_with(|| "fleets".to_owned());
        fleet.metadata.uid.get_or_insert_with(|| "00000000-0000-0000-0000-000000000000".to_owned());
        Ok(fleet)
    }

    fn changed(&self, change: &Value) -> Result<Value, Fault> {
        let mut manifest = self.base.clone();
        match change {
            Value::Null => {}
            Value::String(file) => manifest = self.read(file).map_err(|message| (String::new(), message))?,
            change => json_patch::merge(&mut manifest, change),
        }
        Ok(manifest)
    }

    fn read(&self, file: &str) -> Result<Value, String> {
        let documents = File::open(self.folder.join(file)).map_err(Into::into).and_then(celld_manifest::read);
        let objects = documents
            .map_err(|error| format!("cannot read {file}: {error}"))?
            .into_iter()
            .flat_map(Document::into_objects);
        let mut fleets: Vec<_> = objects.filter(|object| object.value["kind"] == "CelldFleet").collect();
        let only = fleets.pop().filter(|_| fleets.is_empty());
        only.map(|fleet| fleet.value).ok_or_else(|| format!("{file} must hold exactly one CelldFleet"))
    }
}

/// A preview `feature` of a fleet, with a merge patch applied.
pub fn preview(parent: &CelldFleet, change: &Value) -> Result<CelldPreview, Fault> {
    let mut manifest = json!({
        "metadata": {"name": "feature", "namespace": parent.namespace()},
        "spec": {"fleetRef": {"name": parent.name()}, "source": "feature"},
    });
    json_patch::merge(&mut manifest, change);
    let Admitted { object, faults, .. } = Definition::new(crd::schema::<CelldPreview>()).admit(manifest, None);
    let refusal = |fault: celld_schema::Fault| Err((fault.field, format!("{}; {}", fault.message, fault.remedy)));
    faults.into_iter().next().map_or_else(|| celld_manifest::deserialize(object), refusal)
}
