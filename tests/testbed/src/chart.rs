//! The Helm chart, rendered by the real Helm.

use std::{process::Command, sync::OnceLock};

use anyhow::Result;
use serde_json::{Value, json};

use crate::{OPERATOR_NAMESPACE, output, repository, tools};

/// The release's name.
pub const RELEASE: &str = "celld";
/// The name of the release's ServiceAccount and Deployment, and the prefix of the release's other names.
pub const NAME: &str = "celld-celld-operator";

/// Returns a Helm command for the operator's namespace. Helm finds no cluster unless the caller sets `KUBECONFIG`.
pub fn helm() -> Result<Command> {
    let mut command = Command::new(tools::find("helm")?);
    command
        .env_clear()
        .env("KUBECONFIG", "/dev/null")
        .env("HELM_NAMESPACE", OPERATOR_NAMESPACE)
        .current_dir(repository());
    Ok(command)
}

/// Renders these templates, or all templates if the list is empty. An example image is used unless the values name one.
pub fn render(values: &Value, templates: &[&str]) -> Result<String> {
    let mut command = helm()?;
    let mut values = values.clone();
    if values["image"]["repository"].is_null() {
        values["image"]["repository"] = "registry.example.com/celld-operator".into();
    }
    command.args(["template", RELEASE, "charts/celld-operator", "--values=-"]);
    output(command.args(templates.iter().map(|name| format!("--show-only=templates/{name}.yaml"))), &values.to_string())
}

/// Returns the Role and the RoleBinding that the chart renders for a namespace of fleets.
pub(crate) fn fleet_grants(namespace: &str) -> Result<Vec<Value>> {
    // Nearly every test needs these, and they differ only in their namespace, so Helm renders them once.
    static RENDERED: OnceLock<Vec<Value>> = OnceLock::new();
    let mut objects = if let Some(objects) = RENDERED.get() {
        objects.clone()
    } else {
        let manifests = render(&json!({"fleetNamespaces": [namespace]}), &["rbac-fleets"])?;
        let objects = serde_saphyr::from_multiple(&manifests)?;
        RENDERED.get_or_init(|| objects).clone()
    };
    for object in &mut objects {
        object["metadata"]["namespace"] = namespace.into();
    }
    Ok(objects)
}
