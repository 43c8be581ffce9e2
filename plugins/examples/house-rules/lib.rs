//! Validation: images come from allowed registries, and fleets have the labels that the team requires.

use celld_sdk::{
    Result,
    validation::{Finding, Input, ValidationPolicy},
};

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct HouseRules {
    /// Hosts, each with a path if only part of it is allowed. With none, any image passes.
    allowed_registries: Vec<String>,
    required_labels: Vec<String>,
}

impl HouseRules {
    fn allows(&self, image: &str) -> bool {
        // With the slash, registry.example.com does not admit registry.example.com.elsewhere.example.
        let is_under = |registry: &String| image.starts_with(&format!("{}/", registry.trim_end_matches('/')));
        self.allowed_registries.is_empty() || self.allowed_registries.iter().any(is_under)
    }
}

impl ValidationPolicy for HouseRules {
    fn validate(&self, input: &Input) -> Result<Vec<Finding>> {
        let Some(fleet) = input.fleet()? else { return Ok(Vec::new()) };
        let mut findings = Vec::new();
        if let Some(image) = fleet.spec.runtime_image.as_ref().filter(|image| !self.allows(image)) {
            let remedy = format!("use an image from {}", self.allowed_registries.join(" or "));
            let finding =
                Finding::error("spec.runtimeImage", "house.registry", "this registry is not allowed", &remedy);
            findings.push(finding.with("image", image));
        }
        for label in self.required_labels.iter().filter(|label| fleet.label(label).is_none_or(str::is_empty)) {
            let message = format!("the label {label} is required");
            findings.push(Finding::error("metadata.labels", "house.label", &message, "add it").with("label", label));
        }
        Ok(findings)
    }
}

celld_sdk::export_validation!(HouseRules);
