//! Render: applies strategic merge patches to a fleet's objects.

mod merge;

use std::collections::BTreeMap;

use celld_sdk::{
    Result,
    api::fleet::Part,
    render::{Input, Objects, RenderPolicy},
};
use serde_json::Value;

/// A patch for each object, under the name that grants use for the object.
#[derive(serde::Deserialize)]
#[serde(transparent)]
struct Patches(BTreeMap<String, Value>);

impl RenderPolicy for Patches {
    fn check(&self) -> Result<()> {
        let names = Part::ALL.map(Part::key);
        if self.0.is_empty() {
            return Err(format!("there is no patch; add one under one of {}", names.join(", ")).into());
        }
        for (name, patch) in &self.0 {
            if !names.contains(&name.as_str()) {
                return Err(format!("a fleet has no object {name}; use one of {}", names.join(", ")).into());
            }
            if !patch.is_object() {
                return Err(format!("{name} is not a patch; write a mapping that starts with spec or metadata").into());
            }
            // Whether a patch is well formed does not depend on the object.
            merge::apply(&mut Value::Null, patch, name)?;
        }
        Ok(())
    }

    fn render(&self, input: &Input, objects: &mut Objects) -> Result<()> {
        for part in Part::ALL {
            if let Some(patch) = self.0.get(part.key()) {
                objects.edit_part(&input.fleet, part, |object| merge::apply(object, patch, part.key()))?;
            }
        }
        Ok(())
    }
}

celld_sdk::export_render!(Patches);
