//! The Helm chart, rendered by the real Helm.

use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::{HOME, output, repository, tools};

/// The release's name.
pub const RELEASE: &str = "celld";
/// The name of its ServiceAccount and its Deployment, and the start of its other names.
pub const NAME: &str = "celld-celld-operator";

/// Helm, for the operator's namespace. It finds no cluster unless it is given one.
pub fn helm() -> Result<Command> {
    let mut command = Command::new(tools::find("helm")?);
    command.env_clear().env("KUBECONFIG", "/dev/null").env("HELM_NAMESPACE", HOME).current_dir(repository());
    Ok(command)
}

/// The manifests of these templates, or of all. An image is named unless the values name another.
pub fn render(values: &Value, templates: &[&str]) -> Result<String> {
    let (mut command, mut values) = (helm()?, values.clone());
    if values["image"]["repository"].is_null() {
        values["image"]["repository"] = "registry.example.com/celld-operator".into();
    }
    command.args(["template", RELEASE, "charts/celld-operator", "--values=-"]);
    output(command.args(templates.iter().map(|name| format!("--show-only=templates/{name}.yaml"))), &values.to_string())
}
