//! Formats findings, with their places in files, as text or JSON.

use std::{collections::BTreeMap, fmt};

use celld_policy::Finding;
use serde::Serialize;

/// A finding points at a line of a file and, if it is known, at the object on that line.
#[derive(Clone, Debug, Serialize)]
pub struct Location {
    pub file: String,
    pub line: u64,
    pub kind: Option<&'static str>,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    #[serde(flatten)]
    pub location: Location,
    pub severity: Severity,
    pub field: String,
    key: String,
    params: BTreeMap<String, String>,
    message: String,
    remedy: String,
    /// The plugin that reported the finding. It is `None` if the finding comes from reading the file or from the CRD.
    plugin: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub valid: bool,
    /// The number of objects that were checked.
    objects: usize,
    errors: usize,
    warnings: usize,
    pub findings: Vec<Entry>,
}

impl Location {
    pub fn line(file: &str, line: u64) -> Self {
        Self { file: file.to_owned(), line, kind: None, namespace: None, name: None }
    }
}

impl Entry {
    pub fn error(location: Location, field: &str, key: &str, message: &str, remedy: &str) -> Self {
        let [field, key, message, remedy] = [field, key, message, remedy].map(str::to_owned);
        Self { location, severity: Severity::Error, field, key, params: BTreeMap::new(), message, remedy, plugin: None }
    }

    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn from_plugin(location: Location, finding: Finding) -> Self {
        let Finding { plugin, is_error, field, key, params, message, remedy } = finding;
        let severity = if is_error { Severity::Error } else { Severity::Warning };
        Self {
            location,
            severity,
            field,
            key,
            params: params.into_iter().collect(),
            message,
            remedy,
            plugin: Some(plugin),
        }
    }
}

impl Report {
    pub fn new(objects: usize, mut findings: Vec<Entry>) -> Self {
        findings.sort_by(|a, b| (&a.location.file, a.location.line).cmp(&(&b.location.file, b.location.line)));
        let errors = findings.iter().filter(|entry| entry.severity == Severity::Error).count();
        Self { valid: errors == 0, objects, errors, warnings: findings.len() - errors, findings }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Location { file, line, kind, name, .. } = &self.location;
        let severity = if self.severity == Severity::Error { "error" } else { "warning" };
        let object = kind
            .zip(name.as_ref())
            .map(|(kind, name)| format!("{kind} {name}").trim_end().to_owned())
            .unwrap_or_default();
        let parts = [&format!("{file}:{line}"), severity, &object, &self.field, &self.message];
        let fault = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
        let remedy = if self.remedy.is_empty() { String::new() } else { format!("; {}", self.remedy) };
        let plugin = self.plugin.as_ref().filter(|name| *name != celld_catalog::BUILTIN);
        let plugin = plugin.map(|name| format!(" (plugin {name})")).unwrap_or_default();
        // Names and keys come from the file, so they may hold control characters that must not reach the terminal.
        f.write_str(&celld_text::clean(&format!("{fault}{remedy}{plugin}"), 4096))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        self.findings.iter().try_for_each(|entry| writeln!(f, "{entry}"))?;
        if self.objects == 0 && self.valid {
            return writeln!(f, "nothing to check: the input has no CelldFleet");
        }
        let verdict = if self.valid { "valid" } else { "invalid" };
        writeln!(
            f,
            "{verdict}: {}, {}, {}",
            count(self.objects, "object"),
            count(self.errors, "error"),
            count(self.warnings, "warning")
        )
    }
}
